//! MPICH, Open MPI and their launchers: who is speaking, and how ranks ended. Their errors are rules.

use rootrank_facts::{Accusation, Exit, Identity, Peer, Says, Setting, Severity, Wait};

use crate::{
    stream::context::{Context, Marker, signal_number},
    text::{self, regex},
};

pub const MARKERS: &[Marker] = &[
    ("MPICH ERROR [Rank ", mpich_error),
    (") on node ", mpich_error),
    ("] Fatal error in ", mpich_error),
    ("Fatal error in ", |cx| {
        cx.memory.mpi.call =
            text::word_after(cx.body, "Fatal error in ").map(|call| (cx.speaker, call_name(call)));
        None
    }),
    ("Message from rank ", |cx| mismatched(cx, text::index_after(cx.body, "Message from rank ")?)),
    ("): MPI_Sendrecv(", receive_source),
    ("): MPI_Recv(", receive_source),
    ("Message truncated", |cx| {
        let (_, source) = cx
            .memory
            .mpi
            .source
            .take_if(|(stream, _)| *stream == cx.speaker && !text::holds(cx.body, "Fatal error"))?;
        mismatched(cx, source)
    }),
    ("libfabric:", libfabric),
    ("*** reported by process [", |cx| {
        learn_rank(cx, text::index_after(text::after(cx.body, "by process [")?, ",")?)
    }),
    ("][btl_tcp", open_mpi_name),
    ("][btl_openib", open_mpi_name),
    ("] ORTED_", |cx| {
        // `[[JOB,0],N]` is a daemon of the launcher.
        (cx.label.pid.is_some() && cx.body.starts_with("[[")).then(|| cx.note(Says::Supervises))?
    }),
    (" noticed that process rank ", noticed),
    ("has exited due to process rank ", noticed),
    (" exiting improperly", |cx| {
        let who = Identity {
            host: text::word_after(cx.body, "node ").map(Into::into),
            ..std::mem::take(&mut cx.memory.mpi.ending)
        };
        who.rank?;
        cx.streams.about(who);
        None
    }),
    (" (Aborted).", wrapped_signal),
    (" (Killed).", wrapped_signal),
    (" (Segmentation fault).", wrapped_signal),
    (" (Bus error).", wrapped_signal),
    // `[[JOB,1],RANK]`, and from version 5 `[prterun-HOST-PID@1,RANK]`.
    ("Process name: [", |cx| {
        cx.memory.mpi.ending =
            Identity { rank: text::index(cx.body.rsplit_once(',')?.1), ..Identity::default() };
        cx.understood = true;
        None
    }),
    (" sent help message help-mpi-", folded),
    ("  Exit code:  ", |cx| {
        let exit = Exit { code: text::number_after(cx.body, "Exit code:"), blamed: true, ..Exit::default() };
        let who = std::mem::take(&mut cx.memory.mpi.ending);
        who.rank.and_then(|_| cx.report_exit(who, exit))
    }),
    (" RUNNING AT ", |cx| {
        let (rank, pid) = (text::index_after(cx.body, "RANK "), text::number_after(cx.body, "PID "));
        cx.memory.mpi.ending = Identity {
            rank,
            pid,
            host: text::word_after(cx.body, "RUNNING AT ").map(Into::into),
            ..Identity::default()
        };
        None
    }),
    ("=   KILLED BY SIGNAL: ", |cx| {
        banner(cx, Exit { signal: text::number_after(cx.body, "SIGNAL: "), ..Exit::default() })
    }),
    ("=   EXIT STATUS: ", |cx| {
        banner(cx, Exit { code: text::number_after(cx.body, "STATUS: "), ..Exit::default() })
    }),
    ("=   EXIT CODE: ", |cx| {
        let code = text::number_after(cx.body, "CODE: ")?;
        cx.memory.mpi.was_killed = code == 9;
        banner(
            cx,
            if matches!(code, 6..=11 | 15) {
                Exit { signal: Some(code), ..Exit::default() }
            } else {
                Exit { code: Some(code), ..Exit::default() }
            },
        )
    }),
    ("TERMINATED WITH THE EXIT STRING: ", |cx| {
        let signal = signal_number(text::after(cx.body, "EXIT STRING: ")?)
            .filter(|&signal| signal != 9 || cx.memory.mpi.was_killed);
        cx.written_by_launcher();
        cx.report_exit(
            Identity::default(),
            Exit { signal: Some(signal?), unreliable: true, ..Exit::default() },
        )
    }),
    // HPE MPT names the rank, and two lines later the signal.
    (" has terminated without calling MPI_Finalize", |cx| {
        cx.memory.mpi.ending =
            Identity { rank: text::index_after(cx.body, "MPI_COMM_WORLD rank "), ..Identity::default() };
        None
    }),
    ("MPT: Received signal ", |cx| {
        let exit = Exit { signal: text::number_after(cx.body, "signal "), blamed: true, ..Exit::default() };
        let who = std::mem::take(&mut cx.memory.mpi.ending);
        who.rank.and_then(|_| cx.report_exit(who, exit))
    }),
    ("internal ABORT - process ", |cx| {
        let who = Identity { rank: text::index_after(cx.body, "ABORT - process "), ..Identity::default() };
        who.rank.and_then(|_| cx.report_exit(who, Exit { signal: Some(6), ..Exit::default() }))
    }),
    (" MPI TASKS ) ", task_table),
    ("[mpiexec@", hydra_error),
    ("[proxy:", hydra_error),
    ("MPI_THREAD_", thread_level),
    ("MPICH Slingshot Network Summary", |cx| cx.say(Says::Finished)),
];

