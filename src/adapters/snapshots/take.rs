//! Taking a snapshot. A directory's latest one is the cache that spares the next from reading files.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use rayon::prelude::*;

use super::{
    Coverage, Store, load, now, save,
    walk::{Listing, Walk},
};
use crate::{
    adapters::platform::{self, RealPath},
    domain::{
        changes::tree::{Entry, Gap, Node, Snapshot},
        error::{Doing, Error, Result},
    },
};

/// A turn's end is worth more room than its start, which has been saved already.
const ROOM_TO_GROW: usize = 5;

/// Hears how many files of how many have been read. `false` gives the snapshot up.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) -> bool + Sync);

pub enum Taken {
    Whole(Snapshot),
    /// With the limit that the directory is past.
    TooLarge(String),
}

/// The directory, and its listings that no ignore rule matched. It can be read without the rest.
type Heading = (Vec<u8>, Vec<Listing>);
pub(super) type Latest = (Heading, Snapshot);

impl Store {
    pub fn take(&self, root: &Path, progress: Progress) -> Result<Taken> {
        self.take_by(&self.coverage, root, None, progress)
    }

    /// `earlier` is the snapshot that this one will be compared with.
    pub(super) fn take_by(
        &self,
        coverage: &Coverage,
        root: &Path,
        earlier: Option<&Snapshot>,
        progress: Progress,
    ) -> Result<Taken> {
        let (taken_at, cache_file) = (now(), self.cache_file(root));
        let state = self.state.root().real().doing("find", self.state.root())?;
        let most_files = coverage.files.saturating_mul(if earlier.is_some() { ROOM_TO_GROW } else { 1 });
        let (_, known_plain) = load::<Heading>(&cache_file).ok().flatten().unwrap_or_default();
        let walk = Walk {
            root,
            state: &state,
            coverage,
            most_files,
            earlier,
            files: 0.into(),
            bytes: 0.into(),
            known_plain: &known_plain,
            plain: Default::default(),
        };
        let (entries, cache) = rayon::join(|| walk.run(), || load::<Latest>(&cache_file));
        let cache = cache.ok().flatten().unwrap_or_default().1;
        let mut entries = match entries {
            Ok(Ok(entries)) => entries,
            Ok(Err(excess)) => return Ok(Taken::TooLarge(excess)),
            // The turn has removed its own directory.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && earlier.is_some() => Vec::new(),
            Err(error) => return Err(error).doing("list", root),
        };
        let is_same_length = entries.len() == cache.entries.len();
        let unknown = fill_from(&cache, &mut entries);
        // Freeing so many names need hold nobody up.
        rayon::spawn(|| drop(cache));
        let (total, done) = (unknown.len(), AtomicUsize::new(0));
        unknown.into_par_iter().try_for_each(|entry| {
            if !progress(done.fetch_add(1, Relaxed), total) {
                return Err(Error::refused("the snapshot was given up", "try again"));
            }
            self.read(root, entry, coverage.file_bytes)
        })?;
        let snapshot = Snapshot { taken_at, entries };
        if total > 0 || !is_same_length {
            let mut plain = walk.plain.into_inner().unwrap_or_default();
            plain.sort_unstable();
            save(&cache_file, &((root.as_os_str().as_encoded_bytes(), plain), &snapshot))?;
            self.objects.sync_soon([]);
            self.note_growth();
        }
        Ok(Taken::Whole(snapshot))
    }

    fn cache_file(&self, root: &Path) -> PathBuf {
        self.state
            .snapshots()
            .join("latest")
            .join(&blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex()[..32])
    }

    fn read(&self, root: &Path, entry: &mut Entry, most_bytes: u64) -> Result<()> {
        // It may have become a symlink or a pipe since it was listed.
        let file = platform::no_follow(File::options().read(true)).open(root.join(entry.name.path()));
        let stored = file.map_or(Ok(None), |file| self.objects.add(file, most_bytes))?;
        match (&mut entry.node, stored) {
            (Node::File { blob, .. }, Some(stored)) => *blob = stored,
            (node, _) => *node = Node::Uncovered(Gap::Unreadable),
        }
        Ok(())
    }
}

/// Gives each file the hash that the cache has for it, and returns those that must be read.
fn fill_from<'a>(cache: &Snapshot, entries: &'a mut [Entry]) -> Vec<&'a mut Entry> {
    let (mut cached, mut unknown) = (cache.entries.iter().peekable(), Vec::new());
    for entry in entries {
        while cached.next_if(|old| old.name < entry.name).is_some() {}
        let old = cached.next_if(|old| old.name == entry.name);
        let Node::File { blob, .. } = &mut entry.node else { continue };
        // A write within one tick of the file system's clock can leave a stamp as it was.
        let had_settled = cache.is_later_than(entry.stamp.changed);
        match old.filter(|old| had_settled && old.stamp == entry.stamp).and_then(|old| old.node.blob()) {
            Some(known) => *blob = known,
            None => unknown.push(entry),
        }
    }
    unknown
}
