//! Puts the answer together: status, roots, causes, action, and what the reader should know beside them.

use rootrank_facts::{
    Action, ActionKind, Attempt, Category, Confidence, Instance, Note, RankSet, Reason, Root, Scope, Status,
    Verdict,
};
use rootrank_rules::Catalog;
use rustc_hash::FxHashSet;

use crate::{
    Selection,
    attempts::Run,
    blame::{self, Blame, Candidate, Named, quotes},
    causes,
    conduct::Strength,
    doubts,
    events::Incidents,
    findings, inventory,
    job::Job,
    logs::Part,
    operations, patterns, quiet,
    settings::Settings,
    stacks,
    target::Target,
    unusual, victims,
};

pub fn judge<'d>(
    job: &Job<'_, 'd>,
    runs: &[Run<'d>],
    chosen: Option<usize>,
    selection: Selection,
) -> Verdict {
    let incidents = Incidents::new(job);
    let mut verdict = Verdict::new(Status::Failed);
    verdict.findings = findings::all(job, &incidents);
    let settings = {
        let shown = Settings::new(job);
        verdict.setting_leads = shown.leads(job, &verdict.findings);
        shown.in_effect(job)
    };
    verdict.attempts = runs.iter().enumerate().map(|(index, run)| attempt(run, index, chosen)).collect();
    let others = chosen.map_or(0, |chosen| {
        runs.iter()
            .enumerate()
            .rev()
            .take(64)
            .filter(|&(index, run)| index != chosen && run.is_rival_of(&runs[chosen]))
            .count()
    });
    verdict.notes.extend((others > 0).then_some(Note::OtherJobs { count: others }));

    let (mut roots, mut suspects, mut targets) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
    match find(job, chosen.map_or(&[], |index| &runs[index].parts), &incidents) {
        Some(mut blame) => {
            // The user may have meant the other job.
            if others > 0 && selection.attempt.is_none() {
                blame.confidence = blame.confidence.min(Confidence::Medium);
            }
            (roots, suspects) = (processes(job, &blame.roots), processes(job, &blame.suspects));
            targets = blame.roots.iter().map(|root| root.target.clone()).collect();
            explain(job, blame, &roots, &mut verdict);
        }
        None => quiet::judge(job, &mut verdict),
    }
    let is_unexplained = verdict
        .causes
        .first()
        .and_then(|cause| job.catalog.get(&cause.id))
        .is_none_or(|rule| rule.derived || rule.weak || rule.victim);
    if is_unexplained || selection.baseline.is_some() {
        verdict.unusual = unusual::lines(job, &roots, selection.baseline);
    }
    verdict.notes.extend(operations::stream_notes(job));
    verdict.stacks = stacks::classes(job, &targets);
    verdict.job = inventory::describe(job, settings, &roots, &suspects);
    verdict
}

fn find<'d>(job: &Job<'_, 'd>, parts: &[Part<'d>], incidents: &Incidents<'d>) -> Option<Blame<'d>> {
    let mut blame = blame::find(job, incidents)?;
    add_events(job, incidents, &mut blame);
    incidents.weigh_zones(job, &mut blame);
    doubts::weigh(job, parts, &mut blame);
    Some(blame)
}

/// The answer alone, for the instance that is the run at `index`.
pub fn outline<'d>(job: &Job<'_, 'd>, parts: &[Part<'d>], name: &str, index: usize) -> Instance {
    let mut instance = Instance {
        name: name.into(),
        attempt: index + 1,
        status: Status::Failed,
        roots: Vec::new(),
        cause: None,
    };
    match find(job, parts, &Incidents::new(job)) {
        Some(blame) => {
            instance.roots = name_all(job, &blame.roots, blame.confidence);
            instance.cause = causes::explain(job.catalog, blame.causes, &[]).into_iter().next();
        }
        None => instance.status = quiet::status(job),
    }
    instance
}

/// The attempt of the failed instance that tells most. One that only lost another is that one's victim.
pub fn worst(instances: &[Instance], catalog: &Catalog) -> Option<usize> {
    let weight = |instance: &&Instance| {
        let rule = instance.cause.as_ref().and_then(|cause| catalog.get(&cause.id));
        (rule.is_some_and(|rule| !rule.victim), instance.roots.first().map(|root| root.confidence))
    };
    Some(
        instances
            .iter()
            .rev()
            .filter(|instance| instance.status == Status::Failed)
            .max_by_key(weight)?
            .attempt,
    )
}

fn name_all(job: &Job, named: &[Named], confidence: Confidence) -> Vec<Root> {
    let root = |named: &Named| Root {
        who: job.party(&named.target),
        confidence,
        reason: named.reason,
        evidence: named.evidence.clone(),
    };
    named.iter().map(root).filter(|root| root.who != Default::default()).collect()
}

fn attempt(run: &Run, index: usize, chosen: Option<usize>) -> Attempt {
    Attempt {
        number: index + 1,
        chosen: chosen == Some(index),
        first: run.first,
        last: run.last,
        files: run.parts.chunk_by(|a, b| a.file == b.file).count(),
        world_size: run.world_size,
        job_id: run.job_id.map(Into::into),
        error: run.error.cloned(),
    }
}

