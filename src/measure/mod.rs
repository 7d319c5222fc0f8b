//! Turns what one compile wrote into a row per function, whichever llc wrote it.

mod assembly;
mod frame;
mod function;
mod layout;
mod listing;
mod object;
mod position;
mod remarks;
mod syntax;
mod tail_calls;
mod target;
mod unknown;

use std::sync::Arc;

use itertools::Itertools;

pub use self::function::MeasuredFunction;
use self::function::Reader;
use self::layout::Shape;
use self::syntax::Statement;
pub use self::unknown::Unknown;
use crate::digest::Digest;
use crate::ir::ModuleFacts;
use crate::llc_flags::LlcFlags;
use crate::metrics::Metric;
use crate::results::Listing;
use crate::triple;

/// What a compile was given, and what it wrote.
pub struct Artefacts<'a> {
    pub triple: &'a str,
    pub flags: &'a LlcFlags,
    pub module: &'a ModuleFacts,
    pub assembly: &'a str,
    pub remarks: &'a str,
    pub log: &'a str,
}

/// The flags that make llc write the remarks and the log that [`read`] needs.
pub fn basic_flags(remarks_file: &str) -> Vec<String> {
    let fixed = ["-pass-remarks-filter=regalloc|prologepilog", "-debug-pass=Arguments"];
    fixed
        .map(String::from)
        .into_iter()
        .chain([format!("-pass-remarks-output={remarks_file}")])
        .collect()
}

/// Flags for frequencies and sizes. Some compiles crash with them, and can be read without.
pub fn detail_flags(triple: &str) -> Vec<String> {
    let frequencies = ["-basic-block-address-map", "-pgo-analysis-map=bb-freq"]
        .into_iter()
        .filter(|_| triple::is_elf(triple));
    let encodings = has_fixed_sizes(triple).then_some("-show-mc-encoding");
    frequencies.chain(encodings).map(String::from).collect()
}

/// Elsewhere the assembler chooses among encodings, so sizes come from an object file.
pub fn has_fixed_sizes(triple: &str) -> bool {
    matches!(triple::backend(triple), Some("ARM" | "AMDGPU" | "AArch64"))
        && target::for_triple(triple).is_some()
}

/// A module's functions in the order of the assembly. Their sizes are set last, by
/// [`Self::lay_out`] or [`Self::take_sizes`], because one's padding can depend on the others.
#[derive(Clone)]
pub struct Measurement {
    pub functions: Vec<Reading>,
    /// Of the statements outside all functions.
    outside: Digest,
    /// Of the debug information and the like, which lacks any function that the compile skipped.
    descriptions: Digest,
    starts_at_zero: bool,
    /// IR whose object file resolves the resources that are still unknown: see [`Self::resolve`].
    pub expressions: Option<String>,
}

#[derive(Clone)]
pub struct Reading {
    pub row: MeasuredFunction,
    pub listing: Arc<Listing>,
    shape: Shape,
    symbols: Vec<String>,
    /// Of what goes with its code, such as its alignment; and of its text, comments and all.
    surroundings: Digest,
    text: Digest,
}

pub fn read(artefacts: &Artefacts) -> Result<Measurement, String> {
    let assembly = assembly::parse(artefacts.assembly);
    let mut reader = Reader::new(artefacts, &assembly)?;
    let reading = |function: &assembly::Function| {
        let (row, listing, shape) = reader.read(function);
        Reading {
            row,
            listing: Arc::new(listing),
            shape,
            symbols: std::iter::once(&function.label)
                .chain(&function.parts)
                .map(|label| syntax::unquote(label))
                .collect(),
            surroundings: Digest::of(&(
                function.section,
                digest(function.settings.iter().chain(&function.header).chain(&function.data)),
            )),
            text: Digest::of(&(Digest::of_bytes(function.text.as_bytes()), &function.trailer)),
        }
    };
    // These only sum up the functions, which a shared compile takes from several policies.
    let is_independent = |it: &&Statement| !it.operands.starts_with("amdgpu.max_num_");
    Ok(Measurement {
        functions: assembly.functions.iter().map(reading).collect(),
        outside: digest(assembly.head.iter().chain(&assembly.tail).filter(is_independent)),
        descriptions: digest(assembly.descriptions.iter()),
        starts_at_zero: layout::take_no_room(&assembly.head),
        expressions: object::expression_module(&assembly),
    })
}

