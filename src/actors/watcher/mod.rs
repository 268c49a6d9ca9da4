//! Watches one repository. It lives in the process of `supervise --watch`, and is a client of the daemon.

mod host;
mod polling;
mod triggers;

use std::{sync::Arc, time::Instant};

use jiff::Timestamp;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

pub use host::run;

use crate::{
    adapters::{
        directories::Origin,
        git,
        process::Launch,
        watch::{
            channels::Channels,
            config::Watched,
            files::Files,
            lock::Lock,
            server::{Fault, Tools},
        },
    },
    client::Client,
    domain::{
        collab::status::Status,
        environment::KEPT_MARKER,
        error::{Error, Result},
        pairing,
        restart::Failures,
        task::TaskId,
        watch::{
            event::{Event, Kind},
            memory::Memory,
            outbox::Outbox,
        },
    },
};

enum WatcherMsg {
    StartChild,
    ChildReady(Tools),
    ChildEnded(String),
    Poll,
    Polled(Result<Box<Status>, Fault>),
    Called(polling::Call, Result<Box<Status>, Fault>),
    TriggerEnded(Box<triggers::Outcome>),
    /// By the kill switch.
    Cancelled(Result<Vec<TaskId>>),
    /// The rate limit has room again.
    Deliver,
}

struct WatcherActor;

struct Start {
    client: Arc<Client>,
    watched: Watched,
    lock: Lock,
    verdict: oneshot::Sender<Result<()>>,
}

struct Watcher {
    myself: ActorRef<WatcherMsg>,
    client: Arc<Client>,
    watched: Arc<Watched>,
    files: Files,
    lock: Lock,
    memory: Memory,
    outbox: Outbox,
    channels: Channels,
    /// `None` while there is no child to call.
    tools: Option<Tools>,
    failures: Failures,
    /// One call at a time, so that each decision rests on the latest status.
    is_calling: bool,
    wants_poll: bool,
    trigger: Option<triggers::Running>,
    said: Said,
    poll_timer: Option<AbortOnDropHandle<()>>,
    delivery_timer: Option<AbortOnDropHandle<()>>,
    /// The jobs that own processes. They end on `stopping`, and the lock outlasts them.
    children: TaskTracker,
    stopping: CancellationToken,
    fault: Option<Error>,
    verdict: Option<oneshot::Sender<Result<()>>>,
}

/// What has been reported and is still so, which is not reported again.
#[derive(Default)]
struct Said {
    status: bool,
    outage: bool,
    kill_switch: bool,
    warnings: Vec<String>,
    failed_call: Option<polling::Call>,
    agent_problem: Option<String>,
}

impl Actor for WatcherActor {
    type Msg = WatcherMsg;
    type State = Watcher;
    type Arguments = Start;

    async fn pre_start(
        &self,
        myself: ActorRef<WatcherMsg>,
        start: Start,
    ) -> Result<Watcher, ActorProcessingErr> {
        let Start { client, watched, lock, verdict } = start;
        let (files, watched) = (Files::of(&watched.repo), Arc::new(watched));
        let remembered = files.memory();
        let memory = remembered.clone().ok().flatten().unwrap_or_default();
        let mut watcher = Watcher {
            outbox: Outbox::new(&watched.config, memory.undelivered.clone()),
            channels: Channels::open(watched.clone(), &client.caller.environment, client.caller.inheritance),
            myself,
            client,
            watched,
            files,
            lock,
            memory,
            tools: None,
            failures: Failures::default(),
            is_calling: false,
            wants_poll: false,
            trigger: None,
            said: Said::default(),
            poll_timer: None,
            delivery_timer: None,
            children: TaskTracker::new(),
            stopping: CancellationToken::new(),
            fault: None,
            verdict: Some(verdict),
        };
        let begun = watcher.begin(remembered.err());
        watcher.settle(begun);
        Ok(watcher)
    }

    async fn handle(
        &self,
        _: ActorRef<WatcherMsg>,
        message: WatcherMsg,
        watcher: &mut Watcher,
    ) -> Result<(), ActorProcessingErr> {
        let handled = match message {
            WatcherMsg::StartChild => watcher.start_child(),
            WatcherMsg::ChildReady(tools) => {
                watcher.tools = Some(tools);
                watcher.poll()
            }
            WatcherMsg::ChildEnded(reason) => watcher.child_ended(&reason),
            WatcherMsg::Poll => watcher.poll(),
            WatcherMsg::Polled(answer) => watcher.polled(answer),
            WatcherMsg::Called(call, answer) => watcher.called(call, answer),
            WatcherMsg::TriggerEnded(outcome) => watcher.trigger_ended(*outcome),
            WatcherMsg::Cancelled(tasks) => watcher.cancelled(tasks),
            WatcherMsg::Deliver => Ok(()),
        };
        watcher.settle(handled);
        Ok(())
    }

