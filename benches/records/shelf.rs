//! A state directory full of finished tasks. One is run, and the rest are variations on its files.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    Size,
    prose::Prose,
    support::{FakeAgent, Script, World, text},
};

pub const ANSWER: &str = "All done.";
/// Of the oldest task.
pub const NAME: &str = "groundwork";

pub struct Shelf {
    pub world: World,
    pub claude: FakeAgent,
    /// Oldest first.
    pub ids: Vec<String>,
}

impl Shelf {
    /// A daemon has been there and gone.
    pub fn fill(size: Size) -> Self {
        let world = World::new();
        // The first task has a name, and so does not count. Each new one pushes an old one out.
        world.configure(&format!("max_tasks = {}\nmax_concurrent = {}", size.tasks - 1, size.at_once));
        let result = json!({"result": ANSWER, "total_cost_usd": 0.21, "num_turns": 7,
            "usage": {"input_tokens": 3100, "output_tokens": 900, "cache_read_input_tokens": 52000}});
        let script = Script::claude().says("Looking.").runs("ls", "notes").writes("notes", "text");
        let claude = world.install("claude", script.ends_with(result));
        let first = world.supervise(["-n", NAME, "--json", "lay the groundwork"]).succeeds().json();
        let mut shelf = Self { world, claude, ids: vec![text(&first["task_id"]).into()] };
        shelf.stop_daemon();
        shelf.vary(size.tasks);
        shelf.world.mcp().call("agent_list_tasks", json!({}));
        shelf.stop_daemon();
        rustix::fs::syncfs(fs::File::open(shelf.world.state()).unwrap()).unwrap();
        shelf
    }

    pub fn stop_daemon(&self) {
        self.world.supervise(["daemon", "stop"]).succeeds();
    }

    pub fn newest(&self) -> &str {
        self.ids.last().unwrap()
    }

    fn vary(&mut self, count: usize) {
        let (tasks, mut prose) = (self.world.state().join("tasks"), Prose::new());
        let files: Vec<_> = fs::read_dir(&tasks).unwrap().map(|entry| entry.unwrap().path()).collect();
        let model = fs::read_to_string(tasks.join(format!("{}.json", self.ids[0]))).unwrap();
        for counter in 2..=count {
            let id = format!("task-{counter}-{:08x}", prose.random.u32(..));
            for file in &files {
                fs::copy(file, tasks.join(&id).with_extension(file.extension().unwrap())).unwrap();
            }
            let mut stored: Value = model.parse().unwrap();
            let task = stored["task"].as_object_mut().unwrap();
            task.shift_remove("name");
            task.extend(self.variation(&id, count - counter, &mut prose).as_object().unwrap().clone());
            fs::write(tasks.join(format!("{id}.json")), stored.to_string()).unwrap();
            self.ids.push(id);
        }
    }

    fn variation(&self, id: &str, later_tasks: usize, prose: &mut Prose) -> Value {
        let started = Timestamp::now() - SignedDuration::from_mins(10 * (later_tasks as i64 + 1));
        let prompts: Vec<_> = (0..prose.amount(1, 6)).map(|_| prose.paragraphs(100, 1700)).collect();
        let files = (1..prose.amount(1, 60)).map(|file| format!("src/part_{}/module_{file}.rs", file % 7));
        let mut fields = json!({
            "task_id": id, "agent": prose.random.choice(["claude", "claude", "codex", "gemini"]),
            "cwd": self.world.path(&format!("projects/service-{}", prose.random.usize(..12))),
            "started_at": started, "turn_started_at": started,
            "ended_at": started + SignedDuration::from_secs(prose.random.i64(5..500)),
            "turns": prompts.len(), "prompts": prompts, "changed_files": files.collect::<Vec<_>>(),
            "result": prose.paragraphs(500, 10_000),
        });
        if later_tasks % 10 == 9 {
            (fields["status"], fields["is_error"]) = ("failed".into(), true.into());
            fields["error"] = prose.line(50, 500).into();
        }
        fields
    }
}
