//! From paths to rows: saved reports as they are, and logs and digests through the engine, a job at a time.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs, mem,
    path::PathBuf,
    sync::Mutex,
    time::UNIX_EPOCH,
};

use rayon::prelude::*;
use rootrank_diagnose::folders::{self, Filed};
use rootrank_facts::{
    Arrange, Digest, Lang, Log, Says, Skip, SkipKind, Status, Stream, Time, Verdict, hostlist, paths,
};
use rootrank_ingest::Content;
use rootrank_pipeline::{Moment, Options};

use crate::{
    job::{Context, Job, Origin},
    saved,
};

/// A file with one of these between the dots of its name is taken for a job's output, even if nothing in it says so.
const LOG_WORDS: [&str; 3] = ["log", "out", "err"];

#[derive(Default)]
pub struct Found {
    pub jobs: Vec<Job>,
    pub skipped: Vec<Skip>,
}

/// Logs that the engine is to see together.
struct Bundle {
    /// Their folder, or the first of them.
    path: String,
    origin: Origin,
    id: Option<String>,
    digest: Digest,
}

pub fn read(paths: &[PathBuf], options: &Options, lang: Lang) -> Found {
    let (context, found) = (Context { catalog: &options.catalog, lang }, Mutex::new(Found::default()));
    let take_report = |content: Content| {
        let read = reports(content, context);
        found.lock().expect("no thread panics with the lock").absorb(read);
    };
    let (mut logs, mut digests) = rootrank_pipeline::read_apart(paths, options, saved::begins, &take_report);
    let mut found = found.into_inner().expect("no thread panics with the lock");
    found.jobs.arrange_by(|a, b| a.path.cmp(&b.path));
    // `collect` keeps each node's digest beside that of the whole job.
    let collected: HashSet<_> = digests
        .iter()
        .filter_map(|(name, _)| name.strip_suffix(rootrank_collect::JOB_DIGEST))
        .map(|it| format!("{it}parts"))
        .collect();
    digests.retain(|(name, _)| !collected.contains(paths::parent(name)));
    logs.logs.retain(|log| !collected.contains(paths::parent(&log.path)));
    found.skipped.append(&mut logs.skipped);
    found
        .skipped
        .extend(digests.iter().flat_map(|(_, it)| &it.skipped).filter(|it| is_about_digest(it)).cloned());
    found.skipped.arrange();

    let (of_jobs, of_hosts): (Vec<_>, Vec<_>) = bundles(logs, digests)
        .into_iter()
        .partition(|bundle| bundle.digest.logs.iter().any(|log| log.source.belongs_to_job()));
    let mut by_host = HashMap::<_, Vec<_>>::new();
    for log in of_hosts.iter().flat_map(|bundle| &bundle.digest.logs) {
        let names =
            log.streams.iter().filter_map(|stream| stream.who.host.as_deref()).chain(log.node.as_deref());
        let names: HashSet<_> = names.map(hostlist::short).collect();
        names.into_iter().for_each(|name| by_host.entry(name).or_default().push(log));
    }
    found
        .jobs
        .par_extend(of_jobs.into_par_iter().flat_map_iter(|bundle| bundle.jobs(&by_host, options, context)));
    found
}

impl Found {
    pub fn absorb(&mut self, other: Self) {
        self.jobs.extend(other.jobs);
        self.skipped.extend(other.skipped);
    }
}

/// What a node could not read long ago is no news.
fn is_about_digest(skip: &Skip) -> bool {
    matches!(skip.reason, SkipKind::Corrupt | SkipKind::Newer)
}

fn reports(content: Content, context: Context) -> Found {
    let (name, mut found) = (content.name().to_owned(), Found::default());
    for report in saved::parse(&content.read_to_end(saved::LARGEST_FILE).unwrap_or_default()) {
        match report {
            Ok(report) => {
                found.jobs.push(Job::new(report, Origin::Report, context).found_at(&name, written(&name)))
            }
            Err(detail) => {
                found.skipped.push(Skip { file: name, reason: SkipKind::Corrupt, detail });
                break;
            }
        }
    }
    found
}

fn written(path: &str) -> Option<Time> {
    let since_1970 = fs::metadata(path).ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(Moment::at(since_1970.as_secs().try_into().ok()?).clock)
}

