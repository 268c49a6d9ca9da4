//! What a worktree holds, and how much of that has been merged.

use std::{fs, os::unix::ffi::OsStrExt, path::Path};

use super::{
    Worktree,
    paths::{self, Paths},
    resolve,
    trees::{self, Index},
};
use crate::{adapters::git::Git, domain::error::Result};

/// The last merge that was finished. Its first parent is the home checkout before it, and its
/// second the worktree as it was. The first parent of each of those is the anchor of that time.
pub const MERGED: &str = "merged";
/// The same, for a merge that has begun to change files.
pub const PENDING: &str = "pending";

pub struct Work {
    pub head: String,
    /// Its files, committed or not, less what stays out of a merge.
    pub tree: String,
    /// Submodules and nested repositories that hold changes.
    pub left_out: Paths,
}

impl Worktree<'_> {
    pub(super) async fn work(&self, inside: &Git, scratch: &Path) -> Result<Work> {
        let head = inside.call(["rev-parse", "--verify", "HEAD"]).text().await?;
        let index = Index::copied(inside, scratch.join("work-index")).await?;
        index.unmark().await?;
        let (included, submodules) = (self.included()?, index.submodules().await?);
        // Not `git add`, which fails at an empty nested repository and runs git in each submodule.
        let listing = index.call(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"]);
        let (mut left_out, files): (Paths, Paths) = (paths::parse(&listing.bytes().await?).into_iter())
            .filter(|path| !included.contains(path))
            .partition(|path| path.as_os_str().as_bytes().ends_with(b"/") || submodules.contains(path));
        index.take(&files).await?;
        for submodule in submodules {
            if self.has_changes_in(&submodule).await? {
                left_out.insert(submodule);
            }
        }
        let mut unwanted = trees::changes(inside, &self.isolation.base_commit, &index.tree().await?).await?;
        unwanted.retain(|change| change.is_of_submodule() || included.contains(&change.path));
        index.revert(&unwanted).await?;
        left_out.extend(trees::paths_of(&unwanted).difference(&included).cloned());
        Ok(Work { head, tree: index.tree().await?, left_out })
    }

    async fn has_changes_in(&self, submodule: &Path) -> Result<bool> {
        let directory = self.isolation.worktree.join(submodule);
        if !directory.join(".git").exists() {
            return Ok(fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some()));
        }
        let git = self.user.git(&directory).await?;
        let status = git.call(["status", "--porcelain", "-unormal", "--ignore-submodules=dirty"]);
        let unpushed = git.call(["rev-list", "-1", "--branches", "--not", "--remotes"]);
        Ok(!status.bytes().await?.is_empty() || !unpushed.bytes().await?.is_empty())
    }

    /// The commit from which work counts as new: the worktree at the last merge, or else the base.
    /// A merge that has been taken back whole does not count.
    pub(super) async fn anchor(&self, scratch: &Path) -> Result<String> {
        let Some(merged) = resolve(&self.home, &self.reference(MERGED)).await? else {
            return Ok(self.isolation.base_commit.clone());
        };
        let before = format!("{merged}^1");
        let brought = trees::paths_of(&trees::changes(&self.home, &before, &merged).await?);
        let now = trees::as_it_stands(&self.home, scratch, &brought).await?;
        let differing = trees::paths_of(&trees::changes(&self.home, &before, &now).await?);
        let is_taken_back = !brought.is_empty() && brought.is_disjoint(&differing);
        let anchor = if is_taken_back { format!("{before}^1") } else { format!("{merged}^2") };
        self.home.call(["rev-parse", "--verify", &anchor]).text().await
    }
}
