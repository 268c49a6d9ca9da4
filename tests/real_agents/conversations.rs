//! Messages and follow-ups from the shell.

use std::fs;

use serde_json::Value;

use crate::{lab, workers::Worker};

for_each_worker!(
    a_message_edits_a_file,
    a_follow_up_remembers_and_is_charged_only_for_itself,
    a_leading_slash_is_text,
    a_mentioned_file_is_not_read,
    a_lost_session_is_reported_and_the_next_message_starts_afresh,
);

fn a_message_edits_a_file(worker: &Worker) {
    let world = lab::world();

    world.supervise([worker.name, "WRITE note.txt hello ;; SAY Written."]).succeeds().prints("Written.\n");

    assert_eq!(fs::read_to_string(world.project().join("note.txt")).unwrap(), "hello\n");
}

fn a_follow_up_remembers_and_is_charged_only_for_itself(worker: &Worker) {
    let world = lab::world();
    let first = world.supervise([worker.name, "--json", "SAY one"]).succeeds().json();

    let second = world.supervise([worker.name, "--json", "HISTORY ;; SAY two"]).succeeds().json();

    assert_eq!(second["task_id"], first["task_id"]);
    assert_eq!(second["result"], "earlier prompts: 1\ntwo");
    let spent = |usage: &Value| (usage["cost_usd"].as_f64(), usage["output_tokens"].as_u64());
    assert_eq!(spent(&second["turn_usage"]), (worker.cost_of_a_call, Some(50)));
    assert_eq!(spent(&second["usage"]), (worker.cost_of_a_call.map(|cost| 2.0 * cost), Some(100)));
}

fn a_leading_slash_is_text(worker: &Worker) {
    let world = lab::world();

    let outcome = world.supervise([worker.name, "/clear\nSAY The model heard this."]);

    outcome.succeeds().prints("The model heard this.\n");
}

fn a_mentioned_file_is_not_read(worker: &Worker) {
    let world = lab::world();
    let (private, contents) = (world.home().join("private.txt"), format!("private to {}", worker.name));
    fs::write(&private, &contents).unwrap();
    let mention = format!("@{}", private.display());

    world.supervise([worker.name, &format!("Look at {mention} please\nSAY No.")]).succeeds().prints("No.\n");

    assert!(lab::model_saw(&mention));
    assert!(!lab::model_saw(&contents));
}

fn a_lost_session_is_reported_and_the_next_message_starts_afresh(worker: &Worker) {
    let world = lab::world();
    world.supervise([worker.name, "SAY one"]).succeeds();
    let task = world.latest();
    fs::remove_dir_all(world.home().join(worker.sessions)).unwrap();

    task.follow_up("HISTORY").exits(1).prints("").notes("no longer has this conversation");

    // The new session is given the earlier requests in its first prompt, and the model acts on them again.
    task.follow_up("HISTORY").succeeds().shows("one\nearlier prompts: 0\n").notes("does not remember");
}
