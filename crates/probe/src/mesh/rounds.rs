//! Hands out the pairs of a round, and joins what both ends of each flow saw.

use std::{
    collections::{BTreeSet, HashMap},
    net::SocketAddr,
    time::Duration,
};

use anyhow::Result;
use rootrank_fabric::{Flow, Gap, Plane, Survey, Trace, plan::Pair};

use super::{Mesh, agents::Agents};
use crate::{
    Round, Setup,
    protocol::{Counted, Probed, Request, Target, Walk},
    stamp::longest_trace,
};

/// Three tiers make five. More than this is no cluster network, or a peer that misreports its TTL.
const MOST_ROUTERS: u8 = 9;
/// At a pair whose ends cannot keep up, each at half the rate of the one before.
const TRIES: u16 = 3;
/// Each try has a session for small probes and one for large ones.
pub(super) const SESSIONS_IN_A_ROUND: u16 = 2 * TRIES;

/// Where an endpoint lives.
#[derive(Clone, Copy)]
pub(super) struct Station {
    pub host: usize,
    /// Its number among the agent's stations.
    pub slot: usize,
    pub port: u16,
    pub failed: bool,
}

pub(super) struct Rounds<'m> {
    pub mesh: &'m Mesh,
    pub agents: Agents<'m>,
    pub stations: Vec<Station>,
    pub survey: Survey,
    pub routers: HashMap<Pair, u8>,
}

/// Lists by host and station.
struct Assigned<T>(Vec<Vec<Vec<T>>>);

impl<T> Assigned<T> {
    fn new(hosts: usize, items: impl IntoIterator<Item = (Station, T)>) -> Self {
        let mut lists = Vec::from_iter(std::iter::repeat_with(Vec::new).take(hosts));
        for (Station { host, slot, .. }, item) in items {
            let stations: &mut Vec<Vec<T>> = &mut lists[host];
            stations.resize_with(stations.len().max(slot + 1), Vec::new);
            stations[slot].push(item);
        }
        Self(lists)
    }

    fn longest(&self, host: usize) -> usize {
        self.0[host].iter().map(Vec::len).max().unwrap_or(0)
    }

    fn of<R>(&self, host: usize, convert: impl Fn(&T) -> R) -> Vec<Vec<R>> {
        self.0[host].iter().map(|items| items.iter().map(&convert).collect()).collect()
    }
}

