//! How tasks ended, as srun reports it.

use rootrank_facts::{Exit, Fact, Fault, Identity, RankSet, Says, Tasks};

use crate::{
    stream::context::{Context, Marker, signal_number},
    text,
};

pub const MARKERS: &[Marker] = &[
    ("srun: error: ", tasks),
    ("srun: Job step aborted", step_exists),
    ("slurmstepd", step_daemon),
    ("error: *** STEP ", unnamed_step_daemon),
    ("error: *** JOB ", unnamed_step_daemon),
    (" oom_kill event", unnamed_step_daemon),
];

/// No node runs more tasks.
const MAX_TASKS: usize = 1024;
/// After so many lists and tasks that ended alike, one more task tells nothing new.
const CROWD: (usize, usize) = (8, 256);
const MAX_ENDINGS: usize = 64;

fn tasks(cx: &mut Context) -> Option<()> {
    step_exists(cx);
    cx.written_by_launcher();
    let (host, rest) = text::after(cx.body, "srun: error: ")?.split_once(": task")?;
    let (tasks, how) = rest.trim_start_matches('s').split_once(": ")?;
    let tasks = tasks.parse::<RankSet>().ok().filter(|tasks| tasks.len() <= MAX_TASKS * 64)?;
    let is_memory = how.starts_with("Out Of Memory");
    let signal = signal_number(how).or(is_memory.then_some(9));
    // Under Hydra, srun's tasks are its proxies, one for each node, and no ranks.
    let (is_proxy, code) = (cx.memory.mpi.has_proxies, text::number_after(how, "exit code "));
    let exit = Exit {
        signal,
        code,
        stopped: (is_proxy && code.is_some())
            || signal == Some(15)
            || (signal == Some(9) && cx.memory.is_step_cancelled && !is_memory),
        ..Exit::default()
    };
    let host = Some(host.to_owned()).filter(|host| host != "Unknown" && !host.contains(['[', ',']));
    if !is_proxy && !is_memory && tasks.len() > 1 && joins_crowd(cx, exit, tasks.len()) {
        let says = Says::TasksExited(Tasks { host, tasks, exit }.into());
        let fact = Fact { line: cx.number, time: cx.time, text: cx.quote(), says };
        cx.open().stream.facts.push(fact);
        cx.is_quoted = true;
        return Some(());
    }
    for task in tasks.iter().take(MAX_TASKS) {
        let who =
            Identity { host: host.clone(), task: Some(task).filter(|_| !is_proxy), ..Identity::default() };
        if is_memory {
            // Slurm may list tasks that the kernel did not kill, so only a lone one is certain.
            let stream = cx.streams.about(if tasks.len() == 1 {
                who.clone()
            } else {
                Identity { task: None, ..who.clone() }
            });
            cx.say_fault(stream, Fault { rule: "process.out-of-memory".into(), ..Fault::default() }, false);
        }
        cx.report_exit(who, Exit { stopped: exit.stopped || is_memory && tasks.len() > 1, ..exit });
    }
    Some(())
}

fn joins_crowd(cx: &mut Context, exit: Exit, count: usize) -> bool {
    let all = &mut cx.memory.task_lists;
    let Some((_, lists, tasks)) = all.iter_mut().find(|known| known.0 == exit) else {
        all.extend((all.len() < MAX_ENDINGS).then_some((exit, 1, count)));
        return false;
    };
    let is_crowd = *lists >= CROWD.0 && *tasks >= CROWD.1;
    (*lists, *tasks) = (*lists + 1, *tasks + count);
    is_crowd
}

fn step_exists(cx: &mut Context) -> Option<()> {
    if !std::mem::replace(&mut cx.memory.has_steps, true) {
        cx.streams.open.iter_mut().for_each(|open| open.remove(|says| matches!(says, Says::RanOn(_))));
    }
    None
}

/// Slurm speaks through the first task of a node, under that task's label.
fn step_daemon(cx: &mut Context) -> Option<()> {
    cx.written_by_launcher();
    cx.memory.is_step_cancelled |= text::holds(cx.body, "DUE TO TASK FAILURE");
    if text::holds(cx.body, "*** STEP ") {
        step_exists(cx);
    }
    // A step that was running would be cancelled with the job, and say so.
    let script = text::after(cx.body, "*** JOB ").and_then(|rest| text::word_after(rest, " ON "));
    if let Some(host) = script.filter(|_| !cx.memory.has_steps) {
        cx.note(Says::RanOn(host.into()));
    }
    let id = text::number_after::<u64>(cx.body, "*** STEP ").or(text::number_after(cx.body, "*** JOB "))?;
    cx.note(Says::JobId(id.to_string()))
}

/// Newer versions write the time in place of the daemon's name.
fn unnamed_step_daemon(cx: &mut Context) -> Option<()> {
    if text::holds(cx.text, "slurmstepd") { None } else { step_daemon(cx) }
}
