use rootrank_facts::{Measured, StepWork, Work};

use super::*;

fn read(path: &str, text: &str) -> Reading {
    Format::of(path, text.as_bytes()).expect("a known format").read(path, &mut text.as_bytes())
}

fn work(measure: &Measure) -> &Work {
    let Measured::Work(work) = &measure.data else { panic!("{measure:?}") };
    work
}

const CARD: &str = "time,dev_id,freq,temp\n1670945340,2,1800,40.5\n1670945355,2,1200,106\n";

#[test]
fn a_spreadsheet_s_copy_reads_the_same() {
    let saved = "Card 2;;;\r\n\r\n\"Temp\";\"Freq\";\"Dev ID\";\"Time\"\r\n106;1.200;2;13.12.2022 15:29:15\r\n;;;\r\n\
        41;N/A;2;13.12.2022 15:29:05\r\n40,5;1.800;2;13.12.2022 15:29:00\r\n";
    let plain = read("a.csv", CARD);
    let Measured::Clock(series) = &plain.measures[0].data else { panic!() };
    assert_eq!(
        Vec::from_iter(series.points().iter().map(|it| (it.value.frequency, it.value.hot))),
        [(1800.0, 0.0), (1200.0, 1.0)]
    );
    assert_eq!(read("a.csv", saved), plain);
    assert_eq!(read("a.csv", &CARD.replace(',', "\t")), plain);
}

#[test]
fn what_cannot_be_read_is_named() {
    let problem = |path, text: &str| read(path, text).problem.unwrap();
    assert_eq!(
        problem("a.csv", &CARD.replace("1200", "fast")),
        "line 3: freq \"fast\" is not a number (1 of 2 rows left out)"
    );
    assert!(
        problem("a.csv", &CARD.replace("1670945340", "03/04/2022 10:00")).contains("the day or the month")
    );
    assert!(problem("npu_smi_2_details.csv", &CARD.replace("freq", "clock")).ends_with("no column freq"));
    assert!(problem("a.csv", "rank,step,operation,seconds\n0,1,forward,2\n").ends_with("no column duration"));
    assert!(problem("a.csv", &CARD.replace("temp", "format_version")).contains("newer rootrank"));
    assert!(problem("a.csv", &format!("{CARD}\"{}", "x\n".repeat(1 << 20))).contains("does not end"));
    assert!(Format::of("slurm-1.out", format!("{CARD}Segmentation fault\n").as_bytes()).is_none());
    assert!(Format::of("train.log", b"time,loss,lr\n1,2,3\n").is_none());
}

#[test]
fn a_gpu_s_reasons_come_as_a_mask_or_in_words() {
    let flags = |column: &str, cell: &str| {
        let head = format!("timestamp, index, clocks.current.sm [MHz], utilization.gpu [%], {column}\n");
        let reading =
            read("gpu.csv", &format!("{head}2026/03/02 10:15:00.123, 3, 900 MHz, 99 %, {cell}\n{head}"));
        let Measured::Clock(series) = &reading.measures[0].data else { panic!() };
        assert_eq!((reading.measures[0].who.device, &reading.problem), (Some(3), &None));
        let sample = series.points()[0].value;
        [sample.idle, sample.hot, sample.braked]
    };
    assert_eq!(flags("clocks_throttle_reasons.active", "0x0000000000000048"), [0.0, 1.0, 0.0]);
    assert_eq!(flags("clocks_event_reasons.active", "0x0000000000000001"), [1.0, 0.0, 0.0]);
    assert_eq!(flags("clocks_event_reasons.hw_power_brake_slowdown", "Active"), [0.0, 0.0, 1.0]);
    assert_eq!(flags("clocks_event_reasons.hw_thermal_slowdown", "Not Active"), [0.0; 3]);
}

