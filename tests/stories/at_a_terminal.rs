//! What a person sees in a terminal.

use crate::support::*;

const CLEAR_LINE: &str = "\x1b[K";

#[test]
fn a_live_line_shows_the_activity_and_gives_way_to_the_answer_and_footer() {
    let world = World::new();
    let gate = world.gate();
    world.install("claude", Script::claude().says("Reading the parser").waits_at(&gate).answers("Fixed."));
    let terminal = world.command(["fix it"]).in_terminal();

    terminal.wait_for("Reading the parser");
    gate.open();

    let drawn = terminal.exits(0);
    let (live, lasting) = drawn.rsplit_once(CLEAR_LINE).unwrap();
    assert_has(live, "claude · ");
    assert_lacks(live, "\n");
    assert!(lasting.starts_with("Fixed.\r\n"), "{lasting:?}");
    assert_has(lasting, "cost unknown");
}

#[test]
fn colour_goes_with_no_color_and_the_live_line_with_a_dumb_terminal() {
    let world = World::new();
    let escapes = |command: Command| command.in_terminal().exits(0).replace(CLEAR_LINE, "").contains('\x1b');

    for words in [&["mock", "-v", "say hello"][..], &["tasks"], &["logs", "latest"], &["agents"]] {
        let command = || world.command(words.iter().copied());
        assert!(escapes(command()), "{words:?}");
        assert!(!escapes(command().env("NO_COLOR", "1")), "{words:?}");
        assert!(!escapes(command().arg("--no-color")), "{words:?}");
    }
    assert_lacks(world.command(["mock", "say hello"]).env("TERM", "dumb").in_terminal().exits(0), "\x1b");
}

#[test]
fn an_agent_cannot_drive_the_terminal_but_a_pipe_gets_its_exact_words() {
    let world = World::new();
    let retitle = "\x1b]0;a new title\x07";
    world.install("claude", Script::claude().says(retitle).runs(retitle, retitle).answers(retitle));

    for words in [&["fix it"][..], &["-v", "fix it"], &["logs", "latest"]] {
        assert_lacks(world.command(words.iter().copied()).in_terminal().exits(0), "\x1b]");
    }
    world.supervise(["wait"]).prints(&format!("{retitle}\n"));
}

#[test]
fn the_picker_asks_which_task_to_show() {
    let world = World::new();
    assert_has(world.command(["logs"]).in_terminal().exits(1), "no tasks yet");
    world.supervise(["mock", "--new", "say older"]).succeeds();
    world.supervise(["mock", "--new", "say newer"]).succeeds();

    for (keys, exit, shown) in [("2\n", 0, "✓ older"), ("\n", 0, "✓ newer"), ("9\n", 2, "no row 9")] {
        let mut terminal = world.command(["logs"]).in_terminal();
        terminal.wait_for("Which task?");
        terminal.types(keys);
        assert_has(terminal.exits(exit), shown);
    }
}

#[test]
fn ctrl_c_on_a_viewer_leaves_the_task_running() {
    let world = World::new();
    let task = world.start(["mock", "count 1; sleep 600"]);

    for verb in ["logs", "wait"] {
        let mut terminal = world.command([verb, task.id()]).in_terminal();
        terminal.wait_for("line 1");
        terminal.presses_ctrl_c();
        terminal.process.wait_for_exit();
    }

    assert_eq!(task.status(), "running");
}

#[test]
fn plain_supervise_shows_its_help() {
    assert_has(World::new().command([]).in_terminal().exits(0), "Examples:");
}
