//! The life of one turn: events in, effects out, and a record that is true at every step.
//!
//! A turn is one run of the agent's process, unless a queued message or the end of a usage limit
//! has it launched again.

mod approvals;
mod proving;

use std::{
    collections::{HashSet, VecDeque},
    mem,
    time::Duration,
};

use jiff::Timestamp;

pub use approvals::gone;

use super::{
    budget::{Caps, Price, Spending},
    error::{Error, Result},
    event::{Ending, Event, Exit, Outcome},
    permission::{Ask, Attendance, Decision, Request},
    rounds::Rounds,
    task::{Access, Denial, Status, Task},
    text,
    transcript::Kind,
    usage::Usage,
};

/// Bounds on what a noisy agent can add to a record.
const MOST_REMARKS: usize = 100;
const REMARK_BYTES: usize = 2000;

pub struct Turn {
    pub task: Task,
    terms: Terms,
    /// Of the earlier turns, and of this turn's earlier launches.
    usage_before: Usage,
    usage_before_launch: Usage,
    spent_today: f64,
    outcome: Option<Outcome>,
    halt: Option<Halt>,
    has_begun: bool,
    is_stopping: bool,
    open: VecDeque<(Request, Ask)>,
    denied_calls: HashSet<String>,
    /// Messages for the next launch.
    queued: Vec<String>,
    /// Set until the work has passed, if it is held to a standard.
    rounds: Option<Rounds>,
    /// Of the round before this one.
    earlier_answer: Option<String>,
}

/// What the client set for this turn.
#[derive(Debug, Clone, Default)]
pub struct Terms {
    pub attendance: Attendance,
    pub caps: Caps,
    pub price: Option<Price>,
    pub waits_for_limit: bool,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    /// The record has changed.
    Publish,
    Note(Kind, String),
    /// Hold this against the policy, and call [`Turn::ruled`].
    Judge(Ask),
    Answer {
        key: String,
        decision: Decision,
    },
    /// For the audit trail. One that was settled without being shown has no id.
    Decided {
        request: Option<String>,
        action: Denial,
        how: &'static str,
    },
    /// Wait for an answer, for at most this long.
    PauseClock(Option<Duration>),
    ResumeClock,
    /// Tell the budget what the turn has cost, and call [`Turn::spent`].
    Spend(Then),
    /// Let the agent past its checkpoint.
    Proceed,
    Launch,
    /// Run the verify command, and call [`Turn::prove`].
    Check,
    /// Have the work reviewed, and call [`Turn::prove`].
    Review,
    /// Close this turn's snapshot, open the next, and launch the agent with this message.
    NextRound(String),
    /// The agent has had its say: let it exit.
    Dismiss,
    /// Stop the agent now.
    Stop,
}

/// What waits on the budget's word.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Then {
    Nothing,
    Proceed,
    Launch,
}

/// Why a turn is stopped before the agent has finished.
#[derive(Debug, Clone, PartialEq)]
pub enum Halt {
    Canceled,
    /// The daemon is going away.
    Interrupted,
    /// With the cause, if the cap is not the turn's own.
    OverBudget(Option<Error>),
    Failed(Error),
}

/// Another launch within the same turn.
#[derive(Debug, PartialEq)]
pub enum Sequel {
    Message(String),
    AfterLimit(Timestamp),
}

/// What the agent's process left behind, beside its events.
pub struct Remains {
    pub ending: Ending,
    /// The end of its stderr.
    pub last_words: String,
    /// What it had said, if it gave no result.
    pub unfinished: Option<String>,
}

impl Turn {
    pub fn new(mut task: Task, terms: Terms) -> Self {
        let is_held = task.access != Access::Read && (task.standard.is_set() || task.race.is_some());
        Self {
            rounds: is_held.then(|| Rounds::new(task.standard.clone(), &mut task.turn.proof)),
            earlier_answer: None,
            usage_before: task.usage,
            usage_before_launch: Usage::default(),
            task,
            terms,
            spent_today: 0.0,
            outcome: None,
            halt: None,
            has_begun: false,
            is_stopping: false,
            open: VecDeque::new(),
            denied_calls: HashSet::new(),
            queued: Vec::new(),
        }
    }

