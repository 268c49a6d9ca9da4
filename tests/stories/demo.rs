//! `supervise demo`

use crate::support::*;

#[test]
fn the_demo_needs_nothing_and_leaves_nothing() {
    let world = World::new();

    let demo = world.command(["demo"]).env("SUPERVISE_MAX_CONCURRENT", "not even valid").run();

    demo.succeeds()
        .shows("Hello from the mock")
        .shows("+Hello from")
        .shows("Undid turn 1")
        .shows("Redid turn 1")
        .shows("interrupted")
        .shows("Back at work.");
    world.processes().iter().for_each(Process::wait_for_exit);
    for directory in [world.home(), world.project(), world.path("tmp")] {
        assert_eq!(directory.read_dir().unwrap().count(), 0, "{directory:?}");
    }
}
