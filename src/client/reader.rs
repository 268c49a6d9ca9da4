use std::sync::Arc;

use tokio::sync::OnceCell;

use super::Client;
use crate::{
    adapters::store::{
        catalog::Catalog,
        feed::{Feed, Follower},
        records,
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
    /// It holds `None` once a daemon has been found.
    stored: OnceCell<Option<Catalog>>,
}

impl<'a> Reader<'a> {
    pub async fn open(client: &'a Client) -> Result<Self> {
        Ok(Self { client, stored: OnceCell::new_with(client.has_daemon().await?.then_some(None)) })
    }

    pub async fn list(&self, filter: Filter) -> Result<Listing> {
        match self.stored().await? {
            Some(stored) => Ok(stored.list(&filter)),
            None => self.client.call(List { filter, after_revision: None }).await,
        }
    }

    pub async fn watch(&self, call: Watch) -> Result<Watched> {
        match self.finished(&call.task).await? {
            Some(task) => {
                Ok(Watched { page: Feed::stored_page(&self.client.state, task.task_id, call.window)?, task })
            }
            None => self.client.call(call).await,
        }
    }

    pub fn follow(&self, task: TaskId, line: u64) -> Result<Follower> {
        Follower::open(&self.client.state, task, line)
    }

    pub async fn find(&self, task: Selector) -> Result<Arc<Task>> {
        Ok(self.watch(Watch::now(task, None)).await?.task)
    }

    /// `None` if it is for a daemon to say.
    async fn finished(&self, selector: &Selector) -> Result<Option<Arc<Task>>> {
        // An id names its file, so the other tasks need no look.
        if let (Selector::Id(id), false) = (selector, self.stored.initialized())
            && let Ok(task) = records::read(&self.client.state, *id)
            && !task.has_processes()
        {
            return Ok(Some(task.into()));
        }
        let task = self.stored().await?.map(|stored| stored.find(selector)).transpose()?;
        // If it has processes now, a daemon has taken it up since the catalog was loaded.
        Ok(task.filter(|task| !task.has_processes()))
    }

    async fn stored(&self) -> Result<Option<&Catalog>> {
        let load = async || {
            let mut stored = Catalog::load(&self.client.state)?;
            let orphaned = stored.with_processes();
            if !orphaned.is_empty() && self.client.has_daemon().await? {
                // One started while we read, so these turns may be its own.
                return Ok(None);
            }
            for task in orphaned {
                stored.insert(records::without_daemon(&self.client.state, &task).into());
            }
            Ok(Some(stored))
        };
        self.stored.get_or_try_init(load).await.map(Option::as_ref)
    }
}
