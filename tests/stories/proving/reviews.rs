//! `supervise review` and `agent_review`.

use serde_json::json;

use super::*;

const STRICT: &str =
    r#"answer='VERDICT: PASS'; case $prompt in *+bad*) answer='code.txt:1 is bad\nVERDICT: FAIL'; esac"#;

#[test]
fn it_reviews_uncommitted_work_the_index_a_branch_or_a_task() {
    let world = world_with_worker("echo bad >code.txt");
    commit_a_start(&world);
    install_reviewer(&world, STRICT);
    world.supervise(["review", "claude"]).succeeds().notes("nothing to review");
    git(&world, ["switch", "-c", "topic"]);
    write(&world, "code.txt", "good\n");
    git(&world, ["commit", "--all", "-m", "Make it good"]);
    write(&world, "staged.txt", "fine\n");
    git(&world, ["add", "staged.txt"]);
    world.supervise(["spoil it"]).succeeds();
    let before = git(&world, ["status", "--porcelain"]);

    world.supervise(["review", "claude"]).exits(1).shows("code.txt:1 is bad").notes("not approved");
    world.supervise(["review", "claude", "--staged"]).succeeds().shows("VERDICT: PASS");
    world.supervise(["review", "claude", "--base", "main"]).succeeds();
    let of_task = world.mcp().call("agent_review", json!({"agent": "claude", "task_id": "task-1"}));

    assert_eq!(of_task["verdict"], "FAIL");
    let prompts = prompts(&world, "reviewer");
    for (prompt, part) in prompts.iter().zip(["+fine", "+fine", "Make it good", "spoil it"]) {
        assert_has(prompt, part);
    }
    assert_eq!(git(&world, ["status", "--porcelain"]), before);
    world.supervise(["review", "claude", "--base=--output=x"]).exits(2).notes("shares no commit");
}

#[test]
fn as_a_hook_it_judges_what_is_being_committed_and_keeps_gits_variables_to_itself() {
    let world = World::new();
    commit_a_start(&world);
    install_reviewer(&world, &format!("echo \"${{GIT_INDEX_FILE-unset}}\" >$HOME/index; {STRICT}"));
    world.install_script("hook", "exec supervise review --staged");
    std::os::unix::fs::symlink(
        world.path("bin/hook"),
        world.directory("project/.git/hooks").join("pre-commit"),
    )
    .unwrap();
    let commit = ["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--all", "-m", "change"];

    write(&world, "code.txt", "bad\n");
    world.program("git", commit).run().exits(1).notes("code.txt:1 is bad");
    write(&world, "code.txt", "good\n");
    world.program("git", commit).run().succeeds();

    assert_eq!(fs::read_to_string(world.home().join("index")).unwrap(), "unset\n");
}

#[test]
fn no_verdict_is_no_pass_and_a_first_commit_can_be_reviewed() {
    let world = World::new();
    install_reviewer(&world, "answer='Fine, I think.'");
    world.supervise(["review"]).exits(1).notes("name a task");
    git(&world, ["init"]);
    write(&world, "code.txt", "first\n");

    world.supervise(["review"]).exits(1).notes("reviewer failed");

    assert_has(&prompts(&world, "reviewer")[0], "+first");
}

#[test]
fn no_configuration_hides_a_change_from_a_review_in_a_subdirectory() {
    let world = World::new();
    install_reviewer(&world, "answer='VERDICT: PASS'");
    commit_a_start(&world);
    write(&world, "code.txt", "changed\n");
    git(&world, ["add", "code.txt"]);
    git(&world, ["update-index", "--add", "--cacheinfo", &format!("160000,{},module", "1".repeat(40))]);
    for [key, value] in [
        ["diff.ignoreSubmodules", "all"],
        ["diff.external", "false"],
        ["diff.relative", "true"],
        ["color.ui", "always"],
    ] {
        git(&world, ["config", key, value]);
    }

    world.command(["review", "--staged"]).cwd(world.directory("project/below")).run().succeeds();

    for part in [r"\n+changed\n", "+Subproject commit 111"] {
        assert_has(&prompts(&world, "reviewer")[0], part);
    }
}
