//! Step times from the progress lines of a training log. Only an ever thinner sample of the lines is parsed.

use rootrank_facts::{Arrange, Line, Pace, Time};
use rootrank_rules::Classes;

use crate::{
    line::progress::{self, Count},
    text::{self, clock, regex},
};

const MAX_MARKS: usize = 128;
/// Fewer lines cannot show a change of pace.
const MIN_MARKS: usize = 10;
const QUOTED: usize = 3;
const LINE_BYTES: usize = 300;

/// All ranks keep one pace, and a large job cannot afford a sample from each. Mostly the first or the last rank
/// prints, and job sizes are round in binary: so take the ranks that are one below such a number.
pub fn is_sampled(rank: Option<u32>) -> bool {
    rank.map(|rank| u64::from(rank) + 1).is_none_or(|size| size >> size.trailing_zeros() < 64)
}

#[derive(Clone, Default)]
pub struct Sampler {
    seen: u64,
    /// One line in two to this power is kept.
    thinning: u32,
    lines: Vec<(u64, Box<[u8]>)>,
}

/// What one line says.
struct Mark {
    line: Line,
    /// Tells training from evaluation, and one batch size from the next.
    kind: (Option<u64>, Option<u64>),
    step: u64,
    time: Option<Time>,
    /// Seconds on any clock.
    elapsed: Option<f64>,
    stated: Option<f64>,
}

impl Sampler {
    pub fn offer(&mut self, number: u64, line: &[u8]) {
        if self.seen.trailing_zeros() >= self.thinning {
            self.lines.push((number, line[..line.len().min(LINE_BYTES)].into()));
            if self.lines.len() > MAX_MARKS {
                let mut keep = false;
                self.lines.retain(|_| {
                    keep = !keep;
                    keep
                });
                self.thinning += 1;
            }
        }
        self.seen += 1;
    }

    pub fn finish(self) -> Vec<Pace> {
        if self.lines.len() < MIN_MARKS {
            return Vec::new();
        }
        let mut marks: Vec<_> =
            self.lines.iter().filter_map(|(number, line)| Mark::new(*number, line)).collect();
        let stated = marks.iter().filter(|mark| mark.stated.is_some()).count();
        marks.retain(|mark| mark.stated.is_some() || stated < MIN_MARKS);
        let commonest = marks
            .iter()
            .map(|mark| mark.kind)
            .max_by_key(|kind| marks.iter().filter(|mark| mark.kind == *kind).count());
        marks.retain(|mark| Some(mark.kind) == commonest);
        marks.dedup_by_key(|mark| mark.step);

        // Steps may count from 0 in each epoch; here they go on.
        let (mut pace, mut earlier_steps) = (Vec::new(), 0_u64);
        for pair in marks.windows(2) {
            let [before, mark] = pair else { continue };
            let Some(steps) = mark.step.checked_sub(before.step) else {
                earlier_steps = earlier_steps.saturating_add(before.step);
                continue;
            };
            let measured = || Some((mark.elapsed? - before.elapsed?) / steps as f64);
            if let Some(seconds) =
                mark.stated.or_else(measured).filter(|seconds| (1e-6..1e6).contains(seconds))
            {
                let step = earlier_steps.saturating_add(mark.step);
                pace.push(Pace {
                    step,
                    seconds: seconds as f32,
                    time: mark.time,
                    line: Some(mark.line.clone()),
                });
            }
        }
        keep_telling_lines(&mut pace);
        pace
    }
}

/// Keeps the lines at which the time rose most, and stayed up.
fn keep_telling_lines(pace: &mut [Pace]) {
    let rise = |at: usize| {
        let after = pace[at..].iter().take(3).map(|pace| pace.seconds).fold(f32::MAX, f32::min);
        after / pace[at.saturating_sub(1)].seconds
    };
    let mut rises: Vec<_> = (0..pace.len()).map(|at| (rise(at), at)).collect();
    rises.arrange_by(|a, b| b.0.total_cmp(&a.0));
    for (place, (rise, at)) in rises.into_iter().enumerate() {
        if (place >= QUOTED || rise < 1.1) && at + 1 < pace.len() {
            pace[at].line = None;
        }
    }
}

