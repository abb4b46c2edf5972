//! The line that shows that a run's work came to its end.

use rootrank_facts::{Closing, EndKind, Says};
use rootrank_rules::Classes;
use rustc_hash::FxHashSet;

use super::course::{Course, End, File};
use crate::logs::{Kinds, Logs, Part, Seen};

/// After so many ordinary lines, a program's closing words were those of an earlier step of its script.
const AFTER_PROGRAM: u64 = 256;
/// The same for words that a phase may print too. They must be among the last.
const AFTER_WORDS: u64 = 8;

/// The surest of the ends.
pub fn find<'d>(course: &Course<'d>, logs: &Logs<'d>, parts: &[Part<'d>]) -> Option<End<'d>> {
    let is_open = course.files.values().any(File::is_open);
    let (nothing, kinds) = (File::default(), Kinds::CLOSED | Kinds::FINISHED | Kinds::EXITED);
    let stated = parts.iter().flat_map(|&part| {
        let file = course.files.get(&part.file).unwrap_or(&nothing);
        logs.facts_of(part, kinds).filter_map(move |seen| stated(seen, file, is_open))
    });
    let totals = course.files.values().filter_map(total).filter(|_| !is_open);
    let ends = stated.chain(totals).chain(all_left(logs, parts));
    ends.max_by_key(|end| {
        (
            end.is_programs,
            end.kind != EndKind::Script,
            end.seen.time(),
            end.seen.fact.line,
            &end.seen.log.path,
        )
    })
}

fn stated<'d>(seen: Seen<'d>, file: &File, is_open: bool) -> Option<End<'d>> {
    let after = file.output_after(seen.fact.line);
    let later_work = file.latest.filter(|count| count.seen.fact.line > seen.fact.line);
    // A script has no logger, so these are the words of a program that stopped early.
    let is_logged = || Classes::of(seen.text().as_bytes()).has(Classes::INFO);
    let is_last =
        || later_work.is_none() && after < AFTER_WORDS && (!is_open || is_logged()) && !seen.log.cut;
    // An evaluation may follow the training.
    let goes_on =
        later_work.is_some_and(|count| count.is_open() || (!count.is_at_total() && after >= 2 * AFTER_WORDS));
    let (kind, is_programs) = match seen.says() {
        Says::Finished => (EndKind::Record, true),
        Says::Exited(exit) if exit.code == Some(0) && !goes_on => (EndKind::Record, true),
        Says::Closed(Closing::Scheduler) => (EndKind::Record, false),
        Says::Closed(Closing::Program) if !goes_on && after < AFTER_PROGRAM => (EndKind::Summary, true),
        Says::Closed(Closing::Shutdown) if later_work.is_none() => (EndKind::Summary, false),
        Says::Closed(Closing::Summary) if is_last() => (EndKind::Summary, false),
        // It may be the shell's keyword, in a script that was printed.
        Says::Closed(Closing::Script) if seen.text().trim() == "done" && after > 0 => return None,
        Says::Closed(Closing::Script) if is_last() => (EndKind::Script, false),
        _ => return None,
    };
    Some(End { kind, seen, is_programs, is_shutdown: *seen.says() == Says::Closed(Closing::Shutdown) })
}

/// A bar that fills once for each epoch shows the end only in the last epoch.
fn total<'d>(file: &File<'d>) -> Option<End<'d>> {
    let latest = file.latest.filter(|count| !count.is_open())?;
    let in_last_epoch = file.epochs.map(|epochs| epochs.is_at_total());
    let main = match file.steps.filter(|steps| steps.total.is_some()) {
        Some(steps) if steps.history.rounds => Some(steps).filter(|_| in_last_epoch == Some(true))?,
        Some(steps) => Some(steps).filter(|_| {
            file.epochs.is_none_or(|epochs| {
                (epochs.step > Some(1) && steps.history.stride > 0) || epochs.is_at_total()
            })
        })?,
        None => file
            .epochs
            .filter(|epochs| !epochs.history.rounds && file.steps.is_none_or(|steps| steps.step.is_none()))?,
    };
    // A short bar with no words may be that of any preparation.
    let is_telling =
        main.seen.text().bytes().filter(u8::is_ascii_alphabetic).count() > 4 || main.total >= Some(20);
    let is_end =
        main.is_at_total() && is_telling && file.output_after(latest.seen.fact.line) < 4 * AFTER_WORDS;
    is_end.then_some(End { kind: EndKind::Total, seen: main.seen, is_programs: true, is_shutdown: false })
}

/// Every process that joined a group has taken it down again.
fn all_left<'d>(logs: &Logs<'d>, parts: &[Part<'d>]) -> Option<End<'d>> {
    let seen = parts.iter().rev().find_map(|&part| logs.facts_of(part, Kinds::LEFT).last())?;
    let process = |part: &Part<'d>| (part.folder, part.stream.who.pid);
    let with = |kind| parts.iter().filter(move |part| part.kinds.has(kind) && part.stream.speaks);
    let left: FxHashSet<_> = with(Kinds::LEFT).map(process).collect();
    let mut members = with(Kinds::JOINED).map(process).peekable();
    let is_end = members.peek().is_some() && members.all(|member| left.contains(&member));
    is_end.then_some(End { kind: EndKind::Record, seen, is_programs: false, is_shutdown: false })
}
