//! How a phase stands, from the remote's word and the clone's.

use std::sync::LazyLock;

use jiff::Timestamp;

use super::{Checkout, files, remote::Published};
use crate::adapters::git::Call;
use crate::domain::{
    collab::{
        DIRECTORY, Phase, State, VERDICT_FILE,
        documents::VerdictDocument,
        machine::{CommitId, Mode},
        status::{LeaseStatus, Status, Sync, Transition},
    },
    error::{Error, Result},
    text,
};

const TRANSITIONS_SHOWN: usize = 50;
const PHASES_SHOWN: usize = 20;

pub struct View<'a> {
    pub mode: &'a Mode,
    pub sync: Sync,
    /// The newest code of the phase: the clone's if that is ahead, and else the remote's.
    pub tip: Option<&'a str>,
    pub is_stale: bool,
}

impl Checkout {
    pub(super) fn checked_out(&self) -> Option<&Published> {
        self.published(self.branch.as_ref()?)
    }

    /// The phase that a status is of.
    fn chosen(&self) -> Option<&Published> {
        let open = || self.phases.iter().filter(|phase| phase.mode.is_open());
        (self.checked_out().filter(|phase| phase.mode.is_open()))
            .or_else(|| open().max_by_key(|phase| phase.mode.history.first().map(|step| step.at)))
            .or_else(|| {
                let latest =
                    self.phases.iter().max_by_key(|phase| phase.mode.history.last().map(|step| step.at));
                latest.filter(|_| !self.is_on_deleted_phase())
            })
    }

    /// The phase and the state that a status has, without the runs of git that the rest takes.
    pub fn standing(&self) -> (Option<&Phase>, State) {
        match self.chosen() {
            Some(Published { mode, .. }) => (mode.phase.as_ref(), mode.state),
            // Hosts delete a branch when it is merged, whatever its phase's state.
            None => (self.local.as_ref().and_then(|mode| mode.phase.as_ref()), State::Closed),
        }
    }

