//! What the script knows of each rank, packed so that the largest jobs make a small page.

use std::collections::{BTreeMap, HashMap};

use rootrank_facts::{Lang, Part, RankSet, Root, Verdict};
use serde::Serialize;

use crate::{
    Style, say,
    sections::reason,
    untrusted::{neutralise, shorten},
    words::{self, name, names, plain},
};

/// Ranks without logs are drawn only in jobs up to this size: a log may claim any.
const MAX_WORLD: u32 = 200_000;
/// Bytes for all the traits, and for all the aliases of hosts.
const TRAITS_BUDGET: usize = 1_000_000;
const ALIASES_BUDGET: usize = 400_000;
const OPERATIONS: usize = 1000;

/// How a rank is drawn. The script and the legend go by this order.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Root,
    Suspect,
    WaitsForRoot,
    Victim,
    Stopped,
    Quiet,
    NoLogs,
}

#[derive(Default, Serialize)]
pub struct Roster {
    /// Each host's name, then its aliases.
    hosts: Vec<Vec<String>>,
    operations: Vec<String>,
    /// One digit for each process.
    marks: String,
    rank: Column,
    host: Column,
    card: Column,
    pid: Column,
    operation: Column,
    traits: Vec<Trait>,
    /// A budget was reached.
    partial: bool,
    #[serde(skip)]
    trait_bytes: usize,
}

/// One number for each process, as the difference from the one before. -1 stands for unknown.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct Column {
    steps: Vec<i64>,
    #[serde(skip)]
    last: i64,
}

/// Something that is true of a set of ranks.
#[derive(Serialize)]
struct Trait {
    /// A node of the wait chain selects the ranks by this.
    key: String,
    ranks: String,
    /// In English and Chinese.
    text: [String; 2],
}

#[derive(Default)]
struct Entry {
    rank: Option<u32>,
    host: Option<usize>,
    card: Option<u32>,
    pid: Option<u32>,
    operation: Option<usize>,
}

pub fn hop_key(index: usize) -> String {
    format!("hop-{index}")
}

pub fn victims_key(index: usize) -> String {
    format!("victims-{index}")
}

impl Column {
    fn push(&mut self, value: Option<i64>) {
        let value = value.unwrap_or(-1);
        self.steps.push(value - std::mem::replace(&mut self.last, value));
    }
}

impl Roster {
    pub fn new(verdict: &Verdict) -> Self {
        let mut roster = Self::default();
        roster.add_hosts(verdict);
        roster.add_processes(verdict);
        roster.add_absent(verdict);
        roster.add_verdict_traits(verdict);
        roster.add_background_traits(verdict);
        roster
    }

    /// One process alone makes no map.
    pub fn is_worth_drawing(&self) -> bool {
        self.marks.len() > 1
    }

