//! Chooses the root among the ends of the waits. A log that was not collected is not a silent rank, so such an
//! end is named only if nothing else fits.

use rootrank_facts::{Accusation, Confidence, Note, Quote, Reason, Says, Source, Stage};

use crate::{
    blame::{Blame, Candidate, MAX_ROOTS, Named, quotes},
    conclusions::Conclusion,
    disjoint::{grouped, sole},
    ends::{self, End, MAX_UNKNOWN},
    job::Job,
    kinds::Kinds,
    logs::Seen,
    target::Target,
};

/// Keeps the ends that pass, if any do.
fn narrow<'e, 'd>(ends: &mut Vec<&'e End<'d>>, keep: impl Fn(&End<'d>) -> bool) {
    if ends.iter().any(|end| keep(end)) {
        ends.retain(|end| keep(end));
    }
}

fn process_of(end: &End) -> Option<usize> {
    if let Target::Process(process) = end.target { Some(process) } else { None }
}

pub fn ends_of_waits<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    let has_victims = job.conduct.iter().any(|conduct| conduct.victim.is_some());
    let found = ends::collect(job);
    let exit = |end: &End| job.conduct[process_of(end)?].exit.map(|(_, exit)| exit);
    let is_logged = |end: &End| {
        process_of(end).is_some_and(|process| job.processes[process].speaks || exit(end).is_some())
    };
    // Every rank reports the others as gone when a job ends well.
    let all: Vec<_> =
        found.iter().filter(|end| has_victims || end.accusations.contains(&Accusation::Stuck)).collect();
    // Unlabelled complaints may be those of the ranks that the launcher saw fail.
    let all: Vec<_> = all
        .into_iter()
        .filter(|end| !process_of(end).is_some_and(|process| job.conduct[process].has_failed_exit()))
        .collect();
    let mut ends = all.clone();
    let is_singled_out = |end: &End| {
        end.accusations.iter().any(|of| *of != Accusation::Gone) || exit(end).is_some_and(|exit| exit.forced)
    };
    narrow(&mut ends, is_singled_out);
    narrow(&mut ends, is_logged);
    // A launcher had to stop a rank, so that rank was alive; one that needed no stopping had gone.
    if ends.iter().any(|end| end.is_lost) {
        narrow(&mut ends, |end| exit(end).is_none());
    }
    let silent_host =
        |ends: &[&End]| job.whole_host(&ends.iter().map(|end| process_of(end)).collect::<Option<Vec<_>>>()?);
    let accused_host = sole(
        ends.iter()
            .filter(|end| !end.accusations.is_empty() || end.is_lost)
            .map(|end| job.host_of(&end.target)),
    )
    .flatten();
    if let Some(host) = accused_host {
        narrow(&mut ends, |end| job.host_of(&end.target) == Some(host));
    }
    // The waits may end at only some of a dead host's ranks.
    let dead_host = sole(ends.iter().map(|end| job.host_of(&end.target))).flatten().filter(|&host| {
        let workers = job.on_host(host);
        let is_quiet = |&process: &usize| {
            job.conduct[process].victim.is_none() && !job.processes[process].has(Kinds::LEFT)
        };
        job.whole_host(workers).is_some()
            && workers.iter().all(is_quiet)
            && (ends.len() > 1
                || !is_singled_out(ends[0])
                    && job.groups.waits.iter().all(|waiting| waiting.wait.stage != Stage::Link))
    });
    let host = dead_host.or_else(|| silent_host(&ends));
    if host.is_none() {
        narrow(&mut ends, |end| !end.accusations.is_empty());
        narrow(&mut ends, |end| end.is_lost);
        narrow(&mut ends, |end| process_of(end).is_some_and(|process| has_left(job, process).is_some()));
    }
    let first = *ends.first()?;
    let rest: Vec<_> = all
        .iter()
        .filter(|end| {
            !ends.iter().take(MAX_UNKNOWN).any(|kept| kept.target == end.target)
                && (host.is_none() || job.host_of(&end.target) != host)
        })
        .collect();
    let is_accused = ends.iter().any(|end| !end.accusations.is_empty() || is_singled_out(end));

    let mut blame = Blame::new(job.rule(cause(job, first, host.is_some())), evidence(job, first));
    let named = |end: &End<'d>| {
        let reason = match () {
            _ if process_of(end).is_some_and(|process| has_left(job, process).is_some()) => Reason::LeftEarly,
            _ if !end.accusations.is_empty() => Reason::Accused,
            _ if is_logged(end) => Reason::Silent,
            _ => Reason::NoLogs,
        };
        Named { target: end.target.clone(), reason, evidence: evidence(job, end) }
    };
    blame.roots = match host {
        Some(host) => vec![Named {
            target: Target::Host(host),
            ..named(ends.iter().find(|end| !end.accusations.is_empty()).unwrap_or(&first))
        }],
        None => ends.iter().take(MAX_ROOTS).map(|end| named(end)).collect(),
    };
    blame.suspects = rest
        .iter()
        .filter(|end| is_logged(end) && !is_accused)
        .take(MAX_ROOTS)
        .map(|end| named(end))
        .collect();
    if let Some(process) = process_of(first).filter(|_| ends.len() == 1) {
        blame.causes.splice(..0, earlier_errors(job, process));
    }

    if !is_logged(first) {
        let can_be_told = |end: &&End| {
            let party = job.party(&end.target);
            party.rank.is_some() || party.host.is_some() && !end.accusations.is_empty()
        };
        let missing = job.world_size.map(|size| {
            (size as usize)
                .saturating_sub(job.workers().filter(|&process| job.processes[process].speaks).count())
        });
        let is_only_one = ends.len() == 1
            && (missing == Some(1)
                || !job.groups.waits.is_empty() && all.len() == 1 && job.world_size.is_some());
        if (is_accused || is_only_one)
            && ends.len() <= MAX_ROOTS
            && ends.iter().all(can_be_told)
            && (is_singled_out(first) || ends.len() == 1)
        {
            return Some(blame.certain_if(is_singled_out(first) && !first.pointers[0].log.cut));
        }
        if let Some(host) =
            sole(ends.iter().map(|end| job.party(&end.target).host)).flatten().filter(|_| is_accused)
        {
            blame.roots = vec![Named {
                target: Target::Unknown { rank: None, host: Some(host), device: None, member: None },
                ..named(first)
            }];
            return Some(blame);
        }
        let mut fallback = crate::complaints::only_complaints(job)?;
        fallback.suspects.splice(
            ..0,
            ends.iter()
                .filter(|end| end.is_named || ends.len() <= MAX_ROOTS)
                .take(MAX_ROOTS)
                .map(|end| named(end)),
        );
        fallback.notes.push(Note::CulpritNotInLogs);
        return Some(fallback);
    }
    let victims = job.workers().filter(|&process| job.conduct[process].victim.is_some()).count();
    let has_nameless_victims = job
        .processes
        .iter()
        .zip(&job.conduct)
        .any(|(process, conduct)| process.shared && conduct.victim.is_some())
        && victims == 0;
    // A launcher stops the slower ranks as soon as the first gives up, so many silent ranks say little.
    let is_crowd = host.is_none()
        && ends.len() > 1
        && !is_accused
        && (ends.len() > MAX_ROOTS || ends.len() * 3 > victims || ends.iter().all(|end| exit(end).is_some()));
    if is_crowd || (has_nameless_victims && !is_accused && !first.is_lost) {
        let mut fallback = crate::complaints::only_complaints(job)?;
        fallback.suspects = blame.roots;
        return Some(fallback);
    }
    let is_whole =
        ends.iter().filter_map(|end| process_of(end)).all(|process| is_silence_proven(job, process));
    if ends.iter().filter_map(|end| process_of(end)).any(|process| job.processes[process].is_incomplete()) {
        blame.notes.push(Note::IncompleteLogs);
    }
    let is_alone = rest.iter().all(|end| exit(end).is_some() && first.is_lost);
    let is_certain = match host {
        Some(_) => is_accused || (first.is_lost && is_alone),
        None => {
            (is_singled_out(first) && is_whole)
                || (is_whole
                    && (is_alone
                        || (is_accused
                            && rest.iter().all(|end| {
                                is_logged(end) || job.host_of(&end.target) != job.host_of(&first.target)
                            }))))
        }
    };
    blame = blame.certain_if(is_certain);
    if blame.roots.len() > 2 && !is_accused {
        blame.confidence = Confidence::Low;
    }
    Some(blame)
}

