//! Progress notifications, for the person who watches the client. No model ever sees them.

use std::{convert::Infallible, future::pending, sync::atomic::Ordering, time::Duration};

use rmcp::model::ProgressNotificationParam;

use super::tool::Invocation;
use crate::{
    domain::{select::Selector, task::TaskId, text, transcript::Window},
    msgs::protocol::Watch,
};

const MESSAGE_BYTES: usize = 500;
/// A line after a pause goes out at once. Lines that follow within this go out together.
const COALESCE: Duration = Duration::from_millis(20);
/// Keeps a quiet call alive in the clients that count progress as life.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// Runs until it is dropped.
pub async fn report(invocation: &Invocation, task: TaskId, mut since_line: u64) -> Infallible {
    let Some(token) = invocation.context.meta.get_progress_token() else { return pending().await };
    let mut situation = "running".to_owned();
    loop {
        let watch = Watch {
            limit: Some(HEARTBEAT),
            seen: Some(situation),
            ..Watch::until_output(Selector::Id(task), Window::glimpse(since_line))
        };
        let Ok(seen) = invocation.client.call(watch).await else { break };
        (since_line, situation) = (seen.page.to_line, seen.task.situation().into());
        let count = invocation.progress.fetch_add(1, Ordering::Relaxed) + 1;
        let message = match seen.page.items[..] {
            [] if let Some(progress) = &seen.task.turn.snapshot_progress => progress.clone(),
            [] => format!("{} is {}", seen.task.agent, seen.task.state()),
            _ => seen.page.text(),
        };
        let message = text::clip_start(&text::inert(&message), MESSAGE_BYTES).into_owned();
        let notification = ProgressNotificationParam::new(token.clone(), count.into()).with_message(message);
        if invocation.context.peer.notify_progress(notification).await.is_err() || !seen.task.is_live() {
            break;
        }
        tokio::time::sleep(COALESCE).await;
    }
    pending().await
}
