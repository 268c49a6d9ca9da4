//! Reading and changing a directory's entries. Each path is walked a step at a time, so none leads
//! through a symlink.

use std::{
    ffi::OsStr,
    fs,
    io::{self, ErrorKind},
    path::Path,
};

use super::objects::Objects;
use crate::{
    adapters::platform::{self, Directory, Kind},
    domain::{
        changes::{
            plan::Present,
            tree::{Change, Gap, Name, Node},
        },
        error::{Doing, Result},
    },
};

/// A file is written under this name, then renamed.
const DRAFT: &str = ".supervise-undo.tmp";

pub struct Checkout<'a> {
    pub root: &'a Path,
    pub objects: &'a Objects,
    pub file_bytes: u64,
}

impl Checkout<'_> {
    fn locate<'n>(&self, name: &'n Name) -> io::Result<(Directory, &'n OsStr)> {
        let mut parts = name.path().iter();
        let last = parts.next_back().ok_or(ErrorKind::InvalidInput)?;
        Ok((parts.try_fold(Directory::open(self.root)?, |parent, part| parent.enter(part))?, last))
    }

    /// Makes the edits that have not been made yet, so it is safe to repeat. Returns the names that
    /// someone has changed since the edits were planned, which are left as they are.
    pub fn apply(&self, edits: &[Change]) -> Result<Vec<Name>> {
        let (mut due, mut overtaken) = (Vec::new(), Vec::new());
        for edit in edits {
            let now = self.node(&edit.name)?;
            let is_directory = |node: &Option<Node>| node.as_ref().is_some_and(Node::is_directory);
            let is_ours = is_directory(&now) && edit.nodes().any(Node::is_directory);
            if is_ours || now == edit.from || (now.is_none() && edit.swaps_kind()) {
                if let Some(Node::Directory { mode }) = now {
                    self.change(edit, |parent, last| parent.enter(last)?.set_mode(mode | 0o700))?;
                }
                due.push((edit, now));
            } else if now != edit.to {
                overtaken.push(edit.name.clone());
            }
        }
        for (edit, now) in due.iter().rev().filter(|(edit, _)| edit.to.is_none() || edit.swaps_kind()) {
            let Some(now) = now
                .as_ref()
                .filter(|now| edit.to.as_ref().is_none_or(|to| to.is_directory() != now.is_directory()))
            else {
                continue;
            };
            self.change(edit, |parent, last| match parent.remove(last, now.is_directory()) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty && edit.to.is_none() => Ok(()),
                removed => removed,
            })?;
        }
        for (edit, _) in &due {
            edit.to
                .iter()
                .try_for_each(|node| self.change(edit, |parent, last| self.create(parent, last, node)))?;
        }
        for (edit, _) in due.iter().rev() {
            if let Some(Node::Directory { mode }) = edit.to {
                self.change(edit, |parent, last| parent.enter(last)?.set_mode(mode))?;
            }
        }
        Ok(overtaken)
    }

    /// Removes what a write that was killed may have left.
    pub fn remove_drafts(&self, edits: &[Change]) {
        for (parent, _) in edits.iter().filter_map(|edit| self.locate(&edit.name).ok()) {
            let _ = parent.remove(DRAFT.as_ref(), false);
        }
    }

    fn change(&self, edit: &Change, act: impl FnOnce(&Directory, &OsStr) -> io::Result<()>) -> Result<()> {
        self.locate(&edit.name)
            .and_then(|(parent, last)| act(&parent, last))
            .doing("restore", &self.root.join(edit.name.path()))
    }

    fn create(&self, parent: &Directory, last: &OsStr, node: &Node) -> io::Result<()> {
        let drafted = match node {
            Node::Directory { .. } => {
                return match parent.create_directory(last) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
                    made => made,
                };
            }
            Node::Uncovered(_) => return Ok(()),
            Node::Link(target) => parent.create_link(DRAFT.as_ref(), target),
            Node::File { blob, mode } => {
                let draft = parent.create_file(DRAFT.as_ref(), last)?;
                self.objects.copy_to(*blob, &draft).and_then(|()| platform::set_file_mode(&draft, *mode))
            }
        };
        drafted.and_then(|()| parent.rename(DRAFT.as_ref(), last)).inspect_err(|_| {
            let _ = parent.remove(DRAFT.as_ref(), false);
        })
    }
}

impl Present for Checkout<'_> {
    fn node(&self, name: &Name) -> Result<Option<Node>> {
        let unreadable = Node::Uncovered(Gap::Unreadable);
        let found =
            self.locate(name).and_then(|(parent, last)| parent.stat(last).map(|stat| (parent, last, stat)));
        let (parent, last, stat) = match found {
            Ok(found) => found,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            Err(_) => return Ok(Some(unreadable)),
        };
        let mode = stat.mode;
        Ok(Some(match stat.kind {
            Kind::Directory => Node::Directory { mode },
            Kind::Link => parent.read_link(last).map_or(unreadable, Node::Link),
            Kind::File => {
                let blob = parent
                    .open_file(last)
                    .map_or(Ok(None), |file| self.objects.add(file, self.file_bytes))?;
                blob.map_or(unreadable, |blob| Node::File { blob, mode })
            }
            Kind::Special => Node::Uncovered(Gap::Special),
        }))
    }

    fn children(&self, name: &Name) -> Result<Vec<Name>> {
        let directory = self.root.join(name.path());
        let list = || {
            fs::read_dir(&directory)?
                .map(|child| Ok(name.join(&child?.file_name())))
                .collect::<io::Result<_>>()
        };
        list().doing("list", &directory)
    }
}
