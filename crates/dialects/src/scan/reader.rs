//! The ordered step: takes the selected lines of one file through prefixes, parsers and rules.

use rootrank_facts::{Fact, Hidden, Identity, Log, Says, Severity, Source, Stream, paths::base_name};
use rootrank_rules::{Classes, Level};
use rustc_hash::FxHashMap;

use super::{
    recall,
    select::{Picked, Scanner, Selection},
};
use crate::{
    blocks::{backtrace, help, message, spans, traceback},
    cann,
    console::{
        faults, program, vllm,
        writers::{find_writer, name_writers},
    },
    line::{
        kernel,
        kind::{Kind, Traits},
        label::{Confirmed, Gist, Label, Peeled},
        layout::Layout,
        progress, record,
    },
    place::Place,
    stream::{context::Context, memory::Memory, pace, runs::Runs, streams::Streams},
    text::{clock, key, plain},
};

/// Past this many pairs of writer and shape, the table is started afresh.
const MAX_SHAPES: usize = 1 << 16;
const FIRST_SHAPES: usize = 200;

#[derive(Clone)]
pub struct Reader<'s, 'c> {
    scanner: &'s Scanner<'c>,
    place: Place,
    layout: Layout,
    streams: Streams,
    runs: Runs,
    memory: Memory,
    messages: spans::Messages<'c>,
    confirmed: Confirmed,
    kinds: FxHashMap<u32, Kind>,
    /// For a writer and a shape, the stream and the kind of line, so that most lines cost one look-up.
    shapes: FxHashMap<u64, (u32, Kind)>,
    line_feeds: u64,
    /// The attempt, the number and the label's key of the line before.
    previous: Option<((u32, u64), u64)>,
    /// Those of the latest table of steps.
    columns: Option<usize>,
    has_records: bool,
    last_record: Vec<u8>,
    /// That of the last line of a kernel's log.
    uptime: Option<f64>,
    hidden: Hidden,
}

/// A line on its way to the parsers.
struct Input<'a> {
    bytes: &'a [u8],
    peeled: Peeled<'a>,
    stream: usize,
    line: &'a Picked,
    anchors: &'a [u32],
    kind: Kind,
    shape: u32,
}

impl<'s, 'c> Reader<'s, 'c> {
    pub fn new(scanner: &'s Scanner<'c>, place: Place, layout: Layout) -> Self {
        Self {
            scanner,
            streams: Streams::new(place.attempt),
            place,
            layout,
            runs: Runs::default(),
            memory: Memory::default(),
            messages: spans::Messages::default(),
            confirmed: Confirmed::default(),
            kinds: FxHashMap::default(),
            shapes: FxHashMap::default(),
            line_feeds: 0,
            previous: None,
            columns: None,
            has_records: false,
            last_record: Vec::new(),
            uptime: None,
            hidden: Hidden::default(),
        }
    }

    /// Selects and reads the next whole lines, on this thread.
    pub fn read(&mut self, chunk: &[u8]) {
        self.consume(chunk, &self.scanner.select(chunk, &self.layout));
    }

    /// Counts lines that are not read.
    pub fn pass_over(&mut self, lines: u64) {
        self.line_feeds += lines;
    }

    /// Chunks must come in the file's order.
    pub fn consume(&mut self, chunk: &[u8], selection: &Selection) {
        if self.line_feeds == 0 && self.layout.source == Source::Console {
            self.shapes.reserve(selection.lines.len().min(FIRST_SHAPES));
            self.kinds.reserve(selection.lines.len().min(FIRST_SHAPES));
        }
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
        if let Some(last) = selection.lines.last().filter(|line| line.source == Source::Kernel) {
            self.uptime = uptime(&crate::text::of(selection.bytes(chunk, last))).or(self.uptime);
        }
        self.line_feeds += selection.line_feeds;
    }

    fn number_of(&self, line: &Picked) -> u64 {
        self.line_feeds + u64::from(line.offset) + 1
    }

