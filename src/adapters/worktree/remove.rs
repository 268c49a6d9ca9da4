//! Removing a worktree and its branch, but not work that exists nowhere else.

use std::{fs, io, path::Path};

use super::{
    LIST_OF_WORKTREES, User, Worktree, blocking, paths, resolve, trees,
    work::{MERGED, PENDING},
};
use crate::{
    adapters::platform,
    domain::{
        error::{Doing, Result},
        isolation::{Isolation, names},
    },
};

pub enum Removal {
    /// With a warning, if the branch had to stay.
    Done(Option<String>),
    /// Nothing was removed, because of this work.
    HoldsWork(String),
}

pub async fn remove(isolation: &Isolation, user: &User, force: bool) -> Result<Removal> {
    let worktree = match Worktree::open(isolation, user).await {
        Ok(worktree) => worktree,
        Err(error) if force || !(isolation.worktree.exists() || isolation.repo.exists()) => {
            remove_directory(&isolation.worktree).await?;
            return Ok(Removal::Done(Some(format!("its branch was not removed: {}", error.message))));
        }
        Err(error) => return Err(error),
    };
    if !force && let Some(work) = worktree.work_at_stake().await? {
        return Ok(Removal::HoldsWork(work));
    }
    worktree.remove(force).await.map(Removal::Done)
}

impl Worktree<'_> {
    async fn work_at_stake(&self) -> Result<Option<String>> {
        let (home, scratch) = (&self.home, self.scratch()?);
        let anchor = self.anchor(&scratch.0).await?.commit;
        let mut tips = Vec::from_iter(resolve(home, &self.branch()).await?);
        let (mut safe, mut at_stake) = (vec![anchor.clone()], Vec::new());
        if self.isolation.worktree.exists() {
            let work = self.work(&self.inside().await?, &scratch.0).await?;
            let unmerged = trees::paths_of(&trees::changes(home, &anchor, &work.tree).await?);
            let uncommitted = trees::paths_of(&trees::changes(home, &work.head, &work.tree).await?);
            let files = paths::shown(unmerged.intersection(&uncommitted).chain(&work.left_out));
            if !files.is_empty() {
                at_stake.push(format!("changes to {}", names(&files)));
            }
            if !work.ignored.is_empty() {
                let files = names(&paths::shown(&work.ignored));
                at_stake
                    .push(format!("ignored files, which no merge brings, so copy those you want: {files}"));
            }
            // Committing what has been merged makes no new work.
            let is_merged = unmerged.is_empty() && anchor != self.isolation.base_commit;
            if is_merged { &mut safe } else { &mut tips }.push(work.head);
        }
        let others = format!("--exclude={}", self.isolation.branch);
        let elsewhere = ["--not", "HEAD", &others, "--branches", "--tags", "--remotes"];
        let range = tips.iter().map(String::as_str).chain(elsewhere).chain(safe.iter().map(String::as_str));
        let range: Vec<&str> = range.collect();
        match self.count_commits(&range).await? {
            0 => {}
            count => at_stake.push(format!("{count} unmerged commit(s)")),
        }
        Ok((!at_stake.is_empty()).then(|| at_stake.join("; ")))
    }

    async fn remove(&self, force: bool) -> Result<Option<String>> {
        let (home, Isolation { worktree, branch, .. }) = (&self.home, self.isolation);
        let _listing = LIST_OF_WORKTREES.lock().await;
        let remove = || home.call(["worktree", "remove", "--force"]).arg(worktree);
        if let Err(error) = remove().bytes().await {
            // Once git has begun to delete, it forgets the worktree even if some files are left.
            if !force && self.inside().await.is_ok() {
                return Err(error);
            }
            // It is locked, or damaged, or git has already forgotten it.
            remove_directory(worktree).await?;
            let _ = remove().arg("--force").bytes().await;
        }
        let mut warning = None;
        if resolve(home, &self.branch()).await?.is_some() {
            let kept = home.call(["branch", "-D", branch]).bytes().await.err();
            warning = kept.map(|error| format!("its branch was not removed: {}", error.message));
        }
        for which in [MERGED, PENDING] {
            home.call(["update-ref", "-d", &self.reference(which)]).bytes().await?;
        }
        remove_directory(&self.own_files()).await?;
        Ok(warning)
    }
}

async fn remove_directory(directory: &Path) -> Result<()> {
    let directory = directory.to_owned();
    blocking(move || match fs::remove_dir_all(&directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_writable(&directory);
            fs::remove_dir_all(&directory).doing("remove", &directory)
        }
        removed => removed.doing("remove", &directory),
    })
    .await
}

/// Some tools, such as Go, leave directories read-only.
fn make_writable(directory: &Path) {
    if directory.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        let _ = platform::set_mode(directory, 0o700);
        fs::read_dir(directory)
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|entry| make_writable(&entry.path()));
    }
}
