//! One card of this machine pings others, for some cycles.

use std::{collections::HashSet, fmt, process::Command};

use anyhow::{Context, Result, ensure};
use rootrank_fabric::{
    Endpoint, Flow, Gap, Survey,
    rank_table::{self, Server, Wiring},
};
use rootrank_facts::Arrange;
use serde::Serialize;

use super::{
    Batch, Card, FIRST_SOURCE_PORT, Outcome, Settings, Transport,
    machine::{self, Machine},
    plane_of,
};
use crate::{Stop, host_name, local_time};

/// Cards go by their physical ids.
pub struct Pinging {
    pub client: u32,
    /// With none, all other cards.
    pub targets: Vec<u32>,
    /// Cards' addresses, in place of what is found.
    pub addresses: Vec<(u32, String)>,
    /// Those of a rank table, and the id of this machine among them.
    pub servers: Vec<Server>,
    pub server: Option<String>,
    pub wiring: Wiring,
    /// Each is a batch of `settings.most_packets`, from another source port.
    pub cycles: u16,
    pub interval_ms: u32,
    pub timeout_ms: u32,
    pub settings: Settings,
    pub transport: Transport,
    /// Starts the process of one card.
    pub card_command: fn() -> Command,
    pub warn: fn(fmt::Arguments),
}

/// One target in one cycle.
#[derive(Serialize)]
pub struct Ping {
    pub cycle: u16,
    pub device: u32,
    pub source: String,
    pub destination: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_jetty: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination_jetty: Option<u32>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// A target, the client's address that faces it, and its own.
struct Path {
    device: u32,
    near: String,
    far: String,
}

impl Pinging {
    pub fn run(&self, machine: &Machine, stop: &Stop) -> Result<(Survey, Vec<Ping>)> {
        let mut paths = self.paths(machine).inspect_err(|_| {
            if machine::library("libhccl_plf.so").is_none() {
                (self.warn)(format_args!("CANN is not found either; {}", machine::SOURCE_CANN));
            }
        })?;
        let mut survey =
            Survey { plane: plane_of(&paths[0].near)?, time: Some(local_time()), ..Survey::default() };
        let mut pings = Vec::new();
        // A card binds one address for as long as its process lives.
        paths.arrange_by(|a, b| a.near.cmp(&b.near));
        for group in paths.chunk_by(|a, b| a.near == b.near) {
            self.ping(group, machine, &mut pings, stop)?;
        }
        for ping in &pings {
            let from = endpoint(&mut survey, self.client, &ping.source);
            let to = endpoint(&mut survey, ping.device, &ping.destination);
            match ping.outcome.flow(to, source_port(ping.cycle)) {
                Some(flow) => survey.flows.push(Flow { from, ..flow }),
                None => survey.gaps.push(Gap {
                    host: host_name(),
                    reason: format!("card {} gave no valid result for card {}", self.client, ping.device),
                }),
            }
        }
        survey.gaps.dedup();
        Ok((survey, pings))
    }

    fn paths(&self, machine: &Machine) -> Result<Vec<Path>> {
        let servers = &self.servers;
        let server = match &self.server {
            Some(id) => servers.iter().find(|server| server.id == *id),
            None => machine::own_server(servers),
        };
        ensure!(
            server.is_some() || servers.is_empty(),
            "say with --server which of the rank table's servers this is"
        );
        let listed = server.map_or(&[][..], |server| &server.cards);
        let card = |device: u32| {
            let given =
                self.addresses.iter().find(|(id, _)| *id == device).map(|(_, address)| address.clone());
            let text =
                match (given, listed.iter().find(|card| card.device == device && !card.addresses.is_empty()))
                {
                    (Some(address), _) => address,
                    (None, Some(card)) => return Ok(card.clone()),
                    (None, None) => machine.address(device).with_context(|| format!("card {device}"))?,
                };
            let addresses = vec![rank_table::Address { text, ..Default::default() }];
            anyhow::Ok(rank_table::Card { device, local_id: device, addresses })
        };

        let mut targets = self.targets.clone();
        if targets.is_empty() {
            targets = if listed.is_empty() {
                machine.devices()
            } else {
                listed.iter().map(|card| card.device).collect()
            };
            targets.retain(|&device| device != self.client);
        }
        ensure!(
            !targets.is_empty(),
            "no other Ascend card is known to `npu-smi` or /etc/hccn.conf; name the targets"
        );
        let (client, mut devices, mut addresses) =
            (card(self.client)?, HashSet::from([self.client]), HashSet::new());
        let path = |device| {
            ensure!(devices.insert(device), "card {device} is named twice");
            let target = card(device)?;
            let (near, far) = self.wiring.facing(&client, &target).context("a card has no address")?;
            ensure!(plane_of(near)? == plane_of(far)?, "{near} cannot ping {far}: only one is an EID");
            ensure!(near != far && addresses.insert(far.to_owned()), "two cards have the address {far}");
            Ok(Path { device, near: near.into(), far: far.into() })
        };
        targets.into_iter().map(path).collect()
    }

    /// All paths have the same near end.
    fn ping(&self, paths: &[Path], machine: &Machine, pings: &mut Vec<Ping>, stop: &Stop) -> Result<()> {
        let (source, settings) = (&paths[0].near, self.settings);
        let named = |device: u32| move || format!("card {device}");
        let mut cards = Vec::new();
        for (device, address) in
            [(self.client, source)].into_iter().chain(paths.iter().map(|p| (p.device, &p.far)))
        {
            let logical_id = machine.logical_id(device).with_context(named(device))?;
            cards.push((
                device,
                Card::start((self.card_command)(), logical_id, address, settings, self.transport)?,
            ));
        }
        // Otherwise a target that has not started would look like a dead path.
        cards.iter().try_for_each(|(device, card)| card.ready(stop).with_context(named(*device)))?;
        // The ids only help to read the vendor's logs, so the ping goes on without them.
        let jetty = |(device, card): &(u32, Card)| {
            card.jetty(stop).inspect_err(|error| (self.warn)(format_args!("card {device}: {error:#}")))
        };
        let jetties: Vec<_> = cards.iter().map(|card| jetty(card).ok().flatten()).collect();
        for cycle in 1..=self.cycles {
            let batch = Batch {
                targets: paths.iter().map(|path| path.far.clone()).collect(),
                source_port: source_port(cycle),
                packets: settings.most_packets,
                interval_ms: self.interval_ms,
                timeout_ms: self.timeout_ms,
            };
            let outcomes = cards[0].1.ping(&batch, stop).with_context(named(self.client))?;
            pings.extend(paths.iter().zip(outcomes).zip(&jetties[1..]).map(|((path, outcome), &jetty)| {
                Ping {
                    cycle,
                    device: path.device,
                    source: source.clone(),
                    destination: path.far.clone(),
                    source_jetty: jetties[0],
                    destination_jetty: jetty,
                    outcome,
                }
            }));
        }
        cards.into_iter().try_for_each(|(device, card)| card.close(stop).with_context(named(device)))
    }
}

fn source_port(cycle: u16) -> u16 {
    FIRST_SOURCE_PORT + cycle - 1
}

fn endpoint(survey: &mut Survey, device: u32, address: &str) -> usize {
    survey.endpoints.iter().position(|endpoint| endpoint.address == address).unwrap_or_else(|| {
        let (host, address, device) = (host_name(), address.into(), Some(device));
        survey.endpoints.push(Endpoint { host, address, device, ..Endpoint::default() });
        survey.endpoints.len() - 1
    })
}
