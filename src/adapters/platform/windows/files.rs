//! Modes, links, locks and named pipes. Of a mode, Windows keeps only whether a file may be written.
//! Who may read it is inherited from its directory.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io,
    os::windows::{
        fs::{FileExt as _, OpenOptionsExt, symlink_dir, symlink_file},
        io::AsRawHandle,
    },
    path::{Path, PathBuf},
};

use tokio::{io::AsyncWrite, net::windows::named_pipe::ClientOptions};
use windows_sys::Win32::{
    Foundation::{ERROR_FILE_NOT_FOUND, ERROR_PIPE_BUSY},
    Storage::FileSystem::{
        FILE_FLAG_OPEN_REPARSE_POINT, LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx,
    },
    System::IO::OVERLAPPED,
};

use super::checked;

/// Unlike their namesakes, these move the file's cursor.
pub trait FileExt {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
}

impl FileExt for File {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let short = io::ErrorKind::UnexpectedEof;
        until_done(buffer.len(), short, |done| self.seek_read(&mut buffer[done..], offset + done as u64))
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        until_done(bytes.len(), io::ErrorKind::WriteZero, |done| {
            self.seek_write(&bytes[done..], offset + done as u64)
        })
    }
}

fn until_done(
    length: usize,
    short: io::ErrorKind,
    mut step: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        done += Some(step(done)?).filter(|&count| count > 0).ok_or(short)?;
    }
    Ok(())
}

/// It takes Developer Mode, or an administrator.
pub fn symlink(target: impl AsRef<Path>, link: &Path) -> io::Result<()> {
    if link.with_file_name("").join(&target).is_dir() {
        symlink_dir(target, link)
    } else {
        symlink_file(target, link)
    }
}

/// Options that create a file as private as its directory.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.create(true);
    options
}

/// Under the user's profile, it is closed to other users but administrators.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// Makes an open reach a link itself, and not what it leads to.
pub fn no_follow(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(FILE_FLAG_OPEN_REPARSE_POINT)
}

pub fn mode(file: &Metadata) -> u32 {
    match (file.is_dir(), file.permissions().readonly()) {
        (true, _) => 0o755,
        (false, true) => 0o444,
        (false, false) => 0o644,
    }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, with_mode(&path.metadata()?, mode))
}

pub fn set_file_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(with_mode(&file.metadata()?, mode))
}

fn with_mode(file: &Metadata, mode: u32) -> fs::Permissions {
    let mut permissions = file.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    permissions
}

/// Only what can be opened for writing can be flushed. A directory is left to the file system's journal.
pub fn sync(path: &Path) -> io::Result<()> {
    let found = path.metadata()?;
    if found.is_dir() || found.permissions().readonly() {
        return Ok(());
    }
    File::options().write(true).open(path)?.sync_all()
}

/// Flushing a whole volume takes an administrator, so each file is flushed.
pub fn sync_many(_: &Path, mut paths: impl Iterator<Item = PathBuf>, _: usize) -> io::Result<()> {
    paths.try_for_each(|path| sync(&path))
}

/// A lock is held until its file is dropped.
pub fn lock(file: &File) -> io::Result<()> {
    lock_with(file, LOCKFILE_EXCLUSIVE_LOCK)
}

pub fn lock_shared(file: &File) -> io::Result<()> {
    lock_with(file, 0)
}

pub fn try_lock(file: &File) -> io::Result<()> {
    lock_with(file, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY)
}

pub fn try_lock_shared(file: &File) -> io::Result<()> {
    lock_with(file, LOCKFILE_FAIL_IMMEDIATELY)
}

/// Nobody else can read what is locked, and a lock file names its holder. So this locks a byte far past the end.
fn lock_with(file: &File, flags: u32) -> io::Result<()> {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    // SAFETY: the file is not open for overlapped use, so the call is done with `place` when it returns.
    checked(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) })
}

pub fn is_pipe(path: &Path) -> bool {
    path.to_string_lossy().to_ascii_lowercase().starts_with(r"\\.\pipe\")
}

/// `None` while nothing reads from it.
pub fn open_pipe(path: &Path) -> io::Result<Option<impl AsyncWrite + Unpin + use<>>> {
    let is_away = |code| [ERROR_FILE_NOT_FOUND, ERROR_PIPE_BUSY].contains(&(code as u32));
    match ClientOptions::new().read(false).open(path) {
        Err(error) if error.raw_os_error().is_some_and(is_away) => Ok(None),
        opened => opened.map(Some),
    }
}
