//! `rootrank probe`: measures the network, and says where it is broken.

mod cards;
mod mesh;
mod rping;
mod show;
mod stamp;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{Args, Subcommand, value_parser};
use rootrank_fabric::{Status, Survey, conclude};
use rootrank_files::{Kind, Target};
use rootrank_probe::{Round, Stop, agent, view};
use rootrank_report::{Page, Style, to_json};

use crate::{
    NEGATIVE,
    output::{self, ListFormat, Look},
};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(Subcommand)]
pub enum Probe {
    /// Probe between many hosts, and locate the bad NIC, link or switch
    Mesh(Box<mesh::Mesh>),
    /// Ping from one Ascend card of this machine to others, with RPing
    Rping(rping::Rping),
    /// Probe one STAMP reflector
    Send(stamp::Send),
    /// Answer STAMP probes for a while
    Reflect(stamp::Reflect),
    /// Show a saved probe, or judge the files of MindCluster's pingmesh
    Show(show::Show),
    /// A mesh's part on one host
    #[command(hide = true)]
    Agent {
        /// Only print the version of its conversation
        #[arg(long)]
        protocol: bool,
    },
    /// The process of one Ascend card
    #[command(hide = true)]
    Card,
}

impl Probe {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Mesh(command) => interruptible(|stop| command.run(stop)),
            Self::Rping(command) => interruptible(|stop| command.run(stop)),
            Self::Send(command) => interruptible(|stop| command.run(stop)),
            Self::Reflect(command) => interruptible(|stop| command.run(stop)),
            Self::Show(command) => command.run(),
            Self::Agent { protocol: true } => output::print(&format!("{}\n", agent::PROTOCOL)).map(|()| 0),
            Self::Agent { protocol: false } => agent::serve(&card_command).map(|()| 0),
            Self::Card => rootrank_probe::rping::serve().map(|()| 0),
        }
    }
}

fn interruptible(work: impl FnOnce(&Stop) -> Result<u8>) -> Result<u8> {
    let stop = Stop::on_signals()?;
    match work(&stop) {
        Err(_) if stop.is_requested() => {
            output::tell("error", "interrupted");
            Ok(INTERRUPTED)
        }
        result => result,
    }
}

/// This program, unless it runs inside another, such as Python.
fn own_program() -> PathBuf {
    rootrank_cluster::own_binary().unwrap_or("rootrank".into())
}

fn card_command() -> Command {
    let mut command = Command::new(own_program());
    command.args(["probe", "card"]);
    command
}

fn read<T, E: Into<anyhow::Error>>(path: &Path, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(&String::from_utf8_lossy(&bytes))
        .map_err(Into::into)
        .with_context(|| format!("cannot use {}", path.display()))
}

#[derive(Args)]
#[command(next_help_heading = "Traffic")]
struct Traffic {
    /// Source ports for each pair, each of which may take another path
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u16).range(1..=512))]
    ports: u16,
    /// Packets from each port
    #[arg(long, value_name = "N", default_value_t = 25, value_parser = value_parser!(u32).range(1..=10_000))]
    packets: u32,
    /// MTU-sized packets from each port, over UDP; fewer than 3 prove nothing
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(..=1000))]
    large: u32,
    /// The most packets a second from or to one endpoint
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = value_parser!(u32).range(1..=50_000))]
    rate: u32,
    /// How long to wait for a reply [default: 1000 over UDP, 100 with RPing]
    #[arg(long, value_name = "MS", value_parser = value_parser!(u64).range(1..=60_000))]
    timeout: Option<u64>,
    /// The DSCP of UDP packets
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u8).range(..64))]
    dscp: u8,
}

impl Traffic {
    fn round(&self, default_timeout_ms: u64) -> Round {
        let Self { ports, packets, large, rate, .. } = *self;
        let timeout = Duration::from_millis(self.timeout.unwrap_or(default_timeout_ms));
        // A reflector that outlives a run must not add the next one's packets to its count.
        let session = (std::process::id() % 60_000) as u16 + 1;
        Round { ports, packets, large, rate, timeout, session }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct Delivery {
    /// The form of the result
    #[arg(long, value_enum, default_value = "text")]
    format: ListFormat,
    /// Also save the JSON, for `analyze` and `probe show`
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    look: Look,
}

impl Delivery {
    /// Comes before the probe, so that a bad path costs no measurement.
    fn target(&self, inputs: &[PathBuf]) -> Result<Option<Target>> {
        let kind =
            Kind { name: "a saved probe", begins: |head| Survey::begins(&String::from_utf8_lossy(head)) };
        Ok(self.output.as_deref().map(|path| Target::new(path, kind, inputs)).transpose()?)
    }

    fn deliver(&self, survey: &Survey, file: Option<Target>) -> Result<u8> {
        self.deliver_with(survey, file, serde_json::Map::new(), |_, _| {})
    }

    /// `more` adds keys to the JSON, and `extend` adds sections to the text.
    fn deliver_with(
        &self,
        survey: &Survey,
        file: Option<Target>,
        more: impl serde::Serialize,
        extend: impl FnOnce(&mut Page, Style),
    ) -> Result<u8> {
        #[derive(serde::Serialize)]
        struct Both<A, B> {
            #[serde(flatten)]
            saved: A,
            #[serde(flatten)]
            more: B,
        }
        let (conclusion, style) = (conclude(survey), self.look.style());
        let whole = Both { saved: survey.with(&conclusion), more };
        output::print(&match self.format {
            ListFormat::Json => to_json(&whole),
            ListFormat::Text => {
                let mut page = view::page(survey, &conclusion, style);
                extend(&mut page, style);
                page.to_terminal(style)
            }
        })?;
        if let Some(file) = file {
            file.write(&serde_json::to_vec(&whole)?)?;
        }
        Ok(if conclusion.status == Status::Clean { 0 } else { NEGATIVE })
    }
}
