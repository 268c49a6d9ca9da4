//! Input piped to a message.

use std::{
    io::{self, IsTerminal, Read},
    path::Path,
    time::Duration,
};

use super::output::{self, DIM, paint};
use super::remote::relayed;
use crate::{
    adapters::{platform, remote::messages::Note},
    domain::{
        error::{Doing, Error, Result},
        settings::Settings,
    },
};

/// No event tells a pipe that is slow from one that will never be written to.
const FIRST_BYTE_PATIENCE: Duration = Duration::from_secs(2);

/// The message with any piped input appended. The message `-` stands for the input alone.
pub fn complete(message: String, settings: &Settings) -> Result<String> {
    let is_alone = message == "-";
    if !is_alone && io::stdin().is_terminal() {
        return Ok(message);
    }
    if !io::stdin().is_terminal() {
        relayed::tell(Note::Reads { even_if_silent: is_alone });
    }
    if is_alone {
        let _listening = io::stdin().is_terminal().then(relayed::listen);
        return read(settings);
    }
    // Only the user's side can tell, and it ends the input if there is none.
    if !relayed::is_on() && !is_offered()? {
        return Ok(message);
    }
    let input = read(settings)?;
    Ok(if input.trim().is_empty() { message } else { format!("{message}\n\n---\n\n{input}") })
}

/// Whether stdin is worth reading to its end.
pub fn is_offered() -> Result<bool> {
    if io::stdin().is_terminal() {
        return Ok(false);
    }
    if !platform::stdin_is_ready(FIRST_BYTE_PATIENCE).doing("read", Path::new("stdin"))? {
        if platform::stdin_leads_to_ancestor() {
            output::note(&paint(
                DIM,
                "stdin is open but silent, so it is left out (`< /dev/null` skips this wait)",
            ));
            return Ok(false);
        }
        output::note(&paint(DIM, "waiting for piped input on stdin to end (`< /dev/null` goes without)"));
    }
    Ok(true)
}

fn read(settings: &Settings) -> Result<String> {
    let (limit, mut bytes) = (settings.max_prompt_bytes.get(), Vec::new());
    io::stdin()
        .take((limit as u64).saturating_add(1))
        .read_to_end(&mut bytes)
        .doing("read", Path::new("stdin"))?;
    if bytes.len() > limit {
        return Err(settings.prompt_too_long());
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Error::usage(
            "the piped input is not UTF-8 text",
            "convert it (with iconv, say), or name the file in the message",
        )),
    }
}
