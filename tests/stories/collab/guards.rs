use std::os::unix::fs::symlink;

use super::submitted;
use crate::support::{Side, World, eventually, two_sides};

#[test]
fn another_schema_or_branch_is_refused() {
    let world = World::new();
    let (_, reviewer) = submitted(&world);
    let mode = reviewer.read(".agent/COLLAB_MODE.yaml");

    reviewer
        .collab(["claim-review", "--expected-branch", "collab/q"])
        .exits(1)
        .notes("not on the branch collab/q");
    reviewer
        .write(".agent/COLLAB_MODE.yaml", mode.replace("schema_version: 2", "schema_version: 3\nnew: key"));
    for verb in ["status", "read-report", "claim-review"] {
        reviewer.collab([verb]).exits(1).notes("schema_version 3");
    }
    reviewer.write(".agent/COLLAB_MODE.yaml", mode);
    reviewer.git(["switch", "--quiet", "-c", "other"]);
    reviewer.collab(["claim-review"]).exits(1).notes("not on the branch collab/p");
    assert_eq!(reviewer.status()["state"], "waiting_for_codex");
}

#[test]
fn another_tools_files_are_named_as_such_and_the_advice_keeps_them() {
    let policy = "leases:\n  minutes: 30\n";
    for mode in ["schema_version: 2\nenabled: false\n", "schema_version: 2\nstate: closed\n"] {
        let world = World::new();
        let (worker, _) = two_sides(&world);
        worker.write(".agent/policy.yaml", policy);
        worker.collab(["status"]).exits(2).notes("correct the file");
        worker.write(".agent/COLLAB_MODE.yaml", mode);
        worker.commit_all("another tool's files");

        for verb in ["status", "init"] {
            worker.collab([verb]).exits(1).notes("agent-collab.ps1").notes("mv .agent .agent.old");
        }
        std::fs::rename(worker.path.join(".agent"), worker.path.join(".agent.old")).unwrap();
        worker.collab(["init"]).succeeds();
        worker.git(["add", ".agent"]);
        worker.git(["commit", "--quiet", "-m", "switch"]);

        worker.collab(["open-phase", "p"]).succeeds();
        worker.submits("two\n");
        assert_eq!(worker.read(".agent.old/policy.yaml"), policy);
    }
}

#[test]
fn a_phase_name_is_no_option_or_path() {
    let world = World::new();
    let (worker, _) = two_sides(&world);

    for name in ["--upload-pack=x", "../x", "a/b", "a..b", "x.lock", "a b", "", "@{-1}"] {
        worker.collab(["open-phase", "--", name]).exits(2).notes("cannot be a phase's name");
    }
    assert_eq!(worker.git(["branch", "--list", "collab/*"]), "");
}

#[test]
fn extra_paths_stay_inside_the_repository() {
    let world = World::new();
    let (worker, _) = two_sides(&world);
    worker.collab(["open-phase", "p"]).succeeds();
    worker.collab(["claim-work"]).succeeds();
    for (name, contents) in
        [(".agent/CLAUDE_REPORT.md", "Done."), (".gitignore", ".env"), (".env", "KEY=1"), ("new/*", "")]
    {
        worker.write(name, contents);
    }
    symlink(world.home(), worker.path.join("out")).unwrap();
    symlink("../../nowhere", worker.path.join("new/dangling")).unwrap();

    let refusals = [
        ("../reviewer/code.txt", "`..`"),
        ("/etc/passwd", "absolute"),
        ("C:\\code.txt", "absolute"),
        ("./.agent/.lock", ".agent/"),
        (".git/config", "git's own"),
        ("absent.txt", "missing"),
        ("*.txt", "missing"),
        (".env", "ignored"),
        ("out", "symlink"),
        ("out/.supervise", "symlink"),
        ("new", "symlink"),
        (".", "names no file"),
    ];
    for (path, reason) in refusals {
        worker.collab(["submit-report", path]).exits(2).notes(reason);
    }

    std::fs::remove_file(worker.path.join("new/dangling")).unwrap();
    std::fs::remove_file(worker.path.join("code.txt")).unwrap();
    worker.collab(["submit-report", "new/", "code.txt"]).succeeds();
    assert_eq!(worker.git(["diff", "--name-status", "HEAD~", "HEAD", ":!.agent"]), "D\tcode.txt\nA\tnew/*\n");
}

#[test]
fn a_lease_holds_others_off_until_it_expires() {
    let world = World::new();
    let (_, first) = submitted(&world);
    let second = Side::cloned(&world, "second");
    second.collab(["fetch", "p"]).succeeds();
    first.write(".agent/policy.yaml", "lease_seconds: 1\n");
    first.collab(["claim-review"]).succeeds();

    eventually("the lease expires", || second.status()["lease"]["expired"] == true);
    second.collab(["write-verdict", "PASS"]).exits(1).notes("holds the lease");
    first.collab(["write-verdict", "PASS"]).succeeds();
    second.collab(["claim-review"]).succeeds();

    first.collab(["push-verdict"]).exits(1).notes("holds the lease");
    first.collab(["claim-review"]).exits(1).notes("holds the lease");
}

#[test]
fn a_verdict_on_other_code_is_neither_pushed_nor_used_to_close() {
    let world = World::new();
    let (worker, reviewer) = submitted(&world);
    let sneak = |code: &str| {
        worker.collab(["fetch"]).succeeds();
        worker.write("code.txt", code);
        worker.commit_all("more");
        worker.git(["push", "--quiet"]);
    };
    reviewer.collab(["claim-review"]).succeeds();
    reviewer.collab(["write-verdict", "PASS"]).succeeds();

    sneak("three\n");
    reviewer.collab(["push-verdict"]).exits(1).notes("stale");
    reviewer.collab(["write-verdict", "PASS"]).exits(1).notes("stale");
    reviewer.judges("PASS");
    sneak("four\n");
    worker.collab(["close"]).exits(1).notes("stale");

    reviewer.judges("PASS");
    assert_eq!(reviewer.read("code.txt"), "four\n");
    worker.collab(["close"]).succeeds();
}

#[test]
fn the_other_side_cannot_reach_past_the_clone() {
    let world = World::new();
    let (worker, reviewer) = submitted(&world);
    let secret = world.home().join("secret");
    std::fs::write(&secret, "private").unwrap();
    for name in [".agent/CLAUDE_REPORT.md", ".agent/CODEX_VERDICT.md"] {
        std::fs::remove_file(worker.path.join(name)).unwrap();
        symlink(&secret, worker.path.join(name)).unwrap();
    }
    worker.commit_all("links");
    worker.git(["push", "--quiet"]);

    reviewer.collab(["claim-review"]).succeeds();
    reviewer.collab(["read-report"]).exits(1).omits("private");
    reviewer.collab(["write-verdict", "PASS"]).succeeds();
    assert_eq!(std::fs::read_to_string(&secret).unwrap(), "private");

    worker.git(["pull", "--quiet"]);
    worker.write(".agent/watch.state.json", "{}");
    worker.git(["add", "--force", ".agent/watch.state.json"]);
    worker.commit_all("state");
    worker.git(["push", "--quiet"]);
    reviewer.collab(["fetch"]).succeeds().shows("must stay local");
    assert!(!reviewer.path.join(".agent/watch.state.json").exists());
}
