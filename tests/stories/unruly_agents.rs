//! The status is true, whatever an agent prints and however it ends.

use serde_json::json;

use crate::support::*;

#[test]
fn a_logged_out_agent_fails_and_says_how_to_log_in() {
    let world = World::new();
    let result = json!({"is_error": true, "result": "Not logged in · Please run /login"});
    world.install("claude", Script::claude().ends_with(result).exits(1));

    world.supervise(["fix it"]).exits(1).prints("").notes("Not logged in").notes("run `claude` and log in");
}

#[test]
fn a_rejected_key_fails_without_waiting_for_the_retries() {
    let world = World::new();
    let retry = json!({"type": "system", "subtype": "api_retry", "attempt": 1, "error_status": 401,
        "error": "authentication_failed"});
    world.install("claude", Script::claude().sends(retry).hangs());

    world.supervise(["fix it"]).exits(1).notes("credentials were rejected").notes("ANTHROPIC_API_KEY");

    assert_eq!(world.survivors(), []);
}

#[test]
fn a_retry_after_an_overload_is_no_failure() {
    let world = World::new();
    let retry = json!({"type": "system", "subtype": "api_retry", "error_status": 529, "error": "overloaded"});
    world.install("claude", Script::claude().sends(retry).answers("Done."));

    world.supervise(["-v", "fix it"]).succeeds().prints("Done.\n").notes("retrying");
}

/// The agent reports success, with a list of the permissions that it was denied.
#[test]
fn a_success_with_denials_is_never_a_clean_success() {
    let world = World::new();
    let denial = json!({"tool_name": "Bash", "tool_use_id": "a", "tool_input": {"command": "npm publish"}});
    world.install(
        "claude",
        Script::claude().ends_with(json!({"result": "Done.", "permission_denials": [denial]})),
    );

    world.supervise(["ship it"]).exits(3).prints("Done.\n").notes("denied: Bash: npm publish");
    world.supervise(["tasks"]).shows("denied");
    let record = world.supervise(["wait", "--json"]).exits(3).json();
    assert_eq!(record["denials"][0]["detail"], "npm publish");

    let reply = world.mcp().call("agent_run_task", json!({"prompt": "ship it"}));
    assert_has(&reply.text, "DENIED");
    assert_has(&reply.text, "npm publish");
    assert_eq!(reply["denials"][0]["tool"], "Bash");
}

#[test]
fn a_request_with_nobody_to_ask_is_denied_and_reported() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().asks_to_run("npm publish").answers("I could not."));

    world.supervise(["ship it"]).exits(3).prints("I could not.\n").notes("denied: Bash: npm publish");

    let decision = claude.last_launch().messages().pop().unwrap();
    assert_eq!(decision["response"]["response"]["behavior"], "deny");
}

#[test]
fn an_agent_that_exits_without_a_result_has_failed_and_its_complaint_is_shown() {
    let world = World::new();
    let claude = world.install("claude", Script::new().complains("unknown option '--verbose'").exits(64));

    let record = world.supervise(["--json", "fix it"]).exits(1).notes("unknown option '--verbose'").json();
    assert_eq!((&record["status"], &record["exit_code"]), (&json!("failed"), &json!(64)));

    claude.rescript(Script::claude().says("Half of an answer"));
    world.supervise(["fix it"]).exits(1).prints("").notes("exited without a result");
}

#[test]
fn an_agent_that_cannot_be_started_fails_with_the_reason() {
    let world = World::new();
    let program = world.path("bin/claude");
    std::fs::write(&program, "#!/no/such/interpreter\n").unwrap();
    std::fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();

    world.supervise(["fix it"]).exits(1).notes("claude could not be started");
}

#[test]
fn garbage_never_costs_the_result() {
    let world = World::new();
    let script = Script::claude()
        .emits(*b"\xff\xfe\0 not text\n\n\r\n", 1)
        .prints(r#"{"type": "assistant", "message": {"content": [{"type": "te"#)
        .prints(r#"{"type": "assistant", "message": {"content": 7}}"#)
        .prints(r#"{"type": "from_the_future"}"#)
        .prints("[1, null]")
        .emits("[", 100_000)
        .prints("")
        .emits(r#"{"type": "result", "result": "Intact \ud83d"}"#, 1);
    world.install("claude", script);

    world.supervise(["fix it"]).succeeds().shows("Intact");

    assert_has(world.latest().transcript(), "not text");
}

#[test]
fn a_line_past_the_limit_costs_neither_the_result_nor_another_task() {
    let world = World::new();
    let gate = world.gate();
    let claude = world.install("claude", Script::claude().says("ready").waits_at(&gate).answers("Unharmed."));
    let other = world.start(["work away"]);
    other.wait_for_output("ready");
    claude.rescript(Script::claude().emits("x", 65 << 20).prints("").answers("Intact."));

    world.supervise(["--new", "print a lot"]).succeeds().prints("Intact.\n").notes("max_line_bytes");

    gate.open();
    other.wait().succeeds().prints("Unharmed.\n");
}

#[test]
fn a_huge_answer_arrives_whole() {
    let world = World::new();
    let answer = "0123456789 é\n".repeat(40_000);
    world.install("claude", Script::claude().answers(&answer));

    world.supervise(["print a lot"]).succeeds().prints(&answer);

    world.supervise(["daemon", "stop"]).succeeds();
    assert!(world.supervise(["wait", "--json"]).json()["result"] == answer);
}

#[test]
fn an_unknown_cost_is_never_zero_and_running_totals_count_once() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));
    let record = world.supervise(["--json", "fix it"]).succeeds().notes("cost unknown").json();
    assert!(record["usage"]["cost_usd"].is_null());

    claude.rescript(Script::claude().ends_with(json!({"total_cost_usd": 0.10})));
    world.supervise(["--new", "first step"]).succeeds().notes("$0.10");
    claude.rescript(Script::claude().ends_with(json!({"total_cost_usd": 0.25})));
    world.supervise(["second step"]).succeeds().notes("$0.15");

    assert_eq!(world.latest().record()["usage"]["cost_usd"], 0.25);
}
