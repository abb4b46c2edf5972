//! `rc-parser.json`: who each process is, and whom it waited for.

use rootrank_facts::{
    Accusation, Arrange, Fact, Fault, Group, Identity, Join, Peer, Says, Setting, Source, Stage, Stream,
    Time, Wait,
};
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::{STILL_WAITING, entries, index, items, place, replay, stated, time, word};
use crate::{
    cann,
    line::operation,
    scan::Scanner,
    text::{self, clock},
};

/// Seconds within which an event and a quoted line tell of the same wait.
const SAME_WAIT: f64 = 60.0;

pub fn read(path: &str, file: &Value, scanner: &Scanner) -> Vec<Stream> {
    // The first member's address often stands in `server_id` on every node, so it counts only on its own.
    let groups = || entries(file).flat_map(|(_, process)| entries(&process["base"]["rank_map"]));
    let mut foreign: FxHashSet<_> = groups().filter_map(|(name, _)| leader(name)).collect();
    for (name, _) in groups().filter(|(_, place)| index(&place["rank_id"]) == Some(0)) {
        foreign.remove(leader(name).unwrap_or_default());
    }
    let read_process = |(pid, process): (&String, &Value)| {
        let who = Identity { pid: Some(pid.parse().ok()?), ..Identity::default() };
        let mut stream = Stream { who: who.clone(), speaks: true, ..Stream::default() };
        for part in replay(scanner, place(path, Source::Library, who), &quoted_lines(process)) {
            if part.who.pid == stream.who.pid {
                stream.who.absorb(&part.who);
                stream.facts.extend(part.facts);
            }
        }
        add_identity(&mut stream, &process["base"], &foreign);
        add_settings(&mut stream, process);
        items(&process["error"]["timeout_error_events_list"]).for_each(|event| add_wait(&mut stream, event));
        add_errors(&mut stream, process);
        add_marks(&mut stream, process);
        stream.facts.arrange_by_key(|fact| fact.time);
        let bounds = ["start_train_time", "end_train_time"].map(|key| time(&process[key]));
        let times = || stream.facts.iter().map(|fact| fact.time).chain(bounds).flatten();
        (stream.first, stream.last) = (times().min(), times().max());
        Some(stream)
    };
    entries(file).filter_map(read_process).collect()
}

fn leader(group: &str) -> Option<&str> {
    Some(group.split_once('%')?.0)
}

/// Each once, in the order of their times.
fn quoted_lines(process: &Value) -> String {
    let shown = ["normal", "error"].into_iter().flat_map(|kind| items(&process["show_logs"][kind]));
    let events = items(&process["error"]["timeout_error_events_list"]).map(|event| &event["key_info"]);
    let mut seen = FxHashSet::default();
    let mut lines: Vec<_> =
        shown.chain(events).filter_map(word).flat_map(str::lines).filter(|line| seen.insert(*line)).collect();
    lines.arrange_by_cached_key(|line| clock::find(line.as_bytes()));
    lines.join("\n") + "\n"
}

fn group(identifier: &str) -> Group {
    operation::group(if identifier == "identifier-NA" { "hccl_world_group" } else { identifier })
}

fn add_identity(stream: &mut Stream, base: &Value, foreign: &FxHashSet<&str>) {
    let eids = entries(&base["rank_map"]).flat_map(|(_, place)| items(&place["eid_plane_list"]));
    let ports = [&base["device_ip"], &base["vNic_ip"]].into_iter().chain(eids.map(|port| &port["eid"]));
    stream.who.absorb(&Identity {
        address: word(&base["server_id"]).filter(|address| !foreign.contains(address)).map(Into::into),
        device: index(&base["phy_device_id"]),
        logical_device: index(&base["logic_device_id"]),
        ports: ports.filter_map(word).map(Into::into).collect(),
        ..Identity::default()
    });
    for (name, place) in entries(&base["rank_map"]) {
        let Some((member, size)) = index(&place["rank_id"]).zip(index(&place["rank_num"])) else { continue };
        let group = group(name);
        let is_known = |fact: &Fact| {
            matches!(&fact.says, Says::Joined(join) if (join.member, join.size) == (member, size)
                && (group.world || join.group.id.as_ref() == Some(name) || join.group.name.as_ref() == Some(name)))
        };
        if member < size && !stream.facts.iter().any(is_known) {
            let join = Join { group, leader: leader(name).map(Into::into), member, size, completed: None };
            stream.facts.push(stated(&base["rank_map"], name, None, Says::Joined(join.into())));
        }
    }
}

