//! The clients whose descendants pass as they do. A watcher is one, for the sake of its MCP child.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak, atomic::AtomicBool},
};

use super::protocol::Caller;
use crate::adapters::process::peer::Peer;

/// One connection's client.
pub struct Visitor {
    pub caller: Caller,
    pub peer: Peer,
    pub launcher: OnceLock<String>,
    pub was_rejected: AtomicBool,
}

impl Visitor {
    pub fn launcher(&self) -> &str {
        self.launcher.get_or_init(|| self.peer.launcher())
    }
}

/// By pid. An entry lapses with its connection.
#[derive(Clone, Default)]
pub struct Sponsors(Arc<Mutex<HashMap<u32, Weak<Visitor>>>>);

impl Sponsors {
    fn table(&self) -> MutexGuard<'_, HashMap<u32, Weak<Visitor>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, visitor: &Arc<Visitor>) {
        let mut table = self.table();
        table.retain(|_, sponsor| sponsor.strong_count() > 0);
        table.extend(visitor.peer.pid.map(|pid| (pid, Arc::downgrade(visitor))));
    }

    pub fn of(&self, peer: &Peer) -> Option<Arc<Visitor>> {
        let table = self.table();
        peer.ancestors.iter().find_map(|pid| table.get(pid)?.upgrade())
    }
}
