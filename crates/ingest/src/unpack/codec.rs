//! Decompressors. Each reads concatenated streams, as `cat a.gz b.gz` and parallel compressors make.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;
use liblzma::stream::{CONCATENATED, Stream};
use zstd::zstd_safe::{DCtx, ResetDirective};

use crate::format::Codec;

/// `xz -9` needs 65 MiB. The zstd library has a limit of its own, a window of 128 MiB.
const XZ_MEMORY: u64 = 256 << 20;
const KEPT_CONTEXT: usize = 8 << 20;

/// Gives `read` the unpacked bytes.
pub(super) fn decode(
    codec: Codec,
    packed: &mut dyn BufRead,
    read: &mut dyn FnMut(&mut dyn Read),
) -> io::Result<()> {
    // Making one takes as long as unpacking a node's digest.
    thread_local!(static ZSTD: Cell<Option<DCtx<'static>>> = const { Cell::new(None) });
    match codec {
        Codec::Gzip => read(&mut GzipMembers(Some(GzDecoder::new(packed)))),
        Codec::Zstd => {
            let mut context = ZSTD.take().unwrap_or_default();
            read(&mut zstd::Decoder::with_context(packed, &mut context));
            let is_reusable =
                context.sizeof() < KEPT_CONTEXT && context.reset(ResetDirective::SessionOnly).is_ok();
            ZSTD.set(is_reusable.then_some(context));
        }
        Codec::Xz => {
            let stream = Stream::new_stream_decoder(XZ_MEMORY, CONCATENATED)?;
            read(&mut liblzma::bufread::XzDecoder::new_stream(packed, stream))
        }
        Codec::Bzip2 => read(&mut bzip2::bufread::MultiBzDecoder::new(packed)),
    }
    Ok(())
}

/// Like `MultiGzDecoder`, which however calls the zeros that some tars pad their output with corrupt.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_more = skip_zeros(member.get_mut())?;
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Whether anything follows them.
fn skip_zeros(reader: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = reader.fill_buf()?;
        match bytes.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zeros => reader.consume(zeros),
        }
    }
}
