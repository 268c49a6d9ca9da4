//! How Codex is started, and the thread that holds it to the brief.

use std::ffi::OsStr;

use serde_json::{Map, Value, json};

use super::{Codex, log};
use crate::{
    adapters::agents::{Brief, Invocation},
    domain::{
        budget::Metering, environment::Environment, error::Result, permission::rule::Rule, task::Access,
    },
};

const LOG_VARIABLE: &str = "RUST_LOG";
const READ_PROFILE: &str = "supervise-read";

pub fn invoke(brief: Brief, environment: &Environment) -> Result<Invocation> {
    brief.refuse_claude_rules()?;
    // It asks about nothing that stays inside its sandbox, so the policy would never see those.
    let unheld = brief.disallowed_tools.iter().map(String::as_str).find(|rule| {
        let rule = Rule::parse(rule);
        !(is_web(&rule) || (brief.access == Access::Read && rule.is_about_edits()))
    });
    brief.refuse([(unheld.is_some(), &format!("the denial of {}", unheld.unwrap_or_default()))])?;

    let (mut variables, users_filter) = (Vec::new(), environment.get(LOG_VARIABLE).and_then(OsStr::to_str));
    let is_sandboxed = brief.access != Access::Full;
    if is_sandboxed {
        variables.push((LOG_VARIABLE, format!("{},{}", users_filter.unwrap_or("error"), log::FILTER)));
    }
    if brief.access == Access::Edit {
        variables.push(("TMPDIR", brief.scratch.to_string_lossy().into()));
    }
    let mut arguments = vec!["app-server".into()];
    // It leaves an untrusted project's configuration off by itself. This trust is not saved.
    if let Some(finding) = brief.project.vouched().next().filter(|_| brief.access != Access::Read) {
        let root = toml_edit::Key::new(finding.root.to_string_lossy());
        arguments.extend(["-c".into(), format!("projects={{{root}={{trust_level=\"trusted\"}}}}")]);
    }
    arguments.extend(brief.extra_args.iter().cloned());
    Ok(Invocation {
        arguments,
        variables,
        scratch: is_sandboxed.then(Vec::new),
        metering: Metering { dollars: false, tokens: true, mid_turn: true },
        protocol: Box::new(Codex {
            hides_log_filter: is_sandboxed && users_filter.is_none(),
            brief,
            ..Codex::default()
        }),
    })
}

/// The method and parameters that start or resume the thread. `config` is the user's own.
///
/// There is no `cwd`: with one, Codex would save the project as trusted and run its MCP servers.
pub fn thread(brief: &Brief, config: &Value, hides_log_filter: bool) -> (&'static str, Value) {
    let mut overrides = Map::new();
    let mut set = |key: &str, value: Value| drop(overrides.insert(key.into(), value));
    let (sandbox, approvals) = match brief.access {
        Access::Read => {
            // Under the plain `read-only`, a command that the user's Codex rules allow runs with no
            // sandbox. A profile that hides any path at all keeps every command inside.
            let files = json!({":root": "read", brief.scratch.to_string_lossy(): "deny"});
            set("default_permissions", json!(READ_PROFILE));
            set(&format!("permissions.{READ_PROFILE}"), json!({"filesystem": files}));
            // These run outside the sandbox, and a tool that calls itself harmless is not asked about.
            for server in config["mcp_servers"].as_object().into_iter().flat_map(Map::keys) {
                set(&format!("mcp_servers.{server}.enabled"), json!(false));
            }
            set("features.apps", json!(false));
            set("features.plugins", json!(false));
            (None, "never")
        }
        Access::Edit => {
            let roots = brief.add_dirs.iter().chain([&brief.scratch]).map(|root| root.to_string_lossy());
            set("sandbox_workspace_write.writable_roots", roots.collect());
            set("sandbox_workspace_write.exclude_slash_tmp", json!(true));
            set("sandbox_workspace_write.exclude_tmpdir_env_var", json!(true));
            (Some("workspace-write"), if brief.asks_before_edits() { "untrusted" } else { "on-request" })
        }
        Access::Full => (Some("danger-full-access"), "never"),
    };
    if brief.disallowed_tools.iter().any(|rule| is_web(&Rule::parse(rule))) {
        set("web_search", json!("disabled"));
    }
    if hides_log_filter {
        let (key, value) = hidden_from_commands(LOG_VARIABLE, &config["shell_environment_policy"]);
        set(&format!("shell_environment_policy.{key}"), value);
    }
    let mut params = json!({
        "sandbox": sandbox,
        "approvalPolicy": approvals,
        // The user's settings may hand requests to a model instead.
        "approvalsReviewer": "user",
        "model": brief.model,
        "developerInstructions": instructions(brief, config),
        "config": overrides,
    });
    let Some(session) = &brief.session else { return ("thread/start", params) };
    (params["threadId"], params["excludeTurns"]) = (json!(session), json!(true));
    ("thread/resume", params)
}

/// Ours would replace the user's own, and are meant to add to them.
fn instructions(brief: &Brief, config: &Value) -> Option<String> {
    let ours = brief.system_prompt.as_deref()?;
    Some(
        config["developer_instructions"].as_str().map_or(ours.into(), |theirs| format!("{theirs}\n\n{ours}")),
    )
}

/// The setting has two spellings, and an override in one discards what the user wrote in the other.
fn hidden_from_commands(variable: &str, policy: &Value) -> (String, Value) {
    if policy["filters"].is_object() {
        return (format!("filters.{variable}"), json!("exclude"));
    }
    let excluded = policy["exclude"].as_array().into_iter().flatten().cloned();
    ("exclude".into(), excluded.chain([json!(variable)]).collect())
}

/// Its one web tool both searches and opens pages.
fn is_web(rule: &Rule) -> bool {
    matches!(rule, Rule::Tool(tool) if tool == "WebSearch" || tool == "WebFetch")
}
