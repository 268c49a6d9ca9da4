//! What any agent can tell us, in words common to all of them.

use serde::{Deserialize, Serialize};

use super::{
    error::Error,
    task::{Denial, Process},
    usage::Usage,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Session(String),
    /// The agent no longer has the conversation that it was asked to resume.
    SessionLost,
    Model(String),
    /// The turn's usage so far, and the agent's running totals if it keeps them.
    Usage {
        turn: Usage,
        totals: Option<Usage>,
    },
    /// The agent is blocked until this is answered.
    Asked(Ask),
    /// The agent refused itself an action. `call` tells repeats of one denial apart.
    Denied {
        call: Option<String>,
        denial: Denial,
    },
    Warning(String),
    /// Going on is pointless, though the agent would try.
    Hopeless(Error),
    Finished(Outcome),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ask {
    /// The agent's own name for the request.
    pub key: String,
    /// The tool call that it is about.
    pub call: Option<String>,
    pub tool: String,
    pub detail: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Allow,
    Deny(String),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    pub answer: Option<String>,
    pub failure: Option<Error>,
}

/// How an agent's process, and all that it started, came to an end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub exit: Exit,
    /// Still running after the agent had gone, and ended by us.
    pub ended: Vec<Process>,
    /// Beyond our power to end.
    pub survivors: Vec<Process>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// It had to be signalled by its keeper.
    Stopped,
    NotStarted(String),
    /// Its keeper died or froze.
    KeeperLost,
}

impl From<Exit> for Ending {
    fn from(exit: Exit) -> Self {
        Self { exit, ended: Vec::new(), survivors: Vec::new() }
    }
}
