//! `rootrank history`

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use rootrank_collect::{Span, slurm};
use rootrank_history::Found;
use rootrank_pipeline::{Moment, Options};
use rootrank_report::{Style, to_json};

use crate::{
    destination::Destination,
    input::{Period, or_pipe, warn_of_first_skips, warn_of_skips},
    output::Look,
    progress,
    site::SiteRules,
};

const USUAL_PERIOD: &str = "7d";
/// Accounting is slow to list a month of a large cluster.
const SACCT_TIME: Duration = Duration::from_secs(600);

#[derive(Args)]
pub struct History {
    /// Logs, digests or saved JSON reports: files, folders or archives; - for standard input [default: a pipe]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The jobs that sacct knows, with their output; by default those of the last 7 days
    #[arg(long)]
    slurm: bool,
    /// One more argument for sacct, as in --sacct-option=--allusers
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, requires = "slurm")]
    sacct_option: Vec<String>,
    #[command(flatten)]
    period: Period,
    #[command(flatten)]
    rules: SiteRules,
    /// List the hosts, cards and causes that were to blame in at least this many jobs
    #[arg(long, value_name = "N", default_value = "2")]
    min_jobs: NonZeroUsize,
    #[command(flatten)]
    look: Look,
    /// The form of the output [default: by the ending of --output, or text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    destination: Destination,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Html,
}

impl History {
    pub fn run(self) -> Result<u8> {
        let (style, options) = (self.look.style(), Options::with(self.rules.catalog()?));
        let paths = if self.slurm { self.paths.clone() } else { or_pipe(&self.paths)? };
        let (sink, period) = (self.destination.open(&paths)?, self.period.on_logs_clock()?);
        let sink = if self.slurm { sink.private() } else { sink };
        let past = self.slurm.then(|| self.past_jobs()).transpose()?;
        let Found { jobs, skipped } = progress::show(&options, |options| {
            let mut found = rootrank_history::read(&paths, options, style.lang);
            found.absorb(rootrank_history::from_slurm(past.unwrap_or_default(), options, style.lang));
            found
        });
        if style.verbose {
            warn_of_first_skips(&skipped, usize::MAX)
        } else {
            warn_of_skips(&skipped)
        }
        ensure!(self.slurm || !jobs.is_empty(), "no job's log, digest or report could be read");
        let history = rootrank_history::History::new(jobs, period, self.min_jobs.get());
        let render = |format, style: Style| match format {
            Format::Text => history.text(style),
            Format::Json => to_json(&history),
            Format::Markdown => history.markdown(style),
            Format::Html => history.html(style.lang),
        };
        sink.deliver(self.format, Format::Text, style, render).map(|()| 0)
    }

    fn past_jobs(&self) -> Result<Vec<Vec<slurm::PastRun>>> {
        let usual = USUAL_PERIOD.parse::<Moment>().ok().map(|moment| moment.seconds);
        let span = self.period.span()?;
        ensure!(span.since.is_some() || span.until.is_none(), "with --slurm, --until needs --since");
        slurm::past_jobs(span.or(Span { since: usual, until: None }), &self.sacct_option, SACCT_TIME)
    }
}
