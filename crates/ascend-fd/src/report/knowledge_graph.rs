//! The section `Knowledge_Graph`: the verdict's causes first, then the other faults at its roots.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use rootrank_facts::{Arrange, Cause, Lang, Party, Source, Status, Text, Verdict};
use rootrank_rules::{Matcher, Rule};
use serde_json::{Map, Value, json};

use super::{
    nodes::{self, Node},
    root_cluster,
};
use crate::{
    Knowledge,
    chains::Chains,
    cleaned::faults,
    codes,
    events::{self, Event},
    logs::base_name,
    stamp,
};

const NOTHING: &str = "NORMAL_OR_UNSUPPORTED";

/// `files` are the nodes' `kg-analyzer.json` or `kg-parser.json`, by node.
pub fn section(
    verdict: &Verdict,
    nodes: &[Node],
    knowledge: &Knowledge,
    files: &[(String, Value)],
    lang: Lang,
) -> Value {
    let roots: Vec<_> =
        verdict.roots.iter().filter_map(|root| Some((nodes::find(nodes, &root.who)?, &root.who))).collect();
    let is_at_root = |node: &Node, card: Option<u32>| {
        let is_here = |&(own, who): &(&Node, &Party)| {
            (own.name == node.name || node.serves(who))
                && card.zip(who.device).is_none_or(|(card, root)| card == root)
        };
        roots.iter().any(is_here)
    };
    let has_failed = verdict.status == Status::Failed;
    let position =
        |event: &Event| verdict.causes.iter().position(|cause| event.is_related && event.is_of(&cause.id));
    // ascend-fd lists a console's faults whenever they came.
    let is_wanted = |event: &Event| event.is_related || (has_failed && event.log.source == Source::Console);
    let mut by_node = Vec::new();
    for node in nodes {
        let mut events = events::list(&node.logs, knowledge, Some(verdict));
        events.retain(is_wanted);
        verdict.causes.iter().for_each(|cause| lend_code(&mut events, cause, knowledge));
        by_node.push((node, events));
    }
    let only_roots = by_node
        .iter()
        .any(|(node, events)| events.iter().any(|event| event.is_related && is_at_root(node, event.card)));
    let mut shown = Vec::new();
    for (node, events) in &by_node {
        let is_shown =
            |event: &Event| !only_roots || is_at_root(node, event.card) || position(event).is_some();
        let mut chains = None;
        for (at, event) in events.iter().enumerate().filter(|(_, event)| is_shown(event)) {
            let chain = chains.get_or_insert_with(|| Chains::new(events, knowledge)).from(at, lang);
            shown.push((*node, event, chain));
        }
    }
    shown.arrange_by_cached_key(|(_, event, _)| {
        let is_quoted = position(event).is_some_and(|at| event.is_quoted_by(&verdict.causes[at]));
        (!event.is_related, position(event).unwrap_or(usize::MAX), !is_quoted, event.rule.role)
    });
    let mut list = List::default();
    let has_no_event = shown.first().is_none_or(|(_, event, _)| position(event) != Some(0));
    let stated = Stated::all(files, knowledge);
    // A node's own entity says more than that some error was printed.
    let is_outdone = |cause: &Cause| cause.is_general && stated.iter().any(Stated::is_foreign);
    if let Some(cause) = verdict.causes.first().filter(|it| has_failed && has_no_event && !is_outdone(it)) {
        list.add_conclusion(cause, &root_cluster::roots(verdict, nodes), knowledge);
    }
    for (number, (node, event, chain)) in shown.into_iter().enumerate() {
        let cause = position(event).and_then(|at| knowledge.catalog.get(&verdict.causes[at].id));
        let fault = list.entry(&event.code, || {
            let mut words = knowledge.attributes(cause.unwrap_or(event.rule), &event.code);
            words["unrelated"] = (!event.is_related).into();
            words
        });
        let source = if event.is_of_whole_node() { node.name.clone() } else { node.card_name(event.card) };
        fault.add(source, event.to_json(number), event.is_lent, chain);
    }
    let nodes_by_name: HashMap<_, _> = nodes.iter().map(|node| (node.name.as_str(), node)).collect();
    for stated in &stated {
        let is_here = nodes_by_name.get(stated.node).is_some_and(|node| is_at_root(node, stated.card));
        list.add_stated(stated, knowledge, has_failed && (is_here || !only_roots));
    }
    if list.faults.is_empty() {
        list.entry(NOTHING, nothing).sources = nodes.iter().map(|node| node.card_name(None)).collect();
    }
    let logs: Vec<_> = nodes.iter().flat_map(|node| node.logs.iter().copied()).collect();
    let list: Vec<_> = list.faults.into_iter().map(Fault::into_json).collect();
    json!({"analyze_success": true, "version_info": faults::versions(&logs), "note": root_cluster::hidden(verdict, lang).unwrap_or_default(), "fault": list})
}