/// Leaves out source positions and whatever names a private label, whose numbers are arbitrary.
fn digest<'a>(statements: impl Iterator<Item = &'a Statement<'a>>) -> Digest {
    let names_label = |text: &str| {
        syntax::pieces(text).any(|piece| piece.starts_with(".L") || piece.starts_with('L'))
    };
    let kept = statements.filter(|statement| {
        !matches!(statement.name, ".file" | ".loc") && !names_label(statement.text)
    });
    Digest::of(&kept.map(|statement| statement.text).collect::<Vec<_>>())
}

impl Measurement {
    /// Sets the sizes that the assembly settles, and says whether that was all of them.
    pub fn lay_out(&mut self) -> bool {
        let shapes = self.functions.iter().map(|function| &function.shape).collect_vec();
        let sizes = layout::sizes(&shapes, self.starts_at_zero);
        for (function, size) in self.functions.iter_mut().zip(&sizes) {
            function.row.set(Metric::CodeBytes, size.map(|size| size as f64), Unknown::NoSize);
        }
        sizes.iter().all(Option::is_some)
    }

    /// Sets sizes from the object file of the same compile.
    pub fn take_sizes(&mut self, object: &[u8]) {
        let symbols = object::symbols(object);
        for function in &mut self.functions {
            if let Some(size) = function
                .symbols
                .iter()
                .map(|name| Some(symbols.get(name)?.size))
                .sum::<Option<u64>>()
            {
                function.row.set(Metric::CodeBytes, Some(size as f64), Unknown::NoSize);
            }
        }
    }

    /// Sets resources from the object file that llc made of [`Self::expressions`].
    pub fn resolve(&mut self, object: &[u8]) {
        let symbols = object::symbols(object);
        for (index, function) in self.functions.iter_mut().enumerate() {
            let row = &mut function.row;
            for metric in Unknown::UnresolvedResource.metrics() {
                if let Some(symbol) = symbols.get(&object::probe(index, *metric)) {
                    row.set(*metric, Some(symbol.value as f64), Unknown::UnresolvedResource);
                }
            }
        }
    }

    /// Fills in the functions that a compile skipped. `sources` has an entry for every function of
    /// the module: the compile that made it, or `None` for this one.
    pub fn complete_from(mut self, sources: &[Option<&Self>]) -> Option<Self> {
        let Some(other) = sources.iter().flatten().next() else { return Some(self) };
        let mut own = std::mem::take(&mut self.functions).into_iter();
        for (index, source) in sources.iter().enumerate() {
            let function =
                source.map_or_else(|| own.next(), |source| source.functions.get(index).cloned())?;
            self.functions.push(function);
        }
        // Positions tell functions apart only if both compiles made the same ones.
        let symbols = |module: &Self| {
            module.functions.iter().map(|function| function.row.symbol.clone()).collect::<Vec<_>>()
        };
        let is_aligned = own.next().is_none()
            && sources
                .iter()
                .flatten()
                .unique_by(|source| std::ptr::from_ref(**source))
                .all(|source| symbols(source) == symbols(&self));
        // What llc prints between two functions is missing too, if it skipped either.
        let starts_at_zero = self.starts_at_zero && other.starts_at_zero;
        is_aligned.then_some(Self { outside: other.outside, starts_at_zero, ..self })
    }

    /// Changes with the program, but not with comments, debug information or the numbers of labels.
    pub fn code_digest(&self) -> Digest {
        let functions = self.functions.iter().map(|f| (f.row.fingerprint, f.surroundings));
        Digest::of(&(self.outside, functions.collect::<Vec<_>>()))
    }

