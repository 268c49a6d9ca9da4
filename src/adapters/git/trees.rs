//! Turning files into trees and commits, without touching anybody's index.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

use super::{
    locate,
    paths::{self, Paths},
};
use crate::{
    adapters::git::{self, Call, Git},
    domain::{
        error::{Doing, Result},
        os_bytes::slashed,
    },
};

const PLAIN: &str = "100644";
const TREE: &str = "040000";
const SUBMODULE: &str = "160000";
const ABSENT: &str = "000000";

pub struct Index<'a> {
    git: &'a Git,
    /// `None` for the checkout's own.
    file: Option<PathBuf>,
}

impl<'a> Index<'a> {
    pub fn own(git: &'a Git) -> Self {
        Self { git, file: None }
    }

    /// The caller has `file` to itself, so whatever is there was left by a run that was killed.
    pub fn empty(git: &'a Git, file: PathBuf) -> Self {
        let _ = (fs::remove_file(&file), fs::remove_file(file.with_added_extension("lock")));
        Self { git, file: Some(file) }
    }

    /// A copy of the checkout's, which knows the files that have not changed.
    pub async fn copied(git: &'a Git, file: PathBuf) -> Result<Self> {
        let real = locate(git, &["--git-path", "index"]).await?;
        // By its time, git tells which entries are too fresh to trust.
        let copy = || {
            let written = real.metadata()?.modified()?;
            fs::copy(&real, &file)?;
            File::options().write(true).open(&file)?.set_modified(written)
        };
        copy().doing("copy", &real)?;
        Ok(Self { git, file: Some(file) })
    }

    pub fn call(&self, arguments: &[&str]) -> Call<'a> {
        let call = self.git.call(arguments);
        let Some(file) = &self.file else { return call };
        // The checksum is much of the time that a large index takes to write, and this one is not kept.
        call.env("GIT_INDEX_FILE", file).env("GIT_CONFIG_PARAMETERS", "'index.skipHash=true'")
    }

    /// Makes these entries what the checkout has now, ignored or not.
    pub async fn take(&self, wanted: &Paths) -> Result<()> {
        let is_file = |path: &&PathBuf| {
            paths::look(self.git.directory(), path).is_some_and(|found| found.is_file() || found.is_symlink())
        };
        let (present, absent): (Vec<_>, Vec<_>) = wanted.iter().partition(is_file);
        for (how, paths) in [("--force-remove", absent), ("--add", present)] {
            if !paths.is_empty() {
                let update = self.call(&["update-index", how, "--replace", "-z", "--stdin"]);
                update.stdin(paths::encode(paths)).bytes().await?;
            }
        }
        Ok(())
    }

    /// Drops the marks that tell git not to look at a file. What a sparse checkout lacks keeps its mark.
    /// Returns the submodules, which the same listing shows.
    pub async fn unmark(&self) -> Result<Paths> {
        let entries = self.call(&["ls-files", "-v", "--stage", "-z"]).bytes().await?;
        let (mut assumed, mut skipped, mut submodules) = (Paths::new(), Paths::new(), Paths::new());
        for (header, name) in git::fields(&entries).filter_map(header_and_name) {
            let [tag, b' ', mode @ ..] = header else { continue };
            if tag.is_ascii_lowercase() {
                assumed.insert(paths::path(name));
            }
            if matches!(tag, b'S' | b's') && paths::look(self.git.directory(), &paths::path(name)).is_some() {
                skipped.insert(paths::path(name));
            }
            if mode.starts_with(SUBMODULE.as_bytes()) {
                submodules.insert(paths::path(name));
            }
        }
        for (how, paths) in [("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)] {
            if !paths.is_empty() {
                self.call(&["update-index", how, "-z", "--stdin"])
                    .stdin(paths::encode(&paths))
                    .bytes()
                    .await?;
            }
        }
        Ok(submodules)
    }

    pub async fn set(&self, entries: Vec<(&Path, &Entry)>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let field = |(path, Entry { mode, id }): (&Path, &Entry)| {
            [format!("{mode} {id}\t").as_bytes(), &slashed(path), b"\0"].concat()
        };
        let fields: Vec<u8> = entries.into_iter().flat_map(field).collect();
        self.call(&["update-index", "-z", "--index-info"]).stdin(fields).bytes().await.map(drop)
    }

    /// Takes these changes back.
    pub async fn revert(&self, changes: &[Change]) -> Result<()> {
        self.set(changes.iter().map(|change| (&*change.path, &change.old)).collect()).await
    }

    pub async fn tree(&self) -> Result<String> {
        self.call(&["write-tree"]).text().await
    }

    pub async fn entries(&self) -> Result<BTreeMap<PathBuf, Entry>> {
        let listed = self.call(&["ls-files", "--stage", "-z"]).bytes().await?;
        let entry = |line: &[u8]| {
            let (header, name) = header_and_name(line)?;
            let mut words = str::from_utf8(header).ok()?.split(' ').map(String::from);
            Some((paths::path(name), Entry { mode: words.next()?, id: words.next()? }))
        };
        Ok(git::fields(&listed).filter_map(entry).collect())
    }
}

