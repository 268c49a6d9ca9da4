use std::{path::PathBuf, sync::Arc};

use ractor::RpcReplyPort;

use super::service::Service;
use crate::domain::{
    error::Result,
    permission::Grant,
    task::{Task, TaskId},
    trust::Trust,
};

pub enum PersistenceMsg {
    /// Answered once the record would survive `kill -9`.
    Save(Arc<Task>, RpcReplyPort<Result<()>>),
    /// This task's transcript has grown.
    Wrote(TaskId),
    Remove(Vec<TaskId>),
    /// Answered with the grants that it removed.
    ChangeGrants(GrantChange, RpcReplyPort<Result<Vec<Grant>>>),
    RecordTrust(Trust, RpcReplyPort<Result<()>>),
    /// Time to flush what was saved, so that it would survive a power cut too.
    Sync,
    Crash,
}

#[derive(Clone)]
pub enum GrantChange {
    Add(Grant),
    /// What is left out matches every grant.
    Revoke {
        tool: String,
        command: Option<String>,
        repository: Option<PathBuf>,
    },
}

pub type Persistence = Service<PersistenceMsg>;

impl Persistence {
    pub async fn save(&self, task: &Arc<Task>) -> Result<()> {
        self.call(|reply| PersistenceMsg::Save(task.clone(), reply)).await?
    }

    pub async fn change_grants(&self, change: GrantChange) -> Result<Vec<Grant>> {
        self.call(|reply| PersistenceMsg::ChangeGrants(change.clone(), reply)).await?
    }

    pub async fn record_trust(&self, decision: &Trust) -> Result<()> {
        self.call(|reply| PersistenceMsg::RecordTrust(decision.clone(), reply)).await?
    }

    pub fn wrote(&self, task: TaskId) {
        self.tell(PersistenceMsg::Wrote(task));
    }

    pub async fn remove(&self, tasks: Vec<TaskId>) -> Result<()> {
        self.send(PersistenceMsg::Remove(tasks)).await
    }
}
