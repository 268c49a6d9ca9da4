//! The README, `docs/` and `--help` agree with the code.

mod commands;
mod links;
mod page;
mod reference;
mod settings;
mod tools;
mod walkthroughs;

use std::collections::BTreeSet;

use regex::Regex;

use self::page::Page;

/// Each command at every depth, the top one included, with the verbs that lead to it.
fn verbs() -> Vec<(Vec<String>, clap::Command)> {
    fn below(path: Vec<String>, command: &clap::Command) -> Vec<(Vec<String>, clap::Command)> {
        let inner = |verb: &clap::Command| below([path.clone(), vec![verb.get_name().into()]].concat(), verb);
        [(path.clone(), command.clone())].into_iter().chain(shown_verbs(command).flat_map(inner)).collect()
    }
    below(Vec::new(), &supervise::cli::command())
}

fn shown_verbs(command: &clap::Command) -> impl Iterator<Item = &clap::Command> {
    command.get_subcommands().filter(|verb| !verb.is_hide_set())
}

fn shown_arguments(command: &clap::Command) -> impl Iterator<Item = &clap::Arg> {
    command.get_arguments().filter(|argument| !argument.is_hide_set())
}

/// The first group of each match.
fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// Shows all of them at once.
#[track_caller]
fn assert_no_faults(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = faults.into_iter().collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[track_caller]
fn assert_documents(in_manual: impl IntoIterator<Item = String>, in_code: impl IntoIterator<Item = String>) {
    let (in_manual, in_code) = (BTreeSet::from_iter(in_manual), BTreeSet::from_iter(in_code));
    assert!(!in_code.is_empty());
    let missing = in_code.difference(&in_manual).map(|name| format!("the manual lacks {name}"));
    let invented = in_manual.difference(&in_code).map(|name| format!("the code has no {name}"));
    assert_no_faults(missing.chain(invented));
}
