//! Progress notifications, for the person who watches the client. No model ever sees them.

use std::{pin::pin, sync::atomic::Ordering, time::Duration};

use rmcp::model::{ProgressNotificationParam, ProgressToken};

use super::tool::Invocation;
use crate::{
    domain::{select::Selector, task::TaskId, text, transcript::Window},
    msgs::protocol::{Watch, Watched},
};

const MESSAGE_BYTES: usize = 500;
/// A line after a pause goes out at once. Lines that follow within this go out together.
const COALESCE: Duration = Duration::from_millis(20);
/// Keeps a quiet call alive in the clients that count progress as life.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// Reports the task's output in `window` while `wait` runs, and what is left of it when that ends.
pub async fn during<T>(
    invocation: &Invocation,
    task: TaskId,
    mut window: Window,
    wait: impl Future<Output = T>,
) -> T {
    let Some(token) = invocation.context.meta.get_progress_token() else { return wait.await };
    let (mut wait, mut situation, mut pause) = (pin!(wait), "running".to_owned(), None);
    let outcome = loop {
        let watch = Watch {
            limit: Some(HEARTBEAT),
            seen: Some(situation),
            ..Watch::until_output(Selector::Id(task), window)
        };
        let news = async {
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            invocation.client.call(watch).await
        };
        // Only the look is ever dropped. A notification that has begun goes out, and in its order.
        let seen = tokio::select! {
            biased;
            outcome = &mut wait => break outcome,
            seen = news => seen,
        };
        let Ok(seen) = seen else { return wait.await };
        if !notify(invocation, &token, &seen).await || !seen.task.is_live() {
            return wait.await;
        }
        (window.since_line, situation, pause) =
            (seen.page.to_line, seen.task.situation().into(), Some(COALESCE));
    };
    if let Ok(rest) = invocation.client.call(Watch::now(Selector::Id(task), Some(window))).await
        && !rest.page.items.is_empty()
    {
        notify(invocation, &token, &rest).await;
    }
    outcome
}

/// Whether the client is still there.
async fn notify(invocation: &Invocation, token: &ProgressToken, Watched { task, page }: &Watched) -> bool {
    let count = invocation.progress.fetch_add(1, Ordering::Relaxed) + 1;
    let message = match page.items[..] {
        [] if let Some(progress) = &task.turn.snapshot_progress => progress.clone(),
        [] => format!("{} is {}", task.agent, task.state()),
        _ => page.text(),
    };
    let message = text::clip_start(&text::inert(&message), MESSAGE_BYTES).into_owned();
    let notification = ProgressNotificationParam::new(token.clone(), count.into()).with_message(message);
    invocation.context.peer.notify_progress(notification).await.is_ok()
}
