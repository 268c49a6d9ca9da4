//! The calls of a viewer that keeps a picture of everything.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        task::{Task, TaskId},
        terminal::Terminal,
    },
    msgs::root::Tree,
};

/// Waits for tasks to differ from what this connection was last told.
#[derive(Serialize, Deserialize)]
pub struct SurveyTasks;

#[derive(Serialize, Deserialize)]
pub struct TaskChanges {
    /// The connection's first, which has every task.
    pub is_whole: bool,
    pub changed: Vec<Arc<Task>>,
    pub removed: Vec<TaskId>,
    pub warnings: Vec<String>,
}

impl TaskChanges {
    pub fn apply_to(&self, tasks: &mut BTreeMap<TaskId, Arc<Task>>) {
        if self.is_whole {
            tasks.clear();
        }
        self.removed.iter().for_each(|id| drop(tasks.remove(id)));
        tasks.extend(self.changed.iter().map(|task| (task.task_id, task.clone())));
    }
}

/// Waits for a terminal or the tree to stir, after the count that was seen.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SurveyTree {
    pub after: Option<u64>,
    pub limit: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct Machinery {
    pub stirs: u64,
    pub tree: Tree,
    pub terminals: Vec<Terminal>,
}
