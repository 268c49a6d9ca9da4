//! What a client can ask for: the guards, then calls on the actors' handles.

mod collab;
mod gate;
mod pairing;
mod permissions;
mod prompt;
mod surveys;
mod terminals;
mod trust;
mod undo;
mod watch;
mod worktrees;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::{Mutex, OnceCell};
use tokio_util::sync::CancellationToken;

use crate::{
    adapters::{
        audit::Entry,
        git::User,
        platform::RealPath,
        process::{allocation, peer::Peer},
        repair::{Repaired, repair},
        settings,
        snapshots::{Coverage, Store, diff::Diff, in_background},
    },
    domain::{
        environment::{Environment, KEPT_MARKER},
        error::{Error, Result},
        pairing::{By, Standing},
        select::{Listing, Selector},
        settings::Settings,
        task::{Access, Task, TaskId},
    },
    msgs::{
        Services,
        audit::Logs,
        family::{Family, Purse},
        protocol::{Call, Caller, Crash, Front, List, Request, Shutdown},
        sponsors::Visitor,
        workspaces::Place,
    },
};

/// One client's standing with the daemon.
#[derive(Clone)]
pub struct Context {
    pub services: Services,
    pub caller: Arc<Caller>,
    /// Set when the client has gone.
    pub connection: CancellationToken,
    visitor: Arc<Visitor>,
    standing: Standing,
    /// Set for a worker, once it has passed the gate.
    parent: Option<Parent>,
    /// The budget of the race that is being started.
    pot: Option<Arc<Purse>>,
    repaired: Arc<OnceCell<Repaired>>,
    told: Arc<Mutex<surveys::Told>>,
}

/// The turn under which a caller runs.
#[derive(Clone)]
struct Parent {
    task: Arc<Task>,
    family: Arc<Family>,
}

impl Parent {
    fn check_within(&self, directory: &Path) -> Result<()> {
        let Task { task_id, cwd, add_dirs, access, runner, .. } = &*self.task;
        // A sandbox makes the directory of each task writable, and no other.
        let is_free = runner.is_none();
        let mut own = [cwd].into_iter().chain(add_dirs.iter().filter(|_| is_free));
        if (is_free && *access == Access::Full) || own.any(|own| directory.starts_with(own)) {
            return Ok(());
        }
        Err(Error::refused(
            format!(
                "a worker cannot set work going in {}, outside the directories of {task_id}",
                directory.display()
            ),
            format!("work under {}", cwd.display()),
        ))
    }
}

impl Context {
    pub fn new(services: Services, caller: Caller, mut peer: Peer) -> Self {
        peer.worker_of = peer.worker_of.or_else(|| allocation::worker_of(&caller.environment));
        let (launcher, was_rejected) = Default::default();
        let visitor = Arc::new(Visitor { caller: caller.clone(), peer, launcher, was_rejected });
        Self {
            services,
            caller: caller.into(),
            connection: CancellationToken::new(),
            standing: gate::first_standing(&visitor),
            visitor,
            parent: None,
            pot: None,
            repaired: Arc::default(),
            told: Arc::default(),
        }
    }

    /// The client's environment as its work gets it. This can take a login shell, so it is done once.
    async fn repaired(&self) -> &Repaired {
        self.repaired
            .get_or_init(|| repair(&self.services.program, &self.caller.environment, self.caller.inheritance))
            .await
    }

    /// Read afresh each time, so that an edit of the file reaches a client that stays connected.
    fn settings(&self) -> Result<Settings> {
        match &self.parent {
            Some(parent) => Ok(parent.family.settings.clone()),
            None => settings::load(&self.services.state, &self.caller.environment),
        }
    }

    fn by(&self) -> By {
        let front = match self.caller.front {
            Front::Shell => "shell",
            Front::Mcp => "mcp",
            Front::Web => "web",
        };
        By { front, pid: self.visitor.peer.pid, standing: self.standing.clone() }
    }

    fn logs(&self, settings: &Settings) -> Logs {
        match &self.parent {
            Some(parent) => parent.family.logs.clone(),
            None => Logs::new(&self.services.state, settings, self.caller.origin()),
        }
    }

    /// Puts something that has happened in the audit trail.
    async fn record(&self, task: Option<TaskId>, entry: Entry<'_>) {
        let logs = match self.visitor.peer.worker_of {
            // Its own variables would have the daemon write wherever it likes.
            Some(id) => {
                let found = self.services.registry.find(&Selector::Id(id)).await.ok();
                found.and_then(|found| found.live).map(|live| live.family.logs.clone())
            }
            None => self.settings().ok().map(|settings| self.logs(&settings)),
        };
        let logs = logs.unwrap_or_else(|| Logs::of_daemon(&self.services.state));
        let _ = self.services.audit.note(logs, entry.line(task, Some(&self.by()))).await;
    }

    async fn diff(&self, task: &Task, wants_patch: bool) -> Result<Diff> {
        let (state, coverage) =
            (self.services.state.clone(), Coverage::new(&self.settings()?, &self.caller.environment));
        let task = task.clone();
        in_background(move || Store::open(&state, coverage)?.diff(&task, None, wants_patch)).await
    }

    async fn hold(&self, directory: &Path) -> Result<Place> {
        self.services.workspaces.hold(directory, self.visitor.peer.worker_of).await
    }

