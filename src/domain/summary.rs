//! What it takes to choose among tasks, without their long texts.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::task::{Status, Task, TaskId};

/// These are cached on disk, so a change here needs a new `FORMAT` in `store/summaries.rs`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub task_id: TaskId,
    pub name: Option<String>,
    pub parent: Option<TaskId>,
    pub agent: String,
    cwd: PathBuf,
    /// The directory that an isolated task was started for.
    home: Option<PathBuf>,
    pub has_worktree: bool,
    pub race_id: Option<String>,
    pub has_collab_seat: bool,
    pub is_review: bool,
    pub status: Status,
    pub has_processes: bool,
    /// The id of the request that it waits on.
    pub request: Option<String>,
    turn_order: u64,
    /// Of its turn's end, or else of its start.
    pub last_order: u64,
    turn_started_at: Timestamp,
}

impl Summary {
    pub fn of(task: &Task) -> Self {
        Self {
            task_id: task.task_id,
            name: task.name.clone(),
            parent: task.parent,
            agent: task.agent.clone(),
            cwd: task.cwd.clone(),
            home: task.isolation.is_some().then(|| task.home()),
            has_worktree: task.isolation.is_some() && task.worktree().is_ok(),
            race_id: task.race.as_ref().map(|part| part.race_id.clone()),
            has_collab_seat: task.collab.is_some(),
            is_review: task.is_review,
            status: task.turn.status,
            has_processes: task.has_processes(),
            request: task.turn.pending_permission.as_ref().map(|request| request.id.clone()),
            turn_order: task.turn.turn_order,
            last_order: task.turn.end_order.unwrap_or(task.turn.turn_order),
            turn_started_at: task.turn.turn_started_at,
        }
    }

    /// The task with the latest message has the highest.
    pub fn recency(&self) -> (u64, Timestamp, TaskId) {
        (self.turn_order, self.turn_started_at, self.task_id)
    }

    pub fn belongs_to(&self, directory: &Path) -> bool {
        self.cwd == directory || self.home.as_deref() == Some(directory)
    }
}
