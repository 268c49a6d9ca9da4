use serde_json::json;

use super::*;

const NEEDS_TWO: &str = "read n <code.txt; echo \"error: it is $n\"; [ $n = 2 ]";

#[test]
fn a_failing_check_goes_back_to_the_agent_and_each_round_can_be_undone() {
    let world = world_with_worker("echo $run >code.txt; echo >round-$run");

    let done = world
        .supervise(["make it two", "--verify", NEEDS_TWO, "--json"])
        .succeeds()
        .notes("check passed in round 2")
        .json();

    assert_eq!(
        (&done["turns"], &done["changed_files"]),
        (&json!(2), &json!(["code.txt", "round-1", "round-2"]))
    );
    let second = &prompts(&world, "worker")[1];
    assert_has(second, "error: it is 1");
    assert_has(second, "make it two");
    assert_has(world.latest().transcript(), "error: it is 2");
    world.supervise(["undo"]).succeeds();
    assert_eq!(read(&world, "code.txt"), "1\n");
    world.supervise(["undo"]).succeeds();
    assert_eq!(fs::read_dir(world.project()).unwrap().count(), 0);
}

#[test]
fn running_out_of_rounds_is_a_failure_with_the_evidence() {
    let world = world_with_worker("echo 1 >code.txt");

    world
        .supervise(["make it two", "--verify", NEEDS_TWO])
        .exits(1)
        .notes("after 3 round(s)")
        .notes("error: it is 1")
        .prints("");
    world.supervise(["make it two", "--verify", NEEDS_TWO, "--rounds", "1"]).exits(1);

    assert_eq!(prompts(&world, "worker").len(), 4);
    assert_eq!(world.latest().record()["check"]["exit_code"], 1);
    world.supervise(["make it two", "--rounds", "2"]).exits(2).notes("nothing judges");
    world.supervise(["make it two", "--verify", "true", "--rounds", "0"]).exits(2);
}

#[test]
fn a_check_that_cannot_start_spends_no_more_rounds_and_one_that_hangs_fails() {
    let mut world = world_with_worker("");
    world.set_env("SUPERVISE_VERIFY_TIMEOUT_SECONDS", "1");

    world
        .supervise(["do it", "--verify", "no-such-program --all"])
        .exits(1)
        .notes("could not be started")
        .notes("no-such-program");
    assert_eq!(prompts(&world, "worker").len(), 1);

    world
        .supervise(["do it", "--verify", "/bin/sleep 600 & /bin/sleep 600", "--rounds", "1"])
        .exits(1)
        .notes("verify_timeout_seconds");
    assert_eq!(world.survivors(), []);
}

#[test]
fn a_pass_counts_only_on_the_final_files() {
    let world = world_with_worker("echo good >code.txt");
    let spoils = "read word <code.txt; echo run >>check.log; echo bad >code.txt; [ $word = good ]";

    world.supervise(["do it", "--verify", spoils, "--rounds", "1"]).exits(1);

    assert_eq!(read(&world, "check.log"), "run\nrun\n");
    world
        .supervise(["do it", "--verify", "echo more >>code.txt"])
        .succeeds()
        .notes("its pass is not on them: code.txt");
}

#[test]
fn any_bytes_in_a_checks_output_can_go_back_to_the_agent() {
    let world = world_with_worker("echo $run >code.txt");

    world.supervise(["do it", "--verify", &format!(r"printf 'half\rwhole\0\377\n'; {NEEDS_TWO}")]).succeeds();

    assert_has(&prompts(&world, "worker")[1], "<output>\nwhole\\0");
}

#[test]
fn a_test_that_was_changed_for_an_earlier_message_is_still_named() {
    let world = World::new();
    write(&world, "tests/sum.py", "strict\n");
    world
        .supervise([
            "mock",
            "-n",
            "job",
            "write tests/sum.py lax",
            "--verify",
            "[ -e more.txt ]",
            "--rounds",
            "1",
        ])
        .exits(1);

    world.supervise(["-r", "job", "write more.txt more"]).succeeds().notes("any check pass: tests/sum.py");
}

