//! The insides of the `isolane` command, shared with its tests and benchmarks.
//!
//! This is no API: anything here may change in any release. Depend on `isolane` instead.

#![doc(hidden)]
#![forbid(unsafe_code)]

pub mod engine;
pub mod job;
pub mod network;
pub mod suite;

mod commands;
mod files;
mod memory;
mod pvp;
mod seeded;
mod text;
mod timing;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;

const USAGE_ERROR: u8 = 2;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = match commands::Command::try_parse() {
        Ok(command) => command,
        Err(error) => return explain_usage(&error),
    };
    match command.execute(&mut io::stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            complain(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn explain_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = error.to_string();
    let is_fault = |part: &&str| !part.starts_with("Usage:") && !part.starts_with("For more");
    let parts: Vec<_> = text.split("\n\n").filter(is_fault).collect();
    complain(&format!("{}; see --help", parts.join("; ")));
    ExitCode::from(USAGE_ERROR)
}

/// Whether standard output was a pipe into a program, such as `head`, that has seen enough.
/// Errors of files carry the file's name, so a bare one is standard output's.
fn reader_left(error: &anyhow::Error) -> bool {
    let outermost = error.chain().next().and_then(|error| error.downcast_ref::<io::Error>());
    outermost.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn complain(message: &str) {
    let lines: Vec<_> = message.lines().map(str::trim).collect();
    // If this fails there is nowhere left to say so.
    let _ = writeln!(io::stderr(), "{}", lines.join(" "));
}
