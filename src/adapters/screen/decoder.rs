//! Cuts the byte stream into text and whole, bounded escape sequences.
//!
//! Alone, vte's parser buffers an endless string without limit, and can drop a character that follows
//! a split one. So it is given whole sequences only, and text and colours take a faster way round it.

use std::time::Duration;

use alacritty_terminal::vte::ansi::{Attr, Color, Handler, NamedColor, Processor, Timeout};

use super::emulator::Emulator;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;
/// A longer sequence is skipped.
const MAX_SEQUENCE: usize = 4096;
const VERSION: &str = concat!("\x1bP>|supervise ", env!("CARGO_PKG_VERSION"), "\x1b\\");

#[derive(Default)]
pub struct Decoder {
    state: State,
    /// The character or sequence under way.
    partial: Vec<u8>,
    last_printed: Option<char>,
    parser: Processor<NoBuffering>,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum State {
    #[default]
    Text,
    Character,
    Escape,
    Control,
    Command,
    /// A device control string or its like, none of which we act on.
    Ignored,
}

impl Decoder {
    /// Stops where a synchronized update begins, and then returns how many bytes it took.
    pub fn advance(&mut self, emulator: &mut Emulator, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() {
            if self.state == State::Text {
                at += self.text(emulator, &bytes[at..]);
                continue;
            }
            at += usize::from(self.step(emulator, bytes[at]));
            if std::mem::take(&mut emulator.frame_began) {
                return Some(at);
            }
        }
        None
    }

    fn text(&mut self, emulator: &mut Emulator, bytes: &[u8]) -> usize {
        match bytes[0] {
            b' '..=b'~' => {
                let length =
                    bytes.iter().position(|byte| !matches!(byte, b' '..=b'~')).unwrap_or(bytes.len());
                emulator.print_ascii(&bytes[..length]);
                self.last_printed = Some(bytes[length - 1].into());
                return length;
            }
            ESCAPE => match common_style(emulator, bytes) {
                Some(length) => return length,
                None => self.begin(State::Escape, ESCAPE),
            },
            lead @ 0xc2..=0xf4 => match bytes.get(..character_length(lead)).and_then(character) {
                Some(c) => {
                    self.print(emulator, c);
                    return c.len_utf8();
                }
                None => self.begin(State::Character, lead),
            },
            0x80.. => self.print(emulator, char::REPLACEMENT_CHARACTER),
            control => execute(emulator, control),
        }
        1
    }

    /// Whether `byte` was taken. If not, it ended what was under way and is to be read again.
    fn step(&mut self, emulator: &mut Emulator, byte: u8) -> bool {
        match (self.state, byte) {
            (State::Character, 0x80..=0xbf) => {
                self.partial.push(byte);
                if self.partial.len() == character_length(self.partial[0]) {
                    self.state = State::Text;
                    self.print(emulator, character(&self.partial).unwrap_or(char::REPLACEMENT_CHARACTER));
                }
            }
            (State::Character | State::Text, _) => {
                self.state = State::Text;
                self.print(emulator, char::REPLACEMENT_CHARACTER);
                return false;
            }
            (State::Command, BELL) => self.finish(emulator, &[BELL]),
            (State::Command, ESCAPE) => {
                self.finish(emulator, b"\x1b\\");
                return false;
            }
            (_, ESCAPE) => self.begin(State::Escape, ESCAPE),
            (_, 0x18 | 0x1a) => self.state = State::Text,
            (State::Ignored, _) | (State::Command, ..b' ') => {}
            (State::Command, _) => self.collect(byte),
            (_, ..b' ') => execute(emulator, byte),
            (_, 0x7f..) => {}
            (State::Escape, b'[' | b']' | b'P' | b'X' | b'^' | b'_') if self.partial.len() == 1 => {
                self.collect(byte);
                self.state = match byte {
                    b'[' => State::Control,
                    b']' => State::Command,
                    _ => State::Ignored,
                };
            }
            (State::Escape, b'0'..) | (State::Control, b'@'..) => self.finish(emulator, &[byte]),
            (State::Escape | State::Control, _) => self.collect(byte),
        }
        true
    }

    fn begin(&mut self, state: State, byte: u8) {
        self.state = state;
        self.partial.clear();
        self.partial.push(byte);
    }

