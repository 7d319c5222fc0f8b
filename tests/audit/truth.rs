//! Reads LLVM's other tools. It shares no code with the readers that it checks.

use std::collections::HashMap;

use regex::Regex;
use spillbench::compile::Job;
use spillbench::measure::MeasuredFunction;
use spillbench::metrics::Metric;
use spillbench::process::{Invocation, Limits};
use spillbench::results::Listing;
use spillbench::toolchain::Toolchain;

pub struct Tools {
    readelf: Invocation,
    objdump: Invocation,
    /// What pads code, and prefixes that the disassembler gives a line each.
    filler: Regex,
    stack_access: Regex,
}

/// Values by function and metric. Its instructions leave out every nop.
pub struct Truth<'a> {
    tools: &'a Tools,
    values: HashMap<String, HashMap<Metric, f64>>,
}

impl Tools {
    pub fn find(toolchain: &Toolchain) -> Self {
        let tool = |name| toolchain.tool(name).unwrap().invocation;
        Self {
            readelf: tool("llvm-readelf"),
            objdump: tool("llvm-objdump"),
            filler: Regex::new(
                r"^(nop.*|c\.nop|s_nop\s+0|mov\s+(r8, r8|r0, r0)|lock|data16|rex64)$",
            )
            .unwrap(),
            stack_access: Regex::new(
                r"\((?:volatile )?(load|store) [^,]*? (?:from|into) %stack\.(\d+)",
            )
            .unwrap(),
        }
    }

    /// `None` if llc cannot write the unit as an object.
    pub fn examine(&self, job: &Job) -> Option<Truth<'_>> {
        let scratch = job.workshop.cache.scratch().unwrap();
        let object = scratch.path().join("a.o");
        let dumps = [
            "-print-before=greedy",
            "-print-after=virtregrewriter",
            "-pass-remarks-analysis=kernel-resource-usage",
        ];
        let llc = job
            .invocation()
            .without_symbolizer()
            .args(dumps)
            .args(["-filetype=obj", "-o"])
            .arg(&object);
        let finished = llc.run(Limits::default()).ok().filter(|finished| finished.succeeded())?;
        // The new pass manager cannot yet emit code.
        if job.flags.switch("enable-new-pm") == Some(true) {
            return None;
        }
        let mut truth = Truth { tools: self, values: HashMap::new() };
        truth.read_mir(&finished.log(), job.input.triple.starts_with("amdgcn"));
        truth.read_occupancy(&finished.log());
        let elf = self
            .readelf
            .clone()
            .args(["--symbols", "--notes", "--wide"])
            .arg(&object)
            .output()
            .unwrap();
        truth.read_notes(&elf);
        // There is no disassembler for GCN before gfx8.
        let mut objdump = self.objdump.clone().args(["-dzr", "--no-show-raw-insn"]).arg(&object);
        if job.input.triple.starts_with(['t', 'a']) && !job.input.triple.starts_with("aarch64") {
            let kind = job.input.module.facts.kinds.first();
            let cpu = kind.and_then(|kind| kind.cpu.as_deref()).or(job.flags.value("mcpu"));
            let features = kind
                .and_then(|kind| kind.features.as_deref())
                .into_iter()
                .chain(job.flags.values("mattr"));
            objdump = objdump
                .args(cpu.map(|cpu| format!("--mcpu={cpu}")))
                .args(features.map(|features| format!("--mattr={features}")));
        }
        truth.read_symbols(&elf, objdump.without_symbolizer().output().ok().as_deref());
        Some(truth)
    }
}

