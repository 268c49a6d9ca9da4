//! The MCP server. It only translates: every tool is a call to the daemon.

mod agents;
mod asking;
mod progress;
mod replies;
mod tool;

use std::{
    collections::HashMap,
    io::Cursor,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CancelledNotificationParam, Implementation, ListToolsResult,
        PaginatedRequestParams, RequestId, ServerCapabilities, ServerConfig,
    },
    service::{NotificationContext, RequestContext, ServerInitializeError},
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio_util::sync::CancellationToken;

use crate::{
    client::Client,
    domain::error::{Error, Result},
};
use tool::{Answer, Invocation, ToolSpec};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Group {
    Agents,
}

impl Group {
    fn tools(self) -> Vec<ToolSpec> {
        match self {
            Self::Agents => agents::tools(),
        }
    }

    fn instructions(self) -> &'static str {
        match self {
            Self::Agents => agents::INSTRUCTIONS,
        }
    }
}

/// Serves on stdin and stdout until the client hangs up.
pub async fn serve(client: Client, groups: Vec<Group>) -> Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let mut input = BufReader::new(input);
    let mut opening = Vec::new();
    while opening.trim_ascii().is_empty() {
        if input.read_until(b'\n', &mut opening).await.unwrap_or(0) == 0 {
            return Ok(());
        }
    }
    if memchr::memmem::find(&opening, b"\"jsonrpc\"").is_none() {
        return Err(Error::usage(
            "the input is not MCP, and no message was given",
            "to send it to an agent, pipe it to `supervise -` or `supervise \"what to do with it\"`",
        ));
    }
    let server = Server {
        client: Arc::new(client),
        tools: groups.iter().flat_map(|group| group.tools()).collect(),
        instructions: groups.iter().map(|group| group.instructions()).collect::<Vec<_>>().join("\n\n"),
        in_flight: Mutex::default(),
        memory: Arc::default(),
    };
    let broke = |reason: String| {
        Error::refused(format!("the MCP connection broke: {reason}"), "reconnect the client")
    };
    match server.serve((Cursor::new(opening).chain(input), output)).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| broke(error.to_string())),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(broke(error.to_string())),
    }
}

struct Server {
    client: Arc<Client>,
    tools: Vec<ToolSpec>,
    instructions: String,
    /// rmcp's own token also trips on a disconnect, which must cancel no task.
    in_flight: Mutex<HashMap<RequestId, CancellationToken>>,
    memory: Arc<Mutex<asking::Memory>>,
}

impl Server {
    fn in_flight(&self) -> MutexGuard<'_, HashMap<RequestId, CancellationToken>> {
        self.in_flight.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("supervise", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|spec| spec.tool.clone()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(spec) = self.tools.iter().find(|spec| spec.tool.name == request.name) else {
            return Err(ErrorData::invalid_params(format!("there is no tool named {}", request.name), None));
        };
        let (id, cancelled) = (context.id.clone(), CancellationToken::new());
        self.in_flight().insert(id.clone(), cancelled.clone());
        let invocation = Invocation {
            client: self.client.clone(),
            context,
            cancelled,
            memory: self.memory.clone(),
            progress: 0.into(),
        };
        let answer = match request.request_state {
            Some(key) => asking::resume(invocation, key, request.input_responses).await,
            None => spec.call(invocation, request.arguments.unwrap_or_default()).await,
        };
        self.in_flight().remove(&id);
        if let Ok(Answer::Complete { fields, .. }) = &answer {
            self.memory.lock().unwrap_or_else(PoisonError::into_inner).note_shown(fields);
        }
        Ok(tool::response(answer))
    }

    async fn on_cancelled(&self, notice: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        // Some clients cancel calls that have already returned. Those are no longer here.
        if let Some(call) = notice.request_id.and_then(|id| self.in_flight().remove(&id)) {
            call.cancel();
        }
    }
}
