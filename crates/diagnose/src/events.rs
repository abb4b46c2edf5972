//! Events in the logs of hosts, cards and switches. These hold other jobs' too, so an event counts only near the
//! failure, on hardware that the job used, and if it was not over by then.

use rootrank_facts::{Category, Confidence, Fault, Note, Reason, Role, Says, Scope};
use rustc_hash::FxHashMap;

use crate::{
    blame::{Blame, Candidate, MAX_ROOTS, Named, quotes},
    conduct::{Own, Strength},
    disjoint::{grouped, sole},
    job::Job,
    kinds::Kinds,
    logs::{Part, Seen},
    target::Target,
    zones::{Nearness, Onset, Span},
};

pub struct Incident<'d> {
    pub own: Own<'d>,
    pub host: Option<usize>,
    pub process: Option<usize>,
    /// Its time or pid shows that it happened to this job.
    is_tied: bool,
    /// Its time shows that only if its log is so many seconds ahead of the job's.
    assumed_ahead: Option<f64>,
}

impl Incident<'_> {
    fn is_at(&self, job: &Job, target: &Target) -> bool {
        let is_on_host = self.host.is_some() && self.host == job.host_of(target);
        match (target, self.process) {
            (Target::Process(root), Some(process)) => *root == process,
            (Target::Process(_), None) => is_on_host && self.own.rule.scope() != Scope::Device,
            _ => is_on_host,
        }
    }
}

#[derive(Default)]
pub struct Incidents<'d> {
    pub all: Vec<Incident<'d>>,
    by_process: FxHashMap<usize, Vec<usize>>,
    onset: Onset,
    clearings: FxHashMap<Alarm<'d>, Vec<Seen<'d>>>,
    /// For each log in which an event names a process of the job, the seconds that it is ahead of the job's logs.
    ahead: FxHashMap<u32, f64>,
    /// Those that are near the failure only if their log is so many seconds ahead.
    hours_off: Vec<(Incident<'d>, f64)>,
    has_job: bool,
    has_failed: bool,
}

/// What a clearing must share with its event, which may be in an older file: host (or file), card, and rule.
type Alarm<'d> = (Result<usize, u32>, Option<u32>, Option<&'d str>, &'d str);

fn alarm<'d>(job: &Job, part: Part<'d>, fault: &'d Fault) -> Alarm<'d> {
    let who = &part.stream.who;
    (job.hosts.of(part).ok_or(part.file), who.device, who.bus.as_deref(), &*fault.rule)
}

impl<'d> Incidents<'d> {
    pub fn new(job: &Job<'_, 'd>) -> Self {
        let has_job = job.processes.iter().any(|process| process.is_worker() || !process.kinds.is_empty());
        let parts = || {
            job.logs.of_machines.iter().copied().filter(|part| part.kinds.has(Kinds::FAULT | Kinds::CLEARED))
        };
        if parts().next().is_none() {
            return Self { has_job, ..Self::default() };
        }
        let has_failed = job
            .conduct
            .iter()
            .any(|conduct| !conduct.is_silent() || conduct.exit.is_some() || !conduct.stops.is_empty());
        let mut incidents = Self { onset: Onset::new(job), has_job, has_failed, ..Self::default() };
        let pids =
            job.processes.iter().enumerate().filter_map(|(index, process)| Some((process.who.pid?, index)));
        let by_pid: FxHashMap<_, _> = grouped(pids).into_iter().collect();
        let mut causes = Vec::new();
        for part in parts() {
            let (host, process, has_pid) = locate(job, part, &by_pid);
            for seen in job.logs.facts(part) {
                if let Says::Cleared(fault) = seen.says() {
                    incidents.clearings.entry(alarm(job, part, fault)).or_default().push(seen);
                }
                let Some((_, rule)) = seen.fault(job.catalog).filter(|(_, rule)| rule.role == Role::Cause)
                else {
                    continue;
                };
                let process = process.filter(|_| rule.scope() != Scope::Host);
                causes.push((
                    part,
                    Incident {
                        own: Own::new(seen, rule),
                        host,
                        process,
                        is_tied: has_pid,
                        assumed_ahead: None,
                    },
                ));
                let span = seen.time().filter(|_| has_pid).map(|time| Span {
                    first: time,
                    last: time,
                    cleared: None,
                    host,
                });
                if let Some(ahead) = span.and_then(|span| incidents.onset.ahead_by(job, span)) {
                    let known = incidents.ahead.entry(part.file).or_insert(ahead);
                    *known = if ahead.abs() < known.abs() { ahead } else { *known };
                }
            }
        }
        causes.into_iter().for_each(|(part, incident)| incidents.admit(job, part, incident));
        let at_processes =
            incidents.all.iter().enumerate().filter_map(|(index, incident)| Some((incident.process?, index)));
        incidents.by_process = grouped(at_processes).into_iter().collect();
        incidents
    }

