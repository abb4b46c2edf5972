//! The nodes that Slurm took out of service while a job ran, and why.

use std::collections::BTreeSet;

use rootrank_cluster::Failure;

use super::Slurm;
use crate::{
    Span,
    evidence::{NOTICE, NodeState, Trouble},
    span,
};

/// `sinfo` has the present; accounting also has the nodes that are back in service.
pub fn troubles(slurm: &Slurm, nodes: &str, job: Span) -> Result<Vec<Trouble>, Failure> {
    let present = slurm.ask(
        "sinfo",
        &["--noheader", "--all", "--Node", &format!("--nodes={nodes}"), "--format=%N|%T|%H|%E"],
    )?;
    let start =
        span::local(job.since.unwrap_or_default()).civil().strftime("start=%Y-%m-%dT%H:%M:%S").to_string();
    let events = [
        "--noheader",
        "--parsable2",
        "show",
        "event",
        &format!("nodes={nodes}"),
        &start,
        "format=NodeName,State,TimeStart,Reason",
    ];
    Ok(parse(&(present + &slurm.ask("sacctmgr", &events).unwrap_or_default()), job))
}

pub fn parse(table: &str, job: Span) -> Vec<Trouble> {
    let troubles = table.lines().filter_map(|row| {
        let [node, state, since, reason] = row.splitn(4, '|').collect::<Vec<_>>().try_into().ok()?;
        let state = state.to_ascii_lowercase();
        let state = if state.starts_with("down") || state.starts_with("fail") || state.ends_with('*') {
            NodeState::Down
        } else {
            state.contains("drain").then_some(NodeState::Drained)?
        };
        job.widened(0, NOTICE).contains(since.parse().ok()?).then(|| Trouble::new(node, state, reason))
    });
    troubles.collect::<BTreeSet<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_reasons_from_the_time_of_the_job_count() {
        let table = "n1|idle|Unknown|none\nn2|drained|150|NHC: a|b\nn2|DRAIN|150|NHC: a|b\nn3|down*|260|Not responding\n\
            n4|drained|90000|upgrade\n";
        assert_eq!(
            parse(table, Span { since: Some(100), until: Some(200) }),
            [
                Trouble::new("n2", NodeState::Drained, "NHC: a|b"),
                Trouble::new("n3", NodeState::Down, "Not responding")
            ]
        );
    }
}
