//! Work runs as the client that asked for it would have run it.

use std::os::unix::{ffi::OsStrExt, fs::PermissionsExt};

use crate::support::*;

#[test]
fn a_worker_gets_its_callers_environment_and_never_the_daemons() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));
    world.command(["mock", "say hello"]).env("FIRST_CLIENT", "yes").run().succeeds();

    let not_utf8 = std::ffi::OsStr::from_bytes(b"caf\xe9");
    world.command(["fix it"]).env("SSH_AUTH_SOCK", "a socket").env("LATIN", not_utf8).run().succeeds();

    let launch = claude.last_launch();
    assert_eq!(launch.variable("SSH_AUTH_SOCK"), Some("a socket"));
    assert_eq!(launch.variable("LATIN"), Some("caf\u{fffd}"));
    assert_eq!(launch.variable("FIRST_CLIENT"), None);
    assert_eq!(launch.variable("PWD"), world.project().to_str());
}

#[test]
fn a_worker_loses_the_markers_of_the_agent_that_called_but_keeps_its_login() {
    let mut world = World::new();
    let markers =
        ["CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "GEMINI_CLI"];
    let logins = ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR", "CODEX_HOME"];
    markers.iter().chain(&logins).for_each(|name| world.set_env(name, "dummy"));
    let claude = world.install("claude", Script::claude().answers("Done."));

    world.mcp().call("agent_run_task", serde_json::json!({"prompt": "fix it"}));

    let launch = claude.last_launch();
    assert_eq!(markers.map(|name| launch.variable(name)), [None; 5]);
    assert_eq!(logins.map(|name| launch.variable(name)), [Some("dummy"); 4]);
}

#[test]
fn a_worker_creates_files_with_its_callers_umask() {
    let world = World::new();

    for (umask, mode) in [("077", 0o600), ("002", 0o664)] {
        let script = format!("umask {umask}; supervise mock 'write {umask}.txt hello'");
        world.program("/bin/sh", ["-c", &script]).run().succeeds();

        let file = world.project().join(format!("{umask}.txt"));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}

#[test]
fn a_repository_cannot_supply_the_agent() {
    let world = World::new();
    let planted = FakeAgent::install(world.project().join("claude"), Script::claude().answers("Done."));

    for path in ["", ".", &format!(".::{}", world.path("bin").display())] {
        world.command(["fix it"]).env("PATH", path).run().exits(1).notes("not installed");
    }
    assert_eq!(planted.launches(), []);

    let by_its_path = world.command(["fix it"]).env("SUPERVISE_CLAUDE_BIN", &planted.program);
    by_its_path.env("PATH", "").run().succeeds();
}
