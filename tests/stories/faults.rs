//! The machine lets the daemon down. `tests/faulty_machine/` has the faults that take root.

use std::{fs, io::Write, path::Path};

use serde_json::json;

use crate::support::*;

fn tear(file: &Path, half_a_line: &str) {
    fs::File::options()
        .append(true)
        .create(true)
        .open(file)
        .unwrap()
        .write_all(half_a_line.as_bytes())
        .unwrap();
}

#[test]
fn a_daemon_that_can_no_longer_be_found_ends_its_work_and_makes_way() {
    let removals: [fn(&Path); 4] = [
        // Its last records may arrive while the directory is being emptied.
        |state| drop(fs::remove_dir_all(state)),
        |state| fs::rename(state, state.with_extension("old")).unwrap(),
        |state| fs::remove_file(state.join("daemon.sock")).unwrap(),
        |state| fs::remove_file(state.join("daemon.lock")).unwrap(),
    ];
    for remove in removals {
        let world = World::new();
        world.install("claude", Script::claude().forks_every_kind_of_child().says("ready").hangs());
        let (client, mut mcp) = (world.command(["-v", "work away"]).spawn(), world.mcp());
        client.stderr.wait_for("ready");
        mcp.call("agent_list_tasks", json!({}));
        let daemon = world.daemon();

        remove(&world.state());

        client.finish().exits(1).notes("interrupted");
        daemon.wait_for_exit();
        assert_eq!(world.survivors(), []);
        assert_eq!(
            mcp.call("agent_run_task", json!({"agent": "mock", "prompt": "say back"}))["result"],
            "back"
        );
    }
}

