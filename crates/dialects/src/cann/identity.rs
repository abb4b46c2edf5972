//! The lines of a communicator's creation, which say who a process is.

use rootrank_facts::{Beginning, Fact, Group, Identity, Join, Says};

use crate::{
    line::operation::group,
    stream::context::{Context, Marker},
    text::{self, Brackets, address},
};

pub const MARKERS: &[Marker] = &[
    ("attr init success", start),
    ("Entry-HcclCommInitRootInfo", enter),
    ("[RootInfoDetect]", enter),
    (" rankNum[", joined),
    (",rankNum[", joined),
    (" totalRanks[", joined),
    ("[Communicator Key Info]", communicator),
    ("[LocalRank Key Info]", local_rank),
    ("]Listen on ip[", listen),
    ("Net2PeerLink", listen),
    ("Entry-HcclCommDestroy", |cx| cx.say(Says::Left)),
    ("hcom destroy complete", |cx| cx.say(Says::Left)),
    ("HcclCommResume:success", |cx| cx.say(Says::Resumed)),
    ("error log can be ignored", |cx| {
        (!text::holds(cx.body, "Process group work")).then(|| cx.say(Says::Resumed))?
    }),
    ("Mindio do repair operation ok", |cx| cx.say(Says::Resumed)),
];

/// A second start of one pid in one file is a restart in place.
fn start(cx: &mut Context) -> Option<()> {
    if cx.streams.open.len() == 1 && joins(cx).next().is_some() {
        cx.begin_attempt(Beginning::Retry);
    }
    cx.note(Says::Started)
}

fn joins<'s>(cx: &'s mut Context) -> impl Iterator<Item = &'s mut Join> {
    cx.open().stream.facts.iter_mut().rev().filter_map(|fact| match &mut fact.says {
        Says::Joined(join) => Some(&mut **join),
        _ => None,
    })
}

/// Several lines tell of one creation, some by the group's name and some by its id.
pub fn add(cx: &mut Context, new: Join, begins: bool) -> Option<()> {
    let agrees = |old: &Option<String>, new: &Option<String>| old.is_none() || new.is_none() || old == new;
    let is_named = |old: &Join| {
        (old.group.id.is_some() && old.group.id == new.group.id)
            || (old.group.name.is_some() && old.group.name == new.group.name)
    };
    let earlier = joins(cx).take(64).enumerate().find(|(age, old)| {
        let fits = (old.member, old.size) == (new.member, new.size)
            && agrees(&old.group.id, &new.group.id)
            && agrees(&old.group.name, &new.group.name);
        fits && (is_named(old) || (*age == 0 && !begins))
    });
    if let Some((_, old)) = earlier {
        let Group { id, name, world } = new.group;
        old.group = Group {
            id: old.group.id.take().or(id),
            name: old.group.name.take().or(name),
            world: old.group.world || world,
        };
        (old.leader, old.completed) = (old.leader.take().or(new.leader), old.completed.or(new.completed));
    } else {
        let fact =
            Fact { line: cx.number, time: cx.time, text: String::new(), says: Says::Joined(new.into()) };
        cx.open().push(fact);
    }
    cx.understood = true;
    Some(())
}

fn enter(cx: &mut Context) -> Option<()> {
    let fields = Brackets::new(cx.body);
    let (logical_device, device) = (fields.index(&["deviceLogicId"]), fields.index(&["devPhyId"]));
    cx.learn(&Identity { logical_device, device, ..Identity::default() });
    let join = Join {
        group: fields.get(&["identifier"]).map(group).unwrap_or_default(),
        leader: fields.get(&["host ip"]).and_then(address),
        member: fields.index(&["rank"])?,
        size: fields.index(&["ranks", "nRanks"])?,
        completed: None,
    };
    // `host ip` is the first member's address, and so the writer's only if it is that member.
    if join.member == 0 {
        cx.learn(&Identity { address: join.leader.clone(), ..Identity::default() });
    }
    add(cx, join, true)
}

fn joined(cx: &mut Context) -> Option<()> {
    let fields = Brackets::new(cx.body);
    let (member, size) = (fields.index(&["rank"])?, fields.index(&["rankNum", "totalRanks"])?);
    let from_table = fields.get(&["rankTablePath"]).is_some();
    let group =
        fields.get(&["identifier"]).map(group).or_else(|| from_table.then(|| group("hccl_world_group")))?;
    let address = fields.get(&["server", "serverId"]).and_then(address);
    let who = &mut cx.open().stream.who;
    if address.is_some() {
        who.address = address;
    }
    cx.learn(&Identity {
        device: fields.index(&["phydevId"]),
        logical_device: fields.index(&["logicDevId", "device"]),
        ports: fields.get(&["deviceIp"]).into_iter().map(Into::into).collect(),
        ..Identity::default()
    });
    let completed = cx.time.filter(|_| fields.get(&["take time"]).is_some());
    let understood = cx.text.starts_with("[ERROR]");
    add(cx, Join { group, leader: None, member, size, completed }, false);
    cx.understood = !understood;
    Some(())
}

fn communicator(cx: &mut Context) -> Option<()> {
    let fields = Brackets::new(cx.body);
    let properties = fields.pairs().filter(|(key, _)| {
        !matches!(*key, "identifier" | "rankSize") && key.starts_with(char::is_alphabetic)
    });
    let properties = properties.map(|(key, value)| (key.into(), value.into())).collect();
    let group = fields.get(&["identifier"])?.into();
    cx.memory.described_size = fields.index(&["rankSize"]);
    cx.note(Says::Describes { group, properties })
}

/// It belongs to the `Communicator Key Info` line above it.
fn local_rank(cx: &mut Context) -> Option<()> {
    let fields = Brackets::new(cx.body);
    cx.learn(&Identity {
        address: fields.get(&["server", "hostIp"]).and_then(address),
        device: fields.index(&["devicePhyId"]),
        ports: fields.get(&["deviceIp"]).into_iter().map(Into::into).collect(),
        ..Identity::default()
    });
    let name = cx.open().stream.facts.iter_mut().rev().find_map(|fact| match &mut fact.says {
        Says::Describes { group, properties } => {
            let shared =
                fields.pairs().filter(|(key, _)| matches!(*key, "useSuperPodMode" | "isStandardCard"));
            let new: Vec<_> = shared
                .map(|(key, value)| (key.into(), value.into()))
                .filter(|pair| !properties.contains(pair))
                .collect();
            properties.extend(new);
            Some(group.clone())
        }
        _ => None,
    })?;
    let (member, size) = (fields.index(&["userRank"])?, cx.memory.described_size?);
    add(cx, Join { group: group(&name), member, size, ..Join::default() }, false)
}

fn listen(cx: &mut Context) -> Option<()> {
    let fields = Brackets::new(cx.body);
    let ports = fields.get(&["Listen on ip", "eid"]).and_then(address).into_iter().collect();
    let is_card = !text::holds(cx.body, "[Host");
    is_card.then(|| cx.learn(&Identity { device: fields.index(&["devPhyId"]), ports, ..Identity::default() }))
}
