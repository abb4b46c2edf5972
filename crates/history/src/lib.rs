//! Lists many jobs, their common failures and the nodes on which they fail. It counts verdicts, and makes none.

mod chance;
mod failures;
mod html;
mod job;
mod names;
mod nodes;
mod offenders;
mod read;
mod saved;
mod slurm;
mod text;
mod words;

use std::{cmp::Reverse, collections::HashSet};

pub use job::Job;
use job::Origin;
pub use read::{Found, read};
use rootrank_facts::{Arrange, Status, Time};
use rootrank_report::SCHEMA_VERSION;
use serde::Serialize;
pub use slurm::from_slurm;

/// The lists of failures, nodes, hosts, cards and causes have the weightiest first.
#[derive(Debug, Serialize)]
pub struct History {
    schema_version: u32,
    jobs: usize,
    /// Those that failed or ran slowly.
    troubled: usize,
    /// Reports and digests of a run that another input covers too.
    duplicates: usize,
    min_jobs: usize,
    /// Oldest first.
    job_list: Vec<Job>,
    failures: Vec<failures::Group>,
    /// Those on which jobs fail more often than chance explains.
    nodes: Vec<nodes::Node>,
    #[serde(skip)]
    other_nodes: Vec<nodes::Node>,
    /// How many jobs the nodes were compared by.
    jobs_with_nodes: usize,
    /// Whatever the cause.
    #[serde(flatten)]
    roots: offenders::Offenders,
    /// The same, by the failures that count against a node.
    #[serde(skip)]
    offenders: offenders::Offenders,
    causes: Vec<offenders::Recurring>,
}

impl History {
    /// Of the jobs that ended within `period`, or at no known time. Hosts, cards and causes are listed from `min_jobs` jobs.
    pub fn new(mut jobs: Vec<Job>, (since, until): (Option<Time>, Option<Time>), min_jobs: usize) -> Self {
        // Slurm has chosen its jobs by the period already, and those that only overlap it too.
        jobs.retain(|job| {
            let is_within =
                |end| since.is_none_or(|since| since <= end) && until.is_none_or(|until| end <= until);
            job.origin == Origin::Slurm || job.time.is_none_or(is_within)
        });
        names::unify(&mut jobs);
        let count = jobs.len();
        drop_duplicates(&mut jobs);
        // The times of files that were copied together tell nothing of their order.
        jobs.arrange_by_cached_key(|job| {
            let grain = if job.end_is_file_time { 60 } else { 1 };
            let end = job.time.map(|time| time.seconds() as i64 / grain * grain);
            (end.is_none(), end, job.name().len(), job.name().to_owned())
        });
        let nodes = nodes::compare(&jobs);
        Self {
            schema_version: SCHEMA_VERSION,
            jobs: jobs.len(),
            troubled: jobs.iter().filter(|job| job.is_troubled()).count(),
            duplicates: count - jobs.len(),
            min_jobs,
            failures: failures::grouped(&jobs),
            nodes: nodes.beyond_chance,
            other_nodes: nodes.others,
            jobs_with_nodes: nodes.jobs,
            roots: offenders::hosts_and_cards(&jobs, min_jobs, |_| true),
            offenders: offenders::hosts_and_cards(&jobs, min_jobs, |job| job.counts_against_nodes),
            causes: offenders::causes(&jobs, min_jobs),
            job_list: jobs,
        }
    }
}

/// Keeps the surest account of each run. Two jobs may start in one second, so logs are never taken for copies.
fn drop_duplicates(jobs: &mut Vec<Job>) {
    jobs.arrange_by_key(|job| (job.origin, Reverse((job.status == Status::Failed, job.confidence))));
    let of_slurm: HashSet<_> =
        jobs.iter().filter(|job| job.origin == Origin::Slurm).filter_map(|job| job.id.clone()).collect();
    let mut seen = HashSet::new();
    jobs.retain(|job| {
        if job.origin != Origin::Slurm && job.id.as_ref().is_some_and(|id| of_slurm.contains(id)) {
            return false;
        }
        let nodes = (job.id.is_none() || job.first.is_none()).then(|| job.nodes.clone());
        let is_new = seen.insert((job.id.clone(), job.first.clone(), job.attempt, nodes));
        is_new
            || match job.origin {
                Origin::Slurm | Origin::Logs => true,
                Origin::Digest => job.id.is_none(),
                Origin::Report => job.id.is_none() && job.first.is_none(),
            }
    });
}
