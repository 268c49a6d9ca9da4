//! What a tab is told of all tasks and terminals: everything at first, and then what has changed.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    hub::{Hub, Picture},
    rows::{Row, TerminalRow, shown},
};
use crate::domain::task::{Task, TaskId};

#[derive(Serialize)]
pub struct Overview {
    is_whole: bool,
    rows: Vec<Row>,
    removed: Vec<TaskId>,
    #[serde(flatten)]
    rest: Value,
}

#[derive(Default)]
pub struct Told {
    tasks: BTreeMap<TaskId, Arc<Task>>,
    rest: Option<Value>,
}

impl Told {
    pub fn news(&mut self, hub: &Hub, picture: &Picture) -> Option<Overview> {
        let is_new =
            |task: &&Arc<Task>| self.tasks.get(&task.task_id).is_none_or(|sent| !Arc::ptr_eq(sent, task));
        let rows: Vec<_> = picture.tasks.values().filter(is_new).map(|task| Row::of(task)).collect();
        let removed: Vec<_> =
            self.tasks.keys().filter(|id| !picture.tasks.contains_key(id)).copied().collect();
        self.tasks.clone_from(&picture.tasks);
        let machinery = picture.machinery.as_ref();
        let terminals = machinery.iter().flat_map(|found| &found.terminals).map(TerminalRow::of);
        let rest = json!({
            "can_act": hub.can_act,
            "state_dir": shown(&hub.client.state.root().to_string_lossy()),
            "warnings": picture.warnings.iter().map(|warning| shown(warning)).collect::<Vec<_>>(),
            "terminals": terminals.collect::<Vec<_>>(),
            "tree": machinery.map(|found| found.tree.outline(picture.tasks.values(), &found.terminals)),
        });
        let before = self.rest.replace(rest.clone());
        let is_news = before.as_ref() != Some(&rest) || !rows.is_empty() || !removed.is_empty();
        is_news.then(|| Overview { is_whole: before.is_none(), rows, removed, rest })
    }
}
