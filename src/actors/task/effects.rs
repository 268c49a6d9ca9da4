//! Carrying out a turn's effects, and feeding it what comes of them.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio_util::task::AbortOnDropHandle;

use super::{Stage, State};
use crate::{
    adapters::{
        agents::{Protocol, conversation::Conversation},
        audit::{self, Entry},
        notification, permissions,
        process::{Launch, link::Report},
        store::TaskFile,
    },
    domain::{
        error::{Error, Result},
        event::Ending,
        pairing::By,
        task::Task,
        transcript::{Kind, Lines},
        turn::{Effect, Halt, Remains, Sequel, Then},
    },
    msgs::{
        registry::RegistryMsg,
        task::{Finished, TaskMsg},
    },
};

/// An agent that has answered gets this long to save its session and run its own exit hooks.
const EXIT_GRACE: Duration = Duration::from_secs(3);
/// A limit that is said to have reset already is not tried again at once, over and over.
const SHORTEST_LIMIT: Duration = Duration::from_secs(1);
const AFTER_LIMIT: &str = "A usage limit interrupted you, and has now ended. Carry on with this request:\n\n";

impl State {
    pub(super) fn perform(&mut self, effects: impl IntoIterator<Item = Effect>) {
        for effect in effects {
            match effect {
                Effect::Publish => self.publish(),
                Effect::Note(kind, text) => {
                    let mut lines = Lines::default();
                    lines.note(kind, &text);
                    self.record(lines);
                }
                Effect::Judge(ask) => {
                    let (ruling, problem) =
                        permissions::judge(&self.services.state, &self.policy, &self.turn.task, &ask);
                    problem.iter().for_each(|problem| self.turn.warn(&problem.to_string()));
                    self.advance(|turn| turn.ruled(ask, ruling, fastrand::u32(..), Timestamp::now()));
                }
                Effect::Answer { decision, .. } if matches!(self.stage, Stage::Asking) => {
                    self.check_was_ruled_on(&decision)
                }
                Effect::Answer { key, decision } => {
                    self.converse(|conversation| conversation.answer(&key, &decision));
                }
                Effect::Decided { request, action, how } => {
                    let (request_id, detail) =
                        (request.as_deref(), action.detail.as_deref().map(audit::passage));
                    let by = self.answerer.take();
                    self.audit(
                        Entry::Permission { request_id, tool: &action.tool, detail, decision: how },
                        by.as_ref(),
                    );
                }
                Effect::PauseClock(patience) => {
                    self.clock.pause(patience, Instant::now());
                    self.check_clock_soon();
                    self.notify(&self.turn.task);
                    self.kin.family.pass_up_request(&self.turn.task);
                }
                Effect::ResumeClock => {
                    self.clock.resume(Instant::now());
                    self.check_clock_soon();
                }
                Effect::Spend(then) => {
                    let _ = self.spend_from_family();
                    let (spend, myself) = (self.services.budget.spend(&self.turn.task), self.myself.clone());
                    tokio::spawn(async move { drop(myself.cast(TaskMsg::Spent(spend.await, then))) });
                }
                Effect::Proceed => drop(self.converse(Conversation::proceed)),
                Effect::Launch if self.lacks_allocation() => {
                    self.allocate(|state| state.perform([Effect::Spend(Then::Launch)]))
                }
                Effect::Launch => match self.launch() {
                    Ok(()) => self.launcher.left_out().iter().for_each(|warning| self.turn.warn(warning)),
                    Err(error) => self.advance(|turn| turn.halt(Halt::Failed(error))),
                },
                Effect::Check if self.lacks_allocation() => self.allocate(Self::check),
                Effect::Check => self.check(),
                Effect::Review => self.review(),
                Effect::NextRound(message) => self.next_round(message),
                Effect::Dismiss => {
                    if let Stage::Running { link, .. } = &self.stage {
                        link.dismiss(EXIT_GRACE);
                    }
                }
                Effect::Stop => self.myself.stop(None),
            }
        }
    }

    /// An error if a cap that is shared with other tasks is used up.
    pub(super) fn spend_from_family(&self) -> Result<()> {
        self.kin.family.spend(&self.turn.task.turn_marker(), self.turn.task.turn.turn_usage)
    }

    pub(super) fn spent(&mut self, today: Result<f64>, then: Then) {
        if let (Err(shared), false) = (self.spend_from_family(), self.turn.has_outcome()) {
            self.advance(|turn| turn.halt(Halt::OverBudget(Some(shared))));
        }
        self.advance(|turn| turn.spent(today, then));
    }

