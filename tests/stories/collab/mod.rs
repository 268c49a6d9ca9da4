//! Review across machines.

mod clones;
mod guards;
mod remotes;
mod round_trip;

use crate::support::{Side, World, two_sides};

/// Both sides on the phase `p`, which waits for its review.
fn submitted(world: &World) -> (Side<'_>, Side<'_>) {
    let (worker, reviewer) = two_sides(world);
    worker.collab(["open-phase", "p"]).succeeds();
    worker.submits("two\n");
    reviewer.collab(["fetch", "p"]).succeeds();
    (worker, reviewer)
}
