//! From the loss of each flow to the parts of the network that explain it.

mod evidence;
mod routes;
mod search;
mod switches;
mod tally;

use rootrank_facts::Arrange;
use rustc_hash::FxHashSet;

use crate::{Conclusion, Counts, Finding, Flow, Plane, Sensitivity, Status, Survey, Symptom, plan::Pair};
use evidence::{Evidence, Sample};
use routes::{Leg, Map};

/// A connection that cannot be made weighs as much as this many lost packets.
const FAILED_CONNECTION: u32 = 10;
/// Fewer large probes may all be lost by chance.
const LEAST_LARGE: u32 = 3;
/// The odds that ordinary loss takes all the large probes of some flow must be below this.
const COINCIDENCE: f64 = 0.01;

/// Judges by the second round where there was one: it has more packets, and the paths.
pub fn conclude(survey: &Survey) -> Conclusion {
    let (second, first): (Vec<_>, Vec<_>) = survey.flows.iter().partition(|flow| flow.recheck);
    let map = Map::new(survey);
    let mut findings = locate(&map, survey.plane, &second);
    findings.iter_mut().for_each(|finding| finding.confirmed = Some(true));
    if findings.is_empty() {
        findings = locate(&map, survey.plane, &first);
        let rechecked: FxHashSet<_> = second.iter().map(|flow| (flow.from, flow.to)).collect();
        for finding in &mut findings {
            // A host may drop out after the first round, and what was not probed again is not cleared.
            let again = |&&(a, b): &&Pair| rechecked.contains(&(a, b)) || rechecked.contains(&(b, a));
            let is_cleared = 2 * finding.pairs.iter().filter(again).count() > finding.pairs.len();
            finding.confirmed = is_cleared.then_some(false);
        }
        findings.arrange_by_key(|finding| finding.confirmed.is_some());
    }
    let sensitivity = sensitivity(survey.endpoints.len(), &first);
    let status = match findings.first() {
        Some(first) if first.confirmed == Some(false) => Status::Transient,
        Some(_) => Status::Faulty,
        None if survey.gaps.is_empty() && sensitivity.is_some() => Status::Clean,
        None => Status::Incomplete,
    };
    Conclusion { status, findings, sensitivity }
}

fn locate(map: &Map, plane: Plane, flows: &[&Flow]) -> Vec<Finding> {
    let directed = plane == Plane::Udp;
    let small = flows.iter().flat_map(|&flow| {
        let failed = Counts { sent: FAILED_CONNECTION, ..Counts::default() };
        legs(flow, if flow.unreachable { failed } else { flow.small }, directed)
    });
    let mut findings = search::explain(map, Evidence::new(map, small));

    // Size is to blame only where small packets pass and no large one does.
    let passable = flows.iter().filter(|Flow { small, large, .. }| {
        (f64::from(small.lost()) / f64::from(small.sent)).powf(large.sent.into())
            < COINCIDENCE / flows.len() as f64
    });
    let large = passable.flat_map(|&flow| legs(flow, flow.large, directed));
    let large = large.filter(|(_, sample)| sample.sent >= LEAST_LARGE).map(|(leg, Sample { sent, lost })| {
        (leg, Sample { sent, lost: if lost == sent { lost } else { 0 } })
    });
    let mut too_large = search::explain(map, Evidence::new(map, large));
    // One flow's own loss is a poor guide beside a lossy link: it may have been lucky with its small probes.
    let has_lossy_part = findings.iter().any(|finding| finding.symptom == Symptom::Lossy);
    too_large.retain(|finding| finding.lossy_flows > 1 || !has_lossy_part);
    findings.extend(too_large.into_iter().map(|finding| Finding { symptom: Symptom::Mtu, ..finding }));
    findings
}

/// One sample for each direction, or one for the round trip if the direction of most losses is unknown.
fn legs(flow: &Flow, counts: Counts, directed: bool) -> impl Iterator<Item = (Leg<'_>, Sample)> + Clone {
    let Counts { sent, lost_out, lost_back, .. } = counts;
    let out = Leg { from: flow.from, to: flow.to, trace: &flow.path_out, and_back: false };
    let legs = if directed && lost_out.saturating_add(lost_back) >= counts.lost().div_ceil(2) {
        let back = Leg { from: flow.to, to: flow.from, trace: &flow.path_back, and_back: false };
        [Some((out, sent, lost_out)), Some((back, sent.saturating_sub(lost_out), lost_back))]
    } else {
        // The way out alone would put the return's losses on the wrong switch.
        [Some((Leg { trace: &[], and_back: true, ..out }, sent, counts.lost())), None]
    };
    let measured = legs.into_iter().flatten().filter(|&(_, sent, _)| sent > 0);
    measured.map(|(leg, sent, lost)| (leg, Sample { sent, lost: lost.min(sent) }))
}

fn sensitivity(endpoints: usize, flows: &[&Flow]) -> Option<Sensitivity> {
    let mut crossed = vec![0; endpoints];
    for flow in flows {
        crossed[flow.from] += u64::from(flow.small.sent);
        crossed[flow.to] += u64::from(flow.small.sent);
    }
    let visible = |packets: u64| 1.0 - 0.01_f64.powf(1.0 / packets as f64);
    let on_one_path = flows.iter().map(|flow| u64::from(flow.small.sent)).filter(|&sent| sent > 0).min()?;
    let at_a_nic = crossed.into_iter().filter(|&packets| packets > 0).min()?;
    Some(Sensitivity { at_a_nic: visible(at_a_nic), on_one_path: visible(on_one_path) })
}
