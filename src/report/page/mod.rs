//! index.html.

use std::io::{self, Write};

use super::Report;

pub(super) fn write(report: Report, mut file: impl Write) -> io::Result<()> {
    let text = super::terminal::render(report);
    let Ok(text) = askama::filters::escape(text, askama::filters::Html);
    write!(file, "<!doctype html><meta charset=utf-8><pre>{text}</pre>")
}
