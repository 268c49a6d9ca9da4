//! A call returns when the program waits for input, and a pattern matches only what is new.

use serde_json::json;

use super::{Latch, SHELL};
use crate::support::*;

#[test]
fn a_call_returns_with_the_answer_once_the_program_waits_for_more() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut shell = Session::spawn(&mut mcp, SHELL);
    shell.has("settled", "waitingForInput").has("screen", "ready>");

    for number in 0..100 {
        shell.enters(&format!("expr {number} + 1000")).has("settled", "waitingForInput");
        assert!(shell.screen().ends_with(&format!("\n{}\nready>", number + 1000)), "{}", shell.screen());
    }

    shell.enters("exit 7").has("settled", "exited").has("exitCode", 7).has("alive", false);
}

#[test]
fn a_program_that_sleeps_or_computes_in_silence_is_not_taken_for_one_that_waits() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut shell = Session::spawn(&mut mcp, SHELL);

    shell.enters("sleep 0.7; echo slept $((6 * 7))").shows("slept 42").has("settled", "waitingForInput");

    shell
        .call("send_input", json!({"text": "sh -c 'while :; do :; done'", "waitMs": 700}))
        .has("settled", "timedOut");
    shell.presses(&["ctrl+c"]).has("settled", "waitingForInput");
}

/// A command that holds the awaited word is typed, twice.
#[test]
fn a_wait_matches_neither_the_echo_of_the_input_nor_the_output_before_it() {
    let world = World::new();
    let (latch, mut mcp) = (Latch::new(&world, "latch"), world.mcp());
    let mut shell = Session::spawn(&mut mcp, SHELL);
    for _ in 0..2 {
        shell.call(
            "send_input",
            json!({"text": "read x < latch; echo DONE", "waitFor": "DONE", "waitMs": 300}),
        );
        shell.has("matched", false).has("timedOut", true).shows("echo DONE");
        assert_has(text(&shell.last["hint"]), "Not yet");

        latch.release();

        shell.waits_for("DONE").call("get_screen", json!({"waitMs": 10_000}));
    }
}

#[test]
fn a_wait_sees_what_came_before_it_what_scrolled_away_what_wrapped_and_last_words() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut shell = Session::spawn_with(
        &mut mcp,
        json!({"command": SHELL, "cols": 20, "env": {"PATH": "/usr/bin:/bin"}}),
    );

    shell.enters("printf '%s-%s\\n' aaaaaaaaaaaaaaaaaa bbbb; seq 5000");
    assert!(shell.has_seen("aa-bbbb"));

    shell.enters("echo $((6 * 7)) bye; exit");
    assert!(shell.has_seen("42 BYE") && !shell.has_seen("aa-bbbb"));
    shell.call("wait_for", json!({"pattern": "never"})).has("settled", "exited").has("matched", false);
}

#[test]
fn no_wait_outlasts_the_watch_window_or_holds_up_another_call() {
    let mut world = World::new();
    world.set_env("SUPERVISE_WATCH_WINDOW_SECONDS", "1");
    let (latch, mut mcp) = (Latch::new(&world, "latch"), world.mcp());
    let mut program =
        Session::spawn_with(&mut mcp, json!({"command": "read x < latch; echo built; read y", "waitMs": 0}));
    let long = program
        .mcp
        .begin("wait_for", json!({"sessionId": program.id, "pattern": "built", "timeoutMs": 3_600_000}));

    program.call("get_screen", json!({"waitMs": 0})).has("settled", "notWaited");
    assert_eq!(program.mcp.reply(long).fields["timedOut"], true);

    latch.release();
    eventually("the next call has it", || program.has_seen("built"));
}

#[test]
fn a_time_may_be_a_fraction_but_not_negative() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut session = Session::spawn_with(&mut mcp, json!({"command": "read line", "waitMs": 20_000.5}));

    session.call("wait_for", json!({"pattern": "never", "timeoutMs": 0.25})).has("settled", "timedOut");
    session.is_refused("wait_for_exit", json!({"timeoutMs": -1}), "timeoutMs: a time cannot be negative");
}