    fn admit(&mut self, job: &Job, part: Part<'d>, incident: Incident<'d>) {
        match self.nearness(job, part, incident.own.seen, incident.host) {
            Nearness::Near => self.all.push(Incident { is_tied: true, ..incident }),
            Nearness::Untimed => self.all.push(incident),
            _ if incident.is_tied && incident.own.rule.scope() == Scope::Process => self.all.push(incident),
            Nearness::NearInUtc(ahead) => {
                self.all.push(Incident { is_tied: true, assumed_ahead: Some(ahead), ..incident })
            }
            Nearness::HoursOff(ahead) => self.hours_off.push((incident, ahead)),
            Nearness::Far => {}
        }
    }

    fn nearness(&self, job: &Job, part: Part<'d>, seen: Seen<'d>, host: Option<usize>) -> Nearness {
        let Says::Fault(fault) = seen.says() else { return Nearness::Untimed };
        let clearings = self.clearings.get(&alarm(job, part, fault)).into_iter().flatten();
        let cleared = clearings.filter(|other| seen.precedes(other)).min_by_key(|other| other.time());
        let nearness = seen.time().map_or(Nearness::Untimed, |first| {
            let last = job.logs.dated(fault.until).unwrap_or(first);
            let span = Span { first, last, cleared: cleared.and_then(Seen::time), host };
            self.onset.nearness(job, fault, span, self.ahead.get(&part.file).copied())
        });
        if nearness == Nearness::Untimed && cleared.is_some() { Nearness::Far } else { nearness }
    }

    pub fn may_be_related(&self, job: &Job, part: Part<'d>, seen: Seen<'d>, host: Option<usize>) -> bool {
        !matches!(self.nearness(job, part, seen, host), Nearness::Far | Nearness::HoursOff(_))
    }

    /// An answer that rests on a guess at a zone is not certain. A weaker guess only adds a possible cause.
    pub fn weigh_zones(&self, job: &Job, blame: &mut Blame<'d>) {
        let note = |incident: &Incident, ahead: f64| Note::OtherZone {
            hours: ahead / 3600.0,
            quote: incident.own.seen.quote(),
        };
        let mut assumed = self.all.iter().filter_map(|incident| Some((incident, incident.assumed_ahead?)));
        if let Some((incident, ahead)) =
            assumed.find(|(incident, _)| blame.causes[0].evidence.contains(&incident.own.seen.quote()))
        {
            blame.confidence = blame.confidence.min(Confidence::Medium);
            blame.notes.push(note(incident, ahead));
        } else if let [root] = &blame.roots[..]
            && blame.causes[0].rule.derived
            && let Some((incident, ahead)) = self.hours_off.iter().find(|(incident, _)| {
                incident.own.strength == Strength::Strong && incident.is_at(job, &root.target)
            })
        {
            blame.causes.push(Candidate { rule: incident.own.rule, evidence: quotes([incident.own.seen]) });
            blame.notes.push(note(incident, *ahead));
        }
    }

