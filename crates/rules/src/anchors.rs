//! Finds thousands of literals in text at gigabytes a second.
//!
//! An automaton takes a step for every byte. This looks at every fourth position only, and without a branch: the
//! *core* of a literal must cover one, so its four overlapping pieces are kept in a table of bits, the *gate*.
//! Behind the gate, the first bytes of the core, its *key*, are looked for at the four places where it may begin.

use rootrank_kernels::search;
use rustc_hash::FxHashMap;

const STRIDE: usize = 4;
/// The widths of pieces. The wider let far less through the gate, but need a longer core.
const LONG: usize = 2 * STRIDE;
const SHORT: usize = STRIDE;
const KEY: usize = SHORT + STRIDE - 1;
const GATE_ROWS: usize = 1 << 15;
const GATE_HASH: u32 = 0x9e37_79b1;
const SIEVE_WORDS: usize = 1 << 10;
/// Positions that pass the gate are gathered in one word.
const BATCH: usize = u64::BITS as usize;

type Word = [u8; STRIDE];

/// Pieces of these words would be found on most lines of a healthy log, so other pieces are preferred.
const COMMON: &str = "[INFO] HCCL( NCCL INFO Channel transport/ [rank0]: [Rank 0] python3.10/site-packages/torch/\
    utils/distributed.py: torch.cuda. megatron.core.datasets INFO: WARNING UserWarning: FutureWarning: is deprecated. \
    Please use instead. iteration step epoch elapsed time (ms): learning rate loss scale: grad norm: number of samples \
    tokens memory max allocated: reserved: size pointer 0x0000 checkpoint loading from the with for and device stream \
    optimizer forward backward batch model timeout failed, error: retried count[ dataType[ identifier[ rank[ server[ ";

#[derive(Debug)]
pub struct Anchors {
    literals: Vec<Vec<u8>>,
    /// Four bytes choose a row, and the next four a bit of it.
    gate: Box<[u32; GATE_ROWS]>,
    keys: Sieve,
    /// For a key, the last of its entries in `cores`.
    last: FxHashMap<u64, u32>,
    cores: Vec<Core>,
    /// Too short to be sure of covering a position.
    tiny: Vec<u32>,
}

#[derive(Debug)]
struct Core {
    literal: u32,
    /// Where it begins in the literal.
    offset: usize,
    /// The literal's first bytes.
    head: u64,
    /// The entry before this one with the same key.
    earlier: Option<u32>,
}

/// A set that may claim what it does not hold. Each member is two bits of one word, so a test is one load.
#[derive(Debug)]
struct Sieve(Box<[u64; SIEVE_WORDS]>);

impl Sieve {
    fn new() -> Self {
        Self(Box::new([0; _]))
    }

    #[inline(always)]
    fn slot(member: u64) -> (usize, u64) {
        let hash = member.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((hash >> (64 - SIEVE_WORDS.ilog2())) as usize, 1 << (hash >> 40 & 63) | 1 << (hash >> 46 & 63))
    }

    #[inline(always)]
    fn may_hold(&self, member: u64) -> bool {
        let (word, bits) = Self::slot(member);
        self.0[word] & bits == bits
    }

    fn insert(&mut self, member: u64) {
        let (word, bits) = Self::slot(member);
        self.0[word] |= bits;
    }
}

/// The first `width` bytes, padded with zeros.
#[inline(always)]
fn load(bytes: &[u8], width: usize) -> u64 {
    let word = match bytes.first_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    word & u64::MAX >> (64 - 8 * width)
}

#[inline(always)]
fn gate_slot(word: Word) -> u32 {
    u32::from_le_bytes(word).wrapping_mul(GATE_HASH) >> (32 - GATE_ROWS.ilog2())
}

/// Where the run of pieces begins of which the fewest are common, and of those the last.
fn rarest_core(literal: &[u8], width: usize, common: &Sieve) -> usize {
    let mut costs = [0; 32];
    let costs = &mut costs[..(literal.len() + 1 - width).min(32)];
    for (at, cost) in costs.iter_mut().enumerate() {
        let is_common = |width| u8::from(common.may_hold(load(&literal[at..], width)));
        *cost = 4 * is_common(width) + is_common(SHORT);
    }
    let runs = costs.windows(STRIDE).enumerate().rev();
    runs.min_by_key(|(_, run)| run.iter().sum::<u8>()).map_or(0, |(start, _)| start)
}

impl Anchors {
    /// A literal's id is its position in `literals`.
    pub fn new(literals: Vec<Vec<u8>>) -> Self {
        let mut common = Sieve::new();
        for at in 0..COMMON.len() {
            [SHORT, LONG].into_iter().for_each(|width| common.insert(load(&COMMON.as_bytes()[at..], width)));
        }
        let mut anchors = Self {
            literals: Vec::new(),
            gate: vec![0; GATE_ROWS].try_into().expect("of that length"),
            keys: Sieve::new(),
            last: FxHashMap::default(),
            cores: Vec::new(),
            tiny: Vec::new(),
        };
        for (id, literal) in (0..).zip(&literals) {
            match [LONG, SHORT].into_iter().find(|width| literal.len() >= width + STRIDE - 1) {
                Some(width) => anchors.add(id, literal, width, rarest_core(literal, width, &common)),
                None => anchors.tiny.push(id),
            }
        }
        Self { literals, ..anchors }
    }

