//! Stories of what a user does and sees, told through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod acp;
mod allowed_cwds;
mod approvals;
mod at_a_terminal;
mod audit;
mod bad_input;
mod budgets;
mod chaos;
mod codex;
mod collab;
mod conversations;
mod daemon;
mod demo;
mod doctor;
mod elicitation;
mod environment;
mod faults;
mod formats;
mod grants;
mod inert_text;
mod isolation;
mod keep_running;
mod listings;
mod logs;
mod manual;
mod mcp_protocol;
mod mcp_tools;
mod messages;
mod nesting;
mod open;
mod outliving;
mod pairing;
mod proving;
mod queue;
mod remote;
#[cfg(debug_assertions)]
mod restarts;
mod runners;
mod saved_files;
mod settings;
mod steering;
mod stopping;
mod templates;
mod terminals;
mod trust;
mod undo;
mod unruly_agents;
mod viewer;
mod watcher;
