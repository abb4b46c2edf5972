//! Steps, epochs and progress bars. Where a line's counts stand is found once for its shape.

use rootrank_facts::Unit;
use rootrank_kernels::search::numbers;

use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    pub step: u64,
    pub total: Option<u64>,
    pub unit: Unit,
}

/// Which of a line's numbers, counted from 0, are counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Places {
    pub is_bar: bool,
    step: Option<u8>,
    epoch: Option<u8>,
}

const STEPS: [&str; 8] = ["iteration", "timestep", "step", "iter", "batch", "cycle", "update", "episode"];
/// `global_step` counts; `save_step` is a setting.
const QUALIFIERS: [&str; 5] = ["global", "train", "time", "cur", "current"];
const REACH: usize = 300;

/// The columns of a table whose first is the step, if this is its heading: `Step Temp E_pair`.
pub fn table_heading(body: &[u8]) -> Option<usize> {
    let first = cells(body).next()?;
    let is_heading =
        [&b"step"[..], b"iter", b"iteration"].iter().any(|word| first.eq_ignore_ascii_case(word))
            && cells(body).all(|cell| cell[0].is_ascii_alphabetic());
    is_heading.then(|| cells(body).count()).filter(|&columns| columns > 1)
}

/// Whether the line is a whole number and then other numbers, in so many columns.
pub fn is_table_row(body: &[u8], columns: usize) -> bool {
    let is_number = |cell: &[u8]| cell.iter().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte));
    cells(body).next().is_some_and(|step| step.iter().all(u8::is_ascii_digit))
        && cells(body).all(is_number)
        && cells(body).count() == columns
}

fn cells(body: &[u8]) -> impl Iterator<Item = &[u8]> {
    body.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty())
}

impl Places {
    pub const FIRST: Self = Self { is_bar: false, step: Some(0), epoch: None };

    pub fn of(body: &[u8]) -> Option<Self> {
        let head = &body[..body.len().min(REACH)];
        let (mut epoch, mut steps) = (None, [None; STEPS.len()]);
        for (place, start) in (0..=u8::MAX).zip(numbers(head)) {
            match counted_word(head, start) {
                Some(word) if word.eq_ignore_ascii_case(b"epoch") => epoch = epoch.or(Some(place)),
                Some(word) => {
                    let known = STEPS.iter().position(|step| word.eq_ignore_ascii_case(step.as_bytes()));
                    known.into_iter().for_each(|at| steps[at] = steps[at].or(Some(place)));
                }
                None => {}
            }
        }
        // `Epoch: [3][10/500]` has the step in its second bracket.
        let second = || {
            epoch.filter(|_| head.contains(&b'[') && head.contains(&b'/')).and_then(|at| at.checked_add(1))
        };
        let is_bracketed = |at: u8| {
            numbers(body).nth(at.into()).is_some_and(|start| body[..start].trim_ascii_end().ends_with(b"["))
        };
        let second = || {
            second()
                .filter(|&at| is_bracketed(at) && count_at(body, at).is_some_and(|count| count.1.is_some()))
        };
        let step = steps.into_iter().flatten().next().or_else(second);
        let places = Self { is_bar: bar(body).is_some(), step, epoch };
        (places != Self::default()).then_some(places)
    }

    /// The finer count first.
    #[inline]
    pub fn counts(self, body: &[u8]) -> [Option<Count>; 2] {
        let step = if self.is_bar { bar(body) } else { self.step.and_then(|at| count_at(body, at)) };
        let epoch = self.epoch.and_then(|at| count_at(body, at));
        let count = |found: Option<_>, unit| found.map(|(step, total)| Count { step, total, unit });
        [count(step, Unit::Step), count(epoch, Unit::Epoch)]
    }
}

pub fn read(line: &str) -> Option<Count> {
    let [step, epoch] = Places::of(line.as_bytes())?.counts(line.as_bytes());
    step.or(epoch)
}

