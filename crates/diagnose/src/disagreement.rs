//! Ranks that disagree about an operation or a setting. The minority is to blame; with no majority, nobody.

use std::hash::Hash;

use rootrank_facts::{Accusation, Divergence, Quote, Reason, Says, Side, Stage};

use crate::{
    blame::{Blame, MAX_ROOTS, Named, quotes},
    conclusions::Conclusion,
    disjoint::{by_size, grouped, sole},
    job::Job,
    kinds::Kinds,
    logs::Seen,
    target::Target,
};

/// Each side's words, and its processes with the line that shows it. Largest first.
pub type Sides = Vec<(String, Vec<(usize, Quote)>)>;

fn sides<'d, K: Hash + Eq + Clone + ToString>(
    votes: impl IntoIterator<Item = (usize, K, Seen<'d>)>,
) -> Sides {
    let mut votes: Vec<_> = votes.into_iter().collect();
    votes.dedup_by_key(|vote| vote.0);
    if sole(votes.iter().map(|vote| &vote.1)).is_some() {
        return Vec::new();
    }
    by_size(votes.into_iter().map(|(process, key, seen)| (key.to_string(), (process, seen.quote()))))
}

/// `None` unless there are two sides.
pub fn vote<'d>(
    job: &Job<'_, 'd>,
    rule: Conclusion,
    sides: &Sides,
    group: &str,
    sequence: Option<u64>,
) -> Option<Blame<'d>> {
    let [(_, most), (_, next), ..] = &sides[..] else { return None };
    let rest: Vec<_> = sides[1..].iter().flat_map(|(_, votes)| votes).collect();
    let quoted = |own: &Quote| {
        [own, &most[0].1].into_iter().filter(|quote| !quote.text.is_empty()).cloned().collect::<Vec<_>>()
    };
    let evidence = |process| {
        rest.iter().find(|vote| vote.0 == process).map_or_else(|| quoted(&next[0].1), |vote| quoted(&vote.1))
    };
    let mut blame = Blame::new(job.rule(rule), quoted(&next[0].1));
    let side = |(operation, votes): &(String, Vec<(usize, Quote)>)| Side {
        ranks: votes.iter().filter_map(|vote| job.processes[vote.0].who.rank).collect(),
        count: votes.len(),
        operation: operation.clone(),
        evidence: votes[0].1.clone(),
    };
    blame.divergence = Some(Divergence {
        group: group.into(),
        sequence,
        sides: sides.iter().take(MAX_ROOTS).map(side).collect(),
    });
    let minority: Vec<_> = rest.iter().map(|vote| vote.0).collect();
    if most.len() > rest.len() {
        return Some(blame.on(job, &minority, Reason::Minority, evidence).certain_if(most.len() >= 3));
    }
    let all = sides.iter().flat_map(|(_, votes)| votes).take(MAX_ROOTS);
    blame.suspects = all
        .map(|(process, quote)| Named {
            target: Target::Process(*process),
            reason: Reason::OneEnd,
            evidence: quoted(quote),
        })
        .collect();
    Some(blame.only_suspected())
}

/// Messages that themselves say who disagrees with whom.
pub fn stated<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    let conflicts: Vec<_> = job
        .facts(Kinds::DIFFERS)
        .filter_map(|(process, seen)| {
            if let Says::Differs { what, local, .. } = seen.says() {
                Some((process, format!("{what} {local}"), seen))
            } else {
                None
            }
        })
        .collect();
    if let Some(&(_, _, seen)) = conflicts.first() {
        let title = job.groups.all[job.groups.world].title;
        let mut blame =
            vote(job, Conclusion::OperationMismatch, &sides(conflicts.iter().cloned()), title, None)
                .unwrap_or_else(|| Blame::new(job.rule(Conclusion::OperationMismatch), quotes([seen])));
        // With two ranks there is no majority, and one of them is wrong.
        if blame.roots.is_empty() && blame.suspects.len() == 2 && job.world_size == Some(2) {
            blame.roots = std::mem::take(&mut blame.suspects);
        }
        return Some(blame);
    }
    accused(job, Accusation::Misconfigured, Conclusion::SettingDiffers)
        .or_else(|| accused(job, Accusation::Mismatched, Conclusion::OperationMismatch))
}