/// Hydra gives its function and source line only with an error, whatever the words: `main (pmip.c:122): text`.
fn hydra_error(cx: &mut Context) -> Option<()> {
    if cx.label.supervises && regex!(r"^\w+ \(\S+\.c:\d+\): ").is_match(cx.body) {
        let stated = cx.kind.severity.filter(|&severity| severity != Severity::Notice);
        // Hydra ends the job at its first error. After a rank's death, its errors are those of clearing up.
        cx.kind.severity =
            if cx.runs.has_died() { stated.or(Some(Severity::Error)) } else { Some(Severity::Fatal) };
        cx.memory.mpi.has_proxies = true;
    }
    None
}

fn call_name(call: &str) -> String {
    format!("MPI_{}", call.split_once('_').map_or(call, |(_, name)| name))
}

/// The head of an error stack names the rank; the lines below it do not.
fn mpich_error(cx: &mut Context) -> Option<()> {
    let head = regex!(
        r"(?:MPICH ERROR \[|^)Rank (\d+)\]? (?:\[[^\]]*\] )*\[([^\] ]+)\] |Abort\(\d+\) on node (\d+)"
    )
    .captures(cx.body)?;
    let rank = text::index(head.get(1).or(head.get(3))?.as_str())?;
    // A Cray XC prints a slot's name here, which is not the node's.
    let host =
        head.get(2).map(|host| host.as_str().to_owned()).filter(|_| text::holds(cx.body, "MPICH ERROR"));
    if let Some(id) =
        text::number_after::<u64>(cx.body, "[job id ").filter(|_| regex!(r"\[job id \d+\.").is_match(cx.body))
    {
        cx.note(Says::JobId(id.to_string()));
    }
    if cx.open().stream.who.task == Some(rank) {
        cx.learn(&Identity { rank: Some(rank), host, ..Identity::default() });
    } else {
        cx.written_by(Identity { rank: Some(rank), host, ..Identity::default() });
        cx.continues_while(is_in_error_stack);
    }
    cx.understood = true;
    Some(())
}

/// `PMPI_Wait(202)....: text`, or the copy of the stack that follows `aborting job:`.
fn is_in_error_stack(body: &[u8]) -> bool {
    let name = body.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    let is_entry = matches!(body[name..], [b'(', b'0'..=b'9', ..]) && !body.starts_with(b"Abort(");
    is_entry
        || [&b"(unknown)("[..], b"aborting job:", b"Fatal error in "]
            .iter()
            .any(|start| body.starts_with(start))
}

/// The call in which a rank failed is where it waited, once its error turns out to be a victim's.
pub fn failed_as_victim(cx: &mut Context, stream: usize) {
    if let Some((_, call)) = cx.memory.mpi.call.take_if(|(speaker, _)| *speaker == stream) {
        cx.streams.open[stream].push(rootrank_facts::Fact {
            line: cx.number,
            time: cx.time,
            text: text::quote(cx.text, 0),
            says: Says::Blocked(Wait { operation: Some(call), pairwise: true, ..Wait::default() }.into()),
        });
    }
}

/// Open MPI prints a text once, and counts the other processes that sent it.
fn folded(cx: &mut Context) -> Option<()> {
    let others =
        text::index(cx.body).filter(|_| text::holds(cx.body, "abort") || text::holds(cx.body, "fatal"))?;
    let facts = cx.streams.open.iter_mut().flat_map(|open| open.stream.facts.iter_mut().rev().take(8));
    let faults =
        facts.filter_map(|fact| if let Says::Fault(fault) = &mut fact.says { Some(fault) } else { None });
    let mut of_open_mpi =
        faults.filter(|fault| fault.rule.starts_with("openmpi.") && !fault.rule.ends_with("messages"));
    of_open_mpi
        .find(|fault| fault.rule.contains("abort-called") || fault.rule.contains("invalid"))?
        .others += others;
    None
}

