//! Keeping turns out of a worktree while it is merged or removed, and forgetting old tasks.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
};

use super::Registry;
use crate::{
    adapters::{
        git::User,
        worktree::{self, Removal},
    },
    domain::{
        error::{Error, Result},
        select::{self, Selector},
        task::{Task, TaskId},
    },
    msgs::registry::{RegistryMsg, Reservation},
};

#[derive(Default)]
pub struct Worktrees {
    reserved: HashMap<TaskId, Weak<()>>,
    /// Old tasks that were found to hold work. They are not looked at again until they change.
    spared: HashSet<TaskId>,
}

impl Worktrees {
    /// Before anything that can change what the task's worktree holds.
    pub fn enter(&mut self, id: TaskId) -> Result<()> {
        self.reserved.retain(|_, holder| holder.strong_count() > 0);
        if self.reserved.contains_key(&id) {
            let message = format!("the worktree of {id} is being merged or removed");
            return Err(Error::refused(message, "try again when that is done"));
        }
        self.spared.remove(&id);
        Ok(())
    }
}

impl Registry {
    pub(super) fn reserve(&mut self, selector: &Selector) -> Result<Reservation> {
        let task = self.catalog.find(selector)?;
        let id = task.task_id;
        task.worktree()?;
        if self.turns.contains_key(&id) {
            let message = format!("{id} is still running");
            return Err(Error::busy(message));
        }
        self.worktrees.enter(id)?;
        let holder = Arc::new(());
        self.worktrees.reserved.insert(id, Arc::downgrade(&holder));
        Ok(Reservation { task, holder })
    }

    pub(super) fn amended(&mut self, task: Arc<Task>) {
        // A restart forgets reservations, so a turn may have begun.
        if !self.turns.contains_key(&task.task_id) {
            self.catalog.insert(task);
            self.announce();
        }
    }

    /// Forgets the oldest tasks, so that `keep` remain beside those that hold work.
    pub(super) fn prune(&mut self, keep: usize, user: &User) {
        let counts = |id| !self.turns.contains_key(id) && !self.worktrees.spared.contains(id);
        let expired = select::expired(self.catalog.summaries().filter(|task| counts(&task.task_id)), keep);
        let [isolated, plain]: [Vec<_>; 2] = [true, false].map(|has_worktree| {
            expired.iter().filter(|task| task.has_worktree == has_worktree).map(|task| task.task_id).collect()
        });
        self.forget(plain);
        for id in isolated {
            let Ok(reservation) = self.reserve(&Selector::Id(id)) else { continue };
            let (user, myself) = (user.clone(), self.myself.clone());
            tokio::spawn(async move {
                let removal = async { worktree::remove(reservation.task.worktree()?, &user, false).await };
                let was_removed = matches!(removal.await, Ok(Removal::Done(_)));
                let _ = myself.cast(RegistryMsg::Pruned { reservation, was_removed });
            });
        }
    }

    pub(super) fn pruned(&mut self, id: TaskId, was_removed: bool) {
        if was_removed {
            self.forget(vec![id]);
            self.announce();
        } else {
            self.worktrees.spared.insert(id);
        }
    }

    fn forget(&mut self, tasks: Vec<TaskId>) {
        if !tasks.is_empty() {
            tasks.iter().for_each(|&id| self.catalog.remove(id));
            let persistence = self.services.persistence.clone();
            tokio::spawn(async move { persistence.remove(tasks).await });
        }
    }
}
