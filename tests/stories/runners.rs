//! Tasks under a runner, with shell scripts as prefixes. `tests/real_runners/` has Slurm and bubblewrap.

use std::fs;

use serde_json::json;

use crate::support::*;

/// Waits until `$HOME/open` exists, and notes a TERM.
const WAITS: &str = "trap 'echo withdrawn >>$HOME/log; exit 1' TERM; echo 'job 7 is pending' >&2
until [ -e $HOME/open ]; do /bin/sleep 0.02; done; exec \"$@\"";

fn world_with_runner(prefix: &str) -> World {
    let world = World::new();
    world.install_script("prefix", prefix);
    world.configure("max_concurrent = 1\n[runners.far]\ncommand = ['prefix']\nmax_concurrent = 2");
    world
}

fn log(world: &World) -> String {
    fs::read_to_string(world.home().join("log")).unwrap_or_default()
}

#[test]
fn a_banner_is_skipped_and_the_task_keeps_its_runner_and_its_undo() {
    let world = world_with_runner("echo job >>$HOME/log; printf 'Welcome!\\n\\377 no newline'; exec \"$@\"");

    let first = world.supervise(["mock", "--runner", "far", "write a.txt one; say Written."]);
    first.succeeds().prints("Wrote a.txt. Written.\n").notes("mock under far").omits("Welcome");
    world.latest().follow_up("write a.txt two").succeeds();

    assert_eq!(world.latest().record()["runner"], "far");
    world.supervise(["undo"]).succeeds();
    assert_has(fs::read_to_string(world.project().join("a.txt")).unwrap(), "one");
    world.supervise(["-r", "latest", "--runner", "", "say Home."]).succeeds();
    assert_eq!(log(&world), "job\njob\n");
}

#[test]
fn the_agent_gets_the_clients_variables_as_the_prefix_leaves_them() {
    let mut world = world_with_runner("unset SECRET; GPU=1 exec \"$@\"");
    world.set_env("SECRET", "kept");
    world.set_env("GPU", "0,1");
    let claude = world.install("claude", Script::claude().answers("Done."));

    world.supervise(["--runner", "far", "look around"]).succeeds();
    let launch = claude.last_launch();
    assert_eq!([launch.variable("GPU"), launch.variable("SECRET")], [Some("1"), None]);

    world.install_script("prefix", "cd /; exec /usr/bin/env -i GPU=2 \"$@\"");
    world.supervise(["look again"]).succeeds();
    let launch = claude.last_launch();
    assert_eq!([launch.variable("GPU"), launch.variable("SECRET")], [Some("2"), Some("kept")]);
}

#[test]
fn a_task_that_waits_is_queued_with_its_clock_stopped_and_holds_up_nobody() {
    let world = world_with_runner(WAITS);
    let start = || {
        let message = world.command(["mock", "--runner", "far", "write far.txt x"]);
        world.start_with(message.env("SUPERVISE_STALL_SECONDS", "1"))
    };
    let tasks = [start(), start(), start()];
    tasks[..2].iter().for_each(|task| task.wait_for_output("job 7 is pending"));

    world.supervise(["mock", "--new", "sleep 2; write near.txt x"]).succeeds();
    world.supervise(["undo", world.latest().id()]).succeeds();
    fs::write(world.project().join("mine.txt"), "x").unwrap();
    for task in &tasks {
        assert_eq!((task.status().as_str(), task.record().get("stalled_since")), ("queued", None));
    }
    assert_lacks(tasks[2].transcript(), "waiting for the runner");
    fs::write(world.home().join("open"), "").unwrap();

    for task in &tasks {
        task.wait().succeeds();
        world.supervise(["diff", task.id()]).omits("mine.txt");
    }
}

#[test]
fn a_cancel_and_the_daemons_death_each_let_the_prefix_withdraw() {
    let world = world_with_runner(WAITS);
    let [one, other] = [(); 2].map(|()| world.start(["mock", "--runner", "far", "say Hello."]));
    [&one, &other].iter().for_each(|task| task.wait_for_output("job 7 is pending"));

    one.cancel().shows("is canceled");
    assert_eq!(log(&world), "withdrawn\n");
    world.daemon().kill();

    eventually("nothing is left", || world.processes().is_empty());
    assert_eq!(log(&world), "withdrawn\nwithdrawn\n");
    assert_eq!(other.status(), "interrupted");
}

