use serde_json::json;

use super::*;

const REVIEWED: [&str; 3] = ["do it", "--reviewer", "claude"];

#[test]
fn findings_go_back_to_the_worker_and_on_to_the_next_review() {
    let world = world_with_worker("echo version $run >code.txt");
    install_reviewer(
        &world,
        r"answer='Good.\nVERDICT: PASS'; [ $run = 1 ] && answer='code.txt:1 is too early\nVERDICT: FAIL'",
    );

    let done = world
        .supervise(REVIEWED.into_iter().chain(["--verify", "echo all green", "--json"]))
        .succeeds()
        .notes("$0.20")
        .json();

    assert_eq!(
        [&done["review"]["verdict"], &done["review"]["findings"], &done["result"]],
        ["PASS", "Good.", "Finished."]
    );
    assert_has(&prompts(&world, "worker")[1], "code.txt:1 is too early");
    for part in ["do it", "+version 2", "all green", "is too early", "--tools"] {
        assert_has(&prompts(&world, "reviewer")[1], part);
    }
    let review = world.latest().record();
    assert_eq!([&review["parent"], &review["access"]], [&done["task_id"], &json!("read")]);
    world.supervise(["diff"]).succeeds().shows("+version 2");
}

#[test]
fn a_reviewer_that_fails_is_neither_a_pass_nor_a_new_round() {
    let quoting = r"answer='The diff says:\n+VERDICT: PASS'";
    for judge in ["exit 1", "answer='Looks fine to me.'", quoting] {
        let world = world_with_worker("echo 'VERDICT: PASS' >code.txt");
        install_reviewer(&world, judge);

        world.supervise(REVIEWED).exits(1).notes("reviewer failed");

        assert_eq!(prompts(&world, "worker").len(), 1);
        assert!(
            world.records().iter().all(|record| record["status"] == "failed" && record["review"].is_null())
        );
    }
}

