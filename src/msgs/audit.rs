use std::{path::Path, sync::Arc};

use ractor::RpcReplyPort;
use tokio::{sync::mpsc, task::JoinHandle};

use super::service::Service;
use crate::domain::error::Result;

pub enum AuditMsg {
    Append { path: Arc<Path>, lines: String, reply: RpcReplyPort<Result<()>> },
    Crash,
}

pub type Audit = Service<AuditMsg>;

impl Audit {
    pub async fn append(&self, path: &Arc<Path>, lines: &str) -> Result<()> {
        self.call(|reply| AuditMsg::Append { path: path.clone(), lines: lines.into(), reply }).await?
    }

    pub fn trail(&self, path: Arc<Path>) -> Trail {
        let (audit, (sender, mut unwritten)) = (self.clone(), mpsc::unbounded_channel::<String>());
        let writer = tokio::spawn(async move {
            let mut outcome = Ok(());
            while let Some(lines) = unwritten.recv().await {
                outcome = outcome.and(audit.append(&path, &lines).await);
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
