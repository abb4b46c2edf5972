//! PyTorch's process groups: the watchdog's timeouts, and the fingerprints of its debug mode.

use rootrank_facts::{Accusation, Group, Identity, Peer, Says, Stage, Wait};

use crate::{
    stream::context::{Context, Marker},
    text::{self, regex},
};

pub const MARKERS: &[Marker] = &[
    ("watchdog thread terminated with exception", |cx| name_writer(cx).map(drop)),
    ("Watchdog caught collective operation timeout", timeout),
    (", last enqueued ", group_tag),
    (" PG status: ", group_tag),
    ("Last enqueued NCCL work: ", dump_signal),
    ("is running collective: ", fingerprint),
    ("waiting for clients. ", store_wait),
    ("store based barrier on rank", |cx| text::holds(cx.body, "Timed out").then(|| store_wait(cx))?),
    ("] is setting up NCCL communicator", unique_id_wait),
    ("failed to pass monitoredBarrier", monitored_barrier),
    ("Last error:", |cx| {
        // The line after it has no rank label, even where the message's first line had one.
        let last = cx.continued_message(3)?;
        cx.speaker = last;
        cx.continues_while(|body| {
            !body.starts_with(b"Exception raised")
                && !body.is_empty()
                && !body.starts_with(b"[")
                && !body.starts_with(b"Traceback")
        });
        None
    }),
];

/// `[Rank K]` counts within a group. Without a `[rankG]:` label it is the best guess at the job-wide rank.
fn name_writer(cx: &mut Context) -> Option<u32> {
    let member = text::index_after(cx.body, "Rank ")?;
    name_member(cx, member, text::holds(cx.body, "(default_pg)"));
    Some(member)
}

pub fn name_member(cx: &mut Context, member: u32, is_world: bool) {
    if cx.open().stream.who.rank.is_none() {
        let who =
            Identity { rank: is_world.then_some(member), likely_rank: Some(member), ..cx.label.identity() };
        cx.written_by(who);
    }
    cx.memory.last_group_error = Some((cx.speaker, cx.number));
}

fn timeout(cx: &mut Context) -> Option<()> {
    let member = name_writer(cx)?;
    cx.focus = text::find(cx.text.as_bytes(), b"[Rank ").unwrap_or(0);
    let work = text::after(cx.body, "Work")?;
    let operation = text::word_after(work, "OpType=")?;
    let waited = text::number_after::<u64>(work, "ran for ").map(|millis| millis as f64 / 1000.0);
    let pairwise = matches!(operation, "SEND" | "RECV" | "COALESCED");
    let is_even = !pairwise && !operation.contains("ALLTOALL") && !matches!(operation, "GATHER" | "SCATTER");
    let sequence = text::number_after(work, "SeqNum=");
    let is_repeat = last_wait(cx).is_some_and(|last| (last.sequence, last.limit) == (sequence, waited));
    if !is_repeat {
        let wait = Wait {
            // A job-wide rank that differs from the member's number shows a smaller group.
            group: Group { world: cx.label.rank.is_none(), ..Group::default() },
            member: Some(member),
            operation: Some(operation.into()),
            sequence,
            shape: text::word_after(work, "NumelIn=").filter(|_| is_even).map(Into::into),
            pairwise,
            since: cx.time.zip(waited).map(|(time, waited)| time.plus(-waited)),
            limit: waited,
            ..Wait::default()
        };
        cx.say(Says::Blocked(wait.into()));
    }
    group_tag(cx)
}

/// Every rank answers a peer's time-out with its counts. One that has nothing in flight never joined that operation.
fn dump_signal(cx: &mut Context) -> Option<()> {
    let sequence = text::number_after(cx.body, "Last enqueued NCCL work: ")?;
    let is_idle = text::number_after(cx.body, "last completed NCCL work: ") == Some(sequence);
    (is_idle && text::holds(cx.body, "(default_pg)")).then(|| name_writer(cx))?;
    cx.say(Says::Reached { group: Group::world().into(), sequence })
}