/// A cause that ascend-fd has no code for goes by the one that ascend-fd reports in its place: that of an effect, or of
/// the block of CANN's errors that it stands in.
fn lend_code(events: &mut [Event], cause: &Cause, knowledge: &Knowledge) {
    for at in 0..events.len() {
        let own = &events[at];
        let is_bare = own.rule.catch_all && own.has_peer_code();
        if !own.is_related || !own.is_of(&cause.id) || is_bare || precision(own) > Precision::Exception {
            continue;
        }
        let effects = events.iter().filter(|other| {
            let is_effect =
                own.leads_to(other, knowledge) || cause.led_to.iter().any(|(id, _)| other.is_of(id));
            other.is_related
                && precision(other) > precision(own)
                && own.card.zip(other.card).is_none_or(|(one, other)| one == other)
                && (is_effect || (other.code.starts_with(codes::CANN_CODE) && own.is_beside(other)))
        });
        if let Some(code) = effects.min_by_key(|other| Reverse(precision(other))).map(|it| it.code.clone()) {
            (events[at].code, events[at].is_lent) = (code, true);
        }
    }
}

/// ascend-fd reports a traceback only if it finds nothing better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Precision {
    NoCode,
    Exception,
    ErrorCode,
    KnownFault,
}

fn precision(event: &Event) -> Precision {
    match &event.code {
        _ if !event.has_peer_code() => Precision::NoCode,
        code if code.starts_with(codes::TRACEBACK) => Precision::Exception,
        code if codes::is_made_up(code) => Precision::ErrorCode,
        _ => Precision::KnownFault,
    }
}

#[derive(Default)]
struct List {
    faults: Vec<Fault>,
    by_code: HashMap<String, usize>,
}

#[derive(Default)]
struct Fault {
    words: Value,
    sources: Vec<String>,
    events: HashMap<String, Vec<Value>>,
    /// By source, the longest.
    chains: HashMap<String, String>,
}

impl List {
    fn entry(&mut self, code: &str, words: impl FnOnce() -> Value) -> &mut Fault {
        let at = *self.by_code.entry(code.into()).or_insert_with(|| {
            let mut words = Some(words()).filter(Value::is_object).unwrap_or(json!({}));
            words["code"] = code.into();
            self.faults.push(Fault { words, ..Fault::default() });
            self.faults.len() - 1
        });
        &mut self.faults[at]
    }

    /// A cause that no single line states, such as a silent rank.
    fn add_conclusion(&mut self, cause: &Cause, roots: &[String], knowledge: &Knowledge) {
        let Some(rule) = knowledge.catalog.get(&cause.id) else { return };
        let (file, line) = cause.evidence.first().map_or(("", ""), |it| (base_name(&it.file), &*it.text));
        let code = codes::alias(rule, Source::Library, line).unwrap_or(&rule.id);
        let time = rootrank_dialects::time_in(line.as_bytes());
        let fault = self.entry(code, || knowledge.attributes(rule, code));
        for root in roots {
            let event = json!({
                "event_code": code, "key_info": line, "source_file": file, "event_id": "key0",
                "source_device": root.rsplit_once(" device-").map_or("Unknown", |(_, card)| card),
                "occur_time": time.map_or_else(|| stamp::NO_EVENT_TIME.into(), stamp::of_event),
            });
            fault.add(root.clone(), event, true, None);
        }
    }

