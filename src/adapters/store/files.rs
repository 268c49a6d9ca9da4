//! Private files, atomic replacement and locks.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    sync::mpsc,
    time::Duration,
};

use serde::Serialize;

use crate::adapters::platform::{self, FileExt};
pub use crate::adapters::platform::{create_private_directory as create_directory, private_file as private};

pub fn make_private(path: &Path) -> io::Result<()> {
    platform::set_mode(path, 0o600)
}

/// Readers see the old contents or the new, never a part. One writer at a time.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    let written =
        private().write(true).truncate(true).open(&draft).and_then(|mut file| file.write_all(contents));
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| {
        let _ = fs::remove_file(&draft);
    })
}

/// For a lock file, which must never be replaced.
pub fn rewrite_json(file: &File, value: &impl Serialize) -> io::Result<()> {
    file.set_len(0)?;
    file.write_all_at(&serde_json::to_vec(value)?, 0)
}

/// Waits for the lock, which is held until the file is dropped.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = open_lock(path)?;
    platform::lock(&file)?;
    Ok(file)
}

/// `None` if the lock is still held by another when the time is up.
pub fn lock_within(path: &Path, limit: Duration) -> io::Result<Option<File>> {
    wait_for_lock(open_lock(path)?, limit)
}

pub fn wait_for_lock(file: File, limit: Duration) -> io::Result<Option<File>> {
    if platform::try_lock(&file).is_ok() {
        return Ok(Some(file));
    }
    // The system has no timed lock, so a thread does the waiting.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(platform::lock(&file).map(|()| file))))?;
    receiver.recv_timeout(limit).ok().transpose()
}

fn open_lock(path: &Path) -> io::Result<File> {
    private().read(true).write(true).open(path)
}
