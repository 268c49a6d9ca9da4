//! Making a change of state into a commit, and publishing it.

use futures_util::future::try_join_all;
use jiff::Timestamp;

use super::{Advance, Checkout, advance, files, view::View};
use crate::{
    adapters::git::{
        self,
        excerpt::Excerpt,
        paths::Paths,
        trees::{self, Entry},
    },
    domain::{
        collab::{
            DIRECTORY, IGNORE_FILE, MODE_FILE, POLICY_FILE, Phase, REPORT_FILE, Role, VERDICT_FILE,
            documents::{self, Findings, VerdictDocument},
            machine::{CommitId, Facts, Mode, Move},
            status::Sync,
        },
        error::{Error, Result},
        review::Verdict,
    },
};

/// A commit that is on no branch yet.
pub struct Proposal {
    commit: String,
    branch: String,
    mode: Mode,
    /// What it holds beside the protocol's files.
    pub files: Vec<String>,
    pub advance: Advance,
}

/// What a commit holds beside the new mode.
#[derive(Default)]
struct Contents {
    from_disk: Paths,
    given: Vec<(&'static str, String)>,
}

impl Checkout {
    fn facts(&self, tip: &str, is_stale: bool) -> Facts {
        let (owner, policy) = (self.owner.clone(), self.policy.clone());
        Facts { owner, policy, now: Timestamp::now(), tip: CommitId(tip.into()), is_stale }
    }

    /// The checked-out phase, if this clone can add to it.
    pub async fn present(&self) -> Result<(Mode, Facts, Sync)> {
        self.check_branch()?;
        let branch = self.branch.as_deref().unwrap_or_default();
        let phase = self.checked_out().ok_or_else(|| {
            Error::refused(
                format!("the remote has no phase on {branch}"),
                "push the branch again, or open another phase",
            )
        })?;
        match self.view_of(phase).await? {
            View { sync: Sync::Diverged, .. } | View { tip: None, .. } => Err(advance::diverged(branch)),
            View { mode, sync, tip: Some(tip), is_stale } => {
                Ok((mode.clone(), self.facts(tip, is_stale), sync))
            }
        }
    }

    pub async fn propose_opening(&self, phase: Phase, goal: Option<String>) -> Result<Proposal> {
        self.check_set_up()?;
        if let Some(open) = self.checked_out().filter(|open| open.mode.is_open()) {
            return Err(Error::refused(
                format!(
                    "this clone is on {}, which is still {}",
                    self.branch.as_deref().unwrap_or_default(),
                    open.mode.state
                ),
                "close that phase, or switch to the branch that the new one should start from",
            ));
        }
        let branch = phase.branch();
        for name in [format!("refs/heads/{branch}"), self.tracking(&branch)?] {
            if git::resolve(&self.git, &name).await?.is_some() {
                return Err(Error::refused(
                    format!("{name} exists already"),
                    "choose another name for the phase",
                ));
            }
        }
        let facts = self.facts(self.head()?, false);
        let mut contents = Contents::default();
        for (name, initial) in files::initial()? {
            match name {
                POLICY_FILE | IGNORE_FILE if files::read(self.top(), name)?.is_some() => {
                    contents.from_disk.insert(name.into());
                }
                POLICY_FILE | IGNORE_FILE | REPORT_FILE | VERDICT_FILE => {
                    contents.given.push((name, initial))
                }
                _ => {}
            }
        }
        self.commit(Mode::opened(phase, goal, &facts), &facts, contents).await
    }

    /// For a move that publishes no file of the user's.
    pub async fn propose(&self, next: Move) -> Result<Proposal> {
        let (mode, facts) = self.after(&next).await?;
        self.commit(mode, &facts, Contents::default()).await
    }

    pub async fn propose_report(&self, mut from_disk: Paths) -> Result<Proposal> {
        let (mode, facts) = self.after(&Move::Submit).await?;
        if !documents::is_filled_in(&files::read_text(self.top(), REPORT_FILE)?) {
            return Err(Error::refused(
                format!("{REPORT_FILE} says no more than its template"),
                "describe the work in it first",
            ));
        }
        from_disk.insert(REPORT_FILE.into());
        self.commit(mode, &facts, Contents { from_disk, ..Contents::default() }).await
    }

    pub async fn propose_verdict(&self, expected: Option<Verdict>) -> Result<Proposal> {
        let reviewed = self.under_our_review().await?;
        let verdict = VerdictDocument::parse(&files::read_text(self.top(), VERDICT_FILE)?).on(&reviewed)?;
        if let Some(expected) = expected.filter(|expected| *expected != verdict) {
            return Err(Error::refused(
                format!("{VERDICT_FILE} says {verdict}, and not {expected}"),
                "write the verdict again, or push the one that is written",
            ));
        }
        let (mode, facts) = self.after(&Move::Judge(verdict)).await?;
        self.commit(mode, &facts, Contents { from_disk: [VERDICT_FILE.into()].into(), ..Contents::default() })
            .await
    }

