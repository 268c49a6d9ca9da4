//! What a directory held, what a turn changed in it, and how to take that back.

pub mod evidence;
pub mod history;
pub mod plan;
pub mod renames;
pub mod report;
pub mod tests_touched;
pub mod tree;
