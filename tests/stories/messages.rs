//! Sending one message from a shell: what the agent gets, and what comes back.

use serde_json::{Value, json};

use crate::support::*;

fn chatty() -> Script {
    Script::claude().says("Looking.").runs("make", "built").answers("Done.")
}

#[test]
fn the_answer_goes_to_stdout_and_the_footer_to_stderr() {
    let world = World::new();
    let script =
        Script::claude().says("Looking.").ends_with(json!({"result": "Done.", "total_cost_usd": 0.5}));
    let claude = world.install("claude", script);

    let turn = world.supervise(["fix", "the", "build"]);

    turn.succeeds().prints("Done.\n").notes("✓ claude · ").notes("$0.50").omits("Looking.").omits("\x1b");
    let launch = claude.last_launch();
    assert_eq!(launch.prompt(), "fix the build");
    assert_eq!(launch.cwd, world.project());
    assert_eq!(launch.option("--permission-mode"), Some("acceptEdits"));
}

#[test]
fn the_mock_edits_a_file_and_fails_when_told_to() {
    let world = World::new();

    world.supervise(["mock", "write notes.txt hello"]).succeeds().prints("Wrote notes.txt.\n");
    world.supervise(["mock", "fail"]).exits(1).prints("").notes("as it was told");

    assert_eq!(std::fs::read_to_string(world.project().join("notes.txt")).unwrap(), "hello\n");
}

#[test]
fn an_agent_is_named_only_by_an_argument_of_its_own() {
    let world = World::new();
    let claude = world.install("claude", chatty());

    for (words, prompt) in [
        (&["c", "hello"][..], "hello"),
        (&["run", "claude", "hello"], "hello"),
        (&["mock the database"], "mock the database"),
    ] {
        world.supervise(words.iter().copied()).succeeds().prints("Done.\n");
        assert_eq!(claude.last_launch().prompt(), prompt);
    }
}

#[test]
fn model_effort_and_directories_reach_the_agent() {
    let world = World::new();
    let claude = world.install("claude", chatty());
    let (elsewhere, library) = (world.directory("elsewhere"), world.directory("a library"));

    let options =
        ["-m", "opus", "fix it", "-e", "high", "--cwd", "../elsewhere", "--add-dir", "../a library"];
    world.supervise(options).succeeds();

    let launch = claude.last_launch();
    assert_eq!((launch.option("--model"), launch.option("--effort")), (Some("opus"), Some("high")));
    assert_eq!(launch.option("--add-dir"), library.to_str());
    assert_eq!(launch.cwd, elsewhere);
}

#[test]
fn verbose_shows_each_step_on_stderr() {
    let world = World::new();
    world.install("claude", chatty());

    world
        .supervise(["-v", "fix it"])
        .succeeds()
        .prints("Done.\n")
        .notes("Looking.\n⚙ using Bash: make\n↳ built");
}

#[test]
fn json_prints_the_record() {
    let world = World::new();
    world.install("claude", chatty());

    let record = world.supervise(["--json", "fix it"]).succeeds().json();

    let expected = json!({"agent": "claude", "status": "done", "is_error": false, "result": "Done.", "turns": 1,
        "access": "edit", "session_id": SESSION, "model_used": "fake-model", "exit_code": 0,
        "prompts": ["fix it"], "denials": [], "cwd": world.project()});
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&record[field], value, "{field}");
    }
    assert_eq!(record, world.latest().record());
}

#[test]
fn raw_prints_the_agents_own_stream_for_this_turn_alone() {
    let world = World::new();
    world.install("claude", chatty().complains("a remark on stderr"));
    world.supervise(["an earlier turn"]).succeeds();

    let raw = world.supervise(["--raw", "fix it"]).succeeds().stdout;

    let kinds: Vec<Value> = raw.lines().map(|line| line.parse::<Value>().unwrap()["type"].take()).collect();
    assert_eq!(kinds, ["system", "assistant", "assistant", "user", "result"]);
}

