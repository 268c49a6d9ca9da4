//! Modes, links, locks and named pipes.

use std::{
    fs::{DirBuilder, File, Metadata, OpenOptions, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use tokio::{io::AsyncWrite, net::unix::pipe};

pub use std::os::unix::fs::{FileExt, symlink};

/// Options that create a file for its owner alone.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.create(true).mode(0o600);
    options
}

pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes an open neither follow a link nor wait for a pipe.
pub fn no_follow(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
}

pub fn mode(file: &Metadata) -> u32 {
    file.mode()
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn set_file_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Of a file or a directory.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// A lock is held until its file is dropped.
pub fn lock(file: &File) -> io::Result<()> {
    fs4::FileExt::lock(file)
}

pub fn lock_shared(file: &File) -> io::Result<()> {
    fs4::FileExt::lock_shared(file)
}

pub fn try_lock(file: &File) -> io::Result<()> {
    Ok(fs4::FileExt::try_lock(file)?)
}

pub fn try_lock_shared(file: &File) -> io::Result<()> {
    Ok(fs4::FileExt::try_lock_shared(file)?)
}

pub fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.file_type().is_fifo())
}

/// `None` while nothing reads from it.
pub fn open_pipe(path: &Path) -> io::Result<Option<impl AsyncWrite + Unpin + use<>>> {
    match pipe::OpenOptions::new().open_sender(path) {
        Err(error) if error.raw_os_error() == Some(libc::ENXIO) => Ok(None),
        opened => opened.map(Some),
    }
}
