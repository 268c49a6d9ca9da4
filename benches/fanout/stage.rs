//! The real tree in this process, with one task whose agent is held back until it is released.

use std::{fs::File, sync::Arc};

use supervise::{
    actors::root::{self, Running},
    adapters::{
        platform::Inheritance,
        settings,
        store::{StateDir, feed::Feed},
    },
    domain::{
        select::Selector,
        task::{Status, TaskId},
    },
    msgs::protocol::{Call, Caller, Front, Prompt, Watch},
    ops::Context,
};
use tempfile::TempDir;

use crate::lines::{Script, held_back};

pub struct Stage {
    pub script: Script,
    pub context: Arc<Context>,
    pub task: TaskId,
    pub feed: Feed,
    tree: Running,
    gate: File,
    _scratch: TempDir,
}

impl Stage {
    pub async fn set(script: Script) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let (gate, command) = held_back(script, &scratch.path().join("gate"));
        let (state, command) = (StateDir::at(scratch.path().join("state")), serde_json::json!(command));
        settings::set(&state, &Default::default(), "agents.lines.command", &command.to_string()).unwrap();
        let tree = root::start(state, env!("CARGO_BIN_EXE_supervise").into(), None).await.unwrap();
        let caller = Caller {
            front: Front::Shell,
            cwd: scratch.path().into(),
            environment: Default::default(),
            inheritance: Inheritance::of_this_process(),
        };
        let context = Arc::new(Context::new(tree.services.clone(), caller, Default::default()));

        let prompt = Prompt { text: "count".into(), agent: Some("lines".into()), ..Prompt::default() };
        let task = call(&context, prompt).await.task.task_id;
        let found = tree.services.registry.find(&Selector::Id(task)).await.unwrap();
        let feed = found.live.expect("the agent ended before its release").feed;
        Self { script, context, task, feed, tree, gate, _scratch: scratch }
    }

    pub fn release_agent(&self) {
        self.gate.unlock().unwrap();
    }

    pub async fn strike(self) {
        let ended = call(&self.context, Watch::until_end(Selector::Id(self.task), None)).await.task;
        assert_eq!(ended.turn.status, Status::Done, "{:?}", ended.turn.error);
        self.tree.stop().await.unwrap();
    }
}

/// What a session does for a client, and the client with the reply, less the socket.
pub async fn call<C: Call>(context: &Context, call: C) -> C::Reply {
    serde_json::from_str(context.run(call.into()).await.unwrap().get()).unwrap()
}
