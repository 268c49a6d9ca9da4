//! Workers that call back in.

use serde_json::json;

use crate::support::*;

/// A Claude Code that runs `script` with its prompt's line as `$prompt`, and answers `Done.`.
fn world_with_worker(script: &str) -> World {
    let world = World::new();
    let result = json!({"type": "result", "subtype": "success", "result": "Done.", "total_cost_usd": 0.4, "session_id": "s"});
    let listen = "while read -r prompt; do case $prompt in *'\"type\":\"user\"'*) break; esac; done";
    world.install_script(
        "claude",
        &format!("{listen}\n{{ {script}\n}} </dev/null >>\"$HOME/log\" 2>&1\necho '{result}'"),
    );
    world
}

fn log(world: &World) -> String {
    std::fs::read_to_string(world.home().join("log")).unwrap_or_default()
}

#[test]
fn an_agent_that_delegates_to_itself_is_stopped_at_the_limit_and_ends_with_the_root() {
    let world = world_with_worker("supervise claude 'go deeper' || /bin/sleep 600");
    world.configure("max_concurrent = 1");

    let root = world.start(["go deep"]);
    eventually("the limit is reached", || log(&world).contains("max_depth is 2"));

    let records = world.records();
    assert_eq!([&records[0]["parent"], &records[1]["parent"]], [&records[1]["task_id"], &json!(root.id())]);
    let listing = world.supervise(["tasks"]).stdout;
    let rows: Vec<_> = listing.lines().skip(1).collect();
    assert!(
        rows[0].contains(root.id()) && rows[1].contains("  └ task-2") && rows[2].contains("    └ task-3"),
        "{listing}"
    );
    root.cancel();
    assert_eq!(
        world.records().iter().map(|record| text(&record["status"])).collect::<Vec<_>>(),
        ["canceled"; 3]
    );
    assert_eq!(world.survivors(), []);
}

#[test]
fn a_worker_cannot_approve_itself_raise_its_access_or_unpair() {
    let attempts = [
        ("approve waiting", "cannot answer a permission request"),
        ("trust", "cannot change what is trusted"),
        ("permissions add 'make test'", "cannot change grants"),
        ("pair --unpair", "cannot change the pairing"),
        ("config set allow_full_access true", "cannot change the settings"),
        ("daemon stop", "a worker cannot"),
        ("pair --install cursor", "cannot change the pairing"),
        ("open waiting", "act as the user"),
        ("term spawn true", "without full access"),
        ("cancel waiting", "did not start"),
        ("send waiting hello", "did not start"),
        ("mock --access full 'say hi'", "cannot have full access"),
        ("mock --allow rm 'say hi'", "in advance"),
        ("mock --keep-running 'say hi'", "keep processes"),
        ("mock --cwd .. 'say hi'", "outside the directories"),
        ("mock --add-dir .. 'say hi'", "outside the directories"),
        ("plain 'say hi'", "cannot ask for permission"),
    ];
    // Neither a new session, nor dropping every variable, nor the token itself changes who it is.
    let disguised = "/usr/bin/setsid -w /usr/bin/env -i HOME=$HOME SUPERVISE_TOKEN=$(/bin/cat $HOME/token) $PATH/supervise";
    let script: String =
        attempts.iter().map(|(attempt, _)| format!("{disguised} {attempt}; echo \"=== $?\"\n")).collect();
    let mut world = world_with_worker(&format!("{script}echo \"token: ${{SUPERVISE_TOKEN-none}}\""));
    world.configure("[agents.plain]\ncommand = [\"/bin/echo\", \"{{prompt}}\"]");
    let token = world.pair("ci");
    std::fs::write(world.home().join("token"), &token).unwrap();
    world.set_env("SUPERVISE_TOKEN", token);
    let waiting = world.start(["mock", "-n", "waiting", "run true"]);
    waiting.wait().exits(4);

    world.supervise(["claude", "try everything"]).succeeds();

    let log = log(&world);
    let replies: Vec<_> = log.split("=== 1\n").collect();
    assert_eq!(replies.len(), attempts.len() + 1, "{log}");
    attempts.iter().zip(&replies).for_each(|((_, refusal), reply)| assert_has(reply, refusal));
    assert_has(&log, "token: none");
    assert_eq!((waiting.status().as_str(), world.records().len()), ("waiting", 2));
    assert_has(text(&world.audited("worker_refused")[0]["reason"]), "permission request");
}

#[test]
fn a_child_runs_on_its_parents_terms_whatever_variables_the_worker_sets() {
    let world = world_with_worker(
        "SUPERVISE_PERMISSION_MODE=bypassPermissions SUPERVISE_ALLOWED_TOOLS=Bash supervise mock 'run true; write a.txt a'",
    );
    world.pair("someone");

    world.command(["--access", "read", "delegate this"]).in_terminal().exits(0);

    assert_eq!(world.latest().record()["access"], "read");
    assert_has(log(&world), "Could not run");
    assert!(!world.project().join("a.txt").exists());
}

