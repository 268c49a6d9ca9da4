//! Knows every task and terminal. It admits and queues turns, and shows clients only what has been saved.

mod recovery;
mod spared;
mod terminals;
mod worktrees;

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort, SupervisionEvent};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::task::{Assignment, TaskActor};
use crate::{
    adapters::{
        audit,
        git::User,
        headroom,
        store::{catalog::Catalog, transcript::Transcript},
    },
    domain::{
        error::{Error, Result},
        queue::{Claim, Queue, Ticket},
        select::{Filter, Listing, Selector},
        task::{Status, Task, TaskId},
        transcript::{Kind, Lines},
        turn,
    },
    msgs::{
        Services,
        audit::Audit,
        registry::{Found, Live, RegistryMsg},
        task::{TaskHandle, TurnOrder},
        terminal::TerminalHandle,
    },
};

pub struct RegistryActor;

pub struct Registry {
    myself: ActorRef<RegistryMsg>,
    services: Services,
    catalog: Catalog,
    turns: HashMap<TaskId, Entry>,
    queue: Queue,
    worktrees: worktrees::Worktrees,
    spared: Vec<spared::Spared>,
    terminals: Vec<(String, TerminalHandle)>,
    revision: u64,
    parked_lists: Vec<(Filter, RpcReplyPort<Listing>)>,
    /// Tells a task's actor that its stop is an interruption, and no cancel.
    closing: CancellationToken,
}

/// A turn, from its admission until its end is saved.
struct Entry {
    live: Live,
    /// The record as the turn's actor has it.
    draft: watch::Receiver<Arc<Task>>,
    published: watch::Sender<Arc<Task>>,
    /// The last record, once the actor has gone.
    last: Option<Arc<Task>>,
    /// One save at a time keeps them in order.
    is_saving: bool,
    last_saved: Arc<Task>,
    admission: Option<RpcReplyPort<Result<Arc<Task>>>>,
    tasks_kept: usize,
    /// For whom old tasks' worktrees are removed when this turn ends.
    user: User,
}

impl Actor for RegistryActor {
    type Msg = RegistryMsg;
    type State = Registry;
    type Arguments = Services;

    async fn pre_start(
        &self,
        myself: ActorRef<RegistryMsg>,
        services: Services,
    ) -> Result<Registry, ActorProcessingErr> {
        Ok(Registry {
            myself,
            catalog: Catalog::empty(&services.state),
            services,
            turns: HashMap::new(),
            queue: Queue::default(),
            worktrees: worktrees::Worktrees::default(),
            spared: Vec::new(),
            terminals: Vec::new(),
            // Unlike that of any earlier registry, so that a parked listing returns after a restart.
            revision: fastrand::u64(..1 << 48),
            parked_lists: Vec::new(),
            closing: CancellationToken::new(),
        })
    }

    /// Here the root is not kept waiting, and requests queue in the mailbox.
    async fn post_start(
        &self,
        _: ActorRef<RegistryMsg>,
        registry: &mut Registry,
    ) -> Result<(), ActorProcessingErr> {
        registry.catalog = recovery::recover(&registry.services).await?;
        registry.services.root.busy(false);
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<RegistryMsg>,
        message: RegistryMsg,
        registry: &mut Registry,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            RegistryMsg::Admit(task, order, reply) => match registry.admit(*task, *order).await {
                Ok(entry) => entry.admission = Some(reply),
                Err(error) => drop(reply.send(Err(error))),
            },
            RegistryMsg::Find(selector, reply) => {
                let found = registry.catalog.find(&selector).map(|task| Found {
                    live: registry.admitted(task.task_id).map(|entry| entry.live.clone()),
                    task,
                });
                let _ = reply.send(found);
            }
            RegistryMsg::List(filter, Some(seen), reply) if seen == registry.revision => {
                registry.parked_lists.retain(|(_, reply)| !reply.is_closed());
                registry.parked_lists.push((filter, reply));
            }
            RegistryMsg::List(filter, _, reply) => drop(reply.send(registry.list(&filter))),
            RegistryMsg::Changed(id) => registry.save_latest(id),
            RegistryMsg::Saved(task, outcome) => registry.saved(task, outcome),
            RegistryMsg::Reserve(selector, reply) => drop(reply.send(registry.reserve(&selector))),
            RegistryMsg::Amended(task) => registry.amended(task),
            RegistryMsg::Pruned { reservation, was_removed } => {
                registry.pruned(reservation.task.task_id, was_removed)
            }
            RegistryMsg::Spare(task, link, processes) => registry.spare(task, link, processes),
            RegistryMsg::StillSpared(keeper, processes) => registry.still_spared(keeper, processes),
            RegistryMsg::EndSpared(task) => registry.end_spared(task),
            RegistryMsg::OpenTerminal(order, reply) => drop(reply.send(registry.open_terminal(*order).await)),
            RegistryMsg::FindTerminal(id, reply) => drop(reply.send(registry.terminal(&id))),
            RegistryMsg::ListTerminals(reply) => {
                let _ = reply.send(registry.open_terminals().map(|(_, terminal)| terminal.clone()).collect());
            }
            RegistryMsg::Crash => panic!("told to crash"),
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<RegistryMsg>,
        event: SupervisionEvent,
        registry: &mut Registry,
    ) -> Result<(), ActorProcessingErr> {
        let (actor, cause) = match event {
            SupervisionEvent::ActorTerminated(actor, ..) => (actor, "its actor was killed".into()),
            SupervisionEvent::ActorFailed(actor, error) => (actor, error.to_string()),
            _ => return Ok(()),
        };
        registry.terminals.retain(|(_, terminal)| terminal.0.get_id() != actor.get_id());
        registry.report_use();
        let ended =
            registry.turns.iter_mut().find(|(_, entry)| entry.live.actor.0.get_id() == actor.get_id());
        if let Some((&id, entry)) = ended {
            let fault = Error::refused(
                format!("supervise failed during this turn: {cause}"),
                "send a follow-up to carry on",
            );
            let order = registry.catalog.next_order();
            entry.last = Some(entry.ended(Status::Failed, fault, &registry.services.audit, order));
            registry.save_latest(id);
        }
        Ok(())
    }

