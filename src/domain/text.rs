//! Shortening and showing text that came from outside.

use std::{borrow::Cow, time::Duration};

const ELLIPSIS: &str = "…";

/// The start of `text`, within `max_bytes`.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let end = text.floor_char_boundary(max_bytes.saturating_sub(ELLIPSIS.len()));
    format!("{}{ELLIPSIS}", &text[..end]).into()
}

/// The end of `text`, within `max_bytes`.
pub fn clip_start(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let start = text.ceil_char_boundary(text.len() - max_bytes.saturating_sub(ELLIPSIS.len()));
    format!("{ELLIPSIS}{}", &text[start..]).into()
}

/// `text` as one short, inert line.
pub fn headline(text: &str, max_bytes: usize) -> String {
    let start = clip(text.trim(), max_bytes);
    inert(&start.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
}

/// Spells out the characters that would move a terminal's cursor or reorder its text.
pub fn inert(text: &str) -> Cow<'_, str> {
    fn is_active(c: char) -> bool {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders || (c.is_control() && c != '\n' && c != '\t')
    }
    if !text.contains(is_active) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_active(c) {
            shown.extend(c.escape_debug());
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// A program's diagnostics without their colours.
pub fn uncoloured(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') { anstream::adapter::strip_str(text).to_string().into() } else { text.into() }
}

pub fn duration(span: Duration) -> String {
    match span.as_secs() {
        0..10 => format!("{:.1}s", span.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// The first of `total` things, on one line.
pub fn some_of(shown: impl Iterator<Item = String>, total: usize) -> String {
    let shown: Vec<String> = shown.collect();
    match total.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub fn dollars(amount: f64) -> String {
    if amount == 0.0 || amount >= 0.1 { format!("${amount:.2}") } else { format!("${amount:.4}") }
}

/// The candidate that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let slips = |candidate: &str| match candidate.len() {
        0..3 => 0,
        3..7 => 1,
        _ => 2,
    };
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 2)
        .map(|candidate| (strsim::damerau_levenshtein(word, candidate), candidate))
        .filter(|&(distance, candidate)| distance <= slips(candidate))
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn escapes_and_overrides_are_spelled_out() {
        assert_eq!(inert("a\x1b[2Jb\u{202e}c\rd\r\ne"), "a\\u{1b}[2Jb\\u{202e}c\\rd\ne");
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn clipping_stays_within_the_bound(text in ".{0,40}", max in 3usize..60) {
            prop_assert!(clip(&text, max).len() <= max);
            prop_assert!(clip_start(&text, max).len() <= max);
        }
    }
}
