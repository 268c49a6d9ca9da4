//! Reading and editing `config.toml`.

use std::{fs, io, path::Path};

use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::{
    agents::catalog,
    store::{StateDir, files},
};
use crate::{
    adapters::platform::RealPath,
    domain::{
        environment::Environment,
        error::{Doing, Error, Result},
        settings::Settings,
        text,
    },
};

/// The file's settings under a client's environment.
pub fn load(state: &StateDir, environment: &Environment) -> Result<Settings> {
    let path = state.config();
    let mut settings = parse(&read(&path)?).map_err(|reason| broken(&path, &reason))?;
    settings.overlay(environment)?;
    catalog::check(&settings).map_err(|reason| Error::usage(reason, "correct the agent's variables"))?;
    Ok(settings)
}

/// Sets one dotted key, and keeps the rest of the file as it was written.
pub fn set(state: &StateDir, environment: &Environment, key: &str, value: &str) -> Result<()> {
    let refusal = |reason: &str| {
        Error::usage(format!("cannot set {key}: {reason}"), "see the keys with `supervise config`")
    };
    let keys = toml_edit::Key::parse(key).map_err(|error| refusal(error.message()))?;
    let Some((last, tables)) = keys.split_last() else { return Err(refusal("the key is blank")) };
    state.create()?;
    let _editing = files::lock(&state.config_lock()).doing("lock", &state.config_lock())?;
    let path = state.config();
    let document: DocumentMut =
        read(&path)?.parse().map_err(|error: toml_edit::TomlError| broken(&path, &error.to_string()))?;

    let edited = |mut value: Value| {
        let mut document = document.clone();
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for key in tables {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            let entry = table.entry(key).or_insert(Item::Table(implicit));
            table = entry.as_table_like_mut().ok_or_else(|| format!("`{key}` is not a table"))?;
        }
        let slot = table.entry(last).or_insert(Item::None);
        if let Some(old) = slot.as_value() {
            *value.decor_mut() = old.decor().clone();
        }
        *slot = Item::Value(value);
        let text = document.to_string();
        parse(&text).map(|_| text)
    };
    // `8` is a number for max_concurrent, but text for a model's name.
    let as_text = || edited(value.into());
    let text = match value.parse() {
        Ok(typed) => edited(typed).or_else(|reason| as_text().map_err(|_| reason)),
        Err(_) => as_text(),
    };
    let text = text.map_err(|reason| refusal(&reason))?;
    // The variables can define an agent too.
    if key == "default_agent"
        && let Ok(mut settings) = parse(&text)
        && let (name, Ok(())) = (settings.default_agent.clone(), settings.overlay(environment))
    {
        catalog::find(&settings, &name)?;
    }
    // A config kept with other dotfiles is a link, and stays one.
    files::replace(&path.real().unwrap_or_else(|_| path.clone()), text.as_bytes()).doing("write", &path)
}

fn read(path: &Path) -> Result<String> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.doing("read", path)?,
    };
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(broken(path, "it is not UTF-8")),
    }
}

fn parse(text: &str) -> Result<Settings, String> {
    // The parser would keep the CR in a string of several lines, and a shell takes it for part of a word.
    let text = text.replace("\r\n", "\n");
    let settings = toml::from_str(&text).map_err(|error| {
        let Some(span) = error.span() else { return error.message().to_owned() };
        let number = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        // A pasted no-break space looks like a plain one.
        let line = text.lines().nth(number).unwrap_or_default().replace('\u{a0}', "⟨no-break space⟩");
        let line = text::headline(line.trim(), 200);
        format!("line {}, `{line}`: {}", number + 1, error.message())
    })?;
    catalog::check(&settings)?;
    Ok(settings)
}

fn broken(path: &Path, reason: &str) -> Error {
    Error::usage(format!("{}: {}", path.display(), reason.trim_end()), "correct the file")
}
