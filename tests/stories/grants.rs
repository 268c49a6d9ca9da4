//! "Always allow" is one prefix in one repository, and a denial beats it.

use std::{fs, path::Path};

use serde_json::json;

use crate::support::*;

/// Whether a command goes ahead in a run that has nobody to ask.
fn goes_ahead(world: &World, claude: &FakeAgent, directory: &Path, options: &[&str], command: &str) -> bool {
    claude.rescript(Script::claude().asks_to_run(command).answers("Finished."));
    let run = world
        .command(["--new", "--json", "try it out"].into_iter().chain(options.iter().copied()))
        .cwd(directory)
        .run();
    run.json()["denials"] == json!([])
}

fn git(world: &World, arguments: &[&str]) {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
    let status = std::process::Command::new("git")
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .current_dir(world.project())
        .args(identity.iter().chain(arguments))
        .status();
    assert!(status.unwrap().success());
}

#[test]
fn always_covers_the_repository_and_its_worktrees_and_nothing_else() {
    let world = World::new();
    git(&world, &["init", "-q"]);
    git(&world, &["commit", "-q", "--allow-empty", "-m", "first"]);
    git(&world, &["worktree", "add", "-q", "../worktree"]);
    let (project, other, impostor) = (world.project(), world.directory("other"), world.directory("impostor"));
    fs::create_dir(project.join("sub")).unwrap();
    std::os::unix::fs::symlink(&other, project.join("way-out")).unwrap();
    fs::copy(project.join("../worktree/.git"), impostor.join(".git")).unwrap();
    let claude = world.install(
        "claude",
        Script::claude().asks_to_run("npm test -- -u").asks_to_run("npm test").answers("Passed."),
    );
    let task = world.start(["run the tests"]);
    task.wait().exits(4);

    world.supervise(["approve", task.id(), "--always"]).succeeds().shows("granted: Bash `npm test`");

    task.wait().succeeds();
    let goes_ahead = |directory: &Path, command| goes_ahead(&world, &claude, directory, &[], command);
    assert!(goes_ahead(&project, "cd sub && npm test 2>&1 | tail -20"));
    assert!(goes_ahead(&project.join("sub"), "npm test"));
    assert!(goes_ahead(&project.join("../worktree"), "npm test"));
    let kept = world.state().join("worktrees/kept");
    git(&world, &["worktree", "add", "-q", kept.to_str().unwrap()]);
    assert!(goes_ahead(&kept, "npm test"));
    assert!(!goes_ahead(&other, "npm test"));
    assert!(!goes_ahead(&impostor, "npm test"));
    for command in
        ["npm test; rm -rf x", "npm test $(id)", "npm test > out", "npm publish", "cd way-out && npm test"]
    {
        assert!(!goes_ahead(&project, command), "{command}");
    }
}

#[test]
fn grants_are_added_listed_and_revoked_from_the_shell_and_over_mcp() {
    let world = World::new();
    let (claude, project, mut mcp) = (world.install("claude", Script::new()), world.project(), world.mcp());
    world.supervise(["permissions", "add", "cargo test"]).succeeds();
    world.supervise(["permissions", "add", "make"]).succeeds();
    assert!(goes_ahead(&world, &claude, &project, &[], "cargo test --lib"));
    assert_eq!(mcp.call("agent_list_permissions", json!({})).fields["granted"][0]["command"], "cargo test");

    mcp.call("agent_revoke_permission", json!({"tool": "Bash", "command": "cargo test"}));
    world.supervise(["permissions", "revoke", "make"]).succeeds();

    assert!(!goes_ahead(&world, &claude, &project, &[], "cargo test --lib"));
    assert_eq!(world.supervise(["permissions", "--json"]).json()["granted"], json!([]));
    world.supervise(["permissions", "revoke", "make"]).exits(1).notes("no grant matches");
    world.supervise(["permissions", "add", "bash"]).exits(1).notes("can run any command");
    world.supervise(["permissions", "add", "make; rm"]).exits(2).notes("one plain command");
}

#[test]
fn allow_holds_for_one_run_and_a_denial_beats_every_grant() {
    let mut world = World::new();
    let (claude, project) = (world.install("claude", Script::new()), world.project());
    assert!(goes_ahead(&world, &claude, &project, &["--allow", "git"], "git push"));
    assert!(!goes_ahead(&world, &claude, &project, &[], "git push"));

    world.supervise(["permissions", "add", "git push"]).succeeds();
    world.set_env("SUPERVISE_DISALLOWED_TOOLS", "Bash(git push:*)");

    assert!(!goes_ahead(&world, &claude, &project, &["--allow", "git"], "git push"));
    assert!(!goes_ahead(&world, &claude, &project, &["--access", "full"], "sh -c 'git push'"));
}

#[test]
fn a_command_that_does_several_things_cannot_be_allowed_always_and_stays_open() {
    let world = World::new();
    world.install("claude", Script::claude().asks_to_run("make && make install").answers("Finished."));
    let task = world.start(["install it all"]);
    task.wait().exits(4);

    world.supervise(["approve", "--always"]).exits(1).notes("only one plain command");

    assert_eq!(task.status(), "waiting");
}

#[test]
fn a_damaged_grants_file_grants_nothing_and_is_left_alone() {
    let world = World::new();
    let claude = world.install("claude", Script::new());
    world.supervise(["permissions", "add", "make"]).succeeds();
    let path = world.state().join("grants.json");
    let damaged = fs::read_to_string(&path).unwrap().replace(']', "");
    fs::write(&path, &damaged).unwrap();

    assert!(!goes_ahead(&world, &claude, &world.project(), &[], "make"));

    assert_has(world.latest().record()["warnings"].to_string(), "is damaged");
    world.supervise(["permissions", "add", "ls"]).exits(1).notes("is damaged");
    assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
}
