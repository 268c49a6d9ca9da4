//! A command of the user's, run under a keeper while the agent rests.

use std::{mem, time::Duration};

use super::{Stage, State};
use crate::{
    adapters::{
        process::{
            Launch,
            link::{Link, Report},
        },
        store::TaskFile,
    },
    domain::{
        event::Exit,
        rounds::excerpt::Excerpt,
        text,
        transcript::{Kind, Lines},
        turn::Effect,
    },
};

/// A progress bar can run on without a newline.
const LONGEST_LINE: usize = 4096;

/// Hears how the command ended, and the useful part of its output.
type Sequel = fn(&mut State, Exit, String);

pub struct Command {
    pub link: Link,
    /// The unfinished lines of stdout and stderr.
    partial: [Vec<u8>; 2],
    excerpt: Excerpt,
    sequel: Sequel,
}

impl State {
    pub(super) fn run_command(&mut self, title: String, mut launch: Launch, sequel: Sequel) {
        let id = self.turn.task.task_id;
        (launch.task, launch.lock) = (Some(id), Some(self.services.state.task_file(id, TaskFile::Lock)));
        self.perform([Effect::Note(Kind::Tool, title)]);
        match self.link(&launch) {
            Ok(link) => {
                link.close_stdin();
                self.stage = Stage::Commanding(Command {
                    link,
                    partial: Default::default(),
                    excerpt: Excerpt::default(),
                    sequel,
                });
            }
            Err(error) => sequel(self, Exit::NotStarted(error.to_string()), String::new()),
        }
    }

    pub(super) fn take_in_command(&mut self, report: Report) {
        let Stage::Commanding(command) = &mut self.stage else { return };
        let mut lines = Lines::default();
        match &report {
            Report::Stdout(bytes) => command.split(0, bytes, &mut lines),
            Report::Stderr(bytes) => command.split(1, bytes, &mut lines),
            Report::Ended(_) => (0..2).for_each(|stream| command.split(stream, b"\n", &mut lines)),
        }
        self.append(lines);
        if let Report::Ended(ending) = report
            && let Stage::Commanding(command) = mem::replace(&mut self.stage, Stage::Idle)
        {
            self.turn.note_leftovers(&ending);
            if !self.turn.is_stopping() {
                (command.sequel)(self, ending.exit, command.excerpt.text());
            }
        }
    }

    /// Returns once nothing of the command is left.
    pub(super) async fn stop_command(&mut self) {
        if let Stage::Commanding(command) = &self.stage {
            command.link.finish(Duration::ZERO);
        }
        while let Stage::Commanding(command) = &mut self.stage {
            let report = command.link.report().await;
            self.take_in_command(report);
        }
    }
}

impl Command {
    /// Adds the lines that these bytes finish.
    fn split(&mut self, stream: usize, bytes: &[u8], lines: &mut Lines) {
        let partial = &mut self.partial[stream];
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            partial.extend_from_slice(piece);
            if piece.ends_with(b"\n") || partial.len() > LONGEST_LINE {
                let line = String::from_utf8_lossy(partial);
                let line = text::uncoloured(line.trim_end());
                if !line.is_empty() {
                    self.excerpt.add(&line);
                    lines.note(Kind::ToolResult, &line);
                }
                partial.clear();
            }
        }
    }
}
