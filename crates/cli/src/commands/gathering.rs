//! The flags that say what to bring from a job's nodes, for `collect` and `analyze`.

use std::{
    path::{self, Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use rootrank_collect::{Collection, Job, Options, Selection, Span};
use rootrank_pipeline::Catalog;

use super::reach::{JobName, Reach};
use crate::output::warn;

/// The report lists the rest.
const MOST_WARNINGS: usize = 8;

/// The command declares the group `job`.
#[derive(Args)]
#[command(next_help_heading = "A job on a cluster")]
pub struct Gathering {
    #[command(flatten)]
    name: JobName,
    #[command(flatten)]
    logs: NodeLogs,
    /// Also read this once, on this machine
    #[arg(long, value_name = "PATH", requires = "job")]
    shared: Vec<PathBuf>,
    /// The folder in which the site's Slurm epilog saves digests
    #[arg(long, env = "ROOTRANK_SAVED", value_name = "FOLDER")]
    saved: Option<PathBuf>,
    /// The time limit of each command on a node
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = value_parser!(u32).range(1..))]
    timeout: u32,
    #[command(flatten)]
    reach: Reach,
}

#[derive(Args)]
pub struct NodeLogs {
    /// Also read this on each node; '*', '~/' and '{node}' are expanded there
    #[arg(long, value_name = "PATH", requires = "job")]
    path: Vec<String>,
    /// Which of the usual places to read
    #[arg(long, value_delimiter = ',', default_value = "job,host", value_name = "KINDS")]
    usual: Vec<Usual>,
}

impl NodeLogs {
    /// Nodes usually share the folder that the user stands in. A container has its own.
    pub fn selection(&self, in_containers: bool) -> Result<Selection> {
        let is_kept = |path: &str| in_containers || path.starts_with("~/");
        let paths = self
            .path
            .iter()
            .map(|path| if is_kept(path) { Ok(path.clone()) } else { absolute(path.as_ref()) });
        Ok(Selection {
            job: self.usual.contains(&Usual::Job),
            host: self.usual.contains(&Usual::Host),
            paths: paths.collect::<Result<_>>()?,
        })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Usual {
    /// CANN's and MindIE's own logs
    Job,
    /// Kernel, device and platform logs
    Host,
    None,
}

impl Gathering {
    pub fn names_a_job(&self) -> bool {
        let JobName { slurm, kube, ssh } = &self.name;
        slurm.is_some() || kube.is_some() || ssh.is_some()
    }

    /// The ends that `span` has replace the scheduler's.
    pub fn job(&self, span: Span) -> Result<Job> {
        let mut job = self.reach.job(&self.name, self.saved.as_deref(), self.time())?;
        job.span = span.or(job.span);
        Ok(job)
    }

    pub fn time(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }

    pub fn selection(&self) -> Result<Selection> {
        self.logs.selection(self.name.kube.is_some())
    }

    /// They keep nothing on disk. `more` are further paths on this machine.
    pub fn options(&self, more: &[PathBuf]) -> Result<Options> {
        Ok(Options {
            selection: self.selection()?,
            shared: self.shared.iter().chain(more).map(|path| absolute(path)).collect::<Result<_>>()?,
            folder: None,
            fresh: false,
            bundle: None,
            redact: false,
            carry: self.reach.carry()?,
            fanout: self.reach.fanout(),
            time: self.time(),
        })
    }
}

/// Warns of the nodes and records that could not be read.
pub fn gather(job: &Job, options: &Options, catalog: &Catalog) -> Result<Collection> {
    let collection = rootrank_collect::gather(job, options, catalog)?;
    for gap in collection.gaps.iter().take(MOST_WARNINGS) {
        warn(format_args!("{}: {}", gap.file, gap.detail));
    }
    if let more @ 1.. = collection.gaps.len().saturating_sub(MOST_WARNINGS) {
        warn(format_args!("and {more} more"));
    }
    ensure!(!collection.digest.logs.is_empty(), "no log could be read; name the job's logs with --path");
    Ok(collection)
}

fn absolute(path: &Path) -> Result<String> {
    let absolute = path::absolute(path).with_context(|| format!("cannot use the path {path:?}"))?;
    Ok(absolute.to_string_lossy().into())
}