#[test]
fn piped_input_is_appended_and_a_dash_takes_it_alone() {
    let world = World::new();
    let claude = world.install("claude", chatty());

    world.command(["explain this"]).input("+ a line\n").run().succeeds();
    assert_eq!(claude.last_launch().prompt(), "explain this\n\n---\n\n+ a line\n");

    world.command(["-"]).input("all of it").run().succeeds();
    assert_eq!(claude.last_launch().prompt(), "all of it");
}

/// One prompt is too long for an argument, and another looks like options.
#[test]
fn any_prompt_arrives_byte_for_byte_and_changes_no_option() {
    let world = World::new();
    let claude = world.install("claude", chatty());
    let long = " \"quoted\" \\ $HOME `id` é 🙂\r\n\t".repeat(10_000);
    let like_options = "--help me run python -m pytest";
    assert!(long.len() > 300_000);
    let mut mcp = world.mcp();

    world.command(["--new", "-"]).input(long.clone()).run().succeeds();
    world.supervise(["--new", "--", like_options]).succeeds();
    mcp.call("agent_run_task", json!({"prompt": long}));
    mcp.call("agent_run_task", json!({"prompt": like_options}));

    let launches = claude.launches();
    assert!(launches.iter().map(Launch::prompt).eq([&long, like_options, &long, like_options]));
    assert!(launches.iter().all(|launch| launch.arguments == launches[0].arguments));
    assert_eq!(launches[0].option("--model"), None);
}

/// The caller leaves a pipe open on our stdin, and never writes to it.
#[test]
fn an_idle_pipe_on_stdin_never_hangs_a_message() {
    let world = World::new();

    let turn = world.command(["mock", "say hello"]).open_stdin().spawn();

    turn.finish().succeeds().prints("hello\n").notes("stdin is open but silent");
}

#[test]
fn bg_returns_an_id_at_once_and_wait_collects_the_answer() {
    let world = World::new();
    let gate = world.gate();
    world.install("claude", Script::claude().says("ready").waits_at(&gate).answers("Done."));
    world.supervise(["mock", "say an earlier task"]).succeeds();

    let task = world.start(["-n", "slow", "take your time"]);

    world.supervise(["bg"]).succeeds().shows(task.id()).shows("running").omits("an earlier task");
    assert_eq!(world.supervise(["bg", "--json"]).json()["tasks"][0]["name"], "slow");
    let waiters = [&["wait"][..], &["wait", "slow"], &["wait", task.id()]]
        .map(|words| world.command(words.iter().copied()).arg("-v").spawn());
    waiters.iter().for_each(|waiter| waiter.stderr.wait_for("ready"));
    gate.open();
    for waiter in waiters {
        waiter.finish().succeeds().prints("Done.\n");
    }
    assert_eq!(world.supervise(["bg", "--json"]).json(), json!({"tasks": []}));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly_and_a_turn_keeps_its_exit_status() {
    let world = World::new();

    for (words, exit) in [
        (&["mock", "say hello"][..], 0),
        (&["mock", "--raw", "count 2000"], 0),
        (&["mock", "--json", "fail"], 1),
        (&["tasks"], 0),
        (&["tasks", "--json"], 0),
        (&["logs", "latest"], 0),
        (&["agents"], 0),
        (&["config"], 0),
        (&["completions", "bash"], 0),
        (&["--help"], 0),
    ] {
        let outcome = world.command(words.iter().copied()).unread_stdout().run();
        outcome.exits(exit).omits("panicked").omits("Broken pipe");
    }
}

#[test]
fn an_effort_that_the_agent_ignores_is_reported() {
    let world = World::new();
    let warning = "Warning: Unknown --effort value 'hgih' — ignoring it and using the default effort.";
    world.install("claude", Script::claude().complains(warning).answers("Done."));

    world.supervise(["-e", "hgih", "fix it"]).succeeds().notes("Unknown --effort value 'hgih'");
}
