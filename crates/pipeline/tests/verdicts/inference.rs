//! A MindIE service, whose instances each count their ranks from 0.

use rootrank_pipeline::{
    Options,
    facts::{Status, Verdict},
};

use crate::jobs::{Ascend, Logs, OPTIONS, certain_ranks};

fn log(logs: &mut Logs, node: u32, pid: u32, level: &str, text: &str) {
    let line = format!("[2026-03-02 08:00:00.023+0800] [{pid}] [7] [llm] [{level}] [a.py:1] : {text}");
    logs.add(&format!("n{node}/mindie/log/debug/mindie-llm_{pid}_202603020800.log"), &line);
}

/// Three instances of two nodes with two cards each. In the second a card runs out of memory, and the first loses it.
fn service(introduce: impl Fn(&mut Logs, u32)) -> Logs {
    let mut logs = Logs::default();
    (0..6).for_each(|node| introduce(&mut logs, node));
    log(&mut logs, 3, 401, "ERROR", "RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB");
    log(&mut logs, 0, 400, "ERROR", "10.9.0.0 pull kv from 10.9.3.1 failed, error code is MIE05E01001A.");
    logs
}

fn workers(logs: &mut Logs, node: u32) {
    for card in 0..2 {
        let (rank, instance) = (node % 2 * 2 + card, 70 + node / 2);
        let text = format!(
            "[Config]>>> local link info: global_rank = {rank}, local_host_ip = 172.26.0.{node}, local_instance_id = \
             {instance}, local_device_ip = 10.9.{node}.{card}, local_logic_device_id = {card}, local_physical_device_id = {card}."
        );
        log(logs, node, 400 + card, "INFO", &text);
    }
}

fn rank_table(logs: &mut Logs, node: u32) {
    let server = |node: u32| {
        format!(
            r#"{{"device":[{{"device_id":"0"}}],"server_id":"10.1.0.{node}","container_ip":"172.26.0.{node}"}}"#
        )
    };
    let table = format!(
        r#"{{"status":"completed","server_list":[{},{}]}}"#,
        server(node / 2 * 2),
        server(node / 2 * 2 + 1)
    );
    logs.add(&format!("n0/mindie/log/mindie_cluster_log/pod-{node}.log"), &table);
    log(logs, node, 300, "INFO", &format!("localIp is 172.26.0.{node}"));
}

fn outcomes(verdict: &Verdict) -> Vec<(&str, Option<&str>)> {
    verdict
        .instances
        .iter()
        .map(|instance| (&*instance.name, instance.cause.as_ref().map(|cause| &*cause.id)))
        .collect()
}

#[test]
fn each_instance_has_its_answer_and_the_report_is_of_the_one_that_failed_by_itself() {
    let logs = service(workers);
    let verdict = logs.verdict();
    assert_eq!(
        outcomes(&verdict),
        [("70", Some("mindie.kv-pull-failed")), ("71", Some("npu.out-of-memory")), ("72", None)]
    );
    let who = &verdict.roots[0].who;
    assert_eq!((who.rank, who.host.as_deref(), who.device), (Some(3), Some("n3"), Some(1)));
    assert_eq!((&verdict.instances[1].roots, verdict.job.processes.len()), (&verdict.roots, 4));
    let other =
        logs.verdict_with(&Options { attempt: Some(verdict.instances[0].attempt), ..OPTIONS.clone() });
    assert_eq!((other.status, &*other.causes[0].id), (Status::Failed, "mindie.kv-pull-failed"));
}

#[test]
fn rank_tables_name_the_instances_with_or_without_the_workers_own_lines() {
    let expected = [
        ("172.26.0.0-172.26.0.1", Some("mindie.kv-pull-failed")),
        ("172.26.0.2-172.26.0.3", Some("npu.out-of-memory")),
        ("172.26.0.4-172.26.0.5", None),
    ];
    assert_eq!(outcomes(&service(rank_table).verdict()), expected);
    let both = |logs: &mut Logs, node| {
        rank_table(logs, node);
        workers(logs, node);
    };
    assert_eq!(outcomes(&service(both).verdict()), expected);
}

#[test]
fn an_instance_that_hangs_is_judged_by_its_library_logs_beside_one_that_runs() {
    let mut logs = Ascend::at(0.0, vec![0.0; 2], 1).hang(6).logs;
    logs.0.extend(Ascend::at(60.0, vec![0.0; 2], 2).logs.0);
    for (instance, node) in [(1, 0), (1, 1), (2, 0), (2, 1)] {
        logs.add(
            &format!("n{instance}-{node}/mindie/log/debug/mindie-llm_400_202603020800.log"),
            &format!("[2026-03-02 08:01:00.0+0800] [400] [7] [llm] [INFO] local link info: local_instance_id = {instance}."),
        );
    }
    let verdict = logs.verdict();
    assert_eq!(outcomes(&verdict), [("1", Some("job.rank-silent")), ("2", None)]);
    assert_eq!(certain_ranks(&verdict), [Some(6)]);
}
