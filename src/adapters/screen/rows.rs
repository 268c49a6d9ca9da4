//! The text of a row of cells, and which of it is older than the last input.

use std::ops::Range;

use alacritty_terminal::{
    Grid,
    grid::Dimensions,
    index::{Column, Line},
    term::cell::{Cell, Flags},
};

/// The one bit that alacritty leaves unused. Writing to a cell replaces its flags, and so clears it.
const OLD: Flags = Flags::from_bits_retain(1 << 15);
const _: () = assert!(!Flags::all().intersects(OLD));

const SPACER: Flags = Flags::WIDE_CHAR_SPACER.union(Flags::LEADING_WIDE_CHAR_SPACER);

pub fn age(grid: &mut Grid<Cell>) {
    for line in (0..grid.screen_lines() as i32).map(Line) {
        let end = Column(width(&grid[line][..]));
        grid[line][..end].iter_mut().for_each(|cell| cell.flags.insert(OLD));
    }
}

/// Whether the line goes on in the next row.
pub fn wraps(cells: &[Cell]) -> bool {
    cells.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE))
}

/// How many cells there are up to the last with any text.
pub fn width(cells: &[Cell]) -> usize {
    cells.iter().rposition(|cell| cell.c != ' ' || cell.extra.is_some()).map_or(0, |last| last + 1)
}

/// The cells that belong to the line: blanks at the end count only if it goes on.
pub fn content(cells: &[Cell]) -> &[Cell] {
    if wraps(cells) { cells } else { &cells[..width(cells)] }
}

/// Appends the cells' text as UTF-8, and tells `on_old` which bytes of `text` are old.
pub fn write(cells: &[Cell], text: &mut Vec<u8>, mut on_old: impl FnMut(Range<usize>)) {
    let start = text.len();
    let (mut characters, mut flags, mut has_marks) = (0, Flags::empty(), false);
    text.extend(cells.iter().map(|cell| {
        characters |= u32::from(cell.c);
        flags |= cell.flags;
        has_marks |= cell.extra.is_some();
        cell.c as u8
    }));
    if characters < 0x80 && !has_marks && !flags.intersects(SPACER | Flags::HIDDEN) {
        if flags.contains(OLD) {
            let mut at = start;
            for run in cells.chunk_by(|a, b| a.flags.contains(OLD) == b.flags.contains(OLD)) {
                if run[0].flags.contains(OLD) {
                    on_old(at..at + run.len());
                }
                at += run.len();
            }
        }
        return;
    }
    text.truncate(start);
    for cell in cells.iter().filter(|cell| !cell.flags.intersects(SPACER)) {
        let start = text.len();
        let mut push = |c: char| text.extend(c.encode_utf8(&mut [0; 4]).bytes());
        push(shown(cell));
        if !cell.flags.contains(Flags::HIDDEN) {
            cell.zerowidth().unwrap_or_default().iter().copied().for_each(push);
        }
        if cell.flags.contains(OLD) {
            on_old(start..text.len());
        }
    }
}

pub fn shown(cell: &Cell) -> char {
    if cell.flags.contains(Flags::HIDDEN) { ' ' } else { cell.c }
}

pub fn string(text: Vec<u8>) -> String {
    String::from_utf8(text).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
