//! How the time to locate three faults grows with the probes: `cargo bench -p rootrank-fabric`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/locate/simulation.rs"]
mod simulation;

use std::time::Instant;

use fastrand::Rng;
use rootrank_fabric::conclude;
use simulation::{Network, Site};

fn main() {
    for leaves in [32, 64, 128, 256, 512] {
        let network = Network::new(leaves, 32, 16).with(Site::Spine(3), 0.05).with(Site::Nic(77), 1.0);
        let network = network.with(Site::Up { leaf: 9, spine: 5 }, 0.05);
        let survey = network.survey(&mut Rng::with_seed(3));
        let time = |_| {
            let start = Instant::now();
            let findings = conclude(&survey).findings;
            let seconds = start.elapsed().as_secs_f64();
            assert!(
                network.faults.iter().all(|fault| findings.iter().any(|found| fault.site.is(&found.place)))
            );
            seconds
        };
        let (seconds, flows) = ((0..3).map(time).fold(f64::MAX, f64::min), survey.flows.len());
        let (endpoints, each) = (survey.endpoints.len(), seconds * 1e6 / flows as f64);
        println!("{endpoints} endpoints, {flows} flows: {seconds:.2} s, {each:.2} µs a flow");
    }
}
