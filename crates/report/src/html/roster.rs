//! What the script knows of each rank, packed so that the largest jobs make a small page.

use std::collections::{BTreeMap, HashMap};

use rootrank_facts::{Arrange, Excerpt, Lang, Party, Process, RankSet, Role, Verdict};
use serde::Serialize;

use super::cast::{Cast, Mark, covers};
use crate::{
    page::place,
    say,
    sections::reason,
    untrusted::{neutralise, shorten},
    words::{self, name, names, plain},
};

/// Ranks without logs are drawn only in jobs up to this size: a log may claim any.
const MAX_WORLD: u32 = 200_000;
/// Bytes for all the traits, the aliases of hosts, the last lines, and each list of names.
const TRAITS_BUDGET: usize = 400_000;
const ALIASES_BUDGET: usize = 400_000;
const LINES_BUDGET: usize = 500_000;
const NAMES_BUDGET: usize = 150_000;

#[derive(Default, Serialize)]
pub struct Roster {
    /// Each host's name, then its aliases.
    hosts: Vec<Vec<String>>,
    operations: Names,
    groups: Names,
    /// One digit for each process.
    marks: String,
    rank: Column,
    host: Column,
    card: Column,
    pid: Column,
    operation: Column,
    /// The rank that it waits for, and the group in which it does.
    next: Column,
    group: Column,
    /// In whole seconds.
    time: Column,
    /// By process: where its last line is, and its text.
    lines: BTreeMap<usize, [String; 2]>,
    traits: Vec<Trait>,
    /// A budget was reached.
    partial: bool,
    #[serde(skip)]
    trait_bytes: usize,
}

/// Names that many processes share, each kept once.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct Names {
    all: Vec<String>,
    #[serde(skip)]
    index: HashMap<String, usize>,
    #[serde(skip)]
    bytes: usize,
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
    next: Option<u32>,
    group: Option<usize>,
    time: Option<i64>,
}

pub fn group_key(index: usize) -> String {
    format!("group-{index}")
}

impl Names {
    /// `None` once the budget is spent.
    fn position(&mut self, name: &str) -> Option<usize> {
        if !self.index.contains_key(name) && self.bytes < NAMES_BUDGET {
            self.index.insert(name.into(), self.all.len());
            self.all.push(label(name));
            self.bytes += self.all[self.all.len() - 1].len() + 3;
        }
        self.index.get(name).copied()
    }
}

impl Column {
    fn push(&mut self, value: Option<i64>) {
        let value = value.unwrap_or(-1);
        self.steps.push(value - std::mem::replace(&mut self.last, value));
    }
}

impl Roster {
    pub fn new(verdict: &Verdict, cast: &Cast, excerpts: &[Excerpt]) -> Self {
        let mut roster = Self::default();
        roster.add_hosts(verdict);
        verdict.job.processes.iter().for_each(|process| roster.add_process(process, verdict, cast));
        roster.add_lines(verdict, excerpts);
        roster.add_absent(verdict, cast);
        roster.add_verdict_traits(verdict, cast);
        roster.add_background_traits(verdict);
        roster
    }

