//! Starting a task in a worktree, and what is copied into it.

use super::*;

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
