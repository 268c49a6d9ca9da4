//! Waiting on one task.

use std::{future::pending, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::Context;
use crate::{
    adapters::store::feed::Feed,
    domain::{
        error::Result,
        select::{Filter, Selector},
        task::Task,
        transcript::{Page, Window},
    },
    msgs::{
        protocol::{Cancel, Watch, Watched},
        registry::Found,
    },
};

pub async fn watch(context: &Context, mut call: Watch) -> Result<Watched> {
    let deadline = call.limit.and_then(|limit| Instant::now().checked_add(limit));
    let mut is_late = call.limit == Some(Duration::ZERO);
    loop {
        let Found { task, live } = context.services.registry.find(&call.task).await?;
        let Some(mut live) = live else {
            return Ok(Watched {
                page: Feed::stored_page(&context.services.state, task.task_id, call.window)?,
                task,
            });
        };
        loop {
            let task = live.record.borrow_and_update().clone();
            let is_due = is_late
                || !task.is_live()
                || call
                    .seen
                    .as_ref()
                    .map_or(task.turn.pending_permission.is_some(), |seen| seen != task.situation());
            let mut unread = None;
            if is_due || call.wakes_on_output {
                let page: Page =
                    call.window.map(|window| live.feed.page(&window)).transpose()?.unwrap_or_default();
                if is_due || page.has_news() {
                    let total_output_lines = live.feed.total_lines();
                    return Ok(Watched {
                        task: Arc::new(Task { total_output_lines, ..Task::clone(&task) }),
                        page,
                    });
                }
                // Lines that show nothing in this view are passed over.
                call.window = call.window.map(|window| Window { since_line: page.to_line, ..window });
                unread = call.window.map(|window| window.since_line);
            }
            tokio::select! {
                // The channel closes mid-turn only when the registry is restarted.
                changed = live.record.changed() => if changed.is_err() { break },
                () = async { match unread { Some(line) => live.feed.reaches(line).await, None => pending().await } } => {}
                () = async { match deadline { Some(at) => tokio::time::sleep_until(at).await, None => pending().await } } => is_late = true,
            }
        }
        call.task = Selector::Id(task.task_id);
    }
}

/// Waits through any request that the turn makes.
pub async fn end_of(context: &Context, mut task: Arc<Task>) -> Result<Arc<Task>> {
    while task.is_live() {
        let seen = Some(task.situation().into());
        task =
            watch(context, Watch { seen, ..Watch::until_end(Selector::Id(task.task_id), None) }).await?.task;
    }
    Ok(task)
}

pub async fn cancel(context: &Context, call: Cancel) -> Result<Arc<Task>> {
    let registry = &context.services.registry;
    let Found { task, live } = registry.find(&call.task).await?;
    if let Some(mut live) = live.filter(|_| call.turn.is_none_or(|turn| turn == task.run())) {
        live.family.canceller.get_or_init(|| context.by());
        live.actor.cancel();
        let _ = live.record.wait_for(|task| !task.is_live()).await;
    }
    let (selector, mut revision) = (Selector::Id(task.task_id), None);
    loop {
        revision =
            Some(registry.list(&Filter { limit: Some(0), ..Filter::default() }, revision).await?.revision);
        let task = registry.find(&selector).await?.task;
        // The cancel of one turn leaves alone what earlier ones keep running.
        if task.kept_processes.is_empty() || call.turn.is_some() {
            return Ok(task);
        }
        registry.end_spared(task.task_id).await?;
    }
}
