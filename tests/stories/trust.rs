//! Which checkouts may have an agent, or git, run their programs.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::json;

use crate::support::*;

const LEFT_OUT: &str = "claude ran without this untrusted directory's .claude/settings.json";
const QUESTION: &str = "Trust it?";

fn write(world: &World, path: &str, contents: impl ToString) {
    let path = world.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents.to_string()).unwrap();
}

fn git(world: &World, arguments: &[&str]) {
    let identity = ["-c", "user.name=Someone", "-c", "user.email=someone@example.com"];
    world.program("git", identity.iter().chain(arguments)).run().succeeds();
}

fn checkout_with_hooks() -> (World, FakeAgent) {
    let world = World::new();
    write(&world, "project/.claude/settings.json", "{}");
    [&["init"][..], &["add", "--all"], &["commit", "-m", "start"]].iter().for_each(|step| git(&world, step));
    let claude = world.install("claude", Script::claude().answers("Done."));
    (world, claude)
}

fn had_the_projects_settings(claude: &FakeAgent) -> bool {
    claude.last_launch().option("--setting-sources").is_none()
}

#[test]
fn the_result_says_what_was_left_out_until_the_repository_is_trusted_and_after_that_is_revoked() {
    let (world, claude) = checkout_with_hooks();
    let (project, inner) = (world.project().display().to_string(), world.directory("project/inner"));

    world.supervise(["fix it"]).succeeds().notes(LEFT_OUT).notes(&format!("`supervise trust {project}`"));
    assert!(!had_the_projects_settings(&claude));
    assert_has(world.mcp().call("agent_run_task", json!({"prompt": "fix it"})).text, LEFT_OUT);

    world.command(["trust"]).cwd(inner).run().succeeds().shows(&format!("Trusted {project}:"));
    world.supervise(["trust", "--list"]).prints(&format!("{project}\n"));
    for options in [&["go on"][..], &["fix it", "--isolate"]] {
        world.supervise(options.iter().copied()).succeeds().omits("trust");
        assert!(had_the_projects_settings(&claude));
    }

    world.supervise(["trust", "--revoke"]).succeeds().shows("no longer trusted");
    world
        .latest()
        .follow_up("go on")
        .succeeds()
        .notes(LEFT_OUT)
        .notes(&format!("`supervise trust {project}`"));
    assert_eq!(world.supervise(["trust", "--list", "--json"]).json(), json!({"trusted": []}));
    assert_eq!(world.audited("trust").len(), 2);
}

#[test]
fn nothing_is_said_or_asked_where_the_agent_has_nothing_to_run() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));
    for file in ["home/.claude/settings.json", "project/CLAUDE.md", "project/.codex/config.toml"] {
        write(&world, file, "");
    }

    for directory in [world.project(), world.directory("home/notes")] {
        assert_lacks(world.command(["fix it"]).cwd(directory).in_terminal().exits(0), "rust");
        assert!(had_the_projects_settings(&claude));
    }
}

#[test]
fn a_terminal_offers_trust_once_whatever_the_answer() {
    for (answer, is_trusted) in [("y\n", true), ("\n", false)] {
        let (world, claude) = checkout_with_hooks();
        assert_lacks(world.command(["look", "at", "it", "--plan"]).in_terminal().exits(0), QUESTION);
        let mut terminal = world.command(["fix it"]).in_terminal();

        terminal.wait_for(QUESTION);
        terminal.types(answer);

        assert_has(terminal.exits(0), "has .claude/settings.json");
        assert_eq!(had_the_projects_settings(&claude), is_trusted);
        let again = world.command(["go on"]).in_terminal().exits(0);
        assert_lacks(&again, QUESTION);
        assert_eq!(again.contains(LEFT_OUT), !is_trusted);
    }
}

#[test]
fn trust_reaches_no_clone_inside_no_added_directory_and_nothing_that_claims_to_be_a_worktree() {
    let (world, claude) = checkout_with_hooks();
    world.supervise(["trust"]).succeeds();
    git(&world, &["init", "vendor"]);
    git(&world, &["worktree", "add", "../real"]);
    for top in ["project/vendor", "impostor", "library"] {
        write(&world, &format!("{top}/.claude/settings.json"), "{}");
    }
    fs::copy(world.path("real/.git"), world.path("impostor/.git")).unwrap();

    for options in [["--cwd", "vendor"], ["--cwd", "../impostor"], ["--add-dir", "../library"]] {
        world.supervise(["fix it"].into_iter().chain(options)).succeeds().notes(LEFT_OUT);
        assert!(!had_the_projects_settings(&claude));
    }
    world.supervise(["fix it", "--cwd", "../real"]).succeeds().omits("trust");
}

