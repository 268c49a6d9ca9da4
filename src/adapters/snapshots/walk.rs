//! Listing a directory tree, with each entry's stamp. No file is read, but for ignore rules.

use std::{
    cell::LazyCell,
    fs, iter,
    path::Path,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;

use super::{Coverage, objects::bytes_on_disk, tracked::Tracked};
use crate::{
    adapters::{
        platform::{Directory, Kind, Stat},
        repository::Repository,
    },
    domain::changes::tree::{Blob, Entry, Gap, Name, Node, Snapshot},
};

/// An ignored file past this size is taken for a build product.
const IGNORED_FILE_BYTES: u64 = 1 << 20;
/// It bounds the recursion.
const DEEPEST: usize = 100;
const ENTRIES_PER_JOB: usize = 256;

pub struct Walk<'a> {
    pub root: &'a Path,
    pub state: &'a Path,
    pub coverage: &'a Coverage,
    pub most_files: usize,
    /// What this covers stays covered, even if it is ignored now.
    pub earlier: Option<&'a Snapshot>,
    pub files: AtomicUsize,
    pub bytes: AtomicU64,
    /// Matching is a good part of a walk, so it is spared where an earlier walk matched nothing.
    pub known_plain: &'a [Listing],
    pub plain: Mutex<Vec<Listing>>,
}

/// A hash of a directory's names, and of the ignore rules in force there.
pub type Listing = [u8; 16];

/// Entries in order. They are joined once, so that none is copied for each level above it.
type Runs = Vec<Vec<Entry>>;

struct RuleFile {
    rules: Gitignore,
    hash: blake3::Hash,
}

/// The ignore rules in force, nearest first.
#[derive(Clone, Copy)]
struct Rules<'a> {
    own: &'a [RuleFile],
    outer: Option<&'a Rules<'a>>,
    tracked: &'a Tracked<'a>,
}

impl Rules<'_> {
    fn files(&self) -> impl Iterator<Item = &RuleFile> {
        iter::successors(Some(self), |rules| rules.outer).flat_map(|rules| rules.own)
    }

    fn listing(&self, children: &[(Name, Option<Stat>)]) -> Listing {
        let mut bytes: Vec<u8> = self.files().flat_map(|file| *file.hash.as_bytes()).collect();
        for (name, stat) in children {
            bytes.extend_from_slice(name.path().as_os_str().as_encoded_bytes());
            bytes.extend([0, u8::from(is_directory(stat))]);
        }
        let mut listing = Listing::default();
        blake3::Hasher::new().update(&bytes).finalize_xof().fill(&mut listing);
        listing
    }

    fn ignore(&self, path: &Path, is_directory: bool) -> bool {
        let all = self.files().map(|file| &file.rules);
        let verdict = all.map(|rules| rules.matched(path, is_directory)).find(|verdict| !verdict.is_none());
        verdict.is_some_and(|verdict| verdict.is_ignore())
    }
}

fn rules_in(file: &Path, base: &Path) -> Option<RuleFile> {
    // Reading a pipe of that name would never end.
    let mut builder = file.is_file().then(|| GitignoreBuilder::new(base))?;
    let hash = blake3::Hasher::new()
        .update(base.as_os_str().as_encoded_bytes())
        .update_reader(fs::File::open(file).ok()?)
        .ok()?
        .finalize();
    builder.add(file);
    builder.build().ok().filter(|rules| !rules.is_empty()).map(|rules| RuleFile { rules, hash })
}

fn is_directory(stat: &Option<Stat>) -> bool {
    stat.as_ref().is_some_and(|stat| stat.kind == Kind::Directory)
}

