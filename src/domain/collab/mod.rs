//! Review across machines: a worker and a reviewer take turns on one branch of a git remote.

pub mod documents;
pub mod machine;
pub mod status;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    error::{Error, Result},
    text,
};

pub const DIRECTORY: &str = ".agent";
pub const MODE_FILE: &str = ".agent/COLLAB_MODE.yaml";
pub const POLICY_FILE: &str = ".agent/policy.yaml";
pub const REPORT_FILE: &str = ".agent/CLAUDE_REPORT.md";
pub const VERDICT_FILE: &str = ".agent/CODEX_VERDICT.md";
pub const IGNORE_FILE: &str = ".agent/.gitignore";
pub const WATCH_FILE: &str = ".agent/watch.yaml";
pub const BRANCH_PREFIX: &str = "collab/";

/// The names in `.agent/` that belong to one clone. A trailing `*` stands for any ending.
pub const LOCAL_FILES: [&str; 7] = [
    "watch.yaml",
    "watch.state.json*",
    "watch.log.jsonl*",
    "watch.audit.jsonl*",
    "watch.kill",
    "auto_requests",
    ".lock",
];

/// Whether a name in `.agent/` is one of [`LOCAL_FILES`], on a file system that ignores case too.
pub fn is_local(name: &str) -> bool {
    let name = name.to_lowercase();
    LOCAL_FILES
        .iter()
        .any(|local| local.strip_suffix('*').map_or(*local == name, |start| name.starts_with(start)))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    WaitingForClaude,
    ClaudeWorking,
    WaitingForCodex,
    CodexReviewing,
    CodexPassed,
    #[default]
    Closed,
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// Any agent or person can fill either.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    #[serde(rename = "claude")]
    Worker,
    #[serde(rename = "codex")]
    Reviewer,
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// A name that is safe as a part of a branch, of a path and of a command line.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Phase(String);

impl Phase {
    pub fn branch(&self) -> String {
        format!("{BRANCH_PREFIX}{self}")
    }
}

impl TryFrom<String> for Phase {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        let is_safe = name.len() <= 64
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && !(name.contains("..") || name.ends_with('.') || name.ends_with(".lock"));
        if is_safe {
            return Ok(Self(name));
        }
        Err(Error::usage(
            format!("`{}` cannot be a phase's name", text::headline(&name, 80)),
            "use up to 64 ASCII letters, digits and `-_.`, starting with a letter or digit, such as fix-login",
        ))
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// The claim that a task was started for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub phase: Phase,
    pub role: Role,
    pub claimed_at: jiff::Timestamp,
}
