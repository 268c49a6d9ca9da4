//! Stories of what a user does and sees, told through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod conversations;
mod daemon;
mod demo;
mod environment;
mod listings;
mod logs;
mod mcp_protocol;
mod mcp_tools;
mod messages;
mod outliving;
mod queue;
#[cfg(debug_assertions)]
mod restarts;
mod settings;
mod stopping;
mod templates;
mod terminal;
mod unruly_agents;
