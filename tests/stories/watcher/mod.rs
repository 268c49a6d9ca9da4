//! `supervise --watch`.

mod agents;
mod auto_execute;
mod configs;
mod failures;
mod notifying;

use crate::support::Side;

const WORKER: &str =
    "role: claude\nsafety:\n  auto_execute:\n    enabled: true\n    allowlist: [claim_work]\n";
const REVIEWER: &str = "role: codex\nsafety:\n  auto_execute:\n    enabled: true\n    allowlist: [claim_review, push_verdict, close]\n";

/// A trigger that has `sh` run this script, with the request's path as `$1`.
fn script(role: &str, script: &str) -> String {
    let args = serde_json::json!(["-c", script, "sh", "{{request}}"]);
    format!("triggers:\n  {role}:\n    command: /bin/sh\n    args: {args}\n")
}

/// Takes a phase to `waiting_for_codex`, which is step 3.
fn submit(worker: &Side, phase: &str) {
    worker.collab(["open-phase", phase]).succeeds();
    worker.submits("two\n");
}
