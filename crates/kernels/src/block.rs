//! What is asked of sixteen bytes at once. It takes only instructions that every processor of a target has, so that it
//! can be inlined anywhere.

pub(crate) const LANES: usize = 16;

/// The first on targets with vector instructions, and else the second.
macro_rules! either {
    ($vector:expr, $portable:expr) => {{
        #[cfg(any(
            all(target_arch = "x86_64", target_feature = "sse2"),
            all(target_arch = "aarch64", target_feature = "neon")
        ))]
        #[allow(unsafe_code, reason = "every processor of the target has these instructions")]
        return unsafe { $vector };
        #[allow(unreachable_code, reason = "other targets reach it")]
        $portable
    }};
}

/// A bit for each byte from `low` to `high`.
#[inline(always)]
pub(crate) fn within(block: &[u8; LANES], low: u8, high: u8) -> u32 {
    either!(crate::vector::within(block, low, high), portable_within(block, low, high))
}

pub(crate) fn portable_within(bytes: &[u8], low: u8, high: u8) -> u32 {
    bytes.iter().rev().fold(0, |bits, byte| 2 * bits + u32::from((low..=high).contains(byte)))
}

/// Two words in which all ten digits are 0, and other bytes stay distinct.
#[inline(always)]
pub fn without_digits(block: &[u8; LANES]) -> [u64; 2] {
    either!(crate::vector::without_digits(block), portable_without_digits(block))
}

fn portable_without_digits(block: &[u8; LANES]) -> [u64; 2] {
    let both = u128::from_le_bytes(block.map(|byte| byte.wrapping_sub(b'0').saturating_sub(9)));
    [both as u64, (both >> 64) as u64]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_processor_gives_the_same() {
        let bytes: Vec<_> = (0..=255).collect();
        for block in bytes.array_windows() {
            assert_eq!(without_digits(block), portable_without_digits(block));
            for (low, high) in [(b'0', b'9'), (0, 0), (255, 255), (100, 200)] {
                assert_eq!(within(block, low, high), portable_within(block, low, high));
            }
        }
    }
}
