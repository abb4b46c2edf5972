//! `rootrank stacks`: where a running job hangs.

use std::{io, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use rootrank_pipeline::Options;
use rootrank_sensors::procfs::is_alive;
use rootrank_watch::stacks::{self, Depth, Sampler, Selector};

use super::{
    analyze::Report,
    live::{self, seconds},
    reach::{JobName, Reach},
};
use crate::{
    destination::Destination,
    input::warn_of_skips,
    output::{print, warn},
    site::SiteRules,
};

#[derive(Args)]
#[command(group(ArgGroup::new("job")))]
pub struct Stacks {
    /// The job's launcher, on this node or on the one host of --ssh
    #[arg(long, value_name = "PID", value_delimiter = ',', required_unless_present = "job", conflicts_with_all = ["slurm", "kube"])]
    pid: Vec<u32>,
    #[command(flatten)]
    name: JobName,
    /// The time from the first sample to the last
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    span: f64,
    /// Hold no rank even for a moment: read only Python's frames and each process's state
    #[arg(long)]
    no_attach: bool,

    /// Attach even to a program that stands in a wait which will then fail, such as epoll_wait
    #[arg(long, conflicts_with = "no_attach")]
    insist: bool,
    /// Keep the stacks in this file, which `analyze` reads beside the job's logs
    #[arg(long, value_name = "FILE")]
    save_stacks: Option<PathBuf>,
    #[command(flatten)]
    rules: SiteRules,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    destination: Destination,
}

impl Stacks {
    pub fn run(self) -> Result<u8> {
        let options = Options::with(self.rules.catalog()?);
        let file = live::stacks_file(self.save_stacks.as_deref(), &[])?;
        let sink = self.destination.open(&[])?;
        let nodes = live::nodes(&self.name, &self.reach)?;
        for pid in &self.pid {
            match &nodes {
                Some(nodes) => ensure!((nodes.job)()?.members().len() == 1, "a pid is that of one host"),
                None => ensure!(is_alive(*pid), "there is no process {pid}"),
            }
        }
        let selector = match &self.name.slurm {
            Some(id) => Selector::SlurmJob { id: id.clone(), run: None },
            None if self.pid.is_empty() => Selector::Users,
            None => Selector::Below(self.pid.iter().copied().collect()),
        };
        let depth = match () {
            _ if self.no_attach => Depth::Read,
            _ if self.insist => Depth::Insist,
            _ => Depth::Attach,
        };
        let samples = Sampler { selector, nodes }.take(depth, self.span)?;
        if let Some(Err(error)) =
            file.filter(|_| !samples.taken.is_empty()).map(|file| file.write(samples.text().as_bytes()))
        {
            warn(error);
        }
        let verdict = stacks::judge(samples, &live::stacks_name(self.save_stacks.as_deref()), &options)?;
        warn_of_skips(&verdict.read.skipped);
        self.report.deliver(verdict, &[], &sink)
    }
}

#[derive(Args)]
pub struct TakeStacks {}

impl TakeStacks {
    pub fn run(self) -> Result<u8> {
        let answer = stacks::answer(&io::read_to_string(io::stdin())?);
        print(&answer.context("this command is for `rootrank stacks`, of the same version")?)?;
        Ok(0)
    }
}
