//! All the logs in a fixed order, and their facts with the place and time of each.

use std::{cell::Cell, cmp::Ordering};

use rootrank_facts::{Arrange, Digest, Fact, Fault, Join, Line, Log, Quote, Says, Source, Stream, Time};
use rootrank_rules::{Catalog, Rule};
use rustc_hash::FxHashMap;

use super::kinds::Kinds;

/// Which part of the logs to judge.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'b> {
    /// From 1, oldest first. By default the last.
    pub attempt: Option<usize>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// A good run, to tell which lines are unusual.
    pub baseline: Option<&'b Digest>,
    /// Whether the verdict is to hold its reasoning.
    pub reasoning: bool,
    /// The caller knows all console logs to be one job's.
    pub is_one_job: bool,
}

const NO_TIME: i64 = i64::MIN;
const DAY: i64 = 86_400_000_000;

pub struct Logs<'d> {
    pub all: Vec<&'d Log>,
    /// Those that hold measurements.
    pub measured: Vec<&'d Log>,
    /// The streams within the selected time.
    pub parts: Vec<Part<'d>>,
    /// Those of them that are a host's, a card's or a switch's, and no job's.
    pub of_machines: Vec<Part<'d>>,
    /// For each log, a number that it shares with the others of its folder.
    pub folders: Vec<u32>,
    pub catalog: &'d Catalog,
    pub is_one_job: bool,
    /// Gives a year to stamps that have none.
    reference: Option<Time>,
    /// The last day that was given a year, and how far that moved it. The calendar is slow.
    last_dated: Cell<(i64, i64)>,
    since: Option<Time>,
    until: Option<Time>,
}

/// A stream in its log.
#[derive(Clone, Copy)]
pub struct Part<'d> {
    pub log: &'d Log,
    pub stream: &'d Stream,
    /// Its place in `Logs::parts`.
    pub position: u32,
    /// Its log's place in `Logs::all`.
    pub file: u32,
    pub folder: u32,
    pub kinds: Kinds,
    /// These are at hand, since every stage asks, and in a large job the log and the stream are in no cache.
    pub source: Source,
    /// Its log has other streams.
    pub has_company: bool,
    is_of_host: bool,
}

/// A fact where it was found.
#[derive(Clone, Copy)]
pub struct Seen<'d> {
    pub log: &'d Log,
    pub fact: &'d Fact,
    pub kind: Kinds,
    /// Half the size of an `Option<Time>`.
    micros: i64,
}

impl<'d> Logs<'d> {
    pub fn new(digest: &'d Digest, catalog: &'d Catalog, selection: Selection) -> Self {
        let mut all: Vec<_> = digest.logs.iter().collect();
        all.arrange_by_key(|log| (&log.path, &log.node, &log.folder, log.bytes));
        all.dedup_by(|a, b| {
            a.path == b.path && a.node == b.node && a.streams == b.streams && a.measures == b.measures
        });
        let mut logs = Self {
            measured: Vec::new(),
            parts: Vec::new(),
            of_machines: Vec::new(),
            folders: Vec::with_capacity(all.len()),
            all,
            catalog,
            is_one_job: selection.is_one_job,
            reference: None,
            last_dated: Cell::new((NO_TIME, 0)),
            since: selection.since,
            until: selection.until,
        };
        logs.index();
        if logs.is_narrowed() {
            let mut parts = std::mem::take(&mut logs.parts);
            // Who a process is stays true after its last line.
            parts.retain(|part| {
                logs.overlaps_selection(
                    part.stream.first,
                    part.stream.last.filter(|_| !part.kinds.has(Kinds::JOINED | Kinds::SERVES)),
                )
            });
            (0..).zip(&mut parts).for_each(|(position, part)| part.position = position);
            logs.of_machines = parts.iter().filter(|part| part.is_of_host()).copied().collect();
            logs.parts = parts;
        }
        logs
    }

    fn index(&mut self) {
        let mut numbers = FxHashMap::default();
        self.parts.reserve_exact(self.all.iter().map(|log| log.streams.len()).sum());
        let (mut latest_of_job, mut latest_of_machine) = (None, None);
        for (file, &log) in (0..).zip(&self.all) {
            let next = numbers.len() as u32;
            let folder = *numbers.entry(&*log.folder).or_insert(next);
            self.folders.push(folder);
            self.measured.extend((!log.measures.is_empty()).then_some(log));
            let of_job = log.source.belongs_to_job();
            let latest = if of_job { &mut latest_of_job } else { &mut latest_of_machine };
            for stream in &log.streams {
                *latest = stream.last.filter(|time| time.has_year()).max(*latest);
                let kinds = stream.facts.iter().map(|fact| Kinds::of(&fact.says)).collect();
                let part = Part {
                    log,
                    stream,
                    position: self.parts.len() as u32,
                    file,
                    folder,
                    kinds,
                    source: log.source,
                    has_company: log.streams.len() > 1,
                    is_of_host: !of_job || stream.of_host,
                };
                self.parts.push(part);
                self.of_machines.extend(part.is_of_host().then_some(part));
            }
        }
        self.reference = latest_of_job.or(latest_of_machine).or(self.since).or(self.until);
    }

    fn is_narrowed(&self) -> bool {
        self.since.or(self.until).is_some()
    }

    pub fn dated(&self, time: Option<Time>) -> Option<Time> {
        let Some((time, reference)) = time.filter(|time| !time.has_year()).zip(self.reference) else {
            return time;
        };
        let micros = i64::from(time);
        let day = micros - micros.rem_euclid(DAY);
        if self.last_dated.get().0 != day {
            self.last_dated.set((day, i64::from(Time::from(day).near(reference)) - day));
        }
        Some((micros + self.last_dated.get().1).into())
    }

