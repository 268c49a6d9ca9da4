//! The patterns that callers wait and search for.

use regex::bytes::{Regex, RegexBuilder};

use crate::domain::{
    error::{Error, Result},
    text,
};

const MAX_PATTERN_BYTES: usize = 8 << 10;
const MAX_COMPILED_BYTES: usize = 4 << 20;

pub fn compile(pattern: &str) -> Result<Regex> {
    let bad = |reason: &str, hint| {
        Error::usage(format!("bad pattern `{}`: {reason}", text::inert(&text::clip(pattern, 200))), hint)
    };
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(bad(&format!("it is over {MAX_PATTERN_BYTES} bytes long"), "use a shorter one"));
    }
    let mut builder = RegexBuilder::new(pattern);
    builder.case_insensitive(true).multi_line(true).size_limit(MAX_COMPILED_BYTES);
    builder.build().map_err(|error| match error {
        regex::Error::Syntax(report) => bad(
            report.lines().last().unwrap_or_default().trim_start_matches("error: "),
            "it is a regular expression, with no look-around or back-references; \
             put a backslash before any of ()[]{}.*+?^$| that is meant literally",
        ),
        _ => bad("it is too complex", "use smaller repeat counts"),
    })
}

/// Whether a match in a line is sure to be one among other lines too. `\A` and `\z` make it not so.
pub fn matches_among_lines(pattern: &str) -> bool {
    let parsed = regex_syntax::ParserBuilder::new().multi_line(true).utf8(false).build().parse(pattern);
    parsed.is_ok_and(|parsed| !parsed.properties().look_set().contains_anchor_haystack())
}
