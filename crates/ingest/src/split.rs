//! Scans one large plain file on several threads.
//!
//! The file is divided by offset, and a piece owns the lines that start in it. Each thread reads a piece and
//! selects from it while it is in that core's cache. Whoever finishes the piece that is due consumes it, and
//! any that wait behind it.
//!
//! Helpers are plain threads, not rayon jobs: a rayon worker that waits for a job runs other jobs meanwhile,
//! which would start the caller's next input in the middle of this one, under whatever locks it holds.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use memchr::{memchr, memrchr};

use crate::buffer::Buffer;
use crate::file::FileReader;
use crate::lines::{LOOK_AHEAD, Tally, finish_line};
use crate::source::{Origin, Source};

/// With fewer pieces, a thread costs more than it saves.
const MIN_PIECES: u64 = 256;
/// Past this, the ordered stage is the limit and more threads only hold memory.
const MAX_THREADS: usize = 16;
/// How far reading may run ahead of consuming.
const PIECES_PER_THREAD: u64 = 4;
const CACHE_LINE: u64 = 64;

pub(crate) fn is_worthwhile(size: u64, chunk_size: usize) -> bool {
    size / chunk_size as u64 >= MIN_PIECES && rayon::current_num_threads() > 1
}

pub(crate) fn scan<T: Send>(
    file: &File,
    size: u64,
    chunk_size: usize,
    select: impl Fn(&[u8]) -> T + Sync,
    consume: impl FnMut(&[u8], T) + Send,
) -> Tally {
    let seats = rayon::current_num_threads();
    let threads = seats.min(MAX_THREADS);
    let queue = Queue {
        claimed: 0,
        due: 0,
        ready: BTreeMap::new(),
        spare: Vec::new(),
        consume: Some(consume),
        tally: Tally::default(),
        stopped: false,
        sleepers: 0,
    };
    let window = threads as u64 * PIECES_PER_THREAD;
    let job = Job { file, size, chunk_size, window, select, queue: Mutex::new(queue), room: Condvar::new() };

    thread::scope(|scope| {
        let job = &job;
        let _seat = Seat::take();
        let mut helpers: Vec<thread::ScopedJoinHandle<'_, ()>> = Vec::new();
        while job.step() {
            helpers.retain(|helper| !helper.is_finished());
            if helpers.len() + 1 < threads && Seat::taken() < seats && !job.lock().stopped {
                let seat = Seat::take();
                let help = move || {
                    let _seat = seat;
                    while job.step() && Seat::taken() <= seats {}
                };
                // If the system has no thread to give, this one does the work.
                helpers.extend(thread::Builder::new().spawn_scoped(scope, help));
            }
        }
    });
    job.queue.into_inner().unwrap_or_else(PoisonError::into_inner).tally
}

/// A place among the threads that are scanning large files, in the whole process. Helpers come while there
/// are fewer of those than rayon has threads and leave when there are more, so many large files at once
/// do not multiply the threads, and the last of them gets every core.
struct Seat;

static SEATS_TAKEN: AtomicUsize = AtomicUsize::new(0);

impl Seat {
    fn take() -> Self {
        SEATS_TAKEN.fetch_add(1, Relaxed);
        Self
    }

    fn taken() -> usize {
        SEATS_TAKEN.load(Relaxed)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        SEATS_TAKEN.fetch_sub(1, Relaxed);
    }
}

struct Job<'a, T, S, C> {
    file: &'a File,
    size: u64,
    chunk_size: usize,
    window: u64,
    select: S,
    queue: Mutex<Queue<T, C>>,
    room: Condvar,
}

struct Queue<T, C> {
    claimed: u64,
    due: u64,
    ready: BTreeMap<u64, Ready<T>>,
    /// Used buffers, with the thread that filled each. Writing to one in another core's cache is slow.
    spare: Vec<(ThreadId, Buffer)>,
    /// Absent while a thread is consuming.
    consume: Option<C>,
    tally: Tally,
    stopped: bool,
    sleepers: usize,
}

struct Ready<T> {
    piece: Piece,
    selected: Option<T>,
    reader: ThreadId,
}

#[derive(Default)]
struct Piece {
    buffer: Buffer,
    lines: Range<usize>,
    /// Bytes of the file that `lines` stands for.
    bytes: u64,
    shortened: bool,
    error: Option<String>,
}

