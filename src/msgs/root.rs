use ractor::{ActorRef, RpcReplyPort};
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;

use super::{
    Services, audit::AuditMsg, budget::BudgetMsg, persistence::PersistenceMsg, registry::RegistryMsg,
    service::gone,
};
use crate::domain::error::Result;

pub enum RootMsg {
    Connected(UnixStream),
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

#[derive(Clone)]
pub struct Root(pub ActorRef<RootMsg>);

impl Root {
    pub fn connected(&self, client: UnixStream) {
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
