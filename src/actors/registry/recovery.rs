//! Rebuilding the registry from disk, after its last holder may have died mid-turn.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    adapters::{
        audit::Entry,
        process::sweep,
        settings,
        snapshots::{self, Coverage, Store},
        store::{StateDir, TaskFile, catalog::Catalog, files, records, terminals::TerminalDirectory},
    },
    domain::{
        environment::Environment,
        error::Result,
        task::{Status, Task},
    },
    msgs::{Services, audit::Logs},
};

/// A keeper that has lost its daemon is done well within this.
const KEEPER_PATIENCE: Duration = Duration::from_secs(2);

/// Turns that were live become `interrupted`, once nothing of them is left. None is run again.
pub async fn recover(services: &Services) -> Result<Catalog> {
    let mut catalog = Catalog::load(&services.state)?;
    catalog.unreadable.iter().for_each(|problem| tracing::warn!("{problem}"));
    let orphaned = catalog.with_processes();
    let terminals = TerminalDirectory::left_over(&services.state);
    if !(orphaned.is_empty() && terminals.is_empty()) {
        let (state, tasks) = (services.state.clone(), orphaned.clone());
        let _ = tokio::task::spawn_blocking(move || end_leftovers(&state, &tasks, &terminals)).await;
    }
    let _ = std::fs::remove_dir_all(services.state.scratch());
    for task in orphaned {
        tracing::warn!("{} lost its daemon", task.task_id);
        let had_begun = matches!(task.turn.status, Status::Running | Status::Waiting);
        let mut task = with_changes(services, records::without_daemon(&services.state, &task)).await;
        task.turn.end_order.get_or_insert_with(|| catalog.next_order());
        let task = Arc::new(task);
        if had_begun {
            let _ = services
                .audit
                .note(Logs::of_daemon(&services.state), Entry::turn_end(&task).line(Some(task.task_id), None))
                .await;
        }
        if let Err(error) = services.persistence.save(&task).await {
            tracing::error!("{error}");
        }
        catalog.insert(task);
    }
    Ok(catalog)
}

/// Takes the snapshot that the turn's end was owed, before any other turn can write.
async fn with_changes(services: &Services, mut task: Task) -> Task {
    let (state, ended) = (services.state.clone(), task.clone());
    let settled = snapshots::in_background(move || {
        let environment = Environment::default();
        let coverage = Coverage::new(&settings::load(&state, &environment).unwrap_or_default(), &environment);
        Store::open(&state, coverage)?.settle(&ended)
    });
    match settled.await {
        Ok(changed) => task.turn.changed = changed.unwrap_or(task.turn.changed),
        Err(error) => tracing::warn!("{}: {error}", task.task_id),
    }
    task
}

/// Keepers go first, since they reach processes that have dropped the marker.
fn end_leftovers(state: &StateDir, tasks: &[Arc<Task>], terminals: &[TerminalDirectory]) {
    let deadline = Instant::now() + KEEPER_PATIENCE;
    let locks = tasks.iter().map(|task| state.task_file(task.task_id, TaskFile::Lock));
    for lock in locks.chain(terminals.iter().map(TerminalDirectory::lock)) {
        let _ = files::lock_within(&lock, deadline.saturating_duration_since(Instant::now()));
    }
    let markers = tasks.iter().flat_map(|task| (1..=task.turns).map(|turn| task.marker_of(turn)));
    sweep::end_marked(
        &markers.chain(terminals.iter().map(|terminal| terminal.marker().into())).collect::<Vec<_>>(),
    );
}
