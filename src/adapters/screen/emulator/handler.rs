//! What each control function does. Those not named here (titles, links, the clipboard) do nothing.

use alacritty_terminal::{
    grid::Dimensions,
    index::Line,
    term::{TermMode, cell::Flags},
    vte::ansi::{
        Attr, CharsetIndex, ClearMode, Handler, LineClearMode, Mode, ModifyOtherKeys, NamedPrivateMode,
        PrivateMode, Rgb, StandardCharset, TabulationClearMode,
    },
};
use unicode_width::UnicodeWidthChar;

use super::Emulator;
use crate::{
    adapters::screen::{palette, picture::CELL_WIDTH},
    domain::screen::Cursor,
};

/// Enough for any script, and for the tags of a flag.
const MAX_COMBINING: usize = 8;
const ALTERNATE_SCREEN: PrivateMode = PrivateMode::Named(NamedPrivateMode::SwapScreenAndSetRestoreCursor);

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        $(fn $name(&mut self, $($argument: $type),*) {
            self.term.$name($($argument),*);
        })*
    };
}

impl Handler for Emulator {
    forward! {
        goto(line: i32, column: usize);
        goto_line(line: i32);
        goto_col(column: usize);
        move_up(count: usize);
        move_down(count: usize);
        move_forward(count: usize);
        move_backward(count: usize);
        move_down_and_cr(count: usize);
        move_up_and_cr(count: usize);
        move_forward_tabs(count: u16);
        backspace();
        carriage_return();
        reverse_index();
        save_cursor_position();
        restore_cursor_position();
        scroll_down(count: usize);
        insert_blank(count: usize);
        insert_blank_lines(count: usize);
        delete_lines(count: usize);
        erase_chars(count: usize);
        clear_line(mode: LineClearMode);
        set_horizontal_tabstop();
        clear_tabs(mode: TabulationClearMode);
        set_mode(mode: Mode);
        unset_mode(mode: Mode);
        report_mode(mode: Mode);
        report_private_mode(mode: PrivateMode);
        set_keypad_application_mode();
        unset_keypad_application_mode();
        configure_charset(index: CharsetIndex, charset: StandardCharset);
        set_color(index: usize, colour: Rgb);
        reset_color(index: usize);
        identify_terminal(intermediate: Option<char>);
        device_status(query: usize);
        text_area_size_chars();
    }

    /// Wraps before `Term` would, so that the scrolling goes through `linefeed`.
    fn input(&mut self, c: char) {
        let Some(width) = c.width() else { return };
        if width == 0 {
            let mut cells = self.before_cursor().iter().rev();
            let base = match cells.next() {
                Some(cell) if cell.flags.contains(Flags::WIDE_CHAR_SPACER) => cells.next(),
                cell => cell,
            };
            if base.is_none_or(|cell| cell.zerowidth().is_some_and(|marks| marks.len() >= MAX_COMBINING)) {
                return;
            }
        } else if self.has(TermMode::LINE_WRAP) {
            if self.term.grid().cursor.input_needs_wrap {
                self.wrap();
            } else if width > 1 && self.term.grid().cursor.point.column == self.term.last_column() {
                self.term.input(' ');
                self.term.grid_mut().cursor_cell().flags.insert(Flags::LEADING_WIDE_CHAR_SPACER);
                self.wrap();
            }
        }
        self.term.input(c);
    }

    fn put_tab(&mut self, count: u16) {
        if !self.term.grid().cursor.input_needs_wrap {
            self.term.move_forward_tabs(count);
        }
    }

    fn move_backward_tabs(&mut self, count: u16) {
        self.term.move_backward_tabs(count.min(self.size().cols));
    }

    /// Asked for more than is left, `Term` would erase to the left of the cursor too.
    fn delete_chars(&mut self, count: usize) {
        self.term.delete_chars(count.min((self.size().cols - self.cursor().col).into()));
    }

