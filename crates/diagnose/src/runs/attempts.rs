//! Gathers logs into runs. Those that share a group are one; the rest join the nearest that they do not contradict.

use std::{cmp::Reverse, collections::BTreeMap};

use rootrank_facts::{Arrange, Role, Says, Source, Text, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    instances, job_ids,
    units::{self, Unit, hash},
};
use crate::{
    logs::{Hosts, Kinds, Logs, Part},
    sets::{Sets, grouped},
};

/// Seconds between logs that are taken for one run when nothing speaks against it.
pub const NEAR: f64 = 3600.0;
/// The same for logs of different ranks, whose clocks may be in different zones.
const ZONES: f64 = 15.0 * 3600.0;
/// Only this many of the latest runs are tried for a log, so that a folder of years stays linear.
const CANDIDATES: usize = 256;

/// One run of one job.
#[derive(Default)]
pub struct Run<'d> {
    /// In the order of the logs.
    pub parts: Vec<Part<'d>>,
    pub first: Option<Time>,
    pub last: Option<Time>,
    pub hosts: FxHashSet<usize>,
    pub world_size: Option<u32>,
    pub job_id: Option<&'d str>,
    /// In an inference service of several.
    pub instance: Option<&'d str>,
    pub error: Option<&'d Text>,
    /// What a run has only one of, such as the pid of a rank. Two runs that differ in one are two.
    claims: FxHashMap<u64, u64>,
    folders: FxHashSet<u32>,
    pids: FxHashSet<u32>,
    pub has_ranks: bool,
    /// It has a console with something in it.
    pub has_console: bool,
    /// A file of it is named after its job, so the scheduler wrote that.
    pub is_named_by_job: bool,
    pub has_library_logs: bool,
    highest_rank: Option<u32>,
    declared_size: Option<u32>,
    /// A file shows that another attempt followed.
    pub superseded: bool,
    /// The most attempts that follow it in any file.
    later: u32,
}

impl<'d> Run<'d> {
    fn gap(&self, other: &Self) -> Option<f64> {
        Some(self.first?.since(other.last?).max(other.first?.since(self.last?)).max(0.0))
    }

    fn conflicts(&self, other: &Self) -> bool {
        let (few, many) = if self.claims.len() < other.claims.len() { (self, other) } else { (other, self) };
        let is_too_small =
            |a: &Self, b: &Self| a.declared_size.zip(b.highest_rank).is_some_and(|(size, rank)| rank >= size);
        // With no time to go by, two failures are one only if their logs lie side by side.
        let is_unrelated = || {
            let parent = |run: &Self| -> Option<&'d str> {
                run.parts
                    .first()
                    .map(|part| part.log.folder.rsplit_once('/').map_or("", |(parent, _)| parent))
            };
            self.gap(other).is_none()
                && self.error.is_some()
                && other.error.is_some()
                && self.hosts.is_disjoint(&other.hosts)
                && parent(self) != parent(other)
        };
        few.claims.iter().any(|(what, value)| many.claims.get(what).is_some_and(|known| known != value))
            || is_too_small(self, other)
            || is_too_small(other, self)
            || is_unrelated()
    }

    fn absorb(&mut self, other: Self) {
        self.parts.extend(other.parts);
        self.first = self.first.into_iter().chain(other.first).min();
        self.last = self.last.max(other.last);
        self.hosts.extend(other.hosts);
        self.folders.extend(other.folders);
        self.pids.extend(other.pids);
        self.world_size = self.world_size.max(other.world_size);
        (self.job_id, self.error) = (self.job_id.or(other.job_id), self.error.or(other.error));
        self.claims.extend(other.claims);
        self.has_ranks |= other.has_ranks;
        self.has_console |= other.has_console;
        self.is_named_by_job |= other.is_named_by_job;
        self.has_library_logs |= other.has_library_logs;
        self.highest_rank = self.highest_rank.max(other.highest_rank);
        self.declared_size = self.declared_size.max(other.declared_size);
        self.superseded |= other.superseded;
        self.later = self.later.max(other.later);
    }

    /// Whether nothing but a guess keeps these two apart, so that either may hold logs of the other.
    pub fn may_be_part_of(&self, other: &Self) -> bool {
        let have_ids = self.job_id.zip(other.job_id).is_some_and(|(own, other)| own != other);
        let is_unordered = self.gap(other).is_none() && (self.has_ranks || self.error.is_some());
        self.instance.or(other.instance).is_none() && !have_ids && (is_unordered || self.is_foreign_to(other))
    }

    /// A job that is run again has the same id, or its processes write to the same folders again.
    pub fn is_attempt_before(&self, later: &Self) -> bool {
        match self.job_id.zip(later.job_id) {
            _ if self.instance != later.instance => false,
            Some((own, other)) => own == other,
            None => (self.has_library_logs || self.instance.is_some()) && !self.is_foreign_to(later),
        }
    }

    /// Whether this is another job, and not an earlier attempt of `other`'s.
    fn is_foreign_to(&self, other: &Self) -> bool {
        let is_elsewhere =
            !self.hosts.is_empty() && !other.hosts.is_empty() && self.hosts.is_disjoint(&other.hosts);
        let overlap = || Some(self.last?.min(other.last?).since(self.first?.max(other.first?)));
        // A job that is run again writes to the same folders.
        let is_apart = || {
            // A log with no time may have gone to the wrong run, so one folder in common is not enough.
            self.folders.intersection(&other.folders).count() * 2
                < self.folders.len().min(other.folders.len())
        };
        is_apart()
            || (!self.superseded
                && (is_elsewhere || (self.has_ranks && overlap().is_some_and(|seconds| seconds > 60.0))))
    }
}

