//! Every tool and verb that there is, as a caller with no token.

use serde_json::json;

use crate::support::*;

/// They change nothing, and show only what the caller could read from the disk.
const OPEN: &[&str] = &[
    "agents",
    "bg",
    "completions",
    "config path",
    "daemon status",
    "diff",
    "doctor",
    "logs",
    "tasks",
    "term ls",
    "wait",
    "watch status",
    "watch tail",
    "watch validate",
    // These serve, and each call is then checked.
    "daemon run",
    "mcp",
    // It has a state directory of its own.
    "demo",
];

/// What a verb needs to get past the parser.
fn operands(verb: &str) -> &'static [&'static str] {
    match verb {
        "run" => &["mock", "say hello"],
        "race" => &["mock,mock", "say hello"],
        "send" => &["latest", "say hello"],
        "approve" | "deny" | "cancel" | "undo" | "redo" | "merge" | "discard" | "open" => &["latest"],
        "permissions add" | "permissions revoke" | "permissions remove" => &["make test"],
        "term spawn" => &["true"],
        "term send" => &["s1", "text"],
        "term screen" | "term wait" | "term attach" | "term export" | "term close" => &["s1"],
        "collab open-phase" => &["p"],
        "collab write-verdict" => &["PASS"],
        "config set" => &["compact", "false"],
        _ => &[],
    }
}

fn verbs_below(world: &World, verb: &str) -> Vec<String> {
    let help = world.supervise(verb.split_whitespace().chain(["--help"])).succeeds().stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name));
    let below: Vec<_> = names.flat_map(|name| verbs_below(world, format!("{verb} {name}").trim())).collect();
    if below.is_empty() { vec![verb.into()] } else { below }
}

#[test]
fn every_verb_that_starts_or_changes_anything_is_behind_pairing() {
    let world = World::new();
    world.supervise(["mock", "write note.txt hello"]).succeeds();
    world.supervise(["term", "spawn", "read line"]).succeeds();
    world.pair("someone");

    let verbs = verbs_below(&world, "");

    assert!(OPEN.iter().all(|open| verbs.iter().any(|verb| verb == open)), "{verbs:?}");
    for verb in verbs.iter().filter(|verb| !OPEN.contains(&verb.as_str())) {
        let command = world.command(verb.split(' ').chain(operands(verb).iter().copied()));
        match verb.as_str() {
            // It needs a terminal, and so a person.
            "term attach" => drop(command.run().omits("read line")),
            _ => drop(command.run().exits(1).notes("supervise is paired")),
        }
    }
    for arguments in
        [&["--watch"][..], &["mock", "say hello"], &["pair", "--unpair"], &["pair", "--install", "cursor"]]
    {
        world.supervise(arguments.iter().copied()).exits(1).notes("supervise is paired");
    }
    assert_eq!(world.records().len(), 1);
    assert!(!world.home().join(".cursor/mcp.json").exists());
}

#[test]
fn every_tool_and_resource_only_explains() {
    let world = World::new();
    world.pair("someone");
    let mut mcp = world.command(["mcp", "--tools", "agents,terminals,collab"]).mcp();

    let tools = mcp.tools();

    assert!(tools.len() >= 40);
    for tool in &tools {
        mcp.is_refused(text(&tool["name"]), json!({}), "supervise pair --install");
    }
    let uri = mcp.result_of("resources/list", json!({}))["resources"][0]["uri"].clone();
    let read = mcp.request("resources/read", json!({"uri": uri}));
    assert_has(mcp.response(read).to_string(), "supervise is paired");
    assert_eq!(world.audited("pairing_rejected").len(), 1);
}
