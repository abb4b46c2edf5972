//! Causes that hit the whole job, such as a scheduler's time limit.

use rootrank_facts::{Category, Confidence};

use crate::{
    blame::{Blame, Candidate, quotes},
    conclusions::Conclusion,
    conduct::{Conduct, Own, Strength},
    culprits::OUTBREAK,
    job::Job,
    logs::Seen,
};

/// Progress that stopped this many seconds before a time limit had hung.
const STALL: f64 = 1800.0;

/// Strongest first.
pub fn strongest<'d>(conduct: &[Conduct<'d>]) -> Vec<Own<'d>> {
    let mut stops: Vec<_> = conduct.iter().flat_map(|conduct| &conduct.stops).copied().collect();
    stops.sort_by_key(|stop| std::cmp::Reverse(stop.strength));
    stops.truncate(16);
    stops
}

/// A scheduler's stop explains everything after it, but not a stall before it.
pub fn stopped_from_outside<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    let stop = *job.stops.first()?;
    let came_first = |victim: Seen| {
        victim.precedes(&stop.seen)
            && (stop.strength < Strength::Strong
                || stop.seen.seconds_after(&victim).is_none_or(|seconds| seconds > OUTBREAK))
    };
    let waited_before = job.groups.waits.iter().any(|waiting| came_first(waiting.seen));
    let failed_before = stop.strength < Strength::Strong
        && job.conduct.iter().any(|conduct| {
            conduct.victim.is_some_and(came_first)
                || conduct.has_failed_exit() && conduct.exit.is_some_and(|exit| came_first(exit.0))
        });
    if stop.rule.category == Some(Category::Scheduler) && (waited_before || failed_before) {
        return None;
    }
    let mut blame = Blame::new(stop.rule, quotes([stop.seen])).certain_if(stop.strength == Strength::Strong);
    let began = job
        .processes
        .iter()
        .flat_map(|process| &process.parts)
        .filter_map(|part| job.logs.dated(part.stream.first))
        .min();
    if let Some((progress, began)) = job.last_progress().zip(began)
        && let Some((quiet, end)) = stop.seen.seconds_after(&progress).zip(stop.seen.time())
        // A whole number of hours may be two time zones.
        && quiet > STALL.max(end.since(began) / 4.0) && (300.0..3300.0).contains(&(quiet % 3600.0))
    {
        blame.causes.insert(
            0,
            Candidate { rule: job.rule(Conclusion::Stalled), evidence: quotes([progress, stop.seen]) },
        );
        blame.confidence = Confidence::Medium;
    }
    Some(blame)
}
