//! The system calls behind the rest of the program, and all of its `unsafe` code.
//! `unix` and `windows` give the same names. `docs/platforms.md` says where their behaviour differs.
#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
mod changes;
#[cfg(not(target_os = "linux"))]
mod lineage;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
#[cfg(any(windows, test, feature = "fuzz"))]
pub(crate) mod windows_rules;

use std::{
    io,
    path::{Path, PathBuf},
};

#[cfg(not(target_os = "linux"))]
pub use self::{
    changes::{Notices, Writes},
    lineage::ancestors,
};
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

use crate::domain::changes::tree::{Nanoseconds, Stamp};

/// What becomes of a process below a keeper when its parent ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Orphans {
    /// It becomes the keeper's child, or the daemon's if the keeper has gone.
    Adopted,
    /// It goes to the system, and has to be looked for.
    Scattered,
    /// It stays in the keeper's job, which ends with the keeper.
    InJob,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    Directory,
    Link,
    Special,
}

/// What a name stands for. A link is not followed.
pub struct Stat {
    pub kind: Kind,
    pub mode: u32,
    pub stamp: Stamp,
}

pub struct Birth {
    /// Not every file system keeps it.
    pub at: Option<Nanoseconds>,
    pub names: u64,
}

pub trait RealPath {
    /// As `canonicalize`, without the `\\?\` that git and `cmd` cannot work in.
    fn real(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real(&self) -> io::Result<PathBuf> {
        dunce::canonicalize(self)
    }
}