impl Walk<'_> {
    fn repository_rules(&self, repository: &Repository) -> Vec<RuleFile> {
        let excluded = repository.ignore_files(self.coverage.home.as_deref());
        let files = excluded.iter().chain(&self.coverage.global_ignore);
        files.filter_map(|file| rules_in(file, &repository.checkout)).collect()
    }

    /// Files come with no hash yet. The inner error is the limit that the directory is past.
    pub fn run(&self) -> std::io::Result<Result<Vec<Entry>, String>> {
        let repository = Repository::of(self.root);
        let above = self.root.ancestors().skip(1).take_while(|path| path.starts_with(&repository.checkout));
        let above = above.filter_map(|directory| rules_in(&directory.join(".gitignore"), directory));
        let rules: Vec<_> = above.chain(self.repository_rules(&repository)).collect();
        let rules = Rules { own: &rules, outer: None, tracked: &Tracked::of(&repository) };
        let runs = self.list(&Name::default(), rules, false, 0)?;
        let mut entries = Vec::with_capacity(runs.iter().map(Vec::len).sum());
        runs.into_iter().for_each(|run| entries.extend(run));
        Ok(self.excess().map_or(Ok(entries), Err))
    }

    fn excess(&self) -> Option<String> {
        let (files, bytes) = (self.most_files, self.coverage.store_bytes);
        if self.files.load(Relaxed) > files {
            return Some(format!("has more than {files} files (max_snapshot_files)"));
        }
        (self.bytes.load(Relaxed) > bytes)
            .then(|| format!("holds more than {bytes} bytes (max_snapshot_store_bytes)"))
    }

    fn list(&self, name: &Name, outer: Rules, is_ignored: bool, depth: usize) -> std::io::Result<Runs> {
        if depth > DEEPEST {
            return Err(std::io::ErrorKind::InvalidFilename.into());
        }
        let directory = self.root.join(name.path());
        let handle = Directory::open(&directory)?;
        let mut children = self.children(&handle, name)?;
        if self.excess().is_some() {
            return Ok(Vec::new());
        }
        children.sort_unstable_by(|one, other| one.path().as_os_str().cmp(other.path().as_os_str()));
        let has = |wanted: &str| children.binary_search_by(|child| child.last().cmp(wanted.as_ref())).is_ok();
        let own = has(".gitignore").then(|| rules_in(&directory.join(".gitignore"), &directory)).flatten();
        let mut own = Vec::from_iter(own);
        let repository = (depth > 0 && has(".git")).then(|| Repository::of(&directory));
        own.extend(repository.iter().flat_map(|repository| self.repository_rules(repository)));
        let tracked = repository.as_ref().map(Tracked::of);
        let rules =
            Rules { own: &own, outer: Some(&outer), tracked: tracked.as_ref().unwrap_or(outer.tracked) };
        let stat = |name: Name| match handle.stat(name.last()) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
            stat => Some((name, stat.ok())),
        };
        let children: Vec<_> = match children.len() {
            ..ENTRIES_PER_JOB => children.into_iter().filter_map(stat).collect(),
            _ => children.into_par_iter().with_min_len(ENTRIES_PER_JOB).filter_map(stat).collect(),
        };
        let entries = self.entries(children, rules, is_ignored);
        drop(handle);
        let blobs = entries.iter().filter_map(|entry| entry.node.blob());
        self.bytes.fetch_add(blobs.map(|blob| bytes_on_disk(blob.size)).sum(), Relaxed);
        let inner: Vec<&Entry> = entries.iter().filter(|entry| entry.node.is_directory()).collect();
        let list = |entry: &Entry| self.list(&entry.name, rules, entry.is_ignored, depth + 1).ok();
        let inner: Vec<Option<Runs>> = inner.into_par_iter().map(list).collect();
        if inner.is_empty() {
            return Ok(vec![entries]);
        }
        let (mut runs, mut run, mut inner) = (Runs::new(), Vec::new(), inner.into_iter());
        for mut entry in entries {
            let inside = entry.node.is_directory().then(|| inner.next().flatten());
            if let Some(None) = inside {
                entry.node = Node::Uncovered(Gap::Unreadable);
            }
            run.push(entry);
            if let Some(Some(inside)) = inside {
                runs.push(std::mem::take(&mut run));
                runs.extend(inside);
            }
        }
        runs.push(run);
        Ok(runs)
    }

    fn entries(
        &self,
        children: Vec<(Name, Option<Stat>)>,
        rules: Rules,
        is_inside_ignored: bool,
    ) -> Vec<Entry> {
        let listing = rules.listing(&children);
        let is_known = self.known_plain.binary_search(&listing).is_ok();
        let mut is_plain = true;
        let entry = |(name, stat): (Name, Option<Stat>)| {
            let (path, is_directory) = (LazyCell::new(|| self.root.join(name.path())), is_directory(&stat));
            let is_matched = is_inside_ignored || (!is_known && rules.ignore(&path, is_directory));
            is_plain &= !is_matched;
            let is_ignored = is_matched && !rules.tracked.has(&path);
            let may_skip = is_ignored && !(is_directory && rules.tracked.has_any_in(&path));
            let node = match &stat {
                _ if name.last() == ".git" || (is_directory && *path == self.state) => {
                    Node::Uncovered(Gap::Internal)
                }
                Some(stat) => self.node(&name, stat, may_skip),
                None => Node::Uncovered(Gap::Unreadable),
            };
            drop(path);
            Entry { name, node, stamp: stat.as_ref().map(|stat| stat.stamp).unwrap_or_default(), is_ignored }
        };
        let entries = children.into_iter().map(entry).collect();
        self.plain.lock().unwrap_or_else(PoisonError::into_inner).extend(is_plain.then_some(listing));
        entries
    }

    /// It counts them too, and stops at the limit.
    fn children(&self, handle: &Directory, name: &Name) -> std::io::Result<Vec<Name>> {
        let (room, mut files) = (self.most_files.saturating_sub(self.files.load(Relaxed)), 0);
        let mut children = Vec::new();
        handle.list(|part, is_directory| {
            files += usize::from(!is_directory);
            children.push(name.join(part));
            files <= room
        })?;
        // So that empty directories alone cannot go on for ever.
        self.files.fetch_add(files.max(usize::from(children.is_empty())), Relaxed);
        Ok(children)
    }

    fn node(&self, name: &Name, stat: &Stat, may_skip: bool) -> Node {
        let old = || self.earlier.and_then(|earlier| earlier.get(name)).map(|old| &old.node);
        let was_covered = || old().is_some_and(|old| !old.is_uncovered());
        let (mode, size) = (stat.mode, stat.stamp.size);
        match stat.kind {
            kind if may_skip && (kind == Kind::Directory || size > IGNORED_FILE_BYTES) && !was_covered() => {
                Node::Uncovered(Gap::Ignored)
            }
            // There is nothing to compare it with, and it could take the snapshot past its limits.
            Kind::Directory if old() == Some(&Node::Uncovered(Gap::Ignored)) => Node::Uncovered(Gap::Ignored),
            Kind::Directory => Node::Directory { mode },
            Kind::Link => fs::read_link(self.root.join(name.path()))
                .map_or(Node::Uncovered(Gap::Unreadable), |target| {
                    Node::Link(target.into_os_string().into_encoded_bytes())
                }),
            Kind::Special => Node::Uncovered(Gap::Special),
            _ if size > self.coverage.file_bytes => Node::Uncovered(Gap::TooLarge),
            _ => Node::File { blob: Blob { hash: [0; 32], size }, mode },
        }
    }
}
