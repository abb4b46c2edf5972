//! One union-find with constraints: a process has one rank and one host, and a host and a pid are one process.

use std::hash::Hash;

use rootrank_facts::{Arrange, Basis, MAX_RANK, Says};
use rustc_hash::FxHashMap;

use super::process::{Process, Who};
use crate::{
    logs::{Hosts, Kinds, Logs, Part},
    sets::{Sets, has_several},
};

/// Something that is taken to be true of a stream's process.
#[derive(Clone, Copy)]
pub struct Claim {
    /// Its place among the run's parts.
    pub stream: usize,
    pub key: Key,
    pub why: Why,
}

#[derive(Clone, Copy)]
pub enum Key {
    Rank(u32),
    Host(usize),
    SameAs(usize),
}

#[derive(Clone, Copy)]
pub struct Why(pub Basis, pub &'static str);

pub struct Solver<'a, 'd> {
    pub parts: &'a [Part<'d>],
    pub hosts: &'a mut Hosts,
    sets: Sets,
    /// For each leader of `sets`.
    who: Vec<(Who<'d>, Option<usize>)>,
    /// In order; it may also list items that have since been joined to another.
    leaders: Vec<usize>,
    guessed: Vec<usize>,
    /// The claims that were accepted, if they are to be shown.
    accepted: Option<Vec<Claim>>,
}

fn told(part: Part) -> Who {
    let more = part
        .holding(Kinds::IS)
        .filter_map(|fact| if let Says::Is(more) = &fact.says { Some(Who::new(more)) } else { None });
    let mut who = more.fold(Who::new(&part.stream.who), Who::or);
    who.rank = who.rank.filter(|&rank| rank <= MAX_RANK);
    who.task = who.task.filter(|&task| task <= MAX_RANK);
    who
}

pub fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.is_none() || b.is_none() || a == b
}

/// Each item whose key an earlier one had, after the first of those.
fn repeats<K: Hash + Eq>(keyed: impl Iterator<Item = (K, usize)>) -> Vec<(usize, usize)> {
    let mut first = FxHashMap::default();
    keyed
        .map(|(key, item)| (*first.entry(key).or_insert(item), item))
        .filter(|(earlier, item)| earlier != item)
        .collect()
}