/// Oldest first.
pub fn split<'d>(logs: &Logs<'d>, hosts: &Hosts) -> Vec<Run<'d>> {
    let (units, instances) = (units::all(logs), instances::of_parts(logs, hosts));
    let mut sets = Sets::new(units.len());
    let mut by_group = FxHashMap::default();
    for (index, unit) in units.iter().enumerate() {
        for id in unit.parts.iter().flat_map(Part::joins).filter_map(|join| join.group.id.as_deref()) {
            sets.join(index, *by_group.entry(id).or_insert(index));
        }
    }
    let linked = grouped(units.into_iter().enumerate().map(|(index, unit)| (sets.find(index), unit)));
    let run = |(_, units)| {
        let run = describe(units, logs, hosts);
        Run { instance: run.parts.iter().find_map(|part| *instances.get(part.position as usize)?), ..run }
    };
    let runs = linked.into_iter().map(run).collect();
    let runs =
        gather(gather(runs, |_, _| NEAR), |a, b| if a.has_ranks && b.has_ranks { ZONES } else { NEAR });
    let mut runs: Vec<_> = runs
        .into_iter()
        .filter(|run| run.parts.iter().any(|part| part.stream.speaks || !part.stream.facts.is_empty()))
        .collect();
    for run in &mut runs {
        let mut positions: Vec<_> = run.parts.drain(..).map(|part| part.position).collect();
        positions.sort_unstable();
        run.parts.extend(positions.into_iter().map(|position| logs.parts[position as usize]));
    }
    // Where times are missing or equal, the order within files decides.
    runs.arrange_by_key(|run| {
        (
            !run.superseded,
            run.first,
            run.job_id.map(|id| (id.len(), id)),
            run.parts.iter().map(|part| part.stream.attempt).max(),
        )
    });
    // Claims are only for comparing runs, and a large job has many.
    if let [only] = &mut runs[..] {
        (only.claims, only.pids) = Default::default();
    }
    runs
}

/// The last run of each instance of an inference service, by name.
pub fn last_of_instances<'d>(runs: &[Run<'d>]) -> BTreeMap<&'d str, usize> {
    let mut order: Vec<_> = (0..runs.len()).collect();
    order.arrange_by_key(|&index| runs[index].has_ranks || runs[index].error.is_some());
    order.into_iter().filter_map(|index| Some((runs[index].instance?, index))).collect()
}

