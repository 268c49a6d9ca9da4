//! The two snapshots of a turn, and the entry that they make in its task's history.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet, HashSet},
    fs,
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::{Coverage, Progress, Store, Taken, load, nanoseconds, save};
use crate::{
    adapters::{platform, repository::Repository, store::TaskFile},
    domain::{
        changes::{
            evidence::Evidence,
            history::{History, TurnChanges},
            report::{self, Changed},
            tree::{Change, Comparison, Gap, Name, Node, Snapshot},
        },
        error::{Doing, Error, Result},
        task::Task,
    },
};

/// On disk from before the agent starts until the turn is in the history.
#[derive(Serialize, Deserialize)]
pub(super) struct Opening {
    turn: u32,
    head: Option<String>,
    /// The second snapshot follows the same rules, whoever takes it.
    coverage: Coverage,
    pub snapshot: Snapshot,
}

pub struct Opened {
    pub not_covered: Option<String>,
    /// Undos that the agent has not heard of.
    pub untold: Vec<String>,
}

impl Store {
    pub fn open_turn(&self, task: &Task, progress: Progress) -> Result<Opened> {
        let mut history = self.history(task.task_id)?;
        self.finish_step(task, &mut history)?;
        let mut gaps: Vec<String> = match self.take(&task.cwd, progress)? {
            Taken::TooLarge(reason) => {
                vec![format!("this turn at all, since {} {reason}", task.cwd.display())]
            }
            Taken::Whole(snapshot) => {
                let opening = Opening {
                    turn: task.turns,
                    head: Repository::of(&task.cwd).head(),
                    coverage: self.coverage.clone(),
                    snapshot,
                };
                save(&self.state.task_file(task.task_id, TaskFile::Before), &opening)?;
                gaps(&opening.snapshot)
            }
        };
        let outside = task.add_dirs.iter().filter(|added| !added.starts_with(&task.cwd));
        gaps.extend(outside.map(|added| format!("{} (an added directory)", added.display())));
        let not_covered = (!gaps.is_empty()).then(|| format!("undo does not cover {}", report::list(&gaps)));
        Ok(Opened { not_covered, untold: history.untold })
    }

    /// For a turn that takes no snapshots.
    pub fn untold(&self, task: &Task) -> Result<Vec<String>> {
        Ok(self.history(task.task_id)?.untold)
    }

    /// Enters the open turn, if there is one, in the history. `was_told` is whether the agent ran.
    pub fn close_turn(&self, task: &Task, evidence: &Evidence, was_told: bool) -> Result<Option<Changed>> {
        let (before, file) =
            (self.state.task_file(task.task_id, TaskFile::Before), self.history_file(task.task_id));
        let _one_at_a_time = fs::File::open(&before).and_then(|file| platform::lock(&file).map(|()| file));
        let (changes, mut history) = (self.changes_so_far(task, evidence), self.history(task.task_id)?);
        let changes = match changes? {
            Some(Err(too_large)) => {
                fs::remove_file(&before).doing("remove", &before)?;
                return Err(too_large);
            }
            changes => changes.transpose()?,
        };
        // A round that was stopped before its first snapshot still has those before it.
        let unopened =
            (task.run() < task.turns).then(|| TurnChanges { turn: task.turns, ..TurnChanges::default() });
        let latest = changes.as_ref().or(unopened.as_ref());
        let mut changed = latest.map(|latest| self.changed_in_run(task, &history, latest)).transpose()?;
        if let Some((changed, latest)) = changed.as_mut().zip(latest).filter(|_| task.standard.is_set()) {
            changed.changed_tests.extend(self.tests_changed_since_commit(task, &history, latest)?);
            changed.changed_tests.sort();
            changed.changed_tests.dedup();
        }
        let news = changes.filter(|turn| {
            let is_quiet = turn.own.is_empty() && turn.left_alone.is_empty() && turn.uncovered.is_empty();
            (turn.moved_head() || !is_quiet) && history.turn(turn.turn).is_none()
        });
        let has_told = was_told && !std::mem::take(&mut history.untold).is_empty();
        if has_told || news.is_some() {
            history.turns.extend(news);
            save(&file, &history)?;
            self.objects.sync_soon([file]);
        }
        let _ = fs::remove_file(&before);
        Ok(changed)
    }

    /// What all the rounds on the latest message have changed.
    fn changed_in_run(&self, task: &Task, history: &History, latest: &TurnChanges) -> Result<Changed> {
        let check = task.standard.verify.as_deref().unwrap_or_default();
        let earlier = history.turns.iter().filter(|turn| (task.run()..latest.turn).contains(&turn.turn));
        if earlier.clone().next().is_none() {
            return Ok(Changed::of(latest, check));
        }
        let rounds: Vec<_> = earlier.chain([latest]).cloned().collect();
        let left_alone: BTreeMap<_, _> =
            rounds.iter().flat_map(|turn| &turn.left_alone).map(|change| (&change.name, change)).collect();
        let uncovered: BTreeSet<_> = rounds.iter().flat_map(|turn| &turn.uncovered).cloned().collect();
        let whole = TurnChanges {
            own: self.combine(&rounds)?,
            left_alone: left_alone.into_values().cloned().collect(),
            uncovered: uncovered.into_iter().collect(),
            ..TurnChanges::default()
        };
        Ok(Changed::of(&whole, check))
    }

