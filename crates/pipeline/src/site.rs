//! Finds and loads a site's rule files.

use std::{
    env,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use rootrank_facts::Arrange;
use rootrank_rules::Catalog;

/// All the built-in rules together are a fraction of this.
const LARGEST_FILE: u64 = 16 << 20;

/// The built-in rules and the site's.
pub struct Loaded {
    pub catalog: Catalog,
    pub problems: Vec<String>,
}

/// Fails only if one of the `named` paths does not exist.
pub fn load(named: &[PathBuf]) -> Result<Loaded> {
    for path in named {
        fs::metadata(path).with_context(|| cannot_read(path))?;
    }
    let listed = env::var_os("ROOTRANK_RULES").unwrap_or_default();
    let listed = env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty());
    let mut loaded = Loaded { catalog: Catalog::built_in(), problems: Vec::new() };
    for place in users_folder().into_iter().chain(listed).chain(named.iter().cloned()) {
        match files_at(&place) {
            Ok(files) => files.iter().for_each(|file| loaded.add(file)),
            Err(error) => loaded.problems.push(format!("{}: {error}", cannot_read(&place))),
        }
    }
    Ok(loaded)
}

impl Loaded {
    fn add(&mut self, file: &Path) {
        match read(file) {
            Ok(text) => {
                let problems = self.catalog.load(&file.to_string_lossy(), &text);
                self.problems.extend(problems.iter().map(ToString::to_string));
            }
            Err(error) => self.problems.push(format!("{error:#}")),
        }
    }
}

fn users_folder() -> Option<PathBuf> {
    let config = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let config = config.or_else(|| Some(env::home_dir()?.join(".config")))?;
    Some(config.join("rootrank/rules")).filter(|folder| folder.exists())
}

fn files_at(place: &Path) -> io::Result<Vec<PathBuf>> {
    if !place.is_dir() {
        return Ok(vec![place.into()]);
    }
    let mut files = fs::read_dir(place)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml") && file.is_file());
    files.arrange();
    Ok(files)
}

/// The text of a file of rules, ours or another tool's.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| cannot_read(path))?;
    ensure!(
        bytes.len() as u64 <= LARGEST_FILE,
        "{}: it is larger than {} MiB",
        cannot_read(path),
        LARGEST_FILE >> 20
    );
    String::from_utf8(bytes).with_context(|| format!("{}: save it as UTF-8", cannot_read(path)))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read rules from {}", path.display())
}
