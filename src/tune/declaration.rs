//! A `cl::opt` in LLVM's source: its default today, and the edit that gives it another.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

/// The start of a definition, up to the bracket that opens its arguments.
static HEAD: LazyLock<Regex> = LazyLock::new(|| {
    let head = r"cl::opt<\s*([^;,>]+?)\s*[,>][^;(){}]*?\b(\w+)\s*[({]";
    Regex::new(head).expect("the pattern is valid")
});
/// What may hide a comma or a bracket, or else one of those.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let token = r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|[(){},]"#;
    Regex::new(token).expect("the pattern is valid")
});

#[derive(Clone, Debug)]
pub struct Declaration {
    /// The C++ type of its value.
    kind: String,
    /// Each name that the command line takes, and its C++.
    names: Vec<(String, String)>,
    /// The argument of `cl::init`, and where it is.
    init: Option<(String, Range<usize>)>,
    /// A variable elsewhere holds the value, and without `cl::init` its default.
    has_location: bool,
    /// Where the last argument ends, and the column at which the last line of them starts.
    end: usize,
    column: usize,
    /// LLVM asks whether the flag was given, so a default may not act as the flag does.
    pub counts_occurrences: bool,
}

impl Declaration {
    /// Each definition of the option `name` in a source file.
    pub fn find(source: &str, name: &str) -> Vec<Self> {
        let definition = |head: regex::Captures| {
            let arguments = arguments(source, head.get_match().end())?;
            let text = |range: &Range<usize>| &source[range.clone()];
            let call = |range: &Range<usize>, function: &str| {
                let rest = text(range).trim_start_matches("llvm::").strip_prefix(function)?;
                self::arguments(source, range.end - rest.trim_start().strip_prefix('(')?.len())
            };
            let first = |function| arguments.iter().find_map(|range| call(range, function));
            arguments.iter().find(|range| literal(text(range)).as_deref() == Some(name))?;
            let entry = |range: &Range<usize>| {
                let parts = call(range, "clEnumValN").or_else(|| call(range, "clEnumVal"))?;
                let value = text(parts.first()?).to_owned();
                let name = if parts.len() > 2 { literal(text(&parts[1]))? } else { value.clone() };
                Some((name, value))
            };
            let init =
                first("cl::init").and_then(|parts| Some(parts.first()?.start..parts.last()?.end));
            let column = |range: &Range<usize>| {
                let line = source[..range.start].rsplit('\n').next().unwrap_or_default();
                (line.len(), line.trim().is_empty())
            };
            let mut columns = arguments.iter().map(column);
            let (column, _) =
                columns.clone().rfind(|(_, starts_line)| *starts_line).or(columns.next())?;
            Some(Self {
                kind: head[1].trim_start_matches("llvm::").to_owned(),
                names: first("cl::values").iter().flatten().filter_map(entry).collect(),
                init: init.map(|range| (text(&range).to_owned(), range)),
                has_location: first("cl::location").is_some(),
                end: arguments.last()?.end,
                column,
                counts_occurrences: source.contains(&format!("{}.getNumOccurrences", &head[2])),
            })
        };
        HEAD.captures_iter(source).filter_map(definition).collect()
    }

    /// The one spelling of a flag's value, so that `1` and `true` are the same point.
    pub fn canonical(&self, value: &str) -> String {
        match value {
            "1" | "true" | "True" | "TRUE" | "" if self.is_switch() => "true".into(),
            "0" | "false" | "False" | "FALSE" if self.is_switch() => "false".into(),
            _ if self.is_number() => number(value).unwrap_or_else(|| value.into()),
            _ => value.into(),
        }
    }

    /// Today's default as a flag would give it, if the source says so plainly.
    pub fn default(&self) -> Option<String> {
        let init = match &self.init {
            Some((init, _)) => init.as_str(),
            None if self.has_location => return None,
            None if self.kind == "bool" || self.is_number() => "0",
            None if self.is_text() => "\"\"",
            None => return None,
        };
        match init {
            "0" | "false" | "1" | "true" if self.kind == "bool" => Some(self.canonical(init)),
            _ if self.is_switch() => {
                let is_init =
                    |value: &&str| init.ends_with(&format!("BOU_{}", value.to_uppercase()));
                ["true", "false"].into_iter().find(is_init).map(String::from)
            }
            _ if self.is_text() => literal(init),
            _ if self.is_number() => number(init.trim_end_matches(['u', 'U', 'l', 'L', 'f'])),
            _ => {
                let last = |value: &'_ str| value.rsplit("::").next().map(String::from);
                let mut names = self.names.iter();
                names.find(|(_, value)| last(value) == last(init)).map(|(name, _)| name.clone())
            }
        }
    }

    /// The C++ for a canonical value, if it can be written.
    pub fn expression(&self, value: &str) -> Option<String> {
        match value {
            "true" | "false" if self.kind == "bool" => Some(value.into()),
            "true" | "false" if self.is_switch() => {
                Some(format!("cl::BOU_{}", value.to_uppercase()))
            }
            _ if self.is_text() && !value.contains(char::is_control) => {
                Some(format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"")))
            }
            _ if self.is_number() => number(value),
            _ => self.names.iter().find(|(name, _)| name == value).map(|(_, value)| value.clone()),
        }
    }

    /// The part of the source to replace, and its replacement.
    pub fn edit(&self, value: &str) -> Option<(Range<usize>, String)> {
        let expression = self.expression(value)?;
        Some(match &self.init {
            Some((_, range)) => (range.clone(), expression),
            // Last, since it must follow any `cl::location`.
            None => {
                (self.end..self.end, format!(",\n{:1$}cl::init({expression})", "", self.column))
            }
        })
    }

    fn is_switch(&self) -> bool {
        ["bool", "cl::boolOrDefault"].contains(&self.kind.as_str())
    }

    fn is_text(&self) -> bool {
        self.kind == "std::string"
    }

    fn is_number(&self) -> bool {
        let is_numeric = |word: &str| {
            ["unsigned", "int", "long", "float", "double"].contains(&word) || word.ends_with("_t")
        };
        self.names.is_empty() && self.kind.split_whitespace().all(is_numeric)
    }
}

