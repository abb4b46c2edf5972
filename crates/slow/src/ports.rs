//! Congested ports: those that send pauses, and those that suffer.

use rootrank_facts::{Arrange, Confidence, Measured, PortSample, SlowKind, Slowdown};

use crate::{Limits, Subject, episodes::Episodes};

/// With fewer packets in a sample the port is idle, and a share of them means nothing.
const MIN_PACKETS: f32 = 1000.0;

struct Sign {
    kind: SlowKind,
    counted: &'static str,
    /// Events, and the packets that they are a share of.
    counts: fn(&PortSample) -> (f32, f32),
    floor: f32,
}

pub fn find(subjects: &[Subject], limits: Limits) -> Vec<Slowdown> {
    let sign = |kind, counted, counts, floor| Sign { kind, counted, counts, floor };
    let signs = [
        // Ports of healthy jobs send three times as many pauses as they receive.
        sign(
            SlowKind::SendsPauses,
            "pauses_sent",
            |it| (it.pauses_sent, it.received),
            4.0 * limits.pause_floor,
        ),
        sign(SlowKind::Paused, "pauses_received", |it| (it.pauses_received, it.sent), limits.pause_floor),
        sign(SlowKind::Marked, "congestion_notices", |it| (it.notices, it.sent), 0.01),
        sign(SlowKind::Resends, "retransmissions", |it| (it.resent, it.sent), 0.001),
    ];
    let mut all = Vec::new();
    for sign in signs {
        let mut found: Vec<_> = subjects.iter().filter_map(|subject| sign.judge(subject)).collect();
        found.arrange_by(|a, b| b.measured.total_cmp(&a.measured));
        // The worst port of another hour says nothing about this one.
        let is_bystander = |port: &&Slowdown| {
            let mut worse = found
                .iter()
                .take_while(|other| other.measured * f64::from(limits.pause_share) > port.measured);
            worse.any(|other| overlap(port, other))
        };
        all.extend(found.iter().filter(|port| !is_bystander(port)).cloned());
    }
    all
}

fn overlap(a: &Slowdown, b: &Slowdown) -> bool {
    let span = |it: &Slowdown| Some((it.periods.first()?.times?.0, it.periods.last()?.times?.1));
    span(a).zip(span(b)).is_none_or(|(a, b)| a.0 <= b.1 && b.0 <= a.1)
}

impl Sign {
    fn judge(&self, subject: &Subject) -> Option<Slowdown> {
        let share = |sample: &PortSample| match (self.counts)(sample) {
            (events, packets) if packets > 0.0 => events / packets,
            _ => 0.0,
        };
        let slowdown = |share: f64, text: String| Slowdown {
            kind: self.kind,
            who: vec![subject.who.clone()],
            part: None,
            confidence: Confidence::Medium,
            periods: Vec::new(),
            measured: 100.0 * share,
            expected: 100.0 * f64::from(self.floor),
            lost: None,
            evidence: vec![subject.quote(text)],
            chart: Vec::new(),
        };
        let (name, series) = match subject.data {
            Measured::Port { name, series } => (name, series),
            Measured::PortAverage(average) if share(average) > self.floor => {
                let card = subject.who.device.map_or(String::new(), |card| format!("device-{card}: "));
                let text = format!("{card}{}/packets={:.4}", self.counted, share(average));
                return Some(slowdown(share(average).into(), text));
            }
            _ => return None,
        };
        let is_busy = |sample: &PortSample| (self.counts)(sample).1 >= MIN_PACKETS;
        let busy: Vec<_> = series.points().iter().filter(|point| is_busy(&point.value)).copied().collect();
        let pooled = |episodes: &Episodes<PortSample>| {
            episodes.mean(|sample| (self.counts)(sample).0) / episodes.mean(|sample| (self.counts)(sample).1)
        };
        // Bursts too short to be episodes may still add up over the run.
        let whole = || Episodes::of(&busy, crate::stats::runs(busy.len(), |_| true)).found();
        let episodes = Episodes::new(&busy, |at| share(&busy[at].value) > self.floor).found();
        let episodes = episodes.or_else(|| whole().filter(|whole| pooled(whole) > self.floor.into()))?;
        let example = episodes.points().max_by(|a, b| share(&a.value).total_cmp(&share(&b.value)))?;
        let (events, packets) = (self.counts)(&example.value);
        let text = format!("{}: {}={events:.0} packets={packets:.0}", example.first, self.counted);
        Some(Slowdown {
            part: name.clone(),
            periods: episodes.periods(),
            chart: episodes.chart(|sample| 100.0 * share(sample)),
            ..slowdown(pooled(&episodes), text)
        })
    }
}
