//! The section `Knowledge_Graph`: the verdict's causes first, then the other faults at its roots.

use rootrank_facts::{Party, Source, Text, Verdict};
use rootrank_rules::Rule;
use serde_json::{Value, json};

use super::nodes::{self, Node};
use crate::{Knowledge, cleaned::faults, codes, events};

/// `analyses` are the nodes' `kg-analyzer.json`, by node. They may have faults that only those nodes define.
pub fn section(
    verdict: &Verdict,
    nodes: &[Node],
    knowledge: &Knowledge,
    analyses: &[(String, Value)],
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
    let mut all: Vec<(&Node, events::Event)> = Vec::new();
    for node in nodes {
        all.extend(events::list(&node.logs, knowledge, Some(verdict)).into_iter().map(|event| (node, event)));
    }
    let position = |id: &str| verdict.causes.iter().position(|cause| cause.id == id);
    if all.iter().any(|(node, event)| is_at_root(node, event.card)) {
        all.retain(|(node, event)| is_at_root(node, event.card) || position(&event.rule.id).is_some());
    }
    all.sort_by_key(|(_, event)| (position(&event.rule.id).unwrap_or(usize::MAX), event.rule.role));
    let mut list = Vec::new();
    for (number, (node, event)) in all.iter().enumerate() {
        let source = event.card.map_or_else(|| node.name.clone(), |_| node.card_name(event.card));
        let words = || knowledge.attributes(event.rule, &event.code);
        let fault = add(&mut list, &event.code, words, &source, vec![event.to_json(number)]);
        if let Some(cause) =
            position(&event.rule.id).map(|at| &verdict.causes[at]).filter(|it| !it.led_to.is_empty())
        {
            let effects = cause.led_to.iter().filter_map(|(id, _)| knowledge.catalog.get(id));
            let step = |code: &str, rule: &Rule| format!("{code}（{}）", rule.title.en);
            let effects = effects.map(|rule| step(&knowledge.code(rule, None, Source::Library, ""), rule));
            let steps: Vec<_> = [step(&event.code, event.rule)].into_iter().chain(effects).collect();
            fault["fault_chains"] = json!([{"worker": fault["fault_source"], "chains": steps.join("-> ")}]);
        }
    }
    analyses.iter().for_each(|(node, analysis)| add_foreign(&mut list, node, analysis, knowledge));
    if list.is_empty() {
        list.push(nothing());
    }
    let logs: Vec<_> = nodes.iter().flat_map(|node| node.logs.iter().copied()).collect();
    json!({"analyze_success": true, "version_info": faults::versions(&logs), "note": "", "fault": list})
}

fn add<'l>(
    list: &'l mut Vec<Value>,
    code: &str,
    words: impl FnOnce() -> Value,
    source: &str,
    events: Vec<Value>,
) -> &'l mut Value {
    let at = list.iter().position(|fault| fault["code"] == code).unwrap_or_else(|| {
        list.push(entry(code, words()));
        list.len() - 1
    });
    let fault = &mut list[at];
    if let Some(sources) =
        fault["fault_source"].as_array_mut().filter(|known| !known.iter().any(|it| it == source))
    {
        sources.push(source.into());
        fault["event_attr"][source] = events.into();
    }
    fault
}

fn entry(code: &str, words: Value) -> Value {
    let mut fault = if words.is_object() { words } else { json!({}) };
    (fault["code"], fault["event_attr"]) = (code.into(), json!({}));
    (fault["fault_source"], fault["fault_chains"]) = (json!([]), json!([]));
    fault
}

fn add_foreign(list: &mut Vec<Value>, node: &str, analysis: &Value, knowledge: &Knowledge) {
    for (card, found) in analysis["response"].as_object().into_iter().flatten() {
        let source = if card == "Unknown" { node.into() } else { format!("{node} device-{card}") };
        for (code, cause) in found["root_causes"].as_object().into_iter().flatten() {
            if code != "NORMAL_OR_UNSUPPORTED" && !knowledge.knows(code) {
                let events = cause["events_attribute"].as_array().cloned().unwrap_or_default();
                add(list, code, || cause["entities_attribute"].clone(), &source, events);
            }
        }
    }
}

fn nothing() -> Value {
    let mut words = codes::words(
        &Text::new("No known fault", "未发现已知故障"),
        &Text::new("No line matches a known fault.", "没有日志行匹配已知故障。"),
        &Text::new("Run `rootrank analyze` on the same folder.", "对同一目录运行 `rootrank analyze`。"),
    );
    ["class", "component", "module"].into_iter().for_each(|key| words[key] = "".into());
    entry("NORMAL_OR_UNSUPPORTED", words)
}
