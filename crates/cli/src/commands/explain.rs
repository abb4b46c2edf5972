//! `rootrank explain`

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use clap::Args;
use rootrank_report::rules as view;

use crate::{
    NEGATIVE,
    output::{ListFormat, Listing, print},
    site::SiteRules,
};

/// More than this is a log, and no pasted message.
const LONGEST_QUERY: u64 = 1 << 20;

#[derive(Args)]
pub struct Explain {
    /// A rule id, a code of ascend-fd, an error code (EI0006, Xid 79, exit 137, signal 7, CUDA 700), a number or a log line; - for standard input
    #[arg(required = true, allow_negative_numbers = true)]
    query: Vec<String>,
    #[command(flatten)]
    rules: SiteRules,
    #[command(flatten)]
    output: Listing,
}

impl Explain {
    pub fn run(self) -> Result<u8> {
        let (catalog, style, query) = (self.rules.catalog()?, self.output.look.style(), self.query()?);
        let readings = catalog.readings(&query);
        let found: Vec<_> = readings.iter().map(|reading| reading.rule).collect();
        print(&match self.output.format {
            ListFormat::Json => view::to_json(&found, &catalog, style.lang),
            ListFormat::Text if found.is_empty() => view::suggestions(&query, &catalog, style),
            ListFormat::Text if !readings[0].name.is_empty() => view::number(&readings, &catalog, style),
            ListFormat::Text => view::explanations(&found, &catalog, style),
        })?;
        Ok(if found.is_empty() { NEGATIVE } else { 0 })
    }

    fn query(&self) -> Result<String> {
        let mut query = self.query.join(" ");
        if query == "-" {
            let mut bytes = Vec::new();
            io::stdin()
                .take(LONGEST_QUERY + 1)
                .read_to_end(&mut bytes)
                .context("cannot read standard input")?;
            ensure!(
                bytes.len() as u64 <= LONGEST_QUERY,
                "that is more than 1 MiB; give a log to `rootrank analyze`"
            );
            query = String::from_utf8_lossy(&bytes).into_owned();
        }
        ensure!(!query.trim().is_empty(), "there is nothing to explain; give a code or a log line");
        Ok(query)
    }
}
