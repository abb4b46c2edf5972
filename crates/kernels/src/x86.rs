//! The paths for x86-64.

use std::{arch::x86_64::*, sync::LazyLock};

use crate::{breaks, shape, template};

/// Whether the processor has the instructions that these paths enable.
#[inline]
pub fn is_present() -> bool {
    static IS_PRESENT: LazyLock<bool> = LazyLock::new(|| {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
    });
    *IS_PRESENT
}

/// The first 32 bytes.
#[inline]
#[target_feature(enable = "avx2")]
#[allow(unsafe_code, reason = "the slice is cut to as many bytes as are loaded")]
fn load(bytes: &[u8]) -> __m256i {
    unsafe { _mm256_loadu_si256(bytes[..32].as_ptr().cast()) }
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub fn breaks(blocks: &[[u8; 64]]) -> Vec<usize> {
    let wanted = load([breaks::WANTED; 2].as_flattened());
    let bits = |bytes: &[u8]| {
        let bytes = load(bytes);
        let only = _mm256_shuffle_epi8(wanted, _mm256_and_si256(bytes, _mm256_set1_epi8(15)));
        u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(only, bytes)) as u32)
    };
    breaks::of_blocks(blocks, |block| bits(&block[..32]) | bits(&block[32..]) << 32)
}

#[inline]
#[target_feature(enable = "sse2")]
#[allow(unsafe_code, reason = "the array has as many bytes as are loaded")]
fn load_block(block: &[u8; 16]) -> __m128i {
    unsafe { _mm_loadu_si128(block.as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "sse2")]
pub fn within(block: &[u8; 16], low: u8, high: u8) -> u32 {
    let (bytes, all) = (load_block(block), |byte: u8| _mm_set1_epi8(byte as i8));
    let nearest = if low == high { all(low) } else { _mm_min_epu8(_mm_max_epu8(bytes, all(low)), all(high)) };
    _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, nearest)) as u32
}

#[target_feature(enable = "avx2")]
pub fn template(text: &[u8], seed: u64) -> u64 {
    let words = |[a, b, c, d]: [u64; 4]| _mm256_set_epi64x(d as i64, c as i64, b as i64, a as i64);
    let (mut sums, mut keys) = (_mm256_setzero_si256(), words(template::KEYS));
    template::each_block(text, |block| {
        let block =
            _mm256_subs_epu8(_mm256_sub_epi8(load(block), _mm256_set1_epi8(b'0' as i8)), _mm256_set1_epi8(9));
        let keyed = _mm256_xor_si256(block, keys);
        let products = _mm256_mul_epu32(keyed, _mm256_srli_epi64::<32>(keyed));
        sums =
            _mm256_add_epi64(sums, _mm256_add_epi64(products, _mm256_shuffle_epi32::<0b01_00_11_10>(block)));
        keys = _mm256_add_epi64(keys, words(template::STEPS));
    });
    let sums = [
        _mm256_extract_epi64::<0>(sums),
        _mm256_extract_epi64::<1>(sums),
        _mm256_extract_epi64::<2>(sums),
        _mm256_extract_epi64::<3>(sums),
    ];
    template::combine(sums.map(i64::cast_unsigned), text.len(), seed)
}

/// `body` has at least 32 bytes.
#[target_feature(enable = "avx2")]
pub fn sums(body: &[u8]) -> [u32; 3] {
    let table = |weights: [u8; 16]| load([weights; 2].as_flattened());
    let tables = [table(shape::WEIGHTS[0]), table(shape::WEIGHTS[1]), table(shape::WEIGHTS[2])];
    let mut sums = [_mm256_setzero_si256(); 3];
    let mut add = |block| {
        let letter =
            _mm256_sub_epi8(_mm256_or_si256(block, _mm256_set1_epi8(0x20)), _mm256_set1_epi8(b'k' as i8));
        // From 16 on this sets the top bit, for which the look-up gives zero.
        let index = _mm256_adds_epu8(letter, _mm256_set1_epi8(0x70));
        for (sum, table) in sums.iter_mut().zip(tables) {
            let weights = _mm256_shuffle_epi8(table, index);
            *sum = _mm256_add_epi64(*sum, _mm256_sad_epu8(weights, _mm256_setzero_si256()));
        }
    };
    let (blocks, rest) = body.as_chunks::<32>();
    for block in blocks {
        add(load(block));
    }
    add(_mm256_and_si256(load(&body[body.len() - 32..]), load(&shape::KEEP.as_flattened()[rest.len()..])));
    let total = |sum| {
        let halves = _mm_add_epi64(_mm256_castsi256_si128(sum), _mm256_extracti128_si256::<1>(sum));
        (_mm_cvtsi128_si64(halves) + _mm_extract_epi64::<1>(halves)) as u32
    };
    [total(sums[0]), total(sums[1]), total(sums[2])]
}
