//! The job was stopped from outside: by its time limit, a cancellation, or Ctrl-C.
//!
//! ```text
//! slurmstepd: error: *** JOB 58195 ON gpu01 CANCELLED AT 2026-12-29T14:36:17 DUE TO TIME LIMIT ***
//! ```

use rootrank_facts::Assumption;

use super::hypothesis::{Candidate, Hypothesis};
use crate::{
    evidence::{Evidence, Kind, Observation},
    logs::{Conclusion, quotes},
};

/// A job with no progress for this many seconds, and for a quarter of its time, had hung whatever its pace.
const HUNG: f64 = 1800.0;

pub fn propose<'d>(evidence: &Evidence<'_, 'd>) -> Vec<Hypothesis<'d>> {
    let stops = evidence
        .classes
        .iter()
        .enumerate()
        .filter(|(_, class)| matches!(class.kind, Kind::Limit | Kind::Cancel | Kind::Signal));
    let is_labelled = |stop: &&Observation| {
        stop.kind == Kind::Signal && stop.process().is_some_and(|it| evidence.job.processes[it].is_worker())
    };
    let proposals = stops.map(|(index, class)| {
        let mut hypothesis =
            Hypothesis::new(*class.samples().iter().find(is_labelled).unwrap_or(class.first()), Some(index));
        let stall = stall(evidence, &hypothesis).filter(|_| class.kind != Kind::Signal);
        let has_stalled = stall.is_some();
        hypothesis.causes.splice(..0, stall);
        hypothesis.assuming(Assumption::NoLineSaysSo, has_stalled)
    });
    proposals.collect()
}

fn stall<'d>(evidence: &Evidence<'_, 'd>, stop: &Hypothesis<'d>) -> Option<Candidate<'d>> {
    let (job, course) = (evidence.job, evidence.course);
    course.has_stalled().then_some(())?;
    let parts = job.processes.iter().flat_map(|process| &process.parts);
    let began = parts.filter_map(|part| job.logs.dated(part.stream.first)).min()?;
    let has_hung = course.idle()? > HUNG.max(stop.seed.seen.time()?.since(began) / 4.0);
    let lines = [course.progress?.seen, stop.seed.seen];
    has_hung.then(|| Candidate::new(job.rule(Conclusion::Stalled), quotes(lines)))
}
