//! The digest as a file, under zstd. Every version begins with `START` and its number, so that any release can tell
//! which it is. Version 1 goes on as JSON. Version 2 ends that line and goes on as MessagePack with the same keys,
//! which loads faster and into less memory, since it gives the length of each list first. Version 3 is the same with
//! more kinds of fact. From it on, a reader skips the kinds that it does not know, so new ones need no new version.

use std::{
    fmt::Display,
    io::{self, Read, Write},
};

use rootrank_facts::Digest;
use rootrank_rules::Catalog;

use crate::admit::drop_muted;

pub const DIGEST_VERSION: u32 = 3;
pub const START: &[u8] = br#"{"rootrank_digest":"#;
const HEADER_END: &[u8] = b"}\n";

pub fn write_digest(digest: &Digest, mut out: impl Write) -> io::Result<()> {
    write(digest, &mut out)
}

fn write(digest: &Digest, out: &mut dyn Write) -> io::Result<()> {
    let mut encoder = zstd::Encoder::new(out, 9)?;
    encoder.include_checksum(true)?;
    // This level's own table is 10 MB, and clearing it takes a sixth of the time that a node's logs do.
    encoder.set_parameter(zstd::stream::raw::CParameter::HashLog(16))?;
    encoder.write_all(&[START, DIGEST_VERSION.to_string().as_bytes(), HEADER_END].concat())?;
    rootrank_packing::write(digest, &mut encoder)?;
    encoder.finish()?.flush()
}

/// Tells from the first bytes of a file.
pub fn begins_digest(head: &[u8]) -> bool {
    let mut start = [0; START.len()];
    zstd::Decoder::new(head).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == START
}

/// The reverse of [`write_digest`]. It is refused if it unpacks to more than `limit` bytes.
pub fn read_digest(stored: impl Read, limit: u64) -> Result<Digest, String> {
    let mut bytes = Vec::new();
    zstd::Decoder::new(stored)
        .and_then(|text| text.take(limit + 1).read_to_end(&mut bytes))
        .map_err(damaged)?;
    if bytes.len() as u64 > limit {
        return Err(format!("a digest of more than {limit} bytes"));
    }
    if bytes.starts_with(START) { parse(&bytes) } else { Err("not a digest".into()) }
}

fn damaged(error: impl Display) -> String {
    format!("a damaged digest: {error}")
}

fn parse(bytes: &[u8]) -> Result<Digest, String> {
    let rest = &bytes[START.len()..];
    let (digits, rest) = rest.split_at(rest.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count());
    match digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')) {
        0 | 1 => rootrank_packing::read_json(bytes).map(upgrade).map_err(damaged),
        version @ (2 | 3) => {
            let body = rest.strip_prefix(HEADER_END).ok_or_else(|| damaged("its first line does not end"))?;
            let digest = rootrank_packing::read(body).map_err(damaged)?;
            Ok(if version == 2 { upgrade(digest) } else { digest })
        }
        version => Err(format!(
            "a digest of version {version}; this rootrank reads up to {DIGEST_VERSION}, so upgrade it"
        )),
    }
}

/// Before version 3, secrets stayed in a digest, and so did some of the faults that its own rules mute.
fn upgrade(mut digest: Digest) -> Digest {
    digest.logs.iter_mut().for_each(rootrank_secrets::mask_log);
    if !digest.site_rules.is_empty() {
        let mut catalog = Catalog::built_in();
        digest.site_rules.iter().for_each(|text| drop(catalog.load("digest", text)));
        digest.logs.iter_mut().for_each(|log| drop_muted(log, &catalog));
    }
    digest
}

pub fn read(name: &str, bytes: &[u8]) -> Result<Digest, String> {
    let mut digest = parse(bytes)?;
    // Every node has the same paths, and a pid means one process only within a node.
    for log in digest.logs.iter_mut().filter(|log| !log.folder.starts_with('@')) {
        log.folder = [name, "!", &log.folder].concat();
    }
    Ok(digest)
}
