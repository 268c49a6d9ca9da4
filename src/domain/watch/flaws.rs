//! What can be wrong with a config whose values are each in order.

use super::{
    config::{ChannelType, Config, Trigger},
    verbs::{Side, Verb},
};
use crate::domain::collab::Role;

const ROLES: [Role; 2] = [Role::Worker, Role::Reviewer];
const ENABLED: &str = "safety.auto_execute.enabled";

#[derive(Debug, PartialEq)]
pub struct Flaw {
    /// Such as `notifications.channels[1].type`.
    pub key: String,
    pub problem: String,
    pub fix: String,
}

impl Flaw {
    pub fn new(key: impl Into<String>, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { key: key.into(), problem: problem.into(), fix: fix.into() }
    }
}

/// Keys that ask for something on purpose left out, and so deserve more than "unknown key".
pub fn refused_key(key: &str) -> Option<Flaw> {
    let (problem, fix) = match key {
        "repos" => {
            ("a config is for one repository", "write a file with `repo:` for each, and repeat --config")
        }
        _ if ["safety.approve", "safety.mode"].contains(&key) || key.ends_with("AUTO_RUN_ALLOWLIST") => (
            "the watcher has no approval queue or modes",
            "remove it; to let the watcher act, use `enabled` and `allowlist` under safety.auto_execute",
        ),
        _ => return None,
    };
    Some(Flaw::new(key, problem, fix))
}

/// What a file that git tracks may not ask for.
pub fn beyond_tracked(config: &Config) -> Option<Flaw> {
    let triggers = ROLES.map(|role| (format!("triggers.{role}"), config.trigger(role).is_some()));
    let others = [
        ("repo.mcp.command".into(), config.repo.mcp.command.is_some()),
        (ENABLED.into(), config.safety.auto_execute.enabled),
    ];
    let (key, _) = others.into_iter().chain(triggers).find(|(_, is_set)| *is_set)?;
    Some(Flaw::new(
        key,
        "git tracks this file, so the other side could have written it; it may not name commands or agents, or turn on auto-execute",
        "read it, copy it to a place that git does not track, and pass that with --config",
    ))
}

pub fn first(config: &Config) -> Option<Flaw> {
    let triggers = || ROLES.into_iter().find_map(|role| trigger(config, role, config.trigger(role)?));
    server(config).or_else(|| channels(config)).or_else(|| auto_execute(config)).or_else(triggers)
}

fn server(config: &Config) -> Option<Flaw> {
    let mcp = &config.repo.mcp;
    (mcp.command.is_none() && !mcp.args.is_empty()).then(|| {
        Flaw::new("repo.mcp.args", "there is no command to take them", "add repo.mcp.command, or remove them")
    })
}

fn channels(config: &Config) -> Option<Flaw> {
    let channels = &config.notifications.channels;
    if channels.is_empty() {
        let fix = "add `- type: stdout`, or remove the key to get all three";
        return Some(Flaw::new("notifications.channels", "the list is empty", fix));
    }
    channels.iter().enumerate().find_map(|(index, channel)| {
        let key = |name| format!("notifications.channels[{index}].{name}");
        if channels[..index].iter().any(|earlier| earlier.kind == channel.kind) {
            return Some(Flaw::new(key("type"), "this channel is already listed", "remove one of the two"));
        }
        (channel.title_prefix.is_some() && channel.kind != ChannelType::Desktop)
            .then(|| Flaw::new(key("title_prefix"), "only the desktop channel has a title", "remove it"))
    })
}

fn auto_execute(config: &Config) -> Option<Flaw> {
    let auto = &config.safety.auto_execute;
    let listed = auto.allowlist.iter().enumerate().find_map(|(index, &verb)| {
        let problem = match (verb.role(), config.role) {
            _ if verb.bears_content() => {
                format!("the watcher never calls {verb}, since that carries content")
            }
            (None, _) => format!("{verb} needs no entry"),
            (Some(role), Some(side)) if !side.plays(role) => {
                format!("{verb} is for the {role} role, and this watcher's is {side}")
            }
            (Some(_), _) => return None,
        };
        Some(Flaw::new(format!("safety.auto_execute.allowlist[{index}]"), problem, matrix()))
    });
    listed.or_else(|| match config.role {
        Some(Side::Both) if !config.lab_mode_acknowledgement => Some(Flaw::new(
            "role",
            "with `both`, one clone reviews its own work",
            "choose claude or codex or, for an experiment, add `lab_mode_acknowledgement: true`",
        )),
        None if auto.enabled => Some(Flaw::new(
            ENABLED,
            "auto-execute needs a role",
            "add `role: claude` to do the work, or `role: codex` to review it",
        )),
        _ if auto.enabled && auto.allowlist.is_empty() => {
            Some(Flaw::new(ENABLED, "auto-execute needs an `allowlist` beside this key", matrix()))
        }
        _ => None,
    })
}

fn matrix() -> String {
    use Verb::{ClaimReview, ClaimWork, Close, PushVerdict};
    format!("claude may list {ClaimWork}; codex may list {ClaimReview}, {PushVerdict} and {Close}")
}

fn trigger(config: &Config, role: Role, trigger: &Trigger) -> Option<Flaw> {
    let key = format!("triggers.{role}");
    if let Some(side) = config.role.filter(|side| !side.plays(role)) {
        let problem = format!("this watcher's role is {side}, so it would never run");
        return Some(Flaw::new(key, problem, format!("rename it to {side}, or remove it")));
    }
    let is_named = |name: &Option<String>| name.as_ref().map(|name| !name.trim().is_empty());
    let (belongs, misplaced) = match (is_named(&trigger.command), is_named(&trigger.agent)) {
        (Some(true), None) => (
            "an agent",
            vec![
                ("model", trigger.model.is_some()),
                ("prompt", trigger.prompt.is_some()),
                ("allow", !trigger.allow.is_empty()),
            ],
        ),
        (None, Some(true)) if role == Role::Reviewer && !trigger.allow.is_empty() => {
            return Some(Flaw::new(key + ".allow", "the reviewer's agent only reads", "remove it"));
        }
        (None, Some(true)) => (
            "a command",
            vec![("args", !trigger.args.is_empty()), ("timeout_sec", trigger.timeout_sec.is_some())],
        ),
        _ => {
            let fix = "give it `agent: NAME`, or `command: PROGRAM` with `args`";
            return Some(Flaw::new(key, "a trigger is either a command or an agent", fix));
        }
    };
    let (name, _) = misplaced.into_iter().find(|(_, is_set)| *is_set)?;
    Some(Flaw::new(format!("{key}.{name}"), format!("only {belongs} takes this"), "remove it"))
}
