//! One batch from start to finish: add, start, results, payloads, stop, remove.

use std::{
    ffi::CString,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use rootrank_fabric::RoundTrip;

use super::{
    Batch, Outcome, Packet, State,
    ffi::{Context, Figures, Target},
    payload,
};
use crate::{Stop, stop::TICK};

const VALID: u32 = 2;

/// `number` differs from batch to batch.
pub(super) fn run(context: &Context, batch: &Batch, number: u32, stop: &Stop) -> Result<Vec<Outcome>> {
    let addresses = batch.targets.iter().map(|text| CString::new(&**text)).collect::<Result<Vec<_>, _>>()?;
    let mut outcomes = vec![Outcome::default(); addresses.len()];
    for group in Vec::from_iter(0..addresses.len()).chunks(context.targets_in_a_batch()) {
        let (mut added, mut targets) = (Vec::new(), Vec::new());
        let connected = group.iter().try_for_each(|&at| {
            stop.check()?;
            let target = context.target(&addresses[at], batch.source_port, &payload::tag(number, at));
            if context.add(target)? {
                added.push(at);
                targets.push(target);
            } else {
                let timed_out = context.connection_timed_out(target)?;
                outcomes[at].state = if timed_out { State::ConnectTimedOut } else { State::ConnectFailed };
            }
            Ok(())
        });
        if targets.is_empty() {
            connected?;
            continue;
        }
        let pinged = connected.and_then(|()| ping(context, batch, &mut targets, stop));
        let removed = context.remove(&mut targets);
        let (figures, buffer) = pinged?;
        removed?;
        for (at, figures) in added.into_iter().zip(figures).filter(|(_, figures)| figures.state == VALID) {
            outcomes[at] =
                outcome(figures, payload::packets(&buffer, payload::tag(number, at)), batch.timeout_ms);
        }
    }
    Ok(outcomes)
}

fn ping(
    context: &Context,
    batch: &Batch,
    targets: &mut [Target],
    stop: &Stop,
) -> Result<(Vec<Figures>, Vec<u8>)> {
    context.start(batch.packets, batch.interval_ms, batch.timeout_ms)?;
    let limit = 2 * sending_time(batch, targets.len()) + context.settings.call_timeout;
    let began = Instant::now();
    let mut finished = || loop {
        if let Some(figures) = context.results(targets)? {
            return Ok(figures);
        }
        ensure!(began.elapsed() < limit, "the card was still sending after {limit:?}");
        stop.sleep(TICK / 4)?;
    };
    // The library is done when it has sent the last packet, and does not wait for the replies.
    let figures = finished().and_then(|_| stop.sleep(Duration::from_millis(batch.timeout_ms.into())));
    let read = figures.and_then(|()| Ok((finished()?, context.payloads()?)));
    let stopped = context.stop();
    read.and_then(|read| stopped.map(|()| read))
}

/// The interval follows each packet to each target.
pub(super) fn sending_time(batch: &Batch, targets: usize) -> Duration {
    Duration::from_millis(u64::from(batch.packets) * u64::from(batch.interval_ms) * targets as u64)
}

fn outcome(figures: Figures, packets: Vec<Packet>, timeout_ms: u32) -> Outcome {
    let timely: Vec<_> =
        packets.iter().map(Packet::round_trip_us).filter(|time| time / 1000 < timeout_ms).collect();
    let any_timely = figures.min != u32::MAX && figures.received > 0;
    let late = if any_timely { (packets.len() - timely.len()) as u32 } else { figures.received };
    let theirs =
        any_timely.then_some(RoundTrip { min: figures.min, mean: figures.average, max: figures.max });
    Outcome {
        state: State::Sent,
        sent: figures.sent,
        received: figures.received.saturating_sub(late).min(figures.sent),
        late,
        round_trip_us: RoundTrip::of(&timely).or(theirs),
        mean_is_weighted: any_timely && timely.is_empty(),
        packets,
    }
}