    /// Holds no `<`, so it cannot end its script element.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("only strings as keys").replace('<', "\\u003c")
    }

    fn add_hosts(&mut self, verdict: &Verdict) {
        let aliases = verdict.job.hosts.iter().flat_map(|host| &host.aliases);
        self.partial = aliases.map(|alias| alias.len() + 3).sum::<usize>() > ALIASES_BUDGET;
        for host in &verdict.job.hosts {
            let aliases = host.aliases.iter().filter(|_| !self.partial);
            self.hosts.push([&host.name].into_iter().chain(aliases).map(|name| label(name)).collect());
        }
    }

    fn add_processes(&mut self, verdict: &Verdict) {
        let nearest = verdict.chain.last().map(|hop| &hop.ranks);
        let mut operations = HashMap::new();
        for process in &verdict.job.processes {
            let is_nearest = process.rank.zip(nearest).is_some_and(|(rank, set)| set.contains(rank));
            let mark = match process.part {
                Part::Root => Mark::Root,
                Part::Suspect => Mark::Suspect,
                Part::Victim if is_nearest => Mark::WaitsForRoot,
                Part::Victim => Mark::Victim,
                Part::Stopped => Mark::Stopped,
                Part::Quiet => Mark::Quiet,
            };
            if let Some(operation) = process.waits_in.as_ref().filter(|name| !operations.contains_key(name)) {
                if operations.len() < OPERATIONS {
                    operations.insert(operation, self.operations.len());
                    self.operations.push(label(operation));
                } else {
                    self.partial = true;
                }
            }
            let operation = process.waits_in.as_ref().and_then(|name| operations.get(name).copied());
            let (rank, host, card, pid) = (process.rank, process.host, process.device, process.pid);
            self.push(mark, Entry { rank, host, card, pid, operation });
        }
    }

    /// Ranks that left no logs; the root may be one of them.
    fn add_absent(&mut self, verdict: &Verdict) {
        let ranks = |roots: &[Root]| roots.iter().filter_map(|root| root.who.rank).collect::<RankSet>();
        let (roots, suspects) = (ranks(&verdict.roots), ranks(&verdict.suspects));
        let present: RankSet = verdict.job.processes.iter().filter_map(|process| process.rank).collect();
        let world =
            verdict.job.world_size.filter(|size| (1..=MAX_WORLD).contains(size) && !present.is_empty());
        let all = world.map(|size| 0..=size - 1).into_iter().chain(roots.runs()).chain(suspects.runs());
        for rank in RankSet::from_runs(all).iter().filter(|&rank| !present.contains(rank)) {
            let mark = match () {
                _ if roots.contains(rank) => Mark::Root,
                _ if suspects.contains(rank) => Mark::Suspect,
                _ => Mark::NoLogs,
            };
            self.push(mark, Entry { rank: Some(rank), ..Entry::default() });
        }
    }

    fn push(&mut self, mark: Mark, entry: Entry) {
        self.marks.push(char::from(b'0' + mark as u8));
        self.rank.push(entry.rank.map(i64::from));
        self.host.push(entry.host.map(|host| host as i64));
        self.card.push(entry.card.map(i64::from));
        self.pid.push(entry.pid.map(i64::from));
        self.operation.push(entry.operation.map(|operation| operation as i64));
    }

    fn add_verdict_traits(&mut self, verdict: &Verdict) {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for root in verdict.roots.iter().chain(&verdict.suspects) {
            by_reason.entry(root.reason).or_default().extend(root.who.rank);
        }
        for (why, ranks) in by_reason {
            self.add_trait("", &ranks.into_iter().collect(), |lang| reason(why, lang).into());
        }
        for (index, hop) in verdict.chain.iter().enumerate().rev() {
            self.add_trait(&hop_key(index), &hop.ranks, |lang| {
                let whom = words::ranks(&hop.waits_for, 0, Style { lang, ..Style::default() });
                match hop.waits_for.len() {
                    1 => say!(lang, "It waited for {whom}.", "它在等待 {whom}。"),
                    _ => {
                        say!(lang, "It waited for one or more of {whom}.", "它在等待 {whom}中的一个或多个。")
                    }
                }
            });
        }
        for (index, victims) in verdict.victims.iter().enumerate() {
            self.add_trait(&victims_key(index), &victims.ranks, |lang| match &victims.symptom {
                Some(symptom) => words::prose(symptom, lang),
                None => say!(lang, "Stopped by the launcher", "被启动器终止"),
            });
        }
        for side in verdict.divergence.iter().flat_map(|divergence| &divergence.sides) {
            let operation = name(&side.operation);
            self.add_trait("", &side.ranks, |lang| {
                say!(lang, "It issued {operation}.", "它下发了 {operation}。")
            });
        }
    }

    fn add_background_traits(&mut self, verdict: &Verdict) {
        for class in &verdict.stacks {
            self.add_trait("", &class.ranks, |lang| {
                let frames = names(lang, &class.frames, 4);
                say!(lang, "Stack, innermost first: {frames}", "调用栈（由内向外）：{frames}")
            });
        }
        for finding in verdict.findings.iter().filter(|finding| !finding.unrelated) {
            self.add_trait("", &finding.ranks, |lang| words::prose(&finding.title, lang));
        }
        for setting in verdict.job.settings.iter().filter(|setting| setting.values.len() > 1) {
            for value in &setting.values {
                self.add_trait("", &value.ranks, |_| {
                    format!("{}={}", name(&setting.name), name(&value.value))
                });
            }
        }
    }

    fn add_trait(&mut self, key: &str, ranks: &RankSet, text: impl Fn(Lang) -> String) {
        if ranks.is_empty() {
            return;
        }
        let (ranks, text) = (ranks.to_string(), [Lang::En, Lang::Zh].map(|lang| plain(&text(lang))));
        // With the keys and the quotes of its JSON.
        let bytes = ranks.len() + text[0].len() + text[1].len() + 50;
        if self.trait_bytes + bytes > TRAITS_BUDGET {
            self.partial = true;
        } else {
            self.trait_bytes += bytes;
            self.traits.push(Trait { key: key.into(), ranks, text });
        }
    }
}

fn label(text: &str) -> String {
    neutralise(&shorten(text, 100)).into_owned()
}
