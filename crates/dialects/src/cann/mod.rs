//! CANN's logs: `[LEVEL] MODULE(PID,NAME):TIME [FILE:LINE] text`, and its error blocks on the console.

pub mod console;
pub mod heartbeat;
pub mod identity;
pub mod operations;
pub mod settings;
pub mod waits;

use rootrank_facts::{Fact, Identity, Says};
use rootrank_rules::Level;

use crate::{
    line::record,
    place::Place,
    stream::context::Context,
    text::{self, clock},
};

/// Error lines that no rule knew are kept up to this many for each process.
const MAX_UNKNOWN_ERRORS: usize = 4;

/// A record behind a launcher's prefix, or behind the path that grep puts first.
pub fn embedded_record(cx: &mut Context) -> Option<Level> {
    let start = &cx.body.as_bytes()[..cx.body.len().min(300)];
    let at = text::places(start, *b"[").find(|&at| record::parse(&start[at..]).is_some())?;
    let (path, line) = cx.body.split_at(at);
    let (level, record) = (record::level(line.as_bytes())?.0, record::parse(line.as_bytes())?);
    let mut who = cx.label.identity();
    if path.contains(".log") {
        let place = Place::new(path.split(".log").next()?, b"");
        (who.pid, who.container) =
            (place.who.pid, place.node.filter(|node| !node.is_empty()).or(who.container));
    }
    cx.written_by(Identity { pid: who.pid.or(Some(record.pid)), ..who });
    cx.body = &line[line.len() - record.rest.len()..];
    cx.time = clock::find(record.rest);
    Some(level)
}

/// Runs after the parsers and rules have seen an `[ERROR]` line.
pub fn read_error(cx: &mut Context) {
    waits::read_link_tag(cx);
    if cx.understood {
        return;
    }
    let (line, time, text) = (cx.number, cx.time, cx.text);
    let facts = &mut cx.open().stream.facts;
    // The first error of a burst is the one that matters; a later burst may follow harmless ones.
    let is_new_burst =
        facts.last().and_then(|last| Some(time?.since(last.time?))).is_none_or(|seconds| seconds > 5.0);
    if is_new_burst {
        let fact = Fact { line, time, text: text::quote(text, 0), says: Says::Error };
        let mut earlier = facts.iter_mut().filter(|fact| fact.says == Says::Error);
        match earlier.nth(MAX_UNKNOWN_ERRORS - 1) {
            Some(last) => *last = fact,
            None => facts.push(fact),
        }
    }
}
