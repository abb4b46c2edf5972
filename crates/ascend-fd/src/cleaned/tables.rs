//! The CSV files of `parse -p`.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use rootrank_facts::{Arrange, Log, Time};
use serde_json::Value;

use crate::logs::{base_name, text_of};

type Row = HashMap<String, f64>;
type File = (String, Vec<u8>);

const UNUSABLE: &str = "it is left out of ascend-fd's tables, which need the collector's own form: all its columns, \
    commas and Unix times. What rootrank could read of it is in the digest";

/// Each is divided by the total of its direction.
const COUNTERS: [&str; 6] = [
    "mac_tx_pfc_pkt_num",
    "mac_rx_pfc_pkt_num",
    "roce_rx_rc_pkt_num",
    "roce_rx_all_pkt_num",
    "roce_tx_rc_pkt_num",
    "roce_tx_all_pkt_num",
];

pub fn clean(logs: &[&Log], problems: &mut Vec<String>) -> Vec<File> {
    let (mut clocks, mut ports, mut files) = (Vec::new(), BTreeMap::new(), Vec::new());
    for log in logs {
        let number =
            |start, end| base_name(&log.path).strip_prefix(start)?.strip_suffix(end)?.parse::<u32>().ok();
        let is_usable = if number("npu_smi_", "_details.csv").is_some() {
            let rows = rows(log, &["time", "dev_id", "power", "freq", "temp"]);
            clocks.extend(rows.iter().cloned());
            !rows.is_empty()
        } else if let Some(card) = number("npu_", "_details.csv") {
            let needed =
                [&COUNTERS[..], &["timestamp", "mac_tx_total_pkt_num", "mac_rx_total_pkt_num"]].concat();
            let rows = rows(log, &needed);
            ports.extend((rows.len() > 1).then(|| (card, shares(card, rows.clone()))));
            rows.len() > 1
        } else if let Some(cores) = number("host_metrics_", ".json") {
            serde_json::from_str(&text_of(log)).map(|json| files.extend(host(cores, &json))).is_ok()
        } else {
            continue;
        };
        problems.extend((!is_usable).then(|| format!("{}: {UNUSABLE}", log.path)));
    }
    files.extend((!clocks.is_empty()).then(|| cards(clocks)));
    let head = [&["device_id"], &COUNTERS[..], &["t_congestion_index", "r_congestion_index"]].concat();
    files.extend((!ports.is_empty()).then(|| table("nic_clean.csv", &head, ports.into_values())));
    files
}

/// The numbers in each row that has all of `needed`.
fn rows(log: &Log, needed: &[&str]) -> Vec<Row> {
    let text = text_of(log);
    let mut reader =
        csv::ReaderBuilder::new().flexible(true).trim(csv::Trim::All).from_reader(text.as_bytes());
    let head = reader.headers().cloned().unwrap_or_default();
    let number = |(name, cell): (&str, &str)| {
        Some((name.to_owned(), cell.parse().ok().filter(|it: &f64| it.is_finite())?))
    };
    let rows = reader.records().flatten().map(|record| head.iter().zip(&record).filter_map(number).collect());
    rows.filter(|row: &Row| needed.iter().all(|&name| row.contains_key(name))).collect()
}

