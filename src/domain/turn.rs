//! The life of one turn: events in, effects out, and a record that is true at every step.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;

use super::{
    error::Error,
    event::{Decision, Ending, Event, Exit, Outcome},
    task::{Denial, Status, Task},
    text,
    usage::Usage,
};

/// Bounds on what a noisy agent can add to a record.
const MOST_REMARKS: usize = 100;
const REMARK_BYTES: usize = 2000;

const NOBODY_TO_ASK: &str =
    "Nobody is here to approve this. Go on without it, and say what you could not do.";

pub struct Turn {
    pub task: Task,
    usage_before: Usage,
    outcome: Option<Outcome>,
    halt: Option<Halt>,
    denied_calls: HashSet<String>,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    /// The record has changed.
    Publish,
    Answer {
        key: String,
        decision: Decision,
    },
    /// The agent has had its say: let it exit.
    Dismiss,
    /// Stop the agent now.
    Stop,
}

/// Why a turn is stopped before the agent has finished.
#[derive(Debug, Clone, PartialEq)]
pub enum Halt {
    Canceled,
    /// The daemon is going away.
    Interrupted,
    Failed(Error),
}

impl Turn {
    pub fn new(task: Task) -> Self {
        Self { usage_before: task.usage, task, outcome: None, halt: None, denied_calls: HashSet::new() }
    }

    pub fn launched(&mut self, now: Timestamp) {
        self.task.turn.status = Status::Running;
        self.task.turn.turn_started_at = now;
    }

    pub fn on(&mut self, event: Event) -> Vec<Effect> {
        match event {
            Event::Session(id) if self.task.session_id.as_ref() == Some(&id) => vec![],
            Event::Session(id) => {
                self.task.session_id = Some(id);
                vec![Effect::Publish]
            }
            Event::SessionLost => {
                (self.task.session_id, self.task.session_totals) = (None, None);
                vec![]
            }
            Event::Model(name) => {
                self.task.model_used = Some(name);
                vec![]
            }
            Event::Usage { turn, totals } => {
                self.task.session_totals = totals.or(self.task.session_totals);
                self.set_usage(turn);
                vec![]
            }
            Event::Asked(ask) => {
                self.deny(ask.call, Denial { tool: ask.tool, detail: ask.detail });
                let decision = Decision::Deny(NOBODY_TO_ASK.into());
                vec![Effect::Answer { key: ask.key, decision }, Effect::Publish]
            }
            Event::Denied { call, denial } => {
                self.deny(call, denial);
                vec![]
            }
            Event::Warning(warning) => {
                self.warn(&warning);
                vec![]
            }
            Event::Hopeless(error) => self.halt(Halt::Failed(error)),
            Event::Finished(outcome) => {
                self.outcome = Some(outcome);
                vec![Effect::Dismiss]
            }
        }
    }

    /// The first reason stands, and none overrules an agent that had already finished.
    pub fn halt(&mut self, reason: Halt) -> Vec<Effect> {
        if self.outcome.is_none() {
            self.halt.get_or_insert(reason);
        }
        vec![Effect::Stop]
    }

    /// `stall` is the length of a silence that counts as one.
    pub fn silent_for(&mut self, stall: Option<Duration>, now: Timestamp) -> Vec<Effect> {
        let since = &mut self.task.turn.stalled_since;
        if since.is_some() == stall.is_some() {
            return vec![];
        }
        *since = stall.map(|silence| now.checked_sub(silence).unwrap_or(now));
        vec![Effect::Publish]
    }

    pub fn has_outcome(&self) -> bool {
        self.outcome.is_some()
    }

    /// `last_words` is the end of the agent's stderr, and `unfinished` what it had said so far.
    pub fn conclude(&mut self, ending: Ending, last_words: &str, unfinished: Option<String>, now: Timestamp) {
        let outcome = self.outcome.take();
        let never_ran = matches!(ending.exit, Exit::NotStarted(_));
        let usage = self.task.turn.turn_usage;
        self.set_usage(match outcome {
            _ if never_ran => usage,
            Some(_) => usage.with_gaps_marked(),
            None => usage.cut_short(),
        });
        let Outcome { answer, failure } = outcome.unwrap_or_else(|| Outcome {
            answer: None,
            failure: Some(died(&self.task.agent, &ending.exit, last_words)),
        });
        let (status, error) = match (self.halt.take(), failure) {
            (Some(Halt::Canceled), _) => (Status::Canceled, None),
            (Some(Halt::Interrupted), _) => (Status::Interrupted, Some(interruption())),
            (Some(Halt::Failed(error)), _) | (None, Some(error)) => (Status::Failed, Some(error)),
            (None, None) => (Status::Done, None),
        };
        for survivor in &ending.survivors {
            self.warn(&format!("could not be ended, and may still run: {survivor}"));
        }
        let turn = &mut self.task.turn;
        turn.result = answer.or(unfinished);
        turn.exit_code = if let Exit::Code(code) = ending.exit { Some(code) } else { None };
        turn.ended_processes = ending.ended.into_iter().take(MOST_REMARKS).collect();
        let error =
            error.map(|error| Error { message: text::clip(&error.message, REMARK_BYTES).into(), ..error });
        self.task.end_turn(status, error, now);
    }

