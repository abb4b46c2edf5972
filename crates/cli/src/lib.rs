//! The command line: a thin module for each subcommand, over the libraries that do the work.

mod commands;
mod destination;
mod help;
mod input;
mod output;
mod progress;
mod redaction;
mod site;

use std::{ffi::OsString, path::Path};

use clap::{CommandFactory, FromArgMatches, Parser};
use rootrank_ascend_fd::Program;
pub use site::site_rules;

/// The exit status when the answer is no: a failed job under `--fail-on`, a bad rule, an unknown code.
const NEGATIVE: u8 = 1;
/// The exit status for a wrong call, or when nothing could be read.
const TROUBLE: u8 = 2;
const EXIT_STATUS: &str = "The exit status is 0 for an answer, whatever it says; 1 for a no, as under --fail-on or for \
                           a bad rule; 2 for a wrong call, or if nothing could be read.";

/// Says which rank of a distributed job failed first, why, and what to do.
#[derive(Parser)]
#[command(name = "rootrank", bin_name = "rootrank", version, max_term_width = 110, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// The definition of all commands and flags.
pub fn command() -> clap::Command {
    help::by_task(Cli::command())
}

/// The words after the program's name, with `analyze` before them if they begin with a path or one of its flags.
/// Any other word is left to be refused as a mistyped command.
pub fn with_command(root: &clap::Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let is_implied = words.first().is_some_and(|first| match &*first.to_string_lossy() {
        "help" | "-h" | "--help" | "-V" | "--version" => false,
        word if root.find_subcommand(word).is_some() => false,
        word => word.starts_with('-') || word.contains(['/', '.']) || Path::new(first).exists(),
    });
    words.splice(..0, is_implied.then(|| "analyze".into()));
    words
}

fn parse(mut words: Vec<OsString>) -> Result<Cli, clap::Error> {
    if words.is_empty() && rootrank_pipeline::stdin_has_data() {
        words.push("-".into());
    }
    let root = command().no_binary_name(true);
    let words = with_command(&root, words);
    Cli::from_arg_matches_mut(&mut root.try_get_matches_from(words)?)
}

/// Runs a command line, whose first word is the program's name, and returns the exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let mut args = args.into_iter().peekable();
    let result = match args.peek().and_then(|name| Program::called(name.as_ref())) {
        Some(program) => {
            commands::ascend_fd::Cli::try_parse_from(args).map(|cli| cli.command.run(Some(program)))
        }
        None => parse(args.skip(1).collect()).map(|cli| cli.command.run()),
    };
    match result {
        Ok(result) => result.unwrap_or_else(|error| {
            output::tell("error", format_args!("{error:#}"));
            TROUBLE
        }),
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { TROUBLE } else { 0 }
        }
    }
}
