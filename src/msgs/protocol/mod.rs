//! What every client and the daemon say to each other: one JSON value on each line.
//!
//! The client opens with a [`Hello`] and gets a [`Welcome`]. Then it sends [`Frame`]s, and gets a
//! [`Reply`] to each call, in any order. A stream is a [`Watch`] made again from the cursor of the
//! last, so a client is never sent more than it asked for.

mod collab;
mod reviews;
mod surveys;
mod terminals;
mod trust;
mod worktrees;

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use collab::*;
pub use reviews::*;
pub use surveys::*;
pub use terminals::{CloseTerminal, ListTerminals, PaintTerminal, SpawnTerminal, UseTerminal};
pub use trust::SetTrust;
pub use worktrees::*;

use super::{
    root::Role,
    terminal::{Painted, Shown},
};
use crate::{
    adapters::{directories::Origin, platform::Inheritance},
    domain::{
        changes::{history::Direction, report::Undone},
        collab::Seat,
        environment::Environment,
        error::{Error, Result},
        pairing,
        permission::{self, Grant, Verdict},
        race::Standings,
        select::{Filter, Listing, Selector},
        settings::Dollars,
        task::{Access, Task, TaskId},
        terminal::Terminal,
        transcript::{Page, Window},
        trust::Trust,
    },
};

/// Both sides must have the same. Raise the number with any change to what is sent.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+14");

/// This and [`Welcome`] keep their shape in every version, so that versions can tell each other apart.
#[derive(Serialize, Deserialize)]
pub struct Hello<C> {
    pub version: String,
    pub caller: C,
}

#[derive(Serialize, Deserialize)]
pub enum Welcome {
    Ready,
    /// A daemon of another version that had no work is making way.
    Retiring,
    /// A daemon of another version is busy.
    OtherVersion {
        version: String,
    },
    /// It has no room for another client.
    Refused(Error),
}

/// Who asks. Work runs as this client would have run it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Caller {
    pub front: Front,
    pub cwd: PathBuf,
    pub environment: Environment,
    pub inheritance: Inheritance,
}

impl Caller {
    pub fn origin(&self) -> Origin<'_> {
        Origin { cwd: &self.cwd, environment: &self.environment }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Front {
    Shell,
    Mcp,
    /// A person in the viewer, who may do what they could in the shell that started it.
    Web,
}

#[derive(Serialize, Deserialize)]
pub enum Frame {
    Call(u64, Box<Request>),
    /// The client no longer waits for this reply.
    Abandon(u64),
}

#[derive(Serialize, Deserialize)]
pub struct Reply<T> {
    pub id: u64,
    pub outcome: Result<T>,
}

/// A request, and the type of its reply.
pub trait Call: Into<Request> {
    type Reply: Serialize + DeserializeOwned;
}

macro_rules! calls {
    ($($call:ident => $reply:ty,)*) => {
        #[derive(Serialize, Deserialize)]
        #[allow(clippy::large_enum_variant, reason = "a request is boxed whole")]
        pub enum Request {
            $($call($call),)*
        }
        $(
            impl From<$call> for Request {
                fn from(call: $call) -> Self {
                    Self::$call(call)
                }
            }
            impl Call for $call {
                type Reply = $reply;
            }
        )*
    };
}

calls! {
    Prompt => Prompted,
    StartReview => Option<Prompted>,
    StartRace => Standings,
    WatchRace => Standings,
    Answer => Answered,
    AddGrant => Grant,
    RevokeGrants => Vec<Grant>,
    SetTrust => Trust,
    Watch => Watched,
    Undo => (TaskId, Undone),
    MergeWork => Merged,
    DiscardWork => Discarded,
    Collab => Collaborated,
    FillRole => RoleFilled,
    List => Listing,
    Cancel => Arc<Task>,
    SpawnTerminal => Shown,
    UseTerminal => Shown,
    ListTerminals => Vec<Terminal>,
    PaintTerminal => Painted,
    CloseTerminal => Shown,
    Admit => pairing::Standing,
    ChangePairing => (),
    SurveyTasks => TaskChanges,
    SurveyTree => Machinery,
    Shutdown => (),
    Crash => (),
}

/// Starts a turn, or sends a message to the one under way.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Prompt {
    pub text: String,
    pub conversation: Conversation,
    pub agent: Option<String>,
    pub cwd: Option<PathBuf>,
    /// In a new git worktree, and so as a new conversation.
    pub isolate: bool,
    pub add_dirs: Vec<PathBuf>,
    pub name: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub allowed_tools: Vec<String>,
    pub extra_args: Vec<String>,
    pub access: Option<Access>,
    pub plan_only: bool,
    /// Command prefixes that are granted for this turn.
    pub allow: Vec<String>,
    pub presence: Presence,
    pub budget: Option<Dollars>,
    pub max_cost_usd: Option<Dollars>,
    pub max_tokens: Option<u64>,
    pub waits_for_limit: bool,
    pub keep_running: bool,
    /// Left out, these four stay as the task has them. A blank one is taken away.
    pub runner: Option<String>,
    pub verify: Option<String>,
    pub reviewer: Option<String>,
    pub max_rounds: Option<u32>,
    /// Only the daemon sets it.
    #[serde(skip)]
    pub collab: Option<Seat>,
}

