//! torchrun: whom it stopped, who failed, and its summary, the best join of rank, host and pid.

use rootrank_facts::{Arrange, Exit, Identity, Says};

use crate::{
    stream::{
        context::{Context, Marker, python_exit},
        memory::Summary,
    },
    text::{self, clock, key},
};

pub const MARKERS: &[Marker] = &[
    ("Setting OMP_NUM_THREADS environment variable for each", |cx| {
        cx.starts(("torchrun", cx.label.outer), true);
        speak(cx)
    }),
    (" closing signal SIG", |cx| stop(cx, "Sending process ", false)),
    ("Unable to shutdown process ", |cx| stop(cx, "Unable to shutdown process ", true)),
    ("failed (exitcode: ", failed),
    (" death signal, shutting down", speak),
    ("errors.ChildFailedError", |cx| {
        cx.memory.torchrun.has_given_up = true;
        summary(cx).is_root_cause = false;
        speak(cx)
    }),
    ("SignalException: Process", speak),
    ("Root Cause (first observed failure)", |cx| {
        summary(cx).is_root_cause = true;
        cx.understood = true;
        None
    }),
    ("  time      : ", |cx| {
        summary(cx).time = clock::find(cx.body.as_bytes());
        cx.understood = true;
        None
    }),
    ("  host      : ", |cx| {
        summary(cx).who =
            Identity { host: text::word_after(cx.body, ": ").map(Into::into), ..Identity::default() };
        cx.understood = true;
        None
    }),
    (" (local_rank: ", |cx| {
        let (rank, local_rank) =
            (text::index_after(cx.body, "rank      : ")?, text::index_after(cx.body, "(local_rank: "));
        cx.understood = true;
        let who = &mut summary(cx).who;
        (who.rank, who.local_rank) = (Some(rank), local_rank);
        None
    }),
    ("  exitcode  : ", summary_exit),
    ("  traceback : ", summary_traceback),
];

const MAX_CHILDREN: usize = 1024;

fn summary<'s>(cx: &'s mut Context) -> &'s mut Summary {
    cx.memory.torchrun.summaries.entry(key(cx.label.outer)).or_default()
}

fn speak(cx: &mut Context) -> Option<()> {
    // Its own traceback only passes on the end of its ranks.
    if !cx.body.starts_with(['W', 'E', '[']) {
        cx.end_traceback();
    }
    cx.written_by_launcher();
    cx.note(Says::Launches)
}

fn launcher_id(cx: &Context) -> (u64, Option<u64>) {
    let pid = cx.body.split(' ').nth(2).and_then(|word| word.parse().ok());
    (key((cx.label.outer, pid)), pid)
}

fn child(cx: &Context, pid: u32) -> Identity {
    Identity { pid: Some(pid), ..cx.outer() }
}

fn remember(cx: &mut Context, pid: u32, local_rank: Option<u32>) {
    let children = &mut cx.memory.torchrun.by_id.entry(launcher_id(cx).0).or_default().children;
    if children.len() < MAX_CHILDREN {
        children.push((pid, local_rank));
    }
}

fn stop(cx: &mut Context, before_pid: &str, forced: bool) -> Option<()> {
    let pid = text::number_after(cx.body, before_pid)?;
    speak(cx);
    remember(cx, pid, None);
    cx.say_of(child(cx, pid), Says::Exited(Exit { stopped: true, forced, ..Exit::default() }))
}

fn failed(cx: &mut Context) -> Option<()> {
    let (status, pid) = (text::number_after(cx.body, "(exitcode: ")?, text::number_after(cx.body, "(pid: ")?);
    let (local_rank, (id, own_pid)) = (text::index_after(cx.body, "local_rank: "), launcher_id(cx));
    let launcher = cx.memory.torchrun.by_id.entry(id).or_default();
    if let Some(earlier) = launcher.failed_at.replace(cx.number).filter(|_| own_pid.is_some()) {
        launcher.children.clear();
        if cx.memory.attempt_ended_at < earlier {
            cx.memory.attempt_ended_at = cx.number - 1;
            cx.streams.end_attempt_at(earlier);
        }
    }
    speak(cx);
    remember(cx, pid, local_rank);
    cx.memory.torchrun.by_child.insert(key((cx.label.outer, pid)), id);
    let stream = cx.streams.about(child(cx, pid));
    cx.streams.open[stream].stream.who.local_rank = local_rank;
    cx.report_exit(child(cx, pid), python_exit(status))
}

fn summary_exit(cx: &mut Context) -> Option<()> {
    let (status, pid) =
        (text::number_after(cx.body, "exitcode  : ")?, text::number_after(cx.body, "(pid: ")?);
    let block = summary(cx);
    let (known, blamed, time) = (block.who.clone(), block.is_root_cause, block.time);
    let mut who = Identity { pid: Some(pid), ..known.clone() };
    who.absorb(&cx.outer());
    let stream = cx.streams.about(who);
    cx.time = time;
    cx.say_in(stream, Says::Exited(Exit { blamed, ..python_exit(status) }));
    let block = summary(cx);
    block.stream = Some(stream);
    if block.others.len() < MAX_CHILDREN {
        block.others.push((pid, known.local_rank));
    }
    let id = cx.memory.torchrun.by_child.get(&key((cx.label.outer, pid))).copied().filter(|_| blamed)?;
    let mut children = std::mem::take(&mut summary(cx).others);
    children.extend(cx.memory.torchrun.by_id.remove(&id)?.children);
    place_children(cx, children, &known)
}

/// Gives the stopped children the host of the summary and, as pids rise with the local rank, a likely rank.
fn place_children(
    cx: &mut Context,
    mut children: Vec<(u32, Option<u32>)>,
    root_cause: &Identity,
) -> Option<()> {
    children.arrange_by_key(|&(pid, local_rank)| (pid, local_rank.is_none()));
    children.dedup_by_key(|child| child.0);
    let first_rank = root_cause.rank?.checked_sub(root_cause.local_rank?)?;
    let is_in_order =
        (0..).zip(&children).all(|(place, child)| child.1.is_none_or(|local_rank| local_rank == place));
    for (place, (pid, local_rank)) in (0..).zip(children) {
        let stream = cx.streams.about(child(cx, pid));
        let who = &mut cx.streams.open[stream].stream.who;
        who.absorb(&Identity { host: root_cause.host.clone(), local_rank, ..Identity::default() });
        if is_in_order && local_rank.is_none() {
            (who.local_rank, who.likely_rank) = (Some(place), Some(first_rank + place));
        }
    }
    Some(())
}

/// With `@record`, the summary repeats each rank's traceback, indented.
fn summary_traceback(cx: &mut Context) -> Option<()> {
    cx.speaker = summary(cx).stream?;
    cx.understood = true;
    cx.is_boilerplate = true;
    cx.continues_while(|body| body.starts_with(b"  ") && !body.starts_with(b"  time      :"));
    None
}
