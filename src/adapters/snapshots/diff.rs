//! What a task has changed, as a summary and as a patch.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Store, patch, turn};
use crate::{
    adapters::repository::Repository,
    domain::{
        changes::{
            history::TurnChanges,
            plan, renames, report,
            tree::{Change, Name},
        },
        error::{Error, Result},
        task::Task,
    },
};

#[derive(Debug, Default, Serialize)]
pub struct Diff {
    /// What the paths are relative to: the top of the checkout or, outside git, the task's directory.
    pub root: PathBuf,
    pub files: Vec<FileDiff>,
    pub lines_added: usize,
    pub lines_deleted: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_commit: Option<String>,
    /// What the diff leaves out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub patch: Vec<u8>,
}

#[derive(Debug, Serialize)]
pub struct FileDiff {
    pub path: String,
    pub status: &'static str,
    /// Where a renamed file was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_path: Option<String>,
    /// Lines. A directory, a binary file and an ignored one have no count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted: Option<usize>,
}

impl Diff {
    pub fn summary(&self) -> Vec<String> {
        let row = |file: &FileDiff| {
            let lines = file.added.zip(file.deleted).map(|(added, deleted)| format!("  +{added} -{deleted}"));
            let old_path = file.old_path.as_ref().map(|path| format!("{path} → ")).unwrap_or_default();
            format!("{:<8}  {old_path}{}{}", file.status, file.path, lines.unwrap_or_default())
        };
        self.files.iter().map(row).collect()
    }

    pub fn total(&self) -> String {
        match self.files.len() {
            0 => "no files changed".into(),
            1 => format!("1 file changed, +{} -{}", self.lines_added, self.lines_deleted),
            files => format!("{files} files changed, +{} -{}", self.lines_added, self.lines_deleted),
        }
    }
}

impl Store {
    /// Of one turn as it was, or of all turns less what was undone. A running turn counts so far.
    pub fn diff(&self, task: &Task, only_turn: Option<u32>, wants_patch: bool) -> Result<Diff> {
        if let Some(turn) = only_turn.filter(|turn| !(1..=task.turns).contains(turn)) {
            let hint = format!("name one from 1 to {}", task.turns);
            return Err(Error::usage(format!("{} has no turn {turn}", task.task_id), hint));
        }
        let open = self.changes_so_far(task, &turn::late(task))?.transpose()?;
        let mut history = self.history(task.task_id)?;
        history.turns.extend(open.filter(|open| history.turn(open.turn).is_none()));
        let mut turns = history.turns;
        if let Some(number) = only_turn {
            turns.retain(|turn| turn.turn == number);
            turns.iter_mut().for_each(|turn| turn.undone.clear());
        }
        let root = Repository::of(&task.cwd).checkout;
        let prefix = Name::of(task.cwd.strip_prefix(&root).unwrap_or("".as_ref()));
        let mut diff = Diff {
            root,
            base_commit: turns.first().and_then(|turn| turn.heads[0].clone()),
            head_commit: turns.last().and_then(|turn| turn.heads[1].clone()),
            ..Diff::default()
        };
        let mut changes = self.combine(&turns)?;
        changes.iter_mut().for_each(|change| change.name = prefix.join(change.name.path().as_os_str()));
        let sources = renames::sources(&changes);
        let moved: BTreeSet<&Name> = sources.values().map(|source| &source.name).collect();
        for change in report::notable(&changes).filter(|change| !moved.contains(&change.name)) {
            let source = sources.get(&change.name).copied();
            let mut unwanted = Vec::new();
            let out = if wants_patch { &mut diff.patch } else { &mut unwanted };
            let lines = match source {
                Some(source) => patch::write_rename(source, change, out).map(|()| Some((0, 0)))?,
                None if change.is_ignored => None,
                None => patch::write(change, &self.objects, wants_patch, out)?,
            };
            let (added, deleted) = lines.unzip();
            diff.lines_added += added.unwrap_or(0);
            diff.lines_deleted += deleted.unwrap_or(0);
            let status = match (&change.from, &change.to) {
                _ if source.is_some() => "renamed",
                (None, _) => "added",
                (_, None) => "deleted",
                _ => "modified",
            };
            diff.files.push(FileDiff {
                path: report::path(change),
                status,
                old_path: source.map(report::path),
                added,
                deleted,
            });
        }
        let ignored: Vec<_> =
            report::notable(&changes).filter(|change| change.is_ignored).map(report::path).collect();
        let all = |names: fn(&TurnChanges) -> Vec<String>| turns.iter().flat_map(names).collect::<Vec<_>>();
        let notes = [
            report::labelled("ignored, so their contents are not shown", &ignored),
            report::labelled("left out, as someone else's", &all(|turn| report::paths(&turn.left_alone))),
            report::labelled("changed outside the snapshot", &all(|turn| report::texts(&turn.uncovered))),
            report::labelled(
                "left out, as undone",
                &all(|turn| turn.undone.iter().map(Name::to_string).collect()),
            ),
            history.was_collected.then(|| "older turns were collected to make room, and are left out".into()),
            task.turn.not_covered.clone(),
        ];
        diff.notes.extend(notes.into_iter().flatten());
        Ok(diff)
    }

    /// Whether a path, from the task's directory, may hold its work. With no snapshot to go by, any may.
    pub fn attribution(&self, task: &Task) -> Result<impl Fn(&Path) -> bool + use<>> {
        let history = self.history(task.task_id)?;
        let is_blind = task.turn.changed.changed_files.is_none() || history.was_collected;
        let own: BTreeSet<Name> =
            history.turns.iter().flat_map(TurnChanges::standing).map(|change| change.name.clone()).collect();
        let uncovered: Vec<Name> = history.turns.into_iter().flat_map(|turn| turn.uncovered).collect();
        Ok(move |path: &Path| {
            let name = Name::of(path);
            is_blind || own.contains(&name) || uncovered.iter().any(|place| name.is_within(place))
        })
    }

    pub(super) fn combine(&self, turns: &[TurnChanges]) -> Result<Vec<Change>> {
        let mut combined = BTreeMap::<Name, Change>::new();
        for change in turns.iter().flat_map(TurnChanges::standing) {
            let mut change = change.clone();
            if let Some(earlier) = combined.remove(&change.name) {
                // An edit between the two turns belongs to the file as it was before both.
                change.from =
                    plan::merge(&earlier.reversed(), &change.from, &self.objects)?.unwrap_or(earlier.from);
                change.is_ignored |= earlier.is_ignored;
            }
            combined.insert(change.name.clone(), change);
        }
        Ok(combined.into_values().filter(|change| change.from != change.to).collect())
    }
}