    /// The first and last library lines tell when a process wrote, even if they say nothing else.
    fn note_record(&mut self, line: &[u8]) {
        let line = plain::line(&line[..line.len().min(200)]);
        if let Some(record) = record::parse(&line) {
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
            && open.operations.read(&bytes[usize::from(at)..], number)
        {
            return;
        }
        let mut peeled = Peeled::new(Label::default(), bytes);
        if line.level.is_some() {
            let Some(record) = record::parse(bytes) else { return };
            (peeled.label, peeled.body) = (self.record_label(record.pid), record.rest);
        }
        let stream = self.streams.get(peeled.label.key(), || peeled.label.identity());
        let may_be_call = line.call.is_some()
            || (line.level.is_some() && crate::text::find(peeled.body, b"Entry-Hccl").is_some());
        if !(may_be_call && self.streams.open[stream].operations.read(peeled.body, number)) {
            self.parse(Input { bytes, peeled, stream, line, anchors, kind: Kind::default(), shape: 0 });
        }
    }

    /// A line of a known shape that says nothing is dealt with unseen: its bytes may be in another core's cache.
    #[inline(always)]
    fn read_console_line(&mut self, chunk: &[u8], selection: &Selection, position: usize, number: u64) {
        let bytes_of = |position: usize| selection.bytes(chunk, &selection.lines[position]);
        let line = &selection.lines[position];
        let mut gist = match line.gist {
            Some(gist) => gist,
            None => self.gist(bytes_of(position)),
        };
        if self.memory.own_report.is_some() {
            let (bytes, reporter) = (bytes_of(position), &mut self.memory.own_report);
            if crate::console::own_lines::is_in_report(
                reporter,
                gist.writer,
                bytes,
                &bytes[gist.body_start.into()..],
            ) {
                return;
            }
        }
        if let Some((of, writer)) = self.previous
            && line.continues
            && gist.body_start == 0
            && of == (self.streams.attempt, number)
        {
            gist.writer = writer;
        }
        let known = self.shapes.get(&self.pair(gist));
        if let Some((stream, kind)) = known
            && !(self.runs.has_ended() || self.needs_parsers(line, number, *stream as usize, kind))
            && !kind.has(Traits::PROGRESS)
        {
            self.previous = Some(((self.streams.attempt, number), gist.writer));
            if kind.has(Traits::OUTPUT) {
                self.streams.keep_output(*stream as usize, number, position);
            }
            return;
        }
        self.read_notable_line(chunk, selection, (position, number), gist, known.copied());
    }

    #[inline(always)]
    fn needs_parsers(&self, line: &Picked, number: u64, stream: usize, kind: &Kind) -> bool {
        !line.anchors.is_empty()
            || kind.has(Traits::PARSED)
            || self.streams.open[stream].redirect.is_some()
            || self.messages.is_waiting()
            || number <= self.memory.block_until
    }

    /// `known` is the stream and the kind of its writer's earlier lines of this shape.
    #[inline(never)]
    fn read_notable_line(
        &mut self,
        chunk: &[u8],
        selection: &Selection,
        (position, number): (usize, u64),
        gist: Gist,
        mut known: Option<(u32, Kind)>,
    ) {
        let bytes_of = |position: usize| selection.bytes(chunk, &selection.lines[position]);
        let line = &selection.lines[position];
        if self.runs.has_ended() && self.begins_run(bytes_of(position), gist, known, number) {
            self.streams.save_lines(bytes_of);
            self.begin_run();
            known = None;
        }
        let attempt = self.streams.attempt;
        self.previous = Some(((attempt, number), gist.writer));
        let (stream, kind) = known.unwrap_or_else(|| self.meet_shape(bytes_of(position), gist));
        let stream = stream as usize;
        let mut is_plain = true;
        if self.needs_parsers(line, number, stream, &kind) {
            self.streams.save_lines(bytes_of);
            let (bytes, anchors) = (bytes_of(position), selection.anchors_in(line));
            let peeled = self.peel_again(bytes, gist);
            is_plain = !self.parse(Input { bytes, peeled, stream, line, anchors, kind, shape: gist.kind });
            if attempt != self.streams.attempt {
                return;
            }
        }
        if known.is_none() {
            let bytes = bytes_of(position);
            let is_example =
                is_plain && gist.shape != 0 && !bytes[gist.body_start.into()..].starts_with(b"  ");
            self.streams.open[stream].keep_shape(gist.shape, is_example.then_some((number, bytes)));
        }
        if kind.has(Traits::PROGRESS) {
            self.keep_progress(bytes_of(position), gist, (stream, kind), (number, position));
        }
        if is_plain && kind.has(Traits::OUTPUT) {
            self.streams.keep_output(stream, number, position);
        }
    }

    #[inline(always)]
    fn pair(&self, gist: Gist) -> u64 {
        key((gist.writer, u64::from(self.streams.attempt) << 32 | u64::from(gist.kind)))
    }

    fn peel<'a>(&mut self, bytes: &'a [u8]) -> Peeled<'a> {
        self.scanner.peeler(&self.layout).peel(bytes, &mut self.confirmed)
    }

    fn peel_again<'a>(&mut self, bytes: &'a [u8], gist: Gist) -> Peeled<'a> {
        if gist.body_start == 0 { Peeled::new(Label::default(), bytes) } else { self.peel(bytes) }
    }

    #[inline(never)]
    fn gist(&mut self, bytes: &[u8]) -> Gist {
        Gist::new(bytes, &self.peel(bytes))
    }

    #[inline(never)]
    fn keep_progress(&mut self, bytes: &[u8], gist: Gist, (stream, kind): (usize, Kind), at: (u64, usize)) {
        let [step, epoch] = kind.counts.counts(&bytes[gist.body_start.into()..]);
        if epoch.is_some() {
            self.streams.keep_progress(stream, gist.kind, epoch, at);
        }
        if step.is_some() || epoch.is_none() {
            self.streams.keep_progress(stream, gist.kind, step, at);
        }
        let open = &mut self.streams.open[stream];
        if pace::is_sampled(open.stream.who.rank.or(open.stream.who.task).or(self.place.rank_hint)) {
            open.pace.offer(at.0, bytes);
        }
    }

    /// Asked of each line after an ending: whether the opening lines have come again or, after a death, the job says
    /// that it resumes or counts its steps afresh.
    #[inline(never)]
    fn begins_run(&mut self, bytes: &[u8], gist: Gist, known: Option<(u32, Kind)>, number: u64) -> bool {
        if self.runs.reopens(gist.kind, number, known.is_none()) {
            return true;
        }
        let kind = known.map_or_else(|| self.kind_of(bytes, gist), |known| known.1);
        if kind.classes.has(Classes::EPILOGUE) {
            self.runs.epilogue_begins(number);
        }
        if !self.runs.has_died() {
            return false;
        }
        if kind.classes.has(Classes::RESUME) && !kind.is_trouble() {
            self.runs.retried();
            return true;
        }
        let count = || kind.counts.counts(&bytes[gist.body_start.into()..])[0];
        let stream = known.filter(|_| kind.has(Traits::PROGRESS)).map(|known| known.0 as usize);
        stream.is_some_and(|stream| {
            count().is_some_and(|count| self.streams.is_afresh(stream, gist.kind, count))
        })
    }

    fn begin_run(&mut self) {
        let beginning = self.runs.begin(self.memory.torchrun.may_restart());
        self.end_run();
        self.streams.begin_attempt(beginning);
    }

    fn end_run(&mut self) {
        let memory = std::mem::take(&mut self.memory);
        traceback::finish(&memory, &mut self.streams);
        if !memory.vllm_workers.is_empty() {
            let mut streams: Vec<_> = self.streams.open.iter_mut().map(|open| &mut open.stream).collect();
            vllm::number_workers(&memory.vllm_workers, &mut streams);
        }
    }

    fn kind_of(&mut self, bytes: &[u8], gist: Gist) -> Kind {
        if let Some(&kind) = self.kinds.get(&gist.kind) {
            return kind;
        }
        let body = &bytes[gist.body_start.into()..];
        let mut kind = recall::kind(body, gist.level);
        self.columns = progress::table_heading(body).or(self.columns);
        if self.columns.is_some_and(|columns| progress::is_table_row(body, columns)) {
            kind = kind.in_table();
        }
        let is_own_line =
            [Traits::PROGRESS, Traits::STACK, Traits::FRAME].iter().all(|&other| !kind.has(other));
        if gist.shape != 0
            && is_own_line
            && !kind.is_trouble()
            && kind.closing.is_none()
            && !kind.classes.has(Classes::TEARDOWN)
            && self.memory.open_tracebacks == 0
        {
            let is_header = body.starts_with(b"Traceback");
            let is_warning = kind.severity == Some(Severity::Warning) || body.starts_with(b"  ");
            (!is_header).then(|| self.runs.meet(gist.kind, is_warning));
        }
        *self.kinds.entry(gist.kind).or_insert(kind)
    }

    #[cold]
    fn meet_shape(&mut self, bytes: &[u8], gist: Gist) -> (u32, Kind) {
        if self.shapes.len() == MAX_SHAPES {
            self.shapes.clear();
            self.kinds.clear();
        }
        let kind = self.kind_of(bytes, gist);
        let stream = self.streams.speaking(gist.writer).unwrap_or_else(|| {
            let label = self.peel_again(bytes, gist).label;
            let stream = self.streams.get(gist.writer, || label.identity());
            if !std::mem::replace(&mut self.streams.open[stream].stream.speaks, true) {
                vllm::meet(&mut self.memory.vllm_workers, bytes, label.pid);
            }
            stream
        });
        self.shapes.insert(self.pair(gist), (stream as u32, kind));
        let open = &mut self.streams.open[stream];
        open.saw(clock::find(bytes));
        if gist.supervises {
            open.push(Fact { line: 0, time: None, text: String::new(), says: Says::Supervises });
        }
        (stream as u32, kind)
    }

    /// Returns whether a parser or rule made something of the line.
    #[inline(never)]
    fn parse(&mut self, Input { bytes, peeled, stream, line, anchors, mut kind, shape }: Input) -> bool {
        let text = &*crate::text::of(bytes);
        if self.scanner.matcher.is_masked(text) {
            self.hidden.masked |=
                !anchors.is_empty() || kind.severity.is_some() || text.starts_with("[ERROR]");
            return true;
        }
        let prefix = &bytes[..bytes.len() - peeled.body.len()];
        let prefix_length =
            if text.len() == bytes.len() { prefix.len() } else { crate::text::of(prefix).len() };
        // An exit code of 0 and one of 1 have the same shape.
        if kind.severity == Some(Severity::Death) || kind.closing.is_some() {
            kind = recall::kind(peeled.body, peeled.level);
        }
        let mut cx = Context {
            text,
            body: text.get(prefix_length..).unwrap_or(text).trim_ascii_end(),
            number: self.number_of(line),
            time: clock::find(bytes),
            label: peeled.label,
            kind,
            shape,
            labelled: stream,
            speaker: stream,
            focus: 0,
            understood: false,
            is_quoted: false,
            is_boilerplate: false,
            place: &self.place,
            streams: &mut self.streams,
            runs: &mut self.runs,
            memory: &mut self.memory,
        };
        let (mut source, mut level) = (line.source, line.level);
        if source == Source::Console {
            find_writer(&mut cx, peeled.body);
            if let Some(found) = cann::embedded_record(&mut cx) {
                (source, level) = (Source::Library, Some(found));
            } else if !anchors.is_empty() && kernel::may_be(text) && kernel::parse(text).is_some() {
                source = Source::Kernel;
            }
        }
        if source.belongs_to_job() {
            self.scanner.run_parsers(&mut cx, anchors);
        }
        let mut found = Vec::new();
        if source != line.source {
            self.scanner.matcher.find_anchors(bytes, source, &mut found);
        }
        let anchors = if source == line.source { anchors } else { &found };
        let (mut hits, muted) = if cx.is_boilerplate {
            Default::default()
        } else {
            self.scanner.matcher.hits(text, anchors, source, level)
        };
        self.hidden.muted.extend(muted.iter().map(|rule| rule.id.clone()));
        let mut severity = None;
        if source == Source::Console {
            self.messages.read(&cx, self.scanner.spans_opened_by(anchors), &mut hits);
            faults::focus_on(&mut cx, &hits);
            severity = traceback::read_exception(&mut cx, &hits);
            if severity.is_none() {
                severity = message::continue_last(&mut cx).or(kind.severity);
                message::read(&mut cx, &hits);
            }
        }
        faults::record(&mut cx, &hits, source, severity);
        if level == Some(Level::Error) {
            cann::read_error(&mut cx);
        }
        help::read(&mut cx, !hits.is_empty()) || cx.understood || cx.is_boilerplate
    }

    pub fn finish(mut self, path: String, bytes: u64, cut: bool) -> Log {
        let last_record = std::mem::take(&mut self.last_record);
        self.note_record(&last_record);
        self.end_run();
        if self.streams.open.is_empty() && self.place.source.belongs_to_job() {
            self.streams.about(Identity::default());
        }
        let (mut streams, mut outlines) = self.streams.finish();
        for attempt in streams.chunk_by_mut(|a, b| a.attempt == b.attempt) {
            name_writers(attempt, &self.place);
        }
        self.uptime.inspect(|&last| date_from_end(&mut streams, last));
        outlines.iter_mut().for_each(|outline| outline.appended = base_name(&path) == "nohup.out");
        let Place { source, folder, node, .. } = self.place;
        if source != Source::Console && outlines.iter().all(|outline| outline.output.is_empty()) {
            outlines = Vec::new();
        }
        let lines = self.line_feeds + u64::from(cut);
        Log {
            path,
            source,
            folder,
            node,
            bytes,
            lines,
            cut,
            streams,
            outlines,
            hidden: self.hidden,
            ..Log::default()
        }
    }
}

