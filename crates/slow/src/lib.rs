//! Metric series and step times in, findings out. It reads no file, and knows no log text and no vendor.

mod clock;
mod cpu;
mod episodes;
mod pace;
mod ports;
mod stats;
mod stragglers;

pub use pace::slower_steps;
use rootrank_facts::{Arrange, Measured, Party, Quote, SlowKind, Slowdown};

/// Measurements, with the file that held them and whom they are of.
#[derive(Clone, Debug)]
pub struct Subject<'a> {
    pub file: &'a str,
    pub who: Party,
    pub data: &'a Measured,
}

impl Subject<'_> {
    /// A record of the file. Its line is not known, as a point may be the mean of many.
    fn quote(&self, text: String) -> Quote {
        Quote { file: self.file.into(), line: None, text }
    }
}

/// The thresholds that were fitted to labelled data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// A process is starved below this share of its usual CPU use...
    pub cpu_drop: f32,
    /// ...unless a peer's share is lower by more than this: then it only waits for that peer.
    pub cpu_margin: f32,
    /// A port is congested above this many pauses for each packet that it sends...
    pub pause_floor: f32,
    /// ...if it also has this share of the worst port's pauses. Pauses spread, ever weaker, to bystanders.
    pub pause_share: f32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { cpu_drop: 0.65, cpu_margin: 0.1, pause_floor: 0.005, pause_share: 0.4 }
    }
}

/// Everything that slowed the job: culprits before sufferers, and then by the time lost.
pub fn find(subjects: &[Subject], limits: Limits) -> Vec<Slowdown> {
    let mut found = clock::find(subjects);
    found.extend(cpu::find(subjects, limits));
    found.extend(ports::find(subjects, limits));
    found.extend(stragglers::find(subjects));
    // A slow rank is what a slow card or a starved process leads to, so those explain more.
    let depth = |slowdown: &Slowdown| (!slowdown.kind.blames(), slowdown.kind == SlowKind::Straggler);
    let weight = |slowdown: &Slowdown| slowdown.lost.map_or(0.0, |lost| lost.seconds);
    found.arrange_by(|a, b| depth(a).cmp(&depth(b)).then(weight(b).total_cmp(&weight(a))));
    found
}

/// Whether there is enough data that finding nothing means something.
pub fn can_judge(subjects: &[Subject]) -> bool {
    let ranks = subjects.iter().filter(|subject| matches!(subject.data, Measured::Work(_))).count();
    subjects.iter().any(|subject| match subject.data {
        Measured::Clock(series) => episodes::is_long_enough(series.points()),
        Measured::Cpu { series, .. } => episodes::is_long_enough(series.points()),
        Measured::Port { series, .. } => episodes::is_long_enough(series.points()),
        Measured::PortAverage(_) => true,
        Measured::Work(_) => ranks > 1,
    })
}
