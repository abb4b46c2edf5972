//! Python tracebacks. Frames of several ranks interleave, so only the exception's line is trusted.

use rootrank_facts::{Fact, Fault, Role, Says};
use rootrank_rules::Hit;
use rustc_hash::FxHashMap;

use crate::{Marker, context::Context, faults, streams::Streams};

/// Lines of a file within which the exception follows its `Traceback`; a thousand ranks may write between them.
const REACH: u64 = 5000;
/// A frame's own line is followed by its source line and by a line of carets.
const FRAME_LINES: u64 = 3;
const USUAL_ENDINGS: [&str; 6] = ["Error", "Exception", "Interrupt", "Exit", "Timeout", "StopIteration"];

pub const MARKERS: &[Marker] = &[
    ("Exception ignored", |cx| {
        cx.memory.python.ignored_at = cx.number + 1;
        None
    }),
    ("Traceback (most recent call last)", begin),
    ("x across cluster]", |cx| {
        cx.open().stream.folded = true;
        None
    }),
];

/// The tracebacks of one file that have not reached their exception.
#[derive(Clone, Default)]
pub struct Tracebacks {
    count: u32,
    /// By stream, what is to be said if its latest traceback never ends.
    unended: FxHashMap<usize, Fact>,
    /// The stream and the line of the latest frame.
    last_frame: Option<(usize, u64)>,
    ignored_at: u64,
}

fn begin(cx: &mut Context) -> Option<()> {
    // A logger that prints a traceback below the level of an error has handled the exception.
    let prefix = &cx.text[..cx.text.len() - cx.body.len()];
    if cx.number != cx.memory.python.ignored_at && !prefix.contains("WARNING ") && !prefix.contains("INFO ") {
        cx.open().tracebacks += cx.body.matches("Traceback (").count() as u32;
        cx.memory.python.count += 1;
        cx.memory.traceback_until = cx.number + REACH;
        let says = Says::Fault(Fault { rule: "python.traceback-cut".into(), ..Fault::default() }.into());
        let fact = Fact { line: cx.number, time: cx.time, text: cx.quote(), says };
        cx.memory.python.unended.insert(cx.speaker, fact);
    }
    cx.understood = true;
    None
}

/// Reports an exception that no rule knew.
pub fn read(cx: &mut Context, hits: &[Hit]) {
    if cx.number > cx.memory.traceback_until {
        return;
    }
    let is_open = cx.open().tracebacks > 0;
    if is_open && cx.body.contains("File \"") && cx.body.contains("\", line ") {
        cx.memory.python.last_frame = Some((cx.speaker, cx.number));
    }
    let plain = exception(cx.body, cx.is_identified()).filter(|_| is_open).map(|name| (cx.speaker, name));
    let Some((stream, name)) = plain.or_else(|| straight_after_frame(cx)) else {
        cx.understood |= is_open && cx.body.starts_with("  ");
        return;
    };
    cx.streams.open[stream].tracebacks -= 1;
    let tracebacks = &mut cx.memory.python;
    (tracebacks.count, tracebacks.last_frame) = (tracebacks.count.saturating_sub(1), None);
    if tracebacks.count == 0 {
        cx.memory.traceback_until = 0;
    }
    let is_known = hits.iter().any(|hit| hit.rule.victim || hit.rule.role != Role::Symptom);
    if !is_known {
        let fault = Fault { rule: "python.exception".into(), code: Some(name.into()), ..Fault::default() };
        faults::push(cx, stream, fault, false);
    }
}

/// There an exception may stand behind a prefix that is not known here, or lack the label of its frames.
fn straight_after_frame<'a>(cx: &Context<'a, '_>) -> Option<(usize, &'a str)> {
    let (stream, _) = cx.memory.python.last_frame.filter(|&(stream, line)| {
        (1..=FRAME_LINES).contains(&(cx.number - line)) && cx.streams.open[stream].tracebacks > 0
    })?;
    if (stream != cx.speaker && cx.is_identified()) || cx.body.contains("    ") {
        return None;
    }
    let mut names = cx.body.split([' ', ']']).filter_map(|word| exception(word.strip_suffix(':')?, false));
    let is_usual = |name: &&str| USUAL_ENDINGS.iter().any(|end| name.ends_with(end) && name != end);
    Some((stream, names.find(is_usual)?))
}

/// A traceback after which its writer reported nothing was cut short, by a kill or by whoever copied the log.
pub fn finish(tracebacks: &Tracebacks, streams: &mut Streams) {
    for (&stream, fact) in &tracebacks.unended {
        let Some(open) = streams.open.get_mut(stream).filter(|open| open.tracebacks > 0) else { continue };
        let is_later_fault = |other: &Fact| other.line >= fact.line && matches!(other.says, Says::Fault(_));
        if !open.stream.facts.iter().any(is_later_fault) {
            open.push(fact.clone());
        }
    }
}

/// Source lines of a traceback are indented by four; a launcher's summary indents the exception by two.
pub fn is_source_line(cx: &Context) -> bool {
    cx.streams.open[cx.speaker].tracebacks > 0 && cx.body.starts_with("    ") && !cx.body.contains("[FUNC:")
}

fn exception(body: &str, is_one_writer: bool) -> Option<&str> {
    let line = body.strip_prefix("  ").unwrap_or(body);
    let end = line.find(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '.')).unwrap_or(line.len());
    let (path, rest) = line.split_at(end);
    let name = path.rsplit('.').next().filter(|name| name.starts_with(|c: char| c.is_ascii_uppercase()))?;
    let is_usual = USUAL_ENDINGS.iter().any(|ending| name.ends_with(ending));
    let is_class = name.contains(|c: char| c.is_ascii_lowercase()) && (is_one_writer || path.contains('.'));
    let ends_well = rest.is_empty() || rest.starts_with(':') || (is_usual && rest.starts_with('('));
    ((is_usual || is_class) && ends_well).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_exception_line_has_a_name() {
        assert_eq!(exception("json.decoder.JSONDecodeError: x", false), Some("JSONDecodeError"));
        assert_eq!(exception("KeyboardInterrupt", false), Some("KeyboardInterrupt"));
        assert_eq!(exception("BadShard: 3", true), Some("BadShard"));
        for line in ["    raise ValueError(x)", "  File \"a.py\", line 1", "INFO: x", "Loss: 3"] {
            assert_eq!(exception(line, false), None, "{line}");
        }
    }
}