fn last_wait<'s>(cx: &'s mut Context) -> Option<&'s mut Wait> {
    cx.open()
        .stream
        .facts
        .iter_mut()
        .rev()
        .find_map(|fact| if let Says::Blocked(wait) = &mut fact.says { Some(&mut **wait) } else { None })
}

/// `[PG ID 1 PG GUID 7(DATA_PARALLEL_GROUP) Rank K]` follows a timeout. Only the GUID is the same on all members.
fn group_tag(cx: &mut Context) -> Option<()> {
    let tag = text::after(cx.body, "[PG ")?.split(']').next()?;
    let name = text::after(tag, "GUID ").map(|rest| text::before(rest, " Rank "));
    let group = if tag.contains("(default_pg)") || tag.starts_with("0 ") {
        Group::world()
    } else {
        Group { name: name.map(Into::into), ..Group::default() }
    };
    let member = text::index_after(tag, "Rank ");
    let wait = last_wait(cx).filter(|wait| wait.member == member && wait.group.name.is_none())?;
    wait.group = group;
    cx.understood = true;
    Some(())
}

/// Each rank gives its own fingerprint reliably; that of its peer is often decoded as nonsense.
fn fingerprint(cx: &mut Context) -> Option<()> {
    let own = regex!(
        r"Rank (\d+) is running collective: CollectiveFingerPrint\((?:SequenceNumber=(\d+),? ?)?OpType=(\w+)(?:, TensorShape=(\[[^\]]*\]))?(?:, TensorDtypes=(\w+))?"
    );
    let own = own.captures(cx.body)?;
    let member = text::index(&own[1])?;
    if !cx.is_identified() {
        cx.written_by(Identity { likely_rank: Some(member), ..cx.label.identity() });
    }
    let shape =
        own.get(4).map(|shape| format!("{} {}", shape.as_str(), own.get(5).map_or("", |kind| kind.as_str())));
    let sequence = own.get(2).and_then(|number| number.as_str().parse().ok());
    cx.say(Says::Blocked(
        Wait { member: Some(member), operation: Some(own[3].into()), sequence, shape, ..Wait::default() }
            .into(),
    ))
}

/// The store counts ranks or, in a launcher's rendezvous, nodes; so its total is no world size.
fn store_wait(cx: &mut Context) -> Option<()> {
    cx.say(Says::Blocked(Wait { stage: Stage::Creation, group: Group::world(), ..Wait::default() }.into()))
}

/// `[6] is setting up NCCL communicator and retrieving ncclUniqueId from [0]`. Both numbers count within a
/// group, and only a time-out says that the first member was late: the store may be gone for any reason.
fn unique_id_wait(cx: &mut Context) -> Option<()> {
    let found =
        regex!(r"\[(\d+)\] is setting up NCCL .* from \[0\] .*(?:Timeout|timeout)").captures(cx.body)?;
    let member = text::index(&found[1])?;
    if !cx.is_identified() {
        cx.written_by(Identity { likely_rank: Some(member), ..cx.label.identity() });
    }
    let wait = Wait {
        stage: Stage::Creation,
        group: Group { world: cx.label.rank.is_none_or(|rank| rank == member), ..Group::default() },
        member: Some(member),
        peers: vec![Peer { member: Some(0), ..Peer::default() }],
        pairwise: true,
        ..Wait::default()
    };
    cx.say(Says::Blocked(wait.into()))
}

/// `Ranks 1, 3 failed to pass monitoredBarrier`.
fn monitored_barrier(cx: &mut Context) -> Option<()> {
    let listed = cx.body.split_once(" failed to pass")?.0.rsplit_once("Rank")?.1.trim_start_matches('s');
    listed.split(',').filter_map(text::index).take(64).try_for_each(|member| {
        cx.say(Says::Accuses {
            peer: Peer { member: Some(member), ..Peer::default() }.into(),
            of: Accusation::Absent,
        })
    })
}
