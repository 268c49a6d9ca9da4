//! Reading agents' JSON, which is not always clean.

use std::{
    borrow::Cow,
    ops::{Deref, RangeInclusive},
};

use serde::Deserialize;
use serde_json::Value;

pub const DOLLARS: RangeInclusive<f64> = 0.0..=1e9;

/// A string that is borrowed from the line unless it has escapes, even inside an `Option`.
#[derive(Deserialize, Default)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// The message on a line, also when stray output without a newline came just before it.
pub fn parse<'a, T: Deserialize<'a>>(line: &'a str) -> Option<T> {
    let start = if line.starts_with('{') { 0 } else { line.find("{\"")? };
    serde_json::from_str(&line[start..]).ok()
}

/// Empty if the value is no string.
pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// A cost that can be added up. A negative one would pay back a budget, and a huge one overflow it.
pub fn dollars(value: &Value) -> Option<f64> {
    value.as_f64().filter(|amount| DOLLARS.contains(amount))
}

/// JavaScript agents cut strings in the middle of a surrogate pair, which no strict parser takes.
pub fn without_lone_surrogates(line: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(line.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut line_out, mut from) = (Cow::from(line), 0);
    while let Some(at) =
        line.as_bytes().get(from..).and_then(|rest| memchr::memchr(b'\\', rest)).map(|at| from + at)
    {
        from = match unit(at) {
            Some(0xd800..=0xdbff) if matches!(unit(at + 6), Some(0xdc00..=0xdfff)) => at + 12,
            Some(0xd800..=0xdfff) => {
                line_out.to_mut().replace_range(at..at + 6, "\\ufffd");
                at + 6
            }
            _ => at + 2,
        };
    }
    line_out
}
