//! What the system really starts for a program.

use std::{fs::File, io::Read, path::Path};

use serde::Serialize;

use crate::{
    adapters::platform::{self, RealPath},
    domain::{environment::Environment, text},
};

/// Linux reads no more of a script's first line.
const FIRST_LINE_BYTES: u64 = 256;

#[derive(Serialize)]
pub struct Start {
    /// The program as it was found.
    pub launcher: String,
    /// With links followed, and behind its interpreter if it is a script.
    pub runs_as: String,
    /// It is a batch file, and what that names is started in its place.
    pub shim_resolved: bool,
}

impl Start {
    pub fn of(program: &Path, environment: &Environment) -> Self {
        let launcher = program.display().to_string();
        let command = platform::command(std::slice::from_ref(&launcher), environment).ok();
        let direct = command.filter(|command| command.get_program() != program);
        let words: Vec<String> = match &direct {
            Some(command) => {
                let words = [command.get_program()].into_iter().chain(command.get_args());
                words.map(|word| word.to_string_lossy().into()).collect()
            }
            None => {
                let real = program.real().unwrap_or_else(|_| program.into());
                interpreter(&real).into_iter().chain([real.display().to_string()]).collect()
            }
        };
        Self { launcher, runs_as: words.join(" "), shim_resolved: direct.is_some() }
    }
}

fn interpreter(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    Some(text::decode(start.strip_prefix(b"#!")?).lines().next()?.trim().into())
}
