//! Keeping the agent's commits, when the user's branch can simply move on to them.

use super::{Worktree, locate, paths, trees};
use crate::domain::error::Result;

/// git keeps one of these while the user is in the middle of something that counts on HEAD.
const OPERATIONS: [&str; 7] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_LOG",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

impl Worktree<'_> {
    pub(super) async fn can_fast_forward(&self, old: &str, new: &str) -> Result<bool> {
        let home = &self.home;
        // Without the base, the branch would gain commits that are not the agent's.
        if old == new
            || !home.is_ancestor(old, new).await?
            || !home.is_ancestor(&self.isolation.base_commit, old).await?
            || home.call(["symbolic-ref", "--quiet", "HEAD"]).answer().await?.is_none()
        {
            return Ok(false);
        }
        let git_directory = locate(home, &["--git-dir"]).await?;
        let commits = home.call(["rev-list", new, "--not", old, "--"]).bytes().await?;
        let list =
            ["diff-tree", "--stdin", "-r", "-m", "-z", "--no-commit-id", "--name-only", "--no-renames"];
        let ever_touched = paths::parse(&home.call(list).stdin(commits).bytes().await?);
        Ok(!OPERATIONS.iter().any(|name| git_directory.join(name).exists())
            && ever_touched.is_disjoint(&self.included()?)
            && !trees::changes(home, old, new).await?.iter().any(trees::Change::is_of_submodule)
            // This fails if the user has staged something else for a path that the commits change.
            && home.call(["read-tree", "--dry-run", "-m", "-i", old, new]).output().await?.succeeded())
    }

    /// Moves the branch and the index. The files are in place already.
    pub(super) async fn fast_forward(&self, old: &str, new: &str) -> Result<()> {
        let move_index = |from, to| self.home.call(["read-tree", "-m", "-i", from, to]).bytes();
        move_index(old, new).await?;
        let reason = format!("supervise merge {}: Fast-forward", self.isolation.branch);
        if let Err(error) = self.home.call(["update-ref", "-m", &reason, "HEAD", new, old]).bytes().await {
            return move_index(new, old).await.and(Err(error));
        }
        let _ = self.home.call(["update-index", "-q", "--ignore-submodules", "--refresh"]).output().await;
        Ok(())
    }

    pub(super) async fn count_commits(&self, range: &[&str]) -> Result<usize> {
        let count = self.home.call(["rev-list", "--count"].iter().chain(range)).arg("--").text().await?;
        // Read as some, a strange answer keeps work from being dropped.
        Ok(count.parse().unwrap_or(1))
    }
}
