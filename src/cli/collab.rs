//! `supervise collab …`

use std::path::PathBuf;

use serde_json::json;

use super::{
    Exit,
    output::{self, DIM, paint},
    remote::relayed,
};
use crate::{
    client::Client,
    domain::{collab::documents::Findings, error::Result, review::Verdict, text},
    msgs::protocol::{Collab, CollabAction, Collaborated},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
    /// The clone [default: this directory's]
    #[arg(long, global = true, value_name = "DIR", visible_alias = "cwd", alias = "repo")]
    repo_path: Option<PathBuf>,
    /// Refuse unless this branch is checked out
    #[arg(long, global = true, value_name = "BRANCH")]
    expected_branch: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Write the files in .agent/ that are missing
    #[command(after_help = "Example: supervise collab init")]
    Init,
    /// Show the phase's state, as of the last fetch
    #[command(after_help = "Example: supervise collab status --fetch-first")]
    Status {
        /// Fetch first
        #[arg(long)]
        fetch_first: bool,
    },
    /// Fetch all phases, and fast-forward the one that is checked out
    #[command(after_help = "Example: supervise collab fetch fix-login")]
    Fetch {
        /// Check this phase out; the clone must be clean
        phase: Option<String>,
    },
    /// Fetch, fast-forward and show the status
    #[command(alias = "sync_status", after_help = "Example: supervise collab sync-status --json")]
    SyncStatus,
    /// Start a phase on the new branch collab/PHASE
    #[command(
        alias = "open_phase",
        after_help = "Example: supervise collab open-phase fix-login --goal \"Fix the redirect\""
    )]
    OpenPhase {
        /// Up to 64 ASCII letters, digits and `-_.`
        phase: String,
        /// What the work is
        #[arg(long)]
        goal: Option<String>,
    },
    /// Take the worker's lease
    #[command(alias = "claim_work", after_help = "Example: supervise collab claim-work")]
    ClaimWork,
    /// Commit the report and these paths, and push them for review
    #[command(
        alias = "submit_report",
        after_help = "Example: supervise collab submit-report src/login.rs tests"
    )]
    SubmitReport {
        /// Files or directories, relative to the top of the repository
        extra_paths: Vec<String>,
    },
    /// Print the worker's report
    #[command(alias = "read_report", after_help = "Example: supervise collab read-report")]
    ReadReport,
    /// Take the reviewer's lease, or restart a stale review
    #[command(alias = "claim_review", after_help = "Example: supervise collab claim-review")]
    ClaimReview,
    /// Write the verdict in this clone
    #[command(
        alias = "write_verdict",
        after_help = "Example: supervise collab write-verdict FAIL --required-changes \"Add a test.\""
    )]
    WriteVerdict {
        /// On the commit that was claimed for review
        #[arg(ignore_case = true)]
        verdict: Verdict,
        /// What is good as it is
        #[arg(
            long,
            value_name = "TEXT",
            default_value_t,
            hide_default_value = true,
            allow_hyphen_values = true
        )]
        accepted: String,
        /// What the worker must change; needed for a FAIL
        #[arg(
            long,
            value_name = "TEXT",
            default_value_t,
            hide_default_value = true,
            allow_hyphen_values = true
        )]
        required_changes: String,
        /// What could still go wrong
        #[arg(
            long,
            value_name = "TEXT",
            default_value_t,
            hide_default_value = true,
            allow_hyphen_values = true
        )]
        risks: String,
        /// What should happen next
        #[arg(
            long,
            value_name = "TEXT",
            default_value_t,
            hide_default_value = true,
            allow_hyphen_values = true
        )]
        next_step: String,
    },
    /// Publish the written verdict
    #[command(alias = "push_verdict", after_help = "Example: supervise collab push-verdict PASS")]
    PushVerdict {
        /// Refuse unless this is the one that is written
        #[arg(ignore_case = true)]
        verdict: Option<Verdict>,
    },
    /// Print the reviewer's verdict
    #[command(alias = "read_verdict", after_help = "Example: supervise collab read-verdict")]
    ReadVerdict,
    /// End a phase that has passed; this merges nothing
    #[command(after_help = "Example: supervise collab close --abandon --reason \"Not needed.\"")]
    Close {
        /// Why it ends
        #[arg(long)]
        reason: Option<String>,
        /// End it without a PASS
        #[arg(long)]
        abandon: bool,
    },
}

pub async fn collab(client: &Client, args: Args) -> Result<Exit> {
    let action = match args.verb {
        Verb::Init => CollabAction::Init,
        Verb::Status { fetch_first } => CollabAction::Status { fetches: fetch_first },
        Verb::Fetch { phase } => CollabAction::Sync { phase: phase.map(TryInto::try_into).transpose()? },
        Verb::SyncStatus => CollabAction::Sync { phase: None },
        Verb::OpenPhase { phase, goal } => CollabAction::Open { phase: phase.try_into()?, goal },
        Verb::ClaimWork => CollabAction::ClaimWork,
        Verb::SubmitReport { extra_paths } => CollabAction::SubmitReport { extra_paths },
        Verb::ReadReport => CollabAction::ReadReport,
        Verb::ClaimReview => CollabAction::ClaimReview,
        Verb::WriteVerdict { verdict, accepted, required_changes, risks, next_step } => {
            CollabAction::WriteVerdict(verdict, Findings { accepted, required_changes, risks, next_step })
        }
        Verb::PushVerdict { verdict } => CollabAction::PushVerdict(verdict),
        Verb::ReadVerdict => CollabAction::ReadVerdict,
        Verb::Close { reason, abandon } => CollabAction::Close { reason, abandons: abandon },
    };
    let repo = args.repo_path.unwrap_or_else(|| client.caller.cwd.clone());
    let Collaborated { status, done, document } =
        client.call(Collab { repo, expected_branch: args.expected_branch, action }).await?;
    let next = status
        .next_step(|tool| relayed::addressed(&format!("`supervise collab {}`", tool.replace('_', "-"))));
    if args.json {
        let mut fields = json!(status);
        fields["next"] = next.into();
        document.into_iter().for_each(|content| fields["content"] = content.into());
        output::leave_if_unread(output::json(&fields));
    } else if let Some(document) = document {
        output::leave_if_unread(output::verbatim(&document));
    } else {
        output::print(&text::inert(&([done, status.lines()].concat().join("\n") + "\n")));
        output::note(&paint(DIM, &next));
    }
    Ok(Exit::Done)
}
