//! Python tracebacks. Frames of several ranks interleave, so each exception's line is one process's.
//!
//! ```text
//! Traceback (most recent call last):
//!   File "/srv/job/data.py", line 26, in __iter__
//!     yield self.decode(json.loads(line))
//! json.decoder.JSONDecodeError: Expecting value
//! ```

use rootrank_facts::{About, Fact, Fault, Line, Message, Role, Says, Severity, SourceFrame};
use rootrank_rules::{Classes, Hit};

use super::message;
use crate::{
    line::label::Label,
    line::{frames, kind::Traits},
    stream::{
        context::{Context, Marker},
        memory::{Link, Memory, Traceback},
        streams::Streams,
    },
    text,
};

/// Lines of a file within which the exception follows its `Traceback`; a thousand ranks may write between them.
const REACH: u64 = 5000;
/// A frame's own line is followed by its source line and by a line of carets.
const FRAME_LINES: u64 = 3;
const UNKNOWN: &str = "python.exception";
const MAX_USER_FRAMES: usize = 4;
const USUAL_ENDINGS: [&str; 6] = ["Error", "Exception", "Interrupt", "Exit", "Timeout", "StopIteration"];

pub const HEADER: &str = "Traceback (most recent call last)";
pub const CHAINING: [&str; 2] =
    ["During handling of the above exception", "The above exception was the direct cause"];

pub const MARKERS: &[Marker] = &[
    ("Exception in thread ", |cx| announce(cx, Severity::Notice)),
    // Hydra prints a traceback without its outermost frames, and exits.
    ("Error executing job with overrides", |cx| announce(cx, Severity::Fatal)),
    (HEADER, begin),
    ("Traceback of TorchScript", |cx| {
        // The next exception is the one that the interpreter's wraps.
        cx.memory.tracebacks.get(&cx.speaker)?.previous.filter(|(_, link)| *link == Link::Wraps)?;
        begin(cx)
    }),
    (CHAINING[0], chain),
    (CHAINING[1], chain),
    ("x across cluster]", |cx| {
        cx.open().stream.folded = true;
        None
    }),
];

fn announce(cx: &mut Context, severity: Severity) -> Option<()> {
    cx.memory.announced = Some((cx.number, severity));
    None
}

fn chain(cx: &mut Context) -> Option<()> {
    cx.memory.tracebacks.get_mut(&cx.speaker)?.previous.as_mut()?.1 = Link::Chained;
    None
}

fn begin(cx: &mut Context) -> Option<()> {
    let announced = cx.memory.announced.take().filter(|(line, _)| cx.number - line <= 1).map(|found| found.1);
    let previous = cx.memory.tracebacks.get(&cx.speaker).and_then(|traceback| traceback.previous);
    // A process dies once.
    if cx.place.is_appended
        && cx.body.starts_with("Traceback")
        && cx.runs.has_ended()
        && announced.is_none()
        && previous.is_none_or(|(_, link)| link == Link::None)
    {
        let beginning = cx.runs.begin(true);
        cx.begin_attempt(beginning);
    }
    // A logger puts its prefix on the first line of a message only.
    if cx.is_identified() && !cx.body.starts_with("Traceback") && !cx.body.starts_with("Original") {
        let bare = Label { outer: cx.label.outer, ..Label::default() };
        let stream = cx.streams.get(bare.key(), || bare.identity());
        if stream != cx.speaker {
            cx.streams.open[stream].redirect = Some((cx.speaker, |body| body.starts_with(b"  ")));
        }
    }
    // A logger that prints a traceback below the level of an error has handled the exception.
    let is_logged_calmly = matches!(cx.kind.severity, Some(Severity::Info | Severity::Warning));
    // A logger's error above a traceback is its heading, and stands or falls with it.
    let above = cx.number - 1;
    let heading = cx
        .open()
        .errors
        .at_line(above)
        .filter(|it| it.severity == Severity::Error && it.exception.is_none() && it.rule.is_none());
    heading.into_iter().for_each(|heading| heading.severity = Severity::Notice);
    let (before, count) = (message::lines_before(cx), cx.body.matches("Traceback (").count().max(1) as u32);
    let says = Says::Fault(Fault { rule: "python.traceback-cut".into(), ..Fault::default() }.into());
    let header = Fact { line: cx.number, time: cx.time, text: cx.quote(), says };
    let traceback = cx.memory.tracebacks.entry(cx.speaker).or_default();
    let is_chained = traceback.previous.is_some_and(|(_, link)| link == Link::Chained);
    let inherited =
        traceback.severity.filter(|severity| is_chained && !severity.is_at_least(Severity::Error));
    traceback.severity = announced.or(is_logged_calmly.then_some(Severity::Info)).or(inherited);
    traceback.frames.clear();
    (traceback.open, traceback.header, traceback.before) = (traceback.open + count, Some(header), before);
    cx.memory.open_tracebacks += count;
    (cx.memory.block_until, cx.memory.last_message) = (cx.number + REACH, None);
    (cx.understood, cx.is_quoted) = (true, true);
    None
}

