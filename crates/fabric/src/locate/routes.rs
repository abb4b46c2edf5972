//! The parts of the network that a packet crosses.

use std::net::IpAddr;

use rootrank_facts::Arrange;
use rustc_hash::{FxHashMap, FxHashSet};

use super::switches::Switches;
use crate::{
    Direction::{self, Both, In, Out},
    Place, Survey,
};

/// What can be blamed. Parts overlap; of two that fit equally, the earlier is named first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Part {
    Nic(usize, Direction),
    /// Known by its first endpoint.
    Host(usize),
    /// As seen from the first switch, which has the lower number.
    Link(usize, usize, Direction),
    Switch(usize),
    Uplinks(usize, Direction),
    Core,
    Network,
}

impl Part {
    /// It stands for several parallel parts, so a fault in it may spare most flows.
    pub fn is_bundle(self) -> bool {
        matches!(self, Self::Uplinks(..) | Self::Core | Self::Network)
    }

    pub fn undirected(self) -> Self {
        match self {
            Self::Nic(endpoint, _) => Self::Nic(endpoint, Both),
            Self::Link(a, b, _) => Self::Link(a, b, Both),
            Self::Uplinks(leaf, _) => Self::Uplinks(leaf, Both),
            other => other,
        }
    }
}

/// One way between two endpoints, or a round trip.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Leg<'s> {
    pub from: usize,
    pub to: usize,
    pub trace: &'s [Option<IpAddr>],
    pub and_back: bool,
}

pub(super) struct Map<'s> {
    survey: &'s Survey,
    switches: Switches,
    leaves: FxHashSet<usize>,
    /// For the endpoints of hosts that have several.
    host_of: Vec<Option<usize>>,
}

impl<'s> Map<'s> {
    pub fn new(survey: &'s Survey) -> Self {
        let mut firsts = FxHashMap::default();
        let mut host_of = vec![None; survey.endpoints.len()];
        for (index, endpoint) in survey.endpoints.iter().enumerate().filter(|(_, e)| !e.host.is_empty()) {
            let first = *firsts.entry(&endpoint.host).or_insert(index);
            if first != index {
                (host_of[first], host_of[index]) = (Some(first), Some(first));
            }
        }
        let switches = Switches::new(survey);
        Self { survey, leaves: switches.leaf_of.iter().flatten().copied().collect(), switches, host_of }
    }

    pub fn parts(&self, leg: Leg) -> Vec<Part> {
        let mut parts = vec![Part::Network];
        self.one_way(leg.from, leg.to, leg.trace, &mut parts);
        if leg.and_back {
            self.one_way(leg.to, leg.from, &[], &mut parts);
        }
        parts.arrange();
        parts.dedup();
        parts
    }

    fn one_way(&self, from: usize, to: usize, trace: &[Option<IpAddr>], parts: &mut Vec<Part>) {
        let (first, last) = (self.switches.leaf_of[from], self.switches.leaf_of[to]);
        let mut cross = |part: Part| parts.extend([part, part.undirected()]);
        for (endpoint, leaf, direction) in [(from, first, Out), (to, last, In)] {
            cross(Part::Nic(endpoint, direction));
            self.host_of[endpoint].into_iter().for_each(|host| cross(Part::Host(host)));
            leaf.into_iter().for_each(|leaf| cross(Part::Switch(leaf)));
            leaf.into_iter().filter(|_| first != last).for_each(|leaf| cross(Part::Uplinks(leaf, direction)));
        }
        if first == last {
            return;
        }
        cross(Part::Core);
        let [_, middle @ .., _] = trace else { return };
        let middle = middle.iter().map(|hop| hop.map(|address| self.switches.at(address)));
        let mut previous = first;
        for switch in middle.chain([last]) {
            switch.into_iter().for_each(|switch| cross(Part::Switch(switch)));
            if let Some((a, b)) = previous.zip(switch) {
                cross(if a < b { Part::Link(a, b, Out) } else { Part::Link(b, a, In) });
            }
            previous = switch;
        }
    }

    /// The bundle that holds a part, by which a flow of unknown path may have crossed it.
    pub fn bundle_of(&self, part: Part) -> Option<Part> {
        let reverse = |direction| match direction {
            Both => Both,
            Out => In,
            In => Out,
        };
        match part {
            Part::Link(leaf, _, way) if self.leaves.contains(&leaf) => Some(Part::Uplinks(leaf, way)),
            Part::Link(_, leaf, way) if self.leaves.contains(&leaf) => {
                Some(Part::Uplinks(leaf, reverse(way)))
            }
            Part::Link(..) => Some(Part::Core),
            Part::Switch(switch) if !self.leaves.contains(&switch) => Some(Part::Core),
            _ => None,
        }
    }

    /// `even`: all the flows through the part suffer alike.
    pub fn place(&self, part: Part, even: bool) -> Place {
        let name = |switch: usize| self.switches.names[switch].clone();
        match part {
            Part::Nic(endpoint, direction) if even => Place::Nic { endpoint, direction },
            Part::Host(first) if even => Place::Host { name: self.survey.endpoints[first].host.clone() },
            Part::Nic(endpoint, _) | Part::Host(endpoint) => Place::Paths { endpoint },
            Part::Link(a, b, In) => Place::Link { from: name(b), to: name(a), both_ways: false },
            Part::Link(a, b, way) => Place::Link { from: name(a), to: name(b), both_ways: way == Both },
            Part::Switch(switch) if self.leaves.contains(&switch) => Place::Leaf { name: name(switch) },
            Part::Switch(switch) => Place::Spine { name: name(switch) },
            Part::Uplinks(leaf, direction) => Place::Uplinks { leaf: name(leaf), direction },
            Part::Core => Place::Core,
            Part::Network => Place::Network,
        }
    }
}
