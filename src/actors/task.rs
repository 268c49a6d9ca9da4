//! One turn of one task. It carries out what `domain::turn` decides.
//!
//! Every turn ends in `post_stop`, whether by a cancel, a limit or the agent's own exit.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    adapters::{
        agents::conversation::Conversation,
        audit::{self, Entry},
        process::{
            Launch,
            link::{Link, Report},
        },
        store::{TaskFile, records, transcript::Transcript},
    },
    domain::{
        clock::TurnClock,
        environment::TURN_MARKER,
        event::{Ending, Exit},
        settings::Settings,
        task::{Access, Status, Task},
        text,
        transcript::{Kind, Lines},
        turn::{Effect, Halt, Turn},
    },
    msgs::{
        Services,
        audit::Trail,
        registry::RegistryMsg,
        task::{TaskMsg, TurnOrder},
    },
};

/// An agent gets this long to act on an interrupt, and this long to exit once its stdin is closed.
/// With the keeper's own two steps, a stop takes under two seconds.
const INTERRUPT_GRACE: Duration = Duration::from_millis(600);
const STOP_GRACE: Duration = Duration::from_millis(500);
/// An agent that has answered gets longer, to save its session and run its own exit hooks.
const EXIT_GRACE: Duration = Duration::from_secs(3);
pub const STOP_LIMIT: Duration = Duration::from_secs(3);

pub struct TaskActor {
    pub services: Services,
    pub registry: ActorRef<RegistryMsg>,
    pub closing: CancellationToken,
}

pub struct Assignment {
    pub order: TurnOrder,
    pub transcript: Transcript,
    pub drafts: watch::Sender<Arc<Task>>,
}

pub struct State {
    myself: ActorRef<TaskMsg>,
    registry: ActorRef<RegistryMsg>,
    drafts: watch::Sender<Arc<Task>>,
    settings: Settings,
    turn: Turn,
    conversation: Conversation,
    transcript: Transcript,
    trail: Option<Trail>,
    stage: Stage,
}

enum Stage {
    Queued { launch: Launch, prompt: String },
    Running { link: Link, clock: TurnClock, alarm: Option<AbortOnDropHandle<()>> },
    Ended(Ending),
}

impl Actor for TaskActor {
    type Msg = TaskMsg;
    type State = State;
    type Arguments = Assignment;

    async fn pre_start(
        &self,
        myself: ActorRef<TaskMsg>,
        assignment: Assignment,
    ) -> Result<State, ActorProcessingErr> {
        let Assignment { order, transcript, drafts } = assignment;
        let TurnOrder { prompt, mut launch, protocol, settings, audit_log, .. } = order;
        let task = Task::clone(&drafts.borrow());
        launch.environment.set(TURN_MARKER, task.turn_marker());
        launch.lock = Some(self.services.state.task_file(task.task_id, TaskFile::Lock));
        Ok(State {
            myself,
            registry: self.registry.clone(),
            drafts,
            turn: Turn::new(task),
            conversation: Conversation::new(protocol, settings.max_line_bytes.get()),
            settings,
            transcript,
            trail: audit_log.map(|path| self.services.audit.trail(path)),
            stage: Stage::Queued { launch, prompt },
        })
    }

    async fn handle(
        &self,
        _: ActorRef<TaskMsg>,
        message: TaskMsg,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match (message, &mut state.stage) {
            (TaskMsg::Go, _) => state.launch(&self.services),
            (TaskMsg::Report, Stage::Running { link, .. }) => {
                link.try_report().into_iter().for_each(|report| state.take_in(report))
            }
            (TaskMsg::Report, _) => {}
            (TaskMsg::Wake, _) => state.check_clock(),
        }
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<TaskMsg>, state: &mut State) -> Result<(), ActorProcessingErr> {
        let was_launched = !matches!(state.stage, Stage::Queued { .. });
        if !matches!(state.stage, Stage::Ended(_)) {
            state.turn.halt(if self.closing.is_cancelled() { Halt::Interrupted } else { Halt::Canceled });
        }
        let ending = state.stop_agent().await;
        let unfinished = if was_launched { state.conversation.close(&ending.exit) } else { None };
        state.flush();
        state.turn.conclude(ending, state.conversation.last_words(), unfinished, Timestamp::now());
        state.sign_off();
        records::shelve_long_result(&self.services.state, &mut state.turn.task);
        if let Some(trail) = state.trail.take().filter(|_| was_launched) {
            let task = &mut state.turn.task;
            if task.turn.status == Status::Canceled {
                trail.add(Entry::Cancel.line(task.task_id));
            }
            trail.add(Entry::turn_end(task).line(task.task_id));
            task.turn.warnings.extend(trail.close().await.err().map(|error| error.to_string()));
        }
        state.publish();
        Ok(())
    }
}

