//! The manual's keys, defaults and variables, against what the code reads.

use std::{fs, path::Path};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use supervise::{
    adapters::yaml,
    domain::{
        settings::{CUSTOM, Settings, VARIABLES},
        watch::config::Config,
    },
};

use super::{page::ROOT, *};
use crate::support::World;

const PAGE: &str = "docs/settings.md";

#[test]
fn every_key_of_the_settings_is_in_its_table() {
    for (page, header, table) in [
        (PAGE, "Key", &[][..]),
        (PAGE, "Key under [agents.NAME]", &["agents", "any"]),
        (PAGE, "Key under [runners.NAME]", &["runners", "any"]),
        ("docs/remote.md", "Key", &["hosts", "any"]),
    ] {
        let listed = listed_keys(&Page::read(page), &[header]);
        assert_documents(listed.iter().map(|key| key.replace(".NAME", "")), keys_of::<Settings>(table));
    }
    let page = Page::read(PAGE);
    let prices = page.rows_under(&["Key"]).find(|row| row[0].text == "prices.NAME").unwrap();
    assert_documents(prices[2].spans.clone(), keys_of::<Settings>(&["prices", "any"]));
}

#[test]
fn each_default_is_the_codes() {
    let (page, defaults) = (Page::read(PAGE), json!(Settings::default().with_defaults_shown()));

    assert_no_faults(page.rows_under(&["Key", "Default"]).filter_map(|row| {
        let (key, shown) = (&row[0].spans[0], &row[1]);
        let agrees = match &defaults[key] {
            Value::Number(number) => amount(&shown.text) == number.as_u64(),
            Value::Bool(flag) => shown.spans.first() == Some(&flag.to_string()),
            Value::String(word) => shown.spans.first() == Some(word),
            _ => amount(&shown.text).is_none(),
        };
        (!agrees).then(|| format!("{key} is {} by default, not {}", defaults[key], shown.text))
    }));
}

#[test]
fn a_key_has_a_variable_unless_its_row_says_otherwise() {
    let (page, world) = (Page::read(PAGE), World::new());
    let (without, with): (Vec<_>, Vec<_>) =
        page.rows_under(&["Key"]).partition(|row| row[2].text.contains("no variable"));
    let mut listed: Vec<_> =
        with.iter().flat_map(|row| &row[0].spans).map(|key| key.to_uppercase()).collect();
    for row in page.rows_under(&["Key under [agents.NAME]"]) {
        listed.extend(row[1..].iter().flat_map(|cell| captures(r"SUPERVISE_(\w+)", &cell.text)));
    }
    // The page spells one out, and says that the agents with a `_BIN` all have it.
    let agents = listed.iter().filter_map(|name| name.strip_suffix("_BIN")).filter(|name| *name != "CUSTOM");
    let arguments: Vec<_> = agents.map(|agent| format!("{agent}_EXTRA_ARGS")).collect();

    assert_documents([listed, arguments].concat(), setting_variables());
    for key in without.iter().flat_map(|row| &row[0].spans).filter(|key| !key.ends_with(".NAME")) {
        let variable = format!("SUPERVISE_{}", key.to_uppercase());
        world.command(["config"]).env(&variable, "1").run().exits(2).notes(key);
    }
}

#[test]
fn the_manual_has_the_other_variables_and_invents_none() {
    let named = |text: &str| captures(r"SUPERVISE_([A-Z_]*[A-Z])\b", text);
    let files = ignore::Walk::new(Path::new(ROOT).join("src")).map(|file| file.unwrap().into_path());
    let sources = files.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let in_code: Vec<_> = sources.flat_map(|path| named(&fs::read_to_string(path).unwrap())).collect();
    let in_manual: Vec<_> = Page::all().iter().flat_map(|page| named(&page.source)).collect();
    // A trigger's variables are made from the names of its placeholders.
    let placeholders = captures(r"\{\{(\w+)\}\}", &Page::read("docs/watcher.md").source);
    let of_triggers = placeholders.iter().map(|name| format!("COLLAB_{}", name.to_uppercase()));
    let of_browser_tests = "BIN".to_owned();
    let elsewhere: Vec<_> = setting_variables().chain(of_triggers).chain([of_browser_tests]).collect();
    let others = |names: Vec<String>| names.into_iter().filter(|name| !elsewhere.contains(name));

    assert_documents(others(in_manual), others(in_code));
}

#[test]
fn every_key_of_a_watchers_config_is_in_its_table() {
    fn leaves(path: &[&str]) -> Vec<String> {
        let keys = keys_of::<Config>(path);
        if keys.is_empty() || matches!(path, ["triggers", _]) {
            return vec![path.join(".")];
        }
        keys.iter().flat_map(|key| leaves(&[path, &[key.as_str()]].concat())).collect()
    }
    let page = Page::read("docs/watcher.md");

    assert_documents(listed_keys(&page, &["Key", "Default"]), leaves(&[]));
    assert_documents(listed_keys(&page, &["Key", "Meaning"]), keys_of::<Config>(&["triggers", "codex"]));
}

#[test]
fn every_sample_of_a_file_is_accepted() {
    let world = World::new();

    for page in Page::all().iter().filter(|page| !page.is_about_other_tools()) {
        // That table is Codex's.
        for sample in page.code_in("toml").filter(|sample| !sample.contains("[mcp_servers.")) {
            world.configure(sample);
            world.supervise(["config"]).succeeds();
        }
        for sample in page.code_in("yaml").filter(|sample| sample.contains("schema_version: 1")) {
            yaml::parse::<Config>(sample.as_bytes(), page.name.as_ref()).unwrap();
        }
    }
}

/// The keys that a table takes, from serde's complaint about one that it does not. A plain value has none.
fn keys_of<T: DeserializeOwned>(table: &[&str]) -> Vec<String> {
    let probe = table.iter().rfold(json!({"?": 0}), |inner, key| json!({*key: inner}));
    let complaint = serde_json::from_value::<T>(probe).err().unwrap().to_string();
    captures(r"`(\w+)`", complaint.strip_prefix("unknown field").unwrap_or_default())
}

/// In `a.b`, `.c`, the second stands for `a.c`.
fn listed_keys(page: &Page, header: &[&str]) -> Vec<String> {
    let in_full = |keys: &[String], key: &String| match keys[0].rsplit_once('.') {
        Some((table, _)) if key.starts_with('.') => format!("{table}{key}"),
        _ => key.clone(),
    };
    page.rows_under(header)
        .flat_map(|row| row[0].spans.iter().map(|key| in_full(&row[0].spans, key)))
        .collect()
}

fn setting_variables() -> impl Iterator<Item = String> {
    VARIABLES.iter().map(|(name, _)| *name).chain(CUSTOM).map(String::from)
}

/// Such as `1,000` or `8 MiB`.
fn amount(text: &str) -> Option<u64> {
    let (number, unit) = text.split_once(' ').unwrap_or((text, ""));
    let units = [("MiB", 1 << 20), ("GiB", 1 << 30), ("MB", 1_000_000), ("GB", 1_000_000_000)];
    let factor = units.into_iter().find(|(name, _)| *name == unit).map_or(1, |(_, factor)| factor);
    Some(number.replace(',', "").parse::<u64>().ok()? * factor)
}
