//! The one writer of task records, grants and trust.

use std::{collections::HashSet, mem, time::Duration};

use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::{
    adapters::store::{StateDir, catalog::Catalog, grants, records, trust},
    domain::{error::Result, permission::Grant, task::TaskId},
    msgs::persistence::{GrantChange, PersistenceMsg},
};

/// What a power cut can cost. No caller waits for a sync.
const SYNC_AFTER: Duration = Duration::from_secs(1);

pub struct PersistenceActor(pub StateDir);

impl Actor for PersistenceActor {
    type Msg = PersistenceMsg;
    /// The tasks that were written to since the last sync.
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
        let mut sync_soon = |task| {
            if unsynced.is_empty() {
                myself.send_after(SYNC_AFTER, || PersistenceMsg::Sync);
            }
            unsynced.insert(task);
        };
        match message {
            PersistenceMsg::Wrote(task) => sync_soon(task),
            PersistenceMsg::Save(task, reply) => {
                sync_soon(task.task_id);
                let _ = reply.send(records::save(&self.0, &task));
            }
            PersistenceMsg::Remove(tasks) => {
                tasks.into_iter().for_each(|task| records::remove(&self.0, task))
            }
            PersistenceMsg::ChangeGrants(change, reply) => drop(reply.send(self.change_grants(change))),
            PersistenceMsg::RecordTrust(decision, reply) => {
                drop(reply.send(trust::record(&self.0, decision)))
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
        if let Err(error) = Catalog::refresh_cache(&self.0) {
            tracing::warn!("{error}");
        }
        Ok(())
    }
}

impl PersistenceActor {
    fn change_grants(&self, change: GrantChange) -> Result<Vec<Grant>> {
        let is_dropped = |grant: &Grant| match &change {
            GrantChange::Add(new) => (&new.command, &new.repository) == (&grant.command, &grant.repository),
            GrantChange::Revoke { tool, command, repository } => {
                tool.eq_ignore_ascii_case(&grant.tool)
                    && command.as_ref().is_none_or(|command| *command == grant.command)
                    && repository.as_ref().is_none_or(|repository| *repository == grant.repository)
            }
        };
        let (dropped, mut kept): (Vec<_>, Vec<_>) = grants::load(&self.0)?.into_iter().partition(is_dropped);
        if let GrantChange::Add(grant) = change {
            kept.push(grant);
        }
        grants::save(&self.0, kept).map(|()| dropped)
    }
}
