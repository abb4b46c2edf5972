//! Messages of several lines, as loggers, grep and kills leave them.

use crate::jobs::{Logs, gist};

const FRAMES: [&str; 3] = [
    "Traceback (most recent call last):",
    "  File \"train.py\", line 9, in main",
    "    except KeyError: step()",
];

fn log(prefix: &str, ending: &[&str]) -> Logs {
    let frames = FRAMES.map(|line| format!("{prefix}{line}\n")).concat();
    Logs::of(&[("job.log", &format!("{frames}{}", ending.join("\n")))])
}

/// The id and the line of each finding.
fn found(logs: &Logs) -> Vec<(String, String)> {
    logs.verdict().findings.into_iter().map(|finding| (finding.id, finding.evidence.text)).collect()
}

#[test]
fn an_exception_is_found_behind_an_unknown_prefix() {
    let line = "10:00:01 trainer | ShardError: no such shard";
    assert_eq!(found(&log("10:00:01 trainer | ", &[line])), [("python.exception".into(), line.into())]);
}

#[test]
fn an_exception_without_a_label_is_of_the_frames_above_it() {
    assert!(gist(&log("[rank3]: ", &["ShardError: no"]).verdict()).starts_with("rank 3: python.exception"));
}

#[test]
fn a_cut_traceback_is_listed_and_takes_no_other_line_for_its_exception() {
    for ending in [&[][..], &["[rank4]: retrying after OSError: busy"], &["a", "b", "c", "saw OSError: busy"]]
    {
        let ids: Vec<_> = found(&log("[rank3]: ", ending)).into_iter().map(|(id, _)| id).collect();
        assert_eq!(ids, ["python.traceback-cut"], "{ending:?}");
    }
}

#[test]
fn keywords_on_several_lines_must_have_one_writer() {
    let ids = |second: u32| {
        let text =
            format!("[rank1]: Invalid device ID.\n[rank{second}]: Check whether the device ID is valid");
        Vec::from_iter(found(&Logs::of(&[("job.log", &text)])).into_iter().map(|(id, _)| id))
    };
    assert_eq!(ids(1), ["torch-npu.invalid-device"]);
    assert_eq!(ids(2), [""; 0]);
}
