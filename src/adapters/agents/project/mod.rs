//! What a checkout would have an agent run, and whether the user trusts it to.

pub(super) mod instructions;
pub(super) mod sources;

use std::path::{Path, PathBuf};

pub use sources::Sources;

use crate::{
    adapters::{
        repository::{self, Repository},
        store::{self, StateDir},
    },
    domain::{
        environment::Environment,
        error::{Error, Result},
        text, trust,
    },
};

const FILES_NAMED: usize = 4;

/// The configuration that one agent would load in a task's directories. Most have none.
#[derive(Debug, Clone, Default)]
pub struct Project {
    findings: Vec<Finding>,
    /// Why the user's decisions could not be read.
    problem: Option<Error>,
}

/// The files that one decision covers.
#[derive(Debug, Clone)]
pub struct Finding {
    /// What `supervise trust` records.
    pub root: PathBuf,
    /// It differs from the root in a worktree.
    checkout: PathBuf,
    files: Vec<PathBuf>,
    standing: Standing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Standing {
    Undecided,
    Declined,
    /// With `supervise trust`, which the agent knows nothing of.
    Vouched,
    TrustedInAgent,
}

impl Project {
    /// Where there is no such file, this reads nothing.
    pub fn survey(
        sources: &Sources,
        cwd: &Path,
        add_dirs: &[PathBuf],
        environment: &Environment,
        state: &StateDir,
    ) -> Self {
        let found = sources.files(cwd, add_dirs, environment);
        if found.is_empty() {
            return Self::default();
        }
        let loaded = store::trust::load(state);
        let decisions = loaded.as_deref().unwrap_or_default();
        let mut findings: Vec<Finding> = Vec::new();
        for (directory, file) in found {
            let Repository { checkout, main: root } = repository::trusted_as_one(directory, environment);
            if let Some(finding) = findings.iter_mut().find(|finding| finding.checkout == checkout) {
                finding.files.push(file);
                continue;
            }
            let standing = match trust::of(&root, decisions) {
                _ if (sources.trusts)(&checkout, &root, environment) => Standing::TrustedInAgent,
                Some(true) => Standing::Vouched,
                Some(false) => Standing::Declined,
                None => Standing::Undecided,
            };
            findings.push(Finding { root, checkout, files: vec![file], standing });
        }
        Self { findings, problem: loaded.err() }
    }

    pub fn is_empty(&self) -> bool {
        self.findings.is_empty()
    }

    /// It has configuration, and all of that may run. No agent can load a part alone.
    pub fn is_trusted(&self) -> bool {
        !self.is_empty() && !self.is_untrusted()
    }

    pub fn is_untrusted(&self) -> bool {
        self.untrusted().next().is_some()
    }

    /// What the user has yet to be asked about.
    pub fn undecided(&self) -> impl Iterator<Item = &Finding> {
        self.with(Standing::Undecided).filter(|_| self.problem.is_none())
    }

    /// What is left out, and how to allow it.
    pub fn warnings(&self, agent: &str) -> Vec<String> {
        let left_out = self.untrusted().map(|finding| {
            format!(
                "{agent} ran without this untrusted directory's {}; the user can allow that with `{}`",
                finding.names(),
                trust::command(&finding.root)
            )
        });
        left_out.chain(self.problem.iter().filter(|_| self.is_untrusted()).map(Error::to_string)).collect()
    }

    /// For what an agent cannot be kept from running.
    pub fn refuse_untrusted(&self, agent: &str) -> Result<()> {
        let Some(finding) = self.untrusted().next() else { return Ok(()) };
        Err(self.problem.clone().unwrap_or_else(|| {
            Error::refused(
                format!(
                    "{} is not trusted, and {agent} cannot be kept from running what is in its {}",
                    finding.root.display(),
                    finding.names()
                ),
                format!(
                    "use another agent, or have the user read that and run `{}`",
                    trust::command(&finding.root)
                ),
            )
        }))
    }

    /// What the agent must be told to trust.
    pub(super) fn vouched(&self) -> impl Iterator<Item = &Finding> {
        self.with(Standing::Vouched).filter(|_| self.is_trusted())
    }

    fn untrusted(&self) -> impl Iterator<Item = &Finding> {
        self.with(Standing::Undecided).chain(self.with(Standing::Declined))
    }

    fn with(&self, standing: Standing) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.standing == standing)
    }
}

impl Finding {
    pub fn names(&self) -> String {
        let name = |file: &PathBuf| file.strip_prefix(&self.checkout).unwrap_or(file).display().to_string();
        text::some_of(self.files.iter().take(FILES_NAMED).map(name), self.files.len())
    }

    pub(super) fn files(&self) -> &[PathBuf] {
        &self.files
    }
}

/// From `cwd` up to the top of its checkout. Outside git, agents search all the way up.
pub(super) fn directories(cwd: &Path) -> Vec<&Path> {
    let mut directories: Vec<&Path> = cwd.ancestors().filter(|path| path.is_absolute()).collect();
    if let Some(top) = directories.iter().position(|path| path.join(".git").exists()) {
        directories.truncate(top + 1);
    }
    directories
}
