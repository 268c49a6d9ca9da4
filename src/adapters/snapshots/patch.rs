//! One change, in the format that `git apply` takes.

use std::{
    io::{self, Write},
    time::Duration,
};

use flate2::{Compression, write::ZlibEncoder};
use similar::{DiffTag, capture_diff_slices_deadline, group_diff_ops, udiff::UnifiedHunkHeader};

use crate::domain::{
    changes::{
        plan::{Contents, is_binary},
        tree::{Change, Name, Node},
    },
    error::{Doing, Result},
};

const LINK_MODE: u32 = 0o120000;
const CONTEXT_LINES: usize = 3;
/// After this, a diff is still right, but may be longer than it need be.
const PATIENCE: Duration = Duration::from_secs(2);
const BASE_85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A file as git sees it.
#[derive(PartialEq)]
struct Side {
    mode: u32,
    bytes: Vec<u8>,
}

/// Returns the lines added and deleted, if it is text.
pub fn write(
    change: &Change,
    contents: &impl Contents,
    with_binary: bool,
    out: &mut Vec<u8>,
) -> Result<Option<(usize, usize)>> {
    let side = |node: &Option<Node>| -> Result<Option<Side>> {
        Ok(match node {
            Some(Node::File { blob, mode }) => {
                Some(Side { mode: file_mode(*mode), bytes: contents.read(*blob)? })
            }
            Some(Node::Link(target)) => Some(Side { mode: LINK_MODE, bytes: target.clone() }),
            _ => None,
        })
    };
    let (old, new) = (side(&change.from)?, side(&change.to)?);
    let mut write =
        |old, new| file(&change.name, old, new, with_binary, out).doing("show", change.name.path());
    match (old.as_ref(), new.as_ref()) {
        (old, new) if old == new => Ok(None),
        (Some(old), Some(new)) if (old.mode == LINK_MODE) != (new.mode == LINK_MODE) => {
            let (gone, come) = (write(Some(old), None)?, write(None, Some(new))?);
            Ok(come.zip(gone).map(|((added, _), (_, deleted))| (added, deleted)))
        }
        (old, new) => write(old, new),
    }
}

/// For a deletion and an addition that have the same contents.
pub fn write_rename(deleted: &Change, added: &Change, out: &mut Vec<u8>) -> Result<()> {
    let (old, new) = (&deleted.name, &added.name);
    let modes = match (&deleted.from, &added.to) {
        (Some(Node::File { mode: old, .. }), Some(Node::File { mode: new, .. }))
            if file_mode(*old) != file_mode(*new) =>
        {
            format!("old mode {:o}\nnew mode {:o}\n", file_mode(*old), file_mode(*new))
        }
        _ => String::new(),
    };
    let (a, b, from, to) = (quoted("a/", old), quoted("b/", new), quoted("", old), quoted("", new));
    writeln!(out, "diff --git {a} {b}\n{modes}similarity index 100%\nrename from {from}\nrename to {to}")
        .doing("show", new.path())
}

fn file_mode(permissions: u32) -> u32 {
    if permissions & 0o100 == 0 { 0o100644 } else { 0o100755 }
}

fn file(
    name: &Name,
    old: Option<&Side>,
    new: Option<&Side>,
    with_binary: bool,
    out: &mut Vec<u8>,
) -> io::Result<Option<(usize, usize)>> {
    let (a, b) = (quoted("a/", name), quoted("b/", name));
    writeln!(out, "diff --git {a} {b}")?;
    match (old.map(|old| old.mode), new.map(|new| new.mode)) {
        (None, Some(mode)) => writeln!(out, "new file mode {mode:o}")?,
        (Some(mode), None) => writeln!(out, "deleted file mode {mode:o}")?,
        (Some(old), Some(new)) if old != new => writeln!(out, "old mode {old:o}\nnew mode {new:o}")?,
        _ => {}
    }
    let [before, after] = [old, new].map(|side| side.map_or(&[][..], |side| &side.bytes));
    if before == after {
        return Ok(Some((0, 0)));
    }
    if is_binary(before) || is_binary(after) {
        if with_binary {
            writeln!(out, "index {}..{}\nGIT binary patch", object_id(old), object_id(new))?;
            [after, before].into_iter().try_for_each(|bytes| literal(bytes, out))?;
        }
        return Ok(None);
    }
    let label = |side: Option<&Side>, label: &str| match side {
        Some(_) if label.contains(' ') => format!("{label}\t"),
        Some(_) => label.into(),
        None => "/dev/null".into(),
    };
    writeln!(out, "--- {}\n+++ {}", label(old, &a), label(new, &b))?;
    hunks(before, after, out).map(Some)
}

/// As in git, only a line feed ends a line.
fn hunks(before: &[u8], after: &[u8], out: &mut Vec<u8>) -> io::Result<(usize, usize)> {
    let [old, new] =
        [before, after].map(|bytes| bytes.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
    let deadline = Some(std::time::Instant::now() + PATIENCE);
    let steps = capture_diff_slices_deadline(similar::Algorithm::Myers, &old, &new, deadline);
    let (mut added, mut deleted) = (0, 0);
    for hunk in group_diff_ops(steps, CONTEXT_LINES) {
        writeln!(out, "{}", UnifiedHunkHeader::new(&hunk))?;
        for (tag, in_old, in_new) in hunk.iter().map(|step| step.as_tag_tuple()) {
            if tag == DiffTag::Equal {
                marked(b' ', &old[in_old], out);
            } else {
                deleted += marked(b'-', &old[in_old], out);
                added += marked(b'+', &new[in_new], out);
            }
        }
    }
    Ok((added, deleted))
}

fn marked(mark: u8, lines: &[&[u8]], out: &mut Vec<u8>) -> usize {
    for line in lines {
        out.push(mark);
        out.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            out.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
    lines.len()
}

fn quoted(prefix: &str, name: &Name) -> String {
    let is_plain = |c: char| !c.is_control() && c != '"' && c != '\\';
    if let Some(name) = name.path().to_str().filter(|name| name.chars().all(is_plain)) {
        return format!("{prefix}{name}");
    }
    let escaped = |&byte: &u8| match char::from(byte) {
        c if c.is_ascii() && is_plain(c) => c.to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!(
        "\"{prefix}{}\"",
        name.path().as_os_str().as_encoded_bytes().iter().map(escaped).collect::<String>()
    )
}

fn object_id(side: Option<&Side>) -> String {
    let Some(Side { bytes, .. }) = side else { return "0".repeat(40) };
    let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", bytes.len()));
    hash.update(bytes);
    hash.digest().to_string()
}

fn literal(bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let mut packed = ZlibEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(bytes)?;
    writeln!(out, "literal {}", bytes.len())?;
    for line in packed.finish()?.chunks(52) {
        // The length, from A for 1 to z for 52.
        out.push(BASE_85[9 + line.len()]);
        for group in line.chunks(4) {
            let number = (0..4).fold(0, |number, at| number << 8 | u32::from(*group.get(at).unwrap_or(&0)));
            out.extend((0..5).rev().map(|place| BASE_85[(number / 85u32.pow(place) % 85) as usize]));
        }
        out.push(b'\n');
    }
    writeln!(out)
}
