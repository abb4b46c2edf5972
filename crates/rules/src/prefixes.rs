//! Finds the prefix that a line begins with. Patterns that begin alike share their first steps.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use crate::{
    Prefix, digits,
    template::{self, Field, Piece},
};

/// No name or free text in a prefix is longer.
const REACH: usize = 160;
const MAX_FIELDS: usize = 6;

#[derive(Clone, Debug)]
pub struct Prefixes {
    /// For each first byte, the steps that may take it.
    first: Vec<Vec<u16>>,
    steps: Vec<Step>,
    roots: Vec<u16>,
    key: u64,
}

#[derive(Clone, Debug)]
struct Step {
    piece: Piece,
    /// For `{any}`, the text that ends it.
    until: Vec<u8>,
    next: Vec<u16>,
    /// The bytes with which a pattern can go on after it.
    may_precede: [bool; 256],
    /// The prefix whose pattern ends here.
    ends: Option<Arc<Prefix>>,
}

/// A prefix at the start of a line.
pub struct Found<'c, 'l> {
    pub prefix: &'c Prefix,
    pub rest: &'l [u8],
    fields: Fields<'l>,
}

#[derive(Clone, Copy)]
struct Fields<'l> {
    all: [(Field, &'l [u8]); MAX_FIELDS],
    count: usize,
}

impl<'l> Found<'_, 'l> {
    /// Those that say something of the writer.
    pub fn fields(&self) -> &[(Field, &'l [u8])] {
        &self.fields.all[..self.fields.count]
    }
}

/// Asked about a prefix that needs confirming, with the whole line from it on and the rest after it.
pub type Confirm<'a> = &'a mut dyn FnMut(&Prefix, (&[u8], &[u8])) -> bool;

impl Prefixes {
    /// A pattern that does not parse is left out: loading has reported it.
    pub fn new<'c>(prefixes: impl IntoIterator<Item = &'c Prefix>) -> Self {
        let mut all = Self { first: Vec::new(), steps: Vec::new(), roots: Vec::new(), key: 0 };
        let mut hasher = rustc_hash::FxHasher::default();
        for prefix in prefixes {
            (&prefix.patterns, &prefix.unless_before, &prefix.confirmed_by, prefix.supervises)
                .hash(&mut hasher);
            let shared = Arc::new(prefix.clone());
            let patterns = prefix.patterns.iter().filter_map(|pattern| template::parse(pattern).ok());
            patterns.for_each(|pieces| all.add(&shared, &pieces));
        }
        all.key = hasher.finish();
        for at in 0..all.steps.len() {
            let Step { next, ends, .. } = &all.steps[at];
            let mut bytes = [ends.is_some(); 256];
            for next in next.iter().map(|&next| &all.steps[usize::from(next)]) {
                match &next.piece {
                    Piece::Text(text) if !text[0].is_ascii_digit() => bytes[usize::from(text[0])] = true,
                    _ => bytes = [true; 256],
                }
            }
            all.steps[at].may_precede = bytes;
        }
        let may_take = |step: u16, byte| all.steps[usize::from(step)].may_begin_with(byte);
        all.first = (0..=255)
            .map(|byte| all.roots.iter().copied().filter(|&step| may_take(step, byte)).collect())
            .collect();
        all
    }

    /// Sets with the same find the same.
    pub fn key(&self) -> u64 {
        self.key
    }

    fn add(&mut self, prefix: &Arc<Prefix>, pieces: &[Piece]) {
        let mut last: Option<usize> = None;
        for (at, piece) in pieces.iter().enumerate() {
            let until = match (piece, pieces.get(at + 1)) {
                (Piece::Field(Field::Any), Some(Piece::Text(text))) => text.clone(),
                _ => Vec::new(),
            };
            let Ok(new) = u16::try_from(self.steps.len()) else { return };
            let siblings = last.map_or(&self.roots, |last| &self.steps[last].next);
            let known = siblings.iter().map(|&step| usize::from(step));
            let known = known
                .into_iter()
                .find(|&step| (&self.steps[step].piece, &self.steps[step].until) == (piece, &until));
            if known.is_none() {
                last.map_or(&mut self.roots, |last| &mut self.steps[last].next).push(new);
                self.steps.push(Step {
                    piece: piece.clone(),
                    until,
                    next: Vec::new(),
                    may_precede: [true; 256],
                    ends: None,
                });
            }
            last = known.or(Some(new.into()));
        }
        last.map(|last| self.steps[last].ends.get_or_insert(prefix.clone()));
    }

    /// Of patterns that begin alike the longest wins, and otherwise the first.
    #[inline]
    pub fn longest<'c, 'l>(&'c self, line: &'l [u8], confirm: Confirm) -> Option<Found<'c, 'l>> {
        let steps = &self.first[usize::from(*line.first()?)];
        let mut fields = Fields { all: [(Field::Any, &[][..]); MAX_FIELDS], count: 0 };
        let (prefix, rest) = self.walk(steps, line, line, &mut fields, confirm)?;
        Some(Found { prefix, rest, fields })
    }

    fn walk<'c, 'l>(
        &'c self,
        steps: &[u16],
        line: &'l [u8],
        bytes: &'l [u8],
        fields: &mut Fields<'l>,
        confirm: Confirm,
    ) -> Option<(&'c Prefix, &'l [u8])> {
        let (count, mut name) = (fields.count, None);
        for step in steps.iter().map(|&step| &self.steps[usize::from(step)]) {
            let Some(length) = step.length(bytes, &mut name) else { continue };
            let (taken, rest) = bytes.split_at(length);
            if rest.first().is_some_and(|&byte| !step.may_precede[usize::from(byte)]) {
                continue;
            }
            if let Piece::Field(field) = step.piece
                && field.tells_of_writer()
                && count < MAX_FIELDS
            {
                (fields.all[count], fields.count) = ((field, taken), count + 1);
            }
            if !step.next.is_empty()
                && let Some(found) = self.walk(&step.next, line, rest, fields, confirm)
            {
                return Some(found);
            }
            if let Some(prefix) = step.ends.as_deref()
                && !prefix.unless_before.iter().any(|text| begins(rest, text.as_bytes()))
                && (prefix.confirmed_by.is_empty() || confirm(prefix, (line, rest)))
            {
                return Some((prefix, rest));
            }
            fields.count = count;
        }
        None
    }
}

