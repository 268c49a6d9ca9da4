//! One daemon for each state directory: how it comes and goes.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::{
        fs::PermissionsExt,
        net::{UnixListener, UnixStream},
    },
};

use serde_json::json;

use crate::support::*;

#[test]
fn status_and_stop_start_nothing() {
    let world = World::new();

    world.supervise(["daemon", "status"]).succeeds().shows("no daemon is running");
    world.supervise(["daemon", "stop"]).succeeds().shows("no daemon was running");

    assert!(world.daemon_status()["pid"].is_null());
    assert_eq!(world.processes(), []);
}

#[test]
fn many_clients_at_once_elect_one_daemon() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));

    let clients: Vec<_> = (0..16).map(|_| world.command(["--new", "do it now"]).spawn()).collect();

    for client in clients {
        client.finish().succeeds().prints("Done.\n");
    }
    let ids: Vec<_> = world.records().iter().map(|record| text(&record["task_id"]).to_owned()).collect();
    assert!((1..=16).rev().zip(&ids).all(|(counter, id)| id.starts_with(&format!("task-{counter}-"))));
    assert_eq!((ids.len(), claude.launches().len()), (16, 16));
    eventually("one daemon is all that is left", || world.processes() == [world.daemon()]);
}

#[test]
fn the_daemon_exits_when_idle_but_not_under_a_task_or_a_client() {
    let [idle, working, connected] = [(); 3].map(|()| World::new());
    [&working, &connected].iter().for_each(|world| world.configure("idle_exit_seconds = 1"));
    idle.configure("idle_exit_seconds = 2");
    let task = working.start(["mock", "sleep 600"]);
    let mut mcp = connected.mcp();
    mcp.call("agent_list_tasks", json!({}));
    let held = [working.daemon(), connected.daemon()];

    // This daemon's longer wait shows that the others' time has passed.
    idle.supervise(["mock", "say hello"]).succeeds();
    idle.processes().iter().for_each(Process::wait_for_exit);

    assert!(held.iter().all(Process::is_alive));
    task.cancel();
    mcp.disconnect().succeeds();
    held.iter().for_each(Process::wait_for_exit);
    idle.supervise(["mock", "say again"]).succeeds().notes("continuing");
}

#[test]
fn stop_interrupts_the_turns_under_way_and_tells_their_clients() {
    let world = World::new();
    world
        .install("claude", Script::claude().forks(Child::Daemonized).says("ready").works_until_interrupted());
    let client = world.command(["-v", "work away"]).spawn();
    client.stderr.wait_for("ready");

    world.supervise(["daemon", "stop"]).succeeds().shows("interrupted 1 task");

    assert_eq!(world.survivors(), []);
    client.finish().exits(1).notes("interrupted");
    assert_eq!(world.daemon_status()["running"], false);
}

#[test]
fn run_stays_in_the_foreground_until_sigterm_and_refuses_a_rival() {
    let world = World::new();
    let daemon = world.command(["daemon", "run"]).spawn();
    eventually("it serves", || world.daemon_status()["live_tasks"] == 0);
    let task = world.start(["mock", "sleep 600"]);
    assert_eq!(world.daemon(), daemon.process);

    world.supervise(["daemon", "run"]).exits(1).notes("already serves");
    daemon.process.signal(Signal::TERM);

    daemon.finish().succeeds().prints("");
    assert_eq!(task.status(), "interrupted");
}

#[test]
fn state_is_private_and_the_daemon_logs_to_a_file() {
    let world = World::new();

    world.command(["mock", "say hello"]).env("API_KEY", "a-dummy-secret").run().succeeds();

    assert_eq!(world.state().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let contents = |directory| -> String {
        let files = std::fs::read_dir(world.state().join(directory)).unwrap();
        files
            .map(|file| String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).into_owned())
            .collect()
    };
    assert_has(contents("logs"), "started");
    assert_lacks(contents("logs") + &contents("tasks"), "a-dummy-secret");
}

#[test]
fn each_state_directory_has_its_own_tasks_however_deep_it_is() {
    let world = World::new();
    let deep = world.path(&"deep/".repeat(30));

    world.command(["mock", "say hello"]).env("SUPERVISE_STATE_DIR", &deep).run().succeeds();

    world.command(["tasks", "--state-dir"]).arg(&deep).run().succeeds().shows("say hello");
    assert_eq!(world.records().len(), 0);
}

fn greet_as_another_version(world: &World, front: &str) -> String {
    let mut socket = UnixStream::connect(world.state().join("daemon.sock")).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    writeln!(socket, "{}", json!({"version": "99.0.0+1", "caller": {"new": "shape", "front": front}}))
        .unwrap();
    BufReader::new(socket).lines().next().expect("the daemon hung up unanswered").unwrap()
}

#[test]
fn a_client_of_another_version_never_ends_running_work_and_an_idle_daemon_makes_way() {
    let world = World::new();
    let task = world.start(["mock", "sleep 600"]);
    let daemon = world.daemon();

    assert_has(greet_as_another_version(&world, "Shell"), "OtherVersion");
    assert_eq!(task.status(), "running");

    task.cancel();
    assert_has(greet_as_another_version(&world, "Web"), "OtherVersion");
    assert_has(greet_as_another_version(&world, "Shell"), "Retiring");
    daemon.wait_for_exit();
}

#[test]
fn a_busy_daemon_of_another_version_is_named() {
    let world = World::new();
    world.configure("");
    let listener = UnixListener::bind(world.state().join("daemon.sock")).unwrap();
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        BufReader::new(&client).lines().next();
        writeln!(client, "{}", json!({"OtherVersion": {"version": "99.0.0+1"}})).unwrap();
    });

    world.supervise(["mock", "say hello"]).exits(1).notes("99.0.0").notes("when they have ended");
}
