//! Takes the stacks of the ranks on this node, with py-spy or gdb.

use std::{fs, process::Command, time::Duration};

use rootrank_cluster::{Failure, Fanout, Limits, ask_for_complaint};
use rootrank_facts::{Skip, SkipKind};
use rustix::process::{Pid, Signal, kill_process};

use crate::{
    Sample, Samples, Selector,
    ranks::{self, Rank},
    samples::{Message, VERSION},
};

const LIMITS: Limits = Limits { time: Duration::from_secs(60), bytes: 4 << 20 };
/// gdb needs much memory for a large program's symbols.
const AT_A_TIME: usize = 4;

pub(crate) fn take(selector: &Selector) -> Samples {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let ranks = ranks::find(selector);
    let dumps = Fanout { width: AT_A_TIME, progress: false }.map("stacks", &ranks, dump);
    let mut samples = Samples::default();
    for (Rank { rank, world_size, pid, .. }, dump) in ranks.into_iter().zip(dumps) {
        match dump {
            Ok(dump) => {
                let (host, traffic) = (host.clone(), ranks::traffic(pid));
                samples.taken.push(Sample { rank, world_size, host, pid, traffic, dump });
            }
            Err(detail) => samples.missed.push(Skip {
                file: format!("{host}: stack of rank {rank}"),
                reason: SkipKind::Unreadable,
                detail,
            }),
        }
    }
    samples
}

/// Answers the request of a watch on another node.
pub fn answer(request: &str) -> Result<String, serde_json::Error> {
    serde_json::to_string(&Message {
        rootrank_stacks: VERSION,
        samples: take(&serde_json::from_str(request)?),
    })
}

fn dump(rank: &Rank) -> Result<String, String> {
    // Only native frames show a wait inside MPI, but py-spy cannot unwind them on every platform.
    let python: &[&[&str]] = if rank.is_python { &[&["--native"], &[]] } else { &[] };
    let commands = python.iter().map(|options| py_spy(rank.pid, options)).chain([gdb(rank.pid)]);
    first_dump(rank.pid, commands, LIMITS)
}

fn first_dump(pid: u32, commands: impl Iterator<Item = Command>, limits: Limits) -> Result<String, String> {
    let was_stopped = is_stopped(pid);
    let mut problems = Vec::new();
    for command in commands {
        let (tool, mut output) = (command.get_program().display().to_string(), Vec::new());
        let result = ask_for_complaint(command, limits, &mut output);
        let text = String::from_utf8_lossy(&output);
        match result {
            Ok(_) if text.contains("\nThread ") => return Ok(from_heading(&text).into()),
            Ok(complaint) => problems.push(format!("{tool} could not attach: {complaint}")),
            // Attaching sends SIGSTOP, which a thread that is stuck in the kernel cannot take. It outlives
            // the tool, and would stop the rank for good as soon as that thread came back.
            Err(failure @ Failure::Slow(_)) if !was_stopped && is_stopped(pid) => {
                let _ = Pid::from_raw(pid.cast_signed()).map(|pid| kill_process(pid, Signal::CONT));
                problems.push(format!("{tool}: {failure}; the process may be stuck in the kernel"));
                break;
            }
            Err(failure) => problems.push(format!("{tool}: {failure}")),
        }
    }
    problems.dedup();
    Err(problems.join("; "))
}

/// On attaching, gdb shows the innermost frame with its arguments and its line of source.
fn from_heading(dump: &str) -> &str {
    dump.find("\nThread ").filter(|_| !dump.starts_with("Process ")).map_or(dump, |at| &dump[at + 1..])
}

/// Whether a thread has taken a SIGSTOP, or has one waiting.
fn is_stopped(pid: u32) -> bool {
    let stop = 1 << (Signal::STOP.as_raw() - 1);
    let shows_stop = |line: &str| match line.split_once(":\t") {
        Some(("State", state)) => state.starts_with('T'),
        Some(("SigPnd" | "ShdPnd", mask)) => {
            u128::from_str_radix(mask, 16).is_ok_and(|mask| mask & stop != 0)
        }
        _ => false,
    };
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads
        .filter_map(|thread| fs::read(thread.path().join("status")).ok())
        .any(|status| String::from_utf8_lossy(&status).lines().any(shows_stop))
}

fn py_spy(pid: u32, options: &[&str]) -> Command {
    let mut command = Command::new("py-spy");
    command.args(["dump", "--pid", &pid.to_string()]).args(options).env_remove("CLICOLOR_FORCE");
    command
}

/// It runs none of the program's scripts, fetches no symbols, and prints none of its data.
fn gdb(pid: u32) -> Command {
    let mut command = Command::new("gdb");
    command
        .env_remove("DEBUGINFOD_URLS")
        .args(["-nx", "-batch", "-iex", "set auto-load off", "-p", &pid.to_string()])
        .args(["-ex", "set print frame-arguments none", "-ex", "thread apply 1 bt 128"]);
    command
}

#[cfg(test)]
mod tests {
    use std::process;

    use super::*;

    fn dump_by(pid: u32, script: &str, seconds: u64) -> Result<String, String> {
        let mut tool = Command::new("sh");
        tool.args(["-c", script]);
        first_dump(pid, [tool].into_iter(), Limits { time: Duration::from_secs(seconds), ..LIMITS })
    }

    #[test]
    fn a_tool_that_is_given_up_leaves_the_rank_as_it_was() {
        let mut rank = Command::new("sleep").arg("600").spawn().unwrap();
        let pid = rank.id();
        let stuck = format!("kill -STOP {pid}; exec sleep 600");
        let problem = dump_by(pid, &stuck, 2).unwrap_err();
        let is_left_stopped = is_stopped(pid);
        kill_process(Pid::from_child(&rank), Signal::STOP).unwrap();
        dump_by(pid, &stuck, 1).unwrap_err();
        let stays_suspended = is_stopped(pid);
        rank.kill().and_then(|()| rank.wait()).unwrap();
        assert!(problem.contains("stuck in the kernel"), "{problem}");
        assert_eq!((is_left_stopped, stays_suspended), (false, true));
    }

    #[test]
    fn gdb_fails_with_status_0() {
        let problem = dump_by(process::id(), "echo 'ptrace: Operation not permitted.' >&2", 120).unwrap_err();
        assert_eq!(problem, "sh could not attach: ptrace: Operation not permitted.");
    }

    #[test]
    fn a_dump_holds_no_data_of_the_program() {
        let stack = "Thread 1 (process 47):\n#0  login (key=...) at a.c:2\n";
        let attaching = "login (key=0x40 secret) at a.c:2\n2\twhile (!error);\n\n";
        assert_eq!(dump_by(process::id(), &format!("printf '{attaching}{stack}'"), 120).unwrap(), stack);
        let python = "Process 47: python a.py\nPython v3.11.2\n\nThread 47 (idle)\n";
        assert_eq!(from_heading(python), python);
    }
}
