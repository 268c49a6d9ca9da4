//! Each setting does what it says, from the file or the environment.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn world_with_claude() -> (World, FakeAgent) {
    let world = World::new();
    let claude = world.install("claude", Script::claude().runs("make", "built").answers("Done."));
    (world, claude)
}

#[test]
fn config_set_writes_dotted_keys_and_keeps_comments() {
    let (world, claude) = world_with_claude();
    world.configure("# Mine.\nmax_concurrent = 2 # A small laptop.\n");
    let path = world.state().join("config.toml");
    world.supervise(["config", "path"]).succeeds().prints(&format!("{}\n", path.display()));

    for (key, value) in
        [("max_concurrent", "3"), ("agents.claude.model", "4"), ("agents.claude.effort", "low")]
    {
        world.supervise(["config", "set", key, value]).succeeds();
    }
    let written = fs::read_to_string(&path).unwrap();
    world.supervise(["config", "set", "max_concurent", "3"]).exits(2).notes("max_concurent");
    world.supervise(["config", "set", "max_concurrent", "many"]).exits(2).notes("max_concurrent");

    assert_eq!(fs::read_to_string(path).unwrap(), written);
    assert_has(written, "# Mine.\nmax_concurrent = 3 # A small laptop.\n");
    world.supervise(["config"]).succeeds().shows("max_concurrent = 3").shows("watch_window_seconds = 50");
    world.supervise(["fix it"]).succeeds();
    let launch = claude.last_launch();
    assert_eq!((launch.option("--model"), launch.option("--effort")), (Some("4"), Some("low")));
}

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let (world, claude) = world_with_claude();
    world.configure("default_agent = \"mock\"\n[agents.claude]\nmodel = \"opus\"");
    let inherited =
        || world.command(["-m", "haiku", "say hello"]).env("CLI_AGENT_MCP_DEFAULT_AGENT", "claude");

    world.supervise(["say hello"]).notes("✓ mock");
    inherited().run().notes("✓ claude");
    inherited().env("SUPERVISE_DEFAULT_AGENT", "mock").run().notes("✓ mock");

    assert_eq!(claude.last_launch().option("--model"), Some("haiku"));
}

#[test]
fn an_edit_of_the_file_reaches_a_server_that_is_already_running() {
    let (world, _) = world_with_claude();
    let mut mcp = world.mcp();
    assert_eq!(mcp.call("agent_run_task", json!({"prompt": "say hello"}))["agent"], "claude");

    world.supervise(["config", "set", "default_agent", "mock"]).succeeds();

    assert_eq!(mcp.call("agent_run_task", json!({"prompt": "say hello"}))["agent"], "mock");
}

#[test]
fn a_cli_agent_mcp_config_works_with_only_its_command_changed() {
    let world = World::new();
    let claude = world.install("my-claude", Script::claude().answers("Done."));
    let aider = world.install("aider", Script::new().prints("From aider."));
    let variables = [
        ("DEFAULT_AGENT", "claude"),
        ("DEFAULT_CWD", &world.project().display().to_string()),
        ("PERMISSION_MODE", "acceptEdits"),
        ("CLAUDE_BIN", "my-claude"),
        ("CLAUDE_EXTRA_ARGS", "--fallback-model;haiku"),
        ("ALLOWED_TOOLS", "Edit,Read"),
        ("DISALLOWED_TOOLS", "Bash(rm:*),Bash(git push:*)"),
        ("APPEND_SYSTEM_PROMPT", "Be brief."),
        ("MAX_COST_USD", "2.5"),
        ("CUSTOM_NAME", "aider"),
        ("CUSTOM_BIN", "aider"),
        ("CUSTOM_ARGS", "--no-pretty;--yes;--message;{{prompt}}"),
        ("STATE_DIR", &world.path("theirs").display().to_string()),
        ("TOKEN", "a-dummy-token"),
    ];
    let server = |unset: &[&str]| {
        let set = variables.iter().filter(|(name, _)| !unset.contains(name));
        set.fold(world.command([]).cwd("/"), |server, (name, value)| {
            server.env(&format!("CLI_AGENT_MCP_{name}"), value)
        })
    };

    let call = json!({"prompt": "fix it", "allowed_tools": ["Bash(git *)"]});
    assert_eq!(server(&[]).mcp().call("agent_run_task", call)["result"], "Done.");
    let call = json!({"prompt": "fix it", "agent": "aider"});
    let reply = server(&["DISALLOWED_TOOLS", "MAX_COST_USD"]).mcp().call("agent_run_task", call);
    assert_eq!(reply["result"], "From aider.");

    let launch = claude.last_launch();
    for (option, value) in [
        ("--permission-mode", "acceptEdits"),
        ("--fallback-model", "haiku"),
        ("--allowedTools", "Edit,Read,Bash(git *)"),
        ("--disallowedTools", "Bash(rm:*),Bash(git push:*)"),
        ("--append-system-prompt", "Be brief."),
        ("--max-budget-usd", "2.5"),
    ] {
        assert_eq!(launch.option(option), Some(value), "{option}");
    }
    assert_eq!(launch.cwd, world.project());
    assert_eq!(launch.variable("CLI_AGENT_MCP_TOKEN"), None);
    assert_eq!(aider.last_launch().arguments, ["--no-pretty", "--yes", "--message", "Be brief.\n\nfix it"]);
    assert!(!world.path("theirs").exists());
}

