//! The audit trail.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::support::*;

#[test]
fn every_start_has_its_end_though_the_writer_panics_under_32_tasks() {
    let world = World::new();
    world.configure("max_concurrent = 32");
    let gate = world.gate();
    let busy = (0..20)
        .fold(Script::claude().runs("make", "built").waits_at(&gate), |script, _| script.runs("test", "ok"));
    world.install("claude", busy.answers("Done."));
    let mut mcp = world.mcp();
    let calls: Vec<_> = (0..32).map(|_| mcp.begin("agent_run_task", json!({"prompt": "work"}))).collect();
    let crash = || drop(world.supervise(["daemon", "crash", "audit"]).succeeds());

    crash();
    calls.iter().for_each(|&call| mcp.wait_for_progress(call, "built"));
    crash();
    gate.open();
    crash();
    calls.iter().for_each(|&call| assert_eq!(mcp.reply(call)["status"], "done"));

    let tasks = |event| {
        let mut tasks: Vec<_> =
            world.audited(event).iter().map(|entry| text(&entry["task_id"]).to_owned()).collect();
        tasks.sort();
        tasks
    };
    assert_eq!((tasks("turn_start").len(), tasks("tool_use").len()), (32, 32 * 21));
    assert_eq!(tasks("turn_start"), tasks("turn_end"));
    assert_eq!(world.daemon_status()["restarts"]["audit"], 3);
}

#[test]
fn it_says_who_answered_and_what_else_was_changed_and_holds_no_variables_value() {
    let mut world = World::new();
    world.set_env("SOME_KEY", "hunter2");
    let (clone, _) = two_sides(&world);
    let run = |arguments: &[&str]| drop(clone.command(arguments.iter().copied()).run().succeeds());
    let task = world.start_with(clone.command(["mock", "--isolate", "write a.txt a; run git status"]));
    task.wait().exits(4);
    let mut mcp = world.mcp();

    mcp.call("agent_answer_permission", json!({"task_id": task.id(), "allow": true, "remember": true}));
    task.wait().succeeds();
    for arguments in [
        &["undo"][..],
        &["redo"],
        &["merge"],
        &["discard"],
        &["permissions", "revoke", "git status"],
        &["collab", "open-phase", "p"],
    ] {
        run(arguments);
    }
    let terminal = mcp.call("spawn", json!({"command": "read line", "env": {"OTHER_KEY": "hunter2"}}));
    mcp.call("close", json!({"sessionId": terminal["sessionId"]}));

    let answer = &world.audited("permission")[0];
    assert_eq!(
        [&answer["decision"], &answer["detail"], &answer["by"]["front"]],
        ["approved", "git status", "mcp"]
    );
    assert_eq!(
        (&answer["by"]["pid"], answer["request_id"].is_string()),
        (&json!(mcp.server.process.pid), true)
    );
    for event in ["grant", "revoke", "undo", "merge", "discard", "collab", "terminal_spawn", "terminal_close"]
    {
        assert!(world.audited(event).first().is_some_and(|entry| entry["by"]["pid"].is_u64()), "{event}");
    }
    let trail = world.state().join("audit.jsonl");
    assert_lacks(fs::read_to_string(&trail).unwrap(), "hunter2");
    assert_eq!(fs::metadata(trail).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_budget_stop_and_a_lost_daemon_are_on_record() {
    let world = World::new();
    world.install(
        "claude",
        Script::claude()
            .ends_with(json!({"subtype": "error_max_budget_usd", "is_error": true, "total_cost_usd": 2})),
    );
    world.supervise(["--budget", "1", "spend it all"]).exits(1);
    world.start(["mock", "count 1; sleep 600"]).wait_for_output("line 1");

    world.daemon().kill();
    world.supervise(["mock", "--new", "say hello"]).succeeds();

    assert_has(text(&world.audited("budget_stop")[0]["reason"]), "$2.00 spent");
    let ends = world.audited("turn_end");
    assert_eq!(
        ends.iter().map(|end| text(&end["status"])).collect::<Vec<_>>(),
        ["failed", "interrupted", "done"]
    );
}

#[test]
fn nothing_starts_while_the_disk_is_full() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));
    std::os::unix::fs::symlink("/dev/full", world.directory("home/.supervise").join("audit.jsonl")).unwrap();

    world.supervise(["fix it"]).exits(1).notes("audit log").notes("free some disk space");
    world.supervise(["term", "spawn", "true"]).exits(1).notes("audit log");

    assert_eq!(claude.launches(), []);
}

#[test]
fn it_is_rotated_and_a_torn_line_takes_no_other_with_it() {
    let world = World::new();
    world.configure("max_audit_bytes = 1500");
    let file = |end: &str| world.state().join(format!("audit.jsonl{end}"));
    fs::write(file(""), "{\"torn").unwrap();

    world.supervise(["mock", "say hello"]).succeeds();
    assert!(fs::read_to_string(file("")).unwrap().starts_with("{\"torn\n{\"ts\""));
    (0..12).for_each(|_| drop(world.supervise(["mock", "say hello"]).succeeds()));

    assert!(file(".5").exists() && !file(".6").exists());
    assert!(["", ".1", ".5"].iter().all(|end| fs::metadata(file(end)).unwrap().len() <= 1500));
}

#[test]
fn a_pipe_gets_its_copy_and_one_that_nothing_reads_stops_no_other_work() {
    let world = World::new();
    let pipe = world.path("pipe");
    world.program("/usr/bin/mkfifo", [&pipe]).run().succeeds();
    let run = || world.command(["mock", "say hello"]).env("SUPERVISE_AUDIT_LOG", &pipe).run();

    run().exits(1).notes("nothing reads");
    world.supervise(["mock", "say hello"]).succeeds();

    let reader = world.program("/bin/sh", ["-c", "exec /bin/cat <>\"$0\""]).arg(&pipe).spawn();
    run().succeeds();
    reader.stdout.wait_for("turn_end");
}

#[test]
fn our_own_file_is_made_private_and_a_clients_copy_keeps_its_mode() {
    let world = World::new();
    let files = [world.directory("home/.supervise").join("audit.jsonl"), world.path("copy")];
    for (file, mode) in files.iter().zip([0o644, 0o240]) {
        fs::write(file, "").unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(mode)).unwrap();
    }

    world.command(["mock", "say hello"]).env("SUPERVISE_AUDIT_LOG", &files[1]).run().succeeds();

    assert_eq!(files.map(|file| fs::metadata(file).unwrap().permissions().mode() & 0o777), [0o600, 0o240]);
}

#[test]
fn a_turn_has_one_end_however_it_is_stopped_and_a_cancel_says_by_whom() {
    let world = World::new();

    for stop in [&["cancel", "latest"][..], &["daemon", "crash", "registry"], &["daemon", "stop"]] {
        let task = world.start(["mock", "--new", "count 1; sleep 600"]);
        task.wait_for_output("line 1");
        world.supervise(stop.iter().copied()).succeeds();
        task.wait();
    }

    let tasks = |event| world.audited(event).iter().map(|entry| entry["task_id"].clone()).collect::<Vec<_>>();
    assert_eq!((tasks("turn_start").len(), tasks("turn_start")), (3, tasks("turn_end")));
    assert!(world.audited("cancel")[0]["by"]["pid"].is_u64());
}
