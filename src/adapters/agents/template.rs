//! Any command-line agent, started from an argument template and read tolerantly.

use std::collections::VecDeque;

use serde_json::{Map, Value};

use super::{Brief, Invocation, Output, Protocol, json};
use crate::domain::{
    budget::Metering,
    error::{Error, Result},
    event::{Event, Exit, Outcome},
    settings::PermissionMode,
    task::Access,
    text,
    transcript::Kind,
    usage::Usage,
};

/// Linux takes no longer argument.
const ARGUMENT_BYTES: usize = (128 << 10) - 1;
/// Plain output stands in for a result up to these bounds.
const TAIL_LINES: usize = 200;
const TAIL_BYTES: usize = 8000;

const SESSION_KEYS: [&str; 6] = ["session_id", "sessionId", "chatId", "chat_id", "thread_id", "threadId"];

/// A word in double braces that is nearly a placeholder, and the one that it is near.
/// Any other may belong to the program's own template language.
pub fn mistyped_placeholder(argument: &str) -> Option<(&str, &'static str)> {
    argument.split("{{").skip(1).find_map(|rest| {
        let (typed, _) = rest.split_once("}}")?;
        let word = typed.trim().to_lowercase();
        let meant = text::closest(&word, ["prompt", "cwd", "model", "effort", "session"])?;
        (typed != meant && word.chars().all(char::is_alphabetic)).then_some((typed, meant))
    })
}

pub fn invoke(template: &[String], brief: Brief) -> Result<Invocation> {
    brief.refuse([
        (brief.access == Access::Read, "read access"),
        (
            !matches!(brief.permission_mode, PermissionMode::AcceptEdits | PermissionMode::BypassPermissions),
            "a permission mode",
        ),
        (!brief.disallowed_tools.is_empty(), "a list of denied tools"),
        (!brief.add_dirs.is_empty(), "extra directories"),
    ])?;
    let (agent, prompt, cwd) = (&brief.agent, brief.prompt_with_instructions(), brief.cwd.to_string_lossy());
    let values = [
        ("{{prompt}}", prompt.as_str()),
        ("{{cwd}}", &cwd),
        ("{{model}}", brief.model.as_deref().unwrap_or_default()),
        ("{{effort}}", brief.effort.as_deref().unwrap_or_default()),
        ("{{session}}", brief.session.as_deref().unwrap_or_default()),
    ];
    let uses = |placeholder: &str| template.iter().any(|argument| argument.contains(placeholder));
    for (placeholder, value) in &values[2..] {
        if !value.is_empty() && !uses(placeholder) {
            return Err(Error::usage(
                format!("{agent} cannot be given a {}", placeholder.trim_matches(['{', '}'])),
                format!("add {placeholder} to its command, or do without"),
            ));
        }
    }
    let mut arguments = Vec::new();
    for pattern in template {
        let Some(argument) = fill(pattern, &values) else { continue };
        let after_separator = arguments.iter().any(|earlier| earlier == "--");
        let problem = if argument.len() > ARGUMENT_BYTES {
            "is longer than the system allows (128 KB)"
        } else if argument.contains('\0') {
            "holds a NUL character"
        } else if pattern.starts_with("{{") && reads_as_option(&argument) && !after_separator {
            "would be read as an option"
        } else {
            arguments.push(argument);
            continue;
        };
        return Err(Error::usage(
            format!("the argument {pattern} of {agent} {problem}"),
            "reword it, or leave {{prompt}} out of the command so that the prompt arrives on stdin",
        ));
    }
    arguments.extend(brief.extra_args);
    let protocol = Tolerant {
        agent: agent.into(),
        stdin: if uses("{{prompt}}") { String::new() } else { prompt },
        ..Tolerant::default()
    };
    Ok(Invocation {
        arguments,
        variables: Vec::new(),
        scratch: None,
        metering: Metering::default(),
        protocol: Box::new(protocol),
    })
}

/// `None` if a placeholder is empty. Values are never searched for placeholders themselves.
fn fill(mut pattern: &str, values: &[(&str, &str)]) -> Option<String> {
    let mut filled = String::new();
    while let Some((at, (placeholder, value))) =
        values.iter().filter_map(|pair| Some((pattern.find(pair.0)?, pair))).min_by_key(|&(at, _)| at)
    {
        if value.is_empty() {
            return None;
        }
        filled.extend([&pattern[..at], value]);
        pattern = &pattern[at + placeholder.len()..];
    }
    Some(filled + pattern)
}

/// `--yes` and `-mfast` are options. `- a list` and `--help is broken` name none.
fn reads_as_option(argument: &str) -> bool {
    match argument.strip_prefix("--") {
        Some(long) => !long.split('=').next().unwrap_or_default().contains(char::is_whitespace),
        None => argument.strip_prefix('-').is_some_and(|short| !short.starts_with(char::is_whitespace)),
    }
}

