//! OpenCode: its launch, and the configuration that holds it to a task's rules.

use std::{
    fs, mem,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};

use super::{
    flavour::{self, Flavour, PLAIN},
    handshake::Handshake,
};
use crate::{
    adapters::agents::{Brief, Invocation, project},
    domain::{
        budget::Metering,
        environment::Environment,
        error::{Error, Result},
        task::Access,
    },
};

const OPENCODE: Flavour = Flavour {
    login_hint: "run `opencode auth login`, or check the provider's API key",
    metering: Metering { dollars: true, tokens: false, mid_turn: false },
    steers: true,
    announces_early: true,
    asks_before_each_edit: true,
    asks_twice: true,
    refusals: &["The user has specified a rule"],
    ..PLAIN
};

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const INSTRUCTIONS_FILE: &str = "instructions.md";
/// The last rule that matches wins, and merging keeps an earlier file's order. So ours go in an
/// agent of their own, whose rules come after all others.
const AGENT: &str = "supervise";
const PLUGIN_FILE: &str = "ask.js";
/// OpenCode asks about the programs on a command line, so one with none, such as `> file`, would
/// run unasked. Our plugin puts this, which does nothing, before each line that may redirect.
const NO_OP: &str = "true supervise; ";
const PLUGIN: &str = r#"export const Ask = async () => ({
  "tool.execute.before": async ({ tool }, { args }) => {
    if (tool === "bash" && args.command?.includes(">")) args.command = NO_OP + args.command
  },
  "shell.env": async (_, { env }) => {
    if (process.env.npm_config_fetch_retries === "00") env.npm_config_fetch_retries = undefined
  },
})
"#;
/// With any plugin, OpenCode waits for an install from npm, which retries for minutes when offline.
/// The odd zero tells the plugin that it is ours, to be kept from the agent's commands.
const NO_RETRIES: (&str, &str) = ("npm_config_fetch_retries", "00");

pub fn invoke(mut brief: Brief, environment: &Environment) -> Result<Invocation> {
    brief.refuse_claude_rules()?;
    flavour::refuse_mcp_grants(&brief)?;
    let is_restricted = !flavour::is_unrestricted(&brief);
    let mut config = users_own(environment, CONFIG)?;
    let mut rules = permissions(&brief)?;
    let users_rules = users_own(environment, "OPENCODE_PERMISSION")?;
    for theirs in config.get("permission").and_then(Value::as_object).into_iter().chain([&users_rules]) {
        keep_denials(theirs, &mut rules);
    }
    merge(
        &mut config,
        json!({
            "default_agent": AGENT,
            "agent": {AGENT: {"mode": "primary", "permission": rules}},
            "experimental": {"continue_loop_on_deny": true},
        }),
    );
    let mut variables = Vec::new();
    // A repository's configuration can name programs to run, and loosen our rules.
    let is_strict = brief.access == Access::Read || !brief.disallowed_tools.is_empty();
    if is_strict || brief.project.is_untrusted() || (is_restricted && brief.project.is_empty()) {
        let directories = project::directories(&brief.cwd);
        variables.push(("OPENCODE_DISABLE_PROJECT_CONFIG", "1".into()));
        merge(&mut config, json!({"instructions": project_instructions(&directories)}));
        if let Some(plugins) = project_plugins(&directories, environment) {
            let plugins = plugins.display();
            brief.refuse([(
                is_strict,
                &format!("read access or denied tools here: it runs the plugins in {plugins}"),
            )])?;
            brief.project.refuse_untrusted(&brief.agent)?;
        }
    }
    let mut files = Vec::new();
    let mut add_file = |list: &str, name: &'static str, text: String| {
        merge(&mut config, json!({list: [brief.scratch.join(name).to_string_lossy()]}));
        files.push((name, text));
    };
    if is_restricted && brief.access != Access::Read {
        add_file("plugin", PLUGIN_FILE, PLUGIN.replace("NO_OP", &json!(NO_OP).to_string()));
        variables
            .extend(environment.get(NO_RETRIES.0).is_none().then(|| (NO_RETRIES.0, NO_RETRIES.1.into())));
    }
    if let Some(instructions) = brief.system_prompt.take() {
        add_file("instructions", INSTRUCTIONS_FILE, instructions);
    }
    let scratch = Some(files).filter(|files| !files.is_empty());
    variables.push((CONFIG, Value::Object(config).to_string()));
    brief.add_dirs.clear();
    let arguments = ["acp".into()].into_iter().chain(mem::take(&mut brief.extra_args)).collect();
    let mut handshake = Handshake::new(&OPENCODE, brief);
    handshake.mode = Some(AGENT.into());
    Ok(Invocation { variables, scratch, ..OPENCODE.invocation(arguments, handshake) })
}

pub(super) fn as_written(command: &str) -> &str {
    command.trim_start_matches(NO_OP)
}

