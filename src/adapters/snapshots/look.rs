//! A snapshot between the steps of a turn, which tells whether a check or a verdict is still on the present files.

use super::{Store, Taken};
use crate::domain::{
    changes::{
        report,
        tree::{Name, Snapshot},
    },
    error::Result,
    rounds::Drift,
    task::Task,
};

pub struct Look {
    /// Empty for a directory that is too large.
    snapshot: Snapshot,
    /// Only a race's entrant has them counted.
    pub lines_changed: Option<[usize; 2]>,
}

impl Store {
    pub fn look(&self, task: &Task) -> Result<Look> {
        let snapshot = match self.take(&task.cwd, &|_, _| true)? {
            Taken::Whole(snapshot) => snapshot,
            Taken::TooLarge(_) => Snapshot::default(),
        };
        let diff = task.race.as_ref().map(|_| self.diff(task, None, false)).transpose()?;
        Ok(Look { snapshot, lines_changed: diff.map(|diff| [diff.lines_added, diff.lines_deleted]) })
    }
}

impl Look {
    pub fn drift(&self, later: &Self) -> Drift {
        let (changes, mut drift) = (self.snapshot.compare(&later.snapshot).changes, Drift::default());
        for change in changes
            .iter()
            .filter(|change| !change.is_ignored && !change.is_of_directory() && !is_log(&change.name))
        {
            if change.from.is_none() { &mut drift.added } else { &mut drift.altered }
                .push(report::path(change));
        }
        drift
    }

    pub fn hash(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for entry in self
            .snapshot
            .entries
            .iter()
            .filter(|entry| !entry.is_ignored && !entry.node.is_uncovered() && !is_log(&entry.name))
        {
            let _ = postcard::to_io(&(&entry.name, &entry.node), &mut hasher);
        }
        format!("{:.16}", hasher.finalize().to_hex())
    }
}

/// Our own progress, or a kept server's, may be going to a file here.
fn is_log(name: &Name) -> bool {
    name.path().extension().is_some_and(|extension| extension == "log") || name.path().ends_with("nohup.out")
}
