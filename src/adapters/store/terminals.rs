//! Each terminal's directory, which lasts as long as the terminal does.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{StateDir, files};
use crate::domain::error::{Doing, Result};

const LAST_NUMBER: &str = "last-number";

/// Named `<id>-<random>`. Dropping it removes it.
pub struct TerminalDirectory {
    path: PathBuf,
    name: String,
}

impl TerminalDirectory {
    /// Ids go on counting across daemons, so that a client's old id never reaches another's terminal.
    pub fn create(state: &StateDir) -> Result<Self> {
        let counter = state.terminals().join(LAST_NUMBER);
        let number =
            fs::read_to_string(&counter).ok().and_then(|last| last.trim().parse::<u64>().ok()).unwrap_or(0)
                + 1;
        let name = format!("s{number}-{:08x}", fastrand::u32(..));
        let path = state.terminals().join(&name);
        files::create_directory(&path).doing("create", &path)?;
        let directory = Self { path, name };
        let noted = files::private()
            .write(true)
            .open(&counter)
            .and_then(|mut file| std::io::Write::write_all(&mut file, number.to_string().as_bytes()));
        noted.doing("write", &counter).map(|()| directory)
    }

    /// Those that a daemon which died has left.
    pub fn left_over(state: &StateDir) -> Vec<Self> {
        let entries = fs::read_dir(state.terminals()).into_iter().flatten().flatten();
        let directory = |entry: fs::DirEntry| {
            Some(Self {
                name: entry.file_name().into_string().ok().filter(|name| name != LAST_NUMBER)?,
                path: entry.path(),
            })
        };
        entries.filter_map(directory).collect()
    }

    pub fn id(&self) -> &str {
        self.name.split('-').next().unwrap_or_default()
    }

    /// The value of the environment marker on the terminal's processes.
    pub fn marker(&self) -> &str {
        &self.name
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn lock(&self) -> PathBuf {
        self.path.join("lock")
    }
}

impl Drop for TerminalDirectory {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
