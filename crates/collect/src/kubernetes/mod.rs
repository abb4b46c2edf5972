//! Asks Kubernetes about a job: its pods, their logs and endings, its events and its nodes.

pub(crate) mod fuzzing;
mod objects;
mod status;

use std::{collections::BTreeSet, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use rootrank_cluster::{Limits, Route, ask};
use rootrank_facts::Arrange;
use serde::de::DeserializeOwned;

use self::objects::{Container, Event, List, Node, Pod};
use crate::{
    Job, Span,
    job::{self, Member, Record, RecordText, gap},
    store::file_name,
};

/// The labels under which operators put a job's name on its pods.
const NAME_LABELS: &[&str] = &[
    "job-name",
    "volcano.sh/job-name",
    "training.kubeflow.org/job-name",
    "jobset.sigs.k8s.io/jobset-name",
    "leaderworkerset.sigs.k8s.io/name",
];

pub struct Query<'a> {
    /// A job's name, or a label selector.
    pub target: &'a str,
    /// For every call of `kubectl`, such as the namespace.
    pub options: &'a [String],
    pub time: Duration,
}

pub fn job(query: &Query) -> Result<Job> {
    let name = Some(query.target).filter(|target| !target.contains(['=', '(', '!', ',', '/']));
    let pods = query.pods(name)?;
    let is_over = |pod: &Pod| matches!(pod.status.phase.as_str(), "Succeeded" | "Failed");
    let running = !pods.iter().all(is_over);
    let endings = pods
        .iter()
        .flat_map(containers)
        .filter_map(|container| container.state.terminated.as_ref()?.finished_at);
    let span = Span {
        since: pods.iter().filter_map(|pod| pod.status.start_time).min().map(|time| time.as_second()),
        until: endings.max().filter(|_| !running).map(|time| time.as_second()),
    };
    let mut job = Job {
        name: format!("kube-{}", file_name(query.target)),
        span,
        running,
        contained: true,
        ..Job::default()
    };
    let events = query.list::<Event>(&["events"]).unwrap_or_else(|error| {
        job.gaps.push(gap("events", format!("{error:#}")));
        Vec::new()
    });
    for (at, pod) in pods.iter().enumerate() {
        job.members.push(query.member(pod));
        job.records.extend(query.logs(pod, at));
        let text = status::of_pod(pod)
            + &status::events(events.iter().filter(|event| event.involved_object.uid == pod.metadata.uid));
        job.records.extend((!text.is_empty()).then(|| Record::known(Some(at), job::STATUS, text)));
    }
    let text = status::events(
        events.iter().filter(|event| name.is_some_and(|name| status::is_left_by(name, event, &pods, span))),
    );
    ensure!(
        !pods.is_empty() || !text.is_empty(),
        "no pod or event of {} is left in this namespace",
        query.target
    );
    job.records.extend((!text.is_empty()).then(|| Record::known(None, "events.txt", text)));
    let names: BTreeSet<_> = pods.iter().map(|pod| pod.spec.node_name.as_str()).collect();
    match query.list::<Node>(&["nodes"]) {
        Ok(nodes) => {
            job.troubles = status::of_nodes(
                nodes.iter().filter(|node| names.contains(node.metadata.name.as_str())),
                span,
            );
        }
        Err(error) => job.gaps.push(gap("nodes", format!("{error:#}"))),
    }
    Ok(job)
}

fn containers(pod: &Pod) -> impl Iterator<Item = &Container> {
    // An init container that did its work is no part of the job.
    let has_failed = |container: &&Container| {
        [&container.state, &container.last_state]
            .iter()
            .find_map(|state| state.terminated.as_ref())
            .is_some_and(|end| end.exit_code != 0)
    };
    // A sidecar is listed among them, and is killed when the job is done.
    let is_sidecar = |container: &Container| {
        pod.spec
            .init_containers
            .iter()
            .any(|spec| spec.name == container.name && spec.restart_policy == "Always")
    };
    let setting_up =
        pod.status.init_container_statuses.iter().filter(move |container| !is_sidecar(container));
    setting_up.filter(has_failed).chain(&pod.status.container_statuses)
}

