//! Measurements over time, kept in bounded space.

use serde::{Deserialize, Serialize};

use crate::{Arrange, Identity, Line, Time, fact::record, is_default};

/// What one file measured of one card, port, process or rank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    pub who: Identity,
    pub data: Measured,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measured {
    Clock(Series<ClockSample>),
    Cpu {
        /// The samples say how long the process queued for a core.
        has_waits: bool,
        series: Series<CpuSample>,
    },
    Port {
        /// For a port that belongs to no card.
        name: Option<String>,
        series: Series<PortSample>,
    },
    /// Shares of a port's packets over a whole run.
    PortAverage(PortSample),
    Work(Work),
}

/// One reading, or the mean of several.
pub trait Sample: Copy {
    /// The number whose changes must survive when a series is thinned.
    fn level(&self) -> f32;
    /// Moves `share` of the way towards `other`.
    fn blend(&mut self, other: &Self, share: f32);
}

macro_rules! sample {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident),+ $(,)? } level($it:ident) = $level:expr) => {
        record! { $(#[$doc])* #[derive(Copy)] $name { $($(#[$meta])* $field: f32),+ } }

        impl Sample for $name {
            fn level(&self) -> f32 {
                let $it = self;
                $level
            }

            fn blend(&mut self, other: &Self, share: f32) {
                $(self.$field += (other.$field - self.$field) * share;)+
            }
        }
    };
}

sample! {
    /// Clocks are in MHz, and 0 if unknown. A flag is 0 or 1, and in a mean the share of samples that had it.
    ClockSample {
        frequency,
        /// The clock that the card should hold under load.
        rated,
        /// The top clock of a card that varies its clock with the load.
        ceiling,
        idle,
        /// It is hot enough to slow itself.
        hot,
        /// It reports an emergency slowdown, other than for heat.
        braked,
        celsius,
    }
    level(it) = it.frequency * (1.0 - it.idle)
}

sample! {
    /// In percent of one core, summed over a process's threads.
    CpuSample {
        running,
        /// Ready to run, with no core to run on.
        waiting,
    }
    level(it) = it.running - it.waiting
}

sample! {
    /// Packets counted since the sample before.
    PortSample {
        sent,
        received,
        pauses_received,
        pauses_sent,
        /// Notices that a switch marked this port's packets as congested.
        notices,
        resent,
    }
    level(it) = ((it.pauses_received + it.pauses_sent + it.notices + it.resent) / it.sent.max(1.0)).min(1.0)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point<S> {
    pub first: Time,
    pub last: Time,
    pub samples: u32,
    pub value: S,
}

/// Points in order of time. A long series merges the neighbours that are most alike, so a short episode in a
/// week of samples keeps its edges.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Series<S>(Vec<Point<S>>);

impl<S: Sample> Series<S> {
    pub const MAX_POINTS: usize = 1024;

    pub fn points(&self) -> &[Point<S>] {
        &self.0
    }

    /// Samples may come in any order; call [`Self::finish`] after the last.
    pub fn push(&mut self, time: Time, value: S) {
        if self.0.len() == Self::MAX_POINTS {
            self.thin();
        }
        self.0.push(Point { first: time, last: time, samples: 1, value });
    }

    pub fn finish(mut self) -> Self {
        self.0.arrange_by_key(|point| point.first);
        self.0.shrink_to_fit();
        self
    }

    /// Merges half of the pairs of neighbours: those whose merging changes the series least.
    fn thin(&mut self) {
        self.0.arrange_by_key(|point| point.first);
        let pairs = self.0.as_chunks::<2>().0;
        let cost = |[a, b]: &[Point<S>; 2]| {
            let (m, n) = (a.samples as f32, b.samples as f32);
            // With no difference at all, short points merge first, which keeps the times even.
            ((a.value.level() - b.value.level()).powi(2) + 1e-12) * m * n / (m + n)
        };
        let mut costs: Vec<_> = pairs.iter().map(cost).zip(0..).collect();
        let (cheap, ..) = costs.select_nth_unstable_by(pairs.len() / 2, |a, b| a.0.total_cmp(&b.0));
        for &(_, pair) in &*cheap {
            let next = self.0[2 * pair + 1];
            let point = &mut self.0[2 * pair];
            point.samples = point.samples.saturating_add(next.samples);
            point.value.blend(&next.value, next.samples as f32 / point.samples as f32);
            point.last = point.last.max(next.last);
            self.0[2 * pair + 1].samples = 0;
        }
        self.0.retain(|point| point.samples > 0);
    }
}

impl<S: Sample> FromIterator<(Time, S)> for Series<S> {
    fn from_iter<I: IntoIterator<Item = (Time, S)>>(samples: I) -> Self {
        let mut series = Self(Vec::new());
        samples.into_iter().for_each(|(time, value)| series.push(time, value));
        series.finish()
    }
}

record! {
    /// How one rank spent its steps.
    Work {
        /// Its pipeline stage.
        stage: Option<u32>,
        /// It sends to or receives from single peers, as the stages of a pipeline do.
        pipelined: bool,
        /// In the order of their numbers.
        steps: Vec<StepWork>,
    }
}

record! {
    /// In seconds.
    #[derive(Copy)]
    StepWork {
        step: u64,
        /// All that it did by itself: computing, loading data, idling.
        working: f32,
        /// Spent in communication, which includes waiting for others.
        waiting: f32,
    }
}

record! {
    /// The time that a step took, as a training log shows it.
    Pace {
        step: u64,
        seconds: f32,
        time: Option<Time>,
        /// Kept only where the time rose most.
        line: Option<Line>,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_episode_survives_in_a_long_noisy_series() {
        let running =
            |at: u32| if (20_001..20_007).contains(&at) { 20.0 } else { 97.0 + (at * 7919 % 5) as f32 };
        let sample =
            |at| (Time::from_seconds(f64::from(at)), CpuSample { running: running(at), waiting: 0.0 });
        let series: Series<_> = (0..40_000).map(sample).collect();
        let samples = |below| -> u32 {
            series
                .points()
                .iter()
                .filter(|point| point.value.running < below)
                .map(|point| point.samples)
                .sum()
        };
        assert!(series.points().len() <= Series::<CpuSample>::MAX_POINTS);
        assert_eq!((samples(21.0), samples(96.0), samples(200.0)), (6, 6, 40_000));
    }
}
