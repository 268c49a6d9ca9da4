//! The one writer of task records.

use std::{collections::HashSet, mem, time::Duration};

use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::{
    adapters::store::{StateDir, records},
    domain::task::TaskId,
    msgs::persistence::PersistenceMsg,
};

/// What a power cut can cost. No caller waits for a sync.
const SYNC_AFTER: Duration = Duration::from_secs(1);

pub struct PersistenceActor(pub StateDir);

impl Actor for PersistenceActor {
    type Msg = PersistenceMsg;
    /// The tasks that were saved since the last sync.
    type State = HashSet<TaskId>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(HashSet::new())
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        message: Self::Msg,
        unsynced: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            PersistenceMsg::Save(task, reply) => {
                if unsynced.is_empty() {
                    myself.send_after(SYNC_AFTER, || PersistenceMsg::Sync);
                }
                unsynced.insert(task.task_id);
                let _ = reply.send(records::save(&self.0, &task));
            }
            PersistenceMsg::Remove(tasks) => {
                tasks.into_iter().for_each(|task| records::remove(&self.0, task))
            }
            PersistenceMsg::Sync => {
                let (state, tasks) = (self.0.clone(), mem::take(unsynced));
                tokio::task::spawn_blocking(move || records::sync(&state, tasks));
            }
            PersistenceMsg::Crash => panic!("told to crash"),
        }
        Ok(())
    }

    async fn post_stop(
        &self,
        _: ActorRef<Self::Msg>,
        unsynced: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        records::sync(&self.0, unsynced.drain());
        Ok(())
    }
}
