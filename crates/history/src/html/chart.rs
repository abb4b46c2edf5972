//! Stacked bars of jobs over time. They are boxes and not a drawing, so that their words keep their size on a phone.

use rootrank_facts::{Arrange, Lang, Time};
use rootrank_report::{
    html::markup::{escape, join},
    say,
    untrusted::shorten,
    words::pick,
};

use crate::{History, job::source_line, words::Outcome};

const MOST_BARS: i64 = 48;
/// The groups of failures that have a colour of their own.
const COLOURS: usize = 6;
const DAY: i64 = 86_400;
/// The seconds that a bar may stand for, and their names.
const WIDTHS: [(i64, &str, &str); 6] = [
    (60, "minute", "分钟"),
    (600, "10 minutes", " 10 分钟"),
    (3600, "hour", "小时"),
    (DAY / 4, "6 hours", " 6 小时"),
    (DAY, "day", "天"),
    (7 * DAY, "week", "周"),
];
/// Files that were written within so many seconds were probably copied together.
const ONE_COPY: i64 = 600;

/// What a job is drawn as; from the foot of a bar up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Series {
    Group { colour: usize, index: usize },
    OtherFailure,
    Ended(Outcome),
}

struct Bar {
    label: String,
    /// Places in the list of jobs.
    jobs: Vec<usize>,
}

pub fn jobs_by_cause(history: &History, lang: Lang) -> String {
    let series = series(history);
    let (caption, bars) = by_time(history, lang).unwrap_or_else(|| in_order(history, lang));
    let (Some(first), Some(last)) = (bars.first(), bars.last()) else { return String::new() };
    let top = bars.iter().map(|bar| bar.jobs.len()).max().unwrap_or(1).next_multiple_of(2);
    let counts = |jobs: &mut dyn Iterator<Item = Series>| {
        let mut all: Vec<_> = jobs.collect();
        all.arrange();
        Vec::from_iter(all.chunk_by(|a, b| a == b).map(|alike| (alike[0], alike.len())))
    };
    let key = |&(series, count): &(Series, usize)| {
        format!(
            "<li><i class=\"{}\"></i><b>{count}</b><bdi>{}</bdi></li>",
            series.class(),
            series.name(history, lang)
        )
    };
    let drawn = join(&bars, |Bar { label, jobs }| {
        let counts = counts(&mut jobs.iter().map(|&job| series[job]));
        let boxes = join(&counts, |(series, count)| {
            format!(
                "<i class=\"{}\" style=\"height:{:.2}%\"></i>",
                series.class(),
                100.0 * *count as f64 / top as f64
            )
        });
        let tip =
            format!("<div class=\"tip\"><time>{}</time><ul>{}</ul></div>", escape(label), join(&counts, key));
        if jobs.is_empty() { "<div></div>".into() } else { format!("<div tabindex=\"0\">{boxes}{tip}</div>") }
    });
    let middle = bars.get(bars.len() / 2).filter(|_| bars.len() > 4);
    let marks = [first].into_iter().chain(middle).chain((bars.len() > 1).then_some(last));
    format!(
        "<p class=\"aside\">{caption}</p><div class=\"over-time\">\
         <div class=\"counts\"><span>{top}</span><span>{}</span><span>0</span></div><div class=\"stacks\">{drawn}</div>\
         <div class=\"times\">{}</div></div><ul class=\"series\">{}</ul>",
        top / 2,
        join(marks, |bar| format!("<span>{}</span>", escape(&bar.label))),
        join(&counts(&mut series.iter().copied()), key),
    )
}

/// For each job.
fn series(history: &History) -> Vec<Series> {
    let plain = |job| match Outcome::of(job) {
        Outcome::Failed => Series::OtherFailure,
        outcome => Series::Ended(outcome),
    };
    let mut series: Vec<_> = history.job_list.iter().map(plain).collect();
    let mut colours = 0;
    for (index, group) in history.failures.iter().enumerate() {
        let is_failure = |&&job: &&usize| series[job] == Series::OtherFailure;
        let members: Vec<_> = group.ended_by_it.iter().filter(is_failure).collect();
        if colours < COLOURS && !members.is_empty() {
            members.into_iter().for_each(|&job| series[job] = Series::Group { colour: colours, index });
            colours += 1;
        }
    }
    series
}