#[test]
fn the_permission_mode_sets_the_access_and_the_file_can_deny_mcp_callers_full_access() {
    let (world, claude) = world_with_claude();
    let in_mode = |mode| world.command(["--json", "fix it"]).env("SUPERVISE_PERMISSION_MODE", mode);

    for (mode, access) in [("dontAsk", "edit"), ("bypassPermissions", "full")] {
        assert_eq!(in_mode(mode).run().succeeds().json()["access"], access);
        assert_eq!(claude.last_launch().option("--permission-mode"), Some(mode));
    }
    assert_eq!(in_mode("plan").run().succeeds().json()["access"], "read");
    assert_eq!(claude.last_launch().option("--tools"), Some("Read,Grep,Glob"));

    world.configure("allow_full_access = false");
    let server = world.command(["mcp"]).env("SUPERVISE_PERMISSION_MODE", "bypassPermissions");
    let mut mcp = server.env("SUPERVISE_ALLOW_FULL_ACCESS", "true").mcp();
    mcp.is_refused("agent_run_task", json!({"prompt": "fix it"}), "allow_full_access");
}

#[test]
fn a_client_adds_to_the_deny_list_and_never_replaces_it() {
    let (world, claude) = world_with_claude();
    world.configure("disallowed_tools = [\"WebFetch\"]");

    world.command(["fix it"]).env("SUPERVISE_DISALLOWED_TOOLS", "Bash").run().succeeds();

    assert_eq!(claude.last_launch().option("--disallowedTools"), Some("WebFetch,Bash"));
}

#[test]
fn work_stays_under_the_allowed_directories() {
    let (world, claude) = world_with_claude();
    world.configure(&format!("allowed_cwds = [{}]", json!(world.project())));
    let (inner, lookalike) = (world.directory("project/inner"), world.directory("project-2"));
    std::os::unix::fs::symlink(&lookalike, world.project().join("link")).unwrap();

    for outside in ["..", "../project-2", "link"] {
        world.supervise(["fix it", "--cwd", outside]).exits(1).notes("allowed_cwds");
        world.supervise(["fix it", "--add-dir", outside]).exits(1).notes("allowed_cwds");
    }
    world.command(["fix it"]).cwd(&lookalike).env("SUPERVISE_ALLOWED_CWDS", &lookalike).run().exits(1);
    world.command(["fix it"]).env("SUPERVISE_ALLOWED_CWDS", inner).run().exits(1);
    assert_eq!(claude.launches(), []);

    world.supervise(["fix it", "--cwd", "inner"]).succeeds();
}

#[test]
fn extra_args_are_refused_unless_the_user_enabled_them() {
    let (world, claude) = world_with_claude();
    let call = json!({"prompt": "fix it", "extra_args": ["--max-turns", "3"]});

    world.mcp().is_refused("agent_run_task", call.clone(), "allow_extra_args");
    world.command(["mcp"]).env("SUPERVISE_ALLOW_EXTRA_ARGS", "yes").mcp().call("agent_run_task", call);

    assert_eq!(claude.launches().len(), 1);
    assert_eq!(claude.last_launch().option("--max-turns"), Some("3"));
}

#[test]
fn a_budget_holds_over_all_of_a_tasks_turns() {
    let (world, claude) = world_with_claude();
    world.configure("max_cost_usd = 1.0");

    for total in [0.75, 1.0] {
        claude.rescript(Script::claude().ends_with(json!({"total_cost_usd": total})));
        world.command(["go on"]).env("SUPERVISE_MAX_COST_USD", "50").run().succeeds();
    }

    assert_eq!(claude.last_launch().option("--max-budget-usd"), Some("0.25"));
    world.supervise(["go on"]).exits(1).notes("budget");
}

