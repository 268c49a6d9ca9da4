//! `supervise mcp` suits every client: its openings, its tool list and its progress.

use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn assert_serves(mcp: &mut Mcp) {
    assert!(mcp.tools().iter().any(|tool| tool["name"] == "agent_run_task"));
    assert_eq!(
        mcp.call("agent_run_task", json!({"agent": "mock", "prompt": "say hello"}))["result"],
        "hello"
    );
}

/// Clients open with `server/discover`, with `initialize`, or with a probe and then `initialize`.
#[test]
fn no_opening_ends_the_server() {
    let world = World::new();

    for (probe, opening) in [
        (None, Opening::Discover),
        (None, Opening::Initialize),
        (Some("from/the/future"), Opening::Initialize),
        (Some("ping"), Opening::Initialize),
        (Some("tools/list"), Opening::Initialize),
    ] {
        let mut mcp = world.command(["mcp"]).mcp_unopened();
        if let Some(method) = probe {
            let probe = mcp.request(method, json!({}));
            mcp.response(probe);
        }
        mcp.open(opening);

        assert_serves(&mut mcp);
        for lesson in ["agent_start_task", "agent_watch", "agent_cancel_task"] {
            assert_has(text(&mcp.greeting["instructions"]), lesson);
        }
        mcp.disconnect().succeeds();
    }
}

/// A client gives up on its `server/discover`, and falls back on the same connection.
#[test]
fn a_client_can_fall_back_to_initialize() {
    let world = World::new();
    let mut mcp = world.command(["mcp"]).mcp_unopened();
    mcp.open(Opening::Discover);

    mcp.open(Opening::Initialize);

    assert_serves(&mut mcp);
}

#[test]
fn plain_supervise_serves_mcp_when_stdin_is_a_pipe() {
    assert_serves(&mut World::new().command([]).mcp());
}

#[test]
fn a_bad_message_never_ends_the_server() {
    let world = World::new();
    let mut mcp = world.mcp();

    for line in ["", "not JSON", "{}", r#"{"jsonrpc": "2.0", "method": "notifications/unheard_of"}"#] {
        mcp.send_line(line);
    }
    mcp.cancel(999);
    let unknown = mcp.request("tools/call", json!({"name": "agent_dance", "arguments": {}}));

    assert_has(text(&mcp.response(unknown)["error"]["message"]), "agent_dance");
    assert_serves(&mut mcp);
}

fn has_key(schema: &Value, key: &str) -> bool {
    match schema {
        Value::Object(fields) => fields.contains_key(key) || fields.values().any(|field| has_key(field, key)),
        Value::Array(items) => items.iter().any(|item| has_key(item, key)),
        _ => false,
    }
}

/// Some clients reject references and unions in a schema, or ask before each unannotated tool.
#[test]
fn every_tool_has_a_flat_schema_and_annotations() {
    let tools = World::new().mcp().tools();

    for tool in &tools {
        let schema = &tool["inputSchema"];
        assert_eq!(schema["type"], "object", "{tool}");
        assert!(!["$ref", "anyOf", "oneOf", "allOf"].iter().any(|key| has_key(schema, key)), "{tool}");
        assert!(
            schema["properties"].as_object().unwrap().values().all(|one| one["type"].is_string()),
            "{tool}"
        );
        assert!(
            tool["description"].is_string() && tool["annotations"]["readOnlyHint"].is_boolean(),
            "{tool}"
        );
    }
    let hints = |name: &str| &tools.iter().find(|tool| tool["name"] == name).expect(name)["annotations"];
    for name in
        ["agent_task_status", "agent_get_output", "agent_watch", "agent_list_tasks", "agent_list_agents"]
    {
        assert_eq!(hints(name)["readOnlyHint"], true);
    }
    for name in ["agent_run_task", "agent_start_task", "agent_run_followup", "agent_send_followup"] {
        assert_eq!([&hints(name)["destructiveHint"], &hints(name)["openWorldHint"]], [true, true]);
    }
    let cancel = hints("agent_cancel_task");
    assert_eq!([&cancel["destructiveHint"], &cancel["idempotentHint"]], [true, true]);
}

