//! Where claims about identity come from, strongest first. A rank number means nothing without its group, nor a pid
//! without its host.

use rootrank_facts::{Basis, MAX_RANK, Says, Source, paths};
use rustc_hash::FxHashMap;

use super::{
    process::{Process, Who},
    solver::{Claim, Key, Solver, Why, agree},
};
use crate::{
    logs::{Hosts, Kinds, Logs, Part},
    sets::{grouped, has_several, sole},
};

type Claims = Vec<(usize, Key)>;

/// The processes by rank, the size of the job, and the claims if they are kept. `parts` are in the order of the logs.
pub fn resolve<'d>(
    logs: &Logs<'d>,
    hosts: &mut Hosts,
    parts: &[Part<'d>],
    keeps_claims: bool,
) -> (Vec<Process<'d>>, Option<u32>, Vec<(usize, Claim)>) {
    use Basis::{Derived, Guess, Layout, Stated};
    let in_file = |number: fn(&Who) -> Option<u32>| {
        move |part: &Part, who: &Who| {
            let number = number(who).filter(|_| part.has_company)?;
            Some((part.file, part.stream.who.task, number))
        }
    };
    let mut solver = Solver::new(parts, hosts, keeps_claims);
    let claims = of_tasks(&solver);
    solver.accept(claims, Why(Derived, "the scheduler's task is a rank, or a node if it is a launcher"));
    solver.join_streams_by(Why(Stated, "one pid in one node's folder"), |part, who| {
        (part.source == Source::Library).then_some((part.folder, who.pid?))
    });
    solver.join_by(Why(Stated, "one pid on one host"), |who, host| host.zip(who.pid));
    solver.join_streams_by(Why(Derived, "one pid in one file"), in_file(|who| who.pid));
    solver.join_by(Why(Derived, "one pid, and nothing against it"), |who, _| who.pid);
    solver.join_by(Why(Stated, "they have the same rank"), |who, _| who.rank);
    let (claims, world_size) = of_largest_group(&mut solver);
    solver.accept(claims, Why(Derived, "its number in the largest group"));
    solver.join_by(Why(Derived, "one local rank on one host"), |who, host| host.zip(who.local_rank));
    solver.join_streams_by(Why(Derived, "one local rank in one file"), in_file(|who| who.local_rank));
    solver.join_by(Why(Derived, "one local rank, and nothing against it"), |who, _| who.local_rank);
    let claims = of_likely_ranks(&mut solver);
    solver.accept(
        claims,
        Why(Derived, "a number in a message or a file's name, and no smaller group in sight"),
    );
    solver.join_by(Why(Derived, "one card of one host"), |who, host| host.zip(who.device));
    solver.join_by(Why(Derived, "one bus address"), |who, host| Some((host, who.bus?)));
    solver.join_streams_by(Why(Guess, "one card in one file"), in_file(|who| who.logical_device));
    let claims = of_siblings(&mut solver);
    solver.accept(claims, Why(Layout, "its file differs from its siblings in this number alone"));
    let claims = of_local_ranks(&mut solver);
    solver.accept(claims, Why(Guess, "its local rank, as no second host is in sight"));
    let (mut processes, claims) = solver.finish(logs);
    fill_hosts(&mut processes);
    fill_cards(&mut processes);
    (processes, world_size, claims)
}

fn says<'a, 'd>(
    parts: &'a [Part<'d>],
    kinds: Kinds,
) -> impl Iterator<Item = (usize, &'d Says)> + use<'a, 'd> {
    parts
        .iter()
        .enumerate()
        .flat_map(move |(index, part)| part.holding(kinds).map(move |fact| (index, &fact.says)))
}

fn of_tasks(solver: &Solver) -> Claims {
    let known = || {
        solver.all_known().enumerate().filter_map(|(stream, (who, host))| Some((stream, who.task?, *host)))
    };
    let has_launchers = says(solver.parts, Kinds::LAUNCHES).next().is_some();
    if !has_launchers && solver.all_known().all(|(who, _)| agree(who.task, who.rank)) {
        return known().map(|(stream, task, _)| (stream, Key::Rank(task))).collect();
    }
    let placed = grouped(known().filter_map(|(_, task, host)| Some((task, host?))));
    let hosts: FxHashMap<_, _> =
        placed.into_iter().filter_map(|(task, hosts)| Some((task, sole(hosts)?))).collect();
    known().filter_map(|(stream, task, _)| Some((stream, Key::Host(*hosts.get(&task)?)))).collect()
}

/// A number in the largest group is a job-wide rank, if nothing shows that the job is larger. Also gives the job's size.
fn of_largest_group(solver: &mut Solver) -> (Claims, Option<u32>) {
    let parts = solver.parts;
    let sizes = says(parts, Kinds::WORLD_SIZE)
        .filter_map(|(_, says)| if let Says::WorldSize(size) = says { Some(*size) } else { None });
    let declared = sizes.max().filter(|&size| size <= MAX_RANK);
    let joins =
        || parts.iter().enumerate().flat_map(|(stream, part)| part.joins().map(move |join| (stream, join)));
    let Some(size) = joins().map(|(_, join)| join.size).max().filter(|&size| size <= MAX_RANK) else {
        return (Vec::new(), declared);
    };
    let (mut numbers, mut owners, mut claims) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
    let mut is_job_wide = declared.is_none_or(|declared| declared == size)
        && solver.all_known().all(|(who, _)| who.rank.is_none_or(|rank| rank < size));
    for (stream, join) in joins().filter(|(_, join)| join.size == size && join.member <= MAX_RANK) {
        let (leader, who) = (solver.leader(stream), solver.known(stream).0);
        // A process may have other numbers in later groups of the same size.
        let is_first = *numbers.entry(leader).or_insert(join.member) == join.member;
        let is_own = who.pid.is_none_or(|pid| *owners.entry(join.member).or_insert(pid) == pid);
        is_job_wide &= !is_first || (is_own && agree(who.rank, Some(join.member)));
        if is_first && who.rank.is_none() && (who.pid.is_some() || !parts[leader].stream.shared) {
            claims.push((stream, Key::Rank(join.member)));
        }
    }
    if is_job_wide { (claims, Some(size)) } else { (Vec::new(), declared) }
}