    /// Those that make a process a culprit. One that went on to wait for others was not stopped by its event.
    pub fn of_process(&self, job: &Job, process: usize) -> impl Iterator<Item = Own<'d>> {
        let conduct = &job.conduct[process];
        let incidents = self.by_process.get(&process).into_iter().flatten().map(|&index| &self.all[index]);
        let counts = move |incident: &&Incident| {
            let is_severe = incident.own.strength == Strength::Strong
                && incident.own.rule.category == Some(Category::DeviceFault);
            let is_of_link = incident.own.rule.category == Some(Category::Network);
            self.has_failed
                && conduct.victim.is_none()
                && (incident.is_tied || is_severe)
                && (!is_of_link || !conduct.own.is_empty())
                && (incident.own.strength == Strength::Strong || !conduct.own.is_empty())
        };
        incidents.filter(counts).map(|incident| incident.own)
    }

    /// Those at a root that was found by other means: its own, and its host's.
    pub fn at(&self, job: &Job, target: &Target) -> Vec<Own<'d>> {
        self.all
            .iter()
            .filter(|incident| incident.is_tied && incident.is_at(job, target))
            .map(|incident| incident.own)
            .collect()
    }

    /// When every rank only waits, or there is no job, the events are all that there is.
    pub fn as_blame(&self, job: &Job<'_, 'd>) -> Option<Blame<'d>> {
        if !self.has_job {
            let mut faults: Vec<_> = self.all.iter().map(|incident| incident.own).collect();
            faults.sort_by_key(|own| std::cmp::Reverse(own.strength));
            let faults = crate::causes::deepest_first(job.catalog, faults);
            let mut blame = Blame::new(faults.first()?.rule, Vec::new());
            blame.causes =
                faults.iter().map(|own| Candidate { rule: own.rule, evidence: quotes([own.seen]) }).collect();
            let hosts =
                grouped(self.all.iter().filter_map(|incident| Some((incident.host?, incident.own.seen))));
            blame.suspects = hosts
                .into_iter()
                .take(MAX_ROOTS)
                .map(|(host, seen)| Named {
                    target: Target::Host(host),
                    reason: Reason::HostEvent,
                    evidence: quotes(seen),
                })
                .collect();
            return Some(blame.only_suspected());
        }
        let is_in_job = |incident: &&Incident| {
            incident.process.is_some()
                || (incident.own.rule.scope() != Scope::Device
                    && incident
                        .host
                        .is_some_and(|host| job.processes.iter().any(|process| process.host == Some(host))))
        };
        let is_grave = |incident: &&Incident| {
            self.has_failed && incident.is_tied && incident.own.strength == Strength::Strong
        };
        let grave: Vec<_> = self.all.iter().filter(is_grave).take(1024).filter(is_in_job).collect();
        let target =
            |incident: &Incident| incident.process.map(Target::Process).or(incident.host.map(Target::Host));
        let places =
            grouped(grave.iter().filter_map(|incident| Some((target(incident)?, incident.own.seen))));
        let mut blame = Blame::new(grave.first()?.own.rule, quotes([grave[0].own.seen]));
        blame.roots = places
            .iter()
            .take(MAX_ROOTS)
            .map(|(target, seen)| Named {
                target: target.clone(),
                reason: Reason::HostEvent,
                evidence: quotes(seen.iter().copied()),
            })
            .collect();
        blame.confidence = Confidence::Medium;
        Some(if places.len() > 2 { blame.only_suspected() } else { blame })
    }
}

/// The host and process of an event, and whether its pid is one of the job's.
fn locate(
    job: &Job,
    part: Part,
    by_pid: &FxHashMap<u32, Vec<usize>>,
) -> (Option<usize>, Option<usize>, bool) {
    let who = &part.stream.who;
    let is_known = |host: &usize| job.hosts.is_revealed(*host) || job.by_host.contains_key(host);
    let host = job
        .hosts
        .of(part)
        .filter(is_known)
        .or_else(|| sole(job.by_host.keys().copied()))
        .or(job.hosts.of(part));
    let is_there = |process: &usize| {
        host.filter(is_known).is_none_or(|host| job.processes[*process].host.is_none_or(|own| own == host))
    };
    let with_pid = who.pid.and_then(|pid| sole(by_pid.get(&pid)?.iter().copied().filter(is_there)));
    let with_bus = || {
        job.on_host(host?)
            .iter()
            .copied()
            .find(|&process| who.bus.is_some() && job.processes[process].who.bus == who.bus.as_deref())
    };
    let process = with_bus().or(with_pid).or_else(|| job.on_card(host?, who.device?));
    (process.and_then(|process| job.processes[process].host).or(host), process, with_pid.is_some())
}
