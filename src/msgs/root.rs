use std::sync::Arc;

use ractor::{ActorRef, RpcReplyPort};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{
    Services, audit::AuditMsg, budget::BudgetMsg, persistence::PersistenceMsg, registry::RegistryMsg,
    service::gone,
};
use crate::{
    adapters::platform::Stream,
    domain::{error::Result, task::Task, terminal::Terminal, text},
};

pub enum RootMsg {
    Connected(Stream),
    /// Whether there is any turn, terminal or kept process.
    Busy(bool),
    /// Work that goes on without its client has begun, or ended.
    Errand(bool),
    /// A failed child's backoff is over.
    Restart(Role),
    /// The wait that began at this count of changes is over.
    IdleOver(u64),
    Describe(RpcReplyPort<Tree>),
}

/// The children that are restarted when they fail, in the order in which they start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Persistence,
    Audit,
    Budget,
    Registry,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Persistence, Self::Audit, Self::Budget, Self::Registry];

    /// Makes the actor panic, to prove that it comes back.
    pub async fn crash(self, services: &Services) -> Result<()> {
        match self {
            Self::Persistence => services.persistence.send(PersistenceMsg::Crash).await,
            Self::Audit => services.audit.send(AuditMsg::Crash).await,
            Self::Budget => services.budget.send(BudgetMsg::Crash).await,
            Self::Registry => services.registry.send(RegistryMsg::Crash).await,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tree {
    pub clients: usize,
    /// A turn, a terminal or a kept process would end with the daemon.
    pub is_busy: bool,
    pub restarts: std::collections::BTreeMap<Role, u32>,
}

/// One line of the tree, as people are shown it.
#[derive(Serialize)]
pub struct Branch {
    pub depth: usize,
    pub name: String,
    pub detail: String,
    /// `None` for one that is never restarted.
    pub restarts: Option<u32>,
}

impl Tree {
    pub fn outline<'a>(
        &self,
        tasks: impl Iterator<Item = &'a Arc<Task>>,
        terminals: &[Terminal],
    ) -> Vec<Branch> {
        let branch = |depth, name: &str, detail: &str, restarts| Branch {
            depth,
            name: name.into(),
            detail: text::headline(detail, 120),
            restarts,
        };
        let service = |role| {
            let (name, job) = match role {
                Role::Persistence => ("persistence", "writes records, grants and trust"),
                Role::Audit => ("audit", "writes the audit trail"),
                Role::Budget => ("budget", "keeps the day's ledger"),
                Role::Registry => ("registry", "admits and queues work"),
            };
            branch(1, name, job, self.restarts.get(&role).copied())
        };
        let tasks = tasks.filter(|task| task.is_live()).map(|task| {
            branch(2, &task.task_id.to_string(), &format!("{}, {}", task.agent, task.state()), None)
        });
        let terminals = terminals.iter().map(|terminal| {
            branch(2, &terminal.id, &format!("{}: {}", terminal.state(), terminal.command), None)
        });
        let sessions = branch(1, "sessions", &format!("{} connected", self.clients), None);
        [branch(0, "root", "", None)]
            .into_iter()
            .chain(Role::ALL.map(service))
            .chain(tasks)
            .chain(terminals)
            .chain([sessions])
            .collect()
    }
}

/// Counts the changes to terminals and to the tree, for viewers to wait on.
#[derive(Clone, Default)]
pub struct Stirs(watch::Sender<u64>);

impl Stirs {
    pub fn stir(&self) {
        self.0.send_modify(|count| *count += 1);
    }

    pub fn subscribe(&self) -> watch::Receiver<u64> {
        self.0.subscribe()
    }
}

#[derive(Clone)]
pub struct Root(pub ActorRef<RootMsg>);

impl Root {
    pub fn connected(&self, client: Stream) {
        let _ = self.0.cast(RootMsg::Connected(client));
    }

    pub fn busy(&self, is_busy: bool) {
        let _ = self.0.cast(RootMsg::Busy(is_busy));
    }

    /// Keeps the daemon up until it is dropped.
    pub fn errand(&self) -> Errand {
        let _ = self.0.cast(RootMsg::Errand(true));
        Errand(self.clone())
    }

    pub async fn describe(&self) -> Result<Tree> {
        self.0.call(RootMsg::Describe, None).await.map_err(|_| gone())?.success_or(gone())
    }

    pub fn stop(&self, reason: &str) {
        self.0.stop(Some(reason.into()));
    }
}

pub struct Errand(Root);

impl Drop for Errand {
    fn drop(&mut self) {
        let _ = self.0.0.cast(RootMsg::Errand(false));
    }
}
