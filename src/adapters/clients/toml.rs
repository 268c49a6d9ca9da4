//! Codex's `config.toml`.

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::{Entry, Registration};

const SERVERS: &str = "mcp_servers";

pub fn entries(text: &str) -> Option<Vec<Entry>> {
    Some(Entry::all_in(&toml::from_str::<serde_json::Value>(text).ok()?[SERVERS], "env"))
}

pub fn register(text: &str, name: &str, registration: &Registration) -> Result<String, String> {
    // The full error would quote a line, which can hold a secret.
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    let before = document.to_string();
    let server = within(within(document.as_table_mut(), SERVERS)?, name)?;
    if Registration::replaces(server.get("command").and_then(Item::as_str)) {
        server.insert("command", value(&registration.program));
        server.entry("args").or_insert(value(Array::from_iter(["mcp"])));
    }
    let variables = within(server, "env")?;
    for (name, wanted) in &registration.variables {
        if variables.get(name).and_then(Item::as_str) != Some(wanted) {
            variables.insert(name, value(wanted));
        }
    }
    Ok(match document.to_string() {
        after if after == before => text.into(),
        // The parser forgets how lines ended.
        after if text.contains("\r\n") => after.replace("\r\n", "\n").replace('\n', "\r\n"),
        after => after,
    })
}

fn within<'a>(table: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike, String> {
    if table.get(key).is_none() {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        table.insert(key, Item::Table(implicit));
    }
    table.get_mut(key).and_then(Item::as_table_like_mut).ok_or_else(|| format!("`{key}` is not a table"))
}
