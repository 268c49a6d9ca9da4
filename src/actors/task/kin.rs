//! A turn ends with its parent's, and after its children's.

use std::sync::Arc;

use ractor::ActorRef;
use tokio_util::task::{AbortOnDropHandle, task_tracker::TaskTrackerToken};

use crate::msgs::{family::Family, task::TaskMsg};

pub struct Kin {
    pub family: Arc<Family>,
    /// This turn's place among its parent's children, and what stops it when the parent ends.
    tie: Option<(TaskTrackerToken, AbortOnDropHandle<()>)>,
}

impl Kin {
    pub fn new(family: Arc<Family>, myself: ActorRef<TaskMsg>) -> Self {
        family.actor.get_or_init(|| myself.clone());
        let tie = family.parent.as_ref().map(|parent| {
            let dismissed = parent.dismissed();
            let follow = tokio::spawn(async move {
                dismissed.await;
                myself.stop(None);
            });
            (parent.children.token(), AbortOnDropHandle::new(follow))
        });
        Self { family, tie }
    }

    /// Stops the children. Returns what a reader of this turn should know.
    pub fn begin_to_end(&self) -> Vec<String> {
        let Family { parent, ending, .. } = &*self.family;
        ending.cancel();
        let as_child = parent.as_ref().is_some_and(|parent| parent.ending.is_cancelled());
        let as_child = as_child.then(|| "the turn that started this one has ended".into());
        as_child.into_iter().chain(self.about_children()).collect()
    }

    /// For when they are about to be stopped.
    pub fn about_children(&self) -> Option<String> {
        let count = self.family.children.len();
        (count > 0).then(|| format!("{count} delegated task(s) were still under way, and were cancelled"))
    }

    pub fn leave(&mut self) {
        self.tie = None;
    }
}

/// An actor that panics never begins to end.
impl Drop for Kin {
    fn drop(&mut self) {
        self.family.ending.cancel();
    }
}
