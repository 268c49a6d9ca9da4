//! What the viewer answers over HTTP. No request names a file: only a task's id, which is parsed.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Query, State},
    http::{StatusCode, header},
    middleware,
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use jiff::{ToSpan, civil::Date};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    assets,
    guard::{self, Guard},
    hub::Hub,
    overview::Told,
    rows::{Details, shown},
    sockets,
    transcript::{self, PAGE_LINES, Stretch},
};
use crate::{
    adapters::store::{feed::Feed, ledger},
    domain::{
        changes::history::Direction,
        error::{Error, ErrorKind, Result},
        permission::Verdict,
        review,
        select::Selector,
        task::{Task, TaskId},
        transcript::Window,
    },
    msgs::protocol::{Answer, Cancel, Conversation, Presence, Prompt, Undo},
};

const DAYS_CHARTED: i32 = 14;
const FILES_SHOWN: usize = 500;
const LONGEST_BODY: usize = 16 << 20;

type Shared = State<Arc<Hub>>;

pub fn router(hub: Arc<Hub>, guard: Arc<Guard>) -> Router {
    let asset = |kind: &'static str, body: String| get(async move || ([(header::CONTENT_TYPE, kind)], body));
    Router::new()
        .route("/", get(page))
        .route("/viewer.js", asset("text/javascript; charset=utf-8", assets::viewer_script()))
        .route("/viewer.css", asset("text/css; charset=utf-8", assets::STYLE.into()))
        .route("/icon.svg", asset("image/svg+xml", assets::ICON.into()))
        .route("/api/tasks", get(tasks))
        .route("/api/task", get(task))
        .route("/api/log", get(log))
        .route("/api/diff", get(diff))
        .route("/api/spending", get(spending))
        .route("/api/act", post(act))
        .route("/live/overview", get(sockets::overview))
        .route("/live/log", get(sockets::log))
        .route("/live/screen", get(sockets::screen))
        .layer(DefaultBodyLimit::max(LONGEST_BODY))
        .layer(middleware::from_fn_with_state(guard, guard::check))
        .with_state(hub)
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status =
            if self.kind == ErrorKind::Usage { StatusCode::BAD_REQUEST } else { StatusCode::CONFLICT };
        (status, shown(&self.to_string())).into_response()
    }
}

#[derive(Deserialize)]
pub struct About {
    pub id: TaskId,
    pub since: Option<u64>,
    until: Option<u64>,
    #[serde(default)]
    pub raw: u8,
    turn: Option<u32>,
}

/// It comes with its first overview, so that the first view waits for no socket.
async fn page(State(hub): Shared) -> Html<String> {
    let overview =
        serde_json::to_string(&Told::default().news(&hub, &hub.picture.borrow())).unwrap_or_default();
    // With no `<`, no text can end the element that holds it.
    Html(assets::PAGE.replace("\"overview\"", &overview.replace('<', "\\u003c")))
}

#[derive(Serialize)]
struct Records {
    tasks: Vec<Arc<Task>>,
    warnings: Vec<String>,
}

async fn tasks(State(hub): Shared) -> Json<Records> {
    let picture = hub.picture.borrow();
    Json(Records {
        tasks: picture.tasks.values().rev().cloned().collect(),
        warnings: picture.warnings.clone(),
    })
}

async fn task(State(hub): Shared, Query(about): Query<About>) -> Result<Json<Details>> {
    Ok(Json(Details::of(&*hub.task(about.id)?)))
}

