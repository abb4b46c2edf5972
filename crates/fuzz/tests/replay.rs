//! Runs the targets without libFuzzer: on what it has found, and on a few damaged inputs.

use std::{fs, panic};

use rootrank_fuzz::{TARGETS, mutate::mutate};

const JOB: &str =
    "==> n1/a.log <==\n[rank0]: step 10\n[rank1]: torch.OutOfMemoryError: CUDA out of memory.\n";
const DIGEST: &str = r#"{"rootrank_digest":1,"digest":{"logs":[{"path":"a","source":"console","folder":"",
    "bytes":1,"lines":1,"streams":[{"who":{"rank":1,"world_size":2},"speaks":true}]}]}}"#;

#[test]
fn every_target_keeps_its_promises() {
    let (mut random, mut failed) = (fastrand::Rng::with_seed(1), Vec::new());
    for target in &TARGETS {
        let found = fs::read_dir(format!("findings/{}", target.name)).into_iter().flatten();
        let mut inputs: Vec<_> = found.map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
        for sound in [JOB, DIGEST] {
            let mut damaged = sound.into();
            mutate(&mut damaged, &mut random);
            inputs.extend([sound.into(), damaged]);
        }
        inputs.retain(|input| panic::catch_unwind(|| (target.run)(input)).is_err());
        failed.extend(inputs.iter().map(|input| (target.name, input.escape_ascii().to_string())));
    }
    assert!(failed.is_empty(), "{failed:?}");
}
