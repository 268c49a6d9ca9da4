//! The process that hosts the tree.

use std::{io, time::Duration};

use tokio::io::AsyncWriteExt;
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::{field::MakeExt, fmt::format::debug_fn};

use super::root;
use crate::{
    adapters::{
        headroom,
        platform::{self, Listener, Signal, Stream, catch},
        settings,
        socket::{self, Election},
        store::StateDir,
    },
    domain::{
        environment::Environment,
        error::{Doing, Error, Result},
        settings::{Settings, seconds},
        text,
    },
    msgs::protocol::{self, Welcome},
};

const LOG_FILES_KEPT: usize = 7;
/// Nothing tells when the system has descriptors or memory again.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Started by a client, which waits for its stdout to close. It exits when idle.
    OnDemand,
    Foreground,
}

pub async fn run(state: StateDir, mode: Mode) -> Result<()> {
    state.create()?;
    let (listener, office) = match (socket::elect(&state)?, mode) {
        (Election::Won { listener, office }, _) => (listener, office),
        (Election::AlreadyServed, Mode::OnDemand) => return Ok(()),
        (Election::AlreadyServed, Mode::Foreground) => {
            let message = format!("a daemon already serves {}", state.root().display());
            return Err(Error::refused(message, "stop it first with `supervise daemon stop`"));
        }
    };
    log_to_file(&state)?;
    let _daemon = platform::become_daemon().doing("supervise the processes of", state.root())?;
    // A broken file is reported to each client that needs it.
    let settings = settings::load(&state, &Environment::default()).unwrap_or_else(|_| Settings::default());
    let idle_exit = (mode == Mode::OnDemand).then(|| seconds(settings.idle_exit_seconds.max(1)));
    let tree = root::start(state.clone(), platform::own_program(), idle_exit).await?;
    tracing::info!(pid = std::process::id(), version = env!("CARGO_PKG_VERSION"), "started");

    let served = tokio::select! {
        served = serve(listener, &tree, mode) => served.doing("listen on", &state.socket()),
        () = office.is_lost() => {
            let message = format!("{}, or the daemon's socket or lock in it, was removed", state.root().display());
            tracing::error!("stopping: {message}");
            Err(Error::refused(message, "start the daemon again"))
        }
    };
    office.close_socket();
    let outcome = tree.stop().await;
    tracing::info!("stopped");
    served.and(outcome)
}

/// Accepts clients until the tree begins to stop, or a signal says that it should.
async fn serve(mut listener: Listener, tree: &root::Running, mode: Mode) -> io::Result<()> {
    let (mut terminate, mut interrupt, mut hangup) =
        (catch(Signal::TERM)?, catch(Signal::INT)?, catch(Signal::HUP)?);
    if mode == Mode::OnDemand {
        platform::close_stdout()?;
    }
    loop {
        tokio::select! {
            client = listener.accept() => match client {
                Ok(client) => match headroom::for_client() {
                    Ok(()) => tree.services.root.connected(client),
                    Err(reason) => turn_away(client, reason).await,
                },
                Err(error) => {
                    tracing::warn!("cannot accept a client: {error}");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            },
            () = tree.stopping.cancelled() => return Ok(()),
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            _ = hangup.recv() => break,
        }
    }
    tracing::info!("stopping on a signal");
    Ok(())
}

async fn turn_away(client: Stream, reason: Error) {
    let line = protocol::line(&Welcome::Refused(reason)).unwrap_or_default();
    let _ = client.into_split().1.write_all(&line).await;
}

fn log_to_file(state: &StateDir) -> Result<()> {
    let builder = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(LOG_FILES_KEPT);
    crate::adapters::store::files::create_directory(&state.logs()).doing("create", &state.logs())?;
    let file = builder.filename_prefix("daemon").filename_suffix("log").build(state.logs());
    let file = file.map_err(io::Error::other).doing("log to", &state.logs())?;
    // Errors quote file names, git and agents.
    let inert_fields = debug_fn(|out, field, value| {
        let name = if field.name() == "message" { String::new() } else { format!("{field}=") };
        write!(out, "{name}{}", text::exact(&format!("{value:?}")))
    });
    tracing_subscriber::fmt()
        .with_writer(file)
        .fmt_fields(inert_fields.delimited(" "))
        .with_max_level(tracing::Level::INFO)
        .with_target(false)
        .init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(())
}
