//! Sending signals, and catching them.

use std::{
    io::{self, PipeReader},
    os::fd::IntoRawFd,
    sync::atomic::{AtomicBool, AtomicI32, Ordering},
};

use rustix::process::{self, Pid, WaitId, WaitIdOptions};
use tokio::signal::unix::SignalKind;

use super::{set_nonblocking, system::errno};

pub use rustix::process::Signal;
pub use tokio::signal::unix::Signal as Caught;

/// From here on the signal does not end this process.
pub fn catch(signal: Signal) -> io::Result<Caught> {
    tokio::signal::unix::signal(SignalKind::from_raw(signal.as_raw()))
}

/// Hears when a child has been stopped.
pub struct Freezes(Caught);

impl Freezes {
    pub fn watch() -> io::Result<Self> {
        catch(Signal::CHILD).map(Self)
    }

    pub async fn of(&mut self, child: u32) {
        while self.0.recv().await.is_some() && !is_frozen(child) {}
    }
}

/// Whether `pid` is in the session that `leader` began.
pub fn holds(leader: u32, pid: u32) -> bool {
    // SAFETY: the call takes no pointer.
    let session = |pid: Pid| unsafe { libc::getsid(pid.as_raw_pid()) };
    pid_of(pid).is_some_and(|pid| u32::try_from(session(pid)) == Ok(leader))
}

fn pid_of(pid: u32) -> Option<Pid> {
    Pid::from_raw(pid.try_into().ok()?)
}

/// Whether the signal was delivered.
pub fn signal(pid: u32, signal: Signal) -> bool {
    pid_of(pid).is_some_and(|pid| process::kill_process(pid, signal).is_ok())
}

pub fn signal_group(leader: u32, signal: Signal) {
    if let Some(leader) = pid_of(leader) {
        let _ = process::kill_process_group(leader, signal);
    }
}

/// Waits for one child that has been killed.
pub fn reap(pid: u32) {
    if let Some(pid) = pid_of(pid) {
        let _ = process::waitid(WaitId::Pid(pid), WaitIdOptions::EXITED);
    }
}

fn is_frozen(child: u32) -> bool {
    let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    pid_of(child).is_some_and(|pid| matches!(process::waitid(WaitId::Pid(pid), options), Ok(Some(_))))
}

static WAKE_PIPE: AtomicI32 = AtomicI32::new(-1);
static ASKED_TO_END: AtomicBool = AtomicBool::new(false);

/// Turns SIGCHLD and the signals that ask a process to end into a readable pipe.
/// Programs started from here on get the default handling of each, whatever was inherited.
pub struct Signals(PipeReader);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        extern "C" fn handle(signal: libc::c_int) {
            ASKED_TO_END.fetch_or(signal != libc::SIGCHLD, Ordering::Relaxed);
            // SAFETY: `write` is async-signal-safe, the pipe is never closed, and errno is put back.
            unsafe {
                let before = *errno();
                libc::write(WAKE_PIPE.load(Ordering::Relaxed), c"".as_ptr().cast(), 1);
                *errno() = before;
            }
        }
        let (reader, writer) = io::pipe()?;
        set_nonblocking(&reader)?;
        set_nonblocking(&writer)?;
        WAKE_PIPE.store(writer.into_raw_fd(), Ordering::Relaxed);
        for signal in [libc::SIGCHLD, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
            // SAFETY: `handle` has the signature of a handler and is async-signal-safe.
            unsafe { libc::signal(signal, handle as extern "C" fn(libc::c_int) as libc::sighandler_t) };
        }
        Ok(Self(reader))
    }

    pub fn pipe(&self) -> &PipeReader {
        &self.0
    }

    /// Clears the pipe, and tells whether this process has been asked to end.
    pub fn asked_to_end(&mut self) -> bool {
        let _ = io::copy(&mut self.0, &mut io::sink());
        ASKED_TO_END.load(Ordering::Relaxed)
    }
}
