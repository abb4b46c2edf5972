//! Like observations as one, so that a thousand victims weigh no more than one.

use std::hash::{BuildHasher, Hash, Hasher};

use rootrank_facts::{Arrange, Category, Says};
use rustc_hash::FxBuildHasher;

use super::{
    causes,
    history::History,
    observation::{Kind, Observation},
    timeline,
};
use crate::{identity::Job, logs::Kinds, sets::grouped, status::Course};

/// More kinds of trouble than this are the same few in other words.
const MAX_CLASSES: usize = 96;
/// How many members stand for a class when it is explained.
const SAMPLES: usize = 4;

#[derive(Clone)]
pub struct Class<'d> {
    pub kind: Kind,
    /// The earliest first. Of complaints, only the samples.
    pub members: Vec<Observation<'d>>,
    pub count: usize,
}

impl<'d> Class<'d> {
    pub fn of(observation: Observation<'d>) -> Self {
        Self { kind: observation.kind, members: vec![observation], count: 1 }
    }

    pub fn first(&self) -> &Observation<'d> {
        &self.members[0]
    }

    pub fn samples(&self) -> &[Observation<'d>] {
        &self.members[..self.members.len().min(SAMPLES)]
    }
}

pub fn all<'d>(job: &Job<'_, 'd>, course: &Course<'d>, histories: &[History<'d>]) -> Vec<Class<'d>> {
    let has_failed_ranks = job.workers().any(|process| !histories[process].is_silent());
    let heads = job.processes.iter().zip(histories).flat_map(|(process, history)| {
        // A process's first error explains its others. Unlabelled lines, and a launcher's, are about many.
        let is_one = !process.shared && !process.supervises;
        let errors = history.errors.iter().take(if is_one { 1 } else { usize::MAX });
        let errors = errors.filter(move |error| {
            !(error.may_be_caught && history.errors.iter().any(|it| causes::is_uncaught_later(it, error)))
        });
        // A launcher fails because its ranks did, unless it never got to start them.
        let is_launcher = process.supervises
            || (process.who.task.is_some() && process.who.rank.is_none() && !process.speaks);
        let is_relay =
            move |error: &&Observation| is_launcher && has_failed_ranks && error.kind >= Kind::Exception;
        // The peer that a complaint names is no second complaint.
        let is_detail = |it: &Observation| {
            let is_on_its_line = |other: &Observation| {
                other.seen.kind != Kinds::LOST && other.seen.lines_after(&it.seen) == Some(0)
            };
            it.seen.kind == Kinds::LOST && history.complaints().take(16).any(is_on_its_line)
        };
        errors.filter(move |error| !is_relay(error)).chain(
            history.others.iter().filter(move |other| other.kind != Kind::Symptom && !is_detail(other)),
        )
    });
    let mut classes = grouped(heads.map(|observation| (signature(observation), observation)));
    // An exception that was caught, and that work may have followed, was handled if something else ended the job.
    let may_be_handled = |it: &&Observation| {
        it.may_be_caught
            && it.kind.is_own()
            && course.progress.is_some_and(|progress| !progress.seen.precedes(&it.seen))
    };
    let is_sure = |it: &&Observation| it.kind.is_own() && it.kind <= Kind::Kill && !it.may_be_caught;
    let is_sampled =
        job.facts(Kinds::STACK).any(|(_, seen)| matches!(seen.says(), Says::Stack(stack) if stack.sampled));
    if is_sampled || classes.iter().any(|(_, members)| members.iter().any(is_sure)) {
        classes.retain(|(_, members)| !members.iter().all(may_be_handled));
    }
    classes.arrange_by_key(|(_, members)| members[0].kind);
    // The last kinds are few, and needed.
    let mut own = 0;
    classes.retain(|(_, members)| {
        own += usize::from(members[0].kind.is_own());
        own <= MAX_CLASSES || !members[0].kind.is_own()
    });
    let class = |(_, members): (_, Vec<&Observation<'d>>)| {
        let (kind, count) = (members[0].kind, members.len());
        let with_order = |member| {
            let time = timeline::time(job, member);
            ((time.is_none(), time, member.seen.fact.line), member)
        };
        let mut members: Vec<_> = members.into_iter().map(with_order).collect();
        if !kind.is_own() && count > SAMPLES {
            members.select_nth_unstable_by_key(SAMPLES, |member| member.0);
            members.truncate(SAMPLES);
        }
        members.arrange_by_key(|member| member.0);
        Class { kind, members: members.into_iter().map(|member| *member.1).collect(), count }
    };
    classes.into_iter().take(2 * MAX_CLASSES).map(class).collect()
}

fn signature(observation: &Observation) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    observation.kind.hash(&mut hasher);
    let category = observation.category();
    match observation.message.filter(|_| observation.rule.catch_all) {
        // Memory runs out in many words, and a crash is told by its handler and by its launcher.
        _ if observation.kind == Kind::Crash => {}
        _ if observation.kind <= Kind::Fault
            && !matches!(category, Category::AppError | Category::Config) =>
        {
            category.hash(&mut hasher)
        }
        Some(message) => {
            message.exception.hash(&mut hasher);
            match message.user_frame() {
                Some(frame) => (&frame.file, frame.line).hash(&mut hasher),
                None => message
                    .text
                    .bytes()
                    .filter(u8::is_ascii_alphabetic)
                    .take(32)
                    .for_each(|letter| letter.hash(&mut hasher)),
            }
        }
        None => std::ptr::from_ref(observation.rule).hash(&mut hasher),
    }
    hasher.finish()
}
