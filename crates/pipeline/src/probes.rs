//! Saved probes and pingmesh results, as events of the hosts and cards that they blame.

use std::collections::BTreeMap;

use jiff::{Timestamp, tz::TimeZone};
use rootrank_fabric::{Finding, Place, Plane, Survey, Symptom, conclude, pingmesh};
use rootrank_facts::{Arrange, Fact, Fault, Identity, Log, Says, Stream, Time};

/// A probe is run after the failure, so a fault that it finds is taken to be up to this many seconds old.
const LOOK_BACK: f64 = 2.0 * 3600.0;
/// Pingmesh runs for days. Judging it in spans of this many seconds tells when a fault was there.
const SPAN: f64 = 300.0;

pub fn saved(text: &str) -> Result<Vec<Stream>, String> {
    let survey = Survey::from_json(text).map_err(|error| error.to_string())?;
    let until = survey.time.as_deref().and_then(|time| time.get(..19)?.parse::<Time>().ok());
    let findings = conclude(&survey).findings.into_iter().filter(|finding| finding.confirmed != Some(false));
    Ok(findings
        .map(|finding| event(&survey, &finding, until.map(|time| time.plus(-LOOK_BACK)), until))
        .collect())
}

/// One file of pingmesh results, waiting for those of the other nodes.
#[derive(Clone)]
pub struct Pingmesh {
    log: Log,
    node: String,
    records: Vec<(Option<Time>, pingmesh::Record)>,
}

impl Pingmesh {
    /// A table's times are read in this machine's zone, since logs name none.
    pub fn new(log: Log, node: Option<&str>, text: &str) -> Self {
        let (lines, zone): (Vec<_>, _) = (text.lines().collect(), TimeZone::system());
        let time = |record: &pingmesh::Record| match record.unix_ms {
            Some(millis) => {
                let offset = zone.to_offset(Timestamp::from_millisecond(millis).ok()?);
                Some(Time::from_seconds(millis as f64 / 1e3).plus(offset.seconds().into()))
            }
            None => lines[record.line - 1]
                .trim_start_matches(|c: char| !c.is_ascii_digit())
                .get(..19)?
                .parse()
                .ok(),
        };
        let records = pingmesh::records(text).into_iter().map(|record| (time(&record), record)).collect();
        Self { node: node.or(pingmesh::node(&log.path)).unwrap_or_default().into(), log, records }
    }
}

/// Each event goes to a file that saw its loss.
pub fn judge(mut files: Vec<Pingmesh>) -> Vec<Log> {
    files.arrange_by(|a, b| a.log.path.cmp(&b.log.path));
    let mut logs: Vec<_> = files.iter().map(|file| file.log.clone()).collect();
    let mut spans: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (at, file) in files.iter().enumerate() {
        for (time, record) in &file.records {
            spans
                .entry(time.map(|time| (time.seconds() / SPAN) as i64))
                .or_default()
                .push((at, *time, record));
        }
    }
    for records in spans.values() {
        let survey =
            pingmesh::survey(records.iter().map(|&(at, _, record)| (files[at].node.as_str(), record)));
        for finding in conclude(&survey).findings {
            let address = |endpoint: usize| &survey.endpoints[endpoint].address;
            let is_its = |record: &pingmesh::Record| {
                finding
                    .pairs
                    .iter()
                    .any(|&(from, to)| (address(from), address(to)) == (&record.source, &record.target))
            };
            let lossy: Vec<_> =
                records.iter().filter(|(.., record)| record.counts.lost() > 0 && is_its(record)).collect();
            let times = || lossy.iter().filter_map(|&&(_, time, _)| time);
            if let Some(&&(at, ..)) = lossy.first() {
                logs[at].streams.push(event(&survey, &finding, times().min(), times().max()));
            }
        }
    }
    logs
}

/// Only a finding that leaves no other reading is laid on a host.
fn event(survey: &Survey, finding: &Finding, time: Option<Time>, until: Option<Time>) -> Stream {
    let (host, device) = match &finding.place {
        _ if !finding.alternatives.is_empty() => ("", None),
        Place::Nic { endpoint, .. } => {
            (survey.endpoints[*endpoint].host.as_str(), survey.endpoints[*endpoint].device)
        }
        Place::Host { name } => (name.as_str(), None),
        _ => ("", None),
    };
    let rule = match (finding.symptom, device) {
        (Symptom::Mtu, _) if host.is_empty() => "probe.path-mtu",
        _ if host.is_empty() => "probe.path-loss",
        (Symptom::Mtu, _) => "probe.nic-mtu",
        (Symptom::Dead, None) => "probe.nic-dead",
        (Symptom::Lossy, None) => "probe.nic-lossy",
        (Symptom::Dead, Some(_)) => "probe.card-port-dead",
        (Symptom::Lossy, Some(_)) => "probe.card-port-lossy",
    };
    let says = Says::Fault(Box::new(Fault { rule: rule.into(), until, ..Fault::default() }));
    let who = match host {
        "" => Identity::default(),
        _ => Identity { host: Some(host.into()), device, ..Identity::default() },
    };
    Stream {
        who,
        facts: vec![Fact { line: 0, time, text: summary(survey, finding), says }],
        ..Stream::default()
    }
}

/// Stands where a log's line would be quoted, so it is data and no sentence.
fn summary(survey: &Survey, finding: &Finding) -> String {
    let place = |place: &Place| match place {
        Place::Nic { endpoint, .. } => format!("nic {}", survey.endpoints[*endpoint].label()),
        Place::Paths { endpoint } => format!("paths of {}", survey.endpoints[*endpoint].label()),
        Place::Host { name } => format!("host {name}"),
        Place::Leaf { name } => format!("leaf {name}"),
        Place::Spine { name } => format!("spine {name}"),
        Place::Link { from, to, both_ways } => {
            format!("link {from} {} {to}", if *both_ways { "<->" } else { "->" })
        }
        Place::Uplinks { leaf, .. } => format!("uplinks of {leaf}"),
        Place::Core => "core".into(),
        Place::Network => "network".into(),
    };
    let places: Vec<_> =
        [&finding.place].into_iter().chain(&finding.alternatives).take(3).map(place).collect();
    let plane = match survey.plane {
        Plane::Udp => "udp",
        Plane::Roce => "roce",
        Plane::Ub => "ub",
        Plane::Pingmesh => "pingmesh",
    };
    let Finding { loss, flows, lossy_flows, .. } = finding;
    format!("{plane}: {}: loss {:.2}%, {lossy_flows}/{flows} flows", places.join(" | "), loss * 100.0)
}
