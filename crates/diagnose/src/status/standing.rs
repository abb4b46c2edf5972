//! Whether an error still stands, or work went on past it.

use rootrank_facts::{
    About, Category, Closing, EndKind, Message, Role, Says, Scope, Severity, Source, SourceFrame, Time,
    paths::base_name,
};
use rootrank_rules::Classes;

use super::{
    course::{Course, End, File},
    ends,
    trouble::{self, Gravity, Trouble},
};
use crate::logs::{Kinds, Logs, Part};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Stands,
    /// No work followed it, but it did not end the run: the end came first, or nothing shows that it was fatal.
    Survived,
    Handled,
}

/// Seconds of further progress after which an error was handled. The other ranks go on until their next collective.
const WORKED_ON: f64 = 20.0;
/// The same where another host's clock measures it.
const WORKED_ON_ELSEWHERE: f64 = 900.0;
/// A library that logs for this long after a fault did not die of it, and for `LAST_WORDS` after an unknown error.
const LINGERED: f64 = 120.0;
const LAST_WORDS: f64 = 60.0;
/// Ordinary lines that other ranks and buffers may still print once a process has failed.
const STRAGGLING: u64 = 16;
/// The same where a dying program flushes its buffer of output: 8 kB.
const FLUSHED: u64 = 128;
/// Lines between a program's last message and the report of its death.
const LAST_LINES: u64 = 4;
/// Lines from a fatal error to the shutdown that it sets off.
const SHUTS_DOWN_WITHIN: u64 = 512;
const MAX_DEATHS: usize = 64;

impl Gravity {
    /// Ordinary lines after which the program must have gone on. A script's or a scheduler's epilogue has fewer.
    fn outlasted_by(self, has_failed_exit: bool) -> u64 {
        match (self, has_failed_exit) {
            (Self::Notice, false) => 2,
            (Self::Notice, true) | (Self::Error, false) => 8,
            (Self::Error, true) => 128,
            (Self::Known | Self::Symptom, false) => 64,
            _ => 256,
        }
    }
}