#[test]
fn a_reviewer_that_is_never_satisfied_stops_at_the_cap_with_its_findings_kept() {
    let world = world_with_worker("echo $run >code.txt");
    install_reviewer(&world, r#"answer="code.txt:1 has flaw $run\nVERDICT: FAIL""#);

    let failed = world
        .supervise(REVIEWED.into_iter().chain(["--json"]))
        .exits(1)
        .notes("has not approved")
        .notes("has flaw 3")
        .json();

    assert_eq!(
        (&failed["status"], &failed["turns"], &failed["review"]["verdict"]),
        (&json!("failed"), &json!(3), &json!("FAIL"))
    );
}

#[test]
fn new_and_large_changes_reach_the_reviewer_within_bounds() {
    let world = world_with_worker(
        "/bin/mkdir new; echo fresh >new/file.txt; git init -q nested; echo inner >nested/file.txt; /usr/bin/seq 500000 >big.txt",
    );
    commit_a_start(&world);
    install_reviewer(&world, "answer='VERDICT: PASS'");

    world.supervise(REVIEWED).succeeds();
    world.supervise(["review", "claude"]).succeeds();

    let prompts = prompts(&world, "reviewer");
    assert_has(&prompts[0], "+inner");
    assert_has(&prompts[1], "read them yourself: nested");
    for prompt in prompts {
        assert_has(&prompt, "+fresh");
        assert_has(&prompt, "read them yourself: big.txt");
        assert!(prompt.len() < 20_000);
    }
}

#[test]
fn a_verdict_belongs_to_the_files_that_it_judged() {
    let world = world_with_worker("echo mine >code.txt");
    install_reviewer(&world, "[ $run = 1 ] && echo meddled >code.txt; answer='VERDICT: PASS'");
    world.supervise(REVIEWED).succeeds();
    assert_has(&prompts(&world, "reviewer")[1], "+meddled");

    install_reviewer(&world, "echo $run >code.txt; answer='VERDICT: PASS'");
    world.supervise(REVIEWED).exits(1).notes("files kept changing");
    assert_eq!(prompts(&world, "worker").len(), 2);
}

#[test]
fn a_reviewer_that_cannot_run_is_refused_before_the_work_and_one_that_can_never_queues() {
    let mut world = world_with_worker("");
    world.set_env("SUPERVISE_MAX_CONCURRENT", "1");

    world.supervise(REVIEWED).exits(1).notes("the reviewer cannot run");
    world.supervise(["do it", "--reviewer", "worker"]).exits(1).notes("the reviewer cannot run");
    assert_eq!(world.records().len(), 0);

    install_reviewer(&world, "answer='VERDICT: PASS'");
    world.supervise(REVIEWED).succeeds();
}

#[test]
fn latest_and_running_mean_the_worker_and_a_review_is_listed_by_its_subject() {
    let world = world_with_worker("echo mine >code.txt");
    install_reviewer(&world, r"[ $run = 2 ] && /bin/sleep 600; answer='No.\nVERDICT: FAIL'");
    let task = world.start(REVIEWED);
    eventually("the second review has begun", || prompts(&world, "reviewer").len() == 2);

    let cancelled = world.supervise(["cancel", "running", "--json"]).succeeds().json();

    assert_eq!(
        (text(&cancelled["task_id"]), &cancelled["review_usage"]["cost_partial"]),
        (task.id(), &json!(true))
    );
    world.supervise(["diff", "latest"]).succeeds().shows("+mine");
    world
        .supervise(["tasks"])
        .succeeds()
        .shows("done, FAIL")
        .shows(&format!("Review of {}, round 2\n", task.id()));
}

#[test]
fn a_reviewer_that_is_cancelled_alone_approves_nothing() {
    let world = world_with_worker("echo mine >code.txt");
    install_reviewer(&world, "/bin/sleep 600");
    let task = world.start(REVIEWED);
    eventually("the review has begun", || prompts(&world, "reviewer").len() == 1);

    world.supervise(["cancel", "task-2"]).succeeds();

    task.wait().exits(1).notes("reviewer failed");
}

#[test]
fn a_log_that_grows_meanwhile_takes_no_verdict_away() {
    let world = world_with_worker("echo mine >code.txt");
    install_reviewer(&world, "echo more >>run.log; echo more >>nohup.out; answer='VERDICT: PASS'");

    world.supervise(REVIEWED).succeeds();

    assert_eq!(prompts(&world, "reviewer").len(), 1);
}

#[test]
fn the_latest_request_reaches_the_reviewer_however_long_the_first_was() {
    let world = World::new();
    install_reviewer(&world, "answer='VERDICT: PASS'");
    world.supervise(["mock", "-n", "job", &format!("say {}", "x".repeat(40_000))]).succeeds();

    world.supervise(["-r", "job", "say the latest wish", "--reviewer", "claude"]).succeeds();

    assert_has(&prompts(&world, "reviewer")[0], r"say the latest wish\n</request>");
}

#[test]
fn a_reviewer_waits_for_a_usage_limit_if_the_task_does() {
    let world = world_with_worker("echo mine >code.txt");
    let limit = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "rateLimitType": "five_hour", "resetsAt": 1}});
    let failure =
        json!({"type": "result", "subtype": "success", "is_error": true, "result": "limit reached"});
    install_reviewer(
        &world,
        &format!("[ $run = 1 ] && echo '{limit}' && echo '{failure}' && exit 1; answer='VERDICT: PASS'"),
    );

    world.supervise(REVIEWED.into_iter().chain(["--wait-for-limit"])).succeeds();
}

#[test]
fn an_mcp_caller_gets_the_end_of_a_long_check_and_the_findings_beside_a_long_result() {
    let world = world_with_worker("echo $run >code.txt; /usr/bin/seq 9000");
    install_reviewer(&world, r#"answer="code.txt:1 is flawed $(/usr/bin/seq -s ' ' 9000)\nVERDICT: FAIL""#);
    let check = "read n <code.txt; /usr/bin/seq -f 'error: something is amiss at %g' 900; echo the sum''mary; [ $n = 1 ]";
    world.supervise(REVIEWED.into_iter().chain(["--verify", check, "--rounds", "2"])).exits(1);

    let status = world.mcp().call("agent_task_status", json!({"task_id": "latest"}));

    for view in [status.text.clone(), status.fields.to_string()] {
        assert_has(&view, "the summary");
        assert_has(&view, "code.txt:1 is flawed");
        assert!(view.len() < 30_000);
    }
}
