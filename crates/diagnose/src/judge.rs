//! Compares the hypotheses, and says how sure the best is. No other code does either.

use std::cmp::Reverse;

use rootrank_facts::{Arrange, Assumption, Confidence, Note, Reason, Source};

use crate::{
    evidence::{Class, Evidence, Kind, Observation, causes, forerunner, spread::MAX_ROOTS, table, timeline},
    hypotheses::{Candidate, Hypothesis, Named},
    identity::{Job, Target},
    logs::{Kinds, Part},
    runs::cohesion,
    sets::has_several,
};

/// A hypothesis, followed through the table. Its lists are positions among the classes.
pub struct Weighed<'d> {
    pub hypothesis: Hypothesis<'d>,
    pub seed: usize,
    pub explains: Vec<usize>,
    pub leaves: Vec<usize>,
    /// It explains the seed, and the seed does not explain it.
    pub contradicted_by: Option<usize>,
}

pub struct Judgement<'d> {
    /// The evidence's classes, then the seeds that were inferred.
    pub classes: Vec<Class<'d>>,
    /// Best first.
    pub ranking: Vec<Weighed<'d>>,
    /// The best, with what the others add to it.
    pub answer: Hypothesis<'d>,
    pub root_confidence: Confidence,
    pub cause_confidence: Confidence,
}

/// `rivals` counts the other jobs that these logs may be mixed up with.
pub fn judge<'d>(
    evidence: &Evidence<'_, 'd>,
    parts: &[Part<'d>],
    hypotheses: Vec<Hypothesis<'d>>,
    rivals: usize,
) -> Option<Judgement<'d>> {
    let (classes, ranking) = rank(evidence, hypotheses);
    let best = ranking.first()?;
    let mut answer = best.hypothesis.clone();
    let direct = |other: &&Weighed| {
        other.seed != best.seed && explains(evidence.job, &classes[best.seed], &classes[other.seed])
    };
    if answer.adopts_roots {
        ranking
            .iter()
            .filter(direct)
            .find(|other| is_adoptable(&answer, &other.hypothesis))
            .into_iter()
            .for_each(|other| adopt(&mut answer, &other.hypothesis));
    }
    let is_rival = |other: &&Weighed| best.leaves.contains(&other.seed) && other.contradicted_by.is_none();
    let rival_hypotheses: Vec<_> = ranking.iter().filter(is_rival).collect();
    add_suspects(&mut answer, &ranking, &rival_hypotheses);
    add_events(evidence, &mut answer);
    let forerunner = forerunner::of(evidence, &answer.seed);
    answer.causes.splice(..0, forerunner.map(|(seen, rule)| Candidate::new(rule, vec![seen.quote()])));
    add_doubts(evidence, parts, &mut answer, rivals);
    let is_tied = rival_hypotheses.iter().any(|other| {
        let names_others = other
            .hypothesis
            .roots
            .iter()
            .any(|root| answer.roots.iter().all(|own| own.target != root.target));
        other.leaves.len() == best.leaves.len()
            && classes[other.seed].kind == classes[best.seed].kind
            && names_others
    });
    let is_contested = best.contradicted_by.is_some()
        || rival_hypotheses.iter().any(|other| contests(&other.hypothesis, &answer));
    let (root_confidence, cause_confidence) = confidence(&answer, is_contested, is_tied);
    Some(Judgement { classes, ranking, answer, root_confidence, cause_confidence })
}

/// High: nothing contradicts or rivals it, and it assumes nothing. Medium: the best, with an assumption. Low: a tie, or
/// one of several. A cause that a line states stays sure whoever is to blame.
fn confidence(answer: &Hypothesis, is_contested: bool, is_tied: bool) -> (Confidence, Confidence) {
    let is_guess = answer.seed.kind == Kind::Notice
        || (answer.roots.is_empty() && answer.assumes.contains(&Assumption::OneOfSeveral));
    let root = match () {
        _ if is_guess || is_tied => Confidence::Low,
        _ if is_contested || !answer.assumes.is_empty() || answer.roots.len() > 1 => Confidence::Medium,
        _ => Confidence::High,
    };
    let doubts_cause = |assumption: &Assumption| {
        matches!(
            assumption,
            Assumption::ErrorIsOwn
                | Assumption::EventIsRelated
                | Assumption::ClocksAgree
                | Assumption::NoLineSaysSo
                | Assumption::OneJob
        )
    };
    let is_stated =
        answer.seed.kind <= Kind::Exception || matches!(answer.seed.kind, Kind::Limit | Kind::Cancel);
    let cause = match () {
        _ if !is_stated => root,
        _ if is_contested || answer.assumes.iter().any(doubts_cause) => Confidence::Medium,
        _ => Confidence::High,
    };
    (root, cause)
}

