//! What py-spy and Slurm print differs between their versions, and the verdict must not.

use serde_json::Value;

use crate::sandbox::Sandbox;

fn report(log: &str) -> Value {
    Sandbox::new().write("job.out", log).run(&["analyze", "--format=json", "job.out"]).json()
}

#[test]
fn a_main_thread_without_a_name_is_known_by_its_id() {
    let in_allreduce = |call| format!("{call} (libmpi.so.40)\n    allreduce (mpi4py/MPI.cpython-311.so)");
    let frames = [in_allreduce("PMPI_Recv"), "Loader.fetch (a.py:3)".into(), in_allreduce("PMPI_Bcast")];
    let mut log = String::new();
    for (rank, frames) in frames.iter().enumerate() {
        let dump = format!(
            "rank {rank} of 3 pid 4{rank} on n1\nProcess 4{rank}: python a.py\n\nThread 4{rank} (idle)\n    {frames}\n    \
             <module> (a.py:9)\nThread 5{rank} (idle)\n    beat (a.py:1)\n    run (a.py:2)"
        );
        log.extend(dump.lines().map(|line| format!("[rank{rank}]: {line}\n")));
    }
    let report = report(&log);
    assert_eq!(report["roots"][0]["rank"], 1);
    let stacks = report["stacks"].as_array().unwrap();
    let mut innermost = Vec::from_iter(stacks.iter().map(|stack| stack["frames"][0].as_str().unwrap()));
    innermost.sort_unstable();
    assert_eq!(innermost, ["MPI_Allreduce", "fetch"]);
}

#[test]
fn the_step_daemon_is_not_the_task_that_it_speaks_through() {
    for speaker in ["slurmstepd:", "[2026-03-02T10:00:01.841]"] {
        let report = report(&format!(
            "0: step 1 loss 2\n1: step 1 loss 2\n\
             0: {speaker} error: Detected 1 oom_kill event in StepId=47.0. Some of the step tasks have been OOM Killed.\n\
             srun: error: n1: task 1: Out Of Memory\n\
             0: {speaker} error: *** STEP 47.0 ON n1 CANCELLED AT 2026-03-02T10:00:01 DUE TO TASK FAILURE ***\n"
        ));
        assert_eq!(report["attempts"][0]["job_id"], "47", "{speaker}");
        let findings = report["findings"].as_array().unwrap();
        assert!(findings.iter().any(|finding| finding["id"] == "slurm.oom-kill"), "{speaker}");
        assert!(findings.iter().all(|finding| finding["ranks"]["ranges"] != "0"), "{speaker}");
    }
}
