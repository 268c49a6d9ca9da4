use serde_json::json;

use super::*;

#[test]
fn a_turn_is_undone_and_redone_exactly_with_or_without_git() {
    for setup in ["", "git init -q", "git init -q; git add poem; git commit -qm start"] {
        let world = with_poem();
        sh(&world, setup);
        sh(
            &world,
            r#"echo dirty >> poem; echo notes > untracked; chmod 640 untracked; mkdir empty; ln -s poem link
            echo .env > .gitignore; echo KEY=1 > .env; mkfifo pipe; echo odd > "$(printf 'a\nb\377')"
            mkdir nested; (cd nested; git init -q; echo inner > file)"#,
        );
        let git_files = || sh(&world, "find . -path '*.git/*' -type f -exec cksum {} + | sort");
        let (before, git_before) = (tree(&world), git_files());

        turn(
            &world,
            "rm untracked link .env a?b*; rmdir empty; mkdir -p new/deep link; echo x > new/deep/file
            echo more >> poem; chmod +x poem; echo changed > nested/file",
        )
        .notes("changed: .env, a\\nb\\xff, empty/, link, nested/file, new/deep/file, poem, untracked");
        let after = tree(&world);

        world
            .supervise(["undo", "--dry-run"])
            .succeeds()
            .shows("Would undo turn 1")
            .shows("removed: new/deep/file");
        assert_eq!(tree(&world), after);
        world.supervise(["undo"]).succeeds();
        assert_eq!(tree(&world), before);
        world.supervise(["undo"]).exits(1).notes("no changes left to undo");
        world.supervise(["redo"]).succeeds();
        assert_eq!((tree(&world), git_files()), (after, git_before));
    }
}

#[test]
fn later_edits_are_merged_and_an_overlap_changes_nothing_unless_forced() {
    let world = with_poem();
    turn(&world, "sed -i s/one/ONE/ poem; echo new > new");
    sh(&world, "sed -i s/seven/SEVEN/ poem");
    world.supervise(["undo"]).succeeds().shows("later edits kept in: poem");
    assert_eq!(read(&world, "poem"), POEM.replace("seven", "SEVEN"));
    world.supervise(["redo"]).succeeds();

    sh(&world, "sed -i s/ONE/mine/ poem");
    let mine = tree(&world);
    world.supervise(["undo"]).exits(1).notes("later edits overlap in: poem");
    assert_eq!(tree(&world), mine);
    world.supervise(["undo", "--force"]).succeeds().shows("overwritten in: poem");
    assert_eq!(read(&world, "poem"), POEM);

    sh(&world, "sed -i s/one/again/ poem");
    let again = tree(&world);
    world.supervise(["redo", "--force"]).succeeds();
    assert_eq!(tree(&world), mine);
    world.supervise(["undo"]).succeeds();
    assert_eq!(tree(&world), again);
}

#[test]
fn turns_are_undone_one_by_one_or_by_path_and_the_agent_is_told_once() {
    let world = with_poem();
    turn(&world, "echo a > a; echo b > b");
    turn(&world, "echo c > c");
    let (task, mut mcp) = (world.latest(), world.mcp());

    world.supervise(["undo", "a"]).succeeds().shows("Undid turn 1");
    assert_eq!(sh(&world, "echo *"), "b c poem\n");
    let undone = mcp.call("agent_undo", json!({"task_id": task.id()}));
    assert_eq!((&undone.fields["turn"], &undone.fields["removed"]), (&json!(2), &json!(["c"])));
    mcp.call("agent_undo", json!({"task_id": task.id(), "redo": true, "paths": ["a"]}));
    assert_eq!(sh(&world, "echo *"), "a b poem\n");
    mcp.is_refused(
        "agent_undo",
        json!({"task_id": task.id(), "paths": ["../a"]}),
        "outside the task's directory",
    );

    task.follow_up("hello").succeeds().shows("undid your changes of turn 2 to: c").notes("no files changed");
    task.follow_up("hello").succeeds().omits("undid");
}

#[test]
fn what_was_there_uncovered_is_never_deleted_and_what_stays_is_named() {
    let world = with_poem();
    sh(&world, "git init -q; echo cache > .gitignore; mkdir cache; echo old > cache/old");
    turn(&world, ": > .gitignore; echo new > cache/new; git add poem; git commit -qm work");

    world
        .supervise(["undo"])
        .succeeds()
        .shows("commits: the turn moved HEAD")
        .shows("outside the snapshot: cache");

    assert_eq!([".gitignore", "cache/old"].map(|name| read(&world, name)), ["cache\n", "old\n"]);
}

#[test]
fn a_turn_cannot_hide_its_work_behind_new_ignore_rules_or_an_old_time() {
    let world = with_poem();
    sh(&world, "mkdir src; echo aaaa > src/file; touch -d 2020-01-01 src/file");
    let before = tree(&world);
    turn(&world, "true");
    turn(&world, "echo src > .gitignore; echo bbbb > src/file; touch -d 2020-01-01 src/file");

    world.supervise(["undo"]).succeeds();

    assert_eq!(tree(&world), before);
}

