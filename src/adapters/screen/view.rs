//! The screen as text, and what stands out on it.

use alacritty_terminal::{
    term::cell::{Cell, Flags},
    vte::ansi::Color,
};

use super::{emulator::Emulator, rows};
use crate::domain::{
    screen::{Highlight, View},
    text,
};

const MAX_HIGHLIGHTS: usize = 20;
const MAX_HIGHLIGHT_BYTES: usize = 200;
/// A screen with more backgrounds than this is a picture, and the others are not looked at.
const MAX_BACKGROUNDS: usize = 32;

pub fn of(emulator: &Emulator) -> View {
    let mut screen = Vec::new();
    for cells in emulator.rows() {
        let start = screen.len();
        rows::write(&cells[..rows::width(cells)], &mut screen, |_| {});
        screen.truncate(start + screen[start..].trim_ascii_end().len());
        screen.push(b'\n');
    }
    screen.truncate(screen.trim_ascii_end().len());
    View {
        screen: rows::string(screen),
        cursor: emulator.cursor(),
        highlighted: highlights(emulator),
        scrolled: emulator.history.end().line,
    }
}

fn highlights(emulator: &Emulator) -> Vec<Highlight> {
    let mut areas: Vec<(Color, usize)> = Vec::new();
    for run in emulator.rows().flat_map(runs) {
        let colour = background(&run[0]);
        match areas.iter().position(|area| area.0 == colour) {
            Some(index) => areas[index].1 += run.len(),
            None if areas.len() < MAX_BACKGROUNDS => areas.push((colour, run.len())),
            None => {}
        }
    }
    // The commonest background does not stand out, and nor does that of a dialog or a panel.
    let (cols, height) = (usize::from(emulator.size().cols), usize::from(emulator.size().rows));
    let commonest = areas.iter().map(|area| area.1).max().unwrap_or(0);
    let panel = (cols * height / 5).max(cols * 4);
    areas.retain(|area| area.1 < commonest.min(panel));
    if areas.is_empty() {
        return Vec::new();
    }

    let mut found = Vec::new();
    for (row, cells) in emulator.rows().enumerate() {
        for run in runs(cells).filter(|run| rows::width(run) > 0) {
            if let Some(&(_, area)) = areas.iter().find(|area| area.0 == background(&run[0])) {
                found.push((area, found.len(), row, run));
            }
        }
    }
    // If there are too many, the selection is likeliest to be in the rarest colour.
    found.sort_by_key(|&(area, ..)| area);
    found.truncate(MAX_HIGHLIGHTS);
    found.sort_by_key(|&(_, order, ..)| order);
    let highlights = found.into_iter().map(|(_, _, row, run)| {
        let mut text = Vec::new();
        rows::write(run, &mut text, |_| {});
        Highlight { row: row as u16, text: text::clip(rows::string(text).trim(), MAX_HIGHLIGHT_BYTES).into() }
    });
    highlights.filter(|highlight| !highlight.text.is_empty()).collect()
}

fn runs(cells: &[Cell]) -> impl Iterator<Item = &[Cell]> {
    cells.chunk_by(|a, b| background(a) == background(b))
}

fn background(cell: &Cell) -> Color {
    if cell.flags.contains(Flags::INVERSE) { cell.fg } else { cell.bg }
}
