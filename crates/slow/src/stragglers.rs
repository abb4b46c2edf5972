//! Which rank the others wait for, or else which imbalance: from the work of each rank in each step.

use std::{collections::BTreeMap, ops::Range};

use rootrank_facts::{
    Arrange, Confidence, Loss, Measured, Party, Period, SlowKind, Slowdown, StepWork, Work,
};

use crate::{Subject, stats};

/// A rank or a stage is late when it works this many times as long as its peers...
const LATE: f32 = 1.2;
/// ...and the difference is this share of the step.
const MATTERS: f32 = 0.05;
/// Fewer steps cannot tell a slow rank from one that had more to do just then.
const MIN_STEPS: usize = 3;
/// The accepted odds that some rank of a job is late so many steps in a row by chance.
const CHANCE: f64 = 0.001;
/// A rank that costs a smaller share of the traced time is not worth a report.
const MIN_LOSS: f64 = 0.01;

struct Rank<'a> {
    subject: &'a Subject<'a>,
    /// Its rank or, failing that, its place among the files.
    number: u32,
    stage: Option<u32>,
    /// Seconds in each of the trace's steps.
    working: Vec<f32>,
}

/// The steps that all ranks have.
struct Trace<'a> {
    steps: Vec<u64>,
    ranks: Vec<Rank<'a>>,
    /// How long each step took, at least.
    lengths: Vec<f32>,
    /// For each stage and step, the work of its middle rank.
    usual: BTreeMap<Option<u32>, Vec<f32>>,
    /// The ranks form a pipeline whose stages are not given.
    hidden_stages: bool,
    /// Only communication was traced, so work is known only relative to the rank that waited longest.
    inferred: bool,
}

pub fn find(subjects: &[Subject]) -> Vec<Slowdown> {
    let Some(trace) = Trace::new(subjects) else { return Vec::new() };
    let late = trace.persistently_late();
    let slow: Vec<_> = late.iter().map(|(rank, _)| *rank).collect();
    let mut found = Vec::new();
    if trace.hidden_stages && trace.could_be_a_stage(&slow) {
        let whole = trace.straggler(slow[0], &late[0].1);
        let who = slow.iter().map(|rank| rank.subject.who.clone()).collect();
        found.push(Slowdown { kind: SlowKind::RanksOrStage, who, confidence: Confidence::Low, ..whole });
    } else {
        found.extend(late.iter().map(|(rank, runs)| trace.straggler(rank, runs)));
    }
    if !trace.inferred {
        found.extend(trace.heavy_stage());
        found.extend(trace.moving_imbalance(&slow));
    }
    found
}

impl<'a> Trace<'a> {
    fn new(subjects: &'a [Subject]) -> Option<Self> {
        // A profiler writes a file for each rank and cycle. A file that names no rank stands for one.
        let mut by_rank: BTreeMap<_, (&Subject, &Work, BTreeMap<u64, StepWork>)> = BTreeMap::new();
        for subject in subjects {
            let Measured::Work(work) = subject.data else { continue };
            let Party { rank, host, device, pid, .. } = &subject.who;
            let key =
                rank.ok_or((host, device, pid, (device.is_none() && pid.is_none()).then_some(subject.file)));
            let (.., steps) = by_rank.entry(key).or_insert((subject, work, BTreeMap::new()));
            steps.extend(work.steps.iter().map(|step| (step.step, *step)));
        }
        // A rank whose trace was cut short must not take the others' steps with it.
        let count = stats::median(by_rank.values().map(|(.., steps)| steps.len() as f32))?;
        by_rank.retain(|_, (.., steps)| steps.len() as f32 >= count / 2.0);
        let all = || by_rank.values().map(|(.., steps)| steps);
        let is_shared = |step: &u64| all().all(|steps| steps.contains_key(step));
        let steps: Vec<_> = all().next()?.keys().copied().filter(is_shared).collect();
        if steps.is_empty() || by_rank.len() < 2 {
            return None;
        }
        let longest = |time: fn(&StepWork) -> f32| -> Vec<f32> {
            steps.iter().map(|step| all().map(|steps| time(&steps[step])).fold(0.0, f32::max)).collect()
        };
        let (most_work, most_waiting) = (longest(|step| step.working), longest(|step| step.waiting));
        let inferred = most_work.iter().all(|&seconds| seconds == 0.0);
        // Waits may overlap work and each other, so the rank with the shortest sum is nearest the truth.
        let length = |(at, step)| {
            let sums = all().map(|steps| steps[step].working + steps[step].waiting);
            if inferred { most_waiting[at] } else { sums.fold(f32::MAX, f32::min).max(most_work[at]) }
        };
        let lengths = steps.iter().enumerate().map(length).collect();
        let mut ranks: Vec<Rank> = Vec::new();
        for (subject, work, done) in by_rank.values() {
            let working = |(step, most): (&u64, &f32)| {
                if inferred { most - done[step].waiting } else { done[step].working }
            };
            let working = steps.iter().zip(&most_waiting).map(working).collect();
            let number =
                subject.who.rank.unwrap_or(ranks.last().map_or(0, |rank| rank.number.saturating_add(1)));
            ranks.push(Rank { subject, number, stage: work.stage, working });
        }
        let mut stages: BTreeMap<_, Vec<&Rank>> = BTreeMap::new();
        ranks.iter().for_each(|rank| stages.entry(rank.stage).or_default().push(rank));
        let middle = |ranks: &[&Rank], at: usize| stats::median(ranks.iter().map(|rank| rank.working[at]));
        let usual = stages
            .iter()
            .map(|(&stage, ranks)| (stage, (0..steps.len()).filter_map(|at| middle(ranks, at)).collect()))
            .collect();
        let hidden_stages = stages.len() == 1 && by_rank.values().any(|(_, work, _)| work.pipelined);
        Some(Self { steps, ranks, lengths, usual, hidden_stages, inferred })
    }

