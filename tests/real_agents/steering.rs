//! Messages that reach Claude Code as its turn is about to end.

use std::fs;

use serde_json::json;

use crate::{lab, support::*};

/// A task whose last model call is under way.
fn about_to_end<'a>(world: &'a World, answer: &str) -> Task<'a> {
    let task = world.start([format!("SLEEP 3 ;; SAY {answer}").as_str()]);
    eventually("the model is called", || lab::model_saw(answer));
    task
}

#[test]
fn several_late_messages_are_all_answered_and_the_turn_ends() {
    let world = lab::world();
    let task = about_to_end(&world, "before-several-messages");

    for message in ["SAY two", "SAY three"] {
        world.supervise(["send", task.id(), message]).succeeds().notes("steered");
    }

    task.wait().succeeds().shows("three");
    assert_has(task.transcript(), "\ntwo\n");
}

#[test]
fn a_message_that_the_users_hook_blocks_does_not_hold_the_turn_open() {
    let world = lab::world();
    let hook = json!({"type": "command", "command": "! grep -q forbidden || exit 2"});
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}});
    fs::create_dir_all(world.home().join(".claude")).unwrap();
    fs::write(world.home().join(".claude/settings.json"), settings.to_string()).unwrap();
    let task = about_to_end(&world, "before-a-blocked-message");

    world.supervise(["send", task.id(), "SAY forbidden"]).succeeds();

    task.wait().shows("blocked by hook");
}

#[test]
fn a_cancel_says_that_a_message_never_reached_the_agent() {
    let world = lab::world();
    let task = about_to_end(&world, "before-a-cancel");
    world.supervise(["send", task.id(), "SAY too late"]).succeeds();

    task.cancel().notes("never reached the agent");
}