/// Takes a frame or its source line. Rules must not see these: they name errors that the code only handles.
pub fn read_frame(cx: &mut Context) {
    if cx.kind.classes.has(Classes::IGNORED) {
        announce(cx, Severity::Info);
    }
    let is_open = cx.memory.tracebacks.get(&cx.speaker).is_some_and(|traceback| traceback.open > 0);
    let follows_frame = cx.memory.last_frame == Some((cx.speaker, cx.number - 1));
    if !is_open && !follows_frame && !cx.kind.has(Traits::FRAME) {
        return;
    }
    let shown = |cx: &Context| Line { number: cx.number, text: text::quote(cx.text, 0) };
    if let Some(mut frame) = frame(cx.body) {
        frame.shown.push(shown(cx));
        add_frame(cx.memory.tracebacks.entry(cx.speaker).or_default(), frame);
        cx.memory.last_frame = Some((cx.speaker, cx.number));
        cx.memory.block_until = cx.memory.block_until.max(cx.number + FRAME_LINES);
        cx.is_boilerplate = true;
    } else if (cx.body.starts_with("    ") && !text::holds(cx.body, "[FUNC:"))
        || cx.body.starts_with(['│', '╰'])
    {
        let line = shown(cx);
        let last =
            cx.memory.tracebacks.get_mut(&cx.speaker).and_then(|traceback| traceback.frames.last_mut());
        let is_source =
            cx.body.contains(char::is_alphabetic) && (!cx.body.starts_with('│') || cx.body.contains('❱'));
        if let Some(frame) = last.filter(|frame| frame.user && frame.shown.len() == 1 && is_source) {
            frame.shown.push(line);
        }
        cx.is_boilerplate = true;
    }
}

/// Keeps the innermost frame, and the user's own.
fn add_frame(traceback: &mut Traceback, frame: SourceFrame) {
    // An exception that nobody caught has gone up through the module's own code.
    if traceback.frames.is_empty() && traceback.severity.is_none() {
        let is_uncaught = frame.function == "<module>" || frame.function.starts_with("_run_module");
        traceback.severity = Some(if is_uncaught { Severity::Fatal } else { Severity::Error });
    }
    traceback.frames.pop_if(|last| !last.user || (&last.file, last.line) == (&frame.file, frame.line));
    if traceback.frames.len() == MAX_USER_FRAMES {
        traceback.frames.remove(0);
    }
    traceback.frames.push(frame);
}

