//! Which source files of llc a set of edits can affect.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::time::Duration;

use itertools::Itertools;
use rayon::prelude::*;
use regex::bytes::Regex;

use super::cmake::{Project, Rule};
use super::kit::{Kit, Libraries};
use super::objects::{Job, Unit};
use super::stage::{Stage, estimate};
use super::tree::{Includes, Tree, folder_of, join, name_of};
use crate::error::{IoResultExt, Result};
use crate::text::{self, count};

/// The library of the files in `tools/llc`, which are always compiled.
pub const DRIVER: &str = "llc";
/// llc is linked without the Z3 solver, and we fetch none of its headers.
const UNUSED: &str = "lib/Support/Z3Solver.cpp";
/// For an estimate, the object size of a file that no library holds.
const TYPICAL_OBJECT_BYTES: u64 = 100_000;
/// A wait that deserves an early warning.
const LONG: Duration = Duration::from_secs(60);

/// A source tree, with how its back ends' tables are generated.
pub struct Sources {
    pub tree: Tree,
    project: Project,
    /// Those of the back ends. The tables among the public headers are files of the tree.
    rules: Vec<Rule>,
    generated: HashMap<String, Vec<String>>,
}

impl Sources {
    pub fn stock(kit: &Kit) -> Result<Self> {
        Self::new(kit.tree.clone(), &headers_that_tables_include(kit)?)
    }

    /// These sources with the edits of `tree`, and with the public tables that follow from them.
    pub fn edited(&self, kit: &Kit, tree: Tree) -> Result<Self> {
        let mut edited = Self::new(tree, &headers_that_tables_include(kit)?)?;
        let public = edited.project.rules.iter().filter(|rule| rule.output.starts_with("include/"));
        let rules = edited.touched(public, &self.project.rules)?;
        let generated = edited.stage(kit)?.generate(&rules)?;
        for (rule, tables) in rules.iter().zip(generated) {
            let table = text::read(&tables.folder.join(name_of(&rule.output)))?;
            if edited.tree.text(&rule.output).ok().as_ref() != Some(&table) {
                edited.tree.edit(&rule.output, Some(table));
            }
        }
        Ok(edited)
    }

    fn new(tree: Tree, headers: &[String]) -> Result<Self> {
        let project = Project::read(&tree)?;
        let rules = project.rules.iter().filter(|rule| rule.output.starts_with("lib/"));
        let rules = rules.cloned().collect_vec();
        // A table includes the parts that it is split into.
        let generated = (rules.iter().map(Rule::outputs))
            .flat_map(|parts| {
                let included = [headers, &parts].concat();
                parts.into_iter().map(move |part| (part, included.clone()))
            })
            .collect();
        Ok(Self { tree, project, rules, generated })
    }

    pub fn stage<'a>(&'a self, kit: &'a Kit) -> Result<Stage<'a>> {
        Stage::new(kit, &self.tree, &self.rules, Includes::new(&self.tree, &self.generated))
    }

    /// The files that an llc of these libraries is compiled from.
    pub fn units(&self, libraries: &Libraries, stock: &Sources) -> Vec<Unit> {
        let linked: HashMap<_, _> = libraries.linked.iter().map(|(n, l)| (n.as_str(), l)).collect();
        let unit = |path: &str| {
            let (library, folder) = match folder_of(path) {
                "tools/llc" => (DRIVER, "tools/llc"),
                _ => self.project.library_of(path)?,
            };
            let size = linked.get(library).and_then(|library| library.members.get(name_of(path)));
            // A new library is linked if the one around it is, as its files go in directly.
            let host = stock.project.library_of(path).map(|(library, _)| library);
            let is_new = !stock.tree.has(path) && host.is_none_or(|host| linked.contains_key(host));
            (size.is_some() || is_new || library == DRIVER).then(|| Unit {
                path: path.to_owned(),
                library: library.to_owned(),
                folder: folder.to_owned(),
                object_bytes: size.copied().unwrap_or(TYPICAL_OBJECT_BYTES),
                assertions: false,
            })
        };
        let sources = self.tree.files().filter(|path| path.ends_with(".cpp") && *path != UNUSED);
        sources.sorted().filter_map(unit).collect()
    }

