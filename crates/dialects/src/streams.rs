//! Sorts what one file says by the process that it is about, in bounded memory.

use std::collections::VecDeque;

use rootrank_facts::{Fact, Fault, Identity, Line, Says, Stream, Template, Time};
use rustc_hash::FxHashMap;

use crate::{cann, clock, idioms, metrics::pace, prefix::key, stacks};

const MAX_FACTS: usize = 4096;
/// A file with more writers than this has numbers that only look like labels.
const MAX_STREAMS: usize = 1 << 20;
const MAX_TEMPLATES: usize = 512;
const EXAMPLES: usize = 12;
const TAIL: usize = 3;
const LINE_BYTES: usize = 300;
/// How many separate outbreaks of one fault are kept: the first, and the latest.
const OUTBREAKS: usize = 32;
/// Seconds of quiet after which a fault is a new outbreak.
const QUIET: f64 = 120.0;

#[derive(Clone, Default)]
pub struct Streams {
    pub open: Vec<Open>,
    by_key: FxHashMap<u64, usize>,
    closed: Vec<Stream>,
    pub attempt: u32,
    /// The latest line that showed progress, whoever wrote it.
    pub progress_line: u64,
    /// The streams that keep lines whose bytes are still only in the chunk.
    unsaved: Vec<usize>,
}

/// A stream that is still being written.
#[derive(Clone, Default)]
pub struct Open {
    pub stream: Stream,
    label: Identity,
    tail: [RawLine; TAIL],
    next_tail: usize,
    is_unsaved: bool,
    progress: RawLine,
    pub pace: pace::Sampler,
    examples: VecDeque<usize>,
    /// For each fault its outbreaks, as positions in `facts`, and the line of its last repeat.
    faults: FxHashMap<u64, (Vec<usize>, u64)>,
    /// The next lines of this stream belong to another, for as long as the test holds.
    pub redirect: Option<Redirect>,
    pub tracebacks: u32,
    pub stack: stacks::Partial,
    pub operations: cann::operations::Logs,
}

pub type Redirect = (usize, fn(&[u8]) -> bool);

/// Most lines are overwritten unread, so they are copied late, as bytes, to a reused buffer.
#[derive(Clone, Default)]
struct RawLine {
    number: u64,
    /// Its position among the chunk's lines, until it is copied.
    unsaved: Option<usize>,
    bytes: Vec<u8>,
}

impl RawLine {
    fn save<'a>(&mut self, bytes_of: impl Fn(usize) -> &'a [u8]) {
        if let Some(bytes) = self.unsaved.take().map(bytes_of) {
            self.bytes.clear();
            self.bytes.extend_from_slice(&bytes[..bytes.len().min(LINE_BYTES)]);
        }
    }

    fn take(&mut self) -> Option<Line> {
        let number = std::mem::take(&mut self.number);
        (number > 0).then(|| line(number, &self.bytes))
    }
}

fn line(number: u64, bytes: &[u8]) -> Line {
    Line {
        number,
        text: String::from_utf8_lossy(bytes[..bytes.len().min(LINE_BYTES)].trim_ascii()).into_owned(),
    }
}

impl Open {
    pub fn saw(&mut self, time: Option<Time>) {
        let Some(time) = time else { return };
        let Stream { first, last, .. } = &mut self.stream;
        // Stamps with and without a year are compared in the year of those that have one.
        let (time, earliest, latest) = match (*first, *last) {
            (Some(first), Some(last)) => (time.near(last), first.near(time), last.near(time)),
            _ => (time, time, time),
        };
        (*first, *last) = (Some(earliest.min(time)), Some(latest.max(time)));
    }

    /// Adds a fact, unless it repeats a recent one.
    pub fn push(&mut self, fact: Fact) {
        let facts = &mut self.stream.facts;
        if facts.len() < MAX_FACTS && facts.iter().rev().take(48).all(|earlier| earlier.says != fact.says) {
            facts.push(fact);
        }
    }

