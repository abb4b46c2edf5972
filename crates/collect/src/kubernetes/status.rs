//! Writes what the API says of pods, events and nodes as `kubectl describe` would, which the rules know.

use rootrank_facts::{Exit, Fact, Says};

use super::{
    containers,
    objects::{Container, Event, Node, Pod},
};
use crate::{
    Span,
    evidence::{NOTICE, NodeState, Trouble},
};

fn line(subject: &str, reason: &str, message: &str) -> String {
    format!("{subject}  Reason: {reason}  {}", message.replace(char::is_control, " ")).trim_end().to_owned()
        + "\n"
}

/// Empty if nothing went wrong.
pub fn of_pod(pod: &Pod) -> String {
    let mut text = String::new();
    if !pod.status.reason.is_empty() {
        text += &line("Pod", &pod.status.reason, &pod.status.message);
    }
    for condition in pod
        .status
        .conditions
        .iter()
        .filter(|condition| condition.r#type == "DisruptionTarget" && condition.status == "True")
    {
        text += &line("Pod", &condition.reason, &condition.message);
    }
    for container in containers(pod) {
        let endings = [&container.last_state, &container.state]
            .into_iter()
            .filter_map(|state| state.terminated.as_ref());
        for ending in endings.filter(|ending| ending.exit_code != 0) {
            text += &line(&terminated(container, ending.exit_code), &ending.reason, &ending.message);
        }
        if let Some(waiting) = &container.state.waiting {
            text +=
                &line(&format!("Container {} waiting", container.name), &waiting.reason, &waiting.message);
        }
    }
    text
}

fn terminated(container: &Container, code: i32) -> String {
    format!("Container {} terminated with exit code {code}", container.name)
}

/// The last failure of a pod's only container.
pub fn ending(pod: &Pod) -> Option<Fact> {
    let [container] = &pod.status.container_statuses[..] else { return None };
    let end = container.state.terminated.as_ref().or(container.last_state.terminated.as_ref())?;
    // The kubelet makes up the code 137 for a container that it cannot find.
    let code = (end.reason != "ContainerStatusUnknown").then_some(end.exit_code)?;
    let signal = Exit::signal_of_status(code);
    let is_deleted = pod.metadata.deletion_timestamp.is_some();
    let exit = Exit {
        code: signal.is_none().then_some(code),
        signal,
        stopped: signal == Some(15) || is_deleted,
        ..Exit::default()
    };
    let status = of_pod(pod);
    let (line, text) = (1..)
        .zip(status.lines())
        .filter(|(_, text)| text.starts_with(&terminated(container, code)))
        .last()?;
    Some(Fact { line, time: None, text: text.into(), says: Says::Exited(exit) })
}

pub fn events<'a>(events: impl Iterator<Item = &'a Event>) -> String {
    let lines = events.filter(|event| event.r#type != "Normal" || event.reason == "Preempted").map(|event| {
        let Event { involved_object: subject, r#type: level, reason, message, .. } = event;
        let subject = format!("{}/{}", subject.kind.to_lowercase(), subject.name);
        format!("{level}  {reason}  {subject}  {message}").replace(char::is_control, " ") + "\n"
    });
    lines.collect()
}

/// Whether an event is about the job itself, or about a pod of it that is gone. Of such a pod only the
/// name is left, and `train-2-abcde` may as well belong to a job `train-2`; so it counts only if none lives.
pub fn is_left_by(job: &str, event: &Event, pods: &[Pod], span: Span) -> bool {
    let subject = &event.involved_object;
    let is_ours = match subject.kind.as_str() {
        "Pod" => pods.is_empty() && subject.name.strip_prefix(job).is_some_and(|rest| rest.starts_with('-')),
        _ => subject.name == job,
    };
    // The scheduler's events have only the newer field.
    is_ours
        && event.last_timestamp.or(event.event_time).is_none_or(|time| !span.starts_after(time.as_second()))
}

pub fn of_nodes<'a>(nodes: impl Iterator<Item = &'a Node>, job: Span) -> Vec<Trouble> {
    let troubles = nodes.filter_map(|node| {
        let ready = node.status.conditions.iter().find(|condition| condition.r#type == "Ready")?;
        let is_trouble = ready.status != "True"
            && job.widened(0, NOTICE).contains(ready.last_transition_time?.as_second());
        is_trouble.then(|| Trouble::new(&node.metadata.name, NodeState::Down, &ready.message))
    });
    troubles.collect()
}
