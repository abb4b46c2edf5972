//! `--redact` for the commands that read logs here.

use std::{
    env,
    fs::{self, DirBuilder},
    hash::{BuildHasher, RandomState},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use rootrank_secrets::Redactor;

use crate::output::warn;

/// Digests of several nodes join only if equal addresses get equal stand-ins, so the salt is kept.
pub fn redactor() -> Redactor {
    let fresh = format!("{:x}{:x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1));
    let salt = env::var("ROOTRANK_SALT").or_else(|_| kept(&fresh)).unwrap_or_else(|error| {
        warn(format_args!("cannot keep the salt ({error}); set ROOTRANK_SALT if digests are to be joined"));
        fresh
    });
    Redactor::new(&salt, env::var("USER").ok().as_deref())
}

fn kept(fresh: &str) -> io::Result<String> {
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
    let folder = state.ok_or_else(|| io::Error::other("there is no home folder"))?.join("rootrank");
    let file = folder.join("salt");
    if !file.exists() {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(fresh.as_bytes())?;
        // Of nodes that share a home and start together, the first wins.
        let _ = draft.persist_noclobber(&file);
    }
    fs::read_to_string(file)
}