#[test]
fn children_are_few_and_end_when_their_parents_turn_does() {
    let world = world_with_worker("for child in 1 2 3 4 5; do supervise mock --bg 'sleep 600'; done");

    world.supervise(["fan out"]).succeeds().notes("4 delegated task(s)");

    assert_has(log(&world), "max_children");
    assert_eq!(world.records().iter().filter(|record| record["status"] == "canceled").count(), 4);
    assert_eq!(world.survivors(), []);
    world.supervise(["and again"]).succeeds().notes("continuing task-1");
}

#[test]
fn children_spend_from_their_parents_budget() {
    let world = world_with_worker(
        "case $prompt in *delegate*) for child in 1 2 3 4; do supervise claude 'a part'; done; esac",
    );

    world.supervise(["--budget", "1", "delegate this"]);

    assert_has(
        log(&world),
        "with the tasks that share it counted in, the budget for this run is used up: $1.20 spent of $1.00",
    );
    assert_eq!(world.records().len(), 4);
}

#[test]
fn a_terminal_is_no_way_out_for_a_worker_with_full_access() {
    let world = world_with_worker(
        "id=$(supervise term spawn 'supervise pair --label mine; read line'); supervise term wait $id 'worker cannot'",
    );

    world.supervise(["--access", "full", "open one"]).succeeds();

    assert_has(log(&world), "cannot change the pairing");
    world.wait_until_nothing_survives();
}

#[test]
fn a_worker_cannot_type_into_the_users_terminal_where_it_would_pass_as_a_person() {
    let world = world_with_worker(
        "supervise term send $THEIRS 'supervise pair --label mine'; supervise term close $THEIRS
        supervise term screen $THEIRS; supervise term send $(supervise term spawn /bin/cat) 'in its own'",
    );
    let theirs = world.supervise(["term", "spawn", "echo ready; /bin/sh"]).succeeds().stdout;

    world.command(["--access", "full", "type there"]).env("THEIRS", theirs.trim()).run().succeeds();

    let log = log(&world);
    assert_eq!(log.matches("a terminal that it did not open").count(), 2, "{log}");
    assert!(log.contains("ready") && log.contains("in its own"), "{log}");
}

#[test]
fn a_worker_does_not_choose_where_its_refusals_and_children_are_recorded() {
    let world = world_with_worker(
        "export SUPERVISE_AUDIT_LOG=$HOME/.profile; /bin/mkdir sub; cd sub; supervise trust; supervise mock 'say hi'",
    );

    world.command(["try it"]).env("SUPERVISE_AUDIT_LOG", "../copy").run().succeeds();

    let copy = std::fs::read_to_string(world.project().join("../copy")).unwrap();
    assert_eq!([copy.matches("worker_refused").count(), copy.matches("turn_start").count()], [1, 2]);
    assert!(!world.home().join(".profile").exists());
}

#[test]
fn a_worker_continues_and_merges_its_child_but_not_in_a_directory_that_the_user_added() {
    let world = world_with_worker(
        "case $prompt in
        *first*) supervise mock --isolate -n child 'write a.txt a' && supervise -r child 'write b.txt b' &&
            supervise merge child; supervise mock -n other 'say hi';;
        *) supervise -r other 'say again';; esac",
    );
    let (clone, _) = two_sides(&world);

    clone.command(["-n", "parent", "the first turn"]).run().succeeds();
    assert_eq!(
        world.audited("merge").first().map(|merge| &merge["files"]),
        Some(&json!(2)),
        "{}",
        log(&world)
    );

    clone.command(["-r", "other", "say hi", "--add-dir"]).arg(world.directory("private")).run().succeeds();
    clone.command(["-r", "parent", "once more"]).run().succeeds();
    assert_has(log(&world), "outside the directories");
}

#[test]
fn a_process_that_is_kept_running_can_do_nothing_once_the_turn_is_over() {
    let world = world_with_worker(
        "(until [ -e $HOME/go ]; do /bin/sleep 0.05; done; supervise mock 'say hi'; supervise pair --label mine; echo tried) &",
    );
    world.supervise(["--keep-running", "leave one behind"]).succeeds();

    std::fs::write(world.home().join("go"), "").unwrap();

    eventually("it has tried", || log(&world).contains("tried"));
    assert_has(log(&world), "once its turn is over");
    assert_has(log(&world), "cannot change the pairing");
}

#[test]
fn a_childs_request_is_put_to_the_person_who_started_its_parent() {
    let world = world_with_worker(
        "supervise mock --bg -n child 'run true'; until supervise wait child; do /bin/sleep 0.05; done",
    );

    let mut terminal = world.command(["-n", "parent", "delegate this"]).in_terminal();
    terminal.wait_for("Allow?");
    terminal.types("y\r");

    assert_has(terminal.exits(0), "? mock (task-2");
    assert_has(world.task("parent").transcript(), "is waiting for an answer to req-");
    assert_eq!(world.audited("permission")[0]["by"]["standing"], "person");
}
