//! `supervise doctor` against the real programs.

use crate::{lab, support::text};

#[test]
fn doctor_tells_each_agents_version_and_whether_it_is_logged_in() {
    let mut world = lab::world();
    let report = world.supervise(["doctor", "--json"]).succeeds().json();
    for agent in report["adapters"].as_array().unwrap().iter().filter(|agent| agent["name"] != "cursor") {
        assert!(text(&agent["version"]).contains('.'), "{agent}");
        assert_eq!(agent["login"], "key_in_environment");
    }

    world.set_env("ANTHROPIC_API_KEY", "");

    world.supervise(["doctor"]).exits(1).shows("claude is not logged in").shows("claude auth login");
}
