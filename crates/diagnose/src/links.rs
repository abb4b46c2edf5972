//! Transfers that got no answer, and links that never came up: which end do they have in common?

use rootrank_facts::{Category, Reason, Says, Scope, Stage};
use rustc_hash::FxHashSet;

use crate::{
    blame::{Blame, Candidate, Named, quotes},
    conclusions::Conclusion,
    disjoint::sole,
    events::Incidents,
    job::Job,
    kinds::Kinds,
    logs::Seen,
    target::Target,
};

struct Edge<'d> {
    ends: [Target; 2],
    seen: Seen<'d>,
}

/// The one end that every edge touches, if they do not all join the same two.
fn common_end(edges: &[Edge], place: impl Fn(&Target) -> Option<Target>) -> Option<Target> {
    let placed = |edge: &Edge| edge.ends.each_ref().map(|end| place(end).unwrap_or(end.clone()));
    let mut common = placed(edges.first()?).to_vec();
    common.dedup();
    edges.iter().map(placed).for_each(|ends| common.retain(|end| ends.contains(end)));
    sole(common)
}

fn shared_end(job: &Job, edges: &[Edge]) -> Option<Target> {
    let has_hosts = edges.iter().any(|edge| edge.ends.iter().any(|end| matches!(end, Target::Host(_))));
    let by_process = || common_end(edges, |_| None).filter(|_| !has_hosts);
    by_process().or_else(|| {
        common_end(edges, |end| job.host_of(end).map(Target::Host))
            .filter(|_| job.by_host.len() != 1 || job.world_size > Some(job.by_rank.len() as u32))
    })
}

fn both_ends(edges: &[Edge]) -> Vec<Named> {
    let mut seen_ends = FxHashSet::default();
    let ends = edges.iter().take(2).flat_map(|edge| edge.ends.iter().map(|end| (end, edge.seen)));
    ends.filter(|(end, _)| seen_ends.insert(*end))
        .map(|(end, seen)| Named { target: end.clone(), reason: Reason::OneEnd, evidence: quotes([seen]) })
        .collect()
}

/// No answer is a network fault only if the far end was alive.
pub fn failed_transfers<'d>(job: &Job<'_, 'd>, incidents: &Incidents<'d>) -> Option<Blame<'d>> {
    let edges = job
        .facts(Kinds::LOST)
        .filter(|&(process, _)| job.conduct[process].victim.is_some())
        .filter_map(|(process, seen)| {
            let Says::Lost { peer, link: true } = seen.says() else { return None };
            let near = if job.processes[process].is_worker() {
                Target::Process(process)
            } else {
                job.processes[process].host.map_or(Target::Process(process), Target::Host)
            };
            Some(Edge { ends: [near, job.resolve(process, peer, None)?], seen })
        });
    let edges: Vec<_> = edges.collect();
    let complaint = job
        .conduct
        .iter()
        .flat_map(|conduct| &conduct.complaints)
        .find(|(_, rule)| rule.scope() == Scope::Link);
    let evidence = quotes(edges.iter().map(|edge| edge.seen).chain(complaint.map(|found| found.0)));
    let rule = complaint
        .map(|found| found.1)
        .filter(|rule| rule.category.is_some())
        .or((!edges.is_empty()).then(|| job.rule(Conclusion::LinkFailed)))?;
    let mut blame = Blame::new(rule, evidence.clone());

    let is_port_down = |end: &Target| {
        incidents.at(job, end).into_iter().find(|own| own.rule.category == Some(Category::Network))
    };
    let common = shared_end(job, &edges);
    let suspects = both_ends(&edges);
    let confirmed: Vec<_> = common
        .iter()
        .chain(suspects.iter().map(|end| &end.target).filter(|_| common.is_none()))
        .filter_map(|end| Some((end, is_port_down(end)?)))
        .collect();
    if let Some(&(end, event)) =
        confirmed.first().filter(|_| sole(confirmed.iter().map(|(end, _)| job.host_of(end))).is_some())
    {
        let target = if event.rule.scope() == Scope::Host {
            job.host_of(end).map_or(end.clone(), Target::Host)
        } else {
            end.clone()
        };
        blame.causes.insert(0, Candidate { rule: event.rule, evidence: quotes([event.seen]) });
        blame.roots.push(Named {
            target,
            reason: Reason::HostEvent,
            evidence: quotes([event.seen].into_iter().chain(edges.iter().map(|edge| edge.seen))),
        });
        return Some(blame.certain_if(true));
    }
    let is_alive = |end: &Target| match end {
        Target::Process(process) => job.conduct[*process].victim.is_some(),
        Target::Host(host) => job.on_host(*host).iter().any(|&process| job.conduct[process].victim.is_some()),
        Target::Unknown { .. } => false,
    };
    // Where the others lived to time out, a far end that said nothing had died: its silence is the better account.
    let has_silent_end =
        edges.iter().any(|edge| !is_alive(&edge.ends[1]) && !matches!(edge.ends[1], Target::Unknown { .. }));
    if has_silent_end && job.groups.waits.iter().any(|waiting| !waiting.wait.pairwise) {
        return None;
    }
    blame.suspects = suspects;
    if let Some(target) = common {
        let is_reported_by_others = edges.iter().any(|edge| {
            edge.ends[0] != target && job.host_of(&edge.ends[0]).map(Target::Host).as_ref() != Some(&target)
        });
        let is_certain = is_reported_by_others
            && is_alive(&target)
            && job.world_size.is_some_and(|size| job.by_rank.len() >= size as usize);
        blame.suspects.clear();
        blame.roots.push(Named { target, reason: Reason::CommonEnd, evidence });
        return Some(blame.certain_if(is_certain));
    }
    Some(blame.only_suspected())
}

