//! The jobs that accounting knows of some period, and where their output is. No node is asked anything.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result};
use rootrank_facts::Arrange;

use super::{
    Slurm,
    outputs::Finder,
    record::{self, JobRecord},
};
use crate::{
    Span,
    order::{LINGER, SKEW},
    places::matching,
    span,
};

/// What `collect` calls the jobs with which it reaches nodes.
const OWN_JOBS: &str = "rootrank";

/// One run of a job; a requeued job has several.
pub struct PastRun {
    pub id: String,
    pub name: String,
    pub user: String,
    pub state: String,
    pub span: Span,
    pub nodes: String,
    /// The states of the run and its steps, as `sacct` prints them.
    pub table: String,
    /// Its output, as far as that is still there.
    pub files: Vec<PathBuf>,
}

/// The runs of each job that started, oldest first. `options` are the user's own for `sacct`.
pub fn past_jobs(period: Span, options: &[String], time: Duration) -> Result<Vec<Vec<PastRun>>> {
    let flag = |name: &str, seconds| {
        format!("--{name}={}", span::local(seconds).civil().strftime("%Y-%m-%dT%H:%M:%S"))
    };
    let ends = [("starttime", period.since), ("endtime", period.until)];
    let ends: Vec<_> = ends.into_iter().filter_map(|(name, seconds)| Some(flag(name, seconds?))).collect();
    let filter: Vec<_> = options.iter().chain(&ends).map(String::as_str).collect();
    let table = record::accounting_table(&Slurm { time }, &filter).context("cannot ask sacct")?;
    let mut runs = record::runs(&table);
    runs.retain(|run| run.has_started() && run.name != OWN_JOBS);
    runs.arrange_by_key(|run| run.span.since);

    // Slurm empties the file when a job starts, so one with a fixed name holds only the last job's output.
    let (mut finder, mut writers) = (Finder::default(), HashMap::new());
    for (index, run) in runs.iter().enumerate() {
        let files = finder.patterns(run).into_iter().flat_map(|pattern| matching(&pattern));
        writers.extend(files.filter(|file| may_be_output_of(run, file)).map(|file| (file, index)));
    }
    let mut runs: Vec<_> = runs.into_iter().map(PastRun::new).collect();
    writers.into_iter().for_each(|(file, index)| runs[index].files.push(file.into()));
    let mut jobs = BTreeMap::<_, Vec<_>>::new();
    runs.into_iter().for_each(|run| jobs.entry(run.id.clone()).or_default().push(run));
    Ok(jobs.into_values().collect())
}

/// A file that is not named after the job must have been last written while it ran.
fn may_be_output_of(run: &JobRecord, file: &str) -> bool {
    let number = run.array.as_ref().map_or(&run.number, |(array, _)| array);
    let mut numbers = file.split(|c: char| !c.is_ascii_digit()).map(|digits| digits.trim_start_matches('0'));
    let written =
        fs::metadata(file).ok().filter(fs::Metadata::is_file).and_then(|status| status.modified().ok());
    written.is_some_and(|written| {
        numbers.any(|digits| digits == number || digits == run.number)
            || run.span.widened(SKEW, LINGER).contains(span::seconds(written))
    })
}

impl PastRun {
    fn new(run: JobRecord) -> Self {
        // With no id and no times, the table goes with whatever the logs call the job, in any time zone.
        let steps: String = run.step_states.iter().map(|state| format!("{state}|\n")).collect();
        Self {
            table: format!("State|NodeList\n{}|{}\n{steps}", run.state, run.nodes),
            id: run.label,
            name: run.name,
            user: run.user,
            state: run.state,
            span: run.span,
            nodes: run.nodes,
            files: Vec::new(),
        }
    }
}
