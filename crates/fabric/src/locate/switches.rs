//! Works out which of the addresses in traces belong to one switch.

use std::net::IpAddr;

use rootrank_facts::Arrange;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Survey;

/// A switch is a number. Those that the user's topology names come after the traced ones.
pub(super) struct Switches {
    by_address: FxHashMap<IpAddr, usize>,
    pub leaf_of: Vec<Option<usize>>,
    pub names: Vec<String>,
}

impl Switches {
    pub fn new(survey: &Survey) -> Self {
        let traces = || {
            let both =
                survey.flows.iter().flat_map(|f| [(f.from, f.to, &f.path_out), (f.to, f.from, &f.path_back)]);
            both.filter(|(.., trace)| !trace.is_empty())
        };
        let distinct: FxHashSet<_> = traces().flat_map(|(.., trace)| trace).flatten().copied().collect();
        let mut addresses = Vec::from_iter(distinct);
        addresses.arrange();
        let index: FxHashMap<_, _> = addresses.iter().copied().zip(0..).collect();
        let mut sets = Sets((0..addresses.len()).collect());

        // The first router out of an endpoint is the last on the way to it.
        let mut leaf_of = vec![None; survey.endpoints.len()];
        for (from, to, trace) in traces() {
            for (endpoint, hop) in [(from, trace[0]), (to, trace[trace.len() - 1])] {
                if let Some(hop) = hop.map(|address| index[&address]) {
                    sets.join(*leaf_of[endpoint].get_or_insert(hop), hop);
                }
            }
        }

        // Most routers answer from the port that the packet came in by, and whatever precedes one port is
        // one switch. A router with a single address shows itself by being reached in two ways from one place.
        let mut before: FxHashMap<usize, FxHashSet<(usize, usize)>> = FxHashMap::default();
        for window in traces().flat_map(|(.., trace)| trace.windows(3)) {
            if let [Some(origin), Some(via), Some(port)] = window {
                before.entry(index[port]).or_default().insert((sets.root(index[origin]), index[via]));
            }
        }
        let is_port = |ways: &FxHashSet<(usize, usize)>| {
            ways.iter().map(|(origin, _)| origin).collect::<FxHashSet<_>>().len() == ways.len()
        };
        // Little traced traffic can hide a single address, so a few that show it speak for the network.
        if before.values().filter(|ways| !is_port(ways)).count() * 10 <= before.len() {
            for ways in before.values().filter(|ways| is_port(ways)) {
                ways.iter().zip(ways.iter().skip(1)).for_each(|(a, b)| sets.join(a.1, b.1));
            }
        }

        let given =
            || survey.switch_names.iter().filter_map(|(address, name)| Some((*index.get(address)?, name)));
        let mut named = FxHashMap::default();
        for (hop, name) in given() {
            sets.join(*named.entry(name).or_insert(hop), hop);
        }
        let mut names: Vec<_> = addresses.iter().map(IpAddr::to_string).collect();
        for (hop, name) in given() {
            names[sets.root(hop)].clone_from(name);
        }
        for (leaf, endpoint) in leaf_of.iter_mut().zip(&survey.endpoints) {
            *leaf = match &endpoint.leaf {
                Some(name) => Some(sets.root(*named.entry(name).or_insert_with(|| {
                    names.push(name.clone());
                    names.len() - 1
                }))),
                None => leaf.map(|hop| sets.root(hop)),
            };
        }
        let by_address = index.into_iter().map(|(address, hop)| (address, sets.root(hop))).collect();
        Self { by_address, leaf_of, names }
    }

    pub fn at(&self, address: IpAddr) -> usize {
        self.by_address[&address]
    }
}

/// Disjoint sets, each known by its least member. A number past the end is a set of its own.
struct Sets(Vec<usize>);

impl Sets {
    fn root(&mut self, mut member: usize) -> usize {
        while let Some(&parent) = self.0.get(member).filter(|&&parent| parent != member) {
            self.0[member] = self.0[parent];
            member = parent;
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }
}
