//! Lines up the operator logs of a group's members, and finds the first operation at which they differ.

use rootrank_facts::{Arrange, Log, Operation, OperationKind, OperationLog, Quote, RankSet, Says};

use crate::{
    identity::Job,
    logs::Kinds,
    sets::{by_size, grouped, sole},
};

/// Each side's words, and its processes with the line that shows it. Largest first.
pub type Sides = Vec<(String, Vec<(usize, Quote)>)>;

type Files<'d> = Vec<(&'d Log, &'d OperationLog)>;

/// For each group, each member's logs in the order in which they were written.
type ByGroup<'d> = Vec<(usize, Vec<(usize, Files<'d>)>)>;

pub struct Records<'d> {
    by_group: ByGroup<'d>,
    /// The groups that some ranks use from more than one stream: the group, the ranks, and a line from each of two streams.
    pub multi_stream: Vec<(usize, RankSet, Vec<Quote>)>,
}

impl<'d> Records<'d> {
    pub fn new(job: &Job<'_, 'd>) -> Self {
        let by_group = by_group(job);
        Self { multi_stream: multi_stream(job, &by_group), by_group }
    }

    /// For each group whose members differ: the group, the number of the operation, and who issued what.
    pub fn differences(&self) -> impl Iterator<Item = (usize, u64, Sides)> {
        let groups = self.by_group.iter().filter(|(_, members)| members.len() > 1);
        groups.filter_map(|(group, members)| {
            first_difference(members).map(|(sequence, sides)| (*group, sequence, sides))
        })
    }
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
            files.arrange_by_key(|(log, _)| log.streams.iter().filter_map(|stream| stream.first).min());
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

fn first_difference(members: &[(usize, Files)]) -> Option<(u64, Sides)> {
    let mut cursors: Vec<_> = members.iter().map(|(process, files)| (*process, collectives(files))).collect();
    let mut row = Vec::with_capacity(cursors.len());
    for sequence in 1.. {
        row.clear();
        row.extend(cursors.iter_mut().filter_map(|(process, cursor)| Some((*process, cursor.next()?))));
        if row.len() < 2 {
            break;
        }
        let signatures = row
            .iter()
            .map(|(_, (_, kind, it))| (&kind.name, &kind.data_type, (!kind.uneven).then_some(it.count)));
        if sole(signatures).is_none() {
            let has_one_name = sole(row.iter().map(|(_, (_, kind, _))| &kind.name)).is_some();
            let side = |&(process, (file, kind, operation)): &(usize, (&Log, &OperationKind, Operation))| {
                let words = format!("{} {} × {}", kind.name, operation.count, kind.data_type);
                let quote =
                    Quote { file: file.path.clone(), line: Some(operation.line), text: kind.text.clone() };
                (if has_one_name { words } else { kind.name.clone() }, (process, quote))
            };
            return Some((sequence, by_size(row.iter().map(side))));
        }
    }
    None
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
