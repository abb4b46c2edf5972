//! Only victims spoke. Their commonest complaint that says more than "I waited" is the best account.
//!
//! ```text
//! [rank3]: torch.distributed.DistNetworkError: The client socket has timed out after 600s
//! ```

use rootrank_facts::{Arrange, Assumption, Category, Reason};

use super::hypothesis::{Candidate, Hypothesis, Named};
use crate::{
    evidence::{Class, Evidence, Kind, SIGKILL, spread::MAX_ROOTS},
    identity::Target,
    logs::{Conclusion, Kinds, quotes},
};

/// Seconds from the first line of the logs within which a wait with no sequence number is taken for the first.
const START_UP: std::ops::Range<f64> = -5.0..120.0;

pub fn propose<'d>(evidence: &Evidence<'_, 'd>) -> Vec<Hypothesis<'d>> {
    let job = evidence.job;
    let classes = evidence.classes.iter().enumerate();
    let mut classes: Vec<_> =
        classes.filter(|(_, class)| matches!(class.kind, Kind::Wait | Kind::Lost | Kind::Teardown)).collect();
    let is_launchers =
        |class: &Class| class.first().process().is_some_and(|process| job.processes[process].supervises);
    classes.arrange_by_key(|(_, class)| {
        let says_little = matches!(class.first().category(), Category::Hang | Category::Killed);
        // Connections that are lost after a time-out tell nothing of their own.
        let is_late = class.kind == Kind::Lost
            && evidence
                .classes
                .iter()
                .any(|it| it.kind == Kind::Wait && it.first().seen.precedes(&class.first().seen));
        let is_bare = !class.first().seen.kind.has(Kinds::FAULT | Kinds::MESSAGE);
        (
            class.kind == Kind::Teardown,
            is_launchers(class),
            is_late,
            is_bare,
            class.first().message.is_none_or(|message| message.exception.is_none())
                && class.kind == Kind::Teardown,
            says_little,
            std::cmp::Reverse(class.count),
        )
    });
    let Some(&(index, best)) = classes.first() else { return Vec::new() };
    let labelled =
        best.samples().iter().find(|it| it.process().is_some_and(|it| job.processes[it].is_worker()));
    let mut hypothesis = Hypothesis::new(*labelled.unwrap_or(best.first()), Some(index));
    if best.first().seen.kind == Kinds::BLOCKED {
        hypothesis.causes = vec![Candidate::new(job.rule(Conclusion::AllWait), quotes([best.first().seen]))];
    }
    if is_first_collective(evidence) {
        let lines = quotes([best.first().seen]);
        hypothesis.causes = vec![Candidate::new(job.rule(Conclusion::FirstCollective), lines)];
    }
    // A launcher kills the rest with the same signal that the first one died of.
    let killed = evidence
        .histories
        .iter()
        .filter_map(|history| history.exit)
        .find(|(_, exit)| exit.signal == Some(SIGKILL));
    if let Some((seen, _)) = killed.filter(|_| best.kind == Kind::Teardown) {
        hypothesis.causes.insert(0, Candidate::new(job.rule(Conclusion::Killed), quotes([seen])));
    }
    let further = classes
        .iter()
        .skip(1)
        .map(|(_, class)| class.first())
        .filter(|it| it.kind != Kind::Teardown && !it.rule.derived);
    hypothesis.causes.extend(further.take(2).map(Candidate::of));
    // An address that several hosts call their own reaches none of them from outside.
    let complaints = || evidence.histories.iter().flat_map(|history| history.known_complaints());
    if job
        .hosts
        .shared_addresses
        .iter()
        .any(|address| complaints().any(|it| it.seen.text().contains(address.as_str())))
    {
        hypothesis
            .causes
            .insert(0, Candidate::new(job.rule(Conclusion::AddressUnreachable), quotes([best.first().seen])));
    }
    let unheard = job.workers().filter(|&process| evidence.complaint(process).is_none());
    let blamed = unheard.filter_map(|process| {
        Some((process, evidence.histories[process].exit.filter(|(_, exit)| exit.blamed)?.0))
    });
    let named = |(process, seen)| Named {
        target: Target::Process(process),
        reason: Reason::LauncherSays,
        evidence: quotes([seen]),
    };
    hypothesis.suspects = blamed.take(MAX_ROOTS).map(named).collect();
    vec![hypothesis.assuming(Assumption::OneOfSeveral, true)]
}

/// Every rank timed out, in a library that the advice is for, before the job had done anything together.
fn is_first_collective(evidence: &Evidence) -> bool {
    let job = evidence.job;
    let rule = job.rule(Conclusion::FirstCollective);
    let parts = job.processes.iter().flat_map(|process| &process.parts);
    let began = parts.filter_map(|part| job.logs.dated(part.stream.first)).min();
    let mut waits = job.groups.waits.iter();
    let has_all =
        job.world_size.is_none_or(|size| job.by_rank.len() >= size as usize) && job.by_rank.len() > 1;
    has_all
        && !job.groups.waits.is_empty()
        && evidence.course.progress.is_none()
        && waits.all(|waiting| {
            let start_up = || Some(waiting.seen.time()?.since(began?) - waiting.wait.limit?);
            waiting
                .wait
                .sequence
                .map_or_else(|| start_up().is_some_and(|it| START_UP.contains(&it)), |it| it <= 1)
        })
        && job.workers().all(|process| {
            evidence.histories[process].complaints().any(|complaint| job.catalog.leads(rule, complaint.rule))
        })
}
