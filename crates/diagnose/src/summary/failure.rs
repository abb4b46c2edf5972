//! The lines that tell the cause: the message, the user's frame, and what was printed around them.

use rootrank_facts::{
    Arrange, Fact, Failure, Line, Location, Log, Message, Quote, RankSet, Reach, Says, SourceFrame,
};

use super::{context, victims};
use crate::{
    evidence::{Evidence, Kind, Observation, spread},
    identity::Target,
    judge::Judgement,
    logs::{Kinds, Seen, quote_line},
};
use rootrank_rules::{Classes, Rule};

const MAX_ALSO: usize = 4;
/// A message of fewer words says little without the lines around it.
const FEW_WORDS: usize = 4;

pub fn describe<'d>(evidence: &Evidence<'_, 'd>, judgement: &Judgement<'d>) -> Failure {
    let (job, answer) = (evidence.job, &judgement.answer);
    let seed = &answer.seed;
    let (reach, processes) =
        answer.reach.unwrap_or((if answer.roots.is_empty() { Reach::Job } else { Reach::One }, None));
    let members = answer
        .class
        .filter(|_| seed.kind.is_own())
        .map_or(&[][..], |class| &judgement.classes[class].members);
    let ranks = victims::ranks(job, members.iter().filter_map(Observation::process));
    let ranks = RankSet::from_runs(ranks.runs().chain(spread::in_crowd(evidence, members).runs()));
    let mut failure = Failure { reach, processes, ranks, time: seed.seen.time(), ..Failure::default() };
    let root = answer
        .roots
        .first()
        .and_then(|root| if let Target::Process(process) = root.target { Some(process) } else { None });
    if !seed.kind.is_inferred() || seed.message.is_some() {
        add_message(&mut failure, seed, seed.seen, seed.message);
    }
    if failure.location.is_none() {
        let handlers =
            members.iter().filter(|_| seed.kind == Kind::Crash).take(2).filter_map(Observation::process);
        let own = seed.process().filter(|_| !seed.kind.is_inferred());
        add_place(evidence, seed.rule, &mut failure, own.into_iter().chain(root).chain(handlers));
    }
    failure.lines.extend(answer.causes[0].evidence.iter().take(2).cloned());
    // An inferred cause is shown by its lines in their own order: the root's first.
    if !seed.kind.is_inferred() || failure.location.is_some() {
        let first_file = seed.seen.log.path.clone();
        failure.lines.arrange_by_key(|quote| (quote.file != first_file, quote.file.clone(), quote.line));
    }
    failure.time = failure.time.or_else(|| evidence.histories[root?].exit?.0.time());
    failure.also = context::lines(evidence, seed, root);
    let mut shown: Vec<Quote> = Vec::new();
    for lines in [&mut failure.lines, &mut failure.also] {
        lines.retain(|quote| {
            let is_new = !quote.text.is_empty() && shown.iter().all(|known| !is_same(known, quote));
            shown.push(quote.clone());
            is_new
        });
    }
    // Other ranks print the same words behind their own prefixes.
    let ending = |quote: &Quote| {
        quote
            .text
            .rsplit_once("Error: ")
            .map(|(_, words)| words.chars().filter(|c| c.is_alphabetic()).take(60).collect::<String>())
    };
    let mut endings: Vec<_> = failure.lines.iter().filter_map(ending).collect();
    failure.also.retain(|quote| {
        ending(quote).is_none_or(|words| {
            !endings.contains(&words) && {
                endings.push(words);
                true
            }
        })
    });
    failure.also.truncate(MAX_ALSO);
    failure.also.arrange_by(|a, b| {
        (a.file != seed.seen.log.path, &a.file, a.line).cmp(&(b.file != seed.seen.log.path, &b.file, b.line))
    });
    failure
}

fn is_same(a: &Quote, b: &Quote) -> bool {
    let letters = |quote: &Quote| quote.text.chars().filter(|c| c.is_alphabetic()).collect::<String>();
    a.text == b.text || (a.file == b.file && a.line.is_some() && a.line == b.line && letters(a) == letters(b))
}

