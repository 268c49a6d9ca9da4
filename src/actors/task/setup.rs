//! The user's command that makes a new worktree ready, before the agent's first run in it.

use std::{mem, time::Duration};

use jiff::Timestamp;

use super::{Stage, State};
use crate::{
    adapters::{
        process::link::{Link, Report},
        store::TaskFile,
    },
    domain::{
        error::Error,
        event::Exit,
        text,
        transcript::Kind,
        turn::{Effect, Halt},
    },
    msgs::task::TaskMsg,
};

/// A progress bar can run on without a newline.
const LONGEST_LINE: usize = 4096;
const LAST_WORDS_BYTES: usize = 500;

pub struct Setup {
    pub link: Link,
    /// The unfinished lines of stdout and stderr.
    partial: [Vec<u8>; 2],
    last_words: String,
}

impl State {
    /// The turn has its slot.
    pub(super) fn begin(&mut self) {
        let task = &self.turn.task;
        let isolation = task.isolation.as_ref().filter(|isolation| isolation.needs_setup);
        let Some((isolation, command)) = isolation.zip(self.settings.worktree_setup.clone()) else {
            return self.take_first_snapshot();
        };
        let mut launch = self.launcher.shell(&command);
        launch.cwd.clone_from(&isolation.worktree);
        launch.environment.set("PWD", &isolation.worktree);
        launch.environment.set("SUPERVISE_REPO", &isolation.repo);
        launch.task = Some(task.task_id);
        launch.lock = Some(self.services.state.task_file(task.task_id, TaskFile::Lock));
        let myself = self.myself.clone();
        match Link::start(&self.services.program, &launch, move || drop(myself.cast(TaskMsg::Report))) {
            Ok(link) => {
                link.close_stdin();
                self.stage =
                    Stage::SettingUp(Setup { link, partial: Default::default(), last_words: String::new() });
                self.advance(|turn| turn.launched(Timestamp::now()));
                self.perform([Effect::Note(Kind::Tool, format!("worktree_setup: {command}"))]);
            }
            Err(error) => self.fail_setup(&format!("could not be started: {error}")),
        }
    }

    pub(super) fn take_in_setup(&mut self, report: Report) {
        let Stage::SettingUp(setup) = &mut self.stage else { return };
        let mut lines = match &report {
            Report::Stdout(bytes) => setup.lines(0, bytes),
            Report::Stderr(bytes) => setup.lines(1, bytes),
            Report::Ended(_) => [setup.lines(0, b"\n"), setup.lines(1, b"\n")].concat(),
        };
        let last_words = setup.last_words.trim().to_owned();
        self.perform(lines.drain(..).map(|line| Effect::Note(Kind::ToolResult, line)));
        let Report::Ended(ending) = report else { return };
        self.stage = Stage::Idle;
        self.turn.note_leftovers(&ending);
        let said = if last_words.is_empty() { last_words } else { format!(": {last_words}") };
        match ending.exit {
            Exit::Code(0) => {
                self.turn.task.isolation.iter_mut().for_each(|isolation| isolation.needs_setup = false);
                self.publish();
                self.take_first_snapshot();
            }
            Exit::Code(code) => self.fail_setup(&format!("exited with status {code}{said}")),
            Exit::NotStarted(reason) => self.fail_setup(&format!("could not be started: {reason}")),
            Exit::Signal(_) | Exit::Stopped | Exit::KeeperLost => {
                self.fail_setup(&format!("was killed{said}"))
            }
        }
    }

    /// Returns once nothing of the command is left.
    pub(super) async fn stop_setup(&mut self) {
        if let Stage::SettingUp(setup) = &self.stage {
            setup.link.finish(Duration::ZERO);
        }
        while let Stage::SettingUp(setup) = &mut self.stage {
            let report = setup.link.report().await;
            self.take_in_setup(report);
        }
    }

    fn fail_setup(&mut self, how: &str) {
        let error = Error::refused(
            format!("the agent did not run, since worktree_setup {how}"),
            "put that right, then start a new task or send this one the request again",
        );
        self.advance(|turn| turn.halt(Halt::Failed(error)));
    }
}

impl Setup {
    /// The lines that these bytes finish.
    fn lines(&mut self, stream: usize, bytes: &[u8]) -> Vec<String> {
        let (partial, mut lines) = (&mut self.partial[stream], Vec::new());
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            partial.extend_from_slice(piece);
            if piece.ends_with(b"\n") || partial.len() > LONGEST_LINE {
                let line = mem::take(partial);
                lines.push(text::uncoloured(String::from_utf8_lossy(&line).trim_end()).into_owned());
            }
        }
        lines.retain(|line| !line.is_empty());
        lines.iter().for_each(|line| self.last_words.extend([line, "\n"]));
        self.last_words = text::clip_start(&self.last_words, LAST_WORDS_BYTES).into_owned();
        lines
    }
}
