//! Tasks under a real Slurm and a real bubblewrap. `tests/real_runners/run` runs these.

#[path = "../support/mod.rs"]
mod support;

mod bubblewrap;
mod cluster;
mod slurm;
