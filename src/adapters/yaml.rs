//! Reading the YAML files that people write.

use std::{fs, path::Path};

use serde::de::DeserializeOwned;
use serde_saphyr::UserMessageFormatter;

use crate::domain::{
    error::{Doing, Error, Result},
    text,
};

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&fs::read(path).doing("read", path)?, path)
}

/// An error shows the line at fault, and so its key.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], shown: &Path) -> Result<T> {
    let broken = |reason: String| Error::usage(format!("{}: {reason}", shown.display()), "correct the file");
    let (source, _, false) = encoding_rs::UTF_8.decode(bytes) else {
        return Err(broken("it is not UTF-8".into()));
    };
    serde_saphyr::from_str(&source).map_err(|error| {
        let reason = error.without_snippet().render_with_formatter(&UserMessageFormatter);
        let line =
            error.location().and_then(|place| source.lines().nth((place.line() as usize).checked_sub(1)?));
        broken(line.map_or(reason.clone(), |line| format!("`{}`: {reason}", text::headline(line, 120))))
    })
}
