//! A task's own git worktree: making it, merging its work and removing it.
//!
//! What must be remembered between these lives in the repository: commits under
//! `refs/supervise/NAME/`, and files in `supervise/NAME/` of its git directory.

mod commits;
mod create;
mod ignored;
mod include;
mod merge;
mod place;
mod remove;
mod work;

use std::{
    fs,
    path::{Path, PathBuf},
};

use tokio::sync::Mutex;

pub use create::{Created, create};
pub use remove::{Removal, remove};

use super::git::{Git, User, excerpt, locate, paths, resolve, trees};
use crate::domain::{
    error::{Doing, Error, Result},
    isolation::Isolation,
};

/// git fails if it lists a repository's worktrees while another is half made.
static LIST_OF_WORKTREES: Mutex<()> = Mutex::const_new(());

/// Only one may be open for a task at a time.
pub struct Worktree<'a> {
    isolation: &'a Isolation,
    user: &'a User,
    /// In the checkout that the task came from.
    home: Git,
    common_directory: PathBuf,
}

impl<'a> Worktree<'a> {
    pub async fn open(isolation: &'a Isolation, user: &'a User) -> Result<Self> {
        let (home, common_directory) = checkout(user, &isolation.repo).await?;
        Ok(Self { isolation, user, home, common_directory })
    }

    /// git in the worktree itself.
    async fn inside(&self) -> Result<Git> {
        let (git, common_directory) = checkout(self.user, &self.isolation.worktree).await?;
        if common_directory != self.common_directory {
            return Err(no_checkout(&self.isolation.worktree));
        }
        Ok(git)
    }

    fn name(&self) -> String {
        self.isolation.branch.replace('/', "-")
    }

    fn branch(&self) -> String {
        format!("refs/heads/{}", self.isolation.branch)
    }

    fn reference(&self, which: &str) -> String {
        format!("refs/supervise/{}/{which}", self.name())
    }

    fn own_files(&self) -> PathBuf {
        self.common_directory.join("supervise").join(self.name())
    }

    /// An empty directory. The next call clears up after one that was killed.
    fn scratch(&self) -> Result<Scratch> {
        let path = self.own_files().join("scratch");
        let _ = fs::remove_dir_all(&path);
        fs::create_dir_all(&path).doing("create", &path)?;
        Ok(Scratch(path))
    }
}

struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// git at the top of a checkout, and the directory that its worktrees share.
async fn checkout(user: &User, top: &Path) -> Result<(Git, PathBuf)> {
    // Without it, git would go on to one further up.
    if !top.join(".git").exists() {
        return Err(no_checkout(top));
    }
    let git = user.git(top).await?;
    let both = locate(&git, &["--show-toplevel", "--git-common-dir"]).await?;
    let both = both.as_os_str().as_encoded_bytes();
    // A path may have newlines of its own.
    let mut joints = memchr::memchr_iter(b'\n', both);
    let joint = joints.find(|&at| paths::path(&both[..at]) == top).ok_or_else(|| no_checkout(top))?;
    // What a merge records must be on the disk before a file changes.
    let git = git.with("core.fsync", "objects,reference").with("merge.directoryRenames", "false");
    Ok((git, paths::path(&both[joint + 1..])))
}

fn no_checkout(top: &Path) -> Error {
    Error::refused(
        format!("{} is no longer the git checkout that it was", top.display()),
        "put it back, or copy the work out by hand and discard the worktree by force",
    )
}

/// File work, off the daemon's one thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Error::refused(format!("work on files was cut short: {error}"), "try again"))?
}
