//! `probe mesh`: from a host list, a Slurm job or pods to the place of a fault.

use std::{collections::HashSet, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args, value_parser};
use rootrank_fabric::topology;
use rootrank_probe::{
    CardsSetup, Choice, IpNet, Setup, Stop, UdpSetup,
    mesh::{
        self, Host, RECHECK_FACTOR,
        choose::{Reachable, server, suspects},
    },
    rping::MOST_PACKETS,
    stamp::Key,
};

use super::{Delivery, Traffic, cards, read, stamp};
use crate::{
    commands::reach::{JobName, Reach},
    output,
};

#[derive(Args)]
#[command(group = ArgGroup::new("job").required(true))]
pub struct Mesh {
    #[command(flatten)]
    name: JobName,
    /// Keep to the hosts that this JSON report of `analyze` blames or suspects
    #[arg(long, value_name = "REPORT")]
    suspects: Option<PathBuf>,
    #[command(flatten)]
    reach: Reach,
    /// Give up on a host that is this late
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u64).range(1..=3600))]
    patience: u64,
    /// Give up altogether after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = value_parser!(u64).range(1..=86_400))]
    time_limit: u64,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    traffic: Traffic,
    #[command(flatten)]
    cards: cards::Cards,
    #[command(flatten)]
    delivery: Delivery,
}

#[derive(Args)]
#[command(next_help_heading = "Network")]
struct Network {
    /// Probe the Ascend cards' own network with RPing, and not the hosts' with UDP
    #[arg(long)]
    rping: bool,
    /// With --rping, only these cards, by physical id
    #[arg(long, value_name = "ID", value_delimiter = ',', requires = "rping")]
    devices: Vec<u32>,
    /// Probe from these interfaces [default: that of the default route]
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with_all = ["rping", "rank_table"])]
    interface: Vec<String>,
    /// Probe from every interface in this subnet
    #[arg(long, value_name = "CIDR", value_parser = stamp::subnet, conflicts_with_all = ["rping", "rank_table"])]
    subnet: Option<IpNet>,
    /// The UDP port of the reflectors [default: any free one]
    #[arg(long, conflicts_with = "rping")]
    port: Option<u16>,
    /// The rails are not joined: each NIC probes only its like on other hosts
    #[arg(long)]
    rails: bool,
    /// Slurm's topology.conf, for the leaf of each host
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// Lines of `ADDRESS NAME`, for the switches that traces meet
    #[arg(long, value_name = "FILE")]
    switch_names: Option<PathBuf>,
}

impl Mesh {
    pub fn run(self, stop: &Stop) -> Result<u8> {
        let (network, file) = (&self.network, self.delivery.target(&[])?);
        let leaves = network.topology.as_deref().map(|path| read(path, topology::slurm)).transpose()?;
        let names =
            network.switch_names.as_deref().map(|path| read(path, topology::switch_names)).transpose()?;
        let (setup, servers, reachable) = (self.setup()?, self.cards.servers()?, self.reachable()?);
        let chosen = match &self.suspects {
            Some(path) => {
                let (named, witnesses) =
                    suspects(&read(path, |text| serde_json::from_str(text))?, &reachable)?;
                for &witness in &witnesses {
                    output::tell("note", format_args!("{} joins as a witness", reachable[witness].0));
                }
                [named, witnesses].concat()
            }
            None => (0..reachable.len()).collect(),
        };
        let host = |at: usize| {
            let (name, _, routes) = reachable[at].clone();
            let setup = match &setup {
                Setup::Cards(cards) if !servers.is_empty() => {
                    Setup::Cards(cards.on(server(&servers, &reachable, at)?))
                }
                other => other.clone(),
            };
            Ok(Host {
                leaf: leaves.as_ref().and_then(|leaves| leaves.get(&name).cloned()),
                name,
                routes,
                setup,
            })
        };
        let hosts: Vec<_> = chosen.into_iter().map(host).collect::<Result<_>>()?;
        ensure!(hosts.len() > 1 || network.rping, "a mesh needs two hosts");
        if let Some(host) = hosts.iter().find(|host| leaves.is_some() && host.leaf.is_none()) {
            output::warn(format_args!("the topology does not place {}", host.name));
        }
        let mesh = mesh::Mesh {
            hosts,
            carry: self.reach.carry()?,
            round: self.traffic.round(if network.rping {
                cards::REPLY_TIMEOUT_MS
            } else {
                stamp::REPLY_TIMEOUT_MS
            }),
            rails: network.rails,
            fanout: self.reach.fanout(),
            patience: Duration::from_secs(self.patience),
            time_limit: Duration::from_secs(self.time_limit),
        };
        let mut survey = mesh.run(stop)?;
        survey.switch_names = names.unwrap_or_default();
        self.delivery.deliver(&survey, file)
    }

    fn setup(&self) -> Result<Setup> {
        let Network { rping, devices, interface, subnet, port, .. } = &self.network;
        if !rping {
            ensure!(self.cards.servers()?.is_empty(), "a rank table has the addresses of cards; add --rping");
            let choice = Choice { interfaces: interface.clone(), subnet: *subnet };
            let (key, port) = (Key::random()?, port.unwrap_or(0));
            return Ok(Setup::Udp(UdpSetup { key, choice, port, dscp: self.traffic.dscp }));
        }
        let most = self.traffic.packets * RECHECK_FACTOR;
        ensure!(most <= MOST_PACKETS, "with --rping, --packets is at most {}", MOST_PACKETS / RECHECK_FACTOR);
        ensure!(
            devices.iter().collect::<HashSet<_>>().len() == devices.len(),
            "--devices names a card twice"
        );
        let settings = self.cards.settings(most);
        Ok(Setup::Cards(CardsSetup { devices: devices.clone(), addresses: Vec::new(), settings }))
    }

    fn reachable(&self) -> Result<Vec<Reachable>> {
        let job = self.reach.job(&self.name, None, Duration::from_secs(self.patience))?;
        Ok(job
            .members()
            .iter()
            .map(|member| (member.node.clone(), member.name.clone(), member.routes.clone()))
            .collect())
    }
}
