//! Alacritty's terminal with no scrollback of its own: a row's text is taken just before it goes.

mod handler;
mod replies;

use std::{mem, ops::Range};

use alacritty_terminal::{
    Grid, Term,
    grid::Dimensions,
    index::{Column, Line},
    term::{
        Config, Osc52, TermMode,
        cell::{Cell, Flags},
    },
    vte::ansi::{CharsetIndex, Handler, StandardCharset},
};

use super::{echo::Echoes, history::History, passage::Passage, recent::Recent, rows};
use crate::domain::screen::{Cursor, Size};
use replies::Replies;

pub struct Emulator {
    pub term: Term<Replies>,
    pub replies: Replies,
    pub history: History,
    pub recent: Recent,
    pub frame_began: bool,
    /// The program asked to be told of keys such as shift+enter, which have no code otherwise.
    pub reports_other_keys: bool,
    // `Term` keeps these two to itself.
    scroll_region: Range<usize>,
    charset: CharsetIndex,
}

impl Emulator {
    pub fn new(size: Size, history: History) -> Self {
        let replies = Replies::default();
        let config = Config { scrolling_history: 0, osc52: Osc52::Disabled, ..Config::default() };
        let mut emulator = Self {
            term: Term::new(config, &size, replies.clone()),
            replies,
            history,
            recent: Recent::default(),
            frame_began: false,
            reports_other_keys: false,
            scroll_region: 0..size.screen_lines(),
            charset: CharsetIndex::G0,
        };
        // Most programs never use the alternate screen, which is half of a terminal's memory.
        emulator.fit_hidden_grid(Size { cols: 2, rows: 1 });
        emulator
    }

    /// If it has another size, it loses its contents.
    fn fit_hidden_grid(&mut self, size: Size) {
        self.with_hidden_grid(|_, grid| {
            if (grid.screen_lines(), grid.columns()) != (size.screen_lines(), size.columns()) {
                *grid = Grid::new(size.screen_lines(), size.columns(), 0);
            }
        });
    }

    pub fn size(&self) -> Size {
        Size { cols: self.term.columns() as u16, rows: self.term.screen_lines() as u16 }
    }

    pub fn cursor(&self) -> Cursor {
        let point = self.term.grid().cursor.point;
        Cursor { row: point.line.0 as u16, col: point.column.0 as u16 }
    }

    pub fn has(&self, mode: TermMode) -> bool {
        self.term.mode().intersects(mode)
    }

