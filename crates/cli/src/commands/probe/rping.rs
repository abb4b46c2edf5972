//! `probe rping`: one card of this machine pings others, for some cycles.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum, value_parser};
use rootrank_fabric::rank_table::Wiring;
use rootrank_probe::{
    Stop,
    rping::{MOST_PACKETS, Ping, Pinging, Transport, machine::Machine, plane_of},
    view,
};
use serde::Serialize;

use super::{Delivery, card_command, cards, read};
use crate::output::warn;

#[derive(Args)]
pub struct Rping {
    /// The card that sends, by physical id
    client: u32,
    /// The cards that answer [default: all others]
    targets: Vec<u32>,
    /// Batches, each from another source port
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=10_000))]
    cycles: u16,
    /// Packets to each target in a batch
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=MOST_PACKETS.into()))]
    packets: u32,
    /// The pause after each packet
    #[arg(long, value_name = "MS", default_value_t = 1, value_parser = value_parser!(u32).range(1..1000))]
    interval: u32,
    /// How long to wait for a reply
    #[arg(long, value_name = "MS", default_value_t = cards::REPLY_TIMEOUT_MS as u32, value_parser = value_parser!(u32).range(1..=60_000))]
    timeout: u32,
    #[command(flatten)]
    cards: cards::Cards,
    /// How probes travel over UB; the reliable connections need a recent CANN, and give no times of single packets
    #[arg(long, value_enum, value_name = "MODE", default_value = "um")]
    ub_transport: UbTransport,
    /// A card's IP address or EID, in place of what is found
    #[arg(long, value_name = "ID=ADDRESS", value_parser = assignment)]
    address: Vec<(u32, String)>,
    /// This machine's id in the rank table; in version 2, its number from 0
    #[arg(long, value_name = "ID", requires = "rank_table")]
    server: Option<String>,
    /// The driver's topology file, by which directly wired cards use the ports that face each other
    #[arg(long, value_name = "FILE", requires = "rank_table")]
    wiring: Option<PathBuf>,
    #[command(flatten)]
    delivery: Delivery,
}

#[derive(Clone, Copy, ValueEnum)]
enum UbTransport {
    /// Unreliable messages
    Um,
    /// A reliable connection on the RTP plane
    RcRtp,
    /// A reliable connection on the CTP plane
    RcCtp,
}

impl From<UbTransport> for Transport {
    fn from(flag: UbTransport) -> Self {
        match flag {
            UbTransport::Um => Self::Datagram,
            UbTransport::RcRtp => Self::ConnectedRtp,
            UbTransport::RcCtp => Self::ConnectedCtp,
        }
    }
}

#[derive(Serialize)]
struct Pings<'p> {
    pings: &'p [Ping],
}

impl Rping {
    pub fn run(self, stop: &Stop) -> Result<u8> {
        let (file, machine) = (self.delivery.target(&[])?, Machine::look());
        let pinging = Pinging {
            client: self.client,
            targets: self.targets,
            addresses: self.address,
            servers: self.cards.servers()?,
            server: self.server,
            wiring: self
                .wiring
                .as_deref()
                .map(|path| read(path, Wiring::parse))
                .transpose()?
                .unwrap_or_default(),
            cycles: self.cycles,
            interval_ms: self.interval,
            timeout_ms: self.timeout,
            settings: self.cards.settings(self.packets),
            transport: self.ub_transport.into(),
            card_command,
            warn: |problem| warn(problem),
        };
        let (survey, pings) = pinging.run(&machine, stop)?;
        let sections = |page: &mut _, style| view::pings::add(page, &pings, style);
        let status = self.delivery.deliver_with(&survey, file, Pings { pings: &pings }, sections)?;
        // However few the packets, a target that never answered is a failure.
        Ok(if pings.iter().any(|ping| ping.outcome.received == 0) { crate::NEGATIVE } else { status })
    }
}

fn assignment(text: &str) -> Result<(u32, String)> {
    let (device, address) = text.split_once('=').context("expected ID=ADDRESS")?;
    plane_of(address)?;
    Ok((device.parse().ok().context("a card's id is a number")?, address.into()))
}
