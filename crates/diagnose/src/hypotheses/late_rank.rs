//! All ranks wait, and one is behind, came late, or gave up too soon.
//!
//! ```text
//! [Rank 5] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=70, …
//! [Rank 6] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=71, …
//! ```

use rootrank_facts::{Arrange, Assumption, Note, Quote, Reason, Says};

use super::hypothesis::Hypothesis;
use crate::{
    evidence::{
        Evidence, Kind, ends,
        waits::{arrival, limit, limit_setting},
    },
    identity::{Job, Target, groups::Waiting},
    logs::{Conclusion, Kinds, Seen, quotes},
    sets::{by_size, grouped, sole},
};

/// Seconds that a common clock may be off.
const CLOCK_ERROR: f64 = 3.0;

pub fn propose<'d>(evidence: &Evidence<'_, 'd>) -> Vec<Hypothesis<'d>> {
    let job = evidence.job;
    // Ranks with a shorter limit make the others look late.
    let too_late = short_limit(job).or_else(|| late(job));
    [behind(job), too_late.or_else(|| found_them_gone(evidence)), waits_for_itself(job), lowest_count(job)]
        .into_iter()
        .flatten()
        .collect()
}

fn lines(job: &Job, process: usize, other: Seen) -> Vec<Quote> {
    quotes(job.groups.waits_of(process).iter().map(|waiting| waiting.seen).take(1).chain([other]))
}

/// A rank that stands in an operation that all its peers have finished waits for nobody: it is stuck by itself.
fn behind<'d>(job: &Job<'_, 'd>) -> Option<Hypothesis<'d>> {
    let mut stuck = Vec::new();
    for &(group, ref waits) in &job.groups.waits_by_group {
        let Some(lowest) = waits
            .iter()
            .filter(|waiting| !waiting.wait.pairwise)
            .filter_map(|waiting| waiting.wait.sequence)
            .min()
        else {
            continue;
        };
        let (last, ahead): (Vec<&Waiting>, Vec<_>) =
            waits.iter().partition(|waiting| waiting.wait.sequence <= Some(lowest));
        let of = &job.groups.all[group];
        let is_past = |process: usize| {
            ends::reached(job, process, group) >= Some(lowest)
                && last.binary_search_by_key(&process, |waiting| waiting.process).is_err()
        };
        let past = of
            .members
            .processes()
            .filter(|&process| {
                ahead.binary_search_by_key(&process, |waiting| waiting.process).is_ok() || is_past(process)
            })
            .count();
        let is_closed = past + last.len() >= of.size.map_or(of.members.count(), |size| size as usize)
            && (of.size.is_some() || of.is_world);
        if is_closed && past >= last.len() {
            stuck.extend(last.iter().map(|waiting| (waiting.process, ahead.first().unwrap_or(waiting).seen)));
        }
    }
    stuck.arrange_by_key(|found| found.0);
    stuck.dedup_by_key(|found| found.0);
    let processes: Vec<_> = stuck.iter().map(|found| found.0).collect();
    let evidence = |process| {
        stuck
            .iter()
            .find(|found| found.0 == process)
            .map(|found| lines(job, process, found.1))
            .unwrap_or_default()
    };
    let hypothesis = Hypothesis::inferred(
        job,
        Kind::Lag,
        Conclusion::RankBehind,
        stuck.first()?.1,
        evidence(processes[0]),
    );
    Some(hypothesis.on(job, &processes, Reason::Minority, evidence).assuming(Assumption::NoLineSaysSo, true))
}

/// Where nobody reports a wait but counters were read, the rank that issued least is the one.
fn lowest_count<'d>(job: &Job<'_, 'd>) -> Option<Hypothesis<'d>> {
    let counts = job.facts(Kinds::REACHED).filter_map(|(process, seen)| {
        let Says::Reached { group, sequence } = seen.says() else { return None };
        Some((job.groups.meant_by(&job.processes[process], group)?, (process, (*sequence, seen))))
    });
    grouped(counts).into_iter().find_map(|(_, counts)| {
        let latest: Vec<_> = grouped(counts)
            .into_iter()
            .filter_map(|(process, counts)| Some((process, counts.into_iter().max_by_key(|count| count.0)?)))
            .collect();
        let (lowest, highest) =
            (latest.iter().map(|count| count.1.0).min()?, latest.iter().max_by_key(|count| count.1.0)?.1);
        let last: Vec<_> =
            latest.iter().filter(|count| count.1.0 == lowest && job.processes[count.0].is_worker()).collect();
        if last.is_empty() || lowest == highest.0 {
            return None;
        }
        let processes: Vec<_> = last.iter().map(|count| count.0).collect();
        let evidence = |process| {
            quotes(last.iter().filter(|count| count.0 == process).map(|count| count.1.1).chain([highest.1]))
        };
        let hypothesis =
            Hypothesis::inferred(job, Kind::Lead, Conclusion::RankStuck, highest.1, evidence(processes[0]))
                .on(job, &processes, Reason::Minority, evidence);
        let hypothesis =
            Hypothesis { proves_failure: true, ..hypothesis }.assuming(Assumption::NoLineSaysSo, true);
        Some(if last.len() * 2 > latest.len() { hypothesis.only_suspected() } else { hypothesis })
    })
}

