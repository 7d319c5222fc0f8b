//! Splits llc's verbose assembly into functions, blocks and statements.

use super::syntax::{self, Kind, Statement};

#[derive(Debug, Default)]
pub struct Assembly<'a> {
    pub functions: Vec<Function<'a>>,
    /// The statements before the first function, and those after the last and its trailer.
    pub head: Vec<Statement<'a>>,
    pub tail: Vec<Statement<'a>>,
    /// The bytes outside all functions that describe them to a debugger or a runtime.
    pub descriptions: Vec<Statement<'a>>,
    /// The lines of AMDGPU's kernel metadata, which is YAML.
    pub metadata: Vec<&'a str>,
}

#[derive(Debug, Default)]
pub struct Function<'a> {
    /// As the IR writes it, after the `@`.
    pub ir_name: &'a str,
    /// As the assembly writes it, perhaps in quotes.
    pub label: &'a str,
    /// The directive that entered its section.
    pub section: &'a str,
    /// What comes before its label in that section, such as its alignment.
    pub header: Vec<Statement<'a>>,
    pub blocks: Vec<Block<'a>>,
    /// The labels of pieces that were split off into other sections, such as `f.cold`.
    pub parts: Vec<&'a str>,
    /// All else that belongs to it: constants, jump tables, a kernel's descriptor.
    pub data: Vec<Statement<'a>>,
    /// The words for a GPU's driver that come before it, where there is no kernel descriptor.
    pub settings: Vec<Statement<'a>>,
    pub has_inline_assembly: bool,
    /// LLVM's frequency of each block, if llc wrote an address map.
    pub frequencies: Vec<u64>,
    /// What follows it on AMDGPU: the `.set` of each resource, and comments that sum them up.
    pub definitions: Vec<Statement<'a>>,
    pub trailer: Vec<&'a str>,
    /// Its lines as llc wrote them.
    pub text: &'a str,
}

#[derive(Debug, Default)]
pub struct Block<'a> {
    pub loop_depth: u32,
    pub statements: Vec<Statement<'a>>,
}

impl<'a> Function<'a> {
    pub fn statements(&self) -> impl Iterator<Item = &Statement<'a>> + Clone {
        self.blocks.iter().flat_map(|block| &block.statements)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Statement<'a>> + Clone {
        self.statements().filter(|statement| statement.kind == Kind::Instruction)
    }

    /// Each block's runs per entry of the function.
    pub fn relative_frequencies(&self) -> Option<Vec<f64>> {
        let entry = *self.frequencies.first().filter(|entry| **entry > 0)? as f64;
        let relative = self.frequencies.iter().map(|frequency| *frequency as f64 / entry);
        (self.frequencies.len() == self.blocks.len()).then(|| relative.collect())
    }
}

const BEGIN: &str = "-- Begin function";
const END: &str = "-- End function";

pub fn parse(text: &str) -> Assembly<'_> {
    let marker = comment_marker(text);
    let mut assembly = Assembly::default();
    let mut section = ".text";
    let mut open: Option<(usize, OpenFunction)> = None;
    let mut settings = Vec::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let offset = line.as_ptr().addr() - text.as_ptr().addr();
        let (code, comment) = syntax::split_comment(line, marker);
        let mut statement = (!code.is_empty()).then(|| Statement::parse(code));
        if statement
            .take_if(|statement| matches!(statement.name, ".section" | ".text" | ".data" | ".bss"))
            .is_some()
        {
            section = code;
        }
        if open.is_none() && comment.starts_with(BEGIN) {
            assembly.head.append(&mut assembly.tail);
            open = Some((offset, OpenFunction::default()));
        }
        if let Some((start, finished)) = open.take_if(|_| comment == END) {
            let (text, settings) = (&text[start..offset], std::mem::take(&mut settings));
            assembly.functions.push(Function { text, settings, ..finished.function });
        } else if let Some((_, function)) = &mut open {
            function.add(section, statement, comment);
        } else if section.contains(".AMDGPU.config") {
            settings.extend(statement);
        } else if describes_code(section) && statement.as_ref().is_some_and(Statement::is_data) {
            // Not all that follows belongs to it: llc names aliases without leaving the section.
            assembly.descriptions.extend(statement);
        } else if matches!(code, ".amdgpu_metadata" | ".amdgpu_pal_metadata") {
            assembly
                .metadata
                .extend(lines.by_ref().take_while(|line| !line.contains(".end_amdgpu_")));
        } else {
            match (assembly.functions.last_mut().filter(|_| assembly.tail.is_empty()), statement) {
                (Some(last), Some(set)) if set.name == ".set" && last.trailer.is_empty() => {
                    last.definitions.push(set)
                }
                (Some(last), None) => {
                    last.trailer.extend(Some(comment).filter(|comment| !comment.is_empty()))
                }
                (_, statement) => assembly.tail.extend(statement),
            }
        }
    }
    assembly
}

