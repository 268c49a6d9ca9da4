//! The daemon's local socket, and the lock that elects the daemon.

use std::{
    fs::{self, File},
    io,
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    platform::{self, Closings, Listener, Stream},
    store::{StateDir, files},
};
use crate::domain::error::{Doing, Error, Result};

/// A daemon that is stopping closes its socket first, and lets go of the lock within this.
const HANDOVER: Duration = Duration::from_secs(8);

/// Who holds the daemon's lock. It means nothing once the lock is free.
#[derive(Debug, Serialize, Deserialize)]
pub struct Owner {
    pub pid: u32,
    pub host: String,
    pub version: String,
    pub started_at: Timestamp,
}

pub enum Election {
    Won { listener: Listener, lock: File },
    AlreadyServed,
}

/// `None` if no daemon is listening.
pub fn connect(state: &StateDir) -> Result<Option<Stream>> {
    let path = state.socket();
    match Stream::connect(&path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
            match owner(state) {
                Some(owner) if owner.host != platform::host_name() => Err(Error::refused(
                    format!("{} is in use by a daemon on the host {}", state.root().display(), owner.host),
                    "run supervise there, or give this host its own SUPERVISE_STATE_DIR",
                )),
                _ => Ok(None),
            }
        }
        connected => connected.map(Some).doing("connect to", &path),
    }
}

pub fn owner(state: &StateDir) -> Option<Owner> {
    let lock = File::open(state.daemon_lock()).ok()?;
    platform::try_lock_shared(&lock).err()?;
    serde_json::from_reader(lock).ok()
}

/// Waits until no daemon holds the lock, and takes it.
pub fn wait_for_lock(state: &StateDir) -> Result<File> {
    let path = state.daemon_lock();
    files::lock_within(&path, HANDOVER).doing("lock", &path)?.ok_or_else(|| unresponsive(state))
}

pub fn unresponsive(state: &StateDir) -> Error {
    let pid = owner(state).map_or_else(String::new, |owner| format!(" (pid {})", owner.pid));
    Error::refused(
        format!("the daemon{pid} of {} does not answer", state.root().display()),
        "end that process",
    )
}

pub fn elect(state: &StateDir) -> Result<Election> {
    // Candidates stand one at a time, so a loser always finds the winner listening.
    let candidacy = files::lock(&state.election_lock()).doing("lock", &state.election_lock())?;
    if connect(state)?.is_some() {
        return Ok(Election::AlreadyServed);
    }
    let lock = wait_for_lock(state)?;
    let owner = Owner {
        pid: std::process::id(),
        host: platform::host_name(),
        version: env!("CARGO_PKG_VERSION").into(),
        started_at: Timestamp::now(),
    };
    files::rewrite_json(&lock, &owner).doing("write", &state.daemon_lock())?;
    let path = state.socket();
    let _ = fs::remove_file(&path);
    let listener = Listener::bind(&path).doing("listen on", &path)?;
    files::make_private(&path).doing("protect", &path)?;
    // Some systems tell of a write, but not of a close.
    let _ = files::rewrite_json(&candidacy, &owner.pid);
    Ok(Election::Won { listener, lock })
}

/// Hears of each election, without holding one.
pub struct Elections(Closings);

impl Elections {
    pub fn watch(state: &StateDir) -> Result<Self> {
        let path = state.election_lock();
        let watch = || {
            files::private().append(true).open(&path)?;
            // A candidate closes the lock once the winner is listening.
            Closings::watch(&path)
        };
        watch().map(Self).doing("watch", &path)
    }

    pub async fn next(&mut self) {
        if self.0.next().await.is_err() {
            std::future::pending().await
        }
    }
}
