//! Finds the nodes on which jobs fail more often than chance explains.

use std::{cmp::Reverse, collections::BTreeMap};

use rootrank_facts::{Arrange, Confidence};
use serde::Serialize;

use crate::{
    Job,
    chance::{Chance, Stratum},
    offenders::{Count, counts},
};

/// The chance that any node at all is named, in a history in which all are alike.
const FALSE_ALARMS: f64 = 0.01;
/// Good jobs must name their hosts at least this often, compared with failed ones, for such names to be used.
const EVEN_COVERAGE: f64 = 0.8;

#[derive(Debug, Serialize)]
pub struct Node {
    pub node: String,
    pub jobs: usize,
    /// Those of them that count against it.
    pub failed: usize,
    pub jobs_elsewhere: usize,
    pub failed_elsewhere: usize,
    /// That of so many failures on this node, if it were like the others.
    pub chance: f64,
    pub causes: Vec<Count>,
    pub last: Option<String>,
}

pub struct Comparison {
    pub beyond_chance: Vec<Node>,
    /// Those with a failure that counts against them.
    pub others: Vec<Node>,
    /// How many jobs were compared.
    pub jobs: usize,
}

/// One run on one set of nodes.
struct Trial<'j> {
    nodes: &'j [String],
    has_failed: bool,
    /// The nodes that a failure counts against, if it is known to be only these.
    culprits: Vec<&'j String>,
}

impl Trial<'_> {
    /// A larger job fails more often, so jobs are compared with those of about their size.
    fn stratum(&self) -> usize {
        self.nodes.len().ilog2() as usize
    }

    fn counts_against(&self, node: &String) -> bool {
        self.has_failed && (self.culprits.is_empty() || self.culprits.contains(&node))
    }
}

/// `jobs` are in the order of their ends.
pub fn compare(jobs: &[Job]) -> Comparison {
    let trusts_logs = are_hosts_named_evenly(jobs);
    let (mut runs, mut compared) = (Vec::<&Job>::new(), 0);
    for job in jobs {
        let own = runs.len();
        for run in job.attempts().filter(|run| !run.nodes.is_empty() && (run.has_node_list || trusts_logs)) {
            // Restarts on the same nodes are no new evidence.
            match runs[own..].iter_mut().find(|known| known.nodes == run.nodes) {
                Some(known) if !known.counts_against_nodes => *known = run,
                Some(_) => {}
                None => runs.push(run),
            }
        }
        compared += usize::from(runs.len() > own);
    }
    let trials: Vec<_> = runs.iter().map(|run| trial(run)).collect();
    let (on_nodes, all_failed) = (by_node(&trials), trials.iter().filter(|trial| trial.has_failed).count());
    let suspects = beyond_chance(&trials, &on_nodes);
    let describe = |(&node, own): (&&String, &Vec<usize>)| {
        let failed = own.iter().filter(|&&index| trials[index].counts_against(node));
        let failed: Vec<_> = failed.map(|&index| runs[index]).collect();
        Some(Node {
            last: failed.last()?.end.clone(),
            node: node.clone(),
            jobs: own.len(),
            failed: failed.len(),
            jobs_elsewhere: trials.len() - own.len(),
            failed_elsewhere: all_failed - own.iter().filter(|&&index| trials[index].has_failed).count(),
            chance: suspects.get(node).copied().unwrap_or(1.0),
            causes: counts(&failed),
        })
    };
    let mut nodes: Vec<_> = on_nodes.iter().filter_map(describe).collect();
    nodes.arrange_by_key(|node| (Reverse(node.failed), node.jobs));
    let (beyond_chance, others) = nodes.into_iter().partition(|node| suspects.contains_key(&node.node));
    Comparison { beyond_chance, others, jobs: compared }
}

fn trial(run: &Job) -> Trial<'_> {
    let blamed = run.blamed.iter().map(|(host, _)| host).filter(|host| run.nodes.contains(host));
    let culprits = blamed.filter(|_| run.confidence == Some(Confidence::High)).collect();
    Trial { nodes: &run.nodes, has_failed: run.counts_against_nodes, culprits }
}

