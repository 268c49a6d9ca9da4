//! Each agent as a client, registered by `supervise pair --install`.

use serde_json::json;

use crate::{lab, support::text, workers::Worker};

for_each_worker!(loads_its_registration_and_is_let_in);

fn loads_its_registration_and_is_let_in(client: &Worker) {
    let world = lab::world();
    let (arguments, tool): (&[&str], _) = match client.name {
        "claude" => (&["-p", "--allowedTools", "mcp__supervise"], "mcp__supervise__agent_run_task"),
        "codex" => (
            &["exec", "-c", "mcp_servers.supervise.default_tools_approval_mode=\"approve\""],
            "mcp__supervise/agent_run_task",
        ),
        "gemini" => (&["--skip-trust", "--yolo"], "agent_run_task"),
        _ => (&["run"], "agent_run_task"),
    };
    let script = format!("CALL {tool} {}\nRESULT", json!({"agent": "mock", "prompt": "say Delegated."}));

    world.supervise(["pair", "--install", client.name]).succeeds();
    // Gemini starts no server in a folder that it does not trust.
    let run = || {
        world
            .program(client.name, arguments)
            .env("GEMINI_CLI_TRUST_WORKSPACE", "true")
            .input(script.clone())
            .run()
    };

    run().succeeds().shows("task-1-");
    run().succeeds().shows("task-2-");
    let paired = &world.supervise(["pair", "--status", "--json"]).json()["clients"][0];
    assert!(text(&paired["bound_to"]).contains(client.name), "{paired}");
    assert_eq!(world.audited("turn_start")[0]["by"]["standing"]["label"], paired["label"]);
}
