//! Actors that panic come back. Only a debug build can be told to make them panic.

use serde_json::json;

use crate::support::*;

#[track_caller]
fn crash(world: &World, actor: &str) {
    let restarts = || world.daemon_status()["restarts"][actor].as_u64().unwrap();
    let before = restarts();
    world.supervise(["daemon", "crash", actor]).succeeds();
    eventually("the actor is back", || restarts() > before);
}

#[test]
fn persistence_comes_back_with_no_acknowledged_write_lost() {
    let world = World::new();
    let gate = world.gate();
    world.install("claude", Script::claude().waits_at(&gate).answers("Done."));
    let under_way = world.start(["take your time"]);
    let clients: Vec<_> =
        (0..6).map(|_| world.command(["mock", "--new", "--json", "say hello"]).spawn()).collect();

    crash(&world, "persistence");
    gate.open();
    crash(&world, "persistence");

    let mut acknowledged: Vec<_> =
        clients.into_iter().map(|client| client.finish().succeeds().json()).collect();
    acknowledged.push(world.supervise(["wait", under_way.id(), "--json"]).succeeds().json());
    world.daemon().kill();
    let stored = world.records();
    assert!(acknowledged.iter().all(|record| stored.contains(record)), "{stored:#?}");
}

#[test]
fn the_budget_comes_back_with_no_spending_lost_or_repeated() {
    let world = World::new();
    world.configure("daily_budget_usd = 1");
    world.install("claude", Script::claude().ends_with(json!({"total_cost_usd": 0.75})));

    for _ in 0..2 {
        world.supervise(["--new", "work on"]).succeeds();
        crash(&world, "budget");
    }

    world.supervise(["--new", "work on"]).exits(1).notes("$1.50 spent of $1.00");
}

#[test]
fn audit_comes_back_with_no_event_lost_or_repeated() {
    let mut world = World::new();
    let log = world.path("audit.jsonl");
    world.set_env("SUPERVISE_AUDIT_LOG", &log);
    let gate = world.gate();
    world.install(
        "claude",
        Script::claude().runs("make", "built").waits_at(&gate).runs("test", "ok").answers("Done."),
    );
    let task = world.start(["take your time"]);

    crash(&world, "audit");
    gate.open();
    crash(&world, "audit");

    task.wait().succeeds();
    let log = std::fs::read_to_string(log).unwrap();
    let events: Vec<_> =
        log.lines().map(|line| line.parse::<serde_json::Value>().unwrap()["event"].take()).collect();
    assert_eq!(events, ["turn_start", "tool_use", "tool_result", "tool_use", "tool_result", "turn_end"]);
}

#[test]
fn the_registry_comes_back_with_its_tasks_and_its_turns_interrupted() {
    let world = World::new();
    let finished = world.supervise(["mock", "--json", "say hello"]).succeeds().json();
    let claude = world.install("claude", Script::claude().forks_every_kind_of_child().says("ready").hangs());
    let task = world.start(["work away"]);
    let waiter = world.command(["wait", task.id(), "-v"]).spawn();
    waiter.stderr.wait_for("ready");
    task.wait_for_session();
    let daemon = world.daemon();

    crash(&world, "registry");

    waiter.finish().exits(1).notes("interrupted");
    assert_eq!(world.survivors(), []);
    assert!(world.records().contains(&finished));
    claude.rescript(Script::claude().answers("Resumed."));
    task.follow_up("go on").succeeds().prints("Resumed.\n");
    assert_eq!(claude.last_launch().option("--resume"), Some(SESSION));
    assert_eq!(world.daemon(), daemon);
}

#[test]
fn the_daemon_stops_in_order_and_says_why_when_an_actor_fails_too_often() {
    for actor in ["persistence", "audit", "budget", "registry"] {
        let world = World::new();
        let daemon = world.command(["daemon", "run"]).spawn();
        eventually("it serves", || world.daemon_status()["live_tasks"] == 0);
        (0..5).for_each(|_| crash(&world, actor));
        let task = world.start(["mock", "count 1; sleep 600"]);
        task.wait_for_output("line 1");

        world.supervise(["daemon", "crash", actor]);

        let last_words = daemon.finish().exits(1).notes("failed too often").stderr;
        assert_has(last_words.to_lowercase(), actor);
        world.wait_until_nothing_survives();
        assert_eq!(task.status(), "interrupted");
        task.follow_up("say back").succeeds().prints("back\n");
    }
}
