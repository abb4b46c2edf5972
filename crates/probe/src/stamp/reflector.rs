//! Answers probes, and nothing else: only to admitted peers, never with more bytes, and at a bounded rate.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{
    Binding, Key,
    packet::Codec,
    socket::{LARGEST_DATAGRAM, Socket, is_one_host, overflow, ready},
};
use crate::{Stop, stop::TICK};

const MOST_REPLIES_A_SECOND: u32 = 100_000;
const MOST_SESSIONS: usize = 1 << 16;
/// A full table forgets the sessions that were silent for this long.
const IDLE: Duration = Duration::from_secs(60);

pub struct Reflector {
    pub(super) socket: Socket,
    codec: Codec,
    state: Mutex<State>,
}

/// What a reflector has seen since it last admitted peers.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Sender, session, and probes answered.
    pub sessions: Vec<(SocketAddr, u16, u32)>,
    /// Packets that were no genuine probe of an admitted peer.
    pub refused: u64,
    /// Packets that it could not keep up with, which are no fault of the network.
    pub overflow: u32,
}

pub(super) struct State {
    peers: Vec<IpNet>,
    sessions: HashMap<(SocketAddr, u16), (u32, Instant)>,
    second: Instant,
    replies_this_second: u32,
    /// The socket's count when the peers were admitted.
    earlier_overflow: u32,
    tally: Tally,
}

impl Reflector {
    /// It answers nobody until peers are admitted.
    pub fn bind(binding: &Binding, port: u16, key: Option<&Key>) -> Result<Self> {
        let socket = Socket::bind(binding, port)?;
        ensure!(key.is_some() || binding.address.is_loopback(), "off loopback, a reflector needs a key");
        Ok(Self { socket, codec: Codec::new(key), state: Mutex::new(State::new()) })
    }

    pub fn address(&self) -> SocketAddr {
        self.socket.local
    }

    pub fn admit(&self, peers: Vec<IpNet>) {
        *self.pause() = State { peers, earlier_overflow: overflow([&self.socket]), ..State::new() };
    }

    pub fn tally(&self) -> Tally {
        let state = self.pause();
        let sessions = state.sessions.iter().map(|(&(peer, session), &(count, _))| (peer, session, count));
        let no_room = overflow([&self.socket]).saturating_sub(state.earlier_overflow);
        let overflow = state.tally.overflow.saturating_add(no_room);
        Tally { sessions: sessions.collect(), overflow, ..state.tally }
    }

    pub fn serve(&self, lifetime: Duration, stop: &Stop) {
        let (began, mut buffer) = (Instant::now(), vec![0; LARGEST_DATAGRAM]);
        while began.elapsed() < lifetime && !stop.is_requested() {
            ready([&self.socket], TICK);
            self.answer_next(&mut buffer);
        }
    }

    /// Answers what has piled up while this host was busy.
    pub(crate) fn catch_up(&self) {
        let mut buffer = vec![0; LARGEST_DATAGRAM];
        // Bounded, so that a flood cannot hold us here.
        for _ in 0..MOST_REPLIES_A_SECOND {
            if !self.answer_next(&mut buffer) {
                break;
            }
        }
    }

    /// False if no packet was waiting.
    fn answer_next(&self, buffer: &mut [u8]) -> bool {
        let mut state = self.pause();
        let Some(datagram) = self.socket.receive(buffer) else { return false };
        let packet = &mut buffer[..datagram.length];
        match state.admits(datagram.peer).then(|| self.codec.session_of_probe(packet)).flatten() {
            None => state.tally.refused += 1,
            Some(session) => {
                if let Some(count) = state.count(datagram.peer, session, Instant::now()) {
                    self.codec.reflect(packet, count, datagram.arrived, datagram.ttl);
                    // The sender counts a reply that cannot leave as lost, which it is.
                    let _ = self.socket.send(packet, datagram.peer);
                }
            }
        }
        true
    }

    /// Nothing is read from the socket while this is held.
    pub(super) fn pause(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn new() -> Self {
        let (peers, sessions, tally) = Default::default();
        Self { peers, sessions, second: Instant::now(), replies_this_second: 0, earlier_overflow: 0, tally }
    }

    fn admits(&self, peer: SocketAddr) -> bool {
        is_one_host(peer.ip()) && peer.port() != 0 && self.peers.iter().any(|net| net.contains(&peer.ip()))
    }

    /// The number of the next reply in a session, if the limits allow one.
    fn count(&mut self, peer: SocketAddr, session: u16, now: Instant) -> Option<u32> {
        if now - self.second >= Duration::from_secs(1) {
            (self.second, self.replies_this_second) = (now, 0);
            if self.sessions.len() >= MOST_SESSIONS {
                self.sessions.retain(|_, (_, seen)| now - *seen < IDLE);
            }
        }
        let has_room = self.sessions.len() < MOST_SESSIONS || self.sessions.contains_key(&(peer, session));
        if !has_room || self.replies_this_second >= MOST_REPLIES_A_SECOND {
            self.tally.overflow = self.tally.overflow.saturating_add(1);
            return None;
        }
        self.replies_this_second += 1;
        let entry = self.sessions.entry((peer, session)).or_insert((0, now));
        Some(std::mem::replace(entry, (entry.0.wrapping_add(1), now)).0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_single_admitted_hosts_are_answered() {
        let state = State { peers: vec!["0.0.0.0/0".parse().unwrap()], ..State::new() };
        assert!(state.admits("127.0.0.1:9".parse().unwrap()));
        for peer in ["127.0.0.1:0", "224.0.0.1:9", "255.255.255.255:9", "0.0.0.0:9", "[::1]:9"] {
            assert!(!state.admits(peer.parse().unwrap()), "{peer}");
        }
    }

    #[test]
    fn rate_and_state_are_capped_and_recover() {
        let (mut state, peer) = (State::new(), |port| SocketAddr::from(([127, 0, 0, 1], port)));
        let now = state.second;
        assert_eq!(
            (0..=u16::MAX).filter_map(|session| state.count(peer(1), session, now)).count(),
            MOST_SESSIONS
        );
        assert_eq!(state.count(peer(2), 0, now), None);
        let more = std::iter::from_fn(|| state.count(peer(1), 0, now)).count();
        assert_eq!(more + MOST_SESSIONS, MOST_REPLIES_A_SECOND as usize);
        assert_eq!((state.count(peer(2), 0, now + IDLE), state.tally.overflow), (Some(0), 2));
    }
}
