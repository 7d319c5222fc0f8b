//! Progress on standard error: a bar on a terminal, and a line per step elsewhere.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use spillbench::context::{Progress, Step};

use super::say;

/// A step that is over sooner, such as one served from the cache, leaves no line behind.
const WORTH_A_LINE: Duration = Duration::from_secs(1);

const BAR: &str = "{msg} {wide_bar} {percent:>3}%, about {eta} left";

#[derive(Default)]
pub struct Terminal(MultiProgress);

impl Progress for Terminal {
    fn note(&self, message: &str) {
        self.0.suspend(|| say(message));
    }

    fn step(&self, title: &str, total: u64) -> Box<dyn Step> {
        // Work of no known size has no bar.
        let template = if total == 0 { "{msg} {spinner} {elapsed}" } else { BAR };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar =
            self.0.add(ProgressBar::new(total).with_style(style).with_message(title.to_owned()));
        bar.enable_steady_tick(Duration::from_millis(500));
        Box::new(Bar { bar, all: self.0.clone() })
    }
}

struct Bar {
    bar: ProgressBar,
    all: MultiProgress,
}

impl Step for Bar {
    fn advance(&self, work: u64) {
        self.bar.inc(work);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        if self.bar.elapsed() >= WORTH_A_LINE {
            self.all.suspend(|| {
                say(&format!("{}: {:.1} s", self.bar.message(), self.bar.elapsed().as_secs_f64()))
            });
        }
    }
}
