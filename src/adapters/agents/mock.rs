//! A stand-in agent that needs no account. It speaks Claude Code's protocol, and takes its prompt
//! as a script: steps on their own lines or between semicolons, as listed in `docs/tasks.md`.

use std::{
    collections::VecDeque,
    fs,
    io::{self, BufRead, Write},
    path::{Component, Path},
    process::{ExitCode, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::adapters::platform;

pub const ARGUMENT: &str = "__mock";

pub fn main() -> ExitCode {
    platform::name_process();
    let (sender, inbox) = mpsc::channel();
    std::thread::spawn(move || {
        let messages = io::stdin().lock().lines().map_while(Result::ok);
        messages
            .filter_map(|line| serde_json::from_str(&line).ok())
            .try_for_each(|message| sender.send(message))
    });
    let arguments: Vec<String> = std::env::args().collect();
    let option = |name: &str| arguments.windows(2).find(|pair| pair[0] == name).map(|pair| pair[1].clone());
    let mut mock = Mock {
        inbox,
        is_resumed: option("--resume").is_some(),
        session: option("--resume").unwrap_or_else(|| format!("mock-{:016x}", fastrand::u64(..))),
        can_write: option("--tools").is_none(),
        must_ask: option("--permission-mode").is_none_or(|mode| mode != "bypassPermissions"),
        calls: 0,
        steers: VecDeque::new(),
    };
    while let Ok(message) = mock.inbox.recv() {
        if let Some(prompt) = message["message"]["content"].as_str() {
            mock.turn(prompt);
        }
    }
    ExitCode::SUCCESS
}

struct Mock {
    inbox: Receiver<Value>,
    session: String,
    is_resumed: bool,
    can_write: bool,
    must_ask: bool,
    calls: u32,
    /// Messages that came during the turn. Their steps follow the prompt's.
    steers: VecDeque<String>,
}

/// A step gives what it did, or why the turn fails.
type Step<T = String> = Result<T, String>;

impl Mock {
    fn turn(&mut self, prompt: &str) {
        self.emit(json!({"type": "system", "subtype": "init", "model": "mock"}));
        self.say(if self.is_resumed { "Picking up where we left off." } else { "Reading the request." });
        let done = self.perform(prompt).map(|done| match done[..] {
            [] => format!("The mock agent received: {prompt}"),
            _ => done.join(" "),
        });
        done.iter().for_each(|answer| self.say(answer));
        let is_error = done.is_err();
        let result = done.unwrap_or_else(|reason| reason);
        self.emit(json!({"type": "result", "is_error": is_error, "result": result, "total_cost_usd": 0,
            "usage": {"input_tokens": 0, "output_tokens": 0}}));
    }

    fn perform(&mut self, script: &str) -> Step<Vec<String>> {
        self.emit(json!({"type": "user", "isReplay": true, "message": {"role": "user", "content": ""}}));
        let steps = script.split(['\n', ';']).map(str::trim).filter_map(|step| self.step(step).transpose());
        let mut done = steps.collect::<Step<Vec<_>>>()?;
        if let Some(steer) = self.steers.pop_front() {
            done.extend(self.perform(&steer)?);
        }
        Ok(done)
    }

    fn step(&mut self, step: &str) -> Step<Option<String>> {
        let (verb, rest) = step.split_once(' ').unwrap_or((step, ""));
        Ok(match (verb.to_ascii_lowercase().as_str(), rest.parse::<f64>()) {
            ("say", _) => Some(rest.into()),
            ("fail", _) => {
                return Err(format!("the mock agent failed as it was told to {rest}").trim_end().into());
            }
            ("write", _) => Some(self.write(rest)?),
            ("run", _) => Some(self.run(rest)?),
            ("count", Ok(last)) => {
                (1..=last as u64).for_each(|number| self.say(&format!("line {number}")));
                None
            }
            ("sleep", Ok(seconds)) => {
                let pause = Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())?;
                self.listen(Instant::now().checked_add(pause))?;
                None
            }
            _ => None,
        })
    }

    fn write(&mut self, step: &str) -> Step {
        let (file, text) = step.split_once(' ').unwrap_or((step, ""));
        let is_plain = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
        let stays_inside = is_plain && !Path::new(file).ancestors().any(|path| path.is_symlink());
        let input = json!({"file_path": file, "content": format!("{text}\n")});
        let written = self.tool("Write", &input, !stays_inside, || {
            fs::write(file, format!("{text}\n")).map(|()| "written".into())
        })?;
        Ok(if written { format!("Wrote {file}.") } else { format!("Could not write {file}.") })
    }

    fn run(&mut self, command: &str) -> Step {
        let ran = self.tool("Bash", &json!({"command": command}), true, || {
            let output = platform::command(&platform::shell(command), &platform::own_environment())?
                .stdin(Stdio::null())
                .output()?;
            let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            if output.status.success() { Ok(text) } else { Err(io::Error::other(text)) }
        })?;
        Ok(if ran { format!("Ran `{command}`.") } else { format!("Could not run `{command}`.") })
    }

    /// Whether the tool was allowed, and worked.
    fn tool(
        &mut self,
        name: &str,
        input: &Value,
        is_risky: bool,
        act: impl FnOnce() -> io::Result<String>,
    ) -> Step<bool> {
        self.calls += 1;
        let id = format!("call-{}", self.calls);
        self.message("assistant", json!({"type": "tool_use", "id": id, "name": name, "input": input}));
        let mut refusal = (!self.can_write).then(|| format!("{name} is not available at read access"));
        if refusal.is_none() && is_risky && self.must_ask {
            let request =
                json!({"subtype": "can_use_tool", "tool_name": name, "input": input, "tool_use_id": id});
            self.emit(json!({"type": "control_request", "request_id": id, "request": request}));
            let answer = self.listen(None)?;
            refusal = (answer["behavior"] != "allow")
                .then(|| answer["message"].as_str().unwrap_or("denied").into());
        }
        let output = refusal.map_or_else(|| act().map_err(|error| error.to_string()), Err);
        let is_error = output.is_err();
        let content = output.unwrap_or_else(|reason| reason);
        self.message(
            "user",
            json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}),
        );
        Ok(!is_error)
    }

    /// Waits for the answer to a request, or until the given time. An interrupt fails the turn.
    fn listen(&mut self, until: Option<Instant>) -> Step<Value> {
        loop {
            let left = until.map_or(Duration::MAX, |until| until.saturating_duration_since(Instant::now()));
            match self.inbox.recv_timeout(left) {
                Ok(message) if message["type"] == "control_response" => {
                    return Ok(message["response"]["response"].clone());
                }
                Ok(message) if message["request"]["subtype"] != "interrupt" => {
                    self.steers.extend(message["message"]["content"].as_str().map(Into::into));
                }
                Err(RecvTimeoutError::Timeout) => return Ok(Value::Null),
                _ => return Err("interrupted".into()),
            }
        }
    }

    fn say(&self, text: &str) {
        self.message("assistant", json!({"type": "text", "text": text}));
    }

    fn message(&self, role: &str, block: Value) {
        self.emit(json!({"type": role, "message": {"role": role, "content": [block]}}));
    }

    fn emit(&self, mut event: Value) {
        event["session_id"] = self.session.as_str().into();
        let _ = io::stdout().write_all(format!("{event}\n").as_bytes());
    }
}
