//! The work that is done on a node. The reply is a tar stream: the digest, then any raw logs.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process, thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rootrank_facts::{Arrange, Digest, Skip, SkipKind};
use rootrank_rules::Catalog;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{Span, bundle, engine, job::gap, kernel, places::Kind, span};

pub const VERSION: u32 = 1;
pub const DIGEST_ENTRY: &str = "digest";
const KERNEL_BUFFER: &str = "dmesg";
/// EACCES and EPERM, as Rust and `dmesg` in the C locale put them.
const REFUSALS: [&str; 2] = ["Permission denied", "Operation not permitted"];
/// Seconds around a job in which an event of the host may bear on it.
const HOST_MARGIN: i64 = 600;
/// Seconds by which the clocks of a file server and a scheduler may differ.
pub const SKEW: i64 = 2;
/// Seconds for which a job's processes may still write after its end.
pub const LINGER: i64 = 120;

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    pub version: u32,
    pub places: BTreeSet<(Kind, String)>,
    /// Paths within those places that another reader has.
    pub except: BTreeSet<String>,
    pub span: Span,
    pub kernel: bool,
    pub raw: bool,
    pub site_rules: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Message {
    pub order: Order,
    /// The node stops after this long, since nobody listens any more.
    pub seconds: u64,
}

/// Carries out the order on `input`. It ends the process if that takes too long.
pub fn serve(input: &mut dyn Read, output: &mut dyn Write) -> Result<()> {
    let Message { order, seconds } = serde_json::from_reader(input).context("cannot read the order")?;
    ensure!(
        order.version == VERSION,
        "this rootrank takes orders of version {VERSION}, not {}",
        order.version
    );
    thread::spawn(move || {
        thread::sleep(Duration::from_secs(seconds));
        process::exit(124)
    });
    let mut catalog = Catalog::built_in();
    for text in &order.site_rules {
        // The sender has already shown the user any problems.
        catalog.load("site rules", text);
    }
    order.reply(&catalog, output)
}

struct Found {
    path: PathBuf,
    in_bundle: PathBuf,
    /// The lines that count.
    window: Span,
}

pub struct Reading {
    pub digest: Digest,
    files: Vec<Found>,
    _scratch: Option<TempDir>,
}

impl Order {
    pub fn reply(&self, catalog: &Catalog, output: &mut dyn Write) -> Result<()> {
        let reading = self.read(catalog);
        let digest = engine::encode(&reading.digest)?;
        let mut archive = tar::Builder::new(output);
        append(&mut archive, DIGEST_ENTRY.as_ref(), digest.len() as u64, &digest[..])?;
        for found in reading.files.iter().filter(|_| self.raw) {
            // The digest already lists the files that cannot be opened.
            let Ok(file) = File::open(&found.path) else { continue };
            let size = file.metadata()?.len();
            append(&mut archive, &found.in_bundle, size, file.chain(io::repeat(b'\n')).take(size))?;
        }
        Ok(archive.finish()?)
    }

    pub fn read(&self, catalog: &Catalog) -> Reading {
        let (mut digest, mut files, mut scratch) = (Digest::default(), Vec::new(), None);
        for (kind, root) in &self.places {
            self.walk(*kind, root.as_ref(), &mut files, &mut digest);
        }
        if self.kernel {
            match self.save_kernel_buffer(&mut files) {
                Ok(folder) => scratch = Some(folder),
                Err(error) => digest.skipped.push(gap(KERNEL_BUFFER, error)),
            }
        }
        let mut windows: Vec<_> = files.iter().map(|found| found.window).collect();
        windows.arrange_by_key(|window| (window.since, window.until));
        windows.dedup();
        for window in windows {
            let paths = files.iter().filter(|found| found.window == window).map(|found| found.path.clone());
            let mut part = engine::digest(&paths.collect::<Vec<_>>(), catalog);
            engine::clip(&mut part, window.local());
            digest.merge(part);
        }
        let is_hosts = |skip: &Skip| {
            skip.file == KERNEL_BUFFER
                || self.places.iter().any(|(kind, root)| kind.is_of_host() && skip.file.starts_with(root))
        };
        for skip in digest.skipped.iter_mut().filter(|skip| is_hosts(skip)) {
            if REFUSALS.iter().any(|words| skip.detail.contains(words)) {
                skip.reason = SkipKind::NeedsRoot;
            }
        }
        if let Some(folder) = &scratch {
            let names = digest.logs.iter_mut().map(|log| &mut log.path);
            let names = names.chain(digest.skipped.iter_mut().map(|skip| &mut skip.file));
            names
                .filter(|name| Path::new(name).starts_with(folder))
                .for_each(|name| *name = KERNEL_BUFFER.into());
        }
        Reading { digest, files, _scratch: scratch }
    }