/// Who stays with a turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Presence {
    /// A script waits, and cannot answer requests.
    #[default]
    Script,
    /// A person or a model waits, and can.
    Attended,
    /// Nobody waits, so the desktop is told when the turn ends or needs an answer.
    Background,
}

impl Presence {
    pub fn of(is_in_background: bool, has_keyboard: bool) -> Self {
        match (is_in_background, has_keyboard) {
            (true, _) => Self::Background,
            (false, true) => Self::Attended,
            (false, false) => Self::Script,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Prompted {
    pub task: Arc<Task>,
    pub delivery: Delivery,
    /// The first line of the transcript after the message.
    pub next_line: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    /// The message began a turn.
    Started,
    Steered,
    Queued,
}

impl Delivery {
    pub fn describe(self) -> Option<&'static str> {
        match self {
            Self::Started => None,
            Self::Steered => Some("steered: the message has joined the turn under way"),
            Self::Queued => Some("queued: the agent gets the message when it has finished its present work"),
        }
    }
}

/// Answers a task's open request.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub task: Selector,
    /// Only if this is still the open one.
    pub request: Option<String>,
    pub verdict: Verdict,
    /// Grant the command's prefix too.
    pub always: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answered {
    pub task: Arc<Task>,
    pub request: permission::Request,
    pub grant: Option<Grant>,
}

/// Grants a command prefix in a directory's repository.
#[derive(Debug, Serialize, Deserialize)]
pub struct AddGrant {
    pub command: String,
    pub directory: PathBuf,
}

/// What is left out matches every grant.
#[derive(Debug, Serialize, Deserialize)]
pub struct RevokeGrants {
    pub tool: String,
    pub command: Option<String>,
    pub directory: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Conversation {
    #[default]
    New,
    /// The directory's last one with this agent if that can go on, and else a new one.
    Latest,
    Of(Selector),
}

/// Reads a task, once there is something to say.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Watch {
    pub task: Selector,
    pub window: Option<Window>,
    /// Return on new output in the window, and not only when the turn ends.
    pub wakes_on_output: bool,
    /// Return as soon as `Task::situation` is anything else. Without it, an open request ends the wait.
    pub seen: Option<String>,
    pub limit: Option<Duration>,
}

impl Watch {
    pub fn now(task: Selector, window: Option<Window>) -> Self {
        Self { limit: Some(Duration::ZERO), ..Self::until_end(task, window) }
    }

    pub fn until_end(task: Selector, window: Option<Window>) -> Self {
        Self { task, window, wakes_on_output: false, seen: None, limit: None }
    }

    pub fn until_output(task: Selector, window: Window) -> Self {
        Self { wakes_on_output: true, ..Self::until_end(task, Some(window)) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Watched {
    pub task: Arc<Task>,
    pub page: Page,
}

impl Watched {
    /// The turn is over, and this page reaches the end of its output.
    pub fn is_last(&self) -> bool {
        !self.task.is_live() && self.page.to_line >= self.page.total_lines
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct List {
    pub filter: Filter,
    /// Wait until some task has changed since the listing with this revision.
    pub after_revision: Option<u64>,
}

/// Stops a turn, and is answered once nothing of it is left.
#[derive(Debug, Serialize, Deserialize)]
pub struct Cancel {
    pub task: Selector,
    /// Only if this is still the `Task::run` under way.
    pub turn: Option<u32>,
}

/// Asks only whether the caller may.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Admit {
    ToCall,
    /// While this connection lasts, the caller's descendants pass as it does.
    ToSponsor,
    /// To do by itself what no worker may.
    ToTakeCharge,
}

#[derive(Serialize, Deserialize)]
pub struct ChangePairing(pub pairing::Change);

#[derive(Serialize, Deserialize)]
pub struct Shutdown;

/// Makes an actor panic. Only a debug build obeys.
#[derive(Serialize, Deserialize)]
pub struct Crash(pub Role);

pub fn line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Undo {
    pub task: Selector,
    pub direction: Direction,
    /// As the user gave them. None means all.
    pub paths: Vec<std::ffi::OsString>,
    pub force: bool,
    pub dry_run: bool,
}