/// Ranks that came on time and still could not connect.
pub fn never_connected<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    let waits = job.groups.waits.iter().filter(|waiting| waiting.wait.stage != Stage::Execution);
    let edges = waits.flat_map(|waiting| {
        let targets =
            waiting.wait.peers.iter().filter_map(|peer| job.resolve(waiting.process, peer, waiting.group));
        targets.map(|target| {
            (
                waiting.wait.stage,
                Edge { ends: [Target::Process(waiting.process), target], seen: waiting.seen },
            )
        })
    });
    let (creation, links): (Vec<_>, Vec<_>) = edges.partition(|(stage, _)| *stage == Stage::Creation);
    if let Some((_, Edge { ends: [Target::Process(first), Target::Process(leader)], seen })) =
        creation.first()
    {
        let network = |process: usize| {
            job.processes[process]
                .parts
                .iter()
                .find_map(|part| part.stream.who.address.as_deref()?.split('.').next())
        };
        let is_elsewhere = network(*first).zip(network(*leader)).is_some_and(|(own, theirs)| own != theirs);
        let cut_off: Vec<_> = creation
            .iter()
            .filter_map(
                |(_, edge)| if let Target::Process(process) = edge.ends[0] { Some(process) } else { None },
            )
            .collect();
        let evidence = |process| quotes(job.groups.waits_of(process).iter().map(|waiting| waiting.seen));
        let blame = Blame::new(
            job.rule(if is_elsewhere { Conclusion::AddressUnreachable } else { Conclusion::LinkFailed }),
            quotes([*seen]),
        );
        return Some(
            blame
                .on(job, &cut_off, Reason::Accused, evidence)
                .certain_if(is_elsewhere && job.by_host.len() > 2),
        );
    }
    // A rank that others could not connect to, and that only saw a connection close, was not connecting itself.
    let idle = links.iter().filter(|(_, edge)| matches!(edge.ends[1], Target::Process(process) if job.groups.waits_of(process).is_empty()));
    if let Some(Target::Process(process)) = sole(idle.clone().map(|(_, edge)| &edge.ends[1])) {
        let evidence = quotes(idle.map(|(_, edge)| edge.seen).take(2).chain(job.conduct[*process].victim));
        return Some(Blame::new(job.rule(Conclusion::LinkFailed), evidence.clone()).on(
            job,
            &[*process],
            Reason::CommonEnd,
            |_| evidence.clone(),
        ));
    }
    // The waits that do not end anywhere go round between ranks that wait for each other.
    let pairs: FxHashSet<_> = links.iter().map(|(_, edge)| edge.ends.clone()).collect();
    let is_mutual = |edge: &Edge| pairs.contains(&[edge.ends[1].clone(), edge.ends[0].clone()]);
    let mutual: Vec<_> = links.into_iter().map(|(_, edge)| edge).filter(is_mutual).collect();
    let mut blame = Blame::new(job.rule(Conclusion::LinkFailed), quotes([mutual.first()?.seen]));
    match shared_end(job, &mutual) {
        Some(target) => blame.roots.push(Named {
            target,
            reason: Reason::CommonEnd,
            evidence: quotes(mutual.iter().map(|edge| edge.seen)),
        }),
        None => blame.suspects = both_ends(&mutual),
    }
    Some(blame)
}
