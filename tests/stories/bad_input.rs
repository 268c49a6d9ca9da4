//! A mistake is an error that names it, and starts nothing.

use serde_json::json;

use crate::support::*;

fn world_with_claude() -> (World, FakeAgent) {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));
    (world, claude)
}

#[track_caller]
fn assert_nothing_started(world: &World, agent: &FakeAgent) {
    assert_eq!(agent.launches(), []);
    assert_eq!(world.records().len(), 0);
}

#[test]
fn a_missing_agent_gets_its_install_command() {
    let world = World::new();
    let install = "npm install -g @anthropic-ai/claude-code";

    world.supervise(["fix the build"]).exits(1).prints("").notes(install);
    world.mcp().is_refused("agent_run_task", json!({"prompt": "fix the build"}), install);

    assert_eq!(world.records().len(), 0);
}

#[test]
fn a_missing_directory_is_named() {
    let (world, claude) = world_with_claude();
    std::fs::write(world.project().join("notes.txt"), "").unwrap();

    world.supervise(["--cwd", "nowhere", "fix it"]).exits(2).notes("nowhere");
    world.supervise(["--add-dir", "nowhere", "fix it"]).exits(2).notes("nowhere");
    world.supervise(["--cwd", "notes.txt", "fix it"]).exits(2).notes("not a directory");
    world.mcp().is_refused("agent_run_task", json!({"prompt": "fix it", "cwd": "nowhere"}), "nowhere");

    assert_nothing_started(&world, &claude);
}

#[test]
fn a_blank_prompt_is_refused() {
    let (world, claude) = world_with_claude();

    for blank in [&[""][..], &[" \n\t"], &["claude"], &["run"], &["--new"], &["-"]] {
        world.supervise(blank.iter().copied()).exits(2).notes("blank");
    }
    world.mcp().is_refused("agent_start_task", json!({"prompt": "  "}), "blank");

    assert_nothing_started(&world, &claude);
}

#[test]
fn an_unknown_or_contradictory_flag_is_named() {
    let (world, claude) = world_with_claude();

    world.supervise(["fix it", "--frobnicate"]).exits(2).notes("--frobnicate");
    world.supervise(["--frobnicate"]).exits(2).notes("--frobnicate");
    world.supervise(["tasks", "--frobnicate"]).exits(2).notes("--frobnicate");
    world.supervise(["tasks", "--status", "sleepy"]).exits(2).notes("sleepy");
    world.supervise(["mcp", "--tools", "kitchen"]).exits(2).notes("kitchen");
    world.supervise(["fix it", "--json", "--raw"]).exits(2).notes("--raw");
    world.supervise(["fix it", "--new", "-r", "latest"]).exits(2).notes("--new");
    world.supervise(["fix it", "-n", "latest"]).exits(2).notes("cannot be a task's name");

    assert_nothing_started(&world, &claude);
}

#[test]
fn a_mistyped_verb_or_agent_never_becomes_a_prompt() {
    let (world, claude) = world_with_claude();

    world.supervise(["taks"]).exits(2).notes("supervise tasks");
    world.supervise(["taks", "--json"]).exits(2).notes("supervise tasks");
    world.supervise(["cancle", "latest"]).exits(2).notes("supervise cancel");
    world.supervise(["Logs", "latest"]).exits(2).notes("supervise logs");
    world.supervise(["undoo"]).exits(2).notes("undo");
    world.supervise(["cluade", "fix the build"]).exits(2).notes("supervise claude");
    world.supervise(["xyzzy"]).exits(2).notes("supervise run xyzzy");
    assert_nothing_started(&world, &claude);

    world.supervise(["run", "taks"]).succeeds();
    assert_eq!(claude.last_launch().prompt(), "taks");
}

#[test]
fn a_guessed_verb_before_a_task_never_becomes_a_prompt() {
    let (world, claude) = world_with_claude();

    world.supervise(["kill", "running"]).exits(2).notes("supervise cancel");
    world.supervise(["stop", "task-1-0a1b2c3d"]).exits(2).notes("supervise cancel");
    world.supervise(["status", "task-1"]).exits(2).notes("supervise tasks");
    world.supervise(["list", "agents"]).exits(2).notes("supervise agents");
    world.supervise(["inspect", "latest"]).exits(2).notes("supervise --help");
    assert_nothing_started(&world, &claude);

    world.supervise(["stop", "running", "migrations"]).succeeds();
    assert_eq!(claude.last_launch().prompt(), "stop running migrations");
}

#[test]
fn text_piped_to_plain_supervise_never_becomes_a_prompt() {
    let (world, claude) = world_with_claude();

    world.command([]).input("fix the build\n").run().exits(2).prints("").notes("supervise -");

    assert_nothing_started(&world, &claude);
}

