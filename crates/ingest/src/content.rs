//! One file's bytes, with all packing removed.

use std::io::{ErrorKind, Read};

use crate::file::FileReader;
use crate::ledger::Ledger;
use crate::lines::{self, MAX_LINE};
use crate::source::{Origin, Source};
use crate::{Options, SkipReason, format, split};

const HEAD: usize = 8 << 10;
/// A buffer for a whole file grows by steps up to this size.
const GROWN: usize = 8 << 20;

/// A file that is not an archive. Dropping it passes over the file without a report.
pub struct Content<'a> {
    pub(crate) name: &'a str,
    pub(crate) source: Source<'a>,
    pub(crate) options: &'a Options,
    pub(crate) ledger: &'a Ledger,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scanned {
    /// Bytes of text, counting those left out of long lines.
    pub bytes: u64,
    /// The last line has no line feed, or reading failed before the end.
    pub cut: bool,
}

impl Content<'_> {
    /// Such as `bundle.tar.gz!worker-0/messages`. A file that is only compressed keeps its own name.
    pub fn name(&self) -> &str {
        self.name
    }

    /// The first 8 KiB, or all there is.
    pub fn head(&self) -> &[u8] {
        let unread = self.source.unread();
        &unread[..unread.len().min(HEAD)]
    }

    /// Judged from the head. A log with a run of NULs, as a crash or a truncation leaves, is text.
    pub fn is_binary(&self) -> bool {
        format::is_binary(self.head())
    }

    /// Passes over the file and reports it.
    pub fn skip(self, reason: SkipReason, detail: &str) {
        self.ledger.note(self.name, reason, detail);
    }

    /// All the bytes, or as many as could be read. Past `limit`, the file is reported as too large.
    pub fn read_to_end(mut self, limit: usize) -> Option<Vec<u8>> {
        let outcome = self.read_up_to(limit);
        outcome.map_err(|detail| self.skip(SkipReason::TooLarge, &detail)).ok()
    }

    fn read_up_to(&mut self, limit: usize) -> Result<Vec<u8>, String> {
        let past_limit = || format!("more than {limit} bytes");
        // A plain file is refused by its size, before it fills the memory.
        if matches!(self.source.origin, Origin::File(FileReader { end: Some(size), .. }) if size > limit as u64)
        {
            return Err(past_limit());
        }
        let mut bytes = Vec::with_capacity(self.source.unread().len());
        let mut capped = self.source.by_ref().take((limit as u64).saturating_add(1));
        let mut outcome = capped.by_ref().take(GROWN as u64).read_to_end(&mut bytes);
        if outcome.is_ok() && bytes.len() == GROWN {
            // Each doubling would leave a copy behind. Room that is never written costs no memory.
            let _ = bytes.try_reserve_exact(limit);
            outcome = capped.read_to_end(&mut bytes);
        }
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory) {
            return Err("it does not fit in this process's memory".into());
        }
        self.source.error = outcome.err().map(|error| error.to_string());
        if bytes.len() > limit { Err(past_limit()) } else { Ok(bytes) }
    }

    /// Lets a parser pull the bytes as it needs them. Also returns how many it took.
    pub fn stream<T>(mut self, parse: impl FnOnce(&mut dyn Read) -> T) -> (T, u64) {
        let mut counted = self.source.by_ref().take(u64::MAX);
        (parse(&mut counted), u64::MAX - counted.limit())
    }

    /// Hands out the file in chunks of whole lines; only the last may lack its line feed, and none is empty.
    ///
    /// `select` may run on several threads, in any order. `consume` gets each chunk with its result, in file
    /// order, though not always on the calling thread. A line over 1 MiB keeps its two ends.
    pub fn scan<T: Send>(
        mut self,
        select: impl Fn(&[u8]) -> T + Sync,
        mut consume: impl FnMut(&[u8], T) + Send,
    ) -> Scanned {
        let chunk_size = self.options.chunk_size.clamp(1, MAX_LINE);
        let tally = match self.source.origin {
            Origin::File(FileReader { file, end: Some(size), .. })
                if self.options.split && split::is_worthwhile(size, chunk_size) =>
            {
                split::scan(file, size, chunk_size, select, consume)
            }
            _ => lines::scan(&mut self.source, chunk_size, |chunk| {
                self.ledger.count_lines(chunk);
                consume(chunk, select(chunk));
            }),
        };
        if tally.long_lines > 0 {
            let noun = if tally.long_lines == 1 { "line" } else { "lines" };
            let detail = format!("left out the middle of {} {noun} over 1 MiB", tally.long_lines);
            self.ledger.note(self.name, SkipReason::LongLine, detail);
        }
        let cut = tally.open_line || tally.error.is_some();
        self.source.error = tally.error;
        Scanned { bytes: tally.bytes, cut }
    }
}

impl Drop for Content<'_> {
    fn drop(&mut self) {
        if let Some(error) = self.source.error() {
            self.ledger.note_damage(self.name, error);
        }
    }
}
