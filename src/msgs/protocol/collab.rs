//! The calls for review across machines.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::domain::{
    collab::{Phase, Role, documents::Findings, status::Status},
    review::Verdict,
    task::Task,
};

#[derive(Debug, Serialize, Deserialize)]
pub struct Collab {
    pub repo: PathBuf,
    /// Refuse, unless this branch is checked out.
    pub expected_branch: Option<String>,
    pub action: CollabAction,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum CollabAction {
    Init,
    Status {
        fetches: bool,
    },
    /// Fetches, checks out `phase` if one is named, and fast-forwards.
    Sync {
        phase: Option<Phase>,
    },
    ReadReport,
    ReadVerdict,
    WriteVerdict(Verdict, Findings),
    Open {
        phase: Phase,
        goal: Option<String>,
    },
    ClaimWork,
    SubmitReport {
        extra_paths: Vec<String>,
    },
    ClaimReview,
    /// Refused if a verdict is named, and the written one is the other.
    PushVerdict(Option<Verdict>),
    Close {
        reason: Option<String>,
        abandons: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Collaborated {
    pub status: Status,
    /// What was done, a line each.
    pub done: Vec<String>,
    /// The report or the verdict, if it was asked for.
    pub document: Option<String>,
}

/// Has an agent fill a role that this clone has claimed, and is answered when its answer has been
/// submitted as the report or written as the verdict. The work goes on without the caller.
///
/// It is safe to repeat: each step of a phase gets one task. If that one did not end `done`, a repeat
/// gives the same reply until a follow-up has finished it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FillRole {
    pub repo: PathBuf,
    pub role: Role,
    pub phase: Phase,
    /// The step at which the role was claimed.
    pub step: u32,
    pub agent: String,
    pub model: Option<String>,
    /// Added to the prompt for the role.
    pub instructions: Option<String>,
    /// Command prefixes that the worker may run. Nobody is asked about the rest: it is denied.
    pub allow: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RoleFilled {
    pub task: Arc<Task>,
    /// Why nothing was submitted or written, and what to do about it.
    pub problem: Option<String>,
}
