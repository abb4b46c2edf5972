//! The processes that failed by themselves, each with the faults that still count against it.

use rootrank_facts::{Category, MAX_RANK, Quote, Reason, Says, Scope, Source};
use rootrank_rules::Rule;

use crate::{
    blame::{Named, quotes},
    causes,
    conduct::{Own, Strength},
    disjoint::{grouped, sole},
    events::Incidents,
    job::Job,
    logs::Seen,
    signals,
    target::Target,
};

/// Faults this many seconds apart are not one outbreak: the later may follow from the earlier.
pub const OUTBREAK: f64 = 60.0;

pub struct Culprit<'d> {
    pub process: usize,
    /// Likeliest cause first.
    pub faults: Vec<Own<'d>>,
}

impl<'d> Culprit<'d> {
    pub fn strength(&self) -> Strength {
        self.faults.iter().map(|own| own.strength).max().unwrap_or(Strength::Faint)
    }

    pub fn first(&self) -> Own<'d> {
        self.faults[0]
    }

    pub fn evidence(&self) -> Vec<Quote> {
        quotes(self.faults.iter().map(|own| own.seen))
    }

    pub fn named(&self) -> Named {
        let reason =
            if self.first().seen.log.source.belongs_to_job() { Reason::OwnFault } else { Reason::HostEvent };
        Named { target: Target::Process(self.process), reason, evidence: self.evidence() }
    }
}

pub fn gather<'d>(job: &Job<'_, 'd>, incidents: &Incidents<'d>) -> Vec<Culprit<'d>> {
    let stops = &job.stops;
    // The first time-out in each file: what fails after it is the job coming down.
    let timeouts = job
        .groups
        .waits
        .iter()
        .filter(|waiting| waiting.wait.limit.is_some() && waiting.seen.log.source == Source::Console);
    let first_timeouts: rustc_hash::FxHashMap<_, _> =
        grouped(timeouts.map(|waiting| (std::ptr::from_ref(waiting.seen.log), waiting.seen.fact.line)))
            .into_iter()
            .map(|(log, lines)| (log, lines.into_iter().min()))
            .collect();
    let unlabelled_victims = job.processes.iter().zip(&job.conduct).any(|(process, conduct)| {
        !process.supervises
            && process.who.rank.is_none()
            && process.speaks
            && conduct.victim.is_some()
            && process.shared
    });
    let is_teardown = |own: &Own| {
        let follows = |stop: &Own| {
            stop.seen.precedes(&own.seen)
                || (stop.seen.order(&own.seen).is_none() && own.strength < Strength::Strong)
        };
        let by_scheduler = |stop: &&Own| {
            stop.strength == Strength::Strong && stop.rule.category == Some(Category::Scheduler)
        };
        let after_timeout = first_timeouts
            .get(&std::ptr::from_ref(own.seen.log))
            .is_some_and(|&line| line < Some(own.seen.fact.line));
        stops.iter().filter(by_scheduler).any(follows)
            || (is_bare_kill(own.rule)
                && stops.iter().any(|stop| {
                    stop.rule.category == Some(Category::Scheduler) && stop.seen.precedes(&own.seen)
                }))
            || (own.strength < Strength::Strong && own.strength != Strength::Killed && after_timeout)
    };
    let culprits = job.conduct.iter().enumerate().map(|(process, conduct)| {
        let mut faults: Vec<_> = conduct.own.iter().filter(|own| !is_teardown(own)).copied().collect();
        faults.extend(incidents.of_process(job, process));
        Culprit { process, faults: causes::deepest_first(job.catalog, faults) }
    });
    let mut culprits: Vec<_> = culprits.filter(|culprit| !culprit.faults.is_empty()).collect();
    // Where victims write without labels, a bare exit status may be any of theirs.
    if unlabelled_victims && culprits.iter().all(|culprit| culprit.strength() == Strength::Faint) {
        culprits.retain(|culprit| {
            job.conduct[culprit.process]
                .exit
                .is_some_and(|(_, exit)| exit.unreliable && exit.signal == Some(signals::KILL))
        });
    }
    // A transfer fails when its far end has died.
    let is_of_link = |culprit: &Culprit| culprit.first().rule.scope() == Scope::Link;
    let has_died = |culprit: &Culprit| {
        !is_of_link(culprit)
            && culprit.strength() == Strength::Killed
            && job.processes[culprit.process].is_worker()
    };
    if culprits.iter().any(has_died) {
        culprits.retain(|culprit| !is_of_link(culprit));
    }
    // A launcher fails because its ranks did, unless it never got to start them.
    let has_failed_ranks = job.workers().any(|process| !job.conduct[process].is_silent());
    let is_launcher = |culprit: &Culprit| {
        let who = &job.processes[culprit.process];
        who.supervises || (who.who.task.is_some() && who.who.rank.is_none() && !who.speaks)
    };
    culprits.retain(|culprit| {
        !is_launcher(culprit) || culprit.strength() == Strength::Strong || !has_failed_ranks
    });
    culprits
}

