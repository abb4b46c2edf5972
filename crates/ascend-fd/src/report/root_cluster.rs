//! The section `Root_Cluster`: a verdict's roots, under the code whose meaning is nearest to its reason.

use std::collections::BTreeMap;

use rootrank_facts::{Confidence, Lang, Note, Part, Party, Reason, Root, Stage, Status, Text, Verdict};
use serde_json::{Value, json};

use super::nodes::{self, Node};
use crate::{
    cleaned::processes::{Process, written},
    stamp,
};

const UNKNOWN: &str = "Unknown Device";

type Card<'n, 'd> = (&'n Node<'d>, &'n Process<'d>);

pub fn section(verdict: &Verdict, nodes: &[Node], lang: Lang) -> Value {
    let cards: Vec<Card> =
        nodes.iter().flat_map(|node| node.processes.iter().map(move |it| (node, it))).collect();
    let mut failed: Vec<_> =
        cards.iter().filter_map(|&card| Some((written(card.1.first_error()?)?, card))).collect();
    failed.sort_by_key(|(time, _)| *time);
    let name = |(node, process): Card| node.card_name(process.card());
    let dated = |&(time, card): &(_, Card)| format!("{}: {}", name(card), stamp::of_process(time));
    // Where a link failed and its ends cannot be told apart, ascend-fd lists both.
    let ends = verdict.suspects.iter().filter(|it| verdict.roots.is_empty() && it.reason == Reason::OneEnd);
    let mut roots: Vec<_> =
        verdict.roots.iter().chain(ends).flat_map(|root| names(verdict, nodes, &root.who)).collect();
    if roots.is_empty() {
        let hit_all = verdict.notes.iter().any(|note| matches!(note, Note::SameFault { .. }));
        roots.push(if hit_all { "ALL Device" } else { UNKNOWN }.into());
    }
    let shown = failed
        .iter()
        .find(|(_, card)| roots.contains(&name(*card)))
        .map(|&(_, card)| ("first_root_device", card));
    let shown =
        shown.or(failed.first().filter(|_| verdict.roots.is_empty()).map(|it| ("first_error_device", it.1)));
    let shown = shown.map(|(kind, card)| {
        json!({
            "device_type": kind,
            "device": name(card),
            "plog_file_path": format!("{}/{}", card.0.logs[0].folder, card.1.file_name()),
            "error_log": card.1.quoted(true).into_iter().take(10).collect::<String>(),
        })
    });
    let link = |card: Card, port: &str| {
        let far = cards.iter().find(|far| far.1.who.ports.iter().any(|own| own == port));
        format!("{} -> {}", name(card), far.map_or_else(|| port.into(), |&far| name(far)))
    };
    let links = cards.iter().flat_map(|&card| card.1.lost_ports().into_iter().map(move |port| (card, port)));
    let links: Vec<_> = links.map(|(card, port)| link(card, port)).collect();
    let stage = failed.iter().find_map(|(_, card)| card.1.first_stage());
    json!({
        "analyze_success": true,
        "fault_description": {"code": code(verdict, stage, cards.is_empty()), "string": description(verdict, lang)},
        "root_cause_device": roots,
        "device_link": links,
        "remote_link": chain(verdict, nodes),
        "first_error_device": failed.first().map(dated),
        "last_error_device": failed.last().filter(|_| failed.len() > 1).map(dated),
        "note": note(verdict, nodes, lang),
        "fault_description_list": [],
        "mindie_error_device": [],
        "show_device_info": shown.unwrap_or(json!({})),
        "detect_workers_devices": consulted(verdict, nodes),
    })
}

/// A host stands for each of its cards.
fn names(verdict: &Verdict, nodes: &[Node], who: &Party) -> Vec<String> {
    match (nodes::find(nodes, who), who.rank, &who.member_of) {
        (Some(node), None, None) if who.device.or(who.pid).is_none() && !node.processes.is_empty() => {
            let mut cards: Vec<_> = node.processes.iter().map(Process::card).collect();
            cards.sort_unstable();
            cards.into_iter().map(|card| node.card_name(card)).collect()
        }
        (Some(node), rank, _) if who.device.is_some() || rank.is_none() => vec![node.card_name(who.device)],
        (_, Some(rank), _) => {
            let world = verdict.job.groups.iter().max_by_key(|group| group.size);
            vec![format!("{} rank-{rank}", world.map_or("identifier-NA", |group| &group.name))]
        }
        (_, None, Some((group, member))) => vec![format!("{group} rank-{member}")],
        (_, None, None) => {
            let card = who.device.map_or_else(|| "Unknown".into(), |card| card.to_string());
            vec![who.host.as_ref().map_or_else(|| UNKNOWN.into(), |host| format!("{host} device-{card}"))]
        }
    }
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

fn code(verdict: &Verdict, stage: Option<Stage>, has_no_plog: bool) -> u32 {
    let by_stage = |creation, link, execution| match stage {
        Some(Stage::Creation) => creation,
        Some(Stage::Link) => link,
        Some(Stage::Execution) => execution,
        None => 101,
    };
    let cause = verdict.causes.first().map_or("", |cause| cause.id.as_str());
    let reason = verdict.roots.first().map(|root| root.reason);
    match (cause, reason) {
        _ if has_no_plog => 115,
        _ if verdict.status != Status::Failed => 102,
        ("job.setting-differs" | "hccl.tls-differs", _) => 120,
        ("job.rank-behind", _) => 122,
        ("job.operation-mismatch", _) => 123,
        ("job.all-wait", None) => by_stage(118, 108, 124),
        ("mindie.kv-pull-failed", _) => 129,
        ("mindie.link-failed", _) => 131,
        ("job.link-failed" | "hccl.error-completion", _) | (_, Some(Reason::CommonEnd)) => 116,
        ("job.rank-never-arrived", Some(_)) => {
            let has_logs = verdict.job.processes.iter().any(|process| process.part == Part::Root);
            if has_logs { 119 } else { 121 }
        }
        (_, Some(Reason::Late)) => by_stage(117, 107, 110),
        (_, Some(Reason::Accused)) => 126,
        (_, Some(Reason::OwnFault | Reason::HostEvent | Reason::WholeHost)) => by_stage(113, 113, 113),
        (_, Some(_)) => by_stage(119, 108, 112),
        (_, None) => by_stage(118, 108, 111),
    }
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

/// The report has no field for confidence, nor for suspects.
fn note(verdict: &Verdict, nodes: &[Node], lang: Lang) -> String {
    let is_unsure = verdict.roots.iter().any(|root| root.confidence < Confidence::High);
    let unsure = Text::new("The root is likely, but not certain.", "该根因节点可能性较大，但尚不确定。");
    let named = |suspect: &Root| names(verdict, nodes, &suspect.who);
    let suspects = verdict.suspects.iter().flat_map(named).collect::<Vec<_>>().join(", ");
    let listed = Text::new(format!("Suspects: {suspects}."), format!("可疑节点：{suspects}。"));
    let notes: Vec<_> =
        [(is_unsure, unsure), (!suspects.is_empty(), listed)].into_iter().filter(|it| it.0).collect();
    let line = |(at, (_, text)): (usize, &(bool, Text))| match notes.len() {
        1 => text.get(lang).into(),
        _ => format!("{}. {}", at + 1, text.get(lang)),
    };
    notes.iter().enumerate().map(line).collect::<Vec<String>>().join("\n")
}
