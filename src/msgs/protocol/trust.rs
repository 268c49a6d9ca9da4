//! The call that changes which repositories are trusted.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Trusts a directory's repository, or records that it is not trusted.
#[derive(Debug, Serialize, Deserialize)]
pub struct SetTrust {
    pub directory: PathBuf,
    pub is_trusted: bool,
}
