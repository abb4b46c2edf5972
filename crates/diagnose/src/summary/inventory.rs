//! Who and what the job consists of, for `show` and the page, and how much of it was read.

use rootrank_facts::{
    self as facts, Arrange, Coverage, Digest, GroupInfo, Host, Line, Part, Quote, Says, SettingValues,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::victims::{self, NextOnPath};
use crate::{
    evidence::Evidence,
    identity::{Job, groups::GroupOf},
    logs::{self, Kinds, Logs, quote_line},
    sets::grouped,
};

/// So many processes keep their last line. The page has no room for more.
const LAST_LINES: usize = 4096;

pub fn describe(
    evidence: &Evidence,
    settings: Vec<SettingValues>,
    roots: &FxHashSet<usize>,
    suspects: &FxHashSet<usize>,
    next_on_path: &NextOnPath,
) -> facts::Job {
    let job = evidence.job;
    let known = grouped(job.workers().filter_map(|process| {
        Some((job.processes[process].host.filter(|&host| !job.hosts.name(host).is_empty())?, ()))
    }));
    let positions: FxHashMap<_, _> =
        known.iter().enumerate().map(|(position, host)| (host.0, position)).collect();
    let listed_groups: Vec<_> =
        (0..job.groups.all.len()).filter(|&it| is_listed(&job.groups.all[it])).collect();
    let mut others_with_lines = 0..LAST_LINES;
    let process = |index: usize| {
        let (process, history) = (&job.processes[index], &evidence.histories[index]);
        let next = next_on_path.get(&index);
        let keeps_line =
            (roots.contains(&index) && roots.len() <= LAST_LINES) || others_with_lines.next().is_some();
        let mut ports: Vec<_> =
            process.parts.iter().flat_map(|part| &part.stream.who.ports).cloned().collect();
        ports.dedup();
        ports.shrink_to_fit();
        facts::Process {
            rank: process.who.rank,
            host: process.host.and_then(|host| positions.get(&host).copied()),
            pid: process.who.pid,
            device: process.card(),
            logical_device: process.who.logical_device,
            bus: process.who.bus.map(Into::into),
            ports,
            part: match () {
                _ if roots.contains(&index) => Part::Root,
                _ if suspects.contains(&index) => Part::Suspect,
                _ if victims::has_own_error(evidence, index) => Part::Failed,
                _ if victims::is_victim(evidence, index) => Part::Victim,
                _ if history.was_stopped() => Part::Stopped,
                _ if !history.errors.is_empty() => Part::Failed,
                _ => Part::Quiet,
            },
            waits_in: victims::operation(job, index).map(Into::into),
            waits_for: next.and_then(|next| job.processes[next.0].who.rank),
            waits_in_group: next.and_then(|next| listed_groups.binary_search(&next.1?).ok()),
            last_time: own_parts(job, index).filter_map(|part| job.logs.dated(part.stream.last)).max(),
            last_line: keeps_line
                .then(|| last_line(job, index, roots.contains(&index)))
                .flatten()
                .map(Box::new),
        }
    };
    let mut described = facts::Job {
        world_size: job.world_size,
        hosts: known
            .iter()
            .map(|&(host, _)| Host { name: job.hosts.name(host).into(), aliases: job.hosts.aliases(host) })
            .collect(),
        node_list: job
            .facts(Kinds::NODES)
            .filter_map(|(_, seen)| node_list(seen.says()))
            .max_by_key(String::len),
        processes: job.workers().map(process).collect(),
        groups: groups(job),
        settings,
        versions: versions(job),
    };
    add_crowd(job, &mut described);
    described
}

fn add_crowd(job: &Job, facts::Job { hosts, processes, .. }: &mut facts::Job) {
    if job.crowd.lists().next().is_none() {
        return;
    }
    let mut positions: FxHashMap<_, usize> = hosts.iter().map(|host| host.name.clone()).zip(0..).collect();
    // A script's steps may list a rank many times.
    let mut left: FxHashSet<_> = job.crowd.ranks(|_| true).iter().collect();
    processes.reserve_exact(left.len());
    for (list, ranks) in job.crowd.lists().filter(|(_, ranks)| !ranks.is_empty()) {
        let host = list.host.as_ref().map(|name| {
            *positions.entry(name.clone()).or_insert_with(|| {
                hosts.push(Host { name: name.clone(), aliases: Vec::new() });
                hosts.len() - 1
            })
        });
        let part = if list.exit.stopped { Part::Stopped } else { Part::Failed };
        let ranks = ranks.iter().filter(|rank| left.remove(rank));
        processes.extend(ranks.map(|rank| facts::Process { host, ..facts::Process::new(rank, part) }));
    }
    processes.arrange_by_key(|process| (process.rank.unwrap_or(u32::MAX), process.pid));
}

fn node_list(says: &Says) -> Option<String> {
    if let Says::Nodes(list) = says { Some(list.clone()) } else { None }
}

/// Not those in which a launcher speaks of it.
fn own_parts<'d>(job: &Job<'_, 'd>, process: usize) -> impl Iterator<Item = logs::Part<'d>> {
    job.processes[process].parts.iter().copied().filter(|part| part.stream.speaks)
}

/// From the log that it wrote to last. A library's log keeps no tail, so there it is the last line with a fact; for a
/// root, it is the file's last line without its text, which the page reads again.
fn last_line(job: &Job, process: usize, is_root: bool) -> Option<Quote> {
    let ends = own_parts(job, process).filter_map(|part| {
        let tail = part.stream.tail.last().map(|line| quote_line(part.log, line));
        let is_only_writer = is_root && tail.is_none() && part.log.streams.len() == 1 && part.log.lines > 0;
        let end = is_only_writer
            .then(|| quote_line(part.log, &Line { number: part.log.lines, text: String::new() }));
        let facts = job.logs.facts(part).filter(|seen| !seen.text().is_empty());
        let fact = facts.max_by_key(|seen| seen.fact.line).map(|seen| seen.quote());
        Some((
            job.logs.dated(part.stream.last),
            [end, fact, tail].into_iter().flatten().max_by_key(|quote| quote.line)?,
        ))
    });
    // Within one file, the order of the lines says more than their times.
    let is_later =
        |a: &(_, Quote), b: &(_, Quote)| if a.1.file == b.1.file { a.1.line > b.1.line } else { a.0 > b.0 };
    ends.reduce(|last, next| if is_later(&next, &last) { next } else { last }).map(|(_, quote)| quote)
}

fn is_listed(group: &GroupOf) -> bool {
    group.members.count() > 0
}

fn groups(job: &Job) -> Vec<GroupInfo> {
    let mut properties = FxHashMap::default();
    for (process, seen) in job.facts(Kinds::DESCRIBES) {
        if let Says::Describes { group, properties: found } = seen.says() {
            properties.entry(job.groups.named(&job.processes[process], group)).or_insert(found);
        }
    }
    let groups = job.groups.all.iter().enumerate().filter(|(_, group)| is_listed(group));
    let describe = |(index, group): (usize, &GroupOf)| GroupInfo {
        name: group.title.into(),
        size: group.size,
        ranks: victims::ranks(job, group.members.processes()),
        properties: properties.get(&Some(index)).map(|found| found.to_vec()).unwrap_or_default(),
    };
    let mut described = Vec::with_capacity(job.groups.all.len());
    described.extend(groups.map(describe));
    described
}

fn versions(job: &Job) -> Vec<(String, String)> {
    let of_hosts = job.logs.of_machines.iter().flat_map(|part| part.holding(Kinds::VERSION));
    let all = job.facts(Kinds::VERSION).map(|(_, seen)| seen.fact).chain(of_hosts);
    let distinct: std::collections::BTreeSet<_> = all
        .filter_map(|fact| {
            if let Says::Version { component, version } = &fact.says {
                Some((component, version))
            } else {
                None
            }
        })
        .collect();
    distinct
        .into_iter()
        .take(64)
        .map(|(component, version)| (component.to_string(), version.to_string()))
        .collect()
}

pub fn coverage(digest: &Digest, logs: &Logs, job: &Job) -> Coverage {
    let mut skipped = digest.skipped.clone();
    skipped.arrange();
    skipped.dedup();
    Coverage {
        files: logs.all.chunk_by(|a, b| a.path == b.path && !b.origins.is_empty()).count(),
        bytes: logs.all.iter().fold(0, |sum, log| log.bytes.saturating_add(sum)),
        ranks_heard: job
            .processes
            .iter()
            .filter(|process| process.speaks && process.who.rank.is_some())
            .count(),
        skipped,
    }
}
