//! Launchers that say little about who died: DeepSpeed's and `torch.multiprocessing`.

use rootrank_facts::{Exit, Identity, Says, Severity};

use crate::{
    stream::context::{Context, Marker, python_exit},
    text::{self, regex},
};

pub const MARKERS: &[Marker] = &[
    ("global_rank_mapping=", rank_table),
    ("Killing subprocess ", |cx| {
        // It is printed for every child, the dead one included, so it only places the pid.
        let who = Identity { pid: text::number_after(cx.body, "Killing subprocess "), ..cx.outer() };
        cx.say_of(who, Says::Started)
    }),
    ("exits with return code = ", |cx| {
        // The command in this line is the last rank's, whoever died.
        let exit = Exit { unreliable: true, ..python_exit(text::number_after(cx.body, "return code = ")?) };
        cx.written_by_launcher();
        cx.note(Says::Launches);
        cx.report_exit(cx.outer(), exit)
    }),
    ("] Terminating process ", |cx| {
        let who = Identity { pid: text::number_after(cx.body, "Terminating process "), ..cx.outer() };
        text::holds(cx.body, " via signal ").then(|| cx.written_by_launcher())?;
        cx.say_of(who, Says::Exited(Exit { stopped: true, ..Exit::default() }))
    }),
    ("ProcessExitedException: process ", spawned),
    (" terminated with the following error:", |cx| {
        cx.died();
        cx.memory.announced = Some((cx.number, Severity::Fatal));
        cx.written_by(Identity {
            local_rank: Some(text::index_after(cx.body, "-- Process ")?),
            ..cx.outer()
        });
        cx.continues_while(|body| {
            body.starts_with(b"  ")
                || body.starts_with(b"Traceback")
                || body.starts_with(b"Original Traceback")
                || body.windows(6).take(60).any(|part| part == b"Error:")
        });
        None
    }),
];

fn rank_table(cx: &mut Context) -> Option<()> {
    cx.written_by_launcher();
    cx.note(Says::Launches);
    for row in regex!(r"'([^']+)': \[([0-9, ]+)\]").captures_iter(cx.body) {
        // Every node prints the whole table, so its own row is enough.
        if cx.outer().host.is_some_and(|host| host != row[1]) || &row[1] == "localhost" {
            continue;
        }
        for (local_rank, rank) in (0..64).zip(row[2].split(',').filter_map(text::index)) {
            cx.streams.about(Identity {
                host: Some(row[1].into()),
                rank: Some(rank),
                local_rank: Some(local_rank),
                ..Identity::default()
            });
        }
    }
    Some(())
}

fn spawned(cx: &mut Context) -> Option<()> {
    const SIGNALS: [(&str, i32); 6] =
        [("SIGABRT", 6), ("SIGBUS", 7), ("SIGFPE", 8), ("SIGKILL", 9), ("SIGSEGV", 11), ("SIGTERM", 15)];
    let local_rank = text::index_after(cx.body, "Exception: process ");
    let signal = SIGNALS.iter().find(|(name, _)| cx.body.contains(name)).map(|&(_, number)| number);
    let exit =
        Exit { signal, code: text::number_after(cx.body, "exit code "), blamed: true, ..Exit::default() };
    cx.end_traceback();
    cx.written_by_launcher();
    cx.report_exit(Identity { local_rank, ..cx.outer() }, exit)
}