impl Field {
    fn tells_of_writer(self) -> bool {
        !matches!(self, Self::Number | Self::Word | Self::Time | Self::Any | Self::Padding | Self::Gap)
    }

    fn is_number(self) -> bool {
        matches!(
            self,
            Self::Rank | Self::LocalRank | Self::LikelyRank | Self::Task | Self::Pid | Self::Number
        )
    }
}

impl Step {
    fn may_begin_with(&self, byte: u8) -> bool {
        match &self.piece {
            Piece::Text(text) => digits::fold(text[0]) == digits::fold(byte),
            Piece::Field(Field::Padding) => byte == b' ' || byte.is_ascii_digit(),
            Piece::Field(Field::Level) => b"CDEFIW".contains(&byte),
            Piece::Field(Field::Time) => byte.is_ascii_digit() || b"ADFJMNOSTW".contains(&byte),
            Piece::Field(field) if field.is_number() => byte.is_ascii_digit(),
            Piece::Field(Field::Any | Field::Gap | Field::WidePid) => true,
            Piece::Field(_) => is_name_byte(byte),
        }
    }

    /// How many bytes it takes from the start of these. `name` keeps the length of the name there for other steps.
    #[inline]
    fn length(&self, bytes: &[u8], name: &mut Option<usize>) -> Option<usize> {
        let field = match &self.piece {
            Piece::Text(text) => {
                let same = digits::common_start(text, bytes);
                // Editors drop the space that ends the prefix of an empty line.
                let is_whole = same == text.len() || (same == bytes.len() && text[same..] == *b" ");
                return is_whole.then_some(same);
            }
            Piece::Field(field) => *field,
        };
        let bytes = &bytes[..bytes.len().min(REACH)];
        let mut name = || *name.get_or_insert_with(|| run(bytes, is_name_byte));
        match field {
            Field::Padding => Some(run(bytes, |byte| byte == b' ')),
            Field::Gap => Some(usize::from(bytes.starts_with(b" "))),
            Field::Any if self.until[0].is_ascii_digit() => {
                (0..bytes.len()).find(|&at| begins(&bytes[at..], &self.until))
            }
            Field::Any => rootrank_kernels::search::places(bytes, [self.until[0]])
                .find(|&at| begins(&bytes[at..], &self.until)),
            Field::Time => time_length(bytes),
            Field::WidePid => {
                Some(run(bytes, |byte| byte == b' ' || byte.is_ascii_digit())).filter(|&length| length >= 5)
            }
            Field::Level => {
                let length = run(bytes, |byte| byte.is_ascii_uppercase());
                matches!(
                    &bytes[..length],
                    b"DEBUG" | b"INFO" | b"WARNING" | b"ERROR" | b"CRITICAL" | b"FATAL"
                )
                .then_some(length)
            }
            Field::Host => Some(name()).filter(|&length| may_be_host(&bytes[..length])),
            Field::FullHost => Some(name()).filter(|&length| has_domain(&bytes[..length])),
            Field::Node => Some(name()).filter(|&length| looks_like_node(&bytes[..length])),
            Field::Tag | Field::Container => {
                Some(name()).filter(|&length| bytes[..length].iter().any(|byte| !byte.is_ascii_alphabetic()))
            }
            _ if field.is_number() => {
                Some(run(bytes, |byte| byte.is_ascii_digit())).filter(|length| (1..=20).contains(length))
            }
            _ => Some(name()).filter(|&length| length > 0),
        }
    }
}