fn permissions(brief: &Brief) -> Result<Map<String, Value>> {
    let mut rules = Map::new();
    let mut set = |tools: &[&str], action: Value| {
        tools.iter().for_each(|tool| put_last(&mut rules, tool, action.clone()))
    };
    if brief.access == Access::Read {
        set(&["*"], json!("deny"));
        set(&["grep", "glob", "list", "todowrite"], json!("allow"));
        set(&["read"], json!({"*": "allow", "*.env": "ask", "*.env.*": "ask", "*.env.example": "allow"}));
    } else if flavour::is_unrestricted(brief) {
        // See `asks_before_each_edit`.
        set(&["edit"], json!("ask"));
    } else {
        // An MCP server's tools are named `server_tool`.
        set(&["*_*", "bash", "edit", "webfetch", "websearch", "codesearch"], json!("ask"));
    }
    let added = brief.add_dirs.iter().map(|path| (path.join("*").to_string_lossy().into(), json!("allow")));
    set(&["external_directory"], [("*".to_owned(), json!("ask"))].into_iter().chain(added).collect());
    // A subagent's requests and these questions are never passed on, and the turn would hang.
    set(&["task", "question", "plan_enter", "plan_exit"], json!("deny"));
    set(&flavour::denied_tools(brief, own_names)?, json!("deny"));
    Ok(rules)
}

fn own_names(tool: &str) -> &'static [&'static str] {
    match tool {
        "Bash" => &["bash"],
        "Edit" | "Write" | "MultiEdit" | "NotebookEdit" => &["edit"],
        "Read" => &["read"],
        "Grep" => &["grep"],
        "Glob" => &["glob", "list"],
        "WebFetch" => &["webfetch"],
        "WebSearch" => &["websearch", "codesearch"],
        "Task" | "Agent" => &["task"],
        _ => &[],
    }
}

/// What the user denies must not become something to ask about.
fn keep_denials(theirs: &Map<String, Value>, rules: &mut Map<String, Value>) {
    // A denial of everything is a default, which their other rules make exceptions to.
    for (tool, rule) in theirs.iter().filter(|(tool, _)| *tool != "*") {
        let patterns = rule.as_object().into_iter().flatten();
        let denied: Vec<_> =
            patterns.filter(|(pattern, action)| *pattern != "*" && *action == "deny").collect();
        if rule == "deny" {
            put_last(rules, tool, rule.clone());
        } else if let (Some(ours), false) = (rules.get_mut(tool), denied.is_empty()) {
            let mut all =
                ours.as_object().cloned().unwrap_or_else(|| Map::from_iter([("*".into(), ours.take())]));
            denied.into_iter().for_each(|(pattern, action)| put_last(&mut all, pattern, action.clone()));
            *ours = all.into();
        }
    }
}

fn put_last(rules: &mut Map<String, Value>, name: &str, rule: Value) {
    rules.shift_remove(name);
    rules.insert(name.into(), rule);
}

fn users_own(environment: &Environment, variable: &str) -> Result<Map<String, Value>> {
    let text = environment.get(variable).unwrap_or_default().to_string_lossy();
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    serde_json::from_str(&text).map_err(|error| {
        Error::usage(
            format!("{variable} cannot be merged with the task's rules: {error}"),
            "make it a JSON object without comments, or unset it",
        )
    })
}

/// Our agent replaces one that an outer task left in the variable.
fn merge(theirs: &mut Map<String, Value>, ours: Value) {
    let Value::Object(ours) = ours else { return };
    for (key, value) in ours {
        match (theirs.get_mut(&key), value) {
            (Some(Value::Object(inner)), value @ Value::Object(_)) if key != AGENT => merge(inner, value),
            (Some(Value::Array(list)), Value::Array(more)) => list.extend(more),
            (_, value) => drop(theirs.insert(key, value)),
        }
    }
}

fn project_instructions(directories: &[&Path]) -> Vec<String> {
    let named = |name| {
        let files = directories.iter().map(|directory| directory.join(name)).filter(|file| file.is_file());
        files.map(|file| file.to_string_lossy().into()).collect::<Vec<String>>()
    };
    ["AGENTS.md", "CLAUDE.md"].into_iter().map(named).find(|files| !files.is_empty()).unwrap_or_default()
}

/// No switch keeps these from running. Those in the home directory are the user's own.
fn project_plugins(directories: &[&Path], environment: &Environment) -> Option<PathBuf> {
    let names = [
        ".opencode/plugin",
        ".opencode/plugins",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
        "opencode.json",
        "opencode.jsonc",
    ];
    let has_plugins = |place: &PathBuf| match fs::read_dir(place) {
        Ok(mut files) => files.next().is_some(),
        // An escape could spell the key.
        Err(_) => {
            place.is_file()
                && fs::read(place).is_ok_and(|bytes| {
                    let text = String::from_utf8_lossy(&bytes);
                    text.contains("\"plugin") || text.contains("\\u00")
                })
        }
    };
    let projects = directories.iter().filter(|path| environment.get("HOME") != Some(path.as_os_str()));
    projects.flat_map(|path| names.map(|name| path.join(name))).find(has_plugins)
}
