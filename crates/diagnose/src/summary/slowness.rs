//! Adds what the measurements show to a verdict: the answer if the job did not fail, and context if it did.

use std::{collections::BTreeMap, mem::discriminant};

use rootrank_facts::{
    Action, ActionKind, Arrange, Confidence, Log, Measure, Measured, Party, Reason, Root, SlowKind, Slowdown,
    Status, Verdict,
    paths::{SEPARATORS, base_name, parent},
};
use rootrank_slow::{Limits, Subject};
use rustc_hash::{FxHashMap, FxHashSet};

use super::causes;
use crate::{
    hypotheses::Candidate,
    identity::{Job, Target},
    logs::{Part, hosts},
};

/// A host is worth excluding when its card costs the job this share of its time.
const COSTLY: f64 = 0.05;
const SLIGHT: f64 = 0.25;
/// Steps differ by this much through their data alone.
const UNEVEN: f64 = 0.1;

pub fn add(job: &Job, parts: &[Part], verdict: &mut Verdict) {
    let subjects = subjects(job);
    let mut found = rootrank_slow::find(&subjects, Limits::default());
    // The ranks of a job keep one pace, so the fullest record stands for all.
    let paced = parts.iter().max_by_key(|part| (part.stream.pace.len(), std::cmp::Reverse(part.file)));
    found.extend(paced.and_then(|part| rootrank_slow::slower_steps(&part.log.path, &part.stream.pace)));
    found.retain(|slowdown| {
        let mut times = slowdown.periods.iter().map(|period| period.times.unzip());
        slowdown.periods.is_empty() || times.any(|(first, last)| job.logs.overlaps_selection(first, last))
    });
    // What cost little beside the costliest neither leads nor blames.
    let most = found.iter().filter_map(|slowdown| slowdown.lost).map(|lost| lost.seconds).fold(0.0, f64::max);
    let is_slight = |slowdown: &Slowdown| {
        slowdown.lost.is_some_and(|lost| lost.seconds < most * SLIGHT) && !is_of_hardware(job, slowdown)
    };
    found.arrange_by_key(is_slight);
    let weighty = &found[..found.partition_point(|slowdown| !is_slight(slowdown))];
    let has_job_logs = parts.iter().any(|part| part.source.belongs_to_job() && part.kinds.tell_of_conduct());
    let is_uneven = |slowdown: &Slowdown| {
        slowdown.kind == SlowKind::SlowerSteps && slowdown.lost.is_some_and(|lost| lost.share < UNEVEN)
    };
    match verdict.status {
        Status::Failed => {}
        _ if !found.iter().all(is_uneven) => explain(job, &subjects, weighty, verdict),
        // Calm metrics do not say how a job ended whose logs stop short.
        Status::Unknown if !has_job_logs && rootrank_slow::can_judge(&subjects) => {
            (verdict.status, verdict.action.kind) = (Status::Healthy, ActionKind::None);
        }
        _ => {}
    }
    verdict.slow = found;
}

fn subjects<'d>(job: &Job<'_, 'd>) -> Vec<Subject<'d>> {
    let measures =
        || job.logs.measured.iter().flat_map(|&log| log.measures.iter().map(move |measure| (log, measure)));
    // A file with a rank and no steps names the rank of the traces in the folders beside it.
    let is_note = |measure: &Measure| matches!(&measure.data, Measured::Work(work) if work.steps.is_empty());
    let notes = measures().filter(|(_, measure)| is_note(measure));
    let noted: FxHashMap<_, _> =
        notes.map(|(log, note)| ((&log.node, parent(&log.path)), note.who.rank)).collect();
    // A recording's tables name its host, and its JSON file does not.
    let stated = |(log, measure): (&'d Log, &'d Measure)| {
        Some(((&log.folder, node(log)), measure.who.host.as_deref()?))
    };
    let stated: FxHashMap<_, _> =
        measures().filter(|(log, _)| log.node.is_some()).filter_map(stated).collect();
    let subject = |(log, measure): (&'d Log, &'d Measure)| {
        let noted = noted.get(&(&log.node, parent(parent(&log.path)))).copied().flatten();
        let is_trace = matches!(measure.data, Measured::Work(_));
        // One folder may hold the traces of all ranks, but the metrics of one node only.
        let of_folder = || stated.get(&(&log.folder, node(log))).copied().or(node(log)).filter(|_| !is_trace);
        let who = Party {
            rank: measure.who.rank.or(noted.filter(|_| is_trace)),
            host: measure.who.host.clone().or_else(|| of_folder().map(Into::into)),
            device: measure.who.device,
            pid: measure.who.pid,
            ..Party::default()
        };
        Subject { file: &log.path, who: identified(job, who, is_trace), data: &measure.data }
    };
    measures().filter(|(_, measure)| !is_note(measure)).map(subject).collect()
}

fn node(log: &Log) -> Option<&str> {
    // Some platforms keep a folder for each node below one for each kind of file.
    let (above, own) = parent(&log.path).rsplit_once(SEPARATORS).unwrap_or_default();
    let below = (log.node.is_some() && !above.is_empty() && parent(above) == log.folder).then_some(own);
    let name = below.or(log.node.as_deref()).unwrap_or(base_name(&log.folder));
    (!matches!(name, "" | "." | ".." | "log" | "logs")).then_some(name)
}

