//! The MCP child, under a keeper, and the one place where the watcher calls a tool.

use std::{path::PathBuf, sync::Arc, time::Duration};

use rmcp::{
    Peer, RoleClient, ServiceError, ServiceExt,
    model::{
        CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, PingRequest, ServerResult,
    },
    service::PeerRequestOptions,
};
use serde_json::{Map, Value};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::config::Watched;
use crate::{
    adapters::process::{
        Launch,
        link::{Link, Report},
    },
    domain::{collab::status::Status, event::Exit, text, watch::verbs::Verb},
};

const PIPE_BYTES: usize = 64 << 10;
const STDERR_BYTES: usize = 600;
/// A server with other groups of tools puts this before the names.
const PREFIX: &str = "collab_";

pub enum Fault {
    /// The child is well, and the call did not succeed.
    Failed(String),
    /// The child has died or hung, which [`run`] is about to report.
    Gone,
}

/// Runs the child until it dies, hangs or is stopped. Says what became of it, once nothing of it is left.
pub async fn run(
    keeper_program: PathBuf,
    launch: Launch,
    watched: Arc<Watched>,
    stop: CancellationToken,
    on_ready: impl FnOnce(Tools),
) -> String {
    let mut link = match Link::start(&keeper_program, &launch, || ()) {
        Ok(link) => link,
        Err(error) => return ending(&Exit::NotStarted(error.to_string())),
    };
    let (client_end, child_end) = tokio::io::duplex(PIPE_BYTES);
    let mut stderr = String::new();
    let (reason, is_alive) = tokio::select! {
        exit = relay(&mut link, child_end, &mut stderr) => (ending(&exit), false),
        Err(reason) = converse(client_end, watched, on_ready) => (reason, true),
        () = stop.cancelled() => (ending(&Exit::Stopped), true),
    };
    if is_alive {
        link.finish(Duration::ZERO);
        while !matches!(link.report().await, Report::Ended(_)) {}
    }
    match text::headline(&text::uncoloured(&stderr), STDERR_BYTES) {
        said if said.is_empty() => reason,
        said => format!("{reason} (it said: {said})"),
    }
}

pub fn ending(exit: &Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exited with status {code}"),
        Exit::Signal(signal) => format!("was killed by signal {signal}"),
        Exit::Stopped => "was stopped".into(),
        Exit::NotStarted(reason) => format!("could not start: {reason}"),
        Exit::KeeperLost => "lost its keeper".into(),
    }
}

async fn relay(link: &mut Link, mut client: DuplexStream, stderr: &mut String) -> Exit {
    let mut request = vec![0; PIPE_BYTES];
    loop {
        tokio::select! {
            report = link.report() => match report {
                Report::Stdout(bytes) => drop(client.write_all(&bytes).await),
                Report::Stderr(bytes) => {
                    stderr.push_str(&String::from_utf8_lossy(&bytes));
                    *stderr = text::clip_start(stderr, STDERR_BYTES).into();
                }
                Report::Ended(ending) => return ending.exit,
            },
            Ok(count @ 1..) = client.read(&mut request) => link.write(&request[..count]),
        }
    }
}

/// It ends only with the reason why the child is of no more use.
async fn converse(
    stream: DuplexStream,
    watched: Arc<Watched>,
    on_ready: impl FnOnce(Tools),
) -> Result<(), String> {
    let limit = Duration::from_millis(watched.config.repo.mcp.startup_timeout_ms.0.into());
    let open = async {
        let service = ().serve(stream).await.map_err(|error| format!("does not speak MCP: {error}"))?;
        let tools = service.list_all_tools().await.map_err(|error| format!("lists no tools: {error}"))?;
        let serves =
            |prefix: &&str| tools.iter().any(|tool| tool.name == format!("{prefix}{}", Verb::SyncStatus));
        let prefix = ["", PREFIX].into_iter().find(serves).ok_or("has no sync_status tool")?;
        Ok::<_, String>((service, prefix))
    };
    let late = |_| format!("did not answer within {} of its start", text::duration(limit));
    let (service, prefix) = timeout(limit, open).await.map_err(late)??;
    let hung = CancellationToken::new();
    on_ready(Tools { peer: service.peer().clone(), prefix, watched, hung: hung.clone() });
    tokio::select! {
        () = hung.cancelled() => Err("stopped answering".into()),
        _ = service.waiting() => Err("broke the connection".into()),
    }
}

#[derive(Clone)]
pub struct Tools {
    peer: Peer<RoleClient>,
    prefix: &'static str,
    watched: Arc<Watched>,
    hung: CancellationToken,
}

impl Tools {
    pub async fn call(&self, verb: Verb, mut arguments: Map<String, Value>) -> Result<Status, Fault> {
        let config = &self.watched.config;
        if !config.permit().allows(verb) {
            return Err(Fault::Failed(format!("this watcher may not call {verb}")));
        }
        arguments.insert("repoPath".into(), self.watched.repo.to_string_lossy().into());
        let call = CallToolRequestParams::new(format!("{}{verb}", self.prefix)).with_arguments(arguments);
        let limit = config.call_limit(verb);
        match self.ask(CallToolRequest::new(call).into(), limit).await {
            Ok(ServerResult::CallToolResult(result)) => status(&result).map_err(Fault::Failed),
            Ok(_) => Err(Fault::Failed("the answer is not a tool's result".into())),
            Err(ServiceError::McpError(error)) => Err(Fault::Failed(error.message.into())),
            Err(ServiceError::Timeout { .. }) if self.still_answers().await => {
                let key = if verb == Verb::SyncStatus { "mcp_call_timeout_sec" } else { "claim_timeout_sec" };
                let limit = text::duration(limit);
                Err(Fault::Failed(format!("no answer within {limit}; check the remote, or raise {key}")))
            }
            Err(_) => {
                self.hung.cancel();
                Err(Fault::Gone)
            }
        }
    }

    /// Tells a slow remote from a hung child. Even a refusal is an answer.
    async fn still_answers(&self) -> bool {
        let limit = self.watched.config.call_limit(Verb::SyncStatus);
        matches!(self.ask(PingRequest::default().into(), limit).await, Ok(_) | Err(ServiceError::McpError(_)))
    }

    async fn ask(&self, request: ClientRequest, limit: Duration) -> Result<ServerResult, ServiceError> {
        self.peer
            .send_request_with_option(request, PeerRequestOptions::with_timeout(limit))
            .await?
            .await_response()
            .await
    }
}

fn status(result: &CallToolResult) -> Result<Status, String> {
    let text =
        result.content.iter().find_map(|content| content.as_text()).map_or("", |content| &content.text);
    // A server of an older protocol has its JSON in the text.
    let fields =
        result.structured_content.clone().or_else(|| serde_json::from_str(text).ok()).unwrap_or_default();
    if result.is_error == Some(true) {
        let words: Vec<_> = ["error", "next"].iter().filter_map(|key| fields[key].as_str()).collect();
        return Err(if words.is_empty() { text.into() } else { words.join("; ") });
    }
    if fields["state"].is_null() {
        return Err("the answer has no `state`; check repo.mcp.command".into());
    }
    serde_json::from_value(fields).map_err(|error| format!("the answer is not a status: {error}"))
}