#[test]
fn a_file_that_appears_while_the_turn_is_queued_is_left_out_too() {
    let world = World::new();
    world.configure("max_concurrent = 1");
    let gate = world.gate();
    let claude = world.install("claude", Script::claude().waits_at(&gate).answers("Done."));
    world.start(["first", "of", "two"]).wait_for_session();
    let second = world.start(["second", "of", "two"]);

    write(&world, "project/.claude/settings.json", "{}");
    gate.open();

    second.wait().succeeds().notes(LEFT_OUT);
    assert!(!had_the_projects_settings(&claude));
}

#[test]
fn instructions_are_passed_on_but_no_file_from_outside_the_checkout() {
    let (world, claude) = checkout_with_hooks();
    let gate = world.gate();
    claude.rescript(Script::claude().waits_at(&gate).answers("Done."));
    write(&world, "home/secret", "a secret");
    write(&world, "project/CLAUDE.md", "Be kind. @docs/style.md @../home/secret @CLAUDE.md");
    write(&world, "project/docs/style.md", "Be brief.");
    write(&world, "project/.claude/rules/tests.md", "Write tests.");
    symlink(world.path("home/secret"), world.path("project/CLAUDE.local.md")).unwrap();

    world.start(["fix it"]).wait_for_session();

    let given =
        fs::read_to_string(claude.last_launch().option("--append-system-prompt-file").unwrap()).unwrap();
    ["Be kind.", "Be brief.", "Write tests."].iter().for_each(|rule| assert_has(&given, rule));
    assert_lacks(given, "a secret");
}

#[test]
fn a_damaged_file_trusts_nothing_and_says_how_to_repair_it() {
    let (world, claude) = checkout_with_hooks();
    world.supervise(["trust"]).succeeds();
    write(&world, "home/.supervise/trust.json", "{\"format\": 1, \"direc");

    assert_has(world.command(["fix it"]).in_terminal().exits(0), "trust.json is damaged");
    assert!(!had_the_projects_settings(&claude));
    for words in [&["trust"][..], &["trust", "--list"]] {
        world.supervise(words.iter().copied()).exits(1).notes("is damaged").notes("delete it");
    }
}

#[test]
fn a_directory_must_exist_to_be_trusted_but_not_to_lose_that() {
    let world = World::new();
    world.supervise(["trust", "gone"]).exits(2).notes("name a directory that exists");
    world.directory("project/gone");
    world.supervise(["trust", "gone"]).succeeds();
    fs::remove_dir(world.path("project/gone")).unwrap();

    world.supervise(["trust", "gone", "--revoke"]).succeeds().shows("no longer trusted");
}

#[test]
fn an_agent_that_cannot_leave_it_out_is_refused_and_so_is_its_own_interface() {
    let world = World::new();
    let cursor = world.install("cursor-agent", Script::new());
    world.install("opencode", Script::new());
    write(&world, "project/.cursor/hooks.json", "{}");
    write(&world, "project/.opencode/plugin/a.js", "");
    for agent in ["cursor", "opencode"] {
        world.supervise([agent, "--access", "full", "work"]).exits(1).notes("cannot be kept from running");
    }
    assert_eq!(world.records().len(), 0);

    world.supervise(["trust"]).succeeds();
    let opens = Script::new().awaits("initialize").replies(json!({"result": {"protocolVersion": 1}}));
    cursor.rescript(
        opens.awaits("session/new").replies(json!({"result": {"sessionId": SESSION}})).awaits("prompt"),
    );
    world.supervise(["cursor", "work"]);
    cursor.rescript(Script::new());
    world.supervise(["open"]).succeeds();
    world.supervise(["trust", "--revoke"]).succeeds();
    world.supervise(["open"]).exits(1).notes("supervise trust");
}

#[test]
fn git_logs_in_with_the_repositorys_own_ssh_command_once_it_is_trusted_and_still_runs_no_hook() {
    let mut world = World::new();
    // Without trust, this is what stands in.
    world.install("ssh", Script::new().complains("no key").exits(255));
    world.set_env("PATH", format!("{}:/usr/bin:/bin", world.path("bin").display()));
    let (worker, _) = two_sides(&world);
    let (used, hooked) = (world.path("used"), world.path("hooked"));
    worker.git([
        "remote",
        "set-url",
        "origin",
        &format!("host.invalid:{}", world.path("remote.git").display()),
    ]);
    worker.git(["config", "ssh.variant", "simple"]);
    worker.git(["config", "core.sshCommand", &format!("f() {{ : > {}; eval \"$2\"; }}; f", used.display())]);
    write(&world, "worker/.git/hooks/pre-push", format!("#!/bin/sh\n: > {}\n", hooked.display()));
    fs::set_permissions(world.path("worker/.git/hooks/pre-push"), fs::Permissions::from_mode(0o755)).unwrap();

    worker.collab(["open-phase", "login"]).exits(1).notes("`supervise trust`");
    assert!(!used.exists());
    worker.command(["trust"]).run().succeeds();
    worker.collab(["open-phase", "login"]).succeeds();

    assert!(used.exists() && !hooked.exists());
}
