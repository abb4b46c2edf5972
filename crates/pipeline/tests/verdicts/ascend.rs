//! The three stages of an HCCL job.

use rootrank_pipeline::{
    Options,
    facts::{ActionKind, Note},
};

use crate::jobs::{Ascend, Logs, OPTIONS, gist};

#[test]
fn waits_are_followed_across_groups() {
    let verdict = Ascend::new(4).hang(6).logs.verdict();
    assert_eq!(gist(&verdict), "rank 6 on n1-1: job.rank-silent, high");
    assert_eq!(verdict.chain.iter().map(|hop| hop.count).sum::<usize>(), 15);
    assert_eq!(verdict.chain.last().unwrap().waits_for.to_string(), "6");
}

#[test]
fn the_minority_operation_is_to_blame() {
    assert_eq!(
        gist(&Ascend::new(2).all_wait(3, "AllGather", 0.0).logs.verdict()),
        "rank 3 on n1-0: job.operation-mismatch, high"
    );
}

#[test]
fn a_late_rank_is_told_from_a_fast_clock() {
    let skewed = || Ascend::at(0.0, vec![0.0, 400.0, -200.0], 1);
    assert_eq!(
        gist(&skewed().all_wait(9, "AllReduce", 340.0).logs.verdict()),
        "rank 9 on n1-2: job.rank-late, high"
    );
    assert_eq!(gist(&skewed().all_wait(9, "AllReduce", 0.0).logs.verdict()), "nobody: hang");
}

#[test]
fn the_operator_log_shows_a_difference_that_the_timeouts_do_not() {
    let mut job = Ascend::new(2).all_wait(0, "AllReduce", 0.0);
    for (rank, step) in (0..8).flat_map(|rank| (1..=50).map(move |step| (rank, step))) {
        let count = if (rank, step) == (5, 41) { 63 } else { 64 };
        job.info(rank, 900.0, &format!("Entry-HcclAllReduce: tag[AllReduce_world], sendBuf[0x1], recvBuf[0x1], count[{count}], dataType[float32], op[sum], localRank[{rank}], streamId[7],comm[0x1]"));
    }
    let verdict = job.logs.verdict();
    assert_eq!(gist(&verdict), "rank 5 on n1-1: job.operation-mismatch, high");
    assert_eq!(verdict.divergence.unwrap().sequence, Some(41));
}

#[test]
fn two_streams_on_one_communicator_explain_a_hang_that_nothing_else_does() {
    let mut job = Ascend::new(2).all_wait(0, "AllReduce", 0.0);
    for (rank, stream) in (0..8).flat_map(|rank| [(rank, 7), (rank, 2)]) {
        job.info(rank, 900.0, &format!("Entry-HcclAllReduce: tag[AllReduce_world], count[64], dataType[float32], streamId[{stream}],comm[0x1]"));
    }
    assert_eq!(job.logs.verdict().causes[0].id, "job.several-streams");
}

#[test]
fn failed_links_meet_at_one_card() {
    let mut job = Ascend::new(3).all_wait(0, "AllReduce", 0.0);
    for (from, to) in [(1, 5), (9, 5), (5, 9)] {
        job.error(
            from,
            1030.0,
            &format!("[Heartbeat]cqe err status[12], time:[2026-03-02 08:17:10.0], ip:[192.168.0.{to}]"),
        );
    }
    let verdict = job.logs.verdict();
    assert_eq!((verdict.roots[0].who.rank, verdict.causes[0].category.name()), (Some(5), "network"));
}

#[test]
fn a_chain_of_links_ends_at_the_rank_that_never_connected() {
    let mut job = Ascend::new(2);
    for (from, to) in [(0, 1), (1, 5), (4, 5), (7, 4)] {
        job.error(
            from,
            200.0,
            &format!(
                "   |  192.1.2.9({to})   |  16666  |   192.1.2.8({from})   |  0  |  client  | time out |"
            ),
        );
    }
    assert_eq!(gist(&job.logs.verdict()), "rank 5 on n1-1: job.rank-silent, high");
}

