//! What macOS has in place of `/proc` and subreapers.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    mem::MaybeUninit,
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStrExt, fs::MetadataExt},
    },
    path::{Path, PathBuf},
    sync::LazyLock,
};

use libc::c_int;
use rustix::fs::{Dir, FileType};

use super::directory::nanoseconds;
use crate::adapters::platform::{Birth, Orphans, ancestors};

pub(super) use libc::__error as errno;

pub const ORPHANS: Orphans = Orphans::Scattered;
/// Opens an address in the user's browser.
pub const OPENER: &[&str] = &["/usr/bin/open"];
/// `OPEN_MAX`. The hard limit reads as infinite, yet asking for that is refused.
pub(super) const MOST_OPEN_FILES: Option<u64> = Some(MOST_DESCRIPTORS as u64);
const MOST_DESCRIPTORS: c_int = 10240;

/// Where this program was when it was first asked for. After an upgrade, that is the new one.
pub fn own_program() -> PathBuf {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::current_exe().unwrap_or_else(|_| "supervise".into()));
    PROGRAM.clone()
}

/// Names the thread for a debugger. The process already has its file's name.
pub fn name_process() {
    // SAFETY: the name is a string that lives for ever.
    unsafe { libc::pthread_setname_np(c"supervise".as_ptr()) };
}

/// No process can adopt here. The nearest thing is a session, which orphans stay in.
pub fn adopt_orphans() -> io::Result<()> {
    // At a terminal, Ctrl-C must still arrive.
    if !io::IsTerminal::is_terminal(&io::stdin()) {
        super::leave_session();
    }
    Ok(())
}

