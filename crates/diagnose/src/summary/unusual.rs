//! When no rule fits: what the root printed that its peers, or a good run, did not. These are leads.

use rootrank_facts::{Arrange, Digest, Quote, Stream};
use rustc_hash::FxHashSet;

use crate::{
    evidence::Evidence,
    logs::{quote_line, quotes},
};

const MAX_LINES: usize = 8;

fn shapes(stream: &Stream) -> impl Iterator<Item = u32> {
    stream.templates.iter().map(|template| template.shape)
}

pub fn lines(evidence: &Evidence, roots: &FxHashSet<usize>, baseline: Option<&Digest>) -> Vec<Quote> {
    let processes = || evidence.job.processes.iter().enumerate();
    let peers = processes()
        .filter(|(index, process)| !roots.is_empty() && !roots.contains(index) && process.is_worker());
    let mut usual: FxHashSet<_> =
        peers.flat_map(|(_, process)| &process.parts).flat_map(|part| shapes(part.stream)).collect();
    let has_peers = !usual.is_empty();
    usual.extend(
        baseline.iter().flat_map(|digest| &digest.logs).flat_map(|log| &log.streams).flat_map(shapes),
    );
    // Unlabelled lines may be the root's, but only a good run can tell which of them are odd.
    let is_examined = |index: usize, shared: bool| {
        roots.contains(&index) || (baseline.is_some() && (shared || roots.is_empty()))
    };
    let mut found = Vec::new();
    for (index, process) in processes().filter(|(index, process)| is_examined(*index, process.shared)) {
        found.extend(quotes(evidence.histories[index].unknown_errors().map(|error| error.seen)));
        for part in &process.parts {
            if has_peers || baseline.is_some() {
                let new = part.stream.templates.iter().filter(|template| usual.insert(template.shape));
                found.extend(
                    new.filter_map(|template| Some(quote_line(part.log, template.example.as_ref()?))),
                );
            } else {
                found.extend(part.stream.tail.iter().map(|line| quote_line(part.log, line)));
            }
        }
    }
    found.arrange_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    found.dedup();
    found.split_off(found.len().saturating_sub(MAX_LINES))
}
