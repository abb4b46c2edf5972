//! Who waits for whom, as a graph that grows from the root, with victims folded into groups.

use rootrank_facts::{Hop, Lang, RankSet, Victims};

use super::{
    blocks,
    markup::{join, prose, rest},
    roster::{hop_key, victims_key},
};
use crate::{
    Style,
    page::NAME_MARK,
    say,
    sections::{Writer, culprits},
    words::{self, names, pick},
};

const BRANCHES: usize = 8;
const HOPS: usize = 16;

pub fn graph(writer: &Writer) -> String {
    let (verdict, lang) = (writer.verdict, writer.lang);
    let in_chain = RankSet::from_runs(verdict.chain.iter().flat_map(|hop| hop.ranks.runs()));
    let is_in_chain = |victims: &Victims| {
        !victims.ranks.is_empty() && victims.ranks.iter().all(|rank| in_chain.contains(rank))
    };
    let others: Vec<_> =
        verdict.victims.iter().enumerate().filter(|(_, group)| !is_in_chain(group)).collect();
    let hops = verdict.chain.iter().enumerate().rev().take(HOPS);
    let mut branches = vec![join(hops, |(index, hop)| waiting(index, hop, lang))];
    branches.extend(others.iter().take(BRANCHES).map(|&(index, victims)| affected(index, victims, lang)));
    branches.retain(|branch| !branch.is_empty());
    if branches.is_empty() {
        return String::new();
    }
    let root = match verdict.roots.is_empty() {
        true => {
            format!("<div class=\"node unnamed\">{}</div>", say!(lang, "No single rank", "未指向特定 rank"))
        }
        false => format!(
            "<button class=\"node root\" data-set=\"roots\"><small>{}</small>{}</button>",
            pick(lang, "root", "源头"),
            heading(&culprits(&verdict.roots, writer.style))
        ),
    };
    let reports = if verdict.chain.is_empty() { Vec::new() } else { writer.victims() };
    format!(
        "<div class=\"wide\"><div class=\"graph\">{root}<div class=\"branches\">{}</div></div></div>{}{}",
        join(branches, |branch| format!("<div class=\"branch\">{branch}</div>")),
        rest(
            others.len() + verdict.chain.len(),
            others.len().min(BRANCHES) + verdict.chain.len().min(HOPS),
            lang
        ),
        blocks::titled(pick(lang, "What the victims reported", "受牵连者的报错"), &reports),
    )
}

fn waiting(index: usize, hop: &Hop, lang: Lang) -> String {
    let whom = match hop.waits_for.len() {
        ..=2 => ranks(&hop.waits_for, 0, lang),
        count => say!(lang, "{count} ranks", "{count} 个 rank"),
    };
    let groups = match (hop.group_count.max(hop.groups.len()), names(lang, &hop.groups, 1)) {
        (1, group) if !group.is_empty() => say!(lang, "group {group}", "通信域 {group}"),
        (0 | 1, _) => String::new(),
        (count, _) => say!(lang, "{count} groups", "{count} 个通信域"),
    };
    format!(
        "<span class=\"edge\">{}</span><button class=\"node\" data-set=\"{}\">{}<span>{}</span>\
         <small>{}</small></button>",
        pick(lang, "waits for", "等待"),
        hop_key(index),
        heading(&ranks(&hop.ranks, hop.count, lang)),
        prose(&names(lang, &hop.operations, 3)),
        prose(format!("{} · {groups}", say!(lang, "for {whom}", "等待 {whom}")).trim_end_matches(" · ")),
    )
}

/// The logs do not show whom these waited for.
fn affected(index: usize, victims: &Victims, lang: Lang) -> String {
    let symptom = match &victims.symptom {
        Some(symptom) => prose(&words::prose(symptom, lang)),
        None if victims.operation.is_some() => String::new(),
        None => say!(lang, "Stopped by the launcher", "被启动器终止"),
    };
    format!(
        "<span class=\"edge loose\">{}</span><button class=\"node\" data-set=\"{}\">{}<span>{}</span>\
         <small>{symptom}</small></button>",
        pick(lang, "affected", "受牵连"),
        victims_key(index),
        heading(&ranks(&victims.ranks, victims.count, lang)),
        prose(&names(lang, victims.operation.as_slice(), 1)),
    )
}

fn ranks(set: &RankSet, count: usize, lang: Lang) -> String {
    words::ranks(set, count, Style { lang, ..Style::default() })
}

/// A name whose brackets become a second line: `13 ranks`, and under it which.
fn heading(name: &str) -> String {
    let mut marks = 0;
    let opens = |c| {
        marks += usize::from(c == NAME_MARK);
        marks % 2 == 0 && matches!(c, '(' | '（')
    };
    match name.strip_suffix([')', '）']).and_then(|name| name.split_once(opens)) {
        Some((first, details)) => {
            // A line may break after a comma, and not between `pid` and its number.
            let details = details.replace(' ', "\u{a0}").replace(",\u{a0}", ", ");
            format!("<b>{}</b><small>{}</small>", prose(first), prose(&details))
        }
        None => format!("<b>{}</b>", prose(name)),
    }
}