/// Whether the directive enters a section of debug information, stack maps or fault maps.
fn describes_code(section: &str) -> bool {
    let name = section.trim_start_matches(".section").trim_start();
    [".debug", ".apple_", "__DWARF,"].iter().any(|prefix| name.starts_with(prefix))
        || ["llvm_stackmaps", "llvm_faultmaps"].iter().any(|table| name.contains(table))
}

/// It varies with the object format as well as the target, and llc shows it before every function.
fn comment_marker(text: &str) -> &str {
    let line = text.lines().find(|line| line.contains(BEGIN) && !line.contains(".asci"));
    let before = line.and_then(|line| line.split_once(BEGIN)).map(|(before, _)| before);
    before.and_then(|before| before.split_whitespace().next_back()).unwrap_or("#")
}

#[derive(Default)]
struct OpenFunction<'a> {
    function: Function<'a>,
    /// The section of the current block, until the code ends.
    code_section: Option<&'a str>,
    /// The sections of the statements before the label.
    header_sections: Vec<&'a str>,
    /// Whether the first block, which the function's label opens, has been announced too.
    is_past_entry: bool,
    in_inline_assembly: bool,
}

impl<'a> OpenFunction<'a> {
    fn add(&mut self, section: &'a str, statement: Option<Statement<'a>>, comment: &'a str) {
        if self.function.ir_name.is_empty() {
            self.function.ir_name = comment.strip_prefix('@').unwrap_or_default();
        }
        match statement {
            Some(statement) if self.function.label.is_empty() => {
                self.add_before_label(section, statement)
            }
            Some(statement)
                if self.code_section != Some(section) && section.contains(".llvm_bb_addr_map") =>
            {
                let frequency =
                    (comment == "basic block frequency").then(|| syntax::uleb128(&statement));
                self.function.frequencies.extend(frequency.flatten());
            }
            Some(statement) => self.add_after_label(section, statement),
            None if comment.starts_with("%bb.") => self.start_block(section),
            None if matches!(comment, "APP" | ";#ASMSTART" | "InlineAsm Start") => {
                self.in_inline_assembly = true
            }
            None if matches!(comment, "NO_APP" | ";#ASMEND" | "InlineAsm End") => {
                self.in_inline_assembly = false
            }
            None => {}
        }
        let Some(block) = self.function.blocks.last_mut().filter(|_| !comment.is_empty()) else {
            return;
        };
        if let Some(depth) = loop_depth(comment) {
            block.loop_depth = depth;
        } else if let Some(last) =
            block.statements.last_mut().filter(|last| last.kind == Kind::Instruction)
            && self.code_section == Some(section)
        {
            last.annotate(comment);
        }
    }

    fn add_before_label(&mut self, section: &'a str, statement: Statement<'a>) {
        let function = &mut self.function;
        // A secure entry function's first label is its gateway.
        if statement.kind != Kind::Label
            || function.ir_name.is_empty()
            || statement.name.starts_with("__acle_se_")
        {
            function.data.push(statement);
            self.header_sections.push(section);
            return;
        }
        let mut sections = self.header_sections.iter();
        function.header =
            function.data.extract_if(.., |_| sections.next() == Some(&section)).collect();
        (function.label, function.section) = (statement.name, section);
        function.blocks.push(Block::default());
        self.code_section = Some(section);
    }

    fn add_after_label(&mut self, section: &'a str, statement: Statement<'a>) {
        if statement.kind == Kind::Label && !self.in_inline_assembly {
            let private = statement.name.trim_start_matches(['.', 'L', '$']);
            if is_part_of(self.function.label, statement.name) {
                self.function.parts.push(statement.name);
                self.start_block(section);
            } else if is_block_label(private) {
                self.start_block(section);
            } else if private.starts_with("func_end") {
                self.code_section = None;
            }
        }
        self.function.has_inline_assembly |= self.in_inline_assembly;
        match self.function.blocks.last_mut().filter(|_| self.code_section == Some(section)) {
            Some(block) => block.statements.push(statement),
            None => self.function.data.push(statement),
        }
    }

    fn start_block(&mut self, section: &'a str) {
        if std::mem::replace(&mut self.is_past_entry, true) {
            self.function.blocks.push(Block::default());
            self.code_section = Some(section);
        }
    }
}

/// `BB3_14`, after whichever prefix the object format gives private labels.
fn is_block_label(label: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let numbers = label.strip_prefix("BB").and_then(|numbers| numbers.split_once('_'));
    numbers.is_some_and(|(function, block)| is_number(function) && is_number(block))
}

fn is_part_of(function: &str, label: &str) -> bool {
    let suffix = label.trim_end_matches('"').strip_prefix(function.trim_end_matches('"'));
    suffix.is_some_and(|suffix| matches!(suffix, ".cold" | ".eh") || suffix.starts_with(".__part."))
}

/// From "in Loop: Header=BB0_1 Depth=2" or "=>This Inner Loop Header: Depth=2".
fn loop_depth(comment: &str) -> Option<u32> {
    if !comment.starts_with("in Loop:") && !comment.starts_with("=>") {
        return None;
    }
    comment.rsplit_once("Depth=")?.1.parse().ok()
}
