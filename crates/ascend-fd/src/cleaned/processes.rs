//! The processes of a node as ascend-fd sees them: one for each pid that has CANN's logs.

use std::collections::{BTreeMap, HashMap};

use rootrank_dialects::cleaned::STILL_WAITING;
use rootrank_facts::{Arrange, Fact, Identity, Join, Log, Says, Source, Stage, Time, Wait};

use crate::logs::is_of_card;

/// Seconds before its start from which a process's lines count.
const START_SLACK: f64 = 10.0;
/// These lines name no peer, so they are faults to us. To ascend-fd they are time-outs of these types.
const BARE_TIMEOUTS: [(&str, Stage, &[&str]); 2] = [
    ("normal", Stage::Link, &["Wait timeout for sockets recv", "get rasocket timeout", "recv fail"]),
    ("FFTSPlus", Stage::Execution, &["FFTS+ run failed"]),
];

/// The latest life of one pid.
#[derive(Default)]
pub struct Process<'d> {
    pub pid: u32,
    pub who: Identity,
    /// Oldest first.
    pub facts: Vec<&'d Fact>,
    pub first: Option<Time>,
    pub last: Option<Time>,
    pub restarted: Option<Time>,
    pub resumed: Option<Time>,
}

/// The processes that have CANN logs on one node. Of two on one card, only the later.
pub fn of_node<'d>(logs: &[&'d Log]) -> Vec<Process<'d>> {
    let mut by_pid = BTreeMap::<_, Process>::new();
    let logs_of_processes = logs.iter().filter(|log| log.source == Source::Library);
    for (log, stream) in logs_of_processes.flat_map(|log| log.streams.iter().map(move |it| (log, it))) {
        let Some(pid) = stream.who.pid else { continue };
        let process = by_pid.entry(pid).or_insert_with(|| Process { pid, ..Process::default() });
        process.who.absorb(&stream.who);
        // Only the host's log counts for a process's errors.
        let counts =
            |fact: &&Fact| !is_of_card(log) || !is_error(fact) || matches!(fact.says, Says::Joined(_));
        process.facts.extend(stream.facts.iter().filter(counts));
        process.first = process.first.into_iter().chain(stream.first).min();
        process.last = process.last.max(stream.last);
    }
    let mut processes: Vec<_> = by_pid.into_values().map(Process::latest_life).collect();
    let mut latest = HashMap::new();
    for process in processes.iter().filter(|process| process.joins().next().is_some()) {
        let start = latest.entry(process.card()).or_insert(process.first);
        *start = process.first.max(*start);
    }
    processes
        .retain(|it| it.card().is_none() || latest.get(&it.card()).is_none_or(|&start| it.last >= start));
    let cards = logs.iter().filter(|log| log.source == Source::Device).flat_map(|log| &log.streams);
    let ports: HashMap<_, _> = cards.filter_map(|it| it.who.device.zip(it.who.ports.first())).collect();
    for process in processes.iter_mut().filter(|process| process.who.ports.is_empty()) {
        process.who.ports.extend(process.card().and_then(|card| ports.get(&card).copied().cloned()));
    }
    processes
}

/// An accusation is dated by when its news arrived, which may be long before its line was written.
pub fn written(fact: &Fact) -> Option<Time> {
    let is_dated_back = matches!(fact.says, Says::Accuses { .. }) && fact.text.starts_with("[ERROR]");
    is_dated_back.then(|| rootrank_dialects::time_in(fact.text.as_bytes())).flatten().or(fact.time)
}

pub fn is_error(fact: &Fact) -> bool {
    // ascend-fd never reads these lines, and blames whoever errs first.
    const IGNORED: [&[&str]; 3] = [
        &["Ioctl", "failed"],
        &["Failed", "to", "get", "tgid", "by", "pid"],
        &["DRV", "cannot", "find", "docker", "in"],
    ];
    fact.text.starts_with("[ERROR]")
        && !is_on_card(fact)
        && !IGNORED.iter().any(|words| words.iter().all(|word| fact.text.contains(word)))
}

/// The card's own log writes of its waits in other words than the host's.
pub fn is_on_card(fact: &Fact) -> bool {
    (fact.text.contains("TaskException]") && !fact.text.contains("taskType["))
        || fact.text.starts_with("\"aicpu_notify_wait_remote\"")
}

