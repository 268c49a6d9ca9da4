//! Making a worktree and its branch from the current HEAD.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{LIST_OF_WORKTREES, User, Worktree, locate, paths, remove, resolve};
use crate::{
    adapters::{git, platform::RealPath, store::files},
    domain::{
        error::{Doing, Error, Result},
        isolation::Isolation,
    },
};

pub struct Created {
    pub isolation: Isolation,
    /// The counterpart of the original directory.
    pub cwd: PathBuf,
    pub warnings: Vec<String>,
}

/// `directory` is a real path, and `label` goes into the branch's name. A failure leaves nothing.
pub async fn create(user: &User, directory: &Path, under: &Path, label: &str) -> Result<Created> {
    let refusal = |why: &str, hint: &str| {
        Error::refused(format!("cannot isolate a task in {}: {why}", directory.display()), hint)
    };
    let git = user.git(directory).await?;
    let repo = locate(&git, &["--show-toplevel"]).await.map_err(|error| {
        match error.message.contains("not a git repository") {
            true => refusal("it is not in a git repository", "run `git init` and commit, or do not isolate"),
            false => refusal(&error.message, &error.hint),
        }
    })?;
    let subdirectory = (directory.strip_prefix(&repo))
        .map_err(|_| refusal("it is outside its repository's checkout", "work in the checkout"))?;
    let base_commit = resolve(&git, "HEAD^{commit}").await?;
    let base_commit = base_commit
        .ok_or_else(|| refusal("its repository has no commit yet", "make one, or do not isolate"))?;
    let status = ["status", "--porcelain", "-z", "--no-renames", "-unormal", "--ignore-submodules=dirty"];
    let edits_left_behind = git::fields(&git.call(status).bytes().await?).count();

    files::create_directory(under).doing("create", under)?;
    let under = under.real().doing("resolve", under)?;
    if under.to_str().is_none() {
        return Err(refusal("the path of worktree_dir is not UTF-8", "choose another"));
    }
    let tag = format!("{:08x}", fastrand::u32(..));
    // A branch cannot be named as if it were inside another.
    let joint = if resolve(&git, "refs/heads/supervise").await?.is_some() { '-' } else { '/' };
    let isolation = Isolation {
        worktree: under
            .join(format!("{}-{tag}", slug(&repo.file_name().unwrap_or_default().to_string_lossy()))),
        branch: format!("supervise{joint}{}-{tag}", slug(label)),
        repo: repo.clone(),
        base_commit,
        edits_left_behind,
        ..Isolation::default()
    };
    let worktree = Worktree::open(&isolation, user).await?;
    // From here on, what has this name is ours to remove.
    fs::create_dir(&isolation.worktree).doing("create", &isolation.worktree)?;
    match worktree.fill(subdirectory).await {
        Ok((cwd, warnings)) => Ok(Created { isolation, cwd, warnings }),
        Err(error) => {
            let _ = remove(&isolation, user, true).await;
            Err(error)
        }
    }
}

impl Worktree<'_> {
    async fn fill(&self, subdirectory: &Path) -> Result<(PathBuf, Vec<String>)> {
        let Isolation { worktree, branch, base_commit, .. } = self.isolation;
        let add = self.home.call(["worktree", "add", "--no-checkout", "--no-track", "-b", branch]);
        let listing = LIST_OF_WORKTREES.lock().await;
        add.arg(worktree).arg(base_commit).bytes().await?;
        drop(listing);
        self.inside().await?.call(["reset", "--hard", "--quiet"]).bytes().await?;

        // The directory may hold nothing that is committed.
        let cwd: PathBuf = worktree.iter().chain(subdirectory).collect();
        if let Some(file) = paths::obstacle(worktree, &subdirectory.join("any")) {
            let message = format!("{} is not a directory in HEAD", file.display());
            return Err(Error::refused(message, "commit it, or do not isolate"));
        }
        fs::create_dir_all(&cwd).doing("create", &cwd)?;
        let mut warnings = self.copy_included().await?;
        if worktree.join(".gitmodules").exists() {
            warnings.push("a worktree starts with empty submodules; worktree_setup can fill them".into());
        }
        Ok((cwd, warnings))
    }
}

fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.collect::<Vec<_>>().join("-").chars().take(40).collect();
    if slug.is_empty() { "task".into() } else { slug }
}
