//! Keeps the probes of a round, and matches the replies to them.

use std::{collections::HashMap, net::SocketAddr};

use rootrank_fabric::{Counts, Flow, RoundTrip};

use super::{
    packet::{Reply, Stamp},
    socket::{Datagram, FULL_TTL},
};
use crate::{Round, protocol::Measured};

/// Its number is added to the round's session.
#[derive(Clone, Copy)]
pub(super) enum Size {
    Small,
    Large,
}

pub(crate) struct Volley {
    pub(super) targets: Vec<SocketAddr>,
    pub(super) round: Round,
    pub(super) outstanding: usize,
    index: HashMap<SocketAddr, usize>,
    first_sequence: u32,
    /// By socket, then target, then size.
    flows: Vec<[Progress; 2]>,
}

impl Volley {
    pub(super) fn new(sockets: usize, targets: &[SocketAddr], round: Round, first_sequence: u32) -> Self {
        let index = targets.iter().copied().zip(0..).collect();
        let flows = vec![Default::default(); sockets * targets.len()];
        Self { targets: targets.into(), round, outstanding: 0, index, first_sequence, flows }
    }

    /// Gives the probe's session and sequence number.
    pub(super) fn note_probe(&mut self, socket: usize, target: usize, size: Size, now: Stamp) -> (u16, u32) {
        let unanswered = &mut self.flows[socket * self.targets.len() + target][size as usize].unanswered;
        let sequence = self.first_sequence + unanswered.len() as u32;
        unanswered.push(Some(now));
        self.outstanding += 1;
        (self.round.session.wrapping_add(size as u16), sequence)
    }

    /// A reply counts once, and only if it comes from the target and echoes the exact time of a probe.
    pub(super) fn note_reply(&mut self, socket: usize, datagram: &Datagram, reply: &Reply) {
        let Some(target) = self.index.get(&datagram.peer) else { return };
        let Some(number) = reply.sequence.checked_sub(self.first_sequence) else { return };
        for (size, flow) in (0..).zip(&mut self.flows[socket * self.targets.len() + target]) {
            // A reflector from before RFC 8972 leaves the session empty.
            let is_its_session = [self.round.session.wrapping_add(size), 0].contains(&reply.session);
            let slot = flow.unanswered.get_mut(number as usize).filter(|_| is_its_session);
            if let Some(sent) = slot.and_then(|slot| slot.take_if(|sent| *sent == reply.sent)) {
                let time = datagram.arrived.micros_since(sent) - reply.held_us.max(0);
                flow.times.push(time.clamp(0, u32::MAX.into()) as u32);
                flow.latest = flow.latest.max(Some((reply.sequence, reply.count)));
                flow.routers = (reply.ttl > 0).then(|| FULL_TTL - reply.ttl);
                self.outstanding -= 1;
                return;
            }
        }
    }

    /// The reflector's number on the first flow's last reply.
    pub(super) fn last_count(&self) -> Option<u32> {
        Some(self.flows.first()?[Size::Small as usize].latest?.1)
    }

    pub(super) fn measured(&self, ports: &[u16], counted: bool) -> Measured {
        let mut measured = Measured { routers: vec![None; self.targets.len()], ..Measured::default() };
        for (at, [small, large]) in self.flows.iter().enumerate() {
            let to = at % self.targets.len();
            measured.routers[to] = measured.routers[to].max(small.routers);
            measured.flows.push(Flow {
                to,
                port: ports[at / self.targets.len()],
                small: small.counts(counted),
                large: large.counts(false),
                round_trip_us: RoundTrip::of(&small.times),
                ..Flow::default()
            });
        }
        measured
    }
}

#[derive(Clone, Default)]
struct Progress {
    /// When each probe left; `None` once it is answered.
    unanswered: Vec<Option<Stamp>>,
    times: Vec<u32>,
    /// Our sequence number and the reflector's, of the last probe that was answered.
    latest: Option<(u32, u32)>,
    routers: Option<u8>,
}

impl Progress {
    /// Nothing tells the direction of the losses after the last reply.
    fn counts(&self, counted: bool) -> Counts {
        let (sent, received) = (self.unanswered.len() as u32, self.times.len() as u32);
        let (lost_out, lost_back) = match self.latest {
            Some((ours, theirs)) if counted && (received - 1..=ours).contains(&theirs) => {
                (ours - theirs, theirs + 1 - received)
            }
            _ => (0, 0),
        };
        Counts { sent, received, lost_out, lost_back }
    }
}
