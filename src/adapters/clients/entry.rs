//! A server's entry in a client's configuration, whichever way the client writes it.

use std::path::Path;

use serde_json::Value;

use super::SERVER;
use crate::adapters::{directories::Origin, platform::RealPath};

pub struct Entry {
    pub name: String,
    /// The program and its arguments.
    words: Vec<String>,
    variables: Value,
}

impl Entry {
    /// `servers` maps names to entries, each with its variables under `variables_key`.
    pub(super) fn all_in(servers: &Value, variables_key: &str) -> Vec<Self> {
        let entry = |(name, server): (&String, &Value)| {
            let parts = [&server["command"], &server["args"]].into_iter();
            let words =
                parts.flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
            Self {
                name: name.clone(),
                words: words.filter_map(Value::as_str).map(Into::into).collect(),
                variables: server[variables_key].clone(),
            }
        };
        servers.as_object().into_iter().flatten().map(entry).collect()
    }

    /// By its name, by its program's name, or because that program is this one.
    pub(super) fn is_ours(&self, origin: Origin) -> bool {
        let is_this_program = |found: &Path| {
            let own = std::env::current_exe().and_then(|own| own.real());
            own.is_ok_and(|own| found.real().is_ok_and(|real| real == own))
        };
        self.name == SERVER
            || self.words.first().is_some_and(|program| {
                Path::new(program).file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(SERVER))
                    || origin.program(program).is_some_and(|found| is_this_program(&found))
            })
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables[name].as_str().filter(|value| !value.is_empty())
    }

    /// The value that the command gives an option.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.words.iter().enumerate().find_map(|(at, word)| match word.strip_prefix(name)? {
            "" => self.words.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        })
    }
}
