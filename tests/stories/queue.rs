//! Tasks past `max_concurrent` wait their turn.

use serde_json::json;

use crate::support::*;

#[test]
fn tasks_past_the_limit_queue_and_start_in_order() {
    let world = World::new();
    world.configure("max_concurrent = 1");
    let gate = world.gate();
    let claude = world.install("claude", Script::claude().waits_at(&gate).answers("Done."));
    let (first, second) = (world.start(["job 1"]), world.start(["job 2"]));
    let third = world.mcp().call("agent_start_task", json!({"prompt": "job 3"}));
    let fourth = world.command(["--new", "job 4"]).spawn();

    fourth.stderr.wait_for("is queued");
    assert_eq!([first.status(), second.status()], ["running", "queued"]);
    assert_has(third.text, "queued");
    gate.open();

    fourth.finish().succeeds().prints("Done.\n");
    let prompts: Vec<_> = claude.launches().iter().map(Launch::prompt).collect();
    assert_eq!(prompts, ["job 1", "job 2", "job 3", "job 4"]);
}

#[test]
fn a_cancelled_task_leaves_the_queue_unstarted_and_frees_its_slot() {
    let world = World::new();
    world.configure("max_concurrent = 1");
    let claude = world.install("claude", Script::claude().answers("Done."));
    let blocker = world.start(["mock", "sleep 600"]);
    let (unwanted, wanted) = (world.start(["job 1"]), world.start(["job 2"]));

    unwanted.cancel().shows("is canceled");
    assert_eq!(wanted.status(), "queued");
    blocker.cancel();

    wanted.wait().succeeds();
    assert_eq!(claude.launches().iter().map(Launch::prompt).collect::<Vec<_>>(), ["job 2"]);
}

#[test]
fn a_client_can_tighten_the_limit_for_its_own_tasks_and_never_loosen_it() {
    let world = World::new();
    world.configure("max_concurrent = 2");
    let start = |limit| {
        world.start_with(world.command(["mock", "sleep 600"]).env("SUPERVISE_MAX_CONCURRENT", limit)).status()
    };

    let statuses = ["1", "1", "2", "5", "0"].map(start);

    assert_eq!(statuses, ["running", "queued", "running", "queued", "queued"]);
}
