//! How far each host's clock is off, from a moment that all share: the end of a group's creation.

use rootrank_facts::Arrange;
use rustc_hash::FxHashMap;

use super::{groups::Groups, process::Process};

/// Seconds ahead of the median host, good to about a second.
pub fn offsets(processes: &[Process], groups: &Groups) -> FxHashMap<usize, f64> {
    let Some(group) = groups.all.iter().rev().max_by_key(|group| group.completed.len()) else {
        return FxHashMap::default();
    };
    let mut times: Vec<_> = group.completed.iter().map(|&(_, time)| time).collect();
    times.arrange();
    let Some(&median) = times.get(times.len() / 2) else { return FxHashMap::default() };
    group
        .completed
        .iter()
        .filter_map(|&(index, time)| Some((processes[index].host?, time.since(median))))
        .collect()
}
