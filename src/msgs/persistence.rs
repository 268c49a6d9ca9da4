use std::sync::Arc;

use ractor::RpcReplyPort;

use super::service::Service;
use crate::domain::{
    error::Result,
    task::{Task, TaskId},
};

pub enum PersistenceMsg {
    /// Answered once the record would survive `kill -9`.
    Save(Arc<Task>, RpcReplyPort<Result<()>>),
    Remove(Vec<TaskId>),
    /// Time to flush what was saved, so that it would survive a power cut too.
    Sync,
    Crash,
}

pub type Persistence = Service<PersistenceMsg>;

impl Persistence {
    pub async fn save(&self, task: &Arc<Task>) -> Result<()> {
        self.call(|reply| PersistenceMsg::Save(task.clone(), reply)).await?
    }

    pub async fn remove(&self, tasks: Vec<TaskId>) -> Result<()> {
        self.send(PersistenceMsg::Remove(tasks)).await
    }
}