fn header_and_name(line: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\t', line).map(|tab| (&line[..tab], &line[tab + 1..]))
}

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub(super) mode: String,
    pub(super) id: String,
}

impl Entry {
    /// Stores a plain file.
    pub async fn of_text(git: &Git, text: String) -> Result<Self> {
        let id = git.call(["hash-object", "-w", "--stdin"]).stdin(text).text().await?;
        Ok(Self { mode: PLAIN.into(), id })
    }

    pub(super) fn tree(id: &str) -> Self {
        Self { mode: TREE.into(), id: id.into() }
    }

    pub(super) fn is_tree(&self) -> bool {
        self.mode == TREE
    }

    pub(super) fn kind(&self) -> &str {
        match &*self.mode {
            TREE => "tree",
            SUBMODULE => "commit",
            _ => "blob",
        }
    }
}

#[derive(Clone)]
pub struct Change {
    pub path: PathBuf,
    old: Entry,
    new: Entry,
}

impl Change {
    pub fn adds(&self) -> bool {
        self.old.mode == ABSENT
    }

    pub fn deletes(&self) -> bool {
        self.new.mode == ABSENT
    }

    pub fn old_entry(&self) -> Option<&Entry> {
        (!self.adds()).then_some(&self.old)
    }

    pub fn new_entry(&self) -> Option<&Entry> {
        (!self.deletes()).then_some(&self.new)
    }

    pub fn is_of_submodule(&self) -> bool {
        self.old.mode == SUBMODULE || self.new.mode == SUBMODULE
    }
}

pub async fn changes(git: &Git, old: &str, new: &str) -> Result<Vec<Change>> {
    let options = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new, "--"];
    let output = git.call(options).bytes().await?;
    let fields: Vec<_> = git::fields(&output).collect();
    let change = |&[header, path]: &[&[u8]; 2]| {
        let mut words = str::from_utf8(header).ok()?.strip_prefix(':')?.split(' ').map(String::from);
        let (old_mode, new_mode) = (words.next()?, words.next()?);
        let (old, new) =
            (Entry { mode: old_mode, id: words.next()? }, Entry { mode: new_mode, id: words.next()? });
        Some(Change { path: paths::path(path), old, new })
    };
    Ok(fields.as_chunks().0.iter().filter_map(change).collect())
}

pub fn paths_of(changes: &[Change]) -> Paths {
    changes.iter().map(|change| change.path.clone()).collect()
}

/// A commit for our own books, which needs no identity and is on no branch.
pub async fn commit(git: &Git, tree: &str, parents: &[&str], message: &str) -> Result<String> {
    let mut call = git.call(["commit-tree", "--no-gpg-sign", "-m", message, tree]);
    for parent in parents {
        call = call.arg("-p").arg(parent);
    }
    for role in ["AUTHOR", "COMMITTER"] {
        call = call.env(&format!("GIT_{role}_NAME"), "supervise");
        call = call.env(&format!("GIT_{role}_EMAIL"), "supervise@localhost");
    }
    call.text().await
}
