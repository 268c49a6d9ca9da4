//! The top of the tree: it restarts the services, gives each client a session, and stops in order.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use ractor::{Actor, ActorCell, ActorId, ActorProcessingErr, ActorRef, SpawnErr, SupervisionEvent};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{
    audit::AuditActor, budget::BudgetActor, persistence::PersistenceActor, registry::RegistryActor,
    session::SessionActor,
};
use crate::{
    adapters::store::StateDir,
    domain::{
        error::{Error, Result},
        restart::{Failures, Policy},
    },
    msgs::{
        Services,
        root::{Role, Root, RootMsg, Tree},
    },
};

const RESTARTS: Policy = Policy {
    first_delay: Duration::from_millis(10),
    longest_delay: Duration::from_secs(1),
    most_restarts: 5,
    window: Duration::from_secs(60),
};
const STOP_PATIENCE: Duration = Duration::from_secs(5);

/// A tree, as its host sees it.
pub struct Running {
    pub services: Services,
    /// Set once the tree has begun to stop.
    pub stopping: CancellationToken,
    fault: Arc<OnceLock<Error>>,
    ended: tokio::task::JoinHandle<()>,
}

impl Running {
    /// Stops the tree. The error is the fault that had already made it stop, if one had.
    pub async fn stop(self) -> Result<()> {
        self.services.root.stop("its host asked it to");
        let _ = self.ended.await;
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}

/// `program` is the `supervise` binary. With `idle_exit`, the tree stops after so long unused.
pub async fn start(state: StateDir, program: PathBuf, idle_exit: Option<Duration>) -> Result<Running> {
    let (stopping, fault) = (CancellationToken::new(), Arc::default());
    let root = RootActor { state, program, idle_exit, stopping: stopping.clone(), fault: Arc::clone(&fault) };
    let failed =
        |reason: String| Error::refused(format!("the daemon could not start: {reason}"), "read its log");
    let (sender, services) = oneshot::channel();
    let (_, ended) = Actor::spawn(None, root, sender).await.map_err(|error| failed(error.to_string()))?;
    let services = services.await.map_err(|error| failed(error.to_string()))?;
    Ok(Running { services, stopping, fault, ended })
}

struct RootActor {
    state: StateDir,
    program: PathBuf,
    idle_exit: Option<Duration>,
    stopping: CancellationToken,
    fault: Arc<OnceLock<Error>>,
}

struct State {
    services: Services,
    failures: BTreeMap<Role, Failures>,
    restarts: BTreeMap<Role, u32>,
    sessions: HashSet<ActorId>,
    is_busy: bool,
    errands: usize,
    /// Counts the changes of use, so that an idle timer can tell that it is out of date.
    changes: u64,
}

impl Actor for RootActor {
    type Msg = RootMsg;
    type State = State;
    type Arguments = oneshot::Sender<Services>;

    async fn pre_start(
        &self,
        myself: ActorRef<RootMsg>,
        host: Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let services = Services {
            state: self.state.clone(),
            program: self.program.clone(),
            root: Root(myself.clone()),
            persistence: Default::default(),
            audit: Default::default(),
            budget: Default::default(),
            registry: Default::default(),
            races: Default::default(),
            stirs: Default::default(),
            sponsors: Default::default(),
            workspaces: Default::default(),
        };
        for role in Role::ALL {
            spawn(role, &services).await?;
        }
        let _ = host.send(services.clone());
        let restarts = Role::ALL.map(|role| (role, 0)).into();
        let mut state = State {
            services,
            failures: BTreeMap::new(),
            restarts,
            sessions: HashSet::new(),
            is_busy: false,
            errands: 0,
            changes: 0,
        };
        self.note_change_of_use(&myself, &mut state);
        Ok(state)
    }

