//! Sets of ranks, kept and printed as runs: `0-7,9`.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use serde::{Deserialize, Serialize};

/// A larger number in a log is no rank. The biggest jobs have a tenth of this.
pub const MAX_RANK: u32 = 1 << 22;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RankSet(Vec<(u32, u32)>);

impl RankSet {
    pub fn from_runs(runs: impl IntoIterator<Item = RangeInclusive<u32>>) -> Self {
        Self::joined(runs.into_iter().map(RangeInclusive::into_inner).collect())
    }

    fn joined(mut runs: Vec<(u32, u32)>) -> Self {
        let join = |next: &mut (u32, u32), kept: &mut (u32, u32)| {
            let joins = (kept.0..=kept.1 + 1).contains(&next.0);
            kept.1 = if joins { kept.1.max(next.1) } else { kept.1 };
            joins
        };
        runs.retain(|&(first, last)| first <= last && last <= MAX_RANK);
        // Ranks mostly come host by host, so this leaves few to sort.
        runs.dedup_by(join);
        runs.sort_unstable();
        runs.dedup_by(join);
        runs.shrink_to_fit();
        Self(runs)
    }

    pub fn runs(&self) -> impl Iterator<Item = RangeInclusive<u32>> + '_ {
        self.0.iter().map(|&(first, last)| first..=last)
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.runs().flatten()
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|(first, last)| (last - first) as usize + 1).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, rank: u32) -> bool {
        self.0.get(self.0.partition_point(|run| run.1 < rank)).is_some_and(|run| run.0 <= rank)
    }
}

impl FromIterator<u32> for RankSet {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        Self::from_runs(ranks.into_iter().map(|rank| rank..=rank))
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, &(first, last)) in self.0.iter().enumerate() {
            write!(f, "{}{first}", if index > 0 { "," } else { "" })?;
            if last > first {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

impl FromStr for RankSet {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let runs = text.split(',').map(str::trim).filter(|part| !part.is_empty()).map(|part| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Ok(first.parse()?..=last.parse()?)
        });
        Ok(Self::from_runs(runs.collect::<Result<Vec<_>, Self::Err>>()?))
    }
}

impl TryFrom<String> for RankSet {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<RankSet> for String {
    fn from(set: RankSet) -> Self {
        set.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_merge_and_print() {
        let set: RankSet = "9,0-3,2-7,4000000000".parse().unwrap();
        assert_eq!((set.to_string().as_str(), set.len()), ("0-7,9", 9));
        assert!(set.contains(7) && set.contains(9) && !set.contains(8) && !set.contains(10));
    }
}
