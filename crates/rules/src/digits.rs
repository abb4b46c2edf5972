//! Lines that differ only in their digits are read alike, so what was found in one holds for the next.

pub use rootrank_kernels::template::of as template;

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
