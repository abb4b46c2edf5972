//! Runs the target that `FUZZ_TARGET` names under libFuzzer, in the folder that `scripts/fuzz` made for it.

#![no_main]

use std::{
    env, fs, panic,
    sync::{LazyLock, Mutex},
};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use rootrank_fuzz::{Target, mutate::mutate};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    env::var("FUZZ_TARGET").ok().and_then(|name| rootrank_fuzz::target(&name)).expect("no such FUZZ_TARGET")
});
/// The place and the message of the latest panic.
static PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

fn start() {
    // Also into an old corpus, which knows no newer format.
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).expect("scripts/fuzz makes the folder");
    }
    // libFuzzer would stop at the first panic, and one run should find them all.
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!("{}-{}", place.file(), place.line()));
        *PANIC.lock().unwrap() = (place.unwrap_or_default().replace('/', "-"), panic.to_string());
    }));
}

/// Keeps the shortest input for each place that panics.
fn keep(input: &[u8]) {
    let (place, message) = &*PANIC.lock().unwrap();
    let path = format!("found/{place}");
    if !fs::metadata(&path).is_ok_and(|kept| kept.len() <= input.len() as u64) {
        fs::write(&path, input).and_then(|()| fs::write(path + ".why", message)).expect("found/ exists");
    }
}

fuzz_target!(init: start(), |input: &[u8]| {
    if panic::catch_unwind(|| (TARGET.run)(input)).is_err() {
        keep(input);
    }
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, limit: usize, seed: u32| {
    let (mut input, mut random) = (buffer[..size].to_vec(), fastrand::Rng::with_seed(seed.into()));
    if random.u8(..3) == 0 || mutate(&mut input, &mut random).is_none() || input.len() > limit {
        return fuzzer_mutate(buffer, size, limit);
    }
    buffer[..input.len()].copy_from_slice(&input);
    input.len()
});
