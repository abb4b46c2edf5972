//! Tells which of a job's processes on one node are its ranks, and numbers them.

use std::collections::{BTreeMap, BTreeSet};

use rootrank_facts::Arrange;
use rootrank_sensors::procfs::{RANK_VARIABLES, parse_rank};

use super::{environment::Environment, process::Process};

const SIZE_VARIABLES: [&str; 5] =
    ["WORLD_SIZE", "RANK_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];
/// What numbers the node, in a process that starts its node's ranks by itself.
const NODE_VARIABLES: [&str; 4] = ["NODE_RANK", "GROUP_RANK", "SLURM_NODEID", "JOB_COMPLETION_INDEX"];
/// Ranks that differ in one of these are of different jobs.
const JOB_VARIABLES: [&str; 3] = ["SLURM_JOB_ID", "MASTER_PORT", "PMIX_NAMESPACE"];
const WRAPPERS: [&str; 11] =
    ["sh", "bash", "dash", "zsh", "csh", "tcsh", "time", "timeout", "tee", "srun", "rootrank"];
const VLLM_WORKER: &str = "VLLM::Worker";
const SPAWNED: &str = "from multiprocessing.spawn import spawn_main";
/// Of a job that has no ranks.
const MOST_PROCESSES: usize = 16;

pub struct Rank<'p> {
    pub rank: u32,
    pub world_size: Option<u32>,
    /// Its number is only its place in an order that need not be the job's.
    pub is_guess: bool,
    pub process: &'p Process,
}

/// Variables tell the ranks, unless they leave out a process that has a communicator.
pub fn find(processes: &[Process]) -> Vec<Rank<'_>> {
    let workers = workers(processes);
    let environments: [fn(&Process) -> &Environment; 2] = [|it| &it.at_start, |it| &it.now];
    for environment in environments {
        let mut ranks = by_variables(processes, &workers, environment);
        ranks.dedup_by_key(|rank| rank.rank);
        let is_named = |worker: &&Process| ranks.iter().any(|rank| rank.process.pid == worker.pid);
        if !ranks.is_empty() && workers.iter().all(is_named) {
            return ranks;
        }
    }
    by_position(workers)
}

/// One process of each job, if the ranks among these are of several.
pub fn several_jobs(processes: &[Process]) -> Option<Vec<u32>> {
    let workers = workers(processes);
    let named = by_variables(processes, &workers, |it| &it.at_start);
    let mut jobs = BTreeMap::new();
    for process in named.iter().map(|rank| rank.process).chain(workers) {
        jobs.entry(JOB_VARIABLES.map(|name| process.now.get(name))).or_insert(process.pid);
    }
    let are_rivals = |pair: &&[Rank]| {
        let (a, b) = (pair[0].process, pair[1].process);
        pair[0].rank == pair[1].rank
            && a.communicates
            && b.communicates
            && a.ancestors.first() != b.ancestors.first()
            && !named.iter().any(|rank| rank.rank == pair[0].rank && b.is_below(rank.process))
    };
    let rivals =
        named.windows(2).find(are_rivals).map(|pair| pair.iter().map(|rank| rank.process.pid).collect());
    (jobs.len() > 1).then(|| jobs.into_values().collect()).or(rivals)
}

/// What stands for the ranks of a job that has none, such as a single process.
pub fn stand_ins(processes: &[Process]) -> Vec<Rank<'_>> {
    let programs: Vec<_> = processes.iter().filter(|it| !WRAPPERS.contains(&it.name())).collect();
    let communicating: Vec<_> = programs.iter().copied().filter(|it| it.communicates).collect();
    let outermost = communicating.iter().filter(|it| !communicating.iter().any(|other| it.is_below(other)));
    let mut chosen: Vec<_> = outermost.copied().collect();
    if chosen.is_empty() {
        chosen.extend(
            programs.iter().filter(|it| it.is_python || !programs.iter().any(|other| other.is_below(it))),
        );
    }
    chosen.arrange_by_key(|it| (it.started, it.pid));
    let is_guess = chosen.len() > 1;
    let ranks = (0..).zip(chosen).take(MOST_PROCESSES);
    ranks.map(|(rank, process)| Rank { rank, world_size: None, is_guess, process }).collect()
}

fn local_rank(process: &Process) -> Option<u32> {
    process.now.number(&["LOCAL_RANK"])
}

