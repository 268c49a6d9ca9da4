//! Two clones of one bare remote.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use super::{Command, Outcome, World};

pub struct Side<'a> {
    world: &'a World,
    pub path: PathBuf,
}

/// The worker's clone and the reviewer's, on a `main` that has `code.txt` and `collab init`'s files.
/// The remote is `remote.git` in the world.
pub fn two_sides(world: &World) -> (Side<'_>, Side<'_>) {
    world
        .program("git", ["init", "--quiet", "--bare", "-b", "main"])
        .arg(world.path("remote.git"))
        .run()
        .succeeds();
    let worker = Side::cloned(world, "worker");
    worker.git(["symbolic-ref", "HEAD", "refs/heads/main"]);
    worker.write("code.txt", "one\n");
    worker.collab(["init"]).succeeds();
    worker.commit_all("start");
    worker.git(["push", "--quiet", "-u", "origin", "main"]);
    (worker, Side::cloned(world, "reviewer"))
}

impl<'a> Side<'a> {
    pub fn cloned(world: &'a World, name: &str) -> Self {
        let side = Self { world, path: world.path(name) };
        world
            .program("git", ["clone", "--quiet"])
            .arg(world.path("remote.git"))
            .arg(&side.path)
            .run()
            .succeeds();
        side.git(["config", "user.name", name]);
        side.git(["config", "user.email", "someone@example.com"]);
        side
    }

    /// `supervise`, in this clone.
    pub fn command<'w>(&self, arguments: impl IntoIterator<Item = &'w str>) -> Command {
        self.world.command(arguments).cwd(&self.path)
    }

    #[track_caller]
    pub fn collab<'w>(&self, arguments: impl IntoIterator<Item = &'w str>) -> Outcome {
        self.command(["collab"].into_iter().chain(arguments)).run()
    }

    /// After a fetch that leaves the clone's files alone.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.collab(["status", "--fetch-first", "--json"]).succeeds().json()
    }

    /// A tool's arguments, with this clone as `repoPath`.
    pub fn with(&self, mut arguments: Value) -> Value {
        arguments["repoPath"] = json!(self.path);
        arguments
    }

    #[track_caller]
    pub fn git<'w>(&self, arguments: impl IntoIterator<Item = &'w str>) -> String {
        self.world.program("git", arguments).cwd(&self.path).run().succeeds().stdout
    }

    #[track_caller]
    pub fn commit_all(&self, message: &str) {
        self.git(["add", "--all"]);
        self.git(["commit", "--quiet", "-m", message]);
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path.join(name)).unwrap()
    }

    /// Claims the work, puts this in `code.txt`, and submits it.
    #[track_caller]
    pub fn submits(&self, code: &str) {
        self.collab(["claim-work"]).succeeds();
        self.write("code.txt", code);
        self.write(".agent/CLAUDE_REPORT.md", format!("The code now says {code}"));
        self.collab(["submit-report", "code.txt"]).succeeds();
    }

    /// Claims the review, and pushes this verdict.
    #[track_caller]
    pub fn judges(&self, verdict: &str) {
        self.collab(["claim-review"]).succeeds();
        self.collab(["write-verdict", verdict, "--required-changes", "code.txt:1 is off"]).succeeds();
        self.collab(["push-verdict"]).succeeds();
    }

    /// The branches, the index and every file.
    pub fn picture(&self) -> String {
        let status = ["status", "--porcelain=v2", "--untracked-files=all", "--ignored"];
        [
            self.git(["for-each-ref", "refs/heads"]),
            self.git(["symbolic-ref", "HEAD"]),
            self.git(status),
            self.git(["diff"]),
        ]
        .concat()
    }
}
