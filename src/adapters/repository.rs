//! Which repository a directory belongs to, read from its files: no git program is run.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{adapters::platform::RealPath, domain::environment::Environment};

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

    pub fn exists(&self) -> bool {
        self.checkout.join(".git").exists()
    }

    pub fn branch(&self) -> Option<String> {
        Some(read(&self.own_directory().join("HEAD"))?.strip_prefix("ref: refs/heads/")?.into())
    }

    /// The commit that is checked out. A repository that keeps a reftable gives none.
    pub fn head(&self) -> Option<String> {
        let own = self.own_directory();
        let common = self.common_directory();
        let head = read(&own.join("HEAD"))?;
        let packed = |name: &str| {
            let packed = read(&common.join("packed-refs"))?;
            packed.lines().find_map(|line| Some(line.strip_suffix(name)?.strip_suffix(' ')?.to_owned()))
        };
        let commit = match head.strip_prefix("ref: ") {
            Some(name) => read(&common.join(name)).or_else(|| packed(name))?,
            None => head,
        };
        (matches!(commit.len(), 40 | 64) && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then_some(commit)
    }

    pub fn index(&self) -> PathBuf {
        self.own_directory().join("index")
    }

    /// The length of an object's id.
    pub fn hash_bytes(&self) -> usize {
        let format = configured(&self.common_directory().join("config"), "objectformat");
        if format.as_deref() == Some("sha256") { 32 } else { 20 }
    }

    /// `info/exclude`, and the `core.excludesFile` of the repository's own configuration.
    pub fn ignore_files(&self, home: Option<&Path>) -> Vec<PathBuf> {
        let common = self.common_directory();
        let named = configured(&common.join("config"), "excludesfile").and_then(|value| {
            value.strip_prefix("~/").map_or(Some(self.checkout.join(&value)), |rest| Some(home?.join(rest)))
        });
        [common.join("info/exclude")].into_iter().chain(named).collect()
    }

    pub fn common_directory(&self) -> PathBuf {
        let own = self.own_directory();
        follow(&own.join("commondir"), "").unwrap_or(own)
    }

    pub fn own_directory(&self) -> PathBuf {
        let link = self.checkout.join(".git");
        follow(&link, "gitdir: ").unwrap_or(link)
    }
}

/// What one decision on trust covers. A home directory that is kept in git does not make one
/// repository of all that is in it.
pub fn trusted_as_one(directory: &Path, environment: &Environment) -> Repository {
    let repository = Repository::of(directory);
    if environment.get("HOME").is_some_and(|home| real_path(home.as_ref()).starts_with(&repository.checkout))
    {
        return Repository { checkout: directory.into(), main: directory.into() };
    }
    repository
}

/// With symlinks resolved, as far as the path exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolved =
        |start: &Path| Some(start.real().ok()?.iter().chain(path.strip_prefix(start).ok()?).collect());
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.into())
}

/// `core.excludesFile` of the user's own git configuration, or its default.
pub fn global_ignore_file(environment: &Environment) -> Option<PathBuf> {
    let home = Path::new(environment.get("HOME")?);
    let own =
        environment.get("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from).join("git");
    let configurations = [home.join(".gitconfig"), own.join("config")];
    configurations
        .iter()
        .find_map(|file| configured(file, "excludesfile"))
        .map(|value| home.join(value.strip_prefix("~/").unwrap_or(&value)))
        .or(Some(own.join("ignore")))
}

/// The last value of a key in one of git's configuration files, whatever its section.
fn configured(file: &Path, key: &str) -> Option<String> {
    read(file)?.lines().rev().find_map(|line| {
        let (_, value) = line.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
        Some(value.trim().trim_matches('"').into())
    })
}

fn read(file: &Path) -> Option<String> {
    let text = fs::read_to_string(Some(file).filter(|file| file.is_file())?).ok()?;
    Some(text.trim_end_matches(['\n', '\r']).into())
}

fn follow(file: &Path, prefix: &str) -> Option<PathBuf> {
    file.parent()?.join(read(file)?.strip_prefix(prefix)?).real().ok()
}

fn main_of_worktree(checkout: &Path) -> Option<PathBuf> {
    let link = checkout.join(".git");
    let own = follow(&link, "gitdir: ")?;
    let common = follow(&own.join("commondir"), "")?;
    // Any directory can claim to be a worktree. The repository must say so too.
    let is_registered = own.parent()? == common.join("worktrees") && follow(&own.join("gitdir"), "")? == link;
    is_registered.then(|| common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&common).to_owned())
}
