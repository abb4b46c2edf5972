//! MindIE: which instance of the service a node or a worker belongs to, and each worker's rank and card.

use rootrank_facts::{Arrange, Identity, Says, Serving};
use serde_json::Value;

use crate::{
    stream::context::{Context, Marker},
    text::{self, regex},
};

pub const MARKERS: &[Marker] = &[
    ("local link info", introduction),
    ("] [ERROR] [", error),
    ("localIp is ", address),
    ("\"server_list\"", rank_table),
];

/// From `[time] [pid] [thread] [component]`.
fn pid(line: &str) -> Option<u32> {
    regex!(r"^\[\d{4}-[^\]]+\] ?\[(\d+)\] ?\[").captures(line)?[1].parse().ok()
}

fn introduction(cx: &mut Context) -> Option<()> {
    let value = |key: &str| text::word_after(text::after(cx.text, key)?, "=");
    let number = |key: &str| value(key).and_then(text::index);
    let instance = value("local_instance_id").map(|name| Serving { name: name.into(), nodes: Vec::new() });
    let who = Identity {
        likely_rank: number("global_rank"),
        device: number("local_physical_device_id"),
        logical_device: number("local_logic_device_id"),
        ports: value("local_device_ip").into_iter().map(Into::into).collect(),
        ..Identity::default()
    };
    let pid = pid(cx.text)?;
    cx.memory.inference_workers.insert(pid);
    cx.written_by(Identity { pid: Some(pid), ..cx.outer() });
    cx.learn(&who);
    cx.note(Says::Serves(instance?.into()))
}

/// The other processes of a node are servers, whose errors are the whole instance's.
fn error(cx: &mut Context) -> Option<()> {
    let workers = Some(&cx.memory.inference_workers).filter(|workers| !workers.is_empty())?;
    let pid = pid(cx.text).filter(|pid| workers.contains(pid))?;
    cx.written_by(Identity { pid: Some(pid), ..cx.outer() });
    None
}

fn address(cx: &mut Context) -> Option<()> {
    let address =
        text::word_after(cx.text, "localIp is ").filter(|word| word.parse::<std::net::Ipv4Addr>().is_ok())?;
    cx.learn(&Identity { address: Some(address.into()), ..Identity::default() });
    None
}

/// A pod prints the table of its own instance, or that of the whole service with a group for each.
fn rank_table(cx: &mut Context) -> Option<()> {
    let table: Value = serde_json::from_str(cx.body).ok()?;
    let groups = table["server_group_list"].as_array().map_or(std::slice::from_ref(&table), Vec::as_slice);
    for group in groups.iter().filter(|_| table["status"] == "completed") {
        // A controller and a coordinator have groups too, but no cards.
        let servers = || {
            group["server_list"].as_array().into_iter().flatten().filter(|server| server["device"].is_array())
        };
        let addresses = |key: &'static str| servers().filter_map(move |server| server[key].as_str());
        let mut containers: Vec<_> = addresses("container_ip").collect();
        containers.arrange();
        if !containers.is_empty() {
            let nodes = addresses("container_ip").chain(addresses("server_id")).map(Into::into).collect();
            cx.note(Says::Serves(Serving { name: containers.join("-"), nodes }.into()));
        }
    }
    None
}
