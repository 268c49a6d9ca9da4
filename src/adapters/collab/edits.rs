//! Telling an agent's work from the uncommitted edits of the clone's owner.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::Checkout;
use crate::{
    adapters::{
        git::{
            self,
            paths::{self, Paths},
            trees,
        },
        platform, store,
    },
    domain::{
        changes::report,
        collab::{DIRECTORY, REPORT_FILE},
        error::{Doing, Error, Result},
    },
};

/// A record of `STAMP PATH` fields.
const EDITS_FILE: &str = "edits";

impl Checkout {
    /// Outside `.agent/`, submodules and nested repositories.
    pub async fn uncommitted(&self, with_untracked: bool) -> Result<Paths> {
        let untracked = if with_untracked { "--untracked-files=all" } else { "--untracked-files=no" };
        let status = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", untracked];
        let listed = self.git.call(status).bytes().await?;
        let files =
            git::fields(&listed).filter_map(|entry| entry.get(3..)).filter(|name| !name.ends_with(b"/"));
        Ok(files.map(paths::path).filter(|path| !path.starts_with(DIRECTORY)).collect())
    }

    /// Comes before an agent starts.
    pub async fn note_edits(&self) -> Result<()> {
        let field = |path: &PathBuf| {
            [format!("{} ", self.stamp(path)).as_bytes(), path.as_os_str().as_encoded_bytes(), b"\0"].concat()
        };
        let record: Vec<u8> = self.uncommitted(true).await?.iter().flat_map(field).collect();
        let file = self.private.join(EDITS_FILE);
        store::files::replace(&file, &record).doing("write", &file)
    }

    /// What has changed since [`Self::note_edits`] and may be the agent's. A file is committed whole,
    /// so one that holds someone else's edit too is an error.
    pub async fn work_until(&self, end: Timestamp, may_be_its: impl Fn(&Path) -> bool) -> Result<Paths> {
        let before = self.noted_edits()?;
        let mut work = self.uncommitted(true).await?;
        work.retain(|path| may_be_its(path) && before.get(path) != Some(&self.stamp(path)));
        let committed = match self.checked_out().filter(|_| !before.is_empty()) {
            Some(phase) => trees::paths_of(&trees::changes(&self.git, &phase.commit, self.head()?).await?),
            None => Paths::new(),
        };
        let is_mixed = |path: &&PathBuf| {
            before.contains_key(*path) || (work.contains(*path) && self.stamp(path) > end.as_nanosecond())
        };
        let mixed = paths::shown(work.union(&committed).filter(is_mixed));
        if mixed.is_empty() {
            return Ok(work);
        }
        Err(Error::refused(
            format!(
                "the work is not submitted, since edits that are not the agent's would go with it: {}",
                report::list(&mixed)
            ),
            format!(
                "{REPORT_FILE} is written, so check the files and name them to `supervise collab submit-report`"
            ),
        ))
    }

    fn noted_edits(&self) -> Result<BTreeMap<PathBuf, i128>> {
        let file = self.private.join(EDITS_FILE);
        let entry = |field: &[u8]| {
            let (stamp, path) = field.split_at(memchr::memchr(b' ', field)?);
            Some((paths::path(&path[1..]), str::from_utf8(stamp).ok()?.parse().ok()?))
        };
        Ok(git::fields(&fs::read(&file).doing("read", &file)?).filter_map(entry).collect())
    }

    /// When a file last changed, in nanoseconds. It is 0 for one that is gone.
    fn stamp(&self, path: &Path) -> i128 {
        let found = paths::look(self.top(), path).filter(|found| !found.is_dir());
        found
            .and_then(|_| platform::stat(&self.top().join(path)).ok())
            .map_or(0, |found| found.stamp.changed.into())
    }
}
