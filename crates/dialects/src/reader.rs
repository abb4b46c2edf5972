//! The ordered step: takes the selected lines of one file through prefixes, parsers and rules.

use rootrank_facts::{Fact, Identity, Log, Says, Source};
use rootrank_rules::Level;
use rustc_hash::FxHashMap;

use crate::{
    Place, Scanner, Selection,
    attempts::Attempts,
    cann, clock,
    context::{Context, Memory},
    faults,
    idioms::{self, Idioms},
    metrics::pace,
    plain,
    prefix::{self, Gist, Label, Peeler},
    python,
    select::Picked,
    spans, stacks,
    streams::Streams,
    writers::{find_writer, name_writers},
};

/// Past this many pairs of writer and shape, the table is started afresh.
const MAX_SHAPES: usize = 1 << 16;

#[derive(Clone)]
pub struct Reader<'s, 'c> {
    scanner: &'s Scanner<'c>,
    place: Place,
    streams: Streams,
    attempts: Attempts,
    memory: Memory,
    messages: spans::Messages<'c>,
    peeler: Peeler,
    /// For a writer and a shape, the stream and what such lines may say, so that most lines cost one look-up.
    shapes: FxHashMap<u64, (u32, Idioms)>,
    line_feeds: u64,
    /// The attempt and the label's key of the line before.
    previous: Option<(u32, u64)>,
    has_records: bool,
    last_record: Vec<u8>,
}

impl<'s, 'c> Reader<'s, 'c> {
    pub fn new(scanner: &'s Scanner<'c>, place: Place) -> Self {
        let mut streams = Streams::default();
        streams.attempt = place.attempt;
        Self {
            scanner,
            place,
            streams,
            attempts: Attempts::default(),
            memory: Memory::default(),
            messages: spans::Messages::default(),
            peeler: Peeler::default(),
            shapes: FxHashMap::default(),
            line_feeds: 0,
            previous: None,
            has_records: false,
            last_record: Vec::new(),
        }
    }

    /// Chunks must come in the file's order.
    pub fn consume(&mut self, chunk: &[u8], selection: &Selection) {
        if let (false, Some(range)) = (self.has_records, &selection.first_record) {
            self.has_records = true;
            self.note_record(&chunk[range.clone()]);
        }
        let bytes_of = |position: usize| selection.bytes(chunk, &selection.lines[position]);
        for (position, line) in selection.lines.iter().enumerate() {
            let number = self.number_of(line);
            if line.source == Source::Console {
                self.read_console_line(chunk, selection, position, number);
            } else if line.matters() {
                self.streams.save_lines(bytes_of);
                self.read_line(bytes_of(position), number, line, selection.anchors_in(line));
            }
        }
        self.streams.save_lines(bytes_of);
        if let Some(range) = &selection.last_record {
            self.last_record.clear();
            self.last_record.extend(chunk[range.clone()].iter().take(200));
        }
        self.line_feeds += selection.line_feeds;
    }

    fn number_of(&self, line: &Picked) -> u64 {
        self.line_feeds + u64::from(line.offset) + 1
    }

    /// The first and last library lines tell when a process wrote, even if they say nothing else.
    fn note_record(&mut self, line: &[u8]) {
        let line = plain::line(&line[..line.len().min(200)]);
        if let Some(record) = cann::record(&line) {
            let label = self.record_label(record.pid);
            let stream = self.streams.get(label.key(), || label.identity());
            self.streams.open[stream].saw(clock::find(record.rest));
            self.streams.open[stream].stream.speaks = true;
        }
    }