fn table(name: &str, head: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> File {
    let line = |cells: &[String]| format!("\"{}\"\r\n", cells.join("\",\""));
    let head: Vec<_> = head.iter().map(|&name| name.to_owned()).collect();
    (name.into(), [head].into_iter().chain(rows).map(|row| line(&row)).collect::<String>().into_bytes())
}

fn stamp(seconds: f64) -> String {
    Time::from_seconds(seconds).to_string()
}

fn cards(mut rows: Vec<Row>) -> File {
    rows.arrange_by(|a, b| a["dev_id"].total_cmp(&b["dev_id"]).then(a["time"].total_cmp(&b["time"])));
    let mut head = vec!["time", "dev_id", "power", "freq", "temp", "rated_freq", "aicore_rate", "hbm_rate"];
    head.retain(|&name| rows.iter().any(|row| row.contains_key(name)));
    let cell = |row: &Row, name: &str| match row.get(name) {
        Some(&seconds) if name == "time" => stamp(seconds),
        number => number.map(f64::to_string).unwrap_or_default(),
    };
    table("nad_clean.csv", &head, rows.iter().map(|row| head.iter().map(|name| cell(row, name)).collect()))
}

/// The intervals that ascend-fd averages over, each by the row that ends it. It takes rows in tens up to the last that
/// sent anything, and counts the first interval twice. Its forest was trained on such shares.
fn window(rows: &[Row]) -> Range<usize> {
    let sent = |at: usize| rows[at]["roce_tx_rc_pkt_num"];
    let busy = (1..rows.len()).rfind(|&at| sent(at) != sent(at - 1)).unwrap_or(0);
    let end = if busy + 10 < rows.len() { busy + 10 } else { busy };
    // Where that leaves no interval it writes `nan`.
    if end < 2 { 1..rows.len() } else { end.saturating_sub((busy + 15) / 10 * 10)..end }
}

fn shares(card: u32, mut rows: Vec<Row>) -> Vec<String> {
    rows.arrange_by(|a, b| a["timestamp"].total_cmp(&b["timestamp"]));
    let window = window(&rows);
    // A counter that fell was reset, so the next interval stands in for that one, or else the last that is sound.
    let sum = |name: &str| {
        let rise = |at: usize| Some(rows[at][name] - rows[at.checked_sub(1)?][name]).filter(|&it| it >= 0.0);
        let mut next = window.clone().rev().find_map(rise).unwrap_or(0.0);
        let filled = window.clone().rev().map(|at| {
            next = rise(at).unwrap_or(next);
            next
        });
        filled.sum::<f64>()
    };
    let total =
        |name: &str| if name.contains("_tx_") { "mac_tx_total_pkt_num" } else { "mac_rx_total_pkt_num" };
    let indices =
        [("mac_rx_pfc_pkt_num", "roce_tx_all_pkt_num"), ("mac_tx_pfc_pkt_num", "roce_rx_all_pkt_num")];
    let ratios = COUNTERS.into_iter().map(|name| (name, total(name))).chain(indices);
    let ratio = |(part, whole)| format!("{:?}", if sum(whole) > 0.0 { sum(part) / sum(whole) } else { 0.0 });
    [format!("device-{card}")].into_iter().chain(ratios.map(ratio)).collect()
}

fn host(cores: u32, metrics: &Value) -> [File; 2] {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    let series = |values: &Value| -> Vec<(i64, f64)> {
        let samples = values.as_array().into_iter().flatten();
        samples.filter_map(|pair| Some((number(&pair[0])? as i64, number(&pair[1])?))).collect()
    };
    let keyed = |word: &'static str| {
        metrics
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(move |(key, values)| Some((key.split_once(word)?.1, values)))
    };
    let sizes: HashMap<_, HashMap<_, _>> =
        keyed("node_rss_").map(|(pid, values)| (pid, series(values).into_iter().collect())).collect();
    let mut processes = Vec::new();
    for (pid, values) in keyed("node_cpu_").filter(|(pid, _)| pid.parse::<u32>().is_ok()) {
        for (time, cpu) in series(values) {
            let size = sizes.get(pid).and_then(|sizes| sizes.get(&time)).copied().unwrap_or(0.0);
            processes.push(vec![
                stamp(time as f64),
                pid.into(),
                cpu.to_string(),
                size.to_string(),
                pid.into(),
            ]);
        }
    }
    let memory = keyed("node_mem_used").flat_map(|(_, values)| series(values));
    [
        table(&format!("process_{cores}.csv"), &["time", "pid", "cpu", "rss", "cpu_affinity"], processes),
        table(
            "mem_used.csv",
            &["time", "mem_used"],
            memory.map(|(time, used)| vec![stamp(time as f64), used.to_string()]),
        ),
    ]
}