impl Query<'_> {
    fn list<T: DeserializeOwned>(&self, arguments: &[&str]) -> Result<Vec<T>> {
        let mut command = Command::new("kubectl");
        command.args(self.options).args(["get", "--output=json"]).args(arguments);
        let mut text = Vec::new();
        ask(command, Limits { time: self.time, bytes: 1 << 30 }, &mut text)?;
        Ok(serde_json::from_slice::<List<T>>(&text).context("cannot read kubectl's answer")?.items)
    }

    fn pods(&self, name: Option<&str>) -> Result<Vec<Pod>> {
        let selectors = name.map_or(vec![self.target.into()], |name| {
            NAME_LABELS.iter().map(|label| format!("{label}={name}")).collect()
        });
        for selector in selectors {
            let pods = self
                .list::<Pod>(&["pods", &format!("--selector={selector}")])
                .context("cannot list the pods")?;
            if !pods.is_empty() {
                return Ok(pods.into_iter().filter(|pod| Route::is_name(&pod.metadata.name)).collect());
            }
        }
        Ok(Vec::new())
    }

    fn member(&self, pod: &Pod) -> Member {
        let name = &pod.metadata.name;
        let mut running: Vec<_> =
            containers(pod).filter(|container| container.state.running.is_some()).collect();
        let default = pod.metadata.annotations.get("kubectl.kubernetes.io/default-container");
        // The statuses are sorted by name, but kubectl's default is the first container of the spec.
        let position = |name| pod.spec.containers.iter().position(|spec| &spec.name == name);
        running.arrange_by_key(|&container| (Some(&container.name) != default, position(&container.name)));
        let route = |container: &Container| Route::Pod {
            pod: name.clone(),
            container: Some(container.name.clone()),
            options: self.options.into(),
        };
        let hostname = if pod.spec.host_network {
            &pod.spec.node_name
        } else {
            pod.spec.hostname.as_ref().unwrap_or(name)
        };
        Member {
            name: name.clone(),
            node: pod.spec.node_name.clone(),
            pod: Some(job::Pod {
                hostname: hostname.clone(),
                address: pod.status.pod_i_p.clone(),
                ending: status::ending(pod),
            }),
            routes: running.into_iter().take(1).map(route).collect(),
        }
    }

    fn logs(&self, pod: &Pod, member: usize) -> Vec<Record> {
        let mut records = Vec::new();
        for container in containers(pod) {
            let mut add = |ending: &str, is_previous: bool, is_over: bool| {
                let mut arguments = self.options.to_vec();
                arguments.extend([
                    "logs".into(),
                    pod.metadata.name.clone(),
                    format!("--container={}", container.name),
                ]);
                arguments.extend(is_previous.then(|| "--previous".into()));
                let version = is_over.then(|| format!("{} {}", pod.metadata.uid, container.restart_count));
                let text = RecordText::Kubectl { arguments, version };
                records.push(Record {
                    member: Some(member),
                    file: format!("{}{ending}", container.name),
                    text,
                });
            };
            if container.last_state.terminated.is_some() {
                add(".previous.log", true, container.state.waiting.is_none());
            }
            // While a container waits to restart, its log is the previous one.
            if container.state.waiting.is_none() {
                add(".log", false, container.state.terminated.is_some());
            }
        }
        records
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_container_that_kubectl_would_enter_is_entered() {
        let running = |name| json!({"name": name, "state": {"running": {}}});
        let entered = |annotations| {
            let pod = json!({
                "metadata": {"annotations": annotations},
                "spec": {"containers": [{"name": "pytorch"}, {"name": "istio-proxy"}, {"name": "shell"}]},
                "status": {"containerStatuses": [running("istio-proxy"), running("pytorch"), running("shell")]},
            });
            let query = Query { target: "train", options: &[], time: Duration::ZERO };
            match &query.member(&serde_json::from_value(pod).unwrap()).routes[..] {
                [Route::Pod { container: Some(name), .. }] => name.clone(),
                routes => panic!("{routes:?}"),
            }
        };
        assert_eq!(entered(json!({})), "pytorch");
        assert_eq!(entered(json!({"kubectl.kubernetes.io/default-container": "shell"})), "shell");
    }

    #[test]
    fn a_container_that_the_kubelet_lost_was_not_seen_to_be_killed() {
        let ending = |reason| {
            let state = json!({"terminated": {"exitCode": 137, "reason": reason, "finishedAt": null}});
            let pod = json!({"status": {"containerStatuses": [{"name": "main", "state": state}]}});
            status::ending(&serde_json::from_value(pod).unwrap())
        };
        assert!(ending("Error").is_some() && ending("ContainerStatusUnknown").is_none());
    }

    #[test]
    fn a_sidecar_that_was_killed_is_no_failed_init_container() {
        let killed = |name| json!({"name": name, "state": {"terminated": {"exitCode": 137}}});
        let pod: Pod = serde_json::from_value(json!({
            "spec": {"initContainers": [{"name": "fetch"}, {"name": "proxy", "restartPolicy": "Always"}]},
            "status": {"initContainerStatuses": [killed("fetch"), killed("proxy")]},
        }))
        .unwrap();
        assert_eq!(Vec::from_iter(containers(&pod).map(|container| &container.name)), ["fetch"]);
    }
}