    fn set_usage(&mut self, turn: Usage) {
        self.task.turn.turn_usage = turn;
        self.task.usage = self.usage_before + turn;
    }

    fn deny(&mut self, call: Option<String>, mut denial: Denial) {
        let denials = &mut self.task.turn.denials;
        if denials.len() < MOST_REMARKS && call.is_none_or(|call| self.denied_calls.insert(call)) {
            denial.detail = denial.detail.map(|detail| text::clip(&detail, REMARK_BYTES).into());
            denials.push(denial);
        }
    }

    fn warn(&mut self, warning: &str) {
        let warnings = &mut self.task.turn.warnings;
        let warning = text::clip(warning, REMARK_BYTES).into_owned();
        if warnings.len() < MOST_REMARKS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}

pub fn interruption() -> Error {
    Error::refused("the daemon stopped during this turn", "send a follow-up to carry on")
}

fn died(agent: &str, exit: &Exit, last_words: &str) -> Error {
    let cause = match exit {
        Exit::Code(0) => format!("{agent} exited without a result"),
        Exit::Code(code) => format!("{agent} exited with status {code}"),
        Exit::Signal(signal) => format!("{agent} was killed by signal {signal}"),
        Exit::Stopped => format!("{agent} was stopped from outside"),
        Exit::KeeperLost => format!("the keeper of {agent} was killed or frozen, so the turn was ended"),
        Exit::NotStarted(reason) => {
            let hint = "check its command with `supervise agents`";
            return Error::refused(format!("{agent} could not be started: {reason}"), hint);
        }
    };
    let message = match last_words.trim() {
        "" => cause,
        words => format!("{cause}: {words}"),
    };
    Error::refused(message, "read the transcript for the cause, then try again")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Debug, Clone)]
    enum Step {
        Finish { fails: bool },
        Cancel,
        Cost(u32),
    }

    fn step() -> impl Strategy<Value = Step> {
        prop_oneof![
            any::<bool>().prop_map(|fails| Step::Finish { fails }),
            Just(Step::Cancel),
            (0..100u32).prop_map(Step::Cost),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn only_a_successful_result_before_any_halt_is_done(
            steps in prop::collection::vec(step(), 0..6),
            exit in prop_oneof![Just(Exit::Code(0)), Just(Exit::Signal(9)), Just(Exit::KeeperLost)],
        ) {
            let mut turn = Turn::new(Task::default());
            turn.launched(Timestamp::UNIX_EPOCH);
            let (mut failed, mut canceled, mut cost) = (None, false, None);
            for step in steps {
                match step {
                    Step::Finish { fails } => {
                        failed = Some(fails);
                        turn.on(Event::Finished(Outcome { answer: None, failure: fails.then(interruption) }));
                    }
                    Step::Cancel => {
                        canceled |= failed.is_none();
                        turn.halt(Halt::Canceled);
                    }
                    Step::Cost(dollars) => {
                        cost = Some(f64::from(dollars));
                        turn.on(Event::Usage { turn: Usage { cost_usd: cost, ..Usage::default() }, totals: None });
                    }
                }
            }
            turn.conclude(exit.into(), "", None, Timestamp::UNIX_EPOCH);
            let expected = match (canceled, failed) {
                (true, _) => Status::Canceled,
                (false, Some(false)) => Status::Done,
                (false, _) => Status::Failed,
            };
            prop_assert_eq!(turn.task.turn.status, expected);
            prop_assert_eq!(turn.task.turn.error.is_some(), expected == Status::Failed);
            prop_assert_eq!(turn.task.usage.cost_usd, cost);
            prop_assert_eq!(turn.task.usage.cost_partial, cost.is_none() || failed.is_none());
        }
    }
}
