//! What a task starts can be spared, but never beyond its cancel or the daemon's end.

use serde_json::json;

use crate::support::*;

fn starts_servers() -> Script {
    Script::claude().forks_every_kind_of_child().answers("The servers are up.")
}

#[test]
fn spared_processes_are_listed_through_later_turns_and_end_with_a_cancel() {
    let world = World::new();
    let claude = world.install("claude", starts_servers());
    world.supervise(["start the servers"]).succeeds().notes("--keep-running");

    world.supervise(["--keep-running", "start them again"]).succeeds().notes("kept running until");
    claude.rescript(Script::claude().forks(Child::InOwnSession).answers("One more.").hangs());
    world.supervise(["and one more"]).succeeds();

    let (task, kept) = (world.latest(), world.survivors());
    assert_eq!((kept.len(), task.status().as_str()), (4, "done"));
    world.supervise(["tasks"]).shows("keeps running").shows("--fake-child");
    kept[0].kill();
    eventually("the list is true again", || task.record()["kept_processes"].as_array().unwrap().len() == 3);

    task.cancel().shows("ended");

    assert_eq!(world.survivors(), []);
    world.supervise(["tasks"]).omits("keeps running");
}

#[test]
fn spared_processes_end_with_the_daemon() {
    let world = World::new();
    world.install("claude", starts_servers());
    let reply =
        world.mcp().call("agent_run_task", json!({"prompt": "start the servers", "keep_running": true}));
    assert_eq!(reply.fields["kept_processes"].as_array().unwrap().len(), 3);

    world.daemon().kill();

    world.wait_until_nothing_survives();
    world.supervise(["tasks"]).omits("keeps running");
}

#[test]
fn a_turn_that_is_cancelled_spares_nothing() {
    let world = World::new();
    world.install(
        "claude",
        Script::claude().forks_every_kind_of_child().says("ready").works_until_interrupted(),
    );
    let task = world.start(["--keep-running", "start the servers"]);
    task.wait_for_output("ready");

    task.cancel();

    assert_eq!(world.survivors(), []);
}
