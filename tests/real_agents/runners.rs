//! Real agents behind a runner's prefix.

use std::fs;

use crate::{lab, workers::Worker};

for_each_worker!(it_works_in_a_sandbox_and_resumes_there);

fn it_works_in_a_sandbox_and_resumes_there(worker: &Worker) {
    let world = lab::world();
    let (home, tmp) = (world.home(), world.path("tmp"));
    let command = serde_json::json!([
        "/usr/bin/bwrap",
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--proc",
        "/proc",
        "--unshare-pid",
        "--bind",
        "{{cwd}}",
        "{{cwd}}",
        "--bind",
        home,
        home,
        "--bind",
        tmp,
        tmp,
        "--ro-bind",
        world.state(),
        world.state(),
        "--"
    ]);
    world.supervise(["config", "set", "runners.sandbox.command", &command.to_string()]).succeeds();
    let prompt = "RUN touch inside.txt ../outside.txt";

    world.supervise([worker.name, "--runner", "sandbox", "--access", "full", prompt]).succeeds();

    assert!(fs::exists(world.project().join("inside.txt")).unwrap());
    assert!(!fs::exists(world.path("outside.txt")).unwrap());
    world.latest().follow_up("HISTORY").succeeds().prints("earlier prompts: 1\n");
}
