use std::sync::Arc;

use futures_util::future::BoxFuture;
use ractor::{ActorRef, RpcReplyPort};

use super::{family::Family, protocol::Delivery};
use crate::{
    adapters::{
        agents::launcher::Launcher,
        process::allocation::News,
        snapshots::{look::Look, turn::Opened},
    },
    domain::{
        error::Result,
        pairing::By,
        permission::{Policy, Verdict},
        queue::Claim,
        rounds::Check,
        settings::Settings,
        task::Task,
        turn::{self, Terms, Then},
    },
};

pub enum TaskMsg {
    /// The queue has room: start the agent.
    Go,
    Runner(News),
    /// The keeper's link has a report. The report itself stays on the link, since a stop discards
    /// the mailbox.
    Report,
    /// The first snapshot has read so many files, of so many.
    Saving(usize, usize),
    Opened(Result<Opened>),
    /// A step of the proof has ended, and the files have been looked at since.
    Looked(Box<Finished>, Result<Look>),
    /// A descendant has an open request.
    AskedBelow(Arc<Task>),
    /// A limit on time may have been reached.
    Wake,
    /// The budget's word on what all tasks have spent today.
    Spent(Result<f64>, Then),
    /// Whether the audit trail has the turn's start.
    Recorded(Result<()>),
    Answer(String, Verdict, By, RpcReplyPort<Result<()>>),
    /// Answered with the way it went, and the transcript's length after it.
    Message(String, RpcReplyPort<(Delivery, u64)>),
}

pub enum Finished {
    Agent,
    /// An error is why it could not be started.
    Check(Result<Check, String>),
    /// With the reviewer's task.
    Review(Result<Arc<Task>>),
}

/// Runs a review of a turn's work, with this prompt, to its end.
pub type Reviewer =
    Arc<dyn Fn(Arc<Task>, Arc<Family>, String) -> BoxFuture<'static, Result<Arc<Task>>> + Send + Sync>;

/// All that one turn needs. It holds the client's environment, so it is never stored.
pub struct TurnOrder {
    /// As the user wrote it.
    pub message: String,
    /// With the task's earlier ones, if its work is held to a standard.
    pub request: String,
    pub reviewer: Option<Reviewer>,
    pub launcher: Launcher,
    /// The runner's command, followed by this program.
    pub prefix: Option<Vec<String>>,
    pub policy: Policy,
    pub terms: Terms,
    pub claim: Claim,
    pub settings: Settings,

    pub by: By,
    pub family: Arc<Family>,
    pub notifies: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct TaskHandle(pub ActorRef<TaskMsg>);

impl TaskHandle {
    pub fn go(&self) {
        let _ = self.0.cast(TaskMsg::Go);
    }

    /// The stop signal overtakes the mailbox.
    pub fn cancel(&self) {
        self.0.stop(None);
    }

    pub async fn answer(&self, request: &str, verdict: Verdict, by: By) -> Result<()> {
        let answered = self.0.call(|reply| TaskMsg::Answer(request.into(), verdict, by, reply), None).await;
        answered.map_err(|_| turn::gone(request))?.success_or_else(|| turn::gone(request))?
    }

    /// `None` if the turn was ending, and did not take the message.
    pub async fn message(&self, text: &str) -> Option<(Delivery, u64)> {
        self.0.call(|reply| TaskMsg::Message(text.into(), reply), None).await.ok()?.success_or(()).ok()
    }
}
