//! What turns have left running at the user's wish. Their keepers stay on, held from here.

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::Registry;
use crate::{
    adapters::process::link::{Link, Report},
    domain::{
        select::Selector,
        task::{Process, Task, TaskId},
    },
    msgs::registry::RegistryMsg,
};

pub struct Spared {
    task: TaskId,
    keeper: u32,
    processes: Vec<Process>,
    end: CancellationToken,
}

impl Drop for Spared {
    fn drop(&mut self) {
        self.end.cancel();
    }
}

impl Registry {
    pub(super) fn spare(&mut self, task: TaskId, mut link: Link, processes: Vec<Process>) {
        let (keeper, end, myself) = (link.keeper(), CancellationToken::new(), self.myself.clone());
        self.spared.push(Spared { task, keeper, processes, end: end.clone() });
        tokio::spawn(async move {
            let mut is_ending = false;
            loop {
                tokio::select! {
                    () = end.cancelled(), if !is_ending => {
                        is_ending = true;
                        link.finish(Duration::ZERO);
                    }
                    report = link.report() => if let Report::Ended(ending) = report {
                        let is_over = ending.spared.is_empty();
                        let _ = myself.cast(RegistryMsg::StillSpared(keeper, ending.spared));
                        if is_over {
                            return;
                        }
                    },
                }
            }
        });
    }

    pub(super) fn still_spared(&mut self, keeper: u32, processes: Vec<Process>) {
        let Some(spared) = self.spared.iter_mut().find(|spared| spared.keeper == keeper) else { return };
        let id = spared.task;
        spared.processes = processes;
        self.spared.retain(|spared| !spared.processes.is_empty());
        if let Ok(task) = self.catalog.find(&Selector::Id(id)) {
            self.catalog.insert(self.with_spared(task));
        }
        self.report_use();
        self.announce();
    }

    pub(super) fn end_spared(&self, task: TaskId) {
        self.spared.iter().filter(|spared| spared.task == task).for_each(|spared| spared.end.cancel());
    }

    /// The record with the processes that are really kept now.
    pub(super) fn with_spared(&self, mut task: Arc<Task>) -> Arc<Task> {
        let of_task = self.spared.iter().filter(|spared| spared.task == task.task_id);
        let kept: Vec<Process> = of_task.flat_map(|spared| spared.processes.clone()).collect();
        if kept != task.kept_processes {
            Arc::make_mut(&mut task).kept_processes = kept;
        }
        task
    }
}
