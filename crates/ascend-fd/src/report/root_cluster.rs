//! The section `Root_Cluster`: a verdict's roots, as cards of the nodes' folders.

use std::collections::{BTreeMap, HashMap, HashSet};

use rootrank_dialects::cleaned::Kind;
use rootrank_facts::{Arrange, Confidence, Lang, Note, Party, Reason, Text, Verdict};
use serde_json::{Value, json};

use super::{
    cards::{Card, Cards, Trail},
    nodes::{self, Node},
    root_code,
};
use crate::stamp;

const UNKNOWN: &str = "Unknown Device";
const ALL: &str = "ALL Device";

/// The section, and the sentence of its note that tells of a lead.
pub fn section(verdict: &Verdict, nodes: &[Node], lang: Lang) -> (Value, Option<String>) {
    let cards = Cards::new(nodes);
    let by_name: HashMap<_, _> = cards.each().map(|card| (cards.name(card), card)).collect();
    let mut roots = roots(verdict, nodes);
    let mut suspects: Vec<_> =
        verdict.suspects.iter().flat_map(|it| names(verdict, nodes, &it.who)).collect();
    let lead = root_code::lead(verdict, &cards).filter(|_| roots == [UNKNOWN]);
    let at_fault: HashSet<Card> = match &lead {
        Some(lead) => lead.cards.iter().copied().collect(),
        None if roots == [ALL] => cards.failed.iter().map(|&(_, card)| card).collect(),
        None => roots.iter().filter_map(|name| by_name.get(name).copied()).collect(),
    };
    let (code, trail) = match &lead {
        Some(lead) => (lead.code, Trail::default()),
        None if cards.all.is_empty() => (without_processes(nodes), Trail::default()),
        None => root_code::classify(verdict, &cards, &at_fault),
    };
    let lead = lead.map(|lead| {
        roots = lead.cards.iter().map(|&card| cards.name(card)).collect();
        let (who, Text { en, zh }) = (roots.join(", "), lead.why);
        let told = Text::new(
            format!("The logs prove no root. Look at {who} first: {en}."),
            format!("日志不足以确定根因节点。请先检查 {who}：{zh}。"),
        );
        // A restarted container has the same pids, and may have other cards.
        if lead.code == root_code::NOT_BACK {
            roots = lead.cards.iter().map(|&card| cards.all[card].0.card_name(None)).collect();
        }
        told.get(lang).to_owned()
    });
    // That code says that no card can be named.
    if code == root_code::FAR_END_UNKNOWN && !verdict.roots.is_empty() {
        suspects.splice(..0, std::mem::replace(&mut roots, vec![UNKNOWN.into()]));
    }
    let order: HashMap<_, _> = cards.failed.iter().map(|&(time, card)| (card, time)).collect();
    let first_error = |name: &String| order.get(by_name.get(name)?);
    roots.arrange_by_key(|name| (first_error(name).is_none(), first_error(name)));
    if cards.world_size().is_some_and(|size| size as usize == roots.len() && roots.len() == at_fault.len()) {
        roots = vec![ALL.into()];
    }
    let dated = |&(time, card): &(_, Card)| format!("{}: {}", cards.name(card), stamp::of_process(time));
    let section = json!({
        "analyze_success": true,
        "fault_description": {"code": code, "string": description(verdict, lang)},
        "device_link": failed_links(&cards),
        "remote_link": if trail.has_steps() { spell(&trail, &cards) } else { chain(verdict, nodes) },
        "first_error_device": cards.failed.first().map(dated),
        "last_error_device": cards.failed.last().map(dated),
        "note": note(verdict, lead.as_deref(), &suspects, lang),
        "fault_description_list": [],
        "mindie_error_device": if matches!(code, 129 | 131) { &roots[..] } else { &[] },
        "show_device_info": first_lines(&cards, &at_fault).unwrap_or(json!({})),
        "detect_workers_devices": consulted(verdict, nodes),
        "root_cause_device": roots,
    });
    (section, lead)
}

pub fn roots(verdict: &Verdict, nodes: &[Node]) -> Vec<String> {
    // Where a link failed and its ends cannot be told apart, ascend-fd lists both.
    let ends = verdict.suspects.iter().filter(|it| verdict.roots.is_empty() && it.reason == Reason::OneEnd);
    let mut roots: Vec<_> =
        verdict.roots.iter().chain(ends).flat_map(|root| names(verdict, nodes, &root.who)).collect();
    if roots.is_empty() {
        let hit_all = verdict.notes.iter().any(|note| matches!(note, Note::SameFault { .. }));
        roots.push(if hit_all { ALL } else { UNKNOWN }.into());
    }
    roots
}

/// ascend-fd tells a file with no process in it from no file.
fn without_processes(nodes: &[Node]) -> u32 {
    let mut logs = nodes.iter().flat_map(|node| &node.logs);
    if logs.any(|log| Kind::of(&log.path) == Some(Kind::Processes)) { 127 } else { 115 }
}

/// The errors of the first root that has any, or else of the first card to fail.
fn first_lines(cards: &Cards, roots: &HashSet<Card>) -> Option<Value> {
    let of_root = cards.failed.iter().find(|(_, card)| roots.contains(card));
    let &(_, card) = of_root.or(cards.failed.first())?;
    let (node, process) = cards.all[card];
    Some(json!({
        "device_type": if of_root.is_some() { "first_root_device" } else { "first_error_device" },
        "device": cards.name(card),
        "plog_file_path": format!("{}/{}", node.logs[0].folder, process.file_name()),
        "error_log": process.quoted(true).into_iter().take(10).collect::<String>(),
    }))
}

