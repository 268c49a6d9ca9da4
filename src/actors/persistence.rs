//! The one writer of task records, grants and trust.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
    time::Duration,
};

use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::{
    adapters::store::{StateDir, catalog::Catalog, grants, records, trust},
    domain::{
        error::Result,
        permission::Grant,
        task::{Task, TaskId},
    },
    msgs::persistence::{GrantChange, PersistenceMsg},
};

/// What a power cut can cost. No caller waits for a sync.
const SYNC_AFTER: Duration = Duration::from_secs(1);

pub struct PersistenceActor(pub StateDir);

#[derive(Default)]
pub struct Backlog {
    /// The tasks that were written to since the last sync.
    unsynced: HashSet<TaskId>,
    /// Ends of turns that the disk had no room for. Each sync tries them again.
    unsaved: HashMap<TaskId, Arc<Task>>,
}

impl Actor for PersistenceActor {
    type Msg = PersistenceMsg;
    type State = Backlog;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Result<Backlog, ActorProcessingErr> {
        Ok(Backlog::default())
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        message: Self::Msg,
        backlog: &mut Backlog,
    ) -> Result<(), ActorProcessingErr> {
        let mut sync_soon = |task| {
            if backlog.unsynced.is_empty() {
                myself.send_after(SYNC_AFTER, || PersistenceMsg::Sync);
            }
            backlog.unsynced.insert(task);
        };
        match message {
            PersistenceMsg::Wrote(task) => sync_soon(task),
            PersistenceMsg::Save(task, reply) => {
                sync_soon(task.task_id);
                let saved = records::save(&self.0, &task);
                if saved.is_ok() {
                    backlog.unsaved.remove(&task.task_id);
                } else if !task.is_live() {
                    backlog.unsaved.insert(task.task_id, task);
                }
                let _ = reply.send(saved);
            }
            PersistenceMsg::Remove(tasks) => {
                for task in tasks {
                    backlog.unsaved.remove(&task);
                    records::remove(&self.0, task);
                }
            }
            PersistenceMsg::ChangeGrants(change, reply) => drop(reply.send(self.change_grants(change))),
            PersistenceMsg::RecordTrust(decision, reply) => {
                drop(reply.send(trust::record(&self.0, decision)))
            }
            PersistenceMsg::Sync => {
                let (state, tasks) = (self.0.clone(), self.catch_up(backlog));
                tokio::task::spawn_blocking(move || records::sync(&state, tasks));
                // Nothing tells when a disk has room again.
                if let Some(&task) = backlog.unsaved.keys().next() {
                    let _ = myself.cast(PersistenceMsg::Wrote(task));
                }
            }
            PersistenceMsg::Crash => panic!("told to crash"),
        }
        Ok(())
    }

    async fn post_stop(
        &self,
        _: ActorRef<Self::Msg>,
        backlog: &mut Backlog,
    ) -> Result<(), ActorProcessingErr> {
        records::sync(&self.0, self.catch_up(backlog));
        if let Err(error) = Catalog::refresh_cache(&self.0) {
            tracing::warn!("{error}");
        }
        Ok(())
    }
}

impl PersistenceActor {
    /// Returns the tasks to sync.
    fn catch_up(&self, Backlog { unsynced, unsaved }: &mut Backlog) -> HashSet<TaskId> {
        unsynced.extend(unsaved.extract_if(|_, task| records::save(&self.0, task).is_ok()).map(|(id, _)| id));
        mem::take(unsynced)
    }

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
