//! Settings from a client's environment. They can tighten a limit of the file, never loosen it.

use std::{fmt::Display, str::FromStr};

use serde::{Deserialize, de::IntoDeserializer};

use super::{AgentSettings, Dollars, PermissionMode, Settings};
use crate::domain::{
    environment::Environment,
    error::{Error, Result},
    permission::rule::Rule,
    text,
};

const PREFIX: &str = "SUPERVISE_";
/// Read too, so that a user of cli-agent-mcp keeps their policy.
const OTHER_PREFIX: &str = "CLI_AGENT_MCP_";

type Apply = fn(&mut Settings, &str) -> Result<(), String>;

pub const VARIABLES: &[(&str, Apply)] = &[
    ("DEFAULT_AGENT", |s, v| set(&mut s.default_agent, v.into())),
    ("DEFAULT_CWD", |s, v| set(&mut s.default_cwd, Some(v.into()))),
    ("ALLOWED_CWDS", |s, v| set(&mut s.client_allowed_cwds, list(v).map(Into::into).collect())),
    ("MAX_CONCURRENT", |s, v| {
        let limits = s.max_concurrent.into_iter().chain([parse(v)?]);
        set(&mut s.max_concurrent, limits.filter(|&limit| limit > 0).min().or(Some(0)))
    }),
    ("MAX_TASKS", |s, v| set(&mut s.listed_tasks, Some(parse(v)?))),
    ("TASK_TIMEOUT_SECONDS", |s, v| set(&mut s.task_timeout_seconds, parse(v)?)),
    ("VERIFY_TIMEOUT_SECONDS", |s, v| set(&mut s.verify_timeout_seconds, parse(v)?)),
    ("STALL_SECONDS", |s, v| set(&mut s.stall_seconds, parse(v)?)),
    ("WATCH_WINDOW_SECONDS", |s, v| set(&mut s.watch_window_seconds, parse(v)?)),
    ("COMPACT", |s, v| set(&mut s.compact, boolean(v)?)),
    ("PERMISSION_MODE", |s, v| {
        let mode = PermissionMode::deserialize(v.into_deserializer());
        set(&mut s.permission_mode, mode.map_err(|error: serde::de::value::Error| error.to_string())?)
    }),
    ("ALLOWED_TOOLS", |s, v| set(&mut s.allowed_tools, tools(v))),
    ("DISALLOWED_TOOLS", |s, v| {
        s.disallowed_tools.extend(tools(v));
        Ok(())
    }),
    ("ALLOW_EXTRA_ARGS", |s, v| set(&mut s.allow_extra_args, boolean(v)?)),
    ("ALLOW_FULL_ACCESS", |s, v| {
        let allowed = boolean(v)? && s.allow_full_access != Some(false);
        set(&mut s.allow_full_access, Some(allowed))
    }),
    ("APPEND_SYSTEM_PROMPT", |s, v| set(&mut s.append_system_prompt, Some(v.into()))),
    ("MAX_COST_USD", |s, v| lower(&mut s.max_cost_usd, v)),
    ("DAILY_BUDGET_USD", |s, v| lower(&mut s.daily_budget_usd, v)),
    ("ASK_PERMISSION", |s, v| set(&mut s.ask_permission, boolean(v)?)),
    ("PERMISSION_TIMEOUT_SECONDS", |s, v| set(&mut s.permission_timeout_seconds, parse(v)?)),
    ("NOTIFY", |s, v| set(&mut s.notify, boolean(v)?)),
    ("AUDIT_LOG", |s, v| set(&mut s.audit_log, Some(v.into()))),
    ("WORKTREE_DIR", |s, v| set(&mut s.worktree_dir, Some(v.into()))),
    ("WORKTREE_SETUP", |s, v| set(&mut s.worktree_setup, Some(v.into()))),
    ("MAX_PROMPT_BYTES", |s, v| set(&mut s.max_prompt_bytes, parse(v)?)),
    ("MAX_LINE_BYTES", |s, v| set(&mut s.max_line_bytes, parse(v)?)),
    ("MAX_TRANSCRIPT_BYTES", |s, v| set(&mut s.max_transcript_bytes, parse(v)?)),
    ("MAX_SNAPSHOT_FILES", |s, v| set(&mut s.max_snapshot_files, parse(v)?)),
    ("MAX_SNAPSHOT_FILE_BYTES", |s, v| set(&mut s.max_snapshot_file_bytes, parse(v)?)),
    ("MAX_TERMINALS", |s, v| set(&mut s.max_terminals, parse(v)?)),
    ("MAX_TERMINAL_SIDE", |s, v| set(&mut s.max_terminal_side, parse(v)?)),
    ("MAX_HISTORY_BYTES", |s, v| set(&mut s.max_history_bytes, parse(v)?)),
    ("CLAUDE_BIN", |s, v| set(&mut s.agent("claude").bin, Some(v.into()))),
    ("CLAUDE_EXTRA_ARGS", |s, v| set(&mut s.agent("claude").extra_args, list(v).collect())),
    ("CODEX_BIN", |s, v| set(&mut s.agent("codex").bin, Some(v.into()))),
    ("CODEX_EXTRA_ARGS", |s, v| set(&mut s.agent("codex").extra_args, list(v).collect())),
    ("GEMINI_BIN", |s, v| set(&mut s.agent("gemini").bin, Some(v.into()))),
    ("GEMINI_EXTRA_ARGS", |s, v| set(&mut s.agent("gemini").extra_args, list(v).collect())),
    ("OPENCODE_BIN", |s, v| set(&mut s.agent("opencode").bin, Some(v.into()))),
    ("OPENCODE_EXTRA_ARGS", |s, v| set(&mut s.agent("opencode").extra_args, list(v).collect())),
    ("CURSOR_BIN", |s, v| set(&mut s.agent("cursor").bin, Some(v.into()))),
    ("CURSOR_EXTRA_ARGS", |s, v| set(&mut s.agent("cursor").extra_args, list(v).collect())),
];

