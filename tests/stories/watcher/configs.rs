use std::{fs, os::unix::fs::symlink};

use super::{REVIEWER, WORKER, script};
use crate::support::{Script, World, two_sides};

const EVERY_NOTIFYING_KEY: &str = r#"schema_version: 1
watch:
  poll_interval_sec: 15        # 5..600
repo:
  id: my-project
  path: REPO
  mcp:
    transport: stdio
    command: npx
    args:
      - -y
      - "@someone/server"
    startup_timeout_ms: 15000
notifications:
  dedupe_window_sec: 60
  channels:
    - type: stdout
    - type: jsonl
    - type: windows_toast
      title_prefix: "[collab]"
safety:
  branch_guard:
    on_mismatch: log_only
limits:
  max_events_per_min: 60
  log_rotate_bytes: 1048576
  log_keep: 5
  mcp_call_timeout_sec: 10
  max_consecutive_errors: 5
  mcp_restart_max: 3
"#;

#[test]
fn a_config_validates_however_it_was_saved() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let yaml = EVERY_NOTIFYING_KEY.replace("REPO", side.path.to_str().unwrap());
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let emptied = "schema_version: 1\nlimits:\n  # log_keep: 5\nwatch:\n  poll_interval_sec: \"5\"\n";

    for bytes in [yaml.into_bytes(), windows.into_bytes(), utf16, emptied.into()] {
        fs::write(world.path("watch.yaml"), bytes).unwrap();
        side.command(["watch", "validate", "--config"])
            .arg(world.path("watch.yaml"))
            .run()
            .succeeds()
            .shows("notify only");
    }
}

#[test]
fn the_template_is_valid_with_either_block_uncommented() {
    let world = World::new();
    world.install("claude", Script::new());
    world.install("codex", Script::new());
    let (side, _) = two_sides(&world);
    let template = side.read(".agent/watch.yaml");
    side.watch(["validate"]).succeeds().shows("notify only");

    for (heading, role) in [("# The worker:\n", "claude"), ("# The reviewer:\n", "codex")] {
        let block = template.split(heading).nth(1).unwrap().split("\n\n").next().unwrap();
        side.write(".agent/watch.yaml", template.replace(block, &block[1..].replace("\n#", "\n")));
        side.watch(["validate"]).succeeds().shows(&format!("auto-execute as {role}"));
    }
}

#[test]
fn a_fault_is_named_by_its_key_and_line() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let allowing = |verb| WORKER.replace("[claim_work]", &format!("\n      - claim_work\n      - {verb}"));
    let faults = [
        ("watch:\n  poll_interval_sec: 4".into(), "line 3: watch.poll_interval_sec", "from 5 to 600"),
        ("limits:\n  log_keep: many".into(), "line 3: limits.log_keep", "a whole number"),
        ("limits:\n  log_keep:\u{a0}5".into(), "line 3: limits", "no-break spaces"),
        ("limits:\n  log_kept: 5".into(), "line 3: limits.log_kept", "log_keep"),
        (
            "notifications:\n  channels:\n    - type: email".into(),
            "line 4: notifications.channels[0].type",
            "jsonl",
        ),
        ("repos:\n  - id: a".into(), "line 2: repos", "repeat --config"),
        ("safety:\n  mode: auto".into(), "line 3: safety.mode", "safety.auto_execute"),
        ("AUTO_RUN_ALLOWLIST: [close]".into(), "line 2: AUTO_RUN_ALLOWLIST", "safety.auto_execute"),
        ("repo:\n  path: D:/projects/shop".into(), "line 3: repo.path", "not an absolute path"),
        ("role: both".into(), "line 2: role", "lab_mode_acknowledgement"),
        (allowing("submit_report"), "line 8: safety.auto_execute.allowlist[1]", "never calls submit_report"),
        (allowing("close"), "line 8: safety.auto_execute.allowlist[1]", "for the codex role"),
        (WORKER.replace("role: claude\n", ""), "line 4: safety.auto_execute.enabled", "needs a role"),
        (REVIEWER.to_owned() + &script("claude", ""), "line 8: triggers.claude", "never run"),
        (
            format!("{WORKER}triggers:\n  claude:\n    agent: cluade"),
            "line 9: triggers.claude.agent",
            "no agent named",
        ),
        (
            format!("{WORKER}triggers:\n  claude:\n    command: sh -c x"),
            "line 9: triggers.claude.command",
            "`args`",
        ),
        (
            format!("{WORKER}triggers:\n  claude:\n    agent: gemini"),
            "line 9: triggers.claude.agent",
            "not installed",
        ),
        ("repo:\n  id: \"a\u{a0}b\"\nrole: boss".into(), "line 4: role", "correct the file"),
        ("watch:\n\tpoll_interval_sec: 5".into(), "line 3", "indent with spaces"),
        ("triggers:\n  codex:\n    model: large".into(), "line 3: triggers.codex", "a command or an agent"),
    ];

    for (yaml, place, words) in faults {
        side.write(".agent/watch.yaml", format!("schema_version: 1\n{yaml}\n"));
        side.watch(["validate"]).exits(2).notes(place).notes(words);
    }
    side.watch(["status"]).succeeds();
}

#[test]
fn a_config_that_git_tracks_may_only_notify() {
    let world = World::new();
    let (side, _) = two_sides(&world);
    let (tracked, link) = (side.path.join("shared.yaml"), world.path("link.yaml"));
    side.write("shared.yaml", "schema_version: 1\n");
    side.git(["add", "shared.yaml"]);
    symlink(&tracked, &link).unwrap();
    let validate = |file| side.command(["watch", "validate", "--config"]).arg(file).run();
    validate(&tracked).succeeds();

    for yaml in [WORKER, "repo:\n  mcp:\n    command: x\n", "triggers:\n  codex:\n    agent: codex\n"] {
        side.write("shared.yaml", format!("schema_version: 1\n{yaml}"));
        validate(&tracked).exits(2).notes("git tracks this file");
        validate(&link).exits(2).notes("git tracks this file");
    }
    // Nor may the other side choose among this side's own files.
    side.configure_watcher(WORKER);
    fs::rename(side.path.join(".agent/watch.yaml"), world.path("own.yaml")).unwrap();
    symlink(world.path("own.yaml"), side.path.join(".agent/watch.yaml")).unwrap();
    side.watch(["validate"]).succeeds();
    side.git(["add", "--force", ".agent/watch.yaml"]);
    side.watch(["start"]).exits(2).notes("git tracks this file");
}

#[test]
fn outside_a_collab_repository_it_says_how_to_begin() {
    World::new().supervise(["--watch"]).exits(2).notes("supervise collab init");
}
