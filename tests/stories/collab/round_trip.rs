use serde_json::json;

use super::submitted;
use crate::support::{Side, World, assert_has, text, two_sides};

#[test]
fn a_phase_goes_from_open_to_closed_over_mcp() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    let [mut a, mut b] = [(); 2].map(|()| world.command(["mcp", "--tools", "collab"]).mcp());
    let none = || json!({});

    assert_eq!(a.call("open_phase", worker.with(json!({"phase": "login"})))["state"], "waiting_for_claude");
    assert_eq!(a.call("claim_work", worker.with(none()))["state"], "claude_working");
    worker.write("code.txt", "two\n");
    a.is_refused("submit_report", worker.with(none()), "no more than its template");
    worker.write(".agent/CLAUDE_REPORT.md", "Made it two.\n");
    a.call("submit_report", worker.with(json!({"extraPaths": ["code.txt"]})));

    let seen = b.call("status", reviewer.with(json!({"fetchFirst": true})));
    assert_eq!((&seen["state"], &seen["branchMatches"]), (&json!("waiting_for_codex"), &json!(false)));
    b.call("fetch", reviewer.with(json!({"phase": "login"})));
    assert_eq!(reviewer.read("code.txt"), "two\n");
    let report = b.call("read_report", reviewer.with(none()));
    assert_eq!((&report["content"], &report["valid"]), (&json!("Made it two.\n"), &json!(true)));
    assert_has(&report.text, "Made it two.");
    assert_eq!(b.call("claim_review", reviewer.with(none()))["state"], "codex_reviewing");
    let verdict = json!({"verdict": "PASS", "accepted": "All of it.", "requiredChanges": "None.", "risks": "None.",
        "nextStep": "Close.", "expectedBranch": "collab/login"});
    assert_eq!(b.call("write_verdict", reviewer.with(verdict))["state"], "codex_reviewing");
    b.is_refused("push_verdict", reviewer.with(json!({"verdict": "FAIL"})), "says PASS");
    assert_eq!(b.call("push_verdict", reviewer.with(json!({"verdict": "PASS"})))["state"], "codex_passed");

    assert_eq!(a.call("sync_status", worker.with(none()))["transitions"].as_array().unwrap().len(), 5);
    let read = a.call("read_verdict", worker.with(none()));
    assert_eq!((&read["verdict"], &read["accepted"]), (&json!("PASS"), &json!("All of it.")));
    assert_eq!(a.call("close", worker.with(json!({"reason": "done"})))["state"], "closed");
    assert_eq!(worker.git(["rev-list", "--count", "main..@{upstream}"]), "6\n");
    assert_eq!(worker.git(["status", "--porcelain"]) + &reviewer.git(["status", "--porcelain"]), "");
}

#[test]
fn beside_other_tools_the_names_have_a_prefix() {
    let world = World::new();
    let (worker, _) = two_sides(&world);
    let mut mcp = world.command(["mcp", "--tools", "terminals,collab"]).mcp();

    let tools = mcp.tools();

    assert_eq!(tools.iter().filter(|tool| text(&tool["name"]).starts_with("collab_")).count(), 12);
    assert_has(text(&mcp.call("collab_status", worker.with(json!({})))["next"]), "collab_open_phase");
    mcp.is_refused("collab_status", json!({"repoPath": "worker"}), "not absolute");
}

#[test]
fn a_fail_goes_back_to_the_worker_and_counts_a_round() {
    let world = World::new();
    let (worker, reviewer) = submitted(&world);

    reviewer.judges("FAIL");

    worker
        .collab(["sync-status"])
        .succeeds()
        .shows("waiting_for_claude, after 1 failed")
        .notes("read-verdict");
    worker.collab(["read-verdict"]).succeeds().shows("code.txt:1 is off");
    worker.collab(["close"]).exits(1).notes("before a PASS");
    worker.submits("three\n");
    reviewer.collab(["claim-review"]).succeeds();
    reviewer.collab(["push-verdict"]).exits(1).notes("stale");
    assert_eq!(reviewer.read("code.txt"), "three\n");
    worker.collab(["close", "--abandon"]).succeeds().shows("abandoned");
    worker.collab(["open-phase", "q"]).succeeds();
    assert_eq!(reviewer.status()["phase"], "q");
}

#[test]
fn of_two_reviewers_who_claim_at_once_exactly_one_wins() {
    let world = World::new();
    let (worker, first) = submitted(&world);
    let second = Side::cloned(&world, "second");
    second.collab(["fetch", "p"]).succeeds();
    let (sides, submission) = ([&first, &second], worker.git(["rev-parse", "HEAD"]));
    let before = sides.map(Side::picture);

    for _ in 0..50 {
        let claims =
            sides.map(|side| side.command(["collab", "claim-review"]).spawn()).map(|claim| claim.finish());

        let winner =
            claims.iter().position(|claim| claim.code == Some(0)).unwrap_or_else(|| panic!("{claims:?}"));
        assert_eq!(claims[1 - winner].code, Some(1), "{claims:?}");
        assert_eq!(sides[1 - winner].picture(), before[1 - winner]);
        sides[winner].git(["reset", "--quiet", "--hard", submission.trim()]);
        worker.git(["push", "--quiet", "--force"]);
    }
}

#[test]
fn neither_side_needs_to_commit_what_init_wrote() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    worker.git(["rm", "-r", "--quiet", ".agent"]);
    worker.git(["commit", "--quiet", "-m", "without"]);
    worker.git(["push", "--quiet"]);
    reviewer.git(["pull", "--quiet"]);
    reviewer.collab(["status"]).exits(1).notes("supervise collab init");

    for side in [&worker, &reviewer] {
        side.collab(["init"]).succeeds().shows("COLLAB_MODE.yaml");
    }
    worker.collab(["open-phase", "p"]).succeeds();
    reviewer.collab(["fetch", "p"]).succeeds().shows("waiting_for_claude");

    assert_eq!(worker.git(["status", "--porcelain"]) + &reviewer.git(["status", "--porcelain"]), "");
    assert_eq!(worker.git(["ls-files", ".agent/watch.yaml"]), "");
}
