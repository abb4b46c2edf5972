//! The first reading: of the processes that failed by themselves, who is to blame, and how surely.

use rootrank_facts::{Category, Note, Quote, Reason, Says, Scope};

use crate::{
    blame::{Blame, Candidate, MAX_ROOTS, Named, quotes},
    conclusions::Conclusion,
    conduct::Strength,
    culprits::{Culprit, attribute_unlabelled, gather, is_bare_kill, occurrences, take_later},
    disjoint::{by_size, grouped, sole},
    events::Incidents,
    job::Job,
    kinds::Kinds,
    setup, stacks,
    target::Target,
};

pub fn find<'d>(job: &Job<'_, 'd>, incidents: &Incidents<'d>) -> Option<Blame<'d>> {
    let mut all = gather(job, incidents);
    let is_guess = attribute_unlabelled(job, &mut all);
    // A fault that a worker repeats from another, or that its parent does, counts once, at the worker.
    let weight = |culprit: &Culprit| {
        (
            culprit.strength(),
            job.processes[culprit.process].is_worker(),
            !job.processes[culprit.process].shared,
        )
    };
    let top = all.iter().map(weight).max()?;
    let (mut culprits, mut others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|culprit| weight(culprit) == top);
    if top.0 == Strength::Faint && !job.stops.iter().all(|stop| stop.strength < Strength::Strong) {
        return None;
    }
    // Whoever took the stacks of a hung job then ended it, so a bare exit status is only that end.
    if top.0 == Strength::Faint && stacks::odd_sample(job).is_some() {
        return None;
    }
    others.extend(take_later(job, &mut culprits));
    culprits.sort_by_key(|culprit| culprit.first().rule.scope() != Scope::Host);

    let first = culprits[0].first();
    let mut blame = Blame::new(first.rule, Vec::new());
    blame.causes = culprits
        .iter()
        .take(MAX_ROOTS)
        .chain(others.iter().filter(|other| !job.processes[other.process].is_worker()).take(2))
        .flat_map(|culprit| &culprit.faults)
        .map(|own| Candidate { rule: own.rule, evidence: quotes([own.seen]) })
        .collect();
    if is_bare_kill(first.rule) {
        let by_memory = job.stops.iter().find(|stop| stop.rule.category == Some(Category::HostOom));
        blame
            .causes
            .splice(..0, by_memory.map(|stop| Candidate { rule: stop.rule, evidence: quotes([stop.seen]) }));
    }
    blame.causes.splice(..0, setup::shared_bus_errors(job, first.rule));
    let rivals: Vec<_> = others
        .iter()
        .filter(|other| other.strength() >= Strength::Weak && job.processes[other.process].is_worker())
        .collect();
    blame.suspects = rivals.iter().take(MAX_ROOTS).map(|other| other.named()).collect();
    // An exception of unknown meaning on another rank, earlier or at an unknown time, leaves a second reading.
    let has_rival = rivals.iter().any(|other| {
        other.first().rule.catch_all && !first.seen.precedes(&other.first().seen)
            || other.strength() == top.0 && !job.share_a_clock(other.process, culprits[0].process)
    });
    let is_certain =
        !is_guess && !has_rival && (top.0 == Strength::Strong || is_surely_own(job, &culprits[0]));
    let repeats: usize = others
        .iter()
        .filter(|other| job.processes[other.process].shared && other.first().rule.id == first.rule.id)
        .map(|other| occurrences(other.first().seen))
        .sum();
    // Ranks that crashed alike while their launcher was stopping them had the same fault.
    let (crashed_too, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|other| {
        other.first().rule.id == first.rule.id
            && other.strength() == Strength::Killed
            && top.0 == Strength::Strong
    });
    // A failed transfer has two ends.
    let is_certain = is_certain && crashed_too.is_empty() && first.rule.scope() != Scope::Link;
    let mut blame = name(job, blame, &culprits, repeats, is_certain);
    // The one that cannot connect is not the one that gave a wrong address.
    if first.rule.scope() == Scope::Link && first.rule.category == Some(Category::Config) {
        blame.suspects.splice(..0, std::mem::take(&mut blame.roots));
    }
    // Unlabelled lines just before may say why: they count if a rule says so, or if every rank failed alike.
    let of_job = job.stops.iter().filter(|stop| stop.rule.category != Some(Category::Scheduler));
    let unlabelled = others
        .iter()
        .filter(|other| job.processes[other.process].shared)
        .flat_map(|other| &other.faults)
        .chain(of_job);
    let deeper = unlabelled.filter(|own| own.strength == Strength::Strong).find(|own| {
        job.catalog.leads(own.rule, first.rule) || (blame.roots.is_empty() && own.seen.precedes(&first.seen))
    });
    blame.causes.splice(..0, deeper.map(|own| Candidate { rule: own.rule, evidence: quotes([own.seen]) }));
    Some(blame)
}

/// An exit status or a vague exception may be a victim's whose complaint is lost or worded in a new way.
fn is_surely_own(job: &Job, culprit: &Culprit) -> bool {
    let process = &job.processes[culprit.process];
    let is_vague = match culprit.first().seen.says() {
        Says::Fault(fault) => fault
            .code
            .as_deref()
            .is_none_or(|code| culprit.first().rule.vague.iter().any(|word| code.contains(word.as_str()))),
        _ => culprit.strength() == Strength::Faint,
    };
    let all_accounted = job.workers().all(|other| {
        other == culprit.process || job.conduct[other].victim.is_some() || job.conduct[other].exit.is_some()
    });
    let all_known = job.world_size.is_none_or(|size| job.by_rank.len() >= size as usize);
    !is_vague || (all_accounted && all_known && !process.is_incomplete())
}

