//! Remotes and branches that do not behave.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use serde_json::json;

use super::submitted;
use crate::support::{Script, World, eventually, two_sides};

#[test]
fn a_fetch_that_hangs_holds_up_no_status_and_can_be_cancelled() {
    let mut world = World::new();
    world.set_env("GIT_SSH", world.path("bin/ssh"));
    let ssh = world.install("ssh", Script::new().hangs());
    let (_, reviewer) = submitted(&world);
    reviewer.git(["remote", "set-url", "origin", "nowhere.invalid:repo"]);
    let mut mcp = world.command(["mcp", "--tools", "collab"]).mcp();
    let fetch = mcp.begin("fetch", reviewer.with(json!({})));
    eventually("the fetch has begun", || !ssh.launches().is_empty());

    reviewer.collab(["status"]).succeeds().shows("waiting_for_codex");
    mcp.cancel(fetch);

    reviewer.git(["remote", "set-url", "origin", world.path("remote.git").to_str().unwrap()]);
    reviewer.collab(["claim-review"]).succeeds();
}

#[test]
fn a_remote_that_wants_a_password_is_an_error() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    side.git(["remote", "set-url", "origin", &format!("http://{}/repo", server.local_addr().unwrap())]);
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = client.write_all(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=\"git\"\r\n\r\n");
        }
    });

    side.collab(["sync-status"]).exits(1).notes("prompts disabled");
}

#[test]
fn what_a_forced_push_took_away_is_not_published_again() {
    let world = World::new();
    let (worker, reviewer) = submitted(&world);
    reviewer.git(["push", "--quiet", "--force", "origin", "HEAD~2:collab/p"]);

    worker.collab(["claim-work"]).exits(1).notes("forced push");

    worker.git(["reset", "--quiet", "--keep", "origin/collab/p"]);
    worker.collab(["claim-work"]).succeeds();
}

#[test]
fn a_phase_whose_branch_is_deleted_is_closed() {
    let world = World::new();
    let (worker, reviewer) = submitted(&world);
    reviewer.judges("PASS");
    reviewer.git(["push", "--quiet", "origin", "HEAD:main", ":collab/p"]);

    worker.collab(["sync-status"]).succeeds().shows("p: closed").shows("does not have this phase's branch");
    worker.git(["switch", "--quiet", "main"]);
    worker.git(["pull", "--quiet"]);

    assert_eq!(worker.status()["state"], "closed");
    worker.collab(["open-phase", "q"]).succeeds();
    reviewer.collab(["fetch", "q"]).succeeds().shows("q: waiting_for_claude");
}

#[test]
fn a_mode_that_was_broken_on_the_remote_can_be_put_right() {
    let world = World::new();
    let (worker, reviewer) = submitted(&world);
    worker.write(".agent/COLLAB_MODE.yaml", "schema_version: 3\n");
    worker.commit_all("break");
    worker.git(["push", "--quiet"]);
    reviewer.collab(["sync-status"]).exits(1).notes("schema_version 3");

    worker.git(["revert", "--no-edit", "HEAD"]);
    worker.git(["push", "--quiet"]);

    reviewer.collab(["claim-review"]).succeeds();
}
