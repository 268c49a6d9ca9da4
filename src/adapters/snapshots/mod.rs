//! Snapshots of directories, in a private store that needs no git. `docs/undo.md` has the rules.

mod checkout;
mod collect;
pub mod diff;
pub mod look;
mod objects;
mod patch;
mod take;
#[cfg(all(test, unix))]
mod tests;
pub(crate) mod tracked;
pub mod turn;
pub mod undo;
mod walk;

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use take::{Progress, Taken};

use super::store::{StateDir, TaskFile, files};
use crate::{
    adapters::platform,
    domain::{
        changes::{history::History, tree::Nanoseconds},
        environment::Environment,
        error::{Doing, Error, Result},
        settings::Settings,
        task::TaskId,
    },
};

const FORMAT: u8 = 1;

/// What snapshots take in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Coverage {
    files: usize,
    file_bytes: u64,
    store_bytes: u64,
    /// The user's ignore rules for all repositories.
    global_ignore: Option<PathBuf>,
    home: Option<PathBuf>,
}

impl Coverage {
    pub fn new(settings: &Settings, environment: &Environment) -> Self {
        Self {
            files: settings.max_snapshot_files.get(),
            file_bytes: settings.max_snapshot_file_bytes.get(),
            store_bytes: settings.max_snapshot_store_bytes.get(),
            global_ignore: super::repository::global_ignore_file(environment),
            home: environment.get("HOME").map(PathBuf::from),
        }
    }
}

/// The store, in use: nothing is collected while one of these exists. All its calls block.
pub struct Store {
    state: StateDir,
    objects: objects::Objects,
    coverage: Coverage,
    lock: File,
}

impl Store {
    pub fn open(state: &StateDir, coverage: Coverage) -> Result<Self> {
        let root = state.snapshots();
        let open = || {
            files::create_directory(&root.join("latest"))?;
            let lock = files::private().read(true).write(true).open(root.join("lock"))?;
            platform::lock_shared(&lock).map(|()| lock)
        };
        let lock = open().doing("open the snapshots in", &root)?;
        Ok(Self { state: state.clone(), objects: objects::Objects::at(root.join("objects")), coverage, lock })
    }

    fn history(&self, task: TaskId) -> Result<History> {
        Ok(load(&self.history_file(task))?.unwrap_or_default())
    }

    fn history_file(&self, task: TaskId) -> PathBuf {
        self.state.task_file(task, TaskFile::Changes)
    }
}

pub fn now() -> Nanoseconds {
    nanoseconds(jiff::Timestamp::now())
}

fn nanoseconds(moment: jiff::Timestamp) -> Nanoseconds {
    moment.as_nanosecond().try_into().unwrap_or(Nanoseconds::MAX)
}

/// Runs blocking work off the runtime's thread. It goes on to its end even if the caller goes.
pub async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|_| Error::refused("the work on a snapshot broke off", "read the daemon's log"))?
}

fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read(path)?.map(|bytes| decode(path, &bytes)).transpose()
}

/// A file that is damaged counts as missing, but not one that could be read another time or by a newer version.
fn load_if_sound<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else { return Ok(None) };
    match decode(path, &bytes) {
        Err(newer) if bytes.first() > Some(&FORMAT) => Err(newer),
        decoded => Ok(decoded.ok()),
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).doing("read", path),
    }
}

fn decode<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    let refuse = |why: &str, hint: &str| Error::refused(format!("{} {why}", path.display()), hint);
    let damaged = || refuse("is damaged", "delete it, which gives up the undo that it holds");
    match bytes.split_first() {
        Some((&FORMAT, rest)) => postcard::from_bytes(rest).map_err(|_| damaged()),
        Some((&format, _)) if format > FORMAT => Err(refuse("is from a newer version", "update supervise")),
        _ => Err(damaged()),
    }
}

/// Replaces a file in one step, whoever else is writing it. `before_replacing` may sync it.
fn save_with(
    path: &Path,
    value: &impl Serialize,
    before_replacing: fn(&File) -> io::Result<()>,
) -> Result<()> {
    let write = || {
        let bytes = postcard::to_extend(value, vec![FORMAT]).map_err(io::Error::other)?;
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        draft.as_file_mut().write_all(&bytes)?;
        before_replacing(draft.as_file())?;
        draft.persist(path).map(drop).map_err(|error| error.error)
    };
    write().doing("write", path)
}

fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    save_with(path, value, |_| Ok(()))
}

fn save_durably(path: &Path, value: &impl Serialize) -> Result<()> {
    save_with(path, value, File::sync_all)?;
    platform::sync(path.parent().unwrap_or(path)).doing("sync", path)
}
