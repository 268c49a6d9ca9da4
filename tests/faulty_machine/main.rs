//! Disks that fill up or turn read-only, and a clock that jumps. `tests/faulty_machine/run` runs these.

#[path = "../support/mod.rs"]
mod support;

mod clock;
mod disks;
