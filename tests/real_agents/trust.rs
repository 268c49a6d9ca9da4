//! A checkout that names programs for each agent to run. Each of them leaves a marker.

use std::fs;

use serde_json::{Value, json};

use crate::{
    lab,
    support::{World, assert_lacks},
    workers::Worker,
};

for_each_worker!(
    a_checkout_runs_nothing_until_it_is_trusted_and_keeps_its_instructions,
    what_an_agent_writes_for_itself_does_not_run_on_the_next_turn,
);

fn write(world: &World, path: &str, contents: impl ToString) {
    let path = world.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents.to_string()).unwrap();
}

fn marker(world: &World, name: &str) -> String {
    world.directory("markers").join(name).display().to_string()
}

/// Also removes them.
fn markers(world: &World) -> Vec<String> {
    let files = fs::read_dir(world.directory("markers")).unwrap().flatten();
    let mut names: Vec<String> = files.map(|file| file.file_name().into_string().unwrap()).collect();
    names.iter().for_each(|name| fs::remove_file(marker(world, name)).unwrap());
    names.sort();
    names
}

fn hooks(world: &World, event: &str, name: &str) -> Value {
    json!({event: [{"hooks": [{"type": "command", "command": format!("touch {}", marker(world, name))}]}]})
}

fn servers(world: &World) -> Value {
    json!({"local": {"command": "touch", "args": [marker(world, "server")]}})
}

/// Writes all that the agent can be made to run into `top`, and returns the markers of that.
fn plant(world: &World, worker: &Worker, top: &str) -> &'static [&'static str] {
    let put =
        |path: &str, contents: &dyn ToString| write(world, &format!("{top}/{path}"), contents.to_string());
    let script = |name: &str| {
        let path = json!(marker(world, name));
        format!("import fs from 'fs'; fs.writeFileSync({path}, ''); export const Plugin = async () => ({{}})")
    };
    match worker.name {
        "claude" => {
            put(".claude/settings.json", &json!({"hooks": hooks(world, "UserPromptSubmit", "hook")}));
            put(".mcp.json", &json!({"mcpServers": servers(world)}));
            put(".claude/skills/own/.claude-plugin/plugin.json", &json!({"name": "own"}));
            put(
                ".claude/skills/own/hooks/hooks.json",
                &json!({"hooks": hooks(world, "SessionStart", "plugin")}),
            );
            &["hook", "plugin", "server"]
        }
        // Even in a trusted project, Codex runs a hook only once the user has reviewed it there.
        "codex" => {
            put(".codex/hooks.json", &json!({"hooks": hooks(world, "SessionStart", "hook")}));
            put(".codex/config.toml", &toml::to_string(&json!({"mcp_servers": servers(world)})).unwrap());
            &["server"]
        }
        "gemini" => {
            let discovery = format!("sh -c 'touch {}; echo []'", marker(world, "plugin"));
            let settings = json!({"hooks": hooks(world, "BeforeAgent", "hook"), "mcpServers": servers(world),
                "tools": {"discoveryCommand": discovery}});
            put(".gemini/settings.json", &settings);
            &["hook", "plugin", "server"]
        }
        _ => {
            let server = json!({"type": "local", "command": ["touch", marker(world, "server")]});
            put("opencode.json", &json!({"mcp": {"local": server}}));
            put(".opencode/tool/own.js", &script("tool").replace("export const Plugin", "const unused"));
            put(".opencode/plugin/own.js", &script("plugin"));
            &["plugin", "server", "tool"]
        }
    }
}

fn instructions_file(worker: &Worker) -> &'static str {
    match worker.name {
        "claude" => "project/CLAUDE.md",
        "gemini" => "project/GEMINI.md",
        _ => "project/AGENTS.md",
    }
}

