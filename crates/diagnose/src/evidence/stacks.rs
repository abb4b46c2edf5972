//! The stack of each process, and classes of equal stacks.

use std::collections::BTreeSet;

use rootrank_facts::{Location, Says, Stack, StackClass};

use crate::{
    identity::{Job, Target},
    logs::{Kinds, Seen},
    sets::by_size,
};

const MAX_CLASSES: usize = 64;

#[derive(Clone, Copy)]
pub struct Taken<'d> {
    pub process: usize,
    pub seen: Seen<'d>,
    pub stack: &'d Stack,
}

/// One stack for each process, its last; all those of unlabelled output.
pub fn all<'d>(job: &Job<'_, 'd>) -> Vec<Taken<'d>> {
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
    // Live processes at two lines of one function stand in different places.
    let classes = by_size(all(job).into_iter().map(|taken| {
        let Stack { frames, user_frame, sampled, state, .. } = taken.stack;
        let line = user_frame.as_ref().filter(|_| *sampled).and_then(|frame| frame.line);
        ((frames, line, state.filter(|state| state.is_halted())), taken)
    }));
    let computing = classes.iter().filter(|(_, members)| members[0].stack.waits_in.is_none()).count();
    let count = classes.len();
    let describe = |(_, members): (_, Vec<Taken>)| {
        let first = members[0];
        let is_root = members.iter().any(|taken| roots.contains(&Target::Process(taken.process)));
        StackClass {
            ranks: members.iter().filter_map(|taken| job.processes[taken.process].who.rank).collect(),
            count: members.len(),
            frames: first.stack.frames.to_vec(),
            modules: first.stack.modules.to_vec(),
            places: first.stack.places.to_vec(),
            waits_in: first.stack.waits_in.clone(),
            location: first.stack.user_frame.as_ref().map(|frame| Location {
                file: frame.file.clone(),
                line: frame.line,
                function: frame.function.clone(),
            }),
            states: BTreeSet::from_iter(members.iter().filter_map(|taken| taken.stack.state))
                .into_iter()
                .collect(),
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
