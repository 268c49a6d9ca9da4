//! A page's shell blocks, typed in order by a newcomer whose agents are all the mock.

use std::fs;

use super::*;
use crate::support::*;

/// The mock, with each prompt replaced by a step: it passes a review, and otherwise writes a new file.
const CLAUDE: &str = r#"
case " $* " in
  *" --version "*) echo "2.1.358 (Claude Code)"; exit ;;
  *" auth status "*) echo '{"loggedIn": true}'; exit ;;
  *" --tools "*) step="say VERDICT: PASS" ;;
  *) step="write work-$$.txt done" ;;
esac
while read -r line; do
  case $line in *'"type":"user"'*) line="{\"message\": {\"content\": \"$step\"}}" ;; esac
  printf '%s\n' "$line"
done | supervise __mock "$@""#;

/// Only that script gives verdicts, and the mock speaks only Claude Code's protocol.
const STAND_INS: [(&str, &str); 4] = [
    ("--reviewer codex", "--reviewer claude"),
    ("review codex", "review claude"),
    ("codex", "mock"),
    ("gemini", "mock"),
];

#[test]
fn the_readme_works_as_typed() {
    let (world, printed) = follow("README.md");

    assert_has(&printed, "+done");
    assert_has(&printed, "42");
    assert_eq!(named(&world, "typos")["status"], "done");
    assert_has(fs::read_to_string(world.home().join(".claude.json")).unwrap(), "SUPERVISE_TOKEN");
}

#[test]
fn the_page_on_tasks_works_as_typed() {
    let (world, printed) = follow("docs/tasks.md");

    assert_has(printed, "Finished.");
    assert_eq!(named(&world, "docs")["prompts"].as_array().unwrap().len(), 2);
}

#[test]
fn the_page_on_checks_works_as_typed() {
    let (world, _) = follow("docs/checks.md");

    assert!(world.records().iter().any(|task| task["review"]["verdict"] == "PASS"));
}

#[test]
fn the_page_on_isolation_works_as_typed() {
    let (world, _) = follow("docs/isolation.md");

    assert_eq!(named(&world, "parser")["worktree_removed"], true);
}

#[test]
fn the_page_on_undo_works_as_typed() {
    assert_has(follow("docs/undo.md").1, "+done");
}

#[test]
fn the_page_on_trust_works_as_typed() {
    assert_eq!(follow("docs/trust.md").0.audited("trust").len(), 2);
}

#[test]
fn the_page_on_settings_works_as_typed() {
    follow("docs/settings.md").0.supervise(["config"]).succeeds().shows("model = \"opus\"");
}

#[test]
fn the_page_on_collab_works_as_typed() {
    let mut world = World::new();
    world.install_script("edit", r#"for file; do echo "Fixed it." >>"$file"; done"#);
    world.set_env("EDITOR", "edit");
    let (worker, reviewer) = two_sides(&world);
    fs::create_dir(worker.path.join("src")).unwrap();
    let script = Page::read("docs/collab.md").code_in("sh").next().unwrap().to_owned();
    let (in_worker, in_reviewer) = script.split_once("# The reviewer's clone").unwrap();

    for (side, commands) in [(&worker, in_worker), (&reviewer, in_reviewer)] {
        world.program("/bin/sh", ["-exc", commands]).cwd(&side.path).run().succeeds();
    }

    assert_eq!(reviewer.status()["state"], "closed");
}

fn named(world: &World, name: &str) -> serde_json::Value {
    world.records().into_iter().find(|task| task["name"] == name).unwrap()
}

/// Every command must succeed. Gives all that they printed.
fn follow(page: &str) -> (World, String) {
    let world = World::new();
    world.install_script("claude", CLAUDE);
    world.install_script("python3", "while read -r _; do echo 42; done");
    for program in ["cargo", "make"] {
        world.install_script(program, "exit 0");
    }
    fs::write(world.home().join(".claude.json"), "{}").unwrap();
    let shell = |script: &str| world.program("/bin/sh", ["-exc", script]).run().succeeds().stdout;
    shell(
        "git init; echo 'explain this' >prompt.md; git add .
        git -c user.name=someone -c user.email=someone@example.com commit -m start
        echo new >staged.txt; git add .; echo 'and that' >>prompt.md",
    );

    let with_stand_ins = |block: &str| {
        STAND_INS.iter().fold(block.to_owned(), |block, (real, stand_in)| block.replace(real, stand_in))
    };
    let printed = Page::read(page).code_in("sh").map(|block| shell(&with_stand_ins(block))).collect();
    (world, printed)
}
