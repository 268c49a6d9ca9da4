//! Running the `git` program: with no prompt, under a time limit, and starting nothing that the
//! repository names.

mod call;
pub mod excerpt;
pub mod paths;
pub(crate) mod programs;
#[cfg(all(test, unix))]
mod tests;
pub mod trees;
pub mod unreviewed;

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

pub use call::Call;

use super::{
    directories,
    platform::Inheritance,
    repository,
    store::{self, StateDir},
};
use crate::domain::{
    environment::Environment,
    error::{Error, Result},
    os_bytes::os_str,
    trust,
};

/// These would point git at the repository of whoever started the caller, such as a hook's, or
/// change what arguments mean.
const DROPPED: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const FIXED: &[(&str, &str)] = &[
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_EDITOR", ":"),
    ("GIT_PAGER", "cat"),
    // A query must not take the index's lock from under the user.
    ("GIT_OPTIONAL_LOCKS", "0"),
    // Callers match on some of git's words.
    ("LANGUAGE", "en"),
];

/// The client for whom git is run.
#[derive(Clone)]
pub struct User {
    pub environment: Environment,
    pub inheritance: Inheritance,
    /// Says which repositories they trust.
    pub state: StateDir,
}

impl User {
    pub async fn git(&self, directory: &Path) -> Result<Git> {
        let is_trusted = || {
            let root = repository::trusted_as_one(directory, &self.environment).main;
            store::trust::load(&self.state).is_ok_and(|decisions| trust::of(&root, &decisions) == Some(true))
        };
        Git::open_with(directory, &self.environment, self.inheritance, &[], is_trusted).await
    }
}

/// git, in one directory, as one caller would run it.
#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    directory: PathBuf,
    environment: Environment,
    inheritance: Inheritance,
    /// The repository names a way to log in, and is not trusted to.
    lacks_own_login: bool,
    remotes: BTreeSet<String>,
}

impl Git {
    /// Reads the directory's configuration once, so open it again after others may have changed that.
    /// The directory need not be in a repository.
    pub async fn open(directory: &Path, environment: &Environment, inheritance: Inheritance) -> Result<Self> {
        Self::open_with(directory, environment, inheritance, &[], || false).await
    }

    /// `paths` are variables that choose the repository, and are otherwise dropped.
    async fn open_with(
        directory: &Path,
        environment: &Environment,
        inheritance: Inheritance,
        paths: &[(&str, PathBuf)],
        is_trusted: impl FnOnce() -> bool,
    ) -> Result<Self> {
        let program = directories::on_path("git", environment)
            .ok_or_else(|| Error::refused("git is not on the PATH", "install git 2.39 or later"))?;
        let mut environment = without_repository(environment);
        FIXED.iter().for_each(|(name, value)| environment.set(name, value));
        paths.iter().for_each(|(name, path)| environment.set(name, path));
        let mut git = Self {
            program,
            directory: directory.into(),
            environment,
            inheritance,
            lacks_own_login: false,
            remotes: BTreeSet::new(),
        };
        let configuration = git.call(["config", "--list", "--show-scope", "-z"]).bytes().await?;
        git.lacks_own_login = programs::disarm(&configuration, &mut git.environment, is_trusted);
        git.remotes = fields(&configuration).skip(1).step_by(2).filter_map(remote_of).collect();
        Ok(git)
    }

    /// Overrides a setting for every later call.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        programs::configure(&mut self.environment, key.as_bytes(), value.as_bytes());
        self
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn remotes(&self) -> &BTreeSet<String> {
        &self.remotes
    }

    pub async fn is_ancestor(&self, old: &str, new: &str) -> Result<bool> {
        Ok(self.call(["merge-base", "--is-ancestor", old, new]).answer().await?.is_some())
    }

    /// The first argument is the subcommand.
    pub fn call(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Call<'_> {
        let mut arguments: Vec<OsString> = arguments.into_iter().map(|word| word.as_ref().into()).collect();
        if let Some(verb) = arguments.first().and_then(|verb| verb.to_str()) {
            let options = programs::options_for(verb);
            arguments.splice(1..1, options.iter().map(Into::into));
        }
        Call::new(self, arguments)
    }
}

/// The name in a setting such as `remote.NAME.url`, which has its value on further lines.
fn remote_of(setting: &[u8]) -> Option<String> {
    let key = str::from_utf8(setting.split(|&byte| byte == b'\n').next()?).ok()?;
    Some(key.strip_prefix("remote.")?.rsplit_once('.')?.0.into())
}

/// An environment in which git finds its repository from its directory.
pub fn without_repository(environment: &Environment) -> Environment {
    let kept = environment.iter().filter(|(name, _)| !DROPPED.iter().any(|dropped| name == dropped));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The fields of `-z` output.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|&byte| byte == 0).map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}

/// A path that `git rev-parse` knows.
pub async fn locate(git: &Git, question: &[&str]) -> Result<PathBuf> {
    let mut path = git.call(["rev-parse", "--path-format=absolute"].iter().chain(question)).bytes().await?;
    path.pop();
    Ok(os_str(&path).into())
}

pub async fn resolve(git: &Git, revision: &str) -> Result<Option<String>> {
    git.call(["rev-parse", "--verify", "--quiet", revision]).answer().await
}
