//! Follows the waits to their ends: the ranks that others wait for and that wait for nobody.
//! A log that was not collected is not a silent rank, so such an end is named only if nothing else fits.

use rootrank_facts::{Accusation, Confidence, Note, Quote, Reason, Says, Source, Stage};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    blame::{Blame, Candidate, MAX_ROOTS, Named, quotes},
    disjoint::{grouped, sole},
    job::{Job, Seen, Target},
};

/// Listing more of a group's missing members adds nothing.
const MAX_UNKNOWN: usize = 64;

struct End<'d> {
    target: Target,
    /// The lines that point at it, those that name it first.
    pointers: Vec<Seen<'d>>,
    accusations: Vec<Accusation>,
    /// A wait or a lost connection names it; otherwise it is only missing from a group.
    is_named: bool,
    is_lost: bool,
}

#[derive(Default)]
struct Ends<'d> {
    all: Vec<End<'d>>,
    positions: FxHashMap<Target, usize>,
}

impl<'d> Ends<'d> {
    fn add(&mut self, job: &Job, target: Target, pointer: Seen<'d>) -> Option<&mut End<'d>> {
        // A rank whose first complaint is that it was itself lost waits for nobody.
        let is_of_itself = |first: Seen| {
            matches!(pointer.says(), Says::Accuses { .. }) && first.fact.text == pointer.fact.text
        };
        let target = match target {
            Target::Process(process)
                if job.conduct[process].victim.is_some_and(|first| !is_of_itself(first)) =>
            {
                return None;
            }
            Target::Unknown { rank: Some(rank), .. } => {
                Target::Unknown { rank: Some(rank), host: None, device: None, member: None }
            }
            Target::Unknown { host: Some(host), device: Some(device), .. } => {
                Target::Unknown { rank: None, host: Some(host), device: Some(device), member: None }
            }
            other => other,
        };
        let position = *self.positions.entry(target.clone()).or_insert(self.all.len());
        if position == self.all.len() {
            self.all.push(End {
                target,
                pointers: Vec::new(),
                accusations: Vec::new(),
                is_named: false,
                is_lost: false,
            });
        }
        let end = &mut self.all[position];
        if end.pointers.len() < 2 {
            end.pointers.push(pointer);
        }
        Some(end)
    }

    /// A host stands for those of its workers that have not complained.
    fn add_named(&mut self, job: &Job, target: Target, pointer: Seen<'d>, mark: impl Fn(&mut End<'d>)) {
        let targets = match target {
            Target::Host(host) if !job.on_host(host).is_empty() => {
                job.on_host(host).iter().map(|&process| Target::Process(process)).collect()
            }
            other => vec![other],
        };
        for target in targets {
            if let Some(end) = self.add(job, target, pointer) {
                end.is_named = true;
                mark(end);
            }
        }
    }

    fn add_members(
        &mut self,
        job: &Job,
        group: usize,
        pointer: Seen<'d>,
        is_expected: impl Fn(u32, Option<usize>) -> bool,
    ) {
        let of = &job.groups.all[group];
        let mut members: Vec<_> = of
            .members
            .iter()
            .map(|(&member, &process)| (member, process))
            .filter(|&(member, process)| {
                job.conduct[process].victim.is_none() && is_expected(member, Some(process))
            })
            .collect();
        members.sort_unstable();
        for (_, process) in members {
            self.add(job, Target::Process(process), pointer);
        }
        // Where the job's size is not told, the ranks below the highest that spoke must still exist.
        let highest = || of.members.keys().max().copied().filter(|_| of.is_world);
        let unknown = (0..of.size.or_else(highest).unwrap_or(0))
            .filter(|member| !of.members.contains_key(member) && is_expected(*member, None));
        for member in unknown.take(MAX_UNKNOWN) {
            self.add(
                job,
                Target::Unknown {
                    rank: of.is_world.then_some(member),
                    host: None,
                    device: None,
                    member: Some((group, member)),
                },
                pointer,
            );
        }
    }
}