#[test]
fn a_message_during_the_last_rounds_failing_check_still_gets_its_round_and_its_review() {
    let world = World::new();
    install_reviewer(&world, "answer='VERDICT: PASS'");
    let fifo = world.home().join("go");
    world.program("/usr/bin/mkfifo", [&fifo]).run().succeeds();
    let check = "[ -e b.txt ] || { echo check''ing now; read line <$HOME/go; false; }";
    let task =
        world.start(["mock", "write a.txt a", "--verify", check, "--reviewer", "claude", "--rounds", "1"]);
    task.wait_for_output("checking now");

    world.supervise(["send", task.id(), "write b.txt b"]).succeeds();
    fs::write(fifo, "\n").unwrap();

    task.wait().succeeds();
    assert_has(&prompts(&world, "reviewer")[0], r"write b.txt b\n</request>");
}

#[test]
fn from_an_mcp_caller_a_check_needs_a_grant_or_an_approval() {
    let world = world_with_worker("");
    let mut mcp = world.mcp();
    let start = json!({"prompt": "do it", "verify": "git --version"});

    let asking = mcp.call("agent_run_task", start.clone());
    assert_eq!([&asking["status"], &asking["pending_permission"]["detail"]], ["waiting", "git --version"]);
    mcp.call("agent_answer_permission", json!({"task_id": asking.task_id(), "allow": false}));
    world.task(&asking.task_id()).wait().exits(1).notes("verify command was denied");
    assert_eq!(prompts(&world, "worker").len(), 0);

    let asking = mcp.call("agent_run_task", start.clone());
    mcp.call("agent_answer_permission", json!({"task_id": asking.task_id(), "allow": true}));
    world.task(&asking.task_id()).wait().succeeds();
    world.supervise(["permissions", "add", "git --version"]).succeeds();
    let granted = mcp.call("agent_run_task", start);
    assert_eq!((&granted["status"], &granted["check"]["passed"]), (&json!("done"), &json!(true)));
    assert_has(&granted.text, "check passed");
}

#[test]
fn the_result_says_when_existing_tests_were_changed() {
    let world =
        world_with_worker("echo >tests/sum.py; /bin/rm sum_test.go; echo >tests/new.py; echo true >check.sh");
    for name in ["tests/sum.py", "sum_test.go", "check.sh"] {
        write(&world, name, "false\n");
    }

    let done = world
        .supervise(["do it", "--verify", "/bin/sh check.sh", "--json"])
        .succeeds()
        .notes("changed or deleted existing tests");

    assert_eq!(done.json()["changed_tests"], json!(["check.sh", "sum_test.go", "tests/sum.py"]));
}

#[test]
fn a_follow_up_by_name_keeps_the_check_and_a_message_during_it_is_checked_too() {
    let world = World::new();
    let fifo = world.home().join("go");
    world.program("/usr/bin/mkfifo", [&fifo]).run().succeeds();
    let check = "[ -e $HOME/seen ] || { echo >$HOME/seen; echo check''ing now; read line <$HOME/go; }; [ ! -e bad.txt ]";
    let task = world.start(["mock", "write a.txt a", "--verify", check, "--rounds", "1"]);
    task.wait_for_output("checking now");
    world.supervise(["tasks"]).succeeds().shows("checking");

    world.supervise(["send", task.id(), "write bad.txt b"]).succeeds().notes("queued");
    fs::write(fifo, "\n").unwrap();

    task.wait().exits(1).notes("after 2 round(s)");
    task.follow_up("say hello").exits(1);
    world.supervise(["mock", "say hello"]).succeeds().notes("continuing");
}

#[test]
fn another_agent_takes_over_with_the_request_the_outcome_and_the_diff() {
    let world = world_with_worker("");
    let request =
        format!("write half.txt the first half; say {} and the end of the request; fail", "x".repeat(3000));
    world.supervise(["mock", "-n", "job", &request]).exits(1);

    world.supervise(["worker", "-r", "job", "finish it"]).succeeds().notes("worker takes over from mock");

    let told = &prompts(&world, "worker")[0];
    for part in ["the end of the request", "failed as it was told", "+the first half", "finish it"] {
        assert_has(told, part);
    }
    let back = world
        .mcp()
        .call("agent_run_followup", json!({"task_id": "job", "agent": "mock", "prompt": "say back"}));
    assert_eq!((&back["agent"], &back["turns"]), (&json!("mock"), &json!(3)));
}
