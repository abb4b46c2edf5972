//! `rootrank show`

use anyhow::Result;
use clap::{Args, ValueEnum};
use rootrank_report::show::{self, Subject};

use crate::{
    input::{Input, discard, warn_of_skips},
    output::{ListFormat, Listing, print},
};

#[derive(Args)]
pub struct Show {
    /// What to list
    #[arg(value_enum)]
    what: What,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Listing,
}

#[derive(Clone, Copy, ValueEnum)]
enum What {
    /// Each rank's host, card and addresses
    Ranks,
    /// Each communicator's members and properties
    Groups,
    /// The settings in effect, and where ranks differ
    Settings,
    /// Who each process is taken to be, and how each explanation fared
    Reasoning,
}

impl Show {
    pub fn run(self) -> Result<u8> {
        let verdict = self.input.analyze(Vec::new(), matches!(self.what, What::Reasoning))?;
        warn_of_skips(&verdict.read.skipped);
        let subject = match self.what {
            What::Ranks => Subject::Ranks,
            What::Groups => Subject::Groups,
            What::Settings => Subject::Settings,
            What::Reasoning => Subject::Reasoning,
        };
        print(&match self.output.format {
            ListFormat::Text => show::text(&verdict, subject, self.output.look.style()),
            ListFormat::Json => show::json(&verdict, subject),
        })?;
        discard(verdict);
        Ok(0)
    }
}
