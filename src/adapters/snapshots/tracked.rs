//! The paths in git's index. No ignore rule applies to them.

use std::{borrow::Cow, fs, path::Path, sync::OnceLock};

use crate::{adapters::repository::Repository, domain::os_bytes::slashed};

const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u8 = 0x40;
const LONGEST_PATH: usize = 4096;

pub struct Tracked<'a> {
    repository: &'a Repository,
    /// In the order of their bytes. The index is not read until something is ignored.
    paths: OnceLock<Vec<Vec<u8>>>,
}

impl<'a> Tracked<'a> {
    pub fn of(repository: &'a Repository) -> Self {
        Self { repository, paths: OnceLock::new() }
    }

    pub fn has(&self, path: &Path) -> bool {
        self.relative(path).is_some_and(|path| self.first_from(&path) == Some(&path))
    }

    pub fn has_any_in(&self, directory: &Path) -> bool {
        let start = self.relative(directory).map(|directory| [&*directory, b"/"].concat());
        start.is_some_and(|start| self.first_from(&start).is_some_and(|path| path.starts_with(&start)))
    }

    fn relative<'p>(&self, path: &'p Path) -> Option<Cow<'p, [u8]>> {
        path.strip_prefix(&self.repository.checkout).ok().map(slashed)
    }

    fn first_from(&self, start: &[u8]) -> Option<&[u8]> {
        let paths = self.paths.get_or_init(|| {
            let index = Some(self.repository.index()).filter(|index| index.is_file());
            index
                .and_then(|index| parse(&fs::read(index).ok()?, self.repository.hash_bytes()))
                .unwrap_or_default()
        });
        paths.get(paths.partition_point(|path| &path[..] < start)).map(Vec::as_slice)
    }
}

/// Versions 2 to 4, as `git help format-index` has them.
pub(crate) fn parse(index: &[u8], hash_bytes: usize) -> Option<Vec<Vec<u8>>> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let (is_packed, mut paths) = (u32::from_be_bytes(*version) == 4, Vec::<Vec<u8>>::new());
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = STAT_BYTES + hash_bytes;
        let mut at = flags + if rest.get(flags)? & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        let mut shared: &[u8] = b"";
        if is_packed {
            // A number, seven bits at a time: how much of the last path's end is not shared.
            let mut dropped = usize::from(rest.get(at)? & 0x7f);
            while rest.get(at)? & 0x80 != 0 {
                at += 1;
                dropped = dropped.checked_add(1)?.checked_mul(0x80)? | usize::from(rest.get(at)? & 0x7f);
            }
            at += 1;
            let last = paths.last().map_or(shared, Vec::as_slice);
            shared = &last[..last.len().saturating_sub(dropped)];
        }
        let end = at + memchr::memchr(0, rest.get(at..)?)?;
        let path = Some([shared, &rest[at..end]].concat()).filter(|path| path.len() <= LONGEST_PATH)?;
        paths.push(path);
        rest = rest.get(if is_packed { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
    }
    Some(paths)
}