#[test]
fn nothing_is_written_through_a_symlink() {
    let world = World::new();
    let outside = world.directory("outside");
    sh(&world, "mkdir src; echo old > src/file");
    turn(&world, "rm src/file");
    sh(&world, &format!("rmdir src; ln -s {} src", outside.display()));

    world.supervise(["undo"]).exits(1).notes("overlap in: src");
    world.supervise(["undo", "--force"]).succeeds();

    assert_eq!((read(&world, "src/file"), outside.read_dir().unwrap().count()), ("old\n".into(), 0));
}

#[test]
fn an_undo_that_is_killed_halfway_can_be_finished_or_taken_back() {
    for verb in ["undo", "redo"] {
        let world = World::new();
        sh(&world, "mkdir many; cd many; seq 1500 | split -l 1 -a 4; echo first > ../0; echo last > ../z");
        let before = tree(&world);
        turn(&world, "rm -r many 0 z");
        let (after, daemon) = (tree(&world), world.daemon());

        let undoing = world.command(["undo"]).spawn();
        // Spinning is the only way to be early enough.
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
        while !world.project().join("0").exists() {
            assert!(std::time::Instant::now() < deadline, "the undo never began");
            std::thread::yield_now();
        }
        daemon.kill();
        undoing.finish();

        let was_cut_short = !world.project().join("z").exists();
        if was_cut_short || verb == "redo" {
            world.supervise([verb]).succeeds();
        }
        assert_eq!(tree(&world), if verb == "undo" { before } else { after });
    }
}

/// Lets the times of the user's files fall clearly before the next turn.
fn let_files_age(world: &World) {
    sh(world, "sleep 0.3");
}

#[test]
fn a_renamed_directory_is_renamed_back() {
    let world = World::new();
    sh(&world, "mkdir -p src/deep; echo a > src/a; echo b > src/deep/b");
    let_files_age(&world);
    let before = tree(&world);

    turn(&world, "mv src lib").notes("changed: lib/a, lib/deep/b, src/a, src/deep/b");

    world.supervise(["undo"]).succeeds();
    assert_eq!(tree(&world), before);
}

#[test]
fn what_a_turn_moved_in_from_an_uncovered_place_is_never_deleted() {
    let world = with_poem();
    sh(&world, "echo /data > .gitignore; mkdir data; for name in a b c; do echo $name > data/$name; done");
    let_files_age(&world);
    turn(&world, "mv data/a .; mv data/b poem; mv data kept; cp -p a copy");

    world.supervise(["undo"]).succeeds().shows("removed: copy").shows("outside the snapshot: a, data, kept");

    assert_eq!(sh(&world, "cat a poem kept/c"), "a\nb\nc\n");
    world.supervise(["undo", "poem", "--force"]).succeeds();
    assert_eq!(read(&world, "poem"), POEM);
}

#[test]
fn a_turn_that_deleted_its_directory_is_undone_but_for_the_repository() {
    let world = with_poem();
    sh(&world, "git init -q");
    turn(&world, "rm -r \"$(pwd)\"").notes("changed outside the snapshot: .git");
    fs::create_dir_all(world.project()).unwrap();

    world.supervise(["undo"]).succeeds().shows("not taken back, outside the snapshot: .git");

    assert_eq!(read(&world, "poem"), POEM);
}

#[test]
fn a_word_is_never_taken_for_more_than_was_meant() {
    let world = with_poem();
    sh(&world, "echo old > task; echo same > same");
    turn(&world, "rm task; echo new > poem");

    world.supervise(["undo", "mistyped", "poem"]).exits(1).notes("there is no `mistyped`");
    world.supervise(["undo", ""]).exits(2).notes("is blank");
    world.supervise(["undo", "task", "same"]).succeeds().shows("no part of this turn: same");

    assert_eq!(sh(&world, "cat task poem"), "old\nnew\n");
}

#[test]
fn diff_and_undo_find_the_task_from_a_subdirectory() {
    let world = World::new();
    sh(&world, "git init -q; mkdir src");
    turn(&world, "echo A > a; echo B > src/b");

    let shown = sh(&world, &format!("cd src; {0} diff; {0} undo b", env!("CARGO_BIN_EXE_supervise")));

    assert!(shown.contains("+A") && shown.contains("removed: src/b"), "{shown}");
    assert_eq!(read(&world, "a"), "A\n");
}

#[test]
fn a_redo_by_path_brings_back_what_stood_in_place_of_its_directory() {
    let world = World::new();
    sh(&world, "mkdir src; echo old > src/file");
    turn(&world, "rm src/file; mkdir -m 700 private; echo new > private/file");
    sh(&world, "rmdir src; echo mine > src");
    let mine = tree(&world);
    world.supervise(["undo", "--force"]).succeeds();

    world.supervise(["redo", "src/file"]).succeeds();
    world.supervise(["redo", "private/file"]).succeeds();

    assert_eq!(tree(&world), mine);
}

#[test]
fn a_turn_with_nothing_to_restore_is_not_passed_over_in_silence() {
    let world = with_poem();
    sh(&world, "git init -q");
    turn(&world, "echo more >> poem");
    turn(&world, "git add .; git commit -qm work");

    world.supervise(["undo"]).succeeds().shows("Undid turn 1").shows("not taken back, of turn 2, commits");
    world.supervise(["undo"]).exits(1).notes("cannot be taken back, commits");
}
