use std::process::ExitCode;

use supervise::{
    adapters::{
        agents::mock,
        process::{keeper, outpost},
        remote::relay,
    },
    msgs::protocol::VERSION,
};

fn main() -> ExitCode {
    // These start once per turn or connection, so they skip the argument parser.
    match std::env::args_os().nth(1) {
        Some(role) if role == keeper::ARGUMENT => keeper::main(),
        Some(role) if role == mock::ARGUMENT => mock::main(),
        Some(role) if role == outpost::ARGUMENT => outpost::main(VERSION),
        Some(role) if role == relay::ARGUMENT => relay::main(VERSION),
        #[cfg(windows)]
        Some(role) if role == supervise::adapters::platform::ANCHOR_ARGUMENT => {
            supervise::adapters::platform::anchor()
        }
        _ => supervise::cli::main(),
    }
}