/// `File "a.py", line 3, in f`, or Rich's `│ a.py:3 in f`.
fn frame(body: &str) -> Option<SourceFrame> {
    let (file, line, function) = match text::after(body, "File \"") {
        Some(rest) => {
            let (file, rest) = text::split_once(rest, "\", line ")?;
            (file.to_owned(), text::leading(rest)?, text::after(rest, ", in ").unwrap_or_default())
        }
        None => {
            let (place, function) = body.strip_prefix("│ ")?.split_once(" in ")?;
            let (file, line) = frames::source_place(place)?;
            (file, line, function)
        }
    };
    let file = file[file.ceil_char_boundary(file.len().saturating_sub(300))..].to_owned();
    let user = !Classes::of(file.as_bytes()).has(Classes::LIBRARY_PATH);
    let function = function.split_whitespace().next().unwrap_or_default().chars().take(100).collect();
    Some(SourceFrame { file, line: Some(line), function, user, shown: Vec::new() })
}

/// Reports the exception that ends a traceback. Returns how grave it is, if this line is one.
pub fn read_exception(cx: &mut Context, hits: &[Hit]) -> Option<Severity> {
    if cx.number > cx.memory.block_until || cx.is_boilerplate {
        return None;
    }
    let is_open = cx.memory.tracebacks.get(&cx.speaker).is_some_and(|traceback| traceback.open > 0);
    let plain = exception(cx.body, cx.is_identified()).filter(|_| is_open).map(|path| (cx.speaker, path));
    let Some((stream, path)) = plain.or_else(|| straight_after_frame(cx)) else {
        cx.is_quoted |= is_open && cx.body.starts_with("  ");
        cx.understood |= cx.is_quoted;
        return None;
    };
    let traceback = cx.memory.tracebacks.get_mut(&stream)?;
    let was_open = u32::from(traceback.open > 0);
    traceback.open -= was_open;
    let (severity, previous) = (traceback.severity.unwrap_or(Severity::Error), traceback.previous);
    let from_type = &cx.body[cx.body.find(path).unwrap_or(0)..];
    let classes = Classes::of(from_type.as_bytes());
    let about = message::about(classes);
    traceback.previous = Some((cx.number, if about == About::Child { Link::Wraps } else { Link::None }));
    let known =
        hits.iter().find(|hit| hit.rule.victim).or(hits.iter().find(|hit| hit.rule.role != Role::Symptom));
    let record = Message {
        severity,
        about,
        rule: Some(known.map_or(UNKNOWN, |hit| &hit.rule.id).into()),
        exception: Some(path.into()),
        text: message::shortened(from_type[path.len()..].trim_start_matches(':')),
        first_line: traceback.header.as_ref().map_or(0, |header| header.line),
        before: std::mem::take(&mut traceback.before),
        frames: traceback.frames.iter().rev().cloned().collect(),
        inner: previous.filter(|(_, link)| *link == Link::Chained).map(|(line, _)| line),
        ..Message::default()
    };
    (cx.memory.open_tracebacks, cx.memory.last_frame) =
        (cx.memory.open_tracebacks.saturating_sub(was_open), None);
    if cx.memory.open_tracebacks == 0 {
        cx.memory.block_until = 0;
    }
    cx.speaker = stream;
    keep(cx, record, classes, previous);
    if known.is_none() && severity != Severity::Info {
        let code = path.rsplit('.').next().map(Into::into);
        let fault = Fault { rule: UNKNOWN.into(), code, severity: Some(severity), ..Fault::default() };
        cx.say_fault(stream, fault, false);
    }
    (cx.understood, cx.is_quoted) = (true, true);
    Some(severity)
}

fn keep(cx: &mut Context, mut record: Message, classes: Classes, previous: Option<(u64, Link)>) {
    let (number, severity) = (cx.number, record.severity);
    if let Some((line, link)) = previous
        && let Some(earlier) = cx.open().errors.at_line(line)
    {
        match link {
            Link::Wraps if record.first_line - line.min(record.first_line) <= 8 => {
                earlier.inner = Some(number);
                record.severity = earlier.severity;
            }
            // Only the last of a chain shows whether anything caught it.
            Link::Chained if severity == Severity::Fatal => earlier.severity = severity,
            _ => {}
        }
    }
    if severity == Severity::Fatal || (severity == Severity::Error && cx.place.is_appended) {
        cx.runs.ended(number);
    }
    // The same words from another place, or caught this time, are another error.
    let place = record.user_frame().map(|frame| (&frame.file, frame.line));
    cx.shape = text::key((cx.shape, place, severity.level())) as u32;
    let (shape, work) = (cx.shape, cx.streams.work);
    if !cx.open().errors.repeat(shape, work, number) {
        cx.memory.last_message = None;
        message::push(cx, record, classes);
    }
}

