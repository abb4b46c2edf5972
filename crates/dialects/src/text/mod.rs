//! Picking fields out of a line without a regex. Numbers are untrusted.

pub mod clock;
pub mod nodes;
pub mod numbered;
pub mod plain;
pub mod pointers;

use std::{
    hash::{Hash, Hasher},
    str::FromStr,
};

use rootrank_facts::MAX_RANK;
pub use rootrank_kernels::search::{find, places};

/// Declares a regex that is compiled at its first use.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(&$crate::text::ascii_classes($pattern)).expect("a valid built-in pattern")
        });
        &*REGEX
    }};
}
pub(crate) use regex;

/// Unicode classes take milliseconds to compile, and logs need none.
pub fn ascii_classes(pattern: &str) -> String {
    [(r"\d", "[0-9]"), (r"\w", "[0-9A-Za-z_]"), (r"\s", "[ \t]"), (r"\S", "[^ \t]"), (r"\b", r"(?-u:\b)")]
        .iter()
        .fold(pattern.to_owned(), |pattern, (class, ascii)| pattern.replace(class, ascii))
}

/// The `key[value]` and `key:[value]` pairs of a line.
pub struct Brackets<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Brackets<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut pairs, mut open) = (Vec::with_capacity(20), None);
        for at in places(text.as_bytes(), *b"[]") {
            if text.as_bytes()[at] == b'[' {
                open = Some(at);
            } else if let Some(open) = open.take() {
                let before = text[..open].trim_ascii_end();
                pairs.push((before.strip_suffix(':').unwrap_or(before), &text[open + 1..at]));
            }
        }
        Self(pairs)
    }

    /// The values of a key, in order.
    pub fn all(&self, key: &str) -> impl Iterator<Item = &'a str> {
        let is_key = move |before: &str| {
            before.as_bytes().last() == key.as_bytes().last()
                && before
                    .strip_suffix(key)
                    .is_some_and(|rest| !rest.as_bytes().last().is_some_and(u8::is_ascii_alphanumeric))
        };
        self.0.iter().filter(move |(before, _)| is_key(before)).map(|&(_, value)| value)
    }

    /// The first value, not empty, of the first of these keys that has one.
    #[inline]
    pub fn get(&self, keys: &[&str]) -> Option<&'a str> {
        keys.iter().find_map(|key| self.all(key).find(|value| !value.is_empty()))
    }

    pub fn index(&self, keys: &[&str]) -> Option<u32> {
        index(self.get(keys)?)
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let key =
            |before: &'a str| before.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or(before);
        self.0.iter().map(move |&(before, value)| (key(before), value)).filter(|(key, _)| !key.is_empty())
    }
}

#[inline(always)]
pub fn key(value: impl Hash) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

#[inline]
pub fn number(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (mut value, mut rest) = (0_u64, bytes);
    while let [digit @ b'0'..=b'9', more @ ..] = rest {
        (value, rest) = (value * 10 + u64::from(digit - b'0'), more);
        if value > u64::from(u32::MAX) {
            return None;
        }
    }
    (rest.len() < bytes.len()).then_some((value as u32, rest))
}

/// Bytes that are not UTF-8 become replacement characters.
#[inline]
pub fn of(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

/// Quicker than `contains` on one line.
#[inline]
pub fn holds(text: &str, key: &str) -> bool {
    find(text.as_bytes(), key.as_bytes()).is_some()
}

#[inline]
pub fn after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    find(text.as_bytes(), key.as_bytes()).map(|at| &text[at + key.len()..])
}

/// As the method of `str`, whose searcher takes longer to set up than to run on one line.
pub fn split_once<'a>(text: &'a str, key: &str) -> Option<(&'a str, &'a str)> {
    after(text, key).map(|rest| (&text[..text.len() - rest.len() - key.len()], rest))
}

/// What stands between any of these bytes.
#[inline]
pub fn pieces<const N: usize>(text: &[u8], ends: [u8; N]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    places(text, ends).chain([text.len()]).map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// The text up to a key, or all of it.
pub fn before<'a>(text: &'a str, key: &str) -> &'a str {
    split_once(text, key).map_or(text, |(start, _)| start)
}

/// The number that a text begins with.
pub fn leading<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim_ascii_start();
    let end =
        text.bytes().enumerate().position(|(at, byte)| !(byte.is_ascii_digit() || (at == 0 && byte == b'-')));
    text[..end.unwrap_or(text.len())].parse().ok()
}

pub fn number_after<T: FromStr>(text: &str, key: &str) -> Option<T> {
    leading(after(text, key)?)
}

/// A rank, a group's size or a card: small enough to be one, which also rules out -1 and 4294967295 for "none".
pub fn index(text: &str) -> Option<u32> {
    leading(text).filter(|&number| number <= MAX_RANK)
}

pub fn index_after(text: &str, key: &str) -> Option<u32> {
    index(after(text, key)?)
}

/// The name, address or identifier that follows a key.
pub fn word_after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let rest = after(text, key)?.trim_ascii_start();
    let word = rest.split(|c: char| !(c.is_ascii_alphanumeric() || "._-".contains(c))).next()?;
    Some(word.trim_end_matches('.')).filter(|word| !word.is_empty())
}

/// `IP%NIC` without the interface.
pub fn address(text: &str) -> Option<String> {
    text.split('%').next().map(str::trim).filter(|address| !address.is_empty()).map(Into::into)
}

/// A PCI address in any spelling, as `0000:9b:00`.
pub fn bus(text: &str) -> Option<String> {
    let text = text.split('.').next()?;
    let mut parts = text.rsplit(':').map(|part| u32::from_str_radix(part, 16));
    let (device, bus) = (parts.next()?.ok()?, parts.next()?.ok()?);
    Some(format!("{:04x}:{bus:02x}:{device:02x}", parts.next().and_then(Result::ok).unwrap_or(0)))
}

const QUOTE_BYTES: usize = rootrank_facts::Quote::BYTES;

/// The part of a line to keep as evidence: its start or, in a long one, what lies around `focus`.
pub fn quote(line: &str, focus: usize) -> String {
    if focus <= QUOTE_BYTES - 100 {
        return line[..line.floor_char_boundary(QUOTE_BYTES)].trim_ascii().to_owned();
    }
    // Cut off from its name, a secret could not be told later.
    let [start, focus, end] = [focus.saturating_sub(4096), focus, focus + QUOTE_BYTES - 40];
    let [start, focus, end] = [start, focus, end].map(|at| line.floor_char_boundary(at));
    let masked = rootrank_secrets::mask(&line[start..end]);
    masked[masked.floor_char_boundary(masked.len().saturating_sub(end - focus + 40))..]
        .trim_ascii()
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_a_whole_word() {
        let fields =
            Brackets::new("localRank[1], remote rank:[24], info:[tag[a_b], server[]] rank[4294967295]");
        assert_eq!(fields.get(&["Rank"]), None);
        assert_eq!(fields.index(&["remote rank"]), Some(24));
        assert_eq!(fields.get(&["server", "tag"]), Some("a_b"));
        assert_eq!(fields.all("rank").last().and_then(index), None);
    }

    #[test]
    fn bus_addresses_have_one_spelling() {
        for text in ["0000:9B:00.0", "PCI:0000:9b:00", "00000000:9b:00.0", "9b:00"] {
            assert_eq!(bus(text).as_deref(), Some("0000:9b:00"));
        }
    }
}
