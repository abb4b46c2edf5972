//! How far a run's work got: in each file, and for each process that has logs of its own.

use rootrank_facts::{Arrange, Counter, Outline, Says, Source, Time, Unit};
use rootrank_rules::Classes;
use rustc_hash::FxHashMap;

use crate::logs::{Kinds, Logs, Part, Seen};

/// Lines between a bar and the logger's line for about the same step.
const IN_STEP: i64 = 64;

/// The last value of a counter of progress.
#[derive(Clone, Copy)]
pub struct Count<'d> {
    pub seen: Seen<'d>,
    pub step: Option<u64>,
    pub total: Option<u64>,
    pub history: Counter,
}

impl<'d> Count<'d> {
    fn of(seen: Seen<'d>) -> Option<Self> {
        let Says::Progress { step, total, counter } = seen.says() else { return None };
        Some(Self {
            seen,
            step: *step,
            total: *total,
            history: counter.as_deref().copied().unwrap_or_default(),
        })
    }

    /// Once, and with no total, it may be a setting that was printed.
    fn is_work(&self) -> bool {
        self.span() > 0 || self.total.is_some()
    }

    fn span(&self) -> u64 {
        self.seen.fact.line.saturating_sub(self.history.since)
    }

    /// Steps may count from 0, and be logged only now and then.
    pub fn is_at_total(&self) -> bool {
        let Some((step, total)) = self.step.zip(self.total) else { return false };
        (step == total && total > 0)
            || (step.saturating_add(self.history.stride) > total && self.history.stride * 4 <= total)
    }

    pub fn is_open(&self) -> bool {
        let next = |step: u64| step.saturating_add(self.history.stride.max(1));
        self.step.zip(self.total).is_some_and(|(step, total)| next(step) < total)
    }
}

/// One console log, within the run.
#[derive(Default)]
pub struct File<'d> {
    pub outline: Option<&'d Outline>,
    /// The last line of progress.
    pub latest: Option<Count<'d>>,
    /// The counters of steps and of epochs that ran for the most lines.
    pub steps: Option<Count<'d>>,
    pub epochs: Option<Count<'d>>,
    pub lines: u64,
}

impl File<'_> {
    /// Ordinary lines after this one. A digest of an earlier release knows only of all lines.
    pub fn output_after(&self, line: u64) -> u64 {
        self.outline.map_or(0, |outline| outline.output_after(line))
    }

    /// With fewer lines and no progress, a program has not begun its work.
    pub fn has_worked(&self) -> bool {
        self.latest.is_some() || self.output_after(0) >= 16
    }

    pub fn is_open(&self) -> bool {
        [self.steps, self.epochs].iter().flatten().any(Count::is_open)
    }
}

/// What the logs of a library show of one process.
#[derive(Clone, Copy, Default)]
pub struct Life {
    pub last: Option<Time>,
    /// When it last created a group, and when it last recovered or began again.
    pub created: Option<Time>,
    pub recovered: Option<Time>,
    pub waited: bool,
}

#[derive(Clone, Copy)]
pub struct End<'d> {
    pub kind: rootrank_facts::EndKind,
    pub seen: Seen<'d>,
    /// The program itself shows that its work is over.
    pub is_programs: bool,
    pub is_shutdown: bool,
}

#[derive(Default)]
pub struct Course<'d> {
    pub files: FxHashMap<u32, File<'d>>,
    /// How many of them show work.
    pub worked: usize,
    lives: FxHashMap<(u32, u32), Life>,
    /// The counter that tells best how far the job got.
    pub progress: Option<Count<'d>>,
    pub last_progress_time: Option<Time>,
    /// Steps went on after that time, in lines that have none.
    has_untimed_work: bool,
    pub end: Option<End<'d>>,
    /// A launcher saw a process fail, or a process aborted.
    pub has_failed_exit: bool,
    /// It has a grave trouble that is more than a warning of a lost peer.
    pub has_more_than_warnings: bool,
    /// Where the scheduler stopped the job, if it did.
    pub stop: Option<Seen<'d>>,
    /// The line of the last grave error in each file.
    pub last_errors: FxHashMap<u32, u64>,
    /// The lines of the first deaths in each file.
    pub deaths: FxHashMap<u32, Vec<u64>>,
    /// The line at which a launcher first stopped a process, in each file.
    pub teardowns: FxHashMap<u32, u64>,
    /// Seconds from one line of progress to the next.
    pub interval: Option<f64>,
}

