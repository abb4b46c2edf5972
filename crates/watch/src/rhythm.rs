//! Learns how long a job is usually quiet. All times are in seconds.

use std::collections::VecDeque;

use rootrank_facts::Arrange;

/// Gaps seen before the rhythm counts as known.
const ENOUGH_GAPS: usize = 5;
const REMEMBERED_GAPS: usize = 256;
const TIMES_USUAL: f64 = 10.0;
const TIMES_LONGEST: f64 = 2.0;

#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// Quiet after a failure, for the other ranks to have their say.
    pub settle: f64,
    /// No shorter quiet is a hang.
    pub min_stall: f64,
    /// How long start-up, a checkpoint or an evaluation may take, unless the job has shown longer ones.
    pub max_pause: f64,
}

pub struct Rhythm {
    /// Of the last beat, or of the start.
    last: f64,
    beats: u64,
    gaps: VecDeque<f64>,
    longest_unexplained: f64,
    longest: f64,
}

impl Rhythm {
    pub fn new(now: f64) -> Self {
        Self { last: now, beats: 0, gaps: VecDeque::new(), longest_unexplained: 0.0, longest: 0.0 }
    }

    /// The gap that ends here `is_explained` if the job had said what it was busy with.
    pub fn beat(&mut self, now: f64, is_explained: bool) {
        let gap = now - std::mem::replace(&mut self.last, now);
        self.beats += 1;
        // The first beat may be what the logs held already, so the second may end the start-up.
        if self.beats <= 2 {
            return;
        }
        if self.gaps.len() == REMEMBERED_GAPS {
            self.gaps.pop_front();
        }
        self.gaps.push_back(gap);
        self.longest = self.longest.max(gap);
        if !is_explained && self.is_known() {
            self.longest_unexplained = self.longest_unexplained.max(gap);
        }
    }

    pub fn beats(&self) -> u64 {
        self.beats
    }

    pub fn quiet(&self, now: f64) -> f64 {
        now - self.last
    }

    fn is_known(&self) -> bool {
        self.gaps.len() >= ENOUGH_GAPS
    }

    /// The median gap.
    pub fn usual(&self) -> Option<f64> {
        let mut gaps = Vec::from(self.gaps.clone());
        gaps.arrange_by(f64::total_cmp);
        self.is_known().then(|| gaps[gaps.len() / 2])
    }

    /// The longest quiet that needs no explanation.
    pub fn limit(&self, patience: Patience) -> f64 {
        let learnt = match self.usual() {
            Some(usual) => (TIMES_USUAL * usual).max(TIMES_LONGEST * self.longest_unexplained),
            None => patience.max_pause.max(TIMES_LONGEST * self.longest),
        };
        learnt.max(patience.min_stall)
    }

    /// The longest quiet of any kind.
    pub fn pause_limit(&self, patience: Patience) -> f64 {
        self.limit(patience).max(patience.max_pause).max(TIMES_LONGEST * self.longest)
    }
}
