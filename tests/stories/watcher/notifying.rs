use std::{fs, os::unix::fs::symlink};

use super::submit;
use crate::support::{Script, Signal, World, assert_has, assert_lacks, text, two_sides};

#[test]
fn with_no_config_it_tells_of_every_transition_and_changes_nothing() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    worker.collab(["open-phase", "login"]).succeeds();
    let mut watcher = reviewer.watcher();
    watcher.says("login: waiting_for_claude");

    worker.collab(["claim-work"]).succeeds();
    watcher.polls_and_says("login: claude_working (step 2");
    watcher.stop().shows("desktop notifications go to stdout instead");
    worker.write(".agent/CLAUDE_REPORT.md", "It is done.\n");
    worker.collab(["submit-report"]).succeeds();
    worker.collab(["close", "--abandon"]).succeeds();
    let mut watcher = reviewer.watcher();
    watcher.says("login: closed");
    watcher.stop();

    let transitions = reviewer.entries("log", "transition");
    let states: Vec<_> = transitions.iter().map(|entry| text(&entry["state"])).collect();
    assert_eq!(states, ["claude_working", "waiting_for_codex", "closed"]);
    assert_eq!(reviewer.git(["status", "--porcelain", "--branch"]), "## main...origin/main\n");
    assert!(!reviewer.path.join(".agent/watch.audit.jsonl").exists());
}

#[test]
fn a_repository_has_one_watcher_and_stop_leaves_nothing() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    assert_eq!(side.watch(["status"]).succeeds().json()["running"], false);
    side.watch(["stop"]).succeeds().shows("no watcher is running");
    assert!(!side.path.join(".agent/watch.state.json.lock").exists());
    let mut watcher = side.watcher();
    watcher.says("no phase has been opened");
    let pid = watcher.running.process.pid;

    side.watch(["start"]).exits(1).notes(&format!("pid {pid} holds"));
    watcher.polls_quietly();
    let status = side.watch(["status"]).succeeds().json();
    assert_eq!((&status["pid"], &status["last_state"]), (&pid.into(), &"closed".into()));
    side.watch(["stop"]).succeeds();

    assert_eq!(world.survivors(), []);
    watcher.running.finish().succeeds().shows("stopped watching");
}

#[test]
fn stop_never_signals_a_pid_that_does_not_hold_the_lock() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    world.install("bystander", Script::new().hangs());
    let bystander = world.program(world.path("bin/bystander"), [""; 0]).spawn();
    let forge = || side.write(".agent/watch.state.json.lock", bystander.process.pid.to_string());

    forge();
    side.watch(["stop"]).succeeds().shows("no watcher is running");
    let _watcher = side.watcher();
    forge();
    side.watch(["stop"]).exits(1).notes("out of reach");

    assert!(bystander.process.is_alive());
}

#[test]
fn one_process_watches_several_repositories() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    worker.configure_watcher("repo:\n  id: first\n");
    reviewer.configure_watcher("repo:\n  id: second\n");
    submit(&worker, "login");
    let [first, second] = [&worker, &reviewer].map(|side| side.path.join(".agent/watch.yaml"));
    let watch = |other| world.command(["--watch", "--config"]).arg(&first).arg("--config").arg(other);

    watch(&first).run().exits(2).notes("two configs are for");
    let running = watch(&second).spawn();

    running.stdout.wait_for("[first] login: waiting_for_codex");
    running.stdout.wait_for("[second] login: waiting_for_codex");
    reviewer.watch(["stop"]).succeeds();
    running.finish().succeeds();
}

#[test]
fn the_latest_state_outlasts_the_rate_limit_and_a_kill() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    reviewer.configure_watcher("limits:\n  max_events_per_min: 2\n");
    let mut watcher = reviewer.watcher();
    watcher.says("no phase has been opened");

    submit(&worker, "login");
    watcher.polls_quietly();
    watcher.running.process.kill();
    assert_lacks(watcher.running.stdout.all(), "login");
    let next = reviewer.command(["--watch"]).spawn();

    next.stdout.wait_for("login: waiting_for_codex");
    assert_lacks(next.stdout.so_far(), "claude_working");
}

#[test]
fn tail_follows_the_log_through_its_rotations() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let id = |number: usize| format!("{number:x<100}");
    let notify = |number| {
        side.configure_watcher(&format!(
            "repo:\n  id: {}\nlimits:\n  log_rotate_bytes: 1024\n  log_keep: 2\n",
            id(number)
        ));
        side.watch(["test-notify"]).succeeds();
    };
    notify(0);
    let tail = side.command(["watch", "tail"]).spawn();
    tail.stderr.wait_for("following");

    let mut cursor = 0;
    // It is kept from reading while the log rotates twice.
    for numbers in [1..9, 9..17, 17..25] {
        tail.process.signal(Signal::STOP);
        numbers.clone().for_each(notify);
        tail.process.signal(Signal::CONT);
        numbers.for_each(|number| assert_has(tail.stdout.next_line(&mut cursor), &id(number)));
    }

    assert!(
        side.path.join(".agent/watch.log.jsonl.2").exists()
            && !side.path.join(".agent/watch.log.jsonl.3").exists()
    );
}

#[test]
fn the_desktop_gets_inert_text_and_falls_back_to_stdout_with_one_note() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    let desktop = world.install("notify-send", Script::new());
    let channel =
        "notifications:\n  channels:\n    - type: windows_toast\n      title_prefix: \"[collab]\"\n";
    reviewer.configure_watcher(&format!("repo:\n  id: shop\n{channel}"));
    worker.collab(["open-phase", "login", "--goal", "<b>\x1b[2J"]).succeeds();

    reviewer.watch(["test-notify"]).succeeds().prints("");
    assert!(
        desktop
            .last_launch()
            .arguments
            .ends_with(&["[collab] shop".into(), "this is a test notification".into()])
    );
    desktop.rescript(Script::new().complains("no session bus").exits(1));
    let mut watcher = reviewer.watcher();
    watcher.says("goal: <b>\\u{1b}[2J");

    assert_eq!(watcher.stop().omits("\x1b").stdout.matches("no session bus").count(), 1);
}

#[test]
fn no_file_is_written_through_a_symlink() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let precious = world.path("precious");
    fs::write(&precious, "mine").unwrap();

    for name in ["watch.log.jsonl", "watch.state.json", "watch.state.json.new", "watch.state.json.lock"] {
        let link = side.path.join(".agent").join(name);
        let _ = fs::remove_file(&link);
        symlink(&precious, &link).unwrap();
        side.watch(["start"]).exits(1).notes("symbolic link");
        fs::remove_file(link).unwrap();
    }

    assert_eq!(fs::read_to_string(precious).unwrap(), "mine");
}
