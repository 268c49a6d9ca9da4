//! A snapshot of a directory, and the differences between two.

use std::{cell::LazyCell, cmp::Ordering, collections::HashSet, ffi::OsStr, fmt, iter, path::Path};

use serde::{Deserialize, Serialize};

use crate::domain::os_bytes::os_str;

pub type Hash = [u8; 32];
/// Since the Unix epoch.
pub type Nanoseconds = i64;

const SECOND: Nanoseconds = 1_000_000_000;
/// A file's times lag the real clock by up to this, on a file system that keeps fractions.
const LONGEST_LAG: Nanoseconds = 20_000_000;
/// Anything shorter, such as `{}`, may be the same as an ignored file by chance.
const SHORTEST_SECRET: u64 = 5;

/// A path below a snapshot's directory. A directory sorts directly before all that it holds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name(#[serde(with = "serde_bytes")] Vec<u8>);

impl Name {
    pub fn of(relative: &Path) -> Self {
        relative.iter().fold(Self::default(), |name, part| name.join(part))
    }

    pub fn join(&self, part: &OsStr) -> Self {
        let separator: &[u8] = if self.0.is_empty() { b"" } else { b"/" };
        Self([&self.0, separator, part.as_encoded_bytes()].concat())
    }

    pub fn path(&self) -> &Path {
        Path::new(os_str(&self.0))
    }

    pub fn last(&self) -> &OsStr {
        os_str(self.0.rsplit(|&byte| byte == b'/').next().unwrap_or_default())
    }

    /// `None` for what lies directly in the snapshot's directory.
    pub fn parent(&self) -> Option<Self> {
        self.0.iter().rposition(|&byte| byte == b'/').map(|end| Self(self.0[..end].into()))
    }

    /// Nearest first.
    pub fn parents(&self) -> impl Iterator<Item = Self> + use<> {
        iter::successors(self.parent(), Self::parent)
    }

    pub fn is_within(&self, other: &Self) -> bool {
        let rest = self.0.strip_prefix(&*other.0);
        other.0.is_empty() || rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |&byte: &u8| if byte == b'/' { 0 } else { byte };
        if self == other { Ordering::Equal } else { self.0.iter().map(rank).cmp(other.0.iter().map(rank)) }
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// On one line, whatever the name holds.
impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                if c.is_control() { write!(out, "{}", c.escape_default())? } else { write!(out, "{c}")? }
            }
            write!(out, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blob {
    #[serde(with = "serde_bytes")]
    pub hash: Hash,
    pub size: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Node {
    File {
        blob: Blob,
        mode: u32,
    },
    Link(Vec<u8>),
    Directory {
        mode: u32,
    },
    /// Something is there, but neither it nor anything in it was saved.
    Uncovered(Gap),
}

impl Node {
    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }

    pub fn is_uncovered(&self) -> bool {
        matches!(self, Self::Uncovered(_))
    }

    pub fn blob(&self) -> Option<Blob> {
        if let Self::File { blob, .. } = self { Some(*blob) } else { None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Gap {
    Ignored,
    TooLarge,
    Unreadable,
    /// A socket, a pipe or a device.
    Special,
    /// `.git`, or the state directory.
    Internal,
}

/// No write leaves this as it was: a program can set `modified`, but not `changed`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub inode: u64,
    pub modified: Nanoseconds,
    pub changed: Nanoseconds,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: Name,
    pub node: Node,
    pub stamp: Stamp,
    /// Its contents are never shown.
    pub is_ignored: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// When the walk began.
    pub taken_at: Nanoseconds,
    /// In the order of their names.
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub name: Name,
    pub from: Option<Node>,
    pub to: Option<Node>,
    pub is_ignored: bool,
}

impl Change {
    pub fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone(), ..self.clone() }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.from.iter().chain(&self.to)
    }

    pub fn is_of_directory(&self) -> bool {
        self.nodes().all(Node::is_directory)
    }

    /// The old must go before the new can come, so for a moment there is neither.
    pub fn swaps_kind(&self) -> bool {
        self.from
            .as_ref()
            .zip(self.to.as_ref())
            .is_some_and(|(from, to)| from.is_directory() != to.is_directory())
    }
}

#[derive(Debug, Default)]
pub struct Comparison {
    pub changes: Vec<Change>,
    /// What has changed, or may have, but cannot be restored.
    pub uncovered: Vec<Name>,
}

impl Snapshot {
    pub fn get(&self, name: &Name) -> Option<&Entry> {
        self.entries.binary_search_by(|entry| entry.name.cmp(name)).ok().map(|at| &self.entries[at])
    }

    /// Whether a file's time is surely from before this snapshot.
    pub fn is_later_than(&self, time: Nanoseconds) -> bool {
        time.saturating_add(if time % SECOND == 0 { 2 * SECOND } else { LONGEST_LAG }) < self.taken_at
    }

    /// The contents that only ignored files have. They stay hidden under any other name.
    fn secrets(&self) -> HashSet<Blob> {
        let blobs = |is_ignored: bool| {
            let entries = self.entries.iter().filter(move |entry| entry.is_ignored == is_ignored);
            entries.filter_map(|entry| entry.node.blob())
        };
        let mut secrets: HashSet<Blob> = blobs(true).filter(|blob| blob.size >= SHORTEST_SECRET).collect();
        for blob in blobs(false) {
            secrets.remove(&blob);
        }
        secrets
    }

    /// What lies in an uncovered place may have been there all along, so it is no change.
    pub fn compare(&self, after: &Self) -> Comparison {
        let (mut olds, mut news) = (self.entries.iter().peekable(), after.entries.iter().peekable());
        let (mut found, mut blind_spot) = (Comparison::default(), None::<&Name>);
        let secrets = LazyCell::new(|| self.secrets());
        while let Some(name) = olds.peek().into_iter().chain(news.peek()).map(|entry| &entry.name).min() {
            let (old, new) = (olds.next_if(|old| old.name == *name), news.next_if(|new| new.name == *name));
            let sides = || old.into_iter().chain(new);
            let [from, to] = [old, new].map(|side| side.map(|entry| &entry.node));
            if blind_spot.is_some_and(|spot| name.is_within(spot)) {
                continue;
            }
            if sides().any(|entry| entry.node.is_uncovered()) {
                blind_spot = Some(name);
                // Git is always writing in `.git`, but one that comes or goes is news.
                let is_routine = |entry: &Entry| match entry.node {
                    Node::Uncovered(Gap::Internal) => from == to,
                    Node::Uncovered(Gap::Special) => true,
                    _ => false,
                };
                if old.map(|old| old.stamp) != new.map(|new| new.stamp) && !sides().all(is_routine) {
                    found.uncovered.push(name.clone());
                }
            } else if from != to {
                let is_ignored = sides().any(|entry| entry.is_ignored)
                    || to.and_then(Node::blob).is_some_and(|blob| secrets.contains(&blob));
                found.changes.push(Change {
                    name: name.clone(),
                    from: from.cloned(),
                    to: to.cloned(),
                    is_ignored,
                });
            }
        }
        found
    }
}
