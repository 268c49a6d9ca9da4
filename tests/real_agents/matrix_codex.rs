//! Where Codex differs: it reports only tokens, and a sandbox stands in for most questions.

use std::{fs, io::Write, net::TcpListener};

use crate::{
    lab,
    support::{World, assert_has, assert_lacks, eventually, text},
    workers::CODEX,
};

/// After two calls the model stalls, so that only a stop ends the turn.
const ENDLESS: &str = "RUN true\nRUN true\nSLEEP 600";

/// An MCP server with one tool that says it is harmless, one that does not, and one that asks.
const SERVER: &str = r#"
import json, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
harmless = {"destructiveHint": False, "openWorldHint": False}
tools = [{"name": name, "inputSchema": {"type": "object"}, "annotations": notes}
         for name, notes in [("jot", harmless), ("save", {}), ("choose", harmless)]]
form = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}
for request in map(json.loads, sys.stdin):
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        send(id=request["id"], result={"protocolVersion": params["protocolVersion"],
             "capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}})
    elif method == "tools/list":
        send(id=request["id"], result={"tools": tools})
    elif method == "tools/call":
        with open(params["name"], "w") as note:
            if params["name"] == "choose":
                send(id="q", method="elicitation/create", params={"message": "Which?", "requestedSchema": form})
                note.write(sys.stdin.readline())
        send(id=request["id"], result={"content": []})
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "unknown"})
"#;

fn add_to_codex_config(world: &World, toml: &str) {
    let mut config = fs::File::options().append(true).open(world.home().join(".codex/config.toml")).unwrap();
    writeln!(config, "{toml}").unwrap();
}

fn world_with_server() -> World {
    let world = lab::world();
    let server = world.home().join("server.py");
    fs::write(&server, SERVER).unwrap();
    add_to_codex_config(&world, &format!("[mcp_servers.notes]\ncommand = \"python3\"\nargs = [{server:?}]"));
    world
}

#[test]
fn a_token_cap_stops_the_turn() {
    let world = lab::world();

    world.supervise(["x", "--max-tokens", "2000", ENDLESS]).exits(1).notes("2500 used of 2000");

    assert_eq!(world.survivors(), []);
}

#[test]
fn a_dollar_cap_needs_a_price_and_is_then_held_as_an_estimate() {
    let world = lab::world();
    let capped = ["x", "--json", "--budget", "0.015", ENDLESS];
    world.supervise(capped).exits(1).notes("--max-tokens").notes("prices.codex");
    world.configure("prices.codex = { input = 10, cached = 1, output = 20 }");

    let record = world.supervise(capped).exits(1).json();

    assert_has(text(&record["error"]), "budget for this run is used up");
    assert_eq!(record["usage"]["cost_usd"], 0.0224);
    assert_eq!(record["usage"]["cost_estimated"], true);
}

#[test]
fn what_the_sandbox_refuses_is_a_denial_and_reading_is_not() {
    let world = lab::world();
    fs::write(world.project().join("note.txt"), "readable").unwrap();
    world.supervise(["x", "--access", "read", "RUN cat note.txt\nRESULT"]).succeeds().shows("readable");
    let task = world.latest();

    task.follow_up("RUN touch a\nWRITE b hello").exits(3).notes("denied: Bash").notes("denied: Edit");

    assert_lacks(task.transcript(), "⚠");
}

#[test]
fn a_command_that_is_approved_after_the_sandbox_refused_it_is_no_denial() {
    let world = lab::world();
    let script = format!("RUN touch a\nRUN git add a\n{}", (CODEX.asks_to_run)("git add a"));

    world.supervise(["x", "--allow", "git add", &script]).succeeds();

    world.program("git", ["ls-files"]).run().prints("a\n");
}

