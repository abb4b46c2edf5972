//! The logs of one node, as `parse` and `single-diag` are told of them: a folder, and flags that override parts of it.

use std::path::{Path, PathBuf};

use rootrank_facts::{Arrange, Digest, Log, SkipKind, Source};
use rootrank_files::Readers;
use rootrank_pipeline::Options;

use crate::{Error, Knowledge, Result, home::Settings};

/// What a source flag stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Process,
    Host,
    Device,
    Environment,
    Platform,
    Mindie,
    Amct,
    Bmc,
    Lcne,
    Vllm,
    Train,
    Custom,
}

impl Part {
    /// The kind of all its files, where their own names and lines may not tell.
    fn source(self) -> Option<Source> {
        match self {
            Self::Device => Some(Source::Device),
            Self::Platform => Some(Source::Platform),
            Self::Amct => Some(Source::Inference),
            Self::Bmc => Some(Source::Bmc),
            Self::Lcne => Some(Source::Switch),
            _ => None,
        }
    }

    fn holds(self, log: &Log) -> bool {
        let is_in =
            |folder: &str| log.path.split(rootrank_facts::paths::SEPARATORS).any(|name| name == folder);
        match self {
            Self::Process => is_in("process_log"),
            Self::Host => log.source == Source::Kernel,
            Self::Device => is_in("device_log"),
            Self::Environment => is_in("environment_check"),
            Self::Platform => is_in("dl_log"),
            Self::Mindie => is_in("mindie"),
            Self::Amct => is_in("amct_log"),
            Self::Bmc => is_in("bmc_log"),
            Self::Lcne => is_in("lcne_log"),
            Self::Vllm => is_in("pymotor_vllm_log"),
            Self::Train => {
                log.source == Source::Console
                    && ![Self::Environment, Self::Mindie, Self::Vllm].iter().any(|it| it.holds(log))
            }
            Self::Custom => false,
        }
    }
}

#[derive(Debug, Default)]
pub struct Collection {
    pub input: Option<PathBuf>,
    pub parts: Vec<(Part, PathBuf)>,
}

impl Collection {
    /// Who may read the cleaned files: as with ascend-fd the group at most, and nobody who may not read the logs.
    pub fn readers(&self) -> Readers {
        let paths = self.input.iter().chain(self.parts.iter().map(|(_, path)| path));
        Readers::of(&Vec::from_iter(paths.cloned())).min(Readers::Group)
    }

    pub fn digest(&self, knowledge: &Knowledge, settings: &Settings) -> Result<Digest> {
        let paths = || self.input.iter().chain(self.parts.iter().map(|(_, path)| path));
        if paths().next().is_none() {
            return Err(Error::Parameter("give -i, or a flag such as --process_log".into()));
        }
        if let Some(path) = paths().find(|path| !path.exists()) {
            return Err(Error::Path(format!("{} does not exist", path.display())));
        }
        // A source that a node lacks is an empty folder, and no error unless all are.
        let read = |paths: &[PathBuf], source| {
            rootrank_pipeline::digest(paths, &Options { source, ..knowledge.options() }).unwrap_or_default()
        };
        let mut digest =
            self.input.as_ref().map(|input| read(std::slice::from_ref(input), None)).unwrap_or_default();
        digest.logs.retain(|log| {
            !self.parts.iter().any(|(part, path)| part.holds(log) || Path::new(&log.path).starts_with(path))
        });
        for (part, path) in &self.parts {
            let files = if *part == Part::Custom { settings.custom_files(path) } else { vec![path.clone()] };
            digest.merge(read(&files, part.source()));
        }
        // Not every machine of a super pod yields a dump of its controller or switch.
        let is_optional = |(part, _): &(Part, _)| matches!(part, Part::Bmc | Part::Lcne);
        if digest.logs.is_empty() && (self.input.is_some() || !self.parts.iter().all(is_optional)) {
            let paths: Vec<_> = paths().map(|path| path.display().to_string()).collect();
            return Err(Error::Missing(format!("no readable log in {}", paths.join(", "))));
        }
        digest.skipped.retain(|skip| !matches!(skip.reason, SkipKind::Binary | SkipKind::NotALog));
        digest.logs.arrange_by(|a, b| a.path.cmp(&b.path));
        digest.logs.dedup_by(|a, b| a.path == b.path && a.source == b.source);
        settings.convert_zones(&mut digest);
        // The name comes from the folder that the user later gathers the files in.
        digest.logs.iter_mut().for_each(|log| (log.folder, log.node) = (String::new(), Some(String::new())));
        Ok(digest)
    }
}
