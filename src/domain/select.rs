//! Finding the tasks that a person or a model means.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    error::{Error, Result},
    permission::REQUEST_PREFIX,
    summary::Summary,
    task::{Status, Task, TaskId},
    text, turn,
};

const KEYWORDS: [&str; 2] = ["latest", "running"];
const SHORTEST_FRAGMENT: usize = 3;
const LIST_HINT: &str = "list them with `supervise tasks` or agent_list_tasks";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Selector {
    Id(TaskId),
    /// An id, a unique fragment of one, a name, `latest` or `running`.
    Text(String),
    /// The task that waits on this request.
    Request(String),
    LatestIn {
        directory: PathBuf,
        agent: Option<String>,
    },
}

impl Selector {
    pub fn text_or_latest_in(text: Option<String>, directory: &Path) -> Self {
        text.map_or_else(|| Self::LatestIn { directory: directory.into(), agent: None }, Self::from)
    }

    pub fn is_latest(&self) -> bool {
        matches!(self, Self::LatestIn { .. }) || matches!(self, Self::Text(text) if text.trim() == "latest")
    }

    pub fn pick<'a>(&self, tasks: impl Iterator<Item = &'a Summary> + Clone) -> Result<&'a Summary> {
        let latest = |task: &&Summary| task.recency();
        // A reviewer starts after the task that it serves, and is not what the user means.
        let is_asked_for =
            |task: &&Summary| !task.is_review || (task.parent.is_none() && task.race_id.is_none());
        let none = |what: String| Error::refused(what, LIST_HINT);
        match self {
            Self::Id(id) => only(&id.to_string(), tasks.filter(|task| task.task_id == *id)),
            Self::Request(id) => {
                tasks.into_iter().find(|task| task.request.as_ref() == Some(id)).ok_or_else(|| turn::gone(id))
            }
            Self::LatestIn { directory, agent } => tasks
                .filter(|task| {
                    task.parent.is_none()
                        && !task.is_review
                        && task.belongs_to(directory)
                        && agent.as_ref().is_none_or(|name| *name == task.agent)
                })
                .max_by_key(latest)
                .ok_or_else(|| none(format!("no task has run in {}", directory.display()))),
            Self::Text(text) => match text.trim() {
                "" => Err(Error::usage("the task is blank", LIST_HINT)),
                "latest" => tasks
                    .filter(is_asked_for)
                    .max_by_key(latest)
                    .ok_or_else(|| none("there are no tasks yet".into())),
                "running" => only("running", tasks.filter(is_asked_for).filter(|task| task.status.is_live())),
                text => {
                    // `task-1` means the first task, though `task-10` starts the same way.
                    let counter = text.strip_prefix("task-").and_then(|rest| rest.parse().ok());
                    let is_meant = |task: &&Summary| {
                        task.name.as_deref() == Some(text) || Some(task.task_id.counter) == counter
                    };
                    match tasks.clone().find(is_meant) {
                        Some(task) => Ok(task),
                        // It would be taken for a row's number, and could match any id by chance.
                        None if text.len() < SHORTEST_FRAGMENT => Err(Error::usage(
                            format!("`{text}` is too short to tell a task by"),
                            "give more of its id, such as task-7",
                        )),
                        None => only(
                            text,
                            tasks.filter(|task| counter.is_none() && task.task_id.to_string().contains(text)),
                        ),
                    }
                }
            },
        }
    }
}

impl From<String> for Selector {
    fn from(text: String) -> Self {
        match text.parse() {
            Ok(id) => Self::Id(id),
            Err(_) if text.starts_with(REQUEST_PREFIX) => Self::Request(text),
            Err(_) => Self::Text(text),
        }
    }
}

