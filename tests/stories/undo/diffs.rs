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
