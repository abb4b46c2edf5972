//! `rootrank run`: a job under rootrank's eye.

use std::{
    ffi::OsString,
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
};

use anyhow::Result;
use clap::{Arg, Args};
use rootrank_facts::{Lang, Verdict};
use rootrank_pipeline::{Catalog, Options, own_lines};
use rootrank_report::{say, words::pick};
use rootrank_watch::run::{self, Decision, Notice, Plan, Why};

use super::{
    analyze::Report,
    gathering::NodeLogs,
    live::{self, Timing},
    reach::{JobName, Reach},
};
use crate::{
    destination::{Destination, Sink},
    output::{tell, warn},
    site::SiteRules,
};

#[derive(Args)]
// The job is the one that we are in: no flag names it, and those for Kubernetes have no use.
#[command(mut_arg("path", standalone), mut_arg("namespace", |it| standalone(it).hide(true)))]
#[command(mut_arg("kubectl_option", |it| it.hide(true)))]
pub struct Run {
    /// Start the job again up to N times when the verdict says that this will help; under Slurm, without a broken host
    #[arg(long, value_name = "N", default_value_t = 0)]
    restarts: u32,
    /// End the job when it hangs, and exit with status 124
    #[arg(long)]
    kill_hung: bool,
    /// Take no stacks when progress stops
    #[arg(long)]
    no_stacks: bool,
    /// A shell command to run for each attempt's end and each hang, with the report as JSON on its standard input
    #[arg(long, value_name = "COMMAND")]
    on_verdict: Option<String>,
    #[command(flatten)]
    rules: SiteRules,
    /// The job
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    logs: NodeLogs,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    destination: Destination,
}

fn standalone(argument: Arg) -> Arg {
    argument.requires(clap::builder::Resettable::Reset)
}

impl Run {
    /// Nothing that is wrong with our own set-up keeps the job from running.
    pub fn run(self) -> Result<u8> {
        let or_warn = |error: anyhow::Error| warn(format_args!("{error:#}; the job runs all the same"));
        let catalog = self.rules.catalog().map_err(or_warn).unwrap_or_else(|()| Catalog::built_in());
        let name = JobName { slurm: run::slurm_job(), kube: None, ssh: None };
        let mut nodes = live::nodes(&name, &self.reach).map_err(or_warn).unwrap_or_default();
        nodes.iter_mut().for_each(|nodes| nodes.fanout.progress = false);
        let output = ["/dev/stdout".into(), "/dev/stderr".into()];
        let sink = self.destination.open(&output).map_err(or_warn).unwrap_or_default();
        let failure_status = Arc::new(AtomicU8::new(0));
        let plan = Plan {
            command: self.command.clone(),
            options: Options::with(catalog),
            patience: self.timing.patience(),
            interval: self.timing.interval(),
            takes_stacks: !self.no_stacks,
            kills_hung: self.kill_hung,
            restarts: self.restarts,
            selection: self.logs.selection(false).map_err(or_warn).unwrap_or_default(),
            nodes,
            tell: {
                let failure_status = failure_status.clone();
                Box::new(move |notice| self.tell(notice, &sink, &failure_status))
            },
        };
        Ok(match run::run(plan)? {
            0 => failure_status.load(Relaxed),
            status => status,
        })
    }

    /// `failure_status` is what `--fail-on` makes of the last verdict.
    fn tell(&self, notice: Notice, sink: &Sink, failure_status: &AtomicU8) {
        let lang = self.report.style().lang;
        match notice {
            Notice::Warning(problem) => warn(problem),
            Notice::Event(event) => live::announce(event, lang),
            Notice::Verdict(verdict) => self.show(verdict, sink),
            Notice::Revised(verdict) => {
                tell("rootrank", pick(lang, "The nodes' logs change the verdict.", "节点日志改变了结论。"));
                self.show(verdict, sink);
            }
            Notice::Final(verdict) => {
                failure_status.store(self.report.status(verdict), Relaxed);
                let hook = |command: &String| live::run_hook(command, verdict, lang);
                let results = [self.report.save(verdict, sink), self.on_verdict.iter().try_for_each(hook)];
                results.into_iter().filter_map(Result::err).for_each(|error| warn(format_args!("{error:#}")));
            }
            Notice::Ending => tell("rootrank", pick(lang, "Ending the hung job.", "正在终止卡死的作业。")),
            Notice::Decision(decision) => tell("rootrank", sentence(decision, self.restarts, lang)),
            Notice::Restart => _ = writeln!(io::stderr(), "{}", own_lines::RESTART),
        }
    }

    fn show(&self, verdict: &Verdict, sink: &Sink) {
        let text = format!("{}\n{}", own_lines::VERDICT, self.report.for_standard_error(verdict, sink));
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

fn sentence(decision: &Decision, allowed: u32, lang: Lang) -> String {
    let why = match decision {
        Decision::Restart { number } => {
            return say!(
                lang,
                "Restarting the job ({number} of {allowed}).",
                "正在重启作业（第 {number} 次，共 {allowed} 次）。"
            );
        }
        Decision::Requeue { without } => {
            let hosts = without.join(",");
            return say!(lang, "Requeueing the job without {hosts}.", "正在将作业重新排队，并排除 {hosts}。");
        }
        Decision::IsRequeued { without } if without.is_empty() => {
            return say!(lang, "Slurm has requeued the job already.", "Slurm 已将作业重新排队。");
        }
        Decision::IsRequeued { without } => {
            let hosts = without.join(",");
            return say!(
                lang,
                "Slurm has requeued the job already. Leaving out {hosts}.",
                "Slurm 已将作业重新排队，正在排除 {hosts}。"
            );
        }
        Decision::Stop(why) => why,
    };
    let why = match why {
        Why::Cancelled => say!(lang, "it was told to stop", "作业是被要求停止的"),
        Why::NeedsFix => {
            say!(lang, "it would end the same way until this is fixed", "问题修复之前，结果不会改变")
        }
        Why::Unclear => {
            say!(lang, "the logs do not tell whether that would help", "仅凭日志无法判断重启是否有效")
        }
        Why::NoFurther { step: Some(step), best } => say!(
            lang,
            "it gets no further; this attempt came to {step}, and an earlier one to {best}",
            "作业没有取得新进展：本次到第 {step} 步，此前已到过第 {best} 步"
        ),
        Why::NoFurther { step: None, best } => say!(
            lang,
            "it gets no further; this attempt showed no progress, and an earlier one came to {best}",
            "作业没有取得新进展：本次未见任何进度，此前已到过第 {best} 步"
        ),
        Why::NoneLeft => say!(lang, "all {allowed} restarts are used", "{allowed} 次重启已用完"),
        Why::SameHost => say!(
            lang,
            "it would run on the same hardware; leaving a host out takes Slurm and the host's name",
            "作业仍会落在同一硬件上；排除主机需要 Slurm 以及该主机的名称"
        ),
        Why::SlurmRefuses(words) => {
            return say!(
                lang,
                "Slurm would not requeue the job without the host: {words}",
                "Slurm 未能在排除该主机后将作业重新排队：{words}"
            );
        }
    };
    say!(lang, "Not restarting the job: {why}.", "不再重启作业：{why}。")
}
