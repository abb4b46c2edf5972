//! Takes out what a terminal or a web page adds to a log: colour codes, and no-break spaces for spaces.

use std::borrow::Cow;

use memchr::memmem;

pub const ESCAPE: u8 = 0x1b;
pub const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();

pub fn begins_with_mark(bytes: &[u8]) -> bool {
    bytes.starts_with(&[ESCAPE]) || bytes.starts_with(NO_BREAK_SPACE)
}

pub fn append(line: &[u8], out: &mut Vec<u8>) {
    for part in anstream::adapter::strip_bytes(line) {
        let mut start = 0;
        for at in memchr::memchr_iter(NO_BREAK_SPACE[0], part) {
            if part[at..].starts_with(NO_BREAK_SPACE) {
                out.extend_from_slice(&part[start..at]);
                out.push(b' ');
                start = at + NO_BREAK_SPACE.len();
            }
        }
        out.extend_from_slice(&part[start..]);
    }
}

pub fn line(line: &[u8]) -> Cow<'_, [u8]> {
    // With no branch for a byte, it is vectorised.
    if line.iter().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) {
        return line.into();
    }
    let mut out = Vec::with_capacity(line.len());
    append(line, &mut out);
    out.into()
}

/// Text without colour codes and no-break spaces. It goes line by line, as an unclosed code would eat what follows.
pub fn plain_text(bytes: &[u8]) -> String {
    if memchr::memchr(ESCAPE, bytes).or_else(|| memmem::find(bytes, NO_BREAK_SPACE)).is_none() {
        return crate::text::of(bytes).into_owned();
    }
    let mut out = Vec::with_capacity(bytes.len());
    bytes.split_inclusive(|&byte| byte == b'\n').for_each(|line| append(line, &mut out));
    crate::text::of(&out).into_owned()
}
