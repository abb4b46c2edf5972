//! The flags that say what to read, shared by the commands that read logs.

use std::{num::NonZeroUsize, path::PathBuf, thread};

use anyhow::{Result, ensure};
use clap::Args;
use rootrank_collect::Span;
use rootrank_facts::{Digest, Lang, Skip, Time, Verdict};
use rootrank_pipeline::{Catalog, Moment, Options};
use rootrank_report::words::skip_reason;

use crate::{output::warn, progress, redaction, site::SiteRules};

/// Which logs to read, and how.
#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct Logs {
    /// Log files, folders, archives or digests; - for standard input [default: a pipe]
    #[arg(value_name = "PATH", help_heading = None)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    rules: SiteRules,
    /// How many threads read [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Replace user names and addresses too; secrets are always masked
    #[arg(long)]
    redact: bool,
}

/// The logs, and which run in them to judge.
#[derive(Args)]
pub struct Input {
    #[command(flatten)]
    logs: Logs,
    /// Which run to judge, counted from 1 as the report lists them [default: the last]
    #[arg(long, value_name = "N")]
    attempt: Option<NonZeroUsize>,
    #[command(flatten)]
    pub period: Period,
}

#[derive(Args)]
pub struct Period {
    /// Leave out what came before this time, such as '2026-03-02 10:15', or 3h or 7d for a time ago
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// Leave out what came after this time
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
}

impl Period {
    fn ends<T>(&self, reading: fn(Moment) -> T) -> Result<(Option<T>, Option<T>)> {
        let is_reversed =
            self.since.zip(self.until).is_some_and(|(since, until)| since.seconds > until.seconds);
        ensure!(!is_reversed, "--since is later than --until");
        Ok((self.since.map(reading), self.until.map(reading)))
    }

    pub fn on_logs_clock(&self) -> Result<(Option<Time>, Option<Time>)> {
        self.ends(|moment| moment.clock)
    }

    pub fn span(&self) -> Result<Span> {
        self.ends(|moment| moment.seconds).map(|(since, until)| Span { since, until })
    }
}

impl Logs {
    fn options(&self) -> Result<Options> {
        Ok(Options { threads: self.threads.map(usize::from), ..Options::with(self.rules.catalog()?) })
    }

    pub fn digest(&self, node: Option<String>) -> Result<Digest> {
        let (paths, options) = (or_pipe(&self.paths)?, Options { node, ..self.options()? });
        self.redacted(progress::show(&options, |options| rootrank_pipeline::digest(&paths, options))?)
    }

    fn redacted(&self, mut digest: Digest) -> Result<Digest> {
        if self.redact {
            redaction::redactor().digest(&mut digest)?;
        }
        Ok(digest)
    }
}

impl Input {
    pub fn given(&self) -> &[PathBuf] {
        &self.logs.paths
    }

    /// The files from which a report may quote more than the digest holds.
    pub fn paths(&self) -> &[PathBuf] {
        if self.logs.redact { &[] } else { &self.logs.paths }
    }

    pub fn analyze(&self, baseline: Vec<PathBuf>, reasoning: bool) -> Result<Verdict> {
        let (since, until) = self.period.on_logs_clock()?;
        let (paths, options) =
            (or_pipe(&self.logs.paths)?, Options { since, until, reasoning, ..self.options(baseline)? });
        self.judge(
            progress::show(&options, |options| rootrank_pipeline::compact_digest(&paths, options))?,
            &options,
        )
    }

    /// For logs that `gather` brings from other machines, which apply the period each in its own time zone.
    pub fn analyze_gathered(
        &self,
        baseline: Vec<PathBuf>,
        gather: impl FnOnce(Span, &Catalog) -> Result<Digest>,
    ) -> Result<Verdict> {
        let options = self.options(baseline)?;
        self.judge(gather(self.period.span()?, &options.catalog)?, &options)
    }

    fn options(&self, baseline: Vec<PathBuf>) -> Result<Options> {
        Ok(Options { attempt: self.attempt.map(NonZeroUsize::get), baseline, ..self.logs.options()? })
    }

    fn judge(&self, digest: Digest, options: &Options) -> Result<Verdict> {
        let digest = self.logs.redacted(digest)?;
        let verdict = rootrank_pipeline::diagnose(&digest, options)?;
        discard(digest);
        Ok(verdict)
    }
}

/// With no path, what is piped in is read.
pub fn or_pipe(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if !paths.is_empty() {
        return Ok(paths.into());
    }
    ensure!(rootrank_pipeline::stdin_has_data(), "nothing to read: name a file or folder, or pipe a log in");
    Ok(vec!["-".into()])
}

/// For output that has no place to list what was skipped.
pub fn warn_of_skips(skipped: &[Skip]) {
    warn_of_first_skips(skipped, 5);
}

pub fn warn_of_first_skips(skipped: &[Skip], shown: usize) {
    let mut troubling = skipped.iter().filter(|skip| !skip.reason.is_no_log());
    for skip in troubling.by_ref().take(shown) {
        let detail = if skip.detail.is_empty() { String::new() } else { format!(" ({})", skip.detail) };
        warn(format_args!("{}: {}{detail}", skip.file, skip_reason(skip.reason, Lang::En)));
    }
    if let more @ 1.. = troubling.count() {
        warn(format_args!("and {more} more; `rootrank analyze -v` lists them"));
    }
}

/// Frees a large result on a thread that the program's exit does not wait for.
pub fn discard(result: impl Send + 'static) {
    let _ = thread::Builder::new().spawn(move || drop(result));
}
