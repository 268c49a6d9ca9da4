//! Nothing is left running: after a cancel, a timeout, an answer or a lost keeper.

use serde_json::json;

use crate::support::*;

fn stubborn_family() -> Script {
    Script::claude().ignores_sigterm().forks_every_kind_of_child().says("ready").hangs()
}

/// The agent's children hold its stdout, and some have left its session.
#[test]
fn cancel_ends_a_stubborn_agent_and_everything_it_started_and_nothing_else() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().says("ready").works_until_interrupted());
    let bystander = world.start(["mind your own business"]);
    bystander.wait_for_output("ready");
    let untouched = world.survivors();
    claude.rescript(stubborn_family());
    let task = world.start(["make a mess"]);
    task.wait_for_output("ready");
    assert_eq!(world.survivors().len(), 5);

    task.cancel().shows("is canceled").notes("ended with the turn");

    assert_eq!(world.survivors(), untouched);
    assert_eq!(task.record()["ended_processes"].as_array().unwrap().len(), 3);
    assert_eq!(bystander.status(), "running");
}

#[test]
fn cancel_asks_the_agent_first_and_keeps_the_cost_that_it_then_reports() {
    let world = World::new();
    let last_words = json!({"is_error": true, "subtype": "error_during_execution", "total_cost_usd": 0.25});
    world.install("claude", Script::claude().says("ready").awaits("interrupt").ends_with(last_words));
    let task = world.start(["take your time"]);
    task.wait_for_output("ready");

    task.cancel();

    task.wait().exits(130).prints("").notes("canceled").notes("$0.25");
    task.cancel().shows("had already ended");
}

#[test]
fn what_a_finished_turn_left_running_is_ended_and_named() {
    let world = World::new();
    world.install("claude", Script::claude().forks_every_kind_of_child().answers("The server is up."));

    world.supervise(["start a server"]).succeeds().prints("The server is up.\n").notes("--fake-child");

    assert_eq!(world.survivors(), []);
}

/// The agent prints a successful result, and then never exits.
#[test]
fn an_agent_that_lingers_after_its_answer_is_done_and_reaped() {
    let world = World::new();
    world.install("claude", Script::claude().answers("Finished.").hangs());

    world.supervise(["do it now"]).succeeds().prints("Finished.\n");

    assert_eq!(world.survivors(), []);
}

/// The agent goes silent after a tool's result.
#[test]
fn a_silent_turn_is_shown_as_stalled_until_it_speaks_again() {
    let world = World::new();
    let gate = world.gate();
    let script = Script::claude().runs("make", "ok").waits_at(&gate).says("awake").works_until_interrupted();
    let claude = world.install("claude", script);
    let turn = world.command(["build it all"]).env("SUPERVISE_STALL_SECONDS", "1").spawn();

    turn.stderr.wait_for("is stalled");
    eventually("the agent is in its silence", || world.latest().transcript().contains("↳ ok"));
    eventually("the listing says so", || world.supervise(["tasks"]).stdout.contains("stalled"));
    assert!(claude.last_launch().process().is_alive());

    gate.open();
    turn.stderr.wait_for("is running");
}

/// The agent goes silent after a tool's result, and stays so.
#[test]
fn a_turn_is_ended_at_its_time_limit_and_can_be_resumed() {
    let world = World::new();
    let script = Script::claude().forks_every_kind_of_child().runs("make", "ok").works_until_interrupted();
    let claude = world.install("claude", script);

    let turn = world.command(["build it all"]).env("SUPERVISE_TASK_TIMEOUT_SECONDS", "2").run();

    turn.exits(1).notes("timed out after 2");
    assert_eq!(world.survivors(), []);
    assert_eq!(world.latest().status(), "failed");
    claude.rescript(Script::claude().answers("Built."));
    world.latest().follow_up("go on").succeeds().prints("Built.\n");
    assert_eq!(claude.last_launch().option("--resume"), Some(SESSION));
}

#[test]
fn a_killed_agent_fails_its_turn_with_the_cause() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().forks_every_kind_of_child().says("ready").hangs());
    let task = world.start(["work away"]);
    task.wait_for_output("ready");

    claude.last_launch().process().kill();

    task.wait().exits(1).notes("killed by signal 9");
    assert_eq!(world.survivors(), []);
}

/// A background agent and its keeper are both killed, while a client waits.
#[test]
fn a_dead_worker_is_never_shown_as_running_and_takes_a_follow_up() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().says("ready").hangs());
    let task = world.start(["work away"]);
    let waiter = world.command(["wait", task.id(), "-v"]).spawn();
    waiter.stderr.wait_for("ready");

    let (keeper, agent) = (claude.last_launch().keeper(), claude.last_launch().process());
    keeper.kill();
    agent.kill();

    waiter.finish().exits(1).notes("keeper of claude was killed");
    assert_eq!(task.status(), "failed");
    claude.rescript(Script::claude().answers("Back."));
    task.follow_up("go on").succeeds().prints("Back.\n");
}

