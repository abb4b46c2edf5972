//! `server-info.json` and `mindie-cluster-info.json`

use rootrank_facts::{Log, Says, Source};
use serde_json::{Value, json};

use crate::{
    inference::Service,
    logs::{base_name, text_of},
};

pub fn describe(logs: &[&Log]) -> Vec<(&'static str, Value)> {
    let mut service = Service::default();
    for log in
        logs.iter().filter(|log| log.source == Source::Inference || log.path.contains("mindie_cluster_log"))
    {
        service.read(base_name(&log.path), &text_of(log));
    }
    let mut server = json!({
        "container_ip": service.address,
        "device_info": service.cards,
        "link_error_info": service.failed_links,
        "pull_kv_error_info": service.failed_pulls,
    });
    for log in logs {
        add_serials(&mut server, log);
        match base_name(&log.path) {
            "mdb_info.log" => add_place(&mut server, &text_of(log)),
            "diag_display_info.txt" => add_switch_place(&mut server, &text_of(log)),
            _ => {}
        }
    }
    let instances =
        (!service.instances.is_empty()).then(|| ("mindie-cluster-info.json", json!(service.instances)));
    [("server-info.json", server)].into_iter().chain(instances).collect()
}

fn add_serials(server: &mut Value, log: &Log) {
    for fact in log.streams.iter().flat_map(|stream| &stream.facts) {
        if let Says::Is(who) = &fact.says
            && let Some(serial) = &who.serial
        {
            let is_board = fact.text.contains("Board Serial") || fact.text.contains("outbuf=");
            server[if is_board { "Board Serial Number" } else { "Serial Number" }] = serial.as_str().into();
        }
    }
}

fn word_after<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    text.split_once(key)?.1.split_whitespace().next()
}

fn add_number(server: &mut Value, key: &str, word: Option<&str>) {
    if let Some(number) = word.and_then(|word| word.parse::<u64>().ok()) {
        server[key] = number.into();
    }
}

/// A controller's account of where its machine stands in a super pod.
fn add_place(server: &mut Value, text: &str) {
    for key in ["ServerIndex", "SuperPodId", "SuperPodSize"] {
        add_number(
            server,
            key,
            text.split_once(&format!(".{key}")).and_then(|(_, rest)| word_after(rest, "value:")),
        );
    }
}

fn add_switch_place(server: &mut Value, text: &str) {
    let Some((_, rest)) = text.split_once("set switch-position") else { return };
    ["level", "switchId"].into_iter().for_each(|key| add_number(server, key, word_after(rest, key)));
    if let Some(name) = word_after(rest, "superpod configuration typical") {
        server["configName"] = name.into();
    }
}
