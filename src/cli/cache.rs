//! `spillbench cache`.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use indicatif::DecimalBytes;
use spillbench::cache::Part;
use spillbench::{Context, Result};
use strum::VariantArray;

use super::{Objections, show};

/// Show the cache's size, or trim it
#[derive(Args)]
#[command(after_help = "Examples:
  spillbench cache
  spillbench cache trim
  spillbench cache trim --all")]
pub struct Cache {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Delete parts of the cache; later runs make again what they need
    #[command(after_help = "Example:\n  spillbench cache trim results builds")]
    Trim {
        /// The parts to delete
        #[arg(value_name = "PART", value_parser = part_parser(), default_value = "results")]
        parts: Vec<Part>,

        /// Delete every part
        #[arg(long, conflicts_with = "parts")]
        all: bool,
    },
}

fn part_parser() -> impl TypedValueParser<Value = Part> {
    let value = |part: &Part| PossibleValue::new(<&str>::from(part)).help(part.contents());
    PossibleValuesParser::new(Part::VARIANTS.iter().map(value)).try_map(|name| name.parse())
}

impl Cache {
    pub fn execute(self, Context { cache, .. }: &Context) -> Result<Objections> {
        if let Some(Action::Trim { parts, all }) = self.action {
            cache.trim(if all { Part::VARIANTS } else { &parts })?;
        }
        let row = |name: &str, bytes, remark: &str| {
            show(&format!("{name:<10} {:>10}  {remark}", DecimalBytes(bytes).to_string()));
        };
        let mut total = 0;
        for &part in Part::VARIANTS {
            let bytes = cache.size_of(part);
            row(part.into(), bytes, part.contents());
            total += bytes;
        }
        row("total", total, &format!("in {}", cache.root().display()));
        Ok(Objections::new())
    }
}
