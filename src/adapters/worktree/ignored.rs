//! Work that a merge does not carry because git ignores it, and that would go with the worktree.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    path::Path,
};

use super::{
    Worktree, blocking,
    paths::{self, Paths},
    trees::Index,
};
use crate::domain::error::Result;

/// What tools leave behind and can make again. Anything else may be somebody's only copy.
const BY_PRODUCTS: &str = "node_modules target build dist coverage __pycache__ .venv venv .tox .cache \
    .gradle .next .nuxt .turbo .eslintcache .coverage .DS_Store";
const BY_PRODUCT_EXTENSIONS: &str = "o a so dylib class pyc egg-info tsbuildinfo log";
/// By convention, this file marks its directory as a cache.
const CACHE_TAG: &str = "CACHEDIR.TAG";

impl Worktree<'_> {
    /// Ignored files and directories, and edited copies of included files, that home does not have as they are.
    pub(super) async fn ignored_work(&self, index: &Index<'_>) -> Result<Paths> {
        let listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let ignored = paths::parse(&index.call(&listing).bytes().await?);
        let (included, as_copied) = (self.included()?, self.fingerprints_as_copied()?);
        let (home, top) = (self.isolation.repo.clone(), self.isolation.worktree.clone());
        blocking(move || {
            let is_only_here = |path: &Path| {
                let Ok(here) = fingerprint(&top, path) else { return true };
                !as_copied.contains(here.as_bytes()) && fingerprint(&home, path).ok() != Some(here)
            };
            let is_new_work = |path: &Path| !included.contains(path) && is_only_here(path);
            let made = ignored.iter().filter(|path| {
                !paths::parents(path).any(|parent| ignored.contains(parent))
                    && has_file(&top, path, &is_new_work)
            });
            let edited = (included.iter())
                .filter(|path| paths::look(&top, path).is_some_and(|found| found.is_file()))
                .filter(|path| is_only_here(path));
            Ok(made.chain(edited).cloned().collect())
        })
        .await
    }
}

/// Whether a file at or under `path` is wanted, by-products aside. What cannot be read may be.
fn has_file(top: &Path, path: &Path, is_wanted: &impl Fn(&Path) -> bool) -> bool {
    let is_in = |list: &str, word: Option<&OsStr>| list.split(' ').any(|known| word == Some(known.as_ref()));
    if is_in(BY_PRODUCTS, path.file_name()) || is_in(BY_PRODUCT_EXTENSIONS, path.extension()) {
        return false;
    }
    let full = top.join(path);
    let Ok(found) = full.symlink_metadata() else { return true };
    if !found.is_dir() {
        return found.is_file() && is_wanted(path);
    }
    let Ok(mut entries) = fs::read_dir(&full) else { return true };
    !full.join(CACHE_TAG).exists()
        && entries.any(|entry| match entry {
            Ok(entry) => has_file(top, &path.join(entry.file_name()), is_wanted),
            Err(_) => true,
        })
}

/// Of a plain file's name and contents. A link does not count, since it may lead into the worktree.
pub fn fingerprint(top: &Path, path: &Path) -> io::Result<blake3::Hash> {
    if !top.join(path).symlink_metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut hasher = blake3::Hasher::new();
    hasher.update(path.as_os_str().as_encoded_bytes()).update(b"\0");
    Ok(hasher.update_reader(File::open(top.join(path))?)?.finalize())
}
