//! `pairing.json`: hashes and launchers, and never a token.

use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{StateDir, files};
use crate::{
    adapters::platform,
    domain::{
        error::{Doing, Error, Result},
        pairing::{Paired, Pairing},
    },
};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    clients: Vec<Paired>,
}

/// Also if the file cannot be read.
pub fn is_paired(state: &StateDir) -> bool {
    !state.pairing().symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// `None` if nothing is paired.
pub fn load(state: &StateDir) -> Result<Option<Pairing>> {
    if !is_paired(state) {
        return Ok(None);
    }
    let start_again = "in a terminal, run `supervise pair --unpair` and pair again";
    let (problem, hint) = match fs::read(state.pairing()).map(|bytes| serde_json::from_slice(&bytes)) {
        Ok(Ok(Stored { format: FORMAT, clients })) => return Ok(Some(Pairing { clients })),
        Ok(Ok(_)) => ("was written by a newer supervise".into(), "use that version"),
        Ok(Err(error)) => (format!("is damaged at line {}", error.line()), start_again),
        Err(error) => (format!("cannot be read ({error})"), start_again),
    };
    Err(Error::refused(format!("{} {problem}, so no token is accepted", state.pairing().display()), hint))
}

/// It is synced at once, since a power cut must not unpair.
pub fn save(state: &StateDir, pairing: Option<Pairing>) -> Result<()> {
    let path = state.pairing();
    let Some(Pairing { clients }) = pairing else {
        return if is_paired(state) { fs::remove_file(&path).doing("remove", &path) } else { Ok(()) };
    };
    let json = serde_json::to_vec_pretty(&Stored { format: FORMAT, clients }).map_err(io::Error::from);
    json.and_then(|json| files::replace(&path, &json))
        .and_then(|()| [&path, state.root()].iter().try_for_each(|synced| platform::sync(synced)))
        .doing("write", &path)
}
