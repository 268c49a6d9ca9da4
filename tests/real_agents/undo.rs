//! Taking back what each agent did.

use std::fs;

use serde_json::json;

use crate::{lab, workers::Worker};

for_each_worker!(edits_and_commands_are_undone, a_cancelled_turn_is_undone);

fn edits_and_commands_are_undone(worker: &Worker) {
    let world = lab::world();
    let (note, old) = (world.project().join("note.txt"), world.project().join("old.txt"));
    fs::write(&old, "untracked\n").unwrap();
    let script = format!("WRITE {} hello\nRUN rm old.txt\nSAY Done.", note.display());

    world.supervise([worker.name, "--access", "full", &script]).succeeds();
    assert_eq!(world.latest().record()["changed_files"], json!(["note.txt", "old.txt"]));
    world.supervise(["diff"]).succeeds().shows("+hello").shows("-untracked");
    world.supervise(["undo"]).succeeds();

    assert_eq!((note.exists(), fs::read_to_string(&old).unwrap()), (false, "untracked\n".into()));
    world.latest().follow_up("SAY Noted.").succeeds();
    assert!(lab::model_saw("The user undid your changes of turn 1 to: old.txt, note.txt."));
}

fn a_cancelled_turn_is_undone(worker: &Worker) {
    let world = lab::world();
    let script = "RUN echo one > first.txt\nSLEEP 600\nSAY Late.";
    let task = world.start([worker.name, "--access", "full", script]);
    world.program("/bin/sh", ["-c", "until [ -s first.txt ]; do sleep 0.05; done"]).run().succeeds();

    task.cancel();
    world.supervise(["undo"]).succeeds().shows("removed: first.txt");

    assert!(!world.project().join("first.txt").exists());
}