    pub fn launched(&mut self, now: Timestamp) -> Vec<Effect> {
        let (turn, had_begun) = (&mut self.task.turn, mem::replace(&mut self.has_begun, true));
        if mem::replace(&mut turn.status, Status::Running) == Status::Running {
            return vec![Effect::ResumeClock];
        }
        turn.resumes_at = None;
        if !had_begun {
            turn.turn_started_at = now;
        }
        vec![Effect::ResumeClock, Effect::Publish]
    }

    /// It waits for its runner.
    pub fn requeue(&mut self) -> Vec<Effect> {
        (self.task.turn.status, self.task.turn.resumes_at) = (Status::Queued, None);
        vec![Effect::Publish]
    }

    pub fn on(&mut self, event: Event) -> Vec<Effect> {
        match event {
            Event::Session(id) if self.task.session_id.as_ref() == Some(&id) => {}
            Event::Session(id) => {
                self.task.session_id = Some(id);
                return vec![Effect::Publish];
            }
            Event::SessionLost => (self.task.session_id, self.task.session_totals) = (None, None),
            Event::Model(name) => self.task.model_used = Some(name),
            Event::Usage { turn, totals } => {
                self.task.session_totals = totals.or(self.task.session_totals);
                let priced = self.terms.price.map_or(turn, |price| price.estimate(turn));
                self.set_usage((self.usage_before_launch + priced).or(self.task.turn.turn_usage));
                return vec![Effect::Spend(Then::Nothing)];
            }
            Event::Checkpoint => return vec![Effect::Spend(Then::Proceed)],
            Event::OverBudget => return self.halt(Halt::OverBudget(None)),
            Event::Asked(ask) => return vec![Effect::Judge(ask)],
            Event::Withdrawn(key) => return self.withdraw(|ask| ask.key == key),
            Event::Denied { call, denial } => self.deny(call, denial),
            Event::Undelivered(message) => self.queued.push(message),
            Event::Warning(warning) => self.warn(&warning),
            Event::Hopeless(error) => return self.halt(Halt::Failed(error)),
            Event::Finished(outcome) => {
                self.outcome = Some(outcome);
                return self.withdraw(|_| true).into_iter().chain([Effect::Dismiss]).collect();
            }
        }
        vec![]
    }

    pub fn spending(&self) -> Spending {
        Spending { run: self.task.turn.turn_usage, task: self.task.usage, day: self.spent_today }
    }

    pub fn caps(&self) -> Caps {
        self.terms.caps
    }

    /// The budget has taken this turn's cost, and says what all tasks have spent today.
    pub fn spent(&mut self, today: Result<f64>, then: Then) -> Vec<Effect> {
        match today {
            Ok(today) => self.spent_today = today,
            Err(error) if self.terms.caps.day.is_some() => return self.halt(Halt::Failed(error)),
            Err(_) => {}
        }
        match then {
            _ if self.outcome.is_some() || self.is_stopping => vec![],
            _ if self.terms.caps.breach(&self.spending()).is_some() => self.halt(Halt::OverBudget(None)),
            Then::Nothing => vec![Effect::Publish],
            Then::Proceed => vec![Effect::Proceed],
            Then::Launch => vec![Effect::Launch],
        }
    }