/// Whether a complaint of this process would be in these logs.
fn is_silence_proven(job: &Job, index: usize) -> bool {
    let (process, conduct) = (&job.processes[index], &job.conduct[index]);
    let outlives = |log: &rootrank_facts::Log| {
        log.source != Source::Console
            || log.lines == 0
            || log
                .streams
                .iter()
                .flat_map(|stream| &stream.facts)
                .any(|fact| matches!(fact.says, Says::Exited(_)))
    };
    // Errors that no rule knows may be a complaint in new words.
    let is_mute = conduct.echoes.iter().all(|(seen, _)| {
        conduct.last_time.zip(seen.time()).is_some_and(|(last, time)| last.since(time) > 5.0)
    });
    !process.is_incomplete()
        && is_mute
        && (conduct.exit.is_some() || process.parts.iter().any(|part| outlives(part.log)))
}

/// The line in which it ended its work of its own accord, before any rank complained.
fn has_left<'d>(job: &Job<'_, 'd>, process: usize) -> Option<Seen<'d>> {
    let left = job.processes[process].facts(Kinds::LEFT | Kinds::FINISHED).next()?;
    let time = job.common_time(process, left.time());
    let complaints = job
        .conduct
        .iter()
        .enumerate()
        .filter_map(|(other, conduct)| job.common_time(other, conduct.victim?.time()))
        .take(4096);
    (!job.conduct[process].was_stopped()
        && time.zip(complaints.min()).is_none_or(|(time, first)| time.since(first) < 2.0))
    .then_some(left)
}

