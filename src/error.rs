//! The failures that stop a command. A compile that fails is a row, not an error.

use std::path::Path;
use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Who has to act, which decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage, bad input, or a file that cannot be read or written.
    Input,
    /// LLVM or another program is missing, or failed to build.
    Toolchain,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
}

impl Error {
    pub fn input(message: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Input, message: message.to_string() }
    }

    pub fn toolchain(message: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Toolchain, message: message.to_string() }
    }

    /// Adds what the user should do next.
    pub fn help(mut self, next_step: impl fmt::Display) -> Self {
        self.message = format!("{}\nhelp: {next_step}", self.message);
        self
    }

    /// Says what was being worked on, such as a suite or a policy.
    pub fn within(mut self, subject: impl fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Gives a file-system error its path and a next step.
pub trait IoResultExt<T> {
    /// `verb` completes "cannot … PATH".
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoResultExt<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        use io::ErrorKind::*;
        const MOVE: &str = "--out moves the report and SPILLBENCH_CACHE moves the cache";
        self.map_err(|cause| {
            let error = Error::input(format!("cannot {verb} {}: {cause}", path.display()));
            match cause.kind() {
                StorageFull | QuotaExceeded => {
                    error.help(format!("free some space and run again; {MOVE}"))
                }
                PermissionDenied | ReadOnlyFilesystem | NotADirectory | AlreadyExists => {
                    error.help(format!("check the path and its permissions; {MOVE}"))
                }
                _ => error,
            }
        })
    }
}
