//! A stream that is still being written.

use std::collections::VecDeque;

use rootrank_facts::{Arrange, Fact, Fault, Identity, Line, Says, Severity, Stream, Template, Time};
use rustc_hash::FxHashMap;

use super::{
    counters::Counters,
    errors::Errors,
    kept_line::{KeptLine, line},
    pace, stack,
};
use crate::{
    line::operation,
    text::{clock, key},
};

const MAX_FACTS: usize = 4096;
const MAX_TEMPLATES: usize = 512;
const EXAMPLES: usize = 12;
const TAIL: usize = 3;
/// How many separate outbreaks of one fault are kept: the first, and the latest.
const OUTBREAKS: usize = 32;
/// Seconds of quiet after which a fault is a new outbreak.
const QUIET: f64 = 120.0;

#[derive(Clone, Default)]
pub struct Open {
    pub stream: Stream,
    pub(super) label: Identity,
    pub(super) tail: [KeptLine; TAIL],
    next_tail: usize,
    pub(super) is_unsaved: bool,
    pub(super) counters: Counters,
    pub errors: Errors,
    pub pace: pace::Sampler,
    examples: VecDeque<usize>,
    /// For each fault its outbreaks, as positions in `facts`, and the line of its last repeat.
    pub(super) faults: FxHashMap<u64, (Vec<usize>, u64)>,
    /// The next lines of this stream belong to another, for as long as the test holds.
    pub redirect: Option<Redirect>,
    pub stack: stack::Partial,
    pub operations: operation::Logs,
    /// How often the fault of this stream came from the pids that had the stream before.
    pub inherited: u64,
}

pub type Redirect = (usize, fn(&[u8]) -> bool);

impl Open {
    pub(super) fn new(label: Identity) -> Self {
        Self { stream: Stream { who: label.clone(), ..Stream::default() }, label, ..Self::default() }
    }

    /// Gives the stream of one fault to a later pid. Only the count of the earlier one's stays.
    pub fn hand_over(&mut self, who: Identity) {
        let count = |fact: &Fact| if let Says::Fault(fault) = &fact.says { fault.repeats + 1 } else { 0 };
        if self.stream.who.pid != who.pid {
            *self = Self { inherited: self.stream.facts.iter().map(count).sum(), ..Self::new(who) };
        }
    }

    #[inline]
    pub(super) fn keep_last(&mut self, number: u64, position: usize) {
        self.tail[self.next_tail].set(number, position);
        self.next_tail = if self.next_tail + 1 < TAIL { self.next_tail + 1 } else { 0 };
    }

    /// Its last ordinary lines, oldest first.
    pub fn last_lines(&self) -> Vec<Line> {
        let (later, earlier) = self.tail.split_at(self.next_tail);
        earlier.iter().chain(later).filter_map(KeptLine::get).collect()
    }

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

    /// Takes out the first fact that says such a thing, and keeps the positions of the faults right.
    pub fn remove(&mut self, is_it: impl Fn(&Says) -> bool) {
        let Some(removed) = self.stream.facts.iter().position(|fact| is_it(&fact.says)) else { return };
        self.stream.facts.remove(removed);
        self.faults
            .values_mut()
            .flat_map(|(outbreaks, _)| outbreaks)
            .for_each(|at| *at -= usize::from(*at > removed));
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
                Says::Fault(last) if !cleared && is_near && !worked_since && !is_graver(&fault, last) => {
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
        let template =
            || Template { shape, example: example.map(|(number, bytes)| line(number, bytes).into()) };
        if example.is_some() && self.examples.len() == EXAMPLES {
            let oldest = self.examples.pop_front().unwrap_or_default();
            templates[oldest].example = None;
            if oldest >= MAX_TEMPLATES {
                templates[oldest] = template();
                return self.examples.push_back(oldest);
            }
        }
        if example.is_some() || templates.len() < MAX_TEMPLATES {
            self.examples.extend(example.map(|_| templates.len()));
            templates.push(template());
        }
    }

    /// Turns the counters and the errors into facts.
    pub(super) fn settle(&mut self) {
        for fact in std::mem::take(&mut self.counters).finish().chain(self.errors.finish()) {
            self.saw(fact.time);
            self.stream.facts.push(fact);
        }
    }

    pub(super) fn close(&mut self, attempt: u32) -> Stream {
        self.settle();
        self.stream.pace = std::mem::take(&mut self.pace).finish();
        self.stream.facts.extend(self.stack.finish());
        self.stream.facts.extend(self.operations.finish());
        self.stream.tail = self.last_lines();
        self.saw(self.stream.tail.iter().rev().find_map(|line| clock::find(line.text.as_bytes())));
        self.stream.facts.arrange_by_key(|fact| fact.line);
        fit(&mut self.stream.facts);
        fit(&mut self.stream.tail);
        fit(&mut self.stream.templates);
        Stream { attempt, ..std::mem::take(&mut self.stream) }
    }
}

/// `shrink_to_fit` frees nothing while more than half of the room is in use.
pub(super) fn fit<T>(items: &mut Vec<T>) {
    if items.len() < items.capacity() {
        let mut exact = Vec::with_capacity(items.len());
        exact.append(items);
        *items = exact;
    }
}

/// A fault that was ignored or only mentioned before may now be reported in earnest.
fn is_graver(fault: &Fault, than: &Fault) -> bool {
    let level = |fault: &Fault| fault.severity.unwrap_or_default().level().min(Severity::Error.level());
    level(fault) > level(than)
}