    /// Adds a fault or its clearing. `quote` is called only if this is more than a repeat.
    pub fn push_fault(
        &mut self,
        fault: Fault,
        cleared: bool,
        at: (u64, Option<Time>),
        progress_line: u64,
        quote: impl FnOnce() -> String,
    ) {
        let ((number, time), facts) = (at, &mut self.stream.facts);
        let key = key((&fault.rule, &fault.code));
        if facts.len() >= 4 * MAX_FACTS && !self.faults.contains_key(&key) {
            return;
        }
        let (outbreaks, last_line) = self.faults.entry(key).or_default();
        let worked_since = std::mem::replace(last_line, number) < progress_line;
        if let Some(Fact { says: Says::Fault(last) | Says::Cleared(last), time: began, .. }) =
            outbreaks.last().map(|&at| &facts[at])
        {
            let is_near =
                time.zip(last.until.or(*began)).is_none_or(|(now, then)| now.since(then).abs() < QUIET);
            match &mut facts[outbreaks[outbreaks.len() - 1]].says {
                Says::Fault(last) if !cleared && is_near && !worked_since => {
                    (last.repeats, last.until) = (last.repeats + 1, time);
                    return;
                }
                Says::Cleared(_) if cleared => return,
                _ => {}
            }
        }
        let says = if cleared { Says::Cleared(fault.into()) } else { Says::Fault(fault.into()) };
        let fact = Fact { line: number, time, text: quote(), says };
        if outbreaks.len() < OUTBREAKS {
            outbreaks.push(facts.len());
            facts.push(fact);
        } else {
            outbreaks[1..].rotate_left(1);
            if let Says::Fault(dropped) = std::mem::replace(&mut facts[outbreaks[OUTBREAKS - 1]], fact).says
                && let Says::Fault(first) = &mut facts[outbreaks[0]].says
            {
                first.repeats += dropped.repeats + 1;
            }
        }
    }

    pub fn keep_shape(&mut self, shape: u32, example: Option<(u64, &[u8])>) {
        let templates = &mut self.stream.templates;
        if example.is_some() && self.examples.len() == EXAMPLES {
            let oldest = self.examples.pop_front().unwrap_or_default();
            templates[oldest].example = None;
            if oldest >= MAX_TEMPLATES {
                templates[oldest] =
                    Template { shape, example: example.map(|(number, bytes)| line(number, bytes)) };
                return self.examples.push_back(oldest);
            }
        }
        if example.is_some() || templates.len() < MAX_TEMPLATES {
            self.examples.extend(example.map(|_| templates.len()));
            templates.push(Template { shape, example: example.map(|(number, bytes)| line(number, bytes)) });
        }
    }

    fn settle_progress(&mut self) {
        if let Some(Line { number, text }) = self.progress.take() {
            let (time, says) = (clock::find(text.as_bytes()), idioms::progress(&text));
            self.saw(time);
            self.stream.facts.push(Fact { line: number, time, text, says });
        }
    }

    fn close(mut self, attempt: u32) -> Stream {
        self.settle_progress();
        self.stream.pace = std::mem::take(&mut self.pace).finish();
        self.stream.facts.extend(self.stack.finish());
        self.stream.facts.extend(self.operations.finish());
        self.stream.tail = self.tail.iter_mut().filter_map(RawLine::take).collect();
        self.stream.tail.sort_by_key(|line| line.number);
        self.saw(self.stream.tail.iter().rev().find_map(|line| clock::find(line.text.as_bytes())));
        self.stream.facts.sort_by_key(|fact| fact.line);
        self.stream.facts.shrink_to_fit();
        self.stream.tail.shrink_to_fit();
        self.stream.templates.shrink_to_fit();
        Stream { attempt, ..self.stream }
    }
}

impl Streams {
    /// `position` is the line's among those of its chunk. [`Self::save_lines`] must follow before anything else.
    #[inline]
    pub fn keep_last(&mut self, stream: usize, number: u64, position: usize) {
        let open = self.mark_unsaved(stream);
        let line = &mut open.tail[open.next_tail];
        (line.number, line.unsaved) = (number, Some(position));
        open.next_tail = if open.next_tail + 1 < TAIL { open.next_tail + 1 } else { 0 };
    }