    /// The directory in which new work runs.
    fn directory(&self, named: Option<&Path>, settings: &Settings) -> Result<PathBuf> {
        let origin = self.caller.origin();
        let is_mcp = self.caller.front == Front::Mcp;
        // A person in a shell means the directory that they are in.
        if let Some(named) = named.or(settings.default_cwd.as_deref().filter(|_| is_mcp)) {
            return origin.workspace(named, settings);
        }
        let is_home = origin.home().and_then(|home| home.real().ok()).is_some_and(|home| home == origin.cwd);
        if is_mcp && (is_home || (origin.cwd.has_root() && origin.cwd.parent().is_none())) {
            return Err(Error::usage(
                format!("no directory was named, and the server's own is {}", origin.cwd.display()),
                "pass the project's directory as cwd, or set SUPERVISE_DEFAULT_CWD",
            ));
        }
        origin.workspace(origin.cwd, settings)
    }

    fn check_not_open(&self, task: TaskId) -> Result<()> {
        if !self.services.state.is_open(task) {
            return Ok(());
        }
        Err(Error::refused(format!("{task} is open in the agent's own interface"), "leave that first"))
    }

    async fn worker_environment(&self, cwd: &Path) -> Environment {
        let mut environment = self.repaired().await.environment.for_worker();
        environment.set("PWD", cwd);
        environment.set("SUPERVISE_STATE_DIR", self.services.state.root());
        environment.set(KEPT_MARKER, self.services.state.root());
        environment
    }

    async fn user(&self) -> User {
        User {
            environment: self.repaired().await.environment.clone(),
            inheritance: self.caller.inheritance,
            state: self.services.state.clone(),
        }
    }

    /// A call is dropped when its client goes, which must not leave a repository half changed.
    async fn to_the_end<T, F>(&self, work: impl FnOnce(Self) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (work, errand) = (work(self.clone()), self.services.root.errand());
        let outcome = tokio::spawn(async move { (work.await, drop(errand)).0 }).await;
        outcome.map_err(|_| Error::refused("the daemon failed on this request", "read its log"))?
    }

    pub async fn run(&self, mut request: Request) -> Result<Box<RawValue>> {
        gate::pass(self, &mut request).await?.as_ref().unwrap_or(self).dispatch(request).await
    }

    async fn dispatch(&self, request: Request) -> Result<Box<RawValue>> {
        match request {
            Request::Prompt(call) => self.reply(call, prompt::prompt).await,
            Request::StartReview(call) => self.reply(call, prompt::start_review).await,
            Request::StartRace(call) => self.reply(call, prompt::start_race).await,
            Request::WatchRace(call) => self.reply(call, prompt::watch_race).await,
            Request::Answer(call) => self.reply(call, permissions::answer).await,
            Request::AddGrant(call) => self.reply(call, permissions::add_grant).await,
            Request::RevokeGrants(call) => self.reply(call, permissions::revoke_grants).await,
            Request::SetTrust(call) => self.reply(call, trust::set).await,
            Request::Watch(call) => self.reply(call, watch::watch).await,
            Request::Cancel(call) => self.reply(call, watch::cancel).await,
            Request::MergeWork(call) => self.reply(call, worktrees::merge).await,
            Request::DiscardWork(call) => self.reply(call, worktrees::discard).await,
            Request::Undo(call) => self.reply(call, undo::undo).await,
            Request::Collab(call) => self.reply(call, collab::collab).await,
            Request::FillRole(call) => self.reply(call, collab::fill_role).await,
            Request::List(call) => self.reply(call, list).await,
            Request::SpawnTerminal(call) => self.reply(call, terminals::spawn).await,
            Request::UseTerminal(call) => self.reply(call, terminals::operate).await,
            Request::ListTerminals(call) => self.reply(call, terminals::list).await,
            Request::PaintTerminal(call) => self.reply(call, terminals::paint).await,
            Request::CloseTerminal(call) => self.reply(call, terminals::close).await,
            Request::Admit(call) => self.reply(call, pairing::admit).await,
            Request::ChangePairing(call) => self.reply(call, pairing::change).await,
            Request::SurveyTasks(call) => self.reply(call, surveys::tasks).await,
            Request::SurveyTree(call) => self.reply(call, surveys::tree).await,
            Request::Shutdown(call) => self.reply(call, shutdown).await,
            Request::Crash(call) => self.reply(call, crash).await,
        }
    }

    async fn reply<C: Call>(
        &self,
        call: C,
        op: impl AsyncFnOnce(&Self, C) -> Result<C::Reply>,
    ) -> Result<Box<RawValue>> {
        to_raw_value(&op(self, call).await?).map_err(|error| {
            Error::refused(format!("cannot encode the reply: {error}"), "report this as a bug")
        })
    }
}

async fn list(context: &Context, call: List) -> Result<Listing> {
    context.services.registry.list(&call.filter, call.after_revision).await
}

async fn shutdown(context: &Context, _: Shutdown) -> Result<()> {
    context.services.root.stop("a client asked it to");
    Ok(())
}

async fn crash(context: &Context, Crash(role): Crash) -> Result<()> {
    if !cfg!(debug_assertions) {
        return Err(Error::refused("only a debug build injects faults", "build without --release"));
    }
    role.crash(&context.services).await
}
