//! An open directory. Its entries are reached through it, and never through a link.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::Path,
};

use rustix::{
    fs::{self as at, AtFlags, CWD, FileType, Mode, OFlags},
    io::Errno,
};

use crate::{
    adapters::platform::{Kind, Stat},
    domain::changes::tree::{Nanoseconds, Stamp},
};

const NO_FOLLOW: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

pub struct Directory(OwnedFd);

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::opened(at::openat(CWD, path, NO_FOLLOW | OFlags::DIRECTORY, Mode::empty()))
    }

    pub fn enter(&self, name: &OsStr) -> io::Result<Self> {
        Self::opened(at::openat(&self.0, name, NO_FOLLOW | OFlags::DIRECTORY, Mode::empty()))
    }

    fn opened(handle: rustix::io::Result<OwnedFd>) -> io::Result<Self> {
        Ok(Self(handle.map_err(|error| if error == Errno::LOOP { Errno::NOTDIR } else { error })?))
    }

    /// `take` gets each name and whether it is a directory's, until it returns false.
    pub fn list(&self, mut take: impl FnMut(&OsStr, bool) -> bool) -> io::Result<()> {
        super::list(&self.0, |name, is_directory| name == "." || name == ".." || take(name, is_directory))
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        Ok(described(&at::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?))
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<Vec<u8>> {
        Ok(at::readlinkat(&self.0, name, [])?.into_bytes())
    }

    pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
        Ok(at::openat(&self.0, name, NO_FOLLOW | OFlags::NONBLOCK, Mode::empty())?.into())
    }

    /// A new file, with the owner of `model` if that exists, and otherwise of this directory.
    pub fn create_file(&self, name: &OsStr, model: &OsStr) -> io::Result<File> {
        let flags = NO_FOLLOW | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let file = File::from(at::openat(&self.0, name, flags, Mode::RUSR)?);
        // Only root can give a file away, and only root needs to.
        if let Ok(old) = at::statat(&self.0, model, AtFlags::SYMLINK_NOFOLLOW).or_else(|_| at::fstat(&self.0))
        {
            let _ = std::os::unix::fs::fchown(&file, Some(old.st_uid), Some(old.st_gid));
        }
        Ok(file)
    }

    pub fn create_directory(&self, name: &OsStr) -> io::Result<()> {
        Ok(at::mkdirat(&self.0, name, Mode::RWXU)?)
    }

    pub fn create_link(&self, name: &OsStr, target: &[u8]) -> io::Result<()> {
        Ok(at::symlinkat(OsStr::from_bytes(target), &self.0, name)?)
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(at::renameat(&self.0, from, &self.0, to)?)
    }

    pub fn remove(&self, name: &OsStr, is_directory: bool) -> io::Result<()> {
        Ok(at::unlinkat(&self.0, name, if is_directory { AtFlags::REMOVEDIR } else { AtFlags::empty() })?)
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        Ok(at::fchmod(&self.0, Mode::from_raw_mode(mode as _))?)
    }
}

pub fn stat(path: &Path) -> io::Result<Stat> {
    Ok(described(&at::lstat(path)?))
}

/// The casts are for fields whose types differ between systems.
fn described(stat: &at::Stat) -> Stat {
    Stat {
        kind: match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Directory,
            FileType::Symlink => Kind::Link,
            _ => Kind::Special,
        },
        mode: (stat.st_mode & 0o7777) as _,
        stamp: Stamp {
            size: stat.st_size.unsigned_abs(),
            inode: stat.st_ino,
            modified: nanoseconds(stat.st_mtime, stat.st_mtime_nsec as _),
            changed: nanoseconds(stat.st_ctime, stat.st_ctime_nsec as _),
        },
    }
}

pub(super) fn nanoseconds(seconds: i64, rest: i64) -> Nanoseconds {
    seconds.saturating_mul(1_000_000_000).saturating_add(rest)
}
