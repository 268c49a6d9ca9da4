//! Commands that an agent would ask a person about.

use crate::{
    lab,
    support::{assert_has, text},
    workers::Worker,
};

for_each_worker!(a_command_that_nobody_can_approve_is_denied, a_command_approved_in_advance_runs);

/// Agents let a plain `touch` pass as an edit.
const SCRIPT: &str = "RUN python3 -c 'open(\"ran\", \"w\")' ;; RESULT";

fn a_command_that_nobody_can_approve_is_denied(worker: &Worker) {
    let world = lab::world();

    let record = world.supervise([worker.name, "--json", SCRIPT]).exits(3).notes("denied").json();

    assert!(!world.project().join("ran").exists());
    assert_eq!(record["status"], "done");
    assert_eq!(record["denials"].as_array().unwrap().len(), 1);
    assert_has(text(&record["denials"][0]["detail"]), "python3 -c");
}

fn a_command_approved_in_advance_runs(worker: &Worker) {
    let world = lab::world();

    world.command([worker.name, SCRIPT]).env("SUPERVISE_ALLOWED_TOOLS", worker.shell_rule).run().succeeds();

    assert!(world.project().join("ran").exists());
}