fn processes(job: &Job, named: &[Named]) -> FxHashSet<usize> {
    let of = |named: &Named| match named.target {
        Target::Process(process) => vec![process],
        Target::Host(host) => job.on_host(host).to_vec(),
        Target::Unknown { .. } => Vec::new(),
    };
    named.iter().flat_map(of).collect()
}

/// An event at the root says why it vanished or stalled, where its own output does not.
fn add_events<'d>(job: &Job<'_, 'd>, incidents: &Incidents<'d>, blame: &mut Blame<'d>) {
    let [root] = &mut blame.roots[..] else { return };
    let events = causes::deepest_first(job.catalog, incidents.at(job, &root.target));
    let first = blame.causes[0].rule;
    let says_little = matches!(first.category, Some(Category::Hang | Category::Killed))
        || (first.derived && first.scope() == Scope::Host)
        || first.weak;
    let mut position = 0;
    for event in events {
        let candidate = Candidate { rule: event.rule, evidence: quotes([event.seen]) };
        let fits = event.rule.category.is_none_or(|category| !first.rules_out.contains(&category));
        if event.strength == Strength::Strong && fits && (says_little || job.catalog.leads(event.rule, first))
        {
            if position == 0 && root.reason != Reason::HostEvent {
                root.evidence.splice(..0, candidate.evidence.clone());
            }
            blame.causes.insert(position, candidate);
            position += 1;
        } else {
            blame.causes.push(candidate);
        }
    }
    if position > 0
        && matches!(root.target, Target::Host(_))
        && blame.suspects.is_empty()
        && blame.causes[0].rule.scope() == Scope::Host
    {
        blame.confidence = Confidence::High;
    }
}

fn explain<'d>(job: &Job<'_, 'd>, blame: Blame<'d>, roots: &FxHashSet<usize>, verdict: &mut Verdict) {
    verdict.roots = name_all(job, &blame.roots, blame.confidence);
    verdict.suspects = name_all(job, &blame.suspects, Confidence::Low);
    verdict.action = action(job, &blame);
    verdict.victims = victims::by_symptom(job, roots);
    verdict.chain = victims::chain(job, roots);
    verdict.divergence = blame.divergence;
    verdict.notes.extend(blame.notes);
    let related = verdict.findings.iter().filter(|finding| !finding.unrelated);
    let found: Vec<_> = related.filter_map(|finding| job.catalog.get(&finding.id)).collect();
    let first = blame.causes[0].rule;
    if blame.confidence < Confidence::High || first.derived || verdict.roots.is_empty() && first.victim {
        for text in [&first].into_iter().chain(&found).filter_map(|rule| rule.collect.as_ref()) {
            if verdict.collect.len() < 2 && !verdict.collect.contains(text) {
                verdict.collect.push(text.clone());
            }
        }
    }
    verdict.causes = causes::explain(job.catalog, blame.causes, &found);

    let complained: Vec<_> = job
        .workers()
        .filter(|process| !roots.contains(process) && job.conduct[*process].victim.is_some())
        .collect();
    let failed: Vec<_> = job
        .workers()
        .filter(|&process| job.conduct[process].own.iter().any(|own| own.rule.id == first.id))
        .collect();
    verdict.notes.extend(
        patterns::among(job, &failed, &FxHashSet::default())
            .or_else(|| patterns::among(job, &complained, roots)),
    );
    let is_innocent = |process: &usize| {
        !roots.contains(process) && (job.conduct[*process].victim.is_some() || !roots.is_empty())
    };
    let blamed =
        job.workers().filter(|&process| job.conduct[process].exit.is_some_and(|(_, exit)| exit.blamed));
    let ranks = victims::ranks(job, blamed.filter(is_innocent));
    verdict.notes.extend((!ranks.is_empty()).then_some(Note::LauncherBlamesVictim { ranks }));
    let has_network_errors = found
        .iter()
        .any(|rule| rule.victim && (rule.scope() == Scope::Link || rule.category == Some(Category::Network)));
    let is_of_a_process = !first.victim
        && first.category != Some(Category::Network)
        && first.category != Some(Category::Config);
    verdict.notes.extend((has_network_errors && is_of_a_process).then_some(Note::NetworkIsAftermath));
    if blame.confidence < Confidence::High {
        let missing = (0..job.world_size.unwrap_or(0))
            .filter(|rank| !job.by_rank.contains_key(rank))
            .collect::<RankSet>();
        verdict.notes.extend((!missing.is_empty()).then_some(Note::MissingLogs { ranks: missing }));
    }
}

/// Draining a healthy node is costly, so that takes broken hardware and certainty.
fn action(job: &Job, blame: &Blame) -> Action {
    let rule = blame.causes[0].rule;
    let hosts: Vec<_> = blame.roots.iter().filter_map(|root| job.host_of(&root.target)).collect();
    let may_exclude = blame.confidence == Confidence::High
        && rule.category.is_some_and(Category::is_hardware)
        && !hosts.is_empty();
    let kind = match rule.action() {
        ActionKind::Exclude if may_exclude => ActionKind::Exclude,
        ActionKind::Exclude | ActionKind::None => ActionKind::Investigate,
        _ if blame.confidence == Confidence::Low => ActionKind::Investigate,
        kind => kind,
    };
    let hosts = hosts
        .into_iter()
        .filter(|_| kind == ActionKind::Exclude)
        .filter_map(|host| job.hosts.scheduler_name(host))
        .collect();
    Action { kind, hosts }
}