/// The word that stands before the whole number at `start`, unless the two are a setting.
fn counted_word(line: &[u8], start: usize) -> Option<&[u8]> {
    let word_end = line[..start].iter().rposition(|byte| !b" :=[#'\"".contains(byte))? + 1;
    let word_end = line[..word_end].strip_suffix(b" number").map_or(word_end, <[u8]>::len);
    let word_start =
        line[..word_end].iter().rposition(|byte| !byte.is_ascii_alphabetic()).map_or(0, |at| at + 1);
    let (before, word) = (&line[..word_start], &line[word_start..word_end]);
    if word_end == start || !(4..=9).contains(&word.len()) {
        return None;
    }
    let ends_with = |text: &[u8], word: &&str| {
        text[text.len().saturating_sub(word.len())..].eq_ignore_ascii_case(word.as_bytes())
    };
    let digits = line[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_fraction = matches!(line[start + digits..], [b'.' | b'e' | b'E', b'0'..=b'9' | b'-' | b'+', ..]);
    let is_setting = match before {
        [qualifier @ .., b'_' | b'-'] => !QUALIFIERS.iter().any(|word| ends_with(qualifier, word)),
        [earlier @ .., b' '] => {
            ["per", "max", "every", "start", "each", "total"].iter().any(|word| ends_with(earlier, word))
        }
        _ => false,
    };
    (!is_fraction && !is_setting).then_some(word)
}

#[inline]
fn count_at(body: &[u8], place: u8) -> Option<(u64, Option<u64>)> {
    count(&body[numbers(&body[..body.len().min(REACH)]).nth(place.into())?..])
}

/// `12`, `12/40` or `12 of 40`.
#[inline]
fn count(bytes: &[u8]) -> Option<(u64, Option<u64>)> {
    let (step, rest) = number(bytes)?;
    let rest = rest.trim_ascii_start();
    let total = [&b"/"[..], b"of ", b"out of "].iter().find_map(|word| rest.strip_prefix(*word));
    Some((
        step,
        total
            .and_then(|rest| number(rest.trim_ascii_start()))
            .map(|found| found.0)
            .filter(|&total| total >= step),
    ))
}

#[inline]
fn number(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, rest) =
        bytes.split_at(bytes.iter().take(18).take_while(|byte| byte.is_ascii_digit()).count());
    (!digits.is_empty())
        .then(|| (digits.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')), rest))
}

/// tqdm's `40%|####  | 40/100`, Rich's `40/100 0:00:04 • 0:00:06`, or Keras's `40/100 [===>...]`.
#[inline]
fn bar(line: &[u8]) -> Option<(u64, Option<u64>)> {
    let mut bars = text::places(line, *b"|").skip_while(|&at| at == 0 || line[at - 1] != b'%');
    if let Some(end) = bars.nth(1) {
        return count(line[end + 1..].trim_ascii_start()).filter(|count| count.1.is_some());
    }
    if let Some(dot) = text::find(line, " • ".as_bytes()) {
        return count(line[..dot].rsplit(|&byte| byte == b' ').nth(1)?).filter(|count| count.1.is_some());
    }
    let start = line.trim_ascii_start();
    let rest = &start[start.iter().take(24).position(|&byte| byte == b' ')?..];
    let is_drawn = matches!(rest, [b' ', b'[', b'=' | b'.' | b'>', ..]) || rest.starts_with(" ━".as_bytes());
    count(start).filter(|count| is_drawn && count.1.is_some())
}

/// What follows a bar on its line: a bar leaves no line feed, so the next message begins there.
pub fn after_bar(line: &[u8]) -> Option<usize> {
    let start = text::places(line, *b"%")
        .filter(|&at| line.get(at + 1) == Some(&b'|'))
        .last()
        .or_else(|| text::find(line, b"it ["))?;
    let open = start + memchr::memchr(b'[', &line[start..])?;
    let close = open + memchr::memchr(b']', &line[open..])?;
    let has_rate = line[open..close].windows(2).any(|pair| pair == b"/s" || pair == b"s/");
    (has_rate && line[close + 1..].iter().any(u8::is_ascii_alphabetic)).then_some(close + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_read_from_steps_and_bars() {
        for (line, step, total) in [
            ("iteration       10/    5000 | loss", 10, Some(5000)),
            ("Epoch 1:  2%|#4 | 4/200 [00:30<4:16]", 4, Some(200)),
            ("epoch 0 step 5 loss=2", 5, None),
            ("Epoch: [3][10/500] Time 0.3", 10, Some(500)),
            (" 78/390 [=====>....] - ETA: 57s", 78, Some(390)),
            ("Epoch:   7 [   59068/  200000], loss: 3", 59068, Some(200000)),
            ("Epoch 0/0 ━━ 8/2000 0:00:01 • 0:01:54 17.63it/s", 8, Some(2000)),
            ("MD| Step number       3", 3, None),
            ("global_step=7 of 9", 7, Some(9)),
        ] {
            assert_eq!(read(line).map(|count| (count.step, count.total)), Some((step, total)), "{line}");
        }
        assert_eq!(["save_step: 500", "time step 0.01", "max iter 100"].map(read), [None; 3]);
    }

    #[test]
    fn a_message_may_begin_on_a_bar() {
        let line = " 5%|#  | 1/20 [00:01<00:19,  1.0s/it][rank0]: Traceback";
        assert_eq!(&line[after_bar(line.as_bytes()).unwrap()..], "[rank0]: Traceback");
        assert_eq!(after_bar(b" 5%|#  | 1/20 [00:01<00:19,  1.0s/it]  "), None);
    }
}
