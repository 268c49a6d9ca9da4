//! Each agent as a client, registered by `supervise pair --install`.

use serde_json::json;

use crate::{
    lab,
    support::{assert_has, text},
    workers::Worker,
};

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

#[test]
fn a_worker_that_delegates_through_its_paired_server_is_a_parent_and_the_user_answers_for_its_child() {
    for (worker, prefix) in [("claude", "mcp__supervise__"), ("codex", "mcp__supervise/")] {
        let mut world = lab::world();
        let token = world.pair("user");
        world.set_env("SUPERVISE_TOKEN", token);
        world.supervise(["pair", "--install", worker]).succeeds();
        world.configure(
            "allowed_tools = [\"mcp__supervise\"]\n[agents.codex]\n\
            extra_args = [\"-c\", \"mcp_servers.supervise.default_tools_approval_mode='approve'\"]",
        );
        let calls = [
            (
                "agent_run_task",
                json!({"agent": "mock", "prompt": "run true", "allowed_tools": ["Bash(true)"]}),
            ),
            ("agent_answer_permission", json!({"task_id": "latest", "allow": true})),
            ("agent_run_task", json!({"agent": "mock", "prompt": "run true; say Delegated."})),
        ];
        let script: String =
            calls.iter().map(|(tool, input)| format!("CALL {prefix}{tool} {input}\n")).collect();

        let mut terminal = world.command([worker, &format!("{script}RESULT")]).in_terminal();
        terminal.wait_for("? mock (task-2");
        terminal.wait_for("Allow?");
        terminal.types("y\r");
        assert_has(terminal.exits(0), "Delegated.");

        let records = world.records();
        assert_eq!((records.len(), &records[0]["parent"]), (2, &records[1]["task_id"]), "{records:?}");
        let refusals = json!(world.audited("worker_refused")).to_string();
        assert_has(refusals, "cannot answer a permission request");
        world.supervise(["logs", "--raw", text(&records[1]["task_id"])]).shows("approve anything in advance");
        let clients = &world.supervise(["pair", "--status", "--json"]).json()["clients"];
        assert!(clients[1]["binds"] == true && clients[1]["bound_to"].is_null(), "{clients}");
    }
}
