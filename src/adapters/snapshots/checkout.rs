//! Reading and changing a directory's entries. Each path is walked a step at a time, so none leads
//! through a symlink.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::Path,
};

use rustix::{
    fs::{self as at, AtFlags, FileType, Mode, OFlags},
    io::Errno,
};

use super::objects::Objects;
use crate::domain::{
    changes::{
        plan::Present,
        tree::{Change, Gap, Name, Node},
    },
    error::{Doing, Result},
};

/// A file is written under this name, then renamed.
const DRAFT: &str = ".supervise-undo.tmp";
const NO_FOLLOW: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
const DIRECTORY: OFlags = NO_FOLLOW.union(OFlags::DIRECTORY);

pub struct Checkout<'a> {
    pub root: &'a Path,
    pub objects: &'a Objects,
    pub file_bytes: u64,
}

impl Checkout<'_> {
    fn locate<'n>(&self, name: &'n Name) -> rustix::io::Result<(OwnedFd, &'n OsStr)> {
        let mut parts = name.path().iter();
        let last = parts.next_back().ok_or(Errno::INVAL)?;
        let root = at::open(self.root, DIRECTORY, Mode::empty())?;
        Ok((parts.try_fold(root, |parent, part| at::openat(parent, part, DIRECTORY, Mode::empty()))?, last))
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
                    self.change(edit, |parent, last| set_mode(parent, last, mode | 0o700))?;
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
            let flags = if now.is_directory() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
            self.change(edit, |parent, last| match at::unlinkat(parent, last, flags) {
                Err(Errno::NOTEMPTY) if edit.to.is_none() => Ok(()),
                removed => Ok(removed?),
            })?;
        }
        for (edit, _) in &due {
            edit.to
                .iter()
                .try_for_each(|node| self.change(edit, |parent, last| self.create(parent, last, node)))?;
        }
        for (edit, _) in due.iter().rev() {
            if let Some(Node::Directory { mode }) = edit.to {
                self.change(edit, |parent, last| set_mode(parent, last, mode))?;
            }
        }
        Ok(overtaken)
    }

    /// Removes what a write that was killed may have left.
    pub fn remove_drafts(&self, edits: &[Change]) {
        for (parent, _) in edits.iter().filter_map(|edit| self.locate(&edit.name).ok()) {
            let _ = at::unlinkat(parent, DRAFT, AtFlags::empty());
        }
    }

    fn change(&self, edit: &Change, act: impl FnOnce(&OwnedFd, &OsStr) -> io::Result<()>) -> Result<()> {
        let located = self.locate(&edit.name).map_err(io::Error::from);
        located
            .and_then(|(parent, last)| act(&parent, last))
            .doing("restore", &self.root.join(edit.name.path()))
    }

    fn create(&self, parent: &OwnedFd, last: &OsStr, node: &Node) -> io::Result<()> {
        let drafted = match node {
            Node::Directory { .. } => {
                return match at::mkdirat(parent, last, Mode::RWXU) {
                    Err(Errno::EXIST) => Ok(()),
                    made => Ok(made?),
                };
            }
            Node::Uncovered(_) => return Ok(()),
            Node::Link(target) => at::symlinkat(OsStr::from_bytes(target), parent, DRAFT).map_err(Into::into),
            Node::File { blob, mode } => {
                let flags = NO_FOLLOW | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                let draft = File::from(at::openat(parent, DRAFT, flags, Mode::RUSR)?);
                // Only root can give a file away, and only root needs to.
                if let Ok(old) =
                    at::statat(parent, last, AtFlags::SYMLINK_NOFOLLOW).or_else(|_| at::fstat(parent))
                {
                    let _ = std::os::unix::fs::fchown(&draft, Some(old.st_uid), Some(old.st_gid));
                }
                self.objects
                    .copy_to(*blob, &draft)
                    .and_then(|()| Ok(at::fchmod(&draft, Mode::from_raw_mode(*mode))?))
            }
        };
        drafted.and_then(|()| Ok(at::renameat(parent, DRAFT, parent, last)?)).inspect_err(|_| {
            let _ = at::unlinkat(parent, DRAFT, AtFlags::empty());
        })
    }
}

fn set_mode(parent: &OwnedFd, last: &OsStr, mode: u32) -> io::Result<()> {
    Ok(at::fchmod(at::openat(parent, last, DIRECTORY, Mode::empty())?, Mode::from_raw_mode(mode))?)
}

impl Present for Checkout<'_> {
    fn node(&self, name: &Name) -> Result<Option<Node>> {
        let unreadable = Node::Uncovered(Gap::Unreadable);
        let found = self.locate(name).and_then(|(parent, last)| {
            at::statat(&parent, last, AtFlags::SYMLINK_NOFOLLOW).map(|stat| (parent, last, stat))
        });
        let (parent, last, stat) = match found {
            Ok(found) => found,
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
            Err(_) => return Ok(Some(unreadable)),
        };
        let mode = stat.st_mode & 0o7777;
        Ok(Some(match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => Node::Directory { mode },
            FileType::Symlink => {
                at::readlinkat(&parent, last, []).map_or(unreadable, |target| Node::Link(target.into_bytes()))
            }
            FileType::RegularFile => {
                let file = at::openat(&parent, last, NO_FOLLOW | OFlags::NONBLOCK, Mode::empty());
                let blob =
                    file.map_or(Ok(None), |file| self.objects.add(File::from(file), self.file_bytes))?;
                blob.map_or(unreadable, |blob| Node::File { blob, mode })
            }
            _ => Node::Uncovered(Gap::Special),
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
