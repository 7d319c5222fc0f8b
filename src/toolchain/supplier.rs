//! Where the default LLVM comes from on this machine, found without fetching it.

use super::DEFAULT_MAJOR;
use super::forged::Forged;
use super::packaged::Packaged;
use crate::{Context, Error, Result, apt, conda};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supplier {
    Apt,
    CondaForge,
}

impl Supplier {
    /// The one that the cache's LLVM came from.
    pub fn of_cache(context: &Context) -> Option<Self> {
        if Packaged::is_fetched(context, DEFAULT_MAJOR) {
            return Some(Self::Apt);
        }
        Forged::is_fetched(context, DEFAULT_MAJOR).then_some(Self::CondaForge)
    }

    /// Debian's comes first, because its source can be fetched too.
    pub fn choose(context: &Context) -> Result<Self> {
        if let Some(supplier) = Self::of_cache(context) {
            return Ok(supplier);
        }
        let Err(refusal) = apt::check_offered(context, &format!("llvm-{DEFAULT_MAJOR}")) else {
            return Ok(Self::Apt);
        };
        conda::client().map(|_| Self::CondaForge).ok_or_else(|| {
            Error::toolchain(format!("LLVM {DEFAULT_MAJOR} is not installed: {refusal}"))
                .help(format!("or put one of {} on PATH, to fetch it from conda-forge", conda::CLIENTS.join(", ")))
                .help(format!("or install LLVM {DEFAULT_MAJOR} with its llc on PATH, or set `llvm` under [toolchain]"))
        })
    }
}