    pub async fn write_verdict(&self, verdict: Verdict, findings: Findings) -> Result<()> {
        let reviewed = self.under_our_review().await?;
        let document = VerdictDocument { verdict: Some(verdict), commit: reviewed.0.clone(), findings };
        document.on(&reviewed)?;
        files::write(self.top(), VERDICT_FILE, &document.render())
    }

    async fn under_our_review(&self) -> Result<CommitId> {
        let (mode, facts, _) = self.present().await?;
        mode.check_holds(Role::Reviewer, &self.owner)?;
        mode.check_fresh(facts.is_stale)?;
        Ok(mode.review_commit.unwrap_or(facts.tip))
    }

    async fn after(&self, next: &Move) -> Result<(Mode, Facts)> {
        let (mode, facts, sync) = self.present().await?;
        let after = mode.after(next, &facts)?;
        // Only the worker's moves take the user's own commits along.
        if sync == Sync::Ahead && !matches!(next, Move::Submit | Move::Claim(Role::Worker)) {
            return Err(Error::refused(
                "this clone has commits that the remote lacks, and this step would publish them",
                "push them yourself, or move them to another branch",
            ));
        }
        Ok((after, facts))
    }

    async fn commit(&self, mode: Mode, facts: &Facts, mut contents: Contents) -> Result<Proposal> {
        let (CommitId(parent), branch) = (&facts.tip, mode.branch.clone().unwrap_or_default());
        let has_code = contents.from_disk.iter().any(|path| !path.starts_with(DIRECTORY));
        if has_code && self.head()? != parent {
            // A file that the remote has changed meanwhile must not be put back as it was.
            let moved = trees::paths_of(&trees::changes(&self.git, self.head()?, parent).await?);
            if let Some(both) = moved.intersection(&contents.from_disk).next() {
                return Err(Error::refused(
                    format!("{} has changed on the remote too", both.display()),
                    "bring that in with `git pull --autostash`, then try again",
                ));
            }
        }
        contents.given.push((MODE_FILE, files::render_mode(&mode)?));
        let tree = self.tree_with(parent, contents).await?;
        let mut changed = if has_code { trees::changes(&self.git, parent, &tree).await? } else { Vec::new() };
        changed.retain(|change| !change.path.starts_with(DIRECTORY));
        changed
            .iter()
            .filter(|change| !change.deletes())
            .try_for_each(|change| self.check_stays_inside(&change.path))?;

        let message = format!("{branch}: {}", mode.state);
        let commit = match self.git.call(["commit-tree", "-m", &message, "-p", parent, &tree]).text().await {
            Ok(commit) => commit,
            // A reviewer's machine need not have an identity.
            Err(_) => trees::commit(&self.git, &tree, &[parent], &message).await?,
        };
        let (advance, files) =
            (self.plan(&commit, &branch).await?, git::paths::shown(&trees::paths_of(&changed)));
        Ok(Proposal { commit, branch, mode, files, advance })
    }

    async fn tree_with(&self, parent: &str, Contents { from_disk, given }: Contents) -> Result<String> {
        let paths = from_disk.iter().cloned().chain(given.iter().map(|(name, _)| name.into())).collect();
        let read = async {
            let excerpt = Excerpt::read(&self.git, parent, &paths).await?;
            excerpt.on_disk(self.private.join("index"), &from_disk).await.map(|edits| (excerpt, edits))
        };
        let (names, texts): (Vec<_>, Vec<_>) = given.into_iter().unzip();
        let store = try_join_all(texts.into_iter().map(|text| Entry::of_text(&self.git, text)));
        let ((excerpt, mut edits), stored) = tokio::try_join!(read, store)?;
        edits.extend(names.into_iter().zip(stored).map(|(name, entry)| (name.into(), Some(entry))));
        excerpt.write(edits, &mut Vec::new()).await
    }

    /// Once the push has gone through the change stands, so what fails after it is a warning.
    pub async fn publish(&mut self, Proposal { commit, branch, mode, advance, .. }: Proposal) -> Result<()> {
        self.push(&commit, &branch, &mode).await?;
        match self.advance(advance).await {
            Err(error) => {
                self.warnings.push(format!("the change is pushed, but this clone did not follow: {error}"))
            }
            Ok(()) if self.local.as_ref() == Some(&mode) => {}
            Ok(()) => {
                return Err(Error::refused(
                    format!("{} was pushed, but {MODE_FILE} here does not say so", mode.state),
                    "see what changed it with `git status`",
                ));
            }
        }
        Ok(())
    }
}
