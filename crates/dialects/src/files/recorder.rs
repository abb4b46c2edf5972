//! PyTorch's Flight Recorder dumps, as pickle or JSON: one file a rank, with its latest operations.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;
use rootrank_facts::{Arrange, Fact, Group, MAX_RANK, Peer, Says, Stream, Wait};

use crate::{
    base_name,
    files::pickle::{Tree, Value},
    text::numbered::record,
};

const MAX_GROUPS: usize = 4096;
/// Of all member lists together; a pickle can repeat one list at no cost to its size.
const MAX_LIST_BYTES: usize = 64 << 20;
/// Every member reports a group up to this size. Of a larger one only about `REPORTERS` do,
/// or the facts would grow with the square of the job.
const SMALL_GROUP: usize = 128;
const REPORTERS: usize = 16;
const DEFAULT_GROUP: &str = "0";

pub fn is_dump(head: &[u8]) -> bool {
    let has = |word: &str| memmem::find(head, word.as_bytes()).is_some();
    match head.trim_ascii_start() {
        [0x80, 2..=5, b'}', ..] | [0x80, 4..=5, 0x95, _, _, _, _, _, _, _, _, b'}', ..] => {
            has("version") && has("pg_config") || has("entries") && has("profiling_name")
        }
        // A profiler's trace lists the groups too.
        [b'{', ..] if has("\"distributedInfo\"") || has("\"traceEvents\"") => false,
        [b'{', ..] => {
            has("\"pg_config\"") && (has("\"pg_status\"") || has("version\""))
                || has("\"entries\"") && has("\"profiling_name\"") && has("\"process_group\"")
        }
        _ => false,
    }
}

/// A cut dump is an error: with entries missing, a waiting rank would look like the one that never came.
pub fn read(name: &str, bytes: &[u8]) -> Result<Stream, String> {
    let json;
    let tree = if bytes.first() == Some(&0x80) {
        Tree::from_pickle(bytes)?
    } else {
        json =
            serde_json::from_slice(bytes).map_err(|error| format!("the JSON is cut or damaged: {error}"))?;
        Tree::from_json(&json)
    };
    let dump = Dump::new(tree.root(), rank_in(name))?;
    let mut stream = Stream { speaks: true, facts: dump.memberships(), ..Stream::default() };
    stream.who.rank = dump.rank;
    stream.facts.extend(dump.progress());
    Ok(stream)
}

/// The writer appends its rank to a prefix; users add extensions.
fn rank_in(path: &str) -> Option<u32> {
    let name = base_name(path);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '.');
    let digits = match name.rsplit_once("rank").map(|(_, rest)| rest.trim_start_matches(['_', '-'])) {
        Some(rest) if rest.starts_with(|c: char| c.is_ascii_digit()) => {
            rest.split(|c: char| !c.is_ascii_digit()).next()
        }
        _ => stem.rsplit(|c: char| !c.is_ascii_digit()).next(),
    };
    digits?.parse().ok().filter(|&rank| rank <= MAX_RANK)
}

struct Entry<'a> {
    value: Value<'a>,
    group: &'a str,
    /// Such as `all_reduce` or `send 0->1`.
    title: &'a str,
    /// Counts the group's collectives; a send or receive repeats the latest.
    sequence: Option<u64>,
    pairwise: bool,
    /// Before PyTorch 2.15, Gloo's states mean nothing: only how far each rank counted can be compared.
    gloo: bool,
    finished: bool,
}

impl<'a> Entry<'a> {
    fn new(value: Value<'a>, has_states: bool) -> Option<Self> {
        let name = value.get("profiling_name").name()?;
        let (backend, title) = name.split_once(':').unwrap_or(("", name));
        let gloo = backend == "gloo" && !has_states;
        Some(Self {
            value,
            group: value.get("process_group").items().next()?.name()?,
            title,
            sequence: value.get("collective_seq_id").count().or(value.get("seq_id").count()),
            pairwise: value.get("is_p2p").is_true() || title.starts_with("send") || title.starts_with("recv"),
            gloo,
            finished: gloo
                || value.get("state").name() == Some("completed")
                || value.get("retired").is_true(),
        })
    }