    fn collect(&mut self, byte: u8) {
        if self.partial.len() < MAX_SEQUENCE {
            self.partial.push(byte);
        }
    }

    fn finish(&mut self, emulator: &mut Emulator, end: &[u8]) {
        self.state = State::Text;
        if self.partial.len() == MAX_SEQUENCE {
            return;
        }
        self.partial.extend_from_slice(end);
        match &self.partial[1..] {
            b"[>q" | b"[>0q" => emulator.replies.push(VERSION),
            b"[?6n" => {
                let cursor = emulator.cursor();
                emulator.replies.push(&format!("\x1b[?{};{}R", cursor.row + 1, cursor.col + 1));
            }
            [b'[', count @ .., b'b'] => {
                // Programs repeat within a row; more would only let a few bytes cost a lot.
                let count = number(count).0.clamp(1, emulator.size().cols.into());
                if let Some(c) = self.last_printed {
                    (0..count).for_each(|_| emulator.input(c));
                }
            }
            _ => self.parser.advance(emulator, &self.partial),
        }
    }

    fn print(&mut self, emulator: &mut Emulator, c: char) {
        emulator.input(c);
        self.last_printed = Some(c);
    }
}

fn execute(emulator: &mut Emulator, control: u8) {
    use alacritty_terminal::vte::ansi::CharsetIndex::{G0, G1};
    match control {
        b'\r' => emulator.carriage_return(),
        b'\n' | 0x0b | 0x0c => emulator.linefeed(),
        b'\t' => emulator.put_tab(1),
        0x08 => emulator.backspace(),
        0x0e => emulator.set_active_charset(G1),
        0x0f => emulator.set_active_charset(G0),
        _ => {}
    }
}

fn character_length(lead: u8) -> usize {
    lead.leading_ones() as usize
}

fn character(bytes: &[u8]) -> Option<char> {
    str::from_utf8(bytes).ok()?.chars().next()
}

/// The number that `bytes` start with, and how many digits it has.
fn number(bytes: &[u8]) -> (u32, usize) {
    let digits = bytes.iter().take(8).take_while(|byte| byte.is_ascii_digit());
    digits.fold((0, 0), |(value, length), digit| (value * 10 + u32::from(digit - b'0'), length + 1))
}

/// Applies a whole sequence of the commonest text attributes, and returns its length. Giving up half
/// way is harmless: the parser then sets the same attributes again.
fn common_style(emulator: &mut Emulator, bytes: &[u8]) -> Option<usize> {
    use NamedColor::{Background, Black, Blue, Cyan, Foreground, Green, Magenta, Red, White, Yellow};
    const BASIC: [NamedColor; 8] = [Black, Red, Green, Yellow, Blue, Magenta, Cyan, White];

    let mut rest = bytes.strip_prefix(b"\x1b[")?;
    let mut values = [0; 12];
    let mut count = 0;
    loop {
        let (value, length) = number(rest);
        *values.get_mut(count)? = u8::try_from(value).ok()?;
        count += 1;
        let end = *rest.get(length)?;
        rest = &rest[length + 1..];
        match end {
            b'm' => break,
            b';' => {}
            _ => return None,
        }
    }
    let mut values = &values[..count];
    while !values.is_empty() {
        let (attribute, used) = match *values {
            [0, ..] => (Attr::Reset, 1),
            [1, ..] => (Attr::Bold, 1),
            [n @ 30..=37, ..] => (Attr::Foreground(Color::Named(BASIC[usize::from(n - 30)])), 1),
            [38, 5, index, ..] => (Attr::Foreground(Color::Indexed(index)), 3),
            [48, 5, index, ..] => (Attr::Background(Color::Indexed(index)), 3),
            [39, ..] => (Attr::Foreground(Color::Named(Foreground)), 1),
            [49, ..] => (Attr::Background(Color::Named(Background)), 1),
            _ => return None,
        };
        emulator.terminal_attribute(attribute);
        values = &values[used..];
    }
    Some(bytes.len() - rest.len())
}

/// Turns off the parser's own handling of synchronized updates, which `Screen` does.
#[derive(Default)]
struct NoBuffering;

impl Timeout for NoBuffering {
    fn set_timeout(&mut self, _: Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}
