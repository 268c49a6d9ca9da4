//! One watcher for each repository. The lock, not the pid in it, shows that the watcher lives.

use std::{fs::File, io, time::Duration};

use super::files::{Files, LOCK, unlinked};
use crate::{
    adapters::{
        platform::{self, Signal},
        store::files::{rewrite_json, wait_for_lock},
    },
    domain::error::{Doing, Error, Result},
};

/// `status` and `stop` hold the lock for an instant, which must not turn a watcher away.
const PATIENCE: Duration = Duration::from_millis(500);
const STOP_PATIENCE: Duration = Duration::from_secs(30);

pub struct Lock(File);

impl Lock {
    pub fn take(files: &Files) -> Result<Self> {
        let path = files.path(LOCK)?;
        let file = unlinked().read(true).write(true).open(&path);
        let Some(file) = file.and_then(|file| wait_for_lock(file, PATIENCE)).doing("lock", &path)? else {
            let pid = Holder::of(files)?.and_then(|holder| holder.pid);
            let holder = pid.map_or("another watcher".into(), |pid| format!("the watcher with pid {pid}"));
            return Err(Error::refused(
                format!("{} is already watched: {holder} holds {}", files.repo().display(), path.display()),
                "follow that one with `supervise watch tail`, or end it with `supervise watch stop`",
            ));
        };
        rewrite_json(&file, &std::process::id()).doing("write", &path)?;
        Ok(Self(file))
    }

    /// Takes it again if its file has gone, as after `git clean -x`.
    pub fn renew(&mut self, files: &Files) -> Result<()> {
        if !platform::no_follow(File::options().read(true))
            .open(files.path(LOCK)?)
            .is_ok_and(|there| is_same_file(&there, &self.0))
        {
            *self = Self::take(files)?;
        }
        Ok(())
    }
}

/// A running watcher, as another process sees it.
pub struct Holder {
    /// `None` if no process that we can see has both that pid and the lock's file.
    pub pid: Option<u32>,
    file: File,
    files: Files,
}

impl Holder {
    /// It creates nothing.
    pub fn of(files: &Files) -> Result<Option<Self>> {
        let path = files.path(LOCK)?;
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.doing("open", &path)?,
        };
        if platform::try_lock_shared(&file).is_ok() {
            return Ok(None);
        }
        let has_it_open = |&pid: &u32| pid != std::process::id() && platform::has_open(pid, &file);
        let pid = serde_json::from_reader(&file).ok().filter(has_it_open);
        Ok(Some(Self { pid, file, files: files.clone() }))
    }

    pub fn signal(&self, signal: Signal) -> Result<u32> {
        self.pid.filter(|&pid| platform::signal(pid, signal)).ok_or_else(|| {
            Error::refused(
                format!("the watcher of {} is out of reach", self.files.repo().display()),
                "try again as the user, and on the machine or in the container, that started it",
            )
        })
    }

    /// Returns its pid, once it has let go of the lock.
    pub fn stop(self) -> Result<u32> {
        let pid = self.signal(Signal::TERM)?;
        // One that was suspended with Ctrl-Z would not see the first.
        platform::signal(pid, Signal::CONT);
        let released = wait_for_lock(self.file, STOP_PATIENCE).doing("wait for", &self.files.path(LOCK)?)?;
        released.map(|_| pid).ok_or_else(|| {
            Error::refused(
                "the watcher does not stop",
                format!("`kill -9 {pid}` is safe: its children end with it"),
            )
        })
    }
}

pub fn is_same_file(one: &File, other: &File) -> bool {
    let identity = |file: &File| file.try_clone().and_then(same_file::Handle::from_file).ok();
    identity(one).is_some_and(|one| Some(one) == identity(other))
}
