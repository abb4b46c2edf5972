//! Any program's error, found by its severity, with the lines around it.
//!
//! ```text
//!      Error in routine cdiaghg (211):
//!      S matrix not positive definite
//! ```

use rootrank_facts::{About, Fact, Identity, Line, Message, Role, Says, Severity};
use rootrank_rules::{Classes, Hit};

use crate::{
    line::kind::Traits,
    stream::{context::Context, memory::Link},
    text::{self, regex},
};

/// A message goes on for at most this many lines with words, within `CONTINUES_WITHIN` lines of the file.
const MAX_AFTER: usize = 6;
const CONTINUES_WITHIN: u64 = 8;
const BEFORE_WITHIN: u64 = 4;
const MAX_TEXT: usize = 400;

/// Adds the line to the message above it, if it is that message's next. Returns how grave it is, if it goes on with an
/// exception's text.
pub fn continue_last(cx: &mut Context) -> Option<Severity> {
    let (stream, line) = cx.memory.last_message?;
    let (stream_goes_on, kind) = (stream == cx.speaker || !cx.is_identified(), cx.kind);
    let is_other = kind.has(Traits::PROGRESS)
        || kind.has(Traits::STACK)
        || kind.has(Traits::FRAME)
        || kind.classes.has(Classes::TEARDOWN | Classes::NOISE)
        || matches!(kind.severity, Some(Severity::Info | Severity::Death))
        || kind.closing.is_some();
    let (is_understood, frame) = (cx.understood, frame_of(cx.body));
    let is_near = stream_goes_on && cx.number - line <= CONTINUES_WITHIN;
    let Some(message) = cx.streams.open[stream].errors.at_line(line).filter(|_| is_near) else {
        cx.memory.last_message = None;
        return None;
    };
    let is_next = message.after.is_empty() && cx.number - line <= 2;
    if is_next
        && kind.classes.has(Classes::RECOVERY)
        && !kind.classes.has(Classes::IGNORED)
        && !kind.is_trouble()
        && message.severity != Severity::Death
        && !(message.severity == Severity::Fatal && message.exception.is_some())
    {
        message.severity = Severity::Warning;
    }
    if is_other || (is_understood && message.exception.is_none()) || message.after.len() == MAX_AFTER {
        cx.memory.last_message = None;
        return None;
    }
    // The lines of one banner are one message, as grave as the gravest.
    let follows = message.after.last().map_or(line, |last| last.number) + 1 == cx.number;
    if let Some(severity) =
        kind.severity.filter(|_| follows && frame.is_some() && frame == frame_of(&message.text))
    {
        message.severity = if severity.is_at_least(message.severity) { severity } else { message.severity };
        cx.is_quoted = true;
    }
    if cx.body.contains(char::is_alphabetic) {
        message.hint = message.hint.or(kind.classes.hint().filter(|_| is_next));
        message.after.push(Line { number: cx.number, text: text::quote(cx.text, cx.focus) });
    }
    message.exception.as_ref().map(|_| message.severity).filter(|_| !kind.is_trouble())
}

/// The signs that a banner puts before each of its lines.
fn frame_of(body: &str) -> Option<[u8; 2]> {
    body.trim_ascii_start().as_bytes().first_chunk().copied().filter(|start| b"*#!|%".contains(&start[0]))
}

/// Reports a line that is an error, unless a parser or a rule knows it for a mere consequence.
pub fn read(cx: &mut Context, hits: &[Hit]) {
    let is_cause = !hits.is_empty() && hits.iter().all(|hit| hit.rule.role == Role::Cause && !hit.cleared);
    let severity = match cx.kind.severity {
        _ if cx.is_boilerplate || (!is_cause && (cx.is_quoted || !hits.is_empty())) => return,
        Some(severity) if cx.kind.is_trouble() => severity,
        None if is_cause && !cx.kind.has(Traits::PROGRESS) => Severity::Error,
        _ => return,
    };
    match severity {
        Severity::Death => cx.died(),
        Severity::Fatal => cx.runs.ended(cx.number),
        _ => {}
    }
    if text::find(cx.body.as_bytes(), b": error: ").is_some() {
        cx.open().errors.excuse_usage();
    }
    let about = about(cx.kind.classes);
    if hits.is_empty() && about == About::Own && severity != Severity::Notice {
        name_writer(cx);
    }
    let (shape, work) = (cx.shape, cx.streams.work);
    if cx.streams.open[cx.speaker].errors.repeat(shape, work, cx.number) {
        return;
    }
    // Some programs print an exception without its traceback.
    let raised = regex!(r"^([\w.]*[A-Z]\w*(?:Error|Exception)): (.*)").captures(cx.body);
    let exception = raised.as_ref().map(|found| found[1].to_owned());
    let text =
        raised.and_then(|found| found.get(2)).map(|text| text.as_str()).or(text::after(cx.body, "what(): "));
    if exception.is_some() {
        cx.memory.tracebacks.entry(cx.speaker).or_default().previous = Some((cx.number, Link::None));
    }
    let (before, rule) = (lines_before(cx), hits.first().map(|hit| hit.rule.id.clone()));
    push(
        cx,
        Message {
            severity,
            about,
            rule,
            exception,
            text: shortened(text.unwrap_or(cx.body)),
            before,
            ..Message::default()
        },
        cx.kind.classes,
    );
}

