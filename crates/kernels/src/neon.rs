//! The paths for 64-bit Arm.

use std::arch::aarch64::*;

use crate::{breaks, shape, template};

#[inline]
pub fn is_present() -> bool {
    std::arch::is_aarch64_feature_detected!("neon")
}

#[inline]
#[target_feature(enable = "neon")]
#[allow(unsafe_code, reason = "the array has as many bytes as are loaded")]
fn load(bytes: &[u8; 16]) -> uint8x16_t {
    unsafe { vld1q_u8(bytes.as_ptr()) }
}

#[target_feature(enable = "neon")]
pub fn breaks(blocks: &[[u8; 64]]) -> Vec<usize> {
    let wanted = load(&breaks::WANTED);
    breaks::of_blocks(blocks, |block| {
        // Loaded so that four neighbours stand in one lane of four vectors, their results shift together in order.
        #[allow(unsafe_code, reason = "the array has as many bytes as are loaded")]
        let uint8x16x4_t(a, b, c, d) = unsafe { vld4q_u8(block.as_ptr()) };
        let is_wanted = |bytes| vceqq_u8(vqtbl1q_u8(wanted, vandq_u8(bytes, vdupq_n_u8(15))), bytes);
        let (low, high) =
            (vsriq_n_u8::<1>(is_wanted(b), is_wanted(a)), vsriq_n_u8::<1>(is_wanted(d), is_wanted(c)));
        let four = vsriq_n_u8::<2>(high, low);
        let bits = vshrn_n_u16::<4>(vreinterpretq_u16_u8(vsriq_n_u8::<4>(four, four)));
        vget_lane_u64::<0>(vreinterpret_u64_u8(bits))
    })
}

#[inline]
#[target_feature(enable = "neon")]
pub fn within(block: &[u8; 16], low: u8, high: u8) -> u32 {
    let is_within = vcleq_u8(vsubq_u8(load(block), vdupq_n_u8(low)), vdupq_n_u8(high - low));
    let bits = vandq_u8(is_within, vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201)));
    vaddvq_u16(vreinterpretq_u16_u8(vzip1q_u8(bits, vextq_u8::<8>(bits, bits)))).into()
}

#[target_feature(enable = "neon")]
pub fn template(text: &[u8], seed: u64) -> u64 {
    let halves = |[a, b, c, d]: [u64; 4]| {
        [vcombine_u64(vcreate_u64(a), vcreate_u64(b)), vcombine_u64(vcreate_u64(c), vcreate_u64(d))]
    };
    let (mut sums, mut keys, steps) = ([vdupq_n_u64(0); 2], halves(template::KEYS), halves(template::STEPS));
    template::each_block(text, |block| {
        for (at, half) in block.as_chunks().0.iter().enumerate() {
            let half = vreinterpretq_u64_u8(vqsubq_u8(vsubq_u8(load(half), vdupq_n_u8(b'0')), vdupq_n_u8(9)));
            let keyed = veorq_u64(half, keys[at]);
            sums[at] = vmlal_u32(
                vaddq_u64(sums[at], vextq_u64::<1>(half, half)),
                vmovn_u64(keyed),
                vshrn_n_u64::<32>(keyed),
            );
            keys[at] = vaddq_u64(keys[at], steps[at]);
        }
    });
    let [low, high] = sums;
    let sums = [
        vgetq_lane_u64::<0>(low),
        vgetq_lane_u64::<1>(low),
        vgetq_lane_u64::<0>(high),
        vgetq_lane_u64::<1>(high),
    ];
    template::combine(sums, text.len(), seed)
}

/// `body` has from 32 to 4096 bytes.
#[target_feature(enable = "neon")]
pub fn sums(body: &[u8]) -> [u32; 3] {
    let tables = shape::WEIGHTS.each_ref().map(|weights| load(weights));
    let mut totals = [0; 3];
    let (blocks, rest) = body.as_chunks::<16>();
    let last = body.last_chunk().zip(shape::KEEP.as_flattened()[16 + rest.len()..].first_chunk());
    let mut last = last.map_or(vdupq_n_u8(0), |(bytes, keep)| vandq_u8(load(bytes), load(keep)));
    // No lane of 16 bits overflows within so many blocks.
    for blocks in blocks.chunks(127) {
        let mut sums = [vdupq_n_u16(0); 3];
        let mut add = |block| {
            // From 16 on, the look-up gives zero.
            let letter = vsubq_u8(vorrq_u8(block, vdupq_n_u8(0x20)), vdupq_n_u8(b'k'));
            sums = std::array::from_fn(|at| vpadalq_u8(sums[at], vqtbl1q_u8(tables[at], letter)));
        };
        add(std::mem::replace(&mut last, vdupq_n_u8(0)));
        blocks.iter().for_each(|block| add(load(block)));
        totals = std::array::from_fn(|at| totals[at] + vaddlvq_u16(sums[at]));
    }
    totals
}
