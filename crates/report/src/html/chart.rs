//! Each slowdown as a sentence and a chart: the measured number, what it should be, and the slow periods.

use rootrank_facts::{Lang, Slowdown, Status, Time};

use super::markup::{join, prose, rest};
use crate::{
    say,
    sections::{Writer, slow_sentences},
    words::pick,
};

const CHARTS: usize = 12;
const PERIODS: usize = 120;
/// The edges of the plot in a picture of 560 by 170.
const LEFT: f64 = 64.0;
const RIGHT: f64 = 552.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 146.0;

pub fn all(writer: &Writer) -> String {
    let (slow, lang) = (&writer.verdict.slow, writer.lang);
    if slow.is_empty() {
        return String::new();
    }
    let figures = join(slow.iter().take(CHARTS), |slowdown| {
        let said = slow_sentences(slowdown, writer.style);
        let (finding, details) = (prose(&said[0]), join(&said[1..], |it| format!("<p>{}</p>", prose(it))));
        format!(
            "<figure><figcaption><p class=\"strong\">{finding}</p>{details}</figcaption><div>{}</div></figure>",
            chart(slowdown, lang).unwrap_or_default()
        )
    });
    let context = match writer.verdict.status {
        Status::Failed => {
            pick(lang, "This is context, and no part of the verdict.", "仅供参考，不属于诊断结论。")
        }
        _ => "",
    };
    format!(
        "<div class=\"charts\">{figures}</div>{}<p class=\"aside\">{context}</p>",
        rest(slow.len(), CHARTS, lang)
    )
}

fn chart(slowdown: &Slowdown, lang: Lang) -> Option<String> {
    let points = slowdown.chart.iter().map(|&(at, value)| (at, f64::from(value)));
    let points: Vec<_> = points.filter(|(at, value)| at.is_finite() && value.is_finite()).collect();
    let (first, last) = (points.first()?.0, points.last()?.0);
    let peak = points.iter().map(|point| point.1).fold(slowdown.expected, f64::max);
    if last <= first || peak <= 0.0 || !peak.is_finite() {
        return None;
    }
    let top = round_up(peak);
    let x = |at: f64| LEFT + (RIGHT - LEFT) * ((at - first) / (last - first)).clamp(0.0, 1.0);
    let y = |value: f64| BOTTOM - (BOTTOM - TOP) * (value / top).clamp(0.0, 1.0);
    // No job has as many steps as there have been seconds since 1970.
    let in_steps = slowdown.periods.iter().any(|period| period.steps.is_some()) && last < 1e9;
    let spans = slowdown.periods.iter().take(PERIODS).filter_map(|period| match in_steps {
        true => period.steps.map(|(from, to)| (from as f64, to as f64)),
        false => period.times.map(|(from, to)| (from.seconds(), to.seconds())),
    });
    let bands = join(spans, |(from, to)| {
        let (left, width, height) = (x(from), (x(to) - x(from)).max(2.0), BOTTOM - TOP);
        format!("<rect class=\"band\" x=\"{left:.1}\" y=\"{TOP}\" width=\"{width:.1}\" height=\"{height}\"/>")
    });
    let unit = slowdown.kind.unit();
    let grid = join([0.0, top / 2.0, top], |value| {
        let (y, value) = (y(value), value as f32);
        format!(
            "<path class=\"grid\" d=\"M{LEFT} {y:.1}H{RIGHT}\"/>\
             <text x=\"58\" y=\"{y:.1}\" dy=\"4\" text-anchor=\"end\">{value} {unit}</text>"
        )
    });
    let label = |at: f64| match in_steps || slowdown.periods.is_empty() && last < 1e9 {
        true => say!(lang, "step {at:.0}", "第 {at:.0} 步"),
        false => Time::from_seconds(at).to_string(),
    };
    let key = pick(
        lang,
        "Solid: measured. Dashed: expected. Shaded: slow.",
        "实线：实测值；虚线：期望值；阴影：缓慢时段。",
    );
    Some(format!(
        "<svg viewBox=\"0 0 560 170\" role=\"img\" aria-label=\"{key}\">{bands}{grid}\
         <path class=\"expected\" d=\"M{LEFT} {:.1}H{RIGHT}\"/><polyline points=\"{}\"/>\
         <text x=\"{LEFT}\" y=\"164\">{}</text><text x=\"{RIGHT}\" y=\"164\" text-anchor=\"end\">{}</text></svg>\
         <p class=\"aside key\">{key}</p>",
        y(slowdown.expected),
        join(&points, |&(at, value)| format!("{:.1},{:.1} ", x(at), y(value))),
        label(first),
        label(last),
    ))
}

/// A round number a little above `peak`.
fn round_up(peak: f64) -> f64 {
    let step = 10_f64.powf(peak.log10().floor()) / 5.0;
    (peak * 1.05 / step).ceil() * step
}
