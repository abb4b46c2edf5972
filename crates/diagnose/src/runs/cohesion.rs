//! Logs are gathered into a run when nothing speaks against it. This asks whether something also speaks for it.

use std::hash::Hash;

use rootrank_facts::{Arrange, Log, Role, Says, Source, Time, paths};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{attempts::NEAR, units::hash};
use crate::{
    logs::{Hosts, Kinds, Logs, Part},
    sets::Sets,
};

/// Seconds.
const SAME_ENDING: f64 = 60.0;

struct Files<'a, 'd> {
    /// The streams of each.
    all: Vec<&'a [Part<'d>]>,
    sets: Sets,
    /// Those that could tell of a job by themselves.
    telling: Vec<usize>,
}

/// Two logs of a run that each tell of a job, with nothing to show that it is the same.
pub fn untied<'d>(logs: &Logs<'d>, hosts: &Hosts, parts: &[Part<'d>]) -> Option<[&'d Log; 2]> {
    let all: Vec<_> = parts.chunk_by(|a, b| a.file == b.file).collect();
    let telling = (0..all.len()).filter(|&file| all[file].iter().any(tells_of_a_job)).collect();
    let mut files = Files { sets: Sets::new(all.len()), all, telling };
    files.apart()?;
    let mut is_of_node = vec![false; logs.all.len()];
    logs.all
        .iter()
        .zip(&logs.folders)
        .for_each(|(log, &folder)| is_of_node[folder as usize] |= log.node.is_some());
    files.tie(|part| is_of_node[part.folder as usize].then_some(part.folder));
    files.apart()?;
    files.tie(|part| (logs.is_one_job && part.source == Source::Console).then_some(()));
    files.tie_by_name();
    files.apart()?;
    // The writers of a log platform's export are logs of their own.
    files.tie(|part| Some(&part.log.path));
    files.tie(|part| part.stream.who.pid);
    files.tie(|part| hosts.of(*part).zip(part.stream.who.rank));
    files.tie(|part| part.joins().filter_map(|join| join.group.id.as_deref()));
    files.tie(|part| {
        part.holding(Kinds::JOB_ID)
            .filter_map(|fact| if let Says::JobId(id) = &fact.says { Some(id) } else { None })
    });
    files.tie(stuck_at);
    files.tie_in_time(logs, |part| Some(part.folder as usize));
    files.tie_in_time(logs, |part| hosts.of(*part));
    files.tie_by_ending(logs);
    files.tie_to_hosts(hosts);
    files.tie_to_samples(logs);
    files.apart()
}

fn has_rank(part: &Part) -> bool {
    let who = &part.stream.who;
    who.rank.or(who.likely_rank).or(who.task).is_some()
}

/// Even a harmless warning shows that a job wrote it.
fn tells_of_a_job(part: &Part) -> bool {
    let work = Kinds::JOINED | Kinds::PROGRESS | Kinds::FINISHED;
    let is_scripts_error = part.kinds.has(Kinds::JOB_ID) && part.kinds.has(Kinds::MESSAGE);
    has_rank(part)
        || is_scripts_error
        || part.kinds.has(work | Kinds::FAULT | Kinds::BLOCKED | Kinds::EXITED | Kinds::STACK)
}

/// Two jobs hardly stop with one rank in an operation of the same number, unless it is the first.
fn stuck_at<'d>(part: &Part<'d>) -> impl Iterator<Item = (u32, u64)> + use<'d> {
    let rank = part.stream.who.rank;
    part.holding(Kinds::BLOCKED).filter_map(move |fact| match &fact.says {
        Says::Blocked(wait) => rank.zip(wait.sequence.filter(|&sequence| sequence > 1)),
        _ => None,
    })
}

/// What the files of one job have in common, whatever their node or rank; and the extension.
fn name_pattern(log: &Log) -> (u64, &str) {
    let name = paths::base_name(&log.path);
    let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
    let letters = stem.bytes().filter(u8::is_ascii_alphabetic);
    let [slash, bang] = paths::SEPARATORS.map(|separator| separator as u8);
    let depth = log.path.bytes().map(|byte| u32::from(byte == slash) + u32::from(byte == bang)).sum::<u32>();
    (letters.fold(hash((log.source, depth)), |sum, letter| hash((sum, letter))), extension)
}

