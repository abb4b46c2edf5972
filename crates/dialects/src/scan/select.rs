//! The step that keeps no state: splits a chunk into lines and drops those that cannot matter.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use rootrank_facts::Source;
use rootrank_kernels::breaks;
use rootrank_rules::{Catalog, Level, Matcher, Prefixes, Span};

use super::recall::{self, Recall};
use crate::{
    blocks::traceback,
    cann,
    console::{deepspeed, jax, markers, mindie, mpi, nccl, ray, slurm, torch, torchrun, vllm},
    line::{
        kernel,
        label::{Gist, Peeler},
        layout::Layout,
        operation, progress, record,
    },
    stream::context::Marker,
    text::{self, key, plain},
};

/// Parsers run in this order, so those that say who wrote a line come first.
const DIALECTS: &[&[Marker]] = &[
    cann::console::MARKERS,
    cann::identity::MARKERS,
    cann::settings::MARKERS,
    cann::waits::MARKERS,
    cann::heartbeat::MARKERS,
    cann::operations::MARKERS,
    mindie::MARKERS,
    nccl::MARKERS,
    torch::MARKERS,
    torchrun::MARKERS,
    deepspeed::MARKERS,
    vllm::MARKERS,
    jax::MARKERS,
    ray::MARKERS,
    mpi::MARKERS,
    slurm::MARKERS,
    crate::console::own_lines::MARKERS,
    traceback::MARKERS,
    crate::blocks::help::MARKERS,
];
/// A layout is learnt from this many bytes, however a file is cut into chunks.
const HEAD: usize = 8 << 10;

/// Shared by all threads and files of a run.
pub struct Scanner<'c> {
    pub(crate) matcher: Matcher<'c>,
    pub(crate) markers: Vec<Marker>,
    /// Those of the rule files, whose ids follow the parsers'.
    pub(crate) data_markers: Vec<markers::Compiled<'c>>,
    prefixes: Prefixes,
    /// What a thread has learnt under one scanner's rules does not hold under another's.
    id: u64,
    /// Their first keywords are searched for as further markers.
    pub(crate) spans: Vec<Span<'c>>,
}

#[derive(Default)]
pub struct Selection {
    pub(crate) lines: Vec<Picked>,
    anchors: Vec<u32>,
    /// Copies of the lines that held colour codes or no-break spaces, made plain.
    cleaned: Vec<u8>,
    /// Some of its lines are not a console's.
    has_others: bool,
    pub(crate) line_feeds: u64,
    /// The last library line, picked or not: it tells until when the process wrote.
    pub(crate) last_record: Option<Range<usize>>,
    pub(crate) first_record: Option<Range<usize>>,
}

pub(crate) struct Picked {
    range: Range<usize>,
    is_cleaned: bool,
    /// Line feeds before it in the chunk.
    pub offset: u32,
    /// It follows a carriage return, so the prefix of its line still holds.
    pub continues: bool,
    pub source: Source,
    pub level: Option<Level>,
    /// Where the message begins, if it is an operator's.
    pub call: Option<u8>,
    pub anchors: Range<u32>,
    /// Of a console line.
    pub gist: Option<Gist>,
}

impl Picked {
    /// Only a line break stands between the two, and the same anchors are looked for in both.
    fn runs_into(&self, next: &Self) -> bool {
        (self.source, self.is_cleaned) == (next.source, next.is_cleaned)
            && next.range.start - self.range.end <= 2
            && self.call.or(next.call).is_none()
    }

    /// Whether a line that is not the console's has anything to be read.
    pub fn matters(&self) -> bool {
        self.call.is_some() || !self.anchors.is_empty() || self.level == Some(Level::Error)
    }
}

impl Selection {
    /// Passes the lines of level INFO that say nothing of a process, which are nearly all of a library's log.
    /// It takes their ends off `ends`, and returns where the next line starts.
    #[inline(never)]
    fn pass_routine_lines(&mut self, chunk: &[u8], mut start: usize, ends: &mut &[usize]) -> usize {
        let (first, mut last, mut count) = (start, start, 0);
        for &end in *ends {
            let is_whole = chunk.get(end) == Some(&b'\n');
            if !(is_whole && chunk[start..end].first_chunk().is_some_and(record::is_routine)) {
                break;
            }
            (last, start, count) = (start, end + 1, count + 1);
        }
        if count > 0 {
            self.first_record.get_or_insert(first..ends[0]);
            self.last_record = Some(last..start - 1);
            self.line_feeds += count as u64;
            *ends = &ends[count..];
        }
        start
    }