fn failed_links(cards: &Cards) -> Vec<String> {
    let link = |card, port: &str| {
        let far = cards.at_port(card, port).map_or_else(|| port.into(), |far| cards.name(far));
        format!("{} -> {far}", cards.name(card))
    };
    let mut writers: Vec<_> = cards.each().collect();
    writers.arrange_by_cached_key(|&card| cards.process(card).first_error().map(|fact| fact.time));
    let ports = |card| cards.process(card).lost_ports().into_iter().map(move |port| (card, port));
    writers.into_iter().flat_map(ports).map(|(card, port)| link(card, port)).collect()
}

fn spell(trail: &Trail, cards: &Cards) -> String {
    trail
        .cards
        .iter()
        .map(|&card| cards.name(card))
        .chain(trail.beyond.clone())
        .collect::<Vec<_>>()
        .join(" -> ")
}

/// A host stands for each of its cards.
fn names(verdict: &Verdict, nodes: &[Node], who: &Party) -> Vec<String> {
    match (nodes::find(nodes, who), who.rank, &who.member_of) {
        (Some(node), None, None) if who.device.or(who.pid).is_none() && !node.processes.is_empty() => {
            let mut cards: Vec<_> = node.processes.iter().map(|process| process.card()).collect();
            cards.arrange();
            cards.into_iter().map(|card| node.card_name(card)).collect()
        }
        (Some(node), rank, _) if who.device.is_some() || rank.is_none() => vec![node.card_name(who.device)],
        (_, Some(rank), _) => {
            let world = verdict.job.groups.iter().max_by_key(|group| group.size);
            let name = world.map_or("identifier-NA", |group| identifier(nodes, &group.name));
            vec![format!("{name} rank-{rank}")]
        }
        (_, None, Some((group, member))) => vec![format!("{group} rank-{member}")],
        (_, None, None) => {
            let card = who.device.map_or_else(|| "Unknown".into(), |card| card.to_string());
            vec![who.host.as_ref().map_or_else(|| UNKNOWN.into(), |host| format!("{host} device-{card}"))]
        }
    }
}

/// ascend-fd calls a communicator by its unique id.
fn identifier<'n>(nodes: &'n [Node], name: &'n str) -> &'n str {
    let joins = nodes.iter().flat_map(|node| &node.processes).flat_map(|process| process.joins());
    let mut named = joins.filter(|join| join.group.name.as_deref() == Some(name));
    named.find_map(|join| join.group.id.as_deref()).unwrap_or(name)
}

/// The cards of the roots by node; every node, with an empty list, if there is no root.
fn consulted(verdict: &Verdict, nodes: &[Node]) -> BTreeMap<String, Vec<String>> {
    let mut consulted = BTreeMap::<_, Vec<_>>::new();
    for root in &verdict.roots {
        if let Some(node) = nodes::find(nodes, &root.who) {
            consulted
                .entry(node.name.clone())
                .or_default()
                .extend(root.who.device.map(|card| card.to_string()));
        }
    }
    if consulted.is_empty() {
        consulted.extend(nodes.iter().map(|node| (node.name.clone(), Vec::new())));
    }
    consulted
}

fn description(verdict: &Verdict, lang: Lang) -> String {
    let nothing = Text::new("The logs show no failure.", "日志中未发现故障。");
    let told =
        verdict.causes.first().map(|it| format!("{}: {}", it.title.get(lang), it.explanation.get(lang)));
    told.unwrap_or_else(|| nothing.get(lang).into())
}

/// One card for each distance from the root, and then the root.
fn chain(verdict: &Verdict, nodes: &[Node]) -> String {
    let job = &verdict.job;
    let party = |rank: u32| {
        let process = job.processes.iter().find(|process| process.rank == Some(rank));
        let host = process.and_then(|process| job.hosts.get(process.host?));
        Party {
            rank: Some(rank),
            host: host.map(|host| host.name.clone()),
            host_aliases: host.map(|host| host.aliases.clone()).unwrap_or_default(),
            device: process.and_then(|process| process.device),
            pid: process.and_then(|process| process.pid),
            member_of: None,
        }
    };
    let waiters =
        verdict.chain.iter().map(|hop| &hop.ranks).chain(verdict.chain.last().map(|hop| &hop.waits_for));
    let steps =
        waiters.filter_map(|ranks| ranks.iter().next()).flat_map(|rank| names(verdict, nodes, &party(rank)));
    steps.collect::<Vec<_>>().join(" -> ")
}

pub fn hidden(verdict: &Verdict, lang: Lang) -> Option<String> {
    let told = Text::new(
        "The blacklist or a site's rules hid lines that may bear on this answer.",
        "黑名单或站点规则隐藏了部分日志行，可能影响本结论。",
    );
    verdict.notes.iter().any(|note| matches!(note, Note::Hidden { .. })).then(|| told.get(lang).into())
}

/// The report has no field for confidence, nor for suspects.
fn note(verdict: &Verdict, lead: Option<&str>, suspects: &[String], lang: Lang) -> String {
    let is_unsure = verdict.roots.iter().any(|root| root.confidence < Confidence::High);
    let unsure = Text::new("The root is likely, but not certain.", "该根因节点可能性较大，但尚不确定。");
    let hidden = hidden(verdict, lang);
    let names = suspects.join(", ");
    let listed = Text::new(format!("Suspects: {names}."), format!("可疑节点：{names}。"));
    let notes = [lead, is_unsure.then(|| unsure.get(lang)), (!suspects.is_empty()).then(|| listed.get(lang))];
    let notes: Vec<_> = notes.into_iter().flatten().chain(hidden.as_deref()).collect();
    let line = |(at, text): (usize, &&str)| match notes.len() {
        1 => (*text).into(),
        _ => format!("{}. {text}", at + 1),
    };
    notes.iter().enumerate().map(line).collect::<Vec<String>>().join("\n")
}
