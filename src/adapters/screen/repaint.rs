//! Draws the screen in a person's terminal. None of the program's own sequences get there.

use std::fmt::Write;

use alacritty_terminal::{
    term::{
        TermMode,
        cell::{Cell, Flags},
    },
    vte::ansi::{Color, Rgb},
};

use super::{emulator::Emulator, rows};
use crate::domain::screen::Size;

/// Undoes every mode that a repaint sets.
pub const RESTORE: &str =
    "\x1b[0m\x1b[?1l\x1b>\x1b[?2004l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1005l\x1b[?1006l\x1b[?7h\x1b[?25h";

const MODES: [(TermMode, u16); 7] = [
    (TermMode::APP_CURSOR, 1),
    (TermMode::BRACKETED_PASTE, 2004),
    (TermMode::MOUSE_REPORT_CLICK, 1000),
    (TermMode::MOUSE_DRAG, 1002),
    (TermMode::MOUSE_MOTION, 1003),
    (TermMode::UTF8_MOUSE, 1005),
    (TermMode::SGR_MOUSE, 1006),
];

const STYLES: [(Flags, u8); 6] = [
    (Flags::BOLD, 1),
    (Flags::DIM, 2),
    (Flags::ITALIC, 3),
    (Flags::ALL_UNDERLINES, 4),
    (Flags::INVERSE, 7),
    (Flags::STRIKEOUT, 9),
];

pub fn of(emulator: &Emulator, within: Size) -> String {
    let cursor = emulator.cursor();
    // A terminal that is too short shows the rows down to the cursor's.
    let top = (cursor.row + 1).saturating_sub(within.rows.max(1));
    let mut out = String::from("\x1b[?2026h\x1b[?25l\x1b[?7l\x1b[0m");
    let mut shown = emulator.rows().skip(top.into());
    for row in 1..=within.rows {
        let _ = write!(out, "\x1b[{row}H\x1b[K");
        if let Some(cells) = shown.next() {
            paint(&cells[..cells.len().min(within.cols.into())], &mut out);
        }
    }
    let mut modes = *emulator.term.mode();
    if top > 0 {
        // Clicks would land on the wrong rows.
        modes.remove(TermMode::MOUSE_MODE);
    }
    // Turning off any mouse mode turns off all, so those go first.
    for (is_on, end) in [(false, 'l'), (true, 'h')] {
        for (_, number) in MODES.iter().filter(|(mode, _)| modes.contains(*mode) == is_on) {
            let _ = write!(out, "\x1b[?{number}{end}");
        }
    }
    out.push_str(if modes.contains(TermMode::APP_KEYPAD) { "\x1b=" } else { "\x1b>" });
    let _ = write!(out, "\x1b[?7h\x1b[{};{}H", cursor.row - top + 1, cursor.col + 1);
    if modes.contains(TermMode::SHOW_CURSOR) && cursor.col < within.cols {
        out.push_str("\x1b[?25h");
    }
    out + "\x1b[?2026l"
}

fn paint(cells: &[Cell], out: &mut String) {
    let style = |cell: &Cell| (cell.fg, cell.bg, STYLES.map(|(flags, _)| cell.flags.intersects(flags)));
    let plain = style(&Cell::default());
    let cells = match cells {
        [whole @ .., cut] if cut.flags.contains(Flags::WIDE_CHAR) => whole,
        _ => cells,
    };
    let styled = cells.iter().rposition(|cell| style(cell) != plain).map_or(0, |last| last + 1);
    for run in cells[..rows::width(cells).max(styled)].chunk_by(|a, b| style(a) == style(b)) {
        let mut text = Vec::new();
        rows::write(run, &mut text, |_| {});
        let (text, cell) = (rows::string(text), &run[0]);
        if style(cell) == plain {
            out.push_str(&text);
            continue;
        }
        let _ = write!(out, "\x1b[{};{}", colour(cell.fg, 30), colour(cell.bg, 40));
        for (_, number) in STYLES.iter().filter(|(flags, _)| cell.flags.intersects(*flags)) {
            let _ = write!(out, ";{number}");
        }
        let _ = write!(out, "m{text}\x1b[0m");
    }
}

/// `base` is 30 for a foreground and 40 for a background.
fn colour(colour: Color, base: usize) -> String {
    match colour {
        Color::Spec(Rgb { r, g, b }) => format!("{};2;{r};{g};{b}", base + 8),
        Color::Indexed(index) => format!("{};5;{index}", base + 8),
        Color::Named(name) => match name as usize {
            index @ 0..8 => base + index,
            index @ 8..16 => base + 52 + index,
            _ => base + 9,
        }
        .to_string(),
    }
}
