//! A reading may be certain of the logs that it saw, and yet those may be too few, or two jobs'.

use rootrank_facts::{Category, Confidence, Note, Reason, Source};

use crate::{
    blame::Blame, cohesion, disjoint::has_several, job::Job, kinds::Kinds, logs::Part, target::Target,
};

pub fn weigh<'d>(job: &Job<'_, 'd>, parts: &[Part<'d>], blame: &mut Blame) {
    if blame.confidence < Confidence::High || blame.roots.is_empty() {
        return;
    }
    let untied = cohesion::untied(job.logs, &job.hosts, parts);
    blame.notes.extend(untied.map(|logs| Note::MayBeTwoJobs { files: logs.map(|log| log.path.to_string()) }));
    if untied.is_some() || may_be_one_of_many(job, parts, blame) {
        blame.confidence = Confidence::Medium;
    }
}

/// A fault of software may have hit every rank. That it hit only this one shows in what became of the others.
fn may_be_one_of_many(job: &Job, parts: &[Part], blame: &Blame) -> bool {
    let root = &blame.roots[0];
    if blame.causes[0].rule.category.is_some_and(Category::is_hardware) || root.reason == Reason::Accused {
        return false;
    }
    let is_root = |process: usize| match root.target {
        Target::Host(host) => job.processes[process].host == Some(host),
        _ => root.target == Target::Process(process),
    };
    let size = job.by_rank.keys().max().map_or(0, |highest| highest + 1).max(job.world_size.unwrap_or(0));
    let is_mostly_missing = job.by_rank.len() * 2 <= size as usize && size > 0;
    let waited =
        job.by_rank.values().filter(|&&process| !is_root(process) && job.conduct[process].victim.is_some());
    // Ranks that lived to wait for it did not have its fault, whatever the missing logs hold.
    if root.reason == Reason::OwnFault && waited.count() * 2 > job.by_rank.len() {
        return false;
    }
    let has_witness = (0..job.processes.len()).any(|process| {
        !is_root(process)
            && (job.conduct[process].victim.is_some()
                || job.processes[process].has(Kinds::EXITED | Kinds::STACK))
    });
    let is_alone = matches!(root.reason, Reason::OwnFault | Reason::WholeHost)
        && !has_witness
        && job.world_size != Some(1);
    (is_mostly_missing || is_alone) && !has_console_of_all(job, parts, is_alone)
}

/// Whether one file would show the errors of every rank. With `to_the_end`, it must go on until the job ended.
fn has_console_of_all(job: &Job, parts: &[Part], to_the_end: bool) -> bool {
    let mut consoles =
        parts.chunk_by(|a, b| a.file == b.file).filter(|parts| parts[0].log.source == Source::Console);
    consoles.any(|parts| {
        let who = || parts.iter().map(|part| &part.stream.who);
        let spans_hosts = has_several(parts.iter().filter_map(|part| job.hosts.of(*part)))
            || has_several(who().filter_map(|who| who.task));
        let has_ending = parts.iter().any(|part| part.kinds.has(Kinds::EXITED));
        // A launcher of one host's ranks hears nothing of the others.
        (spans_hosts && (has_ending || !to_the_end)) || (has_ending && !job.has(Kinds::LAUNCHES))
    })
}
