//! Changes and undos, as people and models are told of them.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::{
    history::{Direction, TurnChanges},
    tests_touched,
    tree::{Change, Name},
};
use crate::domain::text;

const NAMES_RECORDED: usize = 100;
const NAMES_SHOWN: usize = 10;

/// The part of a record that says what the latest turn changed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Changed {
    /// `None` while the turn runs, and if no snapshot covered it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_files: Option<Vec<String>>,
    /// Set if the list is cut short.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_changed_files: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_by_others: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_uncovered: Vec<String>,
    /// Those that existed before, and were changed or deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_tests: Vec<String>,
}

impl Changed {
    /// `check` is the task's verify command.
    pub fn of(turn: &TurnChanges, check: &str) -> Self {
        let was_test = |change: &&Change| {
            change.from.as_ref().is_some_and(|node| !node.is_directory())
                && !change.is_ignored
                && tests_touched::is_test(change.name.path(), check)
        };
        let own = paths(&turn.own);
        let first = |names: Vec<String>| names.into_iter().take(NAMES_RECORDED).collect::<Vec<_>>();
        Self {
            total_changed_files: Some(own.len()).filter(|&total| total > NAMES_RECORDED),
            changed_files: Some(first(own)),
            changed_by_others: first(paths(&turn.left_alone)),
            changed_tests: first(notable(&turn.own).filter(was_test).map(path).collect()),
            changed_uncovered: first(texts(&turn.uncovered)),
        }
    }

    pub fn nothing() -> Self {
        Self::of(&TurnChanges::default(), "")
    }

    pub fn about_tests(&self) -> Option<String> {
        labelled("it changed or deleted existing tests, which can make any check pass", &self.changed_tests)
    }

    pub fn lines(&self) -> Vec<String> {
        let own =
            self.changed_files.as_ref().map(|files| match self.total_changed_files.unwrap_or(files.len()) {
                0 if self.changed_uncovered.is_empty() && self.changed_by_others.is_empty() => {
                    "no files changed".into()
                }
                0 => "no files changed that undo would restore".into(),
                total => format!("changed: {}", some_of(files, total)),
            });
        let rest = [
            labelled("changed meanwhile by someone else", &self.changed_by_others),
            labelled("changed outside the snapshot", &self.changed_uncovered),
        ];
        own.into_iter().chain(rest.into_iter().flatten()).collect()
    }
}

/// The changes that are worth a name: a directory is one only if nothing in it is.
pub fn notable(changes: &[Change]) -> impl Iterator<Item = &Change> {
    let speaks_for = |at: usize, change: &Change| {
        changes.get(at + 1).is_some_and(|next| next.name.is_within(&change.name))
    };
    let is_notable = move |&(at, change): &(usize, &Change)| {
        change.from != change.to && !(change.is_of_directory() && speaks_for(at, change))
    };
    changes.iter().enumerate().filter(is_notable).map(|(_, change)| change)
}

pub fn path(change: &Change) -> String {
    format!("{}{}", change.name, if change.is_of_directory() { "/" } else { "" })
}

pub fn paths(changes: &[Change]) -> Vec<String> {
    notable(changes).map(path).collect()
}

pub fn texts(names: &[Name]) -> Vec<String> {
    names.iter().map(Name::to_string).collect()
}

pub fn list(names: &[impl Display]) -> String {
    some_of(names, names.len())
}

fn some_of(names: &[impl Display], total: usize) -> String {
    text::some_of(names.iter().take(NAMES_SHOWN).map(ToString::to_string), total)
}

pub fn labelled(label: &str, names: &[impl Display]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{label}: {}", list(names)))
}

/// What no undo can take back of a turn.
pub fn remains(turn: &TurnChanges) -> Vec<String> {
    let [before, after] = turn.heads.each_ref().map(|head| head.as_deref().unwrap_or("no commit"));
    let commits =
        format!("commits: the turn moved HEAD from {before:.12} to {after:.12}, and git is left as it is");
    turn.moved_head()
        .then_some(commits)
        .into_iter()
        .chain(labelled("outside the snapshot", &turn.uncovered))
        .collect()
}

/// What an undo or a redo did, or would do.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Undone {
    pub turn: u32,
    pub redo: bool,
    pub dry_run: bool,
    pub restored: Vec<String>,
    pub removed: Vec<String>,
    /// Those of `restored` that keep a later edit.
    pub merged: Vec<String>,
    /// Those whose later edit was overwritten, by force.
    pub overwritten: Vec<String>,
    pub left_alone: Vec<String>,
    /// What no undo can take back.
    pub remains: Vec<String>,
}

impl Undone {
    pub fn new(direction: Direction, turn: &TurnChanges, edits: &[Change]) -> Self {
        let of = |is_removal: bool| {
            notable(edits).filter(|edit| edit.to.is_none() == is_removal).map(path).collect()
        };
        let mut undone = Self {
            turn: turn.turn,
            redo: direction == Direction::Redo,
            restored: of(false),
            removed: of(true),
            ..Self::default()
        };
        if direction == Direction::Undo {
            undone.left_alone = paths(&turn.left_alone);
            undone.remains = remains(turn);
        }
        undone
    }

    pub fn lines(&self, task: impl Display) -> Vec<String> {
        let verb = match (self.dry_run, self.redo) {
            (false, false) => "Undid",
            (false, true) => "Redid",
            (true, false) => "Would undo",
            (true, true) => "Would redo",
        };
        let details = [
            labelled("restored", &self.restored),
            labelled("removed", &self.removed),
            labelled("later edits kept in", &self.merged),
            labelled("later edits overwritten in", &self.overwritten),
            labelled("left alone, as someone else's", &self.left_alone),
            (self.restored.is_empty() && self.removed.is_empty()).then(|| "no file had to change".into()),
        ];
        let remains = self.remains.iter().map(|remain| format!("not taken back, {remain}"));
        let details = details.into_iter().flatten().chain(remains).map(|line| format!("  {line}"));
        [format!("{verb} turn {} of {task}.", self.turn)].into_iter().chain(details).collect()
    }

    pub fn for_agent(&self) -> String {
        let files = list(&[&self.restored[..], &self.removed].concat());
        match self.redo {
            false => format!("The user undid your changes of turn {} to: {files}.", self.turn),
            true => format!("The user brought back your changes of turn {} to: {files}.", self.turn),
        }
    }
}
