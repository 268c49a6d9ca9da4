//! The task board, an MCP App. A host that has none shows the same listing as text.

use rmcp::model::{Resource, ResourceContents};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::read;
use crate::{
    domain::{error::Result, select::Filter, transcript::Window},
    mcp::tool::{Answer, Invocation},
    msgs::protocol::{List, Watch},
    web::{
        assets,
        rows::Row,
        transcript::{self, Stretch},
    },
};

pub const EXTENSION: &str = "io.modelcontextprotocol/ui";
pub const URI: &str = "ui://supervise/task-board.html";
pub const KIND: &str = "text/html;profile=mcp-app";
/// Beside all that are under way.
const FINISHED_SHOWN: usize = 25;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Board {
    /// Only for the board's own use.
    view: Option<String>,
}

/// What the board asks for, as JSON in `view`.
#[derive(Deserialize)]
struct Wanted {
    /// The reply may be too long for a model, so no guess at `view` must get it.
    is_board: bool,
    task_id: Option<String>,
    since: Option<u64>,
    until: Option<u64>,
}

pub fn resource() -> Resource {
    Resource::new(URI, "task-board").with_description("The view of agent_task_board").with_mime_type(KIND)
}

pub fn page() -> ResourceContents {
    ResourceContents::text(assets::board(), URI).with_mime_type(KIND)
}

pub async fn board(invocation: Invocation, Board { view }: Board) -> Result<Answer> {
    let Some(Ok(Wanted { is_board: true, task_id, since, until })) =
        view.map(|view| serde_json::from_str(&view))
    else {
        return read::list_tasks(invocation, Default::default()).await;
    };
    let fields = match task_id {
        Some(task) => {
            let newest = transcript::newest(false, since.unwrap_or(0));
            let window = until.map_or(newest, |until| Window {
                last: None,
                max_lines: Some(until.saturating_sub(newest.since_line).min(transcript::PAGE_LINES)),
                ..newest
            });
            json!(Stretch::of(
                invocation.client.call(Watch::now(task.into(), Some(window))).await?.page,
                window.view
            ))
        }
        None => {
            let list = |filter| invocation.client.call(List { filter, after_revision: None });
            let (live, latest) = tokio::try_join!(
                list(Filter { live_only: true, ..Filter::default() }),
                list(Filter { limit: Some(FINISHED_SHOWN), ..Filter::default() })
            )?;
            let older = live
                .tasks
                .iter()
                .filter(|task| latest.tasks.iter().all(|listed| listed.task_id != task.task_id));
            json!({"rows": latest.tasks.iter().chain(older).map(|task| Row::of(task)).collect::<Vec<_>>(), "total": latest.matching})
        }
    };
    Ok(Answer::Complete { text: "This is for the board. For a listing, leave `view` out.".into(), fields })
}
