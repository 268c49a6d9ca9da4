//! All that one task has changed, and what of that has been taken back.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::tree::{Blob, Change, Name, Node};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub turns: Vec<TurnChanges>,
    /// What a redo takes back, the latest last.
    undos: Vec<Step>,
    /// Redos that overwrote something, which the next undo of their turn brings back.
    forced_redos: Vec<Step>,
    /// Set from before the first file is touched until after the last.
    pub unfinished: Option<(Direction, Step)>,
    /// What the agent has yet to hear of.
    pub untold: Vec<String>,
    /// Older turns were dropped to make room.
    pub was_collected: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TurnChanges {
    pub turn: u32,
    pub own: Vec<Change>,
    /// Changed meanwhile, but by someone else.
    pub left_alone: Vec<Change>,
    pub uncovered: Vec<Name>,
    /// The commit that was checked out before, and after.
    pub heads: [Option<String>; 2],
    pub undone: BTreeSet<Name>,
}

impl TurnChanges {
    pub fn standing(&self) -> impl Iterator<Item = &Change> {
        self.own.iter().filter(|change| !self.undone.contains(&change.name))
    }

    pub fn moved_head(&self) -> bool {
        self.heads[0] != self.heads[1]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Direction {
    Undo,
    Redo,
}

/// An undo or a redo.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Step {
    pub turn: u32,
    /// Which of the turn's changes it is about.
    pub names: Vec<Name>,
    /// What is wanted of the files and, once planned, what is really done to them.
    pub edits: Vec<Change>,
}

impl Step {
    fn reversed(&self) -> Self {
        Self { edits: self.edits.iter().map(Change::reversed).collect(), ..self.clone() }
    }

    pub fn is_about(&self, paths: &[Name]) -> bool {
        self.names.iter().any(|name| is_chosen(name, paths))
    }

    /// Moves the part within `paths` to a step of its own.
    fn split_off(&mut self, paths: &[Name]) -> Self {
        let mut names: Vec<Name> = self.names.extract_if(.., |name| is_chosen(name, paths)).collect();
        let mut edits: Vec<Change> = self.edits.extract_if(.., |edit| is_chosen(&edit.name, paths)).collect();
        // A parent comes back with the first thing in it, and goes with the last.
        let parents: BTreeSet<Name> = edits.iter().flat_map(|edit| edit.name.parents()).collect();
        for parent in parents.iter().rev() {
            let Ok(at) = self.edits.binary_search_by(|edit| edit.name.cmp(parent)) else { continue };
            let is_last = self.edits.get(at + 1).is_none_or(|next| !next.name.is_within(parent));
            let Change { from, to, .. } = &self.edits[at];
            let [was, is] = [from, to].map(|node| node.as_ref().is_some_and(Node::is_directory));
            if !is || (!was && is_last) {
                edits.push(self.edits.remove(at));
                names.extend(self.names.extract_if(.., |name| name == parent));
            }
        }
        edits.sort_by(|one, other| one.name.cmp(&other.name));
        Self { turn: self.turn, names, edits }
    }
}

fn is_chosen(name: &Name, paths: &[Name]) -> bool {
    paths.is_empty() || paths.iter().any(|path| name.is_within(path))
}

impl History {
    pub fn collected() -> Self {
        Self { was_collected: true, ..Self::default() }
    }

    pub fn turn(&self, number: u32) -> Option<&TurnChanges> {
        self.turns.iter().find(|turn| turn.turn == number)
    }

    /// What to do next, for `paths` or for all. With `force`, a path that is named exactly is
    /// taken for the turn's even if it was left alone. Save the history only if the step is made.
    pub fn take_next(&mut self, direction: Direction, paths: &[Name], force: bool) -> Option<Step> {
        if direction == Direction::Redo {
            return take_back(&mut self.undos, |step| step.is_about(paths), paths);
        }
        let is_claimed = |change: &Change| force && paths.contains(&change.name);
        // A redo that was cut short is taken back first, whichever turn it was of.
        let half_redone = self.unfinished.as_ref().map(|(_, step)| step.turn);
        let mut turns =
            self.turns.iter_mut().filter(|turn| half_redone.is_none_or(|number| number == turn.turn));
        let turn = turns.rfind(|turn| {
            turn.standing().any(|change| is_chosen(&change.name, paths))
                || turn.left_alone.iter().any(is_claimed)
        })?;
        turn.own.extend(turn.left_alone.extract_if(.., |change| is_claimed(change)));
        turn.own.sort_by(|one, other| one.name.cmp(&other.name));
        let is_same = |step: &Step| step.turn == turn.turn && step.is_about(paths);
        if let Some(step) = take_back(&mut self.forced_redos, is_same, paths) {
            return Some(step);
        }
        let is_needed = |change: &Change| {
            change.from.as_ref().is_some_and(Node::is_directory)
                && change.to.as_ref().is_none_or(|node| !node.is_directory())
                && paths.iter().any(|path| path.is_within(&change.name))
        };
        let chosen = turn.standing().filter(|change| is_chosen(&change.name, paths) || is_needed(change));
        let edits: Vec<Change> = chosen.map(Change::reversed).collect();
        Some(Step { turn: turn.turn, names: edits.iter().map(|edit| edit.name.clone()).collect(), edits })
    }

    /// Records a step as made, though no file has been touched yet.
    pub fn begin(&mut self, direction: Direction, step: Step, overwrites: bool) {
        if let Some(turn) = self.turns.iter_mut().find(|turn| turn.turn == step.turn) {
            match direction {
                Direction::Undo => turn.undone.extend(step.names.iter().cloned()),
                Direction::Redo => step.names.iter().for_each(|name| drop(turn.undone.take(name))),
            }
        }
        match direction {
            Direction::Undo => self.undos.push(step.clone()),
            Direction::Redo => self.forced_redos.extend(overwrites.then(|| step.clone())),
        }
        self.unfinished = Some((direction, step));
    }

    pub fn blobs(&self) -> HashSet<Blob> {
        let steps =
            self.undos.iter().chain(&self.forced_redos).chain(self.unfinished.iter().map(|(_, step)| step));
        let of_turns = self.turns.iter().flat_map(|turn| turn.own.iter().chain(&turn.left_alone));
        of_turns
            .chain(steps.flat_map(|step| &step.edits))
            .flat_map(Change::nodes)
            .filter_map(Node::blob)
            .collect()
    }
}

fn take_back(steps: &mut Vec<Step>, is_meant: impl Fn(&Step) -> bool, paths: &[Name]) -> Option<Step> {
    let at = steps.iter().rposition(is_meant)?;
    let taken = steps[at].split_off(paths);
    steps.retain(|step| !step.names.is_empty());
    Some(taken.reversed())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_undo_goes_back_on_a_redo_that_was_cut_short() {
        let turn = |turn| {
            let change = Change {
                name: Name::of("a".as_ref()),
                from: None,
                to: Some(Node::Link(vec![])),
                is_ignored: false,
            };
            TurnChanges { turn, own: vec![change], ..TurnChanges::default() }
        };
        let mut history = History { turns: vec![turn(1), turn(2)], ..History::default() };
        history.begin(Direction::Redo, Step { turn: 1, ..Step::default() }, false);

        assert_eq!(history.take_next(Direction::Undo, &[], false).unwrap().turn, 1);
    }
}
