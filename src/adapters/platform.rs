//! The system calls behind the rest of the program, and all of its `unsafe` code.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, OsStr, OsString},
    fs::{self, File},
    io::{self, PipeReader},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd},
        unix::{
            ffi::OsStrExt,
            fs::{FileTypeExt, MetadataExt},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicBool, AtomicI32, Ordering},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    fs::Mode,
    process::{self, Pid, Resource, Rlimit, WaitId, WaitIdOptions},
};
use serde::{Deserialize, Serialize};

pub use rustix::process::Signal;

/// Opens an address in the user's browser.
pub const OPENER: &str = "xdg-open";

/// This very program, even after its file has been replaced by an upgrade.
pub fn own_program() -> PathBuf {
    "/proc/self/exe".into()
}

/// Sets what `top` shows, which would be `exe` for a process started as [`own_program`].
pub fn name_process() {
    let _ = rustix::thread::set_name(c"supervise");
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

pub fn parent() -> u32 {
    std::os::unix::process::parent_id()
}

pub struct Account {
    pub name: OsString,
    pub home: PathBuf,
    pub shell: PathBuf,
}

/// The user's entry in the system's accounts.
pub fn account() -> Option<Account> {
    let (mut entry, mut found) = (MaybeUninit::<libc::passwd>::uninit(), std::ptr::null_mut());
    let mut strings = vec![0; 16 << 10];
    // SAFETY: every pointer is to a live local of the stated size. If `found` is set, it points at
    // `entry`, whose fields point at strings that end within `strings`.
    unsafe {
        libc::getpwuid_r(
            process::getuid().as_raw(),
            entry.as_mut_ptr(),
            strings.as_mut_ptr(),
            strings.len(),
            &mut found,
        );
        let text = |field| OsStr::from_bytes(CStr::from_ptr(field).to_bytes()).to_owned();
        found.as_ref().map(|entry| Account {
            name: text(entry.pw_name),
            home: text(entry.pw_dir).into(),
            shell: text(entry.pw_shell).into(),
        })
    }
}

/// Where a login session keeps its sockets.
pub fn runtime_directory() -> PathBuf {
    format!("/run/user/{}", process::getuid().as_raw()).into()
}

/// Makes the orphans below this process its own children, so that none slips away.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

pub fn leave_session() {
    // Only a group leader is refused, and that was put in a group of its own on purpose.
    let _ = process::setsid();
}

/// Makes `command` start in a new session, as nobody's child, with only its standard streams.
pub fn detach(command: &mut Command) {
    let detach = || {
        // SAFETY: this runs between fork and exec, and makes only async-signal-safe calls.
        unsafe {
            match libc::fork() {
                -1 => return Err(io::Error::last_os_error()),
                0 => {}
                _ => libc::_exit(0),
            }
            libc::setsid();
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
        }
        Ok(())
    };
    // SAFETY: the closure allocates nothing and takes no lock.
    unsafe { command.pre_exec(detach) };
}

/// Makes `command` start with no terminal, leading a process group, and get TERM if this thread ends.
pub fn seclude(command: &mut Command, inheritance: Inheritance) {
    let seclude = move || {
        leave_session();
        inheritance.assume();
        Ok(process::set_parent_process_death_signal(Some(Signal::TERM))?)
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
        Self { umask: umask.bits(), open_files: process::getrlimit(Resource::Nofile).current }
    }

    pub fn assume(self) {
        process::umask(Mode::from_bits_truncate(self.umask));
        limit_open_files(self.open_files);
    }
}

/// `None` takes as many as the system allows.
pub fn limit_open_files(wanted: Option<u64>) {
    let maximum = process::getrlimit(Resource::Nofile).maximum;
    let current = wanted.into_iter().chain(maximum).min();
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current, maximum });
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

pub fn is_frozen(child: u32) -> bool {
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
                let errno = *libc::__errno_location();
                libc::write(WAKE_PIPE.load(Ordering::Relaxed), c"".as_ptr().cast(), 1);
                *libc::__errno_location() = errno;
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

/// Whether the other end of stdin is with a program that started us, such as an editor or a test
/// runner, and not with the command before us in a pipeline.
pub fn stdin_leads_to_ancestor() -> bool {
    let stdin = Path::new("/proc/self/fd/0");
    if stdin.metadata().is_ok_and(|file| file.file_type().is_socket()) {
        return true;
    }
    let Ok(pipe) = stdin.read_link() else { return false };
    // The mode of each link in /proc tells how the descriptor was opened.
    let writes_to_pipe = |link: fs::DirEntry| {
        link.path().read_link().is_ok_and(|target| target == pipe)
            && link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0)
    };
    ancestors(std::process::id())
        .filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok())
        .any(|links| links.flatten().any(writes_to_pipe))
}

/// A number in `/proc/PID/stat`, counted from the one after the name.
fn statistic(pid: u32, number: usize) -> Option<u32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(number)?.parse().ok()
}

/// Whether a process has its controlling terminal as its stdin or stderr. `None` if it has gone.
pub fn is_at_terminal(pid: u32) -> Option<bool> {
    let terminal = u64::from(statistic(pid, 4)?);
    let is_terminal =
        |stream| fs::metadata(format!("/proc/{pid}/fd/{stream}")).is_ok_and(|file| file.rdev() == terminal);
    Some(terminal != 0 && [0, 2].into_iter().any(is_terminal))
}

/// The parent of `pid`, its parent, and so on.
pub fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |&pid: &u32| statistic(pid, 1).filter(|&parent| parent > 0);
    std::iter::successors(Some(pid), parent).skip(1)
}

/// Calls `act` with a name for `path` that fits a socket address, however deep the path is.
pub fn with_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) if path.as_os_str().len() > 100 => {
            let directory = File::open(directory)?;
            act(&Path::new(&format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name))
        }
        _ => act(path),
    }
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

/// Tells of each change in the size of our terminal.
pub fn resizes() -> io::Result<tokio::signal::unix::Signal> {
    tokio::signal::unix::signal(tokio::signal::unix::SignalKind::window_change())
}