/// Adds what the logs know of the same process or card.
fn identified(job: &Job, mut who: Party, by_rank: bool) -> Party {
    let host = who.host.as_deref().and_then(|name| job.hosts.named(name));
    let is_same = |process: &&usize| {
        let process = &job.processes[**process];
        (who.pid.is_some() && process.who.pid == who.pid)
            || (who.device.is_some() && process.who.device == who.device)
    };
    let on_host = host.and_then(|host| job.on_host(host).iter().find(is_same));
    if let Some(&process) = who.rank.filter(|_| by_rank).and_then(|rank| job.by_rank.get(&rank)).or(on_host) {
        let known = job.party(&Target::Process(process));
        (who.rank, who.device) = (who.rank.or(known.rank), who.device.or(known.device));
        if who.host.is_none() {
            (who.host, who.host_aliases) = (known.host, known.host_aliases);
        }
    }
    if let Some(host) = host {
        (who.host, who.host_aliases) = (Some(job.hosts.name(host).into()), job.hosts.aliases(host));
    }
    who
}

fn explain(job: &Job, subjects: &[Subject], found: &[Slowdown], verdict: &mut Verdict) {
    let mut by_kind: BTreeMap<SlowKind, Vec<&Slowdown>> = BTreeMap::new();
    found.iter().for_each(|slowdown| by_kind.entry(slowdown.kind).or_default().push(slowdown));
    let mut kinds: Vec<_> = by_kind.into_iter().collect();
    kinds.arrange_by_key(|(kind, _)| found.iter().position(|slowdown| slowdown.kind == *kind));

    let mut blamed: Vec<&Slowdown> = Vec::new();
    for (kind, alike) in &kinds {
        let evidence = alike.iter().flat_map(|slowdown| &slowdown.evidence).take(3).cloned().collect();
        verdict.causes.extend(
            job.catalog
                .get(kind.name())
                .map(|rule| causes::describe(Candidate::new(rule, evidence), alike[0].confidence)),
        );
        if kind.blames() && !is_everywhere(subjects, alike) {
            blamed.extend(alike);
        }
    }
    // A guess is no root beside something better.
    let has_better = blamed.iter().any(|slowdown| slowdown.confidence > Confidence::Low);
    let mut named = FxHashSet::default();
    for slowdown in &blamed {
        let mut who = slowdown.who[0].clone();
        if slowdown.kind == SlowKind::AllStarved && who.host.is_some() {
            who = Party { host: who.host, host_aliases: who.host_aliases, ..Party::default() };
        }
        let is_guess = has_better && slowdown.confidence == Confidence::Low;
        if named.insert(who.rank.ok_or((who.host.clone(), who.device, who.pid))) {
            let (confidence, evidence) = (slowdown.confidence, slowdown.evidence.clone());
            let root = Root { who, confidence, reason: Reason::Measured, evidence };
            (if is_guess { &mut verdict.suspects } else { &mut verdict.roots }).push(root);
        }
    }
    verdict.status = Status::Degraded;
    verdict.action = action(job, &blamed);
}

/// What most of a job's cards or processes have, on several hosts, is not the fault of any.
fn is_everywhere(subjects: &[Subject], alike: &[&Slowdown]) -> bool {
    let key = |who: &Party| (who.host.clone(), who.pid.ok_or((who.rank, who.device)));
    let Some(example) = subjects.iter().find(|subject| subject.file == alike[0].evidence[0].file) else {
        return false;
    };
    let peers = subjects.iter().filter(|subject| discriminant(subject.data) == discriminant(example.data));
    let peers: FxHashSet<_> = peers.map(|subject| key(&subject.who)).collect();
    let affected: FxHashSet<_> = alike.iter().map(|slowdown| key(&slowdown.who[0])).collect();
    2 * affected.len() > peers.len()
        && alike.iter().any(|slowdown| slowdown.who[0].host != alike[0].who[0].host)
}

fn is_of_hardware(job: &Job, slowdown: &Slowdown) -> bool {
    job.catalog.get(slowdown.kind.name()).is_some_and(|rule| rule.action() == ActionKind::Exclude)
}

fn action(job: &Job, blamed: &[&Slowdown]) -> Action {
    let is_costly = |slowdown: &&&Slowdown| {
        slowdown.confidence == Confidence::High
            && slowdown.lost.is_some_and(|lost| lost.share >= COSTLY)
            && is_of_hardware(job, slowdown)
    };
    let costly: Vec<_> = blamed.iter().filter(is_costly).collect();
    // A folder's name is none that a scheduler knows.
    let measures = job.logs.measured.iter().flat_map(|log| &log.measures);
    let stated: FxHashSet<_> = measures.filter_map(|measure| measure.who.host.as_deref()).collect();
    let scheduler_name = |name: &str| {
        let logged = job.hosts.named(name).filter(|&host| job.hosts.is_revealed(host));
        match logged {
            Some(host) => job.hosts.scheduler_name(host),
            None => hosts::plain_name(name).filter(|_| stated.contains(name)),
        }
    };
    let mut hosts: Vec<_> =
        costly.iter().filter_map(|slowdown| scheduler_name(slowdown.who[0].host.as_ref()?)).collect();
    hosts.arrange();
    hosts.dedup();
    Action { kind: if costly.is_empty() { ActionKind::Investigate } else { ActionKind::Exclude }, hosts }
}
