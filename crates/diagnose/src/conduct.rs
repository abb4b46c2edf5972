//! What each process did: failed by itself, failed because of another, was stopped, or none of these.

use rootrank_facts::{Category, Exit, Role, Says, Scope, Source, Time};
use rootrank_rules::{Catalog, Rule};
use rustc_hash::FxHashMap;

use crate::{
    conclusions::Conclusion,
    kinds::Kinds,
    logs::{Logs, Seen},
    process::Process,
    signals,
};

/// Seconds of further work after which an error counts as handled.
const WORKED_ON: f64 = 20.0;
/// The same where another host's clock measures it.
const WORKED_ON_ELSEWHERE: f64 = 900.0;
/// The same in lines, where there are no times. Buffered output may put a few after a fatal error.
const WORKED_ON_LINES: i64 = 12;
/// A process that logs for this long after an error did not die of it.
const LINGERED: f64 = 120.0;
const SAME_MOMENT: f64 = 2.0;

/// How much a fault says about why a process failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Only an exit status.
    Faint,
    /// It got SIGKILL, which launchers send too.
    Killed,
    /// An exception that no rule knows, an abort, a wrapper's code.
    Weak,
    Strong,
}

#[derive(Clone, Copy)]
pub struct Own<'d> {
    pub seen: Seen<'d>,
    pub rule: &'d Rule,
    pub strength: Strength,
}

impl<'d> Own<'d> {
    pub fn new(seen: Seen<'d>, rule: &'d Rule) -> Self {
        Self { seen, rule, strength: if rule.weak { Strength::Weak } else { Strength::Strong } }
    }
}

#[derive(Default)]
pub struct Conduct<'d> {
    /// Faults of its own that still stand.
    pub own: Vec<Own<'d>>,
    /// Faults after which it lived on. They explain it only if the waits end at it.
    pub outlived: Vec<Own<'d>>,
    /// The first line in which it says that it waited for or lost another.
    pub victim: Option<Seen<'d>>,
    /// Every such message that a rule knows.
    pub complaints: Vec<(Seen<'d>, &'d Rule)>,
    /// Symptoms that only follow from some other error, and errors that no rule knows.
    pub echoes: Vec<(Seen<'d>, Option<&'d Rule>)>,
    /// Causes that hit the whole job.
    pub stops: Vec<Own<'d>>,
    pub exit: Option<(Seen<'d>, Exit)>,
    pub last_time: Option<Time>,
}

/// The last signs of work, in each file and anywhere.
#[derive(Default)]
struct Work<'d> {
    by_log: FxHashMap<*const rootrank_facts::Log, Seen<'d>>,
    latest: Option<Time>,
    finished: Option<Seen<'d>>,
}

