//! The head of a line of a library's own log, as CANN writes it: `[LEVEL] MODULE(PID,NAME):TIME`.

use rootrank_rules::Level;

use crate::text;

/// The level of a line, and the rest from its module on. Nearly all bytes of a job pass through here.
#[inline(always)]
pub fn level(line: &[u8]) -> Option<(Level, &[u8])> {
    let (level, rest) = match line {
        [b'[', b'I', b'N', b'F', b'O', b']', rest @ ..] => (Level::Info, rest),
        [b'[', b'D', b'E', b'B', b'U', b'G', b']', rest @ ..] => (Level::Debug, rest),
        [b'[', b'E', b'R', b'R', b'O', b'R', b']', rest @ ..] => (Level::Error, rest),
        [b'[', b'E', b'V', b'E', b'N', b'T', b']', rest @ ..] => (Level::Event, rest),
        [b'[', b'T', b'R', b'A', b'C', b'E', b']', rest @ ..] => (Level::Trace, rest),
        [b'[', b'W', b'A', b'R', b'N', b'I', b'N', b'G', b']', rest @ ..] => (Level::Warning, rest),
        _ => return None,
    };
    let module = rest.strip_prefix(b" ").unwrap_or(rest);
    let open = bracket(module.first_chunk()?).unwrap_or(16);
    let is_record = match level {
        Level::Info | Level::Debug => looks_like_writer(module, open),
        _ => open > 0 && writer(&module[open..]).is_some(),
    };
    is_record.then_some((level, module))
}

/// Where the name of a module ends.
#[inline(always)]
fn bracket(name: &[u8; 16]) -> Option<usize> {
    text::places(name, *b"(").next()
}

/// Enough for the levels that are nearly all lines. `open` is the place of the bracket.
#[inline(always)]
fn looks_like_writer(module: &[u8], open: usize) -> bool {
    module[0].is_ascii_uppercase() && matches!(module[open..], [b'(', b'0'..=b'9' | b'-', ..])
}

/// Whether a line that starts so is a record of level INFO that tells nothing of its process.
#[inline(always)]
pub fn is_routine(head: &[u8; 32]) -> bool {
    let Some(module) = head.strip_prefix(b"[INFO] ") else { return false };
    let open = module.first_chunk().and_then(bracket);
    open.is_some_and(|open| looks_like_writer(module, open)) && !tells_identity(module)
}

/// Only these modules say who a process is, at levels that rules ignore.
#[inline]
pub fn tells_identity(module: &[u8]) -> bool {
    module.starts_with(b"HCC") || module.starts_with(b"ATRA")
}

/// `(PID,NAME):`. MindSpore's lines look alike, but have three fields or a colon here.
fn writer(rest: &[u8]) -> Option<(u32, &[u8])> {
    let rest = rest.strip_prefix(b"(")?;
    let (pid, rest) = text::number(rest.strip_prefix(b"-").unwrap_or(rest))?;
    let rest = rest.strip_prefix(b",")?;
    let end = text::places(&rest[..rest.len().min(64)], *b"),").next()?;
    Some((pid, rest[end..].strip_prefix(b"):")?))
}

pub struct Record<'a> {
    pub pid: u32,
    /// From the time stamp on.
    pub rest: &'a [u8],
}

pub fn parse(line: &[u8]) -> Option<Record<'_>> {
    let module = level(line)?.1;
    let (pid, rest) = writer(&module[module.iter().position(|&byte| byte == b'(')?..])?;
    Some(Record { pid, rest })
}