/// Many programs name a host only in an error, and then every host that is known has only failures.
fn are_hosts_named_evenly(jobs: &[Job]) -> bool {
    let coverage = |has_failed: bool| {
        let alike = jobs.iter().filter(|job| !job.has_node_list && job.counts_against_nodes == has_failed);
        alike.clone().filter(|job| !job.nodes.is_empty()).count() as f64 / alike.count().max(1) as f64
    };
    coverage(false) >= EVEN_COVERAGE * coverage(true)
}

fn by_node<'j>(trials: &[Trial<'j>]) -> BTreeMap<&'j String, Vec<usize>> {
    let mut on_nodes = BTreeMap::<_, Vec<_>>::new();
    for (index, trial) in trials.iter().enumerate() {
        trial.nodes.iter().for_each(|node| on_nodes.entry(node).or_default().push(index));
    }
    on_nodes
}

/// A bad node's neighbours share its failures. So the worst is named, its jobs are set aside, and the rest are tested again.
fn beyond_chance<'j>(
    trials: &[Trial],
    on_nodes: &BTreeMap<&'j String, Vec<usize>>,
) -> BTreeMap<&'j String, f64> {
    let (chance, mut is_left, mut named) =
        (Chance::new(trials.len()), vec![true; trials.len()], BTreeMap::new());
    let strata = trials.iter().map(|trial| trial.stratum() + 1).max().unwrap_or(0);
    loop {
        let mut totals = vec![Stratum::default(); strata];
        for (trial, _) in trials.iter().zip(&is_left).filter(|(_, is_left)| **is_left) {
            totals[trial.stratum()].jobs += 1;
            totals[trial.stratum()].failed += usize::from(trial.has_failed);
        }
        let test = |(&node, own): (&&'j String, &Vec<usize>)| {
            let (mut strata, mut failed) = (totals.clone(), 0);
            let own: Vec<_> = own.iter().copied().filter(|&index| is_left[index]).collect();
            for trial in own.iter().map(|&index| &trials[index]) {
                strata[trial.stratum()].on_node += 1;
                failed += usize::from(trial.counts_against(node));
            }
            let is_above = failed > 1 && failed as f64 > strata.iter().map(|it| it.expected()).sum();
            let chance = is_above.then(|| chance.of_at_least(failed, &strata))?;
            (chance * on_nodes.len() as f64 <= FALSE_ALARMS).then_some((chance, failed, own, node))
        };
        let tested: Vec<_> = on_nodes.iter().filter_map(test).collect();
        let Some(worst) = tested.iter().min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1))) else {
            return named;
        };
        // Nodes that always run together cannot be told apart.
        named.extend(tested.iter().filter(|it| (it.1, &it.2) == (worst.1, &worst.2)).map(|it| (it.3, it.0)));
        worst.2.iter().for_each(|&index| is_left[index] = false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The nodes that are named among 400 jobs of 1 to 16 neighbouring nodes, of 64. A node ends a job with chance `rate`.
    fn named(seed: u64, rate: impl Fn(usize) -> f64) -> Vec<String> {
        let mut random = fastrand::Rng::with_seed(seed);
        let names: Vec<_> = (0..64).map(|node| format!("n{node}")).collect();
        let job = |_| {
            let size = 1 << random.usize(..5);
            // Large jobs have a partition of their own.
            let first = if size > 4 { random.usize(32..=64 - size) } else { random.usize(..=32 - size) };
            let has_failed = (first..first + size).any(|node| random.f64() < rate(node));
            Trial { nodes: &names[first..first + size], has_failed, culprits: Vec::new() }
        };
        let trials: Vec<_> = (0..400).map(job).collect();
        beyond_chance(&trials, &by_node(&trials)).into_keys().cloned().collect()
    }

    #[test]
    fn nodes_that_are_alike_are_hardly_ever_named_though_large_jobs_fail_more() {
        assert!((0..200).filter(|&seed| !named(seed, |_| 0.03).is_empty()).count() <= 2);
    }

    #[test]
    fn two_bad_nodes_are_named_without_their_neighbours() {
        let rate = |node| if [9, 20].contains(&node) { 0.9 } else { 0.01 };
        assert!((0..50).filter(|&seed| named(seed, rate) == ["n20", "n9"]).count() >= 45);
    }
}
