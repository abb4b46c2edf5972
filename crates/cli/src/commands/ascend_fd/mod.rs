//! The subcommands of ascend-fd, which also run under the names `ascend-fd` and `alan-fd`.

mod jobs;
mod sources;
mod stores;

use anyhow::Result;
use clap::{Parser, Subcommand};
use rootrank_ascend_fd::{Program, VERSION};
use rootrank_report::untrusted::neutralise;

use crate::{TROUBLE, output::print};

/// Finds the card at which a job on Ascend hardware failed. This is rootrank, with the commands of ascend-fd.
#[derive(Parser)]
#[command(max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: AscendFd,
}

#[derive(Subcommand)]
pub enum AscendFd {
    /// As in ascend-fd: clean the logs of one node
    #[command(infer_long_args = true)]
    Parse(jobs::Parse),
    /// As in ascend-fd: diagnose the cleaned files of all nodes
    #[command(infer_long_args = true)]
    Diag(jobs::Diag),
    /// As in ascend-fd: list the faults in the logs of one node
    #[command(infer_long_args = true)]
    SingleDiag(jobs::SingleDiag),
    /// As in ascend-fd: store your own faults
    #[command(infer_long_args = true)]
    Entity(stores::Entity),
    /// As in ascend-fd: store lines to ignore
    #[command(infer_long_args = true)]
    Blacklist(stores::Blacklist),
    /// As in ascend-fd: store settings
    #[command(infer_long_args = true)]
    Config(stores::Config),
    /// As in ascend-fd: print the version, which under that name is the release it stands in for
    Version,
}

impl AscendFd {
    /// `called` is the name that the user typed, unless that was rootrank's own.
    pub fn run(self, called: Option<Program>) -> Result<u8> {
        let program = called.unwrap_or(Program::Ascend);
        let (name, result) = match self {
            Self::Parse(command) => ("parse", command.run(program)),
            Self::Diag(command) => ("diag", command.run(called)),
            Self::SingleDiag(command) => ("single-diag", command.run(called)),
            Self::Entity(command) => ("entity", command.run(program)),
            Self::Blacklist(command) => ("blacklist", command.run(program)),
            Self::Config(command) => ("config", command.run(program)),
            Self::Version => ("version", say(&version(called)).map(|()| 0)),
        };
        result.or_else(|error| {
            let program = called.map_or("rootrank", Program::name);
            say(&format!(
                "Error: Execute cmd [{program} {name}] failed. The error is: [Exception: {error:#}]."
            ))?;
            Ok(TROUBLE)
        })
    }
}

fn version(called: Option<Program>) -> String {
    match called {
        Some(program) => format!("{} v{VERSION}", program.name()),
        None => concat!("rootrank ", env!("CARGO_PKG_VERSION")).into(),
    }
}

/// Scripts look for every message on standard output.
fn say(line: &str) -> Result<()> {
    print(&format!("{}\n", neutralise(line)))
}