impl<'d> Conduct<'d> {
    pub fn of_all(processes: &[Process<'d>], logs: &Logs<'d>) -> Vec<Self> {
        let mut work = Work::default();
        let mut has_bad_exit = false;
        for seen in processes
            .iter()
            .flat_map(|process| process.facts(Kinds::PROGRESS | Kinds::FINISHED | Kinds::EXITED))
        {
            match seen.says() {
                Says::Progress { .. } => {
                    let known = work.by_log.entry(seen.log).or_insert(seen);
                    *known = if known.precedes(&seen) { seen } else { *known };
                    work.latest = work.latest.max(seen.time());
                }
                Says::Finished => work.finished = Some(seen),
                Says::Exited(exit) => has_bad_exit |= exit.code != Some(0),
                _ => {}
            }
        }
        // One rank may reach its end while the job fails.
        work.finished = work
            .finished
            .filter(|_| !has_bad_exit && !processes.iter().any(|process| process.has(Kinds::BLOCKED)));
        processes.iter().map(|process| Self::of(process, logs, &work)).collect()
    }

    fn of(process: &Process<'d>, logs: &Logs<'d>, work: &Work<'d>) -> Self {
        let last_time = process.parts.iter().filter_map(|part| logs.dated(part.stream.last)).max();
        let mut conduct = Self { exit: exit(process), last_time, ..Self::default() };
        let mut causes = Vec::new();
        let last_creation =
            process.joins().filter(|_| !process.shared).filter_map(|join| join.completed).max();
        for seen in process.facts(Kinds::FAULT | Kinds::BLOCKED | Kinds::LOST | Kinds::DIFFERS | Kinds::ERROR)
        {
            let rule = seen.fault(logs.catalog).map(|found| found.1);
            let is_trouble =
                seen.kind != Kinds::FAULT || rule.is_some_and(|rule| rule.role != Role::Harmless);
            if !is_trouble || conduct.is_worked_past(process, seen, work, last_creation) {
                continue;
            }
            match rule {
                Some(rule) if rule.role == Role::Cause => {
                    let own = Own::new(seen, rule);
                    (if rule.scope() == Scope::Job { &mut conduct.stops } else { &mut causes }).push(own);
                }
                Some(rule) if !rule.victim => conduct.echoes.push((seen, Some(rule))),
                None if *seen.says() == Says::Error => conduct.echoes.push((seen, None)),
                _ => {
                    conduct.complaints.extend(rule.map(|rule| (seen, rule)));
                    conduct.victim =
                        Some(conduct.victim.filter(|first| !seen.precedes(first)).unwrap_or(seen));
                }
            }
        }
        // What fails as it takes its group down is its own doing.
        let has_just_left = |victim: &Seen| {
            process
                .facts(Kinds::LEFT)
                .next()
                .and_then(|left| victim.seconds_after(&left))
                .is_some_and(|seconds| (0.0..SAME_MOMENT).contains(&seconds))
        };
        conduct.victim =
            conduct.victim.filter(|victim| !has_just_left(victim) || process.has(Kinds::BLOCKED));
        for own in causes {
            if conduct.is_outlived(process, &own) {
                conduct.outlived.push(own);
            } else if !conduct.is_aftermath(process, &own) {
                conduct.own.push(own);
            }
        }
        // A process that says only that it hung was waiting too, though its time-out is not in these logs.
        if conduct.own.is_empty() && conduct.outlived.is_empty() && conduct.victim.is_none() {
            let has_hung =
                |rule: Option<&Rule>| rule.is_some_and(|rule| rule.category == Some(Category::Hang));
            conduct.victim = conduct.echoes.iter().find(|echo| has_hung(echo.1)).map(|echo| echo.0);
        }
        conduct.own.extend(conduct.fault_of_exit(logs.catalog));
        conduct.complaints.shrink_to_fit();
        conduct.echoes.shrink_to_fit();

        conduct
    }

    pub fn was_stopped(&self) -> bool {
        self.exit.is_some_and(|(_, exit)| exit.stopped)
    }

    pub fn has_failed_exit(&self) -> bool {
        self.exit.is_some_and(|(_, exit)| {
            !exit.stopped && (exit.signal.is_some() || exit.code.is_some_and(|code| code != 0))
        })
    }

    /// It reported no trouble.
    pub fn is_silent(&self) -> bool {
        self.victim.is_none() && self.own.is_empty()
    }

    fn is_worked_past(
        &self,
        process: &Process<'d>,
        seen: Seen<'d>,
        work: &Work<'d>,
        last_creation: Option<Time>,
    ) -> bool {
        if work.finished.is_some_and(|end| end.order(&seen).is_none_or(std::cmp::Ordering::is_gt)) {
            return true;
        }
        let (last_repeat, is_cleared) = match seen.says() {
            Says::Fault(fault) => {
                let clears = |other: &Seen| {
                    matches!(other.says(), Says::Cleared(cleared) if cleared.rule == fault.rule)
                        && seen.precedes(other)
                };
                (
                    fault.until.zip(seen.time()).map(|(until, time)| until.near(time)),
                    process.facts(Kinds::CLEARED).any(|other| clears(&other)) && !process.has(Kinds::BLOCKED),
                )
            }
            _ => (None, false),
        };
        let time = last_repeat.or(seen.time());
        let progress =
            work.by_log.get(&std::ptr::from_ref(seen.log)).filter(|progress| seen.precedes(progress));
        let in_file = progress.is_some_and(|progress| match progress.time().zip(time) {
            Some((then, time)) => then.since(time) > WORKED_ON,
            None => {
                let failed_later = || {
                    process.facts.iter().any(|other| {
                        matches!(other.says(), Says::Fault(_) | Says::Blocked(_)) && progress.precedes(other)
                    })
                };
                let is_own = || {
                    process.facts.iter().any(|other| std::ptr::eq(other.fact, progress.fact))
                        && !process.shared
                };
                (progress.lines_after(&seen) > Some(WORKED_ON_LINES) || is_own())
                    && (!self.has_failed_exit() || failed_later())
                    && !matches!(seen.says(), Says::Blocked(_))
            }
        });
        let created_a_group = || {
            let is_soon_after =
                |then: Time| time.is_some_and(|time| then > time && then.since(time) < 86_400.0);
            last_creation > time && process.joins().filter_map(|join| join.completed).any(is_soon_after)
        };
        let elsewhere = work.latest.zip(time).is_some_and(|(then, time)| {
            then.since(time) > WORKED_ON_ELSEWHERE && then.since(time) % 3600.0 > WORKED_ON_ELSEWHERE
        }) && self.exit.is_none();
        is_cleared || in_file || created_a_group() || (elsewhere && !matches!(seen.says(), Says::Blocked(_)))
    }

    /// Broken hardware stays broken while its process waits.
    fn is_outlived(&self, process: &Process, own: &Own) -> bool {
        let waited_later = self
            .victim
            .filter(|_| !process.shared)
            .and_then(|victim| victim.seconds_after(&own.seen))
            .is_some_and(|seconds| (LINGERED..3.0 * 3600.0).contains(&seconds));
        let logged_on = own.seen.log.source == Source::Library
            && !self.has_failed_exit()
            && self.last_time.zip(own.seen.time()).is_some_and(|(last, time)| last.since(time) > LINGERED);
        // A failed kernel stops its stream, so the process's later waits follow from it.
        let stops_work =
            own.strength == Strength::Strong && own.rule.category == Some(Category::DeviceKernel);
        (waited_later || logged_on) && !stops_work && !own.rule.category.is_some_and(Category::is_hardware)
    }

    fn is_aftermath(&self, process: &Process, own: &Own) -> bool {
        let complaints =
            || self.complaints.iter().map(|&(seen, _)| seen).chain(process.waits().map(|(seen, _)| seen));
        let is_close = |victim: Seen| {
            victim.lines_after(&own.seen).is_some_and(|lines| (0..=WORKED_ON_LINES).contains(&lines))
        };
        match own.strength {
            // Among unlabelled lines, one process's complaint says nothing of another's fault.
            Strength::Strong if process.shared => {
                complaints().any(|victim| victim.lines_after(&own.seen) == Some(0))
            }
            _ if process.shared => complaints().any(is_close),
            Strength::Strong if own.rule.category.is_some_and(Category::is_hardware) => false,
            Strength::Strong => self.victim.is_some_and(|victim| match victim.lines_after(&own.seen) {
                Some(lines) => lines <= 0,
                // Two files tell of one failure at slightly different moments.
                None => own.seen.seconds_after(&victim) > Some(SAME_MOMENT),
            }),
            // The first exception of a chain is the cause, even if the clean-up then loses a peer.
            _ if own.rule.catch_all => complaints().any(|victim| {
                is_close(victim) || victim.lines_after(&own.seen).is_none_or(|lines| lines < 0)
            }),
            _ => self.victim.is_some(),
        }
    }

    fn fault_of_exit(&self, catalog: &'d Catalog) -> Option<Own<'d>> {
        let (seen, exit) = self.exit.filter(|_| self.victim.is_none())?;
        let (conclusion, strength) =
            match (exit.signal.or(exit.code.and_then(Exit::signal_of_status)), exit.code) {
                (Some(signals::ILLEGAL | signals::BUS | signals::ARITHMETIC | signals::SEGMENTATION), _) => {
                    // A rank that is still writing its core file is sent a signal too.
                    (
                        Conclusion::Crashed,
                        if exit.stopped || exit.unreliable { Strength::Killed } else { Strength::Strong },
                    )
                }
                _ if exit.stopped => return None,
                (Some(signals::KILL), _) if !exit.unreliable => (Conclusion::Killed, Strength::Killed),
                (Some(signals::ABORT), _) => (Conclusion::Aborted, Strength::Faint),
                (Some(_), _) => (Conclusion::Killed, Strength::Faint),
                (None, Some(code)) if code != 0 => (Conclusion::ExitCode, Strength::Faint),
                _ => return None,
            };
        Some(Own { seen, rule: conclusion.rule(catalog), strength })
    }
}

/// Several lines tell of one ending: that the launcher stopped it, then how it ended.
fn exit<'d>(process: &Process<'d>) -> Option<(Seen<'d>, Exit)> {
    let exits = process
        .facts(Kinds::EXITED)
        .filter_map(|seen| if let Says::Exited(exit) = seen.says() { Some((seen, *exit)) } else { None });
    exits.reduce(|(first, a), (second, b)| {
        let exit = Exit {
            code: a.code.or(b.code),
            signal: a.signal.or(b.signal),
            stopped: a.stopped || b.stopped,
            forced: a.forced || b.forced,
            blamed: a.blamed || b.blamed,
            unreliable: a.unreliable && b.unreliable,
        };
        (if b.forced || (a.code.or(a.signal).is_none() && !a.stopped) { second } else { first }, exit)
    })
}
