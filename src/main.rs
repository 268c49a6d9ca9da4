use std::process::ExitCode;

use supervise::adapters::{agents::mock, process::keeper};

fn main() -> ExitCode {
    // These two start once per turn, so they skip the argument parser and the runtime.
    match std::env::args_os().nth(1) {
        Some(role) if role == keeper::ARGUMENT => keeper::main(),
        Some(role) if role == mock::ARGUMENT => mock::main(),
        _ => supervise::cli::main(),
    }
}
