//! The screen as a PNG.

mod glyphs;

use std::io::Write;

use alacritty_terminal::{
    term::{
        TermMode,
        cell::{Cell, Flags},
        color::Colors,
    },
    vte::ansi::Rgb,
};

use super::{emulator::Emulator, palette, rows};
use crate::domain::{
    error::{Error, Result},
    screen::{Cursor, Size, Span},
    text,
};
use glyphs::Glyphs;

/// In pixels. A cell is twice as high.
pub const CELL_WIDTH: usize = 9;
/// Narrower text cannot be read.
const MIN_CELL_WIDTH: usize = 5;
const MAX_SIDE: usize = 2560;
const MAX_COLS: usize = MAX_SIDE / MIN_CELL_WIDTH;
const MAX_ROWS: usize = MAX_COLS / 2;

pub struct Picture {
    size: Size,
    /// Empty if the screen is too large to draw.
    cells: Vec<Cell>,
    cursor: Option<Cursor>,
    colours: Box<Colors>,
}

impl Picture {
    pub(super) fn of(emulator: &Emulator) -> Self {
        let size = emulator.size();
        let fits = usize::from(size.cols) <= MAX_COLS && usize::from(size.rows) <= MAX_ROWS;
        Self {
            size,
            cells: if fits { emulator.rows().flatten().cloned().collect() } else { Vec::new() },
            cursor: emulator.has(TermMode::SHOW_CURSOR).then(|| emulator.cursor()),
            colours: Box::new(*emulator.term.colors()),
        }
    }

    /// The rows, for a page. A screen that is too large for a picture has none.
    pub fn spans(&self) -> Vec<Vec<Span>> {
        let styles =
            [(Flags::BOLD, "bold"), (Flags::ITALIC, "italic"), (Flags::ALL_UNDERLINES, "underlined")];
        let row = |(row, cells): (u16, &[Cell])| {
            let look = |col: usize| {
                let has_cursor =
                    self.cursor.is_some_and(|cursor| (cursor.row, usize::from(cursor.col)) == (row, col));
                (
                    self.colours(&cells[col], has_cursor),
                    styles.map(|(flags, _)| cells[col].flags.intersects(flags)),
                )
            };
            let span = |run: &[usize]| {
                let (((ink, paper), has), mut text) = (look(run[0]), Vec::new());
                rows::write(&cells[run[0]..][..run.len()], &mut text, |_| {});
                let styles = styles
                    .iter()
                    .zip(has)
                    .filter(|(_, has)| *has)
                    .map(|((_, name), _)| (*name).into())
                    .collect();
                Span {
                    text: text::inert(&rows::string(text)).into(),
                    ink: ink.to_string(),
                    paper: paper.to_string(),
                    styles,
                }
            };
            Vec::from_iter(0..cells.len()).chunk_by(|&one, &next| look(one) == look(next)).map(span).collect()
        };
        (0..).zip(self.cells.chunks(self.size.cols.into())).map(row).collect()
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        if self.cells.is_empty() {
            return Err(Error::refused(
                format!("a {} screen is too large for a picture", self.size),
                format!("resize it to {MAX_COLS}x{MAX_ROWS} or less, or read it as text"),
            ));
        }
        self.encode().map_err(|error| {
            Error::refused(format!("cannot draw the screen: {error}"), "read it as text instead")
        })
    }

    /// A row at a time, so that the whole image is never in memory.
    fn encode(&self) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let (cols, rows) = (usize::from(self.size.cols), usize::from(self.size.rows));
        let width = CELL_WIDTH.min(MAX_SIDE / cols.max(rows * 2));
        let mut glyphs = Glyphs::new(width)?;
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, (cols * width) as u32, (rows * width * 2) as u32);
        encoder.set_color(png::ColorType::Rgb);
        // Repeated letters compress best as they are.
        encoder.set_filter(png::Filter::NoFilter);
        let mut writer = encoder.write_header()?;
        let mut stream = writer.stream_writer()?;
        let mut strip = vec![[0; 3]; cols * width * width * 2];
        for (row, cells) in self.cells.chunks(cols).enumerate() {
            let mut col = 0;
            while let Some(cell) = cells.get(col) {
                let span = if cell.flags.contains(Flags::WIDE_CHAR) && col + 1 < cols { 2 } else { 1 };
                let has_cursor = self.cursor.is_some_and(|cursor| {
                    usize::from(cursor.row) == row && (col..col + span).contains(&usize::from(cursor.col))
                });
                let (ink, paper) = self.colours(cell, has_cursor);
                let coverage = glyphs.coverage(rows::shown(cell), cell.zerowidth(), cell.flags, span);
                for (pixels, amounts) in strip.chunks_mut(cols * width).zip(coverage.chunks(span * width)) {
                    for (pixel, &amount) in pixels[col * width..].iter_mut().zip(amounts) {
                        let Rgb { r, g, b } = blend(paper, ink, amount);
                        *pixel = [r, g, b];
                    }
                }
                col += span;
            }
            stream.write_all(strip.as_flattened())?;
        }
        stream.finish()?;
        writer.finish()?;
        Ok(png)
    }

    fn colours(&self, cell: &Cell, has_cursor: bool) -> (Rgb, Rgb) {
        let [ink, paper] = [cell.fg, cell.bg].map(|colour| palette::resolve(&self.colours, colour));
        let ink = if cell.flags.contains(Flags::DIM) { blend(paper, ink, 160) } else { ink };
        if cell.flags.contains(Flags::INVERSE) == has_cursor { (ink, paper) } else { (paper, ink) }
    }
}

fn blend(paper: Rgb, ink: Rgb, amount: u8) -> Rgb {
    let amount = u16::from(amount);
    let mix =
        |paper: u8, ink: u8| ((u16::from(paper) * (255 - amount) + u16::from(ink) * amount) / 255) as u8;
    Rgb { r: mix(paper.r, ink.r), g: mix(paper.g, ink.g), b: mix(paper.b, ink.b) }
}
