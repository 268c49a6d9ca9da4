//! What a watcher keeps on disk, so that the next one misses nothing and repeats no trigger.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::Event;
use crate::domain::collab::{
    Phase, Role, State,
    status::{Status, Transition},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub last_poll: Option<Timestamp>,
    pub last_success: Option<Timestamp>,
    pub last_phase: Option<Phase>,
    pub last_state: Option<State>,
    pub last_error: Option<String>,
    pub consecutive_errors: u32,
    pub total_errors: u64,
    pub mcp_restarts: u64,
    pub phases: BTreeMap<Phase, Progress>,
    /// Held back by the rate limit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undelivered: Vec<Event>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The last step that was announced, and its time.
    pub step: u32,
    pub at: Option<Timestamp>,
    pub worker_turns: u32,
    pub reviewer_turns: u32,
    pub dispatch: Option<Dispatch>,
}

/// The phase's latest trigger.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    pub role: Role,
    pub step: u32,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It may have started, so it is never started again.
    Command,
    /// The daemon has it, and asking again is safe.
    Agent,
    Over,
}

impl Progress {
    pub fn turns(&self, role: Role) -> u32 {
        match role {
            Role::Worker => self.worker_turns,
            Role::Reviewer => self.reviewer_turns,
        }
    }
}

impl Memory {
    /// Takes in a successful poll, and gives the events that it calls for.
    /// `wants_status` asks for the present state even if nothing has changed.
    pub fn observe(&mut self, status: &Status, wants_status: bool, now: Timestamp) -> Vec<Event> {
        self.phases.retain(|phase, progress| !has_begun_again(phase, progress, &status.transitions));
        let mut events = Vec::new();
        for transition in &status.transitions {
            let progress = self.phases.entry(transition.phase.clone()).or_default();
            if transition.step > progress.step {
                (progress.step, progress.at) = (transition.step, Some(transition.at));
                // What happened before the very first poll is history.
                events.extend(self.last_success.map(|_| Event::transition(transition, now)));
            }
        }
        let has_moved = (&self.last_phase, self.last_state) != (&status.phase, Some(status.state));
        if events.is_empty() && (has_moved || wants_status) {
            events.push(Event::status(status, now));
        }
        (self.last_phase, self.last_state) = (status.phase.clone(), Some(status.state));
        (self.last_poll, self.last_success, self.consecutive_errors) = (Some(now), Some(now), 0);
        events
    }

    pub fn fail(&mut self, error: String, now: Timestamp) {
        (self.last_poll, self.last_error) = (Some(now), Some(error));
        self.consecutive_errors = self.consecutive_errors.saturating_add(1);
        self.total_errors = self.total_errors.saturating_add(1);
    }

    /// Notes a trigger before it starts, and tells whether it is new.
    pub fn begin(&mut self, phase: &Phase, dispatch: Dispatch) -> bool {
        let progress = self.phases.entry(phase.clone()).or_default();
        let is_new = progress.dispatch.replace(dispatch).is_none_or(|last| last.step != dispatch.step);
        let turns = match dispatch.role {
            Role::Worker => &mut progress.worker_turns,
            Role::Reviewer => &mut progress.reviewer_turns,
        };
        *turns = turns.saturating_add(is_new.into());
        is_new
    }

    pub fn end(&mut self, phase: &Phase) {
        if let Some(dispatch) = self.phases.get_mut(phase).and_then(|progress| progress.dispatch.as_mut()) {
            dispatch.stage = Stage::Over;
        }
    }

    /// Closes the record of each command that the last watcher did not see to its end.
    pub fn take_interrupted(&mut self) -> Vec<(Phase, Dispatch)> {
        let dispatches =
            self.phases.iter().filter_map(|(phase, progress)| Some((phase.clone(), progress.dispatch?)));
        let interrupted: Vec<_> =
            dispatches.filter(|(_, dispatch)| dispatch.stage == Stage::Command).collect();
        interrupted.iter().for_each(|(phase, _)| self.end(phase));
        interrupted
    }
}

/// The branch was deleted and its name used again, or its history was rewritten.
fn has_begun_again(phase: &Phase, progress: &Progress, transitions: &[Transition]) -> bool {
    let own = || transitions.iter().filter(|transition| transition.phase == *phase);
    own().map(|transition| transition.step).max().is_some_and(|last| last < progress.step)
        || own().any(|transition| transition.step == progress.step && Some(transition.at) != progress.at)
}