pub fn tls(object: &Value, key: &str) -> Option<Fact> {
    let value = if index(&object[key])? == 0 { "off" } else { "on" };
    let setting = Setting { name: "TLS".into(), value: value.into(), must_agree: true, ..Setting::default() };
    Some(stated(object, key, None, Says::Setting(setting.into())))
}

fn add_settings(stream: &mut Stream, process: &Value) {
    let limits = &process["base"]["timeout_param"];
    let setting = |(key, value): (&String, &Value)| {
        let stage = match key.as_str() {
            "CONNECT_TIMEOUT" => Some(Stage::Link),
            "EXEC_TIMEOUT" => Some(Stage::Execution),
            _ => None,
        };
        let (name, value) = (format!("HCCL_{key}"), value.as_u64()?.to_string());
        let setting = Setting { name, value, limits: stage, ..Setting::default() };
        Some(stated(limits, key, None, Says::Setting(setting.into())))
    };
    let name = |fact: &Fact| if let Says::Setting(it) = &fact.says { Some(it.name.clone()) } else { None };
    let known: Vec<_> = stream.facts.iter().filter_map(name).collect();
    let stated = entries(limits).filter_map(setting).chain(tls(process, "tls_status"));
    stream.facts.extend(stated.filter(|fact| name(fact).is_some_and(|name| !known.contains(&name))));
}

fn remote(remote: &Value) -> Peer {
    Peer {
        host: word(&remote["server_ip"]).map(Into::into),
        device: index(&remote["phy_device_id"]),
        port: word(&remote["device_ip"]).or(word(&remote["eid"])).map(Into::into),
        ..Peer::default()
    }
}

/// The wait of this stage that is nearest in time; a new one, told by `object[key]`, if there is none.
fn wait<'s>(
    stream: &'s mut Stream,
    stage: Stage,
    time: Option<Time>,
    (object, key): (&Value, &str),
) -> Option<&'s mut Wait> {
    let distance = |fact: &Fact| time.zip(fact.time).map_or(0.0, |(a, b)| a.since(b).abs());
    let waits = stream.facts.iter().enumerate().filter(|(_, fact)| {
        matches!(&fact.says, Says::Blocked(wait) if wait.stage == stage) && distance(fact) < SAME_WAIT
    });
    let nearest = waits.min_by(|a, b| distance(a.1).total_cmp(&distance(b.1))).map(|(at, _)| at);
    let at = nearest.unwrap_or_else(|| {
        let mut fact = stated(object, key, time, Says::Blocked(Wait { stage, ..Wait::default() }.into()));
        if let Some(line) = word(&object["key_info"]).and_then(|lines| lines.lines().next()) {
            fact.text = text::quote(line, 0);
        }
        stream.facts.push(fact);
        stream.facts.len() - 1
    });
    if let Says::Blocked(wait) = &mut stream.facts[at].says { Some(wait) } else { None }
}

fn add_peer(wait: &mut Wait, peer: Peer) {
    let is_same = |known: &Peer| {
        (peer.member.is_some() && known.member == peer.member)
            || (peer.port.is_some() && known.port == peer.port)
            || (peer.device.is_some() && (&known.host, known.device) == (&peer.host, peer.device))
    };
    if peer != Peer::default() && !wait.peers.iter().any(is_same) {
        wait.peers.push(peer);
    }
}

