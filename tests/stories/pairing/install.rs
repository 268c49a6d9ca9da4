use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use serde_json::{Value, json};

use crate::support::*;

fn save(world: &World, name: &str, contents: &str) -> PathBuf {
    let path = world.home().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, contents).unwrap();
    path
}

#[test]
fn each_client_that_is_found_gets_its_own_token_in_its_own_form() {
    let world = World::new();
    let files = [
        (".config/Claude/claude_desktop_config.json", "/mcpServers/supervise/env"),
        (".claude.json", "/mcpServers/supervise/env"),
        (".gemini/settings.json", "/mcpServers/supervise/env"),
        (".config/opencode/opencode.json", "/mcp/supervise/environment"),
        (".cursor/mcp.json", "/mcpServers/supervise/env"),
        (".config/Code/User/mcp.json", "/servers/supervise/env"),
    ];
    world.supervise(["pair", "--install"]).exits(2).notes("claude-desktop");
    files.iter().for_each(|(name, _)| drop(save(&world, name, "{\"theme\": \"dark\"}\n")));

    world.supervise(["pair", "--install"]).succeeds().shows("Restart").omits("sup_");

    for (name, variables) in files {
        let path = world.home().join(name);
        let config: Value = fs::read_to_string(&path).unwrap().parse().unwrap();
        assert_eq!(config["theme"], "dark");
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        let token = text(&config.pointer(variables).unwrap()["SUPERVISE_TOKEN"]);
        world.command(["mcp"]).env("SUPERVISE_TOKEN", token).mcp().call("agent_list_tasks", json!({}));
    }
    assert_eq!(
        world.supervise(["pair", "--status", "--json"]).json()["clients"].as_array().unwrap().len(),
        6
    );
}

#[test]
fn the_rest_of_the_file_is_kept_and_backed_up_and_a_second_run_changes_nothing() {
    let jsonc = "\u{feff}{\r\n\t// mine\r\n\t\"servers\": {\r\n\t\t\"other\": {\"command\": \"x\"}, /* too */\r\n\t},\r\n}\r\n";
    let toml = "\u{feff}# mine\r\nmodel = \"x\" # too\r\n\r\n[mcp_servers.supervise]\r\ncommand = \"supervise\"\r\nargs = [\"mcp\", \"--tools\", \"agents\"]\r\nenv = { A = \"1\" }\r\n";
    for (client, name, old) in
        [("vscode", ".config/Code/User/mcp.json", jsonc), ("codex", ".codex/config.toml", toml)]
    {
        let world = World::new();
        let path = save(&world, name, old);

        world.supervise(["pair", "--install", client]).succeeds();
        let new = fs::read_to_string(&path).unwrap();
        world.supervise(["pair", "--install", client]).succeeds().shows("paired already");

        assert_eq!(fs::read_to_string(&path).unwrap(), new);
        assert_eq!(fs::read_to_string(path.with_added_extension("bak")).unwrap(), old);
        let mut kept = new.chars();
        assert!(old.chars().all(|c| kept.any(|given| given == c)), "{new}");
        assert_eq!(new.matches('\n').count(), new.matches("\r\n").count(), "{new:?}");
        assert_has(new, "SUPERVISE_TOKEN");
    }
}

#[test]
fn a_file_that_does_not_parse_is_left_alone_and_nothing_is_paired() {
    let world = World::new();
    let broken = [
        ("cursor", "{\"mcpServers\": {"),
        ("cursor", "[]"),
        ("cursor", "{\"mcpServers\": 1}"),
        ("codex", "key = \"secret"),
    ];

    for (client, contents) in broken {
        let path = save(&world, "broken", contents);
        world
            .command(["pair", "--install", client, "--config"])
            .arg(&path)
            .run()
            .exits(1)
            .notes("left alone")
            .omits("secret");
        assert_eq!(fs::read_to_string(path).unwrap(), contents);
    }
    world.supervise(["pair", "--status"]).succeeds().shows("Nothing is paired");
}

#[test]
fn a_file_that_is_read_only_in_utf16_or_for_another_state_directory_is_left_alone() {
    let world = World::new();
    let install = || world.supervise(["pair", "--install", "cursor"]).exits(1).notes("left alone");
    let elsewhere = json!({"mcpServers": {"supervise": {"env": {"SUPERVISE_STATE_DIR": "~/other"}}}});

    let path = save(&world, ".cursor/mcp.json", &elsewhere.to_string());
    install().notes("~/other").notes("--state-dir");
    fs::write(&path, b"\xff\xfe{\0}\0").unwrap();
    install().notes("save it as UTF-8");
    fs::write(&path, "{}").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o444)).unwrap();
    install().notes("read-only");

    world.supervise(["pair", "--status"]).succeeds().shows("Nothing is paired");
}

