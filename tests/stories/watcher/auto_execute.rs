use std::fs;

use serde_json::Value;

use super::{REVIEWER, WORKER, script, submit};
use crate::support::{Script, World, assert_has, eventually, text, two_sides};

#[test]
fn two_watchers_with_commands_go_through_a_fail_to_closed() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    let work = "echo $SUPERVISE_COLLAB_ROUND > round; echo \"Round $SUPERVISE_COLLAB_ROUND.\" > .agent/CLAUDE_REPORT.md; supervise collab submit-report round";
    let review = "read round < round; [ $round = 1 ] && verdict=PASS; supervise collab write-verdict ${verdict:-FAIL} --required-changes again";
    worker.configure_watcher(&format!("{WORKER}{}", script("claude", work)));
    reviewer.configure_watcher(&format!("{REVIEWER}{}", script("codex", review)));
    worker.collab(["open-phase", "login", "--goal", "$(false)"]).succeeds();

    let mut working = worker.watcher();
    working.says("waiting_for_codex (step 3");
    let mut reviewing = reviewer.watcher();
    reviewing.says("checked out collab/login");
    reviewing.says("waiting_for_claude, after 1 failed");
    working.polls_and_says("waiting_for_codex, after 1 failed");
    reviewing.polls_and_says("login: closed");

    let calls = reviewer.entries("audit", "call");
    let verbs: Vec<_> = calls.iter().map(|call| text(&call["verb"])).collect();
    assert_eq!(verbs, ["fetch", "claim_review", "push_verdict", "claim_review", "push_verdict", "close"]);
    let request = fs::read(worker.path.join(".agent/auto_requests/login-2-claude.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&request).unwrap()["goal"], "$(false)");
    assert_eq!(worker.git(["status", "--porcelain"]), "");
}

#[test]
fn a_trigger_gets_no_shell_and_its_output_and_time_are_capped() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let trigger = world.install("trigger", Script::new().emits("x", 100_000).hangs());
    let command = "command: trigger\n    args: [\"$HOME; {{phase}}\", \"{{request}}\"]\n    timeout_sec: 3";
    side.configure_watcher(&format!("{WORKER}triggers:\n  claude:\n    {command}\n"));
    side.collab(["open-phase", "login"]).succeeds();

    let mut watcher = side.watcher();
    watcher.says("the trigger was ended at its timeout_sec");
    watcher.polls_quietly();

    let request = side.path.join(".agent/auto_requests/login-2-claude.json");
    assert!(
        trigger.last_launch().arguments.ends_with(&["$HOME; login".into(), request.to_str().unwrap().into()])
    );
    assert_eq!(trigger.launches().len(), 1);
    assert_eq!(text(&side.entries("audit", "trigger_end")[0]["stdout"]).len(), 4096);
}

#[test]
fn the_kill_switch_holds_the_watcher_back_and_ends_its_trigger() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    world.install("trigger", Script::new().hangs());
    side.configure_watcher(&format!("{WORKER}triggers:\n  claude:\n    command: trigger\n"));
    side.collab(["open-phase", "login"]).succeeds();
    side.write(".agent/watch.kill", "");

    let mut watcher = side.watcher();
    watcher.says("auto-execute is off while .agent/watch.kill exists");
    watcher.polls_quietly();
    assert_eq!(side.entries("audit", "call").len(), 0);
    fs::remove_file(side.path.join(".agent/watch.kill")).unwrap();
    watcher.polls_and_says("running `trigger`");
    side.write(".agent/watch.kill", "");

    watcher.polls_and_says("the trigger was ended by the kill switch");
}

#[test]
fn an_agents_task_outlives_the_watcher_but_not_the_kill_switch() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    side.configure_watcher(&format!(
        "{WORKER}triggers:\n  claude:\n    agent: mock\n    prompt: sleep 600\n"
    ));
    side.collab(["open-phase", "login"]).succeeds();
    let watcher = side.watcher();
    eventually("the task has begun", || !world.records().is_empty());

    watcher.stop();
    let mut watcher = side.watcher();
    watcher.says("login: claude_working");
    assert_eq!(world.supervise(["bg", "--json"]).json()["tasks"].as_array().unwrap().len(), 1);
    side.write(".agent/watch.kill", "");

    watcher.polls_and_says("is canceled");
}

#[test]
fn a_dirty_clone_and_a_foreign_lease_are_left_alone() {
    let world = World::new();
    let (worker, other) = two_sides(&world);
    other.configure_watcher(WORKER);
    worker.collab(["open-phase", "login"]).succeeds();
    worker.collab(["claim-work"]).succeeds();
    other.write("staged.txt", "mine");
    other.git(["add", "staged.txt"]);

    let mut watcher = other.watcher();
    assert_has(watcher.says("fetch failed"), "uncommitted changes");
    watcher.polls_quietly();
    assert_eq!(other.git(["status", "--porcelain", "--branch"]), "## main...origin/main\nA  staged.txt\n");
    other.git(["reset", "--quiet"]);
    watcher.polls_and_says("holds the lease until");

    assert_eq!(watcher.stop().omits("claim_work after").stdout.matches("fetch failed").count(), 1);
}

#[test]
fn the_loop_cap_and_the_allowlist_stop_the_watcher() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    worker.configure_watcher(&format!("{WORKER}    max_loops_per_phase: 1\n"));
    let review = script("codex", "supervise collab write-verdict FAIL --required-changes more");
    reviewer.configure_watcher(&(REVIEWER.replace(" push_verdict,", "") + &review));
    submit(&worker, "login");

    reviewer.watcher().says("push_verdict is due, but is not on the allowlist");
    reviewer.collab(["push-verdict"]).succeeds();
    worker.watcher().says("the loop cap of 1 is reached");

    assert_eq!(worker.collab(["status", "--json"]).json()["state"], "waiting_for_claude");
}

#[test]
fn an_old_or_stale_verdict_is_not_pushed() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    reviewer.configure_watcher(REVIEWER);
    submit(&worker, "login");
    let mut watcher = reviewer.watcher();
    watcher.says("the request for the codex role is in");
    reviewer.collab(["write-verdict", "PASS"]).succeeds();
    let verdict = fs::File::open(reviewer.path.join(".agent/CODEX_VERDICT.md")).unwrap();
    verdict.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();

    watcher.polls_and_says("the verdict is over 1h00m old");
    reviewer.collab(["write-verdict", "PASS"]).succeeds();
    worker.collab(["sync-status"]).succeeds();
    worker.write("late.txt", "unreviewed");
    worker.git(["add", "late.txt"]);
    worker.git(["commit", "-m", "Late"]);
    worker.git(["push", "origin", "HEAD"]);

    watcher.polls_and_says("codex_reviewing (step 5");
    watcher.stop().omits("called push_verdict");
}

#[test]
fn a_failed_agent_is_reported_once_and_a_follow_up_finishes_its_turn() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    side.configure_watcher(&format!("{WORKER}triggers:\n  claude:\n    agent: mock\n    prompt: fail\n"));
    side.collab(["open-phase", "login"]).succeeds();
    let mut watcher = side.watcher();
    watcher.says("is failed");
    watcher.polls_quietly();

    world.latest().follow_up("say It works now.").succeeds();
    eventually("the report is submitted", || {
        watcher.poll();
        watcher.running.stdout.so_far().contains("waiting_for_codex")
    });

    assert_eq!(watcher.stop().stdout.matches("is failed").count(), 1);
    assert_eq!(world.records().len(), 1);
}
