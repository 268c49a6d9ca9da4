//! Who is writing in which directory. Turns share one; an undo or a merge has it alone.
//!
//! It is a table and no actor: a restart would forget the turns that an undo must not cross.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use tokio::sync::watch;

use crate::domain::{
    changes::tree::Name,
    error::{Error, Result},
    task::TaskId,
};

#[derive(Clone, Default)]
pub struct Workspaces(watch::Sender<Table>);

#[derive(Default)]
struct Table {
    /// In the order in which they came.
    users: BTreeMap<u64, User>,
    next: u64,
}

struct User {
    directory: PathBuf,
    /// `None` for one that needs the directory alone.
    turn_of: Option<TaskId>,
    edited_by_others: HashSet<Name>,
}

impl User {
    fn overlaps(&self, directory: &Path) -> bool {
        self.directory.starts_with(directory) || directory.starts_with(&self.directory)
    }
}

/// A place in a directory, until it is dropped.
pub struct Place {
    workspaces: Workspaces,
    number: u64,
    directory: PathBuf,
}

impl Workspaces {
    /// For a turn that can write. It starts once [`Place::is_free`] returns.
    pub fn join(&self, directory: &Path, task: TaskId) -> Place {
        self.add(directory, Some(task))
    }

    /// Waits for earlier holders, and keeps later turns waiting. Refused while a turn is writing there,
    /// unless it is that turn's agent who asks.
    pub async fn hold(&self, directory: &Path, asker: Option<TaskId>) -> Result<Place> {
        let is_in_the_way = |user: &&User| user.turn_of != asker && user.overlaps(directory);
        let writer = self.0.borrow().users.values().filter(is_in_the_way).find_map(|user| user.turn_of);
        if let Some(task) = writer {
            let message = format!("{task} is still writing in {}", directory.display());
            return Err(Error::busy(message));
        }
        let place = self.add(directory, None);
        place.is_free().await;
        Ok(place)
    }

    fn add(&self, directory: &Path, turn_of: Option<TaskId>) -> Place {
        let mut number = 0;
        self.0.send_modify(|table| {
            (number, table.next) = (table.next, table.next + 1);
            table.users.insert(
                number,
                User { directory: directory.into(), turn_of, edited_by_others: HashSet::new() },
            );
        });
        Place { workspaces: self.clone(), number, directory: directory.into() }
    }
}

impl Place {
    /// Returns once no earlier holder is left.
    pub async fn is_free(&self) {
        let is_clear = |table: &Table| {
            !table
                .users
                .range(..self.number)
                .any(|(_, user)| user.turn_of.is_none() && user.overlaps(&self.directory))
        };
        let _ = self.workspaces.0.subscribe().wait_for(is_clear).await;
    }

    /// Tells the other turns that this one edits these files.
    pub fn report(&self, files: &[PathBuf]) {
        self.workspaces.0.send_modify(|table| {
            for (_, user) in table.users.iter_mut().filter(|(number, _)| **number != self.number) {
                let inside = files.iter().filter_map(|file| file.strip_prefix(&user.directory).ok());
                user.edited_by_others.extend(inside.map(Name::of));
            }
        });
    }

    pub fn edited_by_others(&self) -> HashSet<Name> {
        self.workspaces
            .0
            .borrow()
            .users
            .get(&self.number)
            .map(|user| user.edited_by_others.clone())
            .unwrap_or_default()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.workspaces.0.send_modify(|table| drop(table.users.remove(&self.number)));
    }
}
