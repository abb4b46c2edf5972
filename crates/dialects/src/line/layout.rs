//! Learns a prefix that nobody knows: the tokens that nearly all of a file's first lines begin with, digits aside.

use std::borrow::Cow;

use rootrank_facts::{Arrange, Source};
use rootrank_kernels::shape;
use rootrank_rules::{Prefix, Prefixes};

use super::{
    kind::{Kind, Traits},
    label::{Confirmed, Peeler},
};

/// How the lines of one file are to be read.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(crate) source: Source,
    pub(crate) learnt: Option<Prefixes>,
}

const LINES: usize = 48;
const MAX_TOKENS: usize = 24;
/// A prefix stands before all sorts of message. With fewer, it may be the start of the message itself.
const MIN_SHAPES: usize = 3;

impl Layout {
    pub(crate) fn new(source: Source, head: &[u8], known: &Prefixes) -> Self {
        let pattern = (source == Source::Console).then(|| learn(head, known)).flatten();
        let prefix = pattern.map(|pattern| Prefix { patterns: vec![pattern], ..Prefix::default() });
        Self { source, learnt: prefix.map(|prefix| Prefixes::new([&prefix])) }
    }
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._".contains(byte)
}

/// A word or one mark, and what follows it.
fn token(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = text.iter().take_while(|byte| is_word_byte(byte)).count();
    text.first().filter(|byte| byte.is_ascii_graphic()).map(|_| text.split_at(length.max(1)))
}

fn learn(head: &[u8], known: &Prefixes) -> Option<String> {
    let lines = crate::text::pieces(head, *b"\n").filter(|line| !line.trim_ascii().is_empty()).take(LINES);
    let (peeler, mut confirmed) = (Peeler { known, learnt: None }, Confirmed::default());
    let whole: Vec<_> = lines.map(|line| peeler.peel(line, &mut confirmed).body).collect();
    let needed = (whole.len() * 9).div_ceil(10).max(1);
    // Each line that still fits: its whole body, and the rest of it.
    let mut rests: Vec<_> = whole.iter().map(|&body| (body, body)).collect();
    let (mut pattern, mut best, mut has_mark) = (String::new(), None, false);
    for _ in 0..MAX_TOKENS {
        let is_first = pattern.is_empty();
        let next = |rest| token(if is_first { rest } else { <[u8]>::trim_ascii_start(rest) });
        let tokens: Vec<_> = rests.iter().map(|&(_, rest)| next(rest).map(|found| found.0)).collect();
        let Some((piece, fits)) = common(&tokens, needed) else { break };
        let last = tokens.iter().zip(&fits).find_map(|(token, &fits)| token.filter(|_| fits))?;
        rests = rests
            .iter()
            .zip(fits)
            .filter(|(_, fits)| *fits)
            .filter_map(|(&(body, rest), _)| Some((body, next(rest)?.1)))
            .collect();
        let (body, rest) = rests[0];
        let kind = Kind::of(&body[..body.len() - rest.len()], None).0;
        if kind.severity.is_some() || kind.has(Traits::PROGRESS) || !kind.classes.is_empty() {
            break;
        }
        pattern += if is_first { "" } else { "{_}" };
        pattern += if piece == "{number}" && pattern.to_ascii_lowercase().ends_with("rank{_}") {
            "{likely_rank}"
        } else {
            &piece
        };
        has_mark |= !last.iter().all(u8::is_ascii_alphanumeric);
        let is_spaced = rests.iter().all(|(_, rest)| matches!(rest, [] | [b' ' | b'\r', ..]));
        let closes = matches!(last, [b']' | b'|' | b'>' | b')' | b'}']);
        let may_end =
            closes || (is_spaced && has_mark && (last == b":" || last.iter().any(u8::is_ascii_digit)));
        // What is known to be a prefix tells more as that, so the unknown one ends before it.
        let is_prefixed = |&(_, rest): &(&[u8], &[u8])| {
            let rest = rest.strip_prefix(b" ").unwrap_or(rest);
            !peeler.peel(rest, &mut Confirmed::default()).label.is_empty()
        };
        let has_field = ["{number}", "{word}", "{tag}"].iter().any(|field| pattern.contains(field));
        // So it does after its last bracket.
        let opens =
            |(_, rest): &(&[u8], &[u8])| matches!(rest.trim_ascii_start(), [b'[' | b'(' | b'<' | b'{', ..]);
        let is_closed = closes && last != b"|" && rests.len() > 1 && has_field && !rests.iter().all(opens);
        let is_outer = (closes || rests.len() >= MIN_SHAPES) && has_field && rests.iter().any(is_prefixed);
        let meets_known = may_end && is_spaced && (is_closed || is_outer);
        if meets_known || (may_end && are_varied(&rests)) {
            best = Some(format!("{pattern}{}", if is_spaced { " " } else { "" }));
        }
        if meets_known {
            break;
        }
    }
    best
}

