mod drawing;
mod history;
mod input;
mod waits;

use std::ops::{Deref, DerefMut};

use tempfile::TempDir;

use super::*;

/// A screen with a directory of its own.
struct Fixture {
    screen: Screen,
    directory: TempDir,
}

impl Fixture {
    fn new(cols: u16, rows: u16) -> Self {
        Self::keeping(cols, rows, 64 << 20)
    }

    fn keeping(cols: u16, rows: u16, history_bytes: u64) -> Self {
        let directory = TempDir::new().unwrap();
        Self { screen: Screen::new(Size { cols, rows }, directory.path().into(), history_bytes), directory }
    }

    fn showing(output: &str) -> Self {
        let mut screen = Self::new(40, 6);
        screen.print(output);
        screen
    }

    /// Adds a carriage return to each newline, as a terminal's driver does.
    fn print(&mut self, output: &str) -> &mut Self {
        self.feed(output.replace('\n', "\r\n").as_bytes());
        self
    }

    fn print_lines(&mut self, count: usize) -> &mut Self {
        self.print(&(0..count).map(|n| format!("line {n} of the output\n")).collect::<String>())
    }

    fn text(&self) -> String {
        self.view().screen
    }

    fn everything(&mut self) -> String {
        self.archive().page(0, usize::MAX).unwrap().text
    }
}

impl Deref for Fixture {
    type Target = Screen;

    fn deref(&self) -> &Screen {
        &self.screen
    }
}

impl DerefMut for Fixture {
    fn deref_mut(&mut self) -> &mut Screen {
        &mut self.screen
    }
}

#[test]
fn a_screen_and_its_snapshots_can_move_between_threads() {
    fn is_send<T: Send>() {}
    is_send::<(Screen, Finder, Archive, Picture)>();
}
