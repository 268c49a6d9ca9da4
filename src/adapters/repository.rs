//! Which repository a directory belongs to, read from its files: no git program is run.

use std::{
    fs,
    path::{Path, PathBuf},
};

#[derive(Debug, PartialEq)]
pub struct Repository {
    /// The top of this working tree. Outside git, the directory itself.
    pub checkout: PathBuf,
    /// The top of the main working tree, which all worktrees share.
    pub main: PathBuf,
}

impl Repository {
    pub fn of(directory: &Path) -> Self {
        let checkout = directory.ancestors().find(|path| path.join(".git").exists()).unwrap_or(directory);
        Self {
            main: main_of_worktree(checkout).unwrap_or_else(|| checkout.into()),
            checkout: checkout.into(),
        }
    }
}

fn main_of_worktree(checkout: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        let target = fs::read_to_string(Some(file).filter(|file| file.is_file())?).ok()?;
        file.parent()?.join(target.strip_prefix(prefix)?.trim_end_matches(['\n', '\r'])).canonicalize().ok()
    };
    let link = checkout.join(".git");
    let own = follow(&link, "gitdir: ")?;
    let common = follow(&own.join("commondir"), "")?;
    // Any directory can claim to be a worktree. The repository must say so too.
    let is_registered = own.parent()? == common.join("worktrees") && follow(&own.join("gitdir"), "")? == link;
    is_registered.then(|| common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&common).to_owned())
}
