use std::{io, path::Path};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub const TOO_MANY_FILES: &str =
    "end some tasks, terminals or clients, or start the daemon under a higher `ulimit -Hn`";
/// `ENFILE` and `EMFILE`, which have no kind of their own.
const OUT_OF_DESCRIPTORS: [Option<i32>; 2] = [Some(23), Some(24)];

/// What went wrong, and what to do next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}; {hint}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The request or a setting is wrong as written.
    Usage,
    /// The request made sense, but was not carried out.
    Refused,
    /// The task is in the middle of a turn.
    Busy,
}

impl Error {
    fn new(kind: ErrorKind, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: hint.into() }
    }

    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message, hint)
    }

    pub fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message, hint)
    }

    /// A turn is in the way.
    pub fn busy(message: String) -> Self {
        Self::new(ErrorKind::Busy, message, "wait for it to end, or cancel it")
    }
}

/// Names the file and the step in an I/O error.
pub trait Doing<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let hint = match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    "free some disk space, then try again"
                }
                io::ErrorKind::ReadOnlyFilesystem => "make it writable, or use a directory that is",
                _ if cfg!(unix) && OUT_OF_DESCRIPTORS.contains(&error.raw_os_error()) => TOO_MANY_FILES,
                _ => "check that the path exists and that you may use it, then try again",
            };
            Error::refused(format!("cannot {verb} {}: {error}", path.display()), hint)
        })
    }
}