    /// The inputs, for the operations to which every member must give the same.
    fn shape(&self) -> Option<String> {
        let uneven = ["all_to_all", "alltoall", "gather", "scatter", "barrier", "coalesced"];
        // These two take lists of tensors that may differ in size.
        let listed = matches!(self.title, "all_gather" | "reduce_scatter");
        if self.pairwise || listed || uneven.iter().any(|name| self.title.starts_with(name)) {
            return None;
        }
        let mut tensors = self.value.get("input_sizes").items().take(1024).peekable();
        tensors.peek()?;
        let elements = tensors.try_fold(0u64, |sum, sizes| {
            sum.checked_add(
                sizes.items().take(64).try_fold(1u64, |all, size| all.checked_mul(size.count()?))?,
            )
        })?;
        Some(match self.value.get("input_dtypes").items().next().and_then(Value::name) {
            Some(kind) => format!("{elements} x {kind}"),
            None => elements.to_string(),
        })
    }
}

struct Dump<'a> {
    rank: Option<u32>,
    members: BTreeMap<&'a str, Vec<u32>>,
    /// Oldest first.
    entries: Vec<Entry<'a>>,
    /// `pg_status`, by the groups' names.
    status: BTreeMap<&'a str, Value<'a>>,
}

impl<'a> Dump<'a> {
    fn new(root: Value<'a>, rank: Option<u32>) -> Result<Self, String> {
        let has_states =
            root.get("entries").items().any(|entry| entry.get("state").name() == Some("completed"));
        let mut entries: Vec<_> =
            root.get("entries").items().filter_map(|entry| Entry::new(entry, has_states)).collect();
        entries.arrange_by_cached_key(|entry| entry.value.get("record_id").count());
        let mut members = members(root.get("pg_config"))?;
        // Gloo files every group under the empty name, so the list is of use only if there is one group.
        if let Some(ranks) = members.remove("")
            && entries.iter().all(|entry| entry.group == DEFAULT_GROUP)
            && ranks.iter().copied().eq(0..ranks.len() as u32)
        {
            members.entry(DEFAULT_GROUP).or_insert(ranks);
        }
        if members.is_empty() && entries.is_empty() {
            return Err("the Flight Recorder dump names no group and no operation".into());
        }
        let status = status_by_name(root.get("pg_status"), &members, &entries);
        let mut dump = Self { rank, members, entries, status };
        dump.finish_batches();
        Ok(dump)
    }

    /// The parts of a batch stay `scheduled` for ever. Only the `coalesced` entry after them completes,
    /// and a dump of unfinished entries leaves that out.
    fn finish_batches(&mut self) {
        let is_idle = |status: &Value| {
            let enqueued = status.get("last_enqueued_collective").count();
            enqueued.is_some() && enqueued == status.get("last_completed_collective").count()
        };
        let mut settled: BTreeSet<_> =
            self.status.iter().filter(|(_, status)| is_idle(status)).map(|(name, _)| *name).collect();
        for entry in self.entries.iter_mut().rev() {
            if entry.finished && entry.title == "coalesced" {
                settled.insert(entry.group);
            }
            entry.finished |= settled.contains(entry.group);
        }
    }

    fn position(&self, group: &str) -> Option<usize> {
        self.members.get(group)?.iter().position(|&rank| Some(rank) == self.rank)
    }

    fn memberships(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        for (&name, ranks) in self.members.iter().filter(|(_, ranks)| !ranks.is_empty()) {
            let text = format!("{} has {} ranks", label(name), ranks.len());
            if name == DEFAULT_GROUP {
                facts.push(record(&text, Says::WorldSize(ranks.len() as u32)));
            } else if ranks.len() <= SMALL_GROUP
                || self.position(name).is_none_or(|at| at.is_multiple_of(ranks.len() / REPORTERS + 1))
            {
                facts.push(record(&text, Says::Members { group: group(name).into(), ranks: ranks.clone() }));
            }
        }
        facts
    }

    /// Where the rank stands, and how far it has come in its other groups.
    fn progress(&self) -> Vec<Fact> {
        let standing = self.entries.iter().find(|entry| !entry.finished);
        let mut reached = BTreeMap::new();
        for (&name, status) in &self.status {
            reached.extend(status.get("last_enqueued_collective").count().map(|count| (name, count)));
        }
        // Entries know better: the status also takes the numbers of sends and receives.
        for entry in
            self.entries.iter().filter(|entry| !(entry.gloo && self.status.contains_key(entry.group)))
        {
            reached.extend(entry.sequence.map(|sequence| (entry.group, sequence)));
        }
        // What is queued behind the stuck operation has not been reached.
        for entry in self.entries.iter().rev().filter(|entry| !entry.finished && !entry.pairwise) {
            reached.extend(entry.sequence.map(|sequence| (entry.group, sequence.saturating_sub(1))));
        }
        if let Some(entry) = standing.filter(|entry| !entry.pairwise) {
            reached.remove(entry.group);
        }
        let reached = reached.into_iter().take(MAX_GROUPS).map(|(name, sequence)| {
            let text = format!("reached collective {sequence} of {}", label(name));
            record(&text, Says::Reached { group: group(name).into(), sequence })
        });
        reached.chain(standing.map(|entry| self.blocked(entry))).collect()
    }

