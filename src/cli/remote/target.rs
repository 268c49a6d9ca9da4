//! Parting a command line into where it runs, and what runs there.

use std::ffi::OsString;

use clap::Command;

use crate::{
    cli::grammar,
    domain::error::{Error, Result},
};

/// The verbs that also take `--host` after them.
const LISTINGS: [&str; 3] = ["tasks", "ls", "bg"];

#[derive(Default)]
pub struct Target {
    pub hosts: Vec<String>,
    /// From a `--cwd` before the verb.
    pub directory: Option<String>,
    pub is_after_verb: bool,
    /// The rest, from the program's name on.
    pub arguments: Vec<OsString>,
}

impl Target {
    /// `None` if it runs here.
    pub fn of(arguments: &[OsString], cli: &Command) -> Option<Self> {
        let (verb, _) = grammar::first_operand(arguments, cli);
        let is_listing = arguments.get(verb).is_some_and(|word| LISTINGS.iter().any(|verb| word == verb));
        let (mut target, mut words) = (Self::default(), arguments.iter().enumerate());
        while let Some((index, word)) = words.next() {
            let mut value_of = |option: &str| match word.to_str()?.strip_prefix(option)? {
                "" => Some(words.next()?.1.to_string_lossy().into_owned()),
                rest => Some(rest.strip_prefix('=')?.to_owned()),
            };
            if (index < verb || is_listing)
                && let Some(host) = value_of("--host")
            {
                target.is_after_verb |= index > verb;
                if !target.hosts.contains(&host) {
                    target.hosts.push(host);
                }
            } else if index < verb
                && let Some(directory) = value_of("--cwd")
            {
                target.directory = Some(directory);
            } else {
                target.arguments.push(word.clone());
            }
        }
        (!target.hosts.is_empty()).then_some(target)
    }

    pub fn words(&self) -> Result<Vec<String>> {
        let text = |word: &OsString| {
            let refusal =
                || Error::usage(format!("`{}` is not UTF-8", word.display()), "only text can go to a host");
            word.to_str().map(String::from).ok_or_else(refusal)
        };
        self.arguments.iter().skip(1).map(text).collect()
    }
}
