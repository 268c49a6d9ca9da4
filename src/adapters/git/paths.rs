//! Paths within a checkout, which can hold any bytes.

use std::{
    collections::BTreeSet,
    fs::Metadata,
    path::{Path, PathBuf},
};

use crate::{adapters::git, domain::os_bytes::os_str};

pub type Paths = BTreeSet<PathBuf>;

pub fn path(bytes: &[u8]) -> PathBuf {
    os_str(bytes).into()
}

/// From git's `-z` output.
pub fn parse(output: &[u8]) -> Paths {
    git::fields(output).filter(|field| !field.is_empty()).map(path).collect()
}

/// For git's `-z --stdin`.
pub fn encode<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| path.as_os_str().as_encoded_bytes().iter().chain(b"\0"))
        .copied()
        .collect()
}

pub fn shown<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// The directories above a path, nearest first.
pub fn parents(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty())
}

/// What stands where `path` needs a directory of this checkout: a file, a link or another repository.
pub fn obstacle<'a>(top: &Path, path: &'a Path) -> Option<&'a Path> {
    let is_in_the_way = |parent: &&Path| {
        let parent = top.join(parent);
        parent.symlink_metadata().is_ok_and(|found| !found.is_dir() || parent.join(".git").exists())
    };
    parents(path).filter(is_in_the_way).last()
}

/// What is at `path`, with no link followed.
pub fn look(top: &Path, path: &Path) -> Option<Metadata> {
    top.join(path).symlink_metadata().ok().filter(|_| obstacle(top, path).is_none())
}
