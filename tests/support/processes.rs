//! Finding a world's processes, signalling them and waiting for their end.

use std::{fmt, fs, os::fd::OwnedFd, path::Path, time::Duration};

pub use rustix::process::Signal;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
    process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal},
};

use super::DEADLINE;

/// Held by a pidfd, so that a reused pid is never signalled.
pub struct Process {
    pub pid: u32,
    pub command: Vec<String>,
    handle: Option<OwnedFd>,
}

impl Process {
    pub fn with_pid(pid: u32) -> Self {
        let handle = Pid::from_raw(pid as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        let command = read(pid, "cmdline").split_terminator('\0').map(Into::into).collect();
        Self { pid, command, handle }
    }

    pub fn signal(&self, signal: Signal) {
        self.handle.iter().for_each(|handle| _ = pidfd_send_signal(handle, signal));
    }

    #[track_caller]
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        self.wait_for_exit();
    }

    #[track_caller]
    pub fn wait_for_exit(&self) {
        assert!(self.exits_in_time(), "{self:?} is still running");
    }

    pub fn exits_in_time(&self) -> bool {
        self.exits_within(DEADLINE)
    }

    pub fn is_alive(&self) -> bool {
        !self.exits_within(Duration::ZERO)
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let value = |entry: &str| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        read(self.pid, "environ").split('\0').find_map(value)
    }

    /// A number in `/proc/PID/status`, such as `Threads`, or `VmHWM` in KiB.
    pub fn status(&self, field: &str) -> u64 {
        let value =
            |line: &str| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok();
        read(self.pid, "status").lines().find_map(value).unwrap()
    }

    pub fn open_files(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.pid)).unwrap().count()
    }

    pub fn is_keeper(&self) -> bool {
        self.command.get(1).is_some_and(|role| role == "__keeper")
    }

    /// An agent or something that it started, as opposed to a client, daemon or keeper.
    pub fn is_work(&self) -> bool {
        !self.command.first().is_some_and(|program| program.ends_with("supervise"))
    }

    fn exits_within(&self, limit: Duration) -> bool {
        let Some(handle) = &self.handle else { return true };
        let limit = Timespec::try_from(limit).unwrap();
        retry_on_intr(|| poll(&mut [PollFd::new(handle, PollFlags::IN)], Some(&limit))).unwrap() > 0
    }

    /// Each kind of process has one of these ties to its world, even with its environment cleared.
    fn belongs_to(&self, root: &Path) -> bool {
        let prefix = format!("{}/", root.display());
        let leads_inside = |link: &Path| link.read_link().is_ok_and(|target| target.starts_with(root));
        let mut open_files = fs::read_dir(format!("/proc/{}/fd", self.pid)).into_iter().flatten().flatten();
        self.command.iter().any(|argument| argument.starts_with(&prefix))
            || read(self.pid, "environ").contains(&format!("HOME={prefix}"))
            || (self.is_keeper() && open_files.any(|file| leads_inside(&file.path())))
    }
}

impl PartialEq for Process {
    fn eq(&self, other: &Self) -> bool {
        self.pid == other.pid
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "pid {} ({})", self.pid, self.command.join(" "))
    }
}

pub fn under(root: &Path) -> Vec<Process> {
    let pids = fs::read_dir("/proc").unwrap().flatten();
    pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .map(Process::with_pid)
        .filter(|process| !process.command.is_empty() && process.belongs_to(root) && process.is_alive())
        .collect()
}

fn read(pid: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()).into()
}