#[test]
fn counters_wrap_and_reset() {
    let mut text = String::from(
        "timestamp,roce_tx_all_pkt_num,roce_rx_all_pkt_num,mac_rx_pfc_pkt_num,mac_tx_pfc_pkt_num\n",
    );
    for at in 0..20_u32 {
        let packets = (u32::MAX - 4500).wrapping_add(at * 1000);
        text += &format!("{at},{packets},{packets},{},0\n", if at == 12 { 0 } else { 9_000_000 + at * 10 });
    }
    let measure = read("n/npu_5_details.csv", &text).measures.remove(0);
    let Measured::Port { series, .. } = measure.data else { panic!() };
    assert_eq!((measure.who.device, series.points().len()), (Some(5), 15));
    assert!(
        series.points().iter().all(|point| (point.value.sent, point.value.pauses_received) == (1000.0, 10.0))
    );
}

#[test]
fn cpu_use_reads_alike_from_json_and_from_a_table_that_passes_midnight() {
    let json = r#"{"ma_node_mem_used": [[1, 2]], "ma_node_cpu_7": [[1670975940, "12.5"], [1670976000, 13]]}"#;
    let table = "time,pid,cpu\n2022-12-13 23:59:00,7,12.5\n2022-12-13 00:00:00,7,13\n";
    assert_eq!(read("host_metrics_64.json", json), read("process_64.csv", table));
    assert_eq!(read("process_64.csv", table).measures[0].who.pid, Some(7));
}

#[test]
fn a_plain_table_parts_work_from_waiting() {
    let text = "rank,step,operation,duration,stage\n1,7,forward,1,2\n1,7,backward,2,2\n1,7,All-Reduce,4,2\n1,7,recv,1,2\n";
    let steps = vec![StepWork { step: 7, working: 3.0, waiting: 5.0 }];
    assert_eq!(*work(&read("t.csv", text).measures[0]), Work { stage: Some(2), pipelined: true, steps });
}

#[test]
fn msprof_s_tables_give_ranks_and_stages() {
    let columns = "Computing,Communication(Not Overlapped),Free,Bubble";
    let path = "p/node_a_812_20260302101500123_ascend_pt/ASCEND_PROFILER_OUTPUT/step_trace_time.csv";
    let own =
        read(path, &format!("Device_id,Step,{columns}\n3,11,1500000,250000,500000,0\n")).measures.remove(0);
    assert_eq!((own.who.host.as_deref(), own.who.pid, own.who.device), (Some("node_a"), Some(812), Some(3)));
    assert_eq!(work(&own).steps, [StepWork { step: 11, working: 2.0, waiting: 0.25 }]);

    let rows = ",rank,0,1,1,1,1\n,rank,2,1,1,1,1\n,stage,\"(0, 1)\",1,1,1,1\n,stage,\"(2, 3)\",1,1,1,1\n";
    let all = read("cluster_step_trace_time.csv", &format!("Step,Type,Index,{columns}\n{rows}")).measures;
    assert_eq!(
        Vec::from_iter(all.iter().map(|it| (it.who.rank, work(it).stage))),
        [(Some(0), Some(0)), (Some(2), Some(1))]
    );
}

#[test]
fn communication_that_hides_behind_work_is_no_wait() {
    let event = |cat, name, start: u32, seconds: u32| {
        format!(r#"{{"ph":"X","cat":"{cat}","name":"{name}","pid":"any","ts":{start}e6,"dur":{seconds}e6}}"#)
    };
    let events = [
        event("user_annotation", "ProfilerStep#4", 0, 10),
        event("gpu_user_annotation", "ProfilerStep#4", 1, 3),
        event("user_annotation", "nccl:all_reduce", 0, 1),
        event("kernel", "gemm", 1, 5),
        event("kernel", "ncclDevKernel_AllReduce_Sum", 4, 5),
    ];
    let trace = format!(
        r#"{{"schemaVersion":1,"distributedInfo":{{"rank":3}},"traceEvents":[{}]}}"#,
        events.join(",")
    );
    let measure = read("trace.json", &trace).measures.remove(0);
    assert_eq!(
        (measure.who.rank, work(&measure).steps[0]),
        (Some(3), StepWork { step: 4, working: 7.0, waiting: 3.0 })
    );
    assert!(read("trace.json", &trace[..200]).problem.unwrap().contains("EOF"));
}
