//! Narrows loss down from the whole network to a part in which nothing stands out, blames that part, sets
//! its flows aside, and starts again.

use rootrank_facts::Arrange;

use super::{
    evidence::{Evidence, Sample},
    routes::{Map, Part},
    tally::Tally,
};
use crate::{Finding, Place, Symptom};

/// Odds of about 1,000 to 1, after allowing for the number of parts that are tried.
const CERTAINTY: f64 = 7.0;
/// A part that fits at odds within about 50 to 1 of the best is not ruled out.
const TIE: f64 = 4.0;
/// So few lossy flows cannot make anything stand out.
const FEW_FLOWS: u64 = 16;
/// Keeps the time linear. What is left then is blamed on the network.
const MOST_ROUNDS: usize = 256;

pub(super) fn explain(map: &Map, evidence: Evidence) -> Vec<Finding> {
    let threshold = CERTAINTY + (evidence.suspects.len().max(1) as f64).ln();
    let mut search = Search { map, evidence, threshold };
    let mut findings: Vec<Finding> = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let part = search.narrow();
        if search.evidence.tally(part).excess() > threshold {
            let finding = search.blame(part);
            if findings.iter().all(|earlier| earlier.place != finding.place) {
                findings.push(finding);
            }
        } else if part == Part::Network {
            break;
        } else {
            search.evidence.remove(part, |_, _| true);
        }
    }
    // A large network's background loss can hide a bad flow from the totals.
    let threshold = CERTAINTY + (search.evidence.tally(Part::Network).flows.max(1) as f64).ln();
    search.evidence.remove(Part::Network, |sample, _| Tally::of(&[sample]).excess() <= threshold);
    let left = search.evidence.tally(Part::Network);
    if left.lossy > 0 {
        let pairs = search.evidence.remove(Part::Network, |_, _| true);
        findings.push(finding(Place::Network, Vec::new(), left, pairs));
    }
    findings
}

struct Search<'m> {
    map: &'m Map<'m>,
    evidence: Evidence,
    threshold: f64,
}

impl Search<'_> {
    fn narrow(&self) -> Part {
        let (mut part, mut visited, all) = (Part::Network, Vec::new(), self.evidence.tally(Part::Network));
        loop {
            visited.push(part);
            let whole = self.evidence.tally(part);
            let inside =
                self.evidence.overlaps(part).into_iter().filter(|(other, _)| !visited.contains(other));
            let scored: Vec<_> = inside.map(|(other, shared)| (other, shared.contrast(whole))).collect();
            match best(scored.iter().copied()) {
                Some((_, top)) if top > self.threshold => {
                    // Where two faults cross, the crossing stands out no more than the second fault does.
                    let close = scored.into_iter().filter(|&(_, score)| score >= 0.9 * top - TIE);
                    let overall = close.map(|(other, _)| (other, self.evidence.tally(other).contrast(all)));
                    part = best(overall).map_or(part, |(other, _)| other);
                }
                _ if whole.lossy > FEW_FLOWS || whole.is_even() => return part,
                _ => {
                    let hit = scored.into_iter().filter(|&(other, _)| self.fails_every_flow(other));
                    return best(hit).map_or(part, |(other, _)| other);
                }
            }
        }
    }

    fn fails_every_flow(&self, part: Part) -> bool {
        let tally = self.evidence.tally(part);
        !part.is_bundle() && tally.lossy == tally.flows && tally.excess() > self.threshold
    }

    /// The parts that the same lossy flows crossed and that fit them as well, the best first.
    fn rivals(&self, part: Part) -> Vec<Part> {
        let (own, all) = (self.evidence.tally(part), self.evidence.tally(Part::Network));
        let overlaps = self.evidence.overlaps(part).into_iter();
        let mut rivals: Vec<_> = overlaps
            .filter(|(_, shared)| shared.lossy * 20 >= own.lossy * 19)
            .map(|(other, _)| (other, self.evidence.tally(other)))
            .filter(|&(other, tally)| other == part || tally.is_even() || other.is_bundle() && !own.is_even())
            .map(|(other, mut tally)| {
                // Another fault's flows are no credit to a rival.
                tally.lossy = tally.lossy.min(own.lossy);
                (other, tally.contrast(all))
            })
            .collect();
        rivals.arrange_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let least = rivals[0].1 - TIE;
        let close: Vec<_> =
            rivals.into_iter().filter(|&(_, fit)| fit >= least).map(|(part, _)| part).collect();
        let mut distinct = Vec::new();
        for &rival in &close {
            // A direction is claimed only if the other is ruled out.
            let rival = if close.contains(&rival.undirected()) { rival.undirected() } else { rival };
            let holds = |&earlier: &Part| self.map.bundle_of(earlier) == Some(rival);
            if !distinct.contains(&rival) && !distinct.iter().any(holds) {
                distinct.push(rival);
            }
        }
        distinct
    }

    fn blame(&mut self, part: Part) -> Finding {
        let rivals = self.rivals(part);
        let (part, tally) = (rivals[0], self.evidence.tally(rivals[0]));
        let place = |&part: &Part| self.map.place(part, self.evidence.tally(part).is_even());
        let (blamed, mut alternatives): (_, Vec<_>) = (place(&part), rivals[1..].iter().map(place).collect());

        // A flow that is far worse than the rest has a second fault, and stays for the next round.
        let samples = self.evidence.routes(part).flat_map(|route| &route.samples);
        let mut rates: Vec<_> = samples.filter(|s| s.lost > 0).map(|&s| Tally::of(&[s]).loss()).collect();
        let middle = rates.len() / 2;
        let usual = *rates.select_nth_unstable_by(middle, f64::total_cmp).1;
        let fits = |sample: Sample| f64::from(sample.lost) <= 3.0 * usual * f64::from(sample.sent) + 6.0;
        let mut pairs = self.evidence.remove(part, |sample, _| fits(sample));
        if let Some(bundle) = self.map.bundle_of(part) {
            pairs.extend(self.evidence.remove(bundle, |sample, traced| !traced && fits(sample)));
        }

        let one_pair = pairs.iter().all(|&(a, b)| pairs[0] == (a, b) || pairs[0] == (b, a));
        if one_pair && blamed != Place::Network && !alternatives.contains(&Place::Network) {
            alternatives.push(Place::Network);
        }
        finding(blamed, alternatives, tally, pairs)
    }
}

fn best(scored: impl Iterator<Item = (Part, f64)>) -> Option<(Part, f64)> {
    scored.max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)))
}

fn finding(place: Place, alternatives: Vec<Place>, tally: Tally, mut pairs: Vec<(usize, usize)>) -> Finding {
    pairs.sort_unstable();
    pairs.dedup();
    let symptom = if tally.lost == tally.sent { Symptom::Dead } else { Symptom::Lossy };
    let (flows, lossy_flows) = (tally.flows, tally.lossy);
    Finding { place, alternatives, symptom, loss: tally.loss(), flows, lossy_flows, confirmed: None, pairs }
}
