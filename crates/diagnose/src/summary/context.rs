//! What to read beside the cause's own lines: the errors around it, the run's other errors, and its last words.

use rootrank_facts::{About, Arrange, Category, Message, Quote, Role, Says, Severity, Source};
use rootrank_rules::Rule;

use crate::{
    evidence::{Evidence, Kind, Observation, timeline},
    identity::Job,
    logs::{Kinds, Part, Seen, quote_line},
};

/// An error that so few ordinary lines follow may be why a process then died without a word.
const LAST_LINES: u64 = 32;
const MAX_WARNINGS: usize = 256;

/// The most telling first.
pub fn lines<'d>(evidence: &Evidence<'_, 'd>, seed: &Observation<'d>, root: Option<usize>) -> Vec<Quote> {
    let says_little = matches!(
        seed.kind,
        Kind::Crash | Kind::Kill | Kind::Notice | Kind::Abort | Kind::Exit | Kind::Teardown
    );
    let mut lines = Vec::from_iter(reason(evidence, seed, root));
    lines.extend(errors_before(evidence, seed, root));
    lines.extend(other_errors(evidence, seed, says_little));
    if says_little {
        // A death is told by its handler and by its launcher, each in its own words.
        let class = evidence
            .classes
            .iter()
            .find(|class| class.members.iter().any(|it| std::ptr::eq(it.seen.fact, seed.seen.fact)));
        let is_worded_otherwise =
            |other: &&Observation| !letters(other.seen.text()).eq(letters(seed.seen.text()));
        lines.extend(
            class
                .and_then(|class| class.members.iter().take(64).find(is_worded_otherwise))
                .map(|other| other.seen),
        );
        lines.extend(last_errors(evidence));
    }
    // The further lines of a victim's message may say how it lost its peer.
    if seed.kind == Kind::Lost {
        let others =
            seed.process().into_iter().flat_map(|process| evidence.histories[process].known_complaints());
        lines.extend(others.filter(|other| other.rule.id != seed.rule.id).take(2).map(|other| other.seen));
    }
    if seed.kind == Kind::Signal {
        lines.extend(
            evidence.classes.iter().find(|class| class.kind == Kind::Wait).map(|class| class.first().seen),
        );
    }
    let mut quotes: Vec<_> = lines.iter().map(Seen::quote).collect();
    if says_little && seed.kind != Kind::Kill {
        quotes.truncate(3);
        quotes.extend(last_words(evidence, root));
    } else if seed.kind == Kind::Silence && root.is_some() {
        quotes.extend(own_last_words(evidence, root).into_iter().take(1));
    }
    quotes
}

/// A warning that is known to lead to the cause, whose own message may be only a code. The writer's own comes first.
fn reason<'d>(evidence: &Evidence<'_, 'd>, seed: &Observation<'d>, root: Option<usize>) -> Option<Seen<'d>> {
    let job = evidence.job;
    let own = seed.process().into_iter().chain(root).flat_map(|it| job.errors_of(it, Kinds::FAULT));
    let all = own.chain(job.errors(Kinds::FAULT).map(|(_, seen)| seen));
    let warnings = all.filter(|seen| seen.log.source == Source::Console).filter_map(|seen| {
        let (_, rule) = seen.fault(job.catalog)?;
        let is_warning = rule.role == Role::Symptom && !rule.fatal && (!rule.victim || seed.rule.victim);
        (is_warning && job.catalog.leads(rule, seed.rule)).then_some((seen, rule))
    });
    // Good runs print these too, so they tell something only at the end.
    let is_common = |rule: &Rule| rule.catch_all || rule.category == Some(Category::Numeric);
    let mut warnings = warnings.take(MAX_WARNINGS);
    warnings.find(|(seen, rule)| !is_common(rule) || seen.output_after() < LAST_LINES).map(|found| found.0)
}

/// Hexadecimal numbers aside.
pub fn letters(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|byte| byte.is_ascii_alphabetic() && !byte.is_ascii_hexdigit())
}

fn is_error(evidence: &Evidence, seen: &Seen) -> bool {
    match seen.says() {
        Says::Message(message) => message.severity.is_at_least(Severity::Notice) && !message.routine,
        Says::Fault(fault) => {
            let rule = seen.fault(evidence.job.catalog).map(|found| found.1);
            rule.is_some_and(|rule| rule.role != Role::Harmless && !rule.derived)
                && fault.severity != Some(Severity::Info)
        }
        _ => true,
    }
}