    /// The same for a line that shows progress.
    #[inline]
    pub fn keep_progress(&mut self, stream: usize, number: u64, position: usize) {
        self.progress_line = number;
        let line = &mut self.mark_unsaved(stream).progress;
        (line.number, line.unsaved) = (number, Some(position));
    }

    #[inline]
    fn mark_unsaved(&mut self, stream: usize) -> &mut Open {
        let open = &mut self.open[stream];
        if !open.is_unsaved {
            open.is_unsaved = true;
            self.unsaved.push(stream);
        }
        open
    }

    #[inline]
    pub fn save_lines<'a>(&mut self, bytes_of: impl Fn(usize) -> &'a [u8]) {
        while let Some(stream) = self.unsaved.pop() {
            let open = &mut self.open[stream];
            open.is_unsaved = false;
            open.tail.iter_mut().chain([&mut open.progress]).for_each(|line| line.save(&bytes_of));
        }
    }

    /// The stream with this key, opened for `who` if it is new.
    pub fn get(&mut self, key: u64, who: impl FnOnce() -> Identity) -> usize {
        if let Some(&index) = self.by_key.get(&key) {
            return index;
        }
        if self.open.len() == MAX_STREAMS {
            self.open[MAX_STREAMS - 1].stream.who = Identity::default();
            return MAX_STREAMS - 1;
        }
        let label = who();
        self.open.push(Open {
            stream: Stream { who: label.clone(), ..Stream::default() },
            label,
            ..Open::default()
        });
        self.by_key.insert(key, self.open.len() - 1);
        self.open.len() - 1
    }

    /// The stream of a process, card or host that a line speaks of.
    pub fn about(&mut self, who: Identity) -> usize {
        let Identity {
            host, address, container, pid, rank, likely_rank, local_rank, task, device, bus, ..
        } = &who;
        let key = key((host, address, container, [pid, rank, likely_rank, local_rank, task, device], bus));
        self.get(key, || who)
    }

    /// Everything so far belongs to an attempt that is over.
    pub fn begin_attempt(&mut self) {
        self.by_key.clear();
        self.closed.extend(self.open.drain(..).map(|open| open.close(self.attempt)));
        self.attempt = self.attempt.saturating_add(1);
    }

    /// The same for an attempt that, it turns out, ended at an earlier line.
    pub fn end_attempt_at(&mut self, last_line: u64) {
        for open in &mut self.open {
            open.settle_progress();
            open.pace = pace::Sampler::default();
            let (before, after) = std::mem::take(&mut open.stream.facts)
                .into_iter()
                .partition::<Vec<_>, _>(|fact| fact.line <= last_line);
            let who = std::mem::replace(&mut open.stream.who, open.label.clone());
            let Stream { speaks, first, .. } = open.stream;
            let last = before.iter().rev().find_map(|fact| fact.time).or(first);
            self.closed.push(Stream {
                who,
                attempt: self.attempt,
                speaks,
                first,
                last,
                facts: before,
                ..Stream::default()
            });
            (open.stream.first, open.stream.last) = (None, None);
            after.iter().for_each(|fact| open.saw(fact.time));
            open.stream.speaks &= !after.is_empty();
            if after.is_empty() {
                open.stream.who = Identity::default();
            }
            open.stream.facts = after;
            open.faults.clear();
        }
        self.attempt = self.attempt.saturating_add(1);
    }

    /// Moves the faults of the last few lines to the process that they turn out to be from.
    pub fn reassign(&mut self, from: usize, to: usize, since_line: u64) {
        let facts = &mut self.open[from].stream.facts;
        let kept = facts.iter().rposition(|fact| fact.line < since_line).map_or(0, |at| at + 1);
        if from != to && kept < facts.len() {
            let moved = facts.split_off(kept);
            self.open[from].faults.retain(|_, (outbreaks, _)| {
                outbreaks.retain(|&at| at < kept);
                !outbreaks.is_empty()
            });
            moved.into_iter().for_each(|fact| self.open[to].push(fact));
        }
    }

    pub fn finish(mut self) -> Vec<Stream> {
        self.begin_attempt();
        self.closed.shrink_to_fit();
        self.closed
    }
}
