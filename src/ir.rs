//! The few facts that we need from a module's text: its triple, and each function's target.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleFacts {
    pub triple: Option<String>,
    /// The distinct ways in which its functions are compiled.
    pub kinds: Vec<FunctionKind>,
    /// The functions that it declares but does not define, other than intrinsics.
    pub undefined: Vec<String>,
    /// Each defined function's index in `kinds`.
    functions: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FunctionKind {
    /// These two override llc's `-mcpu`, and come before its `-mattr`.
    pub cpu: Option<String>,
    pub features: Option<String>,
    /// Empty for the default.
    pub convention: String,
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?m-u){text}")).expect("the pattern is valid")
}

// Leading space is allowed because a MIR file indents its IR.
static TRIPLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^[ \t]*target\s+triple\s*=\s*"([^"]*)""#));
static GROUP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^[ \t]*attributes\s+(#\d+)\s*=\s*\{((?:"[^"]*"|[^"}])*)"#));
// The second half runs to the brace of the body, which ends its line or starts an instruction.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^[ \t]*define\s((?:"[^"]*"|[^"@])*)@("[^"]*"|[-\w$.]+)((?:"[^"]*"|;.*|[^";])*?)\{[ \t\r]*(?:;|$|\w+:|ret\b|unreachable\b|%\S+ =)"#,
    )
});
static DECLARATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^declare\s[^@]*@("[^"]*"|[-\w$.]+)"#));
static GROUP_USE: LazyLock<Regex> = LazyLock::new(|| pattern(r"#\d+"));
static TARGET_ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(target-cpu|target-features|tune-cpu)"\s*=\s*"([^"]*)""#));

impl ModuleFacts {
    pub fn read(text: &[u8]) -> Self {
        let string = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let groups: HashMap<_, _> = GROUP
            .captures_iter(text)
            .map(|found| found.extract().1)
            .map(|[name, body]| (name, body))
            .collect();
        let triple = TRIPLE
            .captures(text)
            .map(|found| string(&found[1]))
            .filter(|triple| !triple.is_empty());
        let declared = DECLARATION.captures_iter(text).map(|found| string(&found[1]));
        let undefined = declared.filter(|name| !name.starts_with("llvm.")).collect();
        let mut facts = Self { triple, undefined, ..Self::default() };
        let mut indexes = HashMap::new();
        for (_, [before, name, after]) in
            DEFINITION.captures_iter(text).map(|found| found.extract())
        {
            let mut kind =
                FunctionKind { convention: convention(&string(before)), ..FunctionKind::default() };
            let used = GROUP_USE
                .find_iter(after)
                .filter_map(|group| groups.get(group.as_bytes()).copied());
            for attributes in used.chain([after]) {
                for (_, [key, value]) in
                    TARGET_ATTRIBUTE.captures_iter(attributes).map(|found| found.extract())
                {
                    match key {
                        b"target-cpu" => kind.cpu = Some(string(value)),
                        b"target-features" => kind.features = Some(string(value)),
                        _ => {}
                    }
                }
            }
            let index = *indexes.entry(kind).or_insert_with_key(|kind| {
                facts.kinds.push(kind.clone());
                facts.kinds.len() - 1
            });
            facts.functions.insert(unescape_name(&string(name)), index);
        }
        facts
    }

    pub fn kind_of(&self, function: &str) -> Option<&FunctionKind> {
        self.functions.get(function).map(|index| &self.kinds[*index])
    }
}

/// The calling convention among the words before a function's name.
fn convention(words: &str) -> String {
    let is_convention =
        |word: &&str| word.ends_with("cc") || word.starts_with("amdgpu_") || word.starts_with("cc");
    words.split_whitespace().find(is_convention).unwrap_or_default().to_owned()
}

/// The module without its functions' own CPU and features, so that llc's flags decide them.
pub fn retarget(text: &[u8]) -> Vec<u8> {
    // An attribute group may not be empty.
    TARGET_ATTRIBUTE.replace_all(text, br#""retargeted""#).into_owned()
}

/// LLVM prints metadata that has no number by its address, which differs from run to run.
pub fn without_addresses(text: &[u8]) -> Cow<'_, [u8]> {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("<0x[0-9a-f]+>").expect("the pattern is valid"));
    ADDRESS.replace_all(text, b"<address>")
}

/// A global's name as the IR writes it after the `@`, without its quotes and escapes.
pub fn unescape_name(name: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\(\\|[0-9A-Fa-f]{2})"));
    let Some(quoted) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else {
        return name.to_owned();
    };
    let plain = ESCAPE.replace_all(quoted.as_bytes(), |found: &regex::bytes::Captures| {
        [u8::from_str_radix(&String::from_utf8_lossy(&found[1]), 16).unwrap_or(b'\\')]
    });
    String::from_utf8_lossy(&plain).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_functions_cpu_is_found_whatever_its_name_and_layout(
            name in "[ -~é]{2,12}",
            cpu in "[a-z][a-z0-9-]{0,8}",
            arguments in r"(|\{ i32, i8 \} %s|ptr byval\(\{ i8 \}\) %p,\n  i32 %x)",
            body in r"(\n|\r\n| ; note\n| )(ret void|entry:\n ret void)",
            is_inline: bool,
        ) {
            let escaped: String = name.bytes().map(|byte| format!("\\{byte:02X}")).collect();
            let attribute = format!("\"target-cpu\"=\"{cpu}\"");
            let own = if is_inline { &attribute } else { "#1" };
            let text = format!(
                "define fastcc {{ i8 }} @\"{escaped}\"({arguments}) {own} {{{body} }}\ndefine void @b() #0 {{\n}}\n\
                 attributes #0 = {{ nounwind }}\nattributes #1 = {{ {attribute} }}\n"
            );
            let facts = ModuleFacts::read(text.as_bytes());
            let kind = facts.kind_of(&name).unwrap();
            prop_assert_eq!((kind.cpu.as_deref(), kind.convention.as_str()), (Some(cpu.as_str()), "fastcc"));
            prop_assert_eq!(facts.kind_of("b").cloned(), Some(FunctionKind::default()));
            let retargeted = ModuleFacts::read(&retarget(text.as_bytes()));
            prop_assert!(retargeted.kinds.iter().all(|kind| kind.cpu.is_none()));
        }
    }
}
