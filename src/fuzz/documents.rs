//! What people, reviewers and the other side of a phase write, and how any text is shown.

use std::path::Path;

use serde_json::Value;

use super::{Part, assert_no_controls, header};
use crate::{
    adapters::{
        clients::{self, Entry, McpClient, Registration, SERVER},
        collab::files,
        watch::outline::Outline,
        yaml,
    },
    domain::{
        collab::{
            documents::{self, Findings, VerdictDocument},
            machine::Mode,
        },
        race,
        review::{self, Verdict},
        rounds::excerpt::Excerpt,
        text,
        transcript::{Item, Kind, Page, View},
        watch::{config::Config, flaws},
    },
    web::transcript::Stretch,
};

pub const PARTS: &[Part] = &[
    (b'a', |input| answer(&String::from_utf8_lossy(input))),
    (b'v', |input| verdict_file(&String::from_utf8_lossy(input))),
    (b'y', mode_file),
    (b'w', watch_config),
    (b'j', |input| json_client(&String::from_utf8_lossy(input))),
    (b'c', |input| toml_client(&String::from_utf8_lossy(input))),
    (b'm', |input| markdown(&String::from_utf8_lossy(input))),
    (b't', shown_text),
];

/// A reviewer's answer, and the material that it is given.
fn answer(words: &str) {
    if let Some((verdict, findings)) = review::conclusion(words) {
        assert!(words.contains(findings));
        let last = words.trim_end().lines().last().unwrap().replace(['*', '_', '`'], "");
        assert!(last.to_uppercase().contains(&verdict.to_string()));
    }
    if let Some(mut order) = race::ranking(words, 3) {
        order.sort();
        assert_eq!(order, [0, 1, 2]);
    }
    let section = review::section("diff", words);
    assert!(section.is_empty() || section.find("</diff>") == Some(section.len() - "</diff>\n\n".len()));
    let (kept, omissions) = review::bounded(words, 1000);
    assert!(
        kept.len() <= 200 && (kept == words || !omissions.is_empty() || words.contains("GIT binary patch"))
    );
    let mut excerpt = Excerpt::default();
    words.lines().for_each(|line| excerpt.add(line));
    assert!(excerpt.text().lines().count() <= words.lines().count());
}

/// No finding can change the verdict, or pass for another kind of finding.
fn verdict_file(words: &str) {
    let (parsed, _) = (VerdictDocument::parse(words), documents::is_filled_in(words));
    assert_eq!(VerdictDocument::parse(&parsed.render()).verdict, parsed.verdict);
    let findings = Findings { required_changes: words.into(), ..Findings::default() };
    let written = VerdictDocument { verdict: Some(Verdict::Fail), commit: "abc1234".into(), findings };
    let mut read = VerdictDocument::parse(&written.render());
    let changes = std::mem::replace(&mut read.findings.required_changes, words.into());
    assert_eq!(read, written);
    assert!(changes.split_whitespace().eq(words.split_whitespace()), "{changes:?}");
}

/// Both sides must read back what either wrote, whatever the goal.
fn mode_file(input: &[u8]) {
    let with_goal = Mode { goal: Some(String::from_utf8_lossy(input).into()), ..Mode::default() };
    for mode in files::parse_mode(input, Path::new("")).into_iter().chain([with_goal]) {
        let written = files::render_mode(&mode).unwrap();
        assert_eq!(files::parse_mode(written.as_bytes(), Path::new("")), Ok(mode), "{written:?}");
    }
}

fn watch_config(input: &[u8]) {
    let outline: Outline = yaml::parse(input, Path::new("")).unwrap_or_default();
    assert!(outline.keys().filter_map(flaws::refused_key).all(|flaw| outline.line(&flaw.key).is_some()));
    match yaml::parse::<Config>(input, Path::new("")) {
        Err(error) => assert_no_controls(&error.message),
        Ok(config) => {
            assert!(flaws::beyond_tracked(&config).is_some() || config.permit().side.is_none());
            assert!(flaws::first(&config).is_some() || !config.notifications.channels.is_empty());
            assert!(config.poll_delay(u32::MAX) >= config.poll_delay(0));
        }
    }
}

fn json_client(text: &str) {
    for client in [McpClient::ClaudeCode, McpClient::Opencode] {
        assert_registers(
            text,
            |text, registration| clients::json::register(text, client, SERVER, registration),
            |text| clients::json::entries(text, client),
        );
    }
}

fn toml_client(text: &str) {
    assert_registers(
        text,
        |text, registration| clients::toml::register(text, SERVER, registration),
        clients::toml::entries,
    );
}

/// A client's configuration is refused, or has the token afterwards and needs no second edit.
fn assert_registers(
    text: &str,
    register: impl Fn(&str, &Registration) -> Result<String, String>,
    entries: impl Fn(&str) -> Option<Vec<Entry>>,
) {
    let registration = Registration { program: "supervise".into(), variables: vec![("TOKEN", "new".into())] };
    if let Ok(edited) = register(text, &registration) {
        let ours = entries(&edited).into_iter().flatten().find(|entry| entry.name == SERVER);
        assert_eq!(ours.as_ref().and_then(|entry| entry.variable("TOKEN")), Some("new"), "{edited:?}");
        assert_eq!(register(&edited, &registration), Ok(edited));
    }
}

fn markdown(source: &str) {
    fn assert_harmless(name: &str, value: &Value) {
        match value {
            Value::String(address) if name == "href" => {
                let address = address.to_lowercase();
                assert!(["http://", "https://", "mailto:"].iter().any(|scheme| address.starts_with(scheme)));
            }
            Value::String(words) => assert_no_controls(words),
            Value::Array(items) => items.iter().for_each(|item| assert_harmless("", item)),
            Value::Object(fields) => fields.iter().for_each(|(name, field)| assert_harmless(name, field)),
            _ => {}
        }
    }
    let page = Page { items: vec![Item(Kind::Text, source.into())], ..Page::default() };
    assert_harmless("", &serde_json::json!(Stretch::of(page, View::Compact)));
}

fn shown_text(mut input: &[u8]) {
    let room = 8 + usize::from(header::<1>(&mut input)[0]);
    let words = text::decode(input);
    assert_eq!(words, String::from_utf8_lossy(input));
    let (inert, headline, exact) = (text::inert(&words), text::headline(&words, room), text::exact(&words));
    for shown in [&inert, &*headline, &exact, &text::exact_lines(&words).concat()] {
        assert_no_controls(shown);
        assert_eq!(text::inert(shown), shown);
    }
    assert!(!headline.contains('\n') && !exact.contains('\n'));
    assert!(
        [text::clip, text::clip_start, text::clip_middle].iter().all(|clip| clip(&words, room).len() <= room)
    );
    assert!(!text::uncoloured(&words).contains('\x1b'));
    let json = serde_json::to_string(&words).unwrap();
    let escaped = text::inert_json(&json);
    assert_no_controls(&escaped);
    assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), words);
}