impl<'d> Course<'d> {
    pub fn new(logs: &Logs<'d>, parts: &[Part<'d>]) -> Self {
        let mut course = Self::of_work(logs, parts);
        course.end = ends::find(&course, logs, parts);
        for &part in parts.iter().filter(|part| part.source != Source::Library && !part.is_of_host()) {
            for trouble in trouble::all(logs, part).filter(|trouble| trouble.gravity >= Gravity::Known) {
                course.has_more_than_warnings |= !is_warned_of_peer(&trouble);
                if trouble.exit().is_some_and(|exit| exit.stopped && exit.signal.is_none()) {
                    let first = course.teardowns.entry(part.file).or_insert(u64::MAX);
                    *first = trouble.seen.fact.line.min(*first);
                }
                if trouble.gravity < Gravity::Death && trouble.is_kill() {
                    course.deaths.entry(part.file).or_insert_with(|| vec![trouble.seen.fact.line]);
                }
                if trouble.is_stop() {
                    course.stop = course.stop.filter(|stop| stop.time().is_some()).or(Some(trouble.seen));
                } else if trouble.gravity == Gravity::Death {
                    let deaths = course.deaths.entry(part.file).or_default();
                    deaths.extend(
                        (deaths.len() < MAX_DEATHS && !trouble.is_kill()).then_some(trouble.seen.fact.line),
                    );
                    course.has_failed_exit |=
                        !trouble.is_kill() || trouble.exit().is_some_and(|exit| !exit.stopped);
                }
                if trouble.exit().is_none()
                    && !is_complaint(&trouble)
                    && !(trouble.gravity == Gravity::Death && is_only_an_ending(&trouble))
                {
                    let last = course.last_errors.entry(part.file).or_default();
                    *last = trouble.seen.fact.line.max(*last);
                }
            }
        }
        if let Some(end) = course.end.filter(|end| course.follows_error(logs, parts, end)) {
            course.end = Some(End { kind: EndKind::Script, is_programs: false, ..end });
        }
        course
    }

    /// Closing words after a fatal error that stands are a script's, whatever they say.
    fn follows_error(&self, logs: &Logs<'d>, parts: &[Part<'d>], end: &End<'d>) -> bool {
        let mut in_file = parts
            .iter()
            .filter(|part| end.kind == EndKind::Summary && end.is_programs && end.seen.is_in(**part));
        in_file.any(|&part| {
            let mut errors = trouble::all(logs, part)
                .filter(|it| it.gravity >= Gravity::Known && it.seen.precedes(&end.seen));
            errors.any(|error| self.standing(logs, part, &error) == Standing::Stands)
        })
    }

    /// Its troubles that work did not go on past.
    pub fn troubles(&self, logs: &Logs<'d>, part: Part<'d>) -> impl Iterator<Item = (Trouble<'d>, Standing)> {
        let all = trouble::all(logs, part).map(move |trouble| (trouble, self.standing(logs, part, &trouble)));
        all.filter(|(_, standing)| *standing != Standing::Handled)
    }

    pub(super) fn standing(&self, logs: &Logs<'d>, part: Part<'d>, trouble: &Trouble<'d>) -> Standing {
        let time = match trouble.fault().and_then(|fault| fault.until).zip(trouble.seen.time()) {
            Some((until, time)) => Some(until.near(time)),
            None => trouble.seen.time(),
        };
        let is_wait = trouble.seen.kind == Kinds::BLOCKED;
        let worked_elsewhere = self.last_progress_time.zip(time).is_some_and(|(then, time)| {
            then.since(time) > WORKED_ON_ELSEWHERE && then.since(time) % 3600.0 > WORKED_ON_ELSEWHERE
        });
        if is_mended(logs, part, trouble)
            || (worked_elsewhere && !is_wait && !self.has_failed_exit && trouble.gravity < Gravity::Death)
        {
            return Standing::Handled;
        }
        match self.files.get(&part.file) {
            Some(file) if trouble.seen.fact.line > 0 => self.on_console(file, part, trouble, time),
            Some(_) => Standing::Stands,
            None => self.in_library(part, trouble, time),
        }
    }

    fn in_library(&self, part: Part, trouble: &Trouble, time: Option<Time>) -> Standing {
        let life = self.life(part);
        let seconds_until = |then: Option<Time>| Some(then?.since(time?));
        let is_before = |then| seconds_until(then).is_some_and(|seconds| seconds > 0.0 && seconds < 86_400.0);
        let has_finished = self
            .end
            .is_some_and(|end| end.is_programs && end.seen.order(&trouble.seen).is_none_or(|it| it.is_gt()));
        if is_before(life.created)
            || is_before(life.recovered)
            || (has_finished && !self.has_failed_exit && !life.waited)
        {
            return Standing::Handled;
        }
        let lived_for = seconds_until(life.last).unwrap_or(0.0);
        let is_outlived = match trouble.rule {
            // Broken hardware stays broken, and a failed kernel stops its stream.
            Some(rule) if rule.role == Role::Cause => {
                let stops_work = rule
                    .category
                    .is_some_and(|it| it.is_hardware() || (it == Category::DeviceKernel && !rule.weak));
                lived_for > LINGERED && !stops_work
            }
            _ => trouble.gravity == Gravity::Error && lived_for > LAST_WORDS,
        };
        if is_outlived { Standing::Survived } else { Standing::Stands }
    }

    fn on_console(
        &self,
        file: &File<'d>,
        part: Part<'d>,
        trouble: &Trouble<'d>,
        time: Option<Time>,
    ) -> Standing {
        let line = trouble.seen.fact.line;
        let end = self.end.filter(|end| end.is_programs || end.kind != EndKind::Script);
        let follows_end = end.is_some_and(|end| {
            end.is_programs && end.seen.lines_after(&trouble.seen) < Some(0) && end.seen.is_in(part)
        });
        if trouble.gravity == Gravity::Death {
            let is_cancel = trouble.rule.is_some_and(|rule| rule.weak) && trouble.is_stop();
            let is_clean_up = (trouble.is_kill() || is_cancel) && !self.has_failed_exit;
            let is_helpers =
                trouble.rule.is_none() && trouble.exit().is_none() && trouble.is_kill() && end.is_some();
            return if is_clean_up && (follows_end || is_helpers) {
                Standing::Survived
            } else {
                Standing::Stands
            };
        }
        if self.is_worked_past(file, part, trouble, time) {
            return Standing::Handled;
        }
        // Helpers are killed when the work is done, and the program hears of it.
        let is_of_helper = trouble.rule.is_some_and(|rule| rule.category == Some(Category::Killed));
        if follows_end && is_of_helper && !self.has_failed_exit && file.output_after(line) > 0 {
            return Standing::Survived;
        }
        let worked_elsewhere = self.worked > usize::from(file.has_worked());
        if worked_elsewhere && is_of_shell(trouble) {
            return Standing::Survived;
        }
        if self.end.is_some() && !self.has_more_than_warnings && is_warned_of_peer(trouble) {
            return Standing::Survived;
        }
        let is_own_death = trouble.gravity == Gravity::Fatal && !trouble.is_kill() && !is_complaint(trouble);
        let is_timeout = trouble.seen.kind == Kinds::BLOCKED;
        if self.has_failed_exit || is_own_death || is_timeout || trouble.gravity == Gravity::Symptom {
            return Standing::Stands;
        }
        let is_beside_end = end.is_some_and(|end| {
            !end.seen.is_in(part) && (end.is_programs || trouble.gravity < Gravity::Known)
        });
        let is_shutdown = end.is_some_and(|end| end.is_shutdown)
            && match is_complaint(trouble) {
                true => !precedes_shutdown(trouble),
                false => trouble.is_kill() || trouble.gravity < Gravity::Known,
            };
        // Only a fault that a rule knows, such as a full disk at the last checkpoint, undoes the total that was reached.
        let undoes_total = end.is_some_and(|end| end.kind == EndKind::Total)
            && trouble.gravity >= Gravity::Known
            && !is_complaint(trouble);
        // With no work before them, closing words may be those of a `finally` block.
        let ends_nothing = file.latest.is_none()
            && trouble.gravity == Gravity::Fatal
            && self.worked <= 1
            && end.zip(trouble.message).is_some_and(|(end, message)| {
                end.seen.is_in(part) && message.first_line == end.seen.fact.line.saturating_add(1)
            });
        let is_after_end = (follows_end || is_beside_end) && !undoes_total && !ends_nothing;
        let is_slight = trouble.gravity == Gravity::Notice || is_of_shell(trouble);
        let follows_summary = end.is_some_and(|end| end.seen.is_in(part) && end.seen.fact.line < line);
        if is_after_end || is_shutdown || (is_slight && (worked_elsewhere || follows_summary)) {
            return Standing::Survived;
        }
        Standing::Stands
    }

    fn is_worked_past(
        &self,
        file: &File<'d>,
        part: Part<'d>,
        trouble: &Trouble<'d>,
        time: Option<Time>,
    ) -> bool {
        let line = trouble.seen.fact.line;
        if !self.has_failed_exit && file.outline.is_some_and(|it| it.appended) && was_run_again(part, trouble)
        {
            return true;
        }
        // The lines that continue a message are no work.
        let own_lines =
            trouble.message.and_then(|message| message.after.last()).map_or(line, |last| last.number);
        let after = file.output_after(own_lines);
        let is_routine = trouble.message.is_some_and(|message| {
            message.routine || (message.first_line > 0 && message.repeats > 2 && !part.stream.shared)
        }) && trouble.gravity < Gravity::Fatal;
        let worked_to_the_stop =
            self.idle().is_some_and(|idle| idle <= WORKED_ON.max(3.0 * self.interval.unwrap_or(0.0)))
                && self.stop.is_some_and(|stop| trouble.seen.precedes(&stop))
                && time.is_none()
                && file.latest.is_none();
        let last_repeat = trouble
            .message
            .map_or(0, |message| message.last_line)
            .max(line)
            .saturating_add(own_lines.saturating_sub(line));
        let is_stepped_past = trouble.gravity <= Gravity::Error
            && file.latest.is_some_and(|count| count.seen.fact.line > last_repeat);
        if is_routine && is_stepped_past {
            return true;
        }
        // Thousands of ranks take many lines to print one message.
        let is_chorus = self.has_failed_exit && trouble.gravity == Gravity::Fatal;
        let after = if is_chorus { file.output_after(last_repeat) } else { after };
        // A death that stands has its reason in the lines just above it.
        let is_last_work = file.latest.is_none_or(|count| count.seen.fact.line < line);
        let reach =
            if trouble.gravity == Gravity::Fatal && is_last_work { 2 * STRAGGLING } else { LAST_LINES };
        let precedes_death = |&death: &u64| {
            (1..=reach).contains(&death.saturating_sub(own_lines))
                || (1..=LAST_LINES).contains(&death.saturating_sub(last_repeat))
        };
        if trouble.gravity > Gravity::Notice
            && self.deaths.get(&part.file).is_some_and(|all| all.iter().any(precedes_death))
        {
            return false;
        }
        // A program that is started again and again, and never gets to work, repeats its last words.
        if !file.has_worked()
            && self.end.is_none()
            && last_repeat > own_lines
            && file.output_after(last_repeat) == 0
        {
            return false;
        }
        if (is_routine || worked_to_the_stop) && !self.has_failed_exit {
            return true;
        }
        let Some(progress) = file.latest.filter(|count| count.seen.fact.line > line) else {
            let outlasts = trouble.gravity.outlasted_by(self.has_failed_exit && !is_of_shell(trouble));
            let is_results = |end: &End| end.kind == EndKind::Summary && trouble.gravity == Gravity::Error;
            let closes_later = self.end.is_some_and(|end| {
                (end.is_programs || is_results(&end)) && end.seen.is_in(part) && end.seen.fact.line > line
            });
            // What the others print does not show that this process went on.
            let is_driver = part.stream.shared
                && self.end.is_none()
                && trouble.message.is_some_and(|message| message.first_line > 0);
            let is_last_word = (is_driver || (!part.stream.shared && self.has_failed_exit))
                && trouble.gravity >= Gravity::Known
                && part.stream.tail.iter().all(|own| own.number <= own_lines.saturating_add(LAST_LINES));
            // Closing words straight after an error are a script's.
            // After the last step, though, ranks that leave first break the others' connections.
            let is_leaving = file.steps.is_some_and(|steps| steps.is_at_total() && !steps.history.rounds)
                && trouble.gravity == Gravity::Known
                && trouble.rule.is_some_and(|rule| rule.weak && !rule.catch_all)
                && trouble.message.is_none_or(|message| message.first_line == 0);
            let is_closed =
                closes_later && !self.has_failed_exit && (after >= outlasts / 8 + 2 || is_leaving);
            return (after >= outlasts || is_closed) && !is_last_word && trouble.seen.kind != Kinds::BLOCKED;
        };
        // A dying program draws its bar once more.
        if after <= 1
            && file.outline.is_some()
            && !progress.is_at_total()
            && trouble.gravity >= Gravity::Known
        {
            return false;
        }
        if let Some((then, time)) = progress.seen.time().zip(time) {
            let is_own = part.holds(progress.seen.fact) && !part.stream.shared;
            let is_soon =
                then.since(time) <= if is_own || trouble.gravity < Gravity::Known { 0.0 } else { WORKED_ON };
            return !is_soon || self.reaches_end_after(file, part, trouble);
        }
        if trouble.seen.kind == Kinds::BLOCKED {
            return false;
        }
        // Something caught it, and only then did the work begin.
        let is_caught = trouble.gravity == Gravity::Known
            && trouble.message.is_some_and(|message| message.first_line > 0);
        if is_caught && progress.history.since > line && after >= 2 {
            return true;
        }
        let fails_later =
            self.last_errors.get(&part.file).is_some_and(|&last| last > progress.seen.fact.line);
        match (trouble.gravity, self.has_failed_exit) {
            // An old digest has only the numbers of lines.
            _ if file.outline.is_none() => {
                progress.seen.fact.line - line > STRAGGLING && (fails_later || !self.has_failed_exit)
            }
            (Gravity::Fatal | Gravity::Known, true) => {
                let is_own = !part.stream.shared && part.holds(progress.seen.fact);
                fails_later && (after >= STRAGGLING || is_own) || after >= 2 * FLUSHED
            }
            (Gravity::Fatal, false) => {
                (fails_later && after >= LAST_LINES)
                    || after >= FLUSHED
                    || self.reaches_end_after(file, part, trouble)
            }
            (Gravity::Notice, _) | (_, false) => true,
            (_, true) => fails_later || after >= STRAGGLING,
        }
    }

    fn reaches_end_after(&self, file: &File, part: Part, trouble: &Trouble) -> bool {
        let follows =
            self.end.is_some_and(|end| end.seen.is_in(part) && end.seen.fact.line > trouble.seen.fact.line);
        let is_done = self.end.is_some_and(|end| end.is_programs)
            || trouble.gravity < Gravity::Fatal
            || file.steps.is_some_and(|it| it.is_at_total());
        follows && is_done && !file.is_open() && !self.has_failed_exit
    }
}

