//! One run of `collect`: survey, plan, fetch, merge.

mod records;
mod replies;
mod surveys;

use std::{
    collections::HashSet,
    env,
    fs::File,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use rootrank_cluster::Fanout;
use rootrank_facts::{Arrange, Digest, Skip, SkipKind};
use rootrank_rules::Catalog;
use rootrank_secrets::Redactor;

pub(crate) use self::surveys::Search;
use crate::{
    Carry, Job, Selection,
    bundle::Bundle,
    engine,
    job::gap,
    label,
    reach::Reach,
    saved::{self, Saved},
    store::Store,
};

/// The digest of the whole job, in the folder.
pub const JOB_DIGEST: &str = "job.digest";

pub struct Options {
    pub selection: Selection,
    /// Paths on this machine that hold logs of the whole job.
    pub shared: Vec<String>,
    /// An absolute path, under which what is fetched is kept. With none, nothing is.
    pub folder: Option<PathBuf>,
    /// Use nothing that an earlier run fetched.
    pub fresh: bool,
    pub bundle: Option<PathBuf>,
    pub redact: bool,
    pub carry: Carry,
    pub fanout: Fanout,
    /// For each command on a node.
    pub time: Duration,
}

pub struct Collection {
    /// That of the whole job.
    pub digest: Digest,
    /// The nodes and records that could not be read. The digest lists them too.
    pub gaps: Vec<Skip>,
    pub fetched: usize,
    pub reused: usize,
    pub saved: usize,
}

struct Run<'a> {
    job: &'a Job,
    options: &'a Options,
    catalog: &'a Catalog,
    store: &'a Store,
    bundle: Option<Bundle<'a>>,
    reach: Reach<'a>,
    fetched: AtomicUsize,
    reused: AtomicUsize,
}

pub fn gather(job: &Job, options: &Options, catalog: &Catalog) -> Result<Collection> {
    let bundle = options.bundle.as_deref();
    let open = |folder| Store::open(folder, bundle.map(|folder| (folder, options.redact)), options.fresh);
    let store = options.folder.as_deref().map_or_else(|| Ok(Store::none()), open)?;
    let users = [job.owner.clone(), env::var("USER").ok()];
    let redactor =
        options.redact.then(|| Redactor::new(store.salt(), users.iter().flatten().map(String::as_str)));
    let run = Run {
        job,
        options,
        catalog,
        store: &store,
        bundle: bundle.map(|folder| Bundle { folder, redactor: redactor.as_ref() }),
        reach: Reach::new(&job.members, options.time),
        fetched: AtomicUsize::new(0),
        reused: AtomicUsize::new(0),
    };
    let search = Search::new(job, options);
    let mut results = run.read_nodes(&search)?;
    results.extend(options.fanout.map("records", &job.records, |record| run.read_record(record)));
    let saved = run.read_saved(&search.saved);
    let saved_count = saved.iter().flatten().count();
    let (mut digest, gaps) = merge(results.into_iter().chain(saved).chain(job.gaps.iter().cloned().map(Err)));
    label::tie_status_to_rank(&mut digest.logs, &job.members);
    run.add_node_states(&mut digest)?;
    if let Some(redactor) = &redactor {
        redactor.digest(&mut digest)?;
    }
    if let Some(folder) = &options.folder {
        store.write(&folder.join(JOB_DIGEST), &engine::encode(&digest)?)?;
    }
    Ok(Collection {
        digest,
        gaps,
        fetched: run.fetched.into_inner(),
        reused: run.reused.into_inner(),
        saved: saved_count,
    })
}

impl Run<'_> {
    fn read_saved(&self, saved: &[Saved]) -> Vec<Result<Digest, Skip>> {
        let files = self
            .job
            .members
            .iter()
            .zip(saved)
            .flat_map(|(member, saved)| saved.files.iter().map(move |file| (member, file)));
        let read = files.map(|(member, file)| {
            let mut digest =
                saved::load(file).map_err(|error| gap(file.to_string_lossy(), format!("{error:#}")))?;
            label::as_member(&mut digest, member);
            Ok(digest)
        });
        read.collect()
    }

    /// With no `slot`, the result may still change, and is not kept.
    fn stored_or(&self, slot: Option<&Path>, fetch: impl FnOnce() -> Result<Digest>) -> Result<Digest> {
        if let Some(digest) = slot.and_then(|slot| engine::decode(File::open(slot).ok()?).ok()) {
            self.reused.fetch_add(1, Relaxed);
            return Ok(digest);
        }
        let digest = fetch()?;
        if let Some(slot) = slot {
            self.store.write(slot, &engine::encode(&digest)?)?;
        }
        self.fetched.fetch_add(1, Relaxed);
        Ok(digest)
    }
}

/// A log that came twice, from its node and from an epilog, counts once.
fn merge(results: impl Iterator<Item = Result<Digest, Skip>>) -> (Digest, Vec<Skip>) {
    let (mut all, mut gaps) = (Digest::default(), Vec::new());
    for result in results {
        match result {
            Ok(digest) => all.merge(digest),
            Err(gap) => gaps.push(gap),
        }
    }
    let mut read = HashSet::new();
    all.logs.retain(|log| read.insert(log.path.clone()));
    let was_refused = |skip: &Skip| matches!(skip.reason, SkipKind::Unreadable | SkipKind::NeedsRoot);
    all.skipped.retain(|skip| !was_refused(skip) || !read.contains(&skip.file));
    all.skipped.extend(gaps.iter().cloned());
    all.skipped.arrange();
    all.skipped.dedup();
    (all, gaps)
}
