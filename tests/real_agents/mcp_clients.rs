//! Real clients delegate to Claude Code through `supervise mcp`, registered as the docs say.

use std::fs;

use serde_json::json;

use crate::{
    lab,
    support::{Outcome, World},
};

/// Only the worker's result has these words together: in the prompt they are two directives.
const ANSWER: &str = r"earlier prompts: 0\nDelegated.";

#[test]
fn claude_code_delegates_a_task_and_gets_its_result() {
    let world = lab::world();
    let register = ["mcp", "add", "--scope", "user", "supervise", "--", "supervise", "mcp"];
    world.program("claude", register).run().succeeds();

    let client = world.program("claude", ["-p", "--allowedTools", "mcp__supervise"]);
    let outcome = client.input(delegation("mcp__supervise__agent_run_task")).run();

    assert_delegated(&world, outcome);
}

#[test]
fn codex_delegates_a_task_and_gets_its_result() {
    let world = lab::world();
    world.program("codex", ["mcp", "add", "supervise", "--", "supervise", "mcp"]).run().succeeds();
    // Codex hands a server only the variables that are named.
    let variables =
        json!(["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]);
    let passed = format!("mcp_servers.supervise.env_vars={variables}");
    let approved = "mcp_servers.supervise.default_tools_approval_mode=\"approve\"";

    let client = world.program("codex", ["exec", "-c", &passed, "-c", approved]);
    let outcome = client.input(delegation("mcp__supervise/agent_run_task")).run();

    assert_delegated(&world, outcome);
}

/// The client's script: call the tool, and say what came back.
fn delegation(tool: &str) -> String {
    let arguments = json!({"agent": "claude", "prompt": "WRITE note.txt hello\nHISTORY\nSAY Delegated."});
    format!("CALL {tool} {arguments}\nRESULT")
}

#[track_caller]
fn assert_delegated(world: &World, client: Outcome) {
    let task = world.latest();
    client.succeeds().shows(ANSWER).shows(task.id());
    assert_eq!(task.status(), "done");
    assert_eq!(fs::read_to_string(world.project().join("note.txt")).unwrap(), "hello\n");
}
