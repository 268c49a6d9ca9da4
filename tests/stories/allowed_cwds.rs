//! Every way to name a directory, or a task in one, meets `allowed_cwds`.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use crate::support::*;

const REFUSAL: &str = "outside allowed_cwds";

#[test]
fn no_verb_or_tool_reaches_a_directory_outside() {
    let world = World::new();
    let (outside, _) = two_sides(&world);
    let claude = world.install("claude", Script::claude().writes("note.txt", "new").answers("Done."));
    outside.command(["-n", "plain", "write a note"]).run().succeeds();
    outside.command(["-n", "apart", "--isolate", "write a note"]).run().succeeds();
    claude.rescript(Script::claude().asks_to_run("make").answers("Done."));
    world.start_with(outside.command(["-n", "asking", "build it"])).wait().exits(4);
    symlink(&outside.path, world.path("project/link")).unwrap();
    world.configure(&format!("allowed_cwds = [{}]", json!(world.project())));
    let refused = |command: Command| drop(command.run().exits(1).notes(REFUSAL));
    let mut mcp = world.command(["mcp", "--tools", "agents,terminals,collab"]).mcp();

    for way in ["../worker", "link"] {
        for words in [
            &["fix it", "--cwd", way][..],
            &["fix it", "--add-dir", way],
            &["fix it", "--isolate", "--cwd", way],
            &["term", "spawn", "--cwd", way, "true"],
            &["permissions", "add", "make", "--cwd", way],
            &["permissions", "revoke", "make", "--cwd", way],
            &["collab", "status", "--repo-path", way],
            &["trust", way],
            &["trust", way, "--revoke"],
        ] {
            refused(world.command(words.iter().copied()));
        }
        let path = world.project().join(way);
        for tool in ["agent_run_task", "agent_start_task", "agent_plan_task"] {
            mcp.is_refused(tool, json!({"prompt": "fix it", "cwd": path}), REFUSAL);
        }
        mcp.is_refused("spawn", json!({"command": "true", "cwd": path}), REFUSAL);
        mcp.is_refused("collab_status", json!({"repoPath": path}), REFUSAL);
        let mut server = world.command(["mcp"]).env("SUPERVISE_DEFAULT_CWD", &path).mcp();
        server.is_refused("agent_run_task", json!({"prompt": "fix it"}), REFUSAL);
    }

    for line in ["-r plain more", "send asking more", "approve asking", "open plain", "diff plain"] {
        refused(world.command(line.split(' ')));
    }
    for line in ["undo plain", "redo plain", "merge apart", "discard apart"] {
        refused(world.command(line.split(' ')));
    }
    for tool in ["agent_task_diff", "agent_undo", "agent_merge", "agent_remove_worktree"] {
        mcp.is_refused(tool, json!({"task_id": "apart"}), REFUSAL);
    }
    for tool in ["agent_run_followup", "agent_send_followup"] {
        mcp.is_refused(tool, json!({"task_id": "plain", "prompt": "more"}), REFUSAL);
    }
    mcp.is_refused("agent_answer_permission", json!({"task_id": "asking", "allow": true}), REFUSAL);
    assert_eq!(claude.launches().len(), 3);

    world.configure(&format!("allowed_cwds = [{}]", json!(outside.path)));
    for way in ["../trees", "absent/../../trees"] {
        refused(outside.command(["fix it", "--isolate"]).env("SUPERVISE_WORKTREE_DIR", way));
    }
    assert!(!world.path("trees").exists());
    claude.rescript(Script::new());
    world.supervise(["open", "apart"]).succeeds();
}

#[test]
fn a_tasks_directory_that_has_become_a_link_is_judged_by_where_it_leads() {
    let world = World::new();
    world.configure(&format!("allowed_cwds = [{}]", json!(world.project())));
    world.install("claude", Script::claude().writes("note.txt", "new").answers("Done."));
    let inner = world.directory("project/inner");
    world.supervise(["-n", "note", "--cwd", "inner", "write a note"]).succeeds();

    fs::rename(&inner, world.path("moved")).unwrap();
    symlink(world.path("moved"), inner).unwrap();

    world.supervise(["undo", "note"]).exits(1).notes(REFUSAL);
    assert!(world.path("moved/note.txt").exists());
}
