//! A command in a pseudo-terminal.

use std::io::Write;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{Process, Stream};

pub struct Terminal {
    pub process: Process,
    /// All that was drawn, escape sequences included.
    pub output: Stream,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    _master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    pub fn open(command: &std::process::Command) -> Self {
        let pty = native_pty_system().openpty(PtySize { rows: 30, cols: 120, ..PtySize::default() }).unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        builder.env("TERM", "xterm-256color");
        command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap_or_default()));
        let child = pty.slave.spawn_command(builder).unwrap();
        Self {
            process: Process::with_pid(child.process_id().unwrap()),
            output: Stream::collect(pty.master.try_clone_reader().unwrap()),
            keyboard: pty.master.take_writer().unwrap(),
            child,
            _master: pty.master,
        }
    }

    #[track_caller]
    pub fn wait_for(&self, wanted: &str) {
        self.output.wait_for(wanted);
    }

    pub fn types(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn presses_ctrl_c(&mut self) {
        self.types("\x03");
    }

    /// Waits for this exit status, and returns all that was drawn.
    #[track_caller]
    pub fn exits(mut self, code: u32) -> String {
        assert!(self.process.exits_in_time(), "it hangs, having drawn:\n{}", self.output.so_far());
        let (status, drawn) = (self.child.wait().unwrap(), self.output.all());
        assert!(status.signal().is_none() && status.exit_code() == code, "{status}, having drawn:\n{drawn}");
        drawn
    }
}
