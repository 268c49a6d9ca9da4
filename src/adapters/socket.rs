//! The daemon's local socket, and the lock that elects the daemon.

use std::{
    fs::{self, File},
    io,
    time::Duration,
};

use jiff::Timestamp;
use same_file::Handle;
use serde::{Deserialize, Serialize};

use super::{
    platform::{self, Listener, Notices, Stream},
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
    Won { listener: Listener, office: Office },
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
    let lock = Handle::from_file(lock).doing("read", &state.daemon_lock())?;
    Ok(Election::Won { listener, office: Office { state: state.clone(), lock } })
}

/// The winner's lock, which it holds until this is dropped.
pub struct Office {
    state: StateDir,
    lock: Handle,
}

impl Office {
    /// Returns once no client could find this daemon, since its lock or its socket has been removed.
    pub async fn is_lost(&self) {
        if let Ok(mut removals) = Notices::of_removals(self.state.root()) {
            loop {
                if !self.is_held() {
                    return;
                }
                let Ok(()) = removals.next().await else { break };
            }
        }
        std::future::pending().await
    }

    /// A socket that is there after the loss is a successor's.
    pub fn close_socket(&self) {
        if self.is_held() {
            let _ = fs::remove_file(self.state.socket());
        }
    }

    fn is_held(&self) -> bool {
        let is_missing = |error: io::Error| error.kind() == io::ErrorKind::NotFound;
        let lock = Handle::from_path(self.state.daemon_lock());
        lock.map_or_else(|error| !is_missing(error), |lock| lock == self.lock)
            && !self.state.socket().symlink_metadata().is_err_and(is_missing)
    }
}

/// Hears of each election, without holding one.
pub struct Elections(Notices);

impl Elections {
    pub fn watch(state: &StateDir) -> Result<Self> {
        let path = state.election_lock();
        let watch = || {
            files::private().append(true).open(&path)?;
            // A candidate closes the lock once the winner is listening.
            Notices::of_closing(&path)
        };
        watch().map(Self).doing("watch", &path)
    }

    pub async fn next(&mut self) {
        if self.0.next().await.is_err() {
            std::future::pending().await
        }
    }
}