impl Truth<'_> {
    /// What the columns of a function must be.
    pub fn of(&self, function: &MeasuredFunction, listing: &Listing) -> HashMap<Metric, f64> {
        let mut values = self.values.get(&function.symbol).cloned().unwrap_or_default();
        // A disassembly cannot tell padding from a nop that the compiler meant.
        let lines = listing.blocks.iter().flat_map(|block| &block.lines);
        let meant = lines.filter(|line| self.tools.filler.is_match(&line.text)).count();
        values.entry(Metric::Instructions).and_modify(|count| *count += meant as f64);
        values
    }

    fn set(&mut self, function: &str, metric: Metric, value: f64) {
        self.values.entry(function.to_owned()).or_default().insert(metric, value);
    }

    fn read_symbols(&mut self, elf: &str, disassembly: Option<&str>) {
        let mut instructions: HashMap<usize, Vec<(u64, &str)>> = HashMap::new();
        let mut starts: HashMap<&str, usize> = HashMap::new();
        // By number, since several can have one name.
        let mut section = 0;
        for line in disassembly.unwrap_or_default().lines() {
            if line.starts_with("Disassembly of section ") {
                section += 1;
            } else if let Some((_, label)) =
                line.strip_suffix(">:").and_then(|line| line.split_once(" <"))
            {
                starts.insert(label, section);
            } else if let Some((text, address)) = instruction(line) {
                instructions.entry(section).or_default().push((address, text));
            }
        }
        for fields in elf.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
            match fields[..] {
                [_, value, size, "FUNC", _, _, section, name] if section != "UND" => {
                    let (start, size) =
                        (u64::from_str_radix(value, 16).unwrap(), size.parse::<u64>().unwrap());
                    self.set(name, Metric::CodeBytes, size as f64);
                    // A Thumb symbol has its low bit set, and X86 code may start anywhere.
                    let start = if elf.contains(" $t") { start & !1 } else { start };
                    let Some(all) = starts.get(name).and_then(|section| instructions.get(section))
                    else {
                        continue;
                    };
                    let own = &all[all.partition_point(|(at, _)| *at < start)
                        ..all.partition_point(|(at, _)| *at < start + size)];
                    let code = own.iter().filter(|(_, text)| {
                        !text.starts_with('.') && !self.tools.filler.is_match(text)
                    });
                    // AMDGPU has no marks for data, so there it is something that did not decode.
                    let is_decoded =
                        |text: &str| !text.starts_with("<unknown>") && !text.starts_with(".long");
                    if own.iter().all(|(_, text)| is_decoded(text)) {
                        self.set(name, Metric::Instructions, code.count() as f64);
                    }
                }
                [_, value, _, "NOTYPE", _, _, "ABS", name] => {
                    for (suffix, metric) in [
                        (".num_vgpr", Metric::Vgprs),
                        (".num_agpr", Metric::Agprs),
                        (".private_seg_size", Metric::ScratchBytes),
                    ] {
                        if let Some(function) = name
                            .strip_suffix(suffix)
                            .filter(|function| !self.has(function, Metric::Occupancy))
                        {
                            self.set(
                                function,
                                metric,
                                u64::from_str_radix(value, 16).unwrap() as f64,
                            );
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn has(&self, function: &str, metric: Metric) -> bool {
        self.values.get(function).is_some_and(|values| values.contains_key(&metric))
    }

    fn read_notes(&mut self, elf: &str) {
        for kernel in elf.split("\n  - ").skip(1) {
            let field = |key: &str| {
                kernel
                    .lines()
                    .find_map(|line| line.strip_prefix("    ").unwrap_or(line).strip_prefix(key))
                    .map(str::trim)
            };
            let number = |key: &str| field(key).and_then(|value| value.parse::<f64>().ok());
            let Some(name) = field(".symbol:").and_then(|symbol| symbol.strip_suffix(".kd")) else {
                continue;
            };
            let agprs = number(".agpr_count:").unwrap_or(0.0);
            for (metric, value) in [
                (Metric::Sgprs, number(".sgpr_count:")),
                // With AGPRs, the note has the total of both kinds.
                (Metric::Vgprs, number(".vgpr_count:").filter(|_| agprs == 0.0)),
                (Metric::Agprs, Some(agprs)),
                (Metric::ScratchBytes, number(".private_segment_fixed_size:")),
                (Metric::SgprSpills, number(".sgpr_spill_count:")),
                (Metric::VgprSpills, number(".vgpr_spill_count:")),
            ] {
                value.into_iter().for_each(|value| self.set(name, metric, value));
            }
        }
    }

    fn read_occupancy(&mut self, log: &str) {
        let mut function = "";
        for line in log.lines().filter(|line| line.starts_with("remark: ")) {
            if let Some((_, name)) = line.split_once("Function Name: ") {
                function = name;
            } else if let Some((_, waves)) = line.split_once("Occupancy [waves/SIMD]: ") {
                waves
                    .parse()
                    .into_iter()
                    .for_each(|waves| self.set(function, Metric::Occupancy, waves));
            }
        }
    }

    /// A spill slot is a frame object that the function did not have before allocation.
    fn read_mir(&mut self, log: &str, is_amdgpu: bool) {
        let mut dumps: HashMap<&str, Vec<(bool, &str)>> = HashMap::new();
        for dump in log.split("# *** IR Dump ").skip(1) {
            let name = dump.split_once("for function ").unwrap().1.split_once(": ").unwrap().0;
            dumps.entry(name).or_default().push((dump.starts_with("After"), dump));
        }
        for (function, dumps) in dumps {
            let old_objects = dumps[0]
                .1
                .lines()
                .filter(|line| line.starts_with("  fi#") && !line.starts_with("  fi#-"))
                .count();
            let after: Vec<_> =
                dumps.iter().filter(|(is_after, _)| *is_after).map(|(_, dump)| *dump).collect();
            let Some(last) = after.last().filter(|_| !dumps[0].0) else { continue };
            for (metric, pseudo, verb) in
                [(Metric::Spills, "_SAVE ", "store"), (Metric::Reloads, "_RESTORE ", "load")]
            {
                let count = if is_amdgpu {
                    // Scalar spills are lowered to lane moves once the first run is over.
                    let count = |dump: &str, is_scalar| {
                        dump.lines()
                            .filter(|line| {
                                line.contains("SI_SPILL_")
                                    && line.contains(pseudo)
                                    && line.contains("SI_SPILL_S") == is_scalar
                            })
                            .count()
                    };
                    count(after[0], true) + count(last, false)
                } else {
                    let accesses = self.tools.stack_access.captures_iter(last);
                    accesses
                        .filter(|access| {
                            &access[1] == verb && access[2].parse::<usize>().unwrap() >= old_objects
                        })
                        .count()
                };
                self.set(function, metric, count as f64);
            }
        }
    }
}

/// The text and address of a line of disassembly. AMDGPU's has the address in a comment.
fn instruction(line: &str) -> Option<(&str, u64)> {
    let (text, address) = match line.strip_prefix('\t') {
        Some(line) => line
            .split_once("// ")
            .map(|(text, comment)| (text, comment.split(':').next().unwrap_or_default()))?,
        None => line
            .split_once(':')
            .map(|(address, text)| (text.split(" @ ").next().unwrap_or(text), address))?,
    };
    // A line of data shows its bytes before its directive.
    let text = text.find("\t.").map_or(text, |directive| &text[directive..]);
    Some((text.trim(), u64::from_str_radix(address.trim(), 16).ok()?))
}
