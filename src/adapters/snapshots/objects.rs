//! The contents of files, each stored once under its BLAKE3 hash.

use std::{
    fs::{self, File},
    io::{self, Cursor, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use crate::{
    adapters::{platform, store::files},
    domain::{
        changes::{plan::Contents, tree::Blob},
        error::{Doing, Error, Result},
    },
};

const BLOCK_BYTES: u64 = 4096;
/// Past this many, one sync of the file system is cheaper than one of each file.
const MOST_SINGLE_SYNCS: usize = 100;

pub struct Objects {
    root: PathBuf,
    unsynced: Mutex<Vec<Blob>>,
    added_bytes: AtomicU64,
}

pub fn bytes_on_disk(size: u64) -> u64 {
    size.next_multiple_of(BLOCK_BYTES)
}

impl Objects {
    pub fn at(root: PathBuf) -> Self {
        Self { root, unsynced: Mutex::default(), added_bytes: AtomicU64::new(0) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, blob: Blob) -> PathBuf {
        let hex = blake3::Hash::from_bytes(blob.hash).to_hex();
        self.root.join(&hex[..2]).join(&hex[2..])
    }

    pub fn take_added_bytes(&self) -> u64 {
        self.added_bytes.swap(0, Relaxed)
    }

    /// `None` if the source cannot be read, or is longer than `most_bytes`. An error is the store's.
    pub fn add(&self, mut source: impl Read + Seek, most_bytes: u64) -> Result<Option<Blob>> {
        let limit = most_bytes.saturating_add(1);
        let Some(blob) = copy(source.by_ref().take(limit), io::sink()).ok().filter(|blob| blob.size < limit)
        else {
            return Ok(None);
        };
        // A power cut can leave an object short.
        if fs::metadata(self.path(blob)).is_ok_and(|known| known.len() == blob.size) {
            return Ok(Some(blob));
        }
        let mut store = || {
            source.rewind()?;
            let mut draft =
                self.in_directory_of(blob, |directory| tempfile::NamedTempFile::new_in(directory))?;
            // The source may have changed since it was hashed.
            let stored = copy(source.by_ref().take(limit), draft.as_file_mut())?;
            let draft = draft.into_temp_path();
            self.in_directory_of(stored, |_| fs::rename(&draft, self.path(stored)))?;
            draft.keep().map(|_| stored).map_err(|error| error.error)
        };
        let blob = store().doing("save a snapshot in", &self.root)?;
        self.added_bytes.fetch_add(bytes_on_disk(blob.size), Relaxed);
        self.unsynced.lock().unwrap_or_else(PoisonError::into_inner).push(blob);
        Ok(Some(blob))
    }

    fn in_directory_of<T>(&self, blob: Blob, act: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let mut directory = self.path(blob);
        directory.pop();
        act(&directory).or_else(|_| files::create_directory(&directory).and_then(|()| act(&directory)))
    }

    /// Fails if the bytes are not those that were stored.
    pub fn copy_to(&self, blob: Blob, sink: impl Write) -> io::Result<()> {
        let is_sound = copy(File::open(self.path(blob))?, sink)? == blob;
        is_sound.then_some(()).ok_or_else(|| io::Error::other("its saved copy is damaged"))
    }

    pub fn check(&self, blob: Blob, file: &Path) -> Result<()> {
        self.copy_to(blob, io::sink()).map_err(|error| {
            let message = format!("{} cannot be restored: {error}", file.display());
            Error::refused(message, "nothing was changed; name the other paths to restore only those")
        })
    }

    pub fn sync(&self, blobs: &[Blob]) -> Result<()> {
        let paths = blobs.iter().map(|&blob| self.path(blob));
        platform::sync_many(&self.root, paths, MOST_SINGLE_SYNCS).doing("sync", &self.root)
    }

    /// Flushes what was added, and these files, without making anyone wait.
    pub fn sync_soon(&self, others: impl IntoIterator<Item = PathBuf>) {
        let blobs = std::mem::take(&mut *self.unsynced.lock().unwrap_or_else(PoisonError::into_inner));
        let (store, others) = (Self::at(self.root.clone()), Vec::from_iter(others));
        if !blobs.is_empty() || !others.is_empty() {
            let _ = std::thread::Builder::new().spawn(move || {
                let paths = blobs.iter().map(|&blob| store.path(blob)).chain(others);
                platform::sync_many(&store.root, paths, MOST_SINGLE_SYNCS)
            });
        }
    }
}

impl Contents for Objects {
    fn read(&self, blob: Blob) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy_to(blob, &mut bytes).doing("read", &self.path(blob)).map(|()| bytes)
    }

    fn keep(&self, bytes: &[u8]) -> Result<Blob> {
        let kept = self.add(Cursor::new(bytes), u64::MAX)?;
        kept.ok_or(io::ErrorKind::InvalidData.into()).doing("save a file in", &self.root)
    }
}

fn copy(mut source: impl Read, sink: impl Write) -> io::Result<Blob> {
    struct Tee<W>(blake3::Hasher, W);

    impl<W: Write> Write for Tee<W> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            self.1.write_all(bytes).map(|()| bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            self.1.flush()
        }
    }

    let mut tee = io::BufWriter::with_capacity(64 << 10, Tee(blake3::Hasher::new(), sink));
    let size = io::copy(&mut source, &mut tee)?;
    tee.flush()?;
    Ok(Blob { hash: tee.get_ref().0.finalize().into(), size })
}
