//! What LLVM's CMake files say: the library of each folder, and how TableGen is run.

use std::collections::HashMap;

use itertools::Itertools;
use regex::Regex;
use serde::Serialize;

use super::tree::{Tree, folder_of, join};
use crate::Result;

/// One run of TableGen.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Rule {
    pub input: String,
    pub output: String,
    pub flags: Vec<String>,
}

impl Rule {
    /// `output`, and the parts that it may be split into.
    pub fn outputs(&self) -> Vec<String> {
        let is_split = self.flags.iter().any(|flag| flag.ends_with("-gen-register-info"));
        let parts = ["Enums", "Header", "MCDesc", "TargetDesc"].iter().filter(|_| is_split);
        let parts = parts.map(|part| self.output.replace(".inc", &format!("{part}.inc")));
        parts.chain([self.output.clone()]).collect()
    }
}

#[derive(Default)]
pub struct Project {
    /// By folder, such as `LLVMCodeGen` for `lib/CodeGen`.
    libraries: HashMap<String, String>,
    pub rules: Vec<Rule>,
}

impl Project {
    pub fn read(tree: &Tree) -> Result<Self> {
        let comment = Regex::new("#.*").expect("the pattern is valid");
        let call = Regex::new(
            r"(?-u:\b)(add_llvm_component_library|add_llvm_target|set|tablegen)\s*\(([^)]*)\)",
        )
        .expect("the pattern is valid");
        let mut project = Self::default();
        for file in tree.files().filter(|file| file.ends_with("/CMakeLists.txt")).sorted() {
            let folder = folder_of(file);
            let mut input = String::new();
            for found in call.captures_iter(&comment.replace_all(&tree.text(file)?, "")) {
                match (&found[1], found[2].split_whitespace().collect_vec().as_slice()) {
                    ("add_llvm_component_library" | "add_llvm_target", [name, ..]) => {
                        let name = format!("LLVM{}", name.trim_start_matches("LLVM"));
                        project.libraries.entry(folder.to_owned()).or_insert(name);
                    }
                    ("set", ["LLVM_TARGET_DEFINITIONS", path]) => {
                        let from_root = path.strip_prefix("${PROJECT_SOURCE_DIR}/");
                        input = from_root.map_or_else(|| join(folder, path), str::to_owned);
                    }
                    ("tablegen", [_, output, words @ ..]) => {
                        // The only other words name the input's folder, which is always searched.
                        let flags = words.iter().filter(|w| w.starts_with('-') && !w.contains('$'));
                        let flags = flags.map(|flag| flag.replace('"', "")).collect();
                        let output = join(folder, output);
                        project.rules.push(Rule { input: input.clone(), output, flags });
                    }
                    _ => {}
                }
            }
        }
        Ok(project)
    }

    /// The library that a source file belongs to, and its folder.
    pub fn library_of<'p>(&self, path: &'p str) -> Option<(&str, &'p str)> {
        let mut folders = path.rmatch_indices('/').map(|(slash, _)| &path[..slash]);
        folders.find_map(|folder| Some((self.libraries.get(folder)?.as_str(), folder)))
    }
}