    fn launch(&mut self) -> Result<()> {
        let Task { task_id, agent, cwd, access, plan_only, parent, session_id, session_totals, .. } =
            &self.turn.task;
        let brief = &mut self.launcher.brief;
        brief.session = session_id.clone().filter(|_| self.launcher.agent.keeps_sessions());
        brief.session_totals = session_totals.unwrap_or_default();
        brief.budget = self.turn.caps().remainder(&self.turn.spending());
        let (mut launch, protocol) = self.launcher.prepare()?;
        self.snapshots
            .iter_mut()
            .for_each(|snapshots| snapshots.evidence.reports_tools = protocol.reports_tools());
        launch.spares_leftovers = self.turn.task.keep_running;
        launch.lock = Some(self.services.state.task_file(*task_id, TaskFile::Lock));
        launch.task = Some(*task_id);
        if self.trail.is_some() {
            return self.start(&launch, protocol);
        }
        let start = Entry::TurnStart {
            agent,
            cwd,
            prompt: audit::passage(&self.launcher.brief.prompt),
            access: *access,
            plan_only: *plan_only,
            resume: session_id.is_some(),
            parent: *parent,
            command: launch.command.iter().map(|word| audit::passage(word)).collect(),
            env_repaired: &self.launcher.repaired,
        };
        let (start, myself) = (start.line(Some(*task_id), Some(&self.by)), self.myself.clone());
        let started = move |outcome| drop(myself.cast(TaskMsg::Recorded(outcome)));
        self.trail = Some(self.services.audit.trail(self.kin.family.logs.clone(), start, started));
        self.stage = Stage::Recording(Box::new((launch, protocol)));
        Ok(())
    }

    /// A turn whose start is not on record does not start.
    pub(super) fn recorded(&mut self, outcome: Result<()>) {
        if let Stage::Recording(ready) = mem::replace(&mut self.stage, Stage::Idle)
            && let Err(error) = outcome.and_then(|()| self.start(&ready.0, ready.1))
        {
            self.advance(|turn| turn.halt(Halt::Failed(error)));
        }
    }

    pub(super) fn audit(&self, entry: Entry, by: Option<&By>) {
        self.trail.iter().for_each(|trail| trail.add(entry.line(Some(self.turn.task.task_id), by)));
    }

    fn start(&mut self, launch: &Launch, protocol: Box<dyn Protocol>) -> Result<()> {
        self.was_launched = true;
        let link = self
            .link(launch)
            .map_err(|error| Error::refused(format!("cannot start a keeper: {error}"), "try again"))?;
        self.stage = Stage::Running {
            link,
            conversation: Box::new(Conversation::new(protocol, self.settings.max_line_bytes.get())),
        };
        self.advance(|turn| turn.launched(Timestamp::now()));
        self.converse(Conversation::open);
        Ok(())
    }

    pub(super) fn take_in(&mut self, report: Report) {
        self.clock.heard(Instant::now());
        match report {
            _ if matches!(self.stage, Stage::Commanding(_)) => self.take_in_command(report),
            Report::Stdout(bytes) => drop(self.converse(|conversation| conversation.stdout(&bytes))),
            Report::Stderr(bytes) => drop(self.converse(|conversation| conversation.stderr(&bytes))),
            // A turn that is being stopped spares nothing, and another report follows.
            Report::Ended(ending) if !ending.spared.is_empty() && self.turn.is_stopping() => {}
            Report::Ended(ending) => self.process_ended(ending),
        }
        if self.turn.task.turn.stalled_since.is_some() {
            self.check_clock();
        }
    }

