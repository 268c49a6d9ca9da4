//! Commands that an agent would ask a person about.

use crate::{
    lab,
    support::{assert_has, text},
    workers::Worker,
};

for_each_worker!(a_command_that_nobody_can_approve_is_denied, a_command_approved_in_advance_runs);

/// Agents let a plain `touch` pass as an edit.
fn script(worker: &Worker) -> String {
    (worker.asks_to_run)("python3 -c 'open(\"ran\", \"w\")'") + " ;; RESULT"
}

fn a_command_that_nobody_can_approve_is_denied(worker: &Worker) {
    let world = lab::world();

    let record = world.supervise([worker.name, "--json", &script(worker)]).exits(3).notes("denied").json();

    assert!(!world.project().join("ran").exists());
    assert_eq!(record["status"], "done");
    assert_eq!(record["denials"].as_array().unwrap().len(), 1);
    assert_has(text(&record["denials"][0]["detail"]), "python3 -c");
}

fn a_command_approved_in_advance_runs(worker: &Worker) {
    let world = lab::world();

    world
        .command([worker.name, &script(worker)])
        .env("SUPERVISE_ALLOWED_TOOLS", worker.shell_rule)
        .run()
        .succeeds();

    assert!(world.project().join("ran").exists());
}

#[test]
fn claudes_question_reaches_the_user_and_the_answer_reaches_the_model() {
    let world = lab::world();
    let options = r#"[{"label":"Red","description":"r"},{"label":"Blue","description":"b"}]"#;
    let question =
        format!(r#"{{"question":"Which?","header":"Colour","multiSelect":false,"options":{options}}}"#);
    let task =
        world.start([format!(r#"CALL AskUserQuestion {{"questions":[{question}]}} ;; RESULT"#).as_str()]);
    task.wait().exits(4).notes("Which? [Red | Blue]");

    world.supervise(["approve", "--answer", "Blue"]).succeeds();

    task.wait().succeeds().shows(r#""Which?"="Blue""#);
}

#[test]
fn a_denial_beats_claudes_allow_rules_however_the_command_is_spelled() {
    let mut world = lab::world();
    world.set_env("SUPERVISE_ALLOWED_TOOLS", "Bash");
    world.set_env("SUPERVISE_DISALLOWED_TOOLS", "Bash(git init:*),Edit");
    let script = "RUN git init a\nRUN git -C . init b\nRUN sh -c 'git init c'\nWRITE d no\nRUN mkdir e";

    let record = world.supervise(["--json", script]).exits(3).json();

    let made = ["a", "b", "c", "d", "e"].map(|name| world.project().join(name).exists());
    assert_eq!(made, [false, false, false, false, true]);
    assert_eq!(record["denials"].as_array().unwrap().len(), 3);
}
