//! Digests in, verdict out. It rebuilds who was waiting for whom, walks to the end of that chain, and
//! only then asks what happened there. It opens no log, reads no clock and knows no vendor's wording.

mod annexes;
mod attempts;
mod blame;
mod causes;
mod clocks;
mod cohesion;
mod complaints;
mod conclusions;
mod conduct;
mod culprits;
mod disagreement;
mod disjoint;
mod doubts;
mod ends;
mod events;
mod findings;
mod groups;
mod hosts;
mod identity;
mod instances;
mod inventory;
mod job;
mod kinds;
mod links;
mod logs;
mod operations;
mod own_faults;
mod patterns;
mod process;
mod quiet;
mod settings;
mod setup;
mod signals;
mod silence;
mod slowness;
mod stacks;
mod stops;
mod target;
mod timing;
mod units;
mod unusual;
mod verdict;
mod victims;
mod zones;

pub use quiet::declare_hang;
use rootrank_facts::{Digest, Time, Verdict};
use rootrank_rules::Catalog;

/// Which part of the logs to judge.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'b> {
    /// From 1, oldest first. By default the last.
    pub attempt: Option<usize>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// A good run, to tell which lines are unusual.
    pub baseline: Option<&'b Digest>,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no attempt {wanted}: these logs hold {found}")]
pub struct NoSuchAttempt {
    pub wanted: usize,
    pub found: usize,
}

/// The same logs in any order give the same verdict.
pub fn diagnose(digest: &Digest, catalog: &Catalog, selection: Selection) -> Result<Verdict, NoSuchAttempt> {
    let logs = logs::Logs::new(digest, catalog, selection);
    let hosts = hosts::Hosts::new(&logs);
    let runs = attempts::split(&logs, &hosts);
    let outline = |(name, index): (&str, usize)| {
        let job = job::Job::new(&logs, hosts.clone(), &runs[index].parts);
        verdict::outline(&job, &runs[index].parts, name, index)
    };
    let instances: Vec<_> = attempts::last_of_instances(&runs).into_iter().map(outline).collect();
    let chosen = attempts::choose(&runs, selection.attempt.or(verdict::worst(&instances, catalog)))?;
    let parts = chosen.map_or(&[][..], |index| &runs[index].parts);
    let job = job::Job::new(&logs, hosts, parts);
    let mut verdict = verdict::judge(&job, &runs, chosen, selection);
    verdict.instances = instances;
    slowness::add(&job, parts, &mut verdict);
    verdict.read = inventory::coverage(digest, &logs, &job);
    Ok(verdict)
}
