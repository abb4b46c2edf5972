//! What a file's path and first lines suggest: the kind of log, its node, and who wrote it.

use rootrank_facts::{Identity, Source, paths::SEPARATORS};
use rootrank_kernels::search::find;

use crate::{
    line::{kernel, record},
    text::{self, plain},
};

#[derive(Clone, Debug)]
pub struct Place {
    pub source: Source,
    pub folder: String,
    pub node: Option<String>,
    /// Certain: the writer of every line.
    pub who: Identity,
    /// From a name such as `rank3.log`, which may also hold a whole node's output.
    pub rank_hint: Option<u32>,
    /// One process writes it, and each new launch appends to it, as Paddle's launcher has it.
    pub is_appended: bool,
    /// From a launcher's `attempt_N` folder.
    pub attempt: u32,
    /// The scheduler's number in a name such as `slurm-123.out`.
    pub job_id: Option<String>,
    /// The job's nodes, if a console begins by listing them.
    pub node_list: Option<String>,
    /// The cards that a device's own operating system may speak for.
    pub device_os: Option<u32>,
}

/// Folders that stand directly in a node's folder, and the kind of log below each.
const LAYOUT: &[(&str, Option<Source>)] = &[
    ("process_log", None),
    ("train_log", None),
    ("environment_check", None),
    ("pymotor_vllm_log", None),
    ("ascend", None),
    ("run", None),
    ("debug", None),
    ("plog", None),
    ("host_log", None),
    ("crash", Some(Source::Kernel)),
    ("device_log", Some(Source::Device)),
    ("slog", Some(Source::Device)),
    ("hisi_logs", Some(Source::Device)),
    ("dl_log", Some(Source::Platform)),
    ("mindie", Some(Source::Inference)),
    ("amct_log", Some(Source::Inference)),
    ("bmc_log", Some(Source::Bmc)),
    ("dump_info", Some(Source::Bmc)),
    ("lcne_log", Some(Source::Switch)),
];

/// Starts of file names.
const NAMES: &[(&str, Source)] = &[
    ("messages", Source::Kernel),
    ("syslog", Source::Kernel),
    ("dmesg", Source::Kernel),
    ("kern.log", Source::Kernel),
    ("sysmonitor", Source::Kernel),
    ("vmcore", Source::Kernel),
    ("device-os", Source::Device),
    ("host_kernel", Source::Device),
    ("deviceplugin", Source::Platform),
    ("noded", Source::Platform),
    ("npu-exporter", Source::Platform),
    ("volcano-", Source::Platform),
    ("runtime-run", Source::Platform),
    ("hook-run", Source::Platform),
    ("ttp_log", Source::Platform),
    ("mindie-motor", Source::Console),
    ("mindie-", Source::Inference),
    ("amct", Source::Inference),
    ("remote_log", Source::Bmc),
];

/// Folders that sort a node's or a job's files, and name no node.
fn is_plain(folder: &str) -> bool {
    matches!(
        stem(folder),
        "" | "." | ".." | "log" | "logs" | "var" | "root" | "home" | "host" | "bmc" | "lcne"
    )
}

impl Place {
    pub fn new(path: &str, head: &[u8]) -> Self {
        let parts: Vec<_> = path.split(SEPARATORS).collect();
        let (name, folders) = parts.split_last().map_or(("", &[][..]), |(name, folders)| (*name, folders));
        let process = ["plog-", "device-"]
            .iter()
            .find_map(|start| name.strip_prefix(start)?.split_once('_')?.0.parse().ok());
        let layout = layout(folders, process.is_some());
        let source = source(name, &folders[layout.unwrap_or(folders.len())..], head, process.is_some());
        let mut home = &folders[..layout.unwrap_or(folders.len())];
        if let [run @ .., attempt, _] = home
            && attempt.starts_with("attempt_")
        {
            home = run;
        }
        // `asys` sorts all the logs of a node below `dfx/log`.
        if let Some(at) = home.windows(2).rposition(|pair| pair == ["dfx", "log"]) {
            home = &home[..at];
        }
        let is_node = layout.is_some() || !source.belongs_to_job();
        while is_node && home.len() > 1 && home.last().is_some_and(|folder| is_plain(folder)) {
            home = &home[..home.len() - 1];
        }
        let numbered =
            |start: &str| folders.iter().rev().find_map(|folder| text::index(folder.strip_prefix(start)?));
        let mut place = Self {
            source,
            folder: home.join("/"),
            node: is_node
                .then(|| home.last().filter(|folder| !is_plain(folder)).map_or("", |name| stem(name)).into()),
            who: Identity::default(),
            rank_hint: None,
            is_appended: name.starts_with("workerlog."),
            attempt: numbered("attempt_").unwrap_or(0),
            job_id: None,
            node_list: None,
            device_os: numbered("dev-os-"),
        };
        if source == Source::Library || (source == Source::Device && place.device_os.is_none()) {
            place.who = Identity {
                pid: process.filter(|_| source == Source::Library),
                device: numbered("device-"),
                ..place.who
            };
        } else if source == Source::Console {
            place.read_console_name(name, folders);
            place.node_list = text::nodes::in_header(head);
        }
        place
    }