fn are_varied(rests: &[(&[u8], &[u8])]) -> bool {
    // What follows must differ from its first word on.
    let start = |rest: &[u8]| shape::refined(0, token(rest.trim_ascii_start()).map_or(&[], |found| found.0));
    let mut starts: Vec<_> = rests.iter().map(|(_, rest)| start(rest)).collect();
    starts.arrange();
    starts.dedup();
    starts.len() >= MIN_SHAPES
}

/// The piece of a pattern that enough of these tokens fit, and which of them do.
fn common(tokens: &[Option<&[u8]>], needed: usize) -> Option<(String, Vec<bool>)> {
    let pieces: Vec<_> = tokens.iter().map(|token| token.map(piece)).collect();
    let count = |piece: &Cow<str>| pieces.iter().flatten().filter(|other| *other == piece).count();
    let common = pieces.iter().flatten().take(LINES / 8).find(|piece| count(piece) >= needed)?;
    // A name that never changes tells no writers apart.
    let mut fitting =
        tokens.iter().zip(&pieces).filter(|(_, piece)| piece.as_ref() == Some(common)).map(|found| found.0);
    let first = fitting.next();
    let is_constant = common == "{tag}" && fitting.all(|token| Some(token) == first);
    Some((
        if is_constant { "{word}".into() } else { common.to_string() },
        pieces.iter().map(|piece| piece.as_ref() == Some(common)).collect(),
    ))
}

fn piece(token: &[u8]) -> Cow<'_, str> {
    let is_plain = token.iter().all(u8::is_ascii_alphabetic);
    match token {
        b"{" => "{{".into(),
        _ if token.iter().all(u8::is_ascii_digit) => "{number}".into(),
        // A date, a time, a month, a weekday or a zone.
        [b'0'..=b'9', ..] => "{word}".into(),
        [b'A'..=b'Z', _] | [b'A'..=b'Z', _, _] if is_plain => "{word}".into(),
        // Such as `node-a` or `gpu3`, which tells writers apart.
        [b'a'..=b'z' | b'A'..=b'Z', ..]
            if token.iter().any(|byte| byte.is_ascii_digit() || *byte == b'-') =>
        {
            "{tag}".into()
        }
        _ => crate::text::of(token),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINES: [&str; 5] =
        ["loading", "Traceback (most recent call last):", "  File \"a.py\"", "    f()", "KeyError: 3"];

    fn bodies(text: &str) -> Vec<String> {
        let known = Prefixes::new(rootrank_rules::Catalog::built_in().prefixes());
        let layout = Layout::new(Source::Console, text.as_bytes(), &known);
        let peeler = Peeler { known: &known, learnt: layout.learnt.as_ref() };
        let body =
            |line: &str| crate::text::of(peeler.peel(line.as_bytes(), &mut Confirmed::default()).body).into();
        text.lines().map(body).collect()
    }

    #[test]
    fn an_unknown_tag_or_stamp_is_peeled_with_the_indentation_left() {
        let prefixes: [fn(usize) -> String; 5] = [
            |at| format!("<site/w{}> ", at % 2),
            |at| format!("[{:6}.{at:03}s] ", at * 50),
            |at| format!("12/29/2026 02:23:0{at} PM | "),
            |at| format!("1798554180.{at:03} "),
            |at| format!("(job-7|{at})"),
        ];
        for prefix in prefixes {
            let text: String =
                LINES.iter().enumerate().map(|(at, line)| format!("{}{line}\n", prefix(at))).collect();
            assert_eq!(bodies(&text), LINES, "{}", prefix(0));
        }
    }

    #[test]
    fn the_start_of_a_message_is_no_prefix() {
        for start in ["ERROR: ", "Step 3: ", "[INFO] "] {
            let text: String =
                ["no mesh", "bad cell", "giving up"].map(|line| format!("{start}{line}\n")).concat();
            assert_eq!(bodies(&text), text.lines().collect::<Vec<_>>());
        }
    }
}
