//! Whom HCCL's cluster heartbeat accuses: ranks that are lost or stuck, and links with completion errors.

use rootrank_facts::{Accusation, Identity, Peer, Says};

use super::waits::{accuse, card};
use crate::{
    stream::context::{Context, Marker},
    text::{self, Brackets, address, clock},
};

pub const MARKERS: &[Marker] = &[
    ("]: crimer rank [", heartbeat),
    ("] by rank [", heartbeat),
    ("Cluster Exception Location", cluster_exception),
    ("Heartbeat Lost Occurred", cluster_exception),
    ("cqe err status[", completion),
    ("cqe error status[", completion),
    ("Peer information: server", completion),
];

/// The accused of a completion error may be just its reporter, so only the other two states count.
pub fn accusation(state: &str) -> Option<Accusation> {
    match state {
        _ if state.contains("LOST") || state.contains("Lost") => Some(Accusation::Gone),
        _ if state.contains("STUCK") || state.contains("Stuck") => Some(Accusation::Stuck),
        _ => None,
    }
}

fn heartbeat(cx: &mut Context) -> Option<()> {
    let accused = text::after(cx.body, "]: ")?;
    let accused = text::after(accused, "rank [")?.split(']').next()?;
    let own = card(text::after(cx.body, "rank [")?.split(']').next()?);
    cx.learn(&Identity { address: own.host, ..Identity::default() });
    // Every rank of a large job has this line, so only its message is kept.
    let of = accusation(Brackets::new(cx.body).get(&["status"])?)?;
    let line = std::mem::replace(&mut cx.text, text::after(cx.body, "]: ")?);
    accuse(cx, card(accused), of);
    cx.text = line;
    Some(())
}

fn cluster_exception(cx: &mut Context) -> Option<()> {
    const START: &str = "Cluster Exception Location[IP/ID]:[";
    let starts = std::iter::successors(text::after(cx.body, START), |rest| text::after(rest, START));
    for event in starts.map(|rest| text::before(rest, START)) {
        let fields = Brackets::new(event);
        if let Some(of) = fields.get(&["ExceptionType"]).and_then(accusation) {
            let time = cx.time;
            cx.time = fields.get(&["Arrival Time"]).and_then(|stamp| clock::find(stamp.as_bytes())).or(time);
            cx.focus = cx.text.len() - event.len().min(cx.text.len());
            accuse(cx, card(event.split(']').next()?), of);
            cx.time = time;
        }
    }
    // The old wording lists both ends of the heartbeat, and does not say which fell silent; a live end clears itself.
    let ends = text::after(cx.body, "server:").filter(|_| !text::holds(cx.body, "Cluster Exception"));
    let ends = ends.into_iter().flat_map(|rest| rest.split("server:"));
    ends.filter_map(|end| end.split(',').next()).try_for_each(|end| accuse(cx, card(end), Accusation::Gone))
}

fn completion(cx: &mut Context) -> Option<()> {
    let peer = if let Some(far) = text::after(cx.body, "Peer information: ") {
        let end = |text| {
            (
                text::word_after(text, "server "),
                text::index_after(text, "device ID "),
                text::word_after(text, "device IP "),
            )
        };
        let ((host, device, port), near) = (end(far), end(text::after(cx.body, "Local information: ")?));
        if cx.is_identified() {
            cx.learn(&Identity {
                address: near.0.map(Into::into),
                device: near.1,
                ports: near.2.into_iter().map(Into::into).collect(),
                ..Identity::default()
            });
        }
        Peer { host: host.map(Into::into), device, port: port.map(Into::into), ..Peer::default() }
    } else {
        let fields = Brackets::new(
            text::after(cx.body, "remoteIP{").or(text::after(cx.body, "remoteEid[")).unwrap_or(cx.body),
        );
        let device = fields.get(&["deviceId"]).filter(|id| !id.contains('.')).and_then(text::index);
        let port = fields.get(&["deviceIp", "remoteIP", "eid", "ip"]).map(Into::into);
        Peer { host: fields.get(&["server"]).and_then(address), device, port, ..Peer::default() }
    };
    cx.say(Says::Lost { peer: peer.into(), link: true })
}
