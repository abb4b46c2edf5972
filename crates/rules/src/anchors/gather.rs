//! The gate for eight positions at a time, which takes a third less time where gathers are fast.

use std::arch::x86_64::*;

use super::{BATCH, GATE_HASH, GATE_ROWS, Word};

const LANES: usize = 8;
const SHIFT: i32 = 32 - GATE_ROWS.ilog2() as i32;

/// AMD from Zen 3, and Intel from Alder Lake and Sapphire Rapids. Before those, single loads are faster: on Intel
/// several times, under the microcode against Downfall.
pub fn is_fast() -> bool {
    let is_late_amd = is_x86_feature_detected!("sse4a") && is_x86_feature_detected!("vaes");
    is_x86_feature_detected!("avx2") && (is_late_amd || is_x86_feature_detected!("avxvnni"))
}

#[target_feature(enable = "avx2")]
#[allow(unsafe_code, reason = "a load is of a slice of that length, and a slot is below GATE_ROWS")]
pub fn pass_gate(gate: &[u32; GATE_ROWS], words: &[Word; BATCH + 1]) -> u64 {
    let slots = |first: usize| {
        let words = unsafe { _mm256_loadu_si256(words[first..][..LANES].as_ptr().cast()) };
        _mm256_srli_epi32::<SHIFT>(_mm256_mullo_epi32(words, _mm256_set1_epi32(GATE_HASH as i32)))
    };
    let mut passed = 0;
    for first in (0..BATCH).step_by(LANES) {
        let rows = unsafe { _mm256_i32gather_epi32::<4>(gate.as_ptr().cast(), slots(first)) };
        // Shifting by 31 less the column brings its bit to the top.
        let bits = _mm256_sllv_epi32(rows, _mm256_andnot_si256(slots(first + 1), _mm256_set1_epi32(31)));
        passed |= u64::from(_mm256_movemask_ps(_mm256_castsi256_ps(bits)) as u8) << first;
    }
    passed
}
