//! Finds a line's time stamp: first its `hh:mm:ss`, then the date on either side. It stays in its own zone.

use rootrank_facts::Time;
use rootrank_kernels::search::{self, places};

const MONTHS: [&[u8]; 12] =
    [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"];
/// A time further into a line is part of its message.
const REACH: usize = 140;

pub fn find(line: &[u8]) -> Option<Time> {
    places(&line[..line.len().min(REACH)], *b":").find_map(|colon| at(line, colon.checked_sub(2)?))
}

/// Minutes that the stamp is ahead of UTC, if it ends in `Z`, `+0800` or `+08:00`.
pub fn utc_offset(line: &[u8]) -> Option<i16> {
    let colon = places(&line[..line.len().min(REACH)], *b":")
        .find(|&colon| colon.checked_sub(2).and_then(|start| at(line, start)).is_some())?;
    let rest = &line[colon + 6..];
    let rest = &rest[rest.iter().position(|byte| !(byte.is_ascii_digit() || b".,".contains(byte)))?..];
    let (sign, hours, minutes) = match *rest {
        [b'Z'] | [b'Z', b' ' | b']' | b'"', ..] => return Some(0),
        [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2, ..] | [sign @ (b'+' | b'-'), h1, h2, m1, m2, ..] => {
            (sign, number(&[h1, h2])?, number(&[m1, m2])?)
        }
        _ => return None,
    };
    let offset =
        (hours <= 14 && matches!(minutes, 0 | 30 | 45)).then_some(hours as i16 * 60 + minutes as i16)?;
    Some(if sign == b'-' { -offset } else { offset })
}

#[inline]
fn number(digits: &[u8]) -> Option<i32> {
    let is_number = (1..=6).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    is_number.then(|| digits.iter().fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0')))
}

/// An English name, or a number with the Chinese word for month.
pub fn month(name: &[u8]) -> Option<i32> {
    if let Some(digits) = name.strip_suffix("月".as_bytes()) {
        return number(digits);
    }
    (1..).zip(MONTHS).find(|(_, month)| name.ends_with(month)).map(|(number, _)| number)
}

fn at(line: &[u8], start: usize) -> Option<Time> {
    let (before, rest) = line.split_at(start);
    let &[h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..] = rest else { return None };
    let (hour, minute, second) = (number(&[h1, h2])?, number(&[m1, m2])?, number(&[s1, s2])?);
    let (year, month, day, exact) = date(before.split_last()?.1, rest)?;
    let micros = if exact { fraction(rest) } else { 0 };
    let small = |number: i32| i8::try_from(number).ok();
    Time::new(year as i16, small(month)?, small(day)?, small(hour)?, small(minute)?, small(second)?, micros)
}

/// Year, month, day, and whether the fraction of a second can be trusted.
fn date(before: &[u8], rest: &[u8]) -> Option<(i32, i32, i32, bool)> {
    let no_year = i32::from(Time::NO_YEAR);
    match *before {
        [.., y1, y2, y3, y4, b'-' | b'/', m1, m2, b'-' | b'/', d1, d2] => {
            return Some((number(&[y1, y2, y3, y4])?, number(&[m1, m2])?, number(&[d1, d2])?, true));
        }
        [.., m1, m2, b'/', d1, d2, b'/', y1, y2, y3, y4] => {
            return Some((number(&[y1, y2, y3, y4])?, number(&[m1, m2])?, number(&[d1, d2])?, true));
        }
        [.., m1, m2, b'-' | b'/', d1, d2] => {
            return Some((no_year, number(&[m1, m2])?, number(&[d1, d2])?, true));
        }
        _ => {}
    }
    let mut words = before.rsplit(|byte| b" [:".contains(byte)).filter(|word| !word.is_empty());
    let last = words.next()?;
    if let [b'E' | b'W' | b'I' | b'F', month @ .., d1, d2] = last {
        // PyTorch's C++ logger takes this fraction from another clock.
        return Some((no_year, number(month)?, number(&[*d1, *d2])?, false));
    }
    // The day on which a kernel or a program was built.
    if [&b" SMP "[..], b"uilt ", b"ompiled "].iter().any(|word| search::find(before, word).is_some()) {
        return None;
    }
    if last.len() == 4 {
        let (day, name) = (words.next()?, words.next()?);
        return Some((number(last)?, month(name)?, number(day)?, true));
    }
    let mut later = rest.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let year = later.next().filter(|word| word.len() == 4 && word.starts_with(b"20")).and_then(number);
    Some((year.unwrap_or(no_year), month(words.next()?)?, number(last)?, true))
}

/// Microseconds from `.123456`, `,123` or `.123.456`.
fn fraction(rest: &[u8]) -> i32 {
    let [b'.' | b',', rest @ ..] = rest else { return 0 };
    let (mut micros, mut count) = (0, 0);
    for &byte in rest.iter().take(7) {
        match byte {
            b'0'..=b'9' if count < 6 => (micros, count) = (micros * 10 + i32::from(byte - b'0'), count + 1),
            b'.' => {}
            _ => break,
        }
    }
    micros * 10_i32.pow(6 - count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_s_date_is_no_stamp() {
        assert_eq!(
            find(b"Version: #37~24.04.1-Ubuntu SMP PREEMPT_DYNAMIC Thu Nov 20 10:25:38 UTC 2025"),
            None
        );
    }

    #[test]
    fn a_zone_is_read_only_where_it_is_stated() {
        for (line, minutes) in [
            ("2026-03-02T10:15:07.123456+08:00 n1 kernel:", Some(480)),
            ("[2026-03-02 10:15:07.023-0330] [1]", Some(-210)),
            ("2026-03-02T10:15:07Z x", Some(0)),
            ("2026-03-02 10:15:07 - INFO", None),
            ("2026-03-02 10:15:07-4711-INFO", None),
            ("2026-03-02 10:15:07", None),
        ] {
            assert_eq!(utc_offset(line.as_bytes()), minutes, "{line}");
        }
    }

    #[test]
    fn stamps_of_many_loggers() {
        for (line, expected) in [
            ("[INFO] HCCL(1,p):2026-03-02-10:15:07.123.456 [a.cc:1]", "2026-03-02 10:15:07"),
            ("[ERROR] 2026/03/02 10:15:07.1 a.go:1", "2026-03-02 10:15:07"),
            ("03/02/2026 10:15:07 - INFO", "2026-03-02 10:15:07"),
            ("[Mon Mar  2 10:15:07 2026] NVRM", "2026-03-02 10:15:07"),
            ("Mar  2 2026 10:15:07+08:00 switch", "2026-03-02 10:15:07"),
            ("Mar  2 10:15:07 host kernel:", "03-02 10:15:07"),
            ("[rank1]:[E302 10:15:07.1 a.cpp:1]", "03-02 10:15:07"),
            ("ERROR 03-02 10:15:07 [a.py:1]", "03-02 10:15:07"),
        ] {
            assert_eq!(find(line.as_bytes()).unwrap().to_string(), expected, "{line}");
        }
        assert_eq!(find(b"40/100 [01:32:10<07:40:27]"), None);
    }
}