fn describe<'d>(units: Vec<Unit<'d>>, logs: &Logs<'d>, hosts: &Hosts) -> Run<'d> {
    let mut run = Run::default();
    for unit in units {
        run.claims.insert(unit.place.0, unit.place.1);
        run.superseded |= unit.later > 0;
        run.later = run.later.max(unit.later);
        run.parts.extend(unit.parts);
    }
    // A group that only a time-out mentions may be any small one.
    let largest = run
        .parts
        .iter()
        .filter(|part| part.stream.who.address.is_some() || part.source == Source::Console)
        .flat_map(Part::joins)
        .map(|join| join.size)
        .max();
    let mut first_error = None;
    for part in &run.parts {
        let (who, stream) = (&part.stream.who, part.stream);
        run.first = run.first.into_iter().chain(logs.dated(stream.first)).min();
        run.last = run.last.max(logs.dated(stream.last));
        run.hosts.extend(hosts.of(*part).filter(|&host| hosts.is_revealed(host)));
        run.folders.insert(part.folder);
        run.has_library_logs |= part.source != Source::Console;
        run.has_console |= part.source == Source::Console && stream.speaks && part.log.lines > 0;
        run.pids.extend(who.pid);
        run.highest_rank = run.highest_rank.max(who.rank.or(who.task));
        run.has_ranks |= who.rank.or(who.likely_rank).or(who.task).is_some();
        if let Some((rank, pid)) = who.rank.zip(who.pid) {
            run.claims.insert(hash(("rank", rank)), pid.into());
        }
        for fact in part.holding(Kinds::JOINED | Kinds::WORLD_SIZE | Kinds::JOB_ID | Kinds::FAULT) {
            match &fact.says {
                Says::Joined(join) if Some(join.size) == largest => {
                    run.has_ranks = true;
                    if let Some(pid) = who.pid.filter(|_| {
                        fact.time.is_none() || join.completed.is_some() || join.group.id.is_some()
                    }) {
                        run.claims.insert(
                            hash((
                                "member",
                                join.size,
                                join.member,
                                join.group.world || join.group.id.is_some(),
                            )),
                            pid.into(),
                        );
                    }
                    if let Some(id) = join.group.id.as_ref().filter(|_| join.size > 1) {
                        run.claims.entry(hash("largest group")).or_insert(hash(id));
                    }
                }
                Says::WorldSize(size) => {
                    (run.world_size, run.declared_size) = (Some(*size), Some(*size));
                    run.claims.insert(hash("world size"), (*size).into());
                }
                Says::JobId(id) => {
                    // The task of an array has a plain number too, which Slurm's messages give.
                    let is_named = part.source == Source::Console && part.log.path.contains('_');
                    let task = is_named.then(|| job_ids::job_id(part.log)).flatten();
                    let id = task.filter(|task| task.contains('_')).unwrap_or(id);
                    run.job_id = Some(id);
                    run.is_named_by_job |= fact.line == 0;
                    run.claims.insert(hash("job"), hash(id));
                }
                Says::Fault(fault) if first_error != Some(false) => {
                    let rule =
                        logs.catalog.get(&fault.rule).filter(|rule| rule.role == Role::Cause || rule.victim);
                    if let Some(rule) =
                        rule.filter(|rule| first_error.is_none_or(|victim| victim && !rule.victim))
                    {
                        (first_error, run.error) = (Some(rule.victim), Some(&rule.title));
                    }
                }
                _ => {}
            }
        }
    }
    run.world_size = run.world_size.or(largest);
    run
}

/// Each run, largest first, joins the nearest in time that it does not contradict.
fn gather<'d>(mut runs: Vec<Run<'d>>, reach: impl Fn(&Run, &Run) -> f64) -> Vec<Run<'d>> {
    runs.arrange_by_key(|run| {
        (run.first.is_none(), Reverse(run.claims.len().ilog2()), run.superseded, Reverse(run.last))
    });
    let mut gathered: Vec<Run> = Vec::new();
    let mut by_instance = FxHashMap::default();
    for run in runs {
        let peers: &mut Vec<usize> = by_instance.entry(run.instance).or_default();
        let (largest, rest) = peers.split_at(peers.len().min(CANDIDATES / 2));
        let candidates = largest.iter().chain(&rest[rest.len().saturating_sub(CANDIDATES / 2)..]).copied();
        let fits = candidates.filter(|&index| {
            let known = &gathered[index];
            // With no time, only its place among a file's attempts says which of the earlier ones it is.
            let is_near = match run.gap(known) {
                Some(gap) => gap <= reach(&run, known),
                None => run.later == known.later || run.later.min(known.later) == 0,
            };
            is_near && !run.conflicts(known)
        });
        let distance = |&index: &usize| {
            let known = &gathered[index];
            let is_elsewhere = (run.folders.is_disjoint(&known.folders), run.hosts.is_disjoint(&known.hosts));
            // Hosts in different zones make two attempts overlap in time, but their pids still differ.
            let has_other_pids = run.pids.iter().take(64).filter(|pid| known.pids.contains(pid)).count() * 2
                <= run.pids.len().min(64);
            // A log with no time goes with the latest run, unless its own file shows that it is older.
            (
                has_other_pids,
                known.superseded != run.superseded && (run.superseded || run.first.is_none()),
                run.gap(known).unwrap_or(0.0) as u64 / 60,
                is_elsewhere,
                Reverse(known.last),
            )
        };
        match fits.min_by_key(distance).filter(|&index| {
            !run.superseded || gathered[index].superseded || run.gap(&gathered[index]) == Some(0.0)
        }) {
            Some(index) => gathered[index].absorb(run),
            None => {
                peers.push(gathered.len());
                gathered.push(run);
            }
        }
    }
    gathered
}
