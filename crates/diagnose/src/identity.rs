//! Joins streams into processes. A rank number means nothing without its group, nor a pid without its host.

use std::hash::Hash;

use rootrank_facts::{MAX_RANK, Says, Source};
use rustc_hash::FxHashMap;

use crate::{
    disjoint::{Sets, grouped, has_several, sole},
    hosts::Hosts,
    kinds::Kinds,
    logs::{Logs, Part, Seen},
    process::{Process, Who},
};

struct Merger<'a, 'd> {
    parts: &'a [Part<'d>],
    hosts: &'a mut Hosts,
    sets: Sets,
    /// For each leader of `sets`.
    who: Vec<(Who<'d>, Option<usize>)>,
    /// In order; it may also list items that have since been joined to another.
    leaders: Vec<usize>,
}

/// The processes, by rank, and the size of the job. `parts` are in the order of the logs.
pub fn resolve<'d>(
    logs: &Logs<'d>,
    hosts: &mut Hosts,
    parts: &[Part<'d>],
) -> (Vec<Process<'d>>, Option<u32>) {
    let who = parts.iter().map(|&part| (told(part), hosts.of(part))).collect();
    let mut merger =
        Merger { parts, hosts, sets: Sets::new(parts.len()), who, leaders: (0..parts.len()).collect() };
    merger.read_tasks();
    merger.merge_streams(|part, who| (part.log.source == Source::Library).then_some((part.folder, who.pid?)));
    merger.merge(|who, host| host.zip(who.pid));
    merger.merge_within_files(|who| who.pid);
    merger.merge(|who, _| who.pid);
    merger.merge(|who, _| who.rank);
    let world_size = merger.rank_by_largest_group();
    merger.merge(|who, _| who.rank);
    merger.merge(|who, host| host.zip(who.local_rank));
    merger.merge_within_files(|who| who.local_rank);
    merger.merge(|who, _| who.local_rank);
    merger.accept_likely_ranks();
    merger.merge(|who, _| who.rank);
    merger.merge(|who, host| host.zip(who.device));
    merger.merge(|who, host| Some((host, who.bus?)));
    let mut processes = merger.finish(logs);

    fill_hosts(&mut processes);
    fill_cards(&mut processes);
    (processes, world_size)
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

fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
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

impl<'d> Merger<'_, 'd> {
    fn says(&self, kinds: Kinds) -> impl Iterator<Item = (usize, &'d Says)> + use<'_, 'd> {
        self.parts
            .iter()
            .enumerate()
            .flat_map(move |(index, part)| part.holding(kinds).map(move |fact| (index, &fact.says)))
    }

    /// A scheduler's task is a rank, unless each task is a launcher: then it is a node.
    fn read_tasks(&mut self) {
        let has_launchers = self.says(Kinds::LAUNCHES).next().is_some();
        if !has_launchers && self.who.iter().all(|(who, _)| agree(who.task, who.rank)) {
            self.who.iter_mut().for_each(|(who, _)| who.rank = who.rank.or(who.task));
            return;
        }
        let placed = grouped(self.who.iter().filter_map(|(who, host)| who.task.zip(*host)));
        let hosts: FxHashMap<_, _> =
            placed.into_iter().filter_map(|(task, hosts)| Some((task, sole(hosts)?))).collect();
        self.who
            .iter_mut()
            .for_each(|(who, host)| *host = host.or(who.task.and_then(|task| hosts.get(&task).copied())));
    }

    /// Joins the processes that have the same key, if all of them can be one.
    fn merge<K: Hash + Eq>(&mut self, key: impl Fn(&Who<'d>, Option<usize>) -> Option<K>) {
        self.leaders.retain(|&item| self.sets.find(item) == item);
        let keyed = self.leaders.iter().filter_map(|&leader| {
            let (who, host) = &self.who[leader];
            Some((key(who, host.map(|host| self.hosts.leader(host)))?, leader))
        });
        let pairs = repeats(keyed);
        self.join_pairs(pairs);
    }

    /// The same for a key that depends on where a process wrote.
    fn merge_streams<K: Hash + Eq>(&mut self, key: impl Fn(&Part<'d>, &Who<'d>) -> Option<K>) {
        let keyed = self.parts.iter().enumerate().filter_map(|(index, part)| {
            let leader = self.sets.find(index);
            Some((key(part, &self.who[leader].0)?, leader))
        });
        let pairs = repeats(keyed);
        self.join_pairs(pairs);
    }

    fn merge_within_files(&mut self, number: impl Fn(&Who) -> Option<u32>) {
        self.merge_streams(|part, who| {
            let number = number(who).filter(|_| part.log.streams.len() > 1)?;
            Some((part.file, part.stream.who.task, number))
        });
    }

    fn join_pairs(&mut self, mut pairs: Vec<(usize, usize)>) {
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
                pairs.iter().for_each(|&(earlier, later)| self.join(earlier, later));
            }
        }
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.sets.find(a), self.sets.find(b));
        if a != b {
            let leader = self.sets.join(a, b);
            let ((kept, kept_host), (who, host)) =
                (self.who[leader], std::mem::take(&mut self.who[a.max(b)]));
            self.who[leader] = (kept.or(who), kept_host.or(host));
        }
    }

    /// A number in the largest group is a job-wide rank, if nothing shows that the job is larger.
    fn rank_by_largest_group(&mut self) -> Option<u32> {
        let declared = self
            .says(Kinds::WORLD_SIZE)
            .filter_map(|(_, says)| if let Says::WorldSize(size) = says { Some(*size) } else { None })
            .max();
        let declared = declared.filter(|&size| size <= MAX_RANK);
        let joins: Vec<_> = self
            .says(Kinds::JOINED)
            .filter_map(|(index, says)| {
                if let Says::Joined(join) = says { Some((index, join.size, join.member)) } else { None }
            })
            .collect();
        let Some(size) = joins.iter().map(|join| join.1).max().filter(|&size| size <= MAX_RANK) else {
            return declared;
        };
        let mut numbers = FxHashMap::default();
        let mut owners = FxHashMap::default();
        let mut is_job_wide = declared.is_none_or(|declared| declared == size)
            && self.who.iter().all(|(who, _)| who.rank.is_none_or(|rank| rank < size));
        for (index, _, member) in joins.into_iter().filter(|join| join.1 == size && join.2 <= MAX_RANK) {
            let leader = self.sets.find(index);
            let who = &self.who[leader].0;
            // A process may have other numbers in later groups of the same size.
            let is_first = *numbers.entry(leader).or_insert(member) == member;
            let is_own = who.pid.is_none_or(|pid| *owners.entry(member).or_insert(pid) == pid);
            is_job_wide &= !is_first || (is_own && agree(who.rank, Some(member)));
        }
        if !is_job_wide {
            return declared;
        }
        for (leader, member) in numbers {
            let is_one_process = self.who[leader].0.pid.is_some() || !self.parts[leader].stream.shared;
            self.who[leader].0.rank = self.who[leader].0.rank.or(is_one_process.then_some(member));
        }
        Some(size)
    }

    /// Two waits of one number at the same operation, but of different length, come from two groups.
    fn accept_likely_ranks(&mut self) {
        let mut waits = FxHashMap::default();
        let mut is_contradicted = false;
        for (index, says) in self.says(Kinds::BLOCKED) {
            if let (Says::Blocked(wait), Some(rank)) = (says, self.parts[index].stream.who.likely_rank) {
                is_contradicted |= *waits.entry((rank, wait.sequence)).or_insert(wait.limit) != wait.limit;
            }
        }
        let is_guess = |index: usize| is_contradicted && self.parts[index].kinds.has(Kinds::BLOCKED);
        let accepted: Vec<_> = (0..self.parts.len())
            .filter(|&index| !is_guess(index))
            .filter_map(|index| Some((index, self.parts[index].stream.who.likely_rank?)))
            .collect();
        let pids: FxHashMap<_, _> = self.who.iter().filter_map(|(who, _)| who.rank.zip(who.pid)).collect();
        for (index, rank) in accepted.into_iter().filter(|&(_, rank)| rank <= MAX_RANK) {
            let who = &mut self.who[self.sets.find(index)].0;
            who.rank = who.rank.or(agree(who.pid, pids.get(&rank).copied()).then_some(rank));
        }
    }

    fn finish(mut self, logs: &Logs<'d>) -> Vec<Process<'d>> {
        self.hosts.settle();
        let members = self.sets.sort_out((0..self.parts.len()).map(|index| (index, index)).collect());
        let mut members: Vec<_> = members.iter().collect();
        members.sort_by_cached_key(|members| self.who[members[0]].0.rank.unwrap_or(u32::MAX));
        let mut facts = Vec::new();
        let processes = members.into_iter().map(|members| {
            let (who, host) = self.who[members[0]];
            let parts: Box<[_]> = members.iter().map(|&index| self.parts[index]).collect();
            facts.clear();
            parts.iter().for_each(|&part| facts.extend(logs.facts(part)));
            forget_before_recovery(&mut facts);
            let kinds: Kinds = facts.iter().map(|seen| seen.kind).collect();
            facts.retain(|seen| seen.kind != Kinds::JOINED);
            let supervises = who.rank.is_none() && kinds.has(Kinds::SUPERVISES);
            Process {
                speaks: parts.iter().any(|part| part.stream.speaks),
                shared: who.rank.is_none() && !supervises && parts.iter().all(|part| part.stream.shared),
                host: host.map(|host| self.hosts.leader(host)),
                supervises,
                who,
                parts,
                facts: facts[..].into(),
                kinds,
                memberships: Vec::new(),
            }
        });
        processes.collect()
    }
}

