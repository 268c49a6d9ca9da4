//! Gemini CLI: its launch, its policy file, and what it says outside the protocol's fields.

use std::{fs, mem, path::Path};

use agent_client_protocol_schema::v1::{Meta, ToolCall};
use serde_json::json;

use super::{
    flavour::{self, Flavour, PLAIN},
    handshake::Handshake,
};
use crate::{
    adapters::agents::{
        Brief, Invocation, Output,
        project::{instructions, sources},
    },
    domain::{
        budget::Metering, environment::Environment, error::Result, event::Outcome, task::Access,
        transcript::Kind,
    },
};

const GEMINI: Flavour = Flavour {
    login_hint: "run `gemini` and log in, or check GEMINI_API_KEY",
    metering: Metering { dollars: false, tokens: true, mid_turn: false },
    input_includes_cached: true,
    titles_are_commands: true,
    refusals: &["Path not in workspace", "Tool execution for"],
    noise: &["Ripgrep is not available", "[STARTUP]", "Loaded cached credentials", "    at "],
    ..PLAIN
};

const POLICY_FILE: &str = "policy.toml";
/// A policy in one of these makes Gemini ignore ours.
const SYSTEM_POLICIES: [&str; 3] = [
    "/etc/gemini-cli/policies",
    "/Library/Application Support/GeminiCli/policies",
    r"C:\ProgramData\gemini-cli\policies",
];
const TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";
/// What it needs from the user's own `.env`, which it does not read in an untrusted folder.
const LOGIN_VARIABLES: [&str; 6] = [
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_GENAI_USE_VERTEXAI",
];
const SHELL: &str = "run_shell_command";
const SUBAGENT: &str = "invoke_agent";
const READING_TOOLS: &[&str] = &["read_file", "read_many_files", "list_directory", "glob", "grep_search"];
/// A limit per minute has passed by then, so what is left is a quota.
const QUOTA_PATIENCE_SECONDS: u64 = 60;

pub fn invoke(mut brief: Brief, environment: &Environment) -> Result<Invocation> {
    brief.refuse_claude_rules()?;
    let policy = (!flavour::is_unrestricted(&brief)).then(|| policy(&brief)).transpose()?;
    let needs_policy = brief.access == Access::Read || !brief.disallowed_tools.is_empty();
    let has_comma = |path: &Path| path.to_string_lossy().contains(',');
    brief.refuse([
        (brief.effort.is_some(), "an effort"),
        (brief.add_dirs.iter().any(|path| has_comma(path)), "an extra directory with a comma in its path"),
        (
            policy.is_some() && has_comma(&brief.scratch),
            "any rule while the state directory's path has a comma",
        ),
        (
            needs_policy && has_system_policy(),
            "read access or denied tools on a machine with a policy of its own",
        ),
    ])?;
    let mut arguments: Vec<String> = ["--acp", "--approval-mode=default"].map(Into::into).into();
    let mut variables = Vec::new();
    if brief.project.is_untrusted() || (brief.access == Access::Read && !brief.project.is_empty()) {
        // `--skip-trust` would override this, and let a `.env` set any variable.
        variables.push((TRUST, "false".into()));
        variables.extend(login_variables(environment));
        // With each message, since a session that began without these files holds no copy.
        if let Some(instructions) = instructions::for_gemini(&brief.cwd) {
            brief.prompt = format!("{instructions}\n\n(End of the instruction files.)\n\n{}", brief.prompt);
        }
    } else {
        arguments.push("--skip-trust".into());
        variables.extend(brief.project.is_trusted().then(|| (TRUST, "true".into())));
    }
    if policy.is_some() {
        arguments.push(format!("--admin-policy={}", brief.scratch.join(POLICY_FILE).display()));
    }
    arguments.extend(brief.model.take().map(|model| format!("--model={model}")));
    let directories = mem::take(&mut brief.add_dirs);
    arguments.extend(directories.iter().map(|path| format!("--include-directories={}", path.display())));
    arguments.append(&mut brief.extra_args);
    Ok(Invocation {
        variables,
        scratch: policy.map(|policy| vec![(POLICY_FILE, policy)]),
        ..GEMINI.invocation(arguments, Handshake::new(&GEMINI, brief))
    })
}

