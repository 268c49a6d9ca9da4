//! A typed line to its answer: through `supervise mcp`, and on a bare terminal as the floor.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use serde_json::{Value, json};

const PROMPT: &str = "ready>";
const SHELL: &str = "PS1='ready> ' exec bash --norc --noprofile";

fn main() {
    let rounds = if std::env::args().any(|argument| argument == "--bench") { 2000 } else { 20 };
    let scratch = tempfile::tempdir().unwrap();
    let command = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_supervise"));
        let path = format!("{}:/usr/bin:/bin", scratch.path().display());
        command.env_clear().envs([("PATH", &*path), ("SHELL", "/bin/sh")]).env("HOME", scratch.path());
        command
    };
    let mut server = Server::open(command().arg("mcp"));
    let spawn = json!({"command": SHELL, "cwd": scratch.path()});
    let id = server.call("spawn", &spawn)["sessionId"].clone();

    println!("| Step | Median ms | 99th percentile ms |\n|---|--:|--:|");
    floor(rounds);
    let ask = |server: &mut Server, round| {
        let reply = server.call("send_input", &json!({"sessionId": id, "text": question(round)}));
        assert!(reply["screen"].as_str().unwrap().ends_with(&format!("{}\n{PROMPT}", answer(round))));
    };
    time("`send_input` to the answer", rounds, |round| ask(&mut server, round));
    let flood = server.call("spawn", &json!({"command": "yes", "cwd": scratch.path(), "waitMs": 0}));
    time("The same, while another terminal runs `yes`", rounds / 4, |round| ask(&mut server, round));
    assert!(server.call("close", &json!({"sessionId": flood["sessionId"]})).is_object());
    time("`get_screen`", rounds, |_| {
        assert_eq!(server.call("get_screen", &json!({"sessionId": id}))["alive"], true)
    });
    time("`spawn` to the prompt", rounds / 20, |_| {
        assert_eq!(server.call("spawn", &spawn)["screen"], PROMPT)
    });

    drop(server.process.stdin.take());
    server.process.wait().unwrap();
    assert!(command().args(["daemon", "stop"]).output().unwrap().status.success());
}

/// The answer is not in the echo of the question.
fn question(round: usize) -> String {
    format!("echo $(({round} + 100000))")
}

fn answer(round: usize) -> usize {
    round + 100_000
}

fn time(step: &str, rounds: usize, mut act: impl FnMut(usize)) {
    let mut once = |round| {
        let started = Instant::now();
        act(round);
        started.elapsed()
    };
    let mut times: Vec<Duration> = (0..rounds).map(&mut once).collect();
    times.sort();
    let [median, slow] = [50, 99].map(|percent| times[rounds * percent / 100].as_secs_f64() * 1000.0);
    println!("| {step} | {median:.3} | {slow:.3} |");
}

fn floor(rounds: usize) {
    let pty = native_pty_system().openpty(PtySize { rows: 30, cols: 120, ..PtySize::default() }).unwrap();
    let mut command = CommandBuilder::from_argv(["/bin/sh", "-c", SHELL].map(Into::into).into());
    command.env("HISTFILE", "/dev/null");
    let mut shell = pty.slave.spawn_command(command).unwrap();
    let (mut screen, mut keyboard) =
        (pty.master.try_clone_reader().unwrap(), pty.master.take_writer().unwrap());
    let mut read_until = |wanted: &str| {
        let (mut seen, mut buffer) = (String::new(), [0; 4096]);
        while !(seen.contains(wanted) && seen.trim_end().ends_with(PROMPT)) {
            let count = screen.read(&mut buffer).unwrap();
            seen += &String::from_utf8_lossy(&buffer[..count]);
        }
    };
    read_until(PROMPT);
    time("A bare terminal, to the answer", rounds, |round| {
        keyboard.write_all(format!("{}\r", question(round)).as_bytes()).unwrap();
        read_until(&answer(round).to_string());
    });
    shell.kill().unwrap();
}

struct Server {
    process: Child,
    replies: BufReader<std::process::ChildStdout>,
    last_id: u64,
}

impl Server {
    fn open(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server =
            Self { replies: BufReader::new(process.stdout.take().unwrap()), process, last_id: 0 };
        let client = json!({"name": "bench", "version": "0"});
        server.request(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
        );
        server
    }

    fn call(&mut self, tool: &str, arguments: &Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))["structuredContent"].take()
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.process.stdin.as_ref().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }
}