impl State {
    fn launch(&mut self, services: &Services) {
        let Stage::Queued { launch, prompt } = &self.stage else { return };
        if let Some(trail) = &self.trail {
            let Task { task_id, agent, cwd, access, session_id, .. } = &self.turn.task;
            let (plan_only, resume) = (*access == Access::Read, session_id.is_some());
            trail.add(
                Entry::TurnStart { agent, cwd, prompt, plan_only, resume, command: &launch.command }
                    .line(*task_id),
            );
        }
        let myself = self.myself.clone();
        match Link::start(&services.program, launch, move || drop(myself.cast(TaskMsg::Report))) {
            Ok(link) => {
                self.stage = Stage::Running {
                    link,
                    clock: TurnClock::start(&self.settings, Instant::now()),
                    alarm: None,
                };
                if self.turn.task.turn.status == Status::Queued {
                    self.turn.launched(Timestamp::now());
                    self.publish();
                }
                self.conversation.open();
                self.flush();
                self.check_clock();
            }
            Err(error) => self.take_in(Report::Ended(Exit::NotStarted(format!("no keeper: {error}")).into())),
        }
    }

    fn take_in(&mut self, report: Report) {
        match report {
            Report::Stdout(bytes) => self.conversation.stdout(&bytes),
            Report::Stderr(bytes) => self.conversation.stderr(&bytes),
            Report::Ended(ending) => {
                self.stage = Stage::Ended(ending);
                return self.myself.stop(None);
            }
        }
        if let Stage::Running { clock, .. } = &mut self.stage {
            clock.heard(Instant::now());
        }
        if self.turn.task.turn.stalled_since.is_some() {
            self.check_clock();
        }
        self.flush();
    }

    /// Carries out all that the protocol has asked for, and what the turn makes of its events.
    fn flush(&mut self) {
        let out = self.conversation.take();
        if let Stage::Running { link, .. } = &self.stage {
            if !out.stdin.is_empty() {
                link.write(&out.stdin);
            }
            if out.closes_stdin {
                link.close_stdin();
            }
        }
        if let Some(trail) = &self.trail {
            trail.add(audit::tool_entries(self.turn.task.task_id, &out.lines));
        }
        let has_room = self.settings.check_transcript(self.transcript.end().offset);
        let mut effects = match has_room.and_then(|()| self.transcript.append(out.lines)) {
            Ok(()) => Vec::new(),
            Err(error) => self.turn.halt(Halt::Failed(error)),
        };
        effects.extend(out.events.into_iter().flat_map(|event| self.turn.on(event)));
        effects.into_iter().for_each(|effect| self.perform(effect));
    }

    fn perform(&mut self, effect: Effect) {
        match (effect, &self.stage) {
            (Effect::Publish, _) => self.publish(),
            (Effect::Stop, _) => self.myself.stop(None),
            (Effect::Dismiss, Stage::Running { link, .. }) => link.finish(EXIT_GRACE),
            (Effect::Dismiss, _) => {}
            (Effect::Answer { key, decision }, _) => {
                self.conversation.answer(&key, &decision);
                self.flush();
            }
        }
    }

    fn check_clock(&mut self) {
        let Stage::Running { clock, alarm, .. } = &mut self.stage else { return };
        let (now, myself) = (Instant::now(), self.myself.clone());
        *alarm = clock.next_check(now).map(|moment| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                tokio::time::sleep_until(moment.into()).await;
                let _ = myself.cast(TaskMsg::Wake);
            }))
        });
        let mut effects = self.turn.silent_for(clock.stall(now), Timestamp::now());
        effects.extend(clock.timeout(now).into_iter().flat_map(|error| self.turn.halt(Halt::Failed(error))));
        effects.into_iter().for_each(|effect| self.perform(effect));
    }

    /// The agent's own interrupt, then the keeper's steps. Its last output and cost are still read.
    async fn stop_agent(&mut self) -> Ending {
        let is_listening = matches!(self.stage, Stage::Running { .. })
            && !self.turn.has_outcome()
            && self.conversation.interrupt();
        if is_listening {
            self.flush();
            let _ = tokio::time::timeout(INTERRUPT_GRACE, self.drain_until(Turn::has_outcome)).await;
        }
        if let Stage::Running { link, .. } = &self.stage {
            link.finish(if is_listening || self.turn.has_outcome() { STOP_GRACE } else { Duration::ZERO });
        }
        self.drain_until(|_| false).await;
        match &self.stage {
            Stage::Ended(ending) => ending.clone(),
            _ => Exit::NotStarted("it was still queued".into()).into(),
        }
    }

    async fn drain_until(&mut self, is_enough: fn(&Turn) -> bool) {
        while let (Stage::Running { link, .. }, false) = (&mut self.stage, is_enough(&self.turn)) {
            let report = link.report().await;
            self.take_in(report);
        }
    }

    /// Ends the transcript with how the turn ended.
    fn sign_off(&mut self) {
        let (task, mut lines) = (&self.turn.task, Lines::default());
        task.remarks().iter().for_each(|remark| lines.note(Kind::Note, remark));
        match (task.turn.status, &task.turn.error) {
            (Status::Done, _) => {
                lines.note(Kind::Done, &text::headline(task.turn.result.as_deref().unwrap_or("done"), 200))
            }
            (status, error) => lines.note(Kind::Failed, error.as_deref().unwrap_or(status.name())),
        }
        if let Err(error) = self.transcript.append(lines) {
            self.turn.task.turn.warnings.push(format!("the transcript is incomplete: {error}"));
        }
    }

    fn publish(&mut self) {
        self.turn.task.total_output_lines = self.transcript.end().line;
        self.drafts.send_replace(Arc::new(self.turn.task.clone()));
        let _ = self.registry.cast(RegistryMsg::Changed(self.turn.task.task_id));
    }
}