    pub fn overlaps_selection(&self, first: Option<Time>, last: Option<Time>) -> bool {
        let is_before = self.dated(last).zip(self.since).is_some_and(|(last, since)| last < since);
        !is_before && self.dated(first).zip(self.until).is_none_or(|(first, until)| first <= until)
    }

    pub fn facts(&self, part: Part<'d>) -> impl Iterator<Item = Seen<'d>> {
        self.facts_of(part, part.kinds)
    }

    pub fn facts_of(&self, part: Part<'d>, kinds: Kinds) -> impl Iterator<Item = Seen<'d>> {
        let timeless = Kinds::IS
            | Kinds::JOINED
            | Kinds::DESCRIBES
            | Kinds::SETTING
            | Kinds::WORLD_SIZE
            | Kinds::LAUNCHES
            | Kinds::SUPERVISES
            | Kinds::SERVES;
        let all = part.holding(kinds).map(move |fact| Seen {
            log: part.log,
            fact,
            kind: Kinds::of(&fact.says),
            micros: self.dated(fact.time).map_or(NO_TIME, Into::into),
        });
        all.filter(move |seen| {
            !self.is_narrowed()
                || seen.kind.has(timeless)
                || self.overlaps_selection(seen.time(), seen.time())
        })
    }
}

impl<'d> Part<'d> {
    /// Its lines are a host's, a card's or a switch's, and no job's.
    pub fn is_of_host(&self) -> bool {
        self.is_of_host
    }

    pub fn holds(&self, fact: &Fact) -> bool {
        self.stream.facts.element_offset(fact).is_some()
    }

    /// Its facts of these kinds, whatever their time.
    pub fn holding(&self, kinds: Kinds) -> impl Iterator<Item = &'d Fact> + use<'d> {
        let facts = if self.kinds.has(kinds) { &self.stream.facts[..] } else { &[] };
        facts.iter().filter(move |fact| Kinds::of(&fact.says).has(kinds))
    }

    pub fn joins(&self) -> impl Iterator<Item = &'d Join> + use<'d> {
        self.holding(Kinds::JOINED)
            .filter_map(|fact| if let Says::Joined(join) = &fact.says { Some(&**join) } else { None })
    }
}

impl<'d> Seen<'d> {
    pub fn says(&self) -> &'d Says {
        &self.fact.says
    }

    pub fn time(&self) -> Option<Time> {
        (self.micros != NO_TIME).then(|| self.micros.into())
    }

    pub fn text(&self) -> &'d str {
        self.log.text_of(self.fact)
    }

    pub fn quote(&self) -> Quote {
        Quote {
            file: self.log.path.clone(),
            line: (self.fact.line > 0).then(|| self.log.line_in_file(self.fact.line)),
            text: self.text().into(),
        }
    }

    /// Ordinary lines of its run that follow it in its file, rounded down to a power of two.
    pub fn output_after(&self) -> u64 {
        let holds = |stream: &&Stream| stream.facts.element_offset(self.fact).is_some();
        let outline = match &self.log.outlines[..] {
            [only] => Some(only),
            _ => self.log.streams.iter().find(holds).and_then(|stream| self.log.outline(stream.attempt)),
        };
        outline.map_or(0, |outline| outline.output_after(self.fact.line))
    }

    pub fn is_in(&self, part: Part) -> bool {
        std::ptr::eq(self.log, part.log)
    }

    pub fn fault(&self, catalog: &'d Catalog) -> Option<(&'d Fault, &'d Rule)> {
        let Says::Fault(fault) = self.says() else { return None };
        Some((fault, catalog.get_or_table(&fault.rule).filter(|rule| !catalog.is_muted(rule))?))
    }

    /// Lines from `earlier` to this fact, if they are in one file.
    pub fn lines_after(&self, earlier: &Self) -> Option<i64> {
        (std::ptr::eq(self.log, earlier.log) && self.fact.line > 0)
            .then(|| (self.fact.line as i64).wrapping_sub(earlier.fact.line as i64))
    }

    /// Seconds from `earlier` to this fact, by their writers' own clocks.
    pub fn seconds_after(&self, earlier: &Self) -> Option<f64> {
        Some(self.time()?.since(earlier.time()?))
    }

    /// For two facts of one host: by their place in a file, else by time.
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        self.lines_after(other).map(|lines| lines.cmp(&0)).or_else(|| Some(self.time()?.cmp(&other.time()?)))
    }

    pub fn precedes(&self, other: &Self) -> bool {
        self.order(other) == Some(Ordering::Less)
    }
}

pub fn quote_line(log: &Log, line: &Line) -> Quote {
    let number = (line.number > 0).then(|| log.line_in_file(line.number));
    Quote { file: log.path.clone(), line: number, text: line.text.clone() }
}

/// The first three that differ.
pub fn quotes<'d>(seen: impl IntoIterator<Item = Seen<'d>>) -> Vec<Quote> {
    let mut quotes: Vec<Quote> = Vec::new();
    for quote in seen.into_iter().filter(|seen| !seen.text().is_empty()).take(64).map(|seen| seen.quote()) {
        if quotes.len() < 3
            && quotes.iter().all(|known| {
                (&known.file, known.line) != (&quote.file, quote.line) && known.text != quote.text
            })
        {
            quotes.push(quote);
        }
    }
    quotes
}
