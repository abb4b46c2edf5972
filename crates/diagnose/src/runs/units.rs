//! Streams that are surely of one run: an attempt in a file, or one life of a process with files of its own.

use std::{
    cell::LazyCell,
    hash::{BuildHasher, Hash},
};

use rootrank_facts::{Arrange, Join, Source};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{
    logs::{Kinds, Logs, Part},
    sets::grouped,
};

pub struct Unit<'d> {
    pub parts: Vec<Part<'d>>,
    /// The place that the attempts share, and the number of this one.
    pub place: (u64, u64),
    /// How many attempts are known to follow it there.
    pub later: u32,
}

pub fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

pub fn all<'d>(logs: &Logs<'d>) -> Vec<Unit<'d>> {
    let (mut own, mut shared) = (Vec::new(), Vec::new());
    let mut latest = FxHashMap::default();
    for parts in
        logs.parts.chunk_by(|a, b| a.file == b.file).filter(|parts| parts[0].log.source.belongs_to_job())
    {
        let log = parts[0].log;
        // A launcher that keeps a folder for each attempt counts them for all its files.
        let place = LazyCell::new(|| {
            if log.path.contains("attempt_") { hash(&log.folder) } else { hash(parts[0].file) }
        });
        for part in parts.iter().filter(|part| !part.is_of_host()) {
            if let Some(pid) = part.stream.who.pid.filter(|_| log.source == Source::Library) {
                own.push(((part.folder, pid), part));
            } else {
                let known = latest.entry(*place).or_insert(0);
                *known = part.stream.attempt.max(*known);
                shared.push(((*place, part.stream.attempt), part));
            }
        }
    }
    let mut units: Vec<_> = grouped(shared.into_iter().map(|(key, part)| (key, *part)))
        .into_iter()
        .map(|((place, attempt), parts)| Unit {
            parts,
            place: (place, attempt.into()),
            later: latest[&place] - attempt,
        })
        .collect();
    for (process, mut parts) in grouped(own.into_iter().map(|(key, part)| (key, *part))) {
        parts.arrange_by_key(|part| part.stream.first);
        for life in 0.. {
            let later = parts.split_off(length_of_first_life(&parts));
            units.push(Unit {
                parts,
                place: (hash(("process", process)), life),
                later: u32::from(!later.is_empty()),
            });
            if later.is_empty() {
                break;
            }
            parts = later;
        }
    }
    units
}

/// In containers a restarted rank has the same pid. It shows by starting, or by joining the same place in a new group.
fn length_of_first_life<'d>(parts: &[Part<'d>]) -> usize {
    let mut first_join: Option<&Join> = None;
    let is_new = |part: &Part<'d>| {
        let join = part.joins().next();
        let is_new = first_join.is_some_and(|old| {
            let rejoins = |new: &Join| {
                new.completed.is_some()
                    && (new.member, new.size, &new.group.name) == (old.member, old.size, &old.group.name)
            };
            part.kinds.has(Kinds::STARTED) || join.is_some_and(rejoins)
        });
        first_join = first_join.or(join);
        is_new
    };
    parts.iter().position(is_new).unwrap_or(parts.len())
}
