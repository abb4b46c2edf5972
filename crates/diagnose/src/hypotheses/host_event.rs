//! A host or a card logged a fault while the job used it.
//!
//! ```text
//! NVRM: Xid (PCI:0000:3b:00): 79, pid=4711, name=python, GPU has fallen off the bus.
//! ```

use rootrank_facts::{ActionKind, Arrange, Assumption, Category, Note, Reason, Scope};
use rootrank_rules::Rule;

use super::hypothesis::{Candidate, Hypothesis, Named};
use crate::{
    evidence::{Evidence, causes, events::Incident, spread::MAX_ROOTS},
    identity::Target,
    logs::quotes,
    sets::grouped,
};

/// Events at more places than this are the cluster's daily noise.
const MAX_PLACES: usize = 2;

pub fn propose<'d>(evidence: &Evidence<'_, 'd>) -> Vec<Hypothesis<'d>> {
    let job = evidence.job;
    if job.processes.iter().all(|process| !process.is_worker() && process.kinds.is_empty()) {
        return Vec::from_iter(without_a_job(evidence));
    }
    let counted =
        evidence.incidents.all.iter().filter(|incident| may_have_stopped_job(evidence, incident)).take(1024);
    let place = |incident: &Incident| {
        incident.event.process().map(Target::Process).or(incident.event.host().map(Target::Host))
    };
    let places = grouped(counted.filter_map(|incident| Some((place(incident)?, incident))));
    let is_crowd = places.len() > MAX_PLACES;
    let proposals = places.into_iter().take(4 * MAX_ROOTS).map(|(target, incidents)| {
        let events =
            causes::deepest_first(job.catalog, incidents.iter().map(|incident| incident.event).collect());
        let first = incidents
            .iter()
            .find(|it| std::ptr::eq(it.event.seen.fact, events[0].seen.fact))
            .unwrap_or(&incidents[0]);
        let mut hypothesis = Hypothesis::new(events[0], None);
        hypothesis.causes = events.iter().map(Candidate::of).collect();
        // Other work on a host may have set off its event, so it needs to explain something there.
        hypothesis.adopts_roots = true;
        let is_own = matches!(target, Target::Process(_))
            && (first.has_pid || events[0].category() == Category::DeviceFault);
        let evidence = quotes(events.iter().map(|event| event.seen));
        hypothesis.roots.push(Named { target, reason: Reason::HostEvent, evidence });
        let note = |ahead: f64| Note::OtherZone { hours: ahead / 3600.0, quote: first.event.seen.quote() };
        hypothesis.notes.extend(first.assumed_ahead.map(note));
        hypothesis
            .assuming(Assumption::ClocksAgree, first.assumed_ahead.is_some())
            .assuming(Assumption::EventIsRelated, !is_own || !first.is_tied)
            .assuming(Assumption::OneOfSeveral, is_crowd)
    });
    proposals.collect()
}

fn may_have_stopped_job(evidence: &Evidence, incident: &Incident) -> bool {
    let (job, event) = (evidence.job, &incident.event);
    let is_severe = event.category() == Category::DeviceFault;
    match event.process().map(|process| &evidence.histories[process]) {
        _ if event.rule.weak => false,
        // A rank that went on to wait was not stopped by its event, unless its card is gone.
        Some(history) if history.complaint.is_some() => {
            incident.is_tied && (!is_severe || event.rule.action() == ActionKind::Exclude)
        }
        Some(_) => incident.is_tied || is_severe,
        None => {
            let is_in_job =
                event.host().is_some() && job.processes.iter().any(|process| process.host == event.host());
            incident.is_tied && event.rule.scope() != Scope::Device && is_in_job
        }
    }
}

/// Logs of hosts alone: their events are all that there is.
fn without_a_job<'d>(evidence: &Evidence<'_, 'd>) -> Option<Hypothesis<'d>> {
    let all = || evidence.incidents.all.iter().map(|incident| incident.event);
    let mut events: Vec<_> = all().collect();
    events.arrange_by_key(|event| event.rule.weak);
    let mut events = causes::deepest_first(evidence.job.catalog, events);
    // A host's setting troubles its jobs less surely than its faults do.
    events.arrange_by_key(|event| event.category() == Category::Config);
    // Sound hosts log weak events too, such as a spare port with no cable, and what follows from them.
    let weak = grouped(all().filter(|event| event.rule.weak).map(|event| (&event.rule.id, event.rule)));
    let follows = |rule| weak.iter().any(|(_, weak)| evidence.job.catalog.leads(weak[0], rule));
    let is_excused = |rule: &'d Rule| rule.weak || (rule.action() != ActionKind::Exclude && follows(rule));
    let proves_failure = !all().all(|event| is_excused(event.rule));
    let mut hypothesis = Hypothesis { proves_failure, ..Hypothesis::new(*events.first()?, None) };
    hypothesis.causes = events.iter().map(Candidate::of).collect();
    let hosts = grouped(all().filter_map(|event| Some((event.host()?, event.seen))));
    let named = |(host, seen): (_, Vec<_>)| Named {
        target: Target::Host(host),
        reason: Reason::HostEvent,
        evidence: quotes(seen),
    };
    hypothesis.roots = hosts.into_iter().take(MAX_ROOTS).map(named).collect();
    Some(hypothesis.only_suspected())
}
