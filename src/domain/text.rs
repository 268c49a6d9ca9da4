//! Shortening and showing text that came from outside.

use std::{borrow::Cow, fmt::Write, time::Duration};

const ELLIPSIS: &str = "…";
/// More space than this is not indentation, and could push what follows out of sight.
const WIDEST_GAP: usize = 64;
const MOST_BLANK_LINES: usize = 2;

/// As `String::from_utf8_lossy`, but several times as fast.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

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

/// The start and the end of `text`, within `max_bytes`.
pub fn clip_middle(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let half = max_bytes.saturating_sub(1) / 2;
    format!("{}\n{}", clip(text, half), clip_start(text, half)).into()
}

/// `text` as one short, inert line.
pub fn headline(text: &str, max_bytes: usize) -> String {
    let start = clip(text.trim(), max_bytes);
    inert(&start.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
}

/// Spells out the characters that would move a terminal's cursor, reorder its text or hide in it.
pub fn inert(text: &str) -> Cow<'_, str> {
    // With no early exit, this looks at many bytes at once.
    let is_plain =
        text.bytes().fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~' | b'\n' | b'\t'));
    if !is_plain && text.contains(is_active) {
        spelled_out(&text.replace("\r\n", "\n"), is_active).into()
    } else {
        text.into()
    }
}

/// One line that a person decides on, with nothing in it that they cannot see. Unlike [`inert`], it
/// also spells out what prose and emoji need, and it counts long gaps.
pub fn exact(line: &str) -> String {
    let spelled = spelled_out(line, |c| {
        let is_blank = matches!(c, '\u{34f}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{200c}' | '\u{200d}' | '\u{2800}' | '\u{fe00}'..='\u{fe0f}');
        is_active(c) || is_blank || (c.is_whitespace() && !is_gap(c))
    });
    let (mut shown, mut rest) = (String::new(), spelled.as_str());
    while let Some(start) = rest.find(is_gap) {
        let after = rest[start..].trim_start_matches(is_gap);
        let gap = &rest[start..rest.len() - after.len()];
        shown += &rest[..start];
        if gap.len() + 7 * gap.matches('\t').count() > WIDEST_GAP {
            let _ = write!(shown, " ⟨{} blanks⟩ ", gap.len());
        } else {
            shown += gap;
        }
        rest = after;
    }
    shown + rest
}

/// Each line [`exact`], with a long run of blank ones counted.
pub fn exact_lines(text: &str) -> Vec<String> {
    let is_blank = |line: &str| line.chars().all(is_gap);
    let lines: Vec<&str> = text.split('\n').collect();
    let shown = |run: &[&str]| match run.len() {
        count if count > MOST_BLANK_LINES => vec![format!("⟨{count} blank lines⟩")],
        _ => run.iter().map(|line| exact(line)).collect(),
    };
    lines.chunk_by(|one, next| is_blank(one) && is_blank(next)).flat_map(shown).collect()
}

/// The same JSON value, with what [`inert`] spells out written as JSON's own escapes.
pub fn inert_json(json: &str) -> Cow<'_, str> {
    // JSON has escaped the ASCII controls in its strings, and the others are its layout.
    let needs_escape = |c: char| c > '~' && is_active(c);
    if (json.is_ascii() && memchr::memchr(0x7f, json.as_bytes()).is_none()) || !json.contains(needs_escape) {
        return json.into();
    }
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        if needs_escape(c) {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

fn is_gap(c: char) -> bool {
    c == ' ' || c == '\t'
}

fn is_active(c: char) -> bool {
    match c {
        '\n' | '\t' | ' '..='~' => false,
        // Marks of direction, and the separators of lines and paragraphs.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{206f}' => true,
        // Spaces without width, fillers and annotations.
        '\u{ad}' | '\u{115f}' | '\u{1160}' | '\u{200b}' | '\u{2060}'..='\u{2065}' | '\u{3164}' => true,
        '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}' => true,
        // Tags and the like, which can carry a whole hidden text.
        '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}' => true,
        _ => c.is_control(),
    }
}

fn spelled_out(text: &str, is_hidden: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if !is_hidden(c) => shown.push(c),
            _ if c.is_control() => shown.extend(c.escape_debug()),
            _ => shown.extend(c.escape_unicode()),
        }
    }
    shown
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

    #[test]
    fn prose_keeps_its_joiners_and_a_command_does_not() {
        assert_eq!(inert("👩\u{200d}💻\u{200b}"), "👩\u{200d}💻\\u{200b}");
        assert_eq!(exact("a\u{200d}b\u{a0}c\r\n"), "a\\u{200d}b\\u{a0}c\\r\\n");
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn inert_json_is_the_same_value(text in "[\\x00-\\xff\u{2028}-\u{202e}\u{e0041}]{0,20}") {
            let json = serde_json::to_string(&text).unwrap();
            prop_assert!(!inert_json(&json).contains(is_active));
            prop_assert_eq!(serde_json::from_str::<String>(&inert_json(&json)).unwrap(), text);
        }

        #[test]
        fn clipping_stays_within_the_bound(text in ".{0,40}", max in 3usize..60) {
            prop_assert!(clip(&text, max).len() <= max);
            prop_assert!(clip_start(&text, max).len() <= max);
        }
    }
}
