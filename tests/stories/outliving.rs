//! Nothing is lost: work outlives its client, and its record outlives the daemon.

use serde_json::json;

use crate::support::*;

fn counts(script: Script, numbers: std::ops::Range<u32>) -> Script {
    numbers.fold(script, |script, number| script.says(&format!("line {number}")))
}

fn numbers_in(transcript: &str) -> Vec<u32> {
    transcript.lines().filter_map(|line| line.strip_prefix("line ")?.parse().ok()).collect()
}

/// The client that started the task, and the daemon with it, loses its whole process group.
#[test]
fn a_task_outlives_the_process_group_that_started_it() {
    let world = World::new();
    let gate = world.gate();
    world.install("claude", Script::claude().says("ready").waits_at(&gate).answers("Done."));
    let script = "supervise --bg 'take your time' < /dev/null; read never";
    let shell = world.program("/bin/sh", ["-c", script]).open_stdin().spawn();
    shell.stdout.wait_for("task-1");

    let group = rustix::process::Pid::from_raw(shell.process.pid as i32).unwrap();
    rustix::process::kill_process_group(group, Signal::KILL).unwrap();

    // This also shows that nothing else holds the shell's pipes open.
    assert_eq!(shell.finish().code, None);
    gate.open();
    world.supervise(["wait"]).succeeds().prints("Done.\n");
}

#[test]
fn a_turn_outlives_a_shell_client_that_is_killed() {
    let world = World::new();
    let gate = world.gate();
    world.install("claude", Script::claude().says("ready").waits_at(&gate).answers("Done."));
    let client = world.command(["-v", "take your time"]).spawn();
    client.stderr.wait_for("ready");

    client.process.kill();

    gate.open();
    world.supervise(["wait"]).succeeds().prints("Done.\n");
}

/// The agent streams numbered lines while `supervise mcp` is killed and another is started.
#[test]
fn no_line_is_lost_when_the_mcp_server_is_killed() {
    let world = World::new();
    let gate = world.gate();
    let script = counts(counts(Script::claude(), 0..100).waits_at(&gate), 100..200).answers("Done.");
    world.install("claude", script);
    let mut first = world.mcp();
    let call = first.begin("agent_run_task", json!({"prompt": "count"}));
    first.wait_for_progress(call, "line 99");

    first.server.process.kill();
    gate.open();

    let mut second = world.mcp();
    assert_eq!(second.call("agent_watch", json!({"task_id": "latest"}))["text"], "Done.");
    let output = second.call("agent_get_output", json!({"task_id": "latest"}));
    assert_eq!(numbers_in(text(&output["text"])), Vec::from_iter(0..200));
}

#[test]
fn a_disconnect_during_a_run_call_cancels_nothing() {
    let world = World::new();
    let gate = world.gate();
    world.install("claude", Script::claude().says("ready").waits_at(&gate).answers("Done."));
    let mut mcp = world.mcp();
    let call = mcp.begin("agent_run_task", json!({"prompt": "take your time"}));
    mcp.wait_for_progress(call, "ready");

    mcp.disconnect().succeeds();

    assert_eq!(world.latest().status(), "running");
    gate.open();
    world.latest().wait().succeeds().prints("Done.\n");
}

/// The agent streams numbered lines, another task is queued, and the daemon is killed.
#[test]
fn turns_read_interrupted_after_the_daemon_is_killed_and_a_follow_up_resumes_them() {
    let mut world = World::new();
    world.set_env("SUPERVISE_MAX_CONCURRENT", "1");
    let claude = world.install("claude", counts(Script::claude(), 0..100).hangs());
    let (running, queued) = (world.start(["count up"]), world.start(["wait in line"]));
    let waiter = world.command(["wait", running.id(), "-v"]).spawn();
    waiter.stderr.wait_for("line 99");
    running.wait_for_session();

    world.daemon().kill();

    waiter.finish().exits(1).notes("interrupted");
    world.wait_until_nothing_survives();
    assert_eq!([running.status(), queued.status()], ["interrupted", "interrupted"]);
    assert_eq!(numbers_in(&running.transcript()), Vec::from_iter(0..100));

    claude.rescript(Script::claude().answers("Resumed."));
    running.follow_up("go on").succeeds().prints("Resumed.\n");
    assert_eq!(claude.last_launch().option("--resume"), Some(SESSION));
    assert_eq!(claude.launches().len(), 2, "no turn is run again unasked");
}

#[test]
fn an_mcp_server_outlives_the_daemon() {
    let world = World::new();
    let mut mcp = world.mcp();
    let call = mcp.begin("agent_run_task", json!({"agent": "mock", "prompt": "count 1; sleep 600"}));
    mcp.wait_for_progress(call, "line 1");

    world.daemon().kill();

    assert_has(mcp.reply(call).text, "interrupted");
    assert_eq!(mcp.call("agent_task_status", json!({"task_id": "latest"}))["status"], "interrupted");
    let resumed = mcp.call("agent_run_followup", json!({"task_id": "latest", "prompt": "say back"}));
    assert_eq!(resumed["result"], "back");
}

#[test]
fn tasks_and_logs_are_read_without_starting_a_daemon() {
    let world = World::new();
    world.supervise(["mock", "say hello"]).succeeds();
    let before = world.records();
    world.daemon().kill();

    assert_eq!(world.records(), before);
    world.supervise(["logs", "latest"]).succeeds().shows("✓ hello");

    assert_eq!(world.daemon_status()["running"], false);
}

#[test]
fn a_damaged_record_is_named_and_costs_no_other_task() {
    let world = World::new();
    world.supervise(["mock", "--new", "say one"]).succeeds();
    world.supervise(["mock", "--new", "say two"]).succeeds();
    let damaged = world.latest();
    world.supervise(["daemon", "stop"]).succeeds();
    std::fs::write(world.state().join(format!("tasks/{}.json", damaged.id())), "{\"format\": 1, \"ta")
        .unwrap();

    world.supervise(["mock", "--new", "say three"]).succeeds().notes("task-3-");

    world.supervise(["tasks"]).succeeds().shows("say one").shows("say three").notes(damaged.id());
}
