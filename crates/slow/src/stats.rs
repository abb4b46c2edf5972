//! The few statistics that the findings rest on.

use rootrank_facts::Arrange;

const CHART_POINTS: usize = 120;

/// The value that `share` of the weight lies at or below. Of two middle values, the median is the lower.
pub fn quantile(values: impl IntoIterator<Item = (f32, u32)>, share: f64) -> Option<f32> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = share * values.iter().map(|&(_, weight)| f64::from(weight)).sum::<f64>();
    values.into_iter().find_map(|(value, weight)| {
        left -= f64::from(weight);
        (left <= 0.0).then_some(value)
    })
}

pub fn median(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    quantile(values.into_iter().map(|value| (value, 1)), 0.5)
}

/// 0 for no values.
pub fn mean(values: impl IntoIterator<Item = f32>) -> f64 {
    weighted_mean(values.into_iter().map(|value| (value, 1.0)))
}

pub fn weighted_mean(values: impl IntoIterator<Item = (f32, f64)>) -> f64 {
    let add = |(sum, total), (value, weight)| (sum + f64::from(value) * weight, total + weight);
    let (sum, total) = values.into_iter().fold((0.0, 0.0), add);
    if total > 0.0 { sum / total } else { 0.0 }
}

/// Each value becomes the median of itself and its neighbours, which removes a lone outlier and keeps edges.
pub fn without_blips(values: &[f32]) -> Vec<f32> {
    let middle = |at: usize| match values.get(at.wrapping_sub(1)).zip(values.get(at + 1)) {
        Some((&before, &after)) => values[at].max(before.min(after)).min(before.max(after)),
        None => values[at],
    };
    (0..values.len()).map(middle).collect()
}

/// The stretches of `0..count` throughout which `holds`.
pub fn runs(count: usize, holds: impl Fn(usize) -> bool) -> Vec<std::ops::Range<usize>> {
    let mut runs: Vec<std::ops::Range<usize>> = Vec::new();
    for at in (0..count).filter(|&at| holds(at)) {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs
}

/// Few enough points to draw. Each stretch keeps its lowest and its highest, so a short episode shows.
pub fn chart(points: impl IntoIterator<Item = (f64, f32)>) -> Vec<(f64, f32)> {
    let points: Vec<_> = points.into_iter().collect();
    if points.len() <= CHART_POINTS {
        return points;
    }
    let extremes = |stretch: &[(f64, f32)]| {
        let mut stretch = stretch.to_vec();
        stretch.arrange_by(|a, b| a.1.total_cmp(&b.1));
        let (low, high) = (stretch[0], stretch[stretch.len() - 1]);
        if low.0 < high.0 { [low, high] } else { [high, low] }
    };
    points.chunks(points.len().div_ceil(CHART_POINTS / 2)).flat_map(extremes).collect()
}
