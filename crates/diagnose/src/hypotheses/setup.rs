//! A mistake in the set-up that no single line proves: a warning that good runs print too, and then a complaint that it
//! is known to lead to.
//!
//! ```text
//! Warning: Unable to resolve hostname to a (local) address. Using the loopback address as fallback.
//! RuntimeError: Gloo connectFullMesh failed
//! ```

use rootrank_facts::{Arrange, Assumption, Category};

use super::hypothesis::{Candidate, Hypothesis};
use crate::{
    evidence::{Evidence, Kind, Observation},
    logs::{Conclusion, quotes},
};

pub fn propose<'d>(evidence: &Evidence<'_, 'd>) -> Vec<Hypothesis<'d>> {
    let all = [warning_come_true(evidence), several_streams(evidence)];
    all.into_iter().flatten().map(|hypothesis| hypothesis.assuming(Assumption::NoLineSaysSo, true)).collect()
}

fn warning_come_true<'d>(evidence: &Evidence<'_, 'd>) -> Option<Hypothesis<'d>> {
    let symptoms =
        evidence.histories.iter().flat_map(|history| &history.others).filter(|it| it.kind == Kind::Symptom);
    let mut warnings: Vec<_> =
        symptoms.filter(|it| it.category() == Category::Config && !it.rule.leads_to.is_empty()).collect();
    warnings.arrange_by_key(|warning| &warning.rule.id);
    warnings.dedup_by_key(|warning| &warning.rule.id);
    warnings.into_iter().find_map(|warning| {
        let mut complaints =
            evidence.classes.iter().filter(|class| class.kind.is_complaint()).map(|class| class.first());
        let complaint = complaints.find(|effect| evidence.job.catalog.leads(warning.rule, effect.rule))?;
        let cause = Candidate::new(warning.rule, quotes([warning.seen, complaint.seen]));
        Some(Hypothesis {
            causes: vec![cause],
            ..Hypothesis::new(Observation::new(Kind::Setup, complaint.seen, warning.rule), None)
        })
    })
}

/// Synchronised streams are harmless, so this is only a lead, and only when the group hung.
fn several_streams<'d>(evidence: &Evidence<'_, 'd>) -> Option<Hypothesis<'d>> {
    let job = evidence.job;
    evidence.operations.multi_stream.iter().find_map(|(group, _, lines)| {
        let wait = job.groups.waits.iter().find(|waiting| waiting.group == Some(*group))?.seen;
        Some(Hypothesis::inferred(
            job,
            Kind::Lead,
            Conclusion::SeveralStreams,
            wait,
            [&lines[..], &quotes([wait])].concat(),
        ))
    })
}