    fn save_kernel_buffer(&self, files: &mut Vec<Found>) -> Result<TempDir> {
        let window = self.span.widened(HOST_MARGIN, HOST_MARGIN);
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(KERNEL_BUFFER);
        fs::write(&path, kernel::messages(window)?)?;
        files.push(Found { in_bundle: bundle::path(Kind::Kernel, &path, &path), path, window });
        Ok(folder)
    }

    fn walk(&self, kind: Kind, root: &Path, files: &mut Vec<Found>, digest: &mut Digest) {
        let is_ours = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || entry.path().to_str().is_none_or(|path| !self.except.contains(path))
        };
        for entry in
            WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_ours)
        {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((status, path)) if status.is_file() => {
                    let written = status.modified().map_or(span::now(), span::seconds);
                    if let Some(window) = self.window(kind, status.created().ok().map(span::seconds), written)
                    {
                        files.push(Found { in_bundle: bundle::path(kind, root, &path), path, window });
                    }
                }
                Ok(_) => {}
                Err(error) => {
                    let why = error.io_error().map_or(error.to_string(), ToString::to_string);
                    digest.skipped.push(gap(error.path().unwrap_or(root).to_string_lossy(), why));
                }
            }
        }
    }

    /// `None` for a file of another job. A job's own lines are cut by time only where later ones follow,
    /// since a container's clock is often in another zone than its host's.
    fn window(&self, kind: Kind, born: Option<i64>, written: i64) -> Option<Span> {
        if kind.is_of_host() {
            let window = self.span.widened(HOST_MARGIN, HOST_MARGIN);
            return (!window.starts_after(written)).then_some(window);
        }
        let (job, lingering) = (self.span.widened(SKEW, SKEW), self.span.widened(SKEW, LINGER));
        // A copy is born after its last write.
        let is_later = born.is_some_and(|born| born <= written && job.ends_before(born));
        if kind != Kind::Output && (job.starts_after(written) || is_later) {
            return None;
        }
        let is_continued = kind != Kind::Output && lingering.ends_before(written);
        Some(Span { since: None, until: lingering.until.filter(|_| is_continued) })
    }
}

fn append(
    archive: &mut tar::Builder<&mut dyn Write>,
    name: &Path,
    size: u64,
    bytes: impl Read,
) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header.set_mode(0o644);
    archive.append_data(&mut header, name, bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_of_earlier_and_later_jobs_are_left_out() {
        let order = Order { span: Span { since: Some(1000), until: Some(2000) }, ..Order::default() };
        assert_eq!(order.window(Kind::Plog, Some(1001), 2030), Some(Span::default()));
        assert_eq!(order.window(Kind::Plog, Some(500), 990), None);
        assert_eq!(order.window(Kind::Plog, Some(2010), 2050), None);
        assert_eq!(order.window(Kind::Named, Some(5000), 1500), Some(Span::default()));
        assert_eq!(order.window(Kind::Named, Some(500), 9000).unwrap().until, Some(2000 + LINGER));
        assert_eq!(
            order.window(Kind::Kernel, Some(5000), 9000),
            Some(order.span.widened(HOST_MARGIN, HOST_MARGIN))
        );
    }
}