#[test]
fn a_runner_that_does_not_start_the_task_fails_it_with_the_cause() {
    let faults = [
        ("echo 'invalid partition' >&2; exit 1", "exited with status 1: invalid partition"),
        ("echo 'Closed for maintenance'", "exited with status 0: Closed for maintenance"),
        ("exec /nowhere/supervise", "/nowhere/supervise: not found"),
        ("echo 'supervise outpost 0.0.1+1'; exec /bin/sleep 600", "has supervise 0.0.1+1, and the daemon is"),
        ("\"$@\" | { read -r line; echo \"$line\"; echo 'Out of quota'; /bin/cat; }", "`Out of quota"),
    ];
    for (prefix, cause) in faults {
        let world = world_with_runner(prefix);

        world
            .supervise(["mock", "--runner", "far", "say Hello."])
            .exits(1)
            .notes("the runner far")
            .notes(cause);

        assert_eq!(world.latest().status(), "failed");
        world.wait_until_nothing_survives();
    }
}

#[test]
fn a_job_that_is_killed_or_frozen_ends_its_task_and_leaves_nothing() {
    let world = world_with_runner(
        "/bin/sh -c 'echo $$ >$HOME/log; exec \"$@\"' sh \"$@\" || { echo 'DUE TO TIME LIMIT' >&2; exit 143; }",
    );
    let script = Script::claude().forks_every_kind_of_child().says("Busy.").hangs();
    world.install("claude", script);
    let start_and_signal = |signal| {
        let task = world.start(["--runner", "far", "work hard"]);
        task.wait_for_output("Busy.");
        Process::with_pid(log(&world).trim().parse().unwrap()).signal(signal);
        task
    };

    start_and_signal(Signal::KILL).wait().exits(1).notes("ended during the turn").notes("DUE TO TIME LIMIT");
    assert_eq!(world.survivors(), []);

    let frozen = start_and_signal(Signal::STOP);
    frozen.cancel().shows("is canceled");
    assert_has(frozen.transcript(), "stopped answering");
    assert_eq!(world.survivors(), []);
}

#[test]
fn a_bad_choice_of_runner_starts_nothing() {
    let world = world_with_runner("exec \"$@\"");

    world.supervise(["mock", "--runner", "fra", "say x"]).exits(2).notes("choose from far");
    world.supervise(["mock", "--runner", "far", "--keep-running", "say x"]).exits(2).notes("kept running");
    world.configure("[runners.far]\ncommand = ['absent']");
    let call = json!({"agent": "mock", "prompt": "x", "runner": "far"});
    world.mcp().is_refused("agent_run_task", call, "no program `absent`");
    assert!(world.records().is_empty());
    world.configure("[runners.far]\ncommand = []");
    world.supervise(["mock", "say x"]).notes("expected a program");
}

#[test]
fn the_check_shares_the_agents_job_and_the_reviewer_gets_the_slot_after_it() {
    let world = world_with_runner(
        "until /bin/mkdir $HOME/slot 2>/dev/null; do /bin/sleep 0.02; done
echo job >>$HOME/log; JOB=yes \"$@\"; /bin/rmdir $HOME/slot",
    );
    world.install("claude", Script::claude().runs("cat a.txt", "x").answers("VERDICT: PASS"));
    let check = "echo check $JOB >>$HOME/log";

    let message = ["mock", "--runner", "far", "--verify", check, "--reviewer", "claude", "write a.txt x"];
    world.supervise(message).succeeds();

    assert_eq!(log(&world), "job\ncheck yes\njob\n");
}

#[test]
fn a_worker_cannot_leave_its_runner() {
    let world = world_with_runner("exec \"$@\"");
    world.install_script(
        "worker",
        "exec 2>&1 </dev/null; supervise mock 'say Child.'; supervise mock --runner '' 'say x'; supervise term spawn true; \
         supervise mock --cwd $HOME 'say x'; exit 0",
    );
    world.configure(
        "[runners.far]\ncommand = ['prefix']\n[agents.worker]\ncommand = ['worker', '{{prompt}}']",
    );

    let outcome = world.supervise(["worker", "--runner", "far", "--access", "full", "get out"]).succeeds();

    outcome
        .shows("Child.")
        .shows("runs where that one does")
        .shows("outside its runner")
        .shows("outside the directories");
    assert_eq!(world.records().iter().map(|record| &record["runner"]).collect::<Vec<_>>(), ["far"; 2]);
}

#[test]
fn a_directory_that_has_become_a_link_is_not_given_to_the_runner() {
    let world = world_with_runner("exec \"$@\"");
    let inner = world.project().join("inner");
    fs::create_dir(&inner).unwrap();
    let [first, _second] = [(); 2].map(|()| world.start(["mock", "--runner", "far", "sleep 600"]));
    let queued = world.start(["mock", "--runner", "far", "--cwd", "inner", "write out.txt x"]);

    fs::remove_dir(&inner).unwrap();
    std::os::unix::fs::symlink(world.home(), &inner).unwrap();
    first.cancel();

    queued.wait().exits(1).notes("now leads elsewhere");
    assert!(!world.home().join("out.txt").exists());
}