    async fn view(&self) -> Result<View<'_>> {
        if let Some(phase) = self.chosen() {
            return self.view_of(phase).await;
        }
        static NO_PHASE: LazyLock<Mode> = LazyLock::new(Mode::default);
        self.check_set_up()?;
        let mode = self.local.as_ref().unwrap_or(&NO_PHASE);
        let sync = if mode.phase.is_some() { Sync::Unpublished } else { Sync::Current };
        Ok(View { mode, sync, tip: None, is_stale: false })
    }

    fn is_on_deleted_phase(&self) -> bool {
        let holds_phase =
            self.local.as_ref().is_some_and(|mode| mode.phase.is_some() && mode.branch == self.branch);
        holds_phase && self.checked_out().is_none()
    }

    pub(super) async fn view_of<'a>(&'a self, Published { commit, mode }: &'a Published) -> Result<View<'a>> {
        // Steps come only from the remote, so a forced push has taken these off it, and they must not go back.
        let has_lost_steps =
            self.local.as_ref().is_some_and(|local| local.phase == mode.phase && local.step() > mode.step());
        let (sync, tip) = match self.head.as_ref().filter(|_| mode.branch == self.branch) {
            None => (Sync::NotCheckedOut, commit),
            Some(head) if head == commit => (Sync::Current, commit),
            Some(head) => match self.git.call(["merge-base", head, commit]).answer().await? {
                Some(base) if base == *head => (Sync::Behind, commit),
                Some(base) if base == *commit && !has_lost_steps => (Sync::Ahead, head),
                _ => (Sync::Diverged, commit),
            },
        };
        // A commit that a forced push has taken away cannot be compared, and is stale too.
        let is_stale = match mode.commit_under_review() {
            Some(CommitId(reviewed)) => {
                !self.compare_code("--quiet", reviewed, tip).output().await?.succeeded()
            }
            None => false,
        };
        Ok(View { mode, sync, tip: Some(tip), is_stale })
    }

    pub(super) fn compare_code(&self, how: &str, old: &str, new: &str) -> Call<'_> {
        let all_but_ours = format!(":(exclude){DIRECTORY}");
        self.git.call([
            "diff-tree",
            "-r",
            "-M",
            "--ignore-submodules=none",
            how,
            old,
            new,
            "--",
            &all_but_ours,
        ])
    }

    pub async fn status(&self) -> Result<Status> {
        let View { mode, sync, is_stale, .. } = self.view().await?;
        let short = |words: &String, bytes| text::clip(words, bytes).into_owned();
        let (phase, state) = self.standing();
        let is_gone = sync == Sync::Unpublished;
        let lease = mode.lease.as_ref().filter(|_| !is_gone).map(|lease| LeaseStatus {
            role: lease.role,
            owner: short(&lease.owner, 100),
            expires_at: lease.expires_at,
            ours: lease.owner == self.owner,
            expired: lease.expires_at <= Timestamp::now(),
        });
        let is_reviewing =
            mode.state == State::CodexReviewing && lease.as_ref().is_some_and(|lease| lease.ours);
        let written =
            mode.review_commit.as_ref().filter(|_| is_reviewing && !is_stale).and_then(|reviewed| {
                VerdictDocument::parse(&files::read_text(self.top(), VERDICT_FILE).ok()?).on(reviewed).ok()
            });
        let others = self
            .phases
            .iter()
            .map(|phase| &phase.mode)
            .filter(|other| other.is_open() && other.phase != mode.phase);
        Ok(Status {
            state,
            phase: phase.cloned(),
            branch: mode.branch.clone(),
            goal: mode.goal.as_ref().map(|goal| short(goal, 1000)),
            round: mode.round,
            step: mode.step(),
            lease,
            verdict: mode.verdict,
            review_commit: mode.review_commit.clone().map(|CommitId(id)| id),
            stale: is_stale,
            written_verdict: written,
            reason: mode.reason.as_ref().map(|reason| short(reason, 1000)),
            current_branch: self.branch.clone(),
            branch_matches: self.branch.is_some() && self.branch == mode.branch,
            sync,
            head: self.head.clone(),
            other_open_phases: others.filter_map(|other| other.phase.clone()).take(PHASES_SHOWN).collect(),
            warnings: self.warnings.iter().rev().take(3).map(|warning| short(warning, 600)).collect(),
            transitions: Vec::new(),
        })
    }

    pub fn transitions(&self) -> Vec<Transition> {
        let mut all = Vec::new();
        for Published { mode, .. } in &self.phases {
            let Some(phase) = &mode.phase else { continue };
            // Two machines' clocks can disagree, and must not reorder a phase's steps.
            let mut time = Timestamp::MIN;
            all.extend(mode.history.iter().map(|step| {
                time = time.max(step.at);
                (time, phase, step)
            }));
        }
        all.sort_by_key(|(time, ..)| *time);
        let latest = all.drain(all.len().saturating_sub(TRANSITIONS_SHOWN)..);
        latest
            .map(|(_, phase, step)| Transition {
                phase: phase.clone(),
                step: step.step,
                state: step.state,
                round: step.round,
                at: step.at,
                by: text::clip(&step.by, 100).into(),
            })
            .collect()
    }

    /// The report or the verdict that goes with the status.
    pub async fn document(&self, name: &str) -> Result<String> {
        match self.view().await? {
            View { sync: Sync::Behind | Sync::Diverged | Sync::NotCheckedOut, tip: Some(tip), .. } => {
                self.document_in(tip, name).await
            }
            _ => files::read_text(self.top(), name),
        }
    }

    pub async fn document_in(&self, commit: &str, name: &str) -> Result<String> {
        let blob = self.read_all(&[commit], name).await?.pop().flatten();
        blob.map(|blob| files::decode(&blob)).ok_or_else(|| {
            Error::refused(format!("{commit:.12} has no {name} within 1 MiB"), "look at that commit with git")
        })
    }

    /// All that the phase has changed, up to the commit under review.
    pub async fn patch(&self, mode: &Mode) -> Result<String> {
        let Some((CommitId(base), CommitId(reviewed))) =
            mode.base_commit.as_ref().zip(mode.review_commit.as_ref())
        else {
            return Ok(String::new());
        };
        let patch = self.compare_code("--patch", base, reviewed).text().await;
        patch.map_err(|error| Error {
            hint: "in a shallow clone, run `git fetch --unshallow`".into(),
            ..error
        })
    }
}
