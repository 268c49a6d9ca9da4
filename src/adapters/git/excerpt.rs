//! The directories of a tree that lead to some paths. Unlike an index of the whole tree, they cost no
//! more to read and rewrite in a large repository than in a small one.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use super::{
    Git,
    paths::{self, Paths},
    trees::{Entry, Index},
};
use crate::{
    adapters::{platform, repository::Repository, snapshots::in_background},
    domain::{
        error::{Doing, Error, Result},
        os_bytes::slashed,
    },
};

const ATTRIBUTES: &str = ".gitattributes";
const MOST_SINGLE_SYNCS: usize = 100;

/// What each path is to hold. `None` removes a file.
pub type Edits = BTreeMap<PathBuf, Option<Entry>>;

pub struct Excerpt<'a> {
    git: &'a Git,
    paths: &'a Paths,
    /// The top has the empty path.
    directories: BTreeMap<&'a Path, Directory>,
}

#[derive(Default)]
pub(crate) struct Directory {
    id: String,
    entries: BTreeMap<Vec<u8>, Entry>,
}

impl<'a> Excerpt<'a> {
    pub async fn read(git: &'a Git, tree: &str, paths: &'a Paths) -> Result<Self> {
        let above = paths.iter().flat_map(|path| paths::parents(path)).chain([Path::new("")]);
        // With a slash at its end, a name finds only a directory.
        let question = |path: &Path| {
            let slash: &[u8] = if path.as_os_str().is_empty() { b"" } else { b"/" };
            [tree.as_bytes(), b":", &slashed(path), slash].concat()
        };
        let questions: BTreeMap<_, _> = above.map(|path| (path, question(path))).collect();
        let asked: Vec<u8> = questions.values().flat_map(|name| name.iter().chain(b"\0")).copied().collect();
        let answers = git.call(["cat-file", "--batch", "--buffer", "-z"]).stdin(asked).bytes().await?;
        let unreadable = || Error::refused(format!("git cannot read all of {tree}"), "run `git fsck`");
        let (mut excerpt, mut rest) = (Self { git, paths, directories: BTreeMap::new() }, &answers[..]);
        for (path, question) in questions {
            match rest.strip_prefix(&*question).and_then(|rest| rest.strip_prefix(b" missing\n")) {
                // One that was taken for empty would lose its files when it is written.
                Some(_) if path.parent().is_none() || excerpt.entry(path).is_some_and(Entry::is_tree) => {
                    return Err(unreadable());
                }
                Some(after) => rest = after,
                None => {
                    drop(excerpt.directories.insert(path, Directory::take(&mut rest).ok_or_else(unreadable)?))
                }
            }
        }
        Ok(excerpt)
    }

    fn entry(&self, path: &Path) -> Option<&Entry> {
        self.directories.get(path.parent()?)?.entries.get(path.file_name()?.as_encoded_bytes())
    }

    fn file(&self, path: &Path) -> Option<&Entry> {
        self.entry(path).filter(|entry| !entry.is_tree())
    }

