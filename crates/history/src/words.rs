//! The sentences and tables that the terminal and the page share.

use rootrank_facts::{Arrange, Lang, Status, hostlist};
use rootrank_report::{
    Style, Table, say,
    untrusted::shorten,
    words::{self, name, pick},
};

use crate::{
    History, Job,
    job::source_line,
    nodes::Node,
    offenders::{Count, Offender},
};

/// Names in a cell, and characters of a list of nodes, unless all are asked for.
const NAMES: usize = 3;
const NODE_LIST: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Finished,
    Failed,
    Cancelled,
    Slow,
    Running,
    NoEnd,
}

impl Outcome {
    pub fn of(job: &Job) -> Self {
        match job.status {
            Status::Healthy => Self::Finished,
            Status::Failed if job.is_cancelled() => Self::Cancelled,
            Status::Failed => Self::Failed,
            Status::Degraded => Self::Slow,
            Status::Unknown if job.slurm.is_some() && job.end.is_none() => Self::Running,
            Status::Unknown => Self::NoEnd,
        }
    }

    pub fn word(self, lang: Lang) -> &'static str {
        match self {
            Self::Finished => pick(lang, "finished", "完成"),
            Self::Failed => pick(lang, "failed", "失败"),
            Self::Cancelled => pick(lang, "cancelled", "已取消"),
            Self::Slow => pick(lang, "slow", "变慢"),
            Self::Running => pick(lang, "running", "运行中"),
            Self::NoEnd => pick(lang, "no end", "未见结束"),
        }
    }
}

impl History {
    /// `50 jobs: 31 finished, 19 failed.`
    pub(crate) fn headline(&self, lang: Lang) -> String {
        let mut outcomes: Vec<_> = self.job_list.iter().map(Outcome::of).collect();
        outcomes.arrange();
        let counts = outcomes.chunk_by(|a, b| a == b).map(|alike| match (alike.len(), alike[0].word(lang)) {
            (count, _) if alike[0] == Outcome::NoEnd => {
                say!(lang, "{count} with no end", "{count} 个未见结束")
            }
            (count, word) => say!(lang, "{count} {word}", "{count} 个{word}"),
        });
        let counts = counts.collect::<Vec<_>>().join(pick(lang, ", ", "，"));
        match self.jobs {
            0 => say!(lang, "No job ended in that time.", "该时段内没有作业。"),
            1 => say!(lang, "1 job: {counts}.", "共 1 个作业：{counts}。"),
            jobs => say!(lang, "{jobs} jobs: {counts}.", "共 {jobs} 个作业：{counts}。"),
        }
    }

    /// What the comparison of nodes found, or why there was none; nothing if no job failed.
    pub(crate) fn about_nodes(&self, lang: Lang) -> Option<String> {
        let runs = || self.job_list.iter().flat_map(Job::attempts);
        let (known, jobs) = (self.jobs_with_nodes, self.jobs);
        let mut said = vec![match &self.nodes[..] {
            _ if !runs().any(Job::is_troubled) => return None,
            _ if !runs().any(|run| run.counts_against_nodes) => {
                return Some(say!(
                    lang,
                    "No failure counts against a node: bugs, settings, limits and cancellations do not.",
                    "没有可计入节点的失败：程序错误、配置、资源限额和取消均不计入。"
                ));
            }
            [] if known == 0 => {
                return Some(say!(
                    lang,
                    "Nodes were not compared, as the jobs do not list theirs. Use `--slurm`, or begin each script with \
                     `echo \"Nodes: $SLURM_JOB_NODELIST\"`.",
                    "作业未列出所用节点，无法比较节点。请使用 `--slurm`，或在脚本开头加上 `echo \"Nodes: $SLURM_JOB_NODELIST\"`。"
                ));
            }
            [] => say!(
                lang,
                "On no node do jobs fail more often than chance explains.",
                "没有哪个节点上的作业失败率高到无法用偶然解释。"
            ),
            nodes => {
                let nodes = name(&hostlist::compress(nodes.iter().map(|node| node.node.as_str())));
                say!(
                    lang,
                    "Jobs fail on {nodes} more often than chance explains.",
                    "{nodes} 上的作业失败率偏高，无法用偶然解释。"
                )
            }
        }];
        said.extend((known < jobs).then(|| {
            say!(
                lang,
                "This rests on the {known} of {jobs} jobs whose nodes are all known.",
                "此结论基于 {jobs} 个作业中节点完整已知的 {known} 个。"
            )
        }));
        Some(words::sentences(lang, &said))
    }