#[test]
fn an_entry_is_not_moved_off_the_usual_state_directory_and_its_limits() {
    let world = World::new();
    world.configure("daily_budget_usd = 1");
    let config = json!({"mcpServers": {"supervise": {"command": "supervise", "args": ["mcp"]}}}).to_string();
    let path = save(&world, ".cursor/mcp.json", &config);

    let install = world.command(["pair", "--install", "cursor", "--state-dir"]).arg(world.path("other"));

    install.run().exits(1).notes("left alone").notes("~/.supervise");
    assert_eq!(fs::read_to_string(path).unwrap(), config);
}

#[test]
fn a_link_stays_a_link_and_a_token_that_no_longer_works_is_replaced() {
    let world = World::new();
    let (link, file) =
        (world.directory("home/.cursor").join("mcp.json"), world.home().join("dotfiles/mcp.json"));
    std::os::unix::fs::symlink("../dotfiles/mcp.json", &link).unwrap();
    let as_a_person = |arguments: &[&str]| {
        let terminal = world.command(["pair"].iter().chain(arguments).copied()).in_terminal();
        terminal.exits(0);
    };
    let install_and_call = || {
        as_a_person(&["--install"]);
        let config: Value = fs::read_to_string(&file).unwrap().parse().unwrap();
        let token = text(&config["mcpServers"]["supervise"]["env"]["SUPERVISE_TOKEN"]);
        world.command(["mcp"]).env("SUPERVISE_TOKEN", token).mcp().call("agent_list_tasks", json!({}));
    };

    install_and_call();
    for change in [&["--revoke", "cursor"][..], &["--unpair"], &["--label", "cursor"]] {
        as_a_person(change);
        install_and_call();
    }

    assert!(link.is_symlink());
    let second = world.command(["pair", "--install", "cursor", "--config", "second.json"]).in_terminal();
    second.wait_for("earlier token of cursor no longer works");
}

#[test]
fn entries_that_start_supervise_under_other_names_get_the_token_and_keep_their_policy() {
    let world = World::new();
    let renamed = world.path("bin/agents-server");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_supervise"), &renamed).unwrap();
    let mut servers = json!({
        "cli-agent": {"command": renamed, "env": {"CLI_AGENT_MCP_DISALLOWED_TOOLS": "WebFetch"}},
        "collab": {"command": "supervise", "args": ["mcp", "--tools", "collab"], "env": {}},
        "apart": {"command": "supervise", "args": ["mcp", "--state-dir=~/apart"]},
        "other": {"command": "git", "args": ["supervise"]},
    });
    let cursor = save(&world, ".cursor/mcp.json", &json!({"mcpServers": servers}).to_string());
    let codex = save(&world, ".codex/config.toml", "[mcp_servers.agents]\ncommand = \"supervise\"\n");
    let opencode =
        save(&world, ".config/opencode/opencode.json", r#"{"mcp": {"mine": {"command": ["supervise"]}}}"#);

    world.supervise(["pair", "--install"]).succeeds();

    let config: Value = fs::read_to_string(cursor).unwrap().parse().unwrap();
    let token = text(&config["mcpServers"]["collab"]["env"]["SUPERVISE_TOKEN"]);
    for name in ["cli-agent", "collab"] {
        servers[name]["env"]["SUPERVISE_TOKEN"] = token.into();
    }
    assert_eq!(config["mcpServers"], servers);
    world.command(["mcp"]).env("SUPERVISE_TOKEN", token).mcp().call("agent_list_tasks", json!({}));
    for file in [codex, opencode] {
        let config = fs::read_to_string(file).unwrap();
        assert_has(&config, "SUPERVISE_TOKEN");
        assert_eq!(config.matches("supervise").count(), 1, "{config}");
    }
}

#[test]
fn an_entry_for_another_machine_gets_the_token_and_a_local_one_beside_it() {
    let world = World::new();
    let remote =
        json!({"mcpServers": {"build": {"command": "supervise", "args": ["--host", "build", "mcp"]}}});
    let path = save(&world, ".cursor/mcp.json", &remote.to_string());

    world.supervise(["pair", "--install", "cursor"]).succeeds();

    let servers = &fs::read_to_string(path).unwrap().parse::<Value>().unwrap()["mcpServers"];
    let token = |name: &str| text(&servers[name]["env"]["SUPERVISE_TOKEN"]);
    assert_eq!(token("build"), token("supervise"));
}