impl Series {
    fn class(self) -> String {
        match self {
            Self::Group { colour, .. } => format!("cause-{colour}"),
            Self::OtherFailure | Self::Ended(Outcome::Failed) => "cause-other".into(),
            Self::Ended(Outcome::Finished) => "finished".into(),
            Self::Ended(Outcome::Slow) => "slowed".into(),
            Self::Ended(Outcome::Cancelled) => "cancelled".into(),
            Self::Ended(Outcome::Running | Outcome::NoEnd) => "unended".into(),
        }
    }

    /// As markup.
    fn name(self, history: &History, lang: Lang) -> String {
        match self {
            Self::Group { index, .. } => {
                let group = &history.failures[index];
                let place =
                    group.location.as_ref().map_or(String::new(), |it| format!(" ({})", source_line(it)));
                escape(&format!("{}{}", shorten(group.message_in(lang), 90), shorten(&place, 60)))
            }
            Self::OtherFailure => pick(lang, "other failures", "其他失败").into(),
            Self::Ended(outcome) => outcome.word(lang).into(),
        }
    }
}

/// `None` if the times tell nothing.
fn by_time(history: &History, lang: Lang) -> Option<(String, Vec<Bar>)> {
    let jobs = history.job_list.iter().enumerate();
    let ends: Vec<_> = jobs.filter_map(|(index, job)| Some((index, job.time?.seconds() as i64))).collect();
    let (first, last) = (ends.iter().map(|end| end.1).min()?, ends.iter().map(|end| end.1).max()?);
    if last - first < ONE_COPY && history.job_list.iter().any(|job| job.end_is_file_time) {
        return None;
    }
    let fitting = WIDTHS.iter().find(|(width, ..)| (last - first) / width < MOST_BARS);
    let (width, unit) = fitting.map_or_else(
        || {
            let days = (last - first) / DAY / MOST_BARS + 1;
            (days * DAY, say!(lang, "{days} days", " {days} 天"))
        },
        |&(width, en, zh)| (width, pick(lang, en, zh).into()),
    );
    let start = first.div_euclid(width);
    let format = if width < DAY { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d" };
    let label =
        |number: i64| Time::from_seconds((number * width) as f64).civil().strftime(format).to_string();
    let mut bars: Vec<_> = (start..=last.div_euclid(width))
        .map(|number| Bar { label: label(number), jobs: Vec::new() })
        .collect();
    ends.iter().for_each(|&(job, end)| bars[(end.div_euclid(width) - start) as usize].jobs.push(job));
    let rest = match history.jobs - ends.len() {
        0 => String::new(),
        count => say!(
            lang,
            " Not drawn, as they have no time of ending: {count}.",
            "另有 {count} 个没有结束时间，未画出。"
        ),
    };
    Some((say!(lang, "Jobs that ended, per {unit}.{rest}", "每{unit}结束的作业数。{rest}"), bars))
}

fn in_order(history: &History, lang: Lang) -> (String, Vec<Bar>) {
    let (all, each) = (Vec::from_iter(0..history.jobs), history.jobs.div_ceil(MOST_BARS as usize / 2).max(1));
    let label =
        |job: usize| shorten(rootrank_facts::paths::base_name(history.job_list[job].name()), 24).into();
    let bars = all.chunks(each).map(|jobs| Bar { label: label(jobs[0]), jobs: jobs.into() });
    let caption = say!(
        lang,
        "The logs hold no times, so the jobs are in the order of their names, {each} to a bar.",
        "日志中没有时间，作业按名称排序，每柱 {each} 个。"
    );
    (caption, bars.collect())
}
