//! Reads the logs that the scheduler holds.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
    process::Command,
};

use anyhow::{Result, ensure};
use rootrank_cluster::{Limits, ask};
use rootrank_facts::{Arrange, Digest, Skip};

use super::Run;
use crate::{
    bundle::{self, Bundle},
    engine,
    evidence::{self, Trouble},
    job::{Record, RecordText, gap},
    label,
    store::file_name,
};

/// A kubelet rotates a container's log long before this.
const LARGEST: u64 = 8 << 30;
/// How a kubelet begins when it no longer has a log. It sends that as the log, and kubectl succeeds.
const LOST_LOG: [&str; 3] = [
    "unable to retrieve container logs for ",
    "failed to try resolving symlinks in path ",
    "failed to open log file ",
];
const LONGEST_EXCUSE: u64 = 1024;

impl Run<'_> {
    pub(super) fn read_record(&self, record: &Record) -> Result<Digest, Skip> {
        let member = record.member.map(|member| &self.job.members[member]);
        let name = member.map_or(record.file.clone(), |member| format!("{}:{}", member.name, record.file));
        let digest = match &record.text {
            RecordText::Known(_) => self.fetch_record(record, self.bundle.as_ref()),
            RecordText::Kubectl { version, .. } => {
                let source = (version, self.catalog.site_files());
                self.stored_or(
                    self.store.slot(&name, source).filter(|_| version.is_some()).as_deref(),
                    || self.fetch_record(record, self.bundle.as_ref()),
                )
            }
        };
        let mut digest = digest.map_err(|error| gap(name, format!("{error:#}")))?;
        if let Some(member) = member {
            label::as_member(&mut digest, member);
        }
        Ok(digest)
    }

    /// A node's state is weighed only after the logs, so that it cannot make a good job look failed.
    pub(super) fn add_node_states(&self, digest: &mut Digest) -> Result<()> {
        let mut troubles = self.reach.with_contacts(|contacts| evidence::silent_nodes(self.job, contacts));
        troubles.extend_from_slice(&self.job.troubles);
        troubles.arrange();
        troubles.dedup();
        if troubles.is_empty() {
            return Ok(());
        }
        let logs_alone = engine::diagnose(digest, self.catalog)?;
        troubles.retain(|trouble| trouble.may_explain(logs_alone.status));
        if troubles.is_empty() {
            return Ok(());
        }
        let record = Record::known(None, "node-states.txt", troubles.iter().map(Trouble::line).collect());
        let logs = digest.logs.len();
        digest.merge(self.fetch_record(&record, None)?);
        if evidence::misleads(&logs_alone, &engine::diagnose(digest, self.catalog)?) {
            digest.logs.truncate(logs);
        } else if self.bundle.is_some() {
            self.fetch_record(&record, self.bundle.as_ref())?;
        }
        Ok(())
    }

    fn fetch_record(&self, record: &Record, bundle: Option<&Bundle>) -> Result<Digest> {
        let scratch = tempfile::tempdir()?;
        let path = scratch.path().join(file_name(&record.file));
        match &record.text {
            RecordText::Known(text) => fs::write(&path, text)?,
            RecordText::Kubectl { arguments, .. } => {
                let mut command = Command::new("kubectl");
                command.args(arguments);
                ask(command, Limits { time: self.options.time, bytes: LARGEST }, &mut File::create(&path)?)?;
                ensure_is_log(&path)?;
            }
        }
        if let Some(bundle) = bundle {
            let name = match record.member {
                // ascend-fd takes a file for a console log only if it has this prefix.
                Some(member) => format!(
                    "{}/train_log/worker-{}",
                    file_name(&self.job.members[member].name),
                    file_name(&record.file)
                ),
                None => format!("{}/{}", bundle::SHARED, record.file),
            };
            bundle.add(Path::new(&name), File::open(&path)?)?;
        }
        let mut digest = engine::digest(&[path], self.catalog);
        for log in &mut digest.logs {
            (log.path, log.folder, log.node) = (record.file.clone(), String::new(), None);
        }
        digest.skipped.iter_mut().for_each(|skip| skip.file.clone_from(&record.file));
        Ok(digest)
    }
}

fn ensure_is_log(path: &Path) -> Result<()> {
    let mut head = Vec::new();
    File::open(path)?.take(LONGEST_EXCUSE).read_to_end(&mut head)?;
    let text = String::from_utf8_lossy(&head).to_ascii_lowercase();
    // A container's own lines end with a line break.
    let is_excuse = !text.contains('\n') && LOST_LOG.iter().any(|words| text.starts_with(words));
    ensure!(!is_excuse, "{}", String::from_utf8_lossy(&head));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kubelets_excuse_is_no_log() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let is_log = |text| fs::write(&file, text).is_ok() && ensure_is_log(file.path()).is_ok();
        assert!(!is_log("unable to retrieve container logs for containerd://61a93aa1"));
        assert!(!is_log("Unable to retrieve container logs for docker://3222b032"));
        assert!(is_log("failed to open log file train.log\n") && is_log("step 1") && is_log(""));
    }
}