#[derive(Default)]
struct Tolerant {
    agent: String,
    stdin: String,
    tail: VecDeque<String>,
    lines_seen: usize,
    said: Option<String>,
    outcome: Option<Outcome>,
}

impl Protocol for Tolerant {
    fn reports_tools(&self) -> bool {
        false
    }

    fn open(&mut self, out: &mut Output) {
        out.stdin = std::mem::take(&mut self.stdin).into();
        out.closes_stdin = true;
    }

    fn line(&mut self, line: &str, out: &mut Output) -> bool {
        let message = line.starts_with('{').then(|| serde_json::from_str(line).ok()).flatten();
        if message.is_some_and(|message| self.event(&message, out)) {
            return true;
        }
        let mut kept =
            if self.tail.len() == TAIL_LINES { self.tail.pop_front() } else { None }.unwrap_or_default();
        kept.replace_range(.., &text::clip_start(line, TAIL_BYTES + 1));
        self.tail.push_back(kept);
        self.lines_seen += 1;
        false
    }

    fn close(&mut self, exit: &Exit, out: &mut Output) -> Option<String> {
        let outcome = self.outcome.take();
        let answer = outcome.as_ref().and_then(|outcome| outcome.answer.clone()).or_else(|| self.answer(out));
        let failure = match (exit, outcome) {
            (Exit::Code(code @ 1..), Some(Outcome { failure: None, .. })) => {
                Some(self.failure(&format!("it exited with status {code}")))
            }
            (_, Some(outcome)) => outcome.failure,
            (Exit::Code(0), None) => None,
            (_, None) => return answer,
        };
        out.emit(Event::Finished(Outcome { answer, failure, ..Outcome::default() }));
        None
    }
}

impl Tolerant {
    /// `false` if this is not an event at all, but an answer that happens to be JSON.
    fn event(&mut self, message: &Map<String, Value>, out: &mut Output) -> bool {
        let string = |key: &str| message.get(key).and_then(Value::as_str);
        let session = SESSION_KEYS.into_iter().find_map(string).filter(|id| !id.is_empty());
        out.events.extend(session.map(|id| Event::Session(id.into())));
        match string("type") {
            Some("result" | "final" | "done" | "complete") => {
                let answer = string("result").or(string("text")).map(String::from);
                let failed =
                    message.get("is_error") == Some(&Value::Bool(true)) || string("status") == Some("error");
                let reason = string("error").or(answer.as_deref()).unwrap_or("it gave no reason");
                let outcome =
                    Outcome { failure: failed.then(|| self.failure(reason)), answer, ..Outcome::default() };
                let cost_usd = ["total_cost_usd", "cost_usd"]
                    .into_iter()
                    .find_map(|key| json::dollars(message.get(key)?));
                out.emit(Event::Usage { turn: Usage { cost_usd, ..Usage::default() }, totals: None });
                out.emit(Event::Finished(self.outcome.insert(outcome).clone()));
                true
            }
            Some("user") => true,
            kind => match (spoken(message), kind.or(session)) {
                (_, None) => false,
                (Some(said), _) => {
                    out.show(Kind::Text, self.said.insert(said));
                    true
                }
                (None, _) => session.is_some(),
            },
        }
    }

    fn answer(&mut self, out: &mut Output) -> Option<String> {
        if self.said.is_some() {
            return self.said.take();
        }
        let tail = self.tail.make_contiguous().join("\n");
        if self.lines_seen > TAIL_LINES || tail.len() > TAIL_BYTES {
            out.emit(Event::Warning(
                "the result is the end of a longer output; the transcript has all of it".into(),
            ));
        }
        Some(text::clip_start(tail.trim_matches('\n'), TAIL_BYTES).into_owned())
            .filter(|tail| !tail.is_empty())
    }

    fn failure(&self, reason: &str) -> Error {
        Error::refused(format!("{} failed: {reason}", self.agent), "read the transcript, then try again")
    }
}

/// The text of an event, wherever agents tend to put it.
fn spoken(message: &Map<String, Value>) -> Option<String> {
    fn text_of(value: &Value) -> Option<String> {
        match value {
            Value::String(text) => Some(text.clone()),
            Value::Array(blocks) => Some(blocks.iter().filter_map(text_of).collect::<Vec<_>>().join("\n")),
            Value::Object(fields) => spoken(fields),
            _ => None,
        }
    }
    if message.get("role").is_some_and(|role| role == "user") {
        return None;
    }
    let keys = ["result", "response", "text", "content", "message", "item", "part"];
    keys.into_iter().filter_map(|key| text_of(message.get(key)?)).find(|text| !text.is_empty())
}
