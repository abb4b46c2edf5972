//! What was written for an earlier release, or by it, works with this one. Digests and rule files are checked
//! in the pipeline's tests. Never change a file in `released/`: add a folder for a new release.

use std::{collections::BTreeSet, fs};

use serde_json::Value;

use crate::sandbox::Sandbox;

const REPORT: &str = include_str!("../released/1/report.json");
const THIRD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/3");
const FLAGS: &str = concat!(
    include_str!("../released/1/flags.txt"),
    include_str!("../released/2/flags.txt"),
    include_str!("../released/4/flags.txt")
);

#[test]
fn a_report_of_version_1_opens_whole() {
    for text in [REPORT, include_str!("../released/4/report.json")] {
        let report: rootrank_report::Report = serde_json::from_str(text).unwrap();
        assert_whole(text, &serde_json::to_value(report).unwrap());
    }
    let call = ["history", "--min-jobs", "1", "--format", "json", "report.json"];
    let card = &Sandbox::new().write("report.json", REPORT).run(&call).json()["cards"][0];
    assert_eq!((card["host"].as_str(), card["device"].as_u64()), (Some("worker-1"), Some(3)));
}

#[test]
fn a_saved_probe_opens_whole() {
    let saved = include_str!("../released/3/probe.json");
    let call = ["probe", "show", "--format", "json", "probe.json"];
    assert_whole(saved, &Sandbox::new().write("probe.json", saved).run(&call).json());
}

#[test]
fn a_recording_gives_its_verdict() {
    let report = Sandbox::new().run(&["analyze", "--format", "json", &format!("{THIRD}/recording")]).json();
    let root = &report["roots"][0];
    assert_eq!((root["host"].as_str(), root["device"].as_u64()), (Some("node1"), Some(1)), "{report}");
    assert_eq!(
        (&report["status"], &report["read"]["skipped"]),
        (&"degraded".into(), &Value::Array(Vec::new()))
    );
}

#[test]
fn the_stores_of_ascend_fd_still_apply() {
    let sandbox = Sandbox::new();
    for entry in fs::read_dir(format!("{THIRD}/stores")).unwrap().map(Result::unwrap) {
        let name = format!("home/.ascend_faultdiag/{}", entry.file_name().display());
        sandbox.write(&name, fs::read(entry.path()).unwrap());
    }
    assert_eq!(sandbox.run(&["config", "-s"]).json()["train_log_size"], 2048);
    sandbox.write("job.log", "CUDA out of memory in a probe only\nlicence seat refused\n");
    let report = sandbox.run(&["analyze", "--format", "json", "job.log"]).json();
    assert_eq!(report["failure"]["message"], "licence seat refused", "{report}");
}

fn assert_whole(stored: &str, opened: &Value) {
    let before = leaves("", &serde_json::from_str(stored).unwrap());
    let lost: Vec<_> = before.difference(&leaves("", opened)).cloned().collect();
    assert!(lost.is_empty(), "{lost:?}");
}

/// Each plain value, after its path.
fn leaves(path: &str, value: &Value) -> BTreeSet<String> {
    let below = |key: &dyn ToString, value| leaves(&format!("{path}/{}", key.to_string()), value);
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, value)| below(key, value)).collect(),
        Value::Array(list) => list.iter().enumerate().flat_map(|(at, value)| below(&at, value)).collect(),
        plain => [format!("{path} = {plain}")].into(),
    }
}

#[test]
fn every_released_command_and_flag_is_still_known() {
    let root = rootrank_cli::command();
    for line in FLAGS.lines() {
        let (flags, names): (Vec<_>, Vec<_>) = line.split(' ').partition(|word| word.starts_with('-'));
        let command = names.iter().fold(&root, |command, name| command.find_subcommand(name).expect(name));
        let mut known = BTreeSet::new();
        for argument in command.get_arguments() {
            let longs = argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
            known.extend(longs.map(|long| format!("--{long}")));
            known.extend(argument.get_short().map(|short| format!("-{short}")));
        }
        for flag in flags {
            assert!(known.contains(flag), "{names:?} {flag}");
        }
    }
}
