use std::{fmt::Write, time::Duration};

use jiff::Timestamp;
use serde_json::json;

use super::{Exit, output, tasks::Format};
use crate::{
    actors::daemon::{self, Mode},
    adapters::socket,
    client::Client,
    domain::{error::Result, select::Filter, text},
    msgs::{
        protocol::{Admit, Crash, List, Machinery, Shutdown, SurveyTree},
        root::{Branch, Role},
    },
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Say whether a daemon runs; this starts none
    #[command(after_help = "Example: supervise daemon status --json")]
    Status(Format),
    /// Stop the daemon, which interrupts the turns under way
    #[command(after_help = "Example: supervise daemon stop")]
    Stop,
    /// Host the daemon in the foreground, for a service manager
    #[command(after_help = "Example: supervise daemon run")]
    Run {
        #[arg(long, hide = true)]
        on_demand: bool,
    },
    #[command(hide = true)]
    Crash { actor: Role },
}

pub async fn daemon(client: &Client, verb: Verb) -> Result<Exit> {
    match verb {
        Verb::Status(format) => status(client, format).await?,
        Verb::Stop => stop(client).await?,
        Verb::Run { on_demand: false } => daemon::run(client.state.clone(), Mode::Foreground).await?,
        Verb::Run { on_demand: true } => {
            // The client that started this daemon reads its stdout for a complaint.
            daemon::run(client.state.clone(), Mode::OnDemand)
                .await
                .inspect_err(|error| drop(output::json(error)))?;
        }
        Verb::Crash { actor } => client.call(Crash(actor)).await?,
    }
    Ok(Exit::Done)
}

fn live_tasks() -> List {
    List { filter: Filter { live_only: true, ..Filter::default() }, after_revision: None }
}

async fn status(client: &Client, format: Format) -> Result<()> {
    let root = client.state.root();
    let mut fields = json!({"running": false, "pid": null, "state_dir": root});
    let mut text = format!("no daemon is running for {}", root.display());
    if let Some(owner) = socket::owner(&client.state) {
        let age = text::duration(
            Duration::try_from(Timestamp::now().duration_since(owner.started_at)).unwrap_or_default(),
        );
        text = format!(
            "daemon {} is running for {}\npid {} on {}, up {age}",
            owner.version,
            root.display(),
            owner.pid,
            owner.host
        );
        fields = json!({"running": true, "pid": owner.pid, "state_dir": root, "host": owner.host,
            "version": owner.version, "started_at": owner.started_at});
        if client.has_daemon().await.unwrap_or(false) {
            let Machinery { tree, terminals, .. } =
                client.call(SurveyTree { after: None, limit: None }).await?;
            let tasks = client.call(live_tasks()).await?.tasks;
            let (outline, live) = (tree.outline(tasks.iter().rev(), &terminals), tasks.len());
            let _ = write!(
                text,
                "; {live} task(s) under way, {} other client(s)\n\n{}",
                tree.clients - 1,
                drawn(&outline)
            );
            fields["live_tasks"] = live.into();
            fields["tree"] = json!(outline);
            fields["clients"] = (tree.clients - 1).into();
            fields["restarts"] = json!(tree.restarts);
        }
    }
    output::leave_if_unread(if format.json {
        output::json(&fields)
    } else {
        output::verbatim(&(text + "\n"))
    });
    Ok(())
}

fn drawn(outline: &[Branch]) -> String {
    let line = |(at, Branch { depth, name, detail, restarts }): (usize, &Branch)| {
        let is_last = outline[at + 1..]
            .iter()
            .find(|later| later.depth <= *depth)
            .is_none_or(|next| next.depth < *depth);
        let stem = if *depth == 0 {
            String::new()
        } else {
            "│   ".repeat(depth - 1) + if is_last { "└── " } else { "├── " }
        };
        let restarts = restarts.map(|count| format!("; {count} restart(s)")).unwrap_or_default();
        format!("{:<28} {detail}{restarts}", stem + name).trim_end().to_owned()
    };
    outline.iter().enumerate().map(line).collect::<Vec<_>>().join("\n")
}

async fn stop(client: &Client) -> Result<()> {
    let mut text = "no daemon was running".to_owned();
    if client.has_daemon().await? {
        text = match client.call(live_tasks()).await?.matching {
            0 => "the daemon has stopped".into(),
            live => {
                format!("the daemon has stopped, and interrupted {live} task(s); a follow-up resumes each")
            }
        };
        client.admit(Admit::ToTakeCharge).await?;
        // It may close the connection before its reply is out. The lock tells when it has gone.
        let _ = client.call(Shutdown).await;
        socket::wait_for_lock(&client.state)?;
    }
    output::print(&(text + "\n"));
    Ok(())
}