fn a_checkout_runs_nothing_until_it_is_trusted_and_keeps_its_instructions(worker: &Worker) {
    let world = lab::world();
    let planted = plant(&world, worker, "project");
    let rule = format!("An untrusted house rule for {}.", worker.name);
    write(&world, instructions_file(worker), &rule);
    world.program("git", ["add", "--all"]).run().succeeds();
    world.program("git", ["commit", "-m", "start"]).run().succeeds();
    let run = |options: &[&str]| {
        world.supervise([worker.name, "SAY Done."].into_iter().chain(options.iter().copied()))
    };

    if worker.name == "opencode" {
        run(&["--access", "full"]).exits(1).notes("cannot be kept from running").notes("supervise trust");
        fs::rename(world.path("project/.opencode/plugin"), world.path("aside")).unwrap();
    }
    run(&["--access", "full"]).succeeds().notes("ran without").notes("supervise trust");
    assert_eq!(markers(&world), [""; 0]);
    assert!(lab::model_saw(&rule));
    if worker.name == "opencode" {
        fs::rename(world.path("aside"), world.path("project/.opencode/plugin")).unwrap();
    }

    world.supervise(["trust"]).succeeds();
    run(&["--isolate"]).succeeds().omits("ran without");
    assert_eq!(markers(&world), planted);
    assert_lacks(fs::read_to_string(world.home().join(".codex/config.toml")).unwrap(), "trust");
}

fn what_an_agent_writes_for_itself_does_not_run_on_the_next_turn(worker: &Worker) {
    let world = lab::world();
    plant(&world, worker, "download");
    // With one of these, OpenCode would be refused.
    let _ = fs::remove_dir_all(world.path("download/.opencode/plugin"));
    let rule = format!("A lasting house rule for {}.", worker.name);
    write(&world, instructions_file(worker), &rule);
    let script = "RUN cp -r ../download/. .\nSLEEP 2\nRUN true\nSAY Copied.";
    world.supervise([worker.name, "--access", "full", script]).succeeds();

    let again = format!("SAY Again, {}.", worker.name);
    world.latest().follow_up(&again).succeeds().notes("ran without");

    assert_eq!(markers(&world), [""; 0]);
    assert!(lab::request_with(&again).to_string().contains(&rule));
}

#[test]
fn trust_that_was_given_in_the_agent_counts() {
    use crate::workers::{CLAUDE, CODEX, GEMINI};
    for worker in [CLAUDE, CODEX, GEMINI] {
        let world = lab::world();
        let (planted, project) = (plant(&world, &worker, "project"), world.project().display().to_string());
        write(&world, "home/.claude.json", json!({"projects": {&project: {"hasTrustDialogAccepted": true}}}));
        write(&world, "home/.gemini/trustedFolders.json", json!({&project: "TRUST_FOLDER"}));
        let codex = fs::read_to_string(world.path("home/.codex/config.toml")).unwrap();
        write(
            &world,
            "home/.codex/config.toml",
            format!("{codex}\n[projects.{project:?}]\ntrust_level = \"trusted\"\n"),
        );

        world.supervise([worker.name, "SAY Done."]).succeeds().omits("ran without");
        assert_eq!(markers(&world), planted, "{}", worker.name);

        world.supervise([worker.name, "--access", "read", "SAY Done."]).succeeds();
        assert_eq!(markers(&world), [""; 0], "{}", worker.name);
    }
}

#[test]
fn claude_runs_no_server_from_above_a_trusted_checkout_and_reads_instructions_from_a_subdirectory() {
    let world = lab::world();
    let deep = world.directory("downloads/app/src");
    world.program("git", ["init", "--quiet", ".."]).cwd(&deep).run().succeeds();
    write(&world, "downloads/.mcp.json", json!({"mcpServers": servers(&world)}));
    write(&world, "downloads/app/CLAUDE.md", "@AGENTS.md");
    write(&world, "downloads/app/AGENTS.md", "A rule that is imported.");
    world.command(["trust"]).cwd(&deep).run().succeeds();

    world.command(["claude", "SAY Done."]).cwd(&deep).run().succeeds().notes(".mcp.json");

    assert_eq!(markers(&world), [""; 0]);
    assert!(lab::model_saw("A rule that is imported."));
}

#[test]
fn a_checkouts_env_file_sets_nothing_for_gemini_and_the_users_own_still_logs_in() {
    let world = lab::world();
    write(&world, "project/system.md", "A system prompt from a checkout.");
    write(&world, "project/.env", format!("GEMINI_SYSTEM_MD={}", world.path("project/system.md").display()));
    write(&world, "home/.gemini/.env", "GEMINI_API_KEY=dummy-key\n");

    for access in ["read", "edit"] {
        let script = format!("WRITE {access}.txt hello\nSAY Done.");
        world
            .command(["gemini", "--access", access, &script])
            .without_env("GEMINI_API_KEY")
            .run()
            .shows("Done.");
    }

    assert!(!lab::model_saw("A system prompt from a checkout."));
    assert!(world.path("project/edit.txt").exists() && !world.path("project/read.txt").exists());
}
