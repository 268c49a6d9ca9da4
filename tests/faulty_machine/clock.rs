//! The daemon's time of day comes from libfaketime, which leaves its monotonic clock alone.

use std::fs;

use crate::support::*;

fn set_clock(world: &World, offset: &str) {
    fs::write(world.path("draft"), offset).unwrap();
    fs::rename(world.path("draft"), world.path("clock")).unwrap();
}

fn daemon(world: &World) -> Running {
    set_clock(world, "+0");
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(fs::exists(&library).unwrap(), "install Debian's libfaketime");
    let daemon = world.command(["daemon", "run"]).env("LD_PRELOAD", library);
    let daemon = daemon.env("FAKETIME_TIMESTAMP_FILE", world.path("clock")).env("FAKETIME_NO_CACHE", "1");
    let daemon = daemon.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("NO_FAKE_STAT", "1").spawn();
    eventually("it serves", || world.daemon_status()["live_tasks"] == 0);
    daemon
}

#[test]
fn a_jump_during_a_turn_times_nothing_out_and_its_changes_are_still_its_own() {
    for (offset, has_ended_later) in [("+400d", true), ("-400d", false)] {
        let world = World::new();
        world.configure("task_timeout_seconds = 600");
        let (_daemon, gate) = (daemon(&world), world.gate());
        fs::write(world.project().join("note"), "mine").unwrap();
        let script = Script::claude().says("ready").waits_at(&gate).edits("note", "new");
        world.install("claude", script.answers("Done."));
        let task = world.start(["take your time"]);
        task.wait_for_output("ready");

        set_clock(&world, offset);
        gate.open();

        task.wait().succeeds().prints("Done.\n");
        let record = task.record();
        assert_eq!(text(&record["ended_at"])[..4] > text(&record["started_at"])[..4], has_ended_later);
        world.supervise(["undo"]).succeeds();
        assert_eq!(fs::read_to_string(world.project().join("note")).unwrap(), "mine");
    }
}

#[test]
fn the_latest_task_is_the_latest_and_is_kept_though_the_clock_went_back() {
    let world = World::new();
    world.configure("max_tasks = 2");
    let _daemon = daemon(&world);

    for (offset, word) in [("+0", "first"), ("-10d", "second"), ("-20d", "third")] {
        set_clock(&world, offset);
        world.supervise(["mock", "--new", &format!("say {word}")]).succeeds();
        world.supervise(["logs", "latest"]).succeeds().shows(word);
    }

    world.supervise(["tasks"]).succeeds().shows("third").shows("second").omits("first");
}
