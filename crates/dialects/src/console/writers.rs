//! Who wrote a line, where its prefix does not say.

use rootrank_facts::{Fact, Identity, Says, Stream};

use crate::{
    line::{label, self_report},
    place::Place,
    stream::context::{Context, is_process},
    text,
};

/// Follows a block that an earlier line began, or a rank label behind an unknown prefix.
pub fn find_writer(cx: &mut Context, body: &[u8]) {
    let open = &mut cx.streams.open[cx.labelled];
    match open.redirect {
        Some((target, holds)) if holds(body) => cx.speaker = target,
        _ => open.redirect = None,
    }
    if cx.label.rank.is_some() || text::places(cx.body.as_bytes(), *b"[").next().is_none() {
        return;
    }
    if let Some((rank, body)) = label::inner_rank(cx.body) {
        cx.body = body;
        cx.written_by(Identity { rank: Some(rank), ..cx.outer() });
    } else if let Some(rank) = self_report::rank_tag(cx.body).filter(|_| !cx.is_identified()) {
        cx.written_by(Identity { rank: Some(rank), ..cx.outer() });
    }
}

/// Applies what the file's name says, now that its content shows whether one process or many wrote it.
pub fn name_writers(streams: &mut [Stream], place: &Place) {
    let distinct = |field: fn(&Identity) -> Option<u32>| {
        let mut values = streams.iter().filter_map(|stream| field(&stream.who));
        let first = values.next();
        (first, values.any(|value| Some(value) != first))
    };
    let ((rank, many_ranks), (pid, many_pids), (task, many_tasks)) =
        (distinct(|who| who.rank), distinct(|who| who.pid), distinct(|who| who.task));
    let has_launcher = streams
        .iter()
        .flat_map(|stream| &stream.facts)
        .any(|fact| matches!(fact.says, Says::Supervises | Says::Exited(_)));
    let is_of_one =
        !(many_ranks || many_pids || many_tasks || has_launcher || distinct(|who| who.likely_rank).1);
    let is_named = is_process(&place.who) || place.rank_hint.is_some();
    for stream in streams.iter_mut() {
        stream.who.absorb(&place.who);
        // One label on every line is a test's number as often as a task's.
        if task.is_some() && !many_tasks && !has_launcher {
            stream.who.task = None;
        }
        if is_of_one
            && is_named
            && place.source.belongs_to_job()
            && (stream.speaks || stream.facts.is_empty())
        {
            stream.who.absorb(&Identity {
                rank,
                pid,
                likely_rank: place.rank_hint.filter(|_| rank.is_none()),
                ..Identity::default()
            });
            stream.speaks = true;
        }
        stream.shared = stream.speaks && !is_process(&stream.who);
    }
    let Some(first) = streams.first_mut() else { return };
    // A job that is run again may get other nodes.
    let nodes = place.node_list.clone().filter(|_| first.attempt == place.attempt).map(Says::Nodes);
    let labels = place.job_id.clone().map(Says::JobId).into_iter().chain(nodes);
    first.facts.splice(..0, labels.map(|says| Fact { line: 0, time: None, text: String::new(), says }));
}
