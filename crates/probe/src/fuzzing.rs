//! The fuzzer's way to the parsers that otherwise sit behind a pipe, a tool or the vendor's library.

use rootrank_fabric::Trace;

use crate::{
    interfaces, link,
    protocol::{Counted, Opened, Probed, Request},
    rping::{machine, payload},
};

pub fn parse_as_every_reply(bytes: &[u8]) {
    type Answer<T> = Result<T, String>;
    for line in link::ours(bytes) {
        let _ = (link::decode::<Request>(&line), link::decode::<Answer<Vec<Opened>>>(&line));
        let _ = (link::decode::<Answer<Counted>>(&line), link::decode::<Answer<Vec<Probed>>>(&line));
        let _ = link::decode::<Answer<Vec<Vec<Trace>>>>(&line);
    }
    let text = &*String::from_utf8_lossy(bytes);
    let _ = (interfaces::default_route(text), machine::configured(text), machine::logical_ids(text));
    payload::packets(bytes, [0; 8]);
}
