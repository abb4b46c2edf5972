//! How the verdict was reached, for `show reasoning`.

use rootrank_facts::{Arrange, Claim, Observed, Reasoning, Weighed};

use crate::{
    identity::{Job, Key, Target},
    judge::Judgement,
    logs::Part,
};

pub fn describe(job: &Job, parts: &[Part], judgement: Option<&Judgement>) -> Reasoning {
    let claims = job.claims.iter().map(|&(process, claim)| Claim {
        who: job.party(&Target::Process(process)),
        key: match claim.key {
            Key::Rank(rank) => format!("rank {rank}"),
            Key::Host(host) => format!("host {}", job.hosts.name(job.hosts.settled(host))),
            Key::SameAs(other) => format!("same as in {}", parts[other].log.path),
        },
        basis: claim.why.0,
        source: claim.why.1,
        file: parts[claim.stream].log.path.clone(),
    });
    let mut claims: Vec<_> = claims.filter(|claim| claim.who != Default::default()).collect();
    claims.arrange_by(|a, b| {
        (a.who.rank.is_none(), a.who.rank, &a.who.host, a.who.pid).cmp(&(
            b.who.rank.is_none(),
            b.who.rank,
            &b.who.host,
            b.who.pid,
        ))
    });
    claims.dedup();
    let hypotheses = judgement.into_iter().flat_map(|judgement| {
        let observed = |&class: &usize| {
            let class = &judgement.classes[class];
            Observed { kind: class.kind.name(), count: class.count, quote: class.first().seen.quote() }
        };
        judgement.ranking.iter().enumerate().map(move |(place, weighed)| {
            let hypothesis = if place == 0 { &judgement.answer } else { &weighed.hypothesis };
            Weighed {
                kind: hypothesis.kind,
                subject: hypothesis.roots.iter().map(|root| job.party(&root.target)).collect(),
                cause: hypothesis.causes[0].rule.id.clone(),
                explains: weighed.explains.iter().map(observed).collect(),
                leaves: weighed.leaves.iter().map(observed).collect(),
                contradicted_by: weighed.contradicted_by.as_ref().map(observed),
                assumes: hypothesis.assumes.clone(),
            }
        })
    });
    Reasoning { claims, hypotheses: hypotheses.collect() }
}
