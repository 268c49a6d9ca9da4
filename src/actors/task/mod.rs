//! One turn of one task. It carries out what `domain::turn` decides.
//!
//! Every turn ends in `post_stop`, whether by a cancel, a limit or the agent's own exit.

mod command;
mod effects;
mod ending;
mod kin;
mod proving;
mod runner;
mod setup;
mod snapshots;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    adapters::{
        agents::{Protocol, conversation::Conversation, launcher::Launcher},
        process::{
            Launch,
            allocation::Allocation,
            link::{Link, Standby},
        },
        store::transcript::Transcript,
    },
    domain::{
        clock::TurnClock,
        environment::TURN_MARKER,
        pairing::By,
        permission::Policy,
        settings::Settings,
        task::Task,
        turn::{Effect, Halt, Remains, Turn},
    },
    msgs::{
        Services,
        audit::Trail,
        protocol::Delivery,
        registry::RegistryMsg,
        task::{TaskMsg, TurnOrder},
    },
};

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
    services: Services,
    registry: ActorRef<RegistryMsg>,
    drafts: watch::Sender<Arc<Task>>,
    settings: Settings,
    policy: Policy,
    notifies: bool,
    launcher: Launcher,
    prefix: Option<Vec<String>>,
    allocation: Option<Allocation>,
    standby: Option<Standby>,
    turn: Turn,
    transcript: Transcript,

    /// Who started the turn, and who is answering a request just now.
    by: By,
    answerer: Option<By>,
    /// From the moment that the turn's start is sent to it.
    trail: Option<Trail>,
    kin: kin::Kin,
    proving: proving::Proving,
    was_launched: bool,
    snapshots: Option<snapshots::Snapshots>,
    clock: TurnClock,
    alarm: Option<AbortOnDropHandle<()>>,
    stage: Stage,
}

enum Stage {
    /// Waiting for a slot, for a snapshot, for the budget's word or for a usage limit to end.
    Idle,
    /// Waiting for the runner, with what to do then.
    Allocating(fn(&mut State)),
    /// Waiting for leave to run the verify command.
    Asking,
    Commanding(command::Command),
    /// Waiting for a review, or for a look at the files.
    Proving(#[expect(dead_code, reason = "dropping it ends the job")] AbortOnDropHandle<()>),
    /// Ready to launch, once the audit trail says so.
    Recording(Box<(Launch, Box<dyn Protocol>)>),
    Running {
        link: Link,
        conversation: Box<Conversation>,
    },
    Ended(Remains),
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
        let TurnOrder {
            mut launcher,
            prefix,
            policy,
            terms,
            settings,
            by,
            family,
            notifies,
            request,
            reviewer,
            ..
        } = order;
        let task = Task::clone(&drafts.borrow());
        launcher.environment.set(TURN_MARKER, task.turn_marker());
        Ok(State {
            kin: kin::Kin::new(family, myself.clone()),
            myself,
            services: self.services.clone(),
            registry: self.registry.clone(),
            drafts,
            clock: TurnClock::paused(&settings, Instant::now()),
            settings,
            policy,
            notifies,
            launcher,
            prefix,
            allocation: None,
            standby: None,
            turn: Turn::new(task, terms),
            transcript,
            by,
            answerer: None,
            proving: proving::Proving::new(request, reviewer),
            trail: None,
            was_launched: false,
            snapshots: None,
            alarm: None,
            stage: Stage::Idle,
        })
    }

    async fn handle(
        &self,
        _: ActorRef<TaskMsg>,
        message: TaskMsg,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            TaskMsg::Go if state.lacks_allocation() => state.allocate(State::begin),
            TaskMsg::Go => state.begin(),
            TaskMsg::Runner(news) => state.heard_from_runner(news),
            TaskMsg::Report => {
                if let Stage::Running { link, .. } | Stage::Commanding(command::Command { link, .. }) =
                    &mut state.stage
                {
                    link.try_report().into_iter().for_each(|report| state.take_in(report));
                }
            }
            TaskMsg::Saving(done, total) => state.show_saving(done, total),
            TaskMsg::Opened(opened) => state.first_snapshot_taken(opened),
            TaskMsg::Looked(finished, look) => state.looked(*finished, look),
            TaskMsg::AskedBelow(task) => state.asked_below(&task),
            TaskMsg::Wake => state.check_clock(),
            TaskMsg::Spent(today, then) => state.spent(today, then),
            TaskMsg::Recorded(outcome) => state.recorded(outcome),
            TaskMsg::Answer(request, verdict, by, reply) => {
                let answered = state.turn.answer(&request, verdict).map(|effects| {
                    state.answerer = Some(by);
                    state.perform(effects);
                });
                let _ = reply.send(answered);
            }
            TaskMsg::Message(text, reply) => {
                let delivery = state.deliver(text);
                let _ = reply.send((delivery, state.transcript.end().line));
            }
        }
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<TaskMsg>, state: &mut State) -> Result<(), ActorProcessingErr> {
        if !matches!(state.stage, Stage::Ended(_)) {
            state.advance(|turn| {
                turn.halt(if self.closing.is_cancelled() { Halt::Interrupted } else { Halt::Canceled })
            });
        }
        state.end().await;
        Ok(())
    }
}

impl State {
    fn advance(&mut self, step: impl FnOnce(&mut Turn) -> Vec<Effect>) {
        let effects = step(&mut self.turn);
        self.perform(effects);
    }

    fn deliver(&mut self, message: String) -> Delivery {
        let is_listening = !self.turn.has_outcome();
        let was_steered =
            is_listening && self.converse(|conversation| conversation.steer(&message)) == Some(true);
        self.proving.request.extend(["\n\n", &message]);
        self.advance(|turn| turn.add_message(message, was_steered));
        if was_steered { Delivery::Steered } else { Delivery::Queued }
    }
}
