//! Lines up the operator logs of a group's members, and finds the first operation at which they differ.

use rootrank_facts::{Log, Note, Operation, OperationKind, OperationLog, Quote, RankSet, Says};

use crate::{
    blame::{Blame, quotes},
    conclusions::Conclusion,
    disagreement,
    disjoint::{by_size, grouped, sole},
    job::Job,
    kinds::Kinds,
};

type Files<'d> = Vec<(&'d Log, &'d OperationLog)>;

/// For each group, each member's logs in the order in which they were written.
type ByGroup<'d> = Vec<(usize, Vec<(usize, Files<'d>)>)>;

pub struct Records<'d> {
    by_group: ByGroup<'d>,
    /// The groups that some ranks use from more than one stream: the group, the ranks, and a line from each of two streams.
    multi_stream: Vec<(usize, RankSet, Vec<Quote>)>,
}

fn records<'a, 'd>(job: &'a Job<'_, 'd>) -> &'a Records<'d> {
    job.operations.get_or_init(|| {
        let by_group = by_group(job);
        Records { multi_stream: multi_stream(job, &by_group), by_group }
    })
}

fn by_group<'d>(job: &Job<'_, 'd>) -> ByGroup<'d> {
    let logs = job.facts(Kinds::OPERATIONS).filter_map(|(process, seen)| {
        let Says::Operations(log) = seen.says() else { return None };
        Some((job.groups.meant_by(&job.processes[process], &log.group)?, (process, (seen.log, &**log))))
    });
    let mut groups: Vec<_> = grouped(logs).into_iter().map(|(group, logs)| (group, grouped(logs))).collect();
    for (_, members) in &mut groups {
        // Rotation deletes the oldest files, and with them the means to count operations.
        members.retain(|(process, _)| job.processes[*process].joins().any(|join| join.completed.is_some()));
        for (_, files) in members {
            files.sort_by_key(|(log, _)| log.streams.iter().filter_map(|stream| stream.first).min());
            // What follows a file that is cut short cannot be counted either.
            files.truncate(files.iter().position(|(log, _)| log.cut).map_or(files.len(), |at| at + 1));
        }
    }
    groups
}

fn collectives<'d>(
    files: &[(&'d Log, &'d OperationLog)],
) -> impl Iterator<Item = (&'d Log, &'d OperationKind, Operation)> {
    let all = files.iter().flat_map(|&(file, log)| {
        log.iter().map(move |operation| (file, &log.kinds[operation.kind], operation))
    });
    all.filter(|(file, kind, operation)| !(kind.pairwise || (file.cut && operation.line == file.lines)))
}

pub fn first_difference<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    job.groups.waits.first()?;
    let mut found = records(job).by_group.iter().filter(|(_, members)| members.len() > 1).filter_map(
        |&(group, ref members)| {
            let mut cursors: Vec<_> =
                members.iter().map(|(process, files)| (*process, collectives(files))).collect();
            let mut row = Vec::with_capacity(cursors.len());
            for sequence in 1.. {
                row.clear();
                row.extend(
                    cursors.iter_mut().filter_map(|(process, cursor)| Some((*process, cursor.next()?))),
                );
                if row.len() < 2 {
                    break;
                }
                let signature =
                    |&(_, (_, kind, operation)): &(usize, (&Log, &'d OperationKind, Operation))| {
                        (&kind.name, &kind.data_type, (!kind.uneven).then_some(operation.count))
                    };
                if sole(row.iter().map(signature)).is_none() {
                    let has_one_name = sole(row.iter().map(|entry| signature(entry).0)).is_some();
                    let sides = by_size(row.iter().map(|&(process, (file, kind, operation))| {
                        let words = format!("{} {} × {}", kind.name, operation.count, kind.data_type);
                        (
                            if has_one_name { words } else { kind.name.clone() },
                            (
                                process,
                                Quote {
                                    file: file.path.clone(),
                                    line: Some(operation.line),
                                    text: kind.text.clone(),
                                },
                            ),
                        )
                    }));
                    // A difference that is real stops the group there; one from a missing file does not.
                    let stopped_there = job.groups.waits.iter().any(|waiting| waiting.group == Some(group));
                    let blame = disagreement::vote(
                        job,
                        Conclusion::OperationMismatch,
                        &sides,
                        job.groups.all[group].title,
                        Some(sequence),
                    )?;
                    return stopped_there.then_some(blame);
                }
            }
            None
        },
    );
    let first = found.next()?;
    // One rank that skips an operation differs in each of its groups; different ranks in different groups leave doubt.
    let agrees = found.all(|other| {
        other.roots.iter().map(|root| &root.target).eq(first.roots.iter().map(|root| &root.target))
    });
    let has_silent_rank =
        job.workers().any(|process| job.processes[process].speaks && job.conduct[process].victim.is_none());
    let is_certain = agrees && !has_silent_rank && first.confidence == rootrank_facts::Confidence::High;
    Some(if first.roots.is_empty() { first } else { first.certain_if(is_certain) })
}

fn multi_stream(job: &Job, by_group: &ByGroup) -> Vec<(usize, RankSet, Vec<Quote>)> {
    let groups = by_group.iter().filter_map(|&(group, ref members)| {
        let has_several = |files: &Files| {
            sole(
                files
                    .iter()
                    .flat_map(|(_, log)| &log.kinds)
                    .filter(|kind| !kind.pairwise)
                    .map(|kind| kind.stream),
            )
            .is_none()
                && collectives(files).next().is_some()
        };
        let members: Vec<_> = members.iter().filter(|(_, files)| has_several(files)).collect();
        let uses = grouped(
            collectives(&members.first()?.1)
                .map(|(file, kind, operation)| (kind.stream, (file, kind, operation.line))),
        );
        let evidence = uses
            .iter()
            .take(2)
            .map(|(_, uses)| Quote {
                file: uses[0].0.path.clone(),
                line: Some(uses[0].2),
                text: uses[0].1.text.clone(),
            })
            .collect();
        Some((
            group,
            members.iter().filter_map(|(process, _)| job.processes[*process].who.rank).collect(),
            evidence,
        ))
    });
    groups.take(4).collect()
}

pub fn stream_notes(job: &Job) -> impl Iterator<Item = Note> {
    records(job).multi_stream.iter().map(|(group, ranks, _)| Note::SeveralStreams {
        group: job.groups.all[*group].title.into(),
        ranks: ranks.clone(),
    })
}

/// Synchronised streams are harmless, so this is a cause only when the group hung and nothing else explains it.
pub fn several_streams<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    records(job).multi_stream.iter().cloned().find_map(|(group, _, mut evidence)| {
        evidence.extend(quotes([job.groups.waits.iter().find(|waiting| waiting.group == Some(group))?.seen]));
        Some(Blame::new(job.rule(Conclusion::SeveralStreams), evidence))
    })
}
