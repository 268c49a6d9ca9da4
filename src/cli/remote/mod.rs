//! `supervise --host NAME …`

mod console;
mod listing;
pub mod relayed;
mod target;

use std::time::Duration;

use tokio::time::Instant;

use console::Console;
pub use target::Target;

use super::{
    Exit,
    output::{self, DIM, YELLOW, paint},
    run::Interrupts,
};
use crate::{
    adapters::remote::{
        messages::{Order, Progress, Request},
        ssh::Link,
    },
    client::Client,
    domain::{
        error::{Doing, Error, Result},
        host::Host,
        pairing::TOKEN,
        settings,
    },
    msgs::protocol::{Admit, VERSION},
};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The command's exit status.
pub async fn run(client: &Client, target: Target, lists: Option<super::tasks::Format>) -> Result<u8> {
    let settings = client.settings()?;
    let hosts = target.hosts.iter().map(|name| Host::named(name, &settings)).collect::<Result<Vec<_>>>()?;
    match (&hosts[..], lists) {
        (_, Some(format)) if hosts.len() > 1 || target.is_after_verb => {
            listing::list(client, &hosts, &target, format).await.map(|exit| exit as u8)
        }
        ([host], _) => attend(client, host, request(client, host, &target).await?).await,
        _ => Err(Error::usage("only `tasks` and `bg` take several hosts", "run it once for each")),
    }
}

async fn request(client: &Client, host: &Host, target: &Target) -> Result<Request> {
    let mut variables = Vec::new();
    if let Some(file) = &host.settings.token_file {
        // The token must not give a worker, or a script that is refused here, a way in there.
        client.admit(Admit::ToTakeCharge).await?;
        let file = client.caller.origin().absolute(file);
        let token = std::fs::read(&file).doing("read the token in", &file)?;
        variables.push((TOKEN.into(), encoding_rs::UTF_8.decode(&token).0.trim().into()));
    }
    Ok(Request {
        host: host.name.clone(),
        arguments: target.words()?,
        directory: target.directory.clone().or_else(|| host.settings.cwd.clone()),
        variables,
        terminal: None,
        progress: Progress::default(),
    })
}

/// Runs the command, over as many connections as it takes.
async fn attend(client: &Client, host: &Host, mut request: Request) -> Result<u8> {
    let mut interrupts = Interrupts::catch(client)?;
    let mut console = Console::new(client);
    console.describe(&mut request);
    let open = async |request: &Request, is_attended| {
        Link::open(host, client.caller.origin(), VERSION, is_attended, request.clone()).await
    };
    let mut link = tokio::select! {
        link = open(&request, Console::is_attended()) => link?,
        () = interrupts.next() => return Ok(Exit::Cancelled as u8),
    };
    loop {
        let (orders, mut was_interrupted) = (link.orders.clone(), false);
        let interrupt = async {
            interrupts.next().await;
            was_interrupted = true;
            // A second signal gives up on a host that does not answer.
            tokio::select! {
                () = async { _ = orders.send(Order::Interrupt).await; std::future::pending().await } => {}
                () = interrupts.next() => {}
            }
        };
        tokio::select! {
            status = console.serve(link, &mut request.progress) => if let Some(status) = status { return Ok(status) },
            () = interrupt => {}
        }
        if was_interrupted {
            return Ok(abandon(host, &request.progress));
        }
        if !request.progress.can_resume() || host.settings.reconnect_seconds == 0 {
            return Err(lost(host, &request.progress, ""));
        }
        output::note(&paint(YELLOW, &format!("! lost the connection to {}; reconnecting", host.name)));
        console.describe(&mut request);
        let reconnect = async {
            let (end, mut pause) =
                (Instant::now() + settings::seconds(host.settings.reconnect_seconds), FIRST_PAUSE);
            loop {
                tokio::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
                match open(&request, false).await {
                    Err(_) if Instant::now() < end => {}
                    outcome => return outcome,
                }
            }
        };
        link = tokio::select! {
            link = reconnect => link.map_err(|error| lost(host, &request.progress, &format!(" ({})", error.message)))?,
            () = interrupts.next() => return Ok(abandon(host, &request.progress)),
        };
        output::note(&paint(DIM, "reconnected"));
    }
}

fn lost(host: &Host, progress: &Progress, cause: &str) -> Error {
    Error::refused(format!("lost the connection to {}{cause}", host.name), what_goes_on(host, progress))
}

fn abandon(host: &Host, progress: &Progress) -> u8 {
    output::error(&format!("{} has not confirmed the interrupt", host.name), &what_goes_on(host, progress));
    Exit::Cancelled as u8
}

fn what_goes_on(host: &Host, progress: &Progress) -> String {
    let there = format!("supervise --host {}", host.name);
    match (progress.task, &progress.race) {
        (Some(id), _) => {
            format!("the task goes on there; follow it with `{there} logs {id}` or `{there} wait {id}`")
        }
        (_, Some(id)) => format!("the race goes on there; follow it with `{there} race {id}`"),
        _ => format!("whatever had started goes on there; see `{there} tasks` and `{there} term ls`"),
    }
}
