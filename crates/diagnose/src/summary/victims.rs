//! Folds the victims into rank ranges: by what they reported, and by their distance from the root.

use rootrank_facts::{Arrange, Hop, RankSet, Victims};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    evidence::{Evidence, Kind},
    identity::{Job, Target},
    logs::{Conclusion, Kinds, quotes},
    sets::{by_size, grouped},
};

const MAX_KINDS: usize = 16;
const MAX_HOPS: usize = 12;

pub fn ranks(job: &Job, processes: impl IntoIterator<Item = usize>) -> RankSet {
    processes.into_iter().filter_map(|process| job.processes[process].who.rank).collect()
}

pub fn operation<'d>(job: &Job<'_, 'd>, process: usize) -> Option<&'d str> {
    let in_stack = || {
        job.processes[process].facts(Kinds::STACK).find_map(|seen| {
            if let rootrank_facts::Says::Stack(stack) = seen.says() {
                stack.waits_in.as_deref()
            } else {
                None
            }
        })
    };
    job.groups
        .waits_of(process)
        .iter()
        .find_map(|waiting| waiting.wait.operation.as_deref())
        .or_else(in_stack)
}

/// It complained of another, or a sample shows it waiting.
pub fn is_victim(evidence: &Evidence, process: usize) -> bool {
    evidence.complaint(process).is_some() || operation(evidence.job, process).is_some()
}

/// It has an error that is no complaint about another.
pub fn has_own_error(evidence: &Evidence, process: usize) -> bool {
    evidence.histories[process].errors.first().is_some_and(|error| error.kind <= Kind::Exception)
}

/// For each process on a path of waits: the process that it waits for, and in which group.
pub type NextOnPath = FxHashMap<usize, (usize, Option<usize>)>;

/// A process, and what it reported.
type Complainer<'d> = (usize, Option<&'d rootrank_rules::Rule>);

/// `named` are the roots and suspects. A rank with an error of its own is no victim either.
pub fn by_symptom(evidence: &Evidence, named: &FxHashSet<usize>) -> Vec<Victims> {
    let (job, histories) = (evidence.job, &evidence.histories);
    let affected = job.workers().filter(|&process| {
        !named.contains(&process)
            && !has_own_error(evidence, process)
            && (is_victim(evidence, process) || histories[process].was_stopped())
    });
    let mut counts = FxHashMap::<_, usize>::default();
    let all = job.workers().flat_map(|process| histories[process].known_complaints());
    all.for_each(|complaint| *counts.entry(std::ptr::from_ref(complaint.rule)).or_default() += 1);
    let kinds = by_size(affected.map(|process| {
        // Ranks that print the same messages in another order belong together.
        let rules = histories[process].known_complaints().map(|complaint| complaint.rule);
        let rule = rules
            .max_by_key(|&rule| (counts[&std::ptr::from_ref(rule)], !rule.leads_to.is_empty(), &rule.id))
            .or_else(|| is_victim(evidence, process).then(|| job.rule(Conclusion::Waiting)));
        ((rule.map(|rule| &rule.id), operation(job, process)), (process, rule))
    }));
    let describe = |((_, operation), members): ((_, Option<&str>), Vec<Complainer>)| {
        let history = &histories[members[0].0];
        let seen = history
            .known_complaints()
            .next()
            .map(|it| it.seen)
            .or(history.complaint)
            .or(history.exit.map(|exit| exit.0));
        let crowd = job.crowd.ranks(|exit| exit.stopped && members[0].1.is_none());
        Victims {
            ranks: RankSet::from_runs(
                ranks(job, members.iter().map(|member| member.0)).runs().chain(crowd.runs()),
            ),
            count: members.len() + crowd.len(),
            operation: operation.map(Into::into),
            symptom: members[0].1.map(|rule| rule.title.clone()),
            evidence: quotes(seen).pop(),
        }
    };
    kinds.into_iter().take(MAX_KINDS).map(describe).collect()
}

/// Walks outwards from the roots: first those that wait for them, then those that wait for these.
pub fn chain(job: &Job, roots: &FxHashSet<usize>) -> (Vec<Hop>, NextOnPath) {
    let waits = &job.groups.waits;
    let is_for_group = |index: &usize| {
        waits[*index].wait.peers.is_empty()
            || (!waits[*index].wait.pairwise && waits[*index].wait.stage == rootrank_facts::Stage::Execution)
    };
    let mut in_group: FxHashMap<_, _> =
        grouped((0..waits.len()).filter(is_for_group).filter_map(|index| Some((waits[index].group?, index))))
            .into_iter()
            .collect();
    let on_peers = (0..waits.len()).filter(|index| !is_for_group(index)).flat_map(|index| {
        let waiting = &waits[index];
        waiting.wait.peers.iter().filter_map(move |peer| {
            if let Target::Process(peer) = job.resolve(waiting.process, peer, waiting.group)? {
                Some((peer, index))
            } else {
                None
            }
        })
    });
    let mut on_peer: FxHashMap<_, _> = grouped(on_peers).into_iter().collect();
    let (mut reached, mut next_on_path) = (roots.clone(), FxHashMap::default());
    let mut front: Vec<_> = roots.iter().copied().collect();
    front.arrange();
    let mut hops: Vec<(Vec<usize>, Vec<usize>)> = Vec::new();
    loop {
        let (mut next, mut awaited) = (Vec::new(), Vec::new());
        for &process in &front {
            let groups = job.processes[process].memberships.iter().map(|own| own.0).chain([job.groups.world]);
            let waiters =
                groups.filter_map(|group| in_group.remove(&group)).chain(on_peer.remove(&process)).flatten();
            let before = next.len();
            next.extend(waiters.filter(|&index| reached.insert(waits[index].process)));
            let link = |&index: &usize| (waits[index].process, (process, waits[index].group));
            next_on_path.extend(next[before..].iter().map(link));
            awaited.extend((next.len() > before).then_some(process));
        }
        front = next.iter().map(|&index| waits[index].process).collect();
        let is_full = hops.len() == MAX_HOPS;
        match hops.last_mut() {
            _ if next.is_empty() => break,
            Some(last) if is_full => last.0.extend(next),
            _ => hops.push((next, awaited)),
        }
    }
    let describe = |(indices, awaited): (Vec<usize>, Vec<usize>)| {
        let operations =
            by_size(indices.iter().filter_map(|&index| Some((waits[index].wait.operation.as_ref()?, ()))));
        let groups = grouped(indices.iter().filter_map(|&index| Some((waits[index].group?, ()))));
        Hop {
            ranks: ranks(job, indices.iter().map(|&index| waits[index].process)),
            count: indices.len(),
            waits_for: ranks(job, awaited),
            operations: operations.iter().take(4).map(|found| found.0.clone()).collect(),
            groups: groups.iter().take(4).map(|found| job.groups.all[found.0].title.into()).collect(),
            group_count: groups.len(),
        }
    };
    (hops.into_iter().rev().map(describe).collect(), next_on_path)
}