/// The program that printed this error raised another later, which does not come from it. Ranks could do so too, but
/// their launcher would report them.
fn was_run_again(part: Part, trouble: &Trouble) -> bool {
    let Some(own) = trouble.message.filter(|_| part.stream.shared) else { return false };
    let end = trouble.seen.fact.line.max(own.inner.unwrap_or(0)).max(own.last_line);
    let is_own = |frame: &SourceFrame| {
        own.frames.iter().any(|it| it.file == frame.file) || own.text.contains(base_name(&frame.file))
    };
    part.holding(Kinds::MESSAGE).any(|fact| {
        matches!(&fact.says, Says::Message(later) if later.first_line > end
            && later.severity == Severity::Fatal
            && later.about != About::Peer
            && later.inner.is_none_or(|inner| inner > end)
            && later.frames.iter().any(|frame| frame.user && is_own(frame)))
    })
}

/// The server shut down because of it.
fn precedes_shutdown(trouble: &Trouble) -> bool {
    let facts = trouble.seen.log.streams.iter().flat_map(|stream| &stream.facts);
    let first = facts.filter(|fact| fact.says == Says::Closed(Closing::Shutdown)).map(|fact| fact.line).min();
    first.is_some_and(|first| (1..=SHUTS_DOWN_WITHIN).contains(&first.saturating_sub(trouble.seen.fact.line)))
}

