//! CANN's error blocks and torch_npu's error lines on the console, which name their own process.

use rootrank_facts::Identity;

use crate::{
    stream::context::{Context, Marker},
    text,
};

pub const MARKERS: &[Marker] = &[
    (", RankID:", error_line),
    // With its first digit, this marker is long enough for the fast path.
    ("[PID: 1", block),
    ("[PID: 2", block),
    ("[PID: 3", block),
    ("[PID: 4", block),
    ("[PID: 5", block),
    ("[PID: 6", block),
    ("[PID: 7", block),
    ("[PID: 8", block),
    ("[PID: 9", block),
    ("Possible Cause:", advice),
    ("Solution:", advice),
    ("[Error]: ", advice),
];

/// Fixed advice lists every possibility, so a rule would find its words there.
fn advice(cx: &mut Context) -> Option<()> {
    let body = cx.body.trim_ascii_start();
    cx.is_boilerplate |=
        ["Possible Cause:", "Solution:", "[Error]: "].iter().any(|start| body.starts_with(start));
    None
}

/// `[ERROR] TIME (PID:N, Device:D, RankID:R) ERRmmccc`, which follows the exception that it belongs to.
fn error_line(cx: &mut Context) -> Option<()> {
    cx.speaker = cx.continued_message(1).unwrap_or(cx.speaker);
    let before = cx.speaker;
    enter(cx, text::number_after(cx.body, "(PID:")?);
    if text::holds(cx.text, "ERR99999") && text::index_after(cx.body, "Device:").is_none() {
        // A launcher prints this too, after a traceback of its own.
        return None;
    }
    cx.streams.reassign(before, cx.speaker, cx.number.saturating_sub(4));
    let (logical_device, rank) =
        (text::index_after(cx.body, "Device:"), text::index_after(cx.body, "RankID:"));
    cx.learn(&Identity { logical_device, rank, ..Identity::default() });
    Some(())
}

fn block(cx: &mut Context) -> Option<()> {
    enter(cx, text::number_after(cx.body, "[PID:")?);
    Some(())
}

/// A parent often repeats a worker's block; the pid inside says whose it is.
fn enter(cx: &mut Context, pid: u32) {
    let writer = &cx.streams.open[cx.speaker].stream.who;
    if writer.pid == Some(pid) || (writer.pid.is_none() && cx.is_identified()) {
        cx.learn(&Identity { pid: Some(pid), ..Identity::default() });
    } else {
        let host = cx.label.identity().host;
        cx.written_by(Identity { pid: Some(pid), host, ..cx.outer() });
        cx.continues_while(is_in_block);
    }
}

fn is_in_block(body: &[u8]) -> bool {
    let is_code = matches!(body, [b'E', _, b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..]);
    let starts: [&[u8]; 7] = [b"    ", b"\t", b"[Error]", b"[PID", b"there are(is)", b"]. ", b"TraceBack"];
    is_code || starts.iter().any(|start| body.starts_with(start))
}
