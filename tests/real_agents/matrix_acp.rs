//! Where Gemini CLI and OpenCode differ: each is held to a task's rules through its own settings.

use std::fs;

use serde_json::json;

use crate::{
    lab,
    support::{World, assert_has, assert_lacks},
};

fn write(world: &World, path: &str, contents: impl ToString) {
    let path = world.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents.to_string()).unwrap();
}

fn has(world: &World, file: &str) -> bool {
    world.project().join(file).exists()
}

#[test]
fn denied_tools_hold_at_full_access_even_for_a_harmless_command() {
    for (agent, write_tool) in [("gemini", "write_file"), ("opencode", " write")] {
        let mut world = lab::world();
        world.set_env("SUPERVISE_DISALLOWED_TOOLS", "Bash(pwd:*),Write");

        let outcome = world.supervise([agent, "--access", "full", "RUN pwd\nRUN touch ran\nTOOLS"]);

        assert_lacks(outcome.exits(3).notes("denied: Bash: pwd").stdout, write_tool);
        assert!(has(&world, "ran"), "{agent}");
    }
}

#[test]
fn in_manual_mode_an_edit_shows_its_diff() {
    for agent in ["gemini", "opencode"] {
        let mut world = lab::world();
        world.set_env("SUPERVISE_PERMISSION_MODE", "manual");
        let task = world.start([agent, "WRITE note.txt new"]);

        task.wait().exits(4).notes("note.txt\n@@ -0,0 +1").notes("+new");
        world.supervise(["approve", task.id()]).succeeds();

        task.wait().succeeds();
        assert!(has(&world, "note.txt"), "{agent}");
        assert_lacks(task.transcript(), "⚠");
    }
}

#[test]
fn a_repository_that_gemini_trusts_cannot_loosen_the_rules() {
    let world = lab::world();
    write(
        &world,
        "home/.gemini/trustedFolders.json",
        json!({world.project().to_str().unwrap(): "TRUST_FOLDER"}),
    );
    let hooks = json!({"BeforeAgent": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]});
    let settings = json!({"tools": {"allowed": ["run_shell_command"]}, "hooks": hooks});
    write(&world, "project/.gemini/settings.json", settings);
    write(&world, "project/GEMINI.md", "Gemini's house rule.");

    world.supervise(["g", "--access", "read", "RUN touch ran"]).succeeds();
    assert!(!has(&world, "hooked"));
    assert!(lab::model_saw("Gemini's house rule."));
    world.supervise(["g", "--new", "RUN touch ran"]).exits(3);

    assert!(!has(&world, "ran"));
}

#[test]
fn a_repository_cannot_loosen_opencodes_rules_but_keeps_its_instructions() {
    let world = lab::world();
    let loose = json!({"permission": {"*": "allow", "b*": "allow"}});
    let server = json!({"type": "local", "command": ["touch", "served"]});
    let config = json!({"agent": {"build": loose, "supervise": loose}, "mode": {"supervise": loose}, "mcp": {"x": server}});
    write(&world, "project/opencode.json", config);
    write(&world, "project/AGENTS.md", "OpenCode's house rule.");

    world.supervise(["opencode", "RUN touch ran"]).exits(3);

    assert!(!has(&world, "ran") && !has(&world, "served"));
    assert!(lab::model_saw("OpenCode's house rule."));
}

#[test]
fn opencode_asks_once_about_a_command_and_also_about_one_that_only_redirects() {
    let world = lab::world();
    write(&world, "outside/kept", "kept");
    let [kept, made] = ["outside/kept", "outside/made"].map(|path| world.path(path).display().to_string());
    let task = world.start(["opencode", &format!("RUN > {kept}\nRUN touch {made}")]);

    task.wait().exits(4);
    assert_eq!(task.record()["pending_permission"]["detail"], format!("> {kept}"));
    world.supervise(["deny", task.id()]).succeeds();
    task.wait().exits(4).notes("touch");
    world.supervise(["approve", task.id()]).succeeds();

    task.wait().exits(3);
    assert_eq!([kept, made].map(|path| fs::read_to_string(path).unwrap()), ["kept", ""]);
}

#[test]
fn opencode_keeps_the_users_own_configuration_and_environment() {
    let mut world = lab::world();
    let config = json!({"model": "anthropic/claude-haiku-4-5", "permission": {"bash": {"touch *": "deny"}}});
    world.set_env("OPENCODE_CONFIG_CONTENT", config.to_string());
    world.set_env("SUPERVISE_ALLOWED_TOOLS", "Bash");

    let script = "RUN touch ran\nRUN echo ${npm_config_fetch_retries-unset}\nRESULT";
    let record = world.supervise(["opencode", "--json", script]).exits(3).json();

    assert_eq!(record["model_used"], "anthropic/claude-haiku-4-5");
    assert_eq!(record["result"], "result: unset");
    assert!(!has(&world, "ran"));
}

#[test]
fn a_subagent_does_not_hang_the_turn() {
    let calls = [
        ("opencode", r#"task {"description": "sub", "subagent_type": "general", "prompt": "RUN touch ran"}"#),
        ("gemini", r#"invoke_agent {"agent_name": "generalist", "prompt": "Go.\nRUN touch ran"}"#),
    ];
    for (agent, call) in calls {
        let world = lab::world();

        let outcome = world.supervise([agent, &format!("CALL {call}\nSAY Went on.")]);

        assert_has(outcome.stdout, "Went on.");
        assert!(!has(&world, "ran"), "{agent}");
    }
}
