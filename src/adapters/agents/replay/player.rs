//! Plays a recording to a [`Conversation`], as a task would.

use std::{fs, path::PathBuf};

use serde_json::Value;

use super::{Adapter, Case, Cue};
use crate::{
    adapters::agents::{Brief, catalog, conversation::Conversation},
    domain::{
        environment::Environment,
        event::{Event, Exit},
        settings::Settings,
    },
};

#[derive(Debug, Default, PartialEq)]
pub struct Replay {
    pub events: Vec<Event>,
    pub sent: Vec<Value>,
    pub transcript: String,
}

pub fn directory(adapter: &Adapter) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "lab", "recordings", adapter.agent].iter().collect()
}

/// The agent's bytes arrive in pieces of these sizes, over and over.
pub fn play(adapter: &Adapter, case: &Case, sizes: &[usize]) -> Replay {
    // The ids that an adapter makes up must be the same in every play.
    fastrand::seed(0);
    let text = fs::read_to_string(directory(adapter).join(format!("{}.jsonl", case.recording))).unwrap();
    let entries: Vec<Value> =
        (adapter.amend)(text).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let cwd = entries[0]["cwd"].as_str().unwrap().into();
    let brief = Brief { agent: adapter.agent.into(), prompt: "the prompt".into(), cwd, ..(case.brief)() };
    let agent = catalog::find(&Settings::default(), adapter.agent).unwrap();
    let protocol = agent.invoke(brief, &Environment::default()).unwrap().protocol;
    let mut player = Player {
        conversation: Conversation::new(protocol, usize::MAX),
        replay: Replay::default(),
        sizes,
        pieces: 0,
    };

    player.act(Conversation::open);
    // Lines that came in a row are joined, so that a piece can span several.
    for run in entries.chunk_by(|a, b| a.get("stdout").and(b.get("stdout")).is_some()) {
        let stream = |name| run.iter().filter_map(|entry| entry.get(name)).map(line).collect::<String>();
        player.feed(&stream("stdout"), Conversation::stdout);
        player.feed(&stream("stderr"), Conversation::stderr);
        match run[0].get("stdin") {
            Some(_) if player.replay.events.iter().any(|event| matches!(event, Event::Finished(_))) => break,
            Some(message) => (adapter.cue)(message).into_iter().for_each(|cue| player.follow(cue)),
            None => {}
        }
    }
    player.act(|conversation| drop(conversation.close(&Exit::Code(0))));
    player.replay
}

fn line(recorded: &Value) -> String {
    recorded.as_str().map_or_else(|| recorded.to_string(), Into::into) + "\n"
}

struct Player<'a> {
    conversation: Conversation,
    replay: Replay,
    sizes: &'a [usize],
    pieces: usize,
}

impl Player<'_> {
    fn feed(&mut self, text: &str, stream: fn(&mut Conversation, &[u8])) {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(self.sizes[self.pieces % self.sizes.len()].min(rest.len()));
            self.pieces += 1;
            self.act(|conversation| stream(conversation, piece));
        }
    }

    fn follow(&mut self, cue: Cue) {
        match cue {
            Cue::Answer(decision) => {
                let key =
                    |event: &Event| if let Event::Asked(ask) = event { Some(ask.key.clone()) } else { None };
                let key = self.replay.events.iter().rev().find_map(key).expect("nothing was asked");
                self.act(|conversation| conversation.answer(&key, &decision));
            }
            Cue::Steer(message) => self.act(|conversation| _ = conversation.steer(&message)),
            Cue::Interrupt => self.act(|conversation| assert!(conversation.interrupt())),
            Cue::Hear(message) => self.feed(&line(&message), Conversation::stdout),
        }
    }

    fn act(&mut self, act: impl FnOnce(&mut Conversation)) {
        act(&mut self.conversation);
        let out = self.conversation.take();
        self.replay.events.extend(out.events);
        self.replay
            .sent
            .extend(serde_json::Deserializer::from_slice(&out.stdin).into_iter().map(Result::unwrap));
        self.replay.transcript.push_str(str::from_utf8(out.lines.bytes()).unwrap());
    }
}
