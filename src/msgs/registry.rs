use std::sync::Arc;

use ractor::RpcReplyPort;
use tokio::sync::watch;

use super::{
    family::Family,
    service::{Service, gone},
    task::{TaskHandle, TurnOrder},
    terminal::{TerminalHandle, TerminalOrder},
};
use crate::{
    adapters::{process::link::Link, store::feed::Feed},
    domain::{
        error::Result,
        select::{Filter, Listing, Selector},
        task::{Process, Task, TaskId},
    },
};

pub enum RegistryMsg {
    /// Answered once the turn is on record. A task with no turns yet is given its id.
    Admit(Box<Task>, Box<TurnOrder>, RpcReplyPort<Result<Arc<Task>>>),
    Find(Selector, RpcReplyPort<Result<Found>>),
    /// Parked until the revision differs from the one given, if one is.
    List(Filter, Option<u64>, RpcReplyPort<Listing>),
    /// A task's actor has changed its draft of the record.
    Changed(TaskId),
    Saved(Arc<Task>, Result<()>),
    /// For an isolated task that is not running.
    Reserve(Selector, RpcReplyPort<Result<Reservation>>),
    /// The holder of a reservation has saved this record.
    Amended(Arc<Task>),
    /// The worktree of an old task has been looked at.
    Pruned {
        reservation: Reservation,
        was_removed: bool,
    },
    /// A turn hands over the keeper of what it has left running.
    Spare(TaskId, Link, Vec<Process>),
    /// What the keeper with this pid still holds.
    StillSpared(u32, Vec<Process>),
    EndSpared(TaskId),
    OpenTerminal(Box<TerminalOrder>, RpcReplyPort<Result<TerminalHandle>>),
    FindTerminal(String, RpcReplyPort<Result<TerminalHandle>>),
    ListTerminals(RpcReplyPort<Vec<TerminalHandle>>),
    Crash,
}

/// While it is held, no turn of the task starts, and nobody else merges or removes its worktree.
pub struct Reservation {
    pub task: Arc<Task>,
    pub holder: Arc<()>,
}

pub struct Found {
    pub task: Arc<Task>,
    pub live: Option<Live>,
}

/// A turn under way.
#[derive(Clone)]
pub struct Live {
    /// Changes only once the change is saved. It closes after the last one.
    pub record: watch::Receiver<Arc<Task>>,
    pub feed: Feed,
    pub actor: TaskHandle,
    pub family: Arc<Family>,
}

pub type Registry = Service<RegistryMsg>;

impl Registry {
    pub async fn admit(&self, task: Task, order: TurnOrder) -> Result<Arc<Task>> {
        // Never asked twice: a turn costs money.
        self.call_once(|reply| RegistryMsg::Admit(task.into(), order.into(), reply))
            .await?
            .ok_or_else(gone)?
    }

    pub async fn find(&self, selector: &Selector) -> Result<Found> {
        self.call(|reply| RegistryMsg::Find(selector.clone(), reply)).await?
    }

    pub async fn reserve(&self, selector: &Selector) -> Result<Reservation> {
        self.call(|reply| RegistryMsg::Reserve(selector.clone(), reply)).await?
    }

    pub async fn amended(&self, task: Arc<Task>) -> Result<()> {
        self.send(RegistryMsg::Amended(task)).await
    }

    pub async fn end_spared(&self, task: TaskId) -> Result<()> {
        self.send(RegistryMsg::EndSpared(task)).await
    }

    pub async fn open_terminal(&self, order: TerminalOrder) -> Result<TerminalHandle> {
        self.call_once(|reply| RegistryMsg::OpenTerminal(order.into(), reply)).await?.ok_or_else(gone)?
    }

    pub async fn terminal(&self, id: &str) -> Result<TerminalHandle> {
        self.call(|reply| RegistryMsg::FindTerminal(id.into(), reply)).await?
    }

    pub async fn terminals(&self) -> Result<Vec<TerminalHandle>> {
        self.call(RegistryMsg::ListTerminals).await
    }

    pub async fn list(&self, filter: &Filter, after_revision: Option<u64>) -> Result<Listing> {
        self.call(|reply| RegistryMsg::List(filter.clone(), after_revision, reply)).await
    }
}
