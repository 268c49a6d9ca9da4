//! Frames between our processes, our own files after any damage, and what git keeps and prints.

use std::fs;

use bytes::BytesMut;
use futures_util::FutureExt;
use jiff::Timestamp;
use serde_json::Value;

use super::{Part, header, however_split};
use crate::{
    adapters::{
        audit,
        git::{self, excerpt::Directory, paths},
        process::{allocation, frames, link::Report},
        remote::{marks, messages},
        snapshots::tracked,
        store::{StateDir, TaskFile, feed::Feed},
        terminal::recording::{self, Recording},
    },
    domain::{
        environment::Environment,
        screen::Size,
        task::TaskId,
        terminal::Terminal,
        transcript::{Kind, Lines, View, Window},
    },
};

pub const PARTS: &[Part] = &[
    (b'l', transcript_lines),
    (b'f', transcript_file),
    (b'k', keeper_frames),
    (b'o', outpost_frames),
    (b'm', remote_marks),
    (b'r', remote_messages),
    (b'c', cast),
    (b'i', git_index),
    (b't', git_listings),
    (b'g', git_configuration),
];

fn transcript_lines(input: &[u8]) {
    let (text, mut lines) = (String::from_utf8_lossy(input), Lines::default());
    lines.note(Kind::Tool, &text);
    let mut shown = Vec::new();
    for line in Lines::parse(lines.bytes().into()).after(0) {
        View::Compact.items(line, |kind, text| shown.push((kind, text.into_owned())));
    }
    assert_eq!(shown, [(Kind::Tool, text.into_owned())]);

    let damaged = Lines::parse(input.into());
    for line in damaged.after(0) {
        let mut has_tool = false;
        View::Compact.items(line, |kind, _| has_tool |= kind == Kind::Tool);
        assert_eq!(View::has_any(line, &[Kind::Tool]), has_tool);
    }
    for entry in audit::tool_entries(TaskId::default(), &damaged).lines() {
        assert!(serde_json::from_str::<Value>(entry).unwrap().is_object());
    }
}

/// No damage to the index makes a page claim more than the transcript can hold.
fn transcript_file(mut input: &[u8]) {
    let [marks, line] = header(&mut input);
    let (index, transcript) = input.split_at(input.len().min(marks.into()));
    let (directory, task) = (tempfile::tempdir().unwrap(), TaskId::default());
    let state = StateDir::at(directory.path().into());
    state.create().unwrap();
    fs::write(state.task_file(task, TaskFile::Transcript), transcript).unwrap();
    let page =
        || Feed::stored_page(&state, task, Some(Window::from_line(View::Compact, line.into()))).unwrap();
    let plain = page();
    assert_eq!(plain.total_lines, memchr::memchr_iter(b'\n', transcript).count() as u64);
    fs::write(state.task_file(task, TaskFile::Index), index).unwrap();
    let indexed = page();
    assert!(indexed.from_line <= indexed.to_line && indexed.to_line <= indexed.total_lines);
    assert!(indexed.total_lines <= transcript.len() as u64);
}

fn keeper_frames(mut input: &[u8]) {
    let [choice] = header(&mut input);
    let encoded = however_split(choice, |length| {
        let (mut buffer, mut encoded) = (BytesMut::new(), Vec::new());
        for piece in input.chunks(length) {
            buffer.extend_from_slice(piece);
            while let Some((tag, payload)) = frames::decode(&mut buffer) {
                encoded.extend(frames::encode(tag, &payload));
            }
        }
        [&encoded, &buffer[..]].concat()
    });
    assert_eq!(encoded, input);
}

fn outpost_frames(mut input: &[u8]) {
    let [choice] = header(&mut input);
    however_split(choice, |length| {
        let (mut received, mut version, mut reports) = (BytesMut::new(), None, Vec::new());
        for piece in input.chunks(length) {
            received.extend_from_slice(piece);
            version = version.or_else(|| allocation::take_greeting(&mut received));
            while version.is_some() {
                reports.push(match allocation::take_report(&mut received) {
                    Ok(Some(Report::Stdout(bytes) | Report::Stderr(bytes))) => Ok(bytes),
                    Ok(Some(Report::Ended(ending))) => Err(ending),
                    Ok(None) => break,
                    Err(_) => return (version, reports, "garbled"),
                });
            }
        }
        (version, reports, "sound")
    });
}

