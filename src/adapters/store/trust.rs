//! The user's decisions on trust, on disk.

use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{StateDir, files};
use crate::domain::{
    error::{Doing, Error, Result},
    trust::Trust,
};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    directories: Vec<Trust>,
}

pub fn load(state: &StateDir) -> Result<Vec<Trust>> {
    let path = state.trust();
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.doing("read", &path)?,
    };
    let (problem, hint) = match serde_json::from_slice(&bytes) {
        Ok(Stored { format: FORMAT, directories }) => return Ok(directories),
        Ok(_) => ("was written by a newer supervise".into(), "use that version"),
        Err(error) => (
            format!("is damaged ({error})"),
            "correct the file, or delete it and run `supervise trust` again",
        ),
    };
    Err(Error::refused(format!("{} {problem}, so nothing in it is trusted", path.display()), hint))
}

/// Replaces any earlier decision on the same directory.
pub fn record(state: &StateDir, decision: Trust) -> Result<()> {
    let mut directories = load(state)?;
    directories.retain(|earlier| earlier.directory != decision.directory);
    directories.push(decision);
    let json = serde_json::to_vec_pretty(&Stored { format: FORMAT, directories }).map_err(io::Error::from);
    json.and_then(|json| files::replace(&state.trust(), &json)).doing("write", &state.trust())
}
