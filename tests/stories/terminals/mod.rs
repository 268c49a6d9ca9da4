//! Interactive programs in the product's terminals. These use only `sh` and the core utilities.

mod input;
mod life_cycle;
mod reading;
mod shell;
mod waits;

use std::{fs, path::PathBuf};

use rustix::fs::{CWD, Mode};

use crate::support::World;

const SHELL: &str = "PS1='ready> ' exec sh -i";

/// A named pipe in the project. A program that reads it is blocked, but not on its terminal.
struct Latch(PathBuf);

impl Latch {
    fn new(world: &World, name: &str) -> Self {
        let path = world.project().join(name);
        rustix::fs::mkfifoat(CWD, &path, Mode::RWXU).unwrap();
        Self(path)
    }

    /// Returns once a program has come to read it.
    fn release(&self) {
        fs::write(&self.0, "\n").unwrap();
    }
}
