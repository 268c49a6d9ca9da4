//! Every adapter, fed what its real agent once wrote. To add one, describe it and its recordings in
//! a module of its own, and name it in [`ADAPTERS`].

mod acp;
mod claude;
mod codex;
mod player;

use std::fs;

use proptest::prelude::*;
use serde_json::Value;

use super::Brief;
use crate::domain::{event::Event, permission::Decision};
use player::Replay;

const ADAPTERS: &[Adapter] = &[claude::ADAPTER, codex::ADAPTER, acp::GEMINI, acp::OPENCODE];

struct Adapter {
    /// In the catalog, and under `lab/recordings`.
    agent: &'static str,
    /// How the names of its two-way recordings start.
    prefix: &'static str,
    /// Makes up for a recording whose agent was set up otherwise than the adapter does it.
    amend: fn(String) -> String,
    /// What to do where the recorded client sent this.
    cue: fn(&Value) -> Option<Cue>,
    /// A few words for a message that the adapter sends.
    gist: fn(&Value) -> String,
    cases: &'static [Case],
}

enum Cue {
    /// Of the latest request.
    Answer(Decision),
    Steer(String),
    Interrupt,
    /// The agent's reply to a question that the recorded client never asked.
    Hear(Value),
}

/// The first turn of one recording.
struct Case {
    recording: &'static str,
    brief: fn() -> Brief,
    /// The answer, or part of the failure.
    outcome: Result<&'static str, &'static str>,
    /// Fresh input, cached input and output.
    tokens: Option<[u64; 3]>,
    cost: Option<f64>,
    /// Each as `tool: detail`.
    asks: &'static [&'static str],
    denials: &'static [&'static str],
    sent: &'static [&'static str],
}

const CASE: Case = Case {
    recording: "",
    brief: Brief::default,
    outcome: Ok("finished"),
    tokens: None,
    cost: None,
    asks: &[],
    denials: &[],
    sent: &[],
};

/// The tokens of so many calls to the scripted model.
const fn calls(count: u64) -> Option<[u64; 3]> {
    Some([1000 * count, 200 * count, 50 * count])
}

fn cases() -> impl Iterator<Item = (&'static Adapter, &'static Case)> {
    ADAPTERS.iter().flat_map(|adapter| adapter.cases.iter().map(move |case| (adapter, case)))
}

#[test]
fn every_two_way_recording_is_replayed() {
    for adapter in ADAPTERS {
        for file in fs::read_dir(player::directory(adapter)).unwrap() {
            let name = file.unwrap().path().file_stem().unwrap().to_string_lossy().into_owned();
            let has_case = adapter.cases.iter().any(|case| case.recording == name);
            assert!(has_case || !name.starts_with(adapter.prefix), "{}/{name} has no case", adapter.agent);
        }
    }
}

#[test]
fn each_recording_gives_its_outcome_usage_requests_and_replies() {
    for (adapter, case) in cases() {
        let name = format!("{}/{}", adapter.agent, case.recording);
        let Replay { events, sent, .. } = player::play(adapter, case, &[usize::MAX]);

        let (mut outcomes, mut asks, mut denials, mut usage) = (vec![], vec![], vec![], Default::default());
        for event in events {
            match event {
                Event::Finished(outcome) => outcomes.push(outcome),
                Event::Asked(ask) => asks.push(ask.denial().to_string()),
                Event::Denied { denial, .. } => denials.push(denial.to_string()),
                Event::Usage { turn, .. } => usage = turn,
                Event::Undelivered(message) => panic!("{name} did not deliver {message:?}"),
                _ => {}
            }
        }
        let [outcome] = &outcomes[..] else { panic!("{name} ended in {outcomes:?}") };
        match (case.outcome, &outcome.failure) {
            (Ok(answer), None) => assert_eq!(outcome.answer.as_deref().unwrap_or_default(), answer, "{name}"),
            (Err(part), Some(failure)) => assert!(failure.message.contains(part), "{name}: {failure}"),
            _ => panic!("{name} ended in {outcome:?}"),
        }
        let tokens = [usage.input_tokens, usage.cache_read_tokens, usage.output_tokens];
        assert_eq!(tokens, case.tokens.map_or([None; 3], |counts| counts.map(Some)), "{name}");
        assert_eq!(usage.cost_usd, case.cost, "{name}");
        assert_eq!(asks, case.asks, "{name}");
        assert_eq!(denials, case.denials, "{name}");
        assert_eq!(sent.iter().map(adapter.gist).collect::<Vec<_>>(), case.sent, "{name}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, ..crate::seeded() })]
    #[test]
    fn it_does_not_matter_where_the_bytes_are_split(
        sizes in prop::collection::vec(prop_oneof![1..8usize, 1..4000usize], 1..12),
    ) {
        for (adapter, case) in cases() {
            let (split, whole) = (player::play(adapter, case, &sizes), player::play(adapter, case, &[usize::MAX]));
            prop_assert_eq!(split, whole, "{}/{}", adapter.agent, case.recording);
        }
    }
}
