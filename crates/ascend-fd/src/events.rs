//! Faults as ascend-fd lists them: one event for each code and card of a node.

use std::collections::{BTreeMap, HashMap};

use rootrank_facts::{Arrange, Cause, Fact, Fault, Log, Role, Says, Source, Stream, Time, Verdict};
use rootrank_rules::Rule;
use serde_json::{Value, json};

use crate::{
    Knowledge, codes, details,
    logs::{base_name, is_of_card},
    stamp,
};

const MAX_OCCURRENCES: usize = 50;
/// A block of CANN's errors, with the exception that carries it, is seldom longer.
const BLOCK_LINES: u64 = 30;

pub struct Event<'d> {
    pub code: String,
    /// Of the rules with this code, the one that says most.
    pub rule: &'d Rule,
    rules: Vec<&'d Rule>,
    pub card: Option<u32>,
    /// It belongs to the job that was judged, and was not cleared.
    pub is_related: bool,
    /// It goes by the code of another event.
    pub is_lent: bool,
    pub log: &'d Log,
    stream: &'d Stream,
    /// Oldest first; never empty.
    facts: Vec<&'d Fact>,
    /// For a line with no time of its own.
    end: Option<Time>,
}

/// The events in the logs of one node, oldest first. Without a verdict, each counts as related, and each traceback is one more.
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
    let any_exception = knowledge.catalog.get(codes::ANY_EXCEPTION);
    let mut events = BTreeMap::new();
    for (log, stream) in streams() {
        let who = &stream.who;
        let of_pid = who.pid.and_then(|pid| cards.get(&pid).copied());
        let card = of_pid.filter(|_| is_of_card(log)).or(who.device).or(of_pid).or(who.logical_device);
        let (cleared, mut lines) = (last_clearings(stream), HashMap::<_, Vec<_>>::new());
        let told = stream.facts.iter().filter(|fact| matches!(fact.says, Says::Fault(_) | Says::Message(_)));
        told.for_each(|fact| lines.entry(line_of(fact)).or_default().push(fact));
        let mut add = |code: String, rule: &'d Rule, fact: &'d Fact, is_related: bool| {
            let event = events.entry((code.clone(), card, is_related)).or_insert_with(|| {
                let (rules, facts) = (Vec::new(), Vec::new());
                Event { code, rule, rules, card, is_related, is_lent: false, log, stream, facts, end }
            });
            event.rule =
                std::cmp::min_by_key(event.rule, rule, |rule| (rule.role, rule.weak, rule.catch_all));
            event.rules.extend((!event.is_of(&rule.id)).then_some(rule));
            event
                .facts
                .extend(event.facts.last().is_none_or(|last| line_of(last) != line_of(fact)).then_some(fact));
        };
        for (position, fact) in stream.facts.iter().enumerate() {
            if let Some((name, rule)) = exception(fact).zip(any_exception.filter(|_| verdict.is_none())) {
                add(codes::of_exception(name), rule, fact, true);
            }
            let Some((fault, rule)) = fault(fact, knowledge) else { continue };
            // What ascend-fd has a code for is listed even if it does no harm, unless the list is a job's.
            let is_listed = rule.role != Role::Harmless || (verdict.is_none() && !rule.aliases.is_empty());
            let stands = cleared.get(fault.rule.as_str()).is_none_or(|&at| at < position) || is_cause(rule);
            if is_listed && stands {
                let code = code(fact, &lines[&line_of(fact)], log.source, knowledge);
                add(code.unwrap_or_else(|| rule.id.clone()), rule, fact, is_related(rule, fact));
            }
        }
    }
    let mut events: Vec<_> = events.into_values().collect();
    events.iter_mut().for_each(|event| event.facts.arrange_by_key(|fact| fact.time));
    events.arrange_by_key(|event| event.facts[0].time.or(end));
    events
}

/// Lines that a cleaned file quotes have no numbers.
fn line_of(fact: &Fact) -> (u64, &str) {
    (fact.line, if fact.line == 0 { &fact.text } else { "" })
}

fn fault<'d>(fact: &'d Fact, knowledge: &'d Knowledge) -> Option<(&'d Fault, &'d Rule)> {
    let Says::Fault(fault) = &fact.says else { return None };
    Some((fault, knowledge.catalog.get_or_table(&fault.rule)?))
}

/// The full name of the exception that ends a traceback.
fn exception(fact: &Fact) -> Option<&str> {
    let Says::Message(message) = &fact.says else { return None };
    message.exception.as_deref().filter(|_| message.first_line > 0 || !message.frames.is_empty())
}

/// The rule's own code, or else the one that ascend-fd gives the line. `line` holds all the facts of that line.
fn code(fact: &Fact, line: &[&Fact], source: Source, knowledge: &Knowledge) -> Option<String> {
    let alias = |fact: &Fact| Some(codes::alias(fault(fact, knowledge)?.1, source, &fact.text)?.to_owned());
    let made_up = |fact: &Fact| {
        let (fault, rule) = fault(fact, knowledge)?;
        knowledge.made_up_code(rule, fault.code.as_deref(), &fact.text)
    };
    let raised = || {
        let (fault, rule) = fault(fact, knowledge)?;
        let short = fault.code.as_deref().filter(|_| rule.id == codes::ANY_EXCEPTION);
        line.iter().copied().find_map(exception).or(short).map(codes::of_exception)
    };
    alias(fact)
        .or_else(|| made_up(fact))
        .or_else(|| line.iter().copied().find_map(alias))
        .or_else(|| line.iter().copied().find_map(made_up))
        .or_else(raised)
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

    pub fn is_of(&self, id: &str) -> bool {
        self.rules.iter().any(|rule| rule.id == id)
    }

    pub fn has_peer_code(&self) -> bool {
        self.code != self.rule.id
    }

    pub fn leads_to(&self, effect: &Self, knowledge: &Knowledge) -> bool {
        self.rules.iter().any(|own| effect.rules.iter().any(|other| knowledge.catalog.leads(own, other)))
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        std::ptr::eq(self.log, other.log) && self.facts[0].line.abs_diff(other.facts[0].line) <= BLOCK_LINES
    }

    pub fn is_quoted_by(&self, cause: &Cause) -> bool {
        cause.evidence.first().is_some_and(|quote| self.facts.iter().any(|fact| fact.text == quote.text))
    }

    /// ascend-fd gives these no card, not even an unknown one.
    pub fn is_of_whole_node(&self) -> bool {
        let is_of_machine = matches!(self.log.source, Source::Kernel | Source::Bmc | Source::Switch);
        self.card.is_none() && (is_of_machine || self.code.contains("_AMCT_"))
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
        let mut event = json!({
            "event_code": self.code,
            "key_info": self.line(),
            "is_custom_event": self.rule.id.starts_with("imported."),
            "source_device": self.card_name(),
            "source_file": base_name(&self.log.path),
            "occur_time": time(self.facts[0]),
            "type": source_name(self.log),
            "occurrence": occurrence,
            "event_id": format!("key{}", number + 1),
        });
        let near = self.stream.facts.iter().map(|fact| fact.text.as_str());
        if let Value::Object(details) = details::of(&self.code, self.line(), self.card, near) {
            details
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .for_each(|(key, value)| event[key] = value);
        }
        event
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
