//! Review across machines.

mod roles;

use std::path::{Path, PathBuf};

pub use roles::fill_role;

use super::Context;
use crate::{
    adapters::{
        audit::Entry,
        collab::{Advance, Checkout, Proposal, files},
        git::paths,
        repository::Repository,
    },
    domain::{
        changes::report,
        collab::{Phase, REPORT_FILE, Role, VERDICT_FILE, machine::Move, status::Status},
        error::{Error, Result},
    },
    msgs::{
        protocol::{Collab, CollabAction, Collaborated, Front},
        workspaces::Place,
    },
};

/// A goal or a reason stands in every later version of the mode's file.
const LONGEST_NOTE: usize = 16 << 10;

pub async fn collab(context: &Context, call: Collab) -> Result<Collaborated> {
    use CollabAction as Action;
    let top = top(context, &call.repo)?;
    let is_local = matches!(
        call.action,
        Action::Init
            | Action::ReadReport
            | Action::ReadVerdict
            | Action::WriteVerdict(..)
            | Action::Status { fetches: false }
    );
    let user = context.user().await;
    let mut checkout =
        if is_local { Checkout::glance(&user, &top).await? } else { Checkout::open(&user, &top).await? };
    call.expected_branch.iter().try_for_each(|branch| checkout.check_on(branch))?;
    match &call.action {
        Action::Init | Action::ReadReport | Action::ReadVerdict => {}
        Action::Status { .. } | Action::Sync { .. } | Action::Open { .. } => {}
        _ => checkout.check_branch()?,
    }
    if !is_local {
        checkout.fetch().await?;
    }
    context.to_the_end(async move |context| carry_out(&context, checkout, call.action).await).await
}

fn top(context: &Context, repo: &Path) -> Result<PathBuf> {
    let (origin, settings) = (context.caller.origin(), context.settings()?);
    if context.caller.front == Front::Mcp && !(repo.is_absolute() || repo.starts_with("~")) {
        return Err(Error::usage(
            format!("repoPath `{}` is not absolute", repo.display()),
            "give the clone's whole path",
        ));
    }
    let repository = Repository::of(&origin.workspace(repo, &settings)?);
    if !repository.exists() {
        let message = format!("{} is not in a git repository", repository.checkout.display());
        return Err(Error::refused(message, "use a clone of the remote that both sides share"));
    }
    origin.workspace(&repository.checkout, &settings)
}

async fn carry_out(context: &Context, mut checkout: Checkout, action: CollabAction) -> Result<Collaborated> {
    use CollabAction as Action;
    let (mut done, mut document) = (Vec::new(), None);
    let proposal = match action {
        Action::Open { phase, goal } => Some(checkout.propose_opening(phase, note(goal, "goal")?).await?),
        Action::ClaimWork => Some(checkout.propose(Move::Claim(Role::Worker)).await?),
        Action::ClaimReview => Some(checkout.propose(Move::Claim(Role::Reviewer)).await?),
        Action::SubmitReport { extra_paths } => {
            let proposal = checkout.propose_report(checkout.extra_files(&extra_paths).await?).await?;
            done.extend(publish(context, &mut checkout, proposal).await?);
            let left = paths::shown(&checkout.uncommitted(false).await.unwrap_or_default());
            checkout.warnings.extend(report::labelled("edited here, but not submitted", &left));
            None
        }
        Action::PushVerdict(expected) => Some(checkout.propose_verdict(expected).await?),
        Action::Close { reason, abandons } => {
            Some(checkout.propose(Move::Close { reason: note(reason, "reason")?, abandons }).await?)
        }
        Action::Init => {
            done.extend(report::labelled("wrote", &files::init(checkout.top())?));
            checkout.look().await?;
            record(context, &checkout, &done).await;
            None
        }
        Action::WriteVerdict(verdict, findings) => {
            checkout.write_verdict(verdict, findings).await?;
            done.push(format!("wrote {verdict} to {VERDICT_FILE}; it is not pushed yet"));
            record(context, &checkout, &done).await;
            None
        }
        Action::ReadReport | Action::ReadVerdict => {
            let name = if matches!(action, Action::ReadReport) { REPORT_FILE } else { VERDICT_FILE };
            document = Some(checkout.document(name).await?);
            None
        }
        Action::Sync { phase } => {
            done.extend(synchronize(context, &mut checkout, phase).await?);
            record(context, &checkout, &done).await;
            let status = Status { transitions: checkout.transitions(), ..checkout.status().await? };
            return Ok(Collaborated { status, done, document });
        }
        Action::Status { .. } => None,
    };
    if let Some(proposal) = proposal {
        done.extend(publish(context, &mut checkout, proposal).await?);
    }
    Ok(Collaborated { status: checkout.status().await?, done, document })
}

fn note(text: Option<String>, what: &str) -> Result<Option<String>> {
    match text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()) {
        Some(text) if text.len() > LONGEST_NOTE => Err(Error::usage(
            format!("the {what} is over the limit of 16 KiB"),
            "commit the details as a file, and name that",
        )),
        text => Ok(text),
    }
}

async fn publish(context: &Context, checkout: &mut Checkout, proposal: Proposal) -> Result<Vec<String>> {
    let _place = make_room(context, checkout, &proposal.advance).await?;
    let files = report::labelled("with", &proposal.files);
    checkout.publish(proposal).await?;
    let done =
        vec![format!("pushed one commit{}", files.map(|files| format!(", {files}")).unwrap_or_default())];
    record(context, checkout, &done).await;
    Ok(done)
}

async fn record(context: &Context, checkout: &Checkout, done: &[String]) {
    if !done.is_empty() {
        let (phase, state) = checkout.standing();
        context.record(None, Entry::Collab { repo: checkout.top(), phase, state, done }).await;
    }
}

/// A clone that cannot catch up is left as it is, and its status says why.
async fn synchronize(
    context: &Context,
    checkout: &mut Checkout,
    phase: Option<Phase>,
) -> Result<Vec<String>> {
    let mut done = Vec::new();
    if let Some(phase) = phase
        && let Some(advance) = checkout.plan_checking_out(&phase).await?
    {
        let _place = make_room(context, checkout, &advance).await?;
        checkout.advance(advance).await?;
        done.push(format!("checked out {}", phase.branch()));
    }
    let catch_up = async {
        let Some(advance) = checkout.plan_catching_up().await? else { return Ok(None) };
        let _place = make_room(context, checkout, &advance).await?;
        checkout.advance(advance).await.map(|()| Some("fast-forwarded".into()))
    };
    match catch_up.await {
        Ok(moved) => done.extend(moved),
        Err(error) => checkout.warnings.push(error.to_string()),
    }
    Ok(done)
}

/// Code is never changed under a turn that is writing to it.
async fn make_room(context: &Context, checkout: &Checkout, advance: &Advance) -> Result<Option<Place>> {
    if advance.moves_code { context.hold(checkout.top()).await.map(Some) } else { Ok(None) }
}
