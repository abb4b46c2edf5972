//! The template of a line: a hash of its length and of all its bytes, in which one digit is as good as another.
//!
//! It is built as XXH3 is, from four sums that vector instructions keep side by side. Nothing stores it.

pub(crate) const BLOCK: usize = 32;
/// The keys of the first block, and what is added for each next one.
pub(crate) const KEYS: [u64; 4] =
    [0xbe4b_a423_396c_feb8, 0x1cad_21f7_2c81_017c, 0xdb97_9083_e96d_d4de, 0x1f67_b3b7_a4a4_4072];
pub(crate) const STEPS: [u64; 4] =
    [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f, 0x1656_67b1_9e37_79f9, 0x85eb_ca77_c2b2_ae63];

#[inline(always)]
pub fn of(text: &[u8], seed: u64) -> u64 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if crate::vector::is_present() {
        #[allow(unsafe_code, reason = "the processor has just been found to have these instructions")]
        return unsafe { crate::vector::template(text, seed) };
    }
    portable(text, seed)
}

pub fn portable(text: &[u8], seed: u64) -> u64 {
    let (mut sums, mut keys) = ([0_u64; 4], KEYS);
    each_block(text, |block| {
        // All ten digits become 0, and other bytes stay distinct.
        let block = block.map(|byte| byte.wrapping_sub(b'0').saturating_sub(9));
        for (lane, &word) in block.as_chunks().0.iter().enumerate() {
            let word = u64::from_le_bytes(word);
            let keyed = word ^ keys[lane];
            sums[lane] = sums[lane].wrapping_add((keyed & 0xffff_ffff) * (keyed >> 32));
            sums[lane ^ 1] = sums[lane ^ 1].wrapping_add(word);
            keys[lane] = keys[lane].wrapping_add(STEPS[lane]);
        }
    });
    combine(sums, text.len(), seed)
}

/// The last block overlaps the one before it, or is padded.
#[inline(always)]
pub(crate) fn each_block(text: &[u8], mut add: impl FnMut(&[u8; BLOCK])) {
    text[..text.len().saturating_sub(1)].as_chunks().0.iter().for_each(&mut add);
    match text.last_chunk() {
        Some(last) => add(last),
        None => {
            let mut padded = [0; BLOCK];
            padded[..text.len()].copy_from_slice(text);
            add(&padded);
        }
    }
}

#[inline(always)]
pub(crate) fn combine([a, b, c, d]: [u64; 4], length: usize, seed: u64) -> u64 {
    let mix = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        product as u64 ^ (product >> 64) as u64
    };
    let all = mix(a ^ KEYS[2], b ^ KEYS[3]).wrapping_add(mix(c ^ KEYS[0], d ^ KEYS[1]));
    mix(all ^ seed.wrapping_mul(STEPS[0]), length as u64 ^ STEPS[1])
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
                let is_same = of(&other, 1) == of(&line[..length], 1);
                assert_eq!(is_same, line[at].is_ascii_digit(), "{length} {at}");
            }
        }
    }

    #[test]
    fn the_same_blocks_in_another_order_are_another_template() {
        let blocks = [[b' '; 16], [b'0'; 16], [b'-'; 16], *b"       0.0000000"];
        let line = |number: usize| (0..7).flat_map(|at| blocks[number >> (2 * at) & 3]).collect::<Vec<_>>();
        let all = (0..1 << 14).flat_map(|number| [0, 1].map(|seed| of(&line(number), seed)));
        assert_eq!(all.collect::<std::collections::HashSet<_>>().len(), 1 << 15);
    }

    #[test]
    fn every_processor_gives_the_same_template() {
        let bytes: Vec<_> = (0..600_u32).map(|at| (at * 37) as u8).collect();
        (0..600).for_each(|length| assert_eq!(of(&bytes[..length], 7), portable(&bytes[..length], 7)));
    }
}
