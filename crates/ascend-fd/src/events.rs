//! Faults as ascend-fd lists them: one event for each code and card of a node.

use std::collections::{BTreeMap, HashMap};

use rootrank_facts::{Fact, Log, Role, Says, Source, Stream, Time, Verdict};
use rootrank_rules::Rule;
use serde_json::{Value, json};

use crate::{
    Knowledge,
    logs::{base_name, is_of_card},
    stamp,
};

const MAX_OCCURRENCES: usize = 50;

pub struct Event<'d> {
    pub code: String,
    pub rule: &'d Rule,
    pub card: Option<u32>,
    log: &'d Log,
    /// Oldest first; never empty.
    facts: Vec<&'d Fact>,
    /// For a line with no time of its own.
    end: Option<Time>,
}

/// The events in the logs of one node, oldest first. With a verdict, only those that it relates to the job.
pub fn list<'d>(logs: &[&'d Log], knowledge: &'d Knowledge, verdict: Option<&Verdict>) -> Vec<Event<'d>> {
    let streams = || logs.iter().flat_map(|&log| log.streams.iter().map(move |stream| (log, stream)));
    // The folder of a card's log has the process's own number for the card.
    let of_hosts = || streams().filter(|(log, _)| !is_of_card(log)).map(|(_, stream)| &stream.who);
    let logical = of_hosts().filter_map(|who| who.pid.zip(who.logical_device));
    let cards: HashMap<_, _> = logical.chain(of_hosts().filter_map(|who| who.pid.zip(who.device))).collect();
    let end = streams().filter_map(|(_, stream)| stream.last).max();
    let related: Option<HashMap<_, _>> = verdict.map(|verdict| {
        verdict.findings.iter().filter(|it| !it.unrelated).map(|it| (it.id.as_str(), it.first)).collect()
    });
    let is_related = |rule: &Rule, fact: &Fact| {
        related.as_ref().is_none_or(|related| {
            let is_timely = |&first: &Option<Time>| {
                fact.time.zip(first).is_none_or(|(time, first)| time.near(first) >= first)
            };
            related.get(rule.id.as_str()).is_some_and(is_timely)
        })
    };
    let is_cause = |rule: &Rule| verdict.is_some_and(|it| it.causes.iter().any(|cause| cause.id == rule.id));
    let mut events = BTreeMap::new();
    for (log, stream) in streams() {
        let who = &stream.who;
        let of_pid = who.pid.and_then(|pid| cards.get(&pid).copied());
        let card = of_pid.filter(|_| is_of_card(log)).or(who.device).or(of_pid).or(who.logical_device);
        let cleared = last_clearings(stream);
        for (position, fact) in stream.facts.iter().enumerate() {
            let Says::Fault(fault) = &fact.says else { continue };
            let Some(rule) = knowledge.catalog.get_or_table(&fault.rule) else { continue };
            // What ascend-fd has a code for is listed even if it does no harm, unless the list is a job's.
            let is_listed = rule.role != Role::Harmless || (verdict.is_none() && !rule.aliases.is_empty());
            let stands = cleared.get(fault.rule.as_str()).is_none_or(|&at| at < position) || is_cause(rule);
            if is_listed && stands && is_related(rule, fact) {
                let code = knowledge.code(rule, fault.code.as_deref(), log.source, &fact.text);
                let new = || Event { code: code.clone(), rule, card, log, facts: Vec::new(), end };
                events.entry((code.clone(), card)).or_insert_with(new).facts.push(fact);
            }
        }
    }
    let mut events: Vec<_> = events.into_values().collect();
    events.iter_mut().for_each(|event| event.facts.sort_by_key(|fact| fact.time));
    events.sort_by_key(|event| event.facts[0].time.or(end));
    events
}

/// By rule, the position of the last fact that says its fault is over.
fn last_clearings(stream: &Stream) -> HashMap<&str, usize> {
    let facts = stream.facts.iter().enumerate();
    facts
        .filter_map(
            |(at, it)| if let Says::Cleared(fault) = &it.says { Some((&*fault.rule, at)) } else { None },
        )
        .collect()
}

impl Event<'_> {
    pub fn line(&self) -> &str {
        &self.facts[0].text
    }

    pub fn card_name(&self) -> String {
        self.card.map_or_else(|| "Unknown".into(), |card| card.to_string())
    }

    /// `number` tells it from the other events of its file.
    pub fn to_json(&self, number: usize) -> Value {
        let time =
            |fact: &Fact| fact.time.or(self.end).map_or_else(|| stamp::NO_EVENT_TIME.into(), stamp::of_event);
        let occurrence: Vec<_> =
            self.facts.iter().take(MAX_OCCURRENCES).map(|fact| json!([time(fact), fact.text])).collect();
        json!({
            "event_code": self.code,
            "key_info": self.line(),
            "is_custom_event": self.rule.id.starts_with("imported."),
            "source_device": self.card_name(),
            "source_file": base_name(&self.log.path),
            "occur_time": time(self.facts[0]),
            "type": source_name(self.log),
            "occurrence": occurrence,
            "event_id": format!("key{}", number + 1),
        })
    }
}

fn source_name(log: &Log) -> &'static str {
    let name = base_name(&log.path);
    match log.source {
        Source::Library if is_of_card(log) => "CANN_Device",
        Source::Library => "CANN_Plog",
        Source::Console => "TrainLog",
        Source::Device if name.starts_with("npu_info") => "NPU_INFO",
        Source::Device if name.starts_with("host_kernel") => "NPU_Host",
        Source::Device if log.path.contains("hisi_logs") => "NPU_History",
        Source::Device => "NPU_OS",
        Source::Kernel if name.starts_with("vmcore") => "OS-vmcore-dmesg",
        Source::Kernel if name.starts_with("sysmonitor") => "OS-sysmon",
        Source::Kernel => "OS",
        Source::Platform if name.starts_with("noded") => "NodeDLog",
        Source::Platform if name.starts_with("ttp_log") => "MindIO",
        Source::Platform if name.starts_with("npu-exporter") => "DL_Npu_Exporter",
        Source::Platform if name.starts_with("volcano-scheduler") => "DL_Volcano_Scheduler",
        Source::Platform if name.starts_with("volcano-controller") => "DL_Volcano_Controller",
        Source::Platform if log.path.contains("docker-runtime") => "DL_Docker_Runtime",
        Source::Platform => "DL_DevicePlugin",
        Source::Inference if name.starts_with("amct") => "CANN_Amct",
        Source::Inference => "MindIE",
        Source::Bmc => "BMCLogDumpLog",
        Source::Switch => "LCNELog",
    }
}
