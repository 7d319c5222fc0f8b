//! Cuts a dataset down to what its drivers can reach, so that little is compiled a second time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use crate::Result;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::error::IoResultExt;
use crate::suite::Module;
use crate::toolchain::Tool;

pub struct Pruner<'a> {
    pub cache: &'a Cache,
    pub opt: Tool,
    pub nm: Tool,
}

impl Pruner<'_> {
    /// The reached part of each module that has one, by its index in `modules`.
    pub fn reached(
        &self,
        drivers: &[PathBuf],
        modules: &[&Module],
    ) -> Result<Vec<(usize, Module)>> {
        let driver_digests: Vec<_> = drivers.iter().map(|ir| Digest::of_file(ir)).try_collect()?;
        let digests = modules.iter().map(|module| module.digest).collect_vec();
        let key = Digest::of(&(*super::SOURCE, self.opt.identity, driver_digests, digests));
        let parts = self.cache.remember("programs", key, || self.search(drivers, modules))?;
        let module = |(index, bitcode): (usize, Vec<u8>)| {
            let path = self.cache.keep("programs", "bc", &bitcode)?;
            let digest = Digest::of_bytes(&bitcode);
            Ok((index, Module { path, digest, ..modules[index].clone() }))
        };
        parts.into_iter().map(module).collect()
    }

    /// As a linker searches an archive: the first module that defines a symbol provides it.
    fn search(&self, drivers: &[PathBuf], modules: &[&Module]) -> Result<BTreeMap<usize, Vec<u8>>> {
        let definitions = modules.par_iter().map(|module| self.symbols(&[&module.path], DEFINED));
        let mut providers = HashMap::new();
        for (index, symbols) in
            definitions.collect::<Result<Vec<_>>>()?.into_iter().enumerate().rev()
        {
            providers.extend(symbols.into_iter().map(|symbol| (symbol, index)));
        }
        for own in self.symbols(drivers, DEFINED)? {
            providers.remove(&own);
        }

        let scratch = self.cache.scratch()?;
        let part = |index: usize| scratch.path().join(format!("{index}.bc"));
        let mut wanted = BTreeMap::<usize, BTreeSet<String>>::new();
        let mut callers = drivers.to_vec();
        while !callers.is_empty() {
            let mut grown = BTreeSet::new();
            for symbol in self.symbols(&callers, UNDEFINED)? {
                if let Some(index) = providers.remove(&symbol) {
                    wanted.entry(index).or_default().insert(symbol);
                    grown.insert(index);
                }
            }
            grown.par_iter().try_for_each(|&index| {
                self.prune(&modules[index].path, &wanted[&index], &part(index))
            })?;
            callers = grown.into_iter().map(part).collect();
        }
        let read = |index| Ok((index, fs::read(part(index)).cannot("read", &part(index))?));
        wanted.into_keys().map(read).collect()
    }

    /// Deletes what `roots` do not use. No function's body is touched.
    fn prune(&self, module: &Path, roots: &BTreeSet<String>, output: &Path) -> Result<()> {
        let roots = format!("-internalize-public-api-list={}", roots.iter().join(","));
        // Register allocation can depend on the order of a value's uses.
        let flags = ["-passes=internalize,globaldce", "-preserve-bc-uselistorder", &roots, "-o"];
        self.opt.invocation.clone().args(flags).arg(output).stdin(module).output().map(drop)
    }

    fn symbols(&self, files: &[impl AsRef<Path>], which: &str) -> Result<Vec<String>> {
        let nm = self.nm.invocation.clone().args(["--extern-only", "--just-symbol-name", which]);
        let listing = nm.args(files.iter().map(AsRef::as_ref)).output()?;
        // Where there are several files, a line that ends in a colon names each.
        let symbols = listing.lines().filter(|line| !line.is_empty() && !line.ends_with(':'));
        Ok(symbols.map(str::to_owned).collect())
    }
}

const DEFINED: &str = "--defined-only";
const UNDEFINED: &str = "--undefined-only";