    fn read_console_name(&mut self, name: &str, folders: &[&str]) {
        if let [.., attempt, local] = folders
            && attempt.starts_with("attempt_")
        {
            self.who.local_rank = text::index(local);
        }
        self.who.rank = folders.last().and_then(|folder| text::index(folder.strip_prefix("rank.")?));
        self.job_id = job_id(name);
        let name = name.to_ascii_lowercase();
        self.rank_hint =
            ["rank", "task", "pet", "worker_", "rsl.error.", "rsl.out.", "backtrace.", "err.", "out."]
                .iter()
                .find_map(|key| {
                    let (before, rest) = text::split_once(&name, key)?;
                    let stands_alone =
                        !before.ends_with(|c: char| c.is_ascii_alphabetic()) || key.ends_with('.');
                    let is_job_wide = !before.contains("local") && !before.contains("node");
                    let number = rest.trim_start_matches(['-', '_', '.']);
                    text::index(number).filter(|&rank| stands_alone && is_job_wide && rank < 100_000)
                })
                .or_else(|| {
                    folders.last().and_then(|folder| {
                        text::index(folder.strip_prefix("rank")?.trim_start_matches(['-', '_']))
                    })
                });
    }
}

/// Slurm's `slurm-123.out` and `name-123.err`, with an array's index; PBS's and Grid Engine's `name.o123`.
fn job_id(name: &str) -> Option<String> {
    let is_digit = |c: char| c.is_ascii_digit();
    if let Some(rest) = name.strip_prefix("slurm-").filter(|rest| rest.starts_with(is_digit)) {
        return rest.split(|c| !is_digit(c) && c != '_').next().map(|id| id.trim_end_matches('_').into());
    }
    let (stem, extension) = name.rsplit_once('.')?;
    let id = match extension {
        "out" | "err" | "o" | "e" | "stdout" | "stderr" | "OU" | "ER" => {
            // A date has eight digits and begins with the century.
            let is_id = |word: &&str| {
                word.len() >= 4 && word.chars().all(is_digit) && !(word.len() == 8 && word.starts_with("202"))
            };
            let mut numbers = stem.split(['-', '_', '.']).filter(is_id);
            let is_dated = stem.split(|c| !is_digit(c)).any(|run| run.len() >= 8 && run.starts_with("202"));
            let of_process = ["rank", "worker", "pid", "task"].iter().any(|word| stem.contains(word));
            numbers.next_back().filter(|id| id.len() >= 5 && !is_dated && !of_process)?
        }
        _ => extension.strip_prefix(['o', 'e']).filter(|id| id.len() >= 3 && id.chars().all(is_digit))?,
    };
    Some(id.into())
}

/// An archive of a node is named after it.
fn stem(name: &str) -> &str {
    [".tar", ".tgz", ".zip"]
        .iter()
        .find_map(|ending| text::split_once(name, ending))
        .map_or(name, |(stem, _)| stem)
}

/// Where the standard folders of one node begin.
fn layout(folders: &[&str], is_process_log: bool) -> Option<usize> {
    let is_standard = |folder: &str| {
        let is_common_word = matches!(folder, "ascend" | "run" | "debug" | "plog" | "crash" | "mindie");
        let is_card = folder.starts_with("device-") || folder.starts_with("dev-os-");
        is_card || LAYOUT.iter().any(|(name, _)| *name == folder) && (is_process_log || !is_common_word)
    };
    let is_inner = |folder: &str| is_standard(folder) || matches!(folder, "log" | "run" | "debug");
    // `mindie` and `crash` are also names that a user may give to a whole job's folder.
    let is_known_pair = |at: usize| match folders.get(at..at + 2) {
        Some(["mindie", "log"]) => true,
        Some(["crash", next]) => next.contains(':'),
        _ => false,
    };
    let last = (0..folders.len()).rfind(|&at| is_standard(folders[at]) || is_known_pair(at))?;
    let outer = folders[..last].iter().rev().take_while(|folder| is_inner(folder)).count();
    Some((last - outer..=last).find(|&at| is_standard(folders[at])).unwrap_or(last))
}