/// A command of the script failed, and no rule holds that to be fatal.
fn is_of_shell(trouble: &Trouble) -> bool {
    let is_shells = |message: &Message| Classes::of(message.text.as_bytes()).has(Classes::SHELL);
    trouble.gravity == Gravity::Error && trouble.message.is_some_and(is_shells)
}

/// When one rank exits, the helper threads of the others warn that it is gone. A failed transfer is no such warning.
fn is_warned_of_peer(trouble: &Trouble) -> bool {
    trouble.fault().is_some_and(|fault| fault.severity == Some(Severity::Warning))
        && trouble.rule.is_some_and(|rule| rule.victim && rule.scope() != Scope::Link)
}

fn is_complaint(trouble: &Trouble) -> bool {
    trouble.seen.kind == Kinds::LOST
        || trouble.rule.is_some_and(|rule| rule.victim)
        || trouble.message.is_some_and(|message| message.about == About::Peer)
}

/// It tells that a process died, and nothing of why.
fn is_only_an_ending(trouble: &Trouble) -> bool {
    !trouble.is_stop() && trouble.rule.is_none_or(|rule| rule.role != Role::Cause || rule.weak)
}

/// A later line of the same log says that the fault is over, or that the job has recovered.
fn is_mended<'d>(logs: &Logs<'d>, part: Part<'d>, trouble: &Trouble<'d>) -> bool {
    let mut later =
        logs.facts_of(part, Kinds::CLEARED | Kinds::RESUMED).filter(|other| trouble.seen.precedes(other));
    later.any(|other| match other.says() {
        Says::Cleared(cleared) => {
            trouble.fault().is_some_and(|fault| fault.rule == cleared.rule) && !part.kinds.has(Kinds::BLOCKED)
        }
        _ => trouble.gravity < Gravity::Death,
    })
}