    fn blocked(&self, entry: &Entry) -> Fact {
        let (operation, route) = entry.title.split_once(' ').unwrap_or((entry.title, ""));
        // Peers with no entry for this group report its status, which a send or receive puts out of step.
        let comparable = entry.value.get("p2p_seq_id").count().unwrap_or(0) == 0
            || self.entries.iter().any(|other| other.value.get("state").name() == Some("completed"));
        let wait = Wait {
            group: group(entry.group),
            member: self.position(entry.group).map(|at| at as u32),
            operation: Some(operation.into()),
            sequence: entry.sequence.filter(|_| !entry.pairwise && comparable),
            shape: entry.shape(),
            pairwise: entry.pairwise,
            peers: self.peer(entry.group, route).into_iter().collect(),
            ..Wait::default()
        };
        let number = wait.sequence.map(|sequence| format!(" {sequence}")).unwrap_or_default();
        let text = format!("oldest unfinished operation: {}{number} of {}", entry.title, label(entry.group));
        record(&text, Says::Blocked(Box::new(wait)))
    }

    /// `0->1` or `0<-1`: the writer's number in the group, then the peer's.
    fn peer(&self, group: &str, route: &str) -> Option<Peer> {
        let (_, far) = route.split_once("->").or(route.split_once("<-"))?;
        let member = far.parse().ok().filter(|&member| member <= MAX_RANK)?;
        let rank = match group {
            DEFAULT_GROUP => Some(member),
            _ => self.members.get(group).and_then(|ranks| ranks.get(member as usize).copied()),
        };
        Some(Peer { rank, member: rank.is_none().then_some(member), ..Peer::default() })
    }
}

fn group(name: &str) -> Group {
    if name == DEFAULT_GROUP { Group::world() } else { Group::named(name) }
}

fn label(name: &str) -> String {
    if name == DEFAULT_GROUP { "the default group".into() } else { format!("group {name}") }
}

fn members(config: Value<'_>) -> Result<BTreeMap<&str, Vec<u32>>, String> {
    let mut groups = BTreeMap::new();
    let mut budget = MAX_LIST_BYTES;
    for (name, properties) in config.pairs().take(MAX_GROUPS) {
        let list = properties.get("ranks").bytes().unwrap_or_default();
        budget = budget.checked_sub(list.len()).ok_or("the lists of ranks are too long")?;
        let list = String::from_utf8_lossy(list);
        let numbers = list.split(['[', ']', ',', ' ']).filter(|number| !number.is_empty());
        let ranks: Option<Vec<u32>> =
            numbers.map(|number| number.parse().ok().filter(|&rank| rank <= MAX_RANK)).collect();
        groups.extend(name.name().zip(ranks.filter(|ranks| ranks.len() <= MAX_RANK as usize)));
    }
    Ok(groups)
}