/// No signal can be ordered for a parent's death, so this catches only a parent that has already gone.
pub(super) fn end_with_parent() -> io::Result<()> {
    if super::parent() == 1 { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
}

/// Has exec close all but the standard streams. Safe between fork and exec.
pub(super) fn withhold_descriptors() {
    for descriptor in 3..MOST_DESCRIPTORS {
        // SAFETY: the call takes no pointer, and closes nothing until exec.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// By its own name, since kqueue cannot wait on `/dev/tty`.
pub(super) fn own_terminal() -> Option<PathBuf> {
    let name = rustix::termios::ttyname(io::stderr(), Vec::new()).ok()?;
    Some(OsStr::from_bytes(name.as_bytes()).into())
}

/// `proc_fileinfo` of `<sys/proc_info.h>`, followed by what is known of that kind of file.
#[repr(C)]
struct Described<T> {
    _opening: [u64; 3],
    file: T,
}

/// `pipe_info`
#[repr(C)]
struct Pipe {
    _stat: libc::vinfo_stat,
    handle: u64,
    peer: u64,
    _status: [c_int; 2],
}

/// A record of plain numbers, and the `PROC_PIDFD…INFO` that asks for it.
trait Description {
    const FLAVOUR: c_int;
}

impl Description for libc::vnode_info {
    const FLAVOUR: c_int = 1;
}

impl Description for Pipe {
    const FLAVOUR: c_int = 6;
}

fn describe<T: Description>(pid: u32, descriptor: c_int) -> Option<T> {
    let (mut found, size) = (MaybeUninit::<Described<T>>::zeroed(), size_of::<Described<T>>() as c_int);
    // SAFETY: the buffer has the stated size, and any bytes are valid for a `Description`.
    unsafe {
        let filled = libc::proc_pidfdinfo(
            pid.try_into().ok()?,
            descriptor,
            T::FLAVOUR,
            found.as_mut_ptr().cast(),
            size,
        );
        (filled == size).then(|| found.assume_init().file)
    }
}

fn descriptors(pid: u32) -> impl Iterator<Item = c_int> {
    let mut open = vec![libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; MOST_DESCRIPTORS as usize];
    let size = size_of_val(&open[..]) as c_int;
    // SAFETY: the buffer has the stated size.
    let filled =
        unsafe { libc::proc_pidinfo(pid as c_int, libc::PROC_PIDLISTFDS, 0, open.as_mut_ptr().cast(), size) };
    open.truncate(usize::try_from(filled).unwrap_or(0) / size_of::<libc::proc_fdinfo>());
    open.into_iter().map(|entry| entry.proc_fd)
}

/// Whether the other end of stdin is with a program that started us, such as an editor or a test
/// runner, and not with the command before us in a pipeline.
pub fn stdin_leads_to_ancestor() -> bool {
    if rustix::fs::fstat(io::stdin()).is_ok_and(|file| FileType::from_raw_mode(file.st_mode).is_socket()) {
        return true;
    }
    let Some(Pipe { peer, .. }) = describe(std::process::id(), 0) else { return false };
    let is_other_end =
        |pid, descriptor| describe::<Pipe>(pid, descriptor).is_some_and(|end| end.handle == peer);
    ancestors(std::process::id()).any(|pid| descriptors(pid).any(|descriptor| is_other_end(pid, descriptor)))
}

/// Whether a process has its controlling terminal as its stdin or stderr. `None` if it has gone.
pub fn is_at_terminal(pid: u32) -> Option<bool> {
    let (mut found, size) =
        (MaybeUninit::<libc::proc_bsdinfo>::zeroed(), size_of::<libc::proc_bsdinfo>() as c_int);
    // SAFETY: the buffer has the stated size, and any bytes are valid for it.
    let terminal = unsafe {
        let filled = libc::proc_pidinfo(
            pid.try_into().ok()?,
            libc::PROC_PIDTBSDINFO,
            0,
            found.as_mut_ptr().cast(),
            size,
        );
        (filled == size).then(|| found.assume_init().e_tdev)?
    };
    let is_terminal = |stream| {
        describe::<libc::vnode_info>(pid, stream).is_some_and(|file| file.vi_stat.vst_rdev == terminal)
    };
    Some(![0, u32::MAX].contains(&terminal) && [0, 2].into_iter().any(is_terminal))
}

pub fn has_open(pid: u32, file: &File) -> bool {
    let Ok(wanted) = file.metadata() else { return false };
    let mut open = descriptors(pid).filter_map(|descriptor| describe::<libc::vnode_info>(pid, descriptor));
    open.any(|file| (file.vi_stat.vst_dev, file.vi_stat.vst_ino) == (wanted.dev() as u32, wanted.ino()))
}

/// Calls `act` with a name for `path` that fits a socket address, however deep the path is.
pub(super) fn with_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) if path.as_os_str().len() > 100 => {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let short = tempfile::Builder::new().permissions(private).tempdir_in("/tmp")?;
            std::os::unix::fs::symlink(directory, short.path().join("d"))?;
            act(&short.path().join("d").join(name))
        }
        _ => act(path),
    }
}

pub(super) fn list(directory: &OwnedFd, mut take: impl FnMut(&OsStr, bool) -> bool) -> io::Result<()> {
    let mut listing = Dir::read_from(directory)?;
    while let Some(child) = listing.next().transpose()?
        && take(OsStr::from_bytes(child.file_name().to_bytes()), child.file_type().is_dir())
    {}
    Ok(())
}

pub fn birth(path: &Path) -> Option<Birth> {
    let found = rustix::fs::lstat(path).ok()?;
    Some(Birth {
        at: Some(nanoseconds(found.st_birthtime, found.st_birthtime_nsec)),
        names: found.st_nlink.into(),
    })
}

/// Syncs files that lie under `root`. Each goes to the drive, whose slow cache is then flushed once.
pub fn sync_many(root: &Path, mut paths: impl Iterator<Item = PathBuf>, _: usize) -> io::Result<()> {
    paths.try_for_each(|path| io::Result::Ok(rustix::fs::fsync(File::open(path)?)?))?;
    super::sync(root)
}
