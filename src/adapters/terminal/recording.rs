//! All that a program printed, with its times, for export as an asciicast. Input is never in it.
//!
//! It is two files, the older of which is dropped to keep the bound. Each is a run of entries: a
//! kind byte, microseconds and a length, all little-endian, and then that many bytes.

use std::{
    fs::{self, File},
    io::{self, BufReader, IoSlice, Read, Write},
    path::{Path, PathBuf},
    time::Instant,
};

use serde_json::json;

use crate::{
    adapters::store::files,
    domain::{screen::Size, terminal::Terminal},
};

const FILES: [&str; 2] = ["recording.old", "recording"];
const OUTPUT: u8 = b'o';
const RESIZE: u8 = b'r';

pub struct Recording {
    directory: PathBuf,
    file: Option<File>,
    written: u64,
    limit: u64,
    started: Instant,
    size: Size,
    has_failed: bool,
}

impl Recording {
    pub fn new(directory: PathBuf, size: Size, limit: u64) -> Self {
        Self { directory, file: None, written: 0, limit, started: Instant::now(), size, has_failed: false }
    }

    pub fn output(&mut self, bytes: &[u8]) {
        self.add(OUTPUT, bytes);
    }

    pub fn resized(&mut self, size: Size) {
        self.add(RESIZE, size.to_string().as_bytes());
        self.size = size;
    }

    /// A full disk ends the recording, and not the terminal.
    fn add(&mut self, kind: u8, bytes: &[u8]) {
        if !self.has_failed
            && let Err(error) = self.write(kind, bytes)
        {
            tracing::warn!("the recording in {} ends here: {error}", self.directory.display());
            self.has_failed = true;
        }
    }

    fn write(&mut self, kind: u8, bytes: &[u8]) -> io::Result<()> {
        if self.file.is_none() || self.written > self.limit / 2 {
            let [old, current] = FILES.map(|name| self.directory.join(name));
            self.file.take().map(|_| fs::rename(&current, old)).transpose()?;
            (self.file, self.written) = (Some(files::private().append(true).open(current)?), 0);
            self.write(RESIZE, self.size.to_string().as_bytes())?;
        }
        let time = (self.started.elapsed().as_micros() as u64).to_le_bytes();
        let header = [&[kind], &time[..], &(bytes.len() as u32).to_le_bytes()].concat();
        let mut file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let written = file.write_vectored(&[IoSlice::new(&header), IoSlice::new(bytes)])?;
        self.written += written as u64;
        if written == header.len() + bytes.len() { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
    }
}

/// Writes version 2 of the asciicast format.
pub fn export(terminal: &Terminal, out: &mut impl Write) -> io::Result<()> {
    let mut entries = entries(&terminal.directory).peekable();
    let opening = entries.next_if(|(kind, ..)| *kind == RESIZE);
    let size = opening
        .as_ref()
        .map_or_else(|| terminal.size.to_string(), |(_, _, size)| String::from_utf8_lossy(size).into());
    let sides: Vec<u16> = size.split('x').filter_map(|side| side.parse().ok()).collect();
    let header = json!({"version": 2, "width": sides.first(), "height": sides.get(1), "command": terminal.command,
        "timestamp": terminal.started_at.as_second(), "env": {"TERM": "xterm-256color"}});
    writeln!(out, "{header}")?;
    // A character can be split between two reads.
    let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
    let start = opening.map_or(0, |(_, time, _)| time);
    for (kind, time, bytes) in entries {
        let mut text = String::with_capacity(bytes.len() * 3 + 4);
        if kind == OUTPUT {
            let _ = decoder.decode_to_string(&bytes, &mut text, false);
        } else {
            text += &String::from_utf8_lossy(&bytes);
        }
        writeln!(out, "{}", json!([time.saturating_sub(start) as f64 / 1e6, char::from(kind), text]))?;
    }
    out.flush()
}

fn entries(directory: &Path) -> impl Iterator<Item = (u8, u64, Vec<u8>)> {
    let opened = FILES.map(|name| File::open(directory.join(name)).ok());
    opened.into_iter().flatten().map(BufReader::new).flat_map(|mut file| {
        std::iter::from_fn(move || {
            let (mut kind, mut time, mut length) = ([0], [0; 8], [0; 4]);
            [&mut kind[..], &mut time, &mut length]
                .into_iter()
                .try_for_each(|field| file.read_exact(field))
                .ok()?;
            let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
            file.read_exact(&mut bytes).ok()?;
            Some((kind[0], u64::from_le_bytes(time), bytes))
        })
    })
}
