//! Money is counted once, unknown is never zero, and caps hold.

use serde_json::json;

use crate::support::*;

fn costs(total: f64) -> Script {
    Script::claude().ends_with(json!({"result": "Finished.", "total_cost_usd": total}))
}

/// The agent stops between two model calls, and says what it has cost so far.
fn at_gate(script: Script, total: f64, output_tokens: u64) -> Script {
    let hook =
        json!({"type": "control_request", "request_id": "hook", "request": {"subtype": "hook_callback"}});
    let session = json!({"total_cost_usd": total, "model_usage": {"model": {"outputTokens": output_tokens}}});
    let usage = json!({"request_id": "usage-at-gate", "response": {"session": session}});
    script.sends(hook).awaits("usage-at-gate").sends(json!({"type": "control_response", "response": usage}))
}

/// One agent reports running totals of 0.10 and then 0.25, and another reports none.
#[test]
fn running_totals_are_not_summed_and_an_unreported_cost_is_unknown() {
    let world = World::new();
    let claude = world.install("claude", costs(0.10));
    world.supervise(["the first turn"]).succeeds().notes("$0.10");
    claude.rescript(costs(0.25));
    world.supervise(["the second turn"]).succeeds().notes("$0.15");
    assert_eq!(world.latest().record()["usage"]["cost_usd"], 0.25);

    claude.rescript(Script::claude().answers("Finished."));
    world.supervise(["--new", "a silent one"]).succeeds().notes("cost unknown");

    assert_eq!(world.latest().record()["usage"].get("cost_usd"), None);
    world.supervise(["tasks"]).shows(" ? ").shows("total cost ≥$0.25");
}

#[test]
fn a_run_is_stopped_mid_turn_at_its_budget_and_told_by_how_much_it_overshot() {
    let world = World::new();
    let under = at_gate(Script::claude(), 0.30, 400).awaits(r#""request_id":"hook""#);
    let claude = world.install("claude", at_gate(under, 0.62, 1100).works_until_interrupted());

    world
        .supervise(["--budget", "0.50", "work hard"])
        .exits(1)
        .notes("budget for this run")
        .notes("overshoot of $0.12");
    assert_eq!(claude.last_launch().option("--max-budget-usd"), Some("0.5"));

    world
        .supervise(["--new", "--max-tokens", "1000", "work hard"])
        .exits(1)
        .notes("token budget")
        .notes("overshoot of 100");
}

#[test]
fn a_tasks_cap_holds_over_all_its_turns() {
    let world = World::new();
    let (claude, mut mcp) = (world.install("claude", costs(0.75)), world.mcp());
    let id = mcp.call("agent_run_task", json!({"prompt": "one", "max_cost_usd": 1.0})).task_id();
    let again = json!({"task_id": id, "prompt": "again"});

    claude.rescript(
        Script::claude()
            .ends_with(json!({"subtype": "error_max_budget_usd", "is_error": true, "total_cost_usd": 1.25})),
    );
    assert_has(
        mcp.call("agent_run_followup", again.clone()).text,
        "$1.25 spent of $1.00, an overshoot of $0.25",
    );
    assert_eq!(claude.last_launch().option("--max-budget-usd"), Some("0.25"));

    mcp.is_refused("agent_run_followup", again, "budget for this task is used up");
    assert_eq!(claude.launches().len(), 2);
}

#[test]
fn the_days_spending_survives_a_killed_daemon_and_no_client_can_raise_its_cap() {
    let world = World::new();
    world.configure("daily_budget_usd = 1");
    let claude = world.install(
        "claude",
        at_gate(Script::claude(), 0.75, 1).awaits(r#""request_id":"hook""#).says("busy").hangs(),
    );
    world.start(["work hard"]).wait_for_output("busy");
    let daemon = world.daemon();
    daemon.kill();
    daemon.wait_for_exit();

    claude.rescript(costs(0.5));
    world.supervise(["--new", "work on"]).succeeds().notes("budget for today is used up");
    assert_eq!(claude.last_launch().option("--max-budget-usd"), Some("0.25"));

    let greedy = world.command(["--new", "work on"]).env("SUPERVISE_DAILY_BUDGET_USD", "100");
    greedy.run().exits(1).notes("$1.25 spent of $1.00");
    assert_eq!(claude.launches().len(), 2);
}

#[test]
fn a_queued_task_does_not_start_once_the_days_budget_is_spent() {
    let world = World::new();
    world.configure("daily_budget_usd = 1\nmax_concurrent = 1");
    let gate = world.gate();
    let claude =
        world.install("claude", Script::claude().waits_at(&gate).ends_with(json!({"total_cost_usd": 1})));
    world.start(["spend it all"]);
    let queued = world.start(["come too late"]);

    gate.open();

    queued.wait().exits(1).notes("budget for today is used up");
    assert_eq!(claude.launches().len(), 1);
}

/// The agent reports a limit that resets in three seconds.
fn hits_a_limit() -> (Script, jiff::Timestamp) {
    let resets_at = jiff::Timestamp::now().as_second() + 3;
    let info = json!({"status": "rejected", "rateLimitType": "five_hour", "resetsAt": resets_at});
    let script = Script::claude().sends(json!({"type": "rate_limit_event", "rate_limit_info": info}));
    let retry = json!({"type": "system", "subtype": "api_retry", "error_status": 429, "error": "rate_limit"});
    (script.sends(retry).works_until_interrupted(), jiff::Timestamp::from_second(resets_at).unwrap())
}

#[test]
fn a_usage_limit_fails_the_turn_at_once_with_its_name_and_reset_time() {
    let world = World::new();
    let (script, resets_at) = hits_a_limit();
    let claude = world.install("claude", script);

    world
        .supervise(["work hard"])
        .exits(1)
        .notes("five_hour")
        .notes(&resets_at.to_string())
        .notes("names another agent")
        .notes("--wait-for-limit");

    assert_eq!(claude.launches().len(), 1);
}

#[test]
fn a_turn_carries_on_after_a_usage_limit_if_it_was_asked_to() {
    let world = World::new();
    let (script, resets_at) = hits_a_limit();
    let claude = world.install("claude", script);
    let turn = world.command(["--wait-for-limit", "work hard"]).spawn();
    turn.stderr.wait_for("queued until a usage limit resets");

    claude.rescript(Script::claude().answers("Finished."));

    turn.finish().succeeds().prints("Finished.\n");
    assert!(jiff::Timestamp::now() >= resets_at);
    assert_eq!(claude.last_launch().option("--resume"), Some(SESSION));
    assert_has(claude.last_launch().prompt(), "work hard");
}
