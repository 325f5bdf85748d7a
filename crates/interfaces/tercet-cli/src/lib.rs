//! The `tercet` command, as a library, so that the Python wheel can install it too.
//!
//! This crate is internal: the command and its flags are the stable interface.

mod bands;
mod bench;
mod check;
mod common;
mod conductivity;
mod dos;
pub mod events;
mod info;
mod propagate;
mod spacing;
mod svg;

use std::ffi::OsString;
use std::io::Write;

use clap::{Parser, Subcommand};
use common::{Common, Failure};

/// Scientific kernels on a serial oracle, a vectorised multi-core CPU or a GPU.
#[derive(Parser)]
#[command(name = "tercet", bin_name = "tercet", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Compute the band structure of a Wannier90 model
    Bands(bands::Arguments),
    /// Compute the density of states of a Matrix Market file or a Wannier90 model
    Dos(dos::Arguments),
    /// Compute the Hall or the optical conductivity of a Wannier90 model
    Conductivity(conductivity::Arguments),
    /// Take a pulse through a fibre, into an HDF5 file with snapshots
    Propagate(propagate::Arguments),
    /// Show the build, the threads, the SIMD level and the devices
    Info(info::Arguments),
    /// Test this machine's backends against the oracle
    Check(check::Arguments),
    /// Time each kernel on each backend here, and find where a GPU overtakes the CPU
    Bench(bench::Arguments),
}

/// Runs the command line, whose first item is the program. Returns the exit status: 0, 1 for a
/// failed run, or 2 for bad usage.
pub fn run(command_line: impl IntoIterator<Item = OsString>) -> u8 {
    let Arguments { command, common } = match Arguments::try_parse_from(
        join_counts(command_line).into_iter().map(protect_fraction),
    ) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    let verbose = common.verbose;
    let messages = events::Forward(move |level, message: &str| {
        if level <= tracing::Level::WARN {
            tell("warning", message);
        } else if verbose {
            tell("note", message);
        }
    });
    let outcome = tracing::subscriber::with_default(messages, || match command {
        Command::Bands(arguments) => bands::run(&arguments, &common),
        Command::Dos(arguments) => dos::run(&arguments, &common),
        Command::Conductivity(arguments) => conductivity::run(&arguments, &common),
        Command::Propagate(arguments) => propagate::run(&arguments, &common),
        Command::Info(arguments) => info::run(&arguments, &common),
        Command::Bench(arguments) => bench::run(&arguments, &common),
        Command::Check(arguments) => check::run(&arguments, &common),
    });
    let (status, message) = match outcome {
        Ok(()) => return 0,
        Err(Failure::Run(message)) => (1, message),
        Err(Failure::Usage(message)) => (2, message),
    };
    tell("error", &message);
    status
}

/// Makes `--mesh 8 8 1` into `--mesh 8,8,1`, so that the flag takes one word, and a file may follow.
fn join_counts(command_line: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<OsString> = Vec::new();
    for word in command_line {
        match &mut words[..] {
            [.., flag, counts]
                if (flag == "--mesh" || flag == "--supercell")
                    && word.to_str().is_some_and(|word| word.parse::<usize>().is_ok()) =>
            {
                counts.push(",");
                counts.push(word);
            }
            _ => words.push(word),
        }
    }
    words
}

/// Puts a space before a word such as `-1/2`, which would otherwise be taken for a flag.
fn protect_fraction(word: OsString) -> OsString {
    match word.to_str() {
        Some(text)
            if text.starts_with('-')
                && text[1..].chars().all(|c| c.is_ascii_digit() || "./,".contains(c))
                && text.contains(['/', ',']) =>
        {
            format!(" {text}").into()
        }
        _ => word,
    }
}

fn tell(kind: &str, message: &str) {
    let _ = writeln!(std::io::stderr(), "{kind}: {message}");
}
