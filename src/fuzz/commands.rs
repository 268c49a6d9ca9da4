//! Command lines, rules and names. Nothing here is ever run.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use clap::{CommandFactory, Parser};

use super::Part;
use crate::{
    adapters::{
        agents::{Brief, catalog},
        platform::windows_rules::{self, Disk, Machine, Start},
    },
    cli::{Cli, grammar, remote::Target},
    domain::{
        environment::Environment,
        host::Host,
        keys::Key,
        permission::{
            command::{self, Pattern},
            rule::Rule,
        },
        select::Selector,
        settings::{AgentSettings, Settings},
    },
};

pub const PARTS: &[Part] = &[
    (b's', |input| shell(&String::from_utf8_lossy(input))),
    (b'r', |input| rules(&String::from_utf8_lossy(input))),
    (b'n', |input| name(&String::from_utf8_lossy(input))),
    (b'c', |input| arguments(lines(input))),
    (b't', |input| template(lines(input))),
    (b'v', |input| variables(lines(input))),
    (b'w', |input| shim(&String::from_utf8_lossy(input))),
];

fn lines(input: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(input).lines().map(Into::into).collect()
}

fn shell(line: &str) {
    let inside = |path: &Path| path.starts_with("/repo").then(|| PathBuf::from(path));
    let covers = |pattern: &Pattern| command::covers(&[pattern], line, Path::new("/repo"), &inside);
    let granted = Pattern { words: vec!["npm".into(), "test".into()], is_exact: false };
    let is_forbidden = command::may_run(&granted, line);
    assert!(is_forbidden || !covers(&granted), "a rule allows what the same rule would not forbid");
    if let Some(prefix) = command::prefix_for(line) {
        let pattern = Pattern::parse(&prefix).expect("the offer of \"always\" cannot be taken up");
        assert!(!pattern.opens_shell() && command::may_run(&pattern, line), "{pattern:?}");
        assert!(covers(&pattern) || line.replace(['\'', '"', '\\', '\n'], "").contains("cd"), "{pattern:?}");
    }
    if let Ok(pattern) = Pattern::parse(line) {
        assert_eq!(Pattern::parse(&pattern.to_string()), Ok(pattern), "a grant is stored as another");
    }
}

fn rules(list: &str) {
    for text in Rule::split(list) {
        assert_eq!(Vec::from_iter(Rule::split(text)), [text]);
        let rule = Rule::parse(text);
        assert!(rule.opens_shell() || rule != Rule::Tool("Bash".into()));
        assert!(rule.pattern().is_none_or(|pattern| !pattern.words.is_empty()));
    }
}

fn name(text: &str) {
    if let Ok(key) = text.parse::<Key>() {
        assert_eq!(serde_json::from_value::<Key>(serde_json::json!(key)).unwrap(), key);
    }
    if let Selector::Id(id) = text.to_owned().into() {
        assert_eq!(id.to_string().parse(), Ok(id));
    }
    if let Ok(host) = Host::named(text, &Settings::default()) {
        assert!(!host.name.starts_with('-') && !host.name.contains(|c| " \n'\"`$;&|<>()\\".contains(c)));
    }
}

/// Spelling a line out adds `run` or moves a verb, and loses no word.
fn arguments(words: Vec<String>) {
    static CLI: LazyLock<clap::Command> = LazyLock::new(Cli::command);
    let typed: Vec<OsString> = ["supervise".into()].into_iter().chain(words.iter().map(Into::into)).collect();
    let mut typed = Target::of(&typed, &CLI).map_or(typed, |target| target.arguments);
    let (mut spelled, form) = grammar::spell_out(typed.clone(), &CLI);
    let _ = (Cli::try_parse_from(&spelled), grammar::refuse_slip(&words, &CLI, &["claude", "codex"]));
    assert_eq!(spelled[0], "supervise");
    typed.extend((form == grammar::Form::Bare).then(|| "run".into()));
    typed.sort();
    spelled.sort();
    assert_eq!(spelled, typed);
}

/// The first line is the prompt, and it reaches each argument that names it as it is.
fn template(command: Vec<String>) {
    let brief = Brief { prompt: command.first().cloned().unwrap_or_default(), ..Brief::default() };
    let mut settings = Settings::default();
    settings
        .agents
        .insert("own".into(), AgentSettings { command: Some(command.clone()), ..Default::default() });
    let agent = catalog::find(&settings, "own").unwrap();
    if let (Ok(()), Ok(invocation)) =
        (catalog::check(&settings), agent.invoke(brief, &Environment::default()))
    {
        assert!(invocation.arguments.len() < command.len());
        assert!(invocation.arguments.iter().all(|argument| !argument.contains('\0')));
        assert!(invocation.arguments.contains(&command[0]) || !command[1..].contains(&"{{prompt}}".into()));
    }
}

/// No variable loosens a limit of the file.
fn variables(lines: Vec<String>) {
    let pairs = lines.iter().filter_map(|line| line.split_once('='));
    let environment = pairs.map(|(name, value)| (format!("SUPERVISE_{name}").into(), value.into())).collect();
    let mut settings = Settings {
        max_concurrent: Some(4),
        daily_budget_usd: "5".parse().ok(),
        allow_full_access: Some(false),
        disallowed_tools: vec!["Bash".into()],
        ..Settings::default()
    };
    if settings.overlay(&environment).is_ok() {
        assert!(settings.concurrency(None) <= 4 && settings.daily_budget_usd.unwrap().get() <= 5.0);
        assert!(!settings.allows_full_access() && settings.disallowed_tools[0] == "Bash");
    }
}

/// Every batch file on it has this text, and every other file exists.
struct Shims<'a>(&'a str);

impl Disk for Shims<'_> {
    fn read(&self, _: &str) -> Option<String> {
        Some(self.0.into())
    }

    fn has(&self, _: &str) -> bool {
        true
    }

    fn on_path(&self, _: &str) -> Option<String> {
        None
    }
}

/// The first line is an argument, which `cmd.exe` must never get to interpret.
fn shim(text: &str) {
    let (argument, batch) = text.split_once('\n').unwrap_or((text, ""));
    let words = [r"C:\npm\agent.cmd", argument].map(String::from);
    assert!(!windows_rules::is_interactive_shell(&words));
    if let Ok(start) = windows_rules::plan(&words, &Shims(batch)) {
        let Start::Words(started) = start else { panic!("{start:?}") };
        assert_eq!(started.last(), words.last());
        assert!(
            started[0].to_ascii_lowercase().ends_with(".exe") || !argument.contains(['"', '%', '!', '\r'])
        );
    }
    let machine = Machine { root: argument.into(), profile: None, name: String::new(), session: None };
    let given = [("PATHEXT".into(), argument.into())].into_iter().collect();
    for (name, value) in windows_rules::missing_variables(&given, &machine) {
        assert!(name != "PATHEXT" || value.to_string_lossy().to_ascii_uppercase().contains(".EXE"));
    }
}
