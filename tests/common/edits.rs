//! Small patches to LLVM, written in place, and the llc that they give.

use std::sync::{Arc, Mutex};

use spillbench::cache::Cache;
use spillbench::context::{Progress, Silent, Step};
use spillbench::toolchain::{Build, Compiler, Request, Toolchain};
use spillbench::{Context, Result};

/// A diff that replaces whole lines of a file under `llvm/`, wherever they are.
pub fn edit(path: &str, old: &str, new: &str) -> String {
    let marked =
        |mark, text: &str| text.lines().map(|l| format!("{mark}{l}\n")).collect::<String>();
    let source = if old.is_empty() { "/dev/null".into() } else { format!("a/llvm/{path}") };
    let (from, to) = (old.lines().count(), new.lines().count());
    let hunk = format!("@@ -1,{from} +1,{to} @@\n{}{}", marked('-', old), marked('+', new));
    format!("--- {source}\n+++ b/llvm/{path}\n{hunk}")
}

pub fn insert_after(path: &str, line: &str, added: &str) -> String {
    edit(path, line, &format!("{line}\n{added}"))
}

/// Builds the diffs as `0.patch`, `1.patch` and so on, and returns the notes that the user sees.
pub fn build(diffs: &[&str], backends: &[&str], assertions: bool) -> (Result<Compiler>, String) {
    let folder = tempfile::tempdir().unwrap();
    let patches = diffs.iter().enumerate().map(|(index, diff)| {
        let path = folder.path().join(format!("{index}.patch"));
        std::fs::write(&path, diff).unwrap();
        path
    });
    let backends = backends.iter().map(|name| name.to_string()).collect();
    let build = Build { patches: patches.collect(), backends, assertions, worker: false };
    let notes = Notes::default();
    let context = Context { cache: Cache::open().unwrap(), progress: Box::new(notes.clone()) };
    (Toolchain::new(&context, Request::default()).patched(&build), notes.text())
}

#[derive(Clone, Default)]
pub struct Notes(Arc<Mutex<String>>);

impl Notes {
    pub fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

impl Progress for Notes {
    fn note(&self, message: &str) {
        self.0.lock().unwrap().extend([message, "\n"]);
    }

    fn step(&self, _: &str, _: u64) -> Box<dyn Step> {
        Box::new(Silent)
    }
}