/// A digit of a pattern stands for any digit.
fn begins(bytes: &[u8], text: &[u8]) -> bool {
    digits::common_start(bytes, text) == text.len()
}

#[inline]
fn run(bytes: &[u8], keep: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !keep(byte)).unwrap_or(bytes.len())
}

fn is_name_byte(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// `[train.py:12345]` is a place in a source file, and `12:30:45` a time.
#[inline]
fn may_be_host(name: &[u8]) -> bool {
    let is_source = matches!(
        name,
        [.., b'.', b'c' | b'h']
            | [.., b'.', b'p', b'y']
            | [.., b'.', b'c', b'c' | b'u']
            | [.., b'.', b'g', b'o']
            | [.., b'.', b'c', b'p', b'p']
    );
    !is_source && name != b"PID" && !name.iter().all(u8::is_ascii_digit)
}

/// `dec12.hsn.example.org`, and not `layer1.0.conv1.weight` or an address.
fn has_domain(name: &[u8]) -> bool {
    let mut labels = name.split(|&byte| byte == b'.');
    labels.next().is_some_and(looks_like_node)
        && labels.clone().count() >= 3
        && labels.clone().all(|label| label.first().is_some_and(u8::is_ascii_lowercase))
        && labels.next_back().is_some_and(|last| last.len() <= 3)
}

/// A node's name stands before a colon, as any word may.
#[inline]
fn looks_like_node(name: &[u8]) -> bool {
    (name.iter().any(u8::is_ascii_digit) && !name.starts_with(b"rank") && may_be_host(name))
        || name == b"localhost"
}

/// A stamp with `hh:mm:ss`, perhaps with a date before it and a fraction, a year or a zone after it.
fn time_length(bytes: &[u8]) -> Option<usize> {
    let mut start = 0;
    // `Tue Dec 29 `, with or without the weekday.
    while start < 8 && matches!(bytes[start..], [b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z', b' ', ..]) {
        start += 4;
    }
    let colon =
        start + bytes[start..].iter().take(16).position(|byte| !b"0123456789-/. T_".contains(byte))?;
    let [b'0'..=b'9', b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9', ..] =
        bytes.get(colon.checked_sub(2)?..).filter(|_| bytes[0] != b' ' && start != 4 || colon == 9)?
    else {
        return None;
    };
    let digits_after = |at: usize| bytes[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = colon + 6;
    while matches!(bytes[end..], [b'.' | b',', b'0'..=b'9', ..]) {
        end += 1 + digits_after(end);
    }
    Some(match bytes[end..] {
        [b'Z', ..] => end + 1,
        [b'+' | b'-', b'0' | b'1', _, b':', _, _, ..] => end + 6,
        [b'+' | b'-', b'0' | b'1', ..] if digits_after(end) == 4 => end + 5,
        [b' ', b'2', b'0', ..] if start > 0 && digits_after(end) == 4 => end + 5,
        _ => end,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_ends_where_its_message_begins() {
        for stamp in [
            "2026-04-22T21:34:20.123456000Z",
            "2026-04-22 21:34:20,123",
            "2026-04-22T21:34:20+08:00",
            "04-29 08:20:50",
            "21:34:20",
            "Tue Dec 29 14:25:46 2026",
            "Dec  9 14:25:46",
        ] {
            assert_eq!(time_length(format!("{stamp} 12 steps").as_bytes()), Some(stamp.len()), "{stamp}");
        }
        assert_eq!([b"12:30 lunch", b"Day 3 of 12"].map(|line| time_length(line)), [None, None]);
    }
}
