//! The result files of MindCluster's pingmesh: a node's log, and `ping_result_*.csv`.

use std::collections::HashMap;

use rootrank_facts::paths::base_name;
use serde::Deserialize;

use crate::{Counts, Endpoint, Flow, Plane, Survey};

const LOG_RECORD: &str = "{\"source_addr\"";
const CSV_HEADER: &str = "pingTaskId,srcType,srcAddr,";
/// A CSV row gives a rate and no count. The driver's default is ten rounds of ten packets.
const PACKETS_IN_A_ROW: u32 = 100;

/// One pair's result over one period.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Counts from 1.
    pub line: usize,
    pub source: String,
    pub target: String,
    /// The physical card that sent, where the file says.
    pub device: Option<u32>,
    pub counts: Counts,
    /// Only a CSV row has it; a log line starts with its time.
    pub unix_ms: Option<i64>,
}

/// Whether a file that starts so holds pingmesh results.
pub fn begins(head: &str) -> bool {
    head.trim_start_matches('\u{feff}').starts_with(CSV_HEADER)
        || (head.contains(LOG_RECORD) && head.contains("\"suc_pkt_num\""))
}

/// The node that wrote a log, which is named after it. A table's name has only a number.
pub fn node(path: &str) -> Option<&str> {
    base_name(path).strip_suffix(".log")
}

pub fn records(text: &str) -> Vec<Record> {
    let mut device = None;
    let mut records = Vec::new();
    for (line, row) in (1..).zip(text.lines()) {
        if let Some((_, after)) = row.split_once("physicID: ") {
            device = after.split(',').next().and_then(|id| id.trim().parse().ok());
        }
        records.extend(match row.find(LOG_RECORD) {
            Some(start) => logged(&row[start..], line, device),
            None => tabulated(row, line),
        });
    }
    records
}

/// Adds up the periods of each pair. A record comes with the name of the node that wrote it, if known.
pub fn survey<'r>(records: impl IntoIterator<Item = (&'r str, &'r Record)>) -> Survey {
    let mut survey = Survey { plane: Plane::Pingmesh, ..Survey::default() };
    let (mut endpoints, mut flows) = (HashMap::new(), HashMap::new());
    for (host, record) in records {
        let [from, to] = [&record.source, &record.target].map(|address| {
            *endpoints.entry(address).or_insert_with(|| {
                survey.endpoints.push(Endpoint { address: address.clone(), ..Endpoint::default() });
                survey.endpoints.len() - 1
            })
        });
        let sender = &mut survey.endpoints[from];
        sender.device = sender.device.or(record.device);
        if sender.host.is_empty() {
            host.clone_into(&mut sender.host);
        }
        let flow = *flows.entry((from, to)).or_insert_with(|| {
            survey.flows.push(Flow { from, to, ..Flow::default() });
            survey.flows.len() - 1
        });
        let total = &mut survey.flows[flow].small;
        total.sent = total.sent.saturating_add(record.counts.sent);
        total.received = total.received.saturating_add(record.counts.received);
    }
    survey
}

fn logged(json: &str, line: usize, device: Option<u32>) -> Option<Record> {
    #[derive(Deserialize)]
    struct Entry {
        source_addr: String,
        target_addr: String,
        suc_pkt_num: u32,
        fail_pkt_num: u32,
        reply_stat_num: Option<u32>,
    }
    let entry: Entry = serde_json::Deserializer::from_str(json).into_iter().next()?.ok()?;
    let sent = entry.suc_pkt_num.saturating_add(entry.fail_pkt_num);
    let counts = Counts { sent, received: entry.suc_pkt_num, ..Counts::default() };
    let (source, target) = (entry.source_addr, entry.target_addr);
    let measured = sent > 0 && entry.reply_stat_num != Some(0);
    measured.then_some(Record { line, source, target, device, counts, unix_ms: None })
}

fn tabulated(row: &str, line: usize) -> Option<Record> {
    let cells: Vec<_> = row.split(',').map(str::trim).collect();
    let [_, source_type, source, target_type, target, _, _, delay, _, _, loss, time] = cells[..] else {
        return None;
    };
    let loss = loss.parse::<f64>().ok().filter(|loss| (0.0..=1.0).contains(loss))?;
    // A pair that sent nothing is written with no loss and no delay.
    if loss == 0.0 && delay.parse::<f64>().ok()? <= 0.0 {
        return None;
    }
    let received = (f64::from(PACKETS_IN_A_ROW) * (1.0 - loss)).round() as u32;
    Some(Record {
        line,
        source: address(source_type, source),
        target: address(target_type, target),
        device: None,
        counts: Counts { sent: PACKETS_IN_A_ROW, received, ..Counts::default() },
        unix_ms: time.parse().ok(),
    })
}

/// A super-pod device id becomes the address that the log uses for the same card.
fn address(kind: &str, text: &str) -> String {
    match (kind, text.parse::<u32>()) {
        ("1", Ok(id)) if id & 0xffff <= 199 => {
            format!("192.{}.{}.{}", id >> 22, 2 + (id >> 16 & 3), 199 - (id & 0xffff))
        }
        _ => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_and_a_table_meet_on_one_pair() {
        let log = "[INFO] 2026/03/02 10:15:00.1 1 x.go:1 physicID: 4, taskID: 1, DestNum: 2\n\
            [INFO] x {\"source_addr\":\"192.1.2.199\",\"target_addr\":\"192.2.2.199\",\"suc_pkt_num\":90,\
            \"fail_pkt_num\":10,\"reply_stat_num\":10}\n\
            {\"source_addr\":\"a\",\"target_addr\":\"b\",\"suc_pkt_num\":0,\"fail_pkt_num\":9,\"reply_stat_num\":0}";
        let table = format!(
            "{CSV_HEADER}…\r\n1,1,4194304,1,8388608,3,9,5,0.250,0.250,0.250,1772446500000\r\n\
            1,0,a,0,b,0,0,0,0.000,0.000,0.000,1772446500000\r\n"
        );
        assert!(begins(log) && begins(&table) && !begins("source_addr"));
        let all = [records(log), records(&table)].concat();
        let survey = survey(all.iter().map(|record| ("n1", record)));
        let [flow] = &survey.flows[..] else { panic!("{survey:?}") };
        assert_eq!((flow.small.sent, flow.small.lost(), survey.endpoints[0].device), (200, 35, Some(4)));
    }
}
