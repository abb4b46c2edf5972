//! The few fields of Kubernetes' objects that matter here.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

macro_rules! objects {
    ($($name:ident { $($field:ident: $kind:ty),+ $(,)? })+) => {
        $(#[derive(Debug, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $(pub $field: $kind),+ })+
    };
}

#[derive(Deserialize)]
pub struct List<T> {
    pub items: Vec<T>,
}

objects! {
    Metadata { name: String, uid: String, deletion_timestamp: Option<Timestamp>, annotations: BTreeMap<String, String> }
    Pod { metadata: Metadata, spec: PodSpec, status: PodStatus }
    PodSpec {
        node_name: String,
        hostname: Option<String>,
        host_network: bool,
        init_containers: Vec<ContainerSpec>,
        containers: Vec<ContainerSpec>,
    }
    ContainerSpec { name: String, restart_policy: String }
    PodStatus {
        phase: String,
        reason: String,
        message: String,
        pod_i_p: Option<String>,
        start_time: Option<Timestamp>,
        conditions: Vec<Condition>,
        init_container_statuses: Vec<Container>,
        container_statuses: Vec<Container>,
    }
    Condition { r#type: String, status: String, reason: String, message: String, last_transition_time: Option<Timestamp> }
    Container { name: String, restart_count: u32, state: State, last_state: State }
    State { waiting: Option<Waiting>, running: Option<Running>, terminated: Option<Terminated> }
    Waiting { reason: String, message: String }
    Running { started_at: Option<Timestamp> }
    Terminated { exit_code: i32, reason: String, message: String, finished_at: Option<Timestamp> }
    Event {
        involved_object: Subject,
        r#type: String,
        reason: String,
        message: String,
        last_timestamp: Option<Timestamp>,
        event_time: Option<Timestamp>,
    }
    Subject { kind: String, name: String, uid: String }
    Node { metadata: Metadata, status: NodeStatus }
    NodeStatus { conditions: Vec<Condition> }
}
