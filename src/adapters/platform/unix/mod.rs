//! What Linux and macOS share. The rest is in `linux.rs` and `macos.rs`.

mod directory;
mod files;
mod keyboard;
mod signals;
mod socket;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;
mod variables;

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd},
        unix::process::CommandExt,
    },
    process::{ChildStdout, Command},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    fs::Mode,
    process::{self, Resource, Rlimit},
};
use serde::{Deserialize, Serialize};

pub use std::os::fd::AsFd as AsStream;

pub use self::{directory::*, files::*, keyboard::*, signals::*, socket::*, system::*, variables::*};
use crate::domain::environment::Environment;

/// What is tried after a program's name.
pub const PROGRAM_ENDINGS: &[&str] = &[""];

/// The words that have the system's shell run `line`.
pub fn shell(line: &str) -> Vec<String> {
    ["/bin/sh", "-c", line].map(Into::into).into()
}

/// The same for the shell that the user has chosen.
pub fn users_shell(line: &str, environment: &Environment) -> Vec<String> {
    let chosen = environment.get("SHELL").and_then(OsStr::to_str).filter(|shell| !shell.is_empty());
    chosen.map_or_else(|| shell(line), |shell| [shell, "-c", line].map(Into::into).into())
}

/// `words` are a program and its arguments.
pub fn command(words: &[String], _: &Environment) -> io::Result<Command> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

/// For a command that starts this program in another of its parts: it gets its name, and no variables.
pub fn as_own_part(command: &mut Command) {
    command.arg0("supervise").env_clear();
}

/// Fits this process to hold many others. Keep the result.
pub fn become_daemon() -> io::Result<impl Sized> {
    name_process();
    limit_open_files(MOST_OPEN_FILES);
    adopt_orphans()?;
    // So a write past `ulimit -f` fails, and does not end the daemon. Children would inherit an ignored signal.
    catch(Signal::XFSZ)
}

/// Starts `command` detached, and gives its stdout if that is piped.
pub fn spawn_detached(command: &mut Command) -> io::Result<Option<ChildStdout>> {
    detach(command);
    let mut launcher = command.spawn()?;
    launcher.wait()?;
    Ok(launcher.stdout.take())
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

pub fn parent() -> u32 {
    std::os::unix::process::parent_id()
}

pub fn leave_session() {
    // Only a group leader is refused, and that was put in a group of its own on purpose.
    let _ = process::setsid();
}

/// Makes `command` start in a new session, as nobody's child, with only its standard streams.
fn detach(command: &mut Command) {
    let detach = || {
        // SAFETY: this runs between fork and exec, and makes only async-signal-safe calls.
        unsafe {
            match libc::fork() {
                -1 => return Err(io::Error::last_os_error()),
                0 => {}
                _ => libc::_exit(0),
            }
            libc::setsid();
        }
        withhold_descriptors();
        Ok(())
    };
    // SAFETY: the closure allocates nothing and takes no lock.
    unsafe { command.pre_exec(detach) };
}

/// Makes `command` start with no terminal, leading a process group, and on Linux get TERM if this thread ends.
pub fn seclude(command: &mut Command, inheritance: Inheritance) {
    let seclude = move || {
        leave_session();
        inheritance.assume();
        end_with_parent()
    };
    // SAFETY: the closure makes only system calls: it allocates nothing and takes no lock.
    unsafe { command.pre_exec(seclude) };
}

/// Makes `command` lead a new session, with its stdin as the controlling terminal.
pub fn control_terminal(command: &mut Command) {
    let take_over = || {
        process::setsid()?;
        Ok(process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: the closure makes two system calls, allocates nothing and takes no lock.
    unsafe { command.pre_exec(take_over) };
}

/// For a descriptor that a library owns, keeps open during this call, and shows only by number.
pub fn duplicate(descriptor: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the borrow ends here, while the owner still holds the descriptor.
    unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()
}

pub fn close_stdout() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?)
}

/// What a process passes to its children beside its environment.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Inheritance {
    umask: u32,
    open_files: Option<u64>,
}

impl Inheritance {
    pub fn of_this_process() -> Self {
        let umask = process::umask(Mode::RWXG | Mode::RWXO);
        process::umask(umask);
        Self { umask: umask.bits() as _, open_files: process::getrlimit(Resource::Nofile).current }
    }

    pub fn assume(self) {
        process::umask(Mode::from_bits_truncate(self.umask as _));
        limit_open_files(self.open_files);
    }
}

/// `None` takes as many as the system allows.
fn limit_open_files(wanted: Option<u64>) {
    let maximum = process::getrlimit(Resource::Nofile).maximum;
    let current = wanted.into_iter().chain(maximum).min();
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current, maximum });
}

/// About how many more files this process may open. A new one gets the lowest free number, so work that
/// starts only while this is high leaves the top numbers free.
pub fn spare_descriptors() -> u64 {
    let limit = process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let lowest_free = rustix::io::fcntl_dupfd_cloexec(io::stdin(), 0);
    lowest_free.map_or(0, |free| limit.saturating_sub(free.as_raw_fd().unsigned_abs().into()))
}

pub fn set_nonblocking(descriptor: impl AsFd) -> io::Result<()> {
    Ok(rustix::io::ioctl_fionbio(descriptor, true)?)
}

/// Waits until a descriptor is ready, a signal arrives or the time is up.
pub fn poll(descriptors: &mut [PollFd], limit: Option<Duration>) -> io::Result<()> {
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    match rustix::event::poll(descriptors, limit.as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Whether stdin has data or has ended, waiting up to `limit` for either.
pub fn stdin_is_ready(limit: Duration) -> io::Result<bool> {
    let stdin = io::stdin();
    let mut descriptors = [PollFd::new(&stdin, PollFlags::IN)];
    poll(&mut descriptors, Some(limit))?;
    Ok(!descriptors[0].revents().is_empty())
}

/// Makes `command` lead a new session on this terminal, which replaces the chosen ones of its stdin,
/// stdout and stderr.
pub fn lend_terminal(
    command: &mut Command,
    master: &dyn portable_pty::MasterPty,
    streams: [bool; 3],
) -> io::Result<()> {
    use rustix::fs::OFlags;
    let path = master.tty_name().ok_or(io::ErrorKind::Unsupported)?;
    let terminal = rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    let setters: [fn(&mut Command, OwnedFd) -> &mut Command; 3] =
        [Command::stdin, Command::stdout, Command::stderr];
    for (set, _) in setters.into_iter().zip(streams).filter(|&(_, is_chosen)| is_chosen) {
        set(command, terminal.try_clone()?);
    }
    let take_over = move || {
        process::setsid()?;
        Ok(process::ioctl_tiocsctty(&terminal)?)
    };
    // SAFETY: the closure makes two system calls, allocates nothing and takes no lock.
    unsafe { command.pre_exec(take_over) };
    Ok(())
}

/// Makes `command` outlast a Ctrl-C or a TERM to our process group, and still share our terminal.
pub fn ignore_interrupts(command: &mut Command) {
    let ignore = || {
        for signal in [libc::SIGINT, libc::SIGTERM] {
            // SAFETY: `signal` is async-signal-safe, and is given no handler.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        Ok(())
    };
    // SAFETY: the closure allocates nothing and takes no lock.
    unsafe { command.pre_exec(ignore) };
}