fn mismatched(cx: &mut Context, sender: u32) -> Option<()> {
    let peer = Peer { rank: Some(sender), ..Peer::default() };
    cx.body
        .contains("truncated")
        .then(|| cx.say(Says::Accuses { peer: peer.into(), of: Accusation::Mismatched }))?
}

fn receive_source(cx: &mut Context) -> Option<()> {
    let source = regex!(r"(?:src=|\w, )(\d+), (?:[a-z]*tag=)?\d+, MPI_COMM_WORLD").captures(cx.body)?;
    cx.memory.mpi.source = Some((cx.speaker, text::index(&source[1])?));
    None
}

/// `libfabric:PID:TIME::cxi:…<warn> HOST: text`.
fn libfabric(cx: &mut Context) -> Option<()> {
    let pid = text::number_after(cx.body, "libfabric:")?;
    let host = text::after(cx.body, "> ")?.split_once(": ")?.0;
    let who = Identity {
        pid: Some(pid),
        host: Some(host.to_owned()).filter(|host| !host.contains(' ')),
        ..Identity::default()
    };
    if cx.is_identified() || cx.open().stream.who.task.is_some() {
        cx.learn(&who);
    } else {
        cx.written_by(who);
    }
    Some(())
}

fn learn_rank(cx: &mut Context, rank: u32) -> Option<()> {
    cx.is_identified().then(|| cx.learn(&Identity { rank: Some(rank), ..Identity::default() }))
}

/// `[[JOB,1],RANK][btl_…]`; with `,0]` in the middle it is a daemon's number.
fn open_mpi_name(cx: &mut Context) -> Option<()> {
    let name = regex!(r"(?:\[([\w.-]+)\])?\[\[\d+,[1-9]\d*\],(\d+)\]\[btl_").captures(cx.body)?;
    let host = name.get(1).map(|host| host.as_str()).or(text::word_after(cx.body, "] from ")).map(Into::into);
    cx.written_by(Identity { rank: text::index(&name[2]), host, ..Identity::default() });
    Some(())
}

fn noticed(cx: &mut Context) -> Option<()> {
    let who = Identity {
        rank: text::index_after(cx.body, "process rank "),
        pid: text::number_after(cx.body, "with PID ").filter(|&pid| pid != 0),
        host: text::word_after(cx.body, " on node ").map(Into::into),
        ..Identity::default()
    };
    let signal = text::number_after(cx.body, "on signal ");
    cx.written_by_launcher();
    if signal.is_none() {
        cx.memory.mpi.ending = who.clone();
    }
    // Without a signal, the rank left without finalizing, and its code is not given.
    cx.report_exit(who, Exit { signal, code: signal.is_none().then_some(1), blamed: true, ..Exit::default() })
}

/// Open MPI breaks its message at the width of a terminal.
fn wrapped_signal(cx: &mut Context) -> Option<()> {
    let signal = regex!(r"^(?:exited )?(?:on )?(?:signal )?(\d+) \(").captures(cx.body)?[1].parse().ok();
    let who = std::mem::take(&mut cx.memory.mpi.ending);
    who.rank.and_then(|_| cx.report_exit(who, Exit { signal, blamed: true, ..Exit::default() }))
}

/// Intel MPI prints a banner for each rank. MPICH prints one, often with the pid of a rank that it killed itself.
fn banner(cx: &mut Context, exit: Exit) -> Option<()> {
    let who = std::mem::take(&mut cx.memory.mpi.ending);
    cx.written_by_launcher();
    match who.rank {
        Some(_) => cx.report_exit(who, Exit { stopped: matches!(exit.signal, Some(9 | 15)), ..exit }),
        None => cx.report_exit(Identity { pid: None, ..who }, Exit { unreliable: true, ..exit }),
    }
}

/// `GLOBAL NODE 4 [ host ] : ( 8 MPI TASKS ) 32 33 …`
fn task_table(cx: &mut Context) -> Option<()> {
    let host = text::word_after(text::after(cx.body, "GLOBAL NODE ")?, "[")?;
    for rank in
        text::after(cx.body, "MPI TASKS )")?.split_ascii_whitespace().filter_map(text::index).take(1024)
    {
        cx.streams.about(Identity { rank: Some(rank), host: Some(host.into()), ..Identity::default() });
    }
    cx.understood = true;
    Some(())
}

fn thread_level(cx: &mut Context) -> Option<()> {
    let levels = regex!(r"MPI_THREAD_(?:SINGLE|FUNNELED|SERIALIZED|MULTIPLE)");
    let provided = text::after(cx.body, "rovided").unwrap_or(cx.body);
    let value = levels.find(provided).filter(|_| !text::holds(cx.body, "requi"))?.as_str().into();
    cx.say(Says::Setting(Setting { name: "MPI_THREAD_LEVEL".into(), value, ..Setting::default() }.into()))
}