    pub fn row(&self, row: usize) -> &[Cell] {
        &self.term.grid()[Line(row as i32)][..]
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &[Cell]> + ExactSizeIterator {
        (0..self.term.screen_lines()).map(|row| self.row(row))
    }

    /// How many rows there are down to the last with any text.
    pub fn used_rows(&self) -> usize {
        self.rows().rposition(|cells| rows::width(cells) > 0).map_or(0, |last| last + 1)
    }

    /// The cells to the left of the cursor.
    pub fn before_cursor(&self) -> &[Cell] {
        let cursor = &self.term.grid().cursor;
        &self.row(cursor.point.line.0 as usize)
            [..cursor.point.column.0 + usize::from(cursor.input_needs_wrap)]
    }

    pub fn prompt(&self) -> Vec<u8> {
        let mut text = Vec::new();
        rows::write(self.before_cursor(), &mut text, |_| {});
        text
    }

    /// Marks everything on both screens as old.
    pub fn age(&mut self, echoes: Echoes) {
        rows::age(self.term.grid_mut());
        if self.has(TermMode::ALT_SCREEN) {
            self.with_hidden_grid(|_, grid| rows::age(grid));
        }
        self.recent = self.recent.next(self.history.end(), echoes);
    }

    /// The same as `input` for each byte, a row at a time.
    pub fn print_ascii(&mut self, mut text: &[u8]) {
        let is_plain = self.term.grid().cursor.charsets[self.charset] == StandardCharset::Ascii
            && *self.term.mode() & (TermMode::INSERT | TermMode::LINE_WRAP) == TermMode::LINE_WRAP;
        while let [first, rest @ ..] = text {
            let written = if is_plain { self.fill_row(text) } else { 0 };
            if written == 0 {
                self.input(char::from(*first));
                text = rest;
            } else {
                text = &text[written..];
            }
        }
    }

    /// Stops short of anything that needs care: a wrap, or half of a wide character.
    fn fill_row(&mut self, text: &[u8]) -> usize {
        let grid = self.term.grid_mut();
        if grid.cursor.input_needs_wrap {
            return 0;
        }
        let (point, columns) = (grid.cursor.point, grid.columns());
        let Cell { fg, bg, flags, .. } = grid.cursor.template;
        let end = Column(columns.min(point.column.0 + text.len()));
        let mut written = 0;
        for (cell, &byte) in grid[point.line][point.column..end].iter_mut().zip(text) {
            if cell.flags.intersects(Flags::WIDE_CHAR | Flags::WIDE_CHAR_SPACER) || cell.extra.is_some() {
                break;
            }
            (cell.c, cell.fg, cell.bg, cell.flags) = (byte.into(), fg, bg, flags);
            written += 1;
        }
        grid.cursor.input_needs_wrap = point.column.0 + written == columns;
        grid.cursor.point.column = Column((point.column.0 + written).min(columns - 1));
        written
    }

    fn wrap(&mut self) {
        self.term.grid_mut().cursor_cell().flags.insert(Flags::WRAPLINE);
        self.linefeed();
        self.term.carriage_return();
    }

    /// Saves the text of rows that are about to scroll away or be cleared.
    fn retire(&mut self, leaving: Range<usize>) {
        let is_history = leaving.start == 0 && !self.has(TermMode::ALT_SCREEN);
        for row in leaving {
            let cells = &self.term.grid()[Line(row as i32)][..];
            if is_history {
                self.history.push(cells, &mut self.recent.old);
            } else {
                self.recent.keep_row(cells);
            }
        }
    }

    /// Lets a wait still see a screenful that is about to vanish without entering history.
    fn keep_frame(&mut self) {
        let mut frame = Passage::default();
        self.rows().take(self.used_rows()).for_each(|cells| frame.push_row(cells));
        self.recent.keep_frame(frame);
    }

    pub fn resize(&mut self, size: Size) {
        if (size.columns(), size.screen_lines()) == (self.term.columns(), self.term.screen_lines()) {
            return;
        }
        // Rewrapping takes memory by the square of the pieces a row is cut into, so narrow by halves.
        while self.term.columns() / 2 > size.columns() {
            self.resize_once(Size { cols: self.size().cols / 2, ..self.size() });
        }
        self.resize_once(size);
        self.scroll_region = 0..size.screen_lines();
    }

    fn resize_once(&mut self, size: Size) {
        // For this moment there is scrollback, to catch the rows that no longer fit.
        self.with_main_grid(|_, grid| grid.update_history(u16::MAX.into()));
        self.term.resize(size);
        self.with_main_grid(|this, grid| {
            for line in grid.topmost_line().0..0 {
                this.history.push(&grid[Line(line)][..], &mut this.recent.old);
            }
            grid.update_history(0);
        });
        // A grid that grows sets a thousand spare rows aside.
        self.term.grid_mut().truncate();
        self.with_hidden_grid(|_, grid| grid.truncate());
    }

    fn with_main_grid(&mut self, change: impl FnOnce(&mut Self, &mut Grid<Cell>)) {
        if self.has(TermMode::ALT_SCREEN) { self.with_hidden_grid(change) } else { self.with_grid(change) }
    }

    fn with_grid(&mut self, change: impl FnOnce(&mut Self, &mut Grid<Cell>)) {
        let mut grid = mem::replace(self.term.grid_mut(), Grid::new(1, 1, 0));
        change(self, &mut grid);
        *self.term.grid_mut() = grid;
    }

    /// Swapping is the only way to the other grid, and it wipes the alternate one, so that is set aside.
    fn with_hidden_grid(&mut self, change: impl FnOnce(&mut Self, &mut Grid<Cell>)) {
        self.with_grid(|this, _| {
            this.term.swap_alt();
            this.with_grid(change);
            this.term.swap_alt();
        });
    }
}

/// A wide character needs two columns.
impl Dimensions for Size {
    fn total_lines(&self) -> usize {
        self.screen_lines()
    }

    fn screen_lines(&self) -> usize {
        self.rows.max(1).into()
    }

    fn columns(&self) -> usize {
        self.cols.max(2).into()
    }
}
