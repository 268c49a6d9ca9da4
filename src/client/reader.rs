use std::sync::Arc;

use super::Client;
use crate::{
    adapters::store::{
        feed::{Feed, Follower},
        records::{self, Records},
    },
    domain::{
        error::Result,
        select::{Filter, Listing, Selector},
        task::{Task, TaskId},
    },
    msgs::protocol::{List, Watch, Watched},
};

/// Reads tasks through the daemon if there is one, and from the disk if not.
pub struct Reader<'a> {
    client: &'a Client,
    stored: Option<Records>,
}

impl<'a> Reader<'a> {
    pub async fn open(client: &'a Client) -> Result<Self> {
        if client.has_daemon().await? {
            return Ok(Self { client, stored: None });
        }
        let mut stored = records::load(&client.state)?;
        if stored.tasks.values().any(|task| task.has_processes()) && client.has_daemon().await? {
            // One started while we read, so these turns may be its own.
            return Ok(Self { client, stored: None });
        }
        for task in stored.tasks.values_mut().filter(|task| task.has_processes()) {
            *task = Arc::new(records::without_daemon(&client.state, task));
        }
        Ok(Self { client, stored: Some(stored) })
    }

    pub async fn list(&self, filter: Filter) -> Result<Listing> {
        match &self.stored {
            Some(stored) => {
                Ok(Listing { warnings: stored.unreadable.clone(), ..filter.apply(stored.tasks.values()) })
            }
            None => self.client.call(List { filter, after_revision: None }).await,
        }
    }

    pub async fn watch(&self, call: Watch) -> Result<Watched> {
        let Some(stored) = &self.stored else { return self.client.call(call).await };
        let task = call.task.pick(stored.tasks.values())?.clone();
        Ok(Watched { page: Feed::stored_page(&self.client.state, task.task_id, call.window)?, task })
    }

    pub fn follow(&self, task: TaskId, line: u64) -> Result<Follower> {
        Follower::open(&self.client.state, task, line)
    }

    pub async fn find(&self, task: Selector) -> Result<Arc<Task>> {
        Ok(self.watch(Watch::now(task, None)).await?.task)
    }
}
