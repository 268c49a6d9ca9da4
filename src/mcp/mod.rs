//! The MCP server. It only translates: every tool is a call to the daemon.

mod agents;
mod asking;
mod collab;
mod progress;
mod replies;
pub mod terminals;
mod tool;

use std::{
    collections::HashMap,
    io::Cursor,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CancelledNotificationParam, ErrorCode,
        GetPromptRequestParams, GetPromptResponse, Implementation, ListPromptsResult,
        ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
        ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, RequestId, ServerCapabilities,
        ServerConfig,
    },
    service::{NotificationContext, RequestContext, ServerInitializeError},
    transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH},
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio_util::sync::CancellationToken;

use crate::{
    client::Client,
    domain::{
        error::{Error, Result},
        pairing,
        settings::Settings,
        text,
    },
    msgs::protocol::Admit,
};
use agents::board;
use serde_json::json;
use tool::{Answer, Invocation, ToolSpec};

/// JSON can make a prompt six times as long, and one that is too long should be told which limit it passed.
const PROMPTS_PER_LINE: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Group {
    Agents,
    Terminals,
    Collab,
}

impl Group {
    /// A terminal would be the way round a deny list.
    pub fn usual(settings: &Settings) -> Vec<Self> {
        if settings.disallowed_tools.is_empty() {
            vec![Self::Agents, Self::Terminals]
        } else {
            vec![Self::Agents]
        }
    }

    fn tools(self, collab_prefix: &str) -> Vec<ToolSpec> {
        match self {
            Self::Agents => agents::tools(),
            Self::Terminals => terminals::tools(),
            Self::Collab => collab::tools().into_iter().map(|spec| spec.prefixed(collab_prefix)).collect(),
        }
    }

    fn instructions(self) -> &'static str {
        match self {
            Self::Agents => agents::INSTRUCTIONS,
            Self::Terminals => terminals::INSTRUCTIONS,
            Self::Collab => collab::INSTRUCTIONS,
        }
    }
}

/// Serves on stdin and stdout until the client hangs up.
pub async fn serve(client: Client, mut groups: Vec<Group>) -> Result<()> {
    groups.sort();
    groups.dedup();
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
    let collab_prefix = if groups == [Group::Collab] { "" } else { collab::PREFIX };
    let advice = pairing::advice_on_foreign_token(&client.caller.environment)
        .map(|advice| format!("{advice}. To pair this client, the user can run `supervise pair --install`."));
    advice.iter().for_each(|advice| eprintln!("{advice}"));
    let longest_line = client.settings()?.max_prompt_bytes.get().saturating_mul(PROMPTS_PER_LINE);
    let longest_line = longest_line.max(DEFAULT_MAX_LINE_LENGTH);
    let client = Arc::new(client);
    tokio::spawn(present(client.clone()));
    let server = Server {
        collab_prefix,
        client,
        tools: groups.iter().flat_map(|group| group.tools(collab_prefix)).collect(),
        instructions: groups
            .iter()
            .map(|group| group.instructions())
            .chain(advice.as_deref())
            .collect::<Vec<_>>()
            .join("\n\n"),
        has_agents: groups.contains(&Group::Agents),
        has_terminals: groups.contains(&Group::Terminals),
        in_flight: Mutex::default(),
        memory: Arc::default(),
    };
    let broke = |reason: String| {
        Error::refused(format!("the MCP connection broke: {reason}"), "reconnect the client")
    };
    let transport = AsyncRwTransport::new_server(Cursor::new(opening).chain(input), output);
    match server.serve(transport.with_max_line_length(longest_line)).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| broke(error.to_string())),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(broke(error.to_string())),
    }
}

/// A token binds, and a launcher that is turned away is on record, even if no tool is ever called.
async fn present(client: Arc<Client>) {
    if let Err(refusal) = client.admit(Admit::ToCall).await {
        eprintln!("{}", text::inert(&refusal.to_string()));
    }
}

struct Server {
    client: Arc<Client>,
    tools: Vec<ToolSpec>,
    instructions: String,
    has_agents: bool,
    has_terminals: bool,
    collab_prefix: &'static str,
    /// rmcp's own token also trips on a disconnect, which must cancel no task.
    in_flight: Mutex<HashMap<RequestId, CancellationToken>>,
    memory: Arc<Mutex<asking::Memory>>,
}

impl Server {
    fn check_terminals(&self) -> Result<(), ErrorData> {
        self.has_terminals.then_some(()).ok_or_else(|| {
            ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "the terminal tools are switched off", None)
        })
    }

    fn in_flight(&self) -> MutexGuard<'_, HashMap<RequestId, CancellationToken>> {
        self.in_flight.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities =
            ServerCapabilities::builder().enable_prompts().enable_resources().enable_tools().build();
        capabilities.prompts.take_if(|_| !self.has_terminals);
        capabilities.resources.take_if(|_| !self.has_terminals && !self.has_agents);
        capabilities.extensions =
            serde_json::from_value(json!({board::EXTENSION: {"mimeTypes": [board::KIND]}}))
                .ok()
                .filter(|_| self.has_agents);
        ServerConfig::new(capabilities)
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
            collab_prefix: self.collab_prefix,
        };
        // The daemon asks again for its own calls, but not every tool makes one.
        let answer = match (self.client.admit(Admit::ToCall).await, request.request_state) {
            (Err(refusal), _) => Err(refusal),
            (Ok(()), Some(key)) => asking::resume(invocation, key, request.input_responses).await,
            (Ok(()), None) => spec.call(invocation, request.arguments.unwrap_or_default()).await,
        };
        self.in_flight().remove(&id);
        if let Ok(Answer::Complete { fields, .. }) = &answer {
            self.memory.lock().unwrap_or_else(PoisonError::into_inner).note_shown(fields);
        }
        Ok(tool::response(answer))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let sessions = terminals::resources::list().into_iter().filter(|_| self.has_terminals);
        Ok(ListResourcesResult::with_all_items(
            sessions.chain(self.has_agents.then(board::resource)).collect(),
        ))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(if self.has_terminals {
            terminals::resources::templates()
        } else {
            Vec::new()
        }))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if self.has_agents && request.uri == board::URI {
            return Ok(ReadResourceResult::new(vec![board::page()]).into());
        }
        self.check_terminals()?;
        let contents = terminals::resources::read(&self.client, &request.uri).await;
        Ok(ReadResourceResult::new(vec![
            contents.map_err(|error| ErrorData::resource_not_found(error.to_string(), None))?,
        ])
        .into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.check_terminals().map(|()| ListPromptsResult::with_all_items(terminals::prompts::list()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        self.check_terminals()?;
        let prompt = terminals::prompts::get(&request.name, &request.arguments.unwrap_or_default());
        prompt.map(Into::into).map_err(|error| ErrorData::invalid_params(error.to_string(), None))
    }

    async fn on_cancelled(&self, notice: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        // Some clients cancel calls that have already returned. Those are no longer here.
        if let Some(call) = notice.request_id.and_then(|id| self.in_flight().remove(&id)) {
            call.cancel();
        }
    }
}
