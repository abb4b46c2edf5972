//! Reads a number as an exit status, a signal, a CUDA error, an RDMA adapter's code or an Xid.

use std::sync::LazyLock;

use regex::Regex;
use rootrank_facts::Arrange;

use crate::{Catalog, Rule};

/// One thing that a number may mean.
pub struct Reading<'c> {
    /// Such as `exit 137 = signal 9`.
    pub name: String,
    pub rule: &'c Rule,
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Exit,
    Signal,
    Cuda,
    Vendor,
    Xid,
}

/// The words that stand before a number of each family. Slurm writes a status, a colon and a signal.
static LABELS: LazyLock<[(Family, Regex); 6]> = LazyLock::new(|| {
    [
        (Family::Signal, r"exit_?code\W+0:|^0:"),
        (Family::Exit, r"(?:exit(?:ed)?(?: with)?|return)[ _]?(?:code|status)|^exit(?:ed)?|退出码|返回码"),
        (Family::Signal, r"signal|^sig|信号"),
        (Family::Cuda, r"cuda[ _]?(?:runtime )?(?:error|failure)(?: code)?|^cuda"),
        (Family::Vendor, r"vendor[ _]err(?:or)?|vend"),
        (Family::Xid, "xid"),
    ]
    .map(|(family, words)| {
        let pattern =
            format!(r"(?i)(?:^|[^a-z])(?:{words})[ :=#(]*(-?\d{{1,3}}|0x[0-9a-f]{{1,2}})(?:$|[^0-9a-z])");
        (family, Regex::new(&pattern).expect("a fixed pattern"))
    })
});

/// A shell adds the first to a signal's number, and PBS the second.
const SIGNAL_OFFSETS: [i32; 2] = [128, 256];
const LAST_SIGNAL: i32 = 64;

impl Family {
    /// The word by which rules list its numbers in `codes`, and the rule for the others.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Exit => ("exit", "exit.status"),
            Self::Signal => ("signal", "signal.other"),
            Self::Cuda => ("CUDA", "cuda.error"),
            Self::Vendor => ("vendor err", "rdma.vendor-error"),
            Self::Xid => ("Xid", "nvidia.xid"),
        }
    }
}

fn number(text: &str) -> Option<i32> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(hex) => i32::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

impl Catalog {
    /// What a bare number may mean, the likeliest first.
    pub(crate) fn readings_of_bare(&self, query: &str) -> Vec<Reading<'_>> {
        let Some(value) = number(query) else { return Vec::new() };
        let families: &[_] = match () {
            _ if query.starts_with("0x") => &[Family::Vendor],
            _ => &[Family::Exit, Family::Signal, Family::Cuda, Family::Vendor],
        };
        let (mut known, general): (Vec<_>, Vec<_>) = families
            .iter()
            .filter_map(|&family| Some((family, self.reading(family, value)?)))
            .partition(|(family, reading)| ![family.names().1, "signal.other"].contains(&&*reading.rule.id));
        // People quote a code that has a name of its own, such as `Xid 79`, more often than the row of any table.
        let rows = self.rules().iter().filter_map(|table| Some(&self.rules()[self.row(table, query)?]));
        let named =
            |rule: &Rule| rule.codes.iter().find(|code| code.ends_with(&format!(" {query}"))).cloned();
        let mut rows: Vec<_> = rows.filter(|row| known.iter().all(|it| it.1.rule.id != row.id)).collect();
        rows.arrange_by_key(|row| named(row).is_none());
        let rows = rows.into_iter().map(|rule| Reading { name: named(rule).unwrap_or(query.into()), rule });
        let general = general.into_iter().filter(|(family, _)| *family == Family::Exit).map(|it| it.1);
        known.drain(..).map(|it| it.1).chain(rows).chain(general).collect()
    }

    /// The numbers in a text that the words before them place in a family.
    pub(crate) fn readings_of_labelled(&self, query: &str) -> Vec<Reading<'_>> {
        let mut readings: Vec<Reading> = Vec::new();
        for (family, label) in &*LABELS {
            let values = label.captures_iter(query).filter_map(|found| number(&found[1]));
            // Beside a signal, a status of 0 means nothing.
            let has_others = !readings.is_empty();
            for reading in
                values.filter(|&it| it != 0 || !has_others).filter_map(|it| self.reading(*family, it))
            {
                if readings.iter().all(|known| known.rule.id != reading.rule.id) {
                    readings.push(reading);
                }
            }
        }
        readings
    }

    fn reading(&self, family: Family, value: i32) -> Option<Reading<'_>> {
        let (word, general) = family.names();
        let name = format!("{word} {value}");
        let signals = SIGNAL_OFFSETS.iter().map(|offset| value.saturating_sub(*offset));
        let mut signals = signals.chain([value.saturating_neg()]).filter(|it| (1..=LAST_SIGNAL).contains(it));
        if let Some(signal) = signals.next().filter(|_| family == Family::Exit) {
            let reading = self.reading(Family::Signal, signal)?;
            return Some(Reading { name: format!("{name} = {}", reading.name), ..reading });
        }
        let range = match family {
            Family::Exit | Family::Vendor => 0..=255,
            Family::Signal => 1..=LAST_SIGNAL,
            Family::Cuda | Family::Xid => 1..=999,
        };
        let listed = self.rules().iter().find(|rule| rule.codes.contains(&name));
        Some(Reading { name, rule: listed.or(self.get(general)).filter(|_| range.contains(&value))? })
    }
}