#[test]
fn the_daemon_ends_what_a_killed_or_frozen_keeper_held_and_spares_other_tasks() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().says("ready").works_until_interrupted());
    let bystander = world.start(["mind your own business"]);
    bystander.wait_for_output("ready");
    let untouched = world.survivors();
    claude.rescript(stubborn_family());

    for signal in [Signal::KILL, Signal::STOP] {
        let task = world.start(["make a mess"]);
        task.wait_for_output("ready");
        let keeper = claude.last_launch().keeper();

        keeper.signal(signal);

        task.wait().exits(1).notes("killed or frozen");
        assert!(!keeper.is_alive());
        assert_eq!(world.survivors(), untouched);
    }
    assert_eq!(bystander.status(), "running");
}

#[test]
fn keepers_end_everything_when_the_daemon_is_killed() {
    let world = World::new();
    world.install("claude", stubborn_family());
    let task = world.start(["make a mess"]);
    task.wait_for_output("ready");

    world.daemon().kill();

    world.wait_until_nothing_survives();
    assert_eq!(task.status(), "interrupted");
}

#[test]
fn the_next_daemon_sweeps_up_when_a_daemon_and_its_keeper_die_together() {
    let world = World::new();
    let family = Script::claude().ignores_sigterm().forks(Child::Plain).forks(Child::InOwnSession);
    let claude = world.install("claude", family.says("ready").hangs());
    let task = world.start(["make a mess"]);
    task.wait_for_output("ready");
    let (daemon, keeper) = (world.daemon(), claude.last_launch().keeper());

    // Frozen first, so that it cannot act on the keeper's death.
    daemon.signal(Signal::STOP);
    keeper.kill();
    daemon.kill();
    assert_eq!(world.survivors().len(), 3);
    world.supervise(["mock", "say hello"]).succeeds();

    world.wait_until_nothing_survives();
    assert_eq!(task.status(), "interrupted");
}

#[test]
fn ctrl_c_cancels_the_turn() {
    let world = World::new();
    world.install(
        "claude",
        Script::claude().forks(Child::InOwnSession).says("ready").works_until_interrupted(),
    );
    let mut terminal = world.command(["work away"]).in_terminal();
    terminal.wait_for("ready");

    terminal.presses_ctrl_c();

    assert_has(terminal.exits(130), "canceled");
    assert_eq!(world.survivors(), []);
}

#[test]
fn sigterm_cancels_the_turn() {
    let world = World::new();
    world.install("claude", Script::claude().says("ready").works_until_interrupted());
    let turn = world.command(["-v", "work away"]).spawn();
    turn.stderr.wait_for("ready");

    turn.process.signal(Signal::TERM);

    turn.finish().exits(130);
    assert_eq!(world.latest().status(), "canceled");
    assert_eq!(world.survivors(), []);
}

#[test]
fn cancelling_a_run_call_cancels_its_turn() {
    let world = World::new();
    world.install("claude", Script::claude().says("ready").works_until_interrupted());
    let mut mcp = world.mcp();
    let call = mcp.begin("agent_run_task", json!({"prompt": "work away"}));
    mcp.wait_for_progress(call, "ready");

    mcp.cancel(call);

    world.latest().wait().exits(130);
    assert_eq!(world.survivors(), []);
}

#[test]
fn a_run_call_that_is_cancelled_in_the_same_breath_leaves_nothing_running() {
    let world = World::new();
    let mut mcp = world.mcp();
    // Frozen, so that it reads the call and its cancellation together.
    mcp.server.process.signal(Signal::STOP);

    let call = mcp.begin("agent_run_task", json!({"agent": "mock", "prompt": "sleep 600"}));
    mcp.cancel(call);
    mcp.server.process.signal(Signal::CONT);

    eventually("the task is listed", || !world.records().is_empty());
    world.latest().wait().exits(130);
    assert_eq!(world.survivors(), []);
}

#[test]
fn a_flood_of_output_does_not_hold_off_a_cancel() {
    let world = World::new();
    let flood = (0..2000).fold(Script::claude().says("ready"), |script, _| script.emits("filler\n", 10_000));
    world.install("claude", flood.hangs());
    let task = world.start(["print a lot"]);
    task.wait_for_session();

    task.cancel().shows("is canceled");

    assert_eq!(world.survivors(), []);
}
