//! The subcommands. Each returns its exit status.

mod analyze;
pub mod ascend_fd;
mod collect;
mod digest;
mod explain;
mod gathering;
mod generate;
mod history;
mod live;
mod probe;
mod reach;
mod record;
mod rules;
mod run;
mod show;
mod stacks;
mod watch;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Say which rank failed first, why, and what to do
    #[command(visible_alias = "analyse")]
    Analyze(Box<analyze::Analyze>),
    /// List a job's ranks, communicators or settings
    Show(show::Show),
    /// Reduce one node's logs to a small file that `analyze` takes in their place
    Digest(digest::Digest),
    /// Diagnose a job where it ran: gather digests through Slurm, Kubernetes or ssh
    Collect(Box<collect::Collect>),
    /// Run a job, give the verdict if it fails or hangs, and restart it if asked
    Run(Box<run::Run>),
    /// Say where a running job hangs, from the stacks of its ranks
    Stacks(Box<stacks::Stacks>),
    /// Follow a running job's logs, and give the verdict when it fails, hangs or ends
    Watch(Box<watch::Watch>),
    /// The half of `stacks` that runs on each node
    #[command(hide = true)]
    TakeStacks(stacks::TakeStacks),
    /// List many jobs, their common failures and the nodes on which they fail
    History(history::History),
    /// Explain an error code, a rule or a pasted log line
    Explain(explain::Explain),
    /// Probe the network, and locate the bad NIC, link or switch
    #[command(subcommand)]
    Probe(probe::Probe),
    /// Sample cards, ports and processes while a job runs, for `analyze` to explain why it is slow
    Record(record::Record),
    /// List, check and import rules
    #[command(subcommand)]
    Rules(rules::Rules),
    /// Print the man page, or the completions for a shell
    Generate(generate::Generate),
    #[command(flatten)]
    AscendFd(Box<ascend_fd::AscendFd>),
}

impl Command {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Analyze(command) => command.run(),
            Self::Show(command) => command.run(),
            Self::Digest(command) => command.run(),
            Self::Collect(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Stacks(command) => command.run(),
            Self::Watch(command) => command.run(),
            Self::TakeStacks(command) => command.run(),
            Self::History(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Probe(command) => command.run(),
            Self::Record(command) => command.run(),
            Self::Rules(command) => command.run(),
            Self::Generate(command) => command.run(),
            Self::AscendFd(command) => command.run(None),
        }
    }
}
