//! A tour of the product: the real commands and daemon, with the mock agent, in a scratch directory.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use super::{
    Exit,
    output::{self, BOLD, CYAN, paint},
};
use crate::{
    adapters::{
        platform::{self, Signal},
        socket,
        store::StateDir,
    },
    domain::error::{Doing, Error, Result},
};

/// The mock does as it is told, so the check's complaint is a step for it.
/// A check's file, its text and the command that runs it, and then a command that asks a question.
const SCRIPTS: [&str; 4] = if cfg!(windows) {
    [
        "check.cmd",
        "@findstr /c:\"2 + 2 = 4\" sum.txt >nul && exit 0\r\n@echo It is wrong; write sum.txt 2 + 2 = 4\r\n@exit 1\r\n",
        r".\check.cmd",
        "set /p name=Your name? & call echo Hello, %name%",
    ]
} else {
    [
        "check.sh",
        "read sum <sum.txt; [ \"$sum\" = '2 + 2 = 4' ] && exit\necho \"$sum is wrong; write sum.txt 2 + 2 = 4\"; exit 1\n",
        "/bin/sh check.sh",
        "printf 'Your name? '; read name; echo Hello, $name",
    ]
};

pub fn demo() -> Result<Exit> {
    let scratch = tempfile::Builder::new()
        .prefix("supervise-demo-")
        .tempdir()
        .doing("create a directory in", &std::env::temp_dir())?;
    let project = scratch.path().join("project");
    fs::create_dir(&project).doing("create", &project)?;
    let stage = Stage { project: &project, state: StateDir::at(scratch.path().join("state")) };
    let toured = stage.tour();
    stage
        .command(&["daemon", "stop"])
        .stdout(Stdio::null())
        .status()
        .doing("stop the daemon of", stage.state.root())?;
    toured?;
    heading(
        "That was the mock. For real work: supervise \"your message\". For an MCP client: supervise mcp.",
    );
    Ok(Exit::Done)
}

struct Stage<'a> {
    project: &'a Path,
    state: StateDir,
}

impl Stage<'_> {
    fn tour(&self) -> Result<()> {
        heading("An agent edits a file, and you see each step.");
        self.show(&["mock", "-v", "write greeting.txt Hello from the mock"], Exit::Done)?;
        let file = self.project.join("greeting.txt");
        typed(&["cat", "greeting.txt"]);
        output::print(&fs::read_to_string(&file).doing("read", &file)?);

        heading("Any turn can be read as a diff, undone and redone, with or without git.");
        self.show(&["diff"], Exit::Done)?;
        self.show(&["undo"], Exit::Done)?;
        self.show(&["redo"], Exit::Done)?;

        heading(
            "The next message continues the conversation. An action that nobody approved is denied, and the exit status says so.",
        );
        self.show(&["mock", "run rm greeting.txt"], Exit::Denied)?;

        heading("\"Done\" can mean checked. A check that fails goes back to the agent, until it passes.");
        let [file, script, verify, question] = SCRIPTS;
        let check = self.project.join(file);
        fs::write(&check, script).doing("write", &check)?;
        self.show(&["mock", "--new", "-v", "--verify", verify, "write sum.txt 2 + 2 = 5"], Exit::Done)?;

        heading(
            "A background task waits for your word. \"Always\" grants that one prefix, in this one repository.",
        );
        self.show(
            &["mock", "--bg", "-n", "check", "run cat greeting.txt; run cat greeting.txt | wc -c"],
            Exit::Done,
        )?;
        self.show(&["wait", "check"], Exit::NeedsAnswer)?;
        self.show(&["approve", "check", "--always"], Exit::Done)?;
        self.show(&["wait", "check"], Exit::Done)?;

        heading("An interactive program gets a real terminal, and is answered the moment that it asks.");
        self.show(&["term", "spawn", question], Exit::Done)?;
        self.show(&["term", "send", "s1", "world"], Exit::Done)?;
        self.show(&["term", "close", "s1"], Exit::Done)?;

        heading("A failure is never passed off as success.");
        self.show(&["mock", "--new", "fail"], Exit::Failed)?;

        heading("Tasks run in the background, and a cancel ends all that they started.");
        self.show(&["mock", "--bg", "-n", "slow", "sleep 600"], Exit::Done)?;
        self.show(&["cancel", "slow"], Exit::Done)?;

        heading("Even kill -9 of the daemon leaves a true status, and a follow-up resumes the task.");
        self.show(&["mock", "--bg", "-n", "survivor", "count 3; sleep 600"], Exit::Done)?;
        self.await_line("survivor", "line 3")?;
        let daemon = socket::owner(&self.state).ok_or_else(|| broke("the daemon was not running"))?;
        typed(&["kill", "-9", &daemon.pid.to_string()]);
        platform::signal(daemon.pid, Signal::KILL);
        socket::wait_for_lock(&self.state)?;
        self.show(&["tasks"], Exit::Done)?;
        self.show(&["-r", "survivor", "say Back at work."], Exit::Done)
    }

    /// None of the user's own settings reach the demo.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(platform::own_program());
        let kept = std::env::vars_os().filter(|(name, _)| {
            ["PATH", "TERM", "NO_COLOR", "SystemRoot"].iter().any(|kept| name.eq_ignore_ascii_case(kept))
        });
        command
            .env_clear()
            .envs(kept)
            .env("SUPERVISE_STATE_DIR", self.state.root())
            .env("SUPERVISE_NOTIFY", "off")
            .env("SHELL", "/bin/sh");
        if anstream::ColorChoice::global() == anstream::ColorChoice::Never {
            command.env("NO_COLOR", "1");
        }
        command.args(arguments).current_dir(self.project).stdin(Stdio::null());
        command
    }

    fn show(&self, arguments: &[&str], expected: Exit) -> Result<()> {
        typed(&[&["supervise"], arguments].concat());
        let status = self
            .command(arguments)
            .stderr(std::io::stdout())
            .status()
            .doing("run supervise in", self.project)?;
        if status.code() != Some(expected as i32) {
            return Err(broke(&format!("that command ended with {status}")));
        }
        if expected != Exit::Done {
            output::print(&format!("(exit status {})\n", expected as i32));
        }
        Ok(())
    }

    fn await_line(&self, task: &str, wanted: &str) -> Result<()> {
        let follower = self.command(&["logs", task]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut follower = follower.doing("run supervise in", self.project)?;
        let lines = follower.stdout.take().into_iter().flat_map(|stdout| BufReader::new(stdout).lines());
        let was_seen = lines.map_while(Result::ok).any(|line| line == wanted);
        let _ = follower.kill().and_then(|()| follower.wait());
        was_seen.then_some(()).ok_or_else(|| broke("the task ended early"))
    }
}

fn heading(text: &str) {
    output::print(&format!("\n{}\n", paint(BOLD, text)));
}

fn typed(words: &[&str]) {
    let quoted: Vec<String> =
        words
            .iter()
            .map(|word| {
                if word.contains(' ') { format!("\"{}\"", word.replace('$', "\\$")) } else { (*word).into() }
            })
            .collect();
    output::print(&(paint(CYAN, &format!("$ {}", quoted.join(" "))) + "\n"));
}

fn broke(reason: &str) -> Error {
    Error::refused(format!("the demo went wrong: {reason}"), "please report it, with the output above")
}
