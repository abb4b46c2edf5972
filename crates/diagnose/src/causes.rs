//! Orders the faults at a root by the rules' causal edges, and gives each its chain of effects.

use std::cmp::Reverse;

use rootrank_facts::{Category, Cause, Quote};
use rootrank_rules::{Catalog, Rule};

use crate::{blame::Candidate, conduct::Own};

const MAX_FAULTS: usize = 32;
const MAX_CAUSES: usize = 4;

/// First what no other fault leads to; then the strongest, hardware before software, the earliest.
pub fn deepest_first<'d>(catalog: &Catalog, mut faults: Vec<Own<'d>>) -> Vec<Own<'d>> {
    if faults.len() < 2 {
        return faults;
    }
    faults.truncate(MAX_FAULTS);
    let all = faults.clone();
    faults.sort_by_cached_key(|own| {
        let is_effect = all.iter().any(|other| {
            other.rule.id != own.rule.id
                && other.strength >= own.strength
                && catalog.leads(other.rule, own.rule)
        });

        // A row says more than its table, and a rule more than "an exception".
        let is_general = own.rule.catch_all
            || all
                .iter()
                .any(|other| catalog.table_of(other.rule).is_some_and(|table| table.id == own.rule.id));
        let earlier = all.iter().filter(|other| other.seen.precedes(&own.seen)).count();
        (
            is_effect,
            Reverse(own.strength),
            own.rule.ending,
            own.rule.category != Some(Category::DeviceFault),
            is_general,
            earlier,
        )
    });
    faults
}

pub fn describe(rule: &Rule, evidence: Vec<Quote>) -> Cause {
    Cause {
        id: rule.id.clone(),
        aliases: rule.aliases.clone(),
        category: rule.category.unwrap_or(Category::AppError),
        title: rule.title.clone(),
        explanation: rule.explanation.clone(),
        advice: rule.advice.clone(),
        led_to: Vec::new(),
        evidence,
    }
}

/// `found` are the rules that matched anywhere in the job. A candidate that an earlier one leads to is only its effect.
pub fn explain(catalog: &Catalog, candidates: Vec<Candidate>, found: &[&Rule]) -> Vec<Cause> {
    let mut causes: Vec<Cause> = Vec::new();
    for Candidate { rule, evidence } in candidates {
        let is_effect = causes.iter().any(|cause| cause.led_to.iter().any(|(id, _)| *id == rule.id));
        let adds_nothing = rule.weak && !causes.is_empty();
        if is_effect
            || adds_nothing
            || causes.len() == MAX_CAUSES
            || causes.iter().any(|cause| cause.id == rule.id)
        {
            continue;
        }
        let mut cause = describe(rule, evidence);
        let mut last = rule;
        while let Some(next) = found.iter().find(|next| {
            catalog.leads(last, next)
                && next.id != rule.id
                && cause.led_to.iter().all(|(id, _)| *id != next.id)
        }) {
            cause.led_to.push((next.id.clone(), next.title.clone()));
            last = next;
        }
        causes.push(cause);
    }
    causes
}