/// There an exception may stand behind a prefix that is not known here, lack the label of its frames, or have no
/// `Traceback` above it, as a syntax error does.
fn straight_after_frame<'a>(cx: &Context<'a, '_>) -> Option<(usize, &'a str)> {
    let (stream, _) =
        cx.memory.last_frame.filter(|&(_, line)| (1..=FRAME_LINES).contains(&(cx.number - line)))?;
    if (stream != cx.speaker && cx.is_identified()) || text::holds(cx.body, "    ") {
        return None;
    }
    let words = cx.body.split([' ', ']']).filter_map(|word| word.strip_suffix(':'));
    let mut paths = words
        .chain([cx.body].into_iter().filter(|body| !body.contains(' ')))
        .filter_map(|word| exception(word, false));
    let is_usual = |path: &&str| USUAL_ENDINGS.iter().any(|end| path.ends_with(end) && path != end);
    Some((stream, paths.find(is_usual)?))
}

/// A traceback after which its writer reported nothing was cut short, by a kill or by whoever copied the log.
pub fn finish(memory: &Memory, streams: &mut Streams) {
    let unended =
        memory.tracebacks.iter().filter(|(_, it)| it.open > 0 && it.severity != Some(Severity::Info));
    for (open, header) in
        unended.filter_map(|(&stream, traceback)| Some((stream, traceback.header.as_ref()?)))
    {
        let is_later_fault = |other: &Fact| other.line >= header.line && matches!(other.says, Says::Fault(_));
        if let Some(open) =
            streams.open.get_mut(open).filter(|open| !open.stream.facts.iter().any(is_later_fault))
        {
            open.push(header.clone());
        }
    }
}

/// The type, with its module. A launcher's summary indents the exception by two.
fn exception(body: &str, is_one_writer: bool) -> Option<&str> {
    let line = body.strip_prefix("  ").unwrap_or(body).trim_ascii_end();
    let end = line.find(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '.')).unwrap_or(line.len());
    let (path, rest) = line.split_at(end);
    let name = path.rsplit('.').next().filter(|_| path.len() <= 200)?;
    let is_usual =
        USUAL_ENDINGS.iter().any(|ending| name.ends_with(ending) && (name != "Error" || path != name));
    let is_class = name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.contains(|c: char| c.is_ascii_lowercase())
        && (is_one_writer || path.contains('.'));
    // Such as `socket.gaierror` and `socket.timeout`.
    let is_lower_case =
        path.contains('.') && (name.ends_with("error") || name == "timeout") && rest.starts_with(':');
    let ends_well = rest.is_empty() || rest.starts_with(':') || (is_usual && rest.starts_with('('));
    ((is_usual || is_class || is_lower_case) && ends_well).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_exception_line_has_a_type() {
        assert_eq!(exception("json.decoder.JSONDecodeError: x", false), Some("json.decoder.JSONDecodeError"));
        assert_eq!(exception("KeyboardInterrupt   ", false), Some("KeyboardInterrupt"));
        assert_eq!(exception("BadShard: 3", true), Some("BadShard"));
        assert_eq!(exception("socket.gaierror: [Errno -2]", false), Some("socket.gaierror"));
        for line in ["    raise ValueError(x)", "  File \"a.py\", line 1", "INFO: x", "Loss: 3"] {
            assert_eq!(exception(line, false), None, "{line}");
        }
    }
}
