//! Telling a message from a verb, so that a slip of the hand never becomes a paid prompt.

use std::ffi::OsString;

use clap::Command;

use crate::domain::{
    error::{Error, Result},
    text,
};

/// What other tools call our verbs. These also begin sentences, so they count only before operands.
const SYNONYMS: &[(&str, &str)] = &[
    ("abort", "cancel"),
    ("attach", "logs"),
    ("continue", "-r"),
    ("follow", "logs"),
    ("kill", "cancel"),
    ("list", "tasks"),
    ("resume", "-r"),
    ("show", "logs"),
    ("status", "tasks"),
    ("stop", "cancel"),
    ("tail", "logs"),
];
/// A verb with its operands is a few bare words. More than that is a sentence.
const LONGEST_COMMAND: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Explicit,
    /// The user left out the word `run`.
    Bare,
}

/// Where the verb or the message begins, and whether a verb's option comes before it.
pub fn first_operand(arguments: &[OsString], cli: &Command) -> (usize, bool) {
    let run_options = cli.find_subcommand("run").into_iter().flat_map(Command::get_arguments);
    let options: Vec<_> = cli.get_arguments().chain(run_options).collect();
    let (mut index, mut has_run_option) = (1, false);
    while let Some(word) = arguments.get(index).map(|word| word.to_string_lossy()) {
        if !word.starts_with('-') || word == "-" || word == "--" {
            break;
        }
        let is_named = |option: &&&clap::Arg| match word.strip_prefix("--") {
            Some(long) => option.get_long() == Some(long),
            None => word.len() == 2 && option.get_short().is_some_and(|short| word.ends_with(short)),
        };
        let option = options.iter().find(is_named);
        let is_top_level = cli
            .get_arguments()
            .any(|option| option.get_long().is_some_and(|long| word.starts_with(&format!("--{long}"))));
        has_run_option |= !is_top_level && !matches!(&*word, "-h" | "--help" | "-V" | "--version");
        index += 1 + usize::from(option.is_some_and(|option| option.get_action().takes_values()));
    }
    (index, has_run_option)
}

/// Puts `run` in front of a message.
pub fn spell_out(mut arguments: Vec<OsString>, cli: &Command) -> (Vec<OsString>, Form) {
    let (index, has_run_option) = first_operand(&arguments, cli);
    match arguments.get(index) {
        // Options may come before the verb, as in `supervise --json tasks`.
        Some(word) if cli.find_subcommand(word).is_some() || word == "help" => {
            if has_run_option {
                arguments[1..=index].rotate_right(1);
            }
            (arguments, Form::Explicit)
        }
        None if !has_run_option => (arguments, Form::Explicit),
        _ => {
            arguments.insert(1, "run".into());
            (arguments, Form::Bare)
        }
    }
}

/// Refuses a bare message that is more likely a mistyped verb or agent.
pub fn refuse_slip(words: &[String], cli: &Command, agents: &[&str]) -> Result<()> {
    let is_bare = |word: &String| word.is_ascii() && !word.contains(char::is_whitespace) && word != "-";
    let Some(first) = words.first().filter(|word| is_bare(word) && !word.is_empty()) else { return Ok(()) };
    let verbs = cli.get_subcommands().flat_map(|verb| verb.get_all_aliases().chain([verb.get_name()]));
    let typed = first.to_lowercase();
    let verb = text::closest(&typed, verbs.chain(["help"]));
    let agent = text::closest(&typed, agents.iter().copied());
    let looks_like_command = words.len() <= LONGEST_COMMAND && words.iter().all(is_bare);
    let has_quoted_message = words.len() == 2 && !is_bare(&words[1]);
    let is_operand = |word: &String| {
        let is_task =
            word.strip_prefix("task-").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        (is_task && is_bare(word))
            || ["latest", "running", "tasks", "agents", "daemon"].contains(&word.as_str())
    };
    let has_only_operands = words[1..].iter().all(is_operand);
    let synonym = SYNONYMS.iter().find(|(word, _)| *word == typed && has_only_operands).map(|(_, verb)| {
        words[1..].iter().find_map(|word| cli.find_subcommand(word)).map_or(*verb, Command::get_name)
    });
    let meant = synonym.or(agent).or(verb.filter(|_| looks_like_command || has_quoted_message));
    if meant.is_none() && !has_only_operands {
        return Ok(());
    }
    let as_message = format!(
        "to send it as a message, use `supervise run {}`",
        if words.len() == 1 { first } else { "…" }
    );
    let hint = match meant {
        Some(meant) => format!("did you mean `supervise {meant}`? Or, {as_message}"),
        None => format!("see `supervise --help`, or {as_message}"),
    };
    Err(Error::usage(format!("`{first}` is not a command or an agent"), hint))
}
