//! The cause, and then when each kind of message first appeared.

use rootrank_facts::{Arrange, Finding, Lang, Reason, Role, Status, Time, Verdict};

use super::{
    markup::{self, join, prose, rest},
    summary::concerned,
};
use crate::{
    say,
    sections::{Writer, who_failed},
    words::{self, pick},
};

const EVENTS: usize = 40;
/// Times are shown in whole seconds, so less than one before the cause is not before it.
const SAME_MOMENT: f64 = 1.0;

struct Event {
    time: Option<Time>,
    /// Decides the shape of its mark.
    class: &'static str,
    /// Markup.
    what: String,
    who: String,
}

pub fn table(writer: &Writer) -> String {
    let (verdict, lang) = (writer.verdict, writer.lang);
    let (mut cause, mut events) = (cause(writer), messages(verdict, lang));
    if events.is_empty() {
        return String::new();
    }
    let total = events.len();
    events.arrange_by_key(|event| event.time);
    events.truncate(EVENTS);
    events.extend(milestones(verdict, lang));
    let dated = cause.iter().chain(&events).filter_map(|event| event.time).find(|time| time.has_year());
    for event in cause.iter_mut().chain(&mut events) {
        event.time = event.time.map(|time| dated.map_or(time, |dated| time.near(dated)));
    }
    events.arrange_by_key(|event| event.time);
    let start = cause.as_ref().and_then(|cause| cause.time);
    let is_earlier = |event: &Event| start.zip(event.time).is_some_and(|(a, b)| a.since(b) >= SAME_MOMENT);
    let (earlier, later) = events.split_at(events.partition_point(is_earlier));
    let before = match earlier.len() {
        0 => String::new(),
        count => format!(
            "<details><summary>{}</summary>{}</details>",
            say!(lang, "Before the cause: {count}", "早于原因的事件：{count}"),
            rows(&Vec::from_iter(earlier), start, lang)
        ),
    };
    let caveat = pick(
        lang,
        "Each time is from its own host's clock, and clocks may disagree.",
        "时间取自各主机自己的时钟，彼此可能有偏差。",
    );
    format!(
        "{}{}{before}<p class=\"aside\">{caveat}</p>",
        rows(&Vec::from_iter(cause.iter().chain(later)), start, lang),
        rest(total, EVENTS, lang)
    )
}

/// Offsets count from `start`, or else from the first row.
fn rows(events: &[&Event], start: Option<Time>, lang: Lang) -> String {
    let times = || events.iter().filter_map(|event| event.time);
    let rows = join(events, |Event { time, class, what, who }| {
        let when = match (*time, times().min(), times().max()) {
            (Some(time), Some(first), Some(last)) => format!(
                "<td><time>{time}</time></td><td><time>{}</time></td>\
                 <td class=\"track\"><div><i style=\"left:{:.1}%\"></i></div></td>",
                offset(time.since(start.unwrap_or(first))),
                100.0 * time.since(first) / last.since(first).max(SAME_MOMENT),
            ),
            _ => format!(
                "<td colspan=\"2\">{}</td><td class=\"track\"></td>",
                pick(lang, "no time given", "无时间")
            ),
        };
        format!("<tr class=\"{class}\">{when}<td class=\"what\">{what}</td><td class=\"who\">{who}</td></tr>")
    });
    let head = pick(lang, ["first seen", "", "", "what", "who"], ["首次出现", "", "", "事件", "涉及"]);
    markup::table("timeline", &head, &rows)
}

fn offset(seconds: f64) -> String {
    let (sign, seconds) = (if seconds <= -SAME_MOMENT { '−' } else { '+' }, seconds.abs() as u64);
    format!("{sign}{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn cause(writer: &Writer) -> Option<Event> {
    let (verdict, lang) = (writer.verdict, writer.lang);
    let cause = verdict.causes.first().filter(|_| verdict.status == Status::Failed)?;
    let finding = verdict.findings.iter().find(|finding| finding.id == cause.id && !finding.unrelated);
    let noticed =
        verdict.failure.as_ref().and_then(|failure| failure.time).or(finding.and_then(|it| it.first));
    let silent = fell_silent(verdict).filter(|&time| noticed.is_none_or(|noticed| time < noticed));
    let remark = silent.map_or("", |_| pick(lang, " (then or later)", "（在此时或之后）"));
    Some(Event {
        time: silent.or(noticed),
        class: "cause",
        what: prose(&words::prose(&cause.title, lang)) + remark,
        who: match (who_failed(verdict, writer.style), finding) {
            (Some(who), _) => prose(&who),
            (None, finding) => join(finding, |finding| concerned(finding, lang)),
        },
    })
}

/// A hang begins long before anyone times out: after its rank's last line, and after the job's last step.
fn fell_silent(verdict: &Verdict) -> Option<Time> {
    let rank = verdict.roots.first().filter(|root| root.reason == Reason::Silent)?.who.rank?;
    let last_line = verdict.job.processes.iter().find(|process| process.rank == Some(rank))?.last_time;
    last_line.max(verdict.progress.as_ref().and_then(|progress| progress.time))
}

fn messages(verdict: &Verdict, lang: Lang) -> Vec<Event> {
    let cause = verdict.causes.first().filter(|_| verdict.status == Status::Failed);
    let is_shown = |finding: &&Finding| {
        !finding.unrelated
            && finding.role != Role::Harmless
            && finding.first.is_some()
            && cause.is_none_or(|cause| cause.id != finding.id)
    };
    let event = |finding: &Finding| Event {
        time: finding.first,
        class: "symptom",
        what: prose(&words::prose(&finding.title, lang)),
        who: concerned(finding, lang),
    };
    verdict.findings.iter().filter(is_shown).map(event).collect()
}

fn milestones(verdict: &Verdict, lang: Lang) -> impl Iterator<Item = Event> {
    let run = verdict.attempts.iter().find(|attempt| attempt.chosen);
    [
        (verdict.progress.as_ref().and_then(|progress| progress.time), "The last progress", "最后的进度"),
        (run.and_then(|run| run.last), "The logs end", "日志结束"),
    ]
    .into_iter()
    .filter(|milestone| milestone.0.is_some())
    .map(move |(time, en, zh)| Event {
        time,
        class: "milestone",
        what: pick(lang, en, zh).into(),
        who: String::new(),
    })
}
