//! The verbs that only tell: `tasks`, `agents`, `completions` and help.

use serde_json::json;

use crate::support::*;

#[test]
fn tasks_lists_the_newest_first_and_filters_by_agent_status_and_count() {
    let world = World::new();
    world.supervise(["tasks"]).succeeds().shows("No tasks yet");
    world.install("claude", Script::claude().answers("Done."));
    world.supervise(["mock", "--new", "say one"]).succeeds();
    world.supervise(["mock", "--new", "fail now"]).exits(1);
    world.supervise(["-n", "docs", "write docs"]).succeeds();
    let prompts = |options: &[&str]| {
        let listing = world.supervise([&["tasks", "--json"], options].concat()).succeeds().json();
        listing["tasks"].as_array().unwrap().iter().map(|task| task["prompts"][0].clone()).collect::<Vec<_>>()
    };

    assert_eq!(prompts(&[]), ["write docs", "fail now", "say one"]);
    assert_eq!(prompts(&["-n", "1"]), ["write docs"]);
    assert_eq!(prompts(&["--agent", "c"]), ["write docs"]);
    assert_eq!(prompts(&["--status", "failed"]), ["fail now"]);
    assert_eq!(prompts(&["--agent", "mock", "--status", "done", "-n", "0"]), ["say one"]);
    world.supervise(["ls", "-n", "2"]).succeeds().shows("[docs] write docs").shows("failed").shows("of 3");
}

#[test]
fn a_task_is_found_by_id_fragment_name_or_keyword() {
    let world = World::new();
    let running = world.start(["mock", "sleep 600"]);
    world.supervise(["mock", "-n", "docs", "say here"]).succeeds();
    let here = world.latest();
    world.command(["mock", "say elsewhere"]).cwd(world.directory("elsewhere")).run().succeeds();

    for name in [here.id(), "task-2", &here.id()[7..], "docs"] {
        world.supervise(["wait", name]).succeeds().prints("here\n");
    }
    world.supervise(["wait"]).prints("here\n");
    world.supervise(["wait", "latest"]).prints("elsewhere\n");
    let cancelled = world.supervise(["cancel", "running", "--json"]).succeeds().json();
    assert_eq!((text(&cancelled["task_id"]), text(&cancelled["status"])), (running.id(), "canceled"));
}

#[test]
fn agents_says_which_are_installed() {
    let world = World::new();
    world.supervise(["agents"]).succeeds().shows("✗ claude").shows("npm install").shows("✓ mock");

    let claude = world.install("claude", Script::claude().answers("Done."));

    let listed = world.supervise(["agents"]).shows("✓ claude").shows(claude.program.to_str().unwrap());
    world.supervise(["--list-agents"]).succeeds().prints(&listed.stdout);
    let listing = world.supervise(["agents", "--json"]).json();
    assert_eq!(listing["default_agent"], "claude");
    assert_eq!([&listing["agents"][0]["available"], &listing["agents"][0]["is_default"]], [&json!(true); 2]);
}

#[test]
fn help_version_and_completions_need_no_daemon() {
    let world = World::new();

    world.supervise(["--version"]).succeeds().shows(env!("CARGO_PKG_VERSION"));
    world.supervise(["--help"]).succeeds().shows("Examples:").shows("Exit status");
    world.supervise(["help", "logs"]).succeeds().shows("--no-follow");
    for shell in ["bash", "zsh", "fish"] {
        world.supervise(["completions", shell]).succeeds().shows("no-follow");
    }

    assert!(!world.state().exists());
}
