//! NVIDIA cards: their clocks, and their reasons for lowering them.

use std::io;

use super::{
    Options, Sensor, Stop,
    journal::{Journals, Row, cell, now},
    tool::Tool,
};

/// Newer drivers call the last one `clocks_event_reasons.active`, and still answer to this name.
const QUERY: [&str; 7] = [
    "index",
    "clocks.sm",
    "clocks.max.sm",
    "utilization.gpu",
    "temperature.gpu",
    "power.draw",
    "clocks_throttle_reasons.active",
];

pub struct Gpus(Tool);

impl Gpus {
    pub fn find(options: &Options) -> Option<Self> {
        Tool::find("nvidia-smi", None, options.tool_timeout).map(Self)
    }
}

impl Sensor for Gpus {
    fn sample(&mut self, journals: &mut Journals, stop: &Stop) -> io::Result<()> {
        // With one card lost, the tool fails and still lists the others.
        let output =
            self.0.call(&format!("--query-gpu={} --format=csv,noheader,nounits", QUERY.join(",")), stop)?;
        let mut rows = cards(&output.text).peekable();
        rows.peek().ok_or_else(|| io::Error::other("nvidia-smi lists no card"))?;
        rows.try_for_each(|row| journals.append("gpu_details.csv", row))
    }
}

pub fn cards(table: &str) -> impl Iterator<Item = Row> {
    let rows = table.lines().map(|line| Vec::from_iter(line.split(',').map(str::trim)));
    rows.filter(|values| values.len() == QUERY.len() && values[0].parse::<u32>().is_ok()).map(|values| {
        let mut row = vec![cell("timestamp", now())];
        row.extend(QUERY.iter().zip(values).map(|(name, value)| cell(name, value)));
        row
    })
}
