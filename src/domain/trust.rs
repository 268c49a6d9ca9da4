//! The user's word on whether a repository may name programs to run.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trust {
    /// A repository's main checkout, or a directory outside git. Other repositories below it are not covered.
    pub directory: PathBuf,
    /// A no is kept too, so that the question is put only once.
    pub is_trusted: bool,
    pub decided_at: Timestamp,
}

/// `None` if the user has never said.
pub fn of(directory: &Path, decisions: &[Trust]) -> Option<bool> {
    decisions.iter().rfind(|trust| trust.directory == directory).map(|trust| trust.is_trusted)
}

/// The command that trusts a directory.
pub fn command(directory: &Path) -> String {
    let directory = directory.to_string_lossy();
    format!("supervise trust {}", shlex::try_quote(&directory).unwrap_or_default())
}
