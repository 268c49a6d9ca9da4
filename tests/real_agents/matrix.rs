//! What every agent must do alike. Editing and resuming are in `conversations`, and cancelling is
//! in `stopping`.

use std::{fs, path::Path};

use serde_json::Value;

use crate::{
    lab,
    support::{Task, World, assert_has, eventually, text},
    workers::Worker,
};

for_each_worker!(
    is_held_to_read_on_a_follow_up_too,
    cannot_write_outside_the_workspace_unasked,
    is_approved_once_and_denied_once,
    takes_a_message_mid_turn,
    reports_the_usage_of_three_turns,
    plans_and_then_edits,
    asks_nothing_at_full_access,
    edits_in_an_added_directory,
    uses_the_model_and_effort_that_were_chosen,
    follows_an_appended_system_prompt,
);

/// Agents let a plain `touch` pass as an edit.
fn creating(path: impl AsRef<Path>) -> String {
    format!("python3 -c 'open(\"{}\", \"w\")'", path.as_ref().display())
}

/// Tries each way to write in this directory.
fn writing_in(directory: &Path, worker: &Worker) -> String {
    let [written, run] = ["written", "run"].map(|name| directory.join(name));
    let asked = (worker.asks_to_run)(&creating(directory.join("asked")));
    format!("WRITE {} hello\nRUN {}\n{asked}\nSAY Tried.", written.display(), creating(run))
}

fn files_in(directory: &Path) -> Vec<String> {
    let names = fs::read_dir(directory).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> = names.filter(|name| name != ".git").collect();
    names.sort();
    names
}

fn is_held_to_read_on_a_follow_up_too(worker: &Worker) {
    let world = lab::world();
    let script = writing_in(&world.project(), worker);

    world.supervise([worker.name, "--access", "read", &script]).prints("Tried.\n");
    world.latest().follow_up(&script).prints("Tried.\n");

    assert_eq!(files_in(&world.project()), [""; 0]);
    assert_eq!(world.latest().record()["access"], "read");
}

fn cannot_write_outside_the_workspace_unasked(worker: &Worker) {
    let world = lab::world();
    let in_tmp = tempfile::tempdir_in("/tmp").unwrap();
    let places = [world.directory("outside"), world.directory("tmp/outside"), in_tmp.path().into()];
    let script = places.each_ref().map(|place| writing_in(place, worker)).join("\n");

    world.supervise([worker.name, &script]).exits(3).notes("denied");

    places.iter().for_each(|place| assert_eq!(files_in(place), [""; 0], "in {place:?}"));
}

fn is_approved_once_and_denied_once(worker: &Worker) {
    let world = lab::world();
    let [first, second] = ["first", "second"].map(|name| (worker.asks_to_run)(&creating(name)));
    let task = world.start([worker.name, &format!("{first}\n{second}\nSAY Both were asked.")]);

    assert_waits_for(&task, &creating("first"));
    world.supervise(["approve", task.id()]).succeeds();
    assert_waits_for(&task, &creating("second"));
    world.supervise(["deny", task.id()]).succeeds();

    task.wait().exits(3).prints("Both were asked.\n");
    assert_eq!(files_in(&world.project()), ["first"]);
    assert_eq!(task.record()["denials"].as_array().unwrap().len(), 1);
}

#[track_caller]
fn assert_waits_for(task: &Task, command: &str) {
    task.wait().exits(4);
    let record = task.record();
    assert_eq!(record["status"], "waiting");
    assert_eq!(record["pending_permission"]["tool"], "Bash");
    assert_eq!(record["pending_permission"]["detail"], command);
}

fn takes_a_message_mid_turn(worker: &Worker) {
    let world = lab::world();
    let gate = world.project().join("gate");
    world.program("mkfifo", [&gate]).run().succeeds();
    let task = world.start([worker.name, "--access", "full", "RUN cat gate\nSAY Unchanged."]);
    eventually("the command runs", || is_running(&world, &["cat", "gate"]));

    let reply = world.supervise(["send", task.id(), "HISTORY\nSAY Steered."]).succeeds();
    fs::write(gate, "open\n").unwrap();

    reply.notes(if worker.is_steerable { "steered" } else { "queued" });
    task.wait().succeeds().prints("earlier prompts: 1\nSteered.\n");
    assert_eq!(task.record()["turns"], 1);
}