/// Ranks with a shorter limit leave first, and make victims of the rest.
fn short_limit<'d>(job: &Job<'_, 'd>) -> Option<Hypothesis<'d>> {
    job.groups.waits_by_group.iter().find_map(|(_, waits)| {
        let waits = by_size(waits.iter().map(|waiting| (waiting.wait.stage, waiting))).swap_remove(0).1;
        let limits = by_size(waits.iter().filter_map(|waiting| {
            limit_setting(job, waiting).map(|(limit, seen)| (limit as u64, (waiting, seen)))
        }));
        let (shortest, longest) =
            (limits.iter().min_by_key(|limit| limit.0)?, limits.iter().map(|limit| limit.0).max()?);
        let arrivals = || waits.iter().filter_map(|waiting| arrival(job, waiting));
        let spread = arrivals().max()?.since(arrivals().min()?);
        // If all had come within the shorter limit, or some after the longer, the difference did no harm.
        if spread + CLOCK_ERROR < shortest.0 as f64 || spread > longest as f64 || shortest.0 == longest {
            return None;
        }
        let processes: Vec<_> = shortest.1.iter().map(|(waiting, _)| waiting.process).collect();
        let evidence = |process| {
            quotes(
                shortest
                    .1
                    .iter()
                    .filter(|(waiting, _)| waiting.process == process)
                    .flat_map(|(waiting, seen)| [*seen, waiting.seen]),
            )
        };
        Some(
            Hypothesis::inferred(
                job,
                Kind::Lateness,
                Conclusion::LimitTooShort,
                waits[0].seen,
                evidence(processes[0]),
            )
            .on(job, &processes, Reason::Minority, evidence)
            .assuming(Assumption::ClocksAgree, job.offsets.is_empty()),
        )
    })
}

/// A rank that came after the others' limit is the culprit, although it is the last to report.
fn late<'d>(job: &Job<'_, 'd>) -> Option<Hypothesis<'d>> {
    job.groups.waits_by_group.iter().find_map(|(_, waits)| {
        let mut arrivals: Vec<_> =
            waits.iter().filter_map(|waiting| Some((arrival(job, waiting)?, waiting))).collect();
        arrivals.arrange_by_key(|found| found.0);
        let &(usual, early) = arrivals.get(arrivals.len().checked_sub(1)? / 2)?;
        let limit = limit(job, early)?;
        let late: Vec<_> =
            arrivals.iter().filter(|found| found.0.since(usual) > limit - CLOCK_ERROR).collect();
        let processes: Vec<_> = late.iter().map(|found| found.1.process).collect();
        let seconds = late.first()?.0.since(usual);
        let evidence = |process| lines(job, process, early.seen);
        let mut hypothesis = Hypothesis::inferred(
            job,
            Kind::Lateness,
            Conclusion::RankLate,
            early.seen,
            evidence(processes[0]),
        )
        .on(job, &processes, Reason::Late, evidence);
        hypothesis.notes.push(Note::Lateness { seconds, limit });
        // A rank that is late beside its own host's other ranks needs no common clock.
        let is_measured = arrivals.iter().any(|found| {
            found.0.since(usual) < limit / 2.0 && job.share_a_clock(found.1.process, processes[0])
        });
        Some(if is_measured {
            // It may be late because it waited in another group.
            let waited_elsewhere =
                job.groups.waits_of(processes[0]).iter().any(|waiting| waiting.group != early.group);
            hypothesis.assuming(Assumption::OneOfSeveral, waited_elsewhere)
        } else {
            hypothesis.only_suspected()
        })
    })
}

/// All the others timed out. The one rank that did not, and then found them gone, came after they had given up.
fn found_them_gone<'d>(evidence: &Evidence<'_, 'd>) -> Option<Hypothesis<'d>> {
    let job = evidence.job;
    let time_out = |process: usize| evidence.histories[process].complaints().find(|it| it.kind == Kind::Wait);
    let process = sole(job.workers().filter(|&process| time_out(process).is_none()))?;
    let lost = evidence.histories[process].complaints().find(|it| it.kind == Kind::Lost)?.seen;
    let (waiter, first) = job.workers().find_map(|other| Some((other, time_out(other)?.seen)))?;
    let is_by_clocks = lost.lines_after(&first).is_none() && lost.seconds_after(&first).is_some();
    let is_everyone = job.knows_all_ranks();
    let lines = quotes([lost, first]);
    let hypothesis = Hypothesis::inferred(job, Kind::Lateness, Conclusion::RankLate, first, lines.clone());
    let hypothesis = hypothesis
        .on(job, &[process], Reason::Late, |_| lines.clone())
        .assuming(Assumption::ClocksAgree, is_by_clocks && !job.share_a_clock(process, waiter))
        .assuming(Assumption::NoLineSaysSo, true);
    (is_everyone && !lost.precedes(&first)).then_some(hypothesis)
}

/// Where the waits end at the one rank that waits only for a stream of its own, that stream is stuck.
fn waits_for_itself<'d>(job: &Job<'_, 'd>) -> Option<Hypothesis<'d>> {
    let is_inward = |waiting: &Waiting| waiting.wait.on_itself && waiting.wait.peers.is_empty();
    let inward = job.groups.waits.iter().filter(|waiting| is_inward(waiting)).map(|waiting| waiting.process);
    let process = sole(inward).filter(|&process| job.groups.waits_of(process).iter().all(is_inward))?;
    let pointer = job.groups.waits.iter().find(|waiting| {
        let mut peers = waiting.wait.peers.iter();
        peers.any(|peer| job.resolve(waiting.process, peer, waiting.group) == Some(Target::Process(process)))
    })?;
    let evidence = |process| lines(job, process, pointer.seen);
    let hypothesis =
        Hypothesis::inferred(job, Kind::Deadlock, Conclusion::RankStuck, pointer.seen, evidence(process));
    Some(hypothesis.on(job, &[process], Reason::Minority, evidence).assuming(Assumption::NoLineSaysSo, true))
}