impl<'d> Files<'_, 'd> {
    fn apart(&mut self) -> Option<[&'d Log; 2]> {
        let first = *self.telling.first()?;
        let other = *self.telling.iter().find(|&&file| self.sets.find(file) != self.sets.find(first))?;
        Some([first, other].map(|file| self.all[file][0].log))
    }

    fn tie<K: Hash + Eq, I: IntoIterator<Item = K>>(&mut self, marks: impl Fn(&Part<'d>) -> I) {
        let mut first = FxHashMap::default();
        for (file, parts) in self.all.iter().enumerate() {
            for mark in parts.iter().flat_map(&marks) {
                self.sets.join(file, *first.entry(mark).or_insert(file));
            }
        }
    }

    /// Two files of one pattern in which the same rank writes, at no known time, may be two jobs'.
    fn tie_by_name(&mut self) {
        let (mut first, mut writers) = (FxHashMap::default(), FxHashSet::default());
        for (file, parts) in self.all.iter().enumerate() {
            let (pattern, extension) = name_pattern(parts[0].log);
            let is_timed = parts.iter().any(|part| part.stream.first.is_some());
            let ranks = parts
                .iter()
                .filter(|part| !is_timed && part.stream.speaks)
                .filter_map(|part| part.stream.who.rank);
            let ranks: Vec<_> = ranks.map(|rank| (pattern, extension, rank)).collect();
            if !ranks.iter().any(|rank| writers.contains(rank)) {
                self.sets.join(file, *first.entry(pattern).or_insert(file));
            }
            writers.extend(ranks);
        }
    }

    /// Two jobs hardly end in the same minute.
    fn tie_by_ending(&mut self, logs: &Logs) {
        let end = |&file: &usize| {
            Some((self.all[file].iter().filter_map(|part| logs.dated(part.stream.last)).max()?, file))
        };
        let mut ends: Vec<_> = self.telling.iter().filter_map(end).collect();
        ends.arrange();
        for pair in ends.windows(2).filter(|pair| pair[1].0.since(pair[0].0) < SAME_ENDING) {
            self.sets.join(pair[0].1, pair[1].1);
        }
    }

    /// Stacks of live processes are taken from a job that still runs, so they go with the logs that show no
    /// trouble and no end.
    fn tie_to_samples(&mut self, logs: &Logs<'d>) {
        let is_sample = |part: &Part| {
            part.holding(Kinds::STACK).any(|fact| matches!(&fact.says, Says::Stack(stack) if stack.sampled))
        };
        let Some(samples) = self.all.iter().position(|parts| parts.iter().any(is_sample)) else { return };
        let is_running = |&part: &Part<'d>| {
            let mut faults = logs.facts(part).filter_map(|seen| seen.fault(logs.catalog));
            !part.kinds.has(Kinds::BLOCKED | Kinds::EXITED | Kinds::FINISHED)
                && faults.all(|(_, rule)| rule.role == Role::Harmless)
        };
        let ended = (0..self.all.len()).filter(|&file| !self.all[file].iter().all(is_running));
        let ended: FxHashSet<_> = ended.map(|file| self.sets.find(file)).collect();
        let running: Vec<_> =
            (0..self.all.len()).filter(|&file| !ended.contains(&self.sets.find(file))).collect();
        running.into_iter().for_each(|file| _ = self.sets.join(file, samples));
    }

    /// A file that names no process, such as a tool's output, is about its host.
    fn tie_to_hosts(&mut self, hosts: &Hosts) {
        let names_a_process = |parts: &[Part]| {
            parts
                .iter()
                .any(|part| has_rank(part) || part.stream.who.pid.is_some() || part.kinds.has(Kinds::EXITED))
        };
        let mut first = FxHashMap::default();
        for wanted in [true, false] {
            for (file, parts) in
                self.all.iter().enumerate().filter(|(_, parts)| names_a_process(parts) == wanted)
            {
                for host in parts.iter().filter_map(|part| hosts.of(*part)) {
                    let known = *first.entry(host).or_insert(file);
                    if !wanted {
                        self.sets.join(file, known);
                    }
                }
            }
        }
    }

    /// Ties the files that were written in one place at about the same time.
    fn tie_in_time(&mut self, logs: &Logs, place: impl Fn(&Part<'d>) -> Option<usize>) {
        let mut spans: Vec<(usize, Time, Time, usize)> = Vec::new();
        for (file, parts) in self.all.iter().enumerate() {
            spans.extend(parts.iter().filter_map(|part| {
                Some((place(part)?, logs.dated(part.stream.first)?, logs.dated(part.stream.last)?, file))
            }));
        }
        spans.arrange();
        for spans in spans.chunk_by(|a, b| a.0 == b.0) {
            let (_, _, mut end, mut previous) = spans[0];
            for &(_, first, last, file) in spans {
                if first.since(end) < NEAR {
                    self.sets.join(previous, file);
                }
                (end, previous) = (end.max(last), file);
            }
        }
    }
}
