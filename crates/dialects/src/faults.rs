//! Turns the rules that matched a line into facts about the right process, card or host.

use rootrank_facts::{Fault, Identity, Peer, Role, Says, Scope, Source, hostlist};
use rootrank_rules::Hit;

use crate::{
    Place, clock,
    context::Context,
    mpi, prefix, select,
    text::{self, regex},
};

/// A line about more hosts than this is about the job.
const MAX_HOSTS: usize = 4096;

pub fn record(cx: &mut Context, hits: &[Hit], source: Source, place: &Place) {
    for hit in hits {
        let keywords = hit.rule.alternatives.iter().filter_map(|keywords| keywords.first());
        cx.focus = if cx.text.len() > 300 {
            keywords.filter_map(|keyword| cx.text.find(keyword.as_str())).min().unwrap_or(0)
        } else {
            0
        };
        for stream in subjects(cx, hit, source, place) {
            let fault = Fault {
                rule: hit.rule.id.clone(),
                code: hit.field("code").map(Into::into),
                utc_offset: cx
                    .time
                    .filter(|_| source != Source::Library)
                    .and_then(|_| clock::utc_offset(cx.text.as_bytes())),
                ..Fault::default()
            };
            push(cx, stream, fault, hit.cleared);
            if hit.rule.victim && !hit.cleared {
                record_peer(cx, stream, hit);
                mpi::failed_as_victim(cx, stream);
            }
        }
        if hit.rule.role == Role::Cause && hit.rule.scope() == Scope::Job {
            cx.attempts.ended(cx.number);
        }
    }
}

pub fn push(cx: &mut Context, stream: usize, fault: Fault, cleared: bool) {
    let (line, focus, progress_line) = (cx.text, cx.focus, cx.streams.progress_line);
    let open = &mut cx.streams.open[stream];
    open.saw(cx.time);
    open.push_fault(fault, cleared, (cx.number, cx.time), progress_line, || text::quote(line, focus));
    cx.understood = true;
}

fn record_peer(cx: &mut Context, stream: usize, hit: &Hit) {
    let peer = Peer {
        rank: hit.field("peer_rank").and_then(text::index),
        host: hit.field("peer_host").map(|host| host.trim_start_matches("::ffff:").into()),
        device: hit.field("peer_device").and_then(text::index),
        port: hit.field("peer_address").map(Into::into),
        ..Peer::default()
    };
    if peer != Peer::default() {
        cx.say_in(stream, Says::Lost { peer: peer.into(), link: hit.rule.scope() == Scope::Link });
    }
}

fn subjects(cx: &mut Context, hit: &Hit, source: Source, place: &Place) -> Vec<usize> {
    let mut who = Identity {
        rank: hit.field("rank").and_then(text::index),
        pid: hit.field("pid").and_then(text::leading),
        device: hit.field("device").and_then(text::index),
        bus: hit.field("bus").and_then(text::bus),
        ..Identity::default()
    };
    let host = hit.field("host");
    if !source.belongs_to_job() {
        who.absorb(&event_subject(cx.text, source));
        who.device = card(who.device, place);
    } else {
        let writer = &cx.streams.open[cx.speaker].stream.who;
        let is_labelled = cx.is_identified() || writer.task.is_some();
        let names_another = who.rank.is_some_and(|rank| writer.rank != Some(rank))
            || who.pid.is_some_and(|pid| writer.pid != Some(pid));
        let is_about_a_host = host.is_some() && hit.rule.scope() == Scope::Host;
        let names_nobody = who == Identity::default() && host.is_none();
        if names_nobody || (is_labelled && !names_another && !is_about_a_host) {
            cx.learn(&Identity {
                logical_device: who.device.filter(|_| hit.rule.role == Role::Cause),
                ..Identity::default()
            });
            return vec![cx.speaker];
        }
    }
    let hosts = host.and_then(hostlist::expand).filter(|hosts| hosts.len() <= MAX_HOSTS);
    match hosts {
        Some(hosts) => hosts
            .into_iter()
            .map(|host| cx.streams.about(Identity { host: Some(host), ..who.clone() }))
            .collect(),
        None => {
            who.absorb(&Identity { task: None, ..cx.outer() });
            vec![cx.streams.about(who)]
        }
    }
}

/// The host, card and process that a line of a host's or a card's log names.
fn event_subject(line: &str, source: Source) -> Identity {
    let group = |regex: &regex::Regex| {
        regex.captures(line).and_then(|groups| groups.get(1)).map(|group| group.as_str())
    };
    let mut who = Identity::default();
    if source == Source::Kernel {
        who.host = syslog_host(line).map(Into::into);
        who.bus = group(regex!(r"\b([0-9a-fA-F]{4}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})\b")).and_then(text::bus);
        who.pid =
            text::after(line, " pid=").and_then(|rest| prefix::number(rest.as_bytes())).map(|found| found.0);
    }
    if matches!(source, Source::Kernel | Source::Device) && line.contains("dev") {
        who.device = group(regex!(r"\b(?:dev_?id|device_id|devId|phy_?id)\s?[=:-]\s?(\d{1,3})\b"))
            .and_then(text::index);
    }
    who
}

fn syslog_host(line: &str) -> Option<&str> {
    let has_stamp = select::is_kernel_line(line.as_bytes())
        && !line.starts_with('[')
        && clock::find(line.as_bytes()).is_some();
    let host = line.split_once(" kernel: ").filter(|_| has_stamp)?.0.rsplit(' ').next()?;
    (host != "localhost" && !host.contains(':')).then_some(host)
}

/// A card's own system numbers its cards from 0. It runs one card or, on the first generation, the four up to its number.
fn card(named: Option<u32>, place: &Place) -> Option<u32> {
    match (place.device_os, named) {
        (None, _) => named.or(place.who.device),
        (Some(system), Some(named)) if system == named => Some(system),
        (Some(system), _) if system % 4 == 3 => None,
        (Some(system), _) => Some(system),
    }
}
