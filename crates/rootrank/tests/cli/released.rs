//! What was written for an earlier release, or by it, works with this one. Digests and rule files are checked
//! in the pipeline's tests. Never change a file in `released/`: add a folder for a new release.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::sandbox::Sandbox;

const REPORT: &str = include_str!("../released/1/report.json");
const FLAGS: &str = concat!(include_str!("../released/1/flags.txt"), include_str!("../released/2/flags.txt"));

#[test]
fn a_report_of_version_1_opens_whole() {
    let report: rootrank_report::Report = serde_json::from_str(REPORT).unwrap();
    let (before, after) = (serde_json::from_str(REPORT).unwrap(), serde_json::to_value(report).unwrap());
    let lost: Vec<_> = leaves("", &before).difference(&leaves("", &after)).cloned().collect();
    assert!(lost.is_empty(), "{lost:?}");
    let call = ["history", "--min-jobs", "1", "--format", "json", "report.json"];
    let card = &Sandbox::new().write("report.json", REPORT).run(&call).json()["cards"][0];
    assert_eq!((card["host"].as_str(), card["device"].as_u64()), (Some("worker-1"), Some(3)));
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
    let root = rootrank::command();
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