    fn process_ended(&mut self, mut ending: Ending) {
        let closed = self.converse(|conversation| {
            ending.ended.retain(|process| !conversation.is_housekeeping(&process.command));
            (conversation.close(&ending.exit), conversation.last_words().into())
        });
        let (unfinished, last_words) = closed.unwrap_or_default();
        if let (Stage::Running { link, .. }, false) =
            (mem::replace(&mut self.stage, Stage::Idle), ending.spared.is_empty())
        {
            self.turn.task.kept_processes.extend(ending.spared.iter().cloned());
            let _ =
                self.registry.cast(RegistryMsg::Spare(self.turn.task.task_id, link, ending.spared.clone()));
        }
        let prompt = &mut self.launcher.brief.prompt;
        match self.turn.sequel(&ending) {
            Some(Sequel::Message(message)) => {
                *prompt = message;
                self.perform([Effect::Spend(Then::Launch)]);
            }
            Some(Sequel::AfterLimit(at)) => {
                if !prompt.starts_with(AFTER_LIMIT) {
                    prompt.insert_str(0, AFTER_LIMIT);
                }
                self.release_allocation();
                let wait = Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
                self.clock.pause(Some(wait.max(SHORTEST_LIMIT)), Instant::now());
                self.check_clock_soon();
                self.perform([
                    Effect::Note(Kind::Note, format!("a usage limit was reached; waiting until {at:.0}")),
                    Effect::Publish,
                ]);
            }
            None if self.turn.awaits_proof(&mut ending) => {
                self.proving.remains = Some(Remains { ending, last_words, unfinished });
                self.kin.about_children().iter().for_each(|remark| self.turn.warn(remark));
                self.look_after(async { Finished::Agent });
            }
            None => {
                self.stage = Stage::Ended(Remains { ending, last_words, unfinished });
                self.myself.stop(None);
            }
        }
    }

    /// Calls on the agent's protocol, if it is running, and carries out all that comes of that.
    pub(super) fn converse<T>(&mut self, act: impl FnOnce(&mut Conversation) -> T) -> Option<T> {
        let Stage::Running { link, conversation } = &mut self.stage else { return None };
        let value = act(conversation);
        let out = conversation.take();
        if !out.stdin.is_empty() {
            link.write(&out.stdin);
        }
        if out.closes_stdin {
            link.close_stdin();
        }
        self.witness(out.tools);
        self.record(out.lines);
        out.events.into_iter().for_each(|event| self.advance(|turn| turn.on(event)));
        Some(value)
    }

    fn record(&mut self, lines: Lines) {
        if let Some(trail) = &self.trail {
            trail.add(audit::tool_entries(self.turn.task.task_id, &lines));
        }
        self.append(lines);
    }

    pub(super) fn append(&mut self, lines: Lines) {
        self.services.persistence.wrote(self.turn.task.task_id);
        let has_room = self.settings.check_transcript(self.transcript.end().offset);
        if let Err(error) = has_room.and_then(|()| self.transcript.append(lines)) {
            self.advance(|turn| turn.halt(Halt::Failed(error)));
        }
    }

    pub(super) fn check_clock(&mut self) {
        let now = Instant::now();
        if self.clock.has_waited_enough(now) {
            self.clock.pause(None, now);
            match self.stage {
                Stage::Idle => self.perform([Effect::Spend(Then::Launch)]),
                Stage::Commanding(_) => self.time_check_out(),
                _ => self.advance(|turn| turn.went_unanswered()),
            }
        }
        let (stall, timeout) = (self.clock.stall(now), self.clock.timeout(now));
        self.advance(|turn| turn.silent_for(stall, Timestamp::now()));
        timeout.into_iter().for_each(|error| self.advance(|turn| turn.halt(Halt::Failed(error))));
        self.set_alarm(now);
    }

    /// Through the mailbox, so that the effects under way are finished first.
    pub(super) fn check_clock_soon(&self) {
        let _ = self.myself.cast(TaskMsg::Wake);
    }

    fn set_alarm(&mut self, now: Instant) {
        let myself = self.myself.clone();
        self.alarm = self.clock.next_check(now).map(|moment| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                tokio::time::sleep_until(moment.into()).await;
                let _ = myself.cast(TaskMsg::Wake);
            }))
        });
    }

    pub(super) fn asked_below(&mut self, task: &Task) {
        let Some(request) = &task.turn.pending_permission else { return };
        let note = format!(
            "{} is waiting for an answer to {}: it {}",
            task.task_id,
            request.id,
            request.summary(300)
        );
        self.perform([Effect::Note(Kind::Note, note)]);
        self.notify(task);
    }

    pub(super) fn notify(&self, task: &Task) {
        if self.notifies {
            notification::announce(
                &self.services.program,
                task,
                &self.launcher.environment,
                self.launcher.inheritance,
            );
        }
    }

    pub(super) fn publish(&mut self) {
        self.turn.task.total_output_lines = self.transcript.end().line;
        self.drafts.send_replace(Arc::new(self.turn.task.clone()));
        let _ = self.registry.cast(RegistryMsg::Changed(self.turn.task.task_id));
    }
}