    async fn handle(
        &self,
        myself: ActorRef<RootMsg>,
        message: RootMsg,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            RootMsg::Connected(client) => {
                let (session, _) =
                    myself.spawn_linked(None, SessionActor(state.services.clone()), client).await?;
                state.sessions.insert(session.get_id());
                self.note_change_of_use(&myself, state);
            }
            RootMsg::Busy(is_busy) if is_busy == state.is_busy => {}
            RootMsg::Busy(is_busy) => {
                state.is_busy = is_busy;
                self.note_change_of_use(&myself, state);
            }
            RootMsg::Errand(has_begun) => {
                state.errands = if has_begun { state.errands + 1 } else { state.errands - 1 };
                self.note_change_of_use(&myself, state);
            }
            RootMsg::Restart(role) => {
                spawn(role, &state.services).await?;
                *state.restarts.entry(role).or_default() += 1;
                state.services.stirs.stir();
            }
            RootMsg::IdleOver(changes) if changes == state.changes => myself.stop(Some("it was idle".into())),
            RootMsg::IdleOver(_) => {}
            RootMsg::Describe(reply) => {
                let _ = reply.send(Tree {
                    clients: state.sessions.len(),
                    is_busy: state.has_work(),
                    restarts: state.restarts.clone(),
                });
            }
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<RootMsg>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let (child, cause) = match event {
            SupervisionEvent::ActorFailed(child, error) => (child.get_id(), error.to_string()),
            SupervisionEvent::ActorTerminated(child, _, reason) => {
                (child.get_id(), reason.unwrap_or_default())
            }
            _ => return Ok(()),
        };
        if state.sessions.remove(&child) {
            self.note_change_of_use(&myself, state);
        }
        let holds_role =
            |role: &Role| cell(*role, &state.services).is_some_and(|cell| cell.get_id() == child);
        let Some(role) = Role::ALL.into_iter().find(holds_role) else { return Ok(()) };
        match state.failures.entry(role).or_default().record(&RESTARTS, Instant::now()) {
            Some(delay) => {
                tracing::warn!("restarting {role:?} in {delay:?}: {cause}");
                myself.send_after(delay, move || RootMsg::Restart(role));
            }
            None => {
                let message = format!("{role:?} failed too often to be restarted again: {cause}");
                tracing::error!("stopping: {message}");
                let _ = self
                    .fault
                    .set(Error::refused(message, format!("read the log in {}", self.state.logs().display())));
                myself.stop(None);
            }
        }
        Ok(())
    }

    /// Turns end first, so that their clients hear how, and what they wrote is saved last.
    async fn post_stop(
        &self,
        myself: ActorRef<RootMsg>,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        self.stopping.cancel();
        if let Some(registry) = cell(Role::Registry, &state.services) {
            let _ = registry.stop_and_wait(None, Some(STOP_PATIENCE)).await;
        }
        let sessions =
            myself.get_children().into_iter().filter(|child| state.sessions.contains(&child.get_id()));
        let sessions: Vec<ActorCell> = sessions.inspect(|session| session.stop(None)).collect();
        for session in sessions {
            let _ = session.wait(Some(STOP_PATIENCE)).await;
        }
        myself.drain_children_and_wait(Some(STOP_PATIENCE)).await;
        Ok(())
    }
}

impl State {
    fn has_work(&self) -> bool {
        self.is_busy || self.errands > 0
    }
}

impl RootActor {
    fn note_change_of_use(&self, myself: &ActorRef<RootMsg>, state: &mut State) {
        state.changes += 1;
        state.services.stirs.stir();
        if let Some(after) = self.idle_exit.filter(|_| state.sessions.is_empty() && !state.has_work()) {
            let changes = state.changes;
            myself.send_after(after, move || RootMsg::IdleOver(changes));
        }
    }
}

async fn spawn(role: Role, services: &Services) -> Result<(), SpawnErr> {
    let (root, state) = (&services.root.0, services.state.clone());
    match role {
        Role::Persistence => {
            services.persistence.install(root.spawn_linked(None, PersistenceActor(state), ()).await?.0)
        }
        Role::Audit => services.audit.install(root.spawn_linked(None, AuditActor, ()).await?.0),
        Role::Budget => services.budget.install(root.spawn_linked(None, BudgetActor(state), ()).await?.0),
        Role::Registry => {
            services.registry.install(root.spawn_linked(None, RegistryActor, services.clone()).await?.0)
        }
    }
    Ok(())
}

fn cell(role: Role, services: &Services) -> Option<ActorCell> {
    match role {
        Role::Persistence => services.persistence.cell(),
        Role::Audit => services.audit.cell(),
        Role::Budget => services.budget.cell(),
        Role::Registry => services.registry.cell(),
    }
}
