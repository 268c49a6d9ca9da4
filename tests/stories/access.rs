//! Access levels, plans, and what a model may ask for.

use serde_json::json;

use crate::support::*;

#[test]
fn read_access_holds_on_follow_ups_and_against_every_grant() {
    let world = World::new();
    world.supervise(["permissions", "add", "make"]).succeeds();
    let claude = world.install("claude", Script::claude().asks_to_run("make").answers("Looked."));
    let task = world.start(["--access", "read", "look around"]);
    task.wait().exits(3);

    let reply = world.mcp().call("agent_run_followup", json!({"task_id": task.id(), "prompt": "now build"}));

    assert_eq!(
        (text(&reply.fields["access"]), text(&reply.fields["denials"][0]["detail"])),
        ("read", "make")
    );
    assert_eq!(claude.last_launch().option("--tools"), Some("Read,Grep,Glob"));
    world.supervise(["an ordinary message"]).succeeds().omits("continuing");
}

#[test]
fn a_plan_changes_nothing_and_its_follow_up_carries_it_out() {
    let world = World::new();
    let (mut mcp, file) = (world.mcp(), world.project().join("note.txt"));
    let plan = mcp.call("agent_plan_task", json!({"agent": "mock", "prompt": "write note.txt hello"}));
    assert_eq!(plan.fields["access"], "read");
    assert!(!file.exists());

    let done =
        mcp.call("agent_run_followup", json!({"task_id": plan.task_id(), "prompt": "write note.txt hello"}));

    assert_eq!(done.fields["access"], "edit");
    assert!(file.exists());
}

#[test]
fn a_plan_that_was_cut_short_is_not_carried_out() {
    let world = World::new();
    world.supervise(["mock", "--plan", "fail"]).exits(1);

    world.latest().follow_up("write note.txt hello").succeeds().notes("only a plan");
    assert!(!world.project().join("note.txt").exists());

    world.supervise(["mock", "write note.txt hello"]).succeeds().notes("continuing");
    assert!(world.project().join("note.txt").exists());
}

#[test]
fn a_model_gets_neither_full_access_nor_a_whole_shell_until_the_user_says_so() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().asks_to_run("rm -rf build").answers("Cleaned."));
    world.supervise(["--access", "full", "-n", "trusted", "clean up"]).succeeds();
    let mut mcp = world.mcp();

    mcp.is_refused("agent_run_task", json!({"prompt": "clean", "access": "full"}), "allow_full_access");
    mcp.is_refused(
        "agent_run_followup",
        json!({"task_id": "trusted", "prompt": "again"}),
        "allow_full_access",
    );
    for rule in ["Bash", "Bash(*)", "Read,Bash", "Bash(sh -c:*)"] {
        mcp.is_refused("agent_run_task", json!({"prompt": "clean", "allowed_tools": [rule]}), "whole shell");
    }
    assert_eq!(claude.launches().len(), 1);

    world.configure("allow_full_access = true");
    assert_eq!(
        mcp.call("agent_run_task", json!({"prompt": "clean", "access": "full"})).fields["result"],
        "Cleaned."
    );
}

#[test]
fn a_rule_that_an_agent_cannot_be_held_to_refuses_the_task() {
    let world = World::new();
    let plain = world.install("plain", Script::new().prints("done"));
    world.configure("agents.plain.command = ['plain']");

    world.supervise(["plain", "--plan", "think"]).exits(1).notes("cannot be held to read access");
    world.supervise(["plain", "--budget", "1", "think"]).exits(1).notes("budget cannot be held");
    world
        .command(["plain", "think"])
        .env("SUPERVISE_DISALLOWED_TOOLS", "Bash")
        .run()
        .exits(1)
        .notes("denied tools");

    assert_eq!(plain.launches(), []);
}
