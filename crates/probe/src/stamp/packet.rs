//! The four packet layouts.

use std::{
    fmt,
    ops::Range,
    str::FromStr,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, anyhow, ensure};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

const SECONDS_FROM_1900_TO_1970: u64 = 2_208_988_800;
/// Clock not synchronised, NTP format, multiplier 1.
const ERROR_ESTIMATE: [u8; 2] = [0, 1];
const PTP_FORMAT: u8 = 0x40;
const SIGNED: usize = 96;
const PADDING: u8 = 1;
const UNRECOGNISED: u8 = 0x80;
const MALFORMED: u8 = 0x40;

#[derive(Clone, Serialize, Deserialize)]
pub struct Key(Vec<u8>);

impl Key {
    pub fn random() -> Result<Self> {
        let mut bytes = vec![0; 32];
        getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a key: {error}"))?;
        Ok(Self(bytes))
    }
}

impl FromStr for Key {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits: Option<Vec<_>> = text.trim().chars().map(|digit| digit.to_digit(16)).collect();
        let digits = digits.context("a key is written in hex digits")?;
        ensure!(
            digits.len() >= 32 && digits.len() % 2 == 0,
            "a key has an even number of digits, at least 32"
        );
        Ok(Self(digits.chunks(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect()))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(…)")
    }
}

/// A time in NTP's format: seconds in the upper half and a fraction in the lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    pub fn now() -> Self {
        Self::at(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
    }

    pub fn at(unix: Duration) -> Self {
        let fraction = (u64::from(unix.subsec_nanos()) << 32) / 1_000_000_000;
        Self((unix.as_secs() + SECONDS_FROM_1900_TO_1970) << 32 | fraction)
    }

    /// Right across the wrap of 2036.
    pub fn micros_since(self, earlier: Self) -> i64 {
        ((i128::from(self.0.wrapping_sub(earlier.0) as i64) * 1_000_000 + (1 << 31)) >> 32) as i64
    }
}

/// Offsets of the fields. The sequence number is always first, and a time is followed by its error estimate.
struct Layout {
    size: usize,
    sent: usize,
    session: usize,
    arrived: usize,
    echoed_sequence: usize,
    echoed_time: usize,
    ttl: usize,
    /// Zero in a probe.
    reply_only: Range<usize>,
}

const OPEN: Layout = Layout {
    size: 44,
    sent: 4,
    session: 14,
    arrived: 16,
    echoed_sequence: 24,
    echoed_time: 28,
    ttl: 40,
    reply_only: 16..44,
};
const AUTHENTICATED: Layout = Layout {
    size: 112,
    sent: 16,
    session: 26,
    arrived: 32,
    echoed_sequence: 48,
    echoed_time: 64,
    ttl: 80,
    reply_only: 28..SIGNED,
};

#[derive(Debug, PartialEq)]
pub struct Reply {
    pub session: u16,
    /// The reflector's own count, or a copy of ours if it keeps none.
    pub count: u32,
    pub sequence: u32,
    pub sent: Stamp,
    /// How long the reflector held the probe.
    pub held_us: i64,
    /// Of the probe when it arrived.
    pub ttl: u8,
}

#[derive(Clone)]
pub struct Codec {
    layout: &'static Layout,
    mac: Option<Hmac<Sha256>>,
}

impl Codec {
    pub fn new(key: Option<&Key>) -> Self {
        let mac = key.map(|key| Hmac::new_from_slice(&key.0).expect("HMAC takes keys of any length"));
        Self { layout: if key.is_some() { &AUTHENTICATED } else { &OPEN }, mac }
    }

    /// Padded to `size`, if that leaves room for the padding's header.
    pub fn probe(&self, session: u16, sequence: u32, now: Stamp, size: usize) -> Vec<u8> {
        let mut packet = vec![0; self.layout.size];
        if let Some(padding) = size.checked_sub(self.layout.size + 4) {
            packet.extend([UNRECOGNISED, PADDING]);
            packet.extend((padding as u16).to_be_bytes());
            packet.resize(size, 0);
        }
        self.seal(&mut packet, session, sequence, now);
        packet
    }

    /// The session of a genuine probe. Refusing replies keeps two reflectors from bouncing one for ever.
    pub fn session_of_probe(&self, packet: &[u8]) -> Option<u16> {
        let is_probe =
            self.is_genuine(packet) && packet[self.layout.reply_only.clone()].iter().all(|&b| b == 0);
        is_probe.then(|| u16::from_be_bytes(field(packet, self.layout.session)))
    }

    /// Turns a probe into its reply in place, so that the reply cannot be larger.
    pub fn reflect(&self, packet: &mut [u8], count: u32, arrived: Stamp, ttl: u8) {
        let layout = self.layout;
        packet.copy_within(0..4, layout.echoed_sequence);
        packet.copy_within(layout.sent..layout.sent + 10, layout.echoed_time);
        put(packet, layout.arrived, arrived.0.to_be_bytes());
        packet[layout.ttl] = ttl;
        let mut extensions = &mut packet[layout.size..];
        while let [flags, kind, high, low, rest @ ..] = extensions {
            let length = usize::from(u16::from_be_bytes([*high, *low]));
            // Plain zeros are the padding of older senders.
            if *kind == 0 {
                break;
            }
            *flags = if *kind == PADDING { 0 } else { UNRECOGNISED };
            *flags |= if length > rest.len() { MALFORMED } else { 0 };
            extensions = rest.get_mut(length..).unwrap_or_default();
        }
        self.seal(packet, u16::from_be_bytes(field(packet, layout.session)), count, Stamp::now());
    }