    /// A code that only its node defines is always added, and another only if no line showed it again.
    fn add_stated(&mut self, stated: &Stated, knowledge: &Knowledge, is_wanted: bool) {
        let Stated { node, code, card, event, words, rule } = *stated;
        let is_lost = is_wanted && !self.by_code.contains_key(code) && knowledge.catalog.get(code).is_none();
        if stated.is_foreign() || (rule.is_some() && is_lost) {
            let words = || rule.map_or_else(|| words.clone(), |rule| knowledge.attributes(rule, code));
            self.entry(code, words).add(nodes::card_name(node, card), event.clone(), false, None);
        }
    }
}

/// An event as a node's cleaned file has it.
#[derive(Clone, Copy)]
struct Stated<'a> {
    node: &'a str,
    code: &'a str,
    card: Option<u32>,
    event: &'a Value,
    words: &'a Value,
    rule: Option<&'a Rule>,
}

impl<'a> Stated<'a> {
    /// Without those that the blacklist hides.
    fn all(files: &'a [(String, Value)], knowledge: &'a Knowledge) -> Vec<Self> {
        let values = |object: &'a Value| object.as_object().into_iter().flat_map(Map::values);
        let (matcher, mut rules, mut all) =
            (Matcher::new(&knowledge.catalog, &[]), HashMap::new(), Vec::new());
        for (node, file) in files {
            let causes = values(&file["response"]).flat_map(|card| values(&card["root_causes"]));
            let analysed = causes.map(|cause| (&cause["events_attribute"], &cause["entities_attribute"]));
            for (events, words) in analysed.chain(values(file).map(|events| (events, &Value::Null))) {
                for event in events.as_array().into_iter().flatten() {
                    let is_hidden = event["key_info"]
                        .as_str()
                        .is_some_and(|it| it.lines().any(|it| matcher.is_masked(it)));
                    let Some(code) = event["event_code"].as_str().filter(|_| !is_hidden) else { continue };
                    let card = event["source_device"].as_str().and_then(|card| card.parse().ok());
                    let rule = *rules.entry(code).or_insert_with(|| knowledge.rule_of(code));
                    all.push(Self { node, code, card, event, words, rule });
                }
            }
        }
        all.retain(|it| it.rule.is_none_or(|rule| !knowledge.catalog.is_muted(rule)));
        all
    }

    fn is_foreign(&self) -> bool {
        self.rule.is_none() && self.words.is_object()
    }
}

impl Fault {
    /// Scripts read a source's first event, so one that is only lent the code stands behind it.
    fn add(&mut self, source: String, event: Value, is_lent: bool, chain: Option<String>) {
        if let Some(chain) =
            chain.filter(|new| self.chains.get(&source).is_none_or(|old| old.len() < new.len()))
        {
            self.chains.insert(source.clone(), chain);
        }
        let events = self.events.entry(source.clone()).or_default();
        self.sources.extend(events.is_empty().then_some(source));
        events.insert(if is_lent { events.len() } else { 0 }, event);
    }

    fn into_json(self) -> Value {
        let mut by_chain = BTreeMap::<_, Vec<_>>::new();
        for source in &self.sources {
            self.chains.get(source).inspect(|&chain| by_chain.entry(chain).or_default().push(source));
        }
        let mut fault = self.words;
        fault["fault_chains"] = by_chain
            .into_iter()
            .map(|(chain, sources)| json!({"worker": sources, "chains": chain}))
            .collect();
        (fault["fault_source"], fault["event_attr"]) = (json!(self.sources), json!(self.events));
        fault
    }
}

fn nothing() -> Value {
    let mut words = codes::words(
        &Text::new("No known fault", "未发现已知故障"),
        &Text::new("No line matches a known fault.", "没有日志行匹配已知故障。"),
        &Text::new("Run `rootrank analyze` on the same folder.", "对同一目录运行 `rootrank analyze`。"),
    );
    ["class", "component", "module"].into_iter().for_each(|key| words[key] = "".into());
    words
}
