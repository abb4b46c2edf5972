//! NCCL and PyTorch jobs, known by their console alone.

use rootrank_pipeline::{
    Options,
    facts::{ActionKind, Note},
};

use crate::jobs::{Logs, OPTIONS, gist, nccl_hang, summary};

#[test]
fn the_silent_rank_is_the_root_and_the_launcher_is_contradicted() {
    let verdict = nccl_hang(3, 6).verdict();
    assert_eq!(gist(&verdict), "rank 6 on gpu1: job.rank-silent, high");
    assert!(verdict.notes.contains(&Note::LauncherBlamesVictim { ranks: "0,4,8".parse().unwrap() }));
}

#[test]
fn an_xid_reaches_its_rank_by_bus_address() {
    let mut logs = nccl_hang(3, 6);
    logs.add("gpu1/dmesg", "[Mon Mar  2 10:00:00 2026] NVRM: Xid (PCI:0000:2a:00): 79, pid='<unknown>', GPU has fallen off the bus.");
    logs.add("gpu0/dmesg", "[Sun Feb  1 10:00:00 2026] NVRM: Xid (PCI:0000:1a:00): 79, pid='<unknown>', GPU has fallen off the bus.");
    let verdict = logs.verdict();
    assert_eq!(gist(&verdict), "rank 6 on gpu1: nvidia.xid.79, high");
    assert_eq!((verdict.action.kind, verdict.action.hosts), (ActionKind::Exclude, vec!["gpu1".to_owned()]));
}

#[test]
fn shuffled_tracebacks_are_sorted_by_their_labels() {
    let console = " 0: [rank0]: Traceback (most recent call last):
 1: [rank1]: Traceback (most recent call last):
 1: [rank1]:     raise KeyError(name)
 0: [rank0]: RuntimeError: [pair.cc:553] Connection closed by peer [10.0.0.2]:24494
 1: [rank1]: KeyError: 'mask'";
    assert_eq!(gist(&Logs::of(&[("out", console)]).verdict()), "rank 1: python.exception, high");
}

#[test]
fn an_unlabelled_exception_belongs_to_the_one_rank_that_failed() {
    let stopped = "W0302 10:10:02.000000 77 api.py:897] Sending process 5000 closing signal SIGTERM";
    let console =
        format!("Traceback (most recent call last):\nKeyError: 'mask'\n{stopped}\n{}", summary("gpu0", 1, 1));
    assert_eq!(gist(&Logs::of(&[("out", &console)]).verdict()), "rank 1 on gpu0: python.exception, high");
}

#[test]
fn the_same_fault_everywhere_blames_nobody() {
    let mut logs = Logs::default();
    (0..4).for_each(|rank| {
        logs.add(
            "out",
            &format!("[rank{rank}]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."),
        )
    });
    assert_eq!(gist(&logs.verdict()), "nobody: device_oom");
}

#[test]
fn a_handled_exception_is_no_failure() {
    let console = "[rank0]: Traceback (most recent call last):\n[rank0]: KeyError: 'x'\n[rank0]: step 10/10\n[rank0]: training finished";
    assert_eq!(gist(&Logs::of(&[("out", console)]).verdict()), "healthy");
}

#[test]
fn an_unknown_fault_shows_what_only_the_root_printed() {
    let with = |last: &str| {
        let mut logs = nccl_hang(1, 2);
        let lines =
            (0..4).map(|rank| format!("[rank{rank}]: opened shard {rank}\n")).collect::<String>() + last;
        logs.0.get_mut("gpu0/train.log").unwrap().splice(..0, lines.bytes());
        logs
    };
    let logs = with("[rank2]: flux capacitor is sulking\nmounting slowly\n");
    let texts = |options: &Options| {
        logs.verdict_with(options).unusual.into_iter().map(|quote| quote.text).collect::<Vec<_>>()
    };
    assert_eq!(texts(&OPTIONS), ["[rank2]: flux capacitor is sulking"]);
    let good = tempfile::tempdir().unwrap();
    with("[rank1]: flux capacitor is sulking\n").write(good.path());
    assert_eq!(
        texts(&Options { baseline: vec![good.path().into()], ..OPTIONS.clone() }),
        ["mounting slowly"]
    );
}

#[test]
fn retries_that_run_out_towards_a_dead_peer_mark_a_victim() {
    let console = "n1:40:41 [0] NCCL INFO comm 0x1 rank 0 nranks 2 cudaDev 0 busId 1a000 - Init COMPLETE
n2:50:51 [0] NCCL INFO comm 0x1 rank 1 nranks 2 cudaDev 0 busId 1a000 - Init COMPLETE
n1:40:42 [0] transport/net_ib.cc:1 NCCL WARN NET/IB : Got completion from peer n2<41873> with status=12 opcode=0 len=0 vendor err 129 (Send)
srun: error: n2: task 1: Killed";
    assert_eq!(gist(&Logs::of(&[("out", console)]).verdict()), "rank 1 on n2: process.killed, high");
}
