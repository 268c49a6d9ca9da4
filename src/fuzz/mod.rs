//! The laws that our parsers keep for any input. `fuzz/README.md` says how to search for an input that breaks one.

mod agents;
mod commands;
mod documents;
mod streams;
mod terminal;

/// An input's first byte chooses one of a target's parts, which gets the rest.
pub struct Target {
    pub name: &'static str,
    parts: &'static [Part],
}

type Part = (u8, fn(&[u8]));

pub const TARGETS: [Target; 5] = [
    Target { name: "terminal", parts: terminal::PARTS },
    Target { name: "agents", parts: agents::PARTS },
    Target { name: "commands", parts: commands::PARTS },
    Target { name: "streams", parts: streams::PARTS },
    Target { name: "documents", parts: documents::PARTS },
];

impl Target {
    /// Panics if a law is broken.
    pub fn run(&self, input: &[u8]) {
        if let Some((_, part)) = self.parts.iter().find(|(letter, _)| input.first() == Some(letter)) {
            part(&input[1..]);
        }
    }
}

/// Takes bytes that set a part up off the start of its input.
fn header<const N: usize>(input: &mut &[u8]) -> [u8; N] {
    std::array::from_fn(|_| input.split_off_first().copied().unwrap_or(0))
}

/// The result must be the same whether bytes arrive at once, or in pieces of the length that `read` is given.
#[track_caller]
fn however_split<T: PartialEq + std::fmt::Debug>(choice: u8, read: impl Fn(usize) -> T) -> T {
    let whole = read(usize::MAX);
    assert_eq!(whole, read(1 + usize::from(choice % 32)));
    whole
}

#[track_caller]
fn assert_no_controls(shown: &str) {
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{shown:?}");
}

#[test]
fn every_part_has_inputs_and_keeps_its_laws_for_them() {
    for target in TARGETS {
        let directory =
            std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs").join(target.name);
        let mut unused: Vec<u8> = target.parts.iter().map(|(letter, _)| *letter).collect();
        for file in directory.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            println!("{}", file.display());
            let input = std::fs::read(file).unwrap();
            assert!(target.parts.iter().any(|(letter, _)| *letter == input[0]), "no part takes it");
            unused.retain(|letter| *letter != input[0]);
            target.run(&input);
        }
        assert_eq!(unused.escape_ascii().to_string(), "", "parts of {} have no input", target.name);
    }
}
