//! A rough bound on the work of drawing bytes, known before they are drawn.

use crate::domain::screen::Size;

/// How many cells the clears, scrolls and screen switches in `bytes` may touch.
pub fn cells_touched(bytes: &[u8], size: Size) -> usize {
    let (row, screen) = (usize::from(size.cols), usize::from(size.cols) * usize::from(size.rows));
    let cost = |at: usize| match bytes[at] {
        b'\n' => row,
        _ => match bytes[at + 1..].iter().find(|byte| !matches!(byte, b'[' | b'0'..=b'?')) {
            Some(b'J' | b'L' | b'M' | b'S' | b'T' | b'c' | b'h' | b'l') => screen,
            _ => 0,
        },
    };
    memchr::memchr2_iter(b'\n', 0x1b, bytes).map(cost).fold(0, usize::saturating_add)
}
