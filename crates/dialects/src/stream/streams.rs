//! The streams of one file: one for each writer, and for each process that a line speaks of.

use rootrank_facts::{Beginning, Identity, Outline, Stream, Unit};
use rustc_hash::FxHashMap;

use super::{
    errors::Work,
    open::{self, Open},
    pace, stack,
};
use crate::{line::progress::Count, text::key};

/// A file with more writers than this has numbers that only look like labels.
const MAX_STREAMS: usize = 1 << 20;
/// How many of the last ordinary lines have their numbers kept.
const RECENT: usize = 256;

#[derive(Clone)]
pub struct Streams {
    #[expect(clippy::vec_box, reason = "each is about a kilobyte, which a growing list would copy")]
    pub open: Vec<Box<Open>>,
    by_key: FxHashMap<u64, usize>,
    closed: Vec<Stream>,
    pub attempt: u32,
    /// Of this attempt, whoever wrote it.
    pub work: Work,
    pub last_step: Option<u64>,
    last_writer: usize,
    recent: Vec<u64>,
    outline: Outline,
    outlines: Vec<Outline>,
    /// The streams that keep lines whose bytes are still only in the chunk.
    unsaved: Vec<usize>,
}

impl Streams {
    pub fn new(attempt: u32) -> Self {
        let (open, by_key, closed, work, last_step, last_writer, outline, outlines, unsaved) =
            Default::default();
        Self {
            open,
            by_key,
            closed,
            attempt,
            work,
            last_step,
            last_writer,
            recent: Vec::new(),
            outline,
            outlines,
            unsaved,
        }
    }

    /// A line of ordinary output. `position` is its among the lines of its chunk; [`Self::save_lines`] must follow
    /// before anything reads the kept lines.
    #[inline(always)]
    pub fn keep_output(&mut self, stream: usize, number: u64, position: usize) {
        match self.recent.get_mut(self.work.lines as usize % RECENT) {
            Some(oldest) => *oldest = number,
            None => self.recent.push(number),
        }
        (self.work.lines, self.last_writer) = (self.work.lines + 1, stream);
        self.mark_unsaved(stream).keep_last(number, position);
    }

    /// The same for a line that shows progress.
    #[inline]
    pub fn keep_progress(&mut self, stream: usize, kind: u32, count: Option<Count>, at: (u64, usize)) {
        self.work.progress_line = at.0;
        if let Some(Count { step, unit: Unit::Step, .. }) = count {
            self.last_step = Some(step);
        }
        self.mark_unsaved(stream).counters.add(kind, count, at);
    }

    /// Whether this count is far below what the same counter has shown.
    pub fn is_afresh(&self, stream: usize, kind: u32, count: Count) -> bool {
        self.open[stream].counters.is_afresh(kind, count)
    }

    /// Keeps what was printed just before the run's first death.
    pub fn note_last_words(&mut self) {
        if self.outline.last_words.is_empty()
            && let Some(open) = self.open.get(self.last_writer)
        {
            self.outline.last_words = open.last_lines();
        }
    }

    #[inline(always)]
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
            open.tail.iter_mut().chain(open.counters.lines()).for_each(|line| line.save(&bytes_of));
        }
    }

    /// The stream with this key, if its writer has been heard.
    pub fn speaking(&self, key: u64) -> Option<usize> {
        self.by_key.get(&key).copied().filter(|&index| self.open[index].stream.speaks)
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
        self.open.push(Open::new(who()).into());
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
    pub fn begin_attempt(&mut self, beginning: Beginning) {
        self.by_key.clear();
        self.closed.reserve_exact(if self.closed.is_empty() { self.open.len() } else { 0 });
        self.closed.extend(self.open.drain(..).map(|mut open| open.close(self.attempt)));
        self.close_outline(beginning, u64::MAX);
        (self.work, self.last_step) = (Work::default(), None);
    }

    fn close_outline(&mut self, next: Beginning, last_line: u64) {
        let back =
            (0..).map(|power| 1 << power).take_while(|&back| back <= self.work.lines.min(RECENT as u64));
        let mut output: Vec<_> =
            back.map(|back| self.recent[(self.work.lines - back) as usize % RECENT]).collect();
        output.retain(|&line| line <= last_line);
        let outline = std::mem::replace(&mut self.outline, Outline { beginning: next, ..Outline::default() });
        self.outlines.push(Outline { attempt: self.attempt, output, ..outline });
        self.attempt = self.attempt.saturating_add(1);
    }

    /// The same for an attempt that, it turns out, ended at an earlier line.
    pub fn end_attempt_at(&mut self, last_line: u64) {
        for open in &mut self.open {
            open.settle();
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
            open.tail
                .iter_mut()
                .filter(|line| line.number <= last_line)
                .for_each(|line| *line = Default::default());
            open.faults.clear();
        }
        self.close_outline(Beginning::Retry, last_line);
    }

    pub fn reassign_errors(&mut self, from: usize, to: usize, since_line: u64) {
        let errors = self.open[from].errors.take_since(since_line);
        self.open[to].errors.extend(errors);
    }

    /// Moves the faults of the last few lines to the process that they turn out to be from.
    pub fn reassign(&mut self, from: usize, to: usize, since_line: u64) {
        self.reassign_errors(from, to, since_line);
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

    pub fn finish(mut self) -> (Vec<Stream>, Vec<Outline>) {
        self.begin_attempt(Beginning::File);
        open::fit(&mut self.closed);
        stack::share(&mut self.closed);
        (self.closed, self.outlines)
    }
}
