//! What a mesh says to an agent, and an agent to a card's process.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use rootrank_fabric::{Endpoint, Flow, rank_table::Server};
use serde::{Deserialize, Serialize};

use crate::{
    Choice, rping,
    stamp::{Key, Tally},
};

/// How to probe each pair.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Round {
    /// Source ports, each of which may take another path.
    pub ports: u16,
    /// From each port.
    pub packets: u32,
    /// Probes as large as the MTU, from each port. UDP only.
    pub large: u32,
    /// Packets a second from one endpoint, and in a mesh also to one.
    pub rate: u32,
    /// How long to wait for the last reply.
    pub timeout: Duration,
    /// Tells the round's packets from stragglers. Large probes use the next number.
    pub session: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Setup {
    Udp(UdpSetup),
    Cards(CardsSetup),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UdpSetup {
    pub key: Key,
    pub choice: Choice,
    /// 0 takes any free port.
    pub port: u16,
    pub dscp: u8,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CardsSetup {
    /// Physical ids; all cards if empty.
    pub devices: Vec<u32>,
    /// From a rank table. If empty, the machine is asked.
    pub addresses: Vec<(u32, String)>,
    pub settings: rping::Settings,
}

impl CardsSetup {
    pub fn on(&self, server: &Server) -> Self {
        let cards = server.cards.iter();
        let addresses = cards.filter_map(|card| Some((card.device, card.addresses.first()?.text.clone())));
        Self { addresses: addresses.collect(), ..self.clone() }
    }
}

/// A station is one of an agent's endpoints. Lists of lists have one entry for each station, in order.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered with a list of [`Opened`].
    Open { setup: Setup, lifetime: Duration },
    /// Only these may be answered from now on.
    Admit(Vec<IpAddr>),
    /// Answered when all is sent.
    Probe { targets: Vec<Vec<Target>>, round: Round },
    /// Answered with a [`Tally`] for each station, once no probe is left waiting.
    Count,
    /// Answered with a [`Probed`] for each station.
    Collect,
    /// Answered with a trace for each.
    Trace(Vec<Vec<Walk>>),
}

pub(crate) type Counted = Vec<Tally>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Opened {
    pub endpoint: Endpoint,
    /// Where it listens, or why it does not.
    pub port: Result<u16, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Target {
    pub address: String,
    pub port: u16,
}

pub(crate) type Probed = Result<Measured, String>;

#[derive(Default, Serialize, Deserialize)]
pub struct Measured {
    /// Their `to` is an index into the targets.
    pub flows: Vec<Flow>,
    /// For each target that answered, the number of routers on the way.
    pub routers: Vec<Option<u8>>,
    /// Replies that reached this host and found no room in the socket.
    pub overflow: u32,
}

/// A trace along one flow's own addresses and ports.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Walk {
    pub from_port: u16,
    pub to: SocketAddr,
    pub routers: u8,
}
