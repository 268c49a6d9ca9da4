//! What the daemon delivers for an `agent:` trigger.

use std::fs;

use super::{REVIEWER, WORKER, submit};
use crate::support::{Side, Watcher, World, assert_has, eventually, two_sides};

/// Opens a phase, and has the mock take these steps as its worker. It may run `sh ../work.sh`.
fn working<'a>(world: &World, side: &'a Side, steps: &str, script: &str) -> Watcher<'a> {
    fs::write(world.path("work.sh"), format!("PATH=$PATH:/usr/bin:/bin\nset -e\n{script}\n")).unwrap();
    let trigger = format!("agent: mock\n    allow: [/bin/sh ../work.sh]\n    prompt: {steps}");
    side.configure_watcher(&format!("{WORKER}triggers:\n  claude:\n    {trigger}\n"));
    side.collab(["open-phase", "p"]).succeeds();
    side.watcher()
}

const WORK: &str = "run /bin/sh ../work.sh";

fn published(side: &Side) -> String {
    side.git(["diff", "--name-status", "--no-renames", "main", "origin/collab/p", ":!.agent"])
}

/// A poll during a delivery that is about to fail does not start another.
fn polls_until_submitted(watcher: &Watcher) {
    eventually("the report is submitted", || {
        watcher.poll();
        watcher.running.stdout.so_far().contains("waiting_for_codex")
    });
}

#[test]
fn every_kind_of_change_is_submitted_and_none_of_the_users() {
    for settings in ["", "max_snapshot_file_bytes = 3", "max_snapshot_files = 1"] {
        let world = World::new();
        world.configure(settings);
        let (side, _) = two_sides(&world);
        ["gone", "old", "mine"].iter().for_each(|name| side.write(name, "before"));
        side.write(".gitignore", "*.log\n");
        side.commit_all("more");
        side.write("mine", "my edit");
        side.write("my notes", "private");
        let script =
            "rm gone; mv old new; echo x > run.log; echo own > own; git add own; git commit -qm own own
            rm code.txt; mkdir code.txt; for n in $(seq 120); do echo number $n > code.txt/$n; done";

        working(&world, &side, WORK, script).says("has delivered");

        let published = published(&side);
        assert_eq!(published.matches("A\tcode.txt/").count(), 120, "{settings}");
        let others: Vec<_> = published.lines().filter(|line| !line.contains('/')).collect();
        assert_eq!(others, ["D\tcode.txt", "D\tgone", "A\tnew", "D\told", "A\town"], "{settings}");
        assert_eq!(side.git(["status", "--porcelain"]), " M mine\n?? \"my notes\"\n");
    }
}

#[test]
fn work_that_is_mixed_with_the_users_edit_waits_for_them() {
    for script in ["echo agent >> code.txt", "git commit -qam all"] {
        let world = World::new();
        let (side, _) = two_sides(&world);
        side.write("code.txt", "password = hunter2\n");

        let mut watcher = working(&world, &side, WORK, script);
        assert_has(watcher.says("is not submitted"), "would go with it: code.txt");

        assert_eq!(published(&side), "");
        side.collab(["submit-report", "code.txt"]).succeeds();
    }
}

#[test]
fn a_worker_that_is_denied_and_changes_nothing_says_so_in_its_report() {
    let world = World::new();
    let (side, reviewer) = two_sides(&world);
    side.git(["config", "core.autocrlf", "true"]);

    working(&world, &side, "run touch made", "").says("has delivered");

    assert_eq!(published(&side), "");
    reviewer.collab(["fetch"]).succeeds();
    reviewer.collab(["read-report"]).succeeds().shows("Denied to the agent").omits("What is left");
}

#[test]
fn a_follow_up_submits_both_turns_but_not_what_the_user_did_between_them() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let mut watcher = working(&world, &side, "write first 1; fail", "");
    watcher.says("is failed");
    side.write("between", "mine");

    world.latest().follow_up("write second 2").succeeds();
    polls_until_submitted(&watcher);

    assert_eq!(published(&side), "A\tfirst\nA\tsecond\n");
}

#[test]
fn work_is_delivered_once_the_remote_and_the_daemon_are_back() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let mut watcher = working(&world, &side, WORK, "echo two > code.txt; mv ../remote.git ../away.git");
    watcher.says("git fetch failed");
    world.daemon().kill();
    side.write("later", "mine");

    fs::rename(world.path("away.git"), world.path("remote.git")).unwrap();
    polls_until_submitted(&watcher);

    assert_eq!(published(&side), "M\tcode.txt\n");
    assert_eq!(world.records().len(), 1);
}

#[test]
fn an_edit_after_the_task_has_ended_is_not_submitted_as_its_work() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let mut watcher = working(&world, &side, WORK, "echo two > code.txt; mv ../remote.git ../away.git");
    watcher.says("git fetch failed");
    watcher.stop();
    side.write("code.txt", "my experiment");

    fs::rename(world.path("away.git"), world.path("remote.git")).unwrap();

    side.watcher().says("would go with it: code.txt");
}

#[test]
fn a_kill_switch_that_is_on_at_the_start_ends_the_last_watchers_task() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let watcher = working(&world, &side, "sleep 600", "");
    eventually("the task has begun", || !world.records().is_empty());
    watcher.stop();
    side.write(".agent/watch.kill", "");

    side.watcher().says("was canceled by the kill switch");

    assert_eq!(side.status()["state"], "claude_working");
}

#[test]
fn a_reviewer_with_no_verdict_passes_nothing_until_a_follow_up_gives_one() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    reviewer.configure_watcher(&format!(
        "{REVIEWER}triggers:\n  codex:\n    agent: mock\n    prompt: say Fine.\n"
    ));
    submit(&worker, "p");
    let mut watcher = reviewer.watcher();
    watcher.says("did not end with a verdict");
    assert_eq!(worker.status()["state"], "codex_reviewing");

    world.latest().follow_up("say VERDICT: FAIL").succeeds();

    watcher.polls_and_says("waiting_for_claude, after 1 failed");
}

#[test]
fn abandoning_a_phase_ends_its_agents_task() {
    let world = World::new();
    let (side, other) = two_sides(&world);
    let mut watcher = working(&world, &side, "sleep 600", "");
    eventually("the task has begun", || !world.records().is_empty());

    other.collab(["fetch", "p"]).succeeds();
    other.collab(["close", "--abandon"]).succeeds();

    watcher.polls_and_says("is canceled");
}
