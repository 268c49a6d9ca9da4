//! The terminal tools, with their resources and prompts.

pub mod prompts;
pub mod replies;
pub mod resources;
mod tools;

use super::tool::{Nature, ToolSpec};

pub const INSTRUCTIONS: &str = "\
Use a terminal for a program that asks questions or fills the screen: a REPL, ssh, an editor, an installer. spawn it, then send_input or send_keys; each returns the screen as soon as the program waits for more, so never sleep. For slow work pass waitFor, or call wait_for; after a time-out, call again: nothing is missed. close it when done. For a password, the user can type it with `supervise term attach ID`.";

pub fn tools() -> Vec<ToolSpec> {
    use Nature::{Delegates, Reads, Stops};
    vec![
        ToolSpec::new(
            "spawn",
            Delegates,
            "Start a command in a real terminal. Returns its sessionId and screen once it waits for input or exits.",
            tools::spawn,
        ),
        ToolSpec::new(
            "send_input",
            Delegates,
            "Type text into a terminal, then Enter. Returns the screen once the program waits for more.",
            tools::send_input,
        ),
        ToolSpec::new(
            "send_keys",
            Delegates,
            "Press keys in a terminal, in order. Returns the screen once the program waits for more.",
            tools::send_keys,
        ),
        ToolSpec::new(
            "get_screen",
            Reads,
            "Read a terminal's screen, page or search its history, or get a picture of it.",
            tools::get_screen,
        ),
        ToolSpec::new(
            "wait_for",
            Reads,
            "Wait for a pattern in what a terminal has shown since the last input. The echo of that input and older output never match.",
            tools::wait_for,
        ),
        ToolSpec::new("wait_for_exit", Reads, "Wait for a terminal's program to exit.", tools::wait_for_exit),
        ToolSpec::new("resize", Nature::Adjusts, "Change a terminal's size.", tools::resize),
        ToolSpec::new(
            "list_sessions",
            Reads,
            "List the terminals, and which of them await input.",
            tools::list_sessions,
        ),
        ToolSpec::new("close", Stops, "End a terminal and every process that it started.", tools::close),
    ]
}
