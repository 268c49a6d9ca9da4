//! Handing a conversation to a person.

use crate::support::*;

#[test]
fn open_resumes_the_session_in_its_directory_and_no_second_agent_joins_meanwhile() {
    let world = World::new();
    let (gate, elsewhere) = (world.gate(), world.directory("elsewhere"));
    let claude = world.install("claude", Script::claude().answers("Done."));
    world.supervise(["-n", "docs", "write the docs"]).succeeds();
    claude.rescript(Script::new().prints("own interface").waits_at(&gate));

    let person = world.command(["open", "docs"]).cwd(&elsewhere).spawn();

    person.stdout.wait_for("own interface");
    assert_eq!(claude.last_launch().arguments, ["--resume", SESSION]);
    assert_eq!(claude.last_launch().cwd, world.project());
    world.supervise(["-r", "docs", "go on"]).exits(1).notes("is open in the agent's own interface");
    world.supervise(["undo", "docs"]).exits(1).notes("is open in the agent's own interface");
    gate.open();
    person.finish().succeeds();
}

#[test]
fn a_task_that_is_running_or_has_no_interface_cannot_be_opened() {
    let world = World::new();
    let task = world.start(["mock", "sleep 600"]);
    world.supervise(["open"]).exits(1).notes("in the middle of a turn");

    task.cancel();

    world.supervise(["open"]).exits(1).notes("no interface");
}