/// `pg_status` goes by a number that each process counts for itself. Entries tie some to names. Both count
/// up as groups are made, so the rest follow from the order, if that fits the known ones.
fn status_by_name<'a>(
    status: Value<'a>,
    members: &BTreeMap<&'a str, Vec<u32>>,
    entries: &[Entry<'a>],
) -> BTreeMap<&'a str, Value<'a>> {
    let by_id: BTreeMap<u64, Value> =
        status.pairs().take(MAX_GROUPS).filter_map(|(id, value)| Some((id.count()?, value))).collect();
    let mut names = BTreeMap::from([(0, DEFAULT_GROUP)]);
    names.extend(entries.iter().filter_map(|entry| Some((entry.value.get("pg_id").count()?, entry.group))));
    let numbered: BTreeMap<u64, &str> =
        members.keys().filter_map(|&name| Some((name.parse().ok()?, name))).collect();
    let in_order = || by_id.keys().copied().zip(numbered.values().copied());
    if numbered.len() == by_id.len()
        && numbered.len() == members.len()
        && in_order().all(|(id, name)| names.get(&id).is_none_or(|&known| known == name))
    {
        names.extend(in_order());
    }
    by_id.iter().filter_map(|(id, &value)| Some((*names.get(id)?, value))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn entry(group: &str, name: &str, sequence: u64, state: &str) -> Json {
        json!({"process_group": [group, ""], "profiling_name": name, "collective_seq_id": sequence,
            "state": state, "input_sizes": [[4, 8]], "input_dtypes": ["Float"]})
    }

    fn facts(entries: &[Json]) -> Vec<Says> {
        let status = |enqueued: &str| json!({"last_enqueued_collective": enqueued});
        let dump = json!({"version": "2.10", "entries": entries,
            "pg_config": {"0": {"ranks": "[0, 1, 2, 3]"}, "9": {"ranks": "[1, 3]"}, "10": {"ranks": "[0, 1]"}},
            "pg_status": {"0": status("5"), "1": status("20"), "4": status("7")}})
        .to_string();
        assert!(is_dump(dump.as_bytes()));
        let stream = read("run2/trace_1.json", dump.as_bytes()).unwrap();
        assert_eq!(stream.who.rank, Some(1));
        stream.facts.into_iter().map(|fact| fact.says).collect()
    }

    fn wait(facts: &[Says]) -> Option<&Wait> {
        facts.iter().find_map(|says| if let Says::Blocked(wait) = says { Some(&**wait) } else { None })
    }

    #[test]
    fn a_rank_stands_in_its_oldest_unfinished_operation() {
        let facts = facts(&[
            entry("9", "nccl:all_reduce", 18, "completed"),
            entry("0", "nccl:all_reduce", 5, "scheduled"),
            entry("9", "nccl:all_reduce", 19, "scheduled"),
            entry("9", "nccl:all_reduce", 20, "scheduled"),
        ]);
        let wait = wait(&facts).unwrap();
        assert_eq!((wait.group.world, wait.sequence, wait.member), (true, Some(5), Some(1)));
        assert_eq!(wait.shape.as_deref(), Some("32 x Float"));
        for expected in [
            Says::WorldSize(4),
            Says::Members { group: Group::named("9").into(), ranks: vec![1, 3] },
            Says::Reached { group: Group::named("9").into(), sequence: 18 },
            Says::Reached { group: Group::named("10").into(), sequence: 7 },
        ] {
            assert!(facts.contains(&expected), "{expected:?}");
        }
    }

    #[test]
    fn a_receive_names_its_peer_by_job_rank() {
        let facts = facts(&[entry("9", "nccl:recv 0<-1", 3, "started")]);
        let wait = wait(&facts).unwrap();
        assert_eq!((wait.pairwise, wait.sequence, wait.peers[0].rank), (true, None, Some(3)));
        assert_eq!(wait.shape, None);
    }

    #[test]
    fn finished_batches_and_gloo_block_nobody() {
        let batch =
            [entry("9", "nccl:send 0->1", 3, "scheduled"), entry("9", "nccl:coalesced", 3, "completed")];
        assert_eq!(wait(&facts(&batch)), None);
        let gloo = facts(&[entry("0", "gloo:all_reduce", 5, "scheduled")]);
        assert_eq!(wait(&gloo), None);
        assert!(gloo.contains(&Says::Reached { group: Group::world().into(), sequence: 5 }));
    }

    #[test]
    fn only_dumps_are_claimed() {
        let dump =
            b"\x80\x02}(\x8c\x07version\x8c\x032.9\x8c\x09pg_config}\x8c\x00}\x8c\x05ranks\x8c\x06[0, 1]ssu.";
        assert!(is_dump(dump));
        assert_eq!(read("_dump_0", dump).unwrap().facts[0].says, Says::WorldSize(2));
        assert!(read("_dump_0", &dump[..40]).unwrap_err().contains("cut short"));
        assert!(!is_dump(b"\x80\x02}(\x8c\x07versionK\x01\x8c\x0astate_dict}u."));
        assert!(!is_dump(br#"{"version": 1, "entries": []}"#));
    }

    #[test]
    fn the_rank_comes_from_the_name() {
        let names = ["a/_dump_12", "nccl_trace_rank_3.pkl", "rank7_try2", "job5/trace", "trace_4000000000"];
        assert_eq!(names.map(rank_in), [Some(12), Some(3), Some(7), None, None]);
    }
}