    pub fn reply(&self, packet: &[u8]) -> Option<Reply> {
        let layout = self.is_genuine(packet).then_some(self.layout)?;
        let number = |at| u32::from_be_bytes(field(packet, at));
        let time = |at| Stamp(u64::from_be_bytes(field(packet, at)));
        let reflectors_time = |at| match packet[layout.sent + 8] & PTP_FORMAT {
            0 => time(at),
            _ => Stamp::at(Duration::new(number(at).into(), number(at + 4))),
        };
        Some(Reply {
            session: u16::from_be_bytes(field(packet, layout.session)),
            count: number(0),
            sequence: number(layout.echoed_sequence),
            sent: time(layout.echoed_time),
            held_us: reflectors_time(layout.sent).micros_since(reflectors_time(layout.arrived)),
            ttl: packet[layout.ttl],
        })
    }

    fn seal(&self, packet: &mut [u8], session: u16, sequence: u32, now: Stamp) {
        put(packet, 0, sequence.to_be_bytes());
        put(packet, self.layout.sent, now.0.to_be_bytes());
        put(packet, self.layout.sent + 8, ERROR_ESTIMATE);
        put(packet, self.layout.session, session.to_be_bytes());
        if let Some(mac) = self.mac.clone() {
            let digest = mac.chain_update(&packet[..SIGNED]).finalize().into_bytes();
            put::<16>(packet, SIGNED, field(&digest, 0));
        }
    }

    /// The comparison takes constant time.
    fn is_genuine(&self, packet: &[u8]) -> bool {
        packet.len() >= self.layout.size
            && self.mac.clone().is_none_or(|mac| {
                mac.chain_update(&packet[..SIGNED])
                    .verify_truncated_left(&packet[SIGNED..SIGNED + 16])
                    .is_ok()
            })
    }
}

fn field<const N: usize>(packet: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| packet[at + index])
}

fn put<const N: usize>(packet: &mut [u8], at: usize, bytes: [u8; N]) {
    packet[at..at + N].copy_from_slice(&bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codecs() -> [Codec; 2] {
        [Codec::new(None), Codec::new(Some(&Key((0..32).collect())))]
    }

    #[test]
    fn the_signature_matches_an_independent_implementation() {
        let packet = codecs()[1].probe(5, 7, Stamp(0xe900_0000_8000_0000), 0);
        assert_eq!(u128::from_be_bytes(field(&packet, 96)), 0x328d57c7b80e6c5b359fd004c4ad4e7a);
    }

    #[test]
    fn a_reply_echoes_the_probe_and_is_no_probe_itself() {
        for codec in codecs() {
            let mut packet = codec.probe(5, 7, Stamp(99), 200);
            assert_eq!(codec.session_of_probe(&packet), Some(5));
            codec.reflect(&mut packet, 3, Stamp::now(), 252);
            let Reply { session, count, sequence, sent, ttl, .. } = codec.reply(&packet).unwrap();
            assert_eq!((session, count, sequence, sent, ttl), (5, 3, 7, Stamp(99), 252));
            assert_eq!(packet[codec.layout.size..][..2], [0, PADDING]);
            assert_eq!(codec.session_of_probe(&packet), None);
        }
    }

    #[test]
    fn short_and_altered_packets_are_refused() {
        for codec in codecs() {
            let packet = codec.probe(5, 7, Stamp(99), 0);
            assert!((0..packet.len()).all(|length| codec.session_of_probe(&packet[..length]).is_none()));
            assert!((0..packet.len()).all(|length| codec.reply(&packet[..length]).is_none()));
        }
        for at in 0..112 {
            let mut packet = codecs()[1].probe(5, 7, Stamp(99), 0);
            packet[at] ^= 1;
            assert_eq!(codecs()[1].session_of_probe(&packet), None, "{at}");
        }
    }

    #[test]
    fn an_unknown_or_overlong_extension_is_flagged_and_not_obeyed() {
        let mut packet = codecs()[0].probe(5, 7, Stamp(99), 0);
        packet.extend([0, 10, 0, 1, 9, 0, PADDING, 0xff, 0xff]);
        codecs()[0].reflect(&mut packet, 0, Stamp(1), 1);
        assert_eq!(packet[44..], [UNRECOGNISED, 10, 0, 1, 9, MALFORMED, PADDING, 0xff, 0xff]);
    }

    #[test]
    fn times_subtract_across_the_wrap_and_in_ptp_format() {
        let wrap = Duration::from_secs((1 << 32) - SECONDS_FROM_1900_TO_1970);
        let step = Duration::from_micros(40);
        assert_eq!(Stamp::at(wrap + step).micros_since(Stamp::at(wrap - step)), 80);
        let mut packet = [0; 44];
        put(&mut packet, OPEN.arrived, (7_u64 << 32 | 999_990_000).to_be_bytes());
        put(&mut packet, OPEN.sent, (8_u64 << 32 | 20_000).to_be_bytes());
        packet[12] = PTP_FORMAT;
        assert_eq!(codecs()[0].reply(&packet).unwrap().held_us, 30);
    }
}
