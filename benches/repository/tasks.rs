//! A task that edits three files: in place with its diff and undo, and isolated with its merge.

use std::fs;

use serde_json::{Value, json};

use crate::{
    support::{Mcp, Side, Viewer, World, assert_has, text},
    table::{Table, Way},
};

pub fn measure(world: &World, home: &Side, edited: [&str; 3], runs: usize, table: &mut Table) {
    let first = home.command(["mock", "say hello"]);
    table.time("The first task, which saves every file", Way::Shell, || first.run()).succeeds();
    crate::settle(&[home]);
    let (mcp, viewer) = (world.mcp(), Viewer::start(world, &[]));
    let mut bench = Bench { world, home, edited, mcp, viewer, table, edit: String::new() };
    for _ in 0..runs {
        [Way::Shell, Way::Mcp, Way::Web, Way::Git].into_iter().for_each(|way| bench.in_place(way));
    }
    for _ in 0..runs.min(3) {
        [Way::Shell, Way::Mcp, Way::Git].into_iter().for_each(|way| bench.isolated(way));
    }
}

struct Bench<'a> {
    world: &'a World,
    home: &'a Side<'a>,
    edited: [&'a str; 3],
    mcp: Mcp,
    viewer: Viewer,
    table: &'a mut Table,
    /// The line that the latest task wrote to each file.
    edit: String,
}

impl Bench<'_> {
    fn in_place(&mut self, way: Way) {
        let (home, before, prompt) = (self.home, self.contents(), self.next_prompt());
        let step = "A task that edits 3 files";
        let id = match way {
            Way::Shell | Way::Mcp => self.task(step, way, &prompt, false),
            Way::Web => text(&self.mcp.call("agent_run_task", order(home, &prompt, false))["task_id"]).into(),
            Way::Git => {
                self.edited.iter().for_each(|path| home.write(path, &self.edit));
                self.table.time(step, way, || [(); 2].map(|()| home.git(["status", "--porcelain"])));
                String::new()
            }
        };
        self.assert_edited();

        let Self { mcp, viewer, table, .. } = self;
        let web = |request: &str, body: Value| {
            let response =
                viewer.ask(&format!("{request}?id={id}&t={}", viewer.token), &[], &body.to_string());
            response.split_once("\r\n\r\n").unwrap().1.parse::<Value>().unwrap()
        };
        let patch = table.time("`diff`", way, || match way {
            Way::Shell => home.command(["diff", &id]).run().succeeds().stdout,
            Way::Mcp => {
                text(&mcp.call("agent_task_diff", json!({"task_id": id, "patch": true}))["patch"]).into()
            }
            Way::Web => text(&web("GET /api/diff", json!({}))["patch"]).into(),
            Way::Git => home.git(["diff"]),
        });
        assert_eq!(patch.matches(&format!("\n+{}", self.edit)).count(), 3, "{patch}");

        let after = self.edited.map(|_| self.edit.clone());
        for (step, verb, wanted) in
            [("`undo`", "undo", &before), ("`redo`", "redo", &after), ("`undo`", "undo", &before)]
        {
            let is_redo = verb == "redo";
            table.time(step, way, || match way {
                Way::Shell => drop(home.command([verb, &id]).run().succeeds()),
                Way::Mcp => drop(mcp.call("agent_undo", json!({"task_id": id, "redo": is_redo}))),
                Way::Web => drop(web("POST /api/act", json!({"id": id, "action": verb}))),
                Way::Git => {
                    let apply =
                        self.world.program("git", ["apply"].into_iter().chain((!is_redo).then_some("-R")));
                    apply.cwd(&home.path).input(&*patch).run().succeeds();
                }
            });
            assert_eq!(&self.edited.map(|path| home.read(path)), wanted);
        }
    }

    fn isolated(&mut self, way: Way) {
        let (home, prompt) = (self.home, self.next_prompt());
        let (step, worktree) = ("The same task, isolated", self.world.path("floor"));
        let floor = worktree.to_str().unwrap();
        let id = match way {
            Way::Git => {
                self.table.time(step, way, || home.git(["worktree", "add", "--quiet", "-b", "floor", floor]));
                self.edited.iter().for_each(|path| fs::write(worktree.join(path), &self.edit).unwrap());
                String::new()
            }
            _ => self.task(step, way, &prompt, true),
        };
        assert_eq!(home.git(["status", "--porcelain"]), "");
        // An agent takes long enough for the disk to catch up.
        rustix::fs::syncfs(fs::File::open(&home.path).unwrap()).unwrap();

        let Self { mcp, table, .. } = self;
        table.time("`merge`", way, || match way {
            Way::Git => {
                home.git(["-C", floor, "add", "--all"]);
                home.git(["-C", floor, "commit", "--quiet", "-m", "work"]);
                home.git(["merge", "--quiet", "floor"]);
            }
            Way::Mcp => drop(mcp.call("agent_merge", json!({"task_id": id}))),
            _ => drop(home.command(["merge", &id]).run().succeeds()),
        });
        table.time("`discard`", way, || match way {
            Way::Git => {
                home.git(["worktree", "remove", floor]);
                home.git(["branch", "--quiet", "-d", "floor"]);
            }
            Way::Mcp => drop(mcp.call("agent_remove_worktree", json!({"task_id": id}))),
            _ => drop(home.command(["discard", &id]).run().succeeds()),
        });
        self.assert_edited();
        assert_eq!(home.git(["worktree", "list"]).lines().count(), 1);
        home.git(["reset", "--quiet", "--hard", "origin/HEAD"]);
    }

    /// Returns its id.
    fn task(&mut self, step: &'static str, way: Way, prompt: &str, isolates: bool) -> String {
        let command =
            self.home.command(["mock", "--json", prompt].into_iter().chain(isolates.then_some("--isolate")));
        let task = self.table.time(step, way, || match way {
            Way::Shell => command.run().succeeds().json(),
            _ => self.mcp.call("agent_run_task", order(self.home, prompt, isolates)).fields,
        });
        assert_eq!(task["status"], "done");
        self.edited.iter().for_each(|path| assert_has(task["changed_files"].to_string(), path));
        text(&task["task_id"]).into()
    }

    fn next_prompt(&mut self) -> String {
        self.edit = format!("edit {}\n", fastrand::u64(..));
        self.edited.map(|path| format!("write {path} {}", self.edit)).concat()
    }

    fn contents(&self) -> [String; 3] {
        self.edited.map(|path| self.home.read(path))
    }

    fn assert_edited(&self) {
        assert_eq!(self.contents(), [&*self.edit; 3]);
    }
}

fn order(home: &Side, prompt: &str, isolates: bool) -> Value {
    json!({"agent": "mock", "prompt": prompt, "cwd": home.path, "isolate": isolates})
}
