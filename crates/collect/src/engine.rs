//! The calls into the pipeline.

use std::{io::Read, path::PathBuf};

use anyhow::{Error, Result};
use rootrank_facts::{Digest, Fact, Says, Time, Verdict};
use rootrank_pipeline::{Catalog, Options};

/// For one node's digest, unpacked.
pub const LARGEST_DIGEST: u64 = 256 << 20;

fn options(catalog: &Catalog) -> Options {
    Options::with(catalog.clone())
}

pub fn digest(paths: &[PathBuf], catalog: &Catalog) -> Digest {
    rootrank_pipeline::read_paths(paths, &options(catalog))
}

pub fn diagnose(digest: &Digest, catalog: &Catalog) -> Result<Verdict> {
    Ok(rootrank_pipeline::diagnose(digest, &options(catalog))?)
}

pub fn encode(digest: &Digest) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    rootrank_pipeline::write_digest(digest, &mut bytes)?;
    Ok(bytes)
}

pub fn decode(stored: impl Read) -> Result<Digest> {
    rootrank_pipeline::read_digest(stored, LARGEST_DIGEST).map_err(Error::msg)
}

/// Drops what is dated outside the window. Only the node can do that, as only it knows its time zone.
pub fn clip(digest: &mut Digest, (since, until): (Option<Time>, Option<Time>)) {
    let Some(reference) = until.or(since) else { return };
    let is_inside = |first: Option<Time>, last: Option<Time>| {
        let is_early = last.zip(since).is_some_and(|(last, since)| last.near(reference) < since);
        !is_early && first.zip(until).is_none_or(|(first, until)| first.near(reference) <= until)
    };
    let last =
        |fact: &Fact| if let Says::Fault(fault) = &fact.says { fault.until.or(fact.time) } else { fact.time };
    for log in &mut digest.logs {
        log.streams.retain(|stream| is_inside(stream.first, stream.last));
        for stream in &mut log.streams {
            stream.facts.retain(|fact| is_inside(fact.time, last(fact)));
            if !is_inside(stream.last, stream.last) {
                (stream.last, stream.tail) = (until, Vec::new());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_of_other_days_are_clipped() {
        let folder = tempfile::tempdir().unwrap();
        let line = |day, xid| {
            format!("Mar  {day} 10:00:00 n1 kernel: NVRM: Xid (PCI:0000:3b:00): {xid}, pid=0, x\n")
        };
        std::fs::write(folder.path().join("messages"), line(1, 48) + &line(2, 79) + &line(3, 74)).unwrap();
        let mut digest = digest(&[folder.path().into()], &Catalog::built_in());
        clip(&mut digest, ("2026-03-02 09:00".parse().ok(), "2026-03-02 11:00".parse().ok()));
        let facts = digest.logs[0].streams.iter().flat_map(|stream| &stream.facts);
        assert_eq!(Vec::from_iter(facts.map(|fact| fact.line)), [2]);
    }

    #[test]
    fn a_cut_or_foreign_digest_is_refused() {
        let stored = encode(&Digest::default()).unwrap();
        assert!(decode(&stored[..]).is_ok());
        assert!(decode(&stored[..stored.len() - 5]).is_err() && decode(&b"text"[..]).is_err());
    }
}