/// These three make one agent together.
pub const CUSTOM: [&str; 3] = ["CUSTOM_NAME", "CUSTOM_BIN", "CUSTOM_ARGS"];

/// Keys that no client may set. A smaller store of snapshots, for one, would cost the others their undo.
const ONLY_IN_FILE: [&str; 5] =
    ["IDLE_EXIT_SECONDS", "MAX_AUDIT_BYTES", "MAX_CHILDREN", "MAX_DEPTH", "MAX_SNAPSHOT_STORE_BYTES"];

impl Settings {
    pub fn overlay(&mut self, environment: &Environment) -> Result<()> {
        refuse_keys_of_the_file(environment)?;
        refuse_slips(environment)?;
        for (name, apply) in VARIABLES {
            if let Some((variable, value)) = lookup(environment, name)? {
                apply(self, value).map_err(|reason| {
                    let value = text::headline(value, 80);
                    Error::usage(
                        format!("{variable} cannot be `{value}`: {reason}"),
                        "correct it or unset it",
                    )
                })?;
            }
        }
        let [name, program, arguments] = CUSTOM.map(|name| lookup(environment, name));
        match (program?, arguments?) {
            (Some((_, program)), arguments) => {
                let arguments = list(arguments.map_or("", |(_, value)| value));
                let command = [program.to_owned()].into_iter().chain(arguments).collect();
                self.agent(name?.map_or("custom", |(_, name)| name)).command = Some(command);
            }
            (None, Some((variable, _))) => {
                return Err(Error::usage(
                    format!("{variable} is set, but no program is"),
                    format!("set {PREFIX}CUSTOM_BIN too"),
                ));
            }
            (None, None) => {}
        }
        Ok(())
    }

    fn agent(&mut self, name: &str) -> &mut AgentSettings {
        self.agents.entry(name.into()).or_default()
    }
}

/// The variable that sets `name`, and its value. A blank one counts as unset.
fn lookup<'a>(environment: &'a Environment, name: &str) -> Result<Option<(String, &'a str)>> {
    for variable in [PREFIX, OTHER_PREFIX].map(|prefix| format!("{prefix}{name}")) {
        match environment.get(&variable).map(|value| value.to_str().map(str::trim)) {
            None | Some(Some("")) => {}
            Some(Some(value)) => return Ok(Some((variable, value))),
            Some(None) => {
                return Err(Error::usage(format!("{variable} is not UTF-8"), "correct it or unset it"));
            }
        }
    }
    Ok(None)
}

fn refuse_keys_of_the_file(environment: &Environment) -> Result<()> {
    for name in ONLY_IN_FILE {
        if let Some((variable, _)) = lookup(environment, name)? {
            return Err(Error::usage(
                format!("{variable} is not read, since only config.toml sets that limit"),
                format!("unset it, and use `supervise config set {} VALUE`", name.to_lowercase()),
            ));
        }
    }
    Ok(())
}

/// Other programs may use our prefix, so only a near miss of a real name is an error.
fn refuse_slips(environment: &Environment) -> Result<()> {
    let known =
        || VARIABLES.iter().map(|(name, _)| *name).chain(CUSTOM).chain(["STATE_DIR", "TOKEN", "TURN"]);
    for variable in environment.iter().filter_map(|(name, _)| name.to_str()) {
        for prefix in [PREFIX, OTHER_PREFIX] {
            if let Some(name) = variable.strip_prefix(prefix)
                && known().all(|known| known != name)
                && let Some(meant) = text::closest(name, known())
            {
                return Err(Error::usage(
                    format!("{variable} is not a setting"),
                    format!("did you mean {prefix}{meant}?"),
                ));
            }
        }
    }
    Ok(())
}

fn set<T>(field: &mut T, value: T) -> Result<(), String> {
    *field = value;
    Ok(())
}

/// Keeps the lower of two caps. Zero is no cap.
fn lower(cap: &mut Option<Dollars>, value: &str) -> Result<(), String> {
    if value.parse() != Ok(0.0) {
        *cap = Dollars::lower(*cap, Some(parse(value)?));
    }
    Ok(())
}

fn parse<T: FromStr<Err: Display>>(value: &str) -> Result<T, String> {
    value.parse().map_err(|error: T::Err| error.to_string())
}

fn boolean(value: &str) -> Result<bool, String> {
    match value.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

fn list(value: &str) -> impl Iterator<Item = String> {
    value.split([';', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(Into::into)
}

fn tools(value: &str) -> Vec<String> {
    Rule::split(value).map(Into::into).collect()
}
