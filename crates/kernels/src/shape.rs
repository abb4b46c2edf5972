//! The shape of a line: a hash of its letters from `k` to `z`, which numbers, hexadecimal ones too, do not change.
//!
//! The hash ignores the letters' order and has sixteen of them: that makes it three
//! table look-ups and sums, which vector instructions do for 32 bytes at once. Digests store it, so it must not change.

pub(crate) const WEIGHTS: [[u8; 16]; 3] = [
    [151, 23, 211, 67, 109, 241, 7, 181, 83, 139, 43, 229, 59, 197, 101, 13],
    [37, 173, 89, 251, 11, 127, 199, 53, 233, 19, 163, 71, 223, 97, 3, 149],
    [193, 61, 5, 131, 239, 47, 103, 227, 29, 179, 251, 17, 113, 41, 167, 79],
];

/// Bytes of it, from some offset, mask the part of a line's last block that an earlier block had.
pub(crate) const KEEP: [[u8; 32]; 2] = [[0; 32], [255; 32]];

fn combine(sums: [u32; 3]) -> u32 {
    sums.into_iter().fold(0, |hash: u32, sum| hash.wrapping_mul(0x9e37_79b1).wrapping_add(sum))
}

/// `body` has at most 4096 bytes.
pub fn portable(body: &[u8]) -> u32 {
    /// A letter's three weights, 21 bits apart.
    static PACKED: [u64; 256] = {
        let (mut table, mut letter) = ([0; 256], 0);
        while letter < 16 {
            let packed = WEIGHTS[0][letter] as u64
                | (WEIGHTS[1][letter] as u64) << 21
                | (WEIGHTS[2][letter] as u64) << 42;
            (table[b'k' as usize + letter], table[b'K' as usize + letter]) = (packed, packed);
            letter += 1;
        }
        table
    };
    let sum: u64 = body.iter().map(|&byte| PACKED[usize::from(byte)]).sum();
    combine([0, 21, 42].map(|shift| (sum >> shift) as u32 & 0x1f_ffff))
}

/// Zero for a line with none of those letters.
pub fn of(body: &[u8]) -> u32 {
    // Within this length no sum outgrows its 21 bits.
    let body = &body[..body.len().min(4096)];
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if body.len() >= 32 && crate::vector::is_present() {
        #[allow(unsafe_code, reason = "the processor has just been found to have these instructions")]
        return combine(unsafe { crate::vector::sums(body) });
    }
    portable(body)
}

/// A finer hash, which is not stored. A short line has too few of the sixteen letters to be told by them, and the
/// start of any line may be its level.
#[inline]
pub fn refined(shape: u32, body: &[u8]) -> u32 {
    // A table's row of numbers is output, and a rule of dashes is not.
    let shape = if shape == 0 { body.iter().take(48).any(u8::is_ascii_digit).into() } else { shape };
    let letters = &body[..ignores_from(body.len()).unwrap_or(body.len())];
    let letters =
        letters.iter().filter(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'+' | b'|' | 0xe4..=0xe9));
    letters.fold(shape, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
}

/// In a body of this length, the place from which on no hash here changes with the letters `a` to `f`.
#[inline]
pub fn ignores_from(length: usize) -> Option<usize> {
    (length >= 48).then_some(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_do_not_change_a_shape() {
        assert_eq!(of(b"step 9 ptr 0x7fab loss 2.5"), of(b"step 12000 ptr 0x55d0c3000000 loss 0.125"));
        assert_ne!(of(b"step 9 loss 2.5"), of(b"step 9 loss nan"));
    }

    #[test]
    fn every_processor_gives_the_same_shape() {
        let bytes: Vec<_> = (0..600_u32).map(|at| (at * 37) as u8).chain([b'n'; 3496]).collect();
        (0..700)
            .chain([2047, 2048, 4095, 4096])
            .for_each(|length| assert_eq!(of(&bytes[..length]), portable(&bytes[..length])));
    }
}
