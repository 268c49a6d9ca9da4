use std::fs;

use super::{WORKER, submit};
use crate::support::{Script, Signal, World, eventually, two_sides};

#[test]
fn a_killed_or_frozen_child_is_replaced_and_no_transition_is_lost() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    reviewer.configure_watcher("limits:\n  mcp_call_timeout_sec: 5\n");
    let mut watcher = reviewer.watcher();
    watcher.says("no phase has been opened");
    let daemon = world.daemon();

    watcher.child(&world).kill();
    watcher.says("the MCP child was killed by signal 9");
    watcher.polls_quietly();
    let frozen = watcher.child(&world);
    frozen.signal(Signal::STOP);
    submit(&worker, "login");
    watcher.polls_and_says("the MCP child stopped answering");

    assert!(!frozen.is_alive() && daemon.is_alive());
    for state in ["waiting_for_claude", "claude_working", "waiting_for_codex"] {
        watcher.says(state);
    }
}

#[test]
fn a_trigger_starts_no_daemon_that_would_end_with_it() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let (pipe, said) = (world.path("pipe"), world.path("said"));
    world.program("/usr/bin/mkfifo", [&pipe]).run().succeeds();
    let script = format!("read go <{}; supervise mock 'say hello' 2>{}", pipe.display(), said.display());
    world.install_script("trigger", &script);
    side.configure_watcher(&format!("{WORKER}triggers:\n  claude:\n    command: trigger\n"));
    side.collab(["open-phase", "login"]).succeeds();
    let watcher = side.watcher();
    eventually("the trigger has begun", || {
        world.survivors().iter().any(|work| work.command.last().unwrap().ends_with("bin/trigger"))
    });
    // Otherwise the watcher could start the next daemon first.
    watcher.running.process.signal(Signal::STOP);

    world.daemon().kill();
    fs::write(pipe, "go\n").unwrap();

    eventually("it is refused", || {
        fs::read_to_string(&said).is_ok_and(|said| said.contains("the daemon has gone"))
    });
    assert_eq!(world.daemon_status()["running"], false);
}

#[test]
fn a_child_that_keeps_dying_ends_the_watcher_which_says_why() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let server =
        world.install("server", Script::new().forks_every_kind_of_child().complains("no licence").exits(7));
    side.configure_watcher("repo:\n  mcp:\n    command: server\nlimits:\n  mcp_restart_max: 2\n");

    side.watch(["start"]).exits(1).notes("status 7 (it said: no licence)").notes("mcp_restart_max");

    assert_eq!(server.launches().len(), 3);
    assert_eq!(world.survivors(), []);
}

#[test]
fn a_child_that_never_answers_is_given_up() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    world.install("server", Script::new().ignores_sigterm().hangs());
    side.configure_watcher(
        "repo:\n  mcp:\n    command: server\n    startup_timeout_ms: 100\nlimits:\n  mcp_restart_max: 0\n",
    );

    side.watch(["start"]).exits(1).notes("did not answer within 0.1s");

    assert_eq!(world.survivors(), []);
}

#[test]
fn a_server_with_prefixed_tools_serves_as_well() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    side.configure_watcher(
        "repo:\n  mcp:\n    command: supervise\n    args: [mcp, --tools, \"agents,collab\"]\n",
    );

    side.watcher().says("no phase has been opened");
}

#[test]
fn a_remote_that_is_down_or_hangs_is_reported_once_and_costs_no_restart() {
    let mut world = World::new();
    world.set_env("GIT_SSH", world.path("bin/ssh"));
    let (worker, reviewer) = two_sides(&world);
    let remote = reviewer.git(["remote", "get-url", "origin"]);
    world.install("ssh", Script::new().hangs());
    reviewer.configure_watcher("limits:\n  mcp_call_timeout_sec: 5\n  mcp_restart_max: 0\n");
    reviewer.git(["remote", "set-url", "origin", "nowhere.invalid:repo"]);

    let mut watcher = reviewer.watcher();
    watcher.says("error: polls fail, and are retried with backoff: no answer within");
    reviewer.git(["remote", "set-url", "origin", world.path("gone").to_str().unwrap()]);
    watcher.poll();
    eventually("another poll has failed", || reviewer.watch(["status"]).json()["consecutive_errors"] == 2);
    submit(&worker, "login");
    reviewer.git(["remote", "set-url", "origin", remote.trim()]);
    watcher.polls_and_says("polls succeed again");

    watcher.says("login: waiting_for_codex");
    assert_eq!(watcher.stop().stdout.matches("error:").count(), 1);
}

#[test]
fn a_kill_during_a_trigger_ends_it_and_it_never_runs_again() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let trigger = world.install(
        "trigger",
        Script::new().forks_every_kind_of_child().writes(world.path("began"), "").hangs(),
    );
    side.configure_watcher(&format!("{WORKER}triggers:\n  claude:\n    command: trigger\n"));
    side.collab(["open-phase", "login"]).succeeds();
    let watcher = side.watcher();
    eventually("the trigger has begun", || world.path("began").exists());

    watcher.child(&world).signal(Signal::STOP);
    watcher.running.process.kill();
    world.wait_until_nothing_survives();
    let mut watcher = side.watcher();
    watcher.says("the last watcher ended during this step's trigger");
    watcher.says("login: claude_working");
    watcher.stop();
    // Nor does it when the memory is lost.
    fs::write(side.path.join(".agent/watch.state.json"), "{").unwrap();
    let mut watcher = side.watcher();
    watcher.says("is damaged");
    watcher.says("login: claude_working");
    watcher.stop();

    assert_eq!(trigger.launches().len(), 1);
    assert_eq!(side.entries("audit", "trigger_interrupted").len(), 1);
}

/// Each watcher is killed one line later in its life than the last, so the kills fall all over the loop.
#[test]
fn watchers_that_are_killed_again_and_again_lose_no_transition_and_repeat_no_task() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    side.configure_watcher(
        "role: both\nlab_mode_acknowledgement: true\n\
         notifications:\n  channels: [{type: stdout}, {type: jsonl}]\n\
         safety:\n  auto_execute:\n    enabled: true\n    allowlist: [claim_work, claim_review, push_verdict, close]\n\
         triggers:\n  claude:\n    agent: mock\n    prompt: write note.txt hello\n  \
         codex:\n    agent: mock\n    prompt: \"say VERDICT: PASS\"\n",
    );
    let mut watcher = side.watcher();
    watcher.says("no phase has been opened");
    watcher.stop();
    side.collab(["open-phase", "login"]).succeeds();

    // Its first line is its start, and the second how things stand. Any later one is progress.
    'lives: for life in 0.. {
        assert!(life < 100, "the loop makes no progress");
        let mut watcher = side.watcher();
        for _ in 0..1 + life % 2 {
            if watcher.says("").contains("login: closed") {
                watcher.stop();
                break 'lives;
            }
        }
        watcher.running.process.kill();
    }

    let mut steps: Vec<_> =
        side.entries("log", "transition").iter().map(|entry| entry["step"].as_u64().unwrap()).collect();
    steps.sort();
    steps.dedup();
    assert_eq!(steps, [1, 2, 3, 4, 5, 6]);
    assert_eq!(world.records().len(), 2);
}
