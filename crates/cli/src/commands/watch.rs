//! `rootrank watch`

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};
use rootrank_facts::{Lang, Verdict};
use rootrank_files::Target;
use rootrank_pipeline::{
    Options,
    feed::{Feed, Scanner},
};
use rootrank_watch::{
    Event, LiveJob, Samples,
    stacks::{Sampler, Selector},
};

use super::{
    analyze::Report,
    live::{self, Timing},
    reach::{JobName, Reach},
};
use crate::{destination::Destination, input::warn_of_skips, output::warn, site::SiteRules};

/// However large the logs, the watch rests this many times as long as it worked, up to `LONGEST_REST`.
const REST: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(15);

#[derive(Args)]
#[command(group(ArgGroup::new("job")))]
pub struct Watch {
    /// The job's log files or folders; they need not exist yet [default with --slurm: the job's output]
    #[arg(value_name = "PATH", required_unless_present = "slurm")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    rules: SiteRules,
    /// The job's launcher on this node; the job has ended when it has
    #[arg(long, value_name = "PID", value_delimiter = ',')]
    pid: Vec<u32>,
    #[command(flatten)]
    name: JobName,
    /// When progress stops, take every rank's stack with py-spy or gdb
    #[arg(long)]
    stacks: bool,
    /// Keep the stacks of a hang in this file
    #[arg(long, value_name = "FILE", requires = "stacks")]
    save_stacks: Option<PathBuf>,
    /// A shell command to run once, with the final report as JSON on its standard input
    #[arg(long, value_name = "COMMAND")]
    on_verdict: Option<String>,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    destination: Destination,
}

impl Watch {
    pub fn run(self) -> Result<u8> {
        for path in &self.paths {
            let is_stream =
                path == Path::new("-") || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
            ensure!(
                !is_stream,
                "cannot follow {}: write the output to a file, and watch that; or use `rootrank run`",
                path.display()
            );
            if !path.exists() {
                warn(format_args!("{} does not exist yet", path.display()));
            }
        }
        // A file that cannot be written is better known now than at the hang.
        let stacks_file = live::stacks_file(self.save_stacks.as_deref(), &self.paths)?;
        let sink = self.destination.open(&self.paths)?;
        let lang = self.report.style().lang;
        let verdict = self.follow(stacks_file.as_ref(), lang)?;
        let status = self.report.deliver(verdict.clone(), &self.paths, &sink);
        if let Some(command) = &self.on_verdict {
            live::run_hook(command, &verdict, lang)?;
        }
        status
    }

    fn job(&self) -> Result<LiveJob> {
        let nodes = live::nodes(&self.name, &self.reach)?;
        if let Some(nodes) = nodes.as_ref().filter(|_| self.name.slurm.is_none()) {
            ensure!(self.stacks, "--ssh and --kube only say where to take stacks: add --stacks");
            (nodes.job)()?;
        }
        let selector = match &self.name.slurm {
            Some(id) => Selector::SlurmJob { id: id.clone(), run: None },
            None if nodes.is_none() && !self.pid.is_empty() => {
                Selector::Below(self.pid.iter().copied().collect())
            }
            None => Selector::Writing(self.paths.clone()),
        };
        let sampler = self.stacks.then(|| Sampler { selector, nodes: nodes.clone() });
        let job = LiveJob::new(self.pid.iter().copied().collect(), sampler);
        match &self.name.slurm {
            Some(id) => job.in_slurm(id, nodes.filter(|_| self.paths.is_empty())),
            None => Ok(job),
        }
    }

    fn follow(&self, stacks_file: Option<&Target>, lang: Lang) -> Result<Verdict> {
        let options = Options::with(self.rules.catalog()?);
        let scanner = Scanner::new(&options.catalog);
        let feed = Feed::new(self.paths.clone(), &scanner, &options);
        let name = live::stacks_name(self.save_stacks.as_deref());
        let mut watch = rootrank_watch::Watch::new(feed, &options, self.job()?, self.timing.patience(), name);
        let began = Instant::now();
        loop {
            let now = began.elapsed();
            for event in watch.look(now.as_secs_f64())? {
                match event {
                    Event::Final(verdict) => return Ok(*verdict),
                    Event::Sampled(samples) => keep(&samples, stacks_file),
                    event => live::announce(&event, lang),
                }
            }
            let rest = ((began.elapsed() - now) * REST).min(LONGEST_REST);
            thread::sleep(rest.max(self.timing.interval()));
        }
    }
}

fn keep(samples: &Samples, file: Option<&Target>) {
    warn_of_skips(&samples.missed);
    if samples.taken.is_empty() && samples.missed.is_empty() {
        warn("found no rank to take a stack of; say where the job runs with --pid, --slurm or --ssh");
    } else if let Some(Err(error)) = file.map(|file| file.write(samples.text().as_bytes())) {
        warn(error);
    }
}
