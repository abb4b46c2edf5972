//! The flags that name a job on a cluster, and say how its nodes are reached. Every command that goes to other nodes
//! flattens both [`JobName`] and [`Reach`], so that the flags are the same in all.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use rootrank_cluster::{Carry, Fanout};
use rootrank_collect::{Job, kubernetes, slurm, ssh};

/// The command declares the group `job`, and may add to it.
#[derive(Args, Clone)]
pub struct JobName {
    /// A Slurm job
    #[arg(long, group = "job", value_name = "JOBID")]
    pub slurm: Option<String>,
    /// A Kubernetes job by name (Job, Volcano, Kubeflow, JobSet), or its pods by a label selector
    #[arg(long, group = "job", value_name = "JOB|SELECTOR")]
    pub kube: Option<String>,
    /// Hosts, such as 'node[01-16],login'; or @FILE for a host file
    #[arg(long, group = "job", value_name = "HOSTLIST")]
    pub ssh: Option<String>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Reaching nodes")]
pub struct Reach {
    /// The Kubernetes namespace [default: the context's]
    #[arg(short, long, requires = "kube")]
    namespace: Option<String>,
    /// How a Slurm job's nodes may be reached; srun is tried first
    #[arg(long, value_delimiter = ',', default_value = "srun,ssh", value_name = "TOOLS")]
    via: Vec<Via>,
    #[command(flatten)]
    tools: ToolOptions,
    /// One more argument for kubectl, as in --kubectl-option=--context=lab
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    kubectl_option: Vec<String>,
    /// The binary to copy to nodes that lack this version [default: this one, if it fits them]
    #[arg(long, value_name = "FILE")]
    carry: Option<PathBuf>,
    /// Copy no binary to any node
    #[arg(long, conflicts_with = "carry")]
    no_carry: bool,
    /// The path of rootrank on the nodes, or of a script that starts it; then no binary is copied
    #[arg(long, visible_alias = "program", value_name = "PATH", conflicts_with = "carry")]
    remote_binary: Option<String>,
    /// How many nodes at a time
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = value_parser!(u16).range(1..))]
    parallel: u16,
}

#[derive(Args, Clone)]
struct ToolOptions {
    /// One more argument for srun, as in --srun-option=--gpus=1
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    srun_option: Vec<String>,
    /// One more argument for ssh, as in --ssh-option=-Jgateway
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    ssh_option: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Via {
    Srun,
    Ssh,
    None,
}

impl Reach {
    /// Asks the scheduler, for at most `time` a question. `saved` is where a Slurm epilog keeps digests.
    pub fn job(&self, name: &JobName, saved: Option<&Path>, time: Duration) -> Result<Job> {
        let ToolOptions { srun_option, ssh_option } = &self.tools;
        if let Some(id) = &name.slurm {
            let srun_options = self.via.contains(&Via::Srun).then_some(&srun_option[..]);
            let ssh_options = self.via.contains(&Via::Ssh).then_some(&ssh_option[..]);
            slurm::job(&slurm::Query { id, srun_options, ssh_options, saved, time })
        } else if let Some(target) = &name.kube {
            let mut options = self.kubectl_option.clone();
            options.extend(self.namespace.iter().map(|namespace| format!("--namespace={namespace}")));
            kubernetes::job(&kubernetes::Query { target, options: &options, time })
        } else {
            let list = name.ssh.as_deref().unwrap_or_default();
            let from_file = list.strip_prefix('@').map(|file| ssh::read_host_file(file.as_ref()));
            ssh::job(from_file.transpose()?.as_deref().unwrap_or(list), ssh_option)
        }
    }

    pub fn carry(&self) -> Result<Carry> {
        if let Some(path) = &self.remote_binary {
            return Ok(Carry::Installed(path.clone()));
        }
        Ok(match &self.carry {
            Some(file) => Carry::File(
                fs::canonicalize(file).with_context(|| format!("cannot read {}", file.display()))?,
            ),
            None if self.no_carry => Carry::Never,
            None => Carry::Own,
        })
    }

    pub fn fanout(&self) -> Fanout {
        Fanout { width: self.parallel.into(), progress: true }
    }
}
