//! Agents retry a hopeless request for minutes. These turns end well within the harness's deadline.

use crate::{lab, workers::Worker};

for_each_worker!(a_rejected_key_fails_with_the_cause, missing_credentials_fail_with_the_cause);

fn a_rejected_key_fails_with_the_cause(worker: &Worker) {
    let world = lab::world();

    let outcome = world.supervise([worker.name, "FAIL 401"]);

    outcome.exits(1).prints("").notes("rejected (").notes("401").notes(worker.login_hint);
    assert_eq!(world.latest().status(), "failed");
    assert_eq!(world.survivors(), []);
}

fn missing_credentials_fail_with_the_cause(worker: &Worker) {
    let world = lab::world();

    let outcome = world.command([worker.name, "SAY hello"]).without_env(worker.key_variable).run();

    outcome.exits(1).prints("").notes("Not logged in").notes(worker.login_hint);
    assert_eq!(world.latest().status(), "failed");
}