#[test]
fn piped_input_that_is_binary_or_too_long_is_refused() {
    let (world, claude) = world_with_claude();

    world.command(["look at this"]).input(*b"\x89PNG\0\0").run().exits(2).notes("not UTF-8");
    world.command(["-"]).input(vec![b'x'; 9 << 20]).run().exits(2).notes("max_prompt_bytes");

    assert_nothing_started(&world, &claude);
}

#[test]
fn an_unknown_or_ambiguous_task_is_named() {
    let world = World::new();
    world.supervise(["wait"]).exits(1).notes("no task has run in");
    world.supervise(["mock", "--new", "say one"]).succeeds();
    world.supervise(["mock", "--new", "say two"]).succeeds();
    let mut mcp = world.mcp();

    for (task, complaint) in [("task-99", "`task-99`"), ("../../x", "`../../x`"), ("task", "ambiguous")] {
        for verb in ["logs", "wait", "cancel"] {
            world.supervise([verb, task]).exits(1).notes(complaint);
        }
        world.supervise(["-r", task, "go on"]).exits(1).notes(complaint);
        for tool in ["agent_task_status", "agent_get_output", "agent_watch", "agent_cancel_task"] {
            mcp.is_refused(tool, json!({"task_id": task}), complaint);
        }
        mcp.is_refused("agent_run_followup", json!({"task_id": task, "prompt": "go on"}), complaint);
    }

    assert!(world.records().iter().all(|record| record["turns"] == 1));
}

#[test]
fn a_bad_variable_is_named() {
    let (world, claude) = world_with_claude();

    for (name, value) in [
        ("SUPERVISE_MAX_CONCURRENT", "many"),
        ("SUPERVISE_TASK_TIMEOUT_SECONDS", "-1"),
        ("SUPERVISE_WATCH_WINDOW_SECONDS", "0"),
        ("SUPERVISE_MAX_COST_USD", "NaN"),
        ("SUPERVISE_CUSTOM_ARGS", "{{prompt}}"),
        ("SUPERVISE_DISALOWED_TOOLS", "Bash"),
        ("CLI_AGENT_MCP_PERMISSION_MODE", "anything"),
        ("CLI_AGENT_MCP_COMPACT", "perhaps"),
    ] {
        world.command(["fix it"]).env(name, value).run().exits(2).notes(name);
        world.command(["mcp"]).env(name, value).run().exits(2).prints("").notes(name);
    }
    world.command(["fix it"]).env("SUPERVISE_DEFAULT_AGENT", "hal").run().exits(2).notes("`hal`");

    assert_nothing_started(&world, &claude);
}

#[test]
fn a_bad_line_in_the_config_file_is_named() {
    let (world, claude) = world_with_claude();

    for (config, complaint) in [
        ("max_concurent = 2", "max_concurent"),
        ("\nmax_concurrent = \"two\"", "line 2"),
        ("[agents.claude]\nmodle = \"opus\"", "modle"),
        ("[agents.aider]\nmodel = \"opus\"", "needs a `command`"),
        ("[[[", "line 1"),
    ] {
        world.configure(config);
        world.supervise(["fix it"]).exits(2).notes("config.toml").notes(complaint);
    }

    assert_nothing_started(&world, &claude);
}

#[test]
fn bad_arguments_to_a_tool_are_named_and_the_server_goes_on() {
    let (world, claude) = world_with_claude();
    let mut mcp = world.mcp();

    mcp.is_refused("agent_run_task", json!({}), "prompt");
    mcp.is_refused("agent_run_task", json!({"prompt": 7}), "prompt");
    mcp.is_refused("agent_run_task", json!({"prompt": "fix it", "directory": "."}), "directory");
    mcp.is_refused("agent_run_task", json!({"prompt": "fix it", "agent": "hal"}), "`hal`");
    mcp.is_refused("agent_run_task", json!({"prompt": "fix it", "allowed_tools": ["--yes"]}), "--yes");
    mcp.is_refused("agent_watch", json!({"task_id": "latest", "until": "never"}), "until");
    mcp.is_refused("agent_watch", json!({"task_id": "latest", "timeout_seconds": -1}), "timeout_seconds");
    assert_nothing_started(&world, &claude);

    // Models fill what they mean to leave out with null or an empty string.
    mcp.call("agent_run_task", json!({"prompt": "fix it", "agent": "", "cwd": "", "model": null}));
}

#[test]
fn a_server_in_the_home_or_root_directory_wants_a_directory_named() {
    let (world, claude) = world_with_claude();

    for directory in [world.home(), "/".into()] {
        let mut mcp = world.command(["mcp"]).cwd(directory).mcp();
        mcp.is_refused("agent_run_task", json!({"prompt": "fix it"}), "no directory was named");
    }

    assert_nothing_started(&world, &claude);
}
