//! Tasks in worktrees of their own, and bringing their work home.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use serde_json::json;

use crate::support::*;

const POEM: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

/// Its project is a repository with one commit.
fn repository() -> World {
    let mut world = World::new();
    world.set_env("GIT_CONFIG_NOSYSTEM", "1");
    write(
        &world.home(),
        ".gitconfig",
        "[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n",
    );
    let home = world.project();
    git(&world, &home, "init");
    for (name, text) in
        [("poem", POEM), ("other", "other\n"), ("src/lib", "lib\n"), (".gitignore", ".env\n*.log\n")]
    {
        write(&home, name, text);
    }
    commit(&world, &home);
    world
}

#[track_caller]
fn git(world: &World, directory: &Path, command: &str) -> String {
    // `git submodule` is a script, and needs the usual tools.
    let git = world.program(world.path("bin/git"), command.split(' ')).env("PATH", "/usr/bin:/bin");
    git.cwd(directory).run().succeeds().stdout
}

#[track_caller]
fn commit(world: &World, directory: &Path) {
    git(world, directory, "add -A");
    git(world, directory, "commit -m work");
}

fn status(world: &World) -> String {
    git(world, &world.project(), "status --porcelain")
}

fn write(directory: &Path, name: impl AsRef<Path>, text: &str) {
    let path = directory.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[track_caller]
fn read(directory: &Path, name: impl AsRef<Path>) -> String {
    fs::read_to_string(directory.join(name)).unwrap()
}

#[track_caller]
fn replace(directory: &Path, name: &str, old: &str, new: &str) {
    write(directory, name, &read(directory, name).replace(old, new));
}

fn set_mode(path: PathBuf, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// A finished task, and its worktree.
#[track_caller]
fn isolate<'a>(world: &'a World, script: &str) -> (Task<'a>, PathBuf) {
    let record = world.supervise(["mock", "--isolate", "--json", script]).succeeds().json();
    (world.task(text(&record["task_id"])), text(&record["worktree"]).into())
}

#[track_caller]
fn assert_no_worktree(world: &World) {
    assert_eq!(git(world, &world.project(), "worktree list").lines().count(), 1);
    assert_lacks(git(world, &world.project(), "for-each-ref"), "supervise");
    assert_eq!(fs::read_dir(world.state().join("worktrees")).map_or(0, Iterator::count), 0);
}

#[track_caller]
fn take_back(world: &World, merged: &serde_json::Value) {
    world.program("/bin/sh", ["-c", text(&merged["way_back"])]).run().succeeds();
}

#[test]
fn a_task_starts_from_the_current_head_with_the_included_files_and_says_what_stayed_behind() {
    let (world, secret) = (repository(), "KEY=dummy\n");
    let home = world.project();
    git(&world, &home, "switch -c feature");
    write(&home, ".worktreeinclude", ".env\nloose\nlinked.log\n");
    commit(&world, &home);
    for (name, text) in
        [(".env", secret), ("src/.env", secret), ("build.log", ""), ("loose", ""), ("poem", "dirty")]
    {
        write(&home, name, text);
    }
    symlink(world.home().join(".gitconfig"), home.join("linked.log")).unwrap();

    let started = world.command(["mock", "--isolate", "write new hello"]).cwd(home.join("src"));
    let outcome = started.env("GIT_DIR", "/nowhere").run().succeeds();

    let record = world.latest().record();
    let worktree = Path::new(text(&record["worktree"]));
    (outcome.notes(text(&record["worktree"])).notes(text(&record["branch"])))
        .notes("Uncommitted edits to 2 path(s)")
        .notes("supervise merge task-1")
        .notes("not copied, being links or not new plain files: linked.log");
    assert!(worktree.starts_with(world.state().join("worktrees")));
    assert_eq!((&record["repo"], &record["cwd"]), (&json!(home), &json!(worktree.join("src"))));
    assert_eq!(text(&record["base_commit"]), git(&world, &home, "rev-parse feature").trim());
    assert_eq!([".env", "src/.env", "poem"].map(|name| read(worktree, name)), [secret, secret, POEM]);
    assert!(!["build.log", "loose", "linked.log"].iter().any(|name| worktree.join(name).exists()));
    assert!(worktree.join("src/new").exists() && !home.join("src/new").exists());

    // Not even if the agent commits it.
    write(worktree, ".env", "KEY=changed\n");
    git(&world, worktree, "add -f .env");
    commit(&world, worktree);
    let merged = world.command(["merge", "--json"]).cwd(home.join("src")).run().succeeds().json();
    assert_eq!((&merged["merged_files"], &merged["commits_kept"]), (&json!(["src/new"]), &json!(0)));
    assert_eq!(read(&home, ".env"), secret);
}

#[test]
fn two_tasks_work_side_by_side_and_both_come_home() {
    let world = repository();
    let gate = world.gate();
    let claude = world.install("claude", Script::claude().writes("a", "A").waits_at(&gate).answers("Done."));
    let mut mcp = world.mcp();
    let first = mcp.call("agent_start_task", json!({"prompt": "write a", "isolate": true}));
    world.task(&first.task_id()).wait_for_session();
    let second = mcp.call("agent_run_task", json!({"prompt": "write b B", "agent": "mock", "isolate": true}));

    assert_ne!(first["worktree"], second["worktree"]);
    assert_eq!(json!(claude.last_launch().cwd), first["worktree"]);
    for view in [&second.text, text(&second["next"])] {
        assert_has(view, text(&second["worktree"]));
        assert_has(view, "agent_merge");
        assert_has(view, "no uncommitted edits");
    }
    mcp.is_refused("agent_merge", json!({"task_id": first.task_id()}), "still running");
    mcp.is_refused(
        "agent_remove_worktree",
        json!({"task_id": first.task_id(), "force": true}),
        "still running",
    );
    gate.open();
    world.task(&first.task_id()).wait().succeeds();
    assert_eq!(status(&world), "");

    for (task, file) in [(first, "a"), (second, "b")] {
        let call = json!({"task_id": task.task_id()});
        mcp.is_refused("agent_remove_worktree", call.clone(), "exists nowhere else");
        assert_eq!(mcp.call("agent_merge", call.clone())["merged_files"], json!([file]));
        assert_eq!(mcp.call("agent_remove_worktree", call)["worktree_removed"], true);
    }
    assert_eq!(status(&world), "?? a\n?? b\n");
    assert_no_worktree(&world);
}

#[test]
fn tasks_that_start_and_merge_all_at_once_lose_no_edit() {
    let world = repository();
    let words = ["one", "three", "five", "seven"];
    let all_at_once =
        |commands: [Command; 4]| commands.map(Command::spawn).map(|run| run.finish().succeeds());
    let started =
        all_at_once(words.map(|word| world.command(["mock", "--isolate", "--json", "-n", word, "say hi"])));
    for (task, word) in started.iter().zip(words) {
        replace(Path::new(text(&task.json()["worktree"])), "poem", word, &word.to_uppercase());
    }

    all_at_once(words.map(|word| world.command(["merge", word])));
    all_at_once(words.map(|word| world.command(["discard", word])));

    assert_eq!(read(&world.project(), "poem"), "ONE\ntwo\nTHREE\nfour\nFIVE\nsix\nSEVEN\n");
    assert_no_worktree(&world);
}

#[test]
fn a_start_that_is_refused_leaves_nothing() {
    let world = World::new();
    world.supervise(["mock", "--isolate", "say hi"]).exits(1).notes("not in a git repository");
    git(&world, &world.project(), "init");
    world.supervise(["mock", "--isolate", "say hi"]).exits(1).notes("no commit yet");

    let world = repository();
    world.supervise(["mock", "-n", "taken", "say hi"]).succeeds();
    world.supervise(["mock", "--isolate", "-n", "taken", "say hi"]).exits(1).notes("belongs to task-1");
    world.supervise(["claude", "--isolate", "say hi"]).notes("claude");
    world.supervise(["merge"]).exits(1).notes("is not isolated");
    assert_eq!(world.records().len(), 1);
    assert_no_worktree(&world);
}

#[test]
fn allowed_cwds_is_held_against_the_original_directory() {
    let mut world = repository();
    world.configure(r#"worktree_dir = "~/trees""#);
    world.set_env("SUPERVISE_ALLOWED_CWDS", world.project());
    let (task, worktree) = isolate(&world, "write a A");
    assert!(worktree.starts_with(world.home().join("trees")));
    task.follow_up("write b B").succeeds();

    for command in [
        &["merge"][..],
        &["discard", "--force"],
        &["-r", task.id(), "say hi"],
        &["mock", "--isolate", "say hi"],
    ] {
        let elsewhere = world.command(command.iter().copied()).env("SUPERVISE_ALLOWED_CWDS", world.home());
        elsewhere.run().exits(1).notes("outside allowed_cwds");
    }
}

#[test]
fn a_plain_message_never_continues_an_isolated_task_but_verbs_find_it() {
    let world = repository();
    world.supervise(["mock", "say first"]).succeeds();
    let (task, _) = isolate(&world, "say second");
    assert_eq!(task.record()["turns"], 1);
    world.supervise(["wait"]).succeeds().prints("second\n");

    world.supervise(["mock", "write here yes"]).succeeds();

    assert_eq!(task.record()["turns"], 1);
    assert_eq!(status(&world), "?? here\n");
}

#[test]
fn the_setup_command_runs_once_before_the_agent_and_its_failure_stops_the_task() {
    let world = repository();
    world.configure("worktree_setup = 'echo no network >&2; exit 7'");
    world.supervise(["mock", "--isolate", "write a A"]).exits(1).notes("status 7: no network");
    let task = world.latest();
    let worktree = PathBuf::from(text(&task.record()["worktree"]));
    assert!(!worktree.join("a").exists());

    world.configure(r#"worktree_setup = 'echo "$SUPERVISE_REPO" >> setup.log; printf inst; printf alled'"#);
    task.follow_up("write a A").succeeds();
    task.follow_up("write b B").succeeds();

    assert_eq!(read(&worktree, "setup.log"), format!("{}\n", world.project().display()));
    assert_has(task.transcript(), "↳ installed");
}

#[test]
fn a_slow_setup_holds_up_no_caller_and_ends_with_a_cancel() {
    let world = repository();
    let slow = world.install("slow", Script::new().prints("fetching").ignores_sigterm().hangs());
    world.configure(&format!("worktree_setup = {:?}", slow.program));
    let task = world.start(["mock", "--isolate", "write a A"]);
    task.wait_for_output("fetching");

    task.cancel().shows("is canceled");

    assert_eq!(world.survivors(), []);
    world.supervise(["discard"]).succeeds();
}

#[test]
fn a_merge_spares_local_edits_and_what_is_staged_and_can_be_taken_back() {
    let world = repository();
    let (home, (task, worktree)) = (world.project(), isolate(&world, "write tool run"));
    replace(&worktree, "poem", "one", "ONE");
    set_mode(worktree.join("tool"), 0o755);
    fs::remove_file(worktree.join("src/lib")).unwrap();
    symlink("poem", worktree.join("link")).unwrap();
    replace(&home, "poem", "four", "staged");
    write(&home, "other", "staged\n");
    git(&world, &home, "add -A");
    replace(&home, "poem", "seven", "typed");
    set_mode(home.join("poem"), 0o600);
    let (staged, status_before) = (git(&world, &home, "ls-files --stage"), status(&world));

    let merged = world.supervise(["merge", "--json"]).succeeds().json();

    assert_eq!(merged["merged_files"], json!(["link", "poem", "src/lib", "tool"]));
    assert_eq!(read(&home, "poem"), "ONE\ntwo\nthree\nstaged\nfive\nsix\ntyped\n");
    let mode = |name| home.join(name).metadata().unwrap().permissions().mode();
    assert_eq!((mode("poem") & 0o777, mode("tool") & 0o100), (0o600, 0o100));
    assert!(home.join("link").is_symlink() && !home.join("src").exists());
    assert_eq!(git(&world, &home, "ls-files --stage"), staged);
    task.wait().notes("The work was merged");

    take_back(&world, &merged);
    assert_eq!(status(&world), status_before);
    assert_eq!(read(&home, "poem"), "one\ntwo\nthree\nstaged\nfive\nsix\ntyped\n");
    world.supervise(["discard"]).exits(1).notes("exists nowhere else");
    world.supervise(["merge"]).succeeds().shows("Merged 4 file(s)");
}

#[test]
fn a_conflict_changes_nothing_and_names_the_files() {
    let world = repository();
    let (home, (_, worktree)) = (world.project(), isolate(&world, "write harmless yes; write both theirs"));
    replace(&worktree, "poem", "one", "theirs");
    replace(&home, "poem", "one", "ours");
    git(&world, &home, "update-index --assume-unchanged poem");
    write(&home, "both", "ours");

    world.supervise(["merge"]).exits(1).notes("nothing was merged").notes("in: both, poem");

    assert_eq!((status(&world), read(&home, "both")), ("?? both\n".into(), "ours".into()));
    assert_eq!(read(&home, "poem"), POEM.replace("one", "ours"));
}

#[test]
fn a_merge_never_writes_through_a_link_or_over_what_git_does_not_track() {
    let world = repository();
    let (home, (_, worktree)) = (world.project(), isolate(&world, "write build file"));
    write(&worktree, "out/file", "theirs");
    symlink(world.directory("outside"), home.join("out")).unwrap();
    write(&home, "build/precious.log", "ours");

    world.supervise(["merge"]).exits(1).notes("in: build, out");

    assert!(!world.path("outside/file").exists());
    assert_eq!(read(&home, "build/precious.log"), "ours");
}

#[test]
fn commits_are_kept_when_the_branch_can_move_on_to_them() {
    let world = repository();
    let (home, (_, worktree)) = (world.project(), isolate(&world, "write a A"));
    replace(&worktree, "poem", "one", "ONE");
    commit(&world, &worktree);
    write(&worktree, "loose", "");
    write(&home, "other", "staged\n");
    git(&world, &home, "add other");
    replace(&home, "poem", "seven", "typed");
    let (head_before, status_before) = (git(&world, &home, "rev-parse HEAD"), status(&world));

    let merged = world.supervise(["merge", "--json"]).succeeds().json();

    assert_eq!(merged["commits_kept"], 1);
    assert_eq!(git(&world, &home, "rev-parse HEAD"), git(&world, &worktree, "rev-parse HEAD"));
    assert_eq!(status(&world), "M  other\n M poem\n?? loose\n");
    assert_eq!(read(&home, "poem"), POEM.replace("one", "ONE").replace("seven", "typed"));
    take_back(&world, &merged);
    assert_eq!((git(&world, &home, "rev-parse HEAD"), status(&world)), (head_before, status_before));

    // Moving the branch would now change what is staged.
    git(&world, &home, "add poem");
    world.supervise(["merge"]).succeeds().shows("1 commit(s) could not be fast-forwarded");
    assert_eq!(status(&world), "M  other\nMM poem\n?? a\n?? loose\n");
    world.supervise(["discard"]).succeeds();
}

#[test]
fn work_follows_a_rename_at_home_and_brings_no_other_branchs_commits() {
    let world = repository();
    let home = world.project();
    git(&world, &home, "switch -c feature");
    write(&home, "feature", "");
    commit(&world, &home);
    let (_, worktree) = isolate(&world, "say hi");
    replace(&worktree, "poem", "one", "ONE");
    commit(&world, &worktree);
    git(&world, &home, "switch main");
    git(&world, &home, "mv poem verse");
    commit(&world, &home);
    replace(&home, "verse", "seven", "typed");

    world.supervise(["merge"]).succeeds();

    assert_eq!(status(&world), " M verse\n");
    assert_eq!(read(&home, "verse"), POEM.replace("one", "ONE").replace("seven", "typed"));
}

#[test]
fn merging_again_brings_only_the_new_work() {
    let world = repository();
    let (home, (task, _)) = (world.project(), isolate(&world, "write a first; write unwanted yes"));
    world.supervise(["merge"]).succeeds();
    write(&home, "a", "reworded");
    fs::remove_file(home.join("unwanted")).unwrap();
    world.supervise(["merge"]).succeeds().shows("has no changes");

    task.follow_up("write b second").succeeds().notes("brings the work home");
    world.supervise(["discard"]).exits(1).notes("changes to b");

    assert_eq!(world.supervise(["merge", "--json"]).succeeds().json()["merged_files"], json!(["b"]));
    assert_eq!((status(&world), read(&home, "a")), ("?? a\n?? b\n".into(), "reworded".into()));
}

#[test]
fn a_merge_that_is_killed_halfway_is_finished_by_the_next() {
    let world = repository();
    let (home, (_, worktree)) = (world.project(), isolate(&world, "write a A"));
    replace(&worktree, "poem", "one", "ONE");
    commit(&world, &worktree);
    replace(&home, "poem", "seven", "typed");
    // This git stops when the files and the index have changed, and the branch has not.
    let (wrapper, real) = (world.path("bin/git"), world.path("bin/git").canonicalize().unwrap());
    let pause = world.install("pause", Script::new().hangs());
    fs::remove_file(&wrapper).unwrap();
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *Fast-forward*) exec {};; esac\nexec {} \"$@\"\n",
        pause.program.display(),
        real.display()
    );
    fs::write(&wrapper, script).unwrap();
    set_mode(wrapper.clone(), 0o755);
    let merging = world.command(["merge"]).spawn();
    eventually("the merge is halfway", || !pause.launches().is_empty());
    world.supervise(["-r", "latest", "say hi"]).exits(1).notes("being merged or removed");

    world.daemon().signal(Signal::KILL);

    merging.finish().exits(1);
    pause.last_launch().process().wait_for_exit();
    fs::remove_file(&wrapper).unwrap();
    symlink(real, wrapper).unwrap();
    let finished = world.supervise(["merge"]).succeeds().shows("fast-forwarded by 1").shows("was cut short");
    assert_eq!(status(&world), " M poem\n");
    assert_eq!(read(&home, "poem"), POEM.replace("one", "ONE").replace("seven", "typed"));
    let before = finished.stdout.split(' ').find(|word| word.ends_with('^')).unwrap();
    assert_eq!(git(&world, &home, &format!("show {before}:poem")), POEM.replace("seven", "typed"));
}

#[test]
fn odd_names_and_files_that_become_directories_come_home() {
    let world = repository();
    let home = world.project();
    write(&home, ".worktreeinclude", "*.log");
    write(&home, ":(odd)*.log", "included");
    let (_, worktree) = isolate(&world, "say hi");
    assert_eq!(read(&worktree, ":(odd)*.log"), "included");
    fs::remove_file(worktree.join("other")).unwrap();
    fs::remove_dir_all(worktree.join("src")).unwrap();
    let names = [
        &b"two\nlines"[..],
        b"-rf",
        b":(top)*",
        b"sp ace/\"q\"\t",
        b"\xff\xfe",
        b"HEAD",
        b"other/deep/x",
        b"src",
    ];
    let names = names.map(OsStr::from_bytes);
    names.iter().for_each(|name| write(&worktree, name, "odd"));

    world.supervise(["merge"]).succeeds().shows("Merged 10 file(s)");

    names.iter().for_each(|name| assert_eq!(read(&home, name), "odd"));
    world.supervise(["discard"]).succeeds();
}

#[test]
fn work_in_submodules_and_nested_repositories_is_named_and_not_dropped() {
    let world = repository();
    let home = world.project();
    git(&world, &home, "clone . ../library");
    git(&world, &home, "-c protocol.file.allow=always submodule add ../library");
    commit(&world, &home);
    let (task, worktree) = isolate(&world, "write a A");
    task.wait().notes("empty submodules");
    git(&world, &worktree, "-c protocol.file.allow=always submodule update --init");
    world.supervise(["merge"]).succeeds().omits("NOT merged");
    write(&worktree, "library/poem", "changed");
    git(&world, &worktree, "init nested");

    world.supervise(["merge"]).succeeds().shows("of their own: library, nested/");
    world.supervise(["discard"]).exits(1).notes("library, nested/");
    commit(&world, &worktree.join("library"));
    fs::remove_dir_all(worktree.join("nested")).unwrap();
    world.supervise(["discard"]).exits(1).notes("changes to library");
    git(&world, &worktree, "submodule update");
    write(&worktree, "library/poem", "stashed");
    git(&world, &worktree, "-C library stash");
    world.supervise(["discard"]).exits(1).notes("changes to library");
    git(&world, &worktree, "-C library stash drop");
    world.supervise(["discard"]).succeeds();

    assert_eq!((status(&world), read(&home, "library/poem")), ("?? a\n".into(), POEM.into()));
    assert_no_worktree(&world);
}

#[test]
fn nothing_that_the_repository_names_is_run() {
    let world = repository();
    let (home, trap) = (world.project(), world.install("trap", Script::new().exits(0)));
    write(&home, ".gitattributes", "* filter=x merge=x diff=x\n");
    commit(&world, &home);
    for hook in ["post-checkout", "reference-transaction", "post-index-change"] {
        write(&home, format!(".git/hooks/{hook}"), &format!("#!/bin/sh\n{}\n", trap.program.display()));
        set_mode(home.join(".git/hooks").join(hook), 0o755);
    }
    for key in ["filter.x.clean", "filter.x.smudge", "merge.x.driver", "diff.x.textconv", "core.fsmonitor"] {
        git(&world, &home, &format!("config {key} {}", trap.program.display()));
    }
    let (_, worktree) = isolate(&world, "say hi");
    replace(&worktree, "poem", "one", "ONE");
    replace(&home, "poem", "seven", "typed");

    world.supervise(["merge"]).succeeds();
    world.supervise(["discard"]).succeeds();

    assert_eq!(trap.launches(), []);
    assert_eq!(read(&home, "poem"), POEM.replace("one", "ONE").replace("seven", "typed"));
}

#[test]
fn discard_refuses_to_drop_the_only_copy_unless_forced() {
    let world = repository();
    let (task, worktree) = isolate(&world, "write a A");
    world.supervise(["discard"]).exits(1).notes("changes to a").notes("--force");
    commit(&world, &worktree);
    world.supervise(["discard"]).exits(1).notes("1 unmerged commit(s)");
    world.supervise(["discard", "--force"]).succeeds();
    assert_no_worktree(&world);
    task.follow_up("say hi").exits(1).notes("is gone, so it cannot be continued");
    world.supervise(["merge"]).exits(1).notes("has been removed");

    let (_, worktree) = isolate(&world, "write a A; write build.log ignored");
    commit(&world, &worktree);
    git(&world, &worktree, "branch saved");
    world.supervise(["discard"]).succeeds();
    assert_no_worktree(&world);
}

#[test]
fn a_worktree_that_was_deleted_or_damaged_by_hand_is_handled() {
    let world = repository();
    let (task, worktree) = isolate(&world, "write a A");
    commit(&world, &worktree);
    fs::remove_dir_all(worktree).unwrap();
    task.follow_up("say hi").exits(1).notes("is gone");
    world.supervise(["merge"]).exits(1).notes("git merge supervise/mock-");
    world.supervise(["discard"]).exits(1).notes("1 unmerged commit(s)");
    git(&world, &world.project(), &format!("merge {}", text(&task.record()["branch"])));
    world.supervise(["discard"]).succeeds();

    let (_, worktree) = isolate(&world, "write b B");
    fs::remove_file(worktree.join(".git")).unwrap();
    world.supervise(["discard"]).exits(1).notes("no longer the git checkout");
    world.supervise(["discard", "--force"]).succeeds();
    assert_no_worktree(&world);
}

#[test]
fn an_old_task_is_forgotten_with_its_worktree_unless_that_holds_work() {
    let world = repository();
    world.configure("max_tasks = 1");
    let (working, kept) = isolate(&world, "write a A");
    let (idle, removed) = isolate(&world, "say hi");

    // Each turn that ends has the registry look again.
    eventually("the idle task is forgotten", || {
        world.supervise(["mock", "say hi"]).succeeds();
        world.records().iter().all(|record| record["task_id"] != idle.id())
    });

    assert!(!removed.exists());
    assert_eq!((working.status(), kept.join("a").exists()), ("done".into(), true));
    assert_eq!(git(&world, &world.project(), "branch").lines().count(), 2);
}

#[test]
fn edits_that_git_was_told_not_to_see_are_work_and_a_sparse_checkout_deletes_nothing() {
    let world = repository();
    let (home, (_, worktree)) = (world.project(), isolate(&world, "say hi"));
    git(&world, &worktree, "update-index --assume-unchanged poem");
    git(&world, &worktree, "update-index --skip-worktree other src/lib");
    write(&worktree, "poem", "assumed");
    write(&worktree, "other", "skipped");
    fs::remove_file(worktree.join("src/lib")).unwrap();

    world.supervise(["discard"]).exits(1).notes("changes to other, poem");
    world.supervise(["merge"]).succeeds();

    assert_eq!(["poem", "other", "src/lib"].map(|name| read(&home, name)), ["assumed", "skipped", "lib\n"]);
}

#[test]
fn several_merges_that_are_thrown_away_with_git_count_as_unmerged_again() {
    let world = repository();
    let (home, (task, worktree)) = (world.project(), isolate(&world, "write a first"));
    replace(&worktree, "poem", "one", "ONE");
    replace(&home, "poem", "seven", "typed");
    world.supervise(["merge"]).succeeds();
    task.follow_up("write a second; write b B").succeeds();
    world.supervise(["merge"]).succeeds();

    git(&world, &home, "restore .");
    git(&world, &home, "clean -f");

    world.supervise(["discard"]).exits(1).notes("changes to a, b, poem");
    world.supervise(["merge"]).succeeds().shows("Merged 3 file(s)");
    assert_eq!(read(&home, "poem"), POEM.replace("one", "ONE"));
    world.supervise(["discard"]).succeeds();
}

#[test]
fn an_undo_in_the_worktree_comes_home_with_the_next_merge() {
    let world = repository();
    let (task, _) = isolate(&world, "write a A");
    task.follow_up("write b B").succeeds();
    world.supervise(["merge"]).succeeds();

    world.supervise(["undo"]).succeeds();
    world.supervise(["merge"]).succeeds();

    assert_eq!(status(&world), "?? a\n");
    world.supervise(["discard"]).succeeds();
}

#[test]
fn ignored_files_that_only_the_worktree_has_are_named_and_not_dropped() {
    let world = repository();
    let home = world.project();
    write(&home, ".gitignore", ".env\n*.local\n*.pyc\nout/\nnode_modules/\ncached/\n");
    write(&home, ".worktreeinclude", ".env\n");
    commit(&world, &home);
    write(&home, ".env", "old");
    write(&home, "src/.env", "old");
    let (_, worktree) = isolate(&world, "write .env new; write notes.local mine");
    for name in ["out/deep/report", "node_modules/a/b", "lib/a.pyc", "cached/CACHEDIR.TAG", "cached/a"] {
        write(&worktree, name, "made");
    }
    write(&home, "src/.env", "changed at home alone");

    world.supervise(["merge"]).succeeds().shows("ignored by git: .env, notes.local, out/. Copy");
    world.supervise(["discard"]).exits(1).notes("those you want: .env, notes.local, out/\n");

    for name in [".env", "notes.local", "out/deep/report"] {
        write(&home, name, &read(&worktree, name));
    }
    world.supervise(["discard"]).succeeds();
    assert_no_worktree(&world);
}

#[test]
fn a_list_of_included_files_is_read_as_people_save_it_or_its_slips_are_named() {
    let world = repository();
    let home = world.project();
    write(&home, ".env", "dummy");
    let start = |list: &str| {
        write(&home, ".worktreeinclude", list);
        world.supervise(["mock", "--isolate", "say hi"]).succeeds()
    };

    assert_lacks(start("\u{feff}.env  \r\n\r\n  # ./note\r\n").stderr, ".worktreeinclude");
    assert_eq!(read(Path::new(text(&world.latest().record()["worktree"])), ".env"), "dummy");

    (start("./.env\n .env\n.env # keys\nsrc\\a.log\n").notes("line 1 (start it with /"))
        .notes("line 2 (remove the space")
        .notes("line 3 (put the comment")
        .notes("line 4 (separate");
    start(".\0e\0n\0v\0").notes("save it as UTF-8");
}

#[test]
fn discard_removes_read_only_directories_but_not_a_locked_worktree() {
    let world = repository();
    let (home, (_, worktree)) = (world.project(), isolate(&world, "say hi"));
    write(&worktree, "modules/a.log", "");
    set_mode(worktree.join("modules"), 0o555);
    git(&world, &home, &format!("worktree lock {}", worktree.display()));
    world.supervise(["discard"]).exits(1).notes("locked");
    git(&world, &home, &format!("worktree unlock {}", worktree.display()));

    world.supervise(["discard"]).succeeds();

    assert_no_worktree(&world);
}