#[test]
fn the_roll_call_names_who_never_came() {
    let line = |text| format!("[ERROR] HCCL(7,python3):2026-03-02-08:02:00.000.000 [a.cc:1] [7]{text}");
    let lines = [
        "topo exchange server get socket timeout! timeout[120 s]",
        "[DisplayConnectionedRank]connected rankinfo[LINE 0]: [0000000000000000],[0000000000000001],[0000000000000003];",
        "HcclCommInitRootInfo failed, return[0x9], rankNum[4], rank[0], rootInfo identifier[10.0.0.1%eth0_60000_0_1772438400000000], server[10.0.0.1%eth0], logicDevId[0]",
    ];
    let logs = Logs::of(&[("pasted.txt", &lines.map(line).join("\n"))]);
    assert_eq!(gist(&logs.verdict()), "rank 2: job.rank-never-arrived, high");
}

#[test]
fn a_card_event_counts_only_near_the_failure() {
    let with_event = |time: &str| {
        let mut logs = Ascend::new(3).hang(6).logs;
        logs.add("n1-1/device_log/slog/dev-os-2/run/device-os/device-os_1.log", &format!("[EVENT] KERNEL(9,sklogd):{time}.000.000 [klogd.c:242] Event report. (dev_id=2; event_id=0x80e01801; assertion=1)"));
        logs.add(
            "n1-1/messages",
            "Mar  2 07:00:00 atlas-07 kernel: [1.000000] EXT4-fs error (device sdb): old",
        );
        logs.verdict()
    };
    let (near, old) = (with_event("2026-03-02-08:16:39"), with_event("2026-02-20-08:16:39"));
    assert_eq!((near.action.kind, near.action.hosts), (ActionKind::Exclude, vec!["atlas-07".to_owned()]));
    assert_eq!((old.causes[0].id.as_str(), old.action.kind), ("job.rank-silent", ActionKind::Investigate));
}

#[test]
fn the_last_attempt_is_judged_and_an_earlier_one_can_be_chosen() {
    let mut logs = Ascend::new(3).hang(2).logs;
    logs.0.extend(Ascend::at(1400.0, vec![0.0; 3], 1).hang(9).logs.0);
    let last = logs.verdict();
    assert_eq!((gist(&last).as_str(), last.attempts.len()), ("rank 9 on n1-2: job.rank-silent, high", 2));
    for options in [
        Options { attempt: Some(1), ..OPTIONS.clone() },
        Options { until: "2026-03-02 08:22".parse().ok(), ..OPTIONS.clone() },
    ] {
        assert_eq!(logs.verdict_with(&options).roots[0].who.rank, Some(2));
    }
}

#[test]
fn logs_that_just_stop_are_not_healthy() {
    let mut job = Ascend::new(2);
    job.logs.add("n1-0/train.log", "iteration 40/ 500 | loss 2.1");
    let stalled = job.logs.verdict();
    assert_eq!(gist(&stalled), "unknown");
    assert!(matches!(stalled.notes[..], [Note::LastProgress { step: Some(40), total: Some(500), .. }]));
    (0..8).for_each(|rank| job.info(rank, 900.0, "Entry-HcclCommDestroy: op_base comm destroy begin"));
    assert_eq!(gist(&job.logs.verdict()), "healthy");
}

#[test]
fn settings_that_differ_or_hide_the_first_error_are_reported() {
    let mut job = Ascend::new(2).hang(1);
    job.info(7, 2.0, "[HCCL_ENV] HCCL_BUFFSIZE set by environment to [400]M");
    job.info(0, 2.0, "[HCCL_ENV] HCCL_BUFFSIZE set by default to [200]M");
    job.info(0, 2.0, "[HCCL_ENV] HCCL_CONNECT_TIMEOUT set by environment to [7200]s");
    let verdict = job.logs.verdict();
    let leads: String = verdict.setting_leads.iter().map(|lead| lead.title.en.as_str()).collect();
    assert!(leads.contains("HCCL_BUFFSIZE") && leads.contains("HCCL_CONNECT_TIMEOUT"), "{leads}");
}

#[test]
fn a_rank_that_only_reports_its_own_heartbeat_as_lost_is_the_root() {
    let mut job = Ascend::new(2);
    let lost = format!("Location[IP/ID]:[{}/1], ExceptionType:[Heartbeat Lost Occurred]", job.server(5));
    job.error(5, 900.0, &format!("Cluster Exception {lost}"));
    assert!(gist(&job.logs.verdict()).starts_with("rank 5 on n1-1: job.rank-gone"));
}
