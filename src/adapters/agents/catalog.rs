//! Which agents there are, and where their programs are.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Brief, Invocation, acp, claude, codex, mock,
    project::{Project, Sources, sources},
    template,
};
use crate::{
    adapters::{
        directories::Origin,
        platform::{self, RealPath},
        store::StateDir,
    },
    domain::{
        environment::Environment,
        error::{Error, Result},
        settings::{AgentProtocol, AgentSettings, Settings},
        task::{Access, Task},
        text,
    },
};

const MOCK: &str = "mock";

struct BuiltIn {
    name: &'static str,
    alias: Option<&'static str>,
    /// The names that its program goes by. Any after the first may be another tool's.
    programs: &'static [&'static str],
    install: &'static str,
    /// What comes before a session's id, to open that session in the agent's own interface.
    resume: Option<&'static str>,
    sources: Option<Sources>,
    invoke: fn(Brief, &Environment) -> Result<Invocation>,
}

const BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        name: "claude",
        alias: Some("c"),
        programs: &["claude"],
        install: "npm install -g @anthropic-ai/claude-code",
        resume: Some("--resume"),
        sources: Some(sources::CLAUDE),
        invoke: |brief, environment| Ok(claude::invoke(brief, environment)),
    },
    BuiltIn {
        name: "codex",
        alias: Some("x"),
        programs: &["codex"],
        install: "npm install -g @openai/codex",
        resume: Some("resume"),
        sources: Some(sources::CODEX),
        invoke: codex::invoke,
    },
    BuiltIn {
        name: "gemini",
        alias: Some("g"),
        programs: &["gemini"],
        install: "npm install -g @google/gemini-cli",
        resume: Some("--resume"),
        sources: Some(sources::GEMINI),
        invoke: acp::gemini::invoke,
    },
    BuiltIn {
        name: "opencode",
        alias: None,
        programs: &["opencode"],
        install: "npm install -g opencode-ai",
        resume: Some("--session"),
        sources: Some(sources::OPENCODE),
        invoke: acp::opencode::invoke,
    },
    BuiltIn {
        name: "cursor",
        alias: None,
        programs: &["cursor-agent", "agent"],
        install: "curl https://cursor.com/install -fsS | bash",
        resume: Some("--resume"),
        sources: Some(sources::CURSOR),
        invoke: |brief, _| acp::cursor::invoke(brief),
    },
    BuiltIn {
        name: MOCK,
        alias: None,
        programs: &[],
        install: "cargo install --locked --path .",
        resume: None,
        sources: None,
        invoke: |brief, environment| {
            let mut invocation = claude::invoke(brief, environment);
            invocation.arguments.insert(0, mock::ARGUMENT.into());
            Ok(invocation)
        },
    },
];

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
                Ok(_) if agent.is_mock() => "built in, for trying things out".into(),
                Ok(path) => path.display().to_string(),
                Err(error) => error.to_string(),
            },
            is_default: default.as_ref() == Some(&agent.name),
            supports_plan_only: agent
                .invoke(Brief { access: Access::Read, ..Brief::default() }, origin.environment)
                .is_ok(),
            unrestricted: agent.is_plain_text(),
            name: agent.name,
        }
    };
    names(settings).filter_map(|name| find(settings, name).ok()).map(describe).collect()
}

/// What the types of the settings cannot say about `[agents.*]`.
pub fn check(settings: &Settings) -> Result<(), String> {
    for (name, agent) in &settings.agents {
        let mut arguments = agent.command.iter().flatten();
        if let Some((typed, meant)) = arguments.find_map(|argument| template::mistyped_placeholder(argument))
        {
            let [typed, meant] = [typed, meant].map(|word| ["{{", word, "}}"].concat());
            return Err(format!(
                "the agent `{name}` has {typed} in its command, where {meant} is the placeholder"
            ));
        }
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

/// Whether a program leads to a file of this name, or to one in a directory of this name. It is not
/// run to find out: another tool called `agent` would take our arguments for a prompt.
fn is_installed_as(program: &Path, name: &str) -> bool {
    program.real().is_ok_and(|real| real.iter().rev().take(2).any(|part| part == name))
}

fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|agent| agent.name == name)
}