    fn usual(&self, rank: &Rank, at: usize) -> f32 {
        self.usual[&rank.stage][at]
    }

    fn exceeds(&self, working: f32, usual: f32, at: usize) -> bool {
        // Transfers differ by themselves, so a difference in waits alone must be large.
        let matters = if self.inferred { 0.5 } else { MATTERS };
        working > usual * LATE && working - usual > matters * self.lengths[at]
    }

    fn is_late(&self, rank: &Rank, at: usize) -> bool {
        self.exceeds(rank.working[at], self.usual(rank, at), at)
    }

    fn all_steps(&self) -> Vec<Range<usize>> {
        stats::runs(self.steps.len(), |_| true)
    }

    /// The ranks that are late more steadily than chance explains, and the steps in which they are.
    fn persistently_late(&self) -> Vec<(&Rank<'a>, Vec<Range<usize>>)> {
        let count = self.steps.len();
        let late_share =
            |rank: &Rank| (0..count).filter(|&at| self.is_late(rank, at)).count() as f32 / count as f32;
        let odds =
            f64::from(stats::median(self.ranks.iter().map(late_share)).unwrap_or(0.0)).clamp(0.02, 0.9);
        let by_chance = (CHANCE / (self.ranks.len() * count) as f64).ln() / odds.ln();
        let least = (by_chance.ceil() as usize).max(MIN_STEPS).min(count);
        let late = self.ranks.iter().filter_map(|rank| {
            let mut runs = stats::runs(count, |at| self.is_late(rank, at));
            runs.retain(|run| run.len() >= least);
            if count >= 8 && late_share(rank) >= 0.75 {
                runs = self.all_steps();
            }
            let lost =
                self.loss(runs.iter().cloned().flatten().map(|at| rank.working[at] - self.usual(rank, at)));
            (lost.share >= MIN_LOSS).then_some((rank, runs))
        });
        let mut late: Vec<_> = late.collect();
        // In so few steps, many late ranks are more likely uneven work than many bad nodes: guess only the latest.
        if count < MIN_STEPS && late.len() > self.ranks.len().div_ceil(4) && !self.hidden_stages {
            let excess = |rank: &Rank| rank.working[0] - self.usual(rank, 0);
            late.arrange_by(|a, b| excess(b.0).total_cmp(&excess(a.0)));
            late.truncate(1);
        }
        late
    }

    /// Stages are equal blocks of consecutive ranks, and the first and the last have work that others lack.
    fn could_be_a_stage(&self, slow: &[&Rank]) -> bool {
        let (Some(first), Some(last)) = (slow.first(), slow.last()) else { return false };
        let (size, world) = (slow.len() as u32, self.ranks[self.ranks.len() - 1].number + 1);
        let is_block = last.number - first.number + 1 == size && first.number % size == 0;
        size > 1 && (is_block || size * 4 >= world) || first.number == 0 || last.number + 1 == world
    }

    fn loss(&self, excess: impl Iterator<Item = f32>) -> Loss {
        let seconds = excess.map(f64::from).sum::<f64>().max(0.0);
        Loss {
            seconds,
            share: seconds / self.lengths.iter().map(|&length| f64::from(length)).sum::<f64>().max(1e-9),
        }
    }

