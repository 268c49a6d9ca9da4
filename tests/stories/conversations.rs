//! Which conversation a message joins.

use serde_json::json;

use crate::support::*;

#[test]
fn a_message_continues_the_last_conversation_of_its_directory_and_agent() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));
    world.supervise(["first step"]).succeeds().omits("continuing");
    let task = world.latest();

    world.supervise(["mock", "say another agent"]).succeeds().omits("continuing");
    world.command(["another place"]).cwd(world.directory("elsewhere")).run().succeeds().omits("continuing");
    world.supervise(["second step"]).succeeds().notes(&format!("continuing {}", task.id()));

    assert_eq!(claude.last_launch().option("--resume"), Some(SESSION));
    assert_eq!(task.record()["prompts"], json!(["first step", "second step"]));
}

#[test]
fn new_bg_and_a_name_each_start_afresh() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));

    world.supervise(["first step"]).succeeds();
    world.supervise(["--new", "another subject"]).succeeds();
    world.supervise(["-n", "docs", "a third"]).succeeds();
    world.start(["a fourth"]).wait().succeeds();

    assert_eq!(world.records().len(), 4);
    assert!(claude.launches().iter().all(|launch| launch.option("--resume").is_none()));
}

#[test]
fn a_message_leaves_a_busy_conversation_alone() {
    let world = World::new();
    let busy = world.start(["mock", "sleep 600"]);
    busy.wait_for_session();

    world.supervise(["mock", "say hello"]).succeeds().prints("hello\n").omits("continuing");

    assert_eq!(busy.status(), "running");
}

#[test]
fn a_follow_up_keeps_the_model_until_another_is_named() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));

    world.supervise(["-m", "opus", "first step"]).succeeds();
    world.supervise(["second step"]).succeeds();
    world.supervise(["-m", "haiku", "third step"]).succeeds();

    let launches = claude.launches();
    assert!(launches.iter().map(|launch| launch.option("--model").unwrap()).eq(["opus", "opus", "haiku"]));
}

#[test]
fn a_name_is_never_taken_twice() {
    let world = World::new();
    world.supervise(["mock", "-n", "docs", "say one"]).succeeds();

    world.supervise(["mock", "-n", "docs", "say two"]).exits(1).notes("-r docs");

    assert_eq!(world.records().len(), 1);
}

/// The agent knows its sessions by directory, and a named one is resumed from elsewhere.
#[test]
fn a_named_conversation_resumes_in_its_own_directory_and_says_so() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));
    world.supervise(["-n", "docs", "first step"]).succeeds();

    let turn = world.command(["-r", "docs", "go on"]).cwd(world.directory("elsewhere")).run();

    turn.succeeds().notes(&format!("continuing docs in {}", world.project().display()));
    assert_eq!(claude.last_launch().cwd, world.project());
    assert_eq!(claude.last_launch().option("--resume"), Some(SESSION));
}

/// The agent's session is deleted between two turns.
#[test]
fn lost_context_is_reported_and_never_hidden() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));
    world.supervise(["-n", "docs", "first step"]).succeeds();

    let lost = json!({"is_error": true, "errors": ["No conversation found with session ID: session-1"]});
    claude.rescript(Script::new().ends_with(lost).exits(1));
    world.supervise(["-r", "docs", "go on"]).exits(1).notes("no longer has this conversation");

    claude.rescript(Script::claude().answers("Who are you?"));
    world.supervise(["-r", "docs", "go on"]).succeeds().notes("does not remember the earlier turns");
    assert_eq!(claude.last_launch().option("--resume"), None);
}

/// Asked to resume, the agent quietly begins another session.
#[test]
fn a_silent_fresh_start_is_reported() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));
    world.supervise(["first step"]).succeeds();

    claude.rescript(Script::new().ends_with(json!({"result": "Who are you?", "session_id": "another"})));

    world.supervise(["go on"]).succeeds().notes("began a new session");
}

#[test]
fn a_conversation_whose_directory_has_gone_says_so() {
    let world = World::new();
    let doomed = world.directory("doomed");
    world.command(["mock", "-n", "docs", "say one"]).cwd(&doomed).run().succeeds();
    std::fs::remove_dir(doomed).unwrap();

    world.supervise(["-r", "docs", "say two"]).exits(2).notes("doomed");
}

#[test]
fn the_shell_and_mcp_share_their_conversations() {
    let world = World::new();
    let mut mcp = world.mcp();
    mcp.call("agent_run_task", json!({"agent": "mock", "prompt": "say one", "name": "shared"}));

    world.supervise(["-r", "shared", "say two"]).succeeds().prints("two\n");
    let reply = mcp.call("agent_run_followup", json!({"task_id": "shared", "prompt": "say three"}));

    assert_eq!(reply["turns"], 3);
}

#[test]
fn a_client_that_falls_behind_reports_its_own_turn_and_not_the_next() {
    let world = World::new();
    let (first, second) = (world.gate(), world.gate());
    let script = Script::claude().says("Starting.").waits_at(&first).says("Halfway.").waits_at(&second);
    let claude = world.install("claude", script.says("Finishing.").answers("Mine."));
    let client = world.command(["-v", "first step"]).spawn();
    client.stderr.wait_for("Starting.");
    client.process.signal(Signal::STOP);
    let task = world.latest();
    first.open();
    task.wait_for_output("Halfway.");
    second.open();
    task.wait().succeeds();
    claude.rescript(Script::claude().says("Another's.").exits(1));
    task.follow_up("second step").exits(1);

    client.process.signal(Signal::CONT);

    client.finish().succeeds().prints("Mine.\n").notes("Finishing.").omits("Another's.");
}
