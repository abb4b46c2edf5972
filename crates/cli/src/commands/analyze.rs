//! `rootrank analyze`

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args, ValueEnum};
use rootrank_facts::{Lang, Status, Verdict};
use rootrank_report::{self as report, Style, html};

use super::gathering::{Gathering, gather};
use crate::{
    NEGATIVE,
    destination::{Destination, Sink},
    input::{Input, discard, warn_of_skips},
    output::Look,
};

#[derive(Args)]
#[command(group(ArgGroup::new("job")))]
pub struct Analyze {
    #[command(flatten)]
    input: Input,
    /// Logs or a digest of a good run; what it did not print is shown as a lead
    #[arg(long, value_name = "PATH")]
    baseline: Vec<PathBuf>,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    gathering: Gathering,
}

/// How a verdict is shown.
#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    look: Look,
    /// The form of the report; `hosts` prints only the hosts to exclude, for `sbatch --exclude` [default: text, or by a
    /// saved file's ending]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// End with status 1 if the job's state is this, or worse
    #[arg(long, value_enum, value_name = "STATE")]
    fail_on: Option<Threshold>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Html,
    Hosts,
}

#[derive(Clone, Copy, ValueEnum)]
enum Threshold {
    Failed,
    Degraded,
}

impl Analyze {
    pub fn run(self) -> Result<u8> {
        let Self { input, baseline, report, destination, gathering } = self;
        if !gathering.names_a_job() {
            let sink = destination.open(input.given())?;
            return report.deliver(input.analyze(baseline, false)?, input.paths(), &sink);
        }
        let sink = destination.open(input.given())?.private();
        let verdict = input.analyze_gathered(baseline, |span, catalog| {
            Ok(gather(&gathering.job(span)?, &gathering.options(input.given())?, catalog)?.digest)
        })?;
        report.deliver(verdict, &[], &sink)
    }
}

impl Report {
    /// Returns the exit status. The page takes the lines around its quotes from `logs`.
    pub fn print(&self, verdict: Verdict, logs: &[PathBuf]) -> Result<u8> {
        self.deliver(verdict, logs, &Sink::default())
    }

    pub fn deliver(&self, verdict: Verdict, logs: &[PathBuf], sink: &Sink) -> Result<u8> {
        sink.deliver(self.format, Format::Text, self.style(), |format, style| {
            render(&verdict, logs, format, style)
        })?;
        let status = self.status(&verdict);
        discard(verdict);
        Ok(status)
    }

    /// For a command whose standard output is its job's. Without a file, nothing happens.
    pub fn save(&self, verdict: &Verdict, sink: &Sink) -> Result<()> {
        sink.save(self.format, Format::Text, self.style(), |format, style| {
            render(verdict, &[], format, style)
        })
    }

    /// The same command's report for standard error. Beside a file, that is the text form.
    pub fn for_standard_error(&self, verdict: &Verdict, sink: &Sink) -> String {
        let format = self.format.filter(|_| !sink.is_file()).unwrap_or(Format::Text);
        render(verdict, &[], format, self.look.style_for(std::io::stderr()))
    }

    pub fn style(&self) -> Style {
        self.look.style()
    }

    pub fn status(&self, verdict: &Verdict) -> u8 {
        match (verdict.status, self.fail_on) {
            (Status::Failed, Some(_)) | (Status::Degraded, Some(Threshold::Degraded)) => NEGATIVE,
            _ => 0,
        }
    }
}

fn render(verdict: &Verdict, logs: &[PathBuf], format: Format, style: Style) -> String {
    match format {
        Format::Text => report::text(verdict, style),
        Format::Json => report::json(verdict, style.lang),
        Format::Markdown => report::markdown(verdict, style),
        Format::Html => html::render(verdict, &extras(verdict, logs), style.lang),
        Format::Hosts => {
            warn_of_skips(&verdict.read.skipped);
            report::hosts(verdict)
        }
    }
}

/// Reads what the page shows beyond the verdict.
fn extras(verdict: &Verdict, paths: &[PathBuf]) -> html::Extras {
    const PROBES: usize = 4;
    /// The page has room for a matrix that would fill so many columns of a terminal.
    const WIDTH: usize = 190;
    let matched: Vec<_> = verdict.findings.iter().map(|finding| &finding.evidence).collect();
    let mut probes = Vec::new();
    for survey in rootrank_pipeline::surveys(paths, &matched).iter().take(PROBES) {
        let conclusion = rootrank_fabric::conclude(survey);
        for &lang in Lang::ALL {
            let style = Style { lang, width: WIDTH, ..Style::default() };
            probes.push((lang, rootrank_probe::view::page(survey, &conclusion, style)));
        }
    }
    html::Extras { excerpts: rootrank_pipeline::surroundings(paths, &html::quotes(verdict)), probes }
}