impl<T, S: Fn(&[u8]) -> T, C: FnMut(&[u8], T)> Job<'_, T, S, C> {
    /// Does one piece; false when none is left.
    fn step(&self) -> bool {
        let _alarm = OnPanic(|| {
            self.lock().stopped = true;
            self.room.notify_all();
        });
        let Some((index, consumed, buffer)) = self.claim() else { return false };
        let offset = index * self.chunk_size as u64;
        let piece = if consumed >= offset + self.chunk_size as u64 {
            // Inside a long line that an earlier piece has read.
            Piece { buffer, ..Piece::default() }
        } else {
            self.read(offset, buffer)
        };
        let selected = (!piece.lines.is_empty()).then(|| (self.select)(&piece.buffer[piece.lines.clone()]));
        self.deliver(index, piece, selected);
        true
    }

    /// The next piece's index, the bytes consumed so far, and a buffer.
    fn claim(&self) -> Option<(u64, u64, Buffer)> {
        let mut queue = self.lock();
        loop {
            if queue.stopped || queue.claimed * self.chunk_size as u64 >= self.size {
                return None;
            }
            if queue.claimed < queue.due + self.window {
                queue.claimed += 1;
                let buffer = queue.take_buffer();
                return Some((queue.claimed - 1, queue.tally.bytes, buffer));
            }
            queue.sleepers += 1;
            queue = self.room.wait(queue).unwrap_or_else(PoisonError::into_inner);
            queue.sleepers -= 1;
        }
    }

    fn read(&self, offset: u64, buffer: Buffer) -> Piece {
        // The byte before the piece tells whether a line starts at its first. Reading a whole cache line
        // for it keeps the kernel's copy aligned.
        let lead = offset.min(CACHE_LINE) as usize;
        let reader = FileReader { file: self.file, position: offset - lead as u64, end: Some(self.size) };
        let mut source = Source::new(Origin::File(reader), buffer);
        source.fill_to(lead + self.chunk_size + LOOK_AHEAD);

        // A line feed in here is followed by a line of this piece.
        let feeds = lead.saturating_sub(1).min(source.filled)..source.filled.min(lead + self.chunk_size - 1);
        let after = |feed| feeds.start + feed + 1;
        let bytes = &source.buffer[feeds.clone()];
        let first = if offset == 0 { Some(0) } else { memchr(b'\n', bytes).map(after) };
        let last = memrchr(b'\n', bytes).map_or(0, after);
        let mut piece = Piece::default();
        if let Some(first) = first {
            let line = finish_line(&mut source, last);
            let dropped = source.total - source.filled as u64;
            piece.lines = first..line.end;
            piece.bytes = piece.lines.len() as u64 + dropped;
            piece.shortened = line.shortened;
        }
        // An error in the look-ahead is the next piece's to meet.
        let is_whole = source.filled > piece.lines.end.max(lead + self.chunk_size);
        Piece { buffer: source.buffer, error: source.error.filter(|_| !is_whole), ..piece }
    }

    fn deliver(&self, index: u64, piece: Piece, selected: Option<T>) {
        let mut queue = self.lock();
        queue.ready.insert(index, Ready { piece, selected, reader: thread::current().id() });
        let Some(mut consume) = queue.consume.take() else { return };
        while let Some(Ready { piece, selected, reader }) = queue.take_due() {
            drop(queue);
            let lines = &piece.buffer[piece.lines.clone()];
            if let Some(selected) = selected {
                consume(lines, selected);
            }
            queue = self.lock();
            queue.record(piece, reader);
            if queue.sleepers > 0 {
                self.room.notify_all();
            }
        }
        queue.consume = Some(consume);
    }

    fn lock(&self) -> MutexGuard<'_, Queue<T, C>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T, C> Queue<T, C> {
    fn take_buffer(&mut self) -> Buffer {
        let this_thread = thread::current().id();
        let own = self.spare.iter().rposition(|(reader, _)| *reader == this_thread);
        // Failing that the oldest, so that there are never more buffers than pieces in the window.
        let index = own.or((!self.spare.is_empty()).then_some(0));
        index.map_or_else(Buffer::reused, |index| self.spare.remove(index).1)
    }

    fn take_due(&mut self) -> Option<Ready<T>> {
        if self.stopped { None } else { self.ready.remove(&self.due) }
    }

    fn record(&mut self, piece: Piece, reader: ThreadId) {
        self.due += 1;
        self.tally.bytes += piece.bytes;
        self.tally.long_lines += u64::from(piece.shortened);
        if let Some(&last) = piece.buffer[piece.lines].last() {
            self.tally.open_line = last != b'\n';
        }
        if piece.error.is_some() {
            self.tally.error = piece.error;
            self.stopped = true;
        }
        self.spare.push((reader, piece.buffer));
    }
}

/// Lets the other threads go when the caller's closure panics, so that the panic surfaces instead of a hang.
struct OnPanic<F: Fn()>(F);

impl<F: Fn()> Drop for OnPanic<F> {
    fn drop(&mut self) {
        if thread::panicking() {
            (self.0)();
        }
    }
}
