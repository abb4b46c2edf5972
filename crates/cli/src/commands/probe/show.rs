//! `probe show`: judges measurements that are already on disk.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use rootrank_fabric::{Survey, pingmesh};

use super::{Delivery, read};

#[derive(Args)]
pub struct Show {
    /// One saved probe, or any number of pingmesh logs and `ping_result_*.csv` files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    delivery: Delivery,
}

enum Content {
    Saved(Box<Survey>),
    Pingmesh(Vec<pingmesh::Record>),
}

impl Show {
    pub fn run(self) -> Result<u8> {
        let (file, mut logs) = (self.delivery.target(&self.files)?, Vec::new());
        for path in &self.files {
            match read(path, content)? {
                Content::Saved(survey) if self.files.len() == 1 => {
                    return self.delivery.deliver(&survey, file);
                }
                Content::Saved(_) => bail!("{} is a whole probe; show it alone", path.display()),
                Content::Pingmesh(records) => logs.push((node(path), records)),
            }
        }
        let records = logs.iter().flat_map(|(node, records)| records.iter().map(|record| (*node, record)));
        self.delivery.deliver(&pingmesh::survey(records), file)
    }
}

fn content(text: &str) -> Result<Content> {
    let records = pingmesh::records(text);
    if records.is_empty() {
        ensure!(text.contains("\"rootrank-probe\""), "it is no saved probe, and has no pingmesh results");
        return Ok(Content::Saved(Box::new(Survey::from_json(text)?)));
    }
    Ok(Content::Pingmesh(records))
}

fn node(path: &Path) -> &str {
    pingmesh::node(path.to_str().unwrap_or_default()).unwrap_or_default()
}
