//! The one picture that all tabs are drawn from: the daemon's while there is one, and else the disk's.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::sync::watch;

use crate::{
    adapters::{
        socket::{self, Elections},
        store::{catalog::Catalog, records},
    },
    client::Client,
    domain::{
        error::{Error, Result},
        select::Filter,
        task::{Task, TaskId},
    },
    msgs::protocol::{Machinery, SurveyTasks, SurveyTree},
};

/// A terminal that floods is looked at no more often than this.
const BREATH: Duration = Duration::from_millis(200);
/// Nothing announces that a program has begun to read, so a last look follows its last output.
const LAST_LOOK: Duration = Duration::from_secs(1);

/// With no daemon to follow, what no election announces is looked for this often.
const VIGIL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Picture {
    pub tasks: BTreeMap<TaskId, Arc<Task>>,
    /// They have been read.
    has_tasks: bool,
    pub warnings: Vec<String>,
    /// `None` with no daemon.
    pub machinery: Option<Machinery>,
}

pub struct Hub {
    pub client: Client,
    pub can_act: bool,
    pub picture: watch::Sender<Picture>,
}

impl Hub {
    pub async fn start(client: Client, can_act: bool) -> Result<Arc<Self>> {
        client.state.create()?;
        let mut elections = Elections::watch(&client.state)?;
        let hub = Arc::new(Self { client, can_act, picture: Default::default() });
        let (mut drawn, own) = (hub.picture.subscribe(), hub.clone());
        tokio::spawn(async move {
            loop {
                let before = own.signs();
                let is_still_there = own.follow_daemon().await;
                let unannounced = async {
                    tokio::time::sleep(VIGIL).await;
                    while !is_still_there && own.signs() == before {
                        tokio::time::sleep(VIGIL).await;
                    }
                };
                tokio::select! { () = elections.next() => {}, () = unannounced => {} }
            }
        });
        let _ = drawn.wait_for(|picture| picture.has_tasks).await;
        Ok(hub)
    }

    pub fn task(&self, id: TaskId) -> Result<Arc<Task>> {
        let task = self.picture.borrow().tasks.get(&id).cloned();
        task.ok_or_else(|| {
            Error::refused(format!("there is no {id}"), "it may have made room for newer tasks")
        })
    }

    /// Elections are not heard once the state directory has been deleted, and no exit is one.
    fn signs(&self) -> (Option<u32>, bool) {
        let state = &self.client.state;
        (socket::owner(state).map(|owner| owner.pid), state.root().exists())
    }

    /// Once it fails, draws what the disk holds, and tells whether a daemon still answers. It starts none.
    async fn follow_daemon(&self) -> bool {
        let tasks = async {
            loop {
                let Ok(changes) = self.client.call_running(SurveyTasks).await else { return };
                self.picture.send_modify(|picture| {
                    changes.apply_to(&mut picture.tasks);
                    (picture.warnings, picture.has_tasks) = (changes.warnings, true);
                });
            }
        };
        tokio::select! { () = tasks => {}, () = self.follow_machinery() => {} }
        let (state, daemon) = (&self.client.state, self.client.has_daemon().await);
        let stored = Catalog::load(state).map(|stored| stored.list(&Filter::default()));
        let problems = [daemon.as_ref().err(), stored.as_ref().err()]
            .into_iter()
            .flatten()
            .map(Error::to_string)
            .collect();
        let stored = stored.unwrap_or_default();
        // A daemon of another version may still be running them.
        let truth = |task: Arc<Task>| {
            if task.has_processes() && daemon == Ok(false) {
                records::without_daemon(state, &task).into()
            } else {
                task
            }
        };
        self.picture.send_replace(Picture {
            tasks: stored.tasks.into_iter().map(|task| (task.task_id, truth(task))).collect(),
            warnings: [problems, stored.warnings].concat(),
            has_tasks: true,
            machinery: None,
        });
        daemon == Ok(true)
    }

    async fn follow_machinery(&self) {
        let mut survey = SurveyTree { after: None, limit: None };
        while let Ok(machinery) = self.client.call_running(survey).await {
            let has_stirred = survey.after != Some(machinery.stirs);
            survey = SurveyTree { after: Some(machinery.stirs), limit: has_stirred.then_some(LAST_LOOK) };
            self.picture.send_modify(|picture| picture.machinery = Some(machinery));
            tokio::time::sleep(BREATH).await;
        }
    }
}
