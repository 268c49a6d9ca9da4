//! What only Linux has: `/proc`, subreapers and inotify.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{
            ffi::OsStrExt,
            fs::{FileTypeExt, MetadataExt},
        },
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, CWD, RawDir, StatxFlags, inotify, statx},
    process::{self, Signal},
};
use tokio::{io::AsyncReadExt, net::unix::pipe::Receiver};

use super::directory::nanoseconds;
use crate::adapters::platform::{Birth, Orphans};

pub(super) use libc::__errno_location as errno;

pub const ORPHANS: Orphans = Orphans::Adopted;
pub(super) const MOST_OPEN_FILES: Option<u64> = None;
const LISTING_BYTES: usize = 8192;
/// Opens an address in the user's browser.
pub const OPENER: &[&str] = &["xdg-open"];

/// This very program, even after its file has been replaced by an upgrade.
pub fn own_program() -> PathBuf {
    "/proc/self/exe".into()
}

/// Sets what `top` shows, which would be `exe` for a process started as [`own_program`].
pub fn name_process() {
    let _ = rustix::thread::set_name(c"supervise");
}

/// Makes the orphans below this process its own children, so that none slips away.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// Safe between fork and exec.
pub(super) fn end_with_parent() -> io::Result<()> {
    Ok(process::set_parent_process_death_signal(Some(Signal::TERM))?)
}

/// Has exec close all but the standard streams. Safe between fork and exec.
pub(super) fn withhold_descriptors() {
    // SAFETY: the call takes no pointer, and closes nothing until exec.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
}

pub(super) fn own_terminal() -> Option<PathBuf> {
    Some("/dev/tty".into())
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
    let mut stat = [0; 1024];
    let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut stat).ok()?;
    String::from_utf8_lossy(&stat[..length]).rsplit_once(')')?.1.split_whitespace().nth(number)?.parse().ok()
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
pub(super) fn with_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) if path.as_os_str().len() > 100 => {
            let directory = File::open(directory)?;
            act(&Path::new(&format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name))
        }
        _ => act(path),
    }
}

pub fn has_open(pid: u32, file: &File) -> bool {
    let identity = |file: io::Result<fs::Metadata>| file.ok().map(|file| (file.dev(), file.ino()));
    let mut open = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    identity(file.metadata())
        .is_some_and(|wanted| open.any(|link| identity(link.path().metadata()) == Some(wanted)))
}

pub(super) fn list(directory: &OwnedFd, mut take: impl FnMut(&OsStr, bool) -> bool) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(LISTING_BYTES);
    let mut listing = RawDir::new(directory, buffer.spare_capacity_mut());
    while let Some(child) = listing.next().transpose()?
        && take(OsStr::from_bytes(child.file_name().to_bytes()), child.file_type().is_dir())
    {}
    Ok(())
}

pub fn birth(path: &Path) -> Option<Birth> {
    let found = statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BTIME | StatxFlags::NLINK).ok()?;
    let at = (found.stx_mask & StatxFlags::BTIME.bits() != 0)
        .then(|| nanoseconds(found.stx_btime.tv_sec, found.stx_btime.tv_nsec.into()));
    Some(Birth { at, names: found.stx_nlink.into() })
}

/// Syncs files that lie under `root`. Past `most_singly`, one sync of the file system is cheaper.
pub fn sync_many(root: &Path, paths: impl Iterator<Item = PathBuf>, most_singly: usize) -> io::Result<()> {
    let paths: Vec<_> = paths.take(most_singly + 1).collect();
    if paths.len() > most_singly {
        return Ok(rustix::fs::syncfs(File::open(root)?)?);
    }
    paths.iter().try_for_each(|path| super::sync(path))
}

/// Hears when anything in a directory is written.
pub struct Writes(File);

impl Writes {
    pub fn watch(directory: &Path) -> io::Result<Self> {
        let changes = inotify::init(inotify::CreateFlags::CLOEXEC)?;
        inotify::add_watch(&changes, directory, inotify::WatchFlags::MODIFY)?;
        Ok(Self(changes.into()))
    }

    pub fn wait(&mut self) -> io::Result<()> {
        self.0.read(&mut [0; 4096]).map(drop)
    }
}

/// Hears that something may have happened to a file.
pub struct Notices(Receiver);

impl Notices {
    /// That it has been written and closed.
    pub fn of_closing(file: &Path) -> io::Result<Self> {
        Self::of(file, inotify::WatchFlags::CLOSE_WRITE)
    }

    /// That the directory, or an entry of it, has been deleted or moved.
    pub fn of_removals(directory: &Path) -> io::Result<Self> {
        use inotify::WatchFlags as On;
        Self::of(directory, On::DELETE | On::MOVED_FROM | On::MOVE_SELF)
    }

    fn of(path: &Path, events: inotify::WatchFlags) -> io::Result<Self> {
        let changes = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)?;
        inotify::add_watch(&changes, path, events)?;
        Receiver::from_owned_fd_unchecked(changes).map(Self)
    }

    pub async fn next(&mut self) -> io::Result<()> {
        self.0.read(&mut [0; 1024]).await.map(drop)
    }
}