    fn linefeed(&mut self) {
        if usize::from(self.cursor().row) + 1 == self.scroll_region.end {
            self.scroll_up(1);
        } else {
            self.term.linefeed();
        }
    }

    fn scroll_up(&mut self, count: usize) {
        let top = self.scroll_region.start;
        self.retire(top..self.scroll_region.end.min(top + count));
        self.term.scroll_up(count);
    }

    fn set_scrolling_region(&mut self, top: usize, bottom: Option<usize>) {
        let bottom = bottom.unwrap_or(usize::MAX).min(self.term.screen_lines());
        if (1..bottom).contains(&top) {
            self.scroll_region = top - 1..bottom;
            self.term.set_scrolling_region(top, Some(bottom));
        }
    }

    fn clear_screen(&mut self, mode: ClearMode) {
        match mode {
            ClearMode::All => {
                self.save_screen();
                self.term.grid_mut().reset_region(..);
                return;
            }
            ClearMode::Below if self.cursor() == Cursor::default() => self.keep_frame(),
            // `Term` misses the first row when the cursor is on the second.
            ClearMode::Above if self.cursor().row == 1 => self.term.grid_mut().reset_region(..Line(1)),
            _ => {}
        }
        self.term.clear_screen(mode);
    }

    fn reset_state(&mut self) {
        self.unset_private_mode(ALTERNATE_SCREEN);
        self.save_screen();
        self.term.reset_state();
        self.scroll_region = 0..self.term.screen_lines();
        self.charset = CharsetIndex::G0;
        self.reports_other_keys = false;
    }

    fn terminal_attribute(&mut self, attribute: Attr) {
        // An underline's colour would cost an allocation that every cell then has to be checked for.
        if !matches!(attribute, Attr::UnderlineColor(_)) {
            self.term.terminal_attribute(attribute);
        }
    }

    fn set_private_mode(&mut self, mode: PrivateMode) {
        match mode.raw() {
            // Like xterm, we do not let a program switch to 132 columns.
            3 => {}
            47 | 1047 | 1049 => self.show_alternate(true),
            1048 => self.term.save_cursor_position(),
            2026 => self.frame_began = true,
            _ => self.term.set_private_mode(mode),
        }
    }

    fn unset_private_mode(&mut self, mode: PrivateMode) {
        match mode.raw() {
            3 => {}
            47 | 1047 | 1049 => self.show_alternate(false),
            1048 => self.term.restore_cursor_position(),
            _ => self.term.unset_private_mode(mode),
        }
    }

    fn set_active_charset(&mut self, index: CharsetIndex) {
        self.charset = index;
        self.term.set_active_charset(index);
    }

    fn set_modify_other_keys(&mut self, mode: ModifyOtherKeys) {
        self.reports_other_keys = mode != ModifyOtherKeys::Reset;
    }

    fn dynamic_color_sequence(&mut self, prefix: String, index: usize, terminator: &str) {
        let Rgb { r, g, b } = palette::entry(self.term.colors(), index);
        let colour = format!("rgb:{r:02x}{r:02x}/{g:02x}{g:02x}/{b:02x}{b:02x}");
        self.replies.push(&format!("\x1b]{prefix};{colour}{terminator}"));
    }

    fn text_area_size_pixels(&mut self) {
        let (height, width) = (self.term.screen_lines() * CELL_WIDTH * 2, self.term.columns() * CELL_WIDTH);
        self.replies.push(&format!("\x1b[4;{height};{width}t"));
    }
}

impl Emulator {
    fn save_screen(&mut self) {
        if self.has(TermMode::ALT_SCREEN) { self.keep_frame() } else { self.retire(0..self.used_rows()) }
    }

    fn show_alternate(&mut self, is_wanted: bool) {
        if self.has(TermMode::ALT_SCREEN) != is_wanted {
            self.keep_frame();
            if is_wanted {
                self.fit_hidden_grid(self.size());
            }
            self.term.swap_alt();
        }
    }
}
