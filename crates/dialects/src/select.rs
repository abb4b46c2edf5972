//! The step that keeps no state: splits a chunk into lines and drops those that cannot matter.

use std::ops::Range;

use rootrank_facts::Source;
use rootrank_rules::{Catalog, Level, Matcher, Span};

use crate::{DIALECTS, Marker, breaks, cann, clock, plain, prefix::Gist};

/// Shared by all threads and files of a run.
pub struct Scanner<'c> {
    pub(crate) matcher: Matcher<'c>,
    pub(crate) markers: Vec<Marker>,
    /// Their first keywords are searched for as further markers.
    pub(crate) spans: Vec<Span<'c>>,
    /// Operator lines may be all that a log holds, so they are picked without the search for anchors.
    calls: memchr::memmem::Finder<'static>,
}

#[derive(Default)]
pub struct Selection {
    pub(crate) lines: Vec<Picked>,
    anchors: Vec<u32>,
    /// Copies of the lines that held colour codes or no-break spaces, made plain.
    cleaned: Vec<u8>,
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
            if !(is_whole && chunk[start..end].first_chunk().is_some_and(cann::is_routine)) {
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
    pub fn new(catalog: &'c Catalog) -> Self {
        let markers = DIALECTS.concat();
        let spans = catalog.spans();
        let literals: Vec<_> =
            markers.iter().map(|marker| marker.0).chain(spans.iter().map(Span::opener)).collect();
        Self {
            matcher: Matcher::new(catalog, &literals),
            markers,
            spans,
            calls: memchr::memmem::Finder::new("]Entry-Hccl"),
        }
    }

    /// `chunk` holds whole lines of a file of this kind.
    pub fn select(&self, chunk: &[u8], source: Source) -> Selection {
        let mut selection = Selection::default();
        let mut breaks = breaks::find(chunk);
        if source != Source::Library {
            selection.lines.reserve(breaks.len() + 1);
        }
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
                self.consider(chunk, start..end, source, continues, is_marked, &mut selection);
            }
            selection.line_feeds += u64::from(stop == Some(b'\n'));
            (start, continues, is_marked) = (end + 1, stop == Some(b'\r'), false);
            if drops_info && !continues && selection.lines.len() == picked {
                start = selection.pass_routine_lines(chunk, start, &mut ends);
            }
        }
        self.find_anchors(chunk, &mut selection);
        selection
    }

    /// Searches each run of neighbouring lines at once.
    fn find_anchors(&self, chunk: &[u8], selection: &mut Selection) {
        let Selection { lines, anchors, cleaned, .. } = selection;
        let mut hits = Vec::new();
        for run in lines.chunk_by_mut(Picked::runs_into).filter(|run| run[0].call.is_none()) {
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
                if source == Source::Console
                    && !self.matcher.is_promising(&text[line.range.clone()], &anchors[before..])
                {
                    anchors.truncate(before);
                }
                line.anchors = before as u32..anchors.len() as u32;
            }
        }
    }

    #[inline]
    fn consider(
        &self,
        chunk: &[u8],
        whole: Range<usize>,
        file: Source,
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
        let (mut source, mut level) = (file, None);
        if matches!(file, Source::Console | Source::Library) {
            if let Some((found, module)) = cann::level(line) {
                out.first_record.get_or_insert(whole.clone());
                out.last_record = Some(whole);
                if !cann::tells_identity(module) && !self.matcher.wants(found) {
                    return;
                }
                (source, level) = (Source::Library, Some(found));
            } else {
                source = if is_kernel_line(line) { Source::Kernel } else { Source::Console };
            }
        }
        let may_be_call = level == Some(Level::Info) && !self.matcher.wants(Level::Info);
        let call = may_be_call
            .then(|| self.calls.find(&line[..line.len().min(200)]))
            .flatten()
            .filter(|at| cann::operations::is_call(&line[at + 1..]))
            .map(|at| at as u8 + 1);
        let gist = if source == Source::Console { Gist::of(line) } else { None };
        let offset = out.line_feeds as u32;
        out.lines.push(Picked {
            range,
            is_cleaned,
            offset,
            continues,
            source,
            level,
            call,
            anchors: 0..0,
            gist,
        });
    }
}

/// A line of `dmesg` or syslog, which bug reports paste into any file.
#[inline(always)]
pub(crate) fn is_kernel_line(line: &[u8]) -> bool {
    let names_kernel = || {
        let start = &line[..line.len().min(90)];
        memchr::memchr_iter(b'k', start).any(|at| {
            [&b"kernel: "[..], b"kernel["].iter().any(|word| start[at..].starts_with(word)) && at > 15
        })
    };
    match line {
        [b'[', b' ' | b'0'..=b'9', ..] => {
            let rest =
                line[1..].iter().position(|byte| !b" +0123456789".contains(byte)).map(|at| &line[at + 1..]);
            matches!(rest, Some([b'.', _, _, _, _, _, b'0'..=b'9', b']', ..]))
        }
        [b'[', _, _, _, b' ', _, _, _, b' ', ..] => {
            clock::month(&line[5..8]).is_some() && line.get(25) == Some(&b']')
        }
        [b'A'..=b'S', _, _, b' ', _, _, b' ', _, _, b':', ..] => {
            clock::month(&line[..3]).is_some() && names_kernel()
        }
        [b'2', b'0', _, _, b'-', _, _, b'-', _, _, b'T', ..] => names_kernel(),
        _ => false,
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
        let selection = Scanner::new(&catalog).select(text.as_bytes(), Source::Library);
        assert_eq!(selection.lines.iter().map(|line| line.offset).collect::<Vec<_>>(), [3, 6]);
        assert_eq!(selection.line_feeds, 9);
        assert_eq!(&text[selection.first_record.unwrap()], routine.trim_end());
        assert_eq!(&text[selection.last_record.unwrap()], line("GE").trim_end());
    }
}
