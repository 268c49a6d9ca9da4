//! Review across machines, with nobody in either seat.

use serde_json::json;

use crate::{
    lab,
    support::{Side, text, two_sides},
};

#[test]
fn two_watchers_go_from_open_phase_through_a_fail_and_a_fix_to_closed() {
    let world = lab::world();
    let (worker, reviewer) = two_sides(&world);
    // The model's script is the same in each round, so these two make the difference.
    worker.write(
        "work.sh",
        "if [ -e answer.txt ]; then echo 42; else echo 41; fi > next; mv next answer.txt\n",
    );
    let check = "if grep -q 42 answer.txt; then echo 'VERDICT: PASS'; else echo 'The answer is off by one.'; echo 'VERDICT: FAIL'; fi\n";
    worker.write("check.sh", check);
    worker.git(["add", "work.sh", "check.sh"]);
    worker.git(["commit", "-m", "Add the scripts"]);
    let configure = |side: &Side, role: &str, allowlist: &[&str], trigger| {
        let config = json!({
            "schema_version": 1,
            "role": role,
            "watch": {"poll_interval_sec": 5},
            "safety": {"auto_execute": {"enabled": true, "allowlist": allowlist}},
            "triggers": {role: trigger},
        });
        side.write(".agent/watch.yaml", config.to_string());
    };
    let work = json!({"agent": "claude", "allow": ["sh work.sh"], "prompt": "RUN sh work.sh ;; SAY I wrote answer.txt."});
    configure(&worker, "claude", &["claim_work"], work);
    let review = json!({"agent": "codex", "prompt": "RUN sh check.sh ;; RESULT"});
    configure(&reviewer, "codex", &["claim_review", "push_verdict", "close"], review);
    let mut watchers = [worker.watcher(), reviewer.watcher()];
    watchers.iter_mut().for_each(|watcher| drop(watcher.says("no phase has been opened")));

    worker.collab(["open-phase", "answer", "--goal", "Write the answer to answer.txt."]).succeeds();

    let round = ["waiting_for_claude", "claude_working", "waiting_for_codex", "codex_reviewing"];
    for watcher in &mut watchers {
        for state in [&round[..], &round, &["codex_passed", "closed"]].concat() {
            watcher.says(&format!("answer: {state}"));
        }
    }
    assert_eq!(reviewer.git(["show", "HEAD:answer.txt"]), "42\n");
    assert!(lab::model_saw("The answer is off by one.\\n</findings>"));
    let records = world.records();
    let tasks: Vec<_> =
        records.iter().rev().map(|task| (text(&task["agent"]), text(&task["access"]))).collect();
    assert_eq!(tasks, [("claude", "edit"), ("codex", "read"), ("claude", "edit"), ("codex", "read")]);
}