impl<'d> Process<'d> {
    fn latest_life(mut self) -> Self {
        self.facts.arrange_by_cached_key(|fact| written(fact));
        let times =
            |says: Says| self.facts.iter().filter(move |fact| fact.says == says).filter_map(|fact| fact.time);
        let starts: Vec<_> = times(Says::Started).collect();
        self.resumed = times(Says::Resumed).max();
        // Only a cleaned file's start has a text, and it gives none but a restart.
        let stated = self.facts.iter().find(|fact| fact.says == Says::Started && !fact.text.is_empty());
        let again = starts.last().filter(|_| starts.len() > 1).map(|start| start.plus(-START_SLACK));
        self.restarted = stated.and_then(|fact| fact.time).or(again);
        let is_before =
            |fact: &Fact, mark: Option<Time>| written(fact).zip(mark).is_some_and(|(time, mark)| time < mark);
        self.facts
            .retain(|it| !(is_before(it, self.restarted) || (is_error(it) && is_before(it, self.resumed))));
        self
    }

    pub fn card(&self) -> Option<u32> {
        self.who.device.or(self.who.logical_device)
    }

    pub fn joins(&self) -> impl Iterator<Item = &'d Join> {
        self.facts
            .iter()
            .filter_map(|fact| if let Says::Joined(join) = &fact.says { Some(&**join) } else { None })
    }

    pub fn waits(&self) -> impl Iterator<Item = (&'d Fact, &'d Wait)> {
        self.facts
            .iter()
            .filter_map(|&it| if let Says::Blocked(wait) = &it.says { Some((it, &**wait)) } else { None })
    }

    pub fn first_stage(&self) -> Option<Stage> {
        let of_host = self.waits().find(|(fact, _)| !is_on_card(fact)).map(|(_, wait)| wait.stage);
        of_host.or_else(|| self.bare_timeouts().map(|(_, stage, _)| stage).next())
    }

    /// The first of each type.
    pub fn bare_timeouts(&self) -> impl Iterator<Item = (&'static str, Stage, &'d Fact)> {
        BARE_TIMEOUTS.into_iter().filter_map(|(kind, stage, phrases)| {
            let holds = |fact: &&Fact| is_error(fact) && phrases.iter().any(|it| fact.text.contains(it));
            Some((kind, stage, self.facts.iter().copied().find(holds)?))
        })
    }

    /// When it last said that it still waits for its card.
    pub fn last_waiting(&self) -> Option<Time> {
        let time = |fact: &&Fact| match &fact.says {
            Says::Fault(fault) if fault.rule == STILL_WAITING => fault.until.or(fact.time),
            _ => None,
        };
        self.facts.iter().filter_map(time).max()
    }

    pub fn first_error(&self) -> Option<&'d Fact> {
        self.facts.iter().copied().find(|fact| is_error(fact))
    }

    /// The far ends of its failed transfers.
    pub fn lost_ports(&self) -> Vec<&'d str> {
        let port = |fact: &&'d Fact| match &fact.says {
            Says::Lost { peer, link: true } => peer.port.as_deref(),
            _ => None,
        };
        self.facts.iter().filter_map(port).collect()
    }

    pub fn setting(&self, name: &str) -> Option<&'d str> {
        self.facts.iter().rev().find_map(|fact| match &fact.says {
            Says::Setting(setting) if setting.name == name => Some(setting.value.as_str()),
            _ => None,
        })
    }

    pub fn tls(&self) -> Option<&'static str> {
        self.setting("TLS").map(|state| if state == "on" { "1" } else { "0" })
    }

    /// Its error lines, or its others, each once and with its line feed.
    pub fn quoted(&self, errors: bool) -> Vec<String> {
        let is_wanted = |fact: &Fact| if errors { is_error(fact) } else { !fact.text.starts_with("[ERROR]") };
        let facts = self.facts.iter().filter(|fact| fact.text.starts_with('[') && is_wanted(fact));
        let mut seen = std::collections::HashSet::new();
        facts.filter(|fact| seen.insert(&fact.text)).map(|fact| format!("{}\n", fact.text)).collect()
    }

    pub fn file_name(&self) -> String {
        format!("plog-parser-{}-{}.log", self.pid, u8::from(self.first_error().is_some()))
    }

    pub fn lines(&self) -> String {
        [self.quoted(false), self.quoted(true)].concat().concat()
    }
}
