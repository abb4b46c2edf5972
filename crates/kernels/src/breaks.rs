//! Finds the ends of lines and the bytes that may begin a colour code or a no-break space.
//!
//! A call of `memchr` for each line costs three times as much as this one pass, which has no branch for a line.

const ESCAPE: u8 = 0x1b;
const LEAD: u8 = "\u{a0}".as_bytes()[0];

/// The four differ in their low four bits, so one look-up gives the only byte that each byte may be.
pub(crate) const WANTED: [u8; 16] = {
    let (mut wanted, bytes, mut at) = ([1; 16], [b'\n', b'\r', ESCAPE, LEAD], 0);
    wanted[1] = 0;
    while at < bytes.len() {
        wanted[bytes[at] as usize % 16] = bytes[at];
        at += 1;
    }
    wanted
};

/// The places of all line feeds, carriage returns, escapes and first bytes of a no-break space.
pub fn find(text: &[u8]) -> Vec<usize> {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if crate::vector::is_present() {
        let (blocks, rest) = text.as_chunks();
        #[allow(unsafe_code, reason = "the processor has just been found to have these instructions")]
        let mut places = unsafe { crate::vector::breaks(blocks) };
        let is_wanted = |&at: &usize| WANTED[usize::from(text[at] % 16)] == text[at];
        places.extend((text.len() - rest.len()..text.len()).filter(is_wanted));
        return places;
    }
    portable(text)
}

pub fn portable(text: &[u8]) -> Vec<usize> {
    let found = memchr::memchr3_iter(b'\n', b'\r', ESCAPE, text).chain(memchr::memchr_iter(LEAD, text));
    let mut places: Vec<_> = found.collect();
    places.sort();
    places
}

/// `bits` gives a bit for each wanted byte of a block.
#[inline(always)]
pub(crate) fn of_blocks(blocks: &[[u8; 64]], bits: impl Fn(&[u8; 64]) -> u64) -> Vec<usize> {
    const BLOCK: usize = 64;
    const BLOCKS: usize = 16;
    let (mut places, mut found) = (Vec::with_capacity(blocks.len()), [0_u16; BLOCK * BLOCKS]);
    for (index, batch) in blocks.chunks(BLOCKS).enumerate() {
        let mut count = 0;
        for (at, block) in (0..).step_by(BLOCK).zip(batch) {
            let mut mask = bits(block);
            // The first place is written even if there is none, and then not counted.
            loop {
                found[count % found.len()] = at + mask.trailing_zeros() as u16;
                count += usize::from(mask != 0);
                mask &= mask.wrapping_sub(1);
                if mask == 0 {
                    break;
                }
            }
        }
        places.extend(found[..count].iter().map(|&at| index * BLOCK * BLOCKS + usize::from(at)));
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        let mixed = (0..5000_u32).map(|at| (at * at / 7) as u8);
        let text: Vec<_> = mixed.chain([b'\n'; 4200]).chain(0..=255).collect();
        for length in (0..200).chain([4096, 8192, text.len()]) {
            let plain: Vec<_> = (0..length).filter(|&at| b"\n\r\x1b\xc2".contains(&text[at])).collect();
            assert_eq!(find(&text[..length]), plain);
            assert_eq!(portable(&text[..length]), plain);
        }
    }
}
