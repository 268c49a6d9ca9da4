//! The inside of the `supervise` binary, public for its tests and benchmarks only.
//! `docs/architecture.md` is the map.

pub mod actors;
pub mod adapters;
pub mod cli;
pub mod client;
pub mod domain;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
pub mod mcp;
pub mod msgs;
pub mod ops;
pub mod web;

/// The same cases on every run, so that a failure can be repeated.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