    /// The first reason stands, and none overrules work that was already finished.
    pub fn halt(&mut self, reason: Halt) -> Vec<Effect> {
        self.is_stopping = true;
        if self.outcome.as_ref().is_none_or(|outcome| outcome.failure.is_none() && self.rounds.is_some()) {
            self.halt.get_or_insert(reason);
        }
        self.withdraw(|_| true).into_iter().chain([Effect::Stop]).collect()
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

    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    pub fn is_over_budget(&self) -> bool {
        matches!(self.halt, Some(Halt::OverBudget(_)))
    }

    pub fn answer_so_far(&self) -> &str {
        self.outcome.as_ref().and_then(|outcome| outcome.answer.as_deref()).unwrap_or_default()
    }

    pub fn has_outcome(&self) -> bool {
        self.outcome.is_some()
    }

    /// Whether the agent's version would help to explain how it ended.
    pub fn suspects_drift(&self, exit: &Exit) -> bool {
        // Asking for it would run the agent outside its runner.
        !self.is_stopping
            && self.task.runner.is_none()
            && self.outcome.as_ref().map_or(matches!(exit, Exit::Code(_)), |outcome| outcome.is_drift)
    }

    /// A message that comes while the turn is under way.
    pub fn add_message(&mut self, message: String, was_steered: bool) -> Vec<Effect> {
        self.task.add_prompt(&message);
        let effects = vec![Effect::Note(Kind::Prompt, message.clone()), Effect::Publish];
        self.queued.extend((!was_steered).then_some(message));
        effects
    }

    /// The agent's process has ended. Whether the turn goes on with another.
    pub fn sequel(&mut self, ending: &Ending) -> Option<Sequel> {
        let sequel = match self.outcome.as_ref().filter(|_| !self.is_stopping)? {
            Outcome { resets_at: Some(at), .. } if self.terms.waits_for_limit => Sequel::AfterLimit(*at),
            Outcome { failure: None, .. } if !self.queued.is_empty() => {
                Sequel::Message(mem::take(&mut self.queued).join("\n\n"))
            }
            _ => return None,
        };
        if let Sequel::AfterLimit(at) = sequel {
            (self.task.turn.status, self.task.turn.resumes_at) = (Status::Queued, Some(at));
        }
        self.outcome = None;
        self.usage_before_launch = self.task.turn.turn_usage;
        self.note_leftovers(ending);
        Some(sequel)
    }

    /// `version` is the agent's, if [`Turn::suspects_drift`].
    pub fn conclude(&mut self, remains: Remains, version: Option<String>, now: Timestamp) {
        let Remains { ending, last_words, unfinished } = remains;
        let (outcome, usage) = (self.outcome.take(), self.task.turn.turn_usage);
        self.set_usage(match outcome {
            _ if matches!(ending.exit, Exit::NotStarted(_)) => usage,
            Some(_) => usage.with_gaps_marked(),
            None => usage.cut_short(),
        });
        // Some programs give their reason on stdout.
        let on_stdout = unfinished
            .as_deref()
            .filter(|_| last_words.trim().is_empty() && matches!(ending.exit, Exit::Code(1..)));
        let last_words = on_stdout.map_or(last_words.as_str().into(), |said| text::clip_start(said, 500));
        let outcome =
            outcome.unwrap_or_else(|| Outcome::failed(died(&self.task.agent, &ending.exit, &last_words)));
        let breach = self.terms.caps.breach(&self.spending());
        let (status, error) = match (self.halt.take(), outcome.failure) {
            (Some(Halt::Canceled), _) => (Status::Canceled, None),
            (Some(Halt::Interrupted), _) => (Status::Interrupted, Some(interruption())),
            (Some(Halt::OverBudget(shared)), failure) => (Status::Failed, shared.or(breach).or(failure)),
            (Some(Halt::Failed(error)), _) | (None, Some(error)) => (Status::Failed, Some(error)),
            (None, None) => {
                breach.iter().for_each(|breach| self.warn(&breach.message));
                (Status::Done, None)
            }
        };
        if !self.queued.is_empty() {
            self.warn(&format!(
                "{} queued message(s) never reached the agent; the transcript has them",
                self.queued.len()
            ));
        }
        self.note_leftovers(&ending);
        let turn = &mut self.task.turn;
        turn.result = outcome.answer.or(unfinished).or(self.earlier_answer.take());
        turn.exit_code = if let Exit::Code(code) = ending.exit { Some(code) } else { None };
        turn.limit_resets_at = outcome.resets_at;
        let version = version.map_or_else(String::new, |version| format!(" (version: {version})"));
        let error = error.map(|error| Error {
            message: format!("{}{version}", text::clip(&error.message, REMARK_BYTES)),
            ..error
        });
        let (status, error) = self.read_verdict(status, error);
        self.task.end_turn(status, error, now);
    }

    pub fn note_leftovers(&mut self, ending: &Ending) {
        for survivor in &ending.survivors {
            self.warn(&format!("could not be ended, and may still run: {survivor}"));
        }
        let ended = &mut self.task.turn.ended_processes;
        ended.extend(ending.ended.iter().cloned());
        ended.truncate(MOST_REMARKS);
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

    pub fn warn(&mut self, warning: &str) {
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
            let mut turn = Turn::new(Task::default(), Terms::default());
            turn.launched(Timestamp::UNIX_EPOCH);
            let (mut failed, mut canceled, mut cost) = (None, false, None);
            for step in steps {
                match step {
                    Step::Finish { fails } => {
                        failed = Some(fails);
                        turn.on(Event::Finished(Outcome { failure: fails.then(interruption), ..Outcome::default() }));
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
            let remains = Remains { ending: exit.into(), last_words: String::new(), unfinished: None };
            turn.conclude(remains, None, Timestamp::UNIX_EPOCH);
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
