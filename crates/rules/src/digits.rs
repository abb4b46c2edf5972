//! Lines that differ only in their digits are read alike, so what was found in one holds for the next.

use rootrank_kernels::block::without_digits;

/// Every digit becomes 0. It has no branch, so a loop over it is vectorised.
#[inline(always)]
pub fn fold(byte: u8) -> u8 {
    if byte.is_ascii_digit() { b'0' } else { byte }
}

pub fn folded(text: &[u8]) -> Vec<u8> {
    text.iter().copied().map(fold).collect()
}

/// How many bytes the two begin with alike.
#[inline]
pub fn common_start(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| fold(**a) == fold(**b)).count()
}

/// A hash of the folded text.
#[inline(always)]
pub fn template(text: &[u8], seed: u64) -> u64 {
    let mix = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        product as u64 ^ (product >> 64) as u64
    };
    // No block waits for the product of the one before it; the key tells their places apart.
    let add = |(sum, key): (u64, u64), block: &[u8; 16]| {
        let [low, high] = without_digits(block);
        (
            sum.wrapping_add(mix(low ^ key, high ^ key.rotate_left(29))),
            key.wrapping_add(0x8ebc_6af0_9c88_c6e3),
        )
    };
    let last = text.last_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..text.len()].copy_from_slice(text);
        padded
    });
    let (sum, _) = add(text.as_chunks().0.iter().fold((0, 0x5899_65cc_7537_4cc3), add), &last);
    mix(sum ^ seed.wrapping_mul(0xa076_1d64_78bd_642f), text.len() as u64 ^ 0xe703_7ed1_a0b4_28db)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_ignores_digits_and_nothing_else() {
        let line = b"step 17 of 400 on node-a: loss 2.5031, grad norm 0.88, rate 3e-4, tokens 1048576";
        for length in 1..=line.len() {
            for at in 0..length {
                let mut other = line[..length].to_vec();
                other[at] = b'9';
                let is_same = template(&other, 1) == template(&line[..length], 1);
                assert_eq!(is_same, line[at].is_ascii_digit(), "{length} {at}");
            }
        }
    }

    #[test]
    fn the_same_blocks_in_another_order_are_another_template() {
        let blocks = [[b' '; 16], [b'0'; 16], [b'-'; 16], *b"       0.0000000"];
        let line = |number: usize| (0..7).flat_map(|at| blocks[number >> (2 * at) & 3]).collect::<Vec<_>>();
        let all = (0..1 << 14).flat_map(|number| [0, 1].map(|seed| template(&line(number), seed)));
        assert_eq!(all.collect::<std::collections::HashSet<_>>().len(), 1 << 15);
    }
}