impl Rounds<'_> {
    /// A host that cannot keep up drops packets too, so what its pairs lost proves nothing.
    pub fn probe(&mut self, pairs: &[Pair], mut round: Round, recheck: bool) -> Result<()> {
        let mut pairs = pairs.to_vec();
        for tries_left in (0..TRIES).rev() {
            let (mut flows, overflow) = self.try_once(&pairs, round, recheck)?;
            // A peer that died looks like a dead link, and is none.
            flows.retain(|flow| self.is_alive(flow.from) && self.is_alive(flow.to));
            let lossy = flows.iter().filter(|flow| flow.small.lost() > 0 || flow.large.lost() > 0);
            let spoilt: BTreeSet<Pair> = lossy
                .map(|flow| (flow.from, flow.to))
                .filter(|&(from, to)| overflow[from] > 0 || overflow[to] > 0)
                .collect();
            flows.retain(|flow| !spoilt.contains(&(flow.from, flow.to)));
            self.survey.flows.extend(flows);
            if tries_left == 0 || spoilt.is_empty() {
                let ends: BTreeSet<_> = spoilt.into_iter().flat_map(<[_; 2]>::from).collect();
                for at in ends.into_iter().filter(|&at| overflow[at] > 0) {
                    self.agents
                        .gaps
                        .push(Gap::overload(self.survey.endpoints[at].host.clone(), overflow[at]));
                }
                break;
            }
            pairs = spoilt.into_iter().collect();
            (round.rate, round.session) = (round.rate.div_ceil(2), round.session.wrapping_add(2));
        }
        Ok(())
    }

    /// Gives the flows, and for each endpoint the packets that it had no room for. No clock decides what is
    /// lost: all send, then all answer what is still waiting, and only then do the senders count.
    fn try_once(&mut self, pairs: &[Pair], round: Round, recheck: bool) -> Result<(Vec<Flow>, Vec<u32>)> {
        let (stations, endpoints, hosts) =
            (self.stations.clone(), &self.survey.endpoints, self.mesh.hosts.len());
        let senders = Assigned::new(hosts, pairs.iter().map(|&(from, to)| (stations[to], from)));
        self.agents.ask::<()>(Duration::ZERO, |host| {
            let senders = senders.0[host].iter().flatten();
            Request::Admit(senders.filter_map(|&from| endpoints[from].address.parse().ok()).collect())
        })?;

        let tasks = Assigned::new(hosts, pairs.iter().map(|&pair| (stations[pair.0], pair)));
        let target =
            |&(_, to): &Pair| Target { address: endpoints[to].address.clone(), port: stations[to].port };
        let busiest =
            (0..hosts).map(|host| tasks.longest(host).max(senders.longest(host))).max().unwrap_or(0);
        // All take as long as the busiest, so that many senders do not bring one endpoint more than the rate.
        let paced = |host| {
            let rate = (round.rate as usize * tasks.longest(host)).div_ceil(busiest.max(1));
            Round { rate: rate.max(1) as u32, ..round }
        };
        let request = |host| Request::Probe { targets: tasks.of(host, target), round: paced(host) };
        self.agents.ask::<()>(self.expected_time(busiest, round), request)?;
        let tallies = self.agents.ask(Duration::ZERO, |_| Request::Count)?.into_iter().collect();
        let answers: Vec<(_, Vec<Probed>)> = self.agents.ask(round.timeout, |_| Request::Collect)?;

        let (mut flows, mut overflow) = (Vec::new(), vec![0; stations.len()]);
        for (host, answer) in answers {
            for (pairs, probed) in tasks.0[host].iter().zip(answer) {
                let Some(&(from, _)) = pairs.first() else { continue };
                let Ok(measured) = probed.map_err(|reason| self.fail(from, &reason)) else { continue };
                overflow[from] = measured.overflow;
                let counts = pairs.iter().zip(measured.routers);
                self.routers
                    .extend(counts.filter_map(|(&pair, routers)| Some((pair, routers?.min(MOST_ROUTERS)))));
                let placed = |flow: Flow| Some(Flow { from, to: pairs.get(flow.to)?.1, recheck, ..flow });
                flows.extend(measured.flows.into_iter().filter_map(placed));
            }
        }
        self.count_arrivals(&tallies, &mut flows, round, &mut overflow);
        Ok((flows, overflow))
    }

    fn expected_time(&self, targets: usize, round: Round) -> Duration {
        let (targets, ports) = (targets as u32, u32::from(round.ports));
        let sending =
            |rate: u32| Duration::from_secs(1) / rate * targets * ports * (round.packets + round.large);
        match self.mesh.hosts.first().map(|host| &host.setup) {
            Some(Setup::Cards(setup)) => {
                let connecting = setup.settings.connect_timeout * targets + setup.settings.call_timeout;
                sending(round.rate.min(1000)) + round.timeout * ports + connecting
            }
            _ => sending(round.rate) + round.timeout,
        }
    }

    /// The reflector's count gives the direction of every loss, even of a flow that never got a reply.
    fn count_arrivals(
        &self,
        tallies: &HashMap<usize, Counted>,
        flows: &mut [Flow],
        round: Round,
        overflow: &mut [u32],
    ) {
        let mut arrived = HashMap::new();
        for (at, station) in self.stations.iter().enumerate() {
            let Some(tally) = tallies.get(&station.host).and_then(|tallies| tallies.get(station.slot)) else {
                continue;
            };
            overflow[at] = overflow[at].saturating_add(tally.overflow);
            arrived.extend(tally.sessions.iter().map(|&(peer, session, count)| ((at, peer, session), count)));
        }
        for flow in flows.iter_mut().filter(|_| self.survey.plane == Plane::Udp) {
            let Some(sender) = self.socket(flow.from, flow.port) else { continue };
            let reached = |session| arrived.get(&(flow.to, sender, session)).copied().unwrap_or(0);
            let (small, large) = (reached(round.session), reached(round.session.wrapping_add(1)));
            flow.small.split(small);
            flow.large.split(large);
        }
    }

    /// Traces both directions of every flow of the second round: clean paths clear the switches on them.
    pub fn trace(&mut self) -> Result<()> {
        let farthest = self.routers.values().copied().max().unwrap_or(0);
        let mut walks = Vec::new();
        for (at, flow) in self.survey.flows.iter().enumerate().filter(|(_, flow)| flow.recheck) {
            let (near, far) = (self.stations[flow.from], self.stations[flow.to]);
            let routers = self.routers.get(&(flow.from, flow.to)).copied().unwrap_or(farthest);
            let ends = self.socket(flow.from, flow.port).zip(self.socket(flow.to, far.port));
            let Some((sender, reflector)) = ends else { continue };
            walks.push((near, (at, true, Walk { from_port: flow.port, to: reflector, routers })));
            walks.push((far, (at, false, Walk { from_port: far.port, to: sender, routers })));
        }
        let walks = Assigned::new(self.mesh.hosts.len(), walks);
        let of = |host| walks.of(host, |&(.., walk)| walk);
        let work =
            (0..walks.0.len()).flat_map(of).map(|walks| longest_trace(&walks)).max().unwrap_or_default();
        for (host, traces) in self.agents.ask::<Vec<Vec<Trace>>>(work, |host| Request::Trace(of(host)))? {
            for (&(at, out, _), trace) in walks.0[host].iter().flatten().zip(traces.into_iter().flatten()) {
                let flow = &mut self.survey.flows[at];
                *(if out { &mut flow.path_out } else { &mut flow.path_back }) = trace;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Survey {
        let probed: BTreeSet<_> = self.survey.flows.iter().flat_map(|flow| [flow.from, flow.to]).collect();
        let explained: BTreeSet<_> = self.agents.gaps.iter().map(|gap| gap.host.clone()).collect();
        for (at, endpoint) in self.survey.endpoints.iter().enumerate() {
            if !probed.contains(&at) && !explained.contains(&endpoint.host) {
                self.agents.gap(self.stations[at].host, format!("{} had no peer to probe", endpoint.address));
            }
        }
        Survey { gaps: std::mem::take(&mut self.agents.gaps), ..self.survey }
    }

    fn fail(&mut self, endpoint: usize, reason: &str) {
        let station = &mut self.stations[endpoint];
        if !std::mem::replace(&mut station.failed, true) {
            self.agents.gap(station.host, format!("{}: {reason}", self.survey.endpoints[endpoint].address));
        }
    }

    fn is_alive(&self, endpoint: usize) -> bool {
        !self.stations[endpoint].failed && self.agents.is_alive(self.stations[endpoint].host)
    }

    fn socket(&self, endpoint: usize, port: u16) -> Option<SocketAddr> {
        Some(SocketAddr::new(self.survey.endpoints[endpoint].address.parse().ok()?, port))
    }
}
