//! Keeping the store within its limit: what nothing needs goes first, then the oldest history.

use std::{
    cmp::Reverse,
    collections::HashSet,
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::{Store, load, load_if_sound, objects::bytes_on_disk, save, take::Latest, turn::Opening};
use crate::{
    adapters::{
        platform,
        store::{TaskFile, files},
    },
    domain::{
        changes::{
            history::History,
            tree::{Blob, Snapshot},
        },
        error::{Doing, Result},
        os_bytes::os_str,
    },
};

/// A collection leaves this share of the limit free, and the next is due when that is used.
const FREE_SHARE: u64 = 10;
/// Copies that only deleted tasks needed are gone after this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    OpenTurn,
    History,
    Cache,
}

impl Store {
    /// It has a line for each addition since the last collection: the time, and the bytes.
    fn growth_file(&self) -> PathBuf {
        self.state.snapshots().join("growth")
    }

    pub(super) fn note_growth(&self) {
        let line = format!("{} {}\n", jiff::Timestamp::now().as_second(), self.objects.take_added_bytes());
        let _ = files::private()
            .append(true)
            .open(self.growth_file())
            .and_then(|mut file| file.write_all(line.as_bytes()));
    }

    fn is_collection_due(&self) -> bool {
        let growth = fs::read_to_string(self.growth_file()).unwrap_or_default();
        let numbers = |line: &str| {
            let (time, bytes) = line.split_once(' ')?;
            Some((time.parse::<i64>().ok()?, bytes.parse::<u64>().ok()?))
        };
        let additions: Vec<_> = growth.lines().filter_map(numbers).collect();
        let is_old = |&(time, _): &(i64, u64)| {
            jiff::Timestamp::now().as_second().abs_diff(time) > LONGEST_PAUSE.as_secs()
        };
        let added = additions.iter().fold(0, |sum: u64, (_, bytes)| sum.saturating_add(*bytes));
        added > self.coverage.store_bytes / FREE_SHARE || additions.first().is_some_and(is_old)
    }

    /// Does nothing unless it is due, and nobody else is using the store.
    pub fn collect_soon(self) {
        if self.is_collection_due() && platform::try_lock(&self.lock).is_ok() {
            let collect = move || {
                self.collect().inspect_err(|error| tracing::warn!("cannot collect snapshots: {error}"))
            };
            let _ = std::thread::Builder::new().spawn(collect);
        }
    }

    fn collect(self) -> Result<()> {
        let room = self.coverage.store_bytes - self.coverage.store_bytes / FREE_SHARE;
        let (mut kept, mut used) = (HashSet::<Blob>::new(), 0);
        for (holder, path) in self.holders()? {
            let (blobs, is_needed) = match holder {
                Holder::OpenTurn => {
                    (load_if_sound::<Opening>(&path)?.map(|opening| blobs(&opening.snapshot)), true)
                }
                Holder::History => {
                    let history = load_if_sound::<History>(&path)?.unwrap_or_default();
                    (Some(history.blobs()), history.unfinished.is_some() || kept.is_empty())
                }
                Holder::Cache => {
                    let exists = |((root, _), _): &Latest| Path::new(os_str(root)).exists();
                    (
                        load::<Latest>(&path).ok().flatten().filter(exists).map(|(_, latest)| blobs(&latest)),
                        false,
                    )
                }
            };
            let more: u64 = blobs
                .iter()
                .flat_map(|blobs| blobs.difference(&kept))
                .map(|blob| bytes_on_disk(blob.size))
                .sum();
            match blobs.filter(|_| is_needed || more == 0 || used + more <= room) {
                Some(blobs) => {
                    kept.extend(blobs);
                    used += more;
                }
                None if holder == Holder::History => save(&path, &History::collected())?,
                None if holder == Holder::Cache => drop(fs::remove_file(&path)),
                None => {}
            }
        }
        let kept: HashSet<PathBuf> = kept.into_iter().map(|blob| self.objects.path(blob)).collect();
        let objects = entries(self.objects.root()).flat_map(|directory| entries(&directory));
        objects.filter(|object| !kept.contains(object)).for_each(|object| drop(fs::remove_file(object)));
        let _ = fs::remove_file(self.growth_file());
        Ok(())
    }

    /// In the order of their claim to the room: open turns, then the rest from the newest.
    fn holders(&self) -> Result<Vec<(Holder, PathBuf)>> {
        let of_task = |path: PathBuf| match path.extension()?.to_str()? {
            extension if extension == TaskFile::Before.extension() => Some((Holder::OpenTurn, path)),
            extension if extension == TaskFile::Changes.extension() => Some((Holder::History, path)),
            _ => None,
        };
        let caches = entries(&self.state.snapshots().join("latest")).map(|path| (Holder::Cache, path));
        // What a task that is missed here holds would be deleted.
        let listed =
            fs::read_dir(self.state.tasks()).and_then(|files| files.map(|file| Ok(file?.path())).collect());
        let of_tasks: Vec<PathBuf> = listed.doing("list", &self.state.tasks())?;
        let mut holders: Vec<_> = of_tasks.into_iter().filter_map(of_task).chain(caches).collect();
        let modified = |path: &Path| {
            fs::metadata(path).and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
        };
        holders.sort_by_cached_key(|(holder, path)| (*holder != Holder::OpenTurn, Reverse(modified(path))));
        Ok(holders)
    }
}

fn blobs(snapshot: &Snapshot) -> HashSet<Blob> {
    snapshot.entries.iter().filter_map(|entry| entry.node.blob()).collect()
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
