//! A terminal's end is told truly, and leaves nothing.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn world_with_a_stubborn_program() -> (World, FakeAgent) {
    let world = World::new();
    let program = world.install(
        "stubborn",
        Script::new().ignores_sigterm().forks_every_kind_of_child().prints("ready").hangs(),
    );
    (world, program)
}

fn stubborn(program: &FakeAgent) -> Value {
    json!({"command": format!("exec {}", program.program.display()), "waitFor": "ready"})
}

#[test]
fn a_death_by_signal_is_reported_as_one() {
    let world = World::new();
    let mut mcp = world.mcp();

    Session::spawn(&mut mcp, "kill -9 $$").has("alive", false).has("exitCode", Value::Null).has("signal", 9);
}

#[test]
fn close_tells_how_a_program_that_was_still_running_ended() {
    let world = World::new();
    let mut mcp = world.mcp();

    for (command, code, signal) in [
        ("trap 'echo bye; exit 7' TERM; echo ready; read line", json!(7), Value::Null),
        ("trap 'exit 7' TERM; /bin/sh -c 'echo ready; exec /bin/sleep 600'; :", json!(7), Value::Null),
        ("trap '' HUP; echo ready; read line", Value::Null, json!(15)),
        ("trap '' HUP TERM; echo ready; read line", Value::Null, json!(9)),
    ] {
        let mut session = Session::spawn_with(&mut mcp, json!({"command": command, "waitFor": "ready"}));
        session.call("close", json!({})).has("exitCode", code).has("signal", signal);
    }
}

#[test]
fn close_ends_all_that_the_terminal_started_and_removes_its_files() {
    let (world, program) = world_with_a_stubborn_program();
    let mut mcp = world.mcp();
    let mut session = Session::spawn_with(&mut mcp, stubborn(&program));
    assert_eq!(world.survivors().len(), 4);

    session.call("close", json!({})).has("closed", true).has("finalScreen", "ready").has("signal", 1);

    assert_eq!(world.survivors(), []);
    assert_eq!(mcp.call("list_sessions", json!({})).fields["count"], 0);
    eventually("only the counter is left", || {
        fs::read_dir(world.state().join("terminals")).unwrap().count() == 1
    });
}

#[test]
fn a_terminal_ends_with_its_connection_unless_it_is_kept() {
    let (world, program) = world_with_a_stubborn_program();
    let mut mcp = world.mcp();
    Session::spawn_with(&mut mcp, stubborn(&program));
    mcp.disconnect();
    world.wait_until_nothing_survives();

    let mut mcp = world.mcp();
    Session::spawn_with(&mut mcp, json!({"command": "read name; echo hello $name", "keep": true}));
    mcp.disconnect();

    world.supervise(["term", "send", "s2", "again"]).succeeds().shows("hello again");
}

#[test]
fn a_killed_daemon_leaves_nothing_and_an_old_id_never_reaches_a_new_terminal() {
    let (world, program) = world_with_a_stubborn_program();
    let mut mcp = world.mcp();
    Session::spawn_with(&mut mcp, stubborn(&program));

    world.daemon().kill();

    world.wait_until_nothing_survives();
    world.supervise(["term", "spawn", "read x"]).succeeds().prints("s2\n");
    mcp.is_refused(
        "send_input",
        json!({"sessionId": "s1", "text": "meant for the first"}),
        "the open ones are s2",
    );
}

#[test]
fn a_killed_keeper_leaves_nothing() {
    let (world, program) = world_with_a_stubborn_program();
    let mut mcp = world.mcp();
    let mut session = Session::spawn_with(&mut mcp, stubborn(&program));

    program.last_launch().keeper().kill();

    assert_has(text(&session.waits_for_exit().last["hint"]), "keeper was killed");
    assert_eq!(world.survivors(), []);
}

#[test]
fn close_does_not_wait_for_output_that_takes_minutes_to_draw() {
    let world = World::new();
    let mut mcp = world.mcp();
    let command = r#"PATH=/usr/bin:/bin; exec yes "$(printf 'x\033[2J')""#;

    Session::spawn_with(&mut mcp, json!({"command": command, "cols": 1000, "rows": 1000, "waitFor": "x"}))
        .call("close", json!({}))
        .has("closed", true);
}
