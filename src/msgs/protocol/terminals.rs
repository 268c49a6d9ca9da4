//! The calls about terminals.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::domain::{
    screen::Size,
    terminal::{Input, Wait},
};

#[derive(Serialize, Deserialize)]
pub struct SpawnTerminal {
    /// A command line for the caller's shell.
    pub command: String,
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// Columns and rows, as they were asked for.
    pub size: (u64, u64),
    pub keep: bool,
    pub wait: Wait,
}

/// Resizes, types, waits and reads, in that order. Each step is optional.
#[derive(Serialize, Deserialize)]
pub struct UseTerminal {
    pub id: String,
    pub resize: Option<(u64, u64)>,
    pub input: Option<Input>,
    pub wait: Wait,
    /// Read or search the history from here.
    pub from_line: Option<u64>,
    pub search: Option<String>,
    /// Of history or of search results.
    pub max_bytes: usize,
    pub image: bool,
}

impl UseTerminal {
    pub fn waiting(id: String, wait: Wait) -> Self {
        Self {
            id,
            resize: None,
            input: None,
            wait,
            from_line: None,
            search: None,
            max_bytes: 1 << 20,
            image: false,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListTerminals;

/// The screen as it is drawn for a person, once it differs from the version that they have.
#[derive(Serialize, Deserialize)]
pub struct PaintTerminal {
    pub id: String,
    pub after_version: Option<u64>,
    /// The size of their terminal. `None` for a page.
    pub within: Option<Size>,
}

#[derive(Serialize, Deserialize)]
pub struct CloseTerminal {
    pub id: String,
}