    pub(crate) fn anchors_in(&self, line: &Picked) -> &[u32] {
        &self.anchors[line.anchors.start as usize..line.anchors.end as usize]
    }

    pub(crate) fn bytes<'a>(&'a self, chunk: &'a [u8], line: &Picked) -> &'a [u8] {
        &(if line.is_cleaned { &self.cleaned } else { chunk })[line.range.clone()]
    }
}

impl<'c> Scanner<'c> {
    pub fn catalog(&self) -> &'c Catalog {
        self.matcher.catalog()
    }

    pub fn new(catalog: &'c Catalog) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let markers = DIALECTS.concat();
        let spans = catalog.spans();
        let keywords = catalog.markers().map(|marker| marker.keyword.as_str());
        let literals: Vec<_> = markers
            .iter()
            .map(|marker| marker.0)
            .chain(keywords)
            .chain(spans.iter().map(Span::opener))
            .collect();
        Self {
            matcher: Matcher::new(catalog, &literals),
            markers,
            data_markers: catalog.markers().map(markers::Compiled::new).collect(),
            prefixes: Prefixes::new(catalog.prefixes()),
            id: COUNT.fetch_add(1, Relaxed),
            spans,
        }
    }

    /// That of a file of this kind which begins so.
    pub fn layout(&self, source: Source, head: &[u8]) -> Layout {
        let head = &head[..head.len().min(HEAD)];
        let head = if source == Source::Console { plain::plain_text(head) } else { String::new() };
        Layout::new(source, head.as_bytes(), &self.prefixes)
    }

    pub(crate) fn peeler<'p>(&'p self, layout: &'p Layout) -> Peeler<'p> {
        Peeler { known: &self.prefixes, learnt: layout.learnt.as_ref() }
    }

    /// `chunk` holds whole lines of a file with this layout.
    pub fn select(&self, chunk: &[u8], layout: &Layout) -> Selection {
        let seed = key((self.id, layout.source, layout.learnt.as_ref().map(Prefixes::key)));
        recall::with(&self.matcher, self.peeler(layout), seed, |recall| {
            self.select_with(chunk, layout, recall)
        })
    }

    fn select_with(&self, chunk: &[u8], layout: &Layout, recall: &mut Recall) -> Selection {
        let (mut selection, source) = (Selection::default(), layout.source);
        let mut breaks = breaks::find(chunk);
        selection.lines.reserve(if source == Source::Library {
            breaks.len().min(32)
        } else {
            breaks.len() + 1
        });
        let (mut start, mut continues, mut is_marked) = (0, false, false);
        let drops_info = source == Source::Library && !self.matcher.wants(Level::Info);
        breaks.push(chunk.len());
        let mut ends = &breaks[..];
        while let Some(&end) = ends.split_off_first() {
            let stop = chunk.get(end).copied();
            if !matches!(stop, None | Some(b'\n' | b'\r')) {
                is_marked |= plain::begins_with_mark(&chunk[end..]);
                continue;
            }
            let picked = selection.lines.len();
            if end > start {
                self.consider(chunk, start..end, (layout, recall), continues, is_marked, &mut selection);
            }
            selection.line_feeds += u64::from(stop == Some(b'\n'));
            (start, continues, is_marked) = (end + 1, stop == Some(b'\r'), false);
            if drops_info && !continues && selection.lines.len() == picked {
                start = selection.pass_routine_lines(chunk, start, &mut ends);
            }
        }
        if selection.has_others {
            self.find_anchors(chunk, &mut selection);
        }
        selection
    }

    /// Searches each run of neighbouring lines at once.
    fn find_anchors(&self, chunk: &[u8], selection: &mut Selection) {
        let Selection { lines, anchors, cleaned, .. } = selection;
        let mut hits = Vec::with_capacity(64);
        for run in lines
            .chunk_by_mut(Picked::runs_into)
            .filter(|run| run[0].call.is_none() && run[0].source != Source::Console)
        {
            let text = if run[0].is_cleaned { &cleaned[..] } else { chunk };
            let (source, start) = (run[0].source, run[0].range.start);
            hits.clear();
            self.matcher.locate_anchors(&text[start..run[run.len() - 1].range.end], source, |at, id| {
                hits.push((run.partition_point(|line| line.range.start <= start + at) - 1, id));
            });
            hits.sort_unstable();
            hits.dedup();
            for in_line in hits.chunk_by(|a, b| a.0 == b.0) {
                let (line, before) = (&mut run[in_line[0].0], anchors.len());
                anchors.extend(in_line.iter().map(|&(_, id)| id));
                line.anchors = before as u32..anchors.len() as u32;
            }
        }
    }

    #[inline]
    fn consider(
        &self,
        chunk: &[u8],
        whole: Range<usize>,
        (layout, recall): (&Layout, &mut Recall),
        continues: bool,
        is_cleaned: bool,
        out: &mut Selection,
    ) {
        let (mut range, mut line) = (whole.clone(), &chunk[whole.clone()]);
        if is_cleaned {
            let start = out.cleaned.len();
            plain::append(line, &mut out.cleaned);
            range = start..out.cleaned.len();
            out.cleaned.push(b'\n');
            line = &out.cleaned[range.clone()];
        }
        let offset = out.line_feeds as u32;
        let of_console = |range, continues, (gist, anchors)| Picked {
            range,
            is_cleaned,
            offset,
            continues,
            source: Source::Console,
            level: None,
            call: None,
            anchors,
            gist,
        };
        let template = (layout.source == Source::Console).then(|| recall.template(line, continues));
        if let Some(read) = template.and_then(|template| recall.known(line, template, &mut out.anchors)) {
            return out.lines.push(of_console(range, continues, read));
        }
        let (mut source, mut level) = (layout.source, None);
        if matches!(source, Source::Console | Source::Library) {
            if let Some((found, module)) = record::level(line) {
                out.first_record.get_or_insert(whole.clone());
                out.last_record = Some(whole);
                if !record::tells_identity(module) && !self.matcher.wants(found) {
                    return;
                }
                (source, level) = (Source::Library, Some(found));
            } else {
                source = if kernel::is_pasted(line) { Source::Kernel } else { Source::Console };
            }
        }
        // Operator lines may be all that a log holds, so they are picked without the search for anchors.
        let may_be_call = level == Some(Level::Info) && !self.matcher.wants(Level::Info);
        let call = if may_be_call { operation::start(line) } else { None };
        if source != Source::Console {
            out.has_others = true;
            return out.lines.push(Picked {
                source,
                level,
                call,
                ..of_console(range, continues, (None, 0..0))
            });
        }
        // A bar is drawn after a carriage return, or has lost it.
        let may_be_bar = continues || text::places(&line[..line.len().min(60)], *b"%").next().is_some();
        let split = may_be_bar.then(|| progress::after_bar(line)).flatten();
        let (first, second) = line.split_at(split.unwrap_or(line.len()));
        for (part, start, continues) in
            [(first, range.start, continues), (second, range.start + first.len(), true)]
        {
            if part.is_empty() {
                continue;
            }
            let read = recall.read(part, template.filter(|_| split.is_none()), &mut out.anchors);
            out.lines.push(of_console(start..start + part.len(), continues, read));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routine_lines_are_counted_and_dropped() {
        let line =
            |module: &str| format!("[INFO] {module}(7,python3):2026-03-02-08:00:00.000.000 [a.cc:1] text\n");
        let (routine, own) = (line("RUNTIME"), "[INFO] Step 5 of the user's own script has ended\n");
        let text = ["\n", &routine, &routine, &line("HCCL"), &routine, &routine, own, &routine, &line("GE")]
            .concat();
        let catalog = Catalog::built_in();
        let scanner = Scanner::new(&catalog);
        let selection = scanner.select(text.as_bytes(), &scanner.layout(Source::Library, b""));
        assert_eq!(selection.lines.iter().map(|line| line.offset).collect::<Vec<_>>(), [3, 6]);
        assert_eq!(selection.line_feeds, 9);
        assert_eq!(&text[selection.first_record.unwrap()], routine.trim_end());
        assert_eq!(&text[selection.last_record.unwrap()], line("GE").trim_end());
    }
}