fn remote_marks(mut input: &[u8]) {
    const MARK: &str = "\x1emark";
    let [choice] = header(&mut input);
    let (output, _) = however_split(choice, |length| {
        let (mut splitter, mut output, mut notes) = (marks::Splitter::new(MARK), Vec::new(), Vec::new());
        for piece in input.chunks(length) {
            splitter.push(piece);
            while let Some((bytes, note)) = splitter.pop() {
                output.extend(bytes);
                notes.extend(note.map(|note| (output.len(), note)));
            }
        }
        ([output, splitter.rest()].concat(), notes)
    });
    assert!(output == input || memchr::memmem::find(input, MARK.as_bytes()).is_some());
}

fn remote_messages(input: &[u8]) {
    fn read_all<T: serde::Serialize + serde::de::DeserializeOwned>(mut source: &[u8]) {
        while let Some(message) = messages::receive::<T>(&mut source).now_or_never().unwrap() {
            let sent = messages::encode(&message).unwrap();
            let again = messages::receive::<T>(&mut &sent[..]).now_or_never().flatten().unwrap();
            assert_eq!(messages::encode(&again).unwrap(), sent);
        }
    }
    read_all::<messages::Order>(input);
    read_all::<messages::Report>(input);
}

/// An export has all that was printed, and is JSON even if the recording was damaged.
fn cast(mut input: &[u8]) {
    let ([choice], directory, size) =
        (header(&mut input), tempfile::tempdir().unwrap(), Size { cols: 2, rows: 1 });
    let terminal = Terminal {
        id: String::new(),
        command: String::new(),
        cwd: "/".into(),
        size,
        is_kept: false,
        started_at: Timestamp::UNIX_EPOCH,
        last_activity: Timestamp::UNIX_EPOCH,
        bytes_received: 0,
        exit: None,
        was_closed: false,
        awaits: None,
        directory: directory.path().into(),
    };
    let exported = || {
        let mut cast = Vec::new();
        recording::export(&terminal, &mut cast).unwrap();
        let events = serde_json::Deserializer::from_slice(&cast).into_iter::<Value>().skip(1);
        events.map(|event| event.unwrap()[2].as_str().unwrap().to_owned()).collect::<String>()
    };
    let (mut recording, printed) =
        (Recording::new(directory.path().into(), size, u64::MAX), [input, b"\n"].concat());
    printed.chunks(16 + usize::from(choice)).for_each(|piece| recording.output(piece));
    assert_eq!(exported(), String::from_utf8_lossy(&printed));
    drop(recording);
    fs::write(directory.path().join("recording"), input).unwrap();
    assert!(exported().len() <= 3 * input.len());
}

fn git_index(input: &[u8]) {
    for paths in [20, 32].into_iter().filter_map(|hash_bytes| tracked::parse(input, hash_bytes)) {
        assert!(paths.len() <= input.len() / 60 && paths.iter().all(|path| !path.contains(&0)));
    }
}

fn git_listings(mut input: &[u8]) {
    let listed = paths::parse(input);
    assert_eq!(paths::parse(&paths::encode(&listed)), listed);
    while let Some(directory) = Directory::take(&mut input) {
        assert_eq!(directory.listing().last(), Some(&0));
    }
}

/// Whatever a repository sets, its hooks stay off, and git is given a whole list of overrides.
fn git_configuration(input: &[u8]) {
    let mut environment = Environment::default();
    git::programs::disarm(input, &mut environment, || false);
    let get = |name: &str| environment.get(&format!("GIT_CONFIG_{name}")).unwrap().to_string_lossy();
    let count: usize = get("COUNT").parse().unwrap();
    let overrides: Vec<_> =
        (0..count).map(|at| (get(&format!("KEY_{at}")), get(&format!("VALUE_{at}")))).collect();
    let hooks = overrides.iter().rfind(|(key, _)| key.eq_ignore_ascii_case("core.hooksPath"));
    assert_eq!(hooks.unwrap().1, "/dev/null");
    assert!(environment.get("GIT_SSH_COMMAND").is_some());
}
