//! The changes in a checkout that someone wants reviewed.

use std::{fmt, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    Git, User, locate,
    paths::{self, Paths},
    resolve,
    trees::Index,
};
use crate::domain::{
    changes::report,
    error::{Doing, Error, Result},
    text,
};

/// What a hook is given, to say which index and repository it is about.
const OF_A_HOOK: [&str; 3] = ["GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    /// With untracked files.
    Uncommitted,
    Staged,
    /// The commits since the branch left this.
    Since(String),
}

impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Uncommitted => out.write_str("uncommitted work"),
            Self::Staged => out.write_str("staged changes"),
            Self::Since(base) => write!(out, "the commits since {}", text::headline(base, 80)),
        }
    }
}

#[derive(Default)]
pub struct Unreviewed {
    /// What the change is, as far as git knows.
    pub description: String,
    pub patch: String,
    pub omissions: Vec<String>,
}

/// `hook_in` is the caller's directory, if its variables are to choose the repository.
pub async fn collect(
    user: &User,
    directory: &Path,
    hook_in: Option<&Path>,
    scope: &Scope,
) -> Result<Unreviewed> {
    let given =
        OF_A_HOOK.into_iter().filter_map(|name| Some((name, hook_in?.join(user.environment.get(name)?))));
    let given: Vec<_> = given.collect();
    let open = |directory| Git::open_with(directory, &user.environment, user.inheritance, &given, || false);
    let top = locate(&open(directory).await?, &["--show-toplevel"]).await.map_err(|error| {
        Error::refused(
            format!("cannot review {}: {}", directory.display(), error.message),
            "review a git checkout, or name a task",
        )
    })?;
    // So a huge file is called binary, and is never held in memory.
    let git = open(&top)
        .await?
        .with("core.bigFileThreshold", "4m")
        .with("diff.noPrefix", "false")
        .with("diff.mnemonicPrefix", "false");
    let head = match resolve(&git, "HEAD^{commit}").await? {
        Some(head) => head,
        None => git.call(["hash-object", "-t", "tree", "--stdin"]).text().await?,
    };
    // Configuration could hide a submodule's change, and then there would be nothing to fail.
    let diff = ["diff", "--no-color", "--find-renames", "--submodule=short", "--ignore-submodules=none"];
    match scope {
        Scope::Staged => Ok(Unreviewed {
            description: "The changes that are staged for a commit. Files on disk may have further edits, which are not part of it.".into(),
            patch: git.call(diff).arg("--cached").arg(head).arg("--").text().await?,
            omissions: Vec::new(),
        }),
        Scope::Since(base) => {
            let unknown = || Error::usage(format!("`{}` shares no commit with HEAD", text::headline(base, 80)), "name a branch or a commit that is fetched, such as origin/main");
            let named = git.call(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{base}^{{commit}}")]).answer().await?;
            let fork = git.call(["merge-base", &named.ok_or_else(unknown)?, &head]).answer().await?.ok_or_else(unknown)?;
            let log = git.call(["log", "--no-show-signature", "--reverse", "--max-count=100", "--format=- %B", &format!("{fork}..{head}"), "--"]).text().await?;
            Ok(Unreviewed {
                description: format!("A branch, with these commits:\n{log}"),
                patch: git.call(diff).arg(fork).arg(head).arg("--").text().await?,
                omissions: Vec::new(),
            })
        }
        Scope::Uncommitted => {
            let untracked = git.call(["ls-files", "-z", "--others", "--exclude-standard"]).bytes().await?;
            let (repositories, files): (Paths, Paths) = paths::parse(&untracked).into_iter().partition(|path| paths::look(&top, path).is_some_and(|found| found.is_dir()));
            let scratch = tempfile::tempdir().doing("create a directory in", &std::env::temp_dir())?;
            let index = match locate(&git, &["--git-path", "index"]).await?.exists() {
                true => Index::copied(&git, scratch.path().join("index")).await?,
                false => Index::empty(&git, scratch.path().join("index")),
            };
            if !files.is_empty() {
                let add = index.call(&["add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"]);
                add.env("GIT_LITERAL_PATHSPECS", "1").stdin(paths::encode(&files)).bytes().await?;
            }
            Ok(Unreviewed {
                description: "Work that is not committed yet.".into(),
                patch: index.call(&diff).arg(head).arg("--").text().await?,
                omissions: Vec::from_iter(report::labelled("new repositories inside this one, so read them yourself", &paths::shown(&repositories))),
            })
        }
    }
}
