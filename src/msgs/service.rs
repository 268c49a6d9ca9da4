use std::time::Duration;

use ractor::{ActorCell, ActorRef, Message, RpcReplyPort};
use tokio::sync::{oneshot, watch};

use crate::domain::error::{Error, Result};

/// Longer than any restart's backoff. An actor that is away for this long is not coming back.
const RESTART_PATIENCE: Duration = Duration::from_secs(5);

/// Whichever actor holds a role now. A plain reference would stay dead after a restart.
pub struct Service<M>(watch::Sender<Option<ActorRef<M>>>);

impl<M> Clone for Service<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M> Default for Service<M> {
    fn default() -> Self {
        Self(watch::Sender::new(None))
    }
}

impl<M: Message> Service<M> {
    pub fn install(&self, actor: ActorRef<M>) {
        self.0.send_replace(Some(actor));
    }

    pub fn cell(&self) -> Option<ActorCell> {
        self.0.borrow().as_ref().map(ActorRef::get_cell)
    }

    /// For a message that may be lost in a restart.
    pub(super) fn tell(&self, message: M) {
        self.0.borrow().as_ref().map(|actor| actor.cast(message));
    }

    /// Delivers to this actor or, if it is down, to its successor.
    pub(super) async fn send(&self, mut message: M) -> Result<()> {
        let mut current = self.0.subscribe();
        loop {
            if let Some(actor) = current.borrow_and_update().as_ref() {
                match actor.cast(message) {
                    Ok(()) => return Ok(()),
                    Err(ractor::MessagingErr::SendErr(returned)) => message = returned,
                    Err(_) => return Err(gone()),
                }
            }
            tokio::time::timeout(RESTART_PATIENCE, current.changed())
                .await
                .map_err(|_| gone())?
                .map_err(|_| gone())?;
        }
    }

    /// `None` if the actor failed before it replied.
    pub(super) async fn call_once<R>(&self, message: impl FnOnce(RpcReplyPort<R>) -> M) -> Result<Option<R>> {
        let (port, reply) = oneshot::channel();
        self.send(message(port.into())).await?;
        Ok(reply.await.ok())
    }

    /// Asks again after a restart, so the message must be safe to repeat.
    pub(super) async fn call<R>(&self, message: impl Fn(RpcReplyPort<R>) -> M) -> Result<R> {
        loop {
            if let Some(reply) = self.call_once(&message).await? {
                return Ok(reply);
            }
        }
    }
}

pub(super) fn gone() -> Error {
    Error::refused(
        "the daemon was stopping, or restarting a part of itself",
        "check the task list, then try again",
    )
}
