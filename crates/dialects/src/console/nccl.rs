//! NCCL and RCCL: who a process is, and its settings. Their warnings are rules.

use rootrank_facts::{Group, Identity, Join, Says, Setting};

use crate::{
    stream::context::{Context, Marker},
    text,
};

pub const MARKERS: &[Marker] = &[
    ("NCCL INFO Bootstrap", bootstrap),
    ("NET/IB : Using", |cx| learn_address(cx, text::after(cx.body, "; OOB ")?)),
    (" - Init START", communicator),
    (" - Init COMPLETE", communicator),
    (" - Destroy COMPLETE", |cx| cx.say(Says::Left)),
    (" - Abort COMPLETE", |cx| cx.say(Says::Left)),
    (" set by environment to ", setting),
    ("CCL version ", version),
];

fn bootstrap(cx: &mut Context) -> Option<()> {
    let interface = text::after(cx.body, "Using ")?;
    cx.starts(("bootstrap", cx.label.host), false);
    learn_address(cx, interface)
}

/// `eth0:10.0.0.5<0>`.
fn learn_address(cx: &mut Context, interface: &str) -> Option<()> {
    let address = interface
        .split_once(':')?
        .1
        .split_once('<')?
        .0
        .split('%')
        .next()
        .filter(|_| cx.label.pid.is_some())?;
    // Threads in the background print card 0 on every rank, but these lines come from the one that sets up.
    let logical_device = text::before(cx.text, "] NCCL INFO").rsplit('[').next().and_then(text::index);
    cx.learn(&Identity { address: Some(address.into()), logical_device, ..Identity::default() });
    Some(())
}

fn communicator(cx: &mut Context) -> Option<()> {
    cx.label.pid?;
    let body = cx.body;
    let field = |key| text::after(body, key)?.split_ascii_whitespace().next();
    let index = |key| field(key).and_then(text::index);
    let bus = field(" busId ").filter(|_| cx.open().stream.who.bus.is_none());
    let bus = bus.and_then(|hex| u64::from_str_radix(hex, 16).ok());
    cx.open().stream.who.logical_device = index(" cudaDev ");
    cx.learn(&Identity {
        device: index(" nvmlDev "),
        bus: bus.map(|id| format!("{:04x}:{:02x}:{:02x}", id >> 20, id >> 12 & 0xff, id >> 4 & 0xff)),
        ..Identity::default()
    });
    let id = field(" commId ").map(|id| id.trim_start_matches("0x").trim_start_matches('0').to_owned());
    // A split has no id of its own: nothing tells its members from those of its siblings.
    if id.is_none() && field(" parent ").is_some() {
        return None;
    }
    let completed = cx.time.filter(|_| cx.body.ends_with("COMPLETE"));
    let join = Join {
        group: Group { id, ..Group::default() },
        leader: None,
        member: index(" rank ")?,
        size: index(" nranks ")?,
        completed,
    };
    let is_known = cx.open().stream.facts.iter().rev().take(8).any(|fact| {
        matches!(&fact.says, Says::Joined(old) if (&old.group, old.member, old.size) == (&join.group, join.member, join.size))
    });
    (!is_known).then(|| cx.note(Says::Joined(join.into())))?
}

fn setting(cx: &mut Context) -> Option<()> {
    let (name, value) = text::after(cx.body, "NCCL INFO ")?.split_once(" set by environment to ")?;
    cx.say(Says::Setting(
        Setting { name: name.into(), value: value.trim().trim_end_matches('.').into(), ..Setting::default() }
            .into(),
    ))
}

fn version(cx: &mut Context) -> Option<()> {
    let component = if text::holds(cx.body, "RCCL version") { "RCCL" } else { "NCCL" };
    let version = text::word_after(cx.body, "CCL version ")
        .filter(|version| version.starts_with(|c: char| c.is_ascii_digit()))?;
    let understood = cx.understood;
    cx.note(Says::Version { component: component.into(), version: version.into() });
    cx.understood = understood;
    Some(())
}
