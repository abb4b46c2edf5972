//! The fuzzer's way past `kubectl`.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::{
    Query,
    objects::{Event, List, Node, Pod},
    status,
};
use crate::Span;

/// Takes the items of one list as pods, as events and as nodes.
pub fn parse_as_every_object(list: &[u8]) {
    fn items<T: DeserializeOwned>(list: &[u8]) -> Vec<T> {
        serde_json::from_slice(list).map_or(Vec::new(), |list: List<T>| list.items)
    }
    let (pods, events, nodes) = (items::<Pod>(list), items::<Event>(list), items::<Node>(list));
    let query = Query { target: "train", options: &[], time: Duration::ZERO };
    let span = Span { since: Some(0), until: None };
    for pod in &pods {
        let _ = (query.member(pod), query.logs(pod, 0), status::of_pod(pod));
    }
    status::events(events.iter().filter(|event| status::is_left_by(query.target, event, &[], span)));
    status::of_nodes(nodes.iter(), span).iter().for_each(|trouble| drop(trouble.line()));
}
