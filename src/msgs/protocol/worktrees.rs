//! The calls on an isolated task's worktree.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::domain::{isolation::Merge, select::Selector, task::Task};

/// Brings the work into the checkout that the task came from.
#[derive(Debug, Serialize, Deserialize)]
pub struct MergeWork {
    pub task: Selector,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Merged {
    pub task: Arc<Task>,
    #[serde(flatten)]
    pub merge: Merge,
}

/// Removes the worktree and its branch.
#[derive(Debug, Serialize, Deserialize)]
pub struct DiscardWork {
    pub task: Selector,
    /// Also if they hold work that exists nowhere else.
    pub force: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Discarded {
    pub task: Arc<Task>,
    /// Why the branch is still there, if it is.
    pub warning: Option<String>,
}
