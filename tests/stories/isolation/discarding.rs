//! Removing a worktree, and the work that would go with it.

use super::*;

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