fn login_variables(environment: &Environment) -> impl Iterator<Item = (&'static str, String)> {
    let file =
        sources::gemini_directory(environment).and_then(|own| dotenvy::from_path_iter(own.join(".env")).ok());
    // An error of reading would repeat for ever.
    let lines = file.into_iter().flatten().take_while(|line| !matches!(line, Err(dotenvy::Error::Io(_))));
    lines.flatten().filter_map(|(name, value)| {
        let name = LOGIN_VARIABLES.into_iter().find(|known| *known == name)?;
        environment.get(name).is_none().then_some((name, value))
    })
}

/// An administrator's rules beat whatever the user's or a repository's settings allow.
fn policy(brief: &Brief) -> Result<String> {
    let rule = |tools: &[&str], decision: &str, priority: u16| {
        format!("[[rule]]\ntoolName = {}\ndecision = \"{decision}\"\npriority = {priority}\n", json!(tools))
    };
    let mut policy = match brief.access {
        Access::Read => rule(&["*"], "deny", 100) + &rule(READING_TOOLS, "allow", 200),
        _ => {
            rule(&["write_file", "replace", "web_fetch"], "ask_user", 100) + &rule(&[SHELL], "ask_user", 100)
        }
    };
    if brief.access != Access::Read && !brief.disallowed_tools.is_empty() {
        // A rule with a pattern also covers the commands that Gemini deems harmless.
        policy += "argsPattern = \"command\"\n";
    }
    let denied = flavour::denied_tools(brief, own_names)?;
    if !denied.is_empty() {
        policy += &rule(&denied, "deny", 900);
    }
    Ok(policy)
}

fn own_names(tool: &str) -> &'static [&'static str] {
    match tool {
        "Bash" => &[SHELL],
        "Edit" | "Write" | "MultiEdit" | "NotebookEdit" => &["write_file", "replace"],
        "Read" => &["read_file", "read_many_files"],
        "Grep" => &["grep_search"],
        "Glob" => &["glob", "list_directory"],
        "WebFetch" => &["web_fetch"],
        "WebSearch" => &["google_web_search"],
        "Task" | "Agent" => &[SUBAGENT],
        _ => &[],
    }
}

fn has_system_policy() -> bool {
    let mut files = SYSTEM_POLICIES.iter().flat_map(fs::read_dir).flatten().flatten();
    files.any(|file| file.path().extension().is_some_and(|extension| extension == "toml"))
}

/// A call's id starts with its tool's name.
pub(super) fn tool_name(call: &ToolCall) -> Option<&str> {
    call.tool_call_id.0.split_once("__").map(|(name, _)| name)
}

/// What a subagent uses is missing from the turn's tokens.
pub(super) fn is_subagent(call: &ToolCall) -> bool {
    tool_name(call) == Some(SUBAGENT)
}

pub(super) fn mcp_tool(meta: &Meta) -> Option<String> {
    let mcp = &meta.get("gemini-cli")?["mcp"];
    Some(format!("mcp__{}__{}", mcp["server_name"].as_str()?, mcp["tool_name"].as_str()?))
}

/// Where a command is to run, from a note such as `[in src] (List the files)`.
pub(super) fn directory(note: &str) -> Option<&str> {
    let rest = note.strip_prefix("[in ").or(note.strip_prefix("[current working directory "))?;
    let end =
        [rest.find("] ("), rest.find("] [background]"), rest.rfind(']')].into_iter().flatten().next()?;
    Some(&rest[..end])
}

/// Its retries, which it reports as thoughts: `[Retry 2/10] QUOTA_EXCEEDED. Retrying in 10s...`.
#[derive(Default)]
pub(super) struct Retries {
    seconds_waited: u64,
}

impl Retries {
    /// Returns an outcome once waiting is pointless, which is minutes before Gemini finds it so.
    pub fn notice(&mut self, thought: &str, out: &mut Output) -> Option<Outcome> {
        let (attempt, rest) = thought.strip_prefix("[Retry ")?.split_once("] ")?;
        let (reason, delay) = rest.strip_suffix("s...")?.rsplit_once(". Retrying in ")?;
        if attempt.starts_with("1/") {
            self.seconds_waited = 0;
        }
        if reason == "QUOTA_EXCEEDED" && self.seconds_waited >= QUOTA_PATIENCE_SECONDS {
            return Some(Outcome::limited(reason, None));
        }
        self.seconds_waited = self.seconds_waited.saturating_add(delay.parse().unwrap_or(0));
        out.show(Kind::Warning, &format!("the model's API failed ({reason}); retrying"));
        None
    }
}