    fn add(&mut self, id: u32, literal: &[u8], width: usize, offset: usize) {
        let core = &literal[offset..];
        for piece in core.windows(width).take(STRIDE) {
            let words = piece.as_chunks().0;
            self.gate[gate_slot(words[0]) as usize] |=
                words.get(1).map_or(u32::MAX, |&next| 1 << (gate_slot(next) % u32::BITS));
        }
        let key = load(core, KEY);
        self.keys.insert(key);
        let earlier = self.last.insert(key, self.cores.len() as u32);
        self.cores.push(Core { literal: id, offset, head: load(literal, KEY), earlier });
    }

    /// Appends the ids of the literals in `text`, each once.
    pub fn find(&self, text: &[u8], ids: &mut Vec<u32>) {
        let start = ids.len();
        self.locate(text, &mut |_, id| {
            if !ids[start..].contains(&id) {
                ids.push(id);
            }
        });
    }

    /// Reports where literals begin, with their ids, in no set order. Many lines at once cost less than each alone.
    pub fn locate(&self, text: &[u8], found: &mut dyn FnMut(usize, u32)) {
        let words = text.as_chunks().0;
        let mut done = 0;
        while done + 1 < words.len() {
            let rest = &words[done..];
            // A batch of known length is unrolled.
            let mut passed = match rest.first_chunk::<{ BATCH + 1 }>() {
                Some(batch) => self.pass_gate(batch),
                None => self.pass_gate(rest),
            };
            while passed != 0 {
                self.check(text, (done + passed.trailing_zeros() as usize) * STRIDE, found);
                passed &= passed - 1;
            }
            done += BATCH;
        }
        if let Some(last) = words.len().checked_sub(1) {
            self.check(text, last * STRIDE, found);
        }
        for &id in &self.tiny {
            let (literal, mut start) = (&self.literals[id as usize], 0);
            while let Some(at) = text.get(start..).and_then(|rest| search::find(rest, literal)) {
                found(start + at, id);
                start += at + literal.len().max(1);
            }
        }
    }

    /// A bit for each word but the last.
    #[inline(always)]
    fn pass_gate(&self, words: &[Word]) -> u64 {
        let Some((&last, words)) = words.split_last() else { return 0 };
        let (mut passed, mut column) = (0, gate_slot(last));
        for &word in words.iter().rev() {
            let row = gate_slot(word);
            passed = 2 * passed + u64::from(self.gate[row as usize] & 1 << (column % u32::BITS) != 0);
            column = row;
        }
        passed
    }

    /// Looks for the cores that begin at `at`, or just before it.
    #[inline(always)]
    fn check(&self, text: &[u8], at: usize, found: &mut dyn FnMut(usize, u32)) {
        let first = at.saturating_sub(STRIDE - 1);
        let mut places = (1 << (at - first + 1)) - 1;
        if let Some(around) = text[first..].first_chunk::<{ STRIDE + LONG }>() {
            let is_key = |skip: usize| u8::from(self.keys.may_hold(load(&around[skip..], KEY))) << skip;
            places &= (0..STRIDE).fold(0, |all, skip| all | is_key(skip));
        }
        while places != 0 {
            self.compare(text, first + places.trailing_zeros() as usize, found);
            places &= places - 1;
        }
    }

    #[inline(never)]
    fn compare(&self, text: &[u8], at: usize, found: &mut dyn FnMut(usize, u32)) {
        let mut next = self.last.get(&load(&text[at..], KEY)).copied();
        while let Some(core) = next.map(|index| &self.cores[index as usize]) {
            if let Some(rest) = at.checked_sub(core.offset).map(|start| &text[start..])
                && load(rest, KEY) == core.head
                && rest.starts_with(&self.literals[core.literal as usize])
            {
                found(at - core.offset, core.literal);
            }
            next = core.earlier;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |most| (0..random.usize(1..most)).map(|_| random.u8(b'a'..=b'b')).collect::<Vec<_>>();
        let literals: Vec<_> = (0..300).map(|_| word(16)).collect();
        let anchors = Anchors::new(literals.clone());
        for _ in 0..300 {
            let (text, mut found) = (word(400), Vec::new());
            anchors.find(&text, &mut found);
            found.sort_unstable();
            let plain =
                (0..).zip(&literals).filter(|(_, literal)| memchr::memmem::find(&text, literal).is_some());
            assert_eq!(found, plain.map(|(id, _)| id).collect::<Vec<u32>>());
        }
    }
}
