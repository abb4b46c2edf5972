//! Every rule that matched, whatever its part in the verdict.

use rootrank_facts::{Arrange, Finding};
use rootrank_rules::Rule;
use rustc_hash::FxHashMap;

use crate::{
    evidence::events::Incidents,
    identity::Job,
    logs::{Kinds, Seen},
};

const MAX_HOSTS: usize = 32;

/// The matches of one rule that bear on the failure or, if none does, the others.
struct Matches<'d> {
    rule: &'d Rule,
    is_related: bool,
    first: Seen<'d>,
    count: u64,
    ranks: Vec<u32>,
    hosts: Vec<usize>,
}

impl<'d> Matches<'d> {
    fn new(rule: &'d Rule, first: Seen<'d>, is_related: bool) -> Self {
        Self { rule, is_related, first, count: 0, ranks: Vec::new(), hosts: Vec::new() }
    }

    fn describe(self, job: &Job) -> Finding {
        Finding {
            id: self.rule.id.clone(),
            aliases: self.rule.aliases.clone(),
            role: self.rule.role,
            category: self.rule.category,
            title: self.rule.title.clone(),
            count: self.count,
            ranks: self.ranks.into_iter().collect(),
            hosts: self.hosts.iter().map(|&host| job.hosts.name(host).into()).collect(),
            first: self.first.time(),
            unrelated: !self.is_related,
            evidence: self.first.quote(),
        }
    }
}

pub fn all<'d>(job: &Job<'_, 'd>, incidents: &Incidents<'d>) -> Vec<Finding> {
    let mut owners = vec![None; job.logs.parts.len()];
    for process in &job.processes {
        process.parts.iter().for_each(|part| owners[part.position as usize] = Some(process));
    }
    let mut by_rule = FxHashMap::default();
    for (&part, owner) in job.logs.parts.iter().zip(owners).filter(|(part, _)| part.kinds.has(Kinds::FAULT)) {
        let host = owner.map_or_else(|| job.hosts.of(part), |process| process.host);
        for seen in job.logs.facts_of(part, Kinds::FAULT) {
            let Some((fault, rule)) = seen.fault(job.catalog) else { continue };
            let is_related = if !part.is_of_host() {
                owner.is_some()
            } else {
                incidents.may_be_related(job, part, seen, host)
            };
            let matches = by_rule
                .entry(std::ptr::from_ref(rule))
                .or_insert_with(|| Matches::new(rule, seen, is_related));
            match (matches.is_related, is_related) {
                (true, false) => continue,
                (false, true) => *matches = Matches::new(rule, seen, true),
                _ => {}
            }
            if seen.time().is_some_and(|time| matches.first.time().is_none_or(|first| time < first)) {
                matches.first = seen;
            }
            matches.count = matches.count.saturating_add(fault.repeats).saturating_add(1);
            matches.ranks.extend(owner.and_then(|process| process.who.rank));
            let is_new = |host: &usize| {
                matches.hosts.len() < MAX_HOSTS
                    && !matches.hosts.contains(host)
                    && !job.hosts.name(*host).is_empty()
            };
            let host = host.filter(is_new);
            matches.hosts.extend(host);
        }
    }
    let mut findings: Vec<_> = by_rule.into_values().map(|matches| matches.describe(job)).collect();
    findings.arrange_by(|a, b| (a.unrelated, a.role, &a.id).cmp(&(b.unrelated, b.role, &b.id)));
    findings
}
