//! Nothing failed. The job is healthy if it reached its end, or announced no work that is still open.

use rootrank_facts::{ActionKind, Category, Note, Says, Source, Status, Verdict};
use rootrank_rules::Catalog;

use crate::{causes, conclusions::Conclusion, job::Job, kinds::Kinds, logs::Seen, stacks};

fn position(progress: Seen) -> Option<(Option<u64>, Option<u64>)> {
    if let Says::Progress { step, total } = *progress.says() { Some((step, total)) } else { None }
}

pub fn status(job: &Job) -> Status {
    let mut members =
        job.processes.iter().filter(|process| process.speaks && !process.memberships.is_empty()).peekable();
    let has_groups = members.peek().is_some();
    let all_left = has_groups && members.all(|process| process.has(Kinds::LEFT));
    let is_open = match job.last_progress().and_then(position) {
        Some((Some(step), Some(total))) => step.saturating_add(1) < total,
        Some((Some(_), None)) => true,
        Some((None, _)) => false,
        None => job.workers().next().is_some() || job.has(Kinds::WORLD_SIZE | Kinds::LAUNCHES),
    };
    let has_samples = job.facts(Kinds::STACK).any(|(_, seen)| stacks::is_sample(seen.fact));
    let is_recognised = job.processes.iter().any(|process| process.kinds.tell_of_conduct());
    // A pasted piece of a log may hold an error but not the traceback or exit that would make it a failure.
    let has_errors = job.conduct.iter().flat_map(|conduct| &conduct.echoes).any(|(seen, rule)| {
        seen.log.source == Source::Console
            && rule.is_some_and(|rule| rule.category == Some(Category::AppError))
    });
    let is_healthy =
        job.has(Kinds::FINISHED) || all_left || (is_recognised && !is_open && !has_samples && !has_errors);
    if is_healthy { Status::Healthy } else { Status::Unknown }
}

pub fn judge(job: &Job, verdict: &mut Verdict) {
    verdict.status = status(job);
    if verdict.status == Status::Unknown {
        verdict.action.kind = ActionKind::Investigate;
        verdict.notes.extend(job.last_progress().and_then(|seen| {
            let (step, total) = position(seen)?;
            Some(Note::LastProgress { step, total, time: seen.time(), quote: seen.quote() })
        }));
    }
}

/// For a caller that knows what no log can say: that the job is still there, and long overdue.
pub fn declare_hang(verdict: &mut Verdict, catalog: &Catalog) {
    let rule = Conclusion::NoProgress.rule(catalog);
    let evidence = verdict.notes.iter().filter_map(|note| match note {
        Note::LastProgress { quote, .. } => Some(quote.clone()),
        _ => None,
    });
    verdict.causes.insert(0, causes::describe(rule, evidence.collect()));
    (verdict.status, verdict.action.kind) = (Status::Failed, rule.action());
}
