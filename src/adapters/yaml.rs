//! Reading the YAML files that people write.

use std::{fs, path::Path};

use serde::de::DeserializeOwned;
use serde_saphyr::{MessageFormatter, UserMessageFormatter};

use crate::domain::{
    error::{Doing, Error, Result},
    text,
};

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&fs::read(path).doing("read", path)?, path)
}

/// An error names the line and the key.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], shown: &Path) -> Result<T> {
    let broken = |reason: String| Error::usage(format!("{}: {reason}", shown.display()), "correct the file");
    let (source, _, false) = encoding_rs::UTF_8.decode(bytes) else {
        return Err(broken("it is not UTF-8".into()));
    };
    let mut track = serde_path_to_error::Track::new();
    let parsed = serde_saphyr::with_deserializer_from_str(&source, |document| {
        T::deserialize(serde_path_to_error::Deserializer::new(document, &mut track))
    });
    parsed.map_err(|error| {
        let reason = UserMessageFormatter.format_message(error.without_snippet());
        let line = error.location().map(|place| format!(", line {}", place.line())).unwrap_or_default();
        let path = track.path().to_string();
        let key = Some(path.trim_end_matches(['.', '?'])).filter(|key| !key.is_empty());
        let fault = key.map_or(reason.to_string(), |key| format!("{key}: {reason}"));
        // A no-break space within a value is harmless, and must not take the blame for another line.
        let index = error.location().map(|place| (place.line() as usize).saturating_sub(1));
        let is_pasted = |(at, text): (usize, &str)| {
            let before_value = text.split('"').next().unwrap_or_default();
            before_value.contains('\u{a0}') || (Some(at) == index && text.contains('\u{a0}'))
        };
        let hint = match () {
            () if source.trim().is_empty() => "the file is empty: fill it in, or remove it",
            () if source.lines().any(|text| text.starts_with('\t')) => {
                "indent with spaces, since YAML allows no tabs there"
            }
            () if source.lines().enumerate().any(is_pasted) => {
                "the file has no-break spaces, as pasted text often does: use plain ones"
            }
            () => "correct the file",
        };
        Error::usage(format!("{}{line}: {}", shown.display(), text::headline(&fault, 500)), hint)
    })
}
