//! Tells from a name whether its value is a secret.

use crate::knowledge::{KNOWN, has};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Nothing,
    /// A secret, if the value looks random.
    Perhaps,
    /// A secret, unless it stands in prose: `token`, `pass`.
    Likely,
    Secret,
}

pub fn holds(name: &str) -> Holds {
    let words = words(name);
    let any = |list: &[String]| words.iter().any(|word| has(list, word));
    let ends_in = |word: &str, end: &str| {
        word.len().checked_sub(end.len()).is_some_and(|start| word[start..].eq_ignore_ascii_case(end))
    };
    if words.last().is_none_or(|last| has(&KNOWN.about, last)) {
        return Holds::Nothing;
    }
    if words.iter().any(|word| KNOWN.secret.iter().any(|secret| ends_in(word, secret))) {
        return Holds::Secret;
    }
    let is_variable = !name.contains(|c: char| c.is_ascii_lowercase());
    // `HFTOKEN`
    let is_doubtful = |word: &&str| has(&KNOWN.doubtful, word) || (is_variable && ends_in(word, "token"));
    let Some(at) = words.iter().rposition(is_doubtful) else { return Holds::Nothing };
    let is_owned = at.checked_sub(1).is_some_and(|before| has(&KNOWN.owners, words[before]));
    match () {
        _ if is_owned => Holds::Secret,
        _ if any(&KNOWN.models) => Holds::Nothing,
        _ if is_variable && words.len() > 1 => Holds::Secret,
        _ if words.len() == 1 && !name.eq_ignore_ascii_case("key") => Holds::Likely,
        _ if at + 1 == words.len() => Holds::Perhaps,
        _ => Holds::Nothing,
    }
}

pub fn words(name: &str) -> Vec<&str> {
    let mut words = Vec::with_capacity(8);
    for mut part in name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()) {
        let is_hump = |&[a, b]: &[u8; 2]| a.is_ascii_lowercase() && b.is_ascii_uppercase();
        while let Some(at) = part.as_bytes().array_windows().position(is_hump) {
            words.push(&part[..=at]);
            part = &part[at + 1..];
        }
        // `TOKEN2`, but `S3`.
        let bare = part.trim_end_matches(|c: char| c.is_ascii_digit());
        words.push(if bare.len() > 1 { bare } else { part });
    }
    words
}
