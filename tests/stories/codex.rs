//! A fake `codex app-server` that retries, fails and changes under us.

use serde_json::{Value, json};

use crate::support::{Launch, Script, World, assert_has, assert_lacks, text};

const THREAD: &str = "thread-1";

fn greeted() -> Script {
    let greeted = Script::new().awaits(r#""initialize""#).replies(json!({"result": {}}));
    greeted.awaits("config/read").replies(json!({"result": {"config": {}}})).awaits("thread/")
}

/// Up to the start of its turn, in a sandbox of this type.
fn codex(sandbox: &str) -> Script {
    let thread = json!({"thread": {"id": THREAD}, "model": "fake-model", "sandbox": {"type": sandbox}});
    let script = greeted().replies(json!({"result": thread})).awaits("turn/start");
    script.sends(notice("turn/started", json!({"turn": {"id": "turn-1"}})))
}

fn notice(method: &str, mut params: Value) -> Value {
    (params["threadId"], params["turnId"]) = (json!(THREAD), json!("turn-1"));
    json!({"method": method, "params": params})
}

fn retrying(attempt: u32) -> Value {
    notice("error", json!({"error": {"message": format!("Reconnecting... {attempt}/5")}, "willRetry": true}))
}

fn answering(script: Script, answer: &str) -> Script {
    script
        .sends(notice("item/completed", json!({"item": {"type": "agentMessage", "id": "m", "text": answer}})))
        .sends(notice("turn/completed", json!({"turn": {"status": "completed"}})))
}

fn failing(script: Script, error: Value) -> Script {
    script.sends(notice("turn/completed", json!({"turn": {"status": "failed", "error": error}})))
}

fn params(launch: &Launch, method: &str) -> Value {
    let message = launch.messages().into_iter().find(|message| message["method"] == method);
    message.unwrap_or_else(|| panic!("no {method} in {}", launch.stdin))["params"].take()
}

#[test]
fn retries_are_warnings_and_unknown_events_are_kept() {
    let world = World::new();
    let script = codex("workspaceWrite").sends(retrying(1)).sends(retrying(2));
    world.install("codex", answering(script.sends(notice("thread/novelty", json!({}))), "Got there."));

    world.supervise(["x", "hello"]).succeeds().prints("Got there.\n").notes("1/5").notes("2/5");

    assert_eq!(world.latest().record()["warnings"].as_array().unwrap().len(), 2);
    world.supervise(["logs", "--raw"]).shows("thread/novelty");
}

#[test]
fn a_failed_turn_fails_with_its_reason_though_codex_exits_cleanly() {
    let world = World::new();
    let script = codex("workspaceWrite").sends(retrying(1));
    world.install("codex", failing(script, json!({"message": "the stream broke for good"})));

    let record = world.supervise(["x", "--json", "hello"]).exits(1).json();

    assert_eq!(record["status"], "failed");
    assert_has(text(&record["error"]), "the stream broke for good");
}

#[test]
fn a_usage_limit_is_named_with_its_reset_time() {
    let world = World::new();
    let limits = json!({"rateLimits": {
        "primary": {"usedPercent": 100, "resetsAt": 4_102_444_800_u64},
        "secondary": {"usedPercent": 40, "resetsAt": 4_202_444_800_u64},
    }});
    let script = codex("workspaceWrite").sends(notice("account/rateLimits/updated", limits));
    let error = json!({"message": "You've hit your usage limit.", "codexErrorInfo": "usageLimitExceeded"});
    world.install("codex", failing(script, error));

    world.supervise(["x", "hello"]).exits(1).notes("hit your usage limit").notes("2100-01-01T00:00:00Z");
}

#[test]
fn no_flag_is_passed_that_codex_could_drop() {
    let world = World::new();
    let fake = world.install("codex", answering(codex("workspaceWrite"), "Fine."));

    world.supervise(["x", "-m", "some-model", "-e", "high", "hello"]).succeeds();

    assert_eq!(fake.last_launch().arguments, ["app-server"]);
}

#[test]
fn a_rejected_argument_shows_the_complaint_and_the_version() {
    let world = World::new();
    let script = Script::new().complains("error: unrecognized subcommand 'app-server'").exits(2);
    world.install("codex", script.with_version("codex-cli 9.9.9"));

    world.supervise(["x", "hello"]).exits(1).notes("unrecognized subcommand").notes("codex-cli 9.9.9");
}

#[test]
fn a_changed_protocol_shows_the_complaint_and_the_version() {
    let world = World::new();
    let error = json!({"code": -32600, "message": "Invalid request: unknown variant `on-request`"});
    world.install("codex", greeted().replies(json!({"error": error})).with_version("codex-cli 9.9.9"));

    world.supervise(["x", "hello"]).exits(1).notes("unknown variant `on-request`").notes("codex-cli 9.9.9");
}

#[test]
fn read_access_is_asked_for_again_on_a_follow_up() {
    let world = World::new();
    let fake = world.install("codex", answering(codex("readOnly"), "Looked."));
    world.supervise(["x", "--access", "read", "look"]).succeeds();

    world.latest().follow_up("look again").succeeds().prints("Looked.\n");

    let launch = fake.last_launch();
    let resume = params(&launch, "thread/resume");
    assert_eq!(launch.arguments, ["app-server"]);
    assert_eq!([&resume["threadId"], &resume["approvalPolicy"]], [THREAD, "never"]);
    let profile = format!("permissions.{}", text(&resume["config"]["default_permissions"]));
    assert_eq!(resume["config"][profile]["filesystem"][":root"], "read");
}

#[test]
fn a_codex_that_ignores_read_access_gets_no_prompt() {
    let world = World::new();
    let fake = world.install("codex", codex("dangerFullAccess").with_version("codex-cli 9.9.9"));

    world.supervise(["x", "--access", "read", "look"]).exits(1).notes("read-only sandbox");

    assert_lacks(fake.last_launch().stdin, "turn/start");
}

#[test]
fn a_message_that_just_misses_the_turn_is_delivered_by_another_launch() {
    let world = World::new();
    let fake = world.install("codex", answering(codex("workspaceWrite").awaits("turn/steer"), "Too late."));
    let task = world.start(["x", "hello"]);
    task.wait_for_session();
    fake.rescript(answering(codex("workspaceWrite"), "Heard."));

    world.supervise(["send", task.id(), "one more thing"]).succeeds();

    task.wait().succeeds().prints("Heard.\n");
    assert_eq!(params(&fake.last_launch(), "turn/start")["input"][0]["text"], "one more thing");
}
