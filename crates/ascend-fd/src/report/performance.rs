//! The sections `Node_Anomaly` and `Net_Congestion`

use std::collections::{BTreeMap, BTreeSet};

use rootrank_facts::{Confidence, Measured, Party, SlowKind, Slowdown, Text, Verdict};
use serde_json::{Value, json};

use super::nodes::{self, Node};
use crate::{Knowledge, codes};

#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Nodes,
    Network,
}

impl Subject {
    /// What its codes start with.
    fn family(self) -> &'static str {
        match self {
            Self::Nodes => "NODE_RES",
            Self::Network => "NET_CONGESTION",
        }
    }

    fn is_measured(self, nodes: &[Node]) -> bool {
        let mut measures = nodes.iter().flat_map(|node| &node.logs).flat_map(|log| &log.measures);
        measures.any(|measure| match measure.data {
            Measured::Clock(_) | Measured::Cpu { .. } => self == Self::Nodes,
            Measured::Port { .. } | Measured::PortAverage(_) => self == Self::Network,
            Measured::Work(_) => false,
        })
    }
}

fn code(kind: SlowKind) -> Option<&'static str> {
    use SlowKind::*;
    Some(match kind {
        SlowClock => "NODE_RES_ABNORMAL_01",
        HotCard => "NODE_RES_ABNORMAL_02",
        AllStarved => "NODE_RES_ABNORMAL_03",
        OneStarved => "NODE_RES_ABNORMAL_04",
        SomeStarved => "NODE_RES_ABNORMAL_05",
        SendsPauses | Paused | Marked | Resends => "NET_CONGESTION_ABNORMAL_01",
        _ => return None,
    })
}

/// A finding at one card, port or process.
struct Detail<'v> {
    slow: &'v Slowdown,
    who: &'v Party,
    worker: &'v str,
}

pub fn section(subject: Subject, verdict: &Verdict, nodes: &[Node], knowledge: &Knowledge) -> Value {
    // ascend-fd calls the network of a single node normal without looking.
    if !(subject.is_measured(nodes) || (subject == Subject::Network && nodes.len() == 1)) {
        let error = "FileNotExistError(502): The cleaned files hold no such metrics. Run parse with -p.";
        return json!({"analyze_success": false, "err_msgs": error});
    }
    let mut by_code = BTreeMap::<_, Vec<_>>::new();
    for slow in &verdict.slow {
        let Some(code) = code(slow.kind).filter(|code| code.starts_with(subject.family())) else { continue };
        for who in &slow.who {
            let worker = nodes::find(nodes, who).map(|node| &node.name).or(who.host.as_ref());
            by_code.entry(code).or_default().push(Detail {
                slow,
                who,
                worker: worker.map_or("", String::as_str),
            });
        }
    }
    let fault = |(code, details): (&str, Vec<Detail>)| {
        let rule = knowledge.catalog.get(details[0].slow.kind.name())?;
        let listed = match details[0].slow.kind {
            _ if subject == Subject::Network => of_ports(&details),
            SlowKind::SlowClock | SlowKind::HotCard => of_cards(&details),
            _ => of_processes(&details),
        };
        Some(entry(code, codes::words(&rule.title, &rule.explanation, &rule.advice), listed))
    };
    let mut list: Vec<_> = by_code.into_iter().filter_map(fault).collect();
    if list.is_empty() {
        let normal = Text::new("The metrics show nothing wrong.", "指标未见异常。");
        let words = codes::words(&normal, &normal, &Text::default());
        list.push(entry(&format!("{}_NORMAL", subject.family()), words, Vec::new()));
    }
    json!({"analyze_success": true, "fault": list})
}

fn entry(code: &str, mut words: Value, details: Vec<Value>) -> Value {
    (words["code"], words["fault_details"]) = (code.into(), details.into());
    words
}

fn periods(slow: &Slowdown) -> Vec<[String; 2]> {
    let times = slow.periods.iter().filter_map(|period| period.times);
    times.map(|(from, to)| [from.to_string(), to.to_string()]).collect()
}

fn of_cards(details: &[Detail]) -> Vec<Value> {
    details
        .iter()
        .map(|it| json!({"periods": periods(it.slow), "device": [it.worker, it.who.device]}))
        .collect()
}

/// Processes of one node that were starved in the same periods share an entry.
fn of_processes(details: &[Detail]) -> Vec<Value> {
    let mut pids = BTreeMap::<_, Vec<_>>::new();
    for it in details {
        pids.entry((it.worker, periods(it.slow), it.slow.confidence)).or_default().extend(it.who.pid);
    }
    let entry = |((worker, periods, confidence), pids): ((&str, Vec<_>, _), Vec<u32>)| {
        // Scripts read a number here, so each level of confidence has one.
        let level = match confidence {
            Confidence::High => 0.9,
            Confidence::Medium => 0.7,
            Confidence::Low => 0.5,
        };
        let rated: Vec<_> =
            periods.iter().map(|it| json!([it, format!("Fault Probability : {level}")])).collect();
        json!({"fault_period_probability": rated, "process_id": format!("{pids:?}"), "worker": worker})
    };
    pids.into_iter().map(entry).collect()
}

fn of_ports(details: &[Detail]) -> Vec<Value> {
    let mut cards = BTreeMap::<_, BTreeSet<_>>::new();
    // By length first, so that `worker-10` follows `worker-9`.
    details
        .iter()
        .for_each(|it| cards.entry((it.worker.len(), it.worker)).or_default().extend(it.who.device));
    let entry = |((_, worker), cards): ((usize, &str), BTreeSet<u32>)| json!({"worker": worker, "device_list": Vec::from_iter(cards.iter().map(|card| format!("device-{card}")))});
    cards.into_iter().map(entry).collect()
}
