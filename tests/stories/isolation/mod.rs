//! Tasks in worktrees of their own, and bringing their work home.

mod discarding;
mod merging;
mod starting;

use std::{
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use serde_json::json;

use crate::support::*;

const POEM: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

/// Its project is a repository with one commit.
fn repository() -> World {
    let mut world = World::new();
    world.set_env("GIT_CONFIG_NOSYSTEM", "1");
    write(
        &world.home(),
        ".gitconfig",
        "[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n",
    );
    let home = world.project();
    git(&world, &home, "init");
    for (name, text) in
        [("poem", POEM), ("other", "other\n"), ("src/lib", "lib\n"), (".gitignore", ".env\n*.log\n")]
    {
        write(&home, name, text);
    }
    commit(&world, &home);
    world
}

#[track_caller]
fn git(world: &World, directory: &Path, command: &str) -> String {
    // `git submodule` is a script, and needs the usual tools.
    let git = world.program(world.path("bin/git"), command.split(' ')).env("PATH", "/usr/bin:/bin");
    git.cwd(directory).run().succeeds().stdout
}

#[track_caller]
fn commit(world: &World, directory: &Path) {
    git(world, directory, "add -A");
    git(world, directory, "commit -m work");
}

fn status(world: &World) -> String {
    git(world, &world.project(), "status --porcelain")
}

fn write(directory: &Path, name: impl AsRef<Path>, text: &str) {
    let path = directory.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[track_caller]
fn read(directory: &Path, name: impl AsRef<Path>) -> String {
    fs::read_to_string(directory.join(name)).unwrap()
}

#[track_caller]
fn replace(directory: &Path, name: &str, old: &str, new: &str) {
    write(directory, name, &read(directory, name).replace(old, new));
}

fn set_mode(path: PathBuf, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// A finished task, and its worktree.
#[track_caller]
fn isolate<'a>(world: &'a World, script: &str) -> (Task<'a>, PathBuf) {
    let record = world.supervise(["mock", "--isolate", "--json", script]).succeeds().json();
    (world.task(text(&record["task_id"])), text(&record["worktree"]).into())
}

#[track_caller]
fn assert_no_worktree(world: &World) {
    assert_eq!(git(world, &world.project(), "worktree list").lines().count(), 1);
    assert_lacks(git(world, &world.project(), "for-each-ref"), "supervise");
    assert_eq!(fs::read_dir(world.state().join("worktrees")).map_or(0, Iterator::count), 0);
}

#[track_caller]
fn take_back(world: &World, merged: &serde_json::Value) {
    world.program("/bin/sh", ["-c", text(&merged["way_back"])]).run().succeeds();
}
