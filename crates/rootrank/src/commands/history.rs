//! `rootrank history`

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use crate::output::{ListFormat, Listing, print, warn};

const SHOWN_PROBLEMS: usize = 5;

#[derive(Args)]
pub struct History {
    /// Reports saved with `--format json`: files, folders or archives; - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// List what was to blame in at least this many jobs
    #[arg(long, value_name = "N", default_value = "2")]
    min_jobs: NonZeroUsize,
    #[command(flatten)]
    output: Listing,
}

impl History {
    pub fn run(self) -> Result<u8> {
        let ((reports, problems), style) = (rootrank_history::read(&self.paths), self.output.look.style());
        let shown = if style.verbose { problems.len() } else { SHOWN_PROBLEMS };
        problems.iter().take(shown).for_each(warn);
        if let more @ 1.. = problems.len().saturating_sub(shown) {
            warn(format_args!("and {more} more; -v lists them"));
        }
        ensure!(!reports.is_empty(), "no report could be read");
        let history = rootrank_history::History::new(&reports, self.min_jobs.get());
        print(&match self.output.format {
            ListFormat::Text => history.text(style),
            ListFormat::Json => rootrank_report::to_json(&history),
        })?;
        Ok(0)
    }
}
