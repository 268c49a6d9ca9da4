//! What the watcher tells its channels.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::domain::{
    collab::{
        Phase, State,
        status::{Status, Transition},
    },
    text,
};

const MESSAGE_BYTES: usize = 1500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Started,
    /// How things stand, where no transition says so.
    Status,
    Transition,
    /// The watcher has called a verb, or a trigger has started or ended well.
    Action,
    /// Something keeps the watcher from acting, or an action failed.
    Warning,
    /// Polls fail.
    Error,
    Recovered,
    Restarted,
    Stopped,
    Test,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub ts: Timestamp,
    #[serde(rename = "event")]
    pub kind: Kind,
    /// One inert line.
    pub message: String,
    #[serde(flatten)]
    pub position: Option<Position>,
    /// How many events before this one gave way to the rate limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub phase: Phase,
    pub state: State,
    pub step: u32,
    pub round: u32,
}

impl Position {
    pub fn of(status: &Status) -> Option<Self> {
        Some(Self {
            phase: status.phase.clone()?,
            state: status.state,
            step: status.step,
            round: status.round,
        })
    }
}

impl Event {
    pub fn new(kind: Kind, message: &str, ts: Timestamp) -> Self {
        Self { ts, kind, message: text::headline(message, MESSAGE_BYTES), position: None, skipped: None }
    }

    pub fn status(status: &Status, ts: Timestamp) -> Self {
        Self { position: Position::of(status), ..Self::new(Kind::Status, &status.lines().join("; "), ts) }
    }

    pub fn transition(transition: &Transition, ts: Timestamp) -> Self {
        let Transition { phase, step, state, round, by, .. } = transition.clone();
        let failed = if round == 0 { String::new() } else { format!(", after {round} failed review(s)") };
        let message = format!("{phase}: {state}{failed} (step {step}, by {})", text::headline(&by, 100));
        Self {
            position: Some(Position { phase, state, step, round }),
            ..Self::new(Kind::Transition, &message, ts)
        }
    }

    pub fn is_of_state(&self) -> bool {
        matches!(self.kind, Kind::Status | Kind::Transition)
    }

    /// Whether the later of the two makes the earlier out of date.
    pub fn shares_topic(&self, other: &Self) -> bool {
        let kind = |event: &Self| match event.kind {
            Kind::Status => Kind::Transition,
            Kind::Recovered => Kind::Error,
            kind => kind,
        };
        kind(self) == kind(other) && self.phase() == other.phase()
    }

    fn phase(&self) -> Option<&Phase> {
        self.position.as_ref().map(|position| &position.phase)
    }

    /// For people.
    pub fn text(&self) -> String {
        let label = match self.kind {
            Kind::Warning => "warning: ",
            Kind::Error => "error: ",
            _ => "",
        };
        let skipped =
            self.skipped.map(|count| format!(" [{count} earlier event(s) left out by the rate limit]"));
        // An event that was held back has been on disk since it was made inert.
        format!("{label}{}{}", text::inert(&self.message), skipped.unwrap_or_default())
    }
}
