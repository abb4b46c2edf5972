//! Sends paced probes from several ports.

use std::{
    net::SocketAddr,
    slice,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    Binding, Key,
    packet::{Codec, Stamp},
    socket::{LARGEST_DATAGRAM, Socket, overflow, ready},
    volley::{Size, Volley},
};
use crate::{Round, Stop, protocol::Measured, stop::TICK};

/// After a stall, no more than this much of the schedule is made up in a burst.
const CATCH_UP: Duration = Duration::from_millis(4);

/// Its sockets stay open between rounds, so that each flow keeps its path.
pub struct Sender {
    binding: Binding,
    codec: Codec,
    pub(super) sockets: Vec<Socket>,
    overflow: u32,
}

impl Sender {
    pub fn new(binding: Binding, key: Option<&Key>) -> Self {
        Self { binding, codec: Codec::new(key), sockets: Vec::new(), overflow: 0 }
    }

    /// With `counted`, the reflectors number their own replies, which shows the direction of each loss.
    pub fn measure(
        &mut self,
        targets: &[SocketAddr],
        round: Round,
        counted: bool,
        stop: &Stop,
    ) -> Result<Measured> {
        let volley = self.send(targets, round, stop)?;
        Ok(self.settle(&volley, counted))
    }

    /// Sends a round's probes, and waits for the replies.
    pub(crate) fn send(&mut self, targets: &[SocketAddr], round: Round, stop: &Stop) -> Result<Volley> {
        while self.sockets.len() < round.ports.into() {
            self.sockets.push(Socket::bind(&self.binding, 0)?);
        }
        let mut volley = Volley::new(self.sockets.len(), targets, round, 0);
        let mut exchange = Exchange::new(&self.codec, &self.sockets, &mut volley, stop);
        exchange.fire(Size::Small, round.packets)?;
        exchange.fire(Size::Large, round.large)?;
        exchange.wait()?;
        Ok(volley)
    }

    /// Waits once more, for the replies of reflectors that were busy and have caught up since.
    pub(crate) fn collect(&mut self, mut volley: Volley, stop: &Stop) -> Result<Measured> {
        Exchange::new(&self.codec, &self.sockets, &mut volley, stop).wait()?;
        Ok(self.settle(&volley, false))
    }

    fn settle(&mut self, volley: &Volley, counted: bool) -> Measured {
        let earlier = std::mem::replace(&mut self.overflow, overflow(&self.sockets));
        let ports: Vec<_> = self.sockets.iter().map(|socket| socket.local.port()).collect();
        Measured { overflow: self.overflow.saturating_sub(earlier), ..volley.measured(&ports, counted) }
    }

    /// Whether a reflector numbers its own replies. One that does starts at 0, wherever we start.
    pub fn is_counted_by(&self, target: SocketAddr, round: Round, stop: &Stop) -> Result<bool> {
        const FIRST: u32 = 1000;
        let (socket, mut volley) = (Socket::bind(&self.binding, 0)?, Volley::new(1, &[target], round, FIRST));
        let mut exchange = Exchange::new(&self.codec, slice::from_ref(&socket), &mut volley, stop);
        exchange.fire(Size::Small, 8)?;
        exchange.wait()?;
        Ok(volley.last_count().is_some_and(|count| count < FIRST))
    }
}

/// Moves a volley's packets through the sockets.
struct Exchange<'e> {
    codec: &'e Codec,
    sockets: &'e [Socket],
    volley: &'e mut Volley,
    stop: &'e Stop,
    buffer: Vec<u8>,
}

impl<'e> Exchange<'e> {
    fn new(codec: &'e Codec, sockets: &'e [Socket], volley: &'e mut Volley, stop: &'e Stop) -> Self {
        Self { codec, sockets, volley, stop, buffer: vec![0; LARGEST_DATAGRAM] }
    }

    fn fire(&mut self, size: Size, packets: u32) -> Result<()> {
        let length = |to| match size {
            Size::Small => 0,
            Size::Large => self.sockets[0].largest_payload(to).unwrap_or(0),
        };
        let targets: Vec<_> = self.volley.targets.iter().map(|&to| (to, length(to))).collect();
        let (gap, mut due) = (Duration::from_secs(1) / self.volley.round.rate.max(1), Instant::now());
        for _ in 0..packets {
            for (from, socket) in self.sockets.iter().enumerate() {
                for (to, &(target, length)) in targets.iter().enumerate() {
                    let now = Stamp::now();
                    let (session, sequence) = self.volley.note_probe(from, to, size, now);
                    // A probe that cannot leave, as when the link is down, is lost like any other.
                    let _ = socket.send(&self.codec.probe(session, sequence, now, length), target);
                    due = (due + gap).max(Instant::now() - CATCH_UP);
                    while self.listen(due)? {}
                }
            }
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        let end = Instant::now() + self.volley.round.timeout;
        while self.volley.outstanding > 0 && self.listen(end)? {}
        Ok(())
    }

    /// Takes what has come. False once it has looked after `until`, so that our own stall loses no reply.
    fn listen(&mut self, until: Instant) -> Result<bool> {
        self.stop.check()?;
        let left = until.saturating_duration_since(Instant::now());
        for from in ready(self.sockets, left.min(TICK)) {
            // Bounded, so that a flood cannot hold us here.
            for _ in 0..=self.volley.outstanding {
                let Some(datagram) = self.sockets[from].receive(&mut self.buffer) else { break };
                if let Some(reply) = self.codec.reply(&self.buffer[..datagram.length]) {
                    self.volley.note_reply(from, &datagram, &reply);
                }
            }
        }
        Ok(!left.is_zero())
    }
}
