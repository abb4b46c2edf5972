//! `rootrank collect`: from a job on a cluster to its verdict.

use std::{
    env, io,
    path::{self, Path, PathBuf},
};

use anyhow::Result;
use clap::{ArgGroup, Args};
use rootrank_collect::{Collection, JOB_DIGEST, Options};
use rootrank_report::untrusted::neutralise;

use super::{
    analyze::Report,
    gathering::{Gathering, gather},
};
use crate::{input::Period, output, site::SiteRules};

#[derive(Args)]
#[command(group(ArgGroup::new("job").required(true)))]
pub struct Collect {
    /// For an epilog or exit trap: write a digest of this node's own logs to standard output
    #[arg(long, group = "job", value_name = "NODE", conflicts_with_all = ["bundle", "redact", "dry_run", "output", "shared"])]
    here: Option<String>,
    /// Carry out an order from another `rootrank collect`
    #[arg(long, group = "job", hide = true)]
    serve: bool,
    /// Show what would run; only the scheduler is asked
    #[arg(long)]
    dry_run: bool,
    /// Keep the digests here, and fetch only those that it lacks [default: rootrank-JOB]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Fetch everything again
    #[arg(long)]
    fresh: bool,
    /// Also bring the raw logs here, in the layout of ascend-fd
    #[arg(long, value_name = "FOLDER")]
    bundle: Option<PathBuf>,
    /// Replace user names and addresses in the report, the job's digest and the bundle
    #[arg(long)]
    redact: bool,
    #[command(flatten)]
    rules: SiteRules,
    #[command(flatten)]
    period: Period,
    #[command(flatten)]
    gathering: Gathering,
    #[command(flatten)]
    report: Report,
}

impl Collect {
    pub fn run(self) -> Result<u8> {
        if self.serve {
            return rootrank_collect::serve(
                &mut io::stdin().lock(),
                &mut io::BufWriter::new(io::stdout().lock()),
            )
            .map(|()| 0);
        }
        let catalog = self.rules.catalog()?;
        let span = self.period.span()?;
        if let Some(node) = &self.here {
            let (selection, time) = (self.gathering.selection()?, self.gathering.time());
            let digest = rootrank_collect::digest_here(node, &selection, span, time, &catalog)?;
            return output::write_out(|out| out.write_all(&digest)).map(|()| 0);
        }
        let job = self.gathering.job(span)?;
        let folder = self.output.unwrap_or_else(|| format!("rootrank-{}", job.name).into());
        let options = Options {
            folder: Some(path::absolute(&folder)?),
            fresh: self.fresh,
            bundle: self.bundle.map(path::absolute).transpose()?,
            redact: self.redact,
            ..self.gathering.options(&[])?
        };
        if self.dry_run {
            let lines = rootrank_collect::dry_run(&job, &options);
            return output::print(
                &lines.iter().map(|line| format!("{}\n", neutralise(line))).collect::<String>(),
            )
            .map(|()| 0);
        }
        let collection = gather(&job, &options, &catalog)?;
        tell(&collection, &folder);
        let verdict =
            rootrank_pipeline::diagnose(&collection.digest, &rootrank_pipeline::Options::with(catalog))?;
        self.report.print(verdict, &[])
    }
}

fn tell(Collection { gaps, fetched, reused, saved, .. }: &Collection, folder: &Path) {
    let here = env::current_dir().unwrap_or_default();
    let folder = folder.strip_prefix(&here).unwrap_or(folder);
    let (file, folder) = (folder.join(JOB_DIGEST), folder.display());
    output::tell(
        "digests",
        format_args!(
            "{fetched} fetched, {reused} from an earlier run, {saved} saved by the nodes; merged in {}",
            file.display()
        ),
    );
    if !gaps.is_empty() {
        output::tell("note", format_args!("run again with --output {folder} to fetch only what is missing"));
    }
}