fn bundles(plain: Digest, mut digests: Vec<(String, Digest)>) -> Vec<Bundle> {
    let (tables, logs): (Vec<_>, Vec<_>) = plain.logs.into_iter().partition(is_table_of_many);
    let mut all: Vec<_> = logs.into_iter().map(|log| (log.path.clone(), None, log)).collect();
    for (index, (name, digest)) in digests.iter_mut().enumerate() {
        all.extend(
            mem::take(&mut digest.logs)
                .into_iter()
                .map(|log| (format!("{name}!{}", log.path), Some(index), log)),
        );
    }
    all.arrange_by(|a, b| a.0.cmp(&b.0));
    let sets = folders::separate(&Vec::from_iter(all.iter().map(|(address, _, log)| Filed { address, log })));
    let bundle = |set: Vec<usize>| {
        let mut sources: Vec<_> = set.iter().filter_map(|&index| all[index].1).collect();
        sources.dedup();
        let path = path_of(&set, &all).to_owned();
        // Its rules and its list of what was not read.
        let mut digest = Digest::default();
        sources.iter().for_each(|&source| digest.merge(digests[source].1.clone()));
        digest.logs = set.iter().map(|&index| mem::take(&mut all[index].2)).collect();
        let ids: HashSet<_> = digest.logs.iter().filter_map(rootrank_diagnose::job_id).collect();
        let id = (ids.len() == 1).then(|| ids.into_iter().next()).flatten().map(String::from);
        Bundle { path, origin: if sources.is_empty() { Origin::Logs } else { Origin::Digest }, id, digest }
    };
    let mut bundles: Vec<_> = sets.into_iter().map(bundle).collect();
    let mut by_id: HashMap<_, _> =
        bundles.iter().enumerate().filter_map(|(index, bundle)| Some((bundle.id.clone()?, index))).collect();
    for (id, log) in tables.into_iter().flat_map(by_job) {
        let index = *by_id.entry(id.clone()).or_insert_with(|| {
            let (path, digest) = (log.path.clone(), Digest::default());
            bundles.push(Bundle { path, origin: Origin::Logs, id: Some(id), digest });
            bundles.len() - 1
        });
        bundles[index].digest.logs.push(log);
    }
    bundles
}

/// The folder that holds these logs and no others, or else the first of them. `all` are sorted by address.
fn path_of<'a>(set: &[usize], all: &'a [(String, Option<usize>, Log)]) -> &'a str {
    let (first, last) = (set.iter().min().copied().unwrap_or(0), set.iter().max().copied().unwrap_or(0));
    let address = all[first].0.as_str();
    let folders = address.match_indices(paths::SEPARATORS).map(|(at, _)| &address[..=at]);
    let folder = folders.take_while(|folder| all[last].0.starts_with(folder)).last();
    let is_own = |folder: &&str| {
        let mut neighbours = [first.wrapping_sub(1), last + 1].into_iter().filter_map(|index| all.get(index));
        set.len() > 1 && set.len() == last - first + 1 && !neighbours.any(|other| other.0.starts_with(folder))
    };
    folder.filter(is_own).map_or(address, |folder| folder.trim_end_matches(paths::SEPARATORS))
}

fn record_id(stream: &Stream) -> Option<&String> {
    if let Says::JobId(id) = &stream.facts.first().filter(|_| !stream.speaks)?.says { Some(id) } else { None }
}

/// Whether this is a scheduler's table, with the records of several jobs.
fn is_table_of_many(log: &Log) -> bool {
    log.streams.iter().all(|stream| record_id(stream).is_some())
        && log.streams.windows(2).any(|pair| record_id(&pair[0]) != record_id(&pair[1]))
}

fn by_job(mut table: Log) -> BTreeMap<String, Log> {
    let mut logs = BTreeMap::new();
    for stream in mem::take(&mut table.streams) {
        let log =
            logs.entry(record_id(&stream).cloned().unwrap_or_default()).or_insert_with(|| table.clone());
        log.streams.push(Stream { attempt: log.streams.len() as u32, ..stream });
    }
    logs
}

impl Bundle {
    /// Hosts' logs that lie apart from all jobs are added for the nodes of those that failed. They span many jobs, so the
    /// job's own logs must tell its time.
    fn jobs(mut self, by_host: &HashMap<String, Vec<&Log>>, options: &Options, context: Context) -> Vec<Job> {
        let jobs = self.judge(options, context);
        let nodes = jobs
            .iter()
            .flat_map(Job::attempts)
            .filter(|job| job.status == Status::Failed && !job.end_is_file_time)
            .flat_map(|job| &job.nodes);
        let nodes: HashSet<_> = nodes.map(|node| hostlist::short(node)).collect();
        let own = self.digest.logs.len();
        self.digest
            .logs
            .extend(nodes.iter().filter_map(|node| by_host.get(node)).flatten().map(|&log| log.clone()));
        if self.digest.logs.len() > own { self.judge(options, context) } else { jobs }
    }

    fn judge(&self, options: &Options, context: Context) -> Vec<Job> {
        let consoles = || self.digest.logs.iter().filter(|log| log.source.belongs_to_job());
        let written = match self.origin {
            Origin::Logs => consoles().filter_map(|log| written(&log.path)).max(),
            _ => written(self.path.split('!').next().unwrap_or_default()),
        };
        let is_named_as_log = consoles()
            .any(|log| paths::base_name(&log.path).split('.').any(|part| LOG_WORDS.contains(&part)));
        let row = |verdict: &Verdict| {
            let job = Job::of_verdict(verdict, self.origin, context).found_at(&self.path, written);
            Job { id: self.id.clone().or(job.id.clone()), ..job }
        };
        let mut jobs = Vec::new();
        rootrank_pipeline::diagnose_each(&self.digest, options, |attempts| {
            let Some((last, earlier)) = attempts.split_last() else { return };
            let job = Job { earlier_attempts: earlier.iter().map(row).collect(), ..row(last) };
            let tells =
                last.status != Status::Unknown || last.progress.is_some() || last.read.ranks_heard > 0;
            jobs.extend((tells || job.id.is_some() || is_named_as_log).then_some(job));
        });
        jobs
    }
}
