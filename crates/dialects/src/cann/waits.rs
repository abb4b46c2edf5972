//! Who waited for whom in HCCL, at each of its three stages.

use rootrank_facts::{Accusation, Disagreement, Group, Identity, Join, Peer, RankSet, Says, Stage, Wait};

use super::{identity, settings};
use crate::{
    line::operation,
    stream::context::{Context, Marker},
    text::{self, Brackets, address, clock, regex},
};

pub const MARKERS: &[Marker] = &[
    ("get socket timeout", socket_timeout),
    ("from fdhandle failed", |cx| wait_at(cx, Stage::Creation, None)),
    ("connected rankinfo", arrived),
    ("Failed to connect agent[", absent),
    ("for disabled tls:", tls_lists),
    ("device ip family[", |cx| {
        accuse(cx, member(Brackets::new(cx.body).index(&["rank"])?), Accusation::Misconfigured)
    }),
    ("wait socket establish timeout", |cx| wait_at(cx, Stage::Link, None)),
    ("channel connect timeout after", |cx| wait_at(cx, Stage::Link, None)),
    ("server get sockets timeout[", |cx| wait_at(cx, Stage::Creation, None)),
    ("get connected status socket timeout", |cx| wait_at(cx, Stage::Creation, Some(member(0)))),
    (" timeout for remoteRank[", |cx| {
        wait_at(cx, Stage::Link, Brackets::new(cx.body).index(&["remoteRank"]).map(member))
    }),
    ("WaitBuildLinkComplete timeOut[", |cx| {
        let port = Brackets::new(cx.body).get(&["remoteIp"]).and_then(address);
        wait_at(cx, Stage::Link, Some(Peer { port, ..Peer::default() }))
    }),
    ("| time out |", link_row),
    ("| no connect |", link_row),
    ("connected p2p timeout", |cx| {
        wait_at(
            cx,
            Stage::Link,
            Some(Peer { device: text::index_after(cx.body, "remote physic id:"), ..Peer::default() }),
        )
    }),
    ("Transport init error", transport),
    (") fails to connect to dstRank", detected_pairs),
    (" check fail. local[", conflict),
    (", local end ", conflict),
    ("base information", task),
    ("Base information", task),
    ("task information:", task),
    ("para information is", task),
    ("groupRank information is", task),
    ("group information:", task),
    ("opData information is", task),
];

/// Each rank of a large job may print the same long list.
const MAX_LISTED: usize = 64;

const OPERATIONS: [&str; 18] = [
    "",
    "Broadcast",
    "AllReduce",
    "Reduce",
    "Send",
    "Receive",
    "AllGather",
    "ReduceScatter",
    "AlltoAllV",
    "AlltoAllVC",
    "AlltoAll",
    "Gather",
    "Scatter",
    "BatchSendRecv",
    "",
    "",
    "AllGatherV",
    "ReduceScatterV",
];

fn member(member: u32) -> Peer {
    Peer { member: Some(member), ..Peer::default() }
}

/// `IP/D`.
pub fn card(text: &str) -> Peer {
    let (host, device) = text.rsplit_once('/').unwrap_or((text, ""));
    Peer { host: address(host), device: text::index(device), ..Peer::default() }
}

pub fn accuse(cx: &mut Context, peer: Peer, of: Accusation) -> Option<()> {
    cx.say(Says::Accuses { peer: peer.into(), of })
}

/// The wait of this stage that the lines just before began.
fn recent<'s>(cx: &'s mut Context, stage: Stage) -> Option<&'s mut Wait> {
    let now = cx.time;
    cx.open().stream.facts.iter_mut().rev().take(64).find_map(|fact| match &mut fact.says {
        Says::Blocked(wait)
            if wait.stage == stage && now.zip(fact.time).is_none_or(|(now, then)| now.since(then) < 60.0) =>
        {
            Some(&mut **wait)
        }
        _ => None,
    })
}

fn wait_at(cx: &mut Context, stage: Stage, peer: Option<Peer>) -> Option<()> {
    if recent(cx, stage).is_none() {
        cx.say(Says::Blocked(Wait { stage, ..Wait::default() }.into()));
    }
    let limit = Brackets::new(cx.body).get(&["timeout"]).and_then(text::leading::<u32>);
    let wait = recent(cx, stage)?;
    wait.limit = wait.limit.or(limit.map(f64::from));
    add_peer(wait, peer);
    cx.understood = true;
    Some(())
}

fn add_peer(wait: &mut Wait, peer: Option<Peer>) {
    let Some(peer) = peer.filter(|peer| *peer != Peer::default()) else { return };
    let has_room = wait.peers.len() < MAX_LISTED;
    match wait
        .peers
        .iter_mut()
        .find(|known| **known == peer || (known.member.is_some() && known.member == peer.member))
    {
        Some(known) => {
            *known = Peer {
                port: known.port.take().or(peer.port),
                host: peer.host.or(known.host.take()),
                device: peer.device.or(known.device),
                ..peer
            }
        }
        None if has_room => {
            wait.peers.reserve_exact(1);
            wait.peers.push(peer);
        }
        None => {}
    }
}

