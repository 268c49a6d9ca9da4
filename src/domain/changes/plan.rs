//! What must happen to the files as they are now, so that some changes are made and all later edits stay.

use std::collections::BTreeMap;

use similar::TextMerge;

use super::tree::{Blob, Change, Name, Node};
use crate::domain::error::Result;

const NEW_DIRECTORY_MODE: u32 = 0o755;
const OWNER_MAY_CHANGE: u32 = 0o300;

/// Where the contents of files are kept.
pub trait Contents {
    fn read(&self, blob: Blob) -> Result<Vec<u8>>;
    fn keep(&self, bytes: &[u8]) -> Result<Blob>;
}

/// The directory as it is now. Nothing is seen through a symlink.
pub trait Present {
    /// A file's contents are kept as well.
    fn node(&self, name: &Name) -> Result<Option<Node>>;
    fn children(&self, name: &Name) -> Result<Vec<Name>>;
}

#[derive(Debug, Default)]
pub struct Plan {
    /// In the order of their names.
    pub edits: Vec<Change>,
    /// Files that keep a later edit.
    pub merged: Vec<Name>,
    /// Later edits that `edits` overwrites.
    pub overlaps: Vec<Name>,
    /// In the way, and not saved, so nothing may overwrite them.
    pub obstacles: Vec<Name>,
}

/// `was_cut_short` means that an earlier attempt may have removed a thing without replacing it.
pub fn plan(
    wanted: &[Change],
    present: &impl Present,
    contents: &impl Contents,
    was_cut_short: bool,
) -> Result<Plan> {
    let (mut plan, mut edits) = (Plan::default(), BTreeMap::new());
    for change in wanted {
        let (name, now) = (&change.name, present.node(&change.name)?);
        let to = match merge(change, &now, contents)? {
            _ if now.as_ref().is_some_and(Node::is_uncovered) => {
                plan.obstacles.push(name.clone());
                continue;
            }
            Some(merged) => {
                plan.merged.extend((merged != change.to && !change.is_of_directory()).then(|| name.clone()));
                merged
            }
            None if was_cut_short && now.is_none() && change.swaps_kind() => change.to.clone(),
            None => {
                plan.overlaps.push(name.clone());
                change.to.clone()
            }
        };
        if now != to {
            edits.insert(name.clone(), Change { from: now, to, ..change.clone() });
        }
    }
    spare_full_directories(&mut edits, present, &mut plan)?;
    provide_parents(&mut edits, present, &mut plan)?;
    plan.edits = edits.into_values().collect();
    Ok(plan)
}

/// What comes of making `change` to `now`. `None` if it overlaps what else has happened.
pub fn merge(change: &Change, now: &Option<Node>, contents: &impl Contents) -> Result<Option<Option<Node>>> {
    use Node::{Directory, File};
    Ok(match (&change.from, now, &change.to) {
        (from, _, to) if let Some(node) = unopposed(from, now, to) => Some(node.clone()),
        (_, Some(Directory { .. }), Some(Directory { .. })) => Some(now.clone()),
        // Only its mode differs, and what it holds is judged apart.
        (Some(Directory { .. }), Some(Directory { .. }), to) => Some(to.clone()),
        (Some(Directory { .. }), None, Some(Directory { .. })) => Some(None),
        (
            Some(File { blob: base, mode: base_mode }),
            Some(File { blob: ours, mode: our_mode }),
            Some(File { blob: theirs, mode: their_mode }),
        ) => {
            let blob = match unopposed(base, ours, theirs) {
                Some(blob) => Some(*blob),
                None => merge_lines([*base, *ours, *theirs], contents)?,
            };
            let mode = *unopposed(base_mode, our_mode, their_mode).unwrap_or(our_mode);
            blob.map(|blob| Some(File { blob, mode }))
        }
        _ => None,
    })
}

fn unopposed<'a, T: PartialEq>(base: &T, ours: &'a T, theirs: &'a T) -> Option<&'a T> {
    if ours == base || ours == theirs { Some(theirs) } else { (theirs == base).then_some(ours) }
}

fn merge_lines(blobs: [Blob; 3], contents: &impl Contents) -> Result<Option<Blob>> {
    let [base, ours, theirs] = blobs.map(|blob| contents.read(blob));
    let (base, ours, theirs) = (base?, ours?, theirs?);
    if [&base, &ours, &theirs].iter().any(|bytes| is_binary(bytes)) {
        return Ok(None);
    }
    let (merge, mut merged) = (TextMerge::from_lines(&base[..], &ours[..], &theirs[..]), Vec::new());
    if merge.is_conflicted() || merge.to_writer(&mut merged).is_err() {
        return Ok(None);
    }
    contents.keep(&merged).map(Some)
}

pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_some()
}

/// A directory goes only if all in it goes.
fn spare_full_directories(
    edits: &mut BTreeMap<Name, Change>,
    present: &impl Present,
    plan: &mut Plan,
) -> Result<()> {
    let ends_directory = |edit: &&Change| {
        edit.from.as_ref().is_some_and(Node::is_directory)
            && !edit.to.as_ref().is_some_and(Node::is_directory)
    };
    let deepest_first: Vec<Name> =
        edits.values().rev().filter(ends_directory).map(|edit| edit.name.clone()).collect();
    for name in deepest_first {
        let stays = |child: &Name| edits.get(child).is_none_or(|edit| edit.to.is_some());
        if present.children(&name)?.iter().any(stays)
            && edits.remove(&name).is_some_and(|edit| edit.to.is_some())
        {
            plan.obstacles.push(name);
        }
    }
    Ok(())
}

fn provide_parents(
    edits: &mut BTreeMap<Name, Change>,
    present: &impl Present,
    plan: &mut Plan,
) -> Result<()> {
    let mut parents = BTreeMap::<Name, bool>::new();
    for edit in edits.values() {
        edit.name.parents().for_each(|parent| *parents.entry(parent).or_default() |= edit.to.is_some());
    }
    for (name, is_needed) in parents {
        let planned = edits.get(&name).map(|edit| edit.to.as_ref().is_some_and(Node::is_directory));
        if planned.is_some_and(|is_directory| is_directory || !is_needed) {
            continue;
        }
        let from = present.node(&name)?;
        let mode = match &from {
            // As an edit, it is opened up for the while.
            Some(Node::Directory { mode }) if mode & OWNER_MAY_CHANGE != OWNER_MAY_CHANGE => *mode,
            Some(Node::Directory { .. }) => continue,
            _ if !is_needed => continue,
            None => NEW_DIRECTORY_MODE,
            Some(node) => {
                if node.is_uncovered() { &mut plan.obstacles } else { &mut plan.overlaps }.push(name.clone());
                NEW_DIRECTORY_MODE
            }
        };
        edits.insert(
            name.clone(),
            Change { name, from, to: Some(Node::Directory { mode }), is_ignored: false },
        );
    }
    Ok(())
}
