//! Which runs are attempts of one job, which are the launches of one script, and which are separate jobs.

use rootrank_facts::{Arrange, Beginning, Status, Tally};
use rustc_hash::{FxHashMap, FxHashSet};

use super::attempts::Run;
use crate::sets::grouped;

/// With fewer launches that repeat even the file's first line, the later may be retries.
const MANY_LAUNCHES: usize = 3;
/// Seconds from a failure to the next run in its file, after which someone has started that run anew.
const MENDED: f64 = 600.0;

#[derive(Debug, thiserror::Error)]
#[error("there is no attempt {wanted}: these logs hold {found}")]
pub struct NoSuchAttempt {
    pub wanted: usize,
    pub found: usize,
}

/// The run to judge, and what stands beside it.
#[derive(Default)]
pub struct Jobs {
    pub chosen: Option<usize>,
    pub jobs: Option<Tally>,
    pub launches: Option<Tally>,
    /// Other jobs that the chosen one cannot be told from with certainty.
    pub rivals: usize,
}

impl Jobs {
    /// `statuses` are those of the runs, and `has_died` says whether a run's failure is a process's certain death.
    pub fn new(
        runs: &[Run],
        statuses: &[Status],
        has_died: impl Fn(usize) -> bool,
        wanted: Option<usize>,
    ) -> Result<Self, NoSuchAttempt> {
        if let Some(wanted) = wanted {
            let chosen = wanted.checked_sub(1).filter(|&index| index < runs.len());
            let chosen = chosen.ok_or(NoSuchAttempt { wanted, found: runs.len() })?;
            return Ok(Self { chosen: Some(chosen), ..Self::default() });
        }
        let launches = launches(runs);
        let verdict_of = |last: usize| (last, judged(&launches, last, &has_died));
        let jobs: Vec<_> = last_attempts(runs, statuses).into_iter().map(verdict_of).collect();
        let latest = |wanted: Status| jobs.iter().rfind(|job| statuses[job.1] == wanted);
        let Some(&(last, chosen)) = latest(Status::Failed).or(jobs.last()) else {
            return Ok(Self { chosen: runs.len().checked_sub(1), ..Self::default() });
        };
        let is_rival = |job: &&(usize, usize)| job.0 != last && runs[job.0].may_be_part_of(&runs[chosen]);
        Ok(Self {
            chosen: Some(chosen),
            jobs: tally(jobs.iter().map(|job| statuses[job.1])),
            launches: launches.get(&last).and_then(|all| tally(all.iter().map(|&run| statuses[run]))),
            rivals: jobs.iter().filter(is_rival).count(),
        })
    }
}

/// For each job, the runs to judge: its earlier attempts that failed, and last the one that [`Jobs::new`] would choose.
pub fn attempts_of_each(
    runs: &[Run],
    statuses: &[Status],
    has_died: impl Fn(usize) -> bool,
) -> Vec<Vec<usize>> {
    let (launches, last) = (launches(runs), last_attempts(runs, statuses));
    let is_launch: FxHashSet<_> = launches.values().flatten().collect();
    let mut all = vec![Vec::new(); last.len()];
    for index in
        (0..runs.len()).filter(|index| statuses[*index] == Status::Failed && !is_launch.contains(index))
    {
        let Err(next) = last.binary_search(&index) else { continue };
        let file = |run: usize| runs[run].parts.first().map(|part| part.file);
        let is_its_job =
            |&job: &usize| file(index) == file(last[job]) || runs[index].is_attempt_before(&runs[last[job]]);
        (next..last.len()).find(is_its_job).into_iter().for_each(|job| all[job].push(index));
    }
    all.iter_mut().zip(last).for_each(|(attempts, last)| attempts.push(judged(&launches, last, &has_died)));
    all
}

/// Of a script's launches, the first that died.
fn judged(launches: &FxHashMap<usize, Vec<usize>>, last: usize, has_died: impl Fn(usize) -> bool) -> usize {
    launches.get(&last).and_then(|all| all.iter().copied().find(|&run| has_died(run))).unwrap_or(last)
}

fn tally(statuses: impl Iterator<Item = Status> + Clone) -> Option<Tally> {
    let count = |wanted| statuses.clone().filter(|&status| status == wanted).count();
    let tally = Tally {
        count: statuses.clone().count(),
        failed: count(Status::Failed),
        finished: count(Status::Healthy),
    };
    (tally.count > 1).then_some(tally)
}

/// The last run of each job, oldest first. A stray process or an empty file is no job.
fn last_attempts(runs: &[Run], statuses: &[Status]) -> Vec<usize> {
    let is_job = |&index: &usize| {
        let run = &runs[index];
        !run.superseded && (run.has_ranks || run.has_console || statuses[index] != Status::Unknown)
    };
    let mut last: Vec<usize> = Vec::new();
    for index in (0..runs.len()).rev().filter(is_job) {
        if !last.iter().rev().take(64).any(|&later| runs[index].is_attempt_before(&runs[later])) {
            last.push(index);
        }
    }
    last.reverse();
    last
}

/// For the last run of a file that is a sweep, all its launches in order.
fn launches(runs: &[Run]) -> FxHashMap<usize, Vec<usize>> {
    let in_files = runs.iter().enumerate().flat_map(|(index, run)| {
        let files = run.parts.chunk_by(|a, b| (a.file, a.stream.attempt) == (b.file, b.stream.attempt));
        let begun = files.filter(|parts| parts[0].log.outlines.len() > 1).filter_map(move |parts| {
            let outline = parts[0].log.outline(parts[0].stream.attempt)?;
            Some((parts[0].file, (outline.attempt, outline.beginning, index)))
        });
        begun.collect::<Vec<_>>()
    });
    let sweeps = grouped(in_files).into_iter().filter_map(|(_, mut all)| {
        all.arrange_by_key(|launch| launch.0);
        // Runs whose libraries write to the same folders are attempts, with or without their console.
        let last = Some(all.last()?.2).filter(|&last| !runs[last].has_library_logs)?;
        // The scheduler begins its file afresh for each job, so what comes again in it is the script's doing.
        let is_one_script = all.len() >= MANY_LAUNCHES && runs[last].is_named_by_job;
        // A script goes on at once after a failure. A person takes longer.
        let pauses = |pair: &[(u32, Beginning, usize)]| {
            let [before, after] = [0, 1].map(|at| &runs[pair[at].2]);
            before.error.is_some()
                && after.first.zip(before.last).is_some_and(|(then, now)| then.since(now) > MENDED)
        };
        if !runs[last].is_named_by_job && all.windows(2).any(pauses) {
            return None;
        }
        let begins_attempt = |&(_, beginning, _): &(u32, Beginning, usize)| match beginning {
            Beginning::Launch => false,
            Beginning::Opening => !is_one_script,
            Beginning::File | Beginning::Retry => true,
        };
        let of_last = &all[all.iter().rposition(begins_attempt).unwrap_or(0)..];
        (of_last.len() > 1).then(|| (last, of_last.iter().map(|launch| launch.2).collect()))
    });
    sweeps.collect()
}
