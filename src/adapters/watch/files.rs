//! The watcher's files in `.agent/`. The other side can commit a symlink there, so none is followed.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    adapters::{
        platform,
        store::files::{create_directory, private},
    },
    domain::{
        collab::{DIRECTORY, VERDICT_FILE},
        error::{Doing, Error, Result},
        watch::{config::Limits, memory::Memory},
    },
};

pub const LOG: &str = "watch.log.jsonl";
pub const LOCK: &str = "watch.state.json.lock";
const STATE: &str = "watch.state.json";
const AUDIT: &str = "watch.audit.jsonl";
const REQUESTS: &str = "auto_requests";

#[derive(Clone)]
pub struct Files {
    repo: PathBuf,
}

impl Files {
    pub fn of(repo: &Path) -> Self {
        Self { repo: repo.into() }
    }

    pub fn repo(&self) -> &Path {
        &self.repo
    }

    /// The path of a file that is reached through no link, and is none.
    pub fn path(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.repo.join(DIRECTORY).join(name);
        match path.ancestors().take_while(|part| *part != self.repo).find(|part| part.is_symlink()) {
            Some(link) => Err(Error::refused(
                format!("{} is a symbolic link, and the watcher follows none", link.display()),
                "remove the link, and see who committed it",
            )),
            None => Ok(path),
        }
    }

    pub fn memory(&self) -> Result<Option<Memory>> {
        let path = self.path(STATE)?;
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.doing("read", &path)?,
        };
        serde_json::from_slice(&bytes).map_err(|error| {
            Error::refused(format!("{} is damaged: {error}", path.display()), "the watcher starts it afresh")
        })
    }

    pub fn save(&self, memory: &Memory) -> Result<()> {
        let path = self.path(STATE)?;
        json(memory).and_then(|bytes| replace(&path, &bytes)).map(drop).doing("write", &path)
    }

    /// Writes a request through to the disk, and tells whether it is new: the same one may be there
    /// from a watcher whose memory is lost.
    pub fn request(&self, name: &str, request: &impl Serialize) -> Result<(PathBuf, bool)> {
        let (directory, path) = (self.path(REQUESTS)?, self.path(Path::new(REQUESTS).join(name))?);
        let write = || {
            let bytes = json(request)?;
            if fs::read(&path).is_ok_and(|there| there == bytes) {
                return Ok(false);
            }
            create_directory(&directory)?;
            replace(&path, &bytes)?.sync_all()?;
            platform::sync(&directory).map(|()| true)
        };
        write().doing("write", &path).map(|is_new| (path.clone(), is_new))
    }

    pub fn log(&self, entry: &impl Serialize, limits: &Limits) -> Result<()> {
        let path = self.path(LOG)?;
        append(&path, entry, limits).doing("write", &path)
    }

    pub fn audit(&self, entry: &impl Serialize, limits: &Limits) -> Result<()> {
        #[derive(Serialize)]
        struct Line<T> {
            ts: Timestamp,
            #[serde(flatten)]
            entry: T,
        }
        let path = self.path(AUDIT)?;
        append(&path, &Line { ts: Timestamp::now(), entry }, limits).doing("write", &path)
    }

    pub fn verdict_age(&self) -> Duration {
        let written = self.repo.join(VERDICT_FILE).metadata().and_then(|file| file.modified());
        written.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
    }
}

/// Options that create a private file, and fail on a link.
pub fn unlinked() -> OpenOptions {
    let mut options = private();
    platform::no_follow(&mut options);
    options
}

/// The name of a log after this many rotations.
pub fn rotated(path: &Path, age: u32) -> PathBuf {
    if age == 0 { path.into() } else { path.with_added_extension(age.to_string()) }
}

fn json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok((serde_json::to_string_pretty(value)? + "\n").into())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let draft = path.with_added_extension("new");
    let mut file = unlinked().write(true).truncate(true).open(&draft)?;
    file.write_all(bytes)?;
    fs::rename(draft, path).map(|()| file)
}

fn append(path: &Path, entry: &impl Serialize, limits: &Limits) -> io::Result<()> {
    let line = serde_json::to_string(entry)? + "\n";
    let size = path.metadata().map_or(0, |file| file.len());
    if size > 0 && size + line.len() as u64 > limits.log_rotate_bytes.0.into() {
        for age in (0..limits.log_keep.0).rev().filter(|&age| rotated(path, age).exists()) {
            fs::rename(rotated(path, age), rotated(path, age + 1))?;
        }
    }
    unlinked().append(true).open(path)?.write_all(line.as_bytes())
}