fn add_wait(stream: &mut Stream, event: &Value) {
    let stage = match word(&event["error_type"]) {
        Some("RootInfo") => Stage::Creation,
        Some("Socket" | "P2P") => Stage::Link,
        Some("Notify" | "FFTSPlus") => Stage::Execution,
        _ => return,
    };
    let time = time(&event["error_time"]);
    let Some(wait) = wait(stream, stage, time, (event, "error_type")) else { return };
    cann::waits::read_tag(wait, word(&event["tag"]).unwrap_or_default());
    if let Some(identifier) = word(&event["identifier"]).filter(|_| wait.group == Group::default()) {
        wait.group = group(identifier);
    }
    wait.sequence = wait.sequence.or(word(&event["index"]).and_then(text::leading));
    wait.on_itself |= event["remote_rank"] == "local";
    add_peer(wait, Peer { member: index(&event["remote_rank"]), ..Peer::default() });
    items(&event["remote_info"]).for_each(|peer| add_peer(wait, remote(peer)));
    let came: Vec<_> = items(&event["connected_ranks"]).filter_map(index).collect();
    if !came.is_empty() && !has(stream, |says| matches!(says, Says::Arrived(_))) {
        stream.facts.push(stated(event, "connected_ranks", time, Says::Arrived(came.into_iter().collect())));
    }
}

fn add_marks(stream: &mut Stream, process: &Value) {
    let waiting = Says::Fault(Fault { rule: STILL_WAITING.into(), ..Fault::default() }.into());
    for (key, says) in [("start_resumable_training_time", Says::Started), ("lagging_time", waiting)] {
        stream.facts.extend(time(&process[key]).map(|time| stated(process, key, Some(time), says)));
    }
}

fn has(stream: &Stream, is_wanted: impl Fn(&Says) -> bool) -> bool {
    stream.facts.iter().any(|fact| is_wanted(&fact.says))
}

fn add_errors(stream: &mut Stream, process: &Value) {
    let error = &process["error"];
    let first = time(&error["first_error_time"]);
    let peer = remote(&error["transport_error_remote"]);
    if peer != Peer::default()
        && let Some(wait) = wait(stream, Stage::Link, None, (error, "transport_error_remote"))
    {
        add_peer(wait, peer);
    }
    let key = "aicpu_notify_wait_remote";
    if let Some((name, member)) = word(&process[key]).and_then(|peer| peer.rsplit_once(':'))
        && let Some(wait) = wait(stream, Stage::Execution, None, (process, key))
    {
        wait.group = group(name);
        add_peer(wait, Peer { member: text::index(member), ..Peer::default() });
    }
    for port in items(&error["cqe_links"]).filter_map(word) {
        if !has(stream, |says| matches!(says, Says::Lost { peer, .. } if peer.port.as_deref() == Some(port)))
        {
            let peer = Peer { port: Some(port.into()), ..Peer::default() };
            stream.facts.push(stated(
                error,
                "cqe_links",
                first,
                Says::Lost { peer: peer.into(), link: true },
            ));
        }
    }
    for (card, state) in entries(&error["cluster_exception"]) {
        let accusation: Option<Accusation> = word(state).and_then(cann::heartbeat::accusation);
        let says = accusation.map(|of| Says::Accuses { peer: cann::waits::card(card).into(), of });
        if let Some(says) = says.filter(|new| !has(stream, |says| says == new)) {
            stream.facts.push(stated(error, "cluster_exception", first, says));
        }
    }
    let has_lines = items(&process["show_logs"]["error"]).next().is_some();
    let is_told = has(stream, |says| !matches!(says, Says::Joined(_) | Says::Setting(_) | Says::Left));
    if first.is_some() && !has_lines && !is_told {
        stream.facts.push(stated(error, "first_error_time", first, Says::Error));
    }
}
