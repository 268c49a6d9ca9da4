//! What a verb does differently when its user is on another machine. Otherwise none of this does anything.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    sync::OnceLock,
};

use crate::{
    adapters::{
        directories,
        platform::{self, Keyboard},
        remote::{
            marks,
            messages::{Note, Progress, Stream},
            relay::{Context, RELAYED},
        },
    },
    domain::{
        error::{Error, Result},
        task::TaskId,
    },
};

static CONTEXT: OnceLock<Context> = OnceLock::new();

/// Takes the relay's arguments from in front of the user's.
pub fn take_context(arguments: &mut Vec<OsString>) {
    if let [_, role, context, ..] = &arguments[..]
        && role == RELAYED
        && let Ok(context) = serde_json::from_slice(context.as_encoded_bytes())
    {
        platform::name_process();
        CONTEXT.get_or_init(|| context);
        arguments.splice(..3, ["supervise".into()]);
    }
}

pub fn is_on() -> bool {
    CONTEXT.get().is_some()
}

/// Goes to the directory that the user named.
pub fn enter_directory() -> Result<()> {
    let Some(named) = CONTEXT.get().and_then(|context| context.directory.as_ref()) else { return Ok(()) };
    let directory = std::env::home_dir().unwrap_or_default().join(named.strip_prefix("~").unwrap_or(named));
    std::env::set_current_dir(&directory).map_err(|error| {
        Error::usage(
            format!("cannot work in {}: {error}", directory.display()),
            "name a directory that exists on the host",
        )
    })
}

/// What stands for the directory if the user named none. A login starts in the home directory, which nobody chose.
pub fn missing_directory() -> Option<PathBuf> {
    let is_cwd = |word: OsString| word.to_str().is_some_and(|word| word.split('=').next() == Some("--cwd"));
    let is_named =
        CONTEXT.get()?.directory.is_some() || std::env::args_os().take_while(|word| word != "--").any(is_cwd);
    (!is_named).then(|| directories::UNNAMED.into())
}

/// Makes the commands in a hint work where the user is.
pub fn addressed(hint: &str) -> String {
    CONTEXT.get().map_or_else(|| hint.into(), |context| addressed_to(&context.host, hint))
}

pub fn addressed_to(host: &str, hint: &str) -> String {
    // A command stands in backticks, indented on a line of its own, or after another.
    ["`", "\n  ", "&& "].iter().fold(hint.into(), |hint: String, before| {
        let (here, there) = (format!("{before}supervise "), format!("{before}supervise --host {host} "));
        hint.replace(&there, &here).replace(&here, &there)
    })
}

/// How far this command had come when a connection was lost.
pub fn progress() -> Option<&'static Progress> {
    CONTEXT.get().map(|context| &context.progress).filter(|progress| progress.can_resume())
}

pub fn resumed_task() -> Option<TaskId> {
    progress()?.task
}

pub fn resumed_line(task: TaskId) -> Option<u64> {
    progress()?.lines.as_ref()?.get(&task).copied()
}

pub fn tell(note: Note) {
    tell_on(Stream::Stderr, &note);
}

fn tell_on(stream: Stream, note: &Note) {
    let Some(context) = CONTEXT.get() else { return };
    let note = marks::encode(&context.mark, note);
    let _ = match stream {
        Stream::Stdout => io::stdout().write_all(&note).and_then(|()| io::stdout().flush()),
        Stream::Stderr => io::stderr().write_all(&note),
    };
}

/// The user gets both what `print` writes and the note of it, or neither.
pub fn page<T>(stream: Stream, note: Note, print: impl FnOnce() -> T) -> T {
    tell_on(stream, &Note::Begins);
    let printed = print();
    tell_on(stream, &note);
    printed
}

/// The user's keys arrive for as long as this is held.
pub struct Listening(());

pub fn listen() -> Listening {
    tell(Note::Listens(true));
    Listening(())
}

impl Drop for Listening {
    fn drop(&mut self) {
        tell(Note::Listens(false));
    }
}

pub async fn read_line(keyboard: &mut Keyboard) -> Option<String> {
    let _listening = listen();
    keyboard.read_line().await
}

pub fn discard_typed(keyboard: &Keyboard) {
    tell(Note::DiscardsTyped);
    keyboard.discard_typed();
}