/// A client may repeat an idempotent call, and run a read-only one, without asking anybody.
#[test]
fn annotations_say_what_each_tool_does() {
    let tools = World::new().command(["mcp", "--tools", "agents,terminals,collab"]).mcp().tools();
    let hints = |name: &str| {
        let tool = tools.iter().find(|tool| tool["name"] == name).expect(name);
        let all = ["readOnly", "destructive", "idempotent", "openWorld"].into_iter();
        all.filter(|hint| tool["annotations"][format!("{hint}Hint")] == true).collect::<Vec<_>>().join(" ")
    };

    for (name, expected) in [
        ("agent_undo", "destructive"),
        ("agent_merge", "destructive idempotent"),
        ("resize", "idempotent"),
        ("collab_read_report", "readOnly idempotent"),
        ("collab_status", "readOnly idempotent openWorld"),
        ("collab_fetch", "idempotent openWorld"),
        ("collab_sync_status", "idempotent openWorld"),
        ("collab_write_verdict", "destructive idempotent"),
        ("collab_push_verdict", "openWorld"),
        ("collab_close", "destructive openWorld"),
    ] {
        assert_eq!(hints(name), expected, "{name}");
    }
}

/// The tool list and the instructions sit in a model's context for its whole session.
#[test]
fn the_tool_list_and_instructions_stay_under_24_kb() {
    let world = World::new();
    let mut mcp = world.mcp();

    let bytes = json!(mcp.tools()).to_string().len() + text(&mcp.greeting["instructions"]).len();

    assert!(bytes < 24_000, "{bytes} bytes");
    let chosen = world.command(["mcp", "--tools", "agents"]).mcp().tools();
    assert!(!chosen.is_empty() && chosen.iter().all(|tool| text(&tool["name"]).starts_with("agent_")));
}

#[test]
fn progress_is_live_coalesced_bounded_and_counts_up() {
    let world = World::new();
    let (flood, end) = (world.gate(), world.gate());
    let script = Script::claude().says("first").waits_at(&flood).emits("filler é\n", 20_000).says("last");
    world.install("claude", script.waits_at(&end).answers("Done."));
    let mut mcp = world.mcp();

    let call = mcp.begin("agent_run_task", json!({"prompt": "print a lot"}));
    mcp.wait_for_progress(call, "first");
    flood.open();
    mcp.wait_for_progress(call, "last");
    end.open();

    assert_eq!(mcp.reply(call)["result"], "Done.");
    let progress = mcp.progress(call);
    assert!(progress.len() < 2000, "{} notifications", progress.len());
    for (count, notification) in (1..).zip(&progress) {
        assert_eq!(notification["progress"].as_f64(), Some(f64::from(count)));
        assert!(text(&notification["message"]).len() <= 500);
    }
}

#[test]
fn progress_has_the_last_lines_of_a_turn_that_ends_right_after_them() {
    let world = World::new();
    let gate = world.gate();
    world.install("claude", Script::claude().says("first").waits_at(&gate).says("last").answers("Done."));
    let mut mcp = world.mcp();
    let call = mcp.begin("agent_run_task", json!({"prompt": "work"}));
    mcp.wait_for_progress(call, "first");

    gate.open();
    mcp.reply(call);

    let told: String = mcp.progress(call).iter().map(|progress| text(&progress["message"])).collect();
    assert_eq!(["first", "last", "✓ Done."].map(|line| told.matches(line).count()), [1; 3], "{told}");
}

#[test]
fn either_kind_of_watch_sends_progress_in_the_view_that_it_asks_for() {
    let world = World::new();
    world.install("claude", Script::claude().says("ready").hangs());
    let task = world.start(["claude", "do the work"]);
    task.wait_for_output("ready");
    let mut mcp = world.mcp();

    for (until, raw) in [("done", false), ("done", true), ("change", false), ("change", true)] {
        let watch = json!({"task_id": "latest", "until": until, "raw": raw, "timeout_seconds": 0});
        let call = mcp.begin("agent_watch", watch);
        let reply = mcp.reply(call);

        for shown in [text(&reply["text"]), text(&mcp.progress(call)[0]["message"])] {
            assert_has(shown, "ready");
            assert_eq!(shown.contains(r#""type":"assistant""#), raw, "until {until}: {shown}");
        }
    }
}

#[test]
fn cancelling_a_watch_leaves_the_task_running() {
    let world = World::new();
    let gate = world.gate();
    world.install("claude", Script::claude().says("ready").waits_at(&gate).answers("Done."));
    let mut mcp = world.mcp();
    let task = json!({"task_id": mcp.call("agent_start_task", json!({"prompt": "work"})).task_id()});
    let watch = mcp.begin("agent_watch", task.clone());
    mcp.wait_for_progress(watch, "ready");

    mcp.cancel(watch);

    assert_eq!(mcp.call("agent_task_status", task.clone())["status"], "running");
    gate.open();
    assert_eq!(mcp.call("agent_watch", task)["status"], "done");
}