fn socket_timeout(cx: &mut Context) -> Option<()> {
    if text::holds(cx.body, "topo exchange") || text::holds(cx.body, "[RankInfoDetect") {
        // An agent that times out here never reached the first member.
        let peer = text::holds(cx.body, "exchange agent").then(|| member(0));
        wait_at(cx, Stage::Creation, peer)
    } else {
        wait_at(cx, Stage::Link, None)
    }
}

fn arrived(cx: &mut Context) -> Option<()> {
    let rows = text::after(cx.body, "connected rankinfo")?.split_once(':')?.1;
    let members = rows.split('[').filter_map(text::index).map(|member| member..=member);
    let facts = cx.open().stream.facts.iter_mut().rev();
    match facts
        .take(8)
        .find_map(|fact| if let Says::Arrived(known) = &mut fact.says { Some(known) } else { None })
    {
        Some(known) => *known = RankSet::from_runs(known.runs().chain(members)),
        None => cx.say(Says::Arrived(RankSet::from_runs(members)))?,
    }
    cx.understood = true;
    Some(())
}

fn absent(cx: &mut Context) -> Option<()> {
    wait_at(cx, Stage::Creation, None);
    let list = text::after(cx.body, "Failed to connect agent[")?.split(']').next()?;
    list.split(',')
        .filter_map(text::index)
        .take(MAX_LISTED)
        .try_for_each(|absent| accuse(cx, member(absent), Accusation::Absent))
}

/// The shorter list is the odd one. Its numbers are ranks: they run on from one host to the next.
fn tls_lists(cx: &mut Context) -> Option<()> {
    let list = |key| -> Vec<_> {
        let entries = text::after(cx.body, key).and_then(|rest| rest.split("rankList").next()).unwrap_or("");
        regex!(r"([0-9a-fA-F.:]+)/(\d+)")
            .captures_iter(entries)
            .map(|entry| Peer { host: address(&entry[1]), member: text::index(&entry[2]), ..Peer::default() })
            .collect()
    };
    let (on, off) = (list("for enabled tls:"), list("for disabled tls:"));
    cx.focus = cx.text.find("rankList for disabled")?;
    let odd = if off.len() <= on.len() || on.is_empty() { off } else { on };
    odd.into_iter().take(MAX_LISTED).try_for_each(|peer| accuse(cx, peer, Accusation::Misconfigured))
}

/// `|  DESTIP(P)  |  16666  |  SRCIP(R)  | … | time out |  ENABLE  |`
fn link_row(cx: &mut Context) -> Option<()> {
    let mut ends =
        cx.body.split('|').skip(1).filter_map(|cell| cell.trim().strip_suffix(')')?.rsplit_once('('));
    let ((port, far), (_, near)) = (ends.next()?, ends.next()?);
    wait_at(
        cx,
        Stage::Link,
        Some(Peer { member: text::index(far), port: Some(port.into()), ..Peer::default() }),
    );
    recent(cx, Stage::Link)?.member = text::index(near);
    let state = cx.body.split('|').map(str::trim).find(|cell| matches!(*cell, "ENABLE" | "DISABLE"))?;
    settings::tls(cx, state == "ENABLE")
}

/// `rank[r]` in this line is a place in one ring; the `Userrank` fields count in the communicator.
fn transport(cx: &mut Context) -> Option<()> {
    let fields = Brackets::new(cx.body);
    let far = fields.get(&["remoteIpAddr", "remote_ip_addr"]).map(card).unwrap_or_default();
    let peer = Peer { member: fields.index(&["remoteUserrank", "dst_rank"]), ..far };
    // After a conflict of parameters this line names the other end.
    let is_open = |peer: &Peer| *peer == Peer::default();
    for fact in cx.open().stream.facts.iter_mut().rev().take(8) {
        if let Says::Differs(disagreement) = &mut fact.says
            && is_open(&disagreement.peer)
        {
            disagreement.peer = peer.clone();
        }
    }
    wait_at(cx, Stage::Link, Some(peer))
}

/// Any error line after a failed link may carry the operator's tag.
pub fn read_link_tag(cx: &mut Context) -> Option<()> {
    let tag = text::after(cx.body, "tag[")?.split(']').next()?;
    let wait = recent(cx, Stage::Link).filter(|wait| wait.operation.is_none())?;
    read_tag(wait, tag);
    Some(())
}

pub fn read_tag(wait: &mut Wait, tag: &str) {
    let (operation, group) = tag.split_once('_').unwrap_or((tag, ""));
    let operation = operation.trim_start_matches("Hcom");
    let known = OPERATIONS.iter().find(|known| !known.is_empty() && known.eq_ignore_ascii_case(operation));
    wait.operation = wait.operation.take().or(known.map(|&known| known.into()));
    wait.pairwise |= operation::is_pairwise(operation);
    if wait.group == Group::default() && !group.is_empty() {
        wait.group = operation::group(group);
    }
}

