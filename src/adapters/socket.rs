//! The daemon's local socket, and the lock that elects the daemon.

use std::{
    fs::{self, File},
    io,
    os::unix::net::{UnixListener, UnixStream},
    time::Duration,
};

use jiff::Timestamp;
use rustix::fs::inotify;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use super::{
    platform,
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
    Won { listener: UnixListener, lock: File },
    AlreadyServed,
}

/// `None` if no daemon is listening.
pub fn connect(state: &StateDir) -> Result<Option<UnixStream>> {
    let path = state.socket();
    match platform::with_short_path(&path, |path| UnixStream::connect(path)) {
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
    fs4::FileExt::try_lock_shared(&lock).err()?;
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
    let _candidacy = files::lock(&state.election_lock()).doing("lock", &state.election_lock())?;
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
    let listener =
        platform::with_short_path(&path, |path| UnixListener::bind(path)).doing("listen on", &path)?;
    files::make_private(&path).doing("protect", &path)?;
    Ok(Election::Won { listener, lock })
}

/// Hears of each election, without holding one.
pub struct Elections(tokio::net::unix::pipe::Receiver);

impl Elections {
    pub fn watch(state: &StateDir) -> Result<Self> {
        let path = state.election_lock();
        let watch = || {
            files::private().append(true).open(&path)?;
            let changes = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)?;
            // A candidate closes the lock once the winner is listening.
            inotify::add_watch(&changes, &path, inotify::WatchFlags::CLOSE_WRITE)?;
            tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(changes)
        };
        watch().map(Self).doing("watch", &path)
    }

    pub async fn next(&mut self) {
        if self.0.read(&mut [0; 1024]).await.is_err() {
            std::future::pending().await
        }
    }
}