    pub fn cells(&self) -> usize {
        self.marks.len()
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

    fn add_process(&mut self, process: &Process, verdict: &Verdict, cast: &Cast) {
        let group = process.waits_in_group.and_then(|index| verdict.job.groups.get(index));
        let operation = process.waits_in.as_ref().map(|name| self.operations.position(name));
        let group = group.map(|group| self.groups.position(&group.name));
        self.partial |= operation == Some(None) || group == Some(None);
        let entry = Entry {
            rank: process.rank,
            host: process.host,
            card: process.device,
            pid: process.pid,
            operation: operation.flatten(),
            next: process.waits_for,
            group: group.flatten(),
            time: process.last_time.map(|time| time.seconds().floor() as i64),
        };
        self.push(cast.mark(process), entry);
    }

    /// The culprits' lines come first, in case there is no room for all.
    fn add_lines(&mut self, verdict: &Verdict, excerpts: &[Excerpt]) {
        let processes = verdict.job.processes.iter().enumerate();
        let mut lines: Vec<_> =
            processes.filter_map(|(index, it)| Some((index, it.last_line.as_ref()?))).collect();
        lines.arrange_by_key(|line| self.marks.as_bytes()[line.0]);
        let mut bytes = 0;
        for (index, quote) in lines {
            let reread = || excerpts.iter().find(|excerpt| excerpt.surrounds(quote))?.quoted_text();
            let Some(text) = Some(quote.text.trim()).filter(|text| !text.is_empty()).or_else(reread) else {
                continue;
            };
            let line = [&place(quote), text].map(|text| neutralise(&shorten(text, 400)).into_owned());
            // With the key and the quotes of its JSON.
            bytes += line[0].len() + line[1].len() + 16;
            if bytes > LINES_BUDGET {
                self.partial = true;
                break;
            }
            self.lines.insert(index, line);
        }
    }

    /// Ranks that left no logs, and culprits that are no process of these logs.
    fn add_absent(&mut self, verdict: &Verdict, cast: &Cast) {
        let processes = &verdict.job.processes;
        let present: RankSet = processes.iter().filter_map(|process| process.rank).collect();
        let world =
            verdict.job.world_size.filter(|size| (1..=MAX_WORLD).contains(size) && !present.is_empty());
        let named = cast.roots.ranks.runs().chain(cast.suspects.ranks.runs());
        let all = RankSet::from_runs(world.map(|size| 0..=size - 1).into_iter().chain(named));
        let parties = verdict.roots.iter().chain(&verdict.suspects).map(|root| &root.who);
        let by_rank: HashMap<_, _> = parties.filter_map(|who| Some((who.rank?, who))).collect();
        let mut hosts: HashMap<_, _> =
            verdict.job.hosts.iter().enumerate().map(|(index, host)| (&host.name, index)).collect();
        for rank in all.iter().filter(|&rank| !present.contains(rank)) {
            let known = by_rank.get(&rank).map(|who| self.entry(who, &mut hosts)).unwrap_or_default();
            self.push(cast.mark_of_absent(rank), Entry { rank: Some(rank), ..known });
        }
        for (mark, named) in [(Mark::Root, &cast.roots), (Mark::Suspect, &cast.suspects)] {
            for &who in &named.unranked {
                // The engine knows a member of a group among the processes, though nothing here names it.
                let is_marked = who.member_of.is_some() && processes.iter().any(|it| cast.mark(it) == mark);
                if !is_marked && !processes.iter().any(|process| covers(who, process, verdict)) {
                    let entry = self.entry(who, &mut hosts);
                    self.push(mark, entry);
                }
            }
        }
    }

    fn entry<'v>(&mut self, who: &'v Party, hosts: &mut HashMap<&'v String, usize>) -> Entry {
        let host = who.host.as_ref().map(|name| {
            *hosts.entry(name).or_insert_with(|| {
                self.hosts.push(vec![label(name)]);
                self.hosts.len() - 1
            })
        });
        Entry { host, card: who.device, pid: who.pid, ..Entry::default() }
    }

    fn push(&mut self, mark: Mark, entry: Entry) {
        self.marks.push(char::from(b'0' + mark as u8));
        self.rank.push(entry.rank.map(i64::from));
        self.host.push(entry.host.map(|host| host as i64));
        self.card.push(entry.card.map(i64::from));
        self.pid.push(entry.pid.map(i64::from));
        self.operation.push(entry.operation.map(|operation| operation as i64));
        self.next.push(entry.next.map(i64::from));
        self.group.push(entry.group.map(|group| group as i64));
        self.time.push(entry.time);
    }

    fn add_verdict_traits(&mut self, verdict: &Verdict, cast: &Cast) {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for root in verdict.roots.iter().chain(&verdict.suspects) {
            by_reason.entry(root.reason).or_default().extend(root.who.rank);
        }
        for (why, ranks) in by_reason {
            self.add_trait("", &ranks.into_iter().collect(), |lang| reason(why, lang).into());
        }
        for (index, group) in cast.groups.iter().enumerate() {
            self.add_trait(&group_key(index), &group.ranks, |_| String::new());
        }
        for victims in &verdict.victims {
            self.add_trait("", &victims.ranks, |lang| match &victims.symptom {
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
        for finding in
            verdict.findings.iter().filter(|finding| !finding.unrelated && finding.role != Role::Harmless)
        {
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
