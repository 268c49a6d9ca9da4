//! Listing, reading and starting work as the state directory fills, through the shell, MCP and the viewer.
//!
//! Words after `--` choose sizes and parts: `cargo bench --bench records -- usual tasks`.

mod crowd;
mod prose;
mod sheet;
mod shelf;
#[path = "../../tests/support/mod.rs"]
mod support;
mod tasks;
mod terminals;
#[path = "../support/mod.rs"]
mod timing;
mod transcript;

use sheet::Sheet;

#[derive(Clone, Copy)]
struct Size {
    name: &'static str,
    tasks: usize,
    lines: usize,
    terminals: usize,
    at_once: usize,
}

const TINY: Size = Size { name: "tiny", tasks: 30, lines: 1000, terminals: 2, at_once: 2 };
const SIZES: [Size; 3] = [
    Size { name: "small", tasks: 100, lines: 20_000, terminals: 3, at_once: 2 },
    Size { name: "usual", tasks: 1000, lines: 200_000, terminals: 25, at_once: 20 },
    Size { name: "tenfold", tasks: 10_000, lines: 2_000_000, terminals: 256, at_once: 200 },
];

type Part = fn(Size, &mut Sheet);

const PARTS: [(&str, Part); 4] = [
    ("tasks", tasks::measure),
    ("transcript", transcript::measure),
    ("crowd", crowd::measure),
    ("terminals", terminals::measure),
];

fn main() {
    let sizes = if timing::is_measuring() { chosen(&SIZES, |size| size.name) } else { vec![TINY] };
    timing::header("", sizes.iter().map(|size| size.name));
    for (_, part) in chosen(&PARTS, |part| part.0) {
        let mut sheet = Sheet::default();
        sizes.iter().for_each(|&size| part(size, &mut sheet));
        sheet.print();
    }
}

/// Those that the command line names, or else all.
fn chosen<T: Copy>(all: &[T], name: impl Fn(&T) -> &str) -> Vec<T> {
    let words = timing::arguments();
    let named: Vec<T> =
        all.iter().filter(|one| words.iter().any(|word| word == name(one))).copied().collect();
    if named.is_empty() { all.into() } else { named }
}