fn rank<'d>(
    evidence: &Evidence<'_, 'd>,
    mut hypotheses: Vec<Hypothesis<'d>>,
) -> (Vec<Class<'d>>, Vec<Weighed<'d>>) {
    let (job, mut classes) = (evidence.job, evidence.classes.clone());
    let mut seeds = Vec::new();
    for hypothesis in &mut hypotheses {
        seeds.push(hypothesis.class.unwrap_or_else(|| {
            classes.push(Class::of(placed(evidence, hypothesis)));
            classes.len() - 1
        }));
    }
    let edges: Vec<Vec<_>> = classes
        .iter()
        .map(|cause| classes.iter().map(|effect| explains(job, cause, effect)).collect())
        .collect();
    let needs_explaining = |class: &Class| {
        class.kind.needs_explaining() && (!class.kind.is_inferred() || class.first().is_pinned)
    };
    let weigh = |(hypothesis, seed): (Hypothesis<'d>, usize)| {
        let mut explains = vec![seed];
        let mut next = 0;
        while let Some(&cause) = explains.get(next) {
            let effects: Vec<_> = (0..classes.len())
                .filter(|effect| edges[cause][*effect] && !explains.contains(effect))
                .collect();
            explains.extend(effects);
            next += 1;
        }
        let leaves = (0..classes.len())
            .filter(|class| needs_explaining(&classes[*class]) && !explains.contains(class))
            .collect();
        // What names nobody cannot overrule the complaints that it rests on.
        let may_overrule = |cause: usize| {
            !classes[cause].kind.is_inferred()
                || classes[cause].first().is_pinned
                || classes[cause].kind != Kind::Silence
        };
        let contradicted_by = (0..classes.len())
            .find(|&cause| edges[cause][seed] && !edges[seed][cause] && may_overrule(cause));
        Weighed { hypothesis, seed, explains, leaves, contradicted_by }
    };
    let mut ranking: Vec<_> = hypotheses.into_iter().zip(seeds).map(weigh).collect();
    let seeds: Vec<_> = ranking.iter().map(|weighed| weighed.hypothesis.seed).collect();
    ranking.arrange_by_cached_key(|weighed| score(evidence, weighed, &classes, &seeds));
    (classes, ranking)
}

/// The less, the better.
fn score(
    evidence: &Evidence,
    weighed: &Weighed,
    classes: &[Class],
    seeds: &[Observation],
) -> impl Ord + use<> {
    let (job, hypothesis, seed) = (evidence.job, &weighed.hypothesis, &weighed.hypothesis.seed);
    let specificity = match seed.kind {
        // An event that explains nothing at its own place is only a lead.
        Kind::Event
            if hypothesis.assumes.contains(&Assumption::EventIsRelated)
                && !explains_at_place(job, weighed, classes) =>
        {
            Kind::Lead
        }
        // That some rank is silent says less than what the others complained of.
        Kind::Silence if hypothesis.roots.is_empty() => Kind::Symptom,
        // That something could not be done is said in good runs too.
        Kind::Notice if weighed.explains.len() == 1 => Kind::Teardown,
        Kind::Setup | Kind::OddStack => seed.kind,
        kind if kind.is_inferred() && hypothesis.roots.is_empty() => Kind::Signal,
        kind => kind,
    };
    // A fault that a worker's parent repeats counts at the worker.
    let is_unlabelled = seed.process().is_some_and(|process| !job.processes[process].is_worker());
    let earlier = seeds
        .iter()
        .filter(|other| other.kind == seed.kind && timeline::before(job, other, seed) == Some(true))
        .count();
    let is_own = seed.kind.is_own();
    (
        (weighed.contradicted_by.is_some(), weighed.leaves.len()),
        (specificity, seed.kind),
        (
            is_own && seed.rule.catch_all,
            is_own && is_unlabelled,
            Reverse(is_own && seed.category().is_hardware()),
        ),
        if is_own { earlier } else { 0 },
    )
}

fn explains_at_place(job: &Job, weighed: &Weighed, classes: &[Class]) -> bool {
    let mut effects = weighed.explains[1..].iter().map(|&class| &classes[class]);
    effects.any(|effect| {
        (effect.kind.is_own() || effect.kind.is_inferred()) && explains(job, &classes[weighed.seed], effect)
    })
}