impl Mark {
    fn new(number: u64, bytes: &[u8]) -> Option<Self> {
        let text = crate::text::of(bytes.trim_ascii()).into_owned();
        let Count { step, total, .. } =
            progress::read(&text).filter(|_| !Classes::of(bytes).has(Classes::UNEVEN))?;
        let time = clock::find(bytes);
        Some(Self {
            kind: (total, text::number_after(&text, "global batch size:")),
            step,
            time,
            elapsed: bar_clock(&text).or(time.map(Time::seconds)),
            stated: stated(&text),
            line: Line { number, text },
        })
    }
}

/// The `[01:05<` of a progress bar.
fn bar_clock(line: &str) -> Option<f64> {
    let clock = line.rsplit_once("%|")?.1.split_once('[')?.1.split_once('<')?.0;
    clock.split(':').try_fold(0.0, |seconds, part| Some(seconds * 60.0 + part.parse::<f64>().ok()?))
}

/// Megatron, MindSpore, NeMo and many a script print the time of a step themselves.
fn stated(line: &str) -> Option<f64> {
    let line = line.to_ascii_lowercase();
    if !line.contains("tim") {
        return None;
    }
    let found = regex!(r"(?:time per iteration|(?:step|iter)[ _]tim(?:e|ing))( ?\(ms\)|_ms| ?\(s\)| in s)?[:= ]+(\d+\.?\d*) ?(ms)?")
        .captures(&line)?;
    let in_millis = found.get(3).is_some() || found.get(1).is_some_and(|unit| unit.as_str().contains("ms"));
    Some(found[2].parse::<f64>().ok()? / if in_millis { 1000.0 } else { 1.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(count: u64, line: impl Fn(u64) -> String) -> Vec<Pace> {
        let mut sampler = Sampler::default();
        (1..=count).for_each(|step| sampler.offer(step, line(step).as_bytes()));
        sampler.finish()
    }

    #[test]
    fn stated_times_stamps_and_bars_all_give_the_pace() {
        let lines: [fn(u64) -> String; 4] = [
            |step| format!(" iteration {step}/ 900 | elapsed time per iteration (ms): 2000.0 | loss: 1"),
            |step| format!("epoch: 1 step: {step}, per step time: 2000 ms"),
            |step| format!("2026-03-02 10:00:{:02} step {step} loss 2.5", 2 * step),
            |step| format!(" 5%|#  | {step}/900 [00:{:02}<30:00,  9.99s/it]", 2 * step),
        ];
        for line in lines {
            let seconds: Vec<_> = pace(20, line).iter().map(|pace| pace.seconds).collect();
            assert_eq!(seconds, [2.0; 19], "{}", line(1));
        }
    }

    #[test]
    fn a_long_log_leaves_a_bounded_sample_and_the_line_of_the_change() {
        let pace =
            pace(100_000, |step| format!("step {step} step_time={}", if step < 70_000 { 1 } else { 2 }));
        assert!((MAX_MARKS / 2..=MAX_MARKS).contains(&pace.len()));
        let quoted = pace.iter().find_map(|pace| pace.line.as_ref()).unwrap();
        assert!((70_000..72_000).contains(&quoted.number) && quoted.text.ends_with("=2"));
    }

    #[test]
    fn a_growing_batch_is_not_a_slowdown() {
        let line = |step| {
            let batch = if step < 20 { 16 } else { 32 };
            format!(
                "iteration {step}/ 90 | elapsed time per iteration (ms): {batch}00 | global batch size: {batch}"
            )
        };
        assert!(pace(50, line).iter().all(|pace| pace.seconds == 3.2));
    }
}
