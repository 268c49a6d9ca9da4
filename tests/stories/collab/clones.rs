//! What is the user's in a clone stays as it is.

use std::{fs, os::unix::fs::PermissionsExt};

use super::submitted;
use crate::support::{World, two_sides};

#[test]
fn what_the_user_had_staged_is_not_committed_and_stays_staged() {
    let world = World::new();
    let (worker, _) = two_sides(&world);
    worker.write("staged.txt", "mine");
    worker.git(["add", "staged.txt"]);
    worker.write("loose.txt", "mine");

    worker.collab(["open-phase", "p"]).succeeds();
    worker.submits("two\n");

    assert_eq!(worker.git(["status", "--porcelain"]), "A  staged.txt\n?? loose.txt\n");
    assert_eq!(worker.git(["diff", "--name-only", "main", "@{upstream}", ":!.agent"]), "code.txt\n");
}

#[test]
fn a_push_that_fails_leaves_the_clone_as_it_was() {
    let world = World::new();
    let (worker, reviewer) = submitted(&world);
    reviewer.judges("FAIL");
    worker.collab(["claim-work"]).succeeds();
    worker.write("new.txt", "new");
    let hook = world.directory("remote.git/hooks").join("pre-receive");
    fs::write(&hook, "#!/bin/sh\necho closed for the night >&2\nexit 1\n").unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    let before = worker.picture();

    worker.collab(["submit-report", "new.txt"]).exits(1).notes("closed for the night");
    fs::rename(world.path("remote.git"), world.path("away.git")).unwrap();
    worker.collab(["submit-report", "new.txt"]).exits(1).notes("git fetch failed");

    assert_eq!(worker.picture(), before);
    worker.collab(["status"]).succeeds().shows("claude_working");
}

#[test]
fn a_dirty_or_diverged_clone_is_never_reset() {
    let world = World::new();
    let (worker, reviewer) = submitted(&world);
    reviewer.judges("FAIL");
    worker.submits("three\n");

    reviewer.write("code.txt", "my experiment\n");
    let before = reviewer.picture();
    reviewer
        .collab(["sync-status"])
        .succeeds()
        .shows("waiting_for_codex")
        .shows("in the way of collab/p: code.txt");
    reviewer.collab(["read-report"]).succeeds().shows("three");
    reviewer.collab(["claim-review"]).exits(1).notes("code.txt");
    assert_eq!(reviewer.picture(), before);

    reviewer.commit_all("experiment");
    let before = reviewer.picture();
    reviewer.collab(["sync-status"]).succeeds().shows("diverged");
    reviewer.collab(["claim-review"]).exits(1).notes("git pull --rebase");
    assert_eq!(reviewer.picture(), before);
}

#[test]
fn a_dirty_clone_is_not_switched_and_a_reviewers_commits_are_not_published() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    worker.collab(["open-phase", "p"]).succeeds();
    reviewer.write("code.txt", "mine\n");
    reviewer.collab(["fetch", "p"]).exits(1).notes("uncommitted changes: code.txt");

    reviewer.git(["stash", "--quiet"]);
    worker.submits("two\n");
    reviewer.collab(["fetch", "p"]).succeeds();
    reviewer.write("notes.txt", "private");
    reviewer.commit_all("notes");
    reviewer.collab(["claim-review"]).exits(1).notes("would publish them");
}

#[test]
fn a_clone_that_was_cut_off_after_its_push_catches_up() {
    let world = World::new();
    let (worker, _) = two_sides(&world);
    worker.collab(["open-phase", "p"]).succeeds();
    worker.collab(["claim-work"]).succeeds();
    worker.write("new.txt", "new");
    worker.write(".agent/CLAUDE_REPORT.md", "Done.");
    worker.write(".git/index.lock", "");

    worker.collab(["submit-report", "new.txt"]).succeeds().shows("waiting_for_codex").shows("did not follow");
    fs::remove_file(worker.path.join(".git/index.lock")).unwrap();

    worker.collab(["sync-status"]).succeeds().shows("fast-forwarded");
    assert_eq!(worker.git(["status", "--porcelain"]), "");
}

#[test]
fn files_are_read_as_windows_saves_them() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    worker.git(["config", "core.autocrlf", "true"]);
    worker.collab(["open-phase", "p"]).succeeds();
    worker.write(".agent/policy.yaml", "\u{feff}lease_seconds: 600\r\n");
    worker.collab(["claim-work"]).succeeds();
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();

    worker.write(".agent/CLAUDE_REPORT.md", utf16(&worker.read(".agent/CLAUDE_REPORT.md")));
    worker.collab(["submit-report"]).exits(1).notes("template");
    worker.write(".agent/CLAUDE_REPORT.md", utf16("Fertig, ohne Änderung.\r\n"));
    worker.collab(["submit-report"]).succeeds();

    reviewer.collab(["fetch"]).succeeds();
    reviewer.collab(["read-report"]).succeeds().shows("ohne Änderung");
}

#[test]
fn an_edit_that_a_report_leaves_behind_is_named() {
    let world = World::new();
    let (worker, _) = two_sides(&world);
    worker.collab(["open-phase", "p"]).succeeds();
    worker.collab(["claim-work"]).succeeds();
    worker.write("code.txt", "two\n");
    worker.write(".agent/CLAUDE_REPORT.md", "Done.");

    worker.collab(["submit-report"]).succeeds().shows("edited here, but not submitted: code.txt");
}

#[test]
fn on_a_branch_without_the_shared_files_the_watchers_stay_ignored_and_a_phase_opens() {
    let world = World::new();
    let (worker, _) = two_sides(&world);
    worker.git(["rm", "-r", "--quiet", ".agent"]);
    worker.git(["commit", "--quiet", "-m", "without"]);

    assert_eq!(worker.git(["status", "--porcelain"]), "");
    worker.collab(["status"]).succeeds().shows("no phase");
    worker.collab(["open-phase", "p"]).succeeds();
    assert_eq!(worker.git(["ls-files", ".agent"]).lines().count(), 5);
}

#[test]
fn a_submodule_that_lags_behind_does_not_keep_a_phase_from_being_checked_out() {
    let world = World::new();
    let (worker, reviewer) = two_sides(&world);
    worker.collab(["open-phase", "p"]).succeeds();
    reviewer.git(["clone", "--quiet", "../remote.git", "inner"]);
    reviewer.git(["update-index", "--add", "--cacheinfo", &format!("160000,{:040},inner", 1)]);
    reviewer.git(["commit", "--quiet", "-m", "submodule"]);

    reviewer.collab(["fetch", "p"]).succeeds();
}
