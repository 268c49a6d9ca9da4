use serde_json::json;

use super::*;

#[test]
fn git_applies_the_patch_both_ways() {
    let world = with_poem();
    sh(
        &world,
        r#"git init -q; printf 'a\0b' > binary; printf 'caf\351\r\nx\ry' > latin; : > empty; ln -s poem link
        echo f > swap; echo gone > 'with space'"#,
    );
    let before = tree(&world);
    turn(
        &world,
        r#"sed -i s/four/FOUR/ poem; chmod +x poem; head -c 300 /bin/sh >> binary; printf '\n\377' >> latin
        rm empty link swap with*; : > blank; ln -s latin link; ln -s poem swap; echo q > "$(printf 'q"\t\377é')""#,
    );
    let after = tree(&world);
    let patch = world.path("patch").display().to_string();

    sh(&world, &format!("{} diff > {patch}; git apply -R {patch}", env!("CARGO_BIN_EXE_supervise")));
    assert_eq!(tree(&world), before);
    sh(&world, &format!("git apply {patch}"));
    assert_eq!(tree(&world), after);
}

#[test]
fn a_file_that_was_only_moved_is_renamed_and_git_applies_that_both_ways() {
    let world = with_poem();
    sh(&world, "git init -q; mkdir old; echo same | tee old/a old/b; echo run > tool; : > empty");
    let before = tree(&world);
    turn(
        &world,
        r#"mkdir x y; mv old/a y/a; mv old/b x/b; rmdir old; mv empty blank; cp poem verse; mv poem 'a "poem"'
        mv tool tool.sh; chmod +x tool.sh"#,
    );
    let after = tree(&world);

    world.supervise(["diff", "--stat"]).succeeds().prints(
        "renamed   poem → a \"poem\"  +0 -0\nadded     blank  +0 -0\ndeleted   empty  +0 -0\n\
         renamed   tool → tool.sh  +0 -0\nadded     verse  +7 -0\n\
         renamed   old/b → x/b  +0 -0\nrenamed   old/a → y/a  +0 -0\n",
    );
    assert_eq!(
        world.mcp().call("agent_task_diff", json!({"task_id": "latest"}))["files"][3],
        json!({"path": "tool.sh", "status": "renamed", "old_path": "tool", "added": 0, "deleted": 0})
    );
    let patch = world.path("patch").display().to_string();
    sh(&world, &format!("{} diff > {patch}; git apply -R {patch}", env!("CARGO_BIN_EXE_supervise")));
    assert_eq!(tree(&world), before);
    sh(&world, &format!("git apply {patch}"));
    assert_eq!(tree(&world), after);
}

#[test]
fn a_diff_has_the_tasks_work_alone_committed_or_not() {
    let world = with_poem();
    sh(
        &world,
        "git init -q; echo .env > .gitignore; git add .; git commit -qm start; sed -i s/one/before/ poem",
    );
    turn(&world, "sed -i s/three/THREE/ poem; echo KEY=secret > .env; git commit -qam 'the work'");
    sh(&world, "sed -i s/five/between/ poem");
    turn(&world, "sed -i s/seven/SEVEN/ poem; echo new > new");

    let diff = world.supervise(["diff"]).succeeds().shows("+THREE").shows("+SEVEN").shows("+new");
    diff.omits("+before").omits("+between").omits("secret").notes("contents are not shown: .env");
    world
        .supervise(["diff", "--turn", "1", "--stat"])
        .succeeds()
        .prints("added     .env\nmodified  poem  +1 -1\n");
    world.supervise(["diff", "--turn", "3"]).exits(2).notes("has no turn 3");

    let reply = world.mcp().call("agent_task_diff", json!({"task_id": "latest", "patch": true}));
    assert_eq!(reply.fields["files"][1], json!({"path": "new", "status": "added", "added": 1, "deleted": 0}));
    assert_eq!((&reply.fields["lines_added"], &reply.fields["repo"]), (&json!(3), &json!(true)));
    assert!(text(&reply.fields["commits"][0]).ends_with("the work"));
    assert!(reply.text.contains("+THREE") && !reply.whole.to_string().contains("secret"));
}

#[test]
fn a_denied_turn_says_that_no_files_changed() {
    let world = with_poem();

    world.supervise(["mock", "run rm poem"]).exits(3).notes("denied").notes("no files changed");

    assert_eq!(world.latest().record()["changed_files"], json!([]));
}

#[test]
fn what_git_tracks_is_covered_whatever_the_ignore_rules_say() {
    for (init, index) in [("", "2"), ("--object-format=sha256", "3"), ("", "4")] {
        let world = World::new();
        sh(
            &world,
            &format!(
                "git init -q {init}; mkdir -p dist/deep dist/cache; echo old > dist/deep/app; : > $(printf 'a%0200d' 0)
                git add .; : > b; git add -N b; git update-index --index-version {index}
                echo dist > .gitignore; : > dist/cache/file"
            ),
        );
        let before = tree(&world);

        turn(&world, "echo new >> dist/deep/app; echo secret > dist/key")
            .notes("changed: dist/deep/app, dist/key");

        world.supervise(["diff"]).succeeds().shows("+new").omits("secret");
        world.supervise(["undo"]).succeeds();
        assert_eq!(tree(&world), before);
    }
}

#[test]
fn every_source_of_ignore_rules_keeps_contents_out_of_a_diff() {
    let world = World::new();
    sh(
        &world,
        r"git init -q; printf '\357\273\277a\r\n# caf\351\r\nb\r\n' > .gitignore
        echo c > ~/rules; git config core.excludesFile '~/rules'
        git init -q --separate-git-dir .git/module module; echo d > .git/module/info/exclude",
    );

    turn(&world, "echo secret | tee a b c module/d >/dev/null");

    world.supervise(["diff"]).succeeds().omits("secret").notes("not shown: a, b, c, module/d");
}

#[test]
fn an_ignored_file_stays_hidden_under_another_name() {
    let world = World::new();
    sh(&world, "echo '.env*' > .gitignore; echo KEY=secret > .env; echo KEY=sample | tee sample > .env.test");

    turn(&world, "mv .env backup; cp sample copy");

    world.supervise(["diff"]).succeeds().omits("secret").shows("+KEY=sample");
}

#[test]
fn a_new_ignore_rule_applies_to_a_directory_that_has_not_changed() {
    let world = World::new();
    sh(&world, "mkdir app; echo KEY=1 > app/.env; echo '*.log' > .gitignore");
    turn(&world, "true");
    sh(&world, "echo .env >> .gitignore");
    turn(&world, "echo KEY=2 > app/.env");

    world.supervise(["diff"]).succeeds().omits("KEY=").notes("app/.env");
}
