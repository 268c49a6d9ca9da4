//! Each agent in a worktree of its own.

use std::fs;

use crate::{lab, support::text, workers::Worker};

for_each_worker!(edits_in_a_worktree_and_its_work_comes_home);

fn edits_in_a_worktree_and_its_work_comes_home(worker: &Worker) {
    let world = lab::world();
    world.program("git", ["commit", "--allow-empty", "-m", "start"]).run().succeeds();
    let status = || world.program("git", ["status", "--porcelain"]).run().succeeds().stdout;

    // Some agents take only absolute paths, and the worktree's is not known before it is made.
    world.supervise([worker.name, "--isolate", "SAY Ready."]).succeeds();
    let task = world.latest();
    let script = format!("WRITE {}/note.txt hello\nSAY Written.", text(&task.record()["worktree"]));
    task.follow_up(&script).succeeds().prints("Written.\n");
    assert_eq!(status(), "");

    world.supervise(["merge"]).succeeds();
    world.supervise(["discard"]).succeeds();

    assert_eq!(status(), "?? note.txt\n");
    assert_eq!(fs::read_to_string(world.project().join("note.txt")).unwrap().trim(), "hello");
}
