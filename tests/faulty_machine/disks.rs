use std::{fs, path::PathBuf};

use serde_json::json;

use crate::support::*;

struct Disk<'a>(&'a World, PathBuf);

impl<'a> Disk<'a> {
    fn at(world: &'a World, path: PathBuf) -> Self {
        fs::create_dir_all(&path).unwrap();
        let disk = Self(world, path);
        disk.mount(&["-t", "tmpfs", "-o", "size=2m,mode=700", "tmpfs"]);
        disk
    }

    fn mount(&self, options: &[&str]) {
        self.0.program("/bin/mount", options).arg(&self.1).run().succeeds();
    }

    fn fill(&self) {
        fs::write(self.1.join("filler"), vec![1; 4 << 20]).unwrap_err();
    }

    fn clear(&self) {
        fs::remove_file(self.1.join("filler")).unwrap();
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        self.0.program("/bin/umount", ["--lazy"]).arg(&self.1).run();
    }
}

#[test]
fn a_full_state_disk_stops_only_the_turn_that_needs_room_and_loses_nothing() {
    let world = World::new();
    let disk = Disk::at(&world, world.state());
    let (early, late) = (world.gate(), world.gate());
    let edits = || Script::claude().edits("note", "new").says("ready");
    let claude = world.install("claude", edits().waits_at(&early).says(&"much ".repeat(10_000)).hangs());
    let wordy = world.start(["say a lot"]);
    wordy.wait_for_output("ready");
    claude.rescript(edits().waits_at(&late).answers("Done."));
    let quiet = world.start_with(world.command(["be quiet"]).cwd(world.directory("elsewhere")));
    quiet.wait_for_output("ready");
    let mut mcp = world.mcp();
    let mut shell = Session::spawn(&mut mcp, "exec sh");

    disk.fill();
    early.open();

    wordy.wait().exits(1).notes("No space left").notes("could not be saved");
    world.supervise(["mock", "--new", "say more"]).exits(1).notes("free some disk space");
    shell.sends("seq 50000").waits_for("^50000$");
    assert_eq!(quiet.status(), "running");

    disk.clear();
    let record = world.state().join(format!("tasks/{}.json", wordy.id()));
    eventually("its end is saved", || fs::read_to_string(&record).unwrap().contains(r#""status":"failed""#));
    late.open();
    quiet.wait().succeeds();
    world.supervise(["daemon", "stop"]).succeeds();
    assert_eq!([wordy.status(), quiet.status()], ["failed", "done"]);
    world.supervise(["undo", wordy.id()]).succeeds();
    assert!(!world.project().join("note").exists());
}

#[test]
fn with_no_room_or_no_right_to_write_the_past_can_be_read_and_nothing_starts() {
    let world = World::new();
    let disk = Disk::at(&world, world.state());
    world.supervise(["mock", "say hello"]).succeeds();
    let daemon = world.daemon();
    world.supervise(["daemon", "stop"]).succeeds();
    daemon.wait_for_exit();
    let check = |cause: &str| {
        world.supervise(["tasks"]).succeeds().shows("say hello");
        world.supervise(["logs"]).succeeds().shows("hello");
        world.supervise(["mock", "write note new"]).exits(1).notes(cause);
        world.mcp().is_refused("agent_run_task", json!({"agent": "mock", "prompt": "write note new"}), cause);
        assert!(!world.project().join("note").exists());
    };

    disk.mount(&["-o", "remount,ro"]);
    check("Read-only file system");
    disk.mount(&["-o", "remount,rw"]);
    disk.fill();
    check("No space left");

    disk.clear();
    world.supervise(["mock", "write note new"]).succeeds();
}

#[test]
fn an_undo_that_finds_no_room_leaves_each_file_whole_and_can_be_repeated() {
    let world = World::new();
    let disk = Disk::at(&world, world.project());
    let (note, original) = (world.project().join("note"), "mine ".repeat(50_000));
    fs::write(&note, &original).unwrap();
    world.supervise(["mock", "write note new"]).succeeds();
    disk.fill();

    world.supervise(["undo"]).exits(1).notes("No space left");
    assert_eq!(fs::read_to_string(&note).unwrap(), "new\n");

    disk.clear();
    world.supervise(["undo"]).succeeds();
    assert!(fs::read_to_string(&note).unwrap() == original);
}
