//! Which agents there are, and where their programs are.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Brief, Invocation, claude, mock, template};
use crate::{
    adapters::directories::Origin,
    domain::{
        error::{Error, Result},
        settings::{AgentSettings, PermissionMode, Settings},
        task::Access,
        text,
    },
};

struct BuiltIn {
    name: &'static str,
    alias: Option<&'static str>,
    install: &'static str,
    dialect: Dialect,
}

const BUILT_IN: [BuiltIn; 2] = [
    BuiltIn {
        name: "claude",
        alias: Some("c"),
        install: "npm install -g @anthropic-ai/claude-code",
        dialect: Dialect::Claude,
    },
    BuiltIn { name: "mock", alias: None, install: "cargo install supervise", dialect: Dialect::Mock },
];

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Claude,
    Mock,
    Text,
}

pub struct Agent {
    pub name: String,
    pub settings: AgentSettings,
    built_in: Option<&'static BuiltIn>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub available: bool,
    /// Its program, or why it cannot run.
    pub detail: String,
    pub is_default: bool,
    pub supports_plan_only: bool,
    /// It cannot ask for permission, so it runs as it was configured.
    pub unrestricted: bool,
}

impl fmt::Display for Description {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mark = if self.available { '✓' } else { '✗' };
        write!(out, "{mark} {:<9} {}", self.name, self.detail)?;
        let notes = [
            (self.is_default, " (default)"),
            (self.unrestricted, " (unrestricted: it cannot ask for permission)"),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).try_for_each(|(_, note)| out.write_str(note))
    }
}

pub fn names(settings: &Settings) -> impl Iterator<Item = &str> {
    let configured = settings.agents.keys().map(String::as_str).filter(|name| built_in(name).is_none());
    BUILT_IN.iter().map(|agent| agent.name).chain(configured)
}

/// The name that an alias stands for. Any other name is itself.
pub fn full_name(name: String) -> String {
    BUILT_IN.iter().find(|agent| agent.alias == Some(&name)).map_or(name, |agent| agent.name.into())
}

pub fn find(settings: &Settings, name: &str) -> Result<Agent> {
    let known = |name: &str| names(settings).find(|known| *known == name);
    let Some(name) = known(name).or_else(|| known(&full_name(name.into()))) else {
        let known = names(settings).collect::<Vec<_>>().join(", ");
        return Err(Error::usage(
            format!("there is no agent named `{}`", text::headline(name, 80)),
            format!("choose from {known}"),
        ));
    };
    let settings = settings.agents.get(name).cloned().unwrap_or_default();
    Ok(Agent { name: name.into(), built_in: built_in(name).filter(|_| settings.command.is_none()), settings })
}

pub fn describe(settings: &Settings, origin: Origin) -> Vec<Description> {
    let default = find(settings, &settings.default_agent).ok().map(|agent| agent.name);
    let describe = |agent: Agent| {
        let program = agent.locate(origin);
        Description {
            available: program.is_ok(),
            detail: match program {
                Ok(_) if agent.dialect() == Dialect::Mock => "built in, for trying things out".into(),
                Ok(path) => path.display().to_string(),
                Err(error) => error.to_string(),
            },
            is_default: default.as_ref() == Some(&agent.name),
            supports_plan_only: agent.dialect() != Dialect::Text,
            unrestricted: agent.dialect() == Dialect::Text,
            name: agent.name,
        }
    };
    names(settings).filter_map(|name| find(settings, name).ok()).map(describe).collect()
}

/// What the types of the settings cannot say about `[agents.*]`.
pub fn check(settings: &Settings) -> Result<(), String> {
    for (name, agent) in &settings.agents {
        let problem = match (&agent.command, built_in(name)) {
            (Some(command), _) if command.first().is_none_or(String::is_empty) => "has an empty `command`",
            (Some(_), _) if agent.bin.is_some() => "has both `bin` and `command`",
            (None, None) => "is not built in, so it needs a `command`",
            (None, Some(_)) if agent.protocol.is_some() => {
                "has a `protocol`, which goes only with a `command`"
            }
            _ => continue,
        };
        return Err(format!("the agent `{name}` {problem}"));
    }
    Ok(())
}

fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|agent| agent.name == name)
}

impl Agent {
    fn dialect(&self) -> Dialect {
        self.built_in.map_or(Dialect::Text, |agent| agent.dialect)
    }

    pub fn keeps_sessions(&self) -> bool {
        self.dialect() != Dialect::Text
            || self.template().iter().any(|argument| argument.contains("{{session}}"))
    }

    fn template(&self) -> &[String] {
        self.settings.command.as_deref().and_then(|command| command.get(1..)).unwrap_or_default()
    }

    pub fn locate(&self, origin: Origin) -> Result<PathBuf> {
        if self.dialect() == Dialect::Mock {
            return Ok(crate::adapters::platform::own_program());
        }
        let configured = self.settings.command.iter().flatten().next().or(self.settings.bin.as_ref());
        let program = configured.unwrap_or(&self.name);
        // A relative entry would let a repository supply the program.
        let directories = std::env::split_paths(origin.environment.get("PATH").unwrap_or_default());
        let path = std::env::join_paths(directories.filter(|directory| directory.is_absolute())).ok();
        let wanted = if program.contains('/') { origin.absolute(Path::new(program)) } else { program.into() };
        which::which_in(wanted, path, origin.cwd).map_err(|_| {
            let hint = match self.built_in {
                Some(agent) => {
                    format!("install it with `{}`, or set agents.{}.bin", agent.install, agent.name)
                }
                None => format!("install it, or correct agents.{}.command", self.name),
            };
            Error::refused(format!("{} is not installed: no program `{program}` was found", self.name), hint)
        })
    }

    /// Whatever the brief asks is honoured or refused, never dropped.
    pub fn invoke(&self, brief: Brief) -> Result<Invocation> {
        match self.dialect() {
            Dialect::Claude => Ok(claude::invoke(brief)),
            Dialect::Mock => {
                let mut invocation = claude::invoke(brief);
                invocation.arguments.insert(0, mock::ARGUMENT.into());
                Ok(invocation)
            }
            Dialect::Text => {
                let beyond_it = [
                    (brief.access == Access::Read, "read access"),
                    (
                        !matches!(
                            brief.permission_mode,
                            PermissionMode::AcceptEdits | PermissionMode::BypassPermissions
                        ),
                        "a permission mode",
                    ),
                    (!brief.disallowed_tools.is_empty(), "a list of denied tools"),
                    (!brief.add_dirs.is_empty(), "extra directories"),
                    (brief.budget.is_some(), "a budget"),
                ];
                match beyond_it.into_iter().find(|(is_asked, _)| *is_asked) {
                    Some((_, rule)) => Err(Error::refused(
                        format!("{} is a plain-text agent, and cannot be held to {rule}", self.name),
                        "use another agent, or do without that",
                    )),
                    None => template::invoke(&self.name, self.template(), brief),
                }
            }
        }
    }
}