#[test]
fn a_torn_last_line_costs_only_itself() {
    let world = World::new();
    world.configure("daily_budget_usd = 1");
    world.install("claude", Script::claude().says("Whole.").ends_with(json!({"total_cost_usd": 0.6})));
    world.supervise(["-n", "torn", "work on"]).succeeds();
    let task = world.latest();
    world.daemon().kill();
    tear(&world.state().join(format!("tasks/{}.log", task.id())), "tHalf a li");
    tear(&world.state().join(format!("tasks/{}.index", task.id())), "\x01\x02\x03");
    let ledger = fs::read_dir(world.state().join("spending")).unwrap().next().unwrap().unwrap().path();
    tear(&ledger, r#"{"turn":"task-"#);

    assert_has(task.transcript(), "Whole.");
    task.follow_up("go on").succeeds();
    world.supervise(["--new", "work on"]).succeeds();

    assert_has(task.transcript(), "Half a li\n> go on\nWhole.");
    world.daemon().kill();
    world.supervise(["--new", "work on"]).exits(1).notes("spent of $1.00");
}

#[test]
fn any_one_damaged_file_costs_no_other_task() {
    let world = World::new();
    world.supervise(["mock", "-n", "damaged", "write one 1"]).succeeds();
    let id = world.latest().id().to_owned();
    world.supervise(["daemon", "stop"]).succeeds();
    let caches =
        fs::read_dir(world.state().join("snapshots/latest")).unwrap().map(|cache| cache.unwrap().path());
    let names = ["format", "summaries", "daemon.lock", "election.lock", "snapshots/growth"].map(String::from);
    let of_task = ["changes", "before", "index", "log", "json"].map(|kind| format!("tasks/{id}.{kind}"));

    for (number, file) in
        names.iter().chain(&of_task).map(|name| world.state().join(name)).chain(caches).enumerate()
    {
        fs::write(file, b"\x01\xff\xff\xff\xff\xff\xff\xff\xff\x7f{").unwrap();

        world.supervise(["mock", "--new", &format!("write two {number}")]).succeeds();
        world.supervise(["undo"]).succeeds().shows("two");
        world.supervise(["daemon", "stop"]).succeeds();
        world.supervise(["tasks"]).succeeds().shows(&format!("write two {number}"));
    }
}

#[test]
fn a_damaged_history_does_not_keep_the_snapshots_from_being_collected() {
    let world = World::new();
    world.configure("max_snapshot_store_bytes = 1000000");
    world.supervise(["mock", "-n", "damaged", "write one 1"]).succeeds();
    fs::write(world.state().join(format!("tasks/{}.changes", world.latest().id())), b"\x01\xff").unwrap();

    for name in ["oldest", "b", "c", "d", "e", "f", "g", "h"] {
        fs::write(world.project().join("data"), name[..1].repeat(250_000)).unwrap();
        world.supervise(["mock", "-n", name, "write data replaced"]).succeeds();
    }

    world.supervise(["undo", "damaged"]).exits(1).notes("is damaged");
    world.supervise(["undo", "oldest"]).exits(1).notes("were collected");
}

#[test]
fn a_daemon_that_runs_short_of_descriptors_turns_newcomers_away_and_finishes_its_work() {
    let world = World::new();
    let gate = world.gate();
    world.install(
        "claude",
        Script::claude().says("ready").waits_at(&gate).edits("note", "new").answers("Done."),
    );
    let _daemon = world.program("/bin/sh", ["-c", "ulimit -n 110; exec supervise daemon run"]).spawn();
    eventually("it serves", || world.daemon_status()["live_tasks"] == 0);
    let (task, mut mcp) = (world.start(["take your time"]), world.mcp());
    task.wait_for_output("ready");
    let reason = "limit of open files";

    let spawn = json!({"command": "read never", "waitMs": 0});
    assert_has(
        (0..100).map(|_| mcp.try_call("spawn", spawn.clone())).find(|reply| reply.is_error).unwrap().text,
        reason,
    );
    world.supervise(["mock", "--new", "say more"]).exits(1).notes(reason).notes("ulimit");
    let mut crowd = Vec::new();
    loop {
        crowd.push(world.mcp());
        if let Reply { is_error: true, text, .. } =
            crowd.last_mut().unwrap().try_call("list_sessions", json!({}))
        {
            break assert_has(text, reason);
        }
    }
    gate.open();

    let ended = mcp.call("agent_watch", json!({"task_id": task.id()}));
    assert_eq!((&ended["status"], &ended["text"]), (&json!("done"), &json!("Done.")));
    drop((crowd, mcp));
    eventually("there is room again", || world.supervise(["mock", "--new", "say more"]).code == Some(0));
    world.supervise(["undo", task.id()]).succeeds().shows("note");
}

#[test]
fn a_deleted_working_directory_is_named_and_undo_brings_it_back() {
    let world = World::new();
    let (doomed, gate) = (world.directory("doomed"), world.gate());
    fs::write(doomed.join("note"), "mine").unwrap();
    world.install("claude", Script::claude().runs("make", "").says("ready").waits_at(&gate).answers("Done."));
    let [task, other] =
        [&doomed, &world.project()].map(|cwd| world.start_with(world.command(["work on"]).cwd(cwd)));
    let mut mcp = world.command(["mcp"]).cwd(&doomed).mcp();
    task.wait_for_output("ready");

    fs::remove_dir_all(&doomed).unwrap();
    gate.open();

    [&task, &other].iter().for_each(|task| drop(task.wait().succeeds()));
    task.follow_up("go on").exits(2).notes("doomed");
    mcp.is_refused("agent_run_task", json!({"prompt": "work on"}), "doomed");
    mcp.is_refused("spawn", json!({"command": "true"}), "doomed");
    world.supervise(["undo", task.id()]).succeeds();
    assert_eq!(fs::read_to_string(doomed.join("note")).unwrap(), "mine");
}

#[test]
fn a_shell_in_a_deleted_directory_can_still_read_and_work_elsewhere() {
    let world = World::new();
    let from_nowhere = |line: &str| {
        let script = format!("/bin/rmdir \"$PWD\"; exec supervise {line}");
        world.program("/bin/sh", ["-c", &script]).cwd(world.directory("gone")).run()
    };

    from_nowhere("mock 'say here'").exits(2).notes("gone");
    from_nowhere(&format!("mock --cwd {} 'say there'", world.project().display())).succeeds();
    from_nowhere("logs latest").succeeds().shows("there");
}

#[test]
fn a_daemon_and_a_server_go_on_when_their_binary_is_replaced() {
    let world = World::new();
    let installed = world.directory("installed").join("supervise");
    world.program("/bin/cp", [env!("CARGO_BIN_EXE_supervise")]).arg(&installed).run().succeeds();
    let mut mcp = world.program(&installed, ["mcp"]).mcp();
    let task = mcp.call("agent_start_task", json!({"agent": "mock", "prompt": "run true"})).task_id();
    world.task(&task).wait().exits(4);

    world.install_script("upgrade", "exit 9");
    fs::rename(world.path("bin/upgrade"), &installed).unwrap();

    world.supervise(["approve", &task]).succeeds();
    world.task(&task).wait().succeeds();
    for _ in ["the same daemon", "its successor"] {
        assert_eq!(
            mcp.call("agent_run_task", json!({"agent": "mock", "prompt": "say back"}))["result"],
            "back"
        );
        Session::spawn(&mut mcp, "echo drawn").waits_for_exit().shows("drawn");
        world.supervise(["daemon", "stop"]).succeeds();
    }
}

#[test]
fn every_call_in_flight_hears_that_the_daemon_has_died_and_the_client_goes_on() {
    let world = World::new();
    let mut mcp = world.mcp();
    let terminal = Session::spawn(&mut mcp, "read never").id;
    let wait = mcp.begin("wait_for", json!({"sessionId": terminal, "pattern": "never said"}));
    let run = mcp.begin("agent_run_task", json!({"agent": "mock", "prompt": "count 1; sleep 600"}));
    mcp.wait_for_progress(run, "line 1");

    world.daemon().kill();

    assert_has(mcp.reply(wait).text, "the daemon ended before it answered");
    assert_has(mcp.reply(run).text, "interrupted");
    mcp.is_refused("get_screen", json!({"sessionId": terminal}), "no terminal session");
    Session::spawn(&mut mcp, "echo drawn").waits_for_exit().shows("drawn");
}