/// Every node passes on the failed pairs that it has heard of, its own or not.
fn detected_pairs(cx: &mut Context) -> Option<()> {
    let pairs = regex!(
        r"srcRank \(server ([^,]+), device ID (\d+)\) fails to connect to dstRank \(server ([^,]+), device ID \[?([\d, ]+)\]?\)"
    );
    for pair in pairs.captures_iter(cx.body).take(MAX_LISTED) {
        let who =
            Identity { address: address(&pair[1]), device: text::index(&pair[2]), ..Identity::default() };
        let far = |card: &str| Peer {
            host: address(&pair[3]),
            device: text::index(card.trim()),
            ..Peer::default()
        };
        let peers = pair[4].split(',').take(MAX_LISTED).map(far).collect();
        cx.say_of(who, Says::Blocked(Wait { stage: Stage::Link, peers, ..Wait::default() }.into()));
    }
    let own = regex!(r"This node \(server ([^,]+), device ID (\d+)\)")
        .captures(cx.body)
        .filter(|_| cx.is_identified())?;
    cx.learn(&Identity { address: address(&own[1]), device: text::index(&own[2]), ..Identity::default() });
    Some(())
}

fn conflict(cx: &mut Context) -> Option<()> {
    let found = regex!(r"(\w+) check fail\. local\[([^\]]*)\], remote\[([^\]]*)\]|parameter (\w+), local end (\S+), remote end (\S+?)\.?(?:$| )").captures(cx.body)?;
    let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str().to_owned());
    let (what, local, remote) = (parts.next()?, parts.next()?, parts.next()?);
    cx.say(Says::Differs(Disagreement { what, local, remote, peer: Peer::default() }.into()))
}

/// A failed task is told in three or four lines, or in one on the console; any of them may be missing.
fn task(cx: &mut Context) -> Option<()> {
    let (body, fields) = (cx.body, Brackets::new(cx.body));
    // The card's log writes `key:value,` where the host writes `key[value]`.
    let is_of_card = text::holds(cx.text, "TaskException]");
    let plain = |key| if is_of_card { text::after(body, key)?.split([',', ']']).next() } else { None };
    let kind = fields.get(&["taskType"]).or_else(|| plain(" type:"));
    let far = fields.index(&["remote rank", "remoteRank"]).or_else(|| text::index(plain("remoteRank:")?));
    let group = fields.get(&["group"]).or_else(|| plain(" group:"));
    let near = fields.index(&["rankId", "localRank"]);
    let tag = fields.get(&["tag"]);
    let operation =
        plain("opType:").and_then(|number| OPERATIONS.get(text::leading::<usize>(number)?).copied());
    let sequence = fields.get(&["index"]).or_else(|| plain("opIndex:")).and_then(text::leading);
    let shape = fields
        .get(&["count"])
        .or_else(|| plain("count:"))
        .zip(fields.get(&["dataType"]).or_else(|| plain("dataType:")));
    if let (Some(name), Some(member), Some(size)) = (group, near, fields.index(&["rankSize"])) {
        identity::add(cx, Join { group: operation::group(name), member, size, ..Join::default() }, true);
    }
    if fields.get(&["streamID"]).is_some() || kind.is_some() {
        cx.memory.failed_copy = kind
            .is_some_and(|kind| !kind.eq_ignore_ascii_case("notify wait") && !kind.contains("NOTIFY"))
            .then_some(cx.speaker);
        let mut new = Wait::default();
        read_tag(&mut new, tag.unwrap_or(""));
        // At one index all members have the same tag, so a name that is new to us can still be compared.
        let named = tag.and_then(|tag| tag.split_once('_')).filter(|_| fields.get(&["index"]).is_some());
        new.operation = new.operation.take().or(named.map(|(name, _)| name.into()));
        let is_same = recent(cx, Stage::Execution)
            .is_some_and(|old| new.operation.is_none() || old.operation == new.operation);
        if cx.memory.failed_copy.is_none() && !is_same {
            cx.say(Says::Blocked(new.into()));
        }
    }
    if cx.memory.failed_copy == Some(cx.speaker) {
        let peer = Peer { group: group.map(Into::into), ..member(far?) };
        return (!is_of_card).then(|| cx.say(Says::Lost { peer: peer.into(), link: false }))?;
    }
    let since = fields.get(&["timeStamp"]).and_then(|stamp| clock::find(stamp.as_bytes()));
    let wait = recent(cx, Stage::Execution)?;
    if let Some(operation) = operation.filter(|operation| !operation.is_empty()) {
        (wait.operation, wait.pairwise) = (Some(operation.into()), operation::is_pairwise(operation));
    }
    if let Some(name) = group {
        wait.group = operation::group(name);
    }
    (wait.member, wait.sequence, wait.since) =
        (wait.member.or(near), wait.sequence.or(sequence), wait.since.or(since));
    if !wait.operation.as_deref().is_some_and(operation::is_uneven) {
        wait.shape = wait.shape.take().or(shape.map(|(count, data_type)| format!("{count} × {data_type}")));
    }
    wait.on_itself |= fields.get(&["remote rank"]) == Some("local");
    add_peer(wait, far.map(member));
    cx.understood = true;
    Some(())
}
