//! What the commands that look at a live job share: their flags, their notices and the hook.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use rootrank_facts::{Lang, Verdict};
use rootrank_files::{Kind, Target};
use rootrank_report::{self as report, Report, say, words::pick};
use rootrank_watch::{Change, Event, Patience, Pause, Samples, stacks::Nodes};

use super::reach::{JobName, Reach};
use crate::output::tell;

/// For each question to the scheduler.
const QUERY: Duration = Duration::from_secs(30);

#[derive(Args)]
#[command(next_help_heading = "Timing")]
pub struct Timing {
    /// Time between looks at the logs
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    interval: f64,
    /// No shorter lack of progress is a hang, however fast the job's steps
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    min_stall: f64,
    /// How long start-up, a checkpoint or an evaluation may take
    #[arg(long, value_name = "SECONDS", default_value = "900", value_parser = seconds)]
    max_pause: f64,
    /// Quiet after a failure before a watch's verdict is final; also the time between two samples, up to 15
    #[arg(long, value_name = "SECONDS", default_value = "40", value_parser = seconds)]
    settle: f64,
}

impl Timing {
    pub fn interval(&self) -> Duration {
        Duration::from_secs_f64(self.interval)
    }

    pub fn patience(&self) -> Patience {
        Patience { settle: self.settle, min_stall: self.min_stall, max_pause: self.max_pause }
    }
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.01..1e9).contains(seconds))
        .ok_or("expected a number of seconds, at least 0.01")
}

/// `None` if no job is named.
pub fn nodes(name: &JobName, reach: &Reach) -> Result<Option<Nodes>> {
    if name.slurm.is_none() && name.kube.is_none() && name.ssh.is_none() {
        return Ok(None);
    }
    if let Some(id) = &name.slurm {
        rootrank_collect::slurm::check_id(id)?;
    }
    let (program, fanout, name, reach) =
        (reach.carry()?.program(), reach.fanout(), name.clone(), reach.clone());
    Ok(Some(Nodes { job: Arc::new(move || reach.job(&name, None, QUERY)), program, fanout }))
}

/// Only a process's owner may look into it.
pub fn stacks_file(path: Option<&Path>, inputs: &[PathBuf]) -> io::Result<Option<Target>> {
    const STACKS: Kind = Kind { name: "saved stacks", begins: Samples::begins };
    path.map(|path| Target::new(path, STACKS, inputs).map(Target::private)).transpose()
}

/// What evidence calls the text of the stacks.
pub fn stacks_name(file: Option<&Path>) -> String {
    file.map_or("stacks".into(), |file| file.display().to_string())
}

/// Its output goes to standard error, so that standard output holds only the report, or the job's output.
pub fn run_hook(command: &str, verdict: &Verdict, lang: Lang) -> Result<()> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).stdin(Stdio::piped()).stdout(io::stderr());
    let mut child = shell.spawn().context("cannot run the --on-verdict command")?;
    // A command need not read its input.
    let _ = child.stdin.take().map(|mut input| input.write_all(report::json(verdict, lang).as_bytes()));
    let status = child.wait()?;
    ensure!(status.success(), "the --on-verdict command failed: {status}");
    Ok(())
}

/// One line on standard error.
pub fn announce(event: &Event, lang: Lang) {
    let (en, zh, text) = match event {
        Event::Final(_) | Event::Sampled(_) => return,
        Event::Changed(Change::Queued(why)) => {
            ("waiting", "等待", say!(lang, "The job has not started: {why}.", "作业尚未开始：{why}。"))
        }
        Event::Changed(Change::NoOutput(files)) => {
            let files = files.join(", ");
            let text = say!(
                lang,
                "This machine does not see the job's output yet: {files}",
                "本机尚未看到作业的输出：{files}"
            );
            ("waiting", "等待", text)
        }
        Event::Changed(Change::Output(file)) => ("following", "跟踪", file.display().to_string()),
        Event::Provisional(verdict) => ("provisional", "初步结论", gist(verdict, lang)),
        Event::Resumed => ("resumed", "已恢复", say!(lang, "The job has gone on.", "作业已继续运行。")),
        Event::Paused { why, limit } => ("paused", "暂停", pause(why, *limit, lang)),
        Event::Stalled { quiet, usual } => ("stalled", "停滞", stall(*quiet, *usual, lang)),
    };
    tell(pick(lang, en, zh), text);
}

fn gist(verdict: &Verdict, lang: Lang) -> String {
    let Report { summary, causes, .. } = Report::new(verdict, lang);
    causes.first().map_or_else(|| summary.clone(), |cause| format!("{summary} ({})", cause.title))
}

fn pause(why: &Pause, limit: f64, lang: Lang) -> String {
    let why = match why {
        Pause::Announced => {
            say!(lang, "The job announced a checkpoint or an evaluation.", "作业正在保存检查点或评估。")
        }
        Pause::LastStep => say!(lang, "The job has done its last step.", "作业已完成最后一步。"),
        Pause::Writing => {
            say!(lang, "The job makes no step, but still writes.", "作业没有新的步骤，但仍在写入。")
        }
        Pause::InFunction { rank, function } => {
            say!(lang, "Rank {rank} is in {function}.", "rank {rank} 正在执行 {function}。")
        }
        Pause::Moving => say!(
            lang,
            "The job makes no step, but its ranks are at work.",
            "作业没有新的步骤，但 rank 仍在工作。"
        ),
        Pause::NobodyWaits => say!(
            lang,
            "The job makes no step, but no rank waits for another.",
            "作业没有新的步骤，但没有 rank 在等待。"
        ),
    };
    say!(lang, "{why} It counts as hung after {limit:.0} s.", "{why}超过 {limit:.0} 秒将视为卡死。")
}

fn stall(quiet: f64, usual: Option<f64>, lang: Lang) -> String {
    match usual {
        Some(usual) => say!(
            lang,
            "No progress for {quiet:.0} s; it usually shows every {usual:.1} s.",
            "已 {quiet:.0} 秒没有进展，通常每 {usual:.1} 秒就有进展。"
        ),
        None => say!(lang, "No progress for {quiet:.0} s.", "已 {quiet:.0} 秒没有进展。"),
    }
}
