//! Bringing the work home.

use super::*;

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