/// Two waits of one number at the same operation, but of different length, come from two groups.
fn of_likely_ranks(solver: &mut Solver) -> Claims {
    let (parts, mut waits, mut is_contradicted) = (solver.parts, FxHashMap::default(), false);
    for (stream, says) in says(parts, Kinds::BLOCKED) {
        if let (Says::Blocked(wait), Some(rank)) = (says, parts[stream].stream.who.likely_rank) {
            is_contradicted |= *waits.entry((rank, wait.sequence)).or_insert(wait.limit) != wait.limit;
        }
    }
    let likely =
        parts.iter().enumerate().filter(|(_, part)| !(is_contradicted && part.kinds.has(Kinds::BLOCKED)));
    let likely: Vec<_> =
        likely.filter_map(|(stream, part)| Some((stream, part.stream.who.likely_rank?))).collect();
    if likely.is_empty() {
        return Vec::new();
    }
    let pids: FxHashMap<_, _> = solver.all_known().filter_map(|(who, _)| who.rank.zip(who.pid)).collect();
    let fits = |&(stream, rank): &(usize, u32)| agree(solver.known(stream).0.pid, pids.get(&rank).copied());
    likely.into_iter().filter(fits).map(|(stream, rank)| (stream, Key::Rank(rank))).collect()
}

/// Files or folders that differ in one number, counted from 0, and that each have one writer, are ranks.
fn of_siblings(solver: &mut Solver) -> Claims {
    let parts = solver.parts;
    let mut files = Vec::new();
    let mut first = 0;
    for file in parts.chunk_by(|a, b| a.file == b.file) {
        let streams = first..first + file.len();
        first += file.len();
        let is_one_writer = file[0].log.source == Source::Console
            && !file.iter().any(|part| part.kinds.has(Kinds::SUPERVISES | Kinds::LAUNCHES | Kinds::JOB_ID))
            && !has_several(file.iter().filter_map(|part| part.stream.who.pid));
        if is_one_writer {
            files.extend(
                numbers_in(&file[0].log.path).map(|(pattern, number)| (pattern, (number, streams.clone()))),
            );
        }
    }
    let mut claims = Vec::new();
    for (_, siblings) in grouped(files).into_iter().filter(|(_, siblings)| siblings.len() > 1) {
        let numbers = || siblings.iter().map(|sibling| sibling.0 as usize);
        let is_counted = numbers().min() == Some(0) && numbers().max() == Some(siblings.len() - 1);
        let streams =
            || siblings.iter().flat_map(|(number, streams)| streams.clone().map(|stream| (stream, *number)));
        // Siblings that are nodes hold other ranks than their own number.
        if is_counted && streams().all(|(stream, number)| agree(solver.known(stream).0.rank, Some(number))) {
            claims.extend(
                streams()
                    .filter(|&(stream, _)| parts[stream].stream.speaks)
                    .map(|(stream, number)| (stream, Key::Rank(number))),
            );
        }
    }
    claims
}

/// Each number in a file's name or its folder's, with the path around it.
fn numbers_in(path: &str) -> impl Iterator<Item = ((&str, &str), u32)> {
    let start = paths::parent(paths::parent(path)).len();
    let is_digit = |at: usize| path.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    (start..path.len()).filter(move |&at| is_digit(at) && (at == 0 || !is_digit(at - 1))).filter_map(
        move |at| {
            let end = (at..).find(|&end| !is_digit(end))?;
            Some(((&path[..at], &path[end..]), path[at..end].parse().ok()?))
        },
    )
}

fn of_local_ranks(solver: &mut Solver) -> Claims {
    let mut hosts: Vec<_> = solver.all_known().filter_map(|known| known.1).collect();
    hosts.iter_mut().for_each(|host| *host = solver.hosts.leader(*host));
    let is_one_node = !has_several(hosts)
        && !has_several(solver.all_known().filter_map(|(who, _)| who.task))
        && solver.all_known().all(|(who, _)| agree(who.rank, who.local_rank));
    let known = solver.all_known().enumerate().filter(|_| is_one_node);
    known.filter_map(|(stream, (who, _))| Some((stream, Key::Rank(who.local_rank?)))).collect()
}

/// A launcher numbers the ranks of its host in one run, so a rank's place in it tells the host of those below.
fn fill_hosts(processes: &mut [Process]) {
    let mut above: Option<(u32, usize)> = None;
    for process in processes.iter_mut().rev() {
        let Some(rank) = process.who.rank else { continue };
        match (process.host, process.who.local_rank.and_then(|local| rank.checked_sub(local))) {
            (Some(host), Some(first)) => above = Some((first, host)),
            (None, _) => process.host = above.filter(|&(first, _)| rank >= first).map(|(_, host)| host),
            _ => {}
        }
    }
}

/// Where the ranks that name a card all use the one of their local rank, the others do too.
fn fill_cards(processes: &mut [Process]) {
    let pairs = processes.iter().filter_map(|process| process.who.local_rank.zip(process.who.logical_device));
    if sole(pairs.map(|(local_rank, card)| local_rank == card)) == Some(true) {
        processes.iter_mut().for_each(|process| {
            process.who.logical_device = process.who.logical_device.or(process.who.local_rank)
        });
    }
}