/// One culprit is the root; all ranks of one host are the host; most ranks are nobody.
fn name<'d>(
    job: &Job<'_, 'd>,
    mut blame: Blame<'d>,
    culprits: &[Culprit<'d>],
    unlabelled_repeats: usize,
    is_certain: bool,
) -> Blame<'d> {
    let (lead, first) = (&job.processes[culprits[0].process], culprits[0].first());
    let is_of_host = |culprit: &&Culprit| {
        culprit.first().rule.scope() == Scope::Host
            || !job.processes[culprit.process].speaks
                && !job.processes[culprit.process].is_worker()
                && job.processes[culprit.process].who.pid.is_none()
    };
    let hosts = grouped(
        culprits
            .iter()
            .filter(is_of_host)
            .filter_map(|culprit| Some((job.processes[culprit.process].host?, culprit))),
    );
    if !hosts.is_empty()
        && (hosts.len() == 1
            || (hosts.len() <= MAX_ROOTS
                && hosts.len() * 2 <= job.by_host.len().max(2 * usize::from(!lead.speaks) * hosts.len())))
    {
        blame.roots = hosts
            .iter()
            .map(|(host, culprits)| Named { target: Target::Host(*host), ..culprits[0].named() })
            .collect();
        return match last_words(job, &culprits[0]) {
            Some(named) => Blame {
                roots: vec![named.clone()],
                ..Blame::new(job.rule(Conclusion::ExitCode), named.evidence)
            },
            None => blame.certain_if(is_certain && first.strength == Strength::Strong),
        };
    }
    if !lead.is_worker() && (lead.shared || lead.supervises || lead.host.is_none()) {
        let count: usize = culprits.iter().map(|culprit| occurrences(culprit.first().seen)).sum();
        blame.notes.extend((!lead.supervises).then_some(if count > 1 {
            Note::SameFault { count }
        } else {
            Note::Unlabelled
        }));
        blame.suspects.extend(
            culprits
                .iter()
                .filter(|culprit| job.processes[culprit.process].who.pid.is_some())
                .take(MAX_ROOTS)
                .map(Culprit::named),
        );
        return blame.certain_if(is_certain);
    }
    let alike = by_size(culprits.iter().map(|culprit| (culprit.first().rule.category, culprit.process)))
        .swap_remove(0)
        .1;
    // Ranks that their launcher stopped had no time to fail.
    let size = job.world_size.map_or(0, |size| size as usize).max(job.workers().count());
    let stopped = job
        .workers()
        .filter(|&process| job.conduct[process].was_stopped() && job.conduct[process].is_silent())
        .count();
    let hosts = grouped(alike.iter().filter_map(|&process| Some((job.processes[process].host?, ()))));
    if let [(host, _)] = hosts[..]
        && alike.len() > 1
        && job.whole_host(job.on_host(host)).is_some()
        && job.on_host(host).iter().all(|process| {
            alike.contains(process)
                || (job.conduct[*process].was_stopped() && job.conduct[*process].is_silent())
        })
    {
        blame.roots.push(Named {
            target: Target::Host(host),
            reason: Reason::WholeHost,
            evidence: culprits[0].evidence(),
        });
        return blame.certain_if(is_certain && job.by_host.len() > 1);
    }
    let is_folded = job.conduct.iter().zip(&job.processes).any(|(conduct, process)| {
        conduct.own.iter().any(|own| own.rule.id == first.rule.id)
            && process.parts.iter().any(|part| part.stream.folded)
    });
    let count = alike.len() + unlabelled_repeats.saturating_sub(2);
    if is_folded
        || (count > 1 && (count * 2 >= size - stopped || hosts.len() > 2 || culprits.len() > MAX_ROOTS))
    {
        blame.notes.push(Note::SameFault { count: count.max(2) });
        if count * 4 < size * 3 {
            blame.suspects.splice(..0, culprits.iter().take(MAX_ROOTS).map(Culprit::named));
        }
        return blame.certain_if(first.strength == Strength::Strong);
    }
    blame.roots = culprits.iter().take(MAX_ROOTS).map(Culprit::named).collect();
    blame.certain_if(is_certain)
}

/// A launcher that cannot say which rank ended first leaves only this: one rank wrote something other than progress.
fn last_words(job: &Job, culprit: &Culprit) -> Option<Named> {
    job.conduct[culprit.process]
        .exit
        .filter(|(_, exit)| exit.unreliable && culprit.strength() == Strength::Faint)?;
    let speakers = job.workers().filter(|&process| !job.processes[process].has(Kinds::PROGRESS));
    let (process, file, line) = sole(speakers.filter_map(|process| {
        job.processes[process]
            .parts
            .iter()
            .find_map(|part| Some((process, &part.log.path, part.stream.tail.last()?)))
    }))?;
    let evidence = vec![Quote { file: file.clone(), line: Some(line.number), text: line.text.clone() }];
    Some(Named { target: Target::Process(process), reason: Reason::OwnFault, evidence })
}
