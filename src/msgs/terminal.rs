use std::time::Duration;

use ractor::{ActorRef, RpcReplyPort};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::{
    adapters::{
        process::Launch,
        screen::{Archive, Finder, Picture},
    },
    domain::{
        error::{Error, Result},
        screen::{Excerpt, Hits, Size, Span, View},
        terminal::{Input, Reason, Terminal, Wait},
    },
};

pub enum TerminalMsg {
    /// Parked until the wait is over; the mailbox keeps moving meanwhile.
    Use(Box<Usage>, RpcReplyPort<Result<Sight>>),
    Describe(RpcReplyPort<Terminal>),
    /// Parked until the screen is no longer as it was at this version.
    Paint(Option<u64>, Option<Size>, RpcReplyPort<Painted>),
    /// Ends the program. The last sight comes once nothing of it is left.
    Close(RpcReplyPort<Result<Sight>>),
    /// There is output, room for input, a report from the keeper, or it is time to look again.
    Poke,
}

pub struct TerminalOrder {
    pub command: String,
    pub launch: Launch,
    pub size: Size,
    pub history_bytes: u64,
    pub most_terminals: usize,
    /// The connection that it ends with.
    pub owner: Option<CancellationToken>,
}

pub struct Usage {
    pub resize: Option<Size>,
    pub input: Option<Input>,
    pub wait: Wait,
    /// For a wait on a pattern.
    pub finder: Option<Finder>,
    pub wants_archive: bool,
    pub wants_picture: bool,
}

/// With the snapshots from which slow answers are made, away from the actor.
pub struct Sight {
    pub shown: Shown,
    pub archive: Option<Archive>,
    pub picture: Option<Picture>,
}

/// Every outcome carries the screen, so the caller need not ask again to learn why.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shown {
    pub terminal: Terminal,
    pub view: View,
    /// Lines that have left the top since the last input.
    pub scrolled_since_input: u64,
    pub reason: Reason,
    pub matched: Option<String>,
    pub elapsed: Duration,
    /// Input was given, but the program had already ended.
    pub is_input_refused: bool,
    pub excerpt: Option<Excerpt>,
    pub hits: Option<Hits>,
    pub png_base64: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Painted {
    pub version: u64,
    /// Escape sequences of our own making. None of the program's reach a person's terminal.
    pub paint: String,
    /// In place of those, for a page.
    pub rows: Vec<Vec<Span>>,
    pub terminal: Terminal,
}

#[derive(Clone)]
pub struct TerminalHandle(pub ActorRef<TerminalMsg>);

impl TerminalHandle {
    pub async fn operate(&self, usage: Usage) -> Result<Sight> {
        self.call(|reply| TerminalMsg::Use(usage.into(), reply)).await?
    }

    pub async fn describe(&self) -> Result<Terminal> {
        self.call(TerminalMsg::Describe).await
    }

    pub async fn paint(&self, after: Option<u64>, within: Option<Size>) -> Result<Painted> {
        self.call(|reply| TerminalMsg::Paint(after, within, reply)).await
    }

    pub async fn close(&self) -> Result<Sight> {
        let last = self.call(TerminalMsg::Close).await?;
        let _ = self.0.stop_and_wait(None, None).await;
        last
    }

    async fn call<R: Send + 'static>(
        &self,
        message: impl FnOnce(RpcReplyPort<R>) -> TerminalMsg,
    ) -> Result<R> {
        let closed = || Error::refused("the terminal has been closed", "spawn another");
        self.0.call(message, None).await.map_err(|_| closed())?.success_or_else(closed)
    }
}
