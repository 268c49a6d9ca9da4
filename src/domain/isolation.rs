//! A task's own git worktree, as its record has it, and what comes of merging one.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    error::{Error, Result},
    summary::Summary,
    task::{Status, Task},
    text,
};

const NAMES_SHOWN: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Isolation {
    pub worktree: PathBuf,
    /// The top of the checkout that the task was started in, and that a merge changes.
    pub repo: PathBuf,
    pub branch: String,
    pub base_commit: String,
    /// How many paths had uncommitted changes in `repo` at the start. The worktree lacks those.
    pub edits_left_behind: usize,
    /// `worktree_setup` has yet to succeed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_setup: bool,
    /// The last turn before the latest merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_turn: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub worktree_removed: bool,
}

impl Task {
    /// The directory that the task was started for.
    pub fn home(&self) -> PathBuf {
        let original = |isolation: &Isolation| {
            Some(isolation.repo.iter().chain(self.cwd.strip_prefix(&isolation.worktree).ok()?).collect())
        };
        self.isolation.as_ref().and_then(original).unwrap_or_else(|| self.cwd.clone())
    }

    pub fn belongs_to(&self, directory: &Path) -> bool {
        Summary::of(self).belongs_to(directory)
    }

    /// Its worktree, unless it has none or that was removed.
    pub fn worktree(&self) -> Result<&Isolation> {
        let id = self.task_id;
        match &self.isolation {
            Some(isolation) if isolation.worktree_removed => {
                Err(Error::refused(format!("the worktree of {id} has been removed"), "start a new task"))
            }
            Some(isolation) => Ok(isolation),
            None => Err(Error::refused(
                format!("{id} is not isolated: it works in {} itself", self.cwd.display()),
                "name a task that was started with `--isolate` or isolate=true",
            )),
        }
    }

    /// Where an isolated task's work is. `merge` and `discard` are what the reader can call.
    pub fn whereabouts(&self, merge: &str, discard: &str) -> Option<String> {
        let Isolation { worktree, repo, branch, edits_left_behind, merged_turn, worktree_removed, .. } =
            self.isolation.as_ref()?;
        let (worktree, repo) = (worktree.display(), repo.display());
        Some(match (*merged_turn == Some(self.turns), worktree_removed) {
            (true, true) => format!("The work was merged into {repo}, and its worktree removed."),
            (false, true) => "Its worktree has been removed.".into(),
            (true, false) => format!("The work was merged into {repo}. {discard} removes {worktree}."),
            (false, false) => {
                let edits = match edits_left_behind {
                    0 => format!("{repo} had no uncommitted edits to leave behind"),
                    count => format!("Uncommitted edits to {count} path(s) in {repo} were left behind"),
                };
                format!(
                    "The work is in {worktree}, on branch {branch}. {edits}. {merge} brings the work home, and {discard} drops it."
                )
            }
        })
    }
}

/// What a merge did.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Merge {
    pub merged_files: Vec<String>,
    /// The agent's commits that the user's branch now has.
    pub commits_kept: usize,
    /// The agent's commits whose changes arrived as uncommitted edits.
    pub commits_flattened: usize,
    /// Submodules and nested repositories with work that a merge cannot carry.
    pub left_out: Vec<String>,
    /// A shell command that takes the merge back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub way_back: Option<String>,
    pub notes: Vec<String>,
}

impl Merge {
    /// A line for each thing to know.
    pub fn describe(&self, task: &Task) -> Vec<String> {
        let Self { merged_files, commits_kept, commits_flattened, left_out, way_back, notes } = self;
        let repo = task.isolation.as_ref().map_or(&task.cwd, |isolation| &isolation.repo).display();
        let mut lines = vec![match merged_files.len() {
            0 => format!("{} has no changes to merge into {repo}.", task.task_id),
            count => {
                format!("Merged {count} file(s) of {} into {repo}: {}", task.task_id, names(merged_files))
            }
        }];
        if *commits_kept > 0 {
            lines.push(format!(
                "The branch was fast-forwarded by {commits_kept} commit(s). What the agent had not committed is not committed here."
            ));
        } else if *commits_flattened > 0 {
            lines.push(format!(
                "The agent's {commits_flattened} commit(s) could not be fast-forwarded, so their changes are uncommitted edits here."
            ));
        } else if !merged_files.is_empty() {
            lines.push("Nothing was staged or committed.".into());
        }
        if !left_out.is_empty() {
            let left_out = names(left_out);
            lines.push(format!("NOT merged, being submodules or repositories of their own: {left_out}"));
        }
        if task.standard.is_set() && task.turn.status != Status::Done {
            lines
                .push(format!("This work has NOT passed its check or review: the task is {}.", task.state()));
        }
        lines.extend(notes.iter().cloned());
        lines.extend(way_back.iter().map(|command| format!("To take it back: {command}")));
        lines
    }
}

/// The first of these files, on one line.
pub fn names(files: &[String]) -> String {
    text::some_of(files.iter().take(NAMES_SHOWN).map(|file| text::headline(file, 150)), files.len())
}
