//! The last readings: the job failed, and all there is to go by is what ranks complained of.

use rootrank_facts::{Category, Confidence, Reason, Source};

use crate::{
    blame::{Blame, Candidate, MAX_ROOTS, Named, quotes},
    conclusions::Conclusion,
    culprits::OUTBREAK,
    disjoint::by_size,
    job::Job,
    logs::Seen,
    target::Target,
};

/// With nothing else to go by: library errors that were the last that a process wrote.
pub fn last_errors<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    if job.conduct.iter().any(|conduct| conduct.victim.is_some()) {
        return None;
    }
    let last = job.conduct.iter().enumerate().filter_map(|(process, conduct)| {
        let is_last = |seen: &Seen| {
            seen.log.source != Source::Console
                && conduct.last_time.zip(seen.time()).is_none_or(|(last, time)| last.since(time) < OUTBREAK)
        };
        let outlived = conduct.outlived.iter().map(|own| (own.seen, Some(own.rule)));
        Some((process, outlived.chain(conduct.echoes.iter().copied()).find(|(seen, _)| is_last(seen))?))
    });
    let last: Vec<_> = last.collect();
    let &(_, (seen, rule)) = last.first()?;
    let blame = Blame::new(
        rule.filter(|rule| rule.category.is_some()).unwrap_or(job.rule(Conclusion::UnknownError)),
        quotes([seen]),
    );
    let processes: Vec<_> = last.iter().map(|found| found.0).take(MAX_ROOTS).collect();
    let mut blame = blame.on(job, &processes, Reason::OwnFault, |process| {
        quotes(last.iter().filter(|found| found.0 == process).map(|found| found.1.0))
    });
    blame.confidence = Confidence::Low;
    Some(if last.len() == 1 && job.processes[processes[0]].is_worker() {
        blame
    } else {
        blame.only_suspected()
    })
}

/// Only victims spoke. Their commonest complaint that says more than "I waited" is the best account.
pub fn only_complaints<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    let complaints = |supervises: bool| {
        job.conduct
            .iter()
            .zip(&job.processes)
            .filter(move |(_, process)| process.supervises == supervises)
            .flat_map(|(conduct, _)| &conduct.complaints)
    };
    let mut kinds = by_size(complaints(false).map(|&(seen, rule)| (&rule.id, (seen, rule))));
    kinds.sort_by_key(|(_, found)| {
        matches!(found[0].1.category, None | Some(Category::Hang | Category::Killed))
    });
    let best = kinds.first().map(|(_, found)| found[0]);
    let stop = job.stops.first().map(|stop| (stop.seen, stop.rule));
    let other = || {
        let exit = || {
            job.conduct
                .iter()
                .find(|conduct| conduct.has_failed_exit())?
                .exit
                .map(|(seen, _)| (seen, job.rule(Conclusion::ExitCode)))
        };
        job.groups
            .waits
            .first()
            .map(|waiting| (waiting.seen, job.rule(Conclusion::AllWait)))
            .or(stop)
            .or_else(exit)
            .or(complaints(true).next().copied())
    };
    let (seen, rule) = best.or_else(other)?;
    let mut blame = Blame::new(rule, quotes([seen]));
    blame.causes.extend(
        kinds
            .iter()
            .skip(1)
            .take(2)
            .map(|(_, found)| Candidate { rule: found[0].1, evidence: quotes([found[0].0]) }),
    );
    if job.hosts.shared_addresses.iter().any(|address| {
        job.conduct
            .iter()
            .flat_map(|conduct| &conduct.complaints)
            .any(|(seen, _)| seen.text().contains(address.as_str()))
    }) {
        blame.causes.insert(
            0,
            Candidate { rule: job.rule(Conclusion::AddressUnreachable), evidence: quotes([seen]) },
        );
    }
    let blamed = job
        .workers()
        .filter(|&process| job.conduct[process].victim.is_none())
        .filter_map(|process| Some((process, job.conduct[process].exit.filter(|(_, exit)| exit.blamed)?.0)));
    blame.suspects = blamed
        .take(MAX_ROOTS)
        .map(|(process, seen)| Named {
            target: Target::Process(process),
            reason: Reason::LauncherSays,
            evidence: quotes([seen]),
        })
        .collect();
    blame.confidence = Confidence::Low;
    Some(blame)
}