#[test]
fn the_file_bounds_the_tasks_kept_and_a_client_only_its_own_listing() {
    let world = World::new();
    world.configure("max_tasks = 2");
    world.supervise(["mock", "-n", "kept", "say named"]).succeeds();
    let mut mcp = world.command(["mcp"]).env("SUPERVISE_MAX_TASKS", "1").mcp();

    for prompt in ["say 1", "say 2", "say 3"] {
        mcp.call("agent_run_task", json!({"agent": "mock", "prompt": prompt}));
    }

    let results: Vec<_> = world.records().iter().map(|record| record["result"].clone()).collect();
    assert_eq!(results, ["3", "2", "named"]);
    assert_eq!(mcp.call("agent_list_tasks", json!({}))["tasks"].as_array().unwrap().len(), 1);
}

#[test]
fn a_long_task_is_among_the_newest_when_it_ends() {
    let world = World::new();
    world.configure("max_tasks = 2");
    let long = world.start(["mock", "run true"]);
    long.wait().exits(4);
    (0..3).for_each(|_| drop(world.supervise(["mock", "--new", "say short"]).succeeds()));

    world.supervise(["approve", long.id()]).succeeds();

    long.wait().succeeds();
    assert_eq!((long.status().as_str(), world.records().len()), ("done", 2));
}

#[test]
fn compact_off_makes_the_raw_view_the_default() {
    let (world, _) = world_with_claude();
    world.supervise(["fix it"]).succeeds();
    let mut mcp = world.command(["mcp"]).env("SUPERVISE_COMPACT", "off").mcp();

    assert_has(mcp.call("agent_get_output", json!({"task_id": "latest"})).text, "tool_use");
    assert_has(mcp.call("agent_get_output", json!({"task_id": "latest", "raw": false})).text, "⚙ using");
}

#[test]
fn the_audit_log_records_its_own_clients_turns() {
    let world = World::new();
    world.install("claude", Script::claude().runs("make", "built").works_until_interrupted());
    let log = world.path("audit/log.jsonl");
    let task = world.start_with(world.command(["build it"]).env("SUPERVISE_AUDIT_LOG", &log));
    task.wait_for_output("built");
    world.supervise(["mock", "say from another client"]).succeeds();

    task.cancel();

    let lines: Vec<Value> =
        fs::read_to_string(log).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let events: Vec<_> = lines.iter().map(|line| text(&line["event"])).collect();
    assert_eq!(events, ["turn_start", "tool_use", "tool_result", "cancel", "turn_end"]);
    assert!(lines.iter().all(|line| line["task_id"] == task.id() && line["ts"].is_string()));
    assert_eq!(
        [&lines[0]["prompt"], &lines[1]["tool"], &lines[4]["status"]],
        ["build it", "Bash", "canceled"]
    );
}

#[test]
fn a_turn_that_cannot_be_audited_does_not_start() {
    let (world, claude) = world_with_claude();

    world.command(["fix it"]).env("SUPERVISE_AUDIT_LOG", world.project()).run().exits(1).notes("audit log");

    assert_eq!(claude.launches(), []);
}

#[test]
fn each_limit_on_size_is_named_when_it_is_passed() {
    let (world, claude) = world_with_claude();
    let limited = |name| world.command(["--new", "a prompt of 20 bytes"]).env(name, "19").run();
    limited("SUPERVISE_MAX_PROMPT_BYTES").exits(2).notes("max_prompt_bytes");
    limited("SUPERVISE_MAX_LINE_BYTES").notes("max_line_bytes");

    claude.rescript(Script::claude().says("kept").emits("filler\n", 500_000).works_until_interrupted());
    let flood = world.command(["--new", "print a lot"]).env("SUPERVISE_MAX_TRANSCRIPT_BYTES", "10000").run();

    flood.exits(1).notes("max_transcript_bytes");
    assert_has(world.latest().transcript(), "kept");
    assert_eq!(world.survivors(), []);
}

#[test]
fn a_client_bounds_its_own_snapshots_and_never_the_store_that_all_share() {
    let world = World::new();
    for name in ["a", "b"] {
        fs::write(world.project().join(name), "more than a byte").unwrap();
    }
    let limited = |name| world.command(["mock", "say hello"]).env(name, "1").run();

    limited("SUPERVISE_MAX_SNAPSHOT_FILES").succeeds().notes("max_snapshot_files");
    limited("SUPERVISE_MAX_SNAPSHOT_FILE_BYTES").succeeds().notes("max_snapshot_file_bytes");
    limited("SUPERVISE_MAX_SNAPSHOT_STORE_BYTES").exits(2).notes("config set max_snapshot_store_bytes");
}

#[test]
fn the_default_agent_cannot_be_set_to_one_that_does_not_exist() {
    let world = World::new();

    world.supervise(["config", "set", "default_agent", "cluade"]).exits(2).notes("`cluade`");
    world.supervise(["config"]).succeeds().shows("default_agent = \"claude\"");

    let custom = world.command(["config", "set", "default_agent", "custom"]);
    custom.env("SUPERVISE_CUSTOM_BIN", "aider").run().succeeds();
}
