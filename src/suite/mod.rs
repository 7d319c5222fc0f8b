//! Turns an experiment's suites into units.

mod files;
mod lit;
mod module;
mod paths;
mod sources;
mod unit;

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

pub use self::lit::Check;
pub use self::module::Opener;
pub use self::unit::{Input, Module, Unit};
use crate::experiment::{Experiment, Inputs, Suite};
use crate::llc_flags::LlcFlags;
use crate::results::SuiteSetup;
use crate::toolchain::{Compiler, Tool, Toolchain};
use crate::{Context, Result};

pub struct LoadedSuite<'a> {
    pub suite: &'a Suite,
    pub setup: SuiteSetup,
    pub units: Vec<Unit>,
}

pub struct Loader<'a> {
    pub context: &'a Context,
    pub experiment: &'a Experiment,
    pub toolchain: &'a Toolchain<'a>,
    /// The baseline's llc before any patch. Inputs are made and read by the tools that go with it.
    pub reference: Compiler,
    /// Finding a tool starts it, to ask which libraries it loads.
    tools: Mutex<HashMap<String, Tool>>,
}

impl<'a> Loader<'a> {
    pub fn new(
        context: &'a Context,
        experiment: &'a Experiment,
        toolchain: &'a Toolchain,
    ) -> Result<Self> {
        let own = experiment.policies[0].llc.as_deref();
        let reference = own.map_or_else(|| toolchain.stock(), |llc| toolchain.compiler_at(llc))?;
        Ok(Self { context, experiment, toolchain, reference, tools: Mutex::default() })
    }

    /// One of LLVM's programs: the one beside a baseline's own llc, or else the toolchain's.
    pub fn tool(&self, name: &str) -> Result<Tool> {
        let tools = || self.tools.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tool) = tools().get(name) {
            return Ok(tool.clone());
        }
        let tool = self.find_tool(name)?;
        tools().insert(name.to_owned(), tool.clone());
        Ok(tool)
    }

    fn find_tool(&self, name: &str) -> Result<Tool> {
        let llc = self.experiment.policies[0].llc.as_ref().and_then(|llc| llc.canonicalize().ok());
        match llc.map(|llc| llc.with_file_name(name)).filter(|beside| beside.is_file()) {
            Some(beside) => self.toolchain.tool_at(&beside),
            None => self.toolchain.tool(name),
        }
    }

    pub fn with_opener<T>(
        &self,
        retarget: bool,
        work: impl FnOnce(&Opener) -> Result<T>,
    ) -> Result<T> {
        let (cache, limits) = (&self.context.cache, self.experiment.compile_limits);
        work(&Opener { cache, disassembler: &self.tool("llvm-dis")?, limits, retarget })
    }

    /// A module of these functions alone, which is much quicker to work with.
    pub fn extract(&self, input: &Input, ir_names: &[&str]) -> Result<Option<Input>> {
        if input.module.is_mir {
            return Ok(None);
        }
        let functions = ir_names.iter().map(|name| format!("-func={name}"));
        let extractor = self.tool("llvm-extract")?.invocation.args(functions).stdin(input.path());
        // The order of a value's uses can decide the code.
        let extractor = extractor.args(["-S", "-preserve-ll-uselistorder"]);
        let finished = extractor.run(self.experiment.compile_limits)?;
        if finished.succeeded() { self.input_like(input, finished.stdout) } else { Ok(None) }
    }

    /// Other IR with the flags of `input`.
    pub fn input_like(&self, input: &Input, ir: Vec<u8>) -> Result<Option<Input>> {
        let module = self.with_opener(false, |opener| opener.module(None, ir, false))?;
        Ok(module.ok().map(|module| Input::as_given(module, input.flags.clone())))
    }

    pub fn load(&self, suite: &'a Suite) -> Result<LoadedSuite<'a>> {
        self.with_opener(suite.retarget, |opener| self.load_with(opener, suite))
    }

    fn load_with(&self, opener: &Opener, suite: &'a Suite) -> Result<LoadedSuite<'a>> {
        let mut setup = SuiteSetup {
            name: suite.name.clone(),
            flags: suite.flags.0.clone(),
            ..SuiteSetup::default()
        };
        let units = match &suite.inputs {
            Inputs::Files { patterns, cflags } => {
                files::units(self, suite, opener, patterns, cflags)?
            }
            Inputs::Lit { paths } => lit::units(self, suite, opener, paths)?,
            Inputs::Dataset { recipe, targets, sizes } => {
                let dataset = recipe.build(self.context, self.toolchain, targets, sizes)?;
                (setup.description, setup.sources) = (dataset.description, dataset.sources);
                let unit = |module: crate::dataset::Module| {
                    let flags = LlcFlags(module.flags).and(&suite.flags);
                    let input =
                        opener.open(&module.ir)?.and_then(|opened| Input::checked(opened, flags));
                    Ok(Unit { size: module.size, ..Unit::new(module.name, input) })
                };
                let mut units: Vec<_> =
                    dataset.modules.into_par_iter().map(unit).collect::<Result<_>>()?;
                let tests: Vec<_> = recipe
                    .lit_folders()
                    .iter()
                    .map(|folder| (folder.clone(), suite.span.clone()))
                    .collect();
                if !tests.is_empty() {
                    units.extend(lit::units(self, suite, opener, &tests)?);
                }
                units
            }
        };
        Ok(LoadedSuite { suite, setup, units })
    }
}
