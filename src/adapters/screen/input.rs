//! The bytes that xterm sends for a key, the mouse or a paste, in the modes the program has set.

use alacritty_terminal::term::TermMode;

use super::emulator::Emulator;
use crate::domain::{
    error::{Error, Result},
    keys::{Button, Code, Key, Modifiers},
    screen::Cursor,
};

const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &str = "\x1b[201~";
const LINES_PER_SCROLL: usize = 3;

pub fn text(emulator: &Emulator, text: &str) -> Result<Vec<u8>> {
    if text.contains(PASTE_END) {
        return Err(Error::usage(
            "the text holds ESC [201~, which ends a paste and would have the rest taken as keys",
            "take that sequence out",
        ));
    }
    // One line with its Enter is typing: pasted, it would not be submitted.
    let has_several_lines = text.trim_end_matches(['\r', '\n']).contains(['\r', '\n']);
    let is_paste = has_several_lines && emulator.has(TermMode::BRACKETED_PASTE);
    Ok(if is_paste { [PASTE_START, text, PASTE_END].concat().into() } else { text.into() })
}

pub fn key(emulator: &Emulator, &Key { code, modifiers }: &Key) -> Result<Vec<u8>> {
    let Modifiers { shift, alt, ctrl } = modifiers;
    let held = 1 + u8::from(shift) + 2 * u8::from(alt) + 4 * u8::from(ctrl);
    let lettered = |letter: char, is_application: bool| match (held, is_application) {
        (1, true) => format!("\x1bO{letter}"),
        (1, false) => format!("\x1b[{letter}"),
        _ => format!("\x1b[1;{held}{letter}"),
    };
    let arrow = |letter| lettered(letter, emulator.has(TermMode::APP_CURSOR));
    let numbered =
        |number: u8| if held == 1 { format!("\x1b[{number}~") } else { format!("\x1b[{number};{held}~") };
    let typed = |c: char| if alt { format!("\x1b{c}") } else { c.to_string() };
    // A plain terminal drops the modifiers that a key has no code for.
    let other = |c: char, plain: char| match emulator.reports_other_keys {
        true => format!("\x1b[27;{held};{}~", u32::from(c)),
        false => typed(plain),
    };
    let sequence = match code {
        Code::Character(c) if ctrl => match control(c) {
            Some(code) if !shift => typed(code),
            code => other(c, code.unwrap_or(c)),
        },
        Code::Character(c) => typed(c),
        Code::Enter if ctrl || shift => other('\r', '\r'),
        Code::Enter => typed('\r'),
        Code::Tab if ctrl => other('\t', '\t'),
        Code::Tab if shift => typed('\x1b') + "[Z",
        Code::Tab => typed('\t'),
        Code::Escape => typed('\x1b'),
        Code::Backspace => typed(if ctrl { '\x08' } else { '\x7f' }),
        Code::Up => arrow('A'),
        Code::Down => arrow('B'),
        Code::Right => arrow('C'),
        Code::Left => arrow('D'),
        Code::Home => arrow('H'),
        Code::End => arrow('F'),
        Code::Insert => numbered(2),
        Code::Delete => numbered(3),
        Code::PageUp => numbered(5),
        Code::PageDown => numbered(6),
        Code::Function(n @ 1..=4) => lettered(char::from(b'O' + n), true),
        Code::Function(n @ 5..=12) => numbered([15, 17, 18, 19, 20, 21, 23, 24][usize::from(n - 5)]),
        Code::Function(n @ 13..=24) => {
            let modifiers = Modifiers { shift: true, ..modifiers };
            return key(emulator, &Key { code: Code::Function(n - 12), modifiers });
        }
        Code::Function(n) => return Err(Error::usage(format!("unknown key `f{n}`"), "use f1 to f24")),
        Code::Keypad(c @ ..='9') if emulator.has(TermMode::APP_KEYPAD) => {
            format!("\x1bO{}", char::from(c as u8 + 0x40))
        }
        Code::Keypad(c) => typed(c),
        Code::Mouse(button, place) => {
            return mouse(emulator, button, place.unwrap_or(emulator.cursor()), (held - 1) * 4);
        }
    };
    Ok(sequence.into())
}

fn control(c: char) -> Option<char> {
    Some(match c {
        '@'..='_' | 'a'..='z' => char::from(c as u8 & 0x1f),
        ' ' | '2' => '\0',
        '3'..='7' => char::from(c as u8 - b'3' + 0x1b),
        '/' | '-' => '\x1f',
        '?' | '8' => '\x7f',
        _ => return None,
    })
}

fn mouse(emulator: &Emulator, button: Button, Cursor { row, col }: Cursor, held: u8) -> Result<Vec<u8>> {
    let size = emulator.size();
    if row >= size.rows || col >= size.cols {
        let message = format!("row {row}, column {col} is outside the {size} screen");
        return Err(Error::usage(message, "give ROW,COL, both counted from 0"));
    }
    let (number, arrow) = match button {
        Button::Left => (0, None),
        Button::Middle => (1, None),
        Button::Right => (2, None),
        Button::ScrollUp => (64, Some(Code::Up)),
        Button::ScrollDown => (65, Some(Code::Down)),
    };
    if !emulator.has(TermMode::MOUSE_MODE) {
        let deaf = |hint| Err(Error::refused("the program is not listening to the mouse", hint));
        return match arrow {
            Some(code)
                if emulator.term.mode().contains(TermMode::ALT_SCREEN | TermMode::ALTERNATE_SCROLL) =>
            {
                Ok(key(emulator, &Key { code, modifiers: Modifiers::default() })?.repeat(LINES_PER_SCROLL))
            }
            Some(_) => deaf("read the terminal's history to see earlier lines, or use keys"),
            None => deaf("use keys instead"),
        };
    }
    let (x, y, is_click) = (u32::from(col) + 1, u32::from(row) + 1, arrow.is_none());
    if emulator.has(TermMode::SGR_MOUSE) {
        let report = |end: char| format!("\x1b[<{};{x};{y}{end}", number + held);
        return Ok(if is_click { report('M') + &report('m') } else { report('M') }.into());
    }
    let mut place = Vec::new();
    for value in [x + 32, y + 32] {
        match (char::from_u32(value), u8::try_from(value)) {
            (Some(c), _) if emulator.has(TermMode::UTF8_MOUSE) => place.extend(c.to_string().bytes()),
            (_, Ok(byte)) => place.push(byte),
            _ => {
                let message = "the program's mouse mode reaches no further than row and column 222";
                return Err(Error::refused(message, "make the terminal smaller, or use keys"));
            }
        }
    }
    let report = |number: u8| [b"\x1b[M", &[32 + number + held][..], &place].concat();
    Ok(if is_click { [report(number), report(3)].concat() } else { report(number) })
}