fn accused<'d>(job: &Job<'_, 'd>, of: Accusation, rule: Conclusion) -> Option<Blame<'d>> {
    let accusations = job.facts(Kinds::ACCUSES).filter_map(|(process, seen)| match seen.says() {
        Says::Accuses { peer, of: what } if *what == of => {
            let group = job.processes[process].memberships.last().map_or(job.groups.world, |own| own.0);
            Some((job.resolve(process, peer, Some(group))?, (process, seen)))
        }
        _ => None,
    });
    let targets = grouped(accusations);
    let first = targets.first()?.1[0].1;
    let mut blame = Blame::new(job.rule(rule), quotes([first]));
    let processes: Option<Vec<_>> = targets
        .iter()
        .map(|(target, _)| if let Target::Process(process) = target { Some(*process) } else { None })
        .collect();
    // Everyone prints the list of those set up differently; only a receiver prints that a message did not fit.
    let is_list = of == Accusation::Misconfigured;
    match processes.filter(|_| is_list) {
        Some(processes) => blame = blame.on(job, &processes, Reason::Accused, |_| quotes([first])),
        None => {
            let named = targets.iter().take(MAX_ROOTS).map(|(target, by)| Named {
                target: target.clone(),
                reason: Reason::Accused,
                evidence: quotes([by[0].1]),
            });
            blame.roots.extend(named);
        }
    }
    let has_many_accusers = sole(targets[0].1.iter().map(|by| by.0)).is_none();
    Some(if targets.len() == 1 || is_list {
        blame.certain_if(is_list || has_many_accusers)
    } else {
        blame.only_suspected()
    })
}

/// Ranks that wait in one group for different things. With `numbered`, only where they count the same operation.
pub fn in_waits<'d>(job: &Job<'_, 'd>, numbered: bool) -> Option<Blame<'d>> {
    let mut undecided = None;
    for &(group, ref waits) in &job.groups.waits_by_group {
        let waits = waits.iter().filter(|waiting| {
            !waiting.wait.pairwise
                && waiting.wait.operation.is_some()
                && job.processes[waiting.process].is_worker()
        });
        let waits = waits.filter(|waiting| {
            !numbered || (waiting.wait.sequence.is_some() && waiting.wait.stage == Stage::Execution)
        });
        for (sequence, waits) in
            grouped(waits.map(|waiting| (waiting.wait.sequence.filter(|_| numbered), waiting)))
        {
            // A dump and a time-out spell one operation differently, so only lines of one kind are compared.
            let waits = by_size(waits.into_iter().map(|waiting| (waiting.seen.fact.line == 0, waiting)))
                .swap_remove(0)
                .1;
            let has_shapes = waits.iter().all(|waiting| waiting.wait.shape.is_some());
            let has_one_kind = sole(waits.iter().map(|waiting| &waiting.wait.operation)).is_some();
            if has_one_kind
                && (!has_shapes
                    || !numbered
                    || sole(waits.iter().map(|waiting| &waiting.wait.shape)).is_some())
            {
                continue;
            }
            let words = |wait: &rootrank_facts::Wait| {
                wait.operation
                    .iter()
                    .chain(wait.shape.iter().filter(|_| has_one_kind))
                    .map(String::as_str)
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            let sides =
                sides(waits.iter().map(|waiting| (waiting.process, words(waiting.wait), waiting.seen)));
            let Some(blame) =
                vote(job, Conclusion::OperationMismatch, &sides, job.groups.all[group].title, sequence)
            else {
                continue;
            };
            if !blame.roots.is_empty() {
                let is_certain = numbered && blame.confidence == rootrank_facts::Confidence::High;
                return Some(blame.certain_if(is_certain));
            }
            undecided = undecided.or(Some(blame));
        }
    }
    undecided
}

/// Links do not come up between ranks that differ in some settings.
pub fn in_settings<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    job.groups.waits.iter().find(|waiting| waiting.wait.stage != Stage::Execution)?;
    let settings = job.facts(Kinds::SETTING).filter_map(|(process, seen)| match seen.says() {
        Says::Setting(setting) if setting.must_agree => {
            Some((&setting.name, (process, format!("{}={}", setting.name, setting.value), seen)))
        }
        _ => None,
    });
    let mut blame = grouped(settings)
        .into_iter()
        .find_map(|(_, votes)| vote(job, Conclusion::SettingDiffers, &sides(votes), "", None))?;
    blame.divergence = None;
    Some(blame).filter(|blame| !blame.causes[0].evidence.is_empty())
}
