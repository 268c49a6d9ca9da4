//! A cache of the finished tasks' summaries. Each counts only while its record's file is unchanged.

use std::{fs, io};

use super::{StateDir, files};
use crate::domain::{changes::tree::Stamp, summary::Summary};

const FORMAT: u8 = 1;

/// In the order of their ids. A cache that cannot be used is an empty one.
pub fn load(state: &StateDir) -> Vec<(Summary, Stamp)> {
    match fs::read(state.summaries()).unwrap_or_default().split_first() {
        Some((&FORMAT, rest)) => postcard::from_bytes(rest).unwrap_or_default(),
        _ => Vec::new(),
    }
}

pub fn save(state: &StateDir, summaries: &[(&Summary, Stamp)]) -> io::Result<()> {
    let bytes = postcard::to_extend(summaries, vec![FORMAT]).map_err(io::Error::other)?;
    files::replace(&state.summaries(), &bytes)
}
