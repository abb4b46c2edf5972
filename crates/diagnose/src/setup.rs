//! Mistakes in the set-up that no single line proves: each shows only in what the ranks report together.

use rootrank_facts::Category;
use rootrank_rules::Rule;

use crate::{
    blame::{Blame, Candidate, quotes},
    conclusions::Conclusion,
    job::Job,
    signals,
};

/// A warning that good runs print too is the cause once a rank complains of what it leads to.
pub fn warning_come_true<'d>(job: &Job<'_, 'd>) -> Option<Blame<'d>> {
    let mut warnings: Vec<_> = job
        .conduct
        .iter()
        .flat_map(|conduct| &conduct.echoes)
        .filter_map(|&(seen, rule)| Some((seen, rule?)))
        .filter(|(_, rule)| rule.category == Some(Category::Config) && !rule.leads_to.is_empty())
        .collect();
    warnings.sort_by_key(|(_, rule)| &rule.id);
    warnings.dedup_by_key(|(_, rule)| &rule.id);
    warnings.into_iter().find_map(|(warning, rule)| {
        let mut complaints = job.conduct.iter().flat_map(|conduct| &conduct.complaints);
        let &(complaint, _) = complaints.find(|(_, effect)| job.catalog.leads(rule, effect))?;
        Some(Blame::new(rule, quotes([warning, complaint])))
    })
}

/// One bus error may be a bug. Several at once come from a mapping that the ranks share.
pub fn shared_bus_errors<'d>(job: &Job<'_, 'd>, crash: &Rule) -> Option<Candidate<'d>> {
    let rule = Some(job.rule(Conclusion::BusErrors)).filter(|rule| job.catalog.leads(rule, crash))?;
    let exits = job.workers().filter_map(|process| job.conduct[process].exit);
    let lines: Vec<_> =
        exits.filter(|(_, exit)| exit.signal == Some(signals::BUS)).map(|(seen, _)| seen).collect();
    (lines.len() > 1).then(|| Candidate { rule, evidence: quotes(lines) })
}
