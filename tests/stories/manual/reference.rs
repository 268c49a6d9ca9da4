//! `docs/commands.md`, which is generated from the argument parser.

use std::{fs, path::Path};

use clap::{Arg, Command};

use super::{page::ROOT, *};

const INTRODUCTION: &str = "\
# Commands

Every verb and flag, as `--help` gives them. That also has an example of each verb. This page is
[generated](../CONTRIBUTING.md#the-manual-is-tested).

`supervise [AGENT] MESSAGE` is short for [`run`](#run). `--state-dir` and `--no-color` go with any verb, and the other
flags of this first table before it.
";
const TABLE: &str = "\n| Argument | Meaning |\n|---|---|\n";

#[test]
fn the_page_of_commands_has_every_verb_and_flag() {
    let path = Path::new(ROOT).join("docs/commands.md");
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        fs::write(&path, render()).unwrap();
    }

    let is_current = fs::read_to_string(path).unwrap() == render();

    assert!(is_current, "docs/commands.md is stale: run `UPDATE_MANUAL=1 cargo test --test stories manual`");
}

#[test]
fn every_argument_is_explained() {
    assert_no_faults(verbs().iter().flat_map(|(path, verb)| {
        let bare = shown_arguments(verb).filter(|argument| argument.get_help().is_none());
        bare.map(move |argument| format!("{path:?} does not explain {}", argument.get_id()))
    }));
}

fn render() -> String {
    let top = supervise::cli::command();
    let mut page = [INTRODUCTION, TABLE, &argument_rows(&top, "")].concat();
    for verb in shown_verbs(&top) {
        let aliases: String = verb.get_visible_aliases().map(|alias| format!(" Also `{alias}`.")).collect();
        page += &format!("\n## {}\n\n{}.{aliases}\n", verb.get_name(), verb.get_about().unwrap());
        let mut rows = argument_rows(verb, "");
        for inner in shown_verbs(verb) {
            rows += &format!("| **`{}`** | {} |\n", inner.get_name(), inner.get_about().unwrap());
            rows += &argument_rows(inner, &format!("{} ", inner.get_name()));
        }
        if !rows.is_empty() {
            page.extend([TABLE, &rows]);
        }
    }
    page
}

fn argument_rows(verb: &Command, prefix: &str) -> String {
    let row = |argument: &Arg| {
        let cells = [format!("`{prefix}{}`", spelling(argument)), meaning(argument)];
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    };
    shown_arguments(verb).map(row).collect()
}

fn spelling(argument: &Arg) -> String {
    let long = argument.get_long_and_visible_aliases().into_iter().flatten().map(|name| format!("--{name}"));
    let flags: Vec<_> =
        argument.get_short().map(|letter| format!("-{letter}")).into_iter().chain(long).collect();
    let value = argument.get_value_names().filter(|_| argument.get_action().takes_values());
    let value = value.map_or("", |names| names[0].as_str());
    let separator = if argument.is_last_set() { "--" } else { "" };
    format!("{separator}{} {value}", flags.join(", ")).trim().into()
}

fn meaning(argument: &Arg) -> String {
    let mut meaning = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let values: Vec<_> =
            argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        if !values.is_empty() {
            meaning += &format!(" [one of: {}]", values.join(", "));
        }
        if let Some(default) = argument.get_default_values().first().filter(|default| !default.is_empty()) {
            meaning += &format!(" [default: {}]", default.display());
        }
    }
    meaning
}