/// How many operations of a group a process is known to have got past.
pub fn reached(job: &Job, process: usize, group: usize) -> Option<u64> {
    let process = &job.processes[process];
    let counts = process.facts.iter().filter_map(|seen| match seen.says() {
        Says::Reached { group: named, sequence } if job.groups.meant_by(process, named) == Some(group) => {
            Some(*sequence)
        }
        _ => None,
    });
    counts.max()
}

fn collect<'d>(job: &Job<'_, 'd>) -> Ends<'d> {
    let mut ends = Ends::default();
    let mut has_roll_call = false;
    let mut is_placed = FxHashSet::default();
    for (process, seen) in job.facts() {
        let busy_with = || {
            job.groups
                .waits_of(process)
                .iter()
                .find_map(|waiting| waiting.group)
                .or(sole(&job.processes[process].memberships).map(|own| own.0))
                .or(Some(job.groups.world))
        };
        match seen.says() {
            Says::Accuses { peer, of: of @ (Accusation::Gone | Accusation::Stuck | Accusation::Absent) } => {
                if let Some(target) = job.resolve(process, peer, busy_with()) {
                    ends.add_named(job, target, seen, |end| {
                        end.accusations.extend((!end.accusations.contains(of)).then_some(*of))
                    });
                }
            }
            Says::Arrived(came) if !seen.log.cut => {
                let (Some(group), before) = (busy_with(), ends.all.len()) else { continue };
                has_roll_call = true;
                ends.add_members(job, group, seen, |member, _| !came.contains(member));
                ends.all[before..].iter_mut().for_each(|end| end.accusations.push(Accusation::Absent));
            }
            Says::Lost { peer, link } if job.conduct[process].victim.is_some() => {
                if let Some(target) = job.resolve(process, peer, busy_with()) {
                    // A failed link between two live ranks says nothing against a third that is quiet.
                    let is_alive =
                        matches!(target, Target::Process(far) if job.conduct[far].victim.is_some());
                    is_placed.extend((*link && is_alive && job.groups.waits.is_empty()).then_some(process));
                    ends.add_named(job, target, seen, |end| end.is_lost = true);
                }
            }
            _ => {}
        }
    }
    for waiting in &job.groups.waits {
        for target in
            waiting.wait.peers.iter().filter_map(|peer| job.resolve(waiting.process, peer, waiting.group))
        {
            ends.add_named(job, target, waiting.seen, |_| {});
            is_placed.extend(
                (waiting.wait.pairwise || waiting.wait.stage == Stage::Link).then_some(waiting.process),
            );
        }
    }
    for (group, waits) in job.groups.waits_by_group() {
        // Links and sends concern their peers alone.
        let open: Vec<_> = waits.iter().filter(|waiting| !is_placed.contains(&waiting.process)).collect();
        let Some(last) = open.iter().max_by_key(|waiting| waiting.wait.sequence) else { continue };
        is_placed.extend(
            open.iter()
                .map(|waiting| waiting.process)
                .filter(|_| job.groups.all[group].size.is_some() || job.groups.all[group].is_world),
        );
        if !(has_roll_call && last.wait.stage == Stage::Creation) {
            let has_passed =
                |process| last.wait.sequence.is_some() && reached(job, process, group) >= last.wait.sequence;
            ends.add_members(job, group, last.seen, |_, process| !process.is_some_and(has_passed));
        }
    }
    // Where no wait says whom it is for, any rank that does not complain may be the one.
    let unplaced = (0..job.processes.len())
        .filter(|process| !job.processes[*process].supervises && !is_placed.contains(process));
    let unplaced = unplaced
        .filter(|&process| job.processes[process].is_worker() || job.processes[process].shared)
        .find_map(|process| job.conduct[process].victim);
    let has_silent_end = ends
        .all
        .iter()
        .any(|end| matches!(end.target, Target::Process(_)) && !end.is_lost || !end.accusations.is_empty());
    if let Some(pointer) = unplaced.filter(|_| !has_silent_end) {
        ends.add_members(job, job.groups.world, pointer, |_, _| true);
    }
    ends
}

