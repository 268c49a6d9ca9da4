//! Telling a viewer what has changed.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{Context, terminals};
use crate::{
    domain::{
        error::Result,
        select::Filter,
        task::{Task, TaskId},
    },
    msgs::protocol::{ListTerminals, Machinery, SurveyTasks, SurveyTree, TaskChanges},
};

/// What one connection was last told.
#[derive(Default)]
pub struct Told {
    revision: Option<u64>,
    tasks: HashMap<TaskId, Arc<Task>>,
}

pub async fn tasks(context: &Context, _: SurveyTasks) -> Result<TaskChanges> {
    let mut told = context.told.lock().await;
    let listing = context.services.registry.list(&Filter::default(), told.revision).await?;
    let mut before = std::mem::replace(
        &mut told.tasks,
        listing.tasks.iter().map(|task| (task.task_id, task.clone())).collect(),
    );
    // A record is replaced and never changed, so its address tells.
    let is_new =
        |task: &Arc<Task>| before.remove(&task.task_id).is_none_or(|known| !Arc::ptr_eq(&known, task));
    Ok(TaskChanges {
        is_whole: told.revision.replace(listing.revision).is_none(),
        changed: listing.tasks.into_iter().filter(is_new).collect(),
        removed: before.into_keys().collect(),
        warnings: listing.warnings,
    })
}

pub async fn tree(context: &Context, call: SurveyTree) -> Result<Machinery> {
    let mut stirs = context.services.stirs.subscribe();
    let stirred = async { drop(stirs.wait_for(|&count| Some(count) != call.after).await) };
    let _ = tokio::time::timeout(call.limit.unwrap_or(Duration::MAX), stirred).await;
    let stirs = *stirs.borrow();
    Ok(Machinery {
        stirs,
        tree: context.services.root.describe().await?,
        terminals: terminals::list(context, ListTerminals).await?,
    })
}
