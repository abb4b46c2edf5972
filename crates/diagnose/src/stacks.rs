//! Merges equal stacks into classes, and points at the class that differs.

use rootrank_facts::{Confidence, Fact, Note, Reason, Says, Stack, StackClass};

use crate::{
    blame::{Blame, quotes},
    conclusions::Conclusion,
    disjoint::by_size,
    job::Job,
    kinds::Kinds,
    logs::Seen,
    target::Target,
};

const MAX_CLASSES: usize = 64;

/// Whether it is the stack of a live process, and not one printed by a crash.
pub fn is_sample(fact: &Fact) -> bool {
    matches!(&fact.says, Says::Stack(stack) if stack.sampled)
}

#[derive(Clone, Copy)]
struct Taken<'d> {
    process: usize,
    seen: Seen<'d>,
    stack: &'d Stack,
}

/// One stack for each process, its last; all those of unlabelled output.
fn all<'d>(job: &Job<'_, 'd>) -> Vec<Taken<'d>> {
    let mut stacks: Vec<Taken> = Vec::new();
    for (process, seen) in job.facts(Kinds::STACK) {
        let Says::Stack(stack) = seen.says() else { continue };
        // Two handlers may each print the stack of one crash; a later sample replaces an earlier one.
        match stacks.last_mut().filter(|last| last.process == process && !job.processes[process].shared) {
            Some(last) if stack.sampled => *last = Taken { process, seen, stack },
            Some(_) => {}
            None => stacks.push(Taken { process, seen, stack }),
        }
    }
    stacks
}

pub fn classes(job: &Job, roots: &[Target]) -> Vec<StackClass> {
    let classes = by_size(all(job).into_iter().map(|taken| (&taken.stack.frames, taken)));
    let computing = classes.iter().filter(|(_, members)| members[0].stack.waits_in.is_none()).count();
    let count = classes.len();
    let describe = |(frames, members): (&Vec<String>, Vec<Taken>)| {
        let first = members[0];
        let is_root = members.iter().any(|taken| roots.contains(&Target::Process(taken.process)));
        StackClass {
            ranks: members.iter().filter_map(|taken| job.processes[taken.process].who.rank).collect(),
            count: members.len(),
            frames: frames.clone(),
            modules: first.stack.modules.clone(),
            waits_in: first.stack.waits_in.clone(),
            odd: is_root
                || (roots.is_empty() && count > 1 && computing == 1 && first.stack.waits_in.is_none()),
            evidence: first.seen.quote(),
        }
    };
    let mut classes: Vec<_> = classes.into_iter().map(describe).collect();
    let mut position = 0;
    classes.retain(|class| {
        position += 1;
        position <= MAX_CLASSES || class.odd
    });
    classes
}

fn blame<'d>(job: &Job<'_, 'd>, rule: Conclusion, odd: &[Taken<'d>]) -> Option<Blame<'d>> {
    let mut blame = Blame::new(job.rule(rule), quotes([odd.first()?.seen]));
    let named: Vec<_> =
        odd.iter().map(|taken| taken.process).filter(|&process| !job.processes[process].shared).collect();
    if named.is_empty() {
        blame.notes.push(Note::Unlabelled);
        return Some(blame);
    }
    Some(blame.on(job, &named, Reason::OddStack, |process| {
        quotes(odd.iter().filter(|taken| taken.process == process).map(|taken| taken.seen))
    }))
}

/// In a hung job the culprit is outside communication, or in another collective than the rest.
pub fn odd_sample<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    let samples =
        all(job).into_iter().filter(|taken| taken.stack.sampled && !job.processes[taken.process].supervises);
    let (waiting, outside): (Vec<_>, Vec<_>) = samples.partition(|taken| taken.stack.waits_in.is_some());
    if !outside.is_empty() && outside.len() <= waiting.len() {
        let is_everyone = job.world_size.is_none_or(|size| waiting.len() + outside.len() >= size as usize);
        return Some(
            blame(job, Conclusion::RankStuck, &outside)?.certain_if(is_everyone && waiting.len() > 1),
        );
    }
    // Neighbours of a stuck rank wait in a send or receive, so only collectives are compared.
    let others = &job.rule(Conclusion::OperationMismatch).unless;
    let is_collective = |taken: &&Taken| {
        let call = taken.stack.waits_in.as_deref().unwrap_or_default().to_ascii_lowercase();
        !others.iter().any(|word| call.contains(word.as_str()))
    };
    let calls = by_size(waiting.iter().filter(is_collective).map(|taken| (&taken.stack.waits_in, *taken)));
    let odd: Vec<_> = calls.iter().skip(1).flat_map(|(_, members)| members).copied().collect();
    (outside.is_empty() && odd.len() * 3 <= calls.first()?.1.len())
        .then(|| blame(job, Conclusion::OperationMismatch, &odd))?
}

/// Among ranks that died, one that stood outside communication and complained of nobody died by itself.
pub fn odd_crash<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    let crashes = all(job).into_iter().filter(|taken| !taken.stack.sampled);
    let (waiting, outside): (Vec<_>, Vec<_>) = crashes.partition(|taken| taken.stack.waits_in.is_some());
    let is_own = |taken: &Taken| {
        (job.processes[taken.process].shared || job.conduct[taken.process].victim.is_none())
            && !job.conduct[taken.process].was_stopped()
    };
    let odd: Vec<_> = outside.into_iter().filter(is_own).collect();
    let mut blame = blame(job, Conclusion::FellOutside, &odd).filter(|_| odd.len() * 4 <= waiting.len())?;
    // No line says that it crashed.
    blame.confidence = Confidence::Medium;
    Some(blame)
}