/// Keeps the ends that pass, if any do.
fn narrow<'e, 'd>(ends: &mut Vec<&'e End<'d>>, keep: impl Fn(&End<'d>) -> bool) {
    if ends.iter().any(|end| keep(end)) {
        ends.retain(|end| keep(end));
    }
}

fn process_of(end: &End) -> Option<usize> {
    if let Target::Process(process) = end.target { Some(process) } else { None }
}

pub fn ends_of_waits<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    let has_victims = job.conduct.iter().any(|conduct| conduct.victim.is_some());
    let found = collect(job);
    let exit = |end: &End| job.conduct[process_of(end)?].exit.map(|(_, exit)| exit);
    let is_logged = |end: &End| {
        process_of(end).is_some_and(|process| job.processes[process].speaks || exit(end).is_some())
    };
    // Every rank reports the others as gone when a job ends well.
    let all: Vec<_> =
        found.all.iter().filter(|end| has_victims || end.accusations.contains(&Accusation::Stuck)).collect();
    // Unlabelled complaints may be those of the ranks that the launcher saw fail.
    let all: Vec<_> = all
        .into_iter()
        .filter(|end| !process_of(end).is_some_and(|process| job.conduct[process].has_failed_exit()))
        .collect();
    let mut ends = all.clone();
    let is_singled_out = |end: &End| {
        end.accusations.iter().any(|of| *of != Accusation::Gone) || exit(end).is_some_and(|exit| exit.forced)
    };
    narrow(&mut ends, is_singled_out);
    narrow(&mut ends, is_logged);
    // A launcher had to stop a rank, so that rank was alive; one that needed no stopping had gone.
    if ends.iter().any(|end| end.is_lost) {
        narrow(&mut ends, |end| exit(end).is_none());
    }
    let silent_host =
        |ends: &[&End]| job.whole_host(&ends.iter().map(|end| process_of(end)).collect::<Option<Vec<_>>>()?);
    let accused_host = sole(
        ends.iter()
            .filter(|end| !end.accusations.is_empty() || end.is_lost)
            .map(|end| job.host_of(&end.target)),
    )
    .flatten();
    if let Some(host) = accused_host {
        narrow(&mut ends, |end| job.host_of(&end.target) == Some(host));
    }
    // The waits may end at only some of a dead host's ranks.
    let dead_host = sole(ends.iter().map(|end| job.host_of(&end.target))).flatten().filter(|&host| {
        let workers = job.on_host(host);
        let is_quiet = |&process: &usize| {
            job.conduct[process].victim.is_none()
                && job.processes[process].find(|says| *says == Says::Left).is_none()
        };
        job.whole_host(workers).is_some()
            && workers.iter().all(is_quiet)
            && (ends.len() > 1
                || !is_singled_out(ends[0])
                    && job.groups.waits.iter().all(|waiting| waiting.wait.stage != Stage::Link))
    });
    let host = dead_host.or_else(|| silent_host(&ends));
    if host.is_none() {
        narrow(&mut ends, |end| !end.accusations.is_empty());
        narrow(&mut ends, |end| end.is_lost);
        narrow(&mut ends, |end| process_of(end).is_some_and(|process| has_left(job, process).is_some()));
    }
    let first = *ends.first()?;
    let rest: Vec<_> = all
        .iter()
        .filter(|end| {
            !ends.iter().take(MAX_UNKNOWN).any(|kept| kept.target == end.target)
                && (host.is_none() || job.host_of(&end.target) != host)
        })
        .collect();
    let is_accused = ends.iter().any(|end| !end.accusations.is_empty() || is_singled_out(end));

    let mut blame = Blame::new(job.rule(cause(job, first, host.is_some())), evidence(job, first));
    let named = |end: &End<'d>| {
        let reason = match () {
            _ if process_of(end).is_some_and(|process| has_left(job, process).is_some()) => Reason::LeftEarly,
            _ if !end.accusations.is_empty() => Reason::Accused,
            _ if is_logged(end) => Reason::Silent,
            _ => Reason::NoLogs,
        };
        Named { target: end.target.clone(), reason, evidence: evidence(job, end) }
    };
    blame.roots = match host {
        Some(host) => vec![Named {
            target: Target::Host(host),
            ..named(ends.iter().find(|end| !end.accusations.is_empty()).unwrap_or(&first))
        }],
        None => ends.iter().take(MAX_ROOTS).map(|end| named(end)).collect(),
    };
    blame.suspects = rest
        .iter()
        .filter(|end| is_logged(end) && !is_accused)
        .take(MAX_ROOTS)
        .map(|end| named(end))
        .collect();
    if let Some(process) = process_of(first).filter(|_| ends.len() == 1) {
        blame.causes.splice(..0, earlier_errors(job, process));
    }

    if !is_logged(first) {
        let can_be_told = |end: &&End| {
            let party = job.party(&end.target);
            party.rank.is_some() || party.host.is_some() && !end.accusations.is_empty()
        };
        let missing = job.world_size.map(|size| {
            (size as usize)
                .saturating_sub(job.workers().filter(|&process| job.processes[process].speaks).count())
        });
        let is_only_one = ends.len() == 1
            && (missing == Some(1)
                || !job.groups.waits.is_empty() && all.len() == 1 && job.world_size.is_some());
        if (is_accused || is_only_one)
            && ends.len() <= MAX_ROOTS
            && ends.iter().all(can_be_told)
            && (is_singled_out(first) || ends.len() == 1)
        {
            return Some(blame.certain_if(is_singled_out(first) && !first.pointers[0].log.cut));
        }
        if let Some(host) =
            sole(ends.iter().map(|end| job.party(&end.target).host)).flatten().filter(|_| is_accused)
        {
            blame.roots = vec![Named {
                target: Target::Unknown { rank: None, host: Some(host), device: None, member: None },
                ..named(first)
            }];
            return Some(blame);
        }
        let mut fallback = crate::complaints::only_complaints(job)?;
        fallback.suspects.splice(
            ..0,
            ends.iter()
                .filter(|end| end.is_named || ends.len() <= MAX_ROOTS)
                .take(MAX_ROOTS)
                .map(|end| named(end)),
        );
        fallback.notes.push(Note::CulpritNotInLogs);
        return Some(fallback);
    }
    let victims = job.workers().filter(|&process| job.conduct[process].victim.is_some()).count();
    let has_nameless_victims = job
        .processes
        .iter()
        .zip(&job.conduct)
        .any(|(process, conduct)| process.shared && conduct.victim.is_some())
        && victims == 0;
    // A launcher stops the slower ranks as soon as the first gives up, so many silent ranks say little.
    let is_crowd = host.is_none()
        && ends.len() > 1
        && !is_accused
        && (ends.len() > MAX_ROOTS || ends.len() * 3 > victims || ends.iter().all(|end| exit(end).is_some()));
    if is_crowd || (has_nameless_victims && !is_accused && !first.is_lost) {
        let mut fallback = crate::complaints::only_complaints(job)?;
        fallback.suspects = blame.roots;
        return Some(fallback);
    }
    let is_whole =
        ends.iter().filter_map(|end| process_of(end)).all(|process| is_silence_proven(job, process));
    if ends.iter().filter_map(|end| process_of(end)).any(|process| job.processes[process].is_incomplete()) {
        blame.notes.push(Note::IncompleteLogs);
    }
    let is_alone = rest.iter().all(|end| exit(end).is_some() && first.is_lost);
    let is_certain = match host {
        Some(_) => is_accused || (first.is_lost && is_alone),
        None => {
            (is_singled_out(first) && is_whole)
                || (is_whole
                    && (is_alone
                        || (is_accused
                            && rest.iter().all(|end| {
                                is_logged(end) || job.host_of(&end.target) != job.host_of(&first.target)
                            }))))
        }
    };
    blame = blame.certain_if(is_certain);
    if blame.roots.len() > 2 && !is_accused {
        blame.confidence = Confidence::Low;
    }
    Some(blame)
}