/// Errors from before a restart in place, or before the job mended itself, no longer count.
fn forget_before_recovery(facts: &mut Vec<Seen>) {
    let recoveries = facts.iter().filter(|seen| {
        seen.kind == Kinds::RESUMED || (seen.kind == Kinds::STARTED && seen.log.source == Source::Library)
    });
    let Some(recovery) = recoveries.max_by_key(|seen| seen.time()).copied() else { return };
    if recovery.kind == Kinds::RESUMED || recovery.log.streams.iter().any(|stream| stream.attempt > 0) {
        let trouble = Kinds::FAULT
            | Kinds::ERROR
            | Kinds::BLOCKED
            | Kinds::LOST
            | Kinds::ACCUSES
            | Kinds::DIFFERS
            | Kinds::LEFT;
        facts.retain(|seen| !(seen.kind.has(trouble) && seen.precedes(&recovery)));
    }
}

/// A launcher numbers the ranks of its host in one run, so a rank's place in it tells the host of those below.
fn fill_hosts(processes: &mut [Process]) {
    let mut above: Option<(u32, usize)> = None;
    for process in processes.iter_mut().rev() {
        let Some(rank) = process.who.rank else { continue };
        match (process.host, process.who.local_rank.and_then(|local| rank.checked_sub(local))) {
            (Some(host), Some(first)) => above = Some((first, host)),
            (None, _) => process.host = above.filter(|&(first, _)| rank >= first).map(|(_, host)| host),
            _ => {}
        }
    }
}

/// Where the ranks that name a card all use the one of their local rank, the others do too.
fn fill_cards(processes: &mut [Process]) {
    let pairs = processes.iter().filter_map(|process| process.who.local_rank.zip(process.who.logical_device));
    if sole(pairs.map(|(local_rank, card)| local_rank == card)) == Some(true) {
        processes.iter_mut().for_each(|process| {
            process.who.logical_device = process.who.logical_device.or(process.who.local_rank)
        });
    }
}
