//! Replies that spare a model's context, and the ways to read the rest.

use serde_json::{Value, json};

use super::SHELL;
use crate::support::*;

#[test]
fn a_reply_has_the_visible_rows_and_the_history_has_every_line() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut shell = Session::spawn(&mut mcp, SHELL);
    shell.enters("seq 20000").has("scrolledLines", 20_002 - 30);
    assert_eq!(shell.screen().lines().count(), 30);
    shell.enters("true").has("scrolledLines", 1);

    let (mut history, mut next) = (Vec::new(), json!(0));
    while next != shell.last["totalLines"] {
        next = shell.call("get_screen", json!({"fromLine": next})).last["nextLine"].clone();
        history.extend(shell.screen().lines().map(String::from));
    }

    assert!(history[1..=20_000].iter().cloned().eq((1..=20_000).map(|number| number.to_string())));
    let hits = shell.call("get_screen", json!({"search": "^1[01]$"})).last["searchResults"].clone();
    assert_has(text(&hits), ">>> L10: 10");
    assert_has(text(&hits), ">>> L11: 11");
}

#[test]
fn a_menus_selection_can_be_read() {
    let world = World::new();
    let mut mcp = world.mcp();

    let menu = Session::spawn(&mut mcp, r"printf 'dev\n\033[7mstaging\033[0m\nprod\n'; read x");

    assert_eq!(menu.last["highlighted"], json!([{"row": 1, "text": "staging"}]));
}

#[test]
fn the_text_of_a_reply_is_its_fields_and_a_picture_comes_with_no_structured_part() {
    let world = World::new();
    let mut mcp = world.mcp();
    let spawned = mcp.call("spawn", json!({"command": "echo hello; read x", "waitFor": "hello"}));
    assert_eq!(serde_json::from_str::<Value>(&spawned.text).unwrap(), spawned.fields);

    let pictured = mcp.call("get_screen", json!({"sessionId": "s1", "image": true}));

    assert_eq!(pictured.whole.get("structuredContent"), None);
    assert_has(&pictured.text, "hello");
    assert_eq!(pictured.whole["content"][1]["mimeType"], "image/png");
    assert!(text(&pictured.whole["content"][1]["data"]).starts_with("iVBORw0KGgo"));
}

#[test]
fn a_resize_reaches_the_program_and_even_the_largest_screen_fits_a_reply() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut shell = Session::spawn(&mut mcp, SHELL);

    shell.call("resize", json!({"cols": 1000, "rows": 1000})).has("size", "1000x1000");
    shell.enters("stty size").shows("1000 1000");

    shell.enters(r#"yes '"""' | head -n 200000 | tr -d '\n'"#);
    assert!(format!("{:#}", shell.last).len() < 30_000);
    assert_has(text(&shell.last["hint"]), "fromLine=");
}

#[test]
fn terminals_are_resources_and_common_programs_have_prompts() {
    let world = World::new();
    let mut mcp = world.mcp();
    Session::spawn(&mut mcp, "echo hello; read x");
    let mut read = |uri: &str| {
        text(&mcp.result_of("resources/read", json!({"uri": uri}))["contents"][0]["text"]).to_owned()
    };

    assert_eq!(read("supervise://sessions/s1/screen"), "hello");
    assert_has(read("supervise://sessions"), r#""sessionId": "s1""#);
    assert_eq!(
        mcp.result_of("resources/templates/list", json!({}))["resourceTemplates"].as_array().unwrap().len(),
        1
    );
    assert_eq!(mcp.result_of("prompts/list", json!({}))["prompts"].as_array().unwrap().len(), 4);
    let prompt = mcp.result_of(
        "prompts/get",
        json!({"name": "ssh_session", "arguments": {"host": "a; rm x", "commands": "uptime; df"}}),
    );
    assert_has(text(&prompt["messages"][0]["content"]["text"]), "ssh -- 'a; rm x'");
    assert_has(text(&prompt["messages"][0]["content"]["text"]), r#"send_input with "df""#);
}

#[test]
fn bad_input_is_named() {
    let mut world = World::new();
    world.set_env("SUPERVISE_MAX_TERMINALS", "1");
    let mut mcp = world.mcp();
    mcp.is_refused("spawn", json!({"command": "true", "cwd": "/no/such/place"}), "/no/such/place");
    mcp.is_refused("spawn", json!({"command": "true", "cols": 1001}), "1001x30");
    mcp.is_refused("spawn", json!({"command": " "}), "blank");
    let mut program = Session::spawn(&mut mcp, "read x");

    program.is_refused("wait_for", json!({"pattern": "(unclosed"}), "(unclosed");
    program.is_refused("send_input", json!({"text": "never sent", "waitFor": "[z"}), "[z");
    program.mcp.is_refused("get_screen", json!({"sessionId": "s9"}), "the open ones are s1");
    program.mcp.is_refused("spawn", json!({"command": "true"}), "max_terminals");

    program.enters("last").has("alive", false).is_refused(
        "send_input",
        json!({"text": "more"}),
        "exited with status 0",
    );
}

/// A terminal would be the way round a deny list.
#[test]
fn the_terminal_tools_can_be_left_out_and_are_with_a_deny_list() {
    let world = World::new();
    let has_terminals = |server: Command| server.mcp().tools().iter().any(|tool| tool["name"] == "spawn");
    let denying = |arguments: &[&'static str]| {
        world.command(arguments.iter().copied()).env("SUPERVISE_DISALLOWED_TOOLS", "Bash")
    };

    assert!(has_terminals(world.command(["mcp"])));
    assert!(!has_terminals(world.command(["mcp", "--tools", "agents"])));
    assert!(!has_terminals(denying(&["mcp"])));
    assert!(has_terminals(denying(&["mcp", "--tools", "terminals"])));
}