fn cause(job: &Job, end: &End, is_host: bool) -> Conclusion {
    let process = process_of(end);
    let is_forced =
        process.and_then(|process| job.conduct[process].exit).is_some_and(|(_, exit)| exit.forced);
    let is_creation = matches!(end.pointers[0].says(), Says::Blocked(wait) if wait.stage == Stage::Creation);
    match () {
        _ if end.accusations.contains(&Accusation::Absent) || is_creation => Conclusion::RankNeverArrived,
        _ if end.accusations.contains(&Accusation::Stuck) || is_forced => Conclusion::RankStuck,
        _ if is_host && process.is_some_and(|process| job.conduct[process].exit.is_none()) => {
            Conclusion::HostSilent
        }
        _ if process.is_some_and(|process| has_left(job, process).is_some()) => Conclusion::LeftEarly,
        _ if process.is_some_and(|process| job.conduct[process].was_stopped()) => Conclusion::RankSilent,
        _ if end.accusations.contains(&Accusation::Gone) || end.is_lost => Conclusion::RankGone,
        _ => Conclusion::RankSilent,
    }
}

fn evidence<'d>(job: &Job<'_, 'd>, end: &End<'d>) -> Vec<Quote> {
    let own = process_of(end)
        .and_then(|process| has_left(job, process).or(job.conduct[process].exit.map(|exit| exit.0)));
    let own = own.filter(|seen| !matches!(seen.says(), Says::Exited(exit) if !exit.forced));
    quotes(own.into_iter().chain(end.pointers.iter().copied()))
}

/// A fault that the root lived on after may still be what stopped its work.
fn earlier_errors<'d>(job: &Job<'_, 'd>, process: usize) -> Vec<Candidate<'d>> {
    let faults = crate::causes::deepest_first(job.catalog, job.conduct[process].outlived.clone());
    grouped(faults.into_iter().map(|own| (&own.rule.id, own)))
        .into_iter()
        .map(|(_, own)| Candidate { rule: own[0].rule, evidence: quotes([own[0].seen]) })
        .collect()
}