impl<'c> Scanner<'c> {
    /// `anchors` are in order.
    fn run_parsers(&self, cx: &mut Context, anchors: &[u32]) {
        let time = cx.time;
        cx.open().saw(time);
        cx.open().stream.speaks = true;
        for id in anchors.iter().map(|&id| id as usize) {
            match self.markers.get(id) {
                Some((marker, parse)) => {
                    cx.focus_on([*marker]);
                    parse(cx)
                }
                None => self.data_markers.get(id - self.markers.len()).and_then(|marker| marker.read(cx)),
            };
        }
        if cx.kind.classes.has(Classes::RETRY | Classes::RESUME) {
            cx.runs.retried();
        }
        program::read(cx);
        backtrace::read(cx);
        traceback::read_frame(cx);
    }

    fn spans_opened_by(&self, anchors: &[u32]) -> impl Iterator<Item = rootrank_rules::Span<'c>> {
        let first = self.markers.len() + self.data_markers.len();
        anchors.iter().filter_map(move |&id| self.spans.get((id as usize).checked_sub(first)?)).copied()
    }
}

fn uptime(line: &str) -> Option<f64> {
    kernel::parse(line)?.uptime
}

/// An event that counts from boot has no date, but the end of its log shows how old it is at least.
fn date_from_end(streams: &mut [Stream], last: f64) {
    for fact in streams.iter_mut().flat_map(|stream| &mut stream.facts).filter(|fact| fact.time.is_none()) {
        if let Says::Fault(fault) = &mut fact.says {
            fault.age =
                uptime(&fact.text).filter(|_| fault.repeats == 0).map(|own| (last - own).max(0.0) as u32);
        }
    }
}
