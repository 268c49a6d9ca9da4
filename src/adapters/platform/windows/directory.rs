//! A directory whose entries are never reached through a link. Unlike on other systems, each step is
//! checked and then taken by name, so a link made between the two would be followed.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    os::windows::{
        fs::{FileTypeExt, OpenOptionsExt},
        io::AsRawHandle,
    },
    path::{Path, PathBuf},
};

use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_READ_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandle, GetFileInformationByHandleEx,
};

use super::{checked, files};
use crate::{
    adapters::platform::{Birth, Kind, Stat},
    domain::{
        changes::tree::{Nanoseconds, Stamp},
        os_bytes::os_str,
    },
};

/// In the system's ticks of 100 ns, which count from 1601.
const UNIX_EPOCH: i64 = 116_444_736_000_000_000;

pub struct Directory(PathBuf);

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        path.symlink_metadata()?
            .is_dir()
            .then(|| Self(path.into()))
            .ok_or(io::ErrorKind::NotADirectory.into())
    }

    pub fn enter(&self, name: &OsStr) -> io::Result<Self> {
        Self::open(&self.0.join(name))
    }

    /// `take` gets each name and whether it is a directory's, until it returns false.
    pub fn list(&self, mut take: impl FnMut(&OsStr, bool) -> bool) -> io::Result<()> {
        let mut listing = fs::read_dir(&self.0)?;
        while let Some(child) = listing.next().transpose()?
            && take(&child.file_name(), child.file_type()?.is_dir())
        {}
        Ok(())
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        stat(&self.0.join(name))
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<Vec<u8>> {
        Ok(self.0.join(name).read_link()?.into_os_string().into_encoded_bytes())
    }

    pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
        files::no_follow(File::options().read(true)).open(self.0.join(name))
    }

    /// A new file, with this directory's access rules.
    pub fn create_file(&self, name: &OsStr, _: &OsStr) -> io::Result<File> {
        File::create_new(self.0.join(name))
    }

    pub fn create_directory(&self, name: &OsStr) -> io::Result<()> {
        fs::create_dir(self.0.join(name))
    }

    pub fn create_link(&self, name: &OsStr, target: &[u8]) -> io::Result<()> {
        files::symlink(os_str(target), &self.0.join(name))
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        let to = self.0.join(to);
        // A read-only file cannot be replaced.
        if to.symlink_metadata().is_ok_and(|old| old.is_file() && old.permissions().readonly()) {
            files::set_mode(&to, 0o600)?;
        }
        fs::rename(self.0.join(from), to)
    }

    pub fn remove(&self, name: &OsStr, is_directory: bool) -> io::Result<()> {
        let path = self.0.join(name);
        if is_directory || path.symlink_metadata()?.file_type().is_symlink_dir() {
            fs::remove_dir(path)
        } else {
            fs::remove_file(path)
        }
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        files::set_mode(&self.0, mode)
    }
}

/// The standard library gives neither a file's number nor the time of its last change.
fn examine(path: &Path) -> io::Result<(File, BY_HANDLE_FILE_INFORMATION, FILE_BASIC_INFO)> {
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    let file = File::options().access_mode(FILE_READ_ATTRIBUTES).custom_flags(flags).open(path)?;
    let (mut identity, mut times) = (BY_HANDLE_FILE_INFORMATION::default(), FILE_BASIC_INFO::default());
    let size = size_of_val(&times) as u32;
    // SAFETY: each pointer is to a live local of the type that is asked for.
    unsafe {
        checked(GetFileInformationByHandle(file.as_raw_handle(), &mut identity))?;
        checked(GetFileInformationByHandleEx(
            file.as_raw_handle(),
            FileBasicInfo,
            (&raw mut times).cast(),
            size,
        ))?;
    }
    Ok((file, identity, times))
}

pub fn stat(path: &Path) -> io::Result<Stat> {
    let (file, identity, times) = examine(path)?;
    let found = file.metadata()?;
    let kind = match found.file_type() {
        kind if kind.is_symlink() => Kind::Link,
        kind if kind.is_dir() => Kind::Directory,
        _ => Kind::File,
    };
    let stamp = Stamp {
        size: found.len(),
        inode: u64::from(identity.nFileIndexHigh) << 32 | u64::from(identity.nFileIndexLow),
        modified: nanoseconds(times.LastWriteTime),
        // FAT keeps no time of change.
        changed: nanoseconds(if times.ChangeTime == 0 { times.LastWriteTime } else { times.ChangeTime }),
    };
    Ok(Stat { kind, mode: files::mode(&found), stamp })
}

pub fn birth(path: &Path) -> Option<Birth> {
    let (_, identity, times) = examine(path).ok()?;
    Some(Birth { at: Some(nanoseconds(times.CreationTime)), names: identity.nNumberOfLinks.into() })
}

fn nanoseconds(ticks: i64) -> Nanoseconds {
    ticks.saturating_sub(UNIX_EPOCH).saturating_mul(100)
}