impl<'a, 'd> Solver<'a, 'd> {
    /// It begins with what each stream's own lines state.
    pub fn new(parts: &'a [Part<'d>], hosts: &'a mut Hosts, keeps_claims: bool) -> Self {
        let who: Vec<_> = parts.iter().map(|&part| (told(part), hosts.of(part))).collect();
        let stated = |(stream, (who, host)): (usize, &(Who, Option<usize>))| {
            let keys = [who.rank.map(Key::Rank), host.map(Key::Host)].into_iter().flatten();
            keys.map(move |key| Claim {
                stream,
                key,
                why: Why(Basis::Stated, "its lines or its folder say so"),
            })
        };
        let accepted = keeps_claims.then(|| who.iter().enumerate().flat_map(stated).collect());
        let (sets, leaders) = (Sets::new(parts.len()), (0..parts.len()).collect());
        Self { parts, hosts, sets, who, leaders, guessed: Vec::new(), accepted }
    }

    pub fn leader(&mut self, stream: usize) -> usize {
        self.sets.find(stream)
    }

    /// What is known by now of a stream's process, and its host.
    pub fn known(&mut self, stream: usize) -> (Who<'d>, Option<usize>) {
        self.who[self.sets.find(stream)]
    }

    pub fn all_known(&self) -> impl Iterator<Item = &(Who<'d>, Option<usize>)> + Clone {
        self.who.iter()
    }

    /// A claim adds to what is known, and never overrules a stronger one. Processes with one rank are then one.
    pub fn accept(&mut self, claims: Vec<(usize, Key)>, why: Why) {
        let mut has_new_rank = false;
        for (stream, key) in claims {
            let (who, host) = &mut self.who[self.sets.find(stream)];
            match key {
                Key::Rank(rank) if who.rank.is_none() && rank <= MAX_RANK => {
                    (who.rank, has_new_rank) = (Some(rank), true)
                }
                Key::Host(named) if host.is_none() => *host = Some(named),
                _ => continue,
            }
            self.guessed.extend((why.0 == Basis::Guess).then_some(stream));
            self.accepted.iter_mut().for_each(|all| all.push(Claim { stream, key, why }));
        }
        if has_new_rank {
            self.join_by(Why(why.0, "they have the same rank"), |who, _| who.rank);
        }
    }

    /// Joins the processes that have the same key, if all of them can be one.
    pub fn join_by<K: Hash + Eq>(&mut self, why: Why, key: impl Fn(&Who<'d>, Option<usize>) -> Option<K>) {
        self.leaders.retain(|&item| self.sets.find(item) == item);
        let keyed = self.leaders.iter().filter_map(|&leader| {
            let (who, host) = &self.who[leader];
            Some((key(who, host.map(|host| self.hosts.leader(host)))?, leader))
        });
        let pairs = repeats(keyed);
        self.join_pairs(pairs, why);
    }

    /// The same for a key that depends on where a process wrote.
    pub fn join_streams_by<K: Hash + Eq>(
        &mut self,
        why: Why,
        key: impl Fn(&Part<'d>, &Who<'d>) -> Option<K>,
    ) {
        let keyed = self.parts.iter().enumerate().filter_map(|(index, part)| {
            let leader = self.sets.find(index);
            Some((key(part, &self.who[leader].0)?, leader))
        });
        let pairs = repeats(keyed);
        self.join_pairs(pairs, why);
    }

    fn join_pairs(&mut self, mut pairs: Vec<(usize, usize)>, why: Why) {
        pairs.sort_unstable();
        let mut hosts = Vec::new();
        for pairs in pairs.chunk_by(|a, b| a.0 == b.0) {
            let all = || pairs.iter().map(|pair| pair.1).chain([pairs[0].0]).map(|index| &self.who[index]);
            let agree_in =
                |field: fn(&Who) -> Option<u32>| !has_several(all().filter_map(|(who, _)| field(who)));
            let all_have_ranks = all().all(|(who, _)| who.rank.is_some());
            // The pid in a container is not the host's, so a rank may have two.
            let can_be_one = agree_in(|who| who.rank) && (all_have_ranks || agree_in(|who| who.pid));
            if !can_be_one {
                continue;
            }
            hosts.clear();
            hosts.extend(all().filter_map(|&(_, host)| host));
            hosts.iter_mut().for_each(|host| *host = self.hosts.leader(*host));
            hosts.sort_unstable();
            hosts.dedup();
            if hosts.len() <= 1 || all_have_ranks {
                if let [a, b] = hosts[..] {
                    self.hosts.identify(a, b);
                }
                pairs.iter().for_each(|&(earlier, later)| self.join(earlier, later, why));
            }
        }
    }

    fn join(&mut self, a: usize, b: usize, why: Why) {
        let (a, b) = (self.sets.find(a), self.sets.find(b));
        if a != b {
            self.accepted.iter_mut().for_each(|all| all.push(Claim { stream: b, key: Key::SameAs(a), why }));
            let leader = self.sets.join(a, b);
            let ((kept, kept_host), (who, host)) =
                (self.who[leader], std::mem::take(&mut self.who[a.max(b)]));
            self.who[leader] = (kept.or(who), kept_host.or(host));
        }
    }

    /// The processes by rank, and the claims with the process of each.
    pub fn finish(mut self, logs: &Logs<'d>) -> (Vec<Process<'d>>, Vec<(usize, Claim)>) {
        self.hosts.settle();
        let members = self.sets.sort_out((0..self.parts.len()).map(|index| (index, index)).collect());
        let mut members: Vec<_> = members.iter().collect();
        members.arrange_by_cached_key(|members| self.who[members[0]].0.rank.unwrap_or(u32::MAX));
        let guessed: Vec<_> = self.guessed.iter().map(|&stream| self.sets.find(stream)).collect();
        let claims = self.accepted.take().map_or_else(Vec::new, |claims| {
            let places: FxHashMap<_, _> =
                members.iter().enumerate().map(|(place, members)| (members[0], place)).collect();
            claims.into_iter().map(|claim| (places[&self.sets.find(claim.stream)], claim)).collect()
        });
        let guessed: rustc_hash::FxHashSet<_> = guessed.into_iter().collect();
        let mut facts = Vec::new();
        let processes = members.into_iter().map(|members| {
            let (who, host) = self.who[members[0]];
            let parts: Box<[_]> = members.iter().map(|&index| self.parts[index]).collect();
            facts.clear();
            parts.iter().for_each(|&part| facts.extend(logs.facts(part)));
            let kinds: Kinds = facts.iter().map(|seen| seen.kind).collect();
            facts.retain(|seen| !seen.kind.has(Kinds::JOINED | Kinds::FAULT | Kinds::MESSAGE | Kinds::ERROR));
            let supervises = who.rank.is_none() && kinds.has(Kinds::SUPERVISES);
            Process {
                speaks: parts.iter().any(|part| part.stream.speaks),
                shared: who.rank.is_none() && !supervises && parts.iter().all(|part| part.stream.shared),
                host: host.map(|host| self.hosts.leader(host)),
                supervises,
                is_guessed: guessed.contains(&members[0]),
                who,
                parts,
                facts: facts[..].into(),
                kinds,
                memberships: Vec::new(),
            }
        });
        (processes.collect(), claims)
    }
}
