//! ascend-fd keeps a console's faults without their times, so on a node that ran the job twice they may be of
//! either attempt. They stay with the last only where its processes bear them out.

use rootrank_facts::{Digest, Log, Says, Source, Stream, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Kind, joins};

/// One node's processes.
#[derive(Default)]
struct Lives<'d> {
    last: Vec<&'d Stream>,
    /// They have a file of lines, and no entry in `rc-parser.json`.
    earlier: Vec<&'d Stream>,
}

fn has(stream: &Stream, is_wanted: fn(&Says) -> bool) -> bool {
    stream.facts.iter().any(|fact| is_wanted(&fact.says))
}

fn is_complaint(says: &Says) -> bool {
    matches!(says, Says::Blocked(_) | Says::Lost { .. })
}

fn is_fault(says: &Says) -> bool {
    matches!(says, Says::Fault(_))
}

/// The pid that has this number in the largest group.
fn pid_of(rank: u32, processes: &[&Stream]) -> Option<u32> {
    let places = || processes.iter().flat_map(|process| joins(process).map(|join| (join, process.who.pid)));
    let size = places().map(|(join, _)| join.size).max()?;
    places().find(|(join, _)| (join.member, join.size) == (rank, size))?.1
}

impl Lives<'_> {
    /// The end of the earlier attempt, if that is where these console lines belong.
    fn earlier_end(&self, console: &Stream, has_last_failed: bool) -> Option<Time> {
        let end = self.earlier.iter().filter_map(|process| process.last).max()?;
        let writer = console.who.rank.or(console.who.likely_rank);
        let shows = |lives: &[&Stream], is_wanted| {
            let pid = writer.and_then(|rank| pid_of(rank, lives));
            pid.is_some() && lives.iter().any(|process| process.who.pid == pid && has(process, is_wanted))
        };
        let failed_only_before = shows(&self.earlier, is_fault) && !shows(&self.last, is_fault);
        let is_undated = console.facts.iter().all(|fact| fact.time.is_none());
        (is_undated && (!has_last_failed || shows(&self.last, is_complaint) || failed_only_before))
            .then_some(end)
    }
}

fn lives(logs: &[Log]) -> FxHashMap<&str, Lives<'_>> {
    let mut nodes = FxHashMap::<_, Lives>::default();
    let mut listed = FxHashSet::default();
    for log in logs.iter().filter(|log| Kind::of(&log.path) == Some(Kind::Processes)) {
        nodes.entry(log.folder.as_str()).or_default().last.extend(&log.streams);
        listed.extend(log.streams.iter().map(|process| (&log.folder, process.who.pid)));
    }
    for log in logs {
        let (Some(Kind::Lines(pid)), Some(node)) = (Kind::of(&log.path), nodes.get_mut(log.folder.as_str()))
        else {
            continue;
        };
        if listed.contains(&(&log.folder, Some(pid))) {
            node.last.extend(&log.streams);
        } else {
            node.earlier.extend(log.streams.iter().filter(|process| joins(process).next().is_some()));
        }
    }
    nodes
}

/// Moves the console lines of an earlier attempt to a log of their own, which lies at that attempt's end.
pub fn separate(digest: &mut Digest) {
    let nodes = lives(&digest.logs);
    let has_last_failed =
        nodes.values().flat_map(|node| &node.last).any(|process| has(process, is_complaint));
    let ends = |(at, log): (usize, &Log)| {
        let node = nodes.get(log.folder.as_str()).filter(|_| log.source == Source::Console)?;
        Kind::of(&log.path)?;
        Some((
            at,
            Vec::from_iter(log.streams.iter().map(|console| node.earlier_end(console, has_last_failed))),
        ))
    };
    let ends: Vec<_> = digest.logs.iter().enumerate().filter_map(ends).collect();
    for (at, ends) in ends.into_iter().filter(|(_, ends)| ends.iter().any(Option::is_some)) {
        let streams = std::mem::take(&mut digest.logs[at].streams);
        let mut earlier = Log { bytes: 0, ..digest.logs[at].clone() };
        for (stream, end) in streams.into_iter().zip(ends) {
            match end {
                Some(_) => earlier.streams.push(Stream { first: end, last: end, ..stream }),
                None => digest.logs[at].streams.push(stream),
            }
        }
        digest.logs.push(earlier);
    }
}
