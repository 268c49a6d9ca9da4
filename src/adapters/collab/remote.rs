//! The phases on the remote.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::{Checkout, files};
use crate::domain::{
    collab::{BRANCH_PREFIX, MODE_FILE, documents, machine::Mode},
    error::{Error, Result},
};

/// Enough for a large first push, and still an end to a remote that never answers.
const PATIENCE: Duration = Duration::from_secs(120);

const MODES_KEPT: usize = 4096;

pub struct Published {
    pub commit: String,
    pub mode: Arc<Mode>,
}

/// The mode in each commit that has been read, so that a poll costs little however many phases there have been.
fn modes() -> MutexGuard<'static, BTreeMap<String, Arc<Mode>>> {
    static MODES: Mutex<BTreeMap<String, Arc<Mode>>> = Mutex::new(BTreeMap::new());
    MODES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remember(commit: &str, mode: Mode) -> Arc<Mode> {
    let (mut modes, mode) = (modes(), Arc::new(mode));
    if modes.len() >= MODES_KEPT {
        modes.clear();
    }
    modes.insert(commit.into(), mode.clone());
    mode
}

impl Checkout {
    pub(super) fn remote(&self) -> Result<&str> {
        self.remote.as_deref().ok_or_else(|| {
            Error::refused(
                "the repository has no remote named origin",
                "add one with `git remote add origin URL`",
            )
        })
    }

    pub(super) fn tracking(&self, branch: &str) -> Result<String> {
        Ok(format!("refs/remotes/{}/{branch}", self.remote()?))
    }

    /// Moves only the phases' remote-tracking branches.
    pub async fn fetch(&mut self) -> Result<()> {
        let all = format!("{BRANCH_PREFIX}*");
        let refspec = format!("+refs/heads/{all}:{}", self.tracking(&all)?);
        let options = [
            "fetch",
            "--quiet",
            "--prune",
            "--no-prune-tags",
            "--no-tags",
            "--no-write-fetch-head",
            "--refmap=",
        ];
        let fetched = self.git.call(options).arg(self.remote()?).arg(refspec).within(PATIENCE).bytes().await;
        fetched.map_err(|error| Error {
            hint: "check that `git fetch` works there with no prompt".into(),
            ..error
        })?;
        self.list_phases().await
    }

    pub async fn list_phases(&mut self) -> Result<()> {
        let Ok(prefix) = self.tracking("") else { return Ok(()) };
        let list = ["for-each-ref", "--format=%(objectname) %(refname)", &format!("{prefix}{BRANCH_PREFIX}")];
        let branches = self.git.call(list).text().await?;
        let branches: Vec<_> = (branches.lines())
            .filter_map(|line| {
                line.split_once(' ').and_then(|(commit, name)| Some((commit, name.strip_prefix(&prefix)?)))
            })
            .collect();
        let known: Vec<_> = branches.iter().map(|(commit, _)| modes().get(*commit).cloned()).collect();
        let unknown = branches.iter().zip(&known).filter(|(_, mode)| mode.is_none());
        let unknown: Vec<&str> = unknown.map(|((commit, _), _)| *commit).collect();
        let mut blobs = self.read_all(&unknown, MODE_FILE).await?.into_iter();
        self.phases.clear();
        for ((commit, branch), known) in branches.into_iter().zip(known) {
            let mode = known.map(Ok).or_else(|| {
                let shown = format!("{MODE_FILE} of the remote's {branch}");
                Some(files::parse_mode(&blobs.next()??, Path::new(&shown)).map(|mode| remember(commit, mode)))
            });
            let is_its_own = |mode: &Mode| {
                mode.branch.as_deref() == Some(branch)
                    && mode.phase.as_ref().is_some_and(|phase| phase.branch() == branch)
            };
            match mode {
                // A branch that was made from a phase's is no phase.
                Some(Ok(mode)) if is_its_own(&mode) => {
                    self.phases.push(Published { commit: commit.into(), mode })
                }
                Some(Err(error)) if self.branch.as_deref() == Some(branch) => return Err(error),
                Some(Err(error)) if !self.warnings.contains(&error.message) => {
                    self.warnings.push(error.message)
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// One file from each commit. `None` if it has none, or one over the limit.
    pub(super) async fn read_all(&self, commits: &[&str], name: &str) -> Result<Vec<Option<Vec<u8>>>> {
        let wanted: String = commits.iter().map(|commit| format!("{commit}:{name}\n")).collect();
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let found = self.git.call(["cat-file", "--batch-check", "--buffer"]).stdin(wanted).text().await?;
        let blob = |line| match str::split(line, ' ').collect::<Vec<_>>()[..] {
            [id, "blob", size] => {
                size.parse().ok().filter(|&size| size <= documents::MOST_BYTES).map(|size| (id, size))
            }
            _ => None,
        };
        let blobs: Vec<Option<(&str, usize)>> = found.lines().map(blob).collect();
        let ids: String = blobs.iter().flatten().map(|(id, _)| format!("{id}\n")).collect();
        let all = self.git.call(["cat-file", "--batch=", "--buffer"]).stdin(ids).bytes().await?;
        let mut rest = &all[..];
        // Each stands between an empty heading and a newline.
        let mut next = |size: usize| rest.split_off(..size + 2).map(|framed| framed[1..=size].to_vec());
        Ok(blobs.into_iter().map(|blob| next(blob?.1)).collect())
    }

    pub(super) fn published(&self, branch: &str) -> Option<&Published> {
        self.phases.iter().find(|phase| phase.mode.branch.as_deref() == Some(branch))
    }

    pub(super) async fn push(&mut self, commit: &str, branch: &str, mode: &Mode) -> Result<()> {
        let before = self.published(branch).map(|phase| phase.commit.clone());
        let push = self.git.call(["push", "--quiet", "--no-follow-tags", self.remote()?]);
        let Err(error) = push.arg(format!("{commit}:refs/heads/{branch}")).within(PATIENCE).bytes().await
        else {
            self.phases.retain(|phase| phase.mode.branch != mode.branch);
            self.phases.push(Published { commit: commit.into(), mode: remember(commit, mode.clone()) });
            // A clone of one branch does not do this by itself.
            return self.git.call(["update-ref", &self.tracking(branch)?, commit]).bytes().await.map(drop);
        };
        let failed =
            Error { hint: "nothing has changed, so try again once that is put right".into(), ..error };
        if self.fetch().await.is_err() {
            return Err(Error {
                hint: "this clone is as it was; once the remote answers, fetch and try again".into(),
                ..failed
            });
        }
        match self.published(branch).filter(|now| Some(&now.commit) != before.as_ref()) {
            None => Err(failed),
            // Only the remote's answer was lost.
            Some(now) if self.git.is_ancestor(commit, &now.commit).await? => Ok(()),
            Some(now) => Err(Error::refused(
                format!("someone else pushed to {branch} first, and the phase is now {}", now.mode.state),
                "this clone is as it was; see what is next with sync_status",
            )),
        }
    }
}
