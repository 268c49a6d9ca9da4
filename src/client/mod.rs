//! Finds or starts the daemon, and speaks its protocol.

mod connection;
mod reader;

use std::{io::Read, process::Stdio, sync::Arc};

use tokio::sync::Mutex;

use connection::{Connection, Opened};
pub use reader::Reader;

use crate::{
    adapters::{
        agents::catalog::{self, Description},
        directories::Origin,
        doctor::{self, Diagnosis},
        platform::{self, Inheritance},
        repair::repair,
        settings,
        snapshots::{Coverage, Store, diff::Diff, in_background},
        socket,
        store::{self, StateDir},
    },
    domain::{
        environment::KEPT_MARKER,
        error::{Doing, Error, Result},
        settings::Settings,
        task::Task,
    },
    msgs::protocol::{Admit, Call, Caller, Front, VERSION},
};

/// A daemon can stop just as we reach it, but not time after time.
const ATTEMPTS: usize = 4;

pub struct Client {
    pub state: StateDir,
    pub caller: Caller,
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Client {
    /// Connects only when a call needs it.
    pub fn new(state: StateDir, front: Front) -> Self {
        // A directory that is gone, or has no name in UTF-8, is an error only for work that needs it.
        let cwd = std::env::current_dir()
            .ok()
            .or_else(|| Some(std::env::var_os("PWD")?.into()))
            .unwrap_or_default();
        let caller = Caller {
            front,
            cwd: cwd.to_string_lossy().into_owned().into(),
            environment: platform::own_environment(),
            inheritance: Inheritance::of_this_process(),
        };
        Self { state, caller, connection: Mutex::default() }
    }

    pub fn settings(&self) -> Result<Settings> {
        settings::load(&self.state, &self.caller.environment)
    }

    /// The default agent's name, and every agent as a task would find it. This needs no daemon.
    pub async fn agents(&self) -> Result<(String, Vec<Description>)> {
        let (settings, Caller { cwd, environment, inheritance, .. }) = (self.settings()?, &self.caller);
        let repaired = repair(&platform::own_program(), environment, *inheritance).await;
        let agents = catalog::describe(&settings, Origin { cwd, environment: &repaired.environment });
        Ok((settings.default_agent, agents))
    }

    /// This needs no daemon either, since the trouble may be that none can start.
    pub async fn diagnose(&self) -> Diagnosis {
        doctor::diagnose(
            &self.state,
            self.caller.origin(),
            self.caller.inheritance,
            self.caller.front == Front::Mcp,
        )
        .await
    }

    /// Starts a daemon if there is none, also after the last one died.
    pub async fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        for _ in 0..ATTEMPTS {
            match self.connection().await? {
                Some(connection) => return connection.call(call).await,
                None => self.start_daemon().await?,
            }
        }
        Err(Error::refused(
            "the daemon does not stay up",
            format!("read its log in {}", self.state.logs().display()),
        ))
    }

    /// For a reader, which starts no daemon.
    pub async fn call_running<C: Call>(&self, call: C) -> Result<C::Reply> {
        let connection = self.connection().await?;
        connection.ok_or_else(|| Error::refused("no daemon is running", "start a task"))?.call(call).await
    }

    pub async fn diff(&self, task: Arc<Task>, turn: Option<u32>, wants_patch: bool) -> Result<Diff> {
        let settings = self.settings()?;
        self.caller.origin().check_allowed(&task.home(), &settings)?;
        let (state, coverage) = (self.state.clone(), Coverage::new(&settings, &self.caller.environment));
        in_background(move || Store::open(&state, coverage)?.diff(&task, turn, wants_patch)).await
    }

    /// For what a client does by itself. With nothing paired and no daemon, and so no worker, it starts none.
    pub async fn admit(&self, purpose: Admit) -> Result<()> {
        let may_be_worker = purpose == Admit::ToTakeCharge && self.has_daemon().await.unwrap_or(false);
        if may_be_worker || store::pairing::is_paired(&self.state) {
            self.call(purpose).await.map(drop)
        } else {
            Ok(())
        }
    }

    /// Whether a daemon is there. It starts none.
    pub async fn has_daemon(&self) -> Result<bool> {
        Ok(self.connection().await?.is_some())
    }

    async fn connection(&self) -> Result<Option<Arc<Connection>>> {
        let mut current = self.connection.lock().await;
        if current.as_ref().is_none_or(|connection| connection.is_closed()) {
            let Some(stream) = socket::connect(&self.state)? else { return Ok(None) };
            *current = match Connection::open(stream, &self.caller).await {
                Opened::Ready(connection) => Some(Arc::new(connection)),
                Opened::Gone => None,
                Opened::Refused(reason) => return Err(reason),
                Opened::Silent => return Err(socket::unresponsive(&self.state)),
                Opened::OtherVersion(version) if self.caller.front == Front::Web => {
                    return Err(Error::refused(
                        format!(
                            "this viewer is supervise {VERSION}, and cannot follow the daemon of version {version}"
                        ),
                        "start `supervise ui` again if it is the older, or else run `supervise daemon stop`",
                    ));
                }
                Opened::OtherVersion(version) => {
                    return Err(Error::refused(
                        format!(
                            "this is supervise {VERSION}, and a daemon of version {version} is running tasks or terminals"
                        ),
                        "try again when they have ended; that daemon then makes way",
                    ));
                }
            };
        }
        Ok(current.clone())
    }

    /// Returns once a daemon listens, whether this one or another that won the election.
    async fn start_daemon(&self) -> Result<()> {
        let _one_at_a_time = self.connection.lock().await;
        if socket::owner(&self.state).is_some() && socket::connect(&self.state)?.is_some() {
            return Ok(());
        }
        if self.caller.environment.get(KEPT_MARKER) == Some(self.state.root().as_os_str()) {
            return Err(Error::refused(
                "the daemon has gone, and one that was started from here would end with this turn, terminal or trigger",
                "try again: a watcher starts another at its next poll, and so does a command in your own shell",
            ));
        }
        let program = platform::own_program();
        let mut command = std::process::Command::new(&program);
        platform::as_own_part(&mut command);
        command.args(["daemon", "run", "--on-demand", "--state-dir"]).arg(self.state.root());
        command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let start = move || {
            let (stdout, mut complaint) = (platform::spawn_detached(&mut command)?, String::new());
            stdout.map(|mut stdout| stdout.read_to_string(&mut complaint)).transpose()?;
            Ok(complaint)
        };
        let complaint = tokio::task::spawn_blocking(start).await.unwrap_or_else(|error| Err(error.into()));
        serde_json::from_str::<Error>(&complaint.doing("start the daemon", &program)?).map_or(Ok(()), Err)
    }
}
