//! The folders of cleaned files that `diag` is given, one for each node.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use rootrank_facts::{Arrange, Log};
use serde_json::Value;

use super::RESULTS;
use crate::{Error, Result, files};

pub fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whatever lies in a node's folder is that node's, raw logs included.
pub fn adopt(log: &mut Log, folders: &[PathBuf]) {
    let owner = Path::new(&log.folder)
        .ancestors()
        .find(|outer| folders.binary_search_by(|it| it.as_path().cmp(outer)).is_ok());
    if let Some(folder) = owner.map(Path::to_owned) {
        (log.folder, log.node) = (folder.to_string_lossy().into_owned(), Some(name_of(&folder)));
    }
}

/// Sorted, and without the results of an earlier `diag`.
pub fn folders_in(path: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(path)
        .map_err(|error| Error::Path(format!("cannot list {}: {error}", path.display())))?;
    let mut folders: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    folders.retain(|folder| folder.is_dir() && !folder.ends_with(RESULTS));
    folders.arrange();
    Ok(folders)
}

pub fn analyses(folders: &[PathBuf]) -> Vec<(String, Value)> {
    let read = |folder: &PathBuf| {
        let mut names =
            ["ascend-kg-analyzer.json", "kg-analyzer.json", "ascend-kg-parser.json", "kg-parser.json"]
                .into_iter();
        Some((name_of(folder), names.find_map(|name| files::read_json(&folder.join(name)).ok())?))
    };
    folders.iter().filter_map(read).collect()
}

/// Each instance of an inference service is a job of its own. Nodes that are in none are one more.
pub fn instances(folders: Vec<PathBuf>) -> BTreeMap<Option<String>, Vec<PathBuf>> {
    let read = |folder: &PathBuf, name| files::read_json(&folder.join(name)).ok();
    let table =
        folders.iter().find_map(|folder| read(folder, "mindie-cluster-info.json")).unwrap_or_default();
    let mut instances = BTreeMap::<_, Vec<_>>::new();
    for folder in folders {
        let instance = table.as_object().and_then(|table| {
            let address = read(&folder, "server-info.json")?.get("container_ip")?.clone();
            table.iter().find(|(_, nodes)| nodes.as_array().is_some_and(|nodes| nodes.contains(&address)))
        });
        instances.entry(instance.map(|(name, _)| name.clone())).or_default().push(folder);
    }
    instances
}
