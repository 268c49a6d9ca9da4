//! What a worktree holds, and how much of that has been merged.

use std::{fs, path::Path};

use super::{
    Worktree, excerpt,
    paths::{self, Paths},
    resolve,
    trees::{self, Index},
};
use crate::{adapters::git::Git, domain::error::Result};

/// The last merge that was finished. Its first parent is the home checkout before it, and its
/// second the worktree as it was. The first parent of each of those is the anchor of that time.
/// Its third parent is the merge that made that anchor, if one did.
pub const MERGED: &str = "merged";
/// The same, for a merge that has begun to change files.
pub const PENDING: &str = "pending";

pub struct Work {
    pub head: String,
    /// Its files, committed or not, less what stays out of a merge.
    pub tree: String,
    /// Submodules and nested repositories that hold changes.
    pub left_out: Paths,
    /// What git ignores, and only the worktree has.
    pub ignored: Paths,
}

pub struct Anchor {
    /// The commit from which work counts as new: the worktree at the last merge, or else the base.
    pub commit: String,
    /// That merge.
    pub merge: Option<String>,
}

impl Worktree<'_> {
    pub(super) async fn work(&self, inside: &Git, scratch: &Path) -> Result<Work> {
        let head = inside.call(["rev-parse", "--verify", "HEAD"]).text().await?;
        let index = Index::copied(inside, scratch.join("work-index")).await?;
        let (included, submodules) = (self.included()?, index.unmark().await?);
        // Not `git add`, which fails at an empty nested repository and runs git in each submodule.
        let listing = index.call(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"]);
        let (mut left_out, files): (Paths, Paths) = (paths::parse(&listing.bytes().await?).into_iter())
            .filter(|path| !included.contains(path))
            .partition(|path| {
                path.as_os_str().as_encoded_bytes().ends_with(b"/") || submodules.contains(path)
            });
        index.take(&files).await?;
        for submodule in submodules {
            if self.has_changes_in(&submodule).await? {
                left_out.insert(submodule);
            }
        }
        let (ignored, mut tree) = tokio::try_join!(self.ignored_work(&index), index.tree())?;
        let mut unwanted = trees::changes(inside, &self.isolation.base_commit, &tree).await?;
        unwanted.retain(|change| change.is_of_submodule() || included.contains(&change.path));
        if !unwanted.is_empty() {
            index.revert(&unwanted).await?;
            tree = index.tree().await?;
        }
        left_out.extend(trees::paths_of(&unwanted).difference(&included).cloned());
        Ok(Work { head, tree, left_out, ignored })
    }

    async fn has_changes_in(&self, submodule: &Path) -> Result<bool> {
        let directory = self.isolation.worktree.join(submodule);
        if !directory.join(".git").exists() {
            return Ok(fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some()));
        }
        let git = self.user.git(&directory).await?;
        let status = git.call(["status", "--porcelain", "-unormal", "--ignore-submodules=dirty"]);
        let unpushed = git.call(["rev-list", "-1", "--branches", "--glob=refs/stash*", "--not", "--remotes"]);
        Ok(!status.bytes().await?.is_empty() || !unpushed.bytes().await?.is_empty())
    }

    /// Merges that have been taken back whole, from the last one backwards, do not count.
    pub(super) async fn anchor(&self, scratch: &Path) -> Result<Anchor> {
        let home = &self.home;
        let mut next = resolve(home, &self.reference(MERGED)).await?;
        let Some(last) = &next else {
            return Ok(Anchor { commit: self.isolation.base_commit.clone(), merge: None });
        };
        let parse = |revision: String| home.call(["rev-parse", "--verify", &revision]).text();
        let mut anchor = Anchor { commit: parse(format!("{last}^2")).await?, merge: next.clone() };
        // Of the files that these merges brought, those that are not back as they were.
        let mut standing = Paths::new();
        while let Some(merge) = next {
            let before = format!("{merge}^1");
            let commit = parse(format!("{before}^1")).await?;
            let follows_one = resolve(home, &format!("{merge}^3^2")).await?.as_ref() == Some(&commit);
            next = if follows_one { Some(parse(format!("{merge}^3")).await?) } else { None };
            let brought = trees::paths_of(&trees::changes(home, &before, &merge).await?);
            let now = excerpt::as_it_stands(home, scratch, &brought).await?;
            // git drops a second parent that is the same as the first.
            let head = resolve(home, &format!("{before}^2")).await?.unwrap_or_else(|| commit.clone());
            let mut differing = [Paths::new(), Paths::new(), Paths::new()];
            for (paths, then) in differing.iter_mut().zip([&merge, &before, &head]) {
                *paths = trees::paths_of(&trees::changes(home, then, &now).await?);
            }
            let [from_merged, from_before, from_head] = differing;
            for path in &brought {
                // `git restore` takes a file back to HEAD, past the user's own earlier edits.
                if from_merged.contains(path) && !(from_before.contains(path) && from_head.contains(path)) {
                    standing.remove(path);
                } else {
                    standing.insert(path.clone());
                }
            }
            if standing.is_empty() && !brought.is_empty() {
                anchor = Anchor { commit, merge: next.clone() };
            }
        }
        Ok(anchor)
    }
}