/// Whether a complaint of this process would be in these logs.
fn is_silence_proven(job: &Job, index: usize) -> bool {
    let (process, conduct) = (&job.processes[index], &job.conduct[index]);
    let outlives = |log: &rootrank_facts::Log| {
        log.source != Source::Console
            || log.lines == 0
            || log
                .streams
                .iter()
                .flat_map(|stream| &stream.facts)
                .any(|fact| matches!(fact.says, Says::Exited(_)))
    };
    // Errors that no rule knows may be a complaint in new words.
    let is_mute = conduct
        .echoes
        .iter()
        .all(|(seen, _)| conduct.last_time.zip(seen.time).is_some_and(|(last, time)| last.since(time) > 5.0));
    !process.is_incomplete()
        && is_mute
        && (conduct.exit.is_some() || process.parts.iter().any(|part| outlives(part.log)))
}

/// The line in which it ended its work of its own accord, before any rank complained.
fn has_left<'d>(job: &Job<'_, 'd>, process: usize) -> Option<Seen<'d>> {
    let left = job.processes[process].find(|says| matches!(says, Says::Left | Says::Finished))?;
    let time = job.common_time(process, left.time);
    let complaints = job
        .conduct
        .iter()
        .enumerate()
        .filter_map(|(other, conduct)| job.common_time(other, conduct.victim?.time))
        .take(4096);
    (!job.conduct[process].was_stopped()
        && time.zip(complaints.min()).is_none_or(|(time, first)| time.since(first) < 2.0))
    .then_some(left)
}

