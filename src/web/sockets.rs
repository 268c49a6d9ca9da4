//! What the viewer pushes. These are WebSockets, since a browser allows a host only six open HTTP streams.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{
        Query, State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    response::Response,
};
use futures_util::{SinkExt, StreamExt, stream::SplitSink};
use serde::{Deserialize, Serialize};

use super::{
    hub::Hub,
    overview::Told,
    routes::About,
    transcript::{self, Stretch},
};
use crate::{
    adapters::store::feed::Feed,
    domain::{select::Selector, transcript::Page},
    msgs::protocol::{PaintTerminal, Watch},
};

/// A tab is sent no more than it can draw. The first message after a pause goes at once.
const FRAME: Duration = Duration::from_millis(16);

struct Tab(SplitSink<WebSocket, Message>);

impl Tab {
    /// `None` once the tab has gone.
    async fn send(&mut self, message: &impl Serialize) -> Option<()> {
        self.0.send(Message::text(serde_json::to_string(message).ok()?)).await.ok()?;
        tokio::time::sleep(FRAME).await;
        Some(())
    }
}

fn push<F>(upgrade: WebSocketUpgrade, stream: impl FnOnce(Tab) -> F + Send + 'static) -> Response
where
    F: Future<Output = Option<()>> + Send,
{
    upgrade.max_message_size(1024).on_upgrade(async |socket| {
        let (out, mut incoming) = socket.split();
        let closed = async { while let Some(Ok(_)) = incoming.next().await {} };
        tokio::select! { _ = stream(Tab(out)) => {}, () = closed => {} }
    })
}

/// Everything at first, and then what has changed. So a new connection misses nothing.
pub async fn overview(State(hub): State<Arc<Hub>>, upgrade: WebSocketUpgrade) -> Response {
    push(upgrade, async move |mut tab| {
        let (mut pictures, mut told) = (hub.picture.subscribe(), Told::default());
        loop {
            let news = told.news(&hub, &pictures.borrow_and_update());
            if let Some(news) = news {
                tab.send(&news).await?;
            }
            pictures.changed().await.ok()?;
        }
    })
}

/// A task's transcript from `since` on, through all its later turns.
pub async fn log(
    State(hub): State<Arc<Hub>>,
    Query(about): Query<About>,
    upgrade: WebSocketUpgrade,
) -> Response {
    push(upgrade, async move |mut tab| {
        let (mut pictures, mut window) =
            (hub.picture.subscribe(), transcript::newest(about.raw != 0, about.since.unwrap_or(0)));
        loop {
            pictures.mark_unchanged();
            let task = hub.task(about.id).ok()?;
            let watch = Watch {
                seen: Some(task.situation().into()),
                ..Watch::until_output(Selector::Id(about.id), window)
            };
            let live = if task.is_live() { hub.client.call_running(watch).await.ok() } else { None };
            let lines = match live {
                Some(watched) => watched.page,
                None => Feed::stored_page(&hub.client.state, about.id, Some(window)).ok()?,
            };
            if lines.to_line > window.since_line {
                // Lines that show nothing were passed over, and are no gap.
                let is_whole = lines.total_lines - window.since_line <= transcript::PAGE_LINES;
                let from_line = if is_whole { window.since_line } else { lines.from_line };
                window.since_line = lines.to_line;
                tab.send(&Stretch::of(Page { from_line, ..lines }, window.view)).await?;
            } else {
                pictures.changed().await.ok()?;
            }
        }
    })
}

#[derive(Deserialize)]
pub struct OfTerminal {
    id: String,
}

pub async fn screen(
    State(hub): State<Arc<Hub>>,
    Query(OfTerminal { id }): Query<OfTerminal>,
    upgrade: WebSocketUpgrade,
) -> Response {
    push(upgrade, async move |mut tab| {
        let mut after_version = None;
        loop {
            let painted = hub
                .client
                .call_running(PaintTerminal { id: id.clone(), after_version, within: None })
                .await
                .ok()?;
            after_version = Some(painted.version);
            tab.send(&painted.rows).await?;
        }
    })
}