    async fn post_stop(
        &self,
        myself: ActorRef<RegistryMsg>,
        registry: &mut Registry,
    ) -> Result<(), ActorProcessingErr> {
        registry.closing.cancel();
        registry.spared.clear();
        myself.stop_children_and_wait(None, Some(super::task::STOP_LIMIT)).await;
        for (_, entry) in registry.turns.drain() {
            let mut last = entry.last.clone().unwrap_or_else(|| {
                entry.ended(
                    Status::Interrupted,
                    turn::interruption(),
                    &registry.services.audit,
                    registry.catalog.next_order(),
                )
            });
            if let Err(error) = registry.services.persistence.save(&last).await {
                note_unsaved(&mut last, &error);
            }
            entry.published.send_replace(last);
        }
        Ok(())
    }
}

fn note_unsaved(task: &mut Arc<Task>, error: &Error) {
    tracing::error!("{error}");
    if !task.is_live() {
        Arc::make_mut(task).turn.warnings.push(format!("this record could not be saved at once: {error}"));
    }
}

impl Entry {
    /// The actor's last draft. If it never concluded the turn, this does.
    fn ended(&self, status: Status, cause: Error, audit: &Audit, order: u64) -> Arc<Task> {
        let mut task = Task::clone(&self.draft.borrow());
        task.turn.end_order = Some(order);
        if task.is_live() {
            task.total_output_lines = self.live.feed.total_lines();
            task.abandon_turn(status, cause, Timestamp::now());
            audit.note(
                self.live.family.logs.clone(),
                audit::Entry::turn_end(&task).line(Some(task.task_id), None),
            );
        }
        task.into()
    }
}

impl Registry {
    async fn admit(&mut self, mut task: Task, order: TurnOrder) -> Result<&mut Entry> {
        headroom::for_work()?;
        let now = Timestamp::now();
        if task.turns == 0 {
            self.check_name_is_free(&task)?;
            self.catalog.highest_counter += 1;
            task.task_id = TaskId { counter: self.catalog.highest_counter, random: fastrand::u32(..) };
            task.started_at = now;
        } else if self.turns.contains_key(&task.task_id)
            || !self
                .catalog
                .find(&Selector::Id(task.task_id))
                .is_ok_and(|known| known.turn == task.turn && known.isolation == task.isolation)
        {
            let message = format!("{} is in the middle of a turn", task.task_id);
            return Err(Error::busy(message));
        }
        let id = task.task_id;
        // A turn can be reviewed even if it may not delegate.
        let (parent, most_children) =
            (order.family.parent.as_ref(), order.settings.max_children.max(task.is_review.into()));
        if let Some(parent) = parent.filter(|parent| parent.children.len() >= most_children) {
            let message =
                format!("this worker has {} tasks under way, which is max_children", parent.children.len());
            return Err(Error::refused(message, "wait for one to end"));
        }
        self.worktrees.enter(id)?;
        let mut transcript = Transcript::open(&self.services.state, id)?;
        order.settings.check_transcript(transcript.end().offset)?;
        task.begin_turn(&order.message, transcript.end().line, now);
        task.turn.turn_order = self.catalog.next_order();
        task.turn.warnings.clone_from(&order.warnings);
        let mut prompt = Lines::default();
        prompt.note(Kind::Prompt, &order.message);
        transcript.append(prompt)?;
        // A child must not wait for the slot of the turn that waits for it.
        let (limit, claim) = match parent {
            Some(_) => (usize::MAX, Claim::None),
            None => (order.settings.concurrency(task.runner.as_deref()), order.claim),
        };
        if self.queue.join(id, Ticket { runner: task.runner.clone(), limit, claim }) && task.runner.is_none()
        {
            task.turn.status = Status::Running;
        }

        let task = Arc::new(task);
        let ((drafts, draft), (published, record)) =
            (watch::channel(task.clone()), watch::channel(task.clone()));
        let (feed, tasks_kept) = (transcript.feed(), order.settings.max_tasks.get());
        let user = User {
            environment: order.launcher.environment.clone(),
            inheritance: order.launcher.inheritance,
            state: self.services.state.clone(),
        };
        let family = order.family.clone();
        let actor = TaskActor {
            services: self.services.clone(),
            registry: self.myself.clone(),
            closing: self.closing.clone(),
        };
        let spawned = self.myself.spawn_linked(None, actor, Assignment { order, transcript, drafts }).await;
        let (actor, _) = spawned.map_err(|error| {
            self.queue.leave(id);
            Error::refused(format!("cannot start the turn: {error}"), "try again")
        })?;
        self.services.root.busy(true);
        self.save(task.clone());
        let live = Live { record, feed, actor: TaskHandle(actor), family };
        let entry = Entry {
            live,
            draft,
            published,
            last: None,
            is_saving: true,
            last_saved: task,
            admission: None,
            tasks_kept,
            user,
        };
        Ok(self.turns.entry(id).insert_entry(entry).into_mut())
    }