    /// In a card's log the pid of a line is the card's own; the file's name has the host process.
    fn record_label(&self, pid: u32) -> Label<'static> {
        Label { pid: self.place.who.pid.or(Some(pid)), ..Label::default() }
    }

    fn read_line(&mut self, bytes: &[u8], number: u64, line: &Picked, anchors: &[u32]) {
        // A file of one process has one stream, so its operators need no look at the rest of their lines.
        if let (Some(at), Some(_), [open]) = (line.call, self.place.who.pid, &mut self.streams.open[..])
            && cann::operations::read(&bytes[usize::from(at)..], number, open)
        {
            return;
        }
        if line.level.is_some() {
            let Some(record) = cann::record(bytes) else { return };
            let label = self.record_label(record.pid);
            let stream = self.streams.get(label.key(), || label.identity());
            if !cann::operations::read(record.rest, number, &mut self.streams.open[stream]) {
                self.parse(bytes, record.rest, label, stream, line, anchors, Idioms::NONE);
            }
            return;
        }
        let label = Label::default();
        let stream = self.streams.get(label.key(), || label.identity());
        self.parse(bytes, bytes, label, stream, line, anchors, Idioms::NONE);
    }

    /// A line of a known shape that says nothing is dealt with unseen: its bytes may be in another core's cache.
    #[inline(always)]
    fn read_console_line(&mut self, chunk: &[u8], selection: &Selection, position: usize, number: u64) {
        let bytes_of = |position: usize| selection.bytes(chunk, &selection.lines[position]);
        let (line, attempt) = (&selection.lines[position], self.streams.attempt);
        let Gist { writer, shape, has_prefix } = line.gist.unwrap_or_else(|| self.gist(bytes_of(position)));
        let writer = match self.previous {
            Some((of, writer)) if line.continues && !has_prefix && of == attempt => writer,
            _ => writer,
        };
        self.previous = Some((attempt, writer));
        let pair = prefix::key((writer, u64::from(attempt) << 32 | u64::from(shape)));
        let known = self.shapes.get(&pair).copied();
        let (stream, idioms) = known.unwrap_or_else(|| self.meet_shape(bytes_of(position), writer, pair));
        let stream = stream as usize;
        if idioms.has(Idioms::PROGRESS) {
            self.streams.keep_progress(stream, number, position);
            let open = &mut self.streams.open[stream];
            if pace::is_sampled(open.stream.who.rank.or(open.stream.who.task).or(self.place.rank_hint)) {
                open.pace.offer(number, bytes_of(position));
            }
        }
        let needs_parsers = !line.anchors.is_empty()
            || idioms.need_parsing()
            || self.streams.open[stream].redirect.is_some()
            || self.messages.is_waiting()
            || number <= self.memory.traceback_until;
        let mut is_plain = shape != 0;
        if needs_parsers || known.is_none() {
            self.streams.save_lines(bytes_of);
            let bytes = bytes_of(position);
            let (label, body) = self.peeler.peel(bytes);
            let anchors = selection.anchors_in(line);
            is_plain &= !(needs_parsers && self.parse(bytes, body, label, stream, line, anchors, idioms));
            if attempt != self.streams.attempt {
                return;
            }
            if known.is_none() {
                let example = (is_plain && !body.starts_with(b"  ")).then_some((number, bytes));
                self.streams.open[stream].keep_shape(shape, example);
            }
        }
        if is_plain {
            self.streams.keep_last(stream, number, position);
        }
    }

    #[inline(never)]
    fn gist(&mut self, bytes: &[u8]) -> Gist {
        let (label, body) = self.peeler.peel(bytes);
        Gist::new(bytes, &label, body)
    }

    #[cold]
    fn meet_shape(&mut self, bytes: &[u8], writer: u64, pair: u64) -> (u32, Idioms) {
        let (label, body) = self.peeler.peel(bytes);
        if self.shapes.len() == MAX_SHAPES {
            self.shapes.clear();
        }
        let (stream, idioms) = (self.streams.get(writer, || label.identity()), Idioms::of(body));
        self.shapes.insert(pair, (stream as u32, idioms));
        let open = &mut self.streams.open[stream];
        open.stream.speaks = true;
        open.saw(clock::find(bytes));
        if label.supervises {
            open.push(Fact { line: 0, time: None, text: String::new(), says: Says::Supervises });
        }
        (stream as u32, idioms)
    }

    /// Returns whether a parser or rule made something of the line.
    #[inline(never)]
    #[allow(clippy::too_many_arguments, reason = "the parts of one line, passed on as they were found")]
    fn parse(
        &mut self,
        bytes: &[u8],
        body: &[u8],
        label: Label,
        stream: usize,
        line: &Picked,
        anchors: &[u32],
        idioms: Idioms,
    ) -> bool {
        let text = &*String::from_utf8_lossy(bytes);
        if self.scanner.matcher.is_masked(text) {
            return true;
        }
        let prefix_length = if text.len() == bytes.len() {
            bytes.len() - body.len()
        } else {
            String::from_utf8_lossy(&bytes[..bytes.len() - body.len()]).len()
        };
        let mut cx = Context {
            text,
            body: text.get(prefix_length..).unwrap_or(text),
            number: self.number_of(line),
            time: clock::find(bytes),
            label,
            labelled: stream,
            speaker: stream,
            focus: 0,
            understood: false,
            is_boilerplate: false,
            streams: &mut self.streams,
            attempts: &mut self.attempts,
            memory: &mut self.memory,
        };
        let (mut source, mut level) = (line.source, line.level);
        if source == Source::Console {
            find_writer(&mut cx, body);
            if let Some(found) = cann::embedded_record(&mut cx) {
                (source, level) = (Source::Library, Some(found));
            }
        }
        if source.belongs_to_job() {
            let time = cx.time;
            cx.open().saw(time);
            cx.open().stream.speaks = true;
            let mut markers: Vec<_> =
                anchors.iter().filter(|&&id| (id as usize) < self.scanner.markers.len()).collect();
            markers.sort_unstable();
            for &id in markers {
                (self.scanner.markers[id as usize].1)(&mut cx);
            }
            idioms::read(&mut cx, idioms);
            stacks::read(&mut cx, idioms);
            cx.is_boilerplate |= python::is_source_line(&cx);
        }
        let mut found = Vec::new();
        if source != line.source {
            self.scanner.matcher.find_anchors(bytes, source, &mut found);
        }
        let anchors = if source == line.source { anchors } else { &found };
        let mut hits = if cx.is_boilerplate {
            Vec::new()
        } else {
            self.scanner.matcher.hits(text, anchors, source, level)
        };
        if source == Source::Console {
            let Scanner { markers, spans, .. } = self.scanner;
            let opened =
                anchors.iter().filter_map(|&id| spans.get((id as usize).checked_sub(markers.len())?));
            self.messages.read(&cx, opened.copied(), &mut hits);
            python::read(&mut cx, &hits);
        }
        faults::record(&mut cx, &hits, source, &self.place);
        if level == Some(Level::Error) {
            cann::read_error(&mut cx);
        }
        cx.understood || cx.is_boilerplate
    }

    pub fn finish(mut self, path: String, bytes: u64, cut: bool) -> Log {
        let last_record = std::mem::take(&mut self.last_record);
        self.note_record(&last_record);
        python::finish(&self.memory.python, &mut self.streams);
        if self.streams.open.is_empty() && self.place.source.belongs_to_job() {
            self.streams.about(Identity::default());
        }
        let mut streams = self.streams.finish();
        for attempt in streams.chunk_by_mut(|a, b| a.attempt == b.attempt) {
            name_writers(attempt, &self.place);
        }
        let Place { source, folder, node, .. } = self.place;
        Log {
            path,
            source,
            folder,
            node,
            bytes,
            lines: self.line_feeds + u64::from(cut),
            cut,
            streams,
            measures: Default::default(),
        }
    }
}