    /// `room` is for a message, in characters.
    pub(crate) fn jobs_table(&self, jobs: &[Job], room: usize, style: Style) -> Table {
        let lang = style.lang;
        let head = pick(
            lang,
            ["Job", "End", "Status", "Nodes", "Message"],
            ["作业", "结束", "状态", "节点", "报错"],
        );
        let folder = self.common_folder();
        let row = |job: &Job| {
            let nodes = hostlist::compress(job.nodes.iter().map(String::as_str));
            let message = match (job.message_in(lang), job.earlier_attempts.last()) {
                ("", Some(earlier)) => {
                    let (count, message) = (job.earlier_attempts.len(), earlier.message_in(lang));
                    match count {
                        1 => say!(lang, "After a failed attempt: {message}", "此前失败 1 次：{message}"),
                        _ => say!(
                            lang,
                            "After {count} failed attempts: {message}",
                            "此前失败 {count} 次：{message}"
                        ),
                    }
                }
                (message, _) => message.into(),
            };
            vec![
                job.name().strip_prefix(folder).filter(|_| job.id.is_none()).unwrap_or(job.name()).into(),
                job.end.as_ref().map_or(String::new(), |end| {
                    format!("{end}{}", if job.end_is_file_time { "*" } else { "" })
                }),
                Outcome::of(job).word(lang).into(),
                cut(&nodes, NODE_LIST, style),
                cut(&message, room, style),
            ]
        };
        Table::new(&head, jobs.iter().map(row))
    }

    /// That of all the jobs that go by their paths, with its slash.
    fn common_folder(&self) -> &str {
        let paths = self.job_list.iter().filter(|job| job.id.is_none()).map(Job::name);
        let Some((first, last)) = paths.clone().min().zip(paths.max()) else { return "" };
        let ends = first.match_indices('/').map(|(at, _)| &first[..=at]);
        ends.take_while(|folder| last.starts_with(folder)).last().unwrap_or_default()
    }

    pub(crate) fn about_file_times(&self, lang: Lang) -> Option<&'static str> {
        self.job_list.iter().any(|job| job.end_is_file_time).then(|| {
            pick(
                lang,
                "* The logs hold no time; this is when they were last written.",
                "* 日志中没有时间，此为文件的最后修改时间。",
            )
        })
    }

    pub(crate) fn failures_table(&self, room: usize, style: Style) -> Table {
        let lang = style.lang;
        let head = pick(
            lang,
            ["Jobs", "Latest", "Source line", "Failure"],
            ["作业数", "最近作业", "代码位置", "失败原因"],
        );
        let folder = self.common_folder();
        let rows = self.failures.iter().map(|group| {
            let latest = group.job_ids.last().map_or("", |name| name.strip_prefix(folder).unwrap_or(name));
            let place = group.location.as_ref().map(source_line).unwrap_or_default();
            vec![group.jobs.to_string(), latest.into(), place, cut(group.message_in(lang), room, style)]
        });
        Table::new(&head, rows)
    }

    /// Unless all are asked for, only the causes that the groups of failures do not show as one.
    pub(crate) fn causes_table(&self, style: Style) -> Table {
        let lang = style.lang;
        let head = pick(lang, ["Cause", "Jobs", "Last", "Title"], ["原因", "作业数", "最近", "标题"]);
        let is_one_group = |id: &str, jobs| {
            self.failures
                .iter()
                .any(|group| group.jobs == jobs && group.cause.as_ref().is_some_and(|it| it.id == id))
        };
        let rows =
            self.causes.iter().filter(|cause| style.verbose || !is_one_group(&cause.id, cause.jobs)).map(
                |cause| {
                    let last = cause.last.clone().unwrap_or_default();
                    vec![cause.id.clone(), cause.jobs.to_string(), last, cause.titles.get(lang).into()]
                },
            );
        Table::new(&head, rows)
    }
}

pub fn nodes_table(nodes: &[Node], style: Style) -> Table {
    let lang = style.lang;
    let head = pick(lang, ["Node", "Failed", "Elsewhere", "Causes"], ["节点", "失败", "其他节点", "原因"]);
    let share = |failed, jobs| say!(lang, "{failed} of {jobs}", "{failed} / {jobs}");
    let row = |node: &Node| {
        let (here, elsewhere) =
            (share(node.failed, node.jobs), share(node.failed_elsewhere, node.jobs_elsewhere));
        vec![node.node.clone(), here, elsewhere, causes(&node.causes, style)]
    };
    Table::new(&head, nodes.iter().map(row))
}

pub fn offenders_table(offenders: &[Offender], style: Style) -> Table {
    let head = pick(
        style.lang,
        ["Host", "Card", "Blamed", "Ran", "Hardware", "Last", "Causes"],
        ["主机", "卡", "根因次数", "参与作业", "硬件故障", "最近", "原因"],
    );
    let row = |offender: &Offender| {
        vec![
            offender.host.clone(),
            offender.device.map(|device| device.to_string()).unwrap_or_default(),
            offender.blamed.to_string(),
            offender.ran.to_string(),
            offender.hardware.to_string(),
            offender.last.clone().unwrap_or_default(),
            causes(&offender.causes, style),
        ]
    };
    Table::new(&head, offenders.iter().map(row))
}

fn causes(counts: &[Count], style: Style) -> String {
    let names: Vec<_> = counts.iter().map(|count| format!("{} ({})", count.id, count.jobs)).collect();
    match names.len().saturating_sub(NAMES) {
        more @ 1.. if !style.verbose => format!("{} +{more}", names[..NAMES].join(", ")),
        _ => names.join(", "),
    }
}

fn cut(text: &str, room: usize, style: Style) -> String {
    if style.verbose { text.into() } else { shorten(text, room).into() }
}
