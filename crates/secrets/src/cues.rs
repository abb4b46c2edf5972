//! Finds the places at which a secret may stand, so that the rest of a text costs one look-up for each byte.

use std::sync::LazyLock;

use crate::knowledge::KNOWN;

#[derive(Clone, Copy, PartialEq)]
pub enum Cue {
    /// A part of a name that may hold a secret.
    Name,
    /// The word before the credentials of an HTTP header.
    Scheme,
    Prefix,
    /// With its length.
    ChineseName(usize),
    Call(usize),
    /// A program reads a password that is piped to it.
    Piped,
    Url,
    /// An index into the commands.
    Program(usize),
}

const SLOTS: usize = 1 << 14;

struct Cues {
    all: Vec<(&'static str, Cue)>,
    /// For the hash of three bytes, 0 or the place in `alike` of the cues that may begin so.
    starts: Box<[u8; SLOTS]>,
    /// Places in `all`, in order.
    alike: Vec<Vec<usize>>,
}

static CUES: LazyLock<Cues> = LazyLock::new(|| {
    let with = |list: &'static [String], cue| list.iter().map(move |word| (word.as_str(), cue));
    let programs = KNOWN.command.iter().enumerate().map(|(at, it)| (it.program.as_str(), Cue::Program(at)));
    let all: Vec<_> = with(&KNOWN.secret, Cue::Name)
        .chain(with(&KNOWN.doubtful, Cue::Name))
        .chain(with(&KNOWN.prefixes, Cue::Prefix))
        .chain(KNOWN.chinese.iter().map(|word| (word.as_str(), Cue::ChineseName(word.len()))))
        .chain(KNOWN.calls.iter().map(|word| (word.as_str(), Cue::Call(word.len()))))
        .chain(programs)
        .chain([
            ("://", Cue::Url),
            (":\\/", Cue::Url),
            ("bearer ", Cue::Scheme),
            ("--password-stdin", Cue::Piped),
        ])
        .collect();
    let (mut starts, mut alike) = (Box::new([0; SLOTS]), vec![Vec::new()]);
    for (index, word) in all.iter().map(|(word, _)| word.as_bytes()).enumerate() {
        // A word of two letters counts only where a name's word ends.
        for &third in word.get(2..3).unwrap_or(b"=: _-\"'\\.") {
            let start = &mut starts[slot([word[0], word[1], third, 0])];
            if *start == 0 {
                *start = u8::try_from(alike.len()).expect("the tests build this table");
                alike.push(Vec::new());
            }
            alike[usize::from(*start)].push(index);
        }
    }
    alike.iter_mut().for_each(Vec::dedup);
    Cues { all, starts, alike }
});

/// Of the first three bytes, in any case.
#[inline(always)]
fn slot(bytes: [u8; 4]) -> usize {
    ((u32::from_le_bytes(bytes) | 0x20_2020).wrapping_mul(0x9e37_79b1 << 8) >> (32 - SLOTS.ilog2())) as usize
}

pub fn each(text: &str, mut visit: impl FnMut(usize, Cue)) {
    const BLOCK: usize = 8;
    let (Cues { all, starts, alike }, bytes) = (&*CUES, text.as_bytes());
    let start_at = |rest: &[u8]| match *rest {
        [a, b, c, ..] => starts[slot([a, b, c, 0])],
        _ => 0,
    };
    for first in (0..bytes.len()).step_by(BLOCK) {
        // Nearly every block has none, which takes no branch for a byte to tell.
        if let Some(block) = bytes[first..].first_chunk::<{ BLOCK + 3 }>()
            && block.array_windows().fold(0, |any, &four| any | starts[slot(four)]) == 0
        {
            continue;
        }
        for (at, start) in (first..bytes.len().min(first + BLOCK)).map(|at| (at, start_at(&bytes[at..]))) {
            for (word, cue) in alike[usize::from(start)].iter().map(|&index| all[index]) {
                let Some(found) = bytes.get(at..at + word.len()) else { continue };
                let ignores_case = matches!(cue, Cue::Name | Cue::Scheme);
                if found == word.as_bytes() || (ignores_case && found.eq_ignore_ascii_case(word.as_bytes())) {
                    visit(at, cue);
                }
            }
        }
    }
}