fn add_message(failure: &mut Failure, seed: &Observation, seen: Seen, message: Option<&Message>) {
    failure.lines.push(seen.quote());
    let Some(message) = message else {
        failure.message = seen.text().into();
        return;
    };
    (failure.message, failure.exception) = (message.text.clone(), message.exception.clone());
    let quote = |line| quote_line(seen.log, line);
    let is_short =
        message.text.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count() < FEW_WORDS;
    // Such as `FATAL ERROR: (version 12)`.
    let is_title = |rest: &str| rest.starts_with('(') && rest.ends_with(')');
    let ends_as_title = message.text.rsplit_once(':').is_some_and(|(_, rest)| is_title(rest.trim()));
    let is_heading =
        message.text.ends_with(':') || (message.exception.is_none() && (is_short || ends_as_title));
    failure.lines.extend(continuation(message, is_heading).into_iter().map(quote));
    if (is_short && message.user_frame().is_none_or(|_| message.text.is_empty()))
        || (message.exception.is_none() && seed.rule.fatal && seed.kind != Kind::Crash)
    {
        failure.lines.extend(message.before.iter().map(quote));
    }
    if let Some(next) = message.after.first().filter(|_| is_heading) {
        failure.message = format!("{} {}", unframed(&failure.message), unframed(&next.text));
    }
    let inner = message.inner.and_then(|line| message_at(seen, line));
    let frame = message.user_frame().or(inner.as_ref().and_then(|(_, inner)| inner.user_frame()));
    let frame = frame.or_else(|| outer_message(seen)?.user_frame());
    frame.into_iter().for_each(|frame| add_frame(failure, seen.log, frame));
    failure.lines.extend(inner.map(|(line, _)| quote_line(seen.log, &line)));
}

/// The words of a line in a box, without its sides and what is drawn beside them.
fn unframed(line: &str) -> &str {
    let line = line.trim();
    let inside = ['*', '|'].iter().find_map(|&side| line.strip_prefix(side)?.strip_suffix(side));
    inside.map_or(line, |inside| inside.trim_matches(|c: char| " *|\\/_".contains(c)))
}

/// Of the lines after a message, those that seem to go on with it. Nothing marks its end, so they show it by their words.
fn continuation(message: &Message, is_heading: bool) -> Vec<&Line> {
    let plain = match () {
        _ if is_heading => 4,
        _ if message.exception.is_some() => usize::from(!message.text.is_empty()),
        _ => 2,
    };
    let is_telling = |line: &Line| {
        Classes::of(line.text.as_bytes()).has(Classes::FATAL | Classes::ERROR | Classes::NOTICE)
    };
    let lines = message.after.iter().enumerate().filter(|&(at, line)| {
        let is_announced = at > 0 && message.after[at - 1].text.ends_with(':');
        at < plain || is_announced || (is_telling(line) && !line.text.ends_with(':'))
    });
    let is_repeat = |line: &&Line| {
        message.text.len() > 40 && context::letters(&line.text).eq(context::letters(&message.text))
    };
    lines.map(|(_, line)| line).filter(|line| !is_repeat(line)).take(4).collect()
}

/// The messages in the stream of `seen`.
fn messages<'d>(seen: Seen<'d>) -> impl Iterator<Item = (&'d Fact, &'d Message)> {
    let stream = seen.log.streams.iter().find(|stream| stream.facts.element_offset(seen.fact).is_some());
    stream.into_iter().flat_map(|stream| &stream.facts).filter_map(|fact| match &fact.says {
        Says::Message(message) => Some((fact, &**message)),
        _ => None,
    })
}

fn message_at<'d>(seen: Seen<'d>, line: u64) -> Option<(Line, &'d Message)> {
    let (fact, message) = messages(seen).find(|(fact, _)| fact.line == line)?;
    Some((Line { number: line, text: fact.text.clone() }, message))
}

/// The exception that was raised from this one.
fn outer_message<'d>(seen: Seen<'d>) -> Option<&'d Message> {
    messages(seen).map(|found| found.1).find(|message| message.inner == Some(seen.fact.line))
}

fn add_frame(failure: &mut Failure, log: &Log, frame: &SourceFrame) {
    failure.location =
        Some(Location { file: frame.file.clone(), line: frame.line, function: frame.function.clone() });
    failure.lines.extend(frame.shown.iter().map(|line| quote_line(log, line)));
}

/// Where the process stood: by another of its errors, or by its stack.
fn add_place(
    evidence: &Evidence,
    cause: &Rule,
    failure: &mut Failure,
    processes: impl Iterator<Item = usize>,
) {
    for process in processes {
        let history = &evidence.histories[process];
        let is_near = |it: &&Observation| {
            !evidence.job.processes[process].shared
                || it.rule.id == cause.id
                || evidence.job.catalog.leads(cause, it.rule)
                || failure.lines.iter().any(|line| it.seen.fact.line.abs_diff(line.line.unwrap_or(0)) < 8)
        };
        let in_traceback = history
            .errors
            .iter()
            .chain(history.complaints())
            .filter(is_near)
            .find_map(|it| Some((it.seen, it.message?.user_frame()?)));
        let in_stack = || {
            evidence.job.processes[process].facts(Kinds::STACK).find_map(|seen| match seen.says() {
                Says::Stack(stack) => Some((seen, stack.user_frame.as_deref()?)),
                _ => None,
            })
        };
        if let Some((seen, frame)) = in_traceback.or_else(in_stack) {
            failure.lines.extend((seen.kind != Kinds::STACK).then(|| seen.quote()));
            return add_frame(failure, seen.log, frame);
        }
    }
}
