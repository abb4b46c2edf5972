//! Groups failures by their message and source line.

use std::{cmp::Reverse, collections::HashMap};

use rootrank_facts::{Arrange, Lang, Status};
use rootrank_report::wire::Location;
use serde::Serialize;

use crate::job::{Cause, Job, source_line};

#[derive(Debug, Serialize)]
pub struct Group {
    /// How many jobs had it, in any attempt.
    pub jobs: usize,
    /// As the latest of them put it.
    pub message: String,
    pub location: Option<Location>,
    pub cause: Option<Cause>,
    pub last: Option<String>,
    /// Their ids, or else their paths.
    pub job_ids: Vec<String>,
    /// The places in the list of those jobs whose last attempt had it.
    #[serde(skip)]
    pub ended_by_it: Vec<usize>,
    #[serde(skip)]
    has_own_words: bool,
}

impl Group {
    pub fn message_in(&self, lang: Lang) -> &str {
        self.cause
            .as_ref()
            .filter(|_| !self.has_own_words)
            .map_or(&self.message, |cause| cause.titles.get(lang))
    }
}

/// `jobs` are in the order of their ends.
pub fn grouped(jobs: &[Job]) -> Vec<Group> {
    let mut groups = HashMap::<_, (&Job, Vec<usize>)>::new();
    for (index, job) in jobs.iter().enumerate() {
        for run in job.attempts().filter(|run| run.status == Status::Failed) {
            let (latest, members) = groups.entry(key(run)).or_insert((run, Vec::new()));
            *latest = run;
            members.extend((members.last() != Some(&index)).then_some(index));
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.arrange_by_key(|(latest, members)| {
        (Reverse((members.len(), members.last().copied())), &latest.message)
    });
    let group = |(latest, members): (&Job, Vec<usize>)| Group {
        jobs: members.len(),
        message: latest.message.clone().unwrap_or_default(),
        location: latest.location.clone(),
        cause: latest.cause.clone(),
        last: latest.end.clone(),
        job_ids: members.iter().map(|&index| jobs[index].name().into()).collect(),
        ended_by_it: members
            .into_iter()
            .filter(|&index| jobs[index].status == Status::Failed && key(&jobs[index]) == key(latest))
            .collect(),
        has_own_words: latest.has_own_words,
    };
    groups.into_iter().map(group).collect()
}

fn key(run: &Job) -> (Option<&String>, Option<String>, String) {
    let cause = run.cause.as_ref().map(|cause| &cause.id);
    (cause, run.location.as_ref().map(source_line), shape(run.message_in(Lang::En)))
}

/// A message less what differs from job to job: numbers with their units, hosts, addresses and paths.
fn shape(message: &str) -> String {
    let varies = |word: &str| word.contains(|c: char| c.is_ascii_digit() || c == '/');
    let is_unit = |word: &str| {
        let word = word.trim_end_matches(|c: char| c.is_ascii_punctuation());
        word == "bytes" || word.len() <= 3 && word.ends_with('B')
    };
    let words = message.split(|c: char| c.is_whitespace() || !c.is_ascii() && !c.is_alphabetic());
    words.filter(|word| !varies(word) && !is_unit(word)).collect()
}

#[cfg(test)]
mod tests {
    use super::shape;

    #[test]
    fn numbers_hosts_and_paths_make_no_other_message() {
        assert_eq!(
            shape("no room for 2.00 GiB on gpu04: '/a/b'"),
            shape("no room for 512 MiB on n1: '/scratch/c'")
        );
        assert_ne!(shape("KeyError: 'label'"), shape("KeyError: 'image'"));
    }
}
