use std::fs;

use serde_json::json;

use crate::support::*;

const HELLO: [&str; 3] = ["mock", "--new", "say hello"];

#[test]
fn a_person_at_a_terminal_passes_and_a_script_needs_the_token() {
    let world = World::new();
    let token = world.pair("ci");

    world.supervise(HELLO).exits(1).notes("no SUPERVISE_TOKEN");
    world
        .command(HELLO)
        .env("SUPERVISE_TOKEN", "sup_guess")
        .run()
        .exits(1)
        .notes("not paired")
        .omits("sup_guess");
    world.command(HELLO).env("SUPERVISE_TOKEN", format!("{token}\r\n")).run().succeeds();
    world.command(HELLO).in_terminal().exits(0);
    let in_a_hook = world.program("/bin/sh", ["-c", "supervise mock 'say hello' </dev/null >log 2>&1"]);
    in_a_hook.in_terminal().exits(1);

    let starts = world.audited("turn_start");
    assert_eq!(
        [&starts[0]["by"]["standing"], &starts[1]["by"]["standing"]],
        [&json!({"label": "ci"}), &json!("person")]
    );
    for file in ["pairing.json", "audit.jsonl"] {
        assert_lacks(fs::read_to_string(world.state().join(file)).unwrap(), &token);
    }
    world.command(["pair", "--unpair"]).in_terminal().exits(0);
    world.supervise(HELLO).succeeds();
}

#[test]
fn a_token_binds_to_its_first_launcher_through_updates() {
    let mut world = World::new();
    let token = world.supervise(["pair", "--label", "app", "--json"]).succeeds().json()["token"].take();
    world.set_env("SUPERVISE_TOKEN", text(&token));
    let launch = |directory: &str| {
        let launcher = world.directory(directory).join("launcher");
        world.program("/bin/cp", ["/bin/sh"]).arg(&launcher).run().succeeds();
        world.program(launcher, ["-c", "supervise mock --new 'say hello'; exit $?"]).run()
    };

    launch("app-1.9.0").succeeds();
    launch("app-2.0.11").succeeds();
    launch("thief").exits(1).notes("bound to").notes("--unbind app").omits(text(&token));
    world.supervise(["pair", "--status"]).succeeds().shows("app-1.9.0/launcher");
    assert_has(text(&world.audited("pairing_rejected")[0]["launcher"]), "thief/launcher");

    world.command(["pair", "--unbind", "app"]).in_terminal().exits(0);
    launch("thief").succeeds();
    launch("app-2.0.11").exits(1);
}

#[test]
fn revoking_or_replacing_a_token_reaches_a_connected_client_and_no_other() {
    let mut world = World::new();
    let admin = world.pair("admin");
    world.set_env("SUPERVISE_TOKEN", &admin);
    let [mut one, mut two] =
        ["one", "two"].map(|label| world.command(["mcp"]).env("SUPERVISE_TOKEN", world.pair(label)).mcp());
    one.call("agent_list_tasks", json!({}));

    world.supervise(["pair", "--revoke", "one"]).succeeds();
    one.is_refused("agent_list_tasks", json!({}), "revoked");
    two.call("agent_list_tasks", json!({}));
    world.pair("two");
    two.is_refused("agent_list_tasks", json!({}), "replaced");

    world.supervise(["pair", "--revoke", "nobody"]).exits(1).notes("--status");
    world.supervise(["pair", "--revoke", "two"]).succeeds();
    world.supervise(["pair", "--revoke", "admin"]).succeeds();
    world.supervise(HELLO).exits(1);
}

#[test]
fn a_damaged_file_fails_closed_and_says_how_to_repair_it() {
    let mut world = World::new();
    let token = world.pair("ci");
    world.set_env("SUPERVISE_TOKEN", token);

    for damage in ["", "{\"format\": 1, \"clients\": [{", "{}"] {
        fs::write(world.state().join("pairing.json"), damage).unwrap();
        world.supervise(HELLO).exits(1).notes("damaged").notes("--unpair");
    }
    world.supervise(["pair", "--unpair"]).exits(1);
    world.command(["pair", "--unpair"]).in_terminal().exits(0);
    world.supervise(HELLO).succeeds();
}

#[test]
fn a_client_with_the_token_of_cli_agent_mcp_is_told_how_to_pair() {
    let mut world = World::new();
    world.set_env("CLI_AGENT_MCP_TOKEN", "old-secret");
    assert_has(text(&world.mcp().greeting["instructions"]), "supervise pair --install");

    world.pair("someone");

    world.mcp().is_refused("agent_list_agents", json!({}), "CLI_AGENT_MCP_TOKEN belongs to cli-agent-mcp");
}

#[test]
fn the_watchers_child_passes_as_the_watcher_did() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    worker.collab(["open-phase", "p"]).succeeds();
    let token = world.supervise(["pair", "--json"]).succeeds().json()["token"].take();

    let with_token = reviewer.command(["--watch"]).env("SUPERVISE_TOKEN", text(&token)).spawn();
    let by_a_person = worker.command(["--watch"]).in_terminal();

    with_token.stdout.wait_for("waiting_for_claude");
    by_a_person.wait_for("waiting_for_claude");
    assert_eq!(world.audited("pairing_rejected"), [""; 0]);
}
