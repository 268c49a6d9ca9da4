//! One list of the tasks of several hosts.

use std::{io, sync::Arc};

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;

use super::Target;
use crate::{
    adapters::remote::{
        messages::{Report, Stream},
        ssh::Link,
    },
    cli::{
        Exit, asking,
        output::{self, DIM, YELLOW, paint},
        run::Interrupts,
        tasks::{self, Format},
    },
    client::Client,
    domain::{
        error::{Error, Result},
        host::Host,
        select,
        task::Task,
        text,
    },
    msgs::protocol::VERSION,
};

pub async fn list(client: &Client, hosts: &[Host], target: &Target, format: Format) -> Result<Exit> {
    let mut interrupts = Interrupts::catch(client)?;
    let listings = tokio::select! {
        listings = join_all(hosts.iter().map(|host| fetch(client, host, target, format))) => listings,
        () = interrupts.next() => return Ok(Exit::Cancelled),
    };
    let (mut names, mut tasks, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for (host, listing) in hosts.iter().zip(listings) {
        match listing {
            Ok(listed) => {
                names.extend(listed.iter().map(|_| host.name.as_str()));
                tasks.extend(if format.json { listed } else { select::as_tree(&listed) });
            }
            Err(error) => failures.push((&host.name, error)),
        }
    }
    if format.json {
        let record = |(host, task): (&&str, &Arc<Task>)| {
            let mut record = json!(task);
            record["host"] = json!(host);
            record
        };
        let records: Vec<_> = names.iter().zip(&tasks).map(record).collect();
        let failed: Vec<_> =
            failures.iter().map(|(host, error)| json!({"host": host, "error": error.message})).collect();
        output::leave_if_unread(output::json(&json!({"tasks": records, "failed_hosts": failed})));
    } else if !tasks.is_empty() {
        output::print(&tasks::table(&tasks, &names, output::columns(io::stdout())));
        for (host, task) in names.iter().zip(&tasks) {
            let Some(request) = &task.turn.pending_permission else { continue };
            let waiting = paint(YELLOW, &format!("? {host} {} {}", task.task_id, request.summary(200)));
            let how = super::relayed::addressed_to(host, &asking::how_to_answer(request));
            output::print(&format!("{waiting}\n  {}\n", paint(DIM, &how)));
        }
    } else if failures.is_empty() {
        output::print("No such tasks.\n");
    }
    failures.iter().for_each(|(_, error)| output::error(&error.message, &error.hint));
    Ok(if failures.is_empty() { Exit::Done } else { Exit::Failed })
}

async fn fetch(client: &Client, host: &Host, target: &Target, format: Format) -> Result<Vec<Arc<Task>>> {
    #[derive(Deserialize)]
    struct Listed {
        tasks: Vec<Arc<Task>>,
    }
    let mut request = super::request(client, host, target).await?;
    request.arguments.extend((!format.json).then(|| "--json".into()));
    // Several logins at once cannot share a keyboard.
    let mut link = Link::open(host, client.caller.origin(), VERSION, false, request).await?;
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    loop {
        match link.next().await {
            Some(Report::Output(Stream::Stdout, bytes, _)) => stdout.extend(bytes),
            Some(Report::Output(Stream::Stderr, bytes, _)) => stderr.extend(bytes),
            Some(Report::Exit(_)) => break,
            None => return Err(host.unreachable("the connection was lost")),
        }
    }
    for line in String::from_utf8_lossy(&stderr).lines() {
        output::note(&format!("{}: {}", host.name, text::inert(line)));
    }
    serde_json::from_slice(&stdout).map(|Listed { tasks }| tasks).map_err(|_| {
        Error::refused(
            format!("{} gave no list", host.name),
            format!("run `supervise --host {} doctor`", host.name),
        )
    })
}
