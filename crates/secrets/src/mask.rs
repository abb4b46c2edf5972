//! Replaces each secret in a text by stars.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use memchr::memmem::Finder;
use regex::Regex;
use rootrank_facts::Arrange;

use crate::{
    assignment, command,
    cues::{self, Cue},
    knowledge::KNOWN,
    random, url,
};

pub const MASK: &str = "***";

pub(crate) type Span = Range<usize>;

pub fn mask(text: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\n', text.trim_ascii_end().as_bytes()).is_none() {
        return mask_line(text);
    }
    let mut lines = Lines::default();
    text.split_inclusive('\n').map(|line| lines.mask(line)).collect::<String>().into()
}

/// For lines that follow each other, since a private key spans several.
#[derive(Default)]
pub struct Lines {
    is_in_key: bool,
}

impl Lines {
    pub fn mask<'t>(&mut self, line: &'t str) -> Cow<'t, str> {
        let body = random::last_word(line).filter(|_| self.is_in_key);
        let is_body = body.clone().is_some_and(|it| it.len() > 3 && random::is_alone(line, it.start));
        let was_in_key = std::mem::replace(&mut self.is_in_key, is_body || random::key_line(line).is_some());
        self.is_in_key |= key_start(line).is_some() && !line.contains(KEY_END);
        match body.filter(|_| was_in_key && is_body) {
            Some(body) => mask_line(&line[..body.start]) + MASK + &line[body.end..],
            None => mask_line(line),
        }
    }
}

fn mask_line(line: &str) -> Cow<'_, str> {
    /// As a terminal gets them, and as JSON and Python spell them.
    static COLOURS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:\x1b|\\+(?:u001[bB]|x1[bB]|033|e))\[[0-9;]*[A-Za-z]").expect("it is well formed")
    });
    let may_have_colours = memchr::memchr2(0x1b, b'\\', line.as_bytes()).is_some() && line.contains('[');
    let plain = if may_have_colours { COLOURS.replace_all(line, "") } else { line.into() };
    let mut spans = secrets(&plain);
    if spans.is_empty() {
        return line.into();
    }
    spans.arrange_by_key(|span| span.start);
    let (mut masked, mut done) = (String::with_capacity(plain.len()), 0);
    for span in spans {
        if span.start > done || masked.is_empty() {
            masked.extend([&plain[done..span.start], MASK]);
        }
        done = done.max(span.end);
    }
    (masked + &plain[done..]).into()
}

fn secrets(line: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    // Each kind goes on where it stopped, so that no line takes quadratic time.
    let (mut name_end, mut token_end, mut url_end) = (0, 0, 0);
    let (mut call_end, mut has_pipe) = (0, false);
    cues::each(line, |at, cue| match cue {
        Cue::Name if at >= name_end => name_end = assignment::find(line, at, &mut spans),
        Cue::Prefix if at >= token_end => token_end = random::token(line, at, &mut spans),
        Cue::Url if at >= url_end => url_end = url::find(line, at, &mut spans),
        Cue::ChineseName(length) if at >= name_end => {
            name_end = assignment::after_chinese(line, at + length, &mut spans)
        }
        Cue::Call(length) if at >= call_end => call_end = assignment::items(line, at + length, &mut spans),
        Cue::Piped if !std::mem::replace(&mut has_pipe, true) => spans.extend(command::echoed(&line[..at])),
        Cue::Scheme => spans.extend(assignment::after_scheme(line, at)),
        Cue::Program(index) => command::find(line, at, &KNOWN.command[index], &mut spans),
        _ => {}
    });
    spans.extend(random::key_line(line));
    if let Some(start) = key_start(line) {
        let end = line.rfind(KEY_END).filter(|&end| end >= start).unwrap_or(line.trim_ascii_end().len());
        spans.push(start..end.max(start));
    }
    spans.retain(|span| !span.is_empty() && &line[span.clone()] != MASK);
    spans
}

const KEY_END: &str = "-----END";

/// Where the body of a private key begins.
fn key_start(line: &str) -> Option<usize> {
    static BEGIN: LazyLock<Finder> = LazyLock::new(|| Finder::new("-----BEGIN "));
    let name = BEGIN.find(line.as_bytes())? + 5;
    let end = name + line[name..].find("-----")?;
    line[name..end].contains("PRIVATE KEY").then_some(end + 5)
}
