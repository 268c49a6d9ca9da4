//! Stories of what a user does and sees, told through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod stopping;
