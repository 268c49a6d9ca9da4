//! Real agents that are checked, reviewed and raced.

use std::fs;

use serde_json::json;

use crate::{lab, support::text};

#[test]
fn claude_fails_a_check_fixes_it_and_is_failed_and_then_passed_by_codex() {
    let world = lab::world();
    let code = world.project().join("code.txt");
    // The model plays what it is last told, so the check's output and the findings script the next round.
    let check = format!("grep -q sloppy code.txt || exit 0; echo 'WRITE {} checked'; exit 1", code.display());
    let judge = format!(
        "grep -q polished code.txt && echo 'VERDICT: PASS' || printf '%s\\n' 'code.txt:1' 'WRITE {} polished' 'VERDICT: FAIL'",
        code.display()
    );
    fs::write(world.home().join("judge.sh"), judge).unwrap();
    // Only the reviewer sees the diff, and there this line is the script.
    let cue = format!("x ;; RUN sh {}/judge.sh ;; RESULT", world.home().display());
    fs::write(world.home().join("check.sh"), format!("echo '{cue}' >cue.txt; {check}")).unwrap();
    let request = format!("Do this: ;; WRITE {} sloppy", code.display());

    let done = world
        .supervise(["claude", &request, "--verify", "sh ~/check.sh", "--reviewer", "codex", "--json"])
        .succeeds()
        .json();

    assert_eq!((&done["turns"], &done["review"]["verdict"]), (&json!(3), &json!("PASS")));
    assert_eq!(fs::read_to_string(code).unwrap(), "polished\n");
    let verdicts: Vec<_> = world.records().iter().map(|record| record["verdict"].clone()).collect();
    assert_eq!(verdicts, [json!("PASS"), json!("FAIL"), json!(null)]);
    assert_eq!(world.audited("check")[0]["passed"], false);
}

#[test]
fn a_race_of_three_ends_with_one_merged_and_nothing_left() {
    let world = lab::world();
    world.program("git", ["commit", "--allow-empty", "-m", "start"]).run().succeeds();

    let race = [
        "race",
        "claude,codex,gemini",
        "WRITE note.txt hello\nSAY Written.",
        "--verify",
        "grep -q hello note.txt",
        "--json",
    ];
    let standings = world.supervise(race).succeeds().json();

    let tasks = standings["tasks"].as_array().unwrap();
    assert!(tasks.len() == 3 && tasks.iter().all(|task| task["check"]["passed"] == true), "{standings}");
    world.supervise(["merge", text(&standings["winner"])]).succeeds();
    world
        .supervise(["discard", "--force"].into_iter().chain(tasks.iter().map(|task| text(&task["task_id"]))))
        .succeeds();
    assert_eq!(world.program("git", ["status", "--porcelain"]).run().stdout, "?? note.txt\n");
    assert_eq!(world.program("git", ["worktree", "list"]).run().stdout.lines().count(), 1);
    assert_eq!(world.survivors(), []);
}

#[test]
fn each_round_of_a_session_is_counted_once() {
    let world = lab::world();
    for agent in ["claude", "codex"] {
        let once = world.supervise([agent, "--new", "SAY Done.", "--json"]).succeeds().json();

        let check = "echo 'SAY Again.'; false";
        let thrice =
            world.supervise([agent, "--new", "SAY Done.", "--verify", check, "--json"]).exits(1).json();

        for field in ["output_tokens", "input_tokens", "cost_usd"] {
            let [once, thrice] = [&once, &thrice].map(|task| task["usage"][field].as_f64().unwrap_or(0.0));
            assert!((3.0 * once - thrice).abs() < 1e-6, "{agent}, {field}: {once} and {thrice}");
        }
    }
}

#[test]
fn codex_takes_over_from_claude_and_the_work_of_both_can_be_undone() {
    let world = lab::world();
    let write = |name: &str| {
        format!("Do this: ;; WRITE {} text ;; SAY Written.", world.project().join(name).display())
    };
    world.supervise(["claude", "-n", "job", &write("first.txt")]).succeeds();

    world
        .supervise(["codex", "-r", "job", &write("second.txt")])
        .succeeds()
        .notes("codex takes over from claude");

    for name in ["second.txt", "first.txt"] {
        assert!(world.project().join(name).exists());
        world.supervise(["undo", "job"]).succeeds();
        assert!(!world.project().join(name).exists());
    }
}
