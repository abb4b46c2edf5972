//! Exports of log platforms: each line of the job wrapped in JSON or CSV, often newest first.

mod decode;
mod record;

use std::{collections::BTreeMap, io::Read};

pub use decode::Format;
use record::Record;
use rootrank_facts::{Arrange, Identity, Line, Log, Says, Source, Time};

use crate::{
    place::Place,
    scan::{Reader, Scanner},
    text::clock,
};

/// Records that are in order are handed on in batches of this many bytes.
const BATCH: usize = 1 << 20;
/// Those that must be sorted first are held, up to this many bytes of text.
const MAX_HELD: usize = 512 << 20;
/// An export with more writers has something else in that field.
const MAX_WRITERS: usize = 20_000;

/// The decoded lines of one pod, container or host.
struct Writer<'s, 'c> {
    reader: Option<Reader<'s, 'c>>,
    text: Vec<u8>,
    /// For each decoded line, its line in the file and its time on the platform's clock.
    lines: Vec<(u64, Option<Time>)>,
    /// Seconds that the job's own stamps are ahead of the platform's, from each line at which that changed.
    offsets: Vec<(u64, f64)>,
    is_line_open: bool,
}

struct Writers<'a, 's, 'c> {
    scanner: &'s Scanner<'c>,
    place: &'a Place,
    all: BTreeMap<(bool, Option<String>, Option<String>), Writer<'s, 'c>>,
}

/// A log for each writer, and why a part of the file could not be used.
pub fn read(
    format: Format,
    input: &mut dyn Read,
    scanner: &Scanner,
    place: &Place,
    path: &str,
) -> (Vec<Log>, Option<String>) {
    let mut writers = Writers { scanner, place, all: BTreeMap::new() };
    let (mut held, mut size) = (Vec::new(), 0);
    let problem = format.decode(input, MAX_HELD, &mut |record| {
        size += record.text.len() + size_of::<Record>();
        if format.is_in_order() {
            writers.add(record);
        } else if size <= MAX_HELD {
            held.push(record);
        }
    });
    let is_too_large = size > MAX_HELD && !format.is_in_order();
    // Records of one time keep their order, which is reversed with the rest.
    if record::are_newest_first(&held) {
        held.reverse();
    }
    held.arrange_by_key(|record| record.time);
    held.into_iter().for_each(|record| writers.add(record));
    let logs =
        writers.all.into_iter().map(|(key, writer)| writer.finish(scanner, place_of(place, &key), path));
    (logs.collect(), problem.or(is_too_large.then(|| format!("an export of more than {MAX_HELD} bytes"))))
}

/// A job's own stamp may have no year, and must compare with the platform's.
fn dated(own: Option<Time>, platform: Option<Time>) -> Option<Time> {
    own.map(|own| platform.map_or(own, |platform| own.near(platform)))
}

fn place_of(file: &Place, (is_kernel, host, container): &(bool, Option<String>, Option<String>)) -> Place {
    let who = Identity { host: host.clone(), container: container.clone(), ..file.who.clone() };
    Place { source: if *is_kernel { Source::Kernel } else { Source::Console }, who, ..file.clone() }
}

impl Writers<'_, '_, '_> {
    fn add(&mut self, record: Record) {
        let mut key = (record.is_kernel, record.host, record.container);
        if self.all.len() >= MAX_WRITERS && !self.all.contains_key(&key) {
            key = Default::default();
        }
        let place = place_of(self.place, &key);
        let writer = self.all.entry(key).or_insert_with(|| {
            let (reader, text, lines, offsets, is_line_open) = Default::default();
            Writer { reader, text, lines, offsets, is_line_open }
        });
        let text = record.text.strip_suffix('\n').unwrap_or(&record.text);
        if let Some(offset) =
            clock::find(text.as_bytes()).zip(record.time).map(|(own, time)| own.near(time).since(time))
            && writer.offsets.last().is_none_or(|last| (last.1 - offset).abs() > 1.0)
        {
            writer.offsets.push((writer.lines.len() as u64 + 1, offset));
        }
        let begun = text.matches('\n').count() + usize::from(!writer.is_line_open);
        writer.lines.extend(std::iter::repeat_n((record.line, record.time), begun));
        writer.text.extend(text.bytes());
        writer.is_line_open = record.is_partial && writer.text.len() < 2 * BATCH;
        if !writer.is_line_open {
            writer.text.push(b'\n');
            if writer.text.len() >= BATCH {
                writer.flush(self.scanner, place);
            }
        }
    }
}

impl<'s, 'c> Writer<'s, 'c> {
    fn flush(&mut self, scanner: &'s Scanner<'c>, place: Place) -> &mut Reader<'s, 'c> {
        let text = std::mem::take(&mut self.text);
        let layout = || scanner.layout(place.source, &text);
        let reader = self.reader.get_or_insert_with(|| Reader::new(scanner, place.clone(), layout()));
        reader.read(&text);
        reader
    }

    /// On the job's own clock, if it has one.
    fn time_of(&self, line: u64) -> Option<Time> {
        let time = self.lines.get(line.checked_sub(1)? as usize)?.1?;
        let latest = self.offsets.partition_point(|offset| offset.0 <= line).saturating_sub(1);
        Some(time.plus(self.offsets.get(latest).map_or(0.0, |offset| offset.1)))
    }

    fn finish(mut self, scanner: &'s Scanner<'c>, place: Place, path: &str) -> Log {
        let reader = self.flush(scanner, place).clone();
        let mut log = reader.finish(path.into(), 0, false);
        let mut kept = Vec::new();
        for stream in &mut log.streams {
            for fact in &mut stream.facts {
                if let (None, Says::Fault(fault), true) = (fact.time, &mut fact.says, self.offsets.is_empty())
                {
                    fault.utc_offset = self.time_of(fact.line).map(|_| 0);
                }
                let platform = self.time_of(fact.line);
                fact.time = dated(fact.time, platform).or(platform);
                kept.push(fact.line);
                kept.extend(shown(&fact.says).map(|line| line.number));
            }
            let examples = stream.templates.iter().filter_map(|template| template.example.as_deref());
            let paced = stream.pace.iter().filter_map(|pace| pace.line.as_ref());
            kept.extend(stream.tail.iter().chain(examples).chain(paced).map(|line| line.number));
            let times = || stream.facts.iter().filter_map(|fact| fact.time);
            let [first, last] = [stream.first, stream.last].map(|time| dated(time, self.time_of(1)));
            (stream.first, stream.last) = (first.or(times().min()), last.or(times().max()));
        }
        kept.extend(log.outlines.iter().flat_map(|outline| &outline.last_words).map(|line| line.number));
        kept.arrange();
        kept.dedup();
        let origin = |line: u64| Some((line, self.lines.get(line.checked_sub(1)? as usize)?.0));
        Log { origins: kept.into_iter().filter_map(origin).collect(), ..log }
    }
}

/// The lines that a fact holds beside its own.
fn shown(says: &Says) -> impl Iterator<Item = &Line> {
    let (around, frames) = match says {
        Says::Message(message) => ([&message.before[..], &message.after], &message.frames[..]),
        Says::Stack(stack) => {
            ([&[][..]; 2], stack.user_frame.as_deref().map_or(&[][..], std::slice::from_ref))
        }
        _ => Default::default(),
    };
    around.into_iter().flatten().chain(frames.iter().flat_map(|frame| &frame.shown))
}
