use serde_json::json;

use super::*;

#[test]
fn only_the_tasks_own_files_are_undone() {
    let world = World::new();
    let gate = world.gate();
    let script =
        Script::claude().says("Thinking.").waits_at(&gate).sends(json!({"type": "assistant", "message":
        {"content": [{"type": "tool_use", "name": "Write", "input": {"file_path": "foo"}}]}}));
    let claude = world.install("claude", script.writes("foo", "A").answers("Done."));
    let a = world.start(["claude", "edit foo"]);
    a.wait_for_output("Thinking.");
    claude.last_launch();

    sh(&world, "echo mine > notes.md");
    world.supervise(["mock", "write bar B"]).succeeds();
    world.supervise(["undo"]).exits(1).notes(&format!("{} is still writing", a.id()));
    gate.open();
    a.wait().succeeds().notes("changed: foo").notes("by someone else: bar, notes.md");

    world.supervise(["undo", a.id()]).succeeds().shows("left alone, as someone else's: bar, notes.md");
    assert_eq!(sh(&world, "echo *"), "bar notes.md\n");
    world.supervise(["undo", a.id(), "notes.md", "--force"]).succeeds();
    assert_eq!(sh(&world, "echo *"), "bar\n");
}

#[test]
fn a_file_that_another_turn_reported_is_left_even_while_a_command_runs() {
    let world = World::new();
    let a = world.start(["mock", "--access", "full", &step(&world, "echo A > foo; exec sleep 600")]);
    a.wait_for_output("script-");
    world.supervise(["mock", "--new", "write bar B"]).succeeds();
    sh(&world, "timeout 60 sh -c 'until [ -s foo ]; do :; done'");
    a.cancel();

    assert_eq!(a.record()["changed_files"], json!(["foo"]));
    world.supervise(["undo", a.id()]).succeeds();
    assert_eq!(sh(&world, "echo *"), "bar\n");
}

#[test]
fn a_turn_that_lost_its_daemon_is_undone_without_what_came_after() {
    let world = World::new();
    let task = world.start(["mock", "write foo A; say Written.; sleep 600"]);
    task.wait_for_output("Written.");
    world.daemon().kill();
    world.wait_until_nothing_survives();
    assert_eq!(task.status(), "interrupted");
    // The file system's clock lags the real one by up to a tick.
    let ended_at = text(&task.record()["ended_at"]).to_owned();
    sh(
        &world,
        &format!(
            "until [ -n \"$(find . -name notes.md -newerct {ended_at})\" ]; do echo mine > notes.md; done"
        ),
    );

    world.supervise(["diff"]).succeeds().shows("+A").omits("+mine");
    world.supervise(["undo"]).succeeds().shows("left alone, as someone else's: notes.md");

    assert_eq!(sh(&world, "echo *"), "notes.md\n");
    assert_eq!(task.record()["changed_files"], json!(["foo"]));
}

#[test]
fn a_merge_is_refused_while_a_turn_is_writing_at_home() {
    let world = with_poem();
    sh(
        &world,
        "git init -q; echo .env | tee .gitignore > .worktreeinclude; git add .; git commit -qm start; echo KEY=1 > .env",
    );
    world.supervise(["mock", "--isolate", "-n", "apart", "write a A; write .env KEY=2"]).succeeds();
    world.supervise(["diff", "apart"]).succeeds().shows("+A").omits("KEY=");
    let writer = world.start(["mock", "say Started.; sleep 600"]);
    writer.wait_for_output("Started.");

    world.supervise(["merge", "apart"]).exits(1).notes("is still writing");
}