/// The same process reported these in the same breath. A library's first error is its deepest.
fn errors_before<'d>(
    evidence: &Evidence<'_, 'd>,
    seed: &Observation<'d>,
    root: Option<usize>,
) -> Vec<Seen<'d>> {
    let job = evidence.job;
    let begins = seed.message.map_or(0, |message| message.first_line);
    let begins = if begins > 0 { begins } else { seed.seen.fact.line };
    let is_just_before = |seen: &Seen| match seed.seen.lines_after(seen) {
        Some(..=0) => false,
        Some(_)
            if seen.kind != Kinds::ERROR
                && begins.saturating_sub(seen.fact.line) <= timeline::ONE_MESSAGE as u64 =>
        {
            true
        }
        _ => {
            seed.seen.seconds_after(seen).is_some_and(|seconds| (0.0..timeline::OUTBREAK).contains(&seconds))
                && seen.kind != Kinds::MESSAGE
        }
    };
    let writers = seed.process().filter(|_| !seed.kind.is_inferred()).into_iter().chain(root);
    // A launcher's report of an exit ends a message of its own, and an unlabelled line may be anyone's.
    let is_anyones =
        seed.process().is_some_and(|process| job.processes[process].shared) && seed.rule.catch_all;
    let launchers = (0..job.processes.len()).filter(|&process| {
        is_anyones || seed.seen.kind == Kinds::EXITED && !job.processes[process].is_worker()
    });
    let facts = writers
        .chain(launchers)
        .flat_map(|process| job.errors_of(process, Kinds::MESSAGE | Kinds::FAULT | Kinds::ERROR));
    let mut errors: Vec<_> = facts.filter(|seen| is_just_before(seen) && is_error(evidence, seen)).collect();
    errors.arrange_by_key(|seen| (seen.kind == Kinds::ERROR, seen.time(), seen.fact.line));
    errors.dedup_by_key(|seen| seen.fact.line);
    errors.truncate(2);
    errors
}

fn other_errors<'d>(evidence: &Evidence<'_, 'd>, seed: &Observation<'d>, says_little: bool) -> Vec<Seen<'d>> {
    let own = seed.process().into_iter().flat_map(|process| &evidence.histories[process].errors);
    let heads = evidence.classes.iter().filter(|class| class.kind.is_own()).map(|class| class.first());
    // A vague error may be a script's comment on the death that came before it.
    let limit = if says_little || seed.kind >= Kind::Exception { Kind::Exit } else { Kind::Exception };
    let is_other = |error: &&Observation| {
        !std::ptr::eq(error.seen.fact, seed.seen.fact)
            && (!std::ptr::eq(error.rule, seed.rule) || error.rule.catch_all)
    };
    let is_relay =
        |error: &&Observation| error.kind >= Kind::Abort && !says_little && !error.seen.precedes(&seed.seen);
    let mut errors: Vec<_> =
        heads.chain(own).filter(|error| error.kind <= limit && is_other(error) && !is_relay(error)).collect();
    errors.arrange_by_key(|error| (error.kind >= Kind::Notice, error.kind));
    errors.iter().take(3).map(|error| error.seen).collect()
}

/// Work seemed to go on past these, but not for long.
fn last_errors<'d>(evidence: &Evidence<'_, 'd>) -> Vec<Seen<'d>> {
    let is_victims = |message: &Message| {
        message.rule.as_deref().and_then(|id| evidence.job.catalog.get(id)).is_some_and(|rule| rule.victim)
    };
    let is_own = |seen: &Seen| matches!(seen.says(), Says::Message(message) if message.severity != Severity::Death && message.about == About::Own && !is_victims(message));
    let messages = evidence
        .job
        .errors(Kinds::MESSAGE)
        .filter(|(process, _)| !evidence.job.processes[*process].supervises);
    let mut last: Vec<_> = messages
        .map(|(_, seen)| seen)
        .filter(|seen| is_own(seen) && is_error(evidence, seen))
        .take(1024)
        .collect();
    last.retain(|seen| seen.output_after() < LAST_LINES);
    last.arrange_by_key(|seen| (seen.output_after(), seen.fact.line));
    last.truncate(2);
    last
}

fn consoles<'a, 'd>(job: &'a Job<'_, 'd>, process: usize) -> impl Iterator<Item = &'a Part<'d>> {
    job.processes[process].parts.iter().filter(|part| part.source == Source::Console)
}

/// The latest first.
fn own_last_words(evidence: &Evidence, root: Option<usize>) -> Vec<Quote> {
    let part = root.and_then(|root| consoles(evidence.job, root).find(|part| !part.stream.tail.is_empty()));
    part.iter()
        .flat_map(|part| part.stream.tail.iter().rev().take(2).map(|line| quote_line(part.log, line)))
        .collect()
}

fn last_words(evidence: &Evidence, root: Option<usize>) -> Vec<Quote> {
    let (job, own) = (evidence.job, own_last_words(evidence, root));
    if !own.is_empty() {
        return own;
    }
    let parts = |process| consoles(job, process);
    let shared = (0..job.processes.len()).filter(|&process| job.processes[process].shared).flat_map(parts);
    let mut files: Vec<_> = shared
        .take(2)
        .map(|part| {
            let before_death = part.log.outline(part.stream.attempt).map(|outline| &outline.last_words);
            let lines = before_death.filter(|lines| !lines.is_empty()).unwrap_or(&part.stream.tail);
            lines.iter().rev().map(|line| quote_line(part.log, line))
        })
        .collect();
    // The last line of each file, and then the one before.
    (0..2).flat_map(|_| files.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()).collect()
}
