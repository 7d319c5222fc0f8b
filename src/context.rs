//! What every stage shares: the cache, and a way to report progress without printing.

use crate::cache::Cache;

pub struct Context {
    pub cache: Cache,
    pub progress: Box<dyn Progress>,
}

pub trait Progress: Send + Sync {
    /// A line that stays on the screen, such as the size of a coming download.
    fn note(&self, message: &str);

    /// Starts a step of `total` work, in any unit that is proportional to time.
    /// The step ends when it is dropped.
    fn step(&self, title: &str, total: u64) -> Box<dyn Step>;
}

pub trait Step: Send + Sync {
    fn advance(&self, work: u64);
}

/// Reports nothing.
pub struct Silent;

impl Progress for Silent {
    fn note(&self, _: &str) {}

    fn step(&self, _: &str, _: u64) -> Box<dyn Step> {
        Box::new(Silent)
    }
}

impl Step for Silent {
    fn advance(&self, _: u64) {}
}
