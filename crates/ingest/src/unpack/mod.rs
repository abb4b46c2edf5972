//! Removes layers of packing until plain files are left.

mod codec;
mod tar;
mod zip;

use std::io::{self, BufReader, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytes;

use crate::format::{self, Packing};
use crate::ledger::{Ledger, Metered};
use crate::source::{Origin, Source};
use crate::{Content, Options, SkipReason, Skipped};

const PACKED_BUFFER: usize = 32 << 10;

pub(crate) struct Unpacker<'a> {
    pub options: &'a Options,
    pub ledger: &'a Ledger,
    pub visit: &'a mut dyn FnMut(Content<'_>),
}

impl Unpacker<'_> {
    /// `depth` is the number of layers around `source`.
    pub fn unpack(&mut self, name: &str, source: Source<'_>, depth: usize) {
        let Some(packing) = format::packing(source.unread()) else { return self.decode_text(name, source) };
        if depth >= self.options.max_depth {
            let detail = format!("more than {} layers of archive or compression", self.options.max_depth);
            return self.ledger.note(name, SkipReason::TooDeep, detail);
        }
        let ledger = self.ledger;
        let outcome = if let (Packing::Zip, Origin::File(reader)) = (packing, &source.origin) {
            self.unzip(name, reader.file, depth)
        } else {
            let counted = Metered(source, |bytes| ledger.count_packed(if depth == 0 { bytes } else { 0 }));
            let mut packed = BufReader::with_capacity(PACKED_BUFFER, counted);
            match packing {
                Packing::Compressed(codec) => codec::decode(codec, &mut packed, &mut |decoder| {
                    self.open(name, &mut ledger.unpacking(decoder), depth + 1)
                }),
                Packing::Tar => self.untar(name, &mut packed, depth),
                Packing::Zip => self.unzip_stream(name, &mut packed, depth),
            }
        };
        if let Err(error) = outcome {
            ledger.note_damage(name, error);
        }
    }

    fn open(&mut self, name: &str, reader: &mut dyn Read, depth: usize) {
        if name.contains('!') && (self.options.is_unwanted)(name) {
            let skipped = Skipped::unwanted(name);
            return self.ledger.note(name, skipped.reason, skipped.detail);
        }
        let source = Source::open(Origin::Stream(reader));
        match source.error() {
            Some(error) if source.unread().is_empty() => self.ledger.note_damage(name, error),
            _ => self.unpack(name, source, depth),
        }
    }

    fn decode_text(&mut self, name: &str, source: Source<'_>) {
        // Only marked files go through the decoder, which would cost the others a copy and their splitting.
        if Encoding::for_bom(source.unread()).is_some() {
            self.present(name, Source::open(Origin::Stream(&mut DecodeReaderBytes::new(source))));
        } else {
            self.present(name, source);
        }
    }

    fn present(&mut self, name: &str, source: Source<'_>) {
        let source = source.reborrowed();
        (self.visit)(Content { name, source, options: self.options, ledger: self.ledger });
    }
}

fn member_name(archive: &str, path: &[u8]) -> String {
    format!("{archive}!{}", String::from_utf8_lossy(path).trim_start_matches("./"))
}

/// A member that fails if it ends before `size` bytes, where it would otherwise look complete.
fn whole(size: u64, member: impl Read) -> impl Read {
    let mut left = size;
    Metered(member, move |bytes| {
        if bytes == 0 && left > 0 {
            return Err(io::Error::other("the archive ends inside this file"));
        }
        left = left.saturating_sub(bytes);
        Ok(())
    })
}
