//! Links objects into a program for a bare core, and says what lies at each of its addresses.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::machine::{Board, Machine};
use crate::Result;
use crate::cache::Cache;
use crate::error::IoResultExt;
use crate::failure::Failure;
use crate::process::Limits;
use crate::toolchain::Tool;

pub struct Linker<'a> {
    pub cache: &'a Cache,
    pub lld: &'a Tool,
    pub machine: &'a Machine,
    pub board: &'static Board,
    pub script: &'a Path,
    pub drivers: Vec<Vec<u8>>,
}

impl Linker<'_> {
    pub fn link(&self, units: &[Vec<u8>]) -> Result<Result<Vec<u8>, Failure>> {
        let scratch = self.cache.scratch()?;
        let folder = scratch.path();
        let write =
            |name: &str, bytes: &[u8]| fs::write(folder.join(name), bytes).cannot("write", folder);
        let mut lld = self.lld.invocation.clone().in_folder(folder);
        for (kind, objects) in [("driver", &self.drivers[..]), ("unit", units)] {
            for (index, object) in objects.iter().enumerate() {
                let name = format!("{kind}-{index}.o");
                write(&name, object)?;
                lld = lld.arg(name);
            }
        }
        let place = |index| format!("\"{UNIT}{index}\" = .; unit-{index}.o(.text .text.*)\n");
        write("units.ld", (0..units.len()).map(place).collect::<String>().as_bytes())?;
        let finished = (lld.args(self.machine.libraries(self.board)))
            .arg(format!("--defsym=memory_start={}", self.board.memory))
            .args(["--gc-sections", "--nmagic", "--strip-debug", "--threads=1"])
            .args(["-o", "program", "-T"])
            .arg(self.script)
            .run(Limits::default())?;
        match Failure::of(&finished)? {
            Some(failure) => Ok(Err(failure)),
            None => fs::read(folder.join("program")).cannot("read", folder).map(Ok),
        }
    }
}

/// With a number, the symbol at the start of a unit's code.
const UNIT: &str = "unit.start.";

pub struct Layout {
    /// In the order in which they run.
    pub workloads: Vec<String>,
    functions: BTreeMap<u64, String>,
    /// Where each unit starts. The libraries come after them, with no number.
    units: BTreeMap<u64, Option<usize>>,
    /// Where the measured code starts and ends, and where a workload reports.
    marks: [u64; 3],
}

impl Layout {
    pub fn read(program: &[u8]) -> Option<Self> {
        let file = object::File::parse(program).ok()?;
        // The lowest bit of a function's address only says that it is Thumb code.
        let even = |address: u64| address & !1;
        let (mut addresses, mut functions) = (HashMap::new(), BTreeMap::new());
        for symbol in file.symbols() {
            let (name, address) = (symbol.name().ok()?, even(symbol.address()));
            addresses.insert(name, address);
            if symbol.kind() == SymbolKind::Text {
                functions.entry(address).or_insert_with(|| name.to_owned());
            }
        }
        let at = |name: &str| addresses.get(name).copied();
        let marks = [at("measured_start")?, at("measured_end")?, at("report_checksum")?];
        let starts = (0..).map_while(|index| Some((at(&format!("{UNIT}{index}"))?, Some(index))));
        let units = starts.chain([(marks[1], None)]).collect();

        let (start, end) = (at("workloads_start")?, at("workloads_end")?);
        let table = file.section_by_name(".rodata")?.data_range(start, end - start).ok()??;
        let workloads = table.as_chunks().0.iter().map(|&entry| {
            let function = functions.get(&even(u32::from_le_bytes(entry).into()))?;
            Some(function.strip_prefix("workload_")?.to_owned())
        });
        Some(Self { workloads: workloads.collect::<Option<_>>()?, functions, units, marks })
    }

    pub fn plugin_arguments(&self, budget: u64) -> String {
        let [start, end, report] = self.marks;
        format!("start={start},end={end},report={report},budget={budget}")
    }

    /// The unit, unless it is a library's, and the function that hold an instruction.
    pub fn owner(&self, address: u64) -> (Option<usize>, &str) {
        let unit = self.units.range(..=address).next_back().and_then(|(_, unit)| *unit);
        (unit, self.functions.range(..=address).next_back().map_or("", |(_, name)| name))
    }
}
