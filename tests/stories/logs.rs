//! Reading and following transcripts from a shell.

use crate::support::*;

#[test]
fn logs_shows_as_many_earlier_lines_as_asked_for() {
    let world = World::new();
    world.supervise(["mock", "count 300; say end"]).succeeds();
    let logs = |options: &[&str]| world.supervise([&["logs"], options].concat()).succeeds();

    logs(&[]).shows("line 300\n").omits("line 100\n");
    logs(&["-n", "-1"]).shows("> count 300").shows("line 1\n");
    logs(&["-n", "1"]).prints("✓ end\n");
    logs(&["-n", "0"]).prints("");
    logs(&["--raw"]).shows(r#""type":"result""#).omits("✓");
}

#[test]
fn logs_follows_a_running_task_to_the_end_of_its_turn() {
    let world = World::new();
    let gate = world.gate();
    world.install("claude", Script::claude().says("before").waits_at(&gate).says("after").answers("Done."));
    let task = world.start(["take your time"]);
    let follower = world.command(["log", task.id()]).spawn();
    follower.stdout.wait_for("before");

    world.supervise(["logs", "--no-follow"]).succeeds().prints("> take your time\nbefore\n");
    gate.open();

    follower.finish().succeeds().prints("> take your time\nbefore\nafter\n✓ Done.\n");
}

#[test]
fn no_follow_tells_a_script_that_the_task_failed() {
    let world = World::new();
    world.supervise(["mock", "fail"]).exits(1);

    world.supervise(["logs", "--no-follow"]).exits(1).shows("✗ the mock agent failed");
}

#[test]
fn follow_goes_on_into_later_turns() {
    let world = World::new();
    world.supervise(["mock", "say one"]).succeeds();
    let follower = world.command(["logs", "-f"]).spawn();
    follower.stdout.wait_for("✓ one");

    world.supervise(["mock", "say two"]).succeeds();

    follower.stdout.wait_for("✓ two\n");
    assert_eq!(follower.stdout.so_far(), world.latest().transcript());
}

#[test]
fn all_follows_every_running_task_and_later_ones_with_their_tags() {
    let world = World::new();
    world.supervise(["mock", "say finished"]).succeeds();
    let running = world.start(["mock", "count 1; sleep 600"]);
    let follower = world.command(["logs", "--all"]).spawn();
    follower.stdout.wait_for("[task-2] line 1");
    world.supervise(["logs", "--all", "--no-follow"]).succeeds().shows("[task-2] line 1").omits("finished");

    world.supervise(["mock", "--new", "say later"]).succeeds();
    world.supervise(["-r", "task-3", "say again"]).succeeds();
    running.cancel();

    for line in ["[task-3] ✓ later", "[task-3] ✓ again", "[task-2] ✗ canceled"] {
        follower.stdout.wait_for(line);
        assert_eq!(follower.stdout.so_far().matches(line).count(), 1);
    }
    assert_lacks(follower.stdout.so_far(), "finished");
}

#[test]
fn agent_narrows_the_choice_of_task() {
    let world = World::new();
    world.install("claude", Script::claude().answers("From Claude."));
    world.supervise(["say something"]).succeeds();
    world.supervise(["mock", "say from the mock"]).succeeds();

    world.supervise(["logs", "--agent", "claude"]).succeeds().shows("From Claude.");
    world.supervise(["logs", "latest", "--agent", "claude"]).succeeds().shows("From Claude.");
}

#[test]
fn a_frozen_reader_delays_nobody_and_loses_nothing() {
    let world = World::new();
    let gate = world.gate();
    let line = format!("{}\n", "x".repeat(99));
    let script = Script::claude().says("ready").waits_at(&gate).emits(line.clone(), 60_000).answers("Done.");
    world.install("claude", script);
    let task = world.start(["print a lot"]);
    let reader = world.command(["logs", task.id()]).spawn();
    reader.stdout.wait_for("ready");
    reader.process.signal(Signal::STOP);

    gate.open();
    task.wait().succeeds();

    reader.process.signal(Signal::CONT);
    reader.finish().succeeds().prints(&format!("> print a lot\nready\n{}✓ Done.\n", line.repeat(60_000)));
}
