//! `rootrank record`: samples a node while a job runs.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::Args;
use rootrank_sensors::record::{Options, Target, record};

use crate::output;

#[derive(Args)]
pub struct Record {
    /// Where to write; each node makes a folder of its own name there
    #[arg(short, long, value_name = "FOLDER", default_value = "rootrank-record")]
    output: PathBuf,
    /// Time between samples
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = seconds)]
    interval: Duration,
    /// Give up a call of a vendor tool after this long
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    tool_timeout: Duration,
    /// Do not check the Ascend cards and their ports before and after
    #[arg(long)]
    no_port_checks: bool,
    /// Watch these running processes and their descendants, until they end
    #[arg(long, value_name = "PID", value_delimiter = ',', conflicts_with = "command")]
    pid: Vec<u32>,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with = "command")]
    duration: Option<Duration>,
    /// The job to run. Without it or --pid, watch every process that has a rank, until a signal comes
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.1..1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds, at least 0.1")
}

impl Record {
    pub fn run(self) -> Result<u8> {
        let target = match (self.command, self.pid) {
            (command, _) if !command.is_empty() => Target::Command(command),
            (_, pids) if !pids.is_empty() => Target::Processes(pids),
            _ => Target::Ranks,
        };
        Ok(record(&Options {
            folder: self.output,
            interval: self.interval,
            tool_timeout: self.tool_timeout,
            port_checks: !self.no_port_checks,
            target,
            duration: self.duration,
            warn: |problem| output::tell("warning", format_args!("{problem}")),
        })?)
    }
}