/// The arguments that start at `start`, just inside a bracket, without comments at their ends.
fn arguments(source: &str, start: usize) -> Option<Vec<Range<usize>>> {
    let (mut found, mut depth, mut at) = (Vec::new(), 0, start);
    let mut current: Option<Range<usize>> = None;
    let extend = |current: &mut Option<Range<usize>>, range: Range<usize>| {
        let text = &source[range.clone()];
        if !text.trim().is_empty() {
            let start = current.as_ref().map_or(range.end - text.trim_start().len(), |c| c.start);
            *current = Some(start..range.start + text.trim_end().len());
        }
    };
    loop {
        let token = TOKEN.find_at(source, at)?;
        extend(&mut current, at..token.start());
        at = token.end();
        match token.as_str() {
            "," if depth == 0 => found.extend(current.take()),
            ")" | "}" if depth == 0 => return Some(found.into_iter().chain(current).collect()),
            comment if comment.starts_with('/') => {}
            other => {
                depth +=
                    i32::from(matches!(other, "(" | "{")) - i32::from(matches!(other, ")" | "}"));
                extend(&mut current, token.range());
            }
        }
    }
}

/// The text of a string literal with no escapes, which may be written in several pieces.
fn literal(text: &str) -> Option<String> {
    let pieces = text.strip_prefix('"')?.strip_suffix('"').filter(|text| !text.contains('\\'))?;
    let mut between = pieces.split('"').skip(1).step_by(2);
    between.all(|gap| gap.trim().is_empty()).then(|| pieces.split('"').step_by(2).join(""))
}

/// A decimal number in its shortest form. A leading zero would mean octal, to llc and to C++.
fn number(text: &str) -> Option<String> {
    let digits = text.trim_start_matches('-').as_bytes();
    if matches!(digits, [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let real = || text.parse::<f64>().ok().filter(|real| real.is_finite());
    text.parse::<i128>().ok().map(|whole| whole.to_string()).or_else(|| Some(real()?.to_string()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ENUM: &str = r#"static cl::opt<Editor::Mode> M(
    "x", cl::desc("a, b) \"c"), cl::init(SM_Speed), // why (not
    cl::values(clEnumValN(Editor::SM_Size, "size", "Small, " "really"),
               clEnumValN(Editor::SM_Speed, "speed", "Fast"), clEnumVal(Odd, "odd")));"#;

    fn edited(source: &str, value: &str) -> String {
        let (range, text) = Declaration::find(source, "x")[0].edit(value).unwrap();
        [&source[..range.start], &text, &source[range.end..]].concat()
    }

    #[test]
    fn each_kind_of_option_has_its_default_read_and_changed() {
        for (source, default, value, expected) in [
            (
                r#"cl::opt<bool> A("x", cl::init(false));"#,
                Some("false"),
                "true",
                "cl::init(true));",
            ),
            (r#"cl::opt<unsigned long> llvm::A{"x", cl::init(10u)};"#, Some("10"), "3", "init(3)}"),
            (r#"cl::opt<float> A("x", cl::init(0.50f));"#, Some("0.5"), "2", "cl::init(2)"),
            (r#"cl::opt<int> A(cl::Hidden, "x", cl::init(f(1, 2)));"#, None, "-1", "init(-1));"),
            (
                "cl::opt<bool> A(\n  \"x\" /* , */\n);",
                Some("false"),
                "true",
                "\"x\",\n  cl::init(true) /*",
            ),
            (r#"cl::opt<bool, true> A("x", cl::location(B));"#, None, "false", "(B),\n    "),
            (r#"cl::opt<cl::boolOrDefault> A("x");"#, None, "true", "cl::init(cl::BOU_TRUE)"),
            (r#"cl::opt<std::string> A("x", cl::init(""));"#, Some(""), "a\"", r#"init("a\"")"#),
            (ENUM, Some("speed"), "size", "cl::init(Editor::SM_Size), // why"),
            (ENUM, Some("speed"), "Odd", "cl::init(Odd)"),
        ] {
            assert_eq!(Declaration::find(source, "x")[0].default().as_deref(), default, "{source}");
            let after = edited(source, value);
            assert!(after.contains(expected), "{after}");
        }
    }

    #[test]
    fn only_the_named_option_is_found() {
        let source = r#"extern cl::opt<bool> X; void f("x");
            cl::opt<bool> A("y", cl::desc("x")); cl::opt<int> B("x-" "y", cl::init(1));"#;
        assert!(Declaration::find(source, "x").is_empty());
        assert_eq!(Declaration::find(source, "x-y")[0].default().unwrap(), "1");
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_new_default_is_read_back(value: i64, words in "[a-z(){},;'/* é]{0,20}", has_init: bool) {
            let init = if has_init { ", cl::init(7)" } else { "" };
            let source = format!("cl::opt<int64_t> A(\"x\", cl::desc(\"{words}\"){init}); f(1);");
            let after = edited(&source, &value.to_string());
            prop_assert_eq!(Declaration::find(&after, "x")[0].default(), Some(value.to_string()));
        }

        #[test]
        fn a_cut_definition_is_not_found(end in 0..ENUM.len() - 1) {
            prop_assert!(Declaration::find(&ENUM[..end], "x").is_empty());
        }
    }
}