    /// Changes with anything that a test could check in the assembly.
    pub fn text_digest(&self) -> Digest {
        Digest::of(&(
            self.code_digest(),
            self.descriptions,
            self.functions.iter().map(|function| function.text).collect::<Vec<_>>(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read_text(triple: &str, assembly: &str) -> Measurement {
        let (flags, module) = (LlcFlags::default(), ModuleFacts::default());
        read(&Artefacts { triple, flags: &flags, module: &module, assembly, remarks: "", log: "" })
            .unwrap()
    }

    fn function(body: &str) -> String {
        format!("\t.globl f @ -- Begin function f\nf: @ @f\n@ %bb.0:\n{body}\n@ -- End function\n")
    }

    #[test]
    fn changes_are_classified_by_what_differs() {
        use crate::results::Change::*;
        let fingerprint =
            |body| read_text("thumbv7m", &function(body)).functions[0].row.fingerprint;
        let baseline = fingerprint(".LBB0_1:\nadds r0, #1\nldr r1, [r2]\nbne .LBB0_1\nbl x");
        for (body, change) in [
            (".LBB7_9:\nadds r0, #1 @ note\n.Ltmp0:\nldr r1, [r2]\nbne .LBB7_9\nbl x", Same),
            (".LBB0_1:\nadds r3, #1\nldr r1, [r2]\nbne .LBB0_1\nbl x", Renamed),
            (".LBB0_1:\nldr r1, [r2]\nadds r0, #1\nbne .LBB0_1\nbl x", Reordered),
            (".LBB0_1:\nadds r0, #1\nldr r1, [sp]\nbne .LBB0_1\nbl x", Changed),
            (".LBB0_1:\nadds r0, #1\nldr r1, [r2]\nbne .LBB0_1\nbl y", Changed),
        ] {
            assert_eq!(fingerprint(body).change_from(&baseline), change, "{body}");
        }
    }

    #[test]
    fn the_number_of_a_temporary_label_outside_the_function_is_no_change() {
        let code = |body| read_text("thumbv4t", &function(body)).code_digest();
        assert_eq!(code("bl .Ltmp0\nbl .Ltmp1"), code("bl .Ltmp9\nbl .Ltmp10"));
        assert_ne!(code("bl .Ltmp0\nbl .Ltmp1"), code("bl .Ltmp0\nbl .Ltmp0"));
        assert_ne!(code("bl Ltmp_a"), code("bl Ltmp_b"));
    }

    #[test]
    fn what_describes_the_code_is_text_but_not_code() {
        let read = |section: &str, line: &str| {
            read_text("thumbv7m", &format!("{}\t.section\t{section}\n{line}\n", function("bx lr")))
        };
        for (section, is_code) in [
            (".debug_loc,\"\",%progbits", false),
            ("__DWARF,__debug_info,regular,debug", false),
            (".llvm_stackmaps,\"a\",%progbits", false),
            (".rodata.debug,\"a\",%progbits", true),
        ] {
            let [one, two] = [".byte 1", ".byte 2"].map(|line| read(section, line));
            assert_ne!(one.text_digest(), two.text_digest(), "{section}");
            assert_eq!(one.code_digest() != two.code_digest(), is_code, "{section}");
            assert_ne!(read(section, "a = f").code_digest(), read(section, "b = f").code_digest());
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn sizes_and_counts_are_those_of_the_instructions_whatever_the_comments(
            instructions in prop::collection::vec((1..5usize, "[a-z \"#;,:é]{0,12}"), 0..20),
        ) {
            let line = |(bytes, comment): &(usize, String)| format!("\tbl \"a@b\" @ {comment}\n @ encoding: [{}]\n", vec!["0x00"; *bytes].join(","));
            let mut measurement = read_text("thumbv7m", &function(&instructions.iter().map(line).collect::<String>()));
            prop_assert!(measurement.lay_out());
            let metrics = measurement.functions[0].row.metrics;
            prop_assert_eq!(metrics.get(Metric::Instructions), Some(instructions.len() as f64));
            prop_assert_eq!(metrics.get(Metric::CodeBytes), Some(instructions.iter().map(|(bytes, _)| *bytes as f64).sum()));
        }

        #[test]
        fn any_body_is_read_as_one_function(
            triple in "thumbv7m|amdgcn|aarch64|riscv64|x86_64|mips",
            body in r#"((\.p2align|\.zero|\.save|push|mov|s_mov_b32|\.LBB0_1:|é)? ?([%svrqx\[\]:0-9,"\\é ]{0,9})\n){0,8}"#,
        ) {
            let mut measurement = read_text(&triple, &function(&body));
            measurement.lay_out();
            prop_assert_eq!(measurement.functions.len(), 1);
        }
    }
}