impl<'d> Course<'d> {
    pub(super) fn of_work(logs: &Logs<'d>, parts: &[Part<'d>]) -> Self {
        let (mut course, mut last_timed) = (Self::default(), None);
        for &part in parts.iter().filter(|part| !part.is_of_host()) {
            if part.source == Source::Library {
                course.read_life(logs, part);
                continue;
            }
            let file = course.files.entry(part.file).or_default();
            (file.outline, file.lines) = (part.log.outline(part.stream.attempt), part.log.lines);
            for count in logs.facts_of(part, Kinds::PROGRESS).filter_map(Count::of).filter(Count::is_work) {
                let line = |count: &Count| (count.seen.fact.line, count.history.unit == Unit::Step);
                file.latest = file.latest.into_iter().chain([count]).max_by_key(line);
                let main = if count.history.unit == Unit::Epoch { &mut file.epochs } else { &mut file.steps };
                let total = main.iter().chain([&count]).find_map(|it| it.total);
                let is_in_step = main.is_some_and(|main| main.step == count.step && count.step > Some(1));
                *main = main.iter().copied().chain([count]).max_by_key(weight);
                // Two loggers may count the same steps, and only one give their total.
                main.iter_mut().filter(|_| is_in_step).for_each(|main| main.total = main.total.or(total));
                if count.seen.time() > course.last_progress_time {
                    (course.last_progress_time, last_timed) = (count.seen.time(), Some(count.seen));
                }
            }
        }
        course.worked = course.files.values().filter(|file| file.has_worked()).count();
        let mains = course
            .files
            .values()
            .filter_map(|file| file.steps.filter(|it| it.step.is_some()).or(file.epochs).or(file.steps));
        course.progress = mains.max_by_key(|count| {
            (count.step.is_some(), count.seen.time(), count.step, count.span(), &count.seen.log.path)
        });
        course.has_untimed_work = course.progress.zip(last_timed).is_some_and(|(main, timed)| {
            main.seen.time().is_none() && main.seen.lines_after(&timed).is_some_and(|lines| lines > IN_STEP)
        });
        let paced = parts.iter().max_by_key(|part| part.stream.pace.len());
        let mut seconds: Vec<_> =
            paced.into_iter().flat_map(|part| &part.stream.pace).map(|pace| pace.seconds).collect();
        seconds.arrange_by(f32::total_cmp);
        let stride = course.progress.map_or(1, |count| count.history.stride.max(1));
        course.interval = seconds.get(seconds.len() / 2).map(|&seconds| f64::from(seconds) * stride as f64);
        course
    }

    fn read_life(&mut self, logs: &Logs<'d>, part: Part<'d>) {
        let life = self.lives.entry(life_key(part)).or_default();
        life.last = life.last.max(logs.dated(part.stream.last));
        life.created = life.created.max(part.joins().filter_map(|join| join.completed).max());
        life.waited |= part.kinds.has(Kinds::BLOCKED);
        let is_recovery = |seen: &Seen| seen.kind == Kinds::RESUMED || part.stream.attempt > 0;
        let recoveries = logs.facts_of(part, Kinds::RESUMED | Kinds::STARTED).filter(is_recovery);
        life.recovered = life.recovered.max(recoveries.filter_map(|seen| seen.time()).max());
    }

    pub fn life(&self, part: Part) -> Life {
        self.lives.get(&life_key(part)).copied().unwrap_or_default()
    }

    /// Whether progress had stopped well before the scheduler's stop. A buffer may hide the last hundred lines of it, and
    /// saving a checkpoint takes minutes.
    pub fn has_stalled(&self) -> bool {
        let usual = self
            .interval
            .map_or(1800.0, |interval| (100.0 * interval).clamp(20.0, 1800.0).max(5.0 * interval));
        self.idle().is_some_and(|idle| idle > usual)
    }

    /// Seconds from the last progress to the scheduler's stop.
    pub fn idle(&self) -> Option<f64> {
        let seconds = self.stop?.time()?.since(self.last_progress_time?);
        if self.progress.is_some_and(|last| Classes::of(last.seen.text().as_bytes()).has(Classes::IDLE)) {
            return None;
        }
        if self.has_untimed_work {
            return None;
        }
        // A whole number of hours may be two time zones.
        let may_be_zones = seconds.abs() > 3300.0 && !(300.0..3300.0).contains(&seconds.rem_euclid(3600.0));
        (!may_be_zones && seconds > -60.0).then_some(seconds.max(0.0))
    }
}

fn life_key(part: Part) -> (u32, u32) {
    (part.folder, part.stream.who.pid.unwrap_or(part.file))
}

/// A counter with a number tells more than lines of loss, and a long one more than an evaluation's.
fn weight(count: &Count) -> (bool, u64, u64) {
    (count.step.is_some() && count.total != Some(1), count.span(), count.seen.fact.line)
}