pub fn about(classes: Classes) -> About {
    match () {
        _ if classes.has(Classes::CHILD) => About::Child,
        _ if classes.has(Classes::PEER) => About::Peer,
        _ if classes.has(Classes::SIGNAL) => About::Signal,
        _ => About::Own,
    }
}

pub fn shortened(text: &str) -> String {
    let text = text.trim_ascii();
    text[..text.floor_char_boundary(MAX_TEXT)].into()
}

/// The writer's ordinary lines that stand just above this one.
pub fn lines_before(cx: &mut Context) -> Vec<Line> {
    let mut lines = cx.streams.open[cx.labelled].last_lines();
    lines.retain(|line| cx.number - line.number <= BEFORE_WITHIN);
    lines.split_off(lines.len().saturating_sub(2))
}

pub fn push(cx: &mut Context, mut message: Message, classes: Classes) {
    (message.hint, message.device) = (classes.hint(), card(cx.body));
    let fact = Fact { line: cx.number, time: cx.time, text: cx.quote(), says: Says::Message(message.into()) };
    let (shape, work) = (cx.shape, cx.streams.work);
    cx.open().errors.push(shape, work, fact);
    // A message that only continues the one above leaves the next lines to that.
    if cx.memory.last_message.is_none() || cx.kind.severity.is_some_and(|it| it.is_at_least(Severity::Error))
    {
        cx.memory.last_message = Some((cx.speaker, cx.number));
    }
    cx.memory.block_until = cx.memory.block_until.max(cx.number + CONTINUES_WITHIN);
}

/// A rule has found that the line is about another than its writer.
pub fn move_to(cx: &mut Context, stream: usize) {
    if stream != cx.speaker && cx.memory.last_message == Some((cx.speaker, cx.number)) {
        cx.streams.reassign_errors(cx.speaker, stream, cx.number);
        cx.memory.last_message = Some((stream, cx.number));
    }
}

/// `Error on rank 3 (pid 4711, host n1)`, or `Rank 3: error`. Elsewhere in a line, a rank may be a peer's or a tensor's.
fn name_writer(cx: &mut Context) -> Option<()> {
    if cx.is_identified() || cx.label.outer.task.is_some() {
        return None;
    }
    let lower = cx.text[..cx.text.floor_char_boundary(200)].to_ascii_lowercase();
    let rank = regex!(
        r"(?:^\W*|[\]:] \W?|(?:error|fatal|failed|abort\w*)\W* (?:on|in|from|at|by) (?:mpi )?)(?:rank|proc|processor|pe)[ #:=_]*(\d+)\b"
    );
    // Finding the groups is ten times slower than finding that there are none.
    let rank = text::index(&rank.captures(rank.find(&lower)?.as_str())?[1])?;
    let pid = ["pid ", "pid=", "pid: "].iter().find_map(|key| text::number_after(&lower, key));
    let host =
        [" on host ", " on node ", "host=", "host: "].iter().find_map(|key| text::word_after(cx.text, key));
    let host = host.filter(|host| host.parse::<u32>().is_err()).map(Into::into);
    cx.written_by(Identity { likely_rank: Some(rank), pid, host: host.or(cx.outer().host), ..cx.outer() });
    Some(())
}

/// The card that an error names: `GPU 3 has`, `device_id=3`, `on device 3`.
pub fn card(line: &str) -> Option<u32> {
    if !["GPU ", "NPU ", "evice"].iter().any(|word| text::holds(line, word)) {
        return None;
    }
    let found =
        regex!(r"(?:\b[GN]PU |\b[Dd]evice[_ ]?[Ii][Dd] ?[=:] ?|\bon device )(\d{1,2})\b").captures(line)?;
    text::index(&found[1])
}