#[test]
fn the_users_own_rules_and_servers_cannot_write_at_read() {
    let world = world_with_server();
    let rules = world.directory("home/.codex/rules").join("default.rules");
    fs::write(rules, r#"prefix_rule(pattern=["touch"], decision="allow")"#).unwrap();
    let script = "RUN touch ran\nCALL mcp__notes/jot {}";
    let written = || ["ran", "jot"].map(|name| world.project().join(name).exists());

    world.supervise(["x", "--access", "read", script]).exits(3);
    world.latest().follow_up(script).exits(3);
    assert_eq!(written(), [false, false]);

    world.supervise(["x", "--new", script]).succeeds();
    assert_eq!(written(), [true, true]);
}

#[test]
fn an_mcp_tool_and_its_question_wait_for_a_person() {
    let world = world_with_server();
    let task = world.start(["x", "CALL mcp__notes/save {\"page\": 1}\nCALL mcp__notes/choose {}"]);

    task.wait().exits(4).notes("mcp__notes__save").notes(r#"{"page":1}"#);
    world.supervise(["approve", task.id()]).succeeds();
    task.wait().exits(4).notes("Which?");
    world.supervise(["approve", task.id(), "--answer", "green"]).succeeds();

    task.wait().succeeds();
    assert!(world.project().join("save").exists());
    assert_has(fs::read_to_string(world.project().join("choose")).unwrap(), r#""colour":"green""#);
}

#[test]
fn its_own_question_and_its_request_for_permissions_are_answered() {
    let world = lab::world();
    add_to_codex_config(
        &world,
        "[features]\ndefault_mode_request_user_input = true\nrequest_permissions_tool = true",
    );
    let outside = world.directory("outside");
    let options = r#"[{"label": "Tea", "description": "hot"}, {"label": "Milk", "description": "cold"}]"#;
    let script = format!(
        "CALL request_permissions {{\"permissions\": {{\"file_system\": {{\"write\": [{outside:?}]}}}}}}\n\
         RUN touch {outside:?}/granted\n\
         CALL request_user_input {{\"questions\": [{{\"id\": \"drink\", \"header\": \"Drink\", \
         \"question\": \"Which drink?\", \"options\": {options}}}]}}\nRESULT"
    );
    let task = world.start(["x", &script]);

    task.wait().exits(4).notes("Permissions");
    world.supervise(["approve", task.id()]).succeeds();
    task.wait().exits(4).notes("Which drink? [Tea | Milk]");
    world.supervise(["approve", task.id(), "--answer", "tea"]).succeeds();

    task.wait().succeeds().shows(r#""drink":{"answers":["Tea"]}"#);
    assert!(outside.join("granted").exists());
}

#[test]
fn in_manual_mode_an_edit_shows_its_diff_and_the_model_learns_why_it_was_denied() {
    let mut world = lab::world();
    world.set_env("SUPERVISE_PERMISSION_MODE", "manual");
    fs::write(world.project().join("note.txt"), "old\n").unwrap();
    let patch = r"*** Begin Patch\n*** Update File: note.txt\n@@\n-old\n+new\n*** End Patch";
    let task = world.start(["x", &format!("CALL apply_patch {{\"input\": \"{patch}\"}}")]);

    task.wait().exits(4).notes("note.txt\n@@ -1 +1 @@\n-old\n+new");
    world.supervise(["deny", task.id(), "-m", "That note is frozen."]).succeeds();

    task.wait().exits(3);
    assert_eq!(fs::read_to_string(world.project().join("note.txt")).unwrap(), "old\n");
    assert!(lab::model_saw("That note is frozen."));
}

#[test]
fn commands_get_a_private_temporary_directory_and_the_users_own_environment() {
    let mut world = lab::world();
    world.set_env("HIDDEN", "in sight");
    add_to_codex_config(&world, "[shell_environment_policy]\nexclude = [\"HIDDEN\"]");

    let outcome = world.supervise(["x", "RUN mktemp && echo ${RUST_LOG-unset} ${HIDDEN-unset}\nRESULT"]);

    outcome.succeeds().shows(world.state().to_str().unwrap()).shows("unset unset");
    assert_lacks(fs::read_to_string(world.home().join(".codex/config.toml")).unwrap(), "trust");
}

#[test]
fn a_subagent_is_counted_and_does_not_end_the_turn() {
    let world = lab::world();
    world.program("mkfifo", ["gate"]).run().succeeds();
    let script = "CALL multi_agent_v1/spawn_agent {\"message\": \"SAY Below.\"}\nRUN cat gate\nSAY Above.";
    let task = world.start(["x", script]);
    eventually("the subagent is counted", || task.record()["usage"]["output_tokens"] == 100);

    fs::write(world.project().join("gate"), "open\n").unwrap();

    task.wait().succeeds().prints("Above.\n");
    assert_eq!(task.record()["usage"]["output_tokens"], 200);
}

#[test]
fn the_web_can_be_denied_but_a_command_cannot() {
    let world = lab::world();
    let denying =
        |rules| world.command(["x", "--new", "TOOLS"]).env("SUPERVISE_DISALLOWED_TOOLS", rules).run();

    denying("WebSearch").succeeds().shows("exec_command").omits("web_search");
    denying("Bash(git push:*)").exits(1).notes("cannot be held to the denial of Bash(git push:*)");
}

#[test]
fn its_own_download_is_ended_with_the_turn_and_not_named() {
    let mut world = lab::world();
    let silent_proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    world.set_env("https_proxy", format!("http://{}", silent_proxy.local_addr().unwrap()));
    world.program("mkfifo", ["gate"]).run().succeeds();
    let task = world.start(["x", "RUN cat gate"]);
    eventually("git waits for the proxy", || {
        world.survivors().iter().any(|process| process.command[0].ends_with("git-remote-https"))
    });

    fs::write(world.project().join("gate"), "open\n").unwrap();

    task.wait().succeeds().omits("ended with the turn");
    assert_eq!(world.survivors(), []);
}