/// The processes that take part in communication, or were started to, whatever their variables say.
fn workers(processes: &[Process]) -> Vec<&Process> {
    let is_titled = |it: &Process| it.command.starts_with(VLLM_WORKER);
    let is_candidate = |it: &&Process| {
        it.has_communicator
            || is_titled(it)
            || it.communicates && (local_rank(it).is_some() || it.command.contains(SPAWNED))
    };
    let mut all: Vec<_> = processes.iter().filter(is_candidate).collect();
    let launches = |it: &Process, other: &Process| {
        let is_idle = !it.has_communicator && local_rank(it).is_none();
        other.is_below(it)
            && (is_titled(other) && local_rank(it).is_none() || is_idle && other.has_communicator)
    };
    all = all.iter().copied().filter(|it| !all.iter().any(|other| launches(it, other))).collect();
    // Data loaders and the writers of checkpoints descend from their rank. Lightning's ranks descend from the first.
    let helps = |it: &Process, other: &Process| it.is_below(other) && local_rank(it) == local_rank(other);
    all.iter().copied().filter(|it| !all.iter().any(|other| helps(it, other))).collect()
}

/// By rank, and the likeliest process for each first.
fn by_variables<'p>(
    processes: &'p [Process],
    workers: &[&Process],
    environment: fn(&Process) -> &Environment,
) -> Vec<Rank<'p>> {
    let describe = |process: &'p Process| {
        let (environment, is_worker) = (environment(process), workers.iter().any(|it| it.pid == process.pid));
        let (variable, rank) = parse_rank(&environment.0)?;
        let world_size = environment.number(&SIZE_VARIABLES);
        // Slurm gives a batch script and its `srun` a task number too.
        let is_script = world_size.is_none() && RANK_VARIABLES[variable] == "SLURM_PROCID";
        if is_script || !is_worker && workers.iter().any(|worker| worker.is_below(process)) {
            return None;
        }
        // A launcher inherits a rank from what started it. Its own ranks have an earlier variable, or a local rank too.
        let level = (variable, environment.get("LOCAL_RANK").is_none(), world_size.is_none());
        // Data loaders are forks of their rank, so the outermost of equals is the rank.
        let preference =
            (!is_worker, !process.communicates, WRAPPERS.contains(&process.name()), process.ancestors.len());
        Some((level, preference, Rank { rank, world_size, is_guess: false, process }))
    };
    let mut found: Vec<_> = processes.iter().filter_map(describe).collect();
    let innermost = found.iter().map(|(level, ..)| *level).min();
    found.retain(|(level, ..)| Some(*level) == innermost);
    found.arrange_by_key(|(_, preference, rank)| (rank.rank, *preference));
    found.into_iter().map(|(.., rank)| rank).collect()
}