/// What is inferred is at its first root, and had happened by the time of the first time-out.
fn placed<'d>(evidence: &Evidence<'_, 'd>, hypothesis: &Hypothesis<'d>) -> Observation<'d> {
    let (job, mut seed) = (evidence.job, hypothesis.seed);
    for wait in evidence
        .classes
        .iter()
        .filter(|class| class.kind == Kind::Wait && hypothesis.seed.kind != Kind::Event)
    {
        seed.seen =
            if seed.seen.lines_after(&wait.first().seen) > Some(0) { wait.first().seen } else { seed.seen };
    }
    if let Some(root) = hypothesis.roots.first().filter(|_| seed.kind != Kind::Event) {
        let process = if let Target::Process(process) = root.target { Some(process) } else { None };
        (seed, seed.is_pinned) = (seed.at(process, job.host_of(&root.target)), true);
    }
    seed
}

fn explains(job: &Job, cause: &Class, effect: &Class) -> bool {
    let is_explained = |effect| cause.samples().iter().any(|cause| table::explains(job, cause, effect));
    !std::ptr::eq(cause, effect) && effect.samples().iter().all(is_explained)
}

/// An outage kills a process; an event may lie behind any failure at its place.
fn is_adoptable(cause: &Hypothesis, effect: &Hypothesis) -> bool {
    !effect.roots.is_empty()
        && (cause.seed.kind == Kind::Event || matches!(effect.seed.kind, Kind::Kill | Kind::Silence))
}

/// The cause says why, and its effect says where. Each bears the other out.
fn adopt<'d>(cause: &mut Hypothesis<'d>, effect: &Hypothesis<'d>) {
    let is_at_process = cause.seed.kind == Kind::Event && cause.seed.process().is_some();
    let is_tied = !is_at_process
        || !cause.assumes.contains(&Assumption::EventIsRelated)
        || cause.seed.seen.time().is_some();
    cause.assumes.retain(|assumption| {
        !is_tied || !matches!(assumption, Assumption::EventIsRelated | Assumption::OneOfSeveral)
    });
    let own_lines = cause.causes[0].evidence.clone();
    if is_at_process && effect.roots.len() > 1 {
        return cause.causes.extend(effect.causes.iter().cloned());
    }
    let is_borne_out =
        is_at_process || cause.seed.host().is_some() && matches!(effect.roots[0].target, Target::Host(_));
    cause.assumes.extend(effect.assumes.iter().filter(|_| !is_borne_out));
    cause.roots.clone_from(&effect.roots);
    for root in &mut cause.roots {
        root.evidence.splice(..0, own_lines.iter().cloned());
        root.reason = if is_at_process { Reason::HostEvent } else { root.reason };
    }
    cause.causes.extend(effect.causes.iter().cloned());
    cause.notes.extend(effect.notes.iter().cloned());
    cause.reach = effect.reach;
}

/// A second error of the same process, or one that names nobody, is no second culprit.
fn contests(rival: &Hypothesis, answer: &Hypothesis) -> bool {
    rival.seed.process() != answer.seed.process() || rival.seed.process().is_none()
}

/// Rivals become suspects. An answer that names nobody takes those of the others that name nobody either.
fn add_suspects<'d>(answer: &mut Hypothesis<'d>, ranking: &[Weighed<'d>], rivals: &[&Weighed<'d>]) {
    for rival in rivals {
        answer.suspects.extend(rival.hypothesis.roots.iter().cloned());
        answer
            .causes
            .extend(rival.hypothesis.causes.first().filter(|_| rival.hypothesis.seed.kind.is_own()).cloned());
    }
    if answer.roots.is_empty()
        && (answer.seed.kind.is_inferred() || matches!(answer.seed.kind, Kind::Wait | Kind::Lost))
    {
        for other in ranking[1..]
            .iter()
            .map(|other| &other.hypothesis)
            .filter(|other| other.seed.kind == Kind::Silence)
        {
            answer.suspects.splice(..0, other.suspects.iter().cloned());
            answer.notes.extend(other.notes.iter().cloned());
        }
    }
    let mut named: Vec<_> = answer.roots.iter().map(|root| root.target.clone()).collect();
    answer.suspects.retain(|suspect: &Named| {
        let is_new = !named.contains(&suspect.target);
        named.push(suspect.target.clone());
        is_new
    });
    answer.suspects.truncate(MAX_ROOTS);
}

