//! Several files as one input, each under a line `==> name <==` as `head` prints them.

use std::{fs, path::Path};

use tempfile::TempDir;

/// For what comes before the first name.
const UNNAMED: &str = "job.out";

pub fn pack<'f>(files: impl IntoIterator<Item = (&'f str, &'f [u8])>) -> Vec<u8> {
    let entry = |(name, bytes): (_, &[u8])| {
        let end: &[u8] = if bytes.ends_with(b"\n") { b"" } else { b"\n" };
        [format!("==> {name} <==\n").as_bytes(), bytes, end].concat()
    };
    files.into_iter().flat_map(entry).collect()
}

pub fn unpack(input: &[u8]) -> TempDir {
    let mut files = vec![(UNNAMED, Vec::new())];
    for line in input.split_inclusive(|&byte| byte == b'\n') {
        match name_in(line) {
            Some(name) => files.push((name, Vec::new())),
            None => files.last_mut().expect("there is always one").1.extend(line),
        }
    }
    let folder = scratch();
    for (name, bytes) in files.into_iter().filter(|(name, bytes)| *name != UNNAMED || !bytes.is_empty()) {
        // A name that the file system refuses is no finding.
        let path = folder.path().join(name);
        let _ = path.parent().map(fs::create_dir_all);
        let _ = fs::write(path, bytes);
    }
    folder
}

pub fn holding(bytes: &[u8]) -> TempDir {
    let folder = scratch();
    fs::write(folder.path().join("file"), bytes).expect("the folder is ours");
    folder
}

pub fn scratch() -> TempDir {
    tempfile::tempdir().expect("TMPDIR can be written")
}

/// Only a name that stays inside the folder.
fn name_in(line: &[u8]) -> Option<&str> {
    let name = str::from_utf8(line.strip_prefix(b"==> ")?.strip_suffix(b" <==\n")?).ok()?;
    (Path::new(name).is_relative() && !name.contains("..")).then_some(name)
}
