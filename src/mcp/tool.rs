//! What makes a function a tool: a flat schema, annotations, and errors that a model can read.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicU32};

use futures_util::future::BoxFuture;
use rmcp::{
    RoleServer,
    model::{CallToolResponse, CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations},
    service::RequestContext,
};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::asking::Memory;
use crate::{
    client::Client,
    domain::{
        error::{Error, Result},
        text,
    },
};

/// One call of a tool.
pub struct Invocation {
    pub client: Arc<Client>,
    pub context: RequestContext<RoleServer>,
    /// Set when the client cancels this call, and not when it disconnects.
    pub cancelled: CancellationToken,
    pub memory: Arc<Mutex<Memory>>,
    /// The notifications sent so far. Their count must rise over the whole call.
    pub progress: AtomicU32,
    pub collab_prefix: &'static str,
}

impl Invocation {
    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub enum Answer {
    /// Clients show the model one of these two, so each must stand alone.
    Complete { text: String, fields: Value },
    /// A form for the person, a picture, or an error with fields of its own.
    Other(CallToolResponse),
}

impl Answer {
    /// Says one more thing, in both views.
    pub fn adding(mut self, paragraph: &str, name: &str, value: Value) -> Self {
        if let Self::Complete { text, fields } = &mut self {
            text.extend(["\n\n", paragraph]);
            fields[name] = value;
        }
        self
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    Reads,
    /// It reads, perhaps from a git remote.
    Consults,
    /// It ends or replaces something, and repeating it changes nothing more.
    Stops,
    /// Each call takes one more step back.
    Rewinds,
    /// It changes something that is easily changed back.
    Adjusts,
    /// It catches up with a git remote.
    Pulls,
    /// It sets an agent or a program to work.
    Delegates,
    /// It adds to a git remote.
    Publishes,
    /// It ends something for good, on a git remote.
    Concludes,
}

impl Nature {
    fn annotations(self) -> ToolAnnotations {
        use Nature::*;
        ToolAnnotations::new()
            .read_only(matches!(self, Reads | Consults))
            .destructive(matches!(self, Stops | Rewinds | Delegates | Concludes))
            .idempotent(matches!(self, Reads | Consults | Stops | Adjusts | Pulls))
            .open_world(matches!(self, Consults | Pulls | Delegates | Publishes | Concludes))
    }
}

#[derive(serde::Deserialize, JsonSchema)]
pub struct Nothing {}

type Handler = Box<dyn Fn(Invocation, JsonObject) -> BoxFuture<'static, Result<Answer>> + Send + Sync>;

pub struct ToolSpec {
    pub tool: Tool,
    handler: Handler,
}

impl ToolSpec {
    pub fn new<P, F>(
        name: &'static str,
        nature: Nature,
        description: &'static str,
        run: fn(Invocation, P) -> F,
    ) -> Self
    where
        P: JsonSchema + DeserializeOwned + 'static,
        F: Future<Output = Result<Answer>> + Send + 'static,
    {
        let handler: Handler = Box::new(move |invocation, mut arguments| {
            // Some models send null for what they leave out.
            arguments.retain(|_, value| !value.is_null());
            match serde_path_to_error::deserialize(Value::Object(arguments)) {
                Ok(parameters) => Box::pin(run(invocation, parameters)),
                Err(error) => {
                    let error = Error::usage(
                        format!("bad arguments for {name}: {error}"),
                        "correct them and call again",
                    );
                    Box::pin(async { Err(error) })
                }
            }
        });
        Self {
            tool: Tool::new(name, description, flat_schema::<P>()).with_annotations(nature.annotations()),
            handler,
        }
    }

    /// Names the page that a host with MCP Apps shows for it.
    pub fn with_view(mut self, uri: &str) -> Self {
        self.tool.meta = serde_json::from_value(json!({"ui": {"resourceUri": uri}})).ok();
        self
    }

    pub fn prefixed(mut self, prefix: &str) -> Self {
        self.tool.name = format!("{prefix}{}", self.tool.name).into();
        self
    }

    pub async fn call(&self, invocation: Invocation, arguments: JsonObject) -> Result<Answer> {
        (self.handler)(invocation, arguments).await
    }
}

pub fn response(answer: Result<Answer>) -> CallToolResponse {
    let (mut result, fields) = match answer {
        Ok(Answer::Other(response)) => return response,
        Ok(Answer::Complete { text, fields }) => {
            (CallToolResult::success(vec![ContentBlock::text(text::inert(&text))]), fields)
        }
        Err(Error { message, hint, .. }) => {
            let message = text::clip(&message, 4000);
            let text = format!("error: {message}; {hint}");
            (
                CallToolResult::error(vec![ContentBlock::text(text::inert(&text))]),
                json!({"error": message, "next": hint}),
            )
        }
    };
    result.structured_content = Some(fields);
    result.into()
}

/// Plain types only: some clients reject references, unions and formats.
fn flat_schema<P: JsonSchema>() -> JsonObject {
    let generator =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    let schema = generator.into_root_schema_for::<P>();
    let mut properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        property.retain(|key, _| !matches!(key.as_str(), "format" | "default"));
        if let Some(Value::Array(types)) = property.get("type") {
            property["type"] = types.first().cloned().unwrap_or_default();
        }
        if let Some(Value::Array(choices)) = property.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
    }
    let required = schema.get("required").map(|required| ("required".to_owned(), required.clone()));
    [("type".into(), "object".into()), ("properties".into(), properties.into())]
        .into_iter()
        .chain(required)
        .collect()
}
