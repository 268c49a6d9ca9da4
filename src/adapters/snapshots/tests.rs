//! Random trees, turns and later edits, on a real file system.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use proptest::prelude::*;

use super::{Coverage, Store, undo::Wish};
use crate::{
    adapters::store::StateDir,
    domain::{
        changes::{evidence::Evidence, history::Direction, report::Undone},
        error::Result,
        task::Task,
    },
};

#[derive(Debug, Clone)]
enum Act {
    Write,
    ChangeLine(usize),
    Remove,
    MakeDirectory,
    /// To a directory outside, which must never be written to.
    Link,
    SetMode(u32),
}

type Edit = (PathBuf, Act);
/// Each path's mode and contents, read without the code under test.
type Tree = BTreeMap<PathBuf, (u32, String)>;

fn edits(most: usize) -> impl Strategy<Value = Vec<Edit>> {
    let path = prop::collection::vec(prop::sample::select(&["a", "a b", "b"][..]), 1..3);
    let act = prop_oneof![
        3 => Just(Act::Write),
        6 => (0..12usize).prop_map(Act::ChangeLine),
        2 => Just(Act::Remove),
        1 => Just(Act::MakeDirectory),
        1 => Just(Act::Link),
        1 => prop::sample::select(&[0o700, 0o750][..]).prop_map(Act::SetMode),
    ];
    prop::collection::vec((path.prop_map(PathBuf::from_iter), act), 1..most)
}

struct Scene {
    scratch: tempfile::TempDir,
    store: Store,
    task: Task,
    /// Makes every line that is written unique.
    lines: usize,
}

impl Scene {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let (state, cwd) = (StateDir::at(scratch.path().join("state")), scratch.path().join("work"));
        state.create().unwrap();
        fs::create_dir(&cwd).unwrap();
        fs::create_dir(scratch.path().join("outside")).unwrap();
        let store = Store::open(&state, Coverage::new(&Default::default(), &Default::default())).unwrap();
        Self { scratch, store, task: Task { cwd, ..Task::default() }, lines: 0 }
    }

    fn line(&mut self) -> String {
        self.lines += 1;
        format!("line {:04}\n", self.lines)
    }

    fn edit(&mut self, edits: &[Edit]) {
        let clear = |path: &Path| drop(fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)));
        for (name, act) in edits {
            let path = self.task.cwd.join(name);
            let parent = path.parent().unwrap();
            if !parent.symlink_metadata().is_ok_and(|parent| parent.is_dir()) {
                clear(parent);
                fs::create_dir(parent).unwrap();
            }
            let kind = path.symlink_metadata().map(|found| found.file_type()).ok();
            match *act {
                Act::ChangeLine(at) if kind.is_some_and(|kind| kind.is_file()) => {
                    let text = fs::read_to_string(&path).unwrap();
                    fs::write(&path, text.replace(text.split_inclusive('\n').nth(at).unwrap(), &self.line()))
                        .unwrap();
                }
                Act::SetMode(mode) if kind.is_some_and(|kind| !kind.is_symlink()) => {
                    fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap()
                }
                _ => {
                    clear(&path);
                    match act {
                        Act::Remove => {}
                        Act::MakeDirectory => fs::create_dir(&path).unwrap(),
                        Act::Link => symlink(self.scratch.path().join("outside"), &path).unwrap(),
                        _ => fs::write(&path, (0..12).map(|_| self.line()).collect::<String>()).unwrap(),
                    }
                }
            }
        }
    }

    fn turn(&mut self, edits: &[Edit]) {
        self.task.turns += 1;
        self.store.open_turn(&self.task, &|_, _| true).unwrap();
        self.edit(edits);
        self.store.close_turn(&self.task, &Evidence::default(), true).unwrap();
    }

    fn go(&self, direction: Direction, force: bool) -> Result<Undone> {
        let done = self.store.undo(&self.task, &Wish { direction, paths: Vec::new(), force, dry_run: false });
        assert_eq!(self.scratch.path().join("outside").read_dir().unwrap().count(), 0);
        done
    }

    fn tree(&self) -> Tree {
        let (mut tree, mut unread) = (Tree::new(), vec![self.task.cwd.clone()]);
        while let Some(directory) = unread.pop() {
            for entry in directory.read_dir().unwrap().map(std::io::Result::unwrap) {
                let (path, metadata) = (entry.path(), entry.metadata().unwrap());
                let text =
                    if metadata.is_file() { fs::read_to_string(&path).unwrap() } else { String::new() };
                unread.extend(metadata.is_dir().then(|| path.clone()));
                tree.insert(path, (metadata.permissions().mode(), text));
            }
        }
        tree
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn undo_and_redo_restore_every_turn_exactly(start in edits(8), turns in prop::collection::vec(edits(5), 1..4)) {
        let mut scene = Scene::new();
        scene.edit(&start);
        let mut trees = vec![scene.tree()];
        for turn in &turns {
            scene.turn(turn);
            trees.push(scene.tree());
        }
        trees.dedup();
        for tree in trees.iter().rev().skip(1) {
            scene.go(Direction::Undo, false).unwrap();
            prop_assert_eq!(&scene.tree(), tree);
        }
        prop_assert!(scene.go(Direction::Undo, false).is_err());
        for tree in &trees[1..] {
            scene.go(Direction::Redo, false).unwrap();
            prop_assert_eq!(&scene.tree(), tree);
        }
    }

    #[test]
    fn no_later_edit_is_ever_lost(start in edits(10), turn in edits(4), later in edits(3)) {
        let mut scene = Scene::new();
        scene.edit(&start);
        scene.turn(&turn);
        let after_turn = scene.tree();
        scene.edit(&later);
        let edited = scene.tree();
        if scene.go(Direction::Undo, false).is_ok() {
            let undone = scene.tree();
            for (path, (mode, text)) in edited.iter().filter(|(path, now)| after_turn.get(*path) != Some(now)) {
                let (old_mode, old_text) = after_turn.get(path).cloned().unwrap_or_default();
                let is_directory = is_of_directory(*mode);
                let Some((new_mode, new_text)) = undone.get(path) else {
                    prop_assert!(is_directory && is_of_directory(old_mode), "{path:?} is gone");
                    continue;
                };
                prop_assert!(old_mode == *mode || new_mode == mode || is_directory, "the mode of {path:?}");
                prop_assert!(text.lines().all(|line| old_text.contains(line) || new_text.contains(line)));
            }
            for (path, (_, text)) in after_turn.iter().filter(|(path, _)| !edited.contains_key(*path)) {
                prop_assert!(text.is_empty() || !undone.contains_key(path), "{path:?} is back");
            }
        } else {
            prop_assert_eq!(&scene.tree(), &edited);
            if scene.go(Direction::Undo, true).is_err() {
                prop_assert_eq!(&scene.tree(), &edited);
                return Ok(());
            }
        }
        scene.go(Direction::Redo, false).unwrap();
        prop_assert_eq!(&scene.tree(), &edited);
    }
}

fn is_of_directory(mode: u32) -> bool {
    rustix::fs::FileType::from_raw_mode(mode as _).is_dir()
}
