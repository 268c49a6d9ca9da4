//! What any agent can tell us, in words common to all of them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    error::Error,
    permission::Ask,
    task::{Denial, Process},
    usage::Usage,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Session(String),
    /// The agent no longer has the conversation that it was asked to resume.
    SessionLost,
    Model(String),
    /// What this process has used so far, and the session's running totals if the agent keeps them.
    Usage {
        turn: Usage,
        totals: Option<Usage>,
    },
    /// The agent makes no further model call until it is told to proceed.
    Checkpoint,
    /// The agent stopped itself at the budget that it was given.
    OverBudget,
    Asked(Ask),
    /// The agent no longer waits for the request with this key.
    Withdrawn(String),
    /// The agent refused itself an action. `call` tells repeats of one denial apart.
    Denied {
        call: Option<String>,
        denial: Denial,
    },
    /// A steering message came too late for the agent to take it.
    Undelivered(String),
    Warning(String),
    /// Going on is pointless, though the agent would try.
    Hopeless(Error),
    Finished(Outcome),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    pub answer: Option<String>,
    pub failure: Option<Error>,
    /// The failure is a usage limit that ends then.
    pub resets_at: Option<Timestamp>,
    /// The failure suggests that the agent's protocol has changed.
    pub is_drift: bool,
}

impl Outcome {
    pub fn answered(answer: Option<String>) -> Self {
        Self { answer, ..Self::default() }
    }

    pub fn failed(failure: Error) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }

    pub fn drifted(agents_words: &str) -> Self {
        let message = format!("the agent did not follow its protocol: {agents_words}");
        Self {
            is_drift: true,
            ..Self::failed(Error::refused(
                message,
                "update supervise, or use a version of the agent that its docs list",
            ))
        }
    }

    pub fn limited(agents_words: &str, resets_at: Option<Timestamp>) -> Self {
        let (when, hint) = match resets_at {
            Some(at) => {
                (format!("it resets at {at:.0}"), "send a follow-up then, or run with --wait-for-limit")
            }
            None => ("the agent gave no reset time".into(), "send a follow-up later"),
        };
        Self {
            resets_at,
            ..Self::failed(Error::refused(
                format!("a usage limit was reached ({agents_words}); {when}"),
                format!("{hint}; a follow-up that names another agent hands the task over now"),
            ))
        }
    }
}

/// How an agent's process, and all that it started, came to an end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub exit: Exit,
    /// Still running after the agent had gone, and ended by us.
    pub ended: Vec<Process>,
    /// Beyond our power to end.
    pub survivors: Vec<Process>,
    /// Still running, at the user's wish.
    pub spared: Vec<Process>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// It had to be signalled by its keeper. A terminal's program has its own status even then, except on Windows.
    Stopped,
    NotStarted(String),
    /// Its keeper died or froze.
    KeeperLost,
}

impl From<Exit> for Ending {
    fn from(exit: Exit) -> Self {
        Self { exit, ended: Vec::new(), survivors: Vec::new(), spared: Vec::new() }
    }
}
