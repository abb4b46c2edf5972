//! The order in which readings are tried, and the form of an answer.

use rootrank_facts::{Confidence, Divergence, Note, Quote, Reason};
use rootrank_rules::Rule;

use crate::{
    complaints, disagreement, events::Incidents, job::Job, links, logs::Seen, operations, own_faults, setup,
    silence, stacks, stops, target::Target, timing,
};

/// More culprits than this are no list that helps.
pub const MAX_ROOTS: usize = 8;

#[derive(Clone)]
pub struct Named {
    pub target: Target,
    pub reason: Reason,
    pub evidence: Vec<Quote>,
}

/// A fault that may be the cause, and the lines that show it.
#[derive(Clone)]
pub struct Candidate<'d> {
    pub rule: &'d Rule,
    pub evidence: Vec<Quote>,
}

pub struct Blame<'d> {
    pub roots: Vec<Named>,
    pub suspects: Vec<Named>,
    pub confidence: Confidence,
    /// Likeliest first.
    pub causes: Vec<Candidate<'d>>,
    pub notes: Vec<Note>,
    pub divergence: Option<Divergence>,
}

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

impl<'d> Blame<'d> {
    /// A cause, and so far nobody to blame for it.
    pub fn new(rule: &'d Rule, evidence: Vec<Quote>) -> Self {
        Self {
            roots: Vec::new(),
            suspects: Vec::new(),
            confidence: Confidence::Medium,
            causes: vec![Candidate { rule, evidence }],
            notes: Vec::new(),
            divergence: None,
        }
    }

    /// Names these processes, or their host if they are all of it. Too many are only suspects.
    pub fn on(
        mut self,
        job: &Job,
        processes: &[usize],
        reason: Reason,
        evidence: impl Fn(usize) -> Vec<Quote>,
    ) -> Self {
        let named = |&process: &usize| Named {
            target: Target::Process(process),
            reason,
            evidence: evidence(process),
        };
        match job.whole_host(processes) {
            Some(host) => self.roots.push(Named { target: Target::Host(host), ..named(&processes[0]) }),
            None if processes.len() <= MAX_ROOTS => self.roots.extend(processes.iter().map(named)),
            None => self.suspects.extend(processes.iter().take(MAX_ROOTS).map(named)),
        }
        self
    }

    /// High only for a single root, and only if `is_certain`.
    pub fn certain_if(mut self, is_certain: bool) -> Self {
        self.confidence =
            if is_certain && self.roots.len() <= 1 { Confidence::High } else { Confidence::Medium };
        self
    }

    pub fn only_suspected(mut self) -> Self {
        self.suspects.splice(..0, std::mem::take(&mut self.roots));
        self.confidence = Confidence::Low;
        self
    }
}

/// A fault of a rank's own outranks every pointer; what ranks say about each other outranks silence.
/// `None` if nothing went wrong.
pub fn find<'d>(job: &Job<'_, 'd>, incidents: &Incidents<'d>) -> Option<Blame<'d>> {
    let mut unplaced = None;
    let readings: [&dyn Fn() -> Option<Blame<'d>>; 15] = [
        &|| own_faults::find(job, incidents),
        &|| stacks::odd_sample(job),
        &|| stops::stopped_from_outside(job),
        &|| stacks::odd_crash(job),
        &|| setup::warning_come_true(job),
        &|| disagreement::stated(job),
        &|| operations::first_difference(job),
        &|| disagreement::in_waits(job, true),
        &|| links::failed_transfers(job, incidents),
        &|| timing::behind(job),
        &|| silence::ends_of_waits(job),
        &|| disagreement::in_settings(job).or_else(|| timing::short_limit(job)).or_else(|| timing::late(job)),
        &|| {
            disagreement::in_waits(job, false)
                .or_else(|| links::never_connected(job))
                .or_else(|| timing::waits_for_itself(job))
        },
        &|| incidents.as_blame(job).or_else(|| timing::lowest_count(job)),
        &|| operations::several_streams(job).or_else(|| complaints::last_errors(job)),
    ];
    for (position, reading) in readings.iter().enumerate() {
        match reading() {
            // The first five explain the job even when they name nobody.
            Some(blame) if position < 5 || !blame.roots.is_empty() => return Some(blame),
            Some(blame) => unplaced = unplaced.or(Some(blame)),
            None => {}
        }
    }
    unplaced.or_else(|| complaints::only_complaints(job))
}