    fn check_name_is_free(&self, task: &Task) -> Result<()> {
        let Some(name) = &task.name else { return Ok(()) };
        let saved =
            self.catalog.summaries().filter(|other| other.name == task.name).map(|other| other.task_id);
        let unsaved = self.turns.iter().filter(|(_, entry)| entry.draft.borrow().name == task.name);
        match saved.chain(unsaved.map(|(&id, _)| id)).next() {
            Some(other) => Err(Error::refused(
                format!("the name `{name}` belongs to {other}"),
                format!("choose another, or continue that task (`supervise -r {name} MESSAGE`)"),
            )),
            None => Ok(()),
        }
    }

    fn admitted(&self, id: TaskId) -> Option<&Entry> {
        self.turns.get(&id).filter(|entry| entry.admission.is_none())
    }

    fn list(&self, filter: &Filter) -> Listing {
        let mut listing = self.catalog.list(filter);
        for task in &mut listing.tasks {
            if let Some(entry) = self.admitted(task.task_id) {
                Arc::make_mut(task).total_output_lines = entry.live.feed.total_lines();
            }
        }
        Listing { revision: self.revision, ..listing }
    }

    fn save_latest(&mut self, id: TaskId) {
        let Some(entry) = self.turns.get_mut(&id).filter(|entry| !entry.is_saving) else { return };
        // The end of a turn waits for its actor to go, so that a follow-up never finds it busy.
        let latest =
            entry.last.clone().or_else(|| Some(entry.draft.borrow().clone()).filter(|draft| draft.is_live()));
        if let Some(latest) = latest.filter(|latest| !Arc::ptr_eq(latest, &entry.last_saved)) {
            (entry.is_saving, entry.last_saved) = (true, latest.clone());
            self.save(latest);
        }
    }

    fn save(&self, task: Arc<Task>) {
        let (persistence, myself) = (self.services.persistence.clone(), self.myself.clone());
        tokio::spawn(async move {
            let outcome = persistence.save(&task).await;
            let _ = myself.cast(RegistryMsg::Saved(task, outcome));
        });
    }

    fn saved(&mut self, mut task: Arc<Task>, outcome: Result<()>) {
        let id = task.task_id;
        let Some(entry) = self.turns.get_mut(&id) else { return };
        entry.is_saving = false;
        match (entry.admission.take(), outcome) {
            (Some(admission), Err(error)) => {
                entry.live.actor.0.kill();
                let _ = admission.send(Err(error));
                return self.retire(id);
            }
            (Some(admission), Ok(())) => {
                if self.queue.is_running(id) {
                    entry.live.actor.go();
                }
                let _ = admission.send(Ok(task.clone()));
            }
            (None, Err(error)) => note_unsaved(&mut task, &error),
            (None, Ok(())) => {}
        }
        let published = entry.published.clone();
        let task = self.with_spared(task);
        published.send_replace(task.clone());
        self.catalog.insert(task.clone());
        if task.is_live() {
            self.save_latest(id);
        } else {
            self.retire(id);
        }
        self.announce();
    }

    fn report_use(&self) {
        self.services.stirs.stir();
        self.services
            .root
            .busy(!(self.turns.is_empty() && self.terminals.is_empty() && self.spared.is_empty()));
    }

    fn announce(&mut self) {
        self.revision += 1;
        for (filter, reply) in std::mem::take(&mut self.parked_lists) {
            let _ = reply.send(self.list(&filter));
        }
    }

    fn retire(&mut self, id: TaskId) {
        let Some(entry) = self.turns.remove(&id) else { return };
        for next in self.queue.leave(id) {
            self.admitted(next).iter().for_each(|next| next.live.actor.go());
        }
        self.report_use();
        self.prune(entry.tasks_kept, &entry.user);
    }
}
