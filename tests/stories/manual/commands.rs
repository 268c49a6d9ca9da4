//! The commands that the manual and `--help` show, against the argument parser.

use clap::error::ErrorKind;
use supervise::{
    adapters::{agents::catalog, process::outpost, remote::relay},
    cli,
    domain::settings::Settings,
};

use super::*;
use crate::support::World;

/// Flags of other programs, which the manual names on their own.
const FOREIGN_FLAGS: [&str; 4] = ["--ntasks", "--pty", "--tmpfs", "--unsetenv"];

#[test]
fn every_command_in_a_code_block_parses() {
    let (mut faults, mut count) = (Vec::new(), 0);

    for page in Page::all() {
        for line in page.blocks.iter().flat_map(|block| invocations(&block.code)) {
            count += 1;
            faults.extend(parse(&line).err().map(|reason| format!("{}: `{line}`: {reason}", page.name)));
        }
    }

    assert_no_faults(faults);
    assert!(count > 50, "only {count} commands were found");
}

#[test]
fn every_help_has_an_example_of_its_own_verb_that_parses() {
    let world = World::new();

    for (path, _) in verbs() {
        let help = world.supervise(path.iter().map(String::as_str).chain(["--help"])).succeeds().stdout;
        let (_, examples) = help.split_once("\nExample").unwrap_or_else(|| panic!("{path:?} has no example"));
        let parsed = |line: &String| parse(line).unwrap_or_else(|reason| panic!("`{line}`: {reason}"));
        let shown: Vec<_> = invocations(examples).iter().map(parsed).collect();
        assert!(shown.iter().any(|verbs| verbs.starts_with(&path)), "{path:?} has examples of {shown:?}");
    }
}

#[test]
fn the_prose_names_no_verb_or_flag_that_does_not_exist() {
    let (top, mut faults) = (cli::command(), Vec::new());
    let mut flags: Vec<_> = verbs().iter().flat_map(|(_, verb)| long_flags(verb)).collect();
    let unlisted = ["--help", "--version", outpost::ARGUMENT, relay::ARGUMENT];
    flags.extend(unlisted.into_iter().chain(FOREIGN_FLAGS).map(String::from));

    for page in Page::all() {
        for span in &page.spans {
            let words: Vec<_> = span.split(' ').collect();
            let is_ours = words[0] == "supervise";
            let is_fragment = words[0].starts_with("--") || top.find_subcommand(words[0]).is_some();
            if is_ours || (is_fragment && !page.is_about_other_tools()) {
                let unknown = captures(r"(?:^|[ \[])(--[a-z][a-z-]*)", span);
                let unknown = unknown.iter().filter(|flag| !flags.contains(flag));
                faults.extend(unknown.map(|flag| format!("{}: `{span}`: there is no {flag}", page.name)));
            }
            if is_ours && !begins_with_real_verbs(&top, &words[1..]) {
                faults.push(format!("{}: `{span}`: there is no such verb", page.name));
            }
        }
    }

    assert_no_faults(faults);
}

#[test]
fn a_wrong_command_would_be_noticed() {
    let script =
        "git diff | supervise --bgg 'fix it' # no\nid=$(supervise term spwan vi)\nsupervise cancle docs >log";

    let found = invocations(script);

    assert_eq!(found, ["supervise --bgg 'fix it'", "supervise term spwan vi", "supervise cancle docs"]);
    assert!(found.iter().all(|line| parse(line).is_err()));
}

/// Each call of supervise in a script, up to a comment, an operator or the gap before a description.
fn invocations(script: &str) -> Vec<String> {
    let script = Regex::new(r" *\\\n *").unwrap().replace_all(script, " ");
    let before = r"(?m)(?:^ *|[|;&(:$] *|exec |-- |=\S+ )";
    let word = r#"(?:"[^"]*"|'[^']*'|[^\s"'|;&<>()\#])+"#;
    captures(&format!("{before}(supervise(?: {word})+)"), &script)
}

/// Gives the verbs that it calls.
fn parse(line: &str) -> Result<Vec<String>, String> {
    let words = shlex::split(line).ok_or("a quote is left open")?;
    let matches = match cli::parse(words.iter().map(Into::into).collect()) {
        Err(shown) if matches!(shown.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) => {
            return Ok(Vec::new());
        }
        parsed => parsed.map_err(|error| error.to_string())?,
    };
    // Any words parse as a message, so a verb that has gone would too.
    if let Some(("run", run)) = matches.subcommand()
        && let Some(first) = run.get_one::<String>("words")
        && !(first.contains(' ') || first == "-" || is_agent(first) || words[1] == "run")
    {
        return Err(format!("`{first}` is no verb, agent or quoted message"));
    }
    let verbs = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    Ok(verbs.map(|(verb, _)| verb.into()).collect())
}

fn begins_with_real_verbs(command: &clap::Command, words: &[&str]) -> bool {
    let is_verb_like = |word: &str| word.starts_with(|c: char| c.is_ascii_lowercase());
    match words {
        [word, rest @ ..] if command.has_subcommands() && is_verb_like(word) => word.split('|').all(|word| {
            let verb = command.find_subcommand(word);
            verb.map_or(word == "help" || is_agent(word), |verb| begins_with_real_verbs(verb, rest))
        }),
        _ => true,
    }
}

fn is_agent(name: &str) -> bool {
    catalog::find(&Settings::default(), name).is_ok()
}

fn long_flags(verb: &clap::Command) -> Vec<String> {
    let names = verb.get_arguments().filter_map(clap::Arg::get_long_and_visible_aliases).flatten();
    names.map(|name| format!("--{name}")).collect()
}