/// `mp.spawn` starts its ranks in their order, and vLLM writes theirs into their titles: `VLLM::Worker_PP1_TP0`.
fn by_position<'p>(mut workers: Vec<&'p Process>) -> Vec<Rank<'p>> {
    let title = |it: &Process| -> Vec<u32> {
        let words = it.command.strip_prefix(VLLM_WORKER).unwrap_or_default();
        words.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
    };
    workers.arrange_by_key(|it| (title(it), it.started, it.pid));
    let locals: Vec<_> = workers.iter().map(|it| local_rank(it).unwrap_or(0)).collect();
    let are_local = BTreeSet::from_iter(&locals).len() == workers.len();
    let locals = if are_local { locals } else { (0..workers.len() as u32).collect() };
    let count = locals.iter().max().map_or(0, |highest| highest.saturating_add(1));
    let rank = |(process, local): (&'p Process, u32)| {
        let Process { now, command, .. } = process;
        let inherited = parse_rank(&process.at_start.0).map(|(_, rank)| rank);
        let node = now.number(&NODE_VARIABLES).or(inherited).unwrap_or(0);
        Rank {
            rank: node.saturating_mul(count).saturating_add(local),
            world_size: now.number(&["WORLD_SIZE"]).filter(|&size| size >= count),
            is_guess: !are_local && !command.contains(SPAWNED) && title(process).is_empty(),
            process,
        }
    };
    workers.into_iter().zip(locals).map(rank).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is `ancestors-first path | kind | variables at start | variables set since | command`.
    fn node(table: &str) -> Vec<Process> {
        let process = |line: &str| {
            let fields: Vec<_> = line.split('|').map(str::trim).chain([""; 4]).collect();
            let mut ancestors: Vec<u32> =
                fields[0].split('/').rev().map(|pid| pid.parse().unwrap()).collect();
            let environment = |text: &str| Environment(text.replace(' ', "\0").into_bytes());
            Process {
                pid: ancestors.remove(0),
                ancestors,
                program: fields[1].into(),
                command: fields[4].replace("spawned", SPAWNED),
                at_start: environment(fields[2]),
                now: environment(&format!("{} {}", fields[3], fields[2])),
                communicates: matches!(fields[1], "torch" | "gloo"),
                has_communicator: fields[1] == "gloo",
                ..Process::default()
            }
        };
        table.lines().map(process).collect()
    }

    fn ranks(table: &str) -> String {
        let show = |rank: &Rank| {
            format!("{}{}={}", rank.rank, if rank.is_guess { "?" } else { "" }, rank.process.pid)
        };
        find(&node(table)).iter().map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn torchrun_under_srun_with_loaders_and_a_checkpoint_writer() {
        let table = "1 | torch | SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2
            1/2 | gloo | RANK=2 LOCAL_RANK=0 WORLD_SIZE=4
            1/2/5 | torch | RANK=2 LOCAL_RANK=0 WORLD_SIZE=4
            1/2/6 | gloo | RANK=2 LOCAL_RANK=0 WORLD_SIZE=4 | | spawned
            1/3 | bash | RANK=3 LOCAL_RANK=1 WORLD_SIZE=4
            1/3/4 | torch | RANK=3 LOCAL_RANK=1 WORLD_SIZE=4";
        assert_eq!(ranks(table), "2=2 3=4");
    }

    #[test]
    fn spawned_ranks_count_in_their_order_from_their_nodes_first() {
        let table = "1 | torch | V\n1/2 | python | V\n1/3 | gloo | V | | spawned\n1/4 | torch | V | | spawned
            1/5 | gloo | V | | spawned\n1/5/6 | torch | V | | spawned";
        assert_eq!(ranks(table), "0=3 1=4 2=5");
        assert_eq!(ranks(&table.replace('V', "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2")), "3=3 4=4 5=5");
    }

    #[test]
    fn lightnings_first_rank_starts_the_others() {
        let table = "1 | gloo | NODE_RANK=1\n1/3 | gloo | NODE_RANK=1 LOCAL_RANK=1\n1/2 | gloo | NODE_RANK=1 LOCAL_RANK=2
            1/4 | torch | NODE_RANK=1\n1/3/5 | torch | NODE_RANK=1 LOCAL_RANK=1";
        assert_eq!(ranks(table), "3=1 5=2 4=3");
    }

    #[test]
    fn rays_workers_set_their_rank_or_are_only_counted() {
        let table =
            "1 | raylet\n1/2 | torch\n1/3 | gloo | | RANK=1 WORLD_SIZE=2\n1/4 | gloo | | RANK=0 WORLD_SIZE=2";
        assert_eq!(ranks(table), "0=4 1=3");
        assert_eq!(ranks(&table.replace("RANK", "X")), "0?=3 1?=4");
    }

    #[test]
    fn vllms_workers_go_by_their_titles() {
        let table = "1 | torch\n1/2 | gloo | | | VLLM::EngineCore\n1/2/3 | gloo | | | VLLM::Worker_PP1_TP0
            1/2/4 | gloo | | | VLLM::Worker_PP0_TP1\n1/2/5 | gloo | | | VLLM::Worker_PP0_TP0";
        assert_eq!(ranks(table), "0=5 1=4 2=3");
    }

    #[test]
    fn two_jobs_on_a_host_are_not_mixed() {
        let jobs = |table| several_jobs(&node(table));
        assert_eq!(
            jobs("1/2 | gloo | RANK=0 MASTER_PORT=7\n3/4 | gloo | RANK=1 MASTER_PORT=8"),
            Some(vec![2, 4])
        );
        assert_eq!(jobs("1/2 | torch | PMI_RANK=0\n3/4 | torch | PMI_RANK=0"), Some(vec![2, 4]));
        assert_eq!(
            jobs("1/2 | gloo | RANK=0\n1/2/5 | torch | RANK=0\n1/2/6 | torch | RANK=0\n1/3 | gloo | RANK=1"),
            None
        );
    }
}