    /// Those of `rules` that read an edited file, or are not among the `stock` ones.
    fn touched<'r>(
        &self,
        rules: impl Iterator<Item = &'r Rule>,
        stock: &[Rule],
    ) -> Result<Vec<&'r Rule>> {
        let is_input = |path: &&String| path.ends_with(".td") || path.ends_with("CMakeLists.txt");
        let edited: BTreeSet<_> = self.tree.edits().keys().filter(is_input).cloned().collect();
        if edited.is_empty() {
            return Ok(Vec::new());
        }
        let rules = rules.collect_vec();
        let mut includes = Includes::new(&self.tree, &self.generated);
        includes.closure(rules.iter().map(|rule| rule.input.as_str()))?;
        let touched = includes.dependents(edited);
        let is_touched = |rule: &&Rule| touched.contains(&rule.input) || !stock.contains(rule);
        Ok(rules.into_iter().filter(is_touched).collect())
    }
}

/// Read from the program's own strings, since running it for a large back end takes minutes.
fn headers_that_tables_include(kit: &Kit) -> Result<Vec<String>> {
    let program = &kit.tablegen.invocation.program;
    let directive =
        Regex::new(r#"(?-u)#include ["<](llvm/[\w/]+\.h)"#).expect("the pattern is valid");
    let bytes = fs::read(program).cannot("read", program)?;
    let headers =
        directive.captures_iter(&bytes).map(|found| join("include", &text::decode(&found[1])));
    Ok(headers.unique().collect())
}

/// Those of `units` whose code differs between the two trees, staged in `stage`.
pub fn affected(
    kit: &Kit,
    [stock, patched]: [&Sources; 2],
    stage: &mut Stage,
    units: &[Unit],
) -> Result<Vec<Job>> {
    let mut stock_stage = stock.stage(kit)?;
    let reached = stage.includes.closure(units.iter().map(|unit| unit.path.as_str()))?;
    let used =
        patched.rules.iter().filter(|rule| rule.outputs().iter().any(|o| reached.contains(o)));
    let mut changed: BTreeSet<_> = patched.tree.edits().keys().cloned().collect();
    let is_old = |rule: &&Rule| stock.rules.contains(rule);
    let (old, new): (Vec<_>, Vec<_>) =
        patched.touched(used, &stock.rules)?.into_iter().partition(is_old);
    let tables = stage.generate(&old)?.into_iter().zip(stock_stage.generate(&old)?);
    let differing =
        old.iter().zip(tables).filter(|(_, (after, before))| after.files != before.files);
    changed.extend(differing.map(|(rule, _)| rule).chain(&new).flat_map(|rule| rule.outputs()));

    let reached_by_change = stage.includes.dependents(changed);
    let (edited, includers): (Vec<_>, Vec<_>) = (units.iter())
        .filter(|unit| reached_by_change.contains(&unit.path))
        .partition(|unit| patched.tree.edits().contains_key(&unit.path));
    let mut affected = Job::stage(stage, &edited)?;
    if includers.is_empty() {
        return Ok(affected);
    }

    // Most files that include a changed table see none of the change, and preprocessing is cheap.
    let files = count(includers.len(), "file");
    let at_most = estimate(&includers.iter().map(|unit| unit.seconds()).collect_vec());
    if at_most.0 > LONG {
        let note =
            format!("The patches reach {files}; if all change, compiling takes about {at_most}");
        kit.context.progress.note(&note);
    }
    let (before, after) =
        (Job::stage(&mut stock_stage, &includers)?, Job::stage(stage, &includers)?);
    let step = kit.context.progress.step(&format!("Checking {files}"), includers.len() as u64);
    let compare = |(before, after): (Job, Job)| {
        let (before, after) = (before.preprocessed(kit)?, after.preprocessed(kit)?);
        step.advance(1);
        Ok((before.input.digest != after.input.digest).then_some(after))
    };
    let compared = before.into_par_iter().zip(after).with_max_len(1).map(compare);
    affected.extend(compared.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    Ok(affected)
}
