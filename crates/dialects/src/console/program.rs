//! What programs of any kind print: who they are, their settings, their checkpoints and their end.

use rootrank_facts::{Closing, Fact, Identity, Says, Setting};
use rootrank_rules::Classes;

use crate::{
    line::{
        kind::Traits,
        progress,
        self_report::{assignment, introduction},
    },
    stream::context::Context,
    text,
};

pub fn read(cx: &mut Context) {
    if cx.kind.has(Traits::SETTING)
        && let Some((name, value)) = assignment(cx.body)
    {
        cx.say(Says::Setting(
            Setting { name: name.into(), value: value.into(), ..Setting::default() }.into(),
        ));
    }
    if cx.kind.has(Traits::RANK) && !cx.understood {
        introduce(cx);
    }
    if cx.kind.classes.has(Classes::CHECKPOINT)
        && cx.kind.has(Traits::OUTPUT)
        && !text::holds(cx.body, " if ")
    {
        let named = || text::number_after(cx.body, "checkpoint-");
        let step = progress::read(cx.body).map(|count| count.step).or_else(named).or(cx.streams.last_step);
        cx.say_last(Says::Saved { step });
    }
    if let Some(closing) = cx.kind.closing.filter(|_| !cx.is_quoted) {
        close(cx, closing);
    }
}

/// A total time or a "done" that comes again after more work is a phase's.
pub fn close(cx: &mut Context, closing: Closing) {
    let is_sure = matches!(closing, Closing::Program | Closing::Scheduler | Closing::Shutdown);
    let work = cx.streams.work;
    if cx.runs.recurs(cx.shape, work) && !is_sure {
        cx.open().remove(|says| *says == Says::Closed(closing));
        return;
    }
    if is_sure {
        cx.runs.ended(cx.number);
    }
    // A server's errors are told apart by whether its shutdown had begun, so the first lines of one are all kept.
    let (says, facts) = (Says::Closed(closing), &cx.streams.open[cx.speaker].stream.facts);
    if closing == Closing::Shutdown && facts.iter().filter(|fact| fact.says == says).count() < 8 {
        let fact = Fact { line: cx.number, time: cx.time, text: cx.quote(), says };
        return cx.open().stream.facts.push(fact);
    }
    cx.say_last(says);
}

fn introduce(cx: &mut Context) -> Option<()> {
    let lower = cx.body.to_ascii_lowercase();
    let (rank, size) = introduction(&lower)?;
    let Some(rank) = rank else {
        cx.starts(("world size", cx.label.outer), true);
        return cx.note(Says::WorldSize(size?));
    };
    if size.is_some_and(|size| rank >= size) || cx.label.rank.is_some_and(|labelled| labelled != rank) {
        return None;
    }
    cx.starts(("rank", rank), false);
    let host = lower.rfind(" on ").and_then(|at| text::word_after(&cx.body[at..], " on "));
    let host = host.filter(|host| {
        host.contains(|c: char| c.is_ascii_digit() || c == '-')
            && !host.starts_with("cuda")
            && host.parse::<u32>().is_err()
    });
    let mut who = Identity {
        rank: Some(rank),
        host: host.map(Into::into),
        pid: ["pid ", "pid="].iter().find_map(|key| text::number_after(&lower, key)),
        local_rank: ["local rank ", "local_rank=", "local_rank: "]
            .iter()
            .find_map(|key| text::index_after(&lower, key)),
        ..Identity::default()
    };
    who.absorb(&cx.label.identity());
    cx.written_by(who);
    cx.say(Says::Started);
    cx.note(Says::WorldSize(size?))
}