/// Other events at the root are further causes. One that fits only in another time zone is named with that doubt.
fn add_events<'d>(evidence: &Evidence<'_, 'd>, answer: &mut Hypothesis<'d>) {
    let (job, [root]) = (evidence.job, &answer.roots[..]) else { return };
    answer.causes.extend(
        causes::deepest_first(job.catalog, evidence.incidents.at(job, &root.target))
            .iter()
            .map(Candidate::of),
    );
    let mut hours_off = evidence.incidents.hours_off.iter().filter(|_| answer.causes[0].rule.derived);
    if let Some((incident, ahead)) =
        hours_off.find(|(it, _)| !it.event.rule.weak && it.is_at(job, &root.target))
    {
        answer.causes.push(Candidate::of(&incident.event));
        answer.notes.push(Note::OtherZone { hours: ahead / 3600.0, quote: incident.event.seen.quote() });
    }
}

/// A hypothesis may be sure of the logs that it saw, and yet those may be too few, or two jobs'.
fn add_doubts<'d>(evidence: &Evidence<'_, 'd>, parts: &[Part<'d>], answer: &mut Hypothesis, rivals: usize) {
    let job = evidence.job;
    let is_guessed =
        |root: &Named| matches!(root.target, Target::Process(process) if job.processes[process].is_guessed);
    answer.assumes.extend(answer.roots.iter().any(is_guessed).then_some(Assumption::GuessedIdentity));
    answer.assumes.extend((rivals > 0).then_some(Assumption::OneJob));
    if answer.assumes.is_empty() && answer.roots.len() == 1 {
        if let Some(logs) = cohesion::untied(job.logs, &job.hosts, parts) {
            answer.notes.push(Note::MayBeTwoJobs { files: logs.map(|log| log.path.clone()) });
            answer.assumes.push(Assumption::OneJob);
        }
        answer.assumes.extend(may_be_one_of_many(evidence, parts, answer).then_some(Assumption::OthersSound));
    }
    answer.assumes.arrange();
    answer.assumes.dedup();
}

/// A fault of software may have hit every rank. That it hit only this one shows in what became of the others.
fn may_be_one_of_many(evidence: &Evidence, parts: &[Part], answer: &Hypothesis) -> bool {
    let (job, root) = (evidence.job, &answer.roots[0]);
    if answer.causes[0].category.is_hardware() || root.reason == Reason::Accused {
        return false;
    }
    let is_root = |process: usize| match root.target {
        Target::Host(host) => job.processes[process].host == Some(host),
        _ => root.target == Target::Process(process),
    };
    let size = job.by_rank.keys().max().map_or(0, |highest| highest + 1).max(job.world_size.unwrap_or(0));
    let is_mostly_missing = job.by_rank.len() * 2 <= size as usize && size > 0;
    let waited =
        job.by_rank.values().filter(|&&process| !is_root(process) && evidence.complaint(process).is_some());
    // Ranks that lived to wait for it did not have its fault, whatever the missing logs hold.
    if root.reason == Reason::OwnFault && waited.count() * 2 > job.by_rank.len() {
        return false;
    }
    let has_witness = (0..job.processes.len()).any(|process| {
        !is_root(process)
            && (evidence.complaint(process).is_some()
                || job.processes[process].has(Kinds::EXITED | Kinds::STACK))
    });
    let is_alone = matches!(root.reason, Reason::OwnFault | Reason::WholeHost)
        && !has_witness
        && job.world_size != Some(1);
    (is_mostly_missing || is_alone) && !has_console_of_all(job, parts, is_alone)
}

/// Whether one file would show the errors of every rank. With `to_the_end`, it must go on until the job ended.
fn has_console_of_all(job: &Job, parts: &[Part], to_the_end: bool) -> bool {
    let mut consoles =
        parts.chunk_by(|a, b| a.file == b.file).filter(|parts| parts[0].log.source == Source::Console);
    consoles.any(|parts| {
        let who = || parts.iter().map(|part| &part.stream.who);
        let spans_hosts = has_several(parts.iter().filter_map(|part| job.hosts.of(*part)))
            || has_several(who().filter_map(|who| who.task));
        let has_ending = parts.iter().any(|part| part.kinds.has(Kinds::EXITED));
        // A launcher of one host's ranks hears nothing of the others.
        (spans_hosts && (has_ending || !to_the_end)) || (has_ending && !job.has(Kinds::LAUNCHES))
    })
}
