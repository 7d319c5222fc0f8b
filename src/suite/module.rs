//! Opens IR, bitcode and MIR files.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::unit::Module;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::failure::Failure;
use crate::ir::{self, ModuleFacts};
use crate::process::Limits;
use crate::results::Status;
use crate::toolchain::Tool;
use crate::{Result, compile, text};

/// The largest modules that link-time optimisation makes are a few hundred megabytes.
const MOST_BYTES: u64 = 2 << 30;
/// About how many bytes of text a byte of bitcode stands for.
const BITCODE_DENSITY: u64 = 5;
/// Starting llc takes about as long as compiling this much text.
const START_COST: u64 = 8000;

pub struct Opener<'a> {
    pub cache: &'a Cache,
    pub disassembler: &'a Tool,
    pub limits: Limits,
    pub retarget: bool,
}

impl Opener<'_> {
    pub fn open(&self, path: &Path) -> Result<Result<Module, Failure>> {
        let read = fs::metadata(path).and_then(|metadata| {
            (metadata.len() <= MOST_BYTES).then(|| fs::read(path)).transpose()
        });
        match read {
            Ok(Some(bytes)) => self.module(
                Some(path),
                bytes,
                path.extension().is_some_and(|extension| extension == "mir"),
            ),
            Ok(None) => Ok(refuse("it is larger than 2 GiB; split it with llvm-split")),
            Err(cause) => Ok(refuse(format!("it cannot be read: {cause}"))),
        }
    }

    /// `path` holds `bytes`, if they are in a file already.
    pub fn module(
        &self,
        mut path: Option<&Path>,
        mut bytes: Vec<u8>,
        is_mir: bool,
    ) -> Result<Result<Module, Failure>> {
        // llc takes CRLF but no byte-order mark. Without one, the bytes of string constants must stay.
        if encoding_rs::Encoding::for_bom(&bytes).is_some() {
            (path, bytes) = (None, text::decode(&bytes).into_bytes());
        }
        if bytes.trim_ascii().is_empty() {
            return Ok(refuse("it is empty; write it again, or leave it out of the suite"));
        }
        let is_bitcode = bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B");
        let extension = if is_mir {
            "mir"
        } else if is_bitcode {
            "bc"
        } else {
            "ll"
        };
        let path = path.map_or_else(
            || self.cache.keep("inputs", extension, &bytes),
            |path| Ok(path.to_owned()),
        )?;
        if self.retarget {
            let text = if is_bitcode { self.disassemble(&path)? } else { Ok(bytes) };
            let plain = Self { retarget: false, ..*self };
            return text.map_or_else(
                |failure| Ok(Err(failure)),
                |text| plain.module(None, ir::retarget(&text), is_mir),
            );
        }
        let digest = Digest::of_bytes(&bytes);
        let (cost, facts) = if is_bitcode {
            (bytes.len() as u64 * BITCODE_DENSITY, self.bitcode_facts(&path, digest)?)
        } else {
            // A lit test is mostly comments.
            let lines = bytes
                .split(|byte| *byte == b'\n')
                .filter(|line| !line.trim_ascii_start().starts_with(b";"));
            (lines.map(|line| line.len() as u64).sum(), Ok(ModuleFacts::read(&bytes)))
        };
        Ok(facts.map(|facts| Module {
            path,
            digest,
            is_mir,
            cost: cost + START_COST,
            facts: Arc::new(facts),
        }))
    }

    fn bitcode_facts(&self, path: &Path, digest: Digest) -> Result<Result<ModuleFacts, Failure>> {
        let key = Digest::of(&(*compile::READER, self.disassembler.identity, digest));
        if let Some(facts) = self.cache.load("inputs", key) {
            return Ok(Ok(facts));
        }
        let facts = self.disassemble(path)?.map(|text| ModuleFacts::read(&text));
        if let Ok(facts) = &facts {
            self.cache.store("inputs", key, facts)?;
        }
        Ok(facts)
    }

    fn disassemble(&self, path: &Path) -> Result<Result<Vec<u8>, Failure>> {
        let invocation = self.disassembler.invocation.clone().arg(path).args(["-o", "-"]);
        let finished = invocation.run(self.limits)?;
        let Some(mut failure) = Failure::of(&finished)? else { return Ok(Ok(finished.stdout)) };
        if failure.status == Status::Error {
            failure.message = format!(
                "the bitcode cannot be read: {}; write it again if it is damaged, or name its LLVM under [toolchain] if that is newer",
                failure.message
            );
        }
        Ok(Err(failure.repeated_by(invocation)))
    }
}

fn refuse(message: impl Into<String>) -> Result<Module, Failure> {
    Err(Failure::new(Status::Error, message))
}
