//! Reads from an object file what the assembly cannot tell: sizes, and the values of expressions.

use std::collections::HashMap;

use object::{BinaryFormat, Object, ObjectSymbol, SymbolKind};

use super::assembly::Assembly;
use super::target;
use crate::metrics::Metric;

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub value: u64,
    pub size: u64,
}

/// The defined symbols of an ELF object. Other formats have no sizes, and give none.
pub fn symbols(object: &[u8]) -> HashMap<String, Symbol> {
    let Some(file) =
        object::File::parse(object).ok().filter(|file| file.format() == BinaryFormat::Elf)
    else {
        return HashMap::new();
    };
    // A file's symbol, or a section's, may have a function's name.
    let defined = file.symbols().filter(|symbol| {
        !symbol.is_undefined() && !matches!(symbol.kind(), SymbolKind::File | SymbolKind::Section)
    });
    let entry = |symbol: object::Symbol| {
        let name = String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default()).into_owned();
        (name, Symbol { value: symbol.address(), size: symbol.size() })
    };
    defined.map(entry).collect()
}

/// The symbol that [`expression_module`] gives the value of one function's resource.
pub fn probe(function: usize, metric: Metric) -> String {
    format!("spillbench.{function}.{metric}")
}

/// IR that makes llc's own assembler evaluate the resources that llc left as expressions.
pub fn expression_module(assembly: &Assembly) -> Option<String> {
    let mut probes = Vec::new();
    for (index, function) in assembly.functions.iter().enumerate() {
        let symbolic = target::resources(function)
            .into_iter()
            .filter(|(_, value)| value.parse::<u64>().is_err());
        probes.extend(
            symbolic.map(|(metric, value)| format!(".set {}, {value}", probe(index, metric))),
        );
    }
    let statements =
        assembly.functions.iter().flat_map(|function| &function.definitions).chain(&assembly.tail);
    let definitions =
        statements.filter(|statement| statement.name == ".set").map(|statement| statement.text);
    // llc defines the module's maximums itself, even for an empty one, so ours need other names.
    let line = |text: &str| {
        let text = text
            .replace("amdgpu.max_num_", "spillbench.max_num_")
            .replace('\\', "\\5C")
            .replace('"', "\\22");
        format!("module asm \"{text}\"\n")
    };
    (!probes.is_empty())
        .then(|| definitions.chain(probes.iter().map(String::as_str)).map(line).collect())
}
