//! Standing permissions on disk.

use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{StateDir, files};
use crate::domain::{
    error::{Doing, Error, Result},
    permission::Grant,
};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    grants: Vec<Grant>,
}

pub fn load(state: &StateDir) -> Result<Vec<Grant>> {
    let path = state.grants();
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.doing("read", &path)?,
    };
    let (problem, hint) = match serde_json::from_slice(&bytes) {
        Ok(Stored { format: FORMAT, grants }) => return Ok(grants),
        Ok(_) => ("was written by a newer supervise".into(), "use that version"),
        Err(error) => (format!("is damaged ({error})"), "correct the file, or delete it and grant again"),
    };
    Err(Error::refused(format!("{} {problem}, so no grant holds", path.display()), hint))
}

pub fn save(state: &StateDir, grants: Vec<Grant>) -> Result<()> {
    let json = serde_json::to_vec_pretty(&Stored { format: FORMAT, grants }).map_err(io::Error::from);
    json.and_then(|json| files::replace(&state.grants(), &json)).doing("write", &state.grants())
}
