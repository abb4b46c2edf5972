//! `parse`, `diag` and `single-diag`

use std::{path::PathBuf, process};

use anyhow::Result;
use clap::{Args, ValueEnum};
use rootrank_ascend_fd::{
    Knowledge, Program,
    cleaned::{self, Cleaned},
    collection::Collection,
    home::{Home, Settings},
    report::Diagnosis,
};
use rootrank_facts::{Hidden, Lang, Verdict};
use rootrank_report::Style;

use super::{say, sources::Sources};
use rootrank_pipeline::site;

use crate::{
    input::{discard, warn_of_skips},
    output::{locale, print, warn},
};

/// An inference service may have hundreds of instances; the rest are in their files.
const SHOWN_INSTANCES: usize = 5;

#[derive(Args)]
#[command(rename_all = "snake_case")]
pub struct Parse {
    /// An empty folder for the cleaned files
    #[arg(short, long, value_name = "DIR")]
    output_path: PathBuf,
    /// Also clean the metric files
    #[arg(short, long)]
    performance: bool,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Args)]
#[command(rename_all = "snake_case")]
pub struct Diag {
    /// A folder with one folder of cleaned files for each node
    #[arg(short, long, value_name = "DIR")]
    input_path: PathBuf,
    /// Where to write fault_diag_result/diag_report.json
    #[arg(short, long, value_name = "DIR")]
    output_path: PathBuf,
    /// Also report slow cards, starved processes and congestion
    #[arg(short, long)]
    performance: bool,
    /// With super_pod, the input holds host/NODE, bmc/NODE and lcne/NODE
    #[arg(short, long, value_enum, default_value = "host")]
    scene: Scene,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Scene {
    Host,
    SuperPod,
}

#[derive(Args)]
#[command(rename_all = "snake_case")]
pub struct SingleDiag {
    /// Where to write fault_diag_result/diag_report.json
    #[arg(short, long, value_name = "DIR")]
    output_path: PathBuf,
    #[command(flatten)]
    sources: Sources,
}

/// What the three commands share, between their first line and their last.
struct Job {
    name: &'static str,
    id: String,
    home: Home,
    knowledge: Knowledge,
}

impl Job {
    fn start(name: &'static str, program: Program) -> Result<Self> {
        let id = rootrank_ascend_fd::job_id();
        let log = format!("ascend_faultdiag_{}.log", process::id());
        say(&format!("The {name} job starts. Please wait. Job id: [{id}], run log file is [{log}]."))?;
        let home = Home::of(program)?;
        let site::Loaded { catalog, mut problems } = site::load(&[])?;
        let knowledge = home.knowledge(catalog, &mut problems);
        problems.iter().for_each(warn);
        Ok(Self { name, id, home, knowledge })
    }

    fn finish(self) -> Result<u8> {
        say(&format!("The {} job is complete.", self.name)).map(|()| 0)
    }
}

/// Each of the two programs has one language.
fn language(called: Option<Program>) -> Lang {
    called.map_or_else(locale, Program::language)
}

fn show(verdict: &Verdict, lang: Lang) -> Result<()> {
    print(&rootrank_report::text(verdict, Style { lang, ..Style::default() }))
}

impl Parse {
    pub fn run(self, program: Program) -> Result<u8> {
        let job = Job::start("parse", program)?;
        cleaned::check_output(&self.output_path)?;
        let collection = Collection::from(self.sources);
        let digest = collection.digest(&job.knowledge, &Settings::of(&job.home)?)?;
        warn_of_skips(&digest.skipped);
        if digest.logs.is_empty() {
            say("Warn: The folder holds no log.")?;
        }
        if let Some(log) = digest.logs.iter().find(|log| log.hidden != Hidden::default()) {
            say(&format!("Warn: The blacklist or a site's rules hid lines, first in {}.", log.path))?;
        }
        let cleaned = Cleaned::new(&digest, &job.knowledge, program, self.performance)?;
        cleaned.problems.iter().for_each(warn);
        cleaned.write(&self.output_path, collection.readers())?;
        discard(digest);
        let (has_node_metrics, has_port_metrics) = cleaned.has_metrics();
        let mut jobs =
            vec![("KNOWLEDGE_GRAPH", true, "log"), ("ROOT_CLUSTER", cleaned.processes > 0, "plog")];
        if self.performance {
            jobs.push(("NODE_ANOMALY", has_node_metrics, "npu_smi or host_metrics"));
            jobs.push(("NET_CONGESTION", has_port_metrics, "npu_detail csv"));
        }
        let (done, failed): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|&(_, is_done, _)| is_done);
        let done: Vec<_> = done.iter().map(|(name, ..)| format!("'{name}'")).collect();
        say(&format!("These job [{}] succeeded.", done.join(", ")))?;
        for (name, _, input) in failed {
            let error = format!(
                "FileNotExistError(502): No {input} file that meets the path specifications is found."
            );
            say(&format!("Warn: The job {name} failed. The error is: [{error}]."))?;
        }
        job.finish()
    }
}

impl Diag {
    pub fn run(self, called: Option<Program>) -> Result<u8> {
        let (job, lang) = (Job::start("diag", called.unwrap_or(Program::Ascend))?, language(called));
        let (output, performance) = (&self.output_path, self.performance);
        let diagnosis = Diagnosis { knowledge: &job.knowledge, output, job_id: &job.id, lang, performance };
        let outcomes = diagnosis.of_cluster(&self.input_path, self.scene == Scene::SuperPod)?;
        for outcome in outcomes.iter().take(SHOWN_INSTANCES) {
            outcome.instance.iter().try_for_each(|name| say(&format!("== {name}")))?;
            show(&outcome.verdict, lang)?;
            outcome.lead.iter().try_for_each(|lead| say(lead))?;
        }
        job.finish()
    }
}

impl SingleDiag {
    pub fn run(self, called: Option<Program>) -> Result<u8> {
        let (job, lang) = (Job::start("single-diag", called.unwrap_or(Program::Ascend))?, language(called));
        let digest = Collection::from(self.sources).digest(&job.knowledge, &Settings::of(&job.home)?)?;
        let output = &self.output_path;
        let diagnosis =
            Diagnosis { knowledge: &job.knowledge, output, job_id: &job.id, lang, performance: false };
        show(&diagnosis.of_node(digest)?, lang)?;
        job.finish()
    }
}