fn only<'a>(text: &str, matches: impl Iterator<Item = &'a Summary>) -> Result<&'a Summary> {
    let text = text::headline(text, 80);
    match matches.collect::<Vec<_>>()[..] {
        [task] => Ok(task),
        [] => Err(Error::refused(format!("no task matches `{text}`"), LIST_HINT)),
        ref several => {
            let ids: Vec<String> =
                several.iter().rev().take(5).map(|task| task.task_id.to_string()).collect();
            Err(Error::refused(
                format!("`{text}` is ambiguous: it matches {} tasks", several.len()),
                format!("name one, such as {}", ids.join(", ")),
            ))
        }
    }
}

pub fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_alphanumeric() || " -_./".contains(c);
    let is_taken = KEYWORDS.contains(&name) || name.starts_with("task-") || name.starts_with(REQUEST_PREFIX);
    if (1..=100).contains(&name.len()) && name.trim() == name && name.chars().all(is_plain) && !is_taken {
        return Ok(());
    }
    Err(Error::usage(
        format!("`{}` cannot be a task's name", text::headline(name, 80)),
        "use up to 100 letters, digits, spaces and `-_./`, other than `latest`, `running`, `task-…` or `req-…`",
    ))
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Filter {
    pub agent: Option<String>,
    pub status: Option<Status>,
    pub live_only: bool,
    pub race_id: Option<String>,
    pub collab_only: bool,
    /// How many of the newest matches to pass over.
    pub skip: usize,
    pub limit: Option<usize>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    /// Newest first.
    pub tasks: Vec<Arc<Task>>,
    /// How many passed the filter, shown or not.
    pub matching: usize,
    /// Records that could not be read.
    pub warnings: Vec<String>,
    /// Rises whenever any task changes.
    pub revision: u64,
}

impl Filter {
    /// The tasks to show, newest first, and how many match in all.
    pub fn apply<'a>(
        &self,
        oldest_first: impl DoubleEndedIterator<Item = &'a Summary>,
    ) -> (Vec<TaskId>, usize) {
        let mut matches = oldest_first.rev().filter(|task| self.passes(task)).map(|task| task.task_id).fuse();
        let skipped = matches.by_ref().take(self.skip).count();
        let shown: Vec<_> = matches.by_ref().take(self.limit.unwrap_or(usize::MAX)).collect();
        let matching = skipped + shown.len() + matches.count();
        (shown, matching)
    }

    pub fn passes(&self, task: &Summary) -> bool {
        self.agent.as_ref().is_none_or(|agent| *agent == task.agent)
            && self.status.is_none_or(|status| status == task.status)
            && (!self.live_only || task.has_processes)
            && (self.race_id.is_none() || self.race_id == task.race_id)
            && (!self.collab_only || task.has_collab_seat)
    }
}

/// The same tasks, with each one's children right after it.
pub fn as_tree(newest_first: &[Arc<Task>]) -> Vec<Arc<Task>> {
    let listed: HashSet<TaskId> = newest_first.iter().map(|task| task.task_id).collect();
    let mut below: HashMap<Option<TaskId>, Vec<&Arc<Task>>> = HashMap::new();
    for task in newest_first.iter().rev() {
        below
            .entry(task.parent.filter(|parent| listed.contains(parent) && *parent < task.task_id))
            .or_default()
            .push(task);
    }
    let (mut tree, mut unvisited) = (Vec::new(), below.remove(&None).unwrap_or_default());
    while let Some(task) = unvisited.pop() {
        tree.push(task.clone());
        unvisited.extend(below.remove(&Some(task.task_id)).unwrap_or_default());
    }
    tree
}

/// The finished tasks to forget so that `keep` remain. Named ones are never among them.
pub fn expired<'a>(tasks: impl Iterator<Item = &'a Summary>, keep: usize) -> Vec<&'a Summary> {
    let mut finished: Vec<_> = tasks.filter(|task| !task.has_processes && task.name.is_none()).collect();
    let excess = finished.len().saturating_sub(keep);
    if excess > 0 {
        finished.select_nth_unstable_by_key(excess - 1, |task| (task.last_order, task.recency()));
    }
    finished.truncate(excess);
    finished
}
