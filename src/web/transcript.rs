//! A stretch of a transcript, as the pages draw it.

use serde::Serialize;

use super::{
    markdown::{self, Node},
    rows::shown,
};
use crate::domain::transcript::{Item, Kind, Page, View, Window};

pub const PAGE_LINES: u64 = 200;
const ITEM_BYTES: usize = 64 << 10;

#[derive(Serialize)]
pub struct Stretch {
    from_line: u64,
    to_line: u64,
    total_lines: u64,
    blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Block {
    Plain { kind: Kind, text: String },
    Prose { prose: Vec<Node> },
}

/// The newest lines after `since_line`. A reader that is further behind skips ahead, and can scroll back.
pub fn newest(raw: bool, since_line: u64) -> Window {
    Window {
        last: Some(PAGE_LINES),
        max_bytes: usize::MAX,
        clip_to: Some(ITEM_BYTES),
        ..Window::from_line(View::raw_if(raw), since_line)
    }
}

impl Stretch {
    pub fn of(Page { from_line, to_line, total_lines, items, .. }: Page, view: View) -> Self {
        // Some agents send their prose a line at a time.
        let runs = items.chunk_by(|one, next| one.0 == Kind::Text && next.0 == Kind::Text);
        let block = |run: &[Item]| {
            let are_lines = view == View::Raw || run.iter().all(|item| !item.1.contains('\n'));
            let text = run.iter().map(|item| item.1.as_str()).collect::<Vec<_>>().join(if are_lines {
                "\n"
            } else {
                "\n\n"
            });
            match (run[0].0, view) {
                (Kind::Text, View::Compact) => Block::Prose { prose: markdown::parse(&text) },
                (kind, _) => Block::Plain { kind, text: shown(&text) },
            }
        };
        Self { from_line, to_line, total_lines, blocks: runs.map(block).collect() }
    }
}
