use crate::support::*;

/// As in `docs/runners.md`, less the agents' own directories.
const SANDBOX: &str = r#"[runners.sandbox]
command = ["/usr/bin/bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid",
           "--cap-drop", "ALL", "--bind", "{{cwd}}", "{{cwd}}", "--"]"#;

#[test]
fn the_agent_its_check_and_its_children_write_only_in_the_tasks_directory() {
    let world = World::new();
    world.configure(SANDBOX);
    let steps = "write inside.txt x; run echo x >$HOME/by-agent; \
                 run supervise mock --access full 'run echo x >$HOME/by-child'";
    let check = "! echo x >$HOME/by-check";

    world.supervise(["mock", "--runner", "sandbox", "--access", "full", "--verify", check, steps]).succeeds();

    assert!(world.project().join("inside.txt").exists());
    assert_has(world.latest().transcript(), "by-child: Read-only file system");
    assert!(["by-agent", "by-check", "by-child"].iter().all(|name| !world.home().join(name).exists()));
    assert_eq!(world.survivors(), []);
}