    /// A test that was weakened for an earlier message helps this one's check too.
    fn tests_changed_since_commit(
        &self,
        task: &Task,
        history: &History,
        latest: &TurnChanges,
    ) -> Result<Vec<String>> {
        let earlier =
            history.turns.iter().filter(|turn| turn.turn < latest.turn && turn.heads[1] == latest.heads[0]);
        let own = self.combine(&earlier.chain([latest]).cloned().collect::<Vec<_>>())?;
        let check = task.standard.verify.as_deref().unwrap_or_default();
        Ok(Changed::of(&TurnChanges { own, ..TurnChanges::default() }, check).changed_tests)
    }

    /// Closes a turn that has ended without its second snapshot.
    pub fn settle(&self, task: &Task) -> Result<Option<Changed>> {
        self.close_turn(task, &late(task), false)
    }

    /// `None` if no turn is open. The inner error is that the directory has outgrown the limits.
    pub(super) fn changes_so_far(
        &self,
        task: &Task,
        evidence: &Evidence,
    ) -> Result<Option<Result<TurnChanges>>> {
        let Some(opening) = load::<Opening>(&self.state.task_file(task.task_id, TaskFile::Before))? else {
            return Ok(None);
        };
        let after = match self.take_by(&opening.coverage, &task.cwd, Some(&opening.snapshot), &|_, _| true)? {
            Taken::Whole(after) => after,
            Taken::TooLarge(reason) => return Ok(Some(Err(outgrown(&task.cwd, &reason)))),
        };
        let mut comparison = opening.snapshot.compare(&after);
        let replaced = spare_what_moved_in(&task.cwd, &opening.snapshot, &after, &mut comparison);
        let (own, mut left_alone) = evidence.divide(comparison.changes, &opening.snapshot, &after);
        left_alone.extend(replaced);
        left_alone.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(Some(Ok(TurnChanges {
            turn: opening.turn,
            own,
            left_alone,
            uncovered: comparison.uncovered,
            heads: [opening.head, Repository::of(&task.cwd).head()],
            undone: Default::default(),
        })))
    }
}

/// What a turn moves in from an uncovered place looks new, but is the only copy of something old,
/// which undo would delete and not put back. Returns the changes in which it replaced something.
fn spare_what_moved_in(
    root: &Path,
    before: &Snapshot,
    after: &Snapshot,
    comparison: &mut Comparison,
) -> Vec<Change> {
    let covered = LazyCell::new(|| {
        let entries = before.entries.iter().filter(|entry| !entry.node.is_uncovered());
        entries.map(|entry| entry.stamp.inode).collect::<HashSet<_>>()
    });
    let has_touched_uncovered = !comparison.uncovered.is_empty();
    let has_moved_in = |name: &Name| {
        let (stamp, found) = (after.get(name)?.stamp, platform::birth(&root.join(name.path())));
        let born = found.as_ref().and_then(|found| found.at);
        // An unpacked file has an old modification time too, so that alone is not enough.
        let born = born.filter(|&born| born > 0).unwrap_or(if has_touched_uncovered {
            stamp.modified
        } else {
            stamp.changed
        });
        let has_other_name =
            after.get(name)?.node.blob().is_some() && found.is_some_and(|found| found.names > 1);
        Some(before.is_later_than(born) && !has_other_name && !covered.contains(&stamp.inode))
    };
    let (mut replaced, mut spared) = (Vec::new(), Vec::<Name>::new());
    for change in std::mem::take(&mut comparison.changes) {
        if spared.last().is_some_and(|spared| change.name.is_within(spared)) {
            continue;
        }
        match (has_moved_in(&change.name), &change.from) {
            (Some(true), None) => spared.push(change.name),
            (Some(true), Some(_)) if !change.is_of_directory() => replaced.push(change),
            _ => comparison.changes.push(change),
        }
    }
    comparison.uncovered.extend(spared);
    comparison.uncovered.sort();
    replaced
}

/// All that is known of a turn from its record.
pub(super) fn late(task: &Task) -> Evidence {
    Evidence::late(task.turn.ended_at.map(nanoseconds))
}

fn outgrown(directory: &Path, reason: &str) -> Error {
    let message = format!("the turn cannot be undone, since {} now {reason}", directory.display());
    Error::refused(message, "ignore what is generated there, or raise that setting")
}

fn gaps(snapshot: &Snapshot) -> Vec<String> {
    let gaps = snapshot.entries.iter().filter_map(|entry| match entry.node {
        Node::Uncovered(Gap::TooLarge) => Some(format!("{} (past max_snapshot_file_bytes)", entry.name)),
        Node::Uncovered(Gap::Unreadable) => Some(format!("{} (unreadable)", entry.name)),
        _ => None,
    });
    gaps.collect()
}
