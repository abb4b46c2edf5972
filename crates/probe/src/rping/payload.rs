//! The library's buffer of replies, which holds the times of single packets.

use super::Packet;

const SLOT: usize = 2048;
const TIMES: usize = 144;
const HEAD: usize = 256;

/// The library wants whole pages, and more than the replies need.
pub(super) fn buffer_size(replies: u32) -> u32 {
    (replies * SLOT as u32 / 4096 + 1) * 4096
}

/// A slot has no sequence number, and may be left from an earlier batch: our payload tells whose it is.
pub(super) fn tag(batch: u32, target: usize) -> [u8; 8] {
    (u64::from(batch) << 32 | target as u64).to_be_bytes()
}

pub(crate) fn packets(buffer: &[u8], tag: [u8; 8]) -> Vec<Packet> {
    let packet = |slot: &[u8]| {
        let word = |at: usize| u64::from_ne_bytes(std::array::from_fn(|index| slot[at + index]));
        let time = |at: usize| word(at).saturating_mul(1_000_000).saturating_add(word(at + 8));
        let [t1, t2, t3, t4] = [0, 16, 32, 48].map(|offset| time(TIMES + offset));
        Packet { t1, t2, t3, t4 }
    };
    let ours = buffer.chunks_exact(SLOT).filter(|slot| slot[HEAD..].starts_with(&tag));
    ours.map(packet).filter(|packet| packet.t4 != 0).collect()
}
