//! The pieces of one line of assembly.

use crate::results::Mark;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Label,
    Instruction,
    Directive,
}

#[derive(Clone, Copy, Debug)]
pub struct Statement<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The mnemonic, the directive with its dot, or the label without its colon.
    pub name: &'a str,
    pub operands: &'a str,
    pub mark: Option<Mark>,
    /// The length of the encoding that llc showed.
    pub bytes: Option<u8>,
    /// The expression that the assembler will fill in, if the encoding has a hole.
    pub fixup: Option<&'a str>,
}

impl<'a> Statement<'a> {
    pub fn parse(text: &'a str) -> Self {
        let label = Self {
            kind: Kind::Label,
            text,
            name: text,
            operands: "",
            mark: None,
            bytes: None,
            fixup: None,
        };
        if let Some(name) = text.strip_suffix(':') {
            return Self { name, ..label };
        }
        let (name, operands) =
            text.split_at(memchr::memchr2(b' ', b'\t', text.as_bytes()).unwrap_or(text.len()));
        let operands = operands.trim_ascii_start();
        let is_encoded_instruction = matches!(name, ".inst" | ".inst.n" | ".inst.w" | ".insn");
        let is_directive = name.starts_with(['.', '"']) || operands.starts_with("= ");
        let kind = if is_directive && !is_encoded_instruction {
            Kind::Directive
        } else {
            Kind::Instruction
        };
        Self { kind, name, operands, ..label }
    }

    /// What a two-byte Thumb instruction leaves for the assembler to fill in.
    pub fn short_target(&self) -> Option<&'a str> {
        self.fixup.filter(|_| self.bytes == Some(2))
    }

    /// Takes what a comment on an instruction's line, or on one below, says about it.
    pub fn annotate(&mut self, comment: &'a str) {
        if let Some(bytes) = comment.strip_prefix("encoding: [") {
            self.bytes = Some(
                bytes.bytes().filter(|byte| *byte == b',').count() as u8 + u8::from(bytes != "]"),
            );
        } else if let Some(fixup) = comment.strip_prefix("fixup ") {
            let value =
                fixup.split_once("value: ").and_then(|(_, rest)| rest.rsplit_once(", kind: "));
            self.fixup = Some(value.map_or(fixup, |(value, _)| value));
        } else if comment.ends_with(" Spill") {
            self.mark = Some(Mark::Spill);
        } else if comment.ends_with(" Reload") {
            self.mark = Some(Mark::Reload);
        }
    }

    /// Whether it is a directive that adds bytes.
    pub fn is_data(&self) -> bool {
        const BYTES: [&str; 17] = [
            ".byte",
            ".short",
            ".hword",
            ".half",
            ".word",
            ".long",
            ".quad",
            ".xword",
            ".dword",
            ".ascii",
            ".asciz",
            ".zero",
            ".space",
            ".fill",
            ".uleb128",
            ".p2align",
            ".p2alignl",
        ];
        BYTES.contains(&self.name)
    }
}

/// A line's code and its comment, both trimmed.
pub fn split_comment<'a>(line: &'a str, marker: &str) -> (&'a str, &'a str) {
    let bytes = line.as_bytes();
    let mut at = 0;
    while let Some(offset) = memchr::memchr2(b'"', marker.as_bytes()[0], &bytes[at..]) {
        at += offset;
        if bytes[at..].starts_with(marker.as_bytes()) {
            return (line[..at].trim_ascii(), line[at + marker.len()..].trim_ascii());
        }
        at += if bytes[at] == b'"' { quoted_length(&bytes[at..]) } else { 1 };
    }
    (line.trim_ascii(), "")
}

/// The length of the string that `bytes` starts with, quotes included.
fn quoted_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while at < bytes.len() && bytes[at] != b'"' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    bytes.len().min(at + 1)
}

/// Cuts operands into names (`r0`, `%rax`, `v[0:3]`, `.LBB0_1`, `"a b"`) and what lies between.
/// The pieces join to the whole.
pub fn pieces(operands: &str) -> impl Iterator<Item = &str> {
    let starts_name = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'%');
    let mut rest = operands;
    std::iter::from_fn(move || {
        let bytes = rest.as_bytes();
        let span =
            |wanted: &dyn Fn(u8) -> bool| bytes.iter().take_while(|byte| wanted(**byte)).count();
        let length = match *bytes.first()? {
            b'"' => quoted_length(bytes),
            first if starts_name(first) => {
                let name = span(&|byte| starts_name(byte) || byte == b'$');
                name + register_range(&rest[name..]).map_or(0, |(length, ..)| length)
            }
            _ => span(&|byte| !starts_name(byte) && byte != b'"'),
        };
        let piece;
        (piece, rest) = rest.split_at(length);
        Some(piece)
    })
}

/// The length, first number and last number of a leading `[4:7]`.
pub fn register_range(text: &str) -> Option<(usize, u16, u16)> {
    let (range, _) = text.strip_prefix('[')?.split_once(']')?;
    let (first, last) = range.split_once(':')?;
    Some((range.len() + 2, first.parse().ok()?, last.parse().ok()?))
}

/// A label as the object file names it.
pub fn unquote(label: &str) -> String {
    string(label).map_or_else(|| label.to_owned(), |name| String::from_utf8_lossy(&name).into())
}

/// The bytes of `text`, if it is one quoted string.
pub fn string(text: &str) -> Option<Vec<u8>> {
    let inner = text.strip_prefix('"')?.strip_suffix('"')?;
    (quoted_length(text.as_bytes()) == text.len()).then(|| unescape(inner))
}

/// The number in a `.byte` or `.ascii` directive that holds one ULEB128 value.
pub fn uleb128(directive: &Statement) -> Option<u64> {
    let bytes = match directive.name {
        ".byte" => vec![directive.operands.parse().ok()?],
        _ => string(directive.operands)?,
    };
    bytes
        .iter()
        .rev()
        .try_fold(0u64, |value, byte| Some(value.checked_mul(128)? | u64::from(byte & 127)))
}

/// Undoes the escapes that LLVM's assembly printer writes.
fn unescape(text: &str) -> Vec<u8> {
    let mut bytes = text.bytes();
    let mut plain = Vec::with_capacity(text.len());
    while let Some(byte) = bytes.next() {
        plain.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(b'b') => 8,
            Some(b'f') => 12,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(digit @ b'0'..=b'3') => {
                bytes.by_ref().take(2).fold(digit & 3, |value, digit| (value << 3) | (digit & 7))
            }
            Some(other) => other,
        });
    }
    plain
}