fn source(name: &str, below_node: &[&str], head: &[u8], is_process_log: bool) -> Source {
    let by_folder = below_node.iter().find_map(|folder| LAYOUT.iter().find(|(name, _)| name == folder)?.1);
    let by_folder =
        by_folder.or(below_node.iter().any(|folder| folder.starts_with("dev-os-")).then_some(Source::Device));
    if below_node.contains(&"mindie_cluster_log") {
        return Source::Console;
    }
    let name = name.to_ascii_lowercase();
    let by_name = || NAMES.iter().find(|(start, _)| name.starts_with(start)).map(|&(_, source)| source);
    by_folder
        .or(is_process_log.then_some(Source::Library))
        .or_else(|| by_content(head))
        .or_else(by_name)
        .unwrap_or(Source::Console)
}

/// The kind that most of the first lines have.
fn by_content(head: &[u8]) -> Option<Source> {
    let holds = |line: &[u8], word: &str| find(line, word.as_bytes()).is_some();
    let kind = |line: &[u8]| {
        let line = &*plain::line(line);
        if record::level(line).is_some() {
            Some(if holds(line, ",sklogd)") || holds(line, "TSCH(") {
                Source::Device
            } else {
                Source::Library
            })
        } else if holds(line, " %%01") {
            Some(Source::Switch)
        } else if is_like_kernels(line) {
            Some(Source::Kernel)
        } else {
            (line.starts_with(b"[") && holds(line, ".go:")).then_some(Source::Platform)
        }
    };
    let lines = text::pieces(head, *b"\n\r").filter(|line| !line.trim_ascii().is_empty());
    let kinds: Vec<_> = lines.take(12).map(kind).collect();
    let is_common =
        |source: &&Source| kinds.iter().filter(|kind| **kind == Some(**source)).count() * 3 > kinds.len() * 2;
    // With stamps that any program may print, only some of a kernel's lines show whose they are.
    let is_stamped = |line: &[u8]| line.starts_with(b"[") || line.starts_with(b"20");
    let mut lines = text::pieces(head, *b"\n").filter(|line| !line.is_empty());
    let is_dmesg = kinds.iter().flatten().filter(|&&kind| kind == Source::Kernel).count() * 4 > kinds.len()
        && lines.all(is_stamped);
    Source::ALL.iter().find(is_common).copied().or(is_dmesg.then_some(Source::Kernel))
}

/// The full test is slow, and every file's first lines are asked.
fn is_like_kernels(line: &[u8]) -> bool {
    let has = |word: &str| find(&line[..line.len().min(120)], word.as_bytes()).is_some();
    let may_be = has("] ") || has("kernel") || has("NVRM") || has("MESSAGE=") || has("+0");
    kernel::is_pasted(line) || (may_be && kernel::parse(&crate::text::of(line)).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_found_above_its_standard_folders() {
        for (path, source) in [
            ("job/n1/process_log/run/plog/plog-7_1.log", Source::Library),
            ("job/n1/root/ascend/log/debug/device-2/device-7_1.log", Source::Library),
            ("job/n1/device_log/slog/dev-os-0/run/device-os/device-os_1.log", Source::Device),
            ("job/n1/train_log/a.log", Source::Console),
            ("job/n1/logs.tar.gz/train_log/a.log", Source::Console),
            ("job/n1/var/log/messages", Source::Kernel),
            ("job/n1/mindie/log/debug/mindie-ms_1_2.log", Source::Inference),
        ] {
            let place = Place::new(path, b"");
            assert_eq!(
                (place.folder.as_str(), place.node.as_deref(), place.source),
                ("job/n1", Some("n1"), source),
                "{path}"
            );
        }
        assert_eq!(Place::new("run/debug/train.log", b"").node, None);
    }

    #[test]
    fn content_outranks_a_name() {
        assert_eq!(Place::new("x.txt", b"[  12.000001] a\n[  13.000001] b\n").source, Source::Kernel);
    }
}