/// All that is known is that a signal ended it.
pub fn is_bare_kill(rule: &Rule) -> bool {
    rule.ending && rule.category == Some(Category::Killed)
}

pub fn occurrences(seen: Seen) -> usize {
    // It is weighed against numbers of ranks, so more would tell nothing, and could overflow a sum.
    if let Says::Fault(fault) = seen.says() { fault.repeats.min(MAX_RANK.into()) as usize + 1 } else { 1 }
}

/// Splits off the culprits that failed clearly later than the first.
pub fn take_later<'d>(job: &Job, culprits: &mut Vec<Culprit<'d>>) -> Vec<Culprit<'d>> {
    let time = |culprit: &Culprit| {
        job.common_time(culprit.process, culprit.faults.iter().filter_map(|own| own.seen.time()).min())
    };
    let Some((earliest, process)) =
        culprits.iter().filter_map(|culprit| Some((time(culprit)?, culprit.process))).min()
    else {
        return Vec::new();
    };
    let later = culprits.extract_if(.., |culprit| {
        let margin = if job.share_a_clock(process, culprit.process) { OUTBREAK } else { 15.0 * OUTBREAK };
        time(culprit).is_some_and(|time| time.since(earliest) > margin)
    });
    later.collect()
}

/// A message with no rank is that of the one rank that the launcher saw fail. Returns whether that is a guess.
pub fn attribute_unlabelled(job: &Job, culprits: &mut Vec<Culprit>) -> bool {
    let is_nameless = |culprit: &Culprit| {
        let process = &job.processes[culprit.process];
        process.who.rank.is_none()
            && process.speaks
            && !process.supervises
            && culprit.first().rule.scope() != Scope::Host
    };
    let nameless: Vec<_> = (0..culprits.len())
        .filter(|&index| is_nameless(&culprits[index]) && culprits[index].strength() >= Strength::Weak)
        .collect();
    let Some(&source) = nameless.iter().max_by_key(|&&index| culprits[index].strength()) else {
        return false;
    };
    let (writer, first) = (&job.processes[culprits[source].process], culprits[source].first());
    let is_candidate = |culprit: &Culprit| {
        let process = &job.processes[culprit.process];
        let fits = (writer.host.is_none() || process.host.is_none() || writer.host == process.host)
            && (writer.who.pid.is_none() || process.who.pid.is_none());
        process.who.rank.is_some() && fits && job.conduct[culprit.process].has_failed_exit()
    };
    let mut candidates: Vec<_> =
        (0..culprits.len()).filter(|&index| is_candidate(&culprits[index])).collect();
    // Victims exit with a code; a signal marks the one that ended unlike the others.
    if candidates.len() > 1 {
        candidates.retain(|&index| {
            job.conduct[culprits[index].process]
                .exit
                .is_some_and(|(_, exit)| exit.signal.is_some_and(|signal| signal != signals::KILL))
        });
    }
    let count = occurrences(first.seen);
    let pids =
        nameless.iter().filter(|&&index| job.processes[culprits[index].process].who.pid.is_some()).count();
    let Some(target) =
        sole(candidates).filter(|_| pids <= 1 && (count == 1 || count * 2 < job.by_rank.len()))
    else {
        return false;
    };
    let mut faults = std::mem::take(&mut culprits[source].faults);
    faults.append(&mut culprits[target].faults);
    culprits[target].faults = causes::deepest_first(job.catalog, faults);
    culprits.remove(source);
    count > 1
}