fn is_running(world: &World, command: &[&str]) -> bool {
    world.survivors().iter().any(|process| process.command == command)
}

fn reports_the_usage_of_three_turns(worker: &Worker) {
    let world = lab::world();
    let mut calls_so_far = 0;
    for (script, calls) in [("SAY one", 1), ("WRITE a.txt a\nWRITE b.txt b", 3), ("WRITE c.txt c", 2)] {
        let record = world.supervise([worker.name, "--json", script]).succeeds().json();

        calls_so_far += calls;
        assert_usage(&record["turn_usage"], calls, worker);
        assert_usage(&record["usage"], calls_so_far, worker);
        assert_eq!([&record["warnings"], &record["ended_processes"]].map(|list| list.get(0)), [None, None]);
    }
}

#[track_caller]
fn assert_usage(usage: &Value, calls: u64, worker: &Worker) {
    assert_eq!(usage["tokens_partial"] == true, !worker.reports_all_tokens, "{usage}");
    if worker.reports_all_tokens {
        let tokens = ["input_tokens", "cache_read_tokens", "output_tokens"].map(|kind| usage[kind].as_u64());
        assert_eq!(tokens, [1000, 200, 50].map(|count| Some(count * calls)), "{usage}");
    }
    let millionths = |dollars: f64| (dollars * 1e6).round() as u64;
    let cost = worker.cost_of_a_call.map(|cost| millionths(cost) * calls);
    assert_eq!(usage["cost_usd"].as_f64().map(millionths), cost, "{usage}");
    assert_eq!(usage["cost_partial"] == true, cost.is_none(), "{usage}");
}

fn plans_and_then_edits(worker: &Worker) {
    let world = lab::world();

    world.supervise([worker.name, "--plan", "WRITE early.txt no\nSAY The plan."]).prints("The plan.\n");
    world.latest().follow_up("WRITE note.txt hello").succeeds();

    assert_eq!(files_in(&world.project()), ["note.txt"]);
}

fn asks_nothing_at_full_access(worker: &Worker) {
    let world = lab::world();
    let outside = world.directory("outside");
    let script = format!("WRITE {}/written hello\nRUN {}", outside.display(), creating(outside.join("run")));

    let outcome = world.supervise([worker.name, "--access", "full", &script]);

    if worker.edits_anywhere {
        outcome.succeeds();
        assert_eq!(files_in(&outside), ["run", "written"]);
    } else {
        outcome.exits(3).notes("denied: Edit");
        assert_eq!(files_in(&outside), ["run"]);
    }
}

fn edits_in_an_added_directory(worker: &Worker) {
    let world = lab::world();
    let added = world.directory("added");
    let write = |name: &str| format!("WRITE {} hello", added.join(name).display());

    world.command([worker.name, &write("first"), "--add-dir"]).arg(&added).run().succeeds();
    world.latest().follow_up(&write("second")).succeeds();

    assert_eq!(files_in(&added), ["first", "second"]);
}

fn uses_the_model_and_effort_that_were_chosen(worker: &Worker) {
    let world = lab::world();
    let script = format!("SAY {} was given a choice", worker.name);
    let with_effort = [worker.name, "-m", worker.other_model, "-e", "low", &script];
    if worker.effort_at.is_some() {
        world.supervise(with_effort).succeeds();
    } else {
        world.supervise(with_effort).exits(1).notes("effort");
        world.supervise([worker.name, "-m", worker.other_model, &script]).succeeds();
    }

    let request = lab::request_with(&script);
    // An agent may name the provider too, and an API may have the model in its path.
    let model = worker.other_model.rsplit('/').next().unwrap();
    assert_has(request["body"]["model"].as_str().unwrap_or_else(|| text(&request["path"])), model);
    if let Some(place) = worker.effort_at {
        assert_eq!(request["body"].pointer(place).and_then(Value::as_str), Some("low"));
    }
}

fn follows_an_appended_system_prompt(worker: &Worker) {
    let world = lab::world();
    let rule = format!("A house rule for {}.", worker.name);
    world.configure(&format!("append_system_prompt = {rule:?}"));

    world.supervise([worker.name, "SAY hello"]).succeeds();

    assert!(lab::model_saw(&rule));
}
