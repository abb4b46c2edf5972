//! Searches within one line, sixteen bytes at a time. There, the searchers of `str` and `memchr` take longer to set up
//! or to call than these take to run.

const LANES: usize = 16;

/// A bit for each byte from `low` to `high`. It takes only instructions that every processor of a target has, so that it
/// can be inlined anywhere.
#[inline(always)]
fn within(block: &[u8; LANES], low: u8, high: u8) -> u32 {
    #[cfg(any(
        all(target_arch = "x86_64", target_feature = "sse2"),
        all(target_arch = "aarch64", target_feature = "neon")
    ))]
    #[allow(unsafe_code, reason = "every processor of the target has these instructions")]
    return unsafe { crate::vector::within(block, low, high) };
    #[allow(unreachable_code, reason = "other targets reach it")]
    portable_within(block, low, high)
}

fn portable_within(bytes: &[u8], low: u8, high: u8) -> u32 {
    bytes.iter().rev().fold(0, |bits, byte| 2 * bits + u32::from((low..=high).contains(byte)))
}

/// The same for the sixteen bytes from `at` on, or as many as are left.
#[inline(always)]
fn within_at(text: &[u8], at: usize, low: u8, high: u8) -> u32 {
    match (text[at..].first_chunk(), text.last_chunk()) {
        (Some(block), _) => within(block, low, high),
        (None, Some(last)) => within(last, low, high) >> (at + LANES - text.len()),
        (None, None) => portable_within(&text[at..], low, high),
    }
}

/// The places of the bits that `bits_at` gives for each block.
#[inline(always)]
fn each(length: usize, mut bits_at: impl FnMut(usize) -> u32) -> impl Iterator<Item = usize> {
    let (mut next, mut bits) = (0, 0);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while bits == 0 {
                bits = if next < length { bits_at(next) } else { return None };
                next += LANES;
            }
            let at = next - LANES + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(at)
        },
    )
}

/// The places of these bytes.
#[inline(always)]
pub fn places<const N: usize>(text: &[u8], wanted: [u8; N]) -> impl Iterator<Item = usize> {
    each(
        text.len(),
        #[inline(always)]
        move |at| wanted.into_iter().fold(0, |bits, byte| bits | within_at(text, at, byte, byte)),
    )
}

/// Where each run of digits begins.
#[inline(always)]
pub fn numbers(text: &[u8]) -> impl Iterator<Item = usize> {
    let mut earlier = 0;
    each(
        text.len(),
        #[inline(always)]
        move |at| {
            let digits = within_at(text, at, b'0', b'9');
            digits & !(digits << 1 | std::mem::replace(&mut earlier, digits) >> (LANES - 1))
        },
    )
}

/// The first place of a keyword.
#[inline]
pub fn find(line: &[u8], keyword: &[u8]) -> Option<usize> {
    let Some(last) = keyword.len().checked_sub(1) else { return Some(0) };
    // Many begin or end with a space, which tells little.
    let first = usize::from(last > 2 && keyword[0] == b' ');
    let last = last - usize::from(last > 2 && keyword[last] == b' ');
    let (a, b, is_at) = (keyword[first], keyword[last], |&at: &usize| line[at..].starts_with(keyword));
    let starts = line.len().checked_sub(keyword.len())? + 1;
    let (firsts, lasts) = (&line[first..][..starts], &line[last..][..starts]);
    let in_block = |start: usize, firsts, lasts| {
        let mut bits = within(firsts, a, a) & within(lasts, b, b);
        while bits != 0 && !is_at(&(start + bits.trailing_zeros() as usize)) {
            bits &= bits - 1;
        }
        (bits != 0).then(|| start + bits.trailing_zeros() as usize)
    };
    // The last block overlaps the one before it.
    let Some((last_firsts, last_lasts)) = firsts.last_chunk().zip(lasts.last_chunk()) else {
        return (0..starts).filter(|&at| firsts[at] == a).find(is_at);
    };
    let mut start = 0;
    for (firsts, lasts) in firsts.as_chunks().0.iter().zip(lasts.as_chunks().0) {
        if let found @ Some(_) = in_block(start, firsts, lasts) {
            return found;
        }
        start += LANES;
    }
    in_block(starts - LANES, last_firsts, last_lasts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts() -> impl Iterator<Item = Vec<u8>> {
        let byte =
            |seed: usize| b"a 0]9[/:\xdb"[((seed as u32).wrapping_mul(0x9e37_79b1) >> 7) as usize % 997 % 9];
        (0..2000).map(move |seed| (0..seed % 70).map(|at| byte(seed * 70 + at * at)).collect())
    }

    #[test]
    fn every_processor_marks_the_same_bytes() {
        let bytes: Vec<_> = (0..=255).collect();
        for block in bytes.array_windows() {
            for (low, high) in [(b'0', b'9'), (0, 0), (255, 255), (100, 200)] {
                assert_eq!(within(block, low, high), portable_within(block, low, high));
            }
        }
    }

    #[test]
    fn they_find_what_a_plain_search_finds() {
        for text in texts() {
            let all = || 0..text.len();
            assert!(places(&text, *b"[]").eq(all().filter(|&at| b"[]".contains(&text[at]))));
            let is_digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
            assert!(numbers(&text).eq(all().filter(|&at| is_digit(at) && !is_digit(at.wrapping_sub(1)))));
            for keyword in [&b""[..], b"0", b" a", b" 0] ", b"x", &text[text.len() * 3 / 4..]] {
                assert_eq!(find(&text, keyword), memchr::memmem::find(&text, keyword));
            }
        }
    }
}