fn cause(job: &Job, end: &End, is_host: bool) -> &'static str {
    let process = process_of(end);
    let is_forced =
        process.and_then(|process| job.conduct[process].exit).is_some_and(|(_, exit)| exit.forced);
    let is_creation = matches!(end.pointers[0].says(), Says::Blocked(wait) if wait.stage == Stage::Creation);
    match () {
        _ if end.accusations.contains(&Accusation::Absent) || is_creation => "job.rank-never-arrived",
        _ if end.accusations.contains(&Accusation::Stuck) || is_forced => "job.rank-stuck",
        _ if is_host && process.is_some_and(|process| job.conduct[process].exit.is_none()) => {
            "job.host-silent"
        }
        _ if process.is_some_and(|process| has_left(job, process).is_some()) => "job.left-early",
        _ if process.is_some_and(|process| job.conduct[process].was_stopped()) => "job.rank-silent",
        _ if end.accusations.contains(&Accusation::Gone) || end.is_lost => "job.rank-gone",
        _ => "job.rank-silent",
    }
}

fn evidence<'d>(job: &Job<'_, 'd>, end: &End<'d>) -> Vec<Quote> {
    let own = process_of(end)
        .and_then(|process| has_left(job, process).or(job.conduct[process].exit.map(|exit| exit.0)));
    let own = own.filter(|seen| !matches!(seen.says(), Says::Exited(exit) if !exit.forced));
    quotes(own.into_iter().chain(end.pointers.iter().copied()))
}

/// A fault that the root lived on after may still be what stopped its work.
fn earlier_errors<'d>(job: &Job<'_, 'd>, process: usize) -> Vec<Candidate<'d>> {
    let faults = crate::causes::deepest_first(job.catalog, job.conduct[process].outlived.clone());
    grouped(faults.into_iter().map(|own| (&own.rule.id, own)))
        .into_iter()
        .map(|(_, own)| Candidate { rule: own[0].rule, evidence: quotes([own[0].seen]) })
        .collect()
}