/// One page from `since`, or the last.
async fn log(
    State(hub): Shared,
    Query(About { id, since, until, raw, .. }): Query<About>,
) -> Result<Json<Stretch>> {
    let (feed, newest) =
        (Feed::open(&hub.client.state, hub.task(id)?.task_id)?, transcript::newest(raw != 0, 0));
    let first = since.unwrap_or(feed.total_lines().saturating_sub(PAGE_LINES));
    let end = first.saturating_add(PAGE_LINES).min(until.unwrap_or(u64::MAX)).min(feed.total_lines());
    let rest = |since_line: u64| {
        feed.page(&Window {
            since_line,
            last: None,
            max_lines: Some(end.saturating_sub(since_line)),
            ..newest
        })
    };
    let mut page = rest(first)?;
    // Very long lines cut a page short, and one that is put before another must reach it.
    while page.to_line < end {
        let more = rest(page.to_line)?;
        page.items.extend(more.items);
        page.to_line = more.to_line.max(page.to_line + 1);
    }
    Ok(Json(Stretch::of(page, newest.view)))
}

async fn diff(State(hub): Shared, Query(about): Query<About>) -> Result<Json<Value>> {
    let diff = hub.client.diff(hub.task(about.id)?, about.turn, true).await?;
    let (patch, omissions) = review::bounded(&String::from_utf8_lossy(&diff.patch), 1);
    let omissions =
        omissions.iter().map(|line| line.replace("so read them yourself", "but `supervise diff` has them"));
    let notes: Vec<_> = omissions.chain(diff.notes.clone()).map(|note| shown(&note)).collect();
    let files: Vec<_> = diff.summary().iter().take(FILES_SHOWN).map(|line| shown(line)).collect();
    Ok(Json(json!({"total": diff.total(), "files": files, "patch": shown(&patch), "notes": notes})))
}

/// Dollars for each day and agent, oldest first.
async fn spending(State(hub): Shared) -> Result<Json<Vec<(Date, BTreeMap<String, f64>)>>> {
    let today = jiff::ZonedDateTime::now().date();
    let of_day = |ago: i32| {
        let (day, mut agents) = (today.saturating_sub(ago.days()), BTreeMap::new());
        for (task, dollars) in ledger::spent_on(&hub.client.state, day)? {
            let agent = task
                .and_then(|id| hub.task(id).ok())
                .map_or("deleted tasks".into(), |task| shown(&task.agent));
            *agents.entry(agent).or_default() += dollars;
        }
        Ok((day, agents))
    };
    (0..DAYS_CHARTED).rev().map(of_day).collect::<Result<_>>().map(Json)
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Allow { request: String, always: bool, answers: Vec<String> },
    Deny { request: String, reason: String },
    Cancel,
    Send { text: String },
    Undo,
    Redo,
}

#[derive(Deserialize)]
struct Act {
    id: TaskId,
    #[serde(flatten)]
    action: Action,
}

/// Answers with what was done.
async fn act(State(hub): Shared, Json(Act { id, action }): Json<Act>) -> Result<Json<String>> {
    let (client, task) = (&hub.client, Selector::Id(id));
    let answer = async |request, verdict, always| {
        let answered =
            client.call(Answer { task: Selector::Id(id), request: Some(request), verdict, always }).await?;
        Ok::<_, Error>(answered.grant.map(|grant| format!("Granted: {grant}")).unwrap_or_default())
    };
    let undo = async |direction| {
        let (_, undone) = client
            .call(Undo { task: Selector::Id(id), direction, paths: Vec::new(), force: false, dry_run: false })
            .await?;
        Ok::<_, Error>(undone.lines(id).join("\n"))
    };
    let done = match action {
        Action::Allow { request, always, answers } => {
            answer(request, Verdict::Allow(answers), always).await?
        }
        Action::Deny { request, reason } => {
            answer(request, Verdict::Deny(Some(reason).filter(|reason| !reason.trim().is_empty())), false)
                .await?
        }
        Action::Cancel => client.call(Cancel { task, turn: None }).await.map(|_| String::new())?,
        Action::Send { text } => {
            let prompt = Prompt {
                text,
                conversation: Conversation::Of(task),
                presence: Presence::Background,
                ..Prompt::default()
            };
            client.call(prompt).await?.delivery.describe().unwrap_or_default().into()
        }
        Action::Undo => undo(Direction::Undo).await?,
        Action::Redo => undo(Direction::Redo).await?,
    };
    Ok(Json(shown(&done)))
}
