//! Finding out why an agent does not run, and making up for a client's thin environment.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::json;

use crate::support::*;

fn shell_script(world: &World, path: &str, body: &str) -> String {
    let path = world.path(path);
    fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path.display().to_string()
}

#[test]
fn each_finding_comes_with_its_fix() {
    let mut world = World::new();
    world
        .supervise(["doctor"])
        .exits(1)
        .shows("claude is not installed")
        .shows("fix: install it with `npm install");

    let logged_out = shell_script(&world, "logged-out", r#"[ "$1" = --version ] && echo 9.9.9"#);
    world.set_env("SUPERVISE_CLAUDE_BIN", &logged_out);
    world
        .supervise(["doctor"])
        .exits(1)
        .shows(&logged_out)
        .shows("9.9.9")
        .shows("fix: run `claude auth login`");

    world.set_env("ANTHROPIC_API_KEY", "made-up-key");
    world.supervise(["doctor"]).succeeds().shows("has a key").omits("made-up-key");

    world.configure("max_concurent = 2");
    world.supervise(["doctor"]).exits(1).shows("max_concurent");
    assert_eq!(world.daemon_status()["running"], false);
}

#[test]
fn the_variables_that_an_mcp_client_kept_back_are_named_and_their_values_are_not() {
    let world = World::new();
    let strips = format!("(unset ANTHROPIC_API_KEY; exec '{}' mcp); exit", env!("CARGO_BIN_EXE_supervise"));
    let mut mcp = world.program("/bin/sh", ["-c", &strips]).env("ANTHROPIC_API_KEY", "made-up-key").mcp();

    let reply = mcp.call("agent_diagnose", json!({}));

    assert_eq!(reply.fields["env_stripped"], json!(["ANTHROPIC_API_KEY"]));
    assert_eq!(reply.fields["spawn_works"], true);
    assert_has(&reply.text, "ANTHROPIC_API_KEY");
    assert_lacks(reply.whole.to_string(), "made-up-key");
}

#[test]
fn a_bare_path_is_completed_from_the_login_shell_and_nothing_that_was_set_is_overridden() {
    let mut world = World::new();
    let helper = world.install("helper", Script::new().prints("found"));
    let installed = helper.program.parent().unwrap().display().to_string();
    let shell = shell_script(
        &world,
        "login-shell",
        &format!("echo Welcome; PATH=$PATH:{installed} exec /bin/sh -c \"$4\""),
    );
    world.configure("agents.helper.command = ['helper']");
    world.set_env("PATH", "/usr/bin:/bin");
    world.set_env("SHELL", shell);
    world.set_env("USER", "as-given");

    world.supervise(["helper", "look around"]).succeeds().prints("found\n");

    let launch = helper.last_launch();
    assert_eq!(launch.variable("PATH"), Some(format!("/usr/bin:/bin:{installed}").as_str()));
    assert_eq!(launch.variable("USER"), Some("as-given"));
    assert!(launch.variable("LOGNAME").is_some());
}

#[test]
fn a_program_named_agent_is_run_as_cursor_only_if_it_leads_to_cursors() {
    let world = World::new();
    let stranger = world.install("agent", Script::new());

    world.supervise(["cursor", "do the work"]).exits(1).notes("cursor is not installed").notes("bin/agent");
    world.supervise(["doctor"]).shows("✗ cursor");
    assert!(stranger.launches().is_empty());

    world.directory("versions");
    let cursor = shell_script(&world, "versions/cursor-agent", "echo 7.7.7");
    fs::remove_file(&stranger.program).unwrap();
    symlink(cursor, &stranger.program).unwrap();
    world.supervise(["doctor"]).shows("✓ cursor").shows("7.7.7");
}

#[test]
fn a_diagnosis_says_what_really_runs_why_a_probe_failed_and_what_confines_the_server() {
    let world = World::new();
    let script = shell_script(&world, "cli.sh", "echo 9.9.9");
    symlink(&script, world.path("bin/claude")).unwrap();
    world.install_script("ssh", "exit 255");
    assert_eq!(world.mcp().call("agent_diagnose", json!({}))["packaged_app"], false);

    let reply = world.command(["mcp"]).env("SNAP_NAME", "editor").mcp().call("agent_diagnose", json!({}));

    let (claude, runs_as) = (&reply["adapters"][0], format!("/bin/sh {script}"));
    assert_eq!(claude["launcher"], json!(world.path("bin/claude")));
    assert_eq!((&claude["runs_as"], &claude["shim_resolved"]), (&json!(runs_as), &json!(false)));
    let ssh = reply["spawn_probes"].as_array().unwrap().last().unwrap();
    assert_eq!((&ssh["error"], &ssh["silent"]), (&json!("it exited with status 255"), &json!(true)));
    assert_eq!((&reply["packaged_app"], &reply["package_name"]), (&json!(true), &json!("editor")));
    for fact in [&runs_as, "status 255", text(&reply["notes"][0])] {
        assert_has(&reply.text, fact);
    }
}