    /// A finding about no one in particular. `sample` gives a step's measured and due seconds, and their rank.
    fn slowdown<'r>(
        &self,
        kind: SlowKind,
        runs: &[Range<usize>],
        sample: impl Fn(usize) -> (f32, f32, &'r Rank<'r>),
    ) -> Slowdown {
        let samples: Vec<_> = (0..self.steps.len()).map(sample).collect();
        let within = || runs.iter().cloned().flatten();
        let period = |run: &Range<usize>| Period {
            times: None,
            steps: Some((self.steps[run.start], self.steps[run.end - 1])),
        };
        let quote = |at: usize| {
            let (step, rank) = (self.steps[at], samples[at].2);
            let working = rank.working[at];
            let who = rank.subject.who.rank.map_or(String::new(), |rank| format!("rank={rank} "));
            rank.subject.quote(match self.inferred {
                true => {
                    format!("{who}step={step} wait_below_max={working:.4}s")
                }
                false => format!("{who}step={step} compute={working:.4}s"),
            })
        };
        Slowdown {
            kind,
            who: Vec::new(),
            part: None,
            confidence: Confidence::Medium,
            periods: runs.iter().map(period).collect(),
            measured: stats::mean(within().map(|at| samples[at].0)),
            expected: stats::mean(within().map(|at| samples[at].1)),
            lost: Some(self.loss(within().map(|at| samples[at].0 - samples[at].1))),
            evidence: within().take(2).map(quote).collect(),
            chart: stats::chart(
                self.steps.iter().zip(&samples).map(|(&step, sample)| (step as f64, sample.0)),
            ),
        }
    }

    fn straggler(&self, rank: &Rank, runs: &[Range<usize>]) -> Slowdown {
        let confidence = match runs.iter().map(Range::len).sum() {
            ..MIN_STEPS => Confidence::Low,
            8.. if !self.hidden_stages && !self.inferred => Confidence::High,
            _ => Confidence::Medium,
        };
        let slowdown =
            self.slowdown(SlowKind::Straggler, runs, |at| (rank.working[at], self.usual(rank, at), rank));
        Slowdown { who: vec![rank.subject.who.clone()], confidence, ..slowdown }
    }

    fn heavy_stage(&self) -> Option<Slowdown> {
        let load = |usual: &Vec<f32>| stats::mean(usual.iter().copied()) as f32;
        let (&stage, heaviest) = self.usual.iter().max_by(|a, b| load(a.1).total_cmp(&load(b.1)))?;
        let others = self.usual.iter().filter(|(other, _)| **other != stage);
        if load(heaviest) <= LATE * stats::median(others.map(|(_, usual)| load(usual)))? {
            return None;
        }
        let members: Vec<_> = self.ranks.iter().filter(|rank| rank.stage == stage).collect();
        let even = |at: usize| stats::mean(self.usual.values().map(|usual| usual[at])) as f32;
        let slowdown =
            self.slowdown(SlowKind::HeavyStage, &self.all_steps(), |at| (heaviest[at], even(at), members[0]));
        Some(Slowdown {
            who: members.iter().map(|rank| rank.subject.who.clone()).collect(),
            part: stage.map(|stage| stage.to_string()),
            confidence: if members.len() > 1 { Confidence::Medium } else { Confidence::Low },
            ..slowdown
        })
    }

    /// In most steps some rank is late, though none is so steadily.
    fn moving_imbalance(&self, stragglers: &[&Rank]) -> Option<Slowdown> {
        let is_straggler =
            |rank: &Rank| stragglers.binary_search_by_key(&rank.number, |rank| rank.number).is_ok();
        let others: Vec<_> = self.ranks.iter().filter(|rank| !is_straggler(rank)).collect();
        let latest = |at: usize| {
            let excess = |rank: &Rank| rank.working[at] - self.usual(rank, at);
            others.iter().copied().max_by(|a, b| excess(a).total_cmp(&excess(b)))
        };
        let latest: Vec<_> = (0..self.steps.len()).map(latest).collect::<Option<_>>()?;
        let late_steps = (0..latest.len()).filter(|&at| self.is_late(latest[at], at)).count();
        let sample = |at: usize| (latest[at].working[at], self.usual(latest[at], at), latest[at]);
        (latest.len() >= MIN_STEPS && 2 * late_steps > latest.len())
            .then(|| self.slowdown(SlowKind::MovingImbalance, &self.all_steps(), sample))
    }
}