    /// It has the paths and their attributes, so git treats them as it would in the whole tree.
    pub async fn index(&self, file: PathBuf) -> Result<Index<'a>> {
        let attributes: Vec<_> =
            self.directories.keys().map(|directory| directory.join(ATTRIBUTES)).collect();
        let entries =
            self.paths.iter().chain(&attributes).filter_map(|path| Some((&**path, self.file(path)?)));
        let index = Index::empty(self.git, file);
        index.set(entries.collect()).await.map(|()| index)
    }

    /// What the checkout has now at some of the paths.
    pub async fn on_disk(&self, index_file: PathBuf, paths: &Paths) -> Result<Edits> {
        if paths.is_empty() {
            return Ok(Edits::new());
        }
        // A fresh index has no marks, such as assume-unchanged, that would hide an edit.
        let index = self.index(index_file).await?;
        index.take(paths).await?;
        let mut found = index.entries().await?;
        Ok(paths.iter().map(|path| (path.clone(), found.remove(path))).collect())
    }

    /// The whole tree, with these edits to the paths. A file and a directory replace each other.
    /// Each tree that this writes is added to `written`.
    pub async fn write(mut self, mut edits: Edits, written: &mut Vec<String>) -> Result<String> {
        let top = Path::new("");
        edits.retain(|path, entry| self.file(path) != entry.as_ref());
        // A directory's id is known only once all below it are written.
        while let Some(depth) = edits.keys().map(|path| path.iter().count()).max().filter(|&depth| depth > 0)
        {
            let mut level = BTreeMap::<PathBuf, Directory>::new();
            for (path, entry) in edits.extract_if(.., |path, _| path.iter().count() == depth) {
                let (parent, name) = (path.parent().unwrap_or(top), path.file_name().unwrap_or_default());
                let old = || self.directories.remove(parent).unwrap_or_default();
                let Directory { entries, .. } = level.entry(parent.into()).or_insert_with(old);
                match entry {
                    Some(entry) => entries.insert(name.as_encoded_bytes().into(), entry),
                    None => entries.remove(name.as_encoded_bytes()),
                };
            }
            let listings: Vec<u8> = level.values().flat_map(Directory::listing).collect();
            let ids = self.git.call(["mktree", "--batch", "--missing", "-z"]).stdin(listings).text().await?;
            for ((path, directory), id) in level.into_iter().zip(ids.lines()) {
                written.push(id.into());
                if path == top {
                    return Ok(id.into());
                }
                let place = edits.entry(path).or_default();
                *place = place.take().or((!directory.entries.is_empty()).then(|| Entry::tree(id)));
            }
        }
        Ok(self.directories.remove(top).unwrap_or_default().id)
    }
}

impl Directory {
    /// Takes `ID tree SIZE`, a newline, the object and another newline off the output of `cat-file`.
    pub(crate) fn take(output: &mut &[u8]) -> Option<Self> {
        let (id, size) = str::from_utf8(take_until(output, b'\n')?).ok()?.split_once(" tree ")?;
        let (mut object, mut entries) = (output.split_off(..size.parse().ok()?)?, BTreeMap::new());
        take_until(output, b'\n')?;
        while !object.is_empty() {
            let mode = format!("{:0>6}", str::from_utf8(take_until(&mut object, b' ')?).ok()?);
            let (name, hash) = (take_until(&mut object, 0)?, object.split_off(..id.len() / 2)?);
            let digits = hash.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
            let id = digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect();
            entries.insert(name.into(), Entry { mode, id });
        }
        Some(Self { id: id.into(), entries })
    }

    /// For `mktree`, which takes an empty field for a directory's end.
    pub(crate) fn listing(&self) -> Vec<u8> {
        let field = |(name, entry): (&Vec<u8>, &Entry)| {
            [format!("{} {} {}\t", entry.mode, entry.kind(), entry.id).as_bytes(), name, b"\0"].concat()
        };
        self.entries.iter().flat_map(field).chain([0]).collect()
    }
}

fn take_until<'a>(bytes: &mut &'a [u8], end: u8) -> Option<&'a [u8]> {
    let taken = bytes.split_off(..=memchr::memchr(end, bytes)?)?;
    taken.strip_suffix(&[end])
}

/// The tree of HEAD, with these paths as the checkout has them now.
pub async fn as_it_stands(git: &Git, scratch: &Path, paths: &Paths) -> Result<String> {
    let excerpt = Excerpt::read(git, "HEAD", paths).await?;
    let edits = excerpt.on_disk(scratch.join("home-index"), paths).await?;
    let mut written = Vec::new();
    let tree = excerpt.write(edits, &mut written).await?;
    let objects = Repository::of(git.directory()).common_directory().join("objects");
    in_background(move || sync_loose(&objects, &written).doing("sync", &objects)).await.map(|()| tree)
}

/// `mktree` ignores `core.fsync`, and these trees are the way back from a merge.
fn sync_loose(objects: &Path, ids: &[String]) -> io::Result<()> {
    let files =
        ids.iter().filter_map(|id| id.split_at_checked(2)).map(|(fan, rest)| objects.join(fan).join(rest));
    // The others were in a pack already.
    platform::sync_many(objects, files.filter(|file| file.exists()), MOST_SINGLE_SYNCS)
}
