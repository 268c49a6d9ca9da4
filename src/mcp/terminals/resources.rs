use rmcp::model::{Resource, ResourceContents, ResourceTemplate};
use serde_json::Value;

use super::replies;
use crate::{
    client::Client,
    domain::{
        error::{Error, Result},
        terminal::Wait,
    },
    msgs::protocol::{ListTerminals, UseTerminal},
};

const SESSIONS: &str = "supervise://sessions";

pub fn list() -> Vec<Resource> {
    vec![
        Resource::new(SESSIONS, "sessions")
            .with_description("The open terminals")
            .with_mime_type("application/json"),
    ]
}

pub fn templates() -> Vec<ResourceTemplate> {
    let screen = ResourceTemplate::new(format!("{SESSIONS}/{{sessionId}}/screen"), "screen");
    vec![screen.with_description("What a terminal shows now").with_mime_type("text/plain")]
}

pub async fn read(client: &Client, uri: &str) -> Result<ResourceContents> {
    if uri == SESSIONS {
        let sessions: Value = client.call(ListTerminals).await?.iter().map(replies::summary).collect();
        return Ok(ResourceContents::text(format!("{sessions:#}"), uri).with_mime_type("application/json"));
    }
    let id = uri.strip_prefix(SESSIONS).and_then(|rest| rest.strip_prefix('/')?.strip_suffix("/screen"));
    let id = id.ok_or_else(|| {
        Error::usage(format!("there is no resource {uri}"), "list them with resources/list")
    })?;
    let shown = client.call(UseTerminal::waiting(id.into(), Wait::NONE)).await?;
    Ok(ResourceContents::text(shown.view.screen, uri).with_mime_type("text/plain"))
}
