use std::{path::Path, sync::Arc};

use ractor::RpcReplyPort;
use tokio::{sync::mpsc, task::JoinHandle};

use super::service::Service;
use crate::{
    adapters::{directories::Origin, settings, store::StateDir},
    domain::{environment::Environment, error::Result, settings::Settings},
};

pub enum AuditMsg {
    Append { log: Log, lines: Arc<str>, reply: RpcReplyPort<Result<()>> },
    Crash,
}

#[derive(Clone)]
pub struct Log {
    pub path: Arc<Path>,
    pub rotate_at: Option<u64>,
}

/// Where one client's events go: the state directory's log, and its own copy if it has one.
#[derive(Clone)]
pub struct Logs(Vec<Log>);

impl Logs {
    pub fn new(state: &StateDir, settings: &Settings, origin: Origin) -> Self {
        let main = Log { path: state.audit().into(), rotate_at: Some(settings.max_audit_bytes.get()) };
        let copy =
            settings.audit_log.as_ref().map(|path| origin.absolute(path)).filter(|path| **path != *main.path);
        Self([main].into_iter().chain(copy.map(|path| Log { path: path.into(), rotate_at: None })).collect())
    }

    /// For an event with no client whose settings count.
    pub fn of_daemon(state: &StateDir) -> Self {
        let settings = settings::load(state, &Environment::default()).unwrap_or_default();
        Self(vec![Log { path: state.audit().into(), rotate_at: Some(settings.max_audit_bytes.get()) }])
    }
}

pub type Audit = Service<AuditMsg>;

impl Audit {
    /// A log that fails does not keep the lines from the other.
    pub async fn append(&self, Logs(logs): &Logs, lines: &str) -> Result<()> {
        let (lines, mut outcome) = (Arc::<str>::from(lines), Ok(()));
        for log in logs {
            let appended =
                self.call(|reply| AuditMsg::Append { log: log.clone(), lines: lines.clone(), reply });
            outcome = outcome.and(appended.await.flatten());
        }
        outcome
    }

    /// For what has already happened, and cannot be refused any more.
    pub fn note(&self, logs: Logs, lines: String) -> JoinHandle<()> {
        let audit = self.clone();
        tokio::spawn(async move {
            if let Err(error) = audit.append(&logs, &lines).await {
                tracing::error!("{error}");
            }
        })
    }

    /// `started` is told whether the first entry was written.
    pub fn trail(
        &self,
        logs: Logs,
        first: String,
        started: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Trail {
        let (audit, (sender, mut unwritten)) = (self.clone(), mpsc::unbounded_channel::<String>());
        let writer = tokio::spawn(async move {
            started(audit.append(&logs, &first).await);
            let (mut outcome, mut batch) = (Ok(()), Vec::new());
            while unwritten.recv_many(&mut batch, usize::MAX).await > 0 {
                outcome = outcome.and(audit.append(&logs, &std::mem::take(&mut batch).concat()).await);
            }
            outcome
        });
        Trail { sender, writer }
    }
}

/// One turn's entries, written in order and across restarts, without the turn having to wait.
pub struct Trail {
    sender: mpsc::UnboundedSender<String>,
    writer: JoinHandle<Result<()>>,
}

impl Trail {
    pub fn add(&self, lines: String) {
        if !lines.is_empty() {
            let _ = self.sender.send(lines);
        }
    }

    /// Waits until every entry is written.
    pub async fn close(self) -> Result<()> {
        drop(self.sender);
        self.writer.await.unwrap_or(Ok(()))
    }
}