    async fn post_stop(
        &self,
        _: ActorRef<WatcherMsg>,
        watcher: &mut Watcher,
    ) -> Result<(), ActorProcessingErr> {
        watcher.stopping.cancel();
        watcher.children.close();
        watcher.children.wait().await;
        let reason = watcher.fault.as_ref().map(|fault| format!(": {}", fault.message)).unwrap_or_default();
        watcher.tell(Kind::Stopped, &format!("stopped watching{reason}"));
        let last = watcher.outbox.flush();
        let delivered = watcher.deliver(&last);
        watcher.channels.close().await;
        let verdict = watcher.fault.take().map_or(delivered, Err);
        watcher.verdict.take().map(|sender| sender.send(verdict));
        Ok(())
    }
}

impl Watcher {
    fn begin(&mut self, damage: Option<Error>) -> Result<()> {
        let Watched { config, repo, .. } = &*self.watched;
        let every = config.watch.poll_interval_sec.0;
        self.tell(Kind::Started, &format!("watching {} every {every}s: {}", repo.display(), config.mode()));
        damage.iter().for_each(|damage| self.tell(Kind::Warning, &damage.to_string()));
        self.report_interrupted()?;
        self.start_child()
    }

    /// Ends each step: delivers what is due, and then notes that on disk. A kill between the two
    /// repeats an event, and loses none.
    fn settle(&mut self, step: Result<()>) {
        let due = self.outbox.release(Instant::now());
        let delivered = self.deliver(&due);
        self.delivery_timer = self.outbox.due().map(|due| self.at(due, WatcherMsg::Deliver));
        if let Err(fault) = step.and(delivered) {
            self.fault.get_or_insert(fault);
            self.myself.stop(None);
        }
    }

    fn deliver(&mut self, events: &[Event]) -> Result<()> {
        let delivered = events.iter().enumerate().try_for_each(|(index, event)| {
            self.channels.deliver(event).inspect_err(|_| self.outbox.put_back(&events[index..]))
        });
        delivered.and(self.save())
    }

    fn save(&mut self) -> Result<()> {
        self.memory.undelivered = self.outbox.waiting().into();
        self.files.save(&self.memory)
    }

    fn tell(&mut self, kind: Kind, message: &str) {
        self.outbox.offer(Event::new(kind, message, Timestamp::now()), Instant::now());
    }

    fn audit(&self, entry: &Value) -> Result<()> {
        self.files.audit(entry, &self.watched.config.limits)
    }

    /// A config's relative paths start at the repository.
    fn origin(&self) -> Origin<'_> {
        Origin { cwd: &self.watched.repo, ..self.client.caller.origin() }
    }

    /// A child runs in the repository, and reaches the daemon that this process does.
    fn launch(&self, program: &str, arguments: &[String]) -> Result<Launch, String> {
        let (caller, repo) = (&self.client.caller, &self.watched.repo);
        let found =
            self.origin().program(program).ok_or_else(|| format!("there is no program `{program}`"))?;
        let command = [found.to_string_lossy().into()].into_iter().chain(arguments.iter().cloned()).collect();
        let mut environment = git::without_repository(&caller.environment);
        // It passes as this process does, by its ancestry.
        environment.remove(pairing::TOKEN);
        environment.set("SUPERVISE_STATE_DIR", self.client.state.root());
        environment.set(KEPT_MARKER, self.client.state.root());
        Ok(Launch::new(command, repo.clone(), environment, caller.inheritance))
    }

    /// Runs `job` beside the mailbox, and sends what it gives.
    fn job<F>(&self, job: F) -> impl Future<Output = ()> + use<F>
    where
        F: Future<Output = WatcherMsg>,
    {
        let myself = self.myself.clone();
        async move { drop(myself.cast(job.await)) }
    }

    fn at(&self, time: Instant, message: WatcherMsg) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(tokio::spawn(self.job(async move {
            tokio::time::sleep_until(time.into()).await;
            message
        })))
    }
}
