//! TOML files whose errors point at the line: experiments and dataset recipes.

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;

use crate::{Error, Result, text};

#[derive(Clone, Debug)]
pub struct TomlFile {
    name: String,
    text: String,
}

impl TomlFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(path.display().to_string(), text::read(path)?))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|cause| {
            let message = cause.message().replace("unknown field", "unknown key");
            let error = self.error_at(cause.span().unwrap_or(0..0), &message);
            // serde quotes the unknown name first, then those that it expected.
            let mut names = message.split('`').skip(1).step_by(2);
            match names.next().and_then(|wrong| text::nearest(wrong, names)) {
                Some(name) if message.starts_with("unknown") => {
                    error.help(format!("did you mean `{name}`?"))
                }
                _ => error,
            }
        })
    }

    pub fn error_at(&self, span: Range<usize>, message: impl std::fmt::Display) -> Error {
        let snippet = Snippet::source(&self.text)
            .path(&self.name)
            .annotation(AnnotationKind::Primary.span(span));
        let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        Error::input(format!("{message}\n{excerpt}"))
    }
}