impl Agent {
    pub fn is_mock(&self) -> bool {
        self.built_in.is_some_and(|agent| agent.name == MOCK)
    }

    pub fn is_plain_text(&self) -> bool {
        self.built_in.is_none() && self.settings.protocol != Some(AgentProtocol::Acp)
    }

    /// Whether its program is known to take `--version`.
    pub fn has_version(&self) -> bool {
        self.built_in.is_some() && !self.is_mock()
    }

    /// Claude Code takes `allowed_tools` itself, and what it still asks after them is for a person.
    pub fn applies_allowed_tools(&self) -> bool {
        self.built_in.is_some_and(|agent| agent.name == "claude")
    }

    pub fn keeps_sessions(&self) -> bool {
        !self.is_plain_text() || self.template().iter().any(|argument| argument.contains("{{session}}"))
    }

    fn template(&self) -> &[String] {
        self.settings.command.as_deref().and_then(|command| command.get(1..)).unwrap_or_default()
    }

    pub fn locate(&self, origin: Origin) -> Result<PathBuf> {
        if self.is_mock() {
            return Ok(platform::own_program());
        }
        let configured = self.settings.command.iter().flatten().next().or(self.settings.bin.as_ref());
        let (name, other_names) = match (configured, self.built_in.map(|agent| agent.programs)) {
            (None, Some([name, others @ ..])) => (*name, others),
            _ => (configured.map_or(self.name.as_str(), String::as_str), &[][..]),
        };
        let namesakes = || other_names.iter().filter_map(|other| origin.program(other));
        let found = origin.program(name).or_else(|| namesakes().find(|path| is_installed_as(path, name)));
        found.ok_or_else(|| {
            let hint = match self.built_in {
                Some(agent) => {
                    format!("install it with `{}`, or set agents.{}.bin", agent.install, agent.name)
                }
                None => format!("install it, or correct agents.{}.command", self.name),
            };
            let stranger: String =
                namesakes().map(|path| format!(", and {} does not lead to one", path.display())).collect();
            Error::refused(
                format!("{} is not installed: no program `{name}` was found{stranger}", self.name),
                hint,
            )
        })
    }

    /// The arguments that open a task's conversation for a person.
    pub fn interactive_arguments(&self, task: &Task) -> Result<[String; 2]> {
        let refusal = |why: String| {
            Error::refused(format!("{} cannot be opened: {why}", task.task_id), "send it a follow-up instead")
        };
        let resume = self
            .built_in
            .and_then(|agent| agent.resume)
            .ok_or_else(|| refusal(format!("{} has no interface that we know", self.name)))?;
        let session = task
            .session_id
            .clone()
            .filter(|id| !id.starts_with('-'))
            .ok_or_else(|| refusal("it has no session".into()))?;
        Ok([resume.into(), session])
    }

    /// Nothing is known of what an agent of the user's own would load.
    pub fn survey(
        &self,
        cwd: &Path,
        add_dirs: &[PathBuf],
        environment: &Environment,
        state: &StateDir,
    ) -> Project {
        self.sources()
            .map(|sources| Project::survey(sources, cwd, add_dirs, environment, state))
            .unwrap_or_default()
    }

    /// Whether its own interface asks before it loads a project's configuration.
    pub fn asks_about_trust(&self) -> bool {
        self.sources().is_some_and(|sources| sources.asks_a_person)
    }

    fn sources(&self) -> Option<&Sources> {
        self.built_in?.sources.as_ref()
    }

    /// Whatever the brief asks is honoured or refused, never dropped.
    pub fn invoke(&self, brief: Brief, environment: &Environment) -> Result<Invocation> {
        match self.built_in {
            Some(agent) => (agent.invoke)(brief, environment),
            None if self.is_plain_text() => template::invoke(self.template(), brief),
            None => acp::configured(self.template(), brief),
        }
    }
}
