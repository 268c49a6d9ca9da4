//! The real agents, against the lab's scripted model. `lab/README.md` says how to run these, and
//! what the directives in their prompts mean.

#[path = "../support/mod.rs"]
mod support;

mod lab;
#[macro_use]
mod workers;

mod budgets;
mod collab;
mod conversations;
mod doctor;
mod failures;
mod isolation;
mod matrix;
mod matrix_acp;
mod matrix_codex;
mod mcp_clients;
mod pairing;
mod permissions;
mod programs;
mod proving;
mod remote;
mod runners;
mod steering;
mod stopping;
mod trust;
mod undo;
