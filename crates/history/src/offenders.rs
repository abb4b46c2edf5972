//! Counts in how many jobs each host, card and cause was to blame.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use rootrank_facts::{Arrange, Category, Text};
use serde::Serialize;

use crate::Job;

/// A host, or one of its cards.
#[derive(Debug, Serialize)]
pub struct Offender {
    pub host: String,
    pub device: Option<u32>,
    /// Jobs in which it was a root, at medium confidence or more.
    pub blamed: usize,
    /// Those of them that count against a node.
    pub counted: usize,
    /// Those of them whose cause is broken hardware.
    pub hardware: usize,
    /// Jobs whose logs name the host.
    pub ran: usize,
    pub causes: Vec<Count>,
    /// On the logs' own clock.
    pub last: Option<String>,
    pub reports: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Count {
    pub id: String,
    pub jobs: usize,
}

/// The first cause of several jobs.
#[derive(Debug, Serialize)]
pub struct Recurring {
    pub id: String,
    pub title: String,
    pub category: Category,
    pub jobs: usize,
    pub hosts: BTreeSet<String>,
    pub last: Option<String>,
    pub reports: Vec<String>,
    #[serde(skip)]
    pub titles: Text,
}

/// The troubled jobs under each of their keys that has at least `min_jobs`. A job is there once, by its latest such attempt.
fn by_key<'j, K: Ord, I: IntoIterator<Item = K>>(
    jobs: &'j [Job],
    min_jobs: usize,
    keys: impl Fn(&'j Job) -> I,
) -> impl Iterator<Item = (K, Vec<&'j Job>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for job in jobs {
        let runs = job.attempts().filter(|run| run.is_troubled());
        let latest: BTreeMap<_, _> =
            runs.flat_map(|run| keys(run).into_iter().map(move |key| (key, run))).collect();
        latest.into_iter().for_each(|(key, run)| groups.entry(key).or_default().push(run));
    }
    groups.into_iter().filter(move |(_, jobs)| jobs.len() >= min_jobs)
}

#[derive(Debug, Serialize)]
pub struct Offenders {
    pub hosts: Vec<Offender>,
    pub cards: Vec<Offender>,
}

/// Over the failures that pass `is_counted`.
pub fn hosts_and_cards(jobs: &[Job], min_jobs: usize, is_counted: fn(&Job) -> bool) -> Offenders {
    let mut ran = BTreeMap::new();
    for job in jobs {
        let nodes: BTreeSet<_> = job.attempts().flat_map(|run| &run.nodes).collect();
        nodes.into_iter().for_each(|node| *ran.entry(node).or_insert(0) += 1);
    }
    let offender = |((host, device), jobs): ((&String, _), Vec<&Job>)| Offender {
        host: host.clone(),
        device,
        blamed: jobs.len(),
        counted: jobs.iter().filter(|job| job.counts_against_nodes).count(),
        hardware: jobs.iter().flat_map(|job| &job.cause).filter(|cause| cause.category.is_hardware()).count(),
        ran: ran.get(host).copied().unwrap_or(0).max(jobs.len()),
        causes: counts(&jobs),
        last: last(&jobs),
        reports: files(&jobs),
    };
    let blamed = by_key(jobs, min_jobs, |job| {
        job.blamed
            .iter()
            .filter(move |_| is_counted(job))
            .flat_map(|(host, card)| [(host, None), (host, *card)])
    });
    let mut offenders: Vec<_> = blamed.map(offender).collect();
    offenders.arrange_by_key(|offender| Reverse((offender.blamed, offender.hardware)));
    let (hosts, cards) = offenders.into_iter().partition(|offender| offender.device.is_none());
    Offenders { hosts, cards }
}

pub fn causes(jobs: &[Job], min_jobs: usize) -> Vec<Recurring> {
    let recurring = |(_, jobs): (_, Vec<&Job>)| {
        let cause = jobs.first()?.cause.clone()?;
        Some(Recurring {
            id: cause.id,
            title: cause.title,
            category: cause.category,
            jobs: jobs.len(),
            hosts: jobs.iter().flat_map(|job| &job.blamed).map(|(host, _)| host.clone()).collect(),
            last: last(&jobs),
            reports: files(&jobs),
            titles: cause.titles,
        })
    };
    let mut causes: Vec<_> = by_key(jobs, min_jobs, |job| job.cause.as_ref().map(|cause| &cause.id))
        .filter_map(recurring)
        .collect();
    causes.arrange_by_key(|cause| Reverse(cause.jobs));
    causes
}

/// Their causes, the commonest first.
pub fn counts(jobs: &[&Job]) -> Vec<Count> {
    let mut counts = BTreeMap::new();
    jobs.iter().flat_map(|job| &job.cause).for_each(|cause| *counts.entry(&cause.id).or_insert(0) += 1);
    let mut counts: Vec<_> = counts.into_iter().map(|(id, jobs)| Count { id: id.clone(), jobs }).collect();
    counts.arrange_by_key(|count| Reverse(count.jobs));
    counts
}

fn last(jobs: &[&Job]) -> Option<String> {
    jobs.iter().filter(|job| !job.end_is_file_time).max_by_key(|job| (job.time, &job.end))?.end.clone()
}

fn files(jobs: &[&Job]) -> Vec<String> {
    let mut files: Vec<_> =
        jobs.iter().map(|job| job.path.as_deref().unwrap_or(job.name()).to_owned()).collect();
    files.arrange();
    files
}
