//! What each kind of agent prints, carried through to its turn's record.
//!
//! A line is the agent's stdout, or its stderr after `!`. After `>` it is the user's doing.

use jiff::Timestamp;
use serde_json::Value;

use super::{Part, assert_no_controls, header, however_split};
use crate::{
    adapters::agents::{Brief, catalog, conversation::Conversation},
    domain::{
        environment::Environment,
        event::{Event, Exit},
        permission::{Action, Ask, Decision},
        settings::{AgentProtocol, AgentSettings, Settings},
        task::{Task, TaskId},
        transcript::{Lines, View},
        turn::{Remains, Terms, Turn},
    },
};

pub const PARTS: &[Part] = &[
    (b'c', |input| converse("claude", "", input)),
    (b'x', |input| converse("codex", CODEX_OPENING, input)),
    (b'g', |input| converse("gemini", ACP_OPENING, input)),
    (b'o', |input| converse("opencode", ACP_OPENING, input)),
    (b'a', |input| converse("acp", ACP_OPENING, input)),
    (b't', |input| converse("text", "", input)),
];

const CODEX_OPENING: &str = r#"{"id":1,"result":{}}
{"id":0,"result":{"config":{}}}
{"id":2,"result":{"thread":{"id":"s"}}}
{"method":"turn/started","params":{"turn":{"id":"s"}}}
"#;
const ACP_OPENING: &str = concat!(
    r#"{"id":1,"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}}"#,
    "\n",
    r#"{"id":2,"result":{"sessionId":"s","configOptions":[{"id":"mode","name":"Mode","category":"mode","#,
    r#""type":"select","currentValue":"supervise","options":[]}]}}"#,
    "\n"
);

/// All that came of a conversation.
#[derive(Debug, Default, PartialEq)]
struct Heard {
    events: Vec<Event>,
    stdin: Vec<u8>,
    transcript: Vec<u8>,
    unfinished: Option<String>,
}

fn converse(name: &str, opening: &str, mut input: &[u8]) {
    let [flags, choice] = header(&mut input);
    let [is_open, resumes, is_capped, has_short_lines, chooses] =
        [1, 2, 4, 8, 16].map(|bit| flags & bit != 0);
    let mut settings = Settings::default();
    for (name, protocol) in [("acp", AgentProtocol::Acp), ("text", AgentProtocol::Text)] {
        let (command, protocol) = (Some(vec![name.into()]), Some(protocol));
        settings.agents.insert(name.into(), AgentSettings { command, protocol, ..Default::default() });
    }
    let brief = Brief {
        prompt: "the prompt".into(),
        session: (resumes && name != "text").then(|| "s".into()),
        model: (chooses && name != "text").then(|| "large".into()),
        disallowed_tools: Vec::from_iter((chooses && name == "claude").then(|| "Bash(git push:*)".into())),
        is_capped,
        ..Brief::default()
    };
    let (agent, exit) = (catalog::find(&settings, name).unwrap(), Exit::Code((choice / 128).into()));
    let heard = however_split(choice, |length| {
        // The ids that an adapter makes up must be the same each time.
        fastrand::seed(0);
        let protocol = agent.invoke(brief.clone(), &Environment::default()).unwrap().protocol;
        let mut conversation = Conversation::new(protocol, if has_short_lines { 300 } else { usize::MAX });
        let mut heard = Heard::default();
        conversation.open();
        conversation.stdout(if is_open { opening.as_bytes() } else { b"" });
        for line in input.split_inclusive(|&byte| byte == b'\n') {
            match line {
                [b'!', rest @ ..] => rest.chunks(length).for_each(|piece| conversation.stderr(piece)),
                [b'>', deed, ..] => act(*deed, &mut conversation, &heard),
                _ => line.chunks(length).for_each(|piece| conversation.stdout(piece)),
            }
            heard.take_from(&mut conversation);
        }
        heard.unfinished = conversation.close(&exit);
        heard.take_from(&mut conversation);
        heard
    });
    if name != "text" {
        for line in heard.stdin.split_inclusive(|&byte| byte == b'\n') {
            assert!(line.ends_with(b"\n") && serde_json::from_slice::<Value>(line).unwrap().is_object());
        }
    }
    if !is_open && !has_short_lines {
        assert_raw_view_is_stdout(input, &Lines::parse(heard.transcript));
    }
    assert_record_is_sound(
        heard.events,
        Remains { ending: exit.into(), last_words: String::new(), unfinished: heard.unfinished },
    );
}

impl Heard {
    fn take_from(&mut self, conversation: &mut Conversation) {
        let out = conversation.take();
        self.events.extend(out.events);
        self.stdin.extend(out.stdin);
        self.transcript.extend(out.lines.bytes());
    }
}

fn act(deed: u8, conversation: &mut Conversation, heard: &Heard) {
    let asked = heard.events.iter().rev().find_map(|event| match event {
        Event::Asked(ask) => Some(ask),
        _ => None,
    });
    match (deed, asked) {
        (b'y', Some(Ask { key, action: Action::Question(question), .. })) => {
            let answers =
                question.fields.iter().map(|field| field.choices.first().map_or("1", String::as_str));
            if let Ok(reply) = question.reply(&answers.map(Into::into).collect::<Vec<_>>()) {
                conversation.answer(key, &Decision::Reply(reply));
            }
        }
        (b'y', Some(ask)) => conversation.answer(&ask.key, &Decision::Allow),
        (b'n', Some(ask)) => conversation.answer(&ask.key, &Decision::Deny("Not now.".into())),
        (b's', _) => _ = conversation.steer("SAY steered"),
        (b'i', _) => _ = conversation.interrupt(),
        _ => conversation.proceed(),
    }
}

fn assert_raw_view_is_stdout(input: &[u8], transcript: &Lines) {
    let printed = input.split_inclusive(|&byte| byte == b'\n');
    let printed = printed.filter(|line| !matches!(line, [b'!', ..] | [b'>', _, ..])).map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line))
    });
    let mut kept = Vec::new();
    transcript.after(0).for_each(|line| View::Raw.items(line, |_, text| kept.push(text.into_owned())));
    assert_eq!(kept, printed.collect::<Vec<_>>());
}

fn assert_record_is_sound(events: Vec<Event>, remains: Remains) {
    let mut turn = Turn::new(Task::default(), Terms::default());
    for event in events {
        if let Event::Asked(ask) = &event {
            let request = ask.request(TaskId::default(), 0, Timestamp::UNIX_EPOCH);
            assert_no_controls(&request.describe());
            assert!(request.summary(80).len() <= 80);
        }
        turn.on(event);
    }
    turn.conclude(remains, None, Timestamp::UNIX_EPOCH);
    let task = turn.task;
    assert!(task.usage.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0), "{:?}", task.usage);
    let stored: Task = serde_json::from_slice(&serde_json::to_vec(&task).unwrap()).unwrap();
    assert!(!stored.is_live());
    assert_eq!((stored.turn.result, stored.turn.denials), (task.turn.result, task.turn.denials));
}
