//! Wall-clock readings as logs give them: local, with no zone, often with no year.

use std::{fmt, num::NonZeroU64, str::FromStr};

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{Deserialize, Serialize};

/// Microseconds since 1970 on the writer's own clock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "i64", into = "i64")]
pub struct Time(
    /// Counted from just before `RANGE`, so that an `Option<Time>` needs no more room. Every fact has one.
    NonZeroU64,
);

const MICROS: f64 = 1e6;
/// The years 1900 to 9000. A stored time is clamped to them, so that differences cannot overflow.
const RANGE: (i64, i64) = (-2_208_988_800_000_000, 221_845_392_000_000_000);

impl Time {
    /// Stands for the year of a stamp that has none. A leap year, so that 29 February exists.
    pub const NO_YEAR: i16 = 1904;

    pub fn new(year: i16, month: i8, day: i8, hour: i8, minute: i8, second: i8, micros: i32) -> Option<Self> {
        Self::from_civil(
            DateTime::new(year, month, day, hour, minute, second, micros.checked_mul(1000)?).ok()?,
        )
    }

    pub fn from_seconds(seconds: f64) -> Self {
        Self::from((seconds * MICROS) as i64)
    }

    pub fn seconds(self) -> f64 {
        self.micros() as f64 / MICROS
    }

    /// Seconds from `earlier` to this time.
    pub fn since(self, earlier: Self) -> f64 {
        (self.micros() - earlier.micros()) as f64 / MICROS
    }

    pub fn plus(self, seconds: f64) -> Self {
        Self::from(self.micros().saturating_add((seconds * MICROS) as i64))
    }

    pub fn has_year(self) -> bool {
        self.micros() >= 0
    }

    /// Gives a stamp with no year the one that puts it nearest to `reference`.
    pub fn near(self, reference: Self) -> Self {
        if self.has_year() || !reference.has_year() {
            return self;
        }
        let (civil, year) = (self.civil(), reference.civil().year());
        (year - 1..=year + 1)
            .filter_map(|year| Self::from_civil(civil.with().year(year).build().ok()?))
            .min_by_key(|time| time.micros().abs_diff(reference.micros()))
            .unwrap_or(self)
    }

    pub fn civil(self) -> DateTime {
        Offset::UTC.to_datetime(Timestamp::from_microsecond(self.micros()).unwrap_or_default())
    }

    #[inline]
    fn micros(self) -> i64 {
        self.0.get() as i64 - 1 + RANGE.0
    }

    fn from_civil(civil: DateTime) -> Option<Self> {
        Some(Self::from(Offset::UTC.to_timestamp(civil).ok()?.as_microsecond()))
    }
}

impl From<i64> for Time {
    #[inline]
    fn from(micros: i64) -> Self {
        Self(NonZeroU64::MIN.saturating_add(micros.clamp(RANGE.0, RANGE.1).abs_diff(RANGE.0)))
    }
}

impl From<Time> for i64 {
    #[inline]
    fn from(time: Time) -> Self {
        time.micros()
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Time").field(&self.micros()).finish()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = if self.has_year() { "%Y-%m-%d %H:%M:%S" } else { "%m-%d %H:%M:%S" };
        write!(f, "{}", self.civil().strftime(format))
    }
}

impl FromStr for Time {
    type Err = String;

    /// A date, or a date and a time, as a user types or pastes it.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut text = text.trim().replace('/', "-");
        if matches!(text.as_bytes().get(10), Some(b'-' | b'_')) {
            text.replace_range(10..11, " ");
        }
        let parsed = text.parse().ok().and_then(Self::from_civil);
        parsed.ok_or_else(|| "expected a time on the logs' own clock, such as `2026-03-02 10:15`".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_yearless_stamp_crosses_the_new_year() {
        let eve = Time::new(Time::NO_YEAR, 12, 31, 23, 59, 0, 0).unwrap();
        assert_eq!(eve.near("2026-01-01 00:10".parse().unwrap()).to_string(), "2025-12-31 23:59:00");
    }

    #[test]
    fn typed_times_have_several_spellings() {
        for text in ["2026-03-02 10:15", "2026/03/02 10:15:00", "2026-03-02T10:15", "2026-03-02-10:15:00"] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), "2026-03-02 10:15:00");
        }
        assert!("03/02/2026".parse::<Time>().is_err());
    }
}
