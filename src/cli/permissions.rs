use std::path::PathBuf;

use serde_json::json;

use super::{
    Exit, asking,
    output::{self, DIM, paint},
    tasks::Format,
};
use crate::{
    adapters::{platform::RealPath, store::grants},
    client::{Client, Reader},
    domain::{
        error::Result,
        permission::{Grant, SHELL_TOOL},
        select::Filter,
        task::Status,
    },
    msgs::protocol::{AddGrant, RevokeGrants},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Always allow a command prefix in this repository and its worktrees
    #[command(after_help = "Example: supervise permissions add \"npm test\"")]
    Add {
        /// The words that a command starts with
        prefix: String,
        /// In the repository of this directory
        #[arg(long, value_name = "DIR", default_value = ".")]
        cwd: PathBuf,
    },
    /// Take a grant back
    #[command(after_help = "Example: supervise permissions revoke \"npm test\"")]
    Revoke {
        /// The prefix, as it was granted
        #[arg(required_unless_present = "all")]
        prefix: Option<String>,
        /// In the repository of this directory
        #[arg(long, value_name = "DIR", default_value = ".")]
        cwd: PathBuf,
        /// In every repository; with no prefix, every grant
        #[arg(long, conflicts_with = "cwd")]
        all: bool,
    },
}

pub async fn permissions(client: &Client, args: Args) -> Result<Exit> {
    let say = |what: &str, grant: &Grant| {
        output::print(&(paint(anstyle::Style::new(), &format!("{what}: {grant}")) + "\n"))
    };
    match args.verb {
        Some(Verb::Add { prefix, cwd }) => {
            say("granted", &client.call(AddGrant { command: prefix, directory: cwd }).await?)
        }
        Some(Verb::Revoke { prefix, cwd, all }) => {
            let cwd = client.caller.origin().absolute(&cwd);
            let directory = (!all).then(|| cwd.real().unwrap_or(cwd));
            let revoked =
                client.call(RevokeGrants { tool: SHELL_TOOL.into(), command: prefix, directory }).await?;
            revoked.iter().for_each(|grant| say("revoked", grant));
        }
        None => {
            let granted = grants::load(&client.state)?;
            let tasks = Reader::open(client)
                .await?
                .list(Filter { status: Some(Status::Waiting), ..Filter::default() })
                .await?
                .tasks;
            let waiting: Vec<_> = tasks
                .iter()
                .filter_map(|task| Some((task, task.turn.pending_permission.as_ref()?)))
                .collect();
            if args.format.json {
                let waiting: Vec<_> = waiting.iter().map(|(_, request)| request).collect();
                output::leave_if_unread(output::json(&json!({"granted": granted, "waiting": waiting})));
            } else if granted.is_empty() && waiting.is_empty() {
                output::print(
                    "No task waits, and nothing is granted. Grant a prefix with `supervise permissions add \"npm test\"`.\n",
                );
            } else {
                for (task, request) in waiting {
                    output::print(&format!(
                        "{}\n{}\n",
                        asking::painted(task, request),
                        paint(DIM, &asking::how_to_answer(request))
                    ));
                }
                granted.iter().for_each(|grant| say("granted", grant));
            }
        }
    }
    Ok(Exit::Done)
}
