//! Bytes in, facts out: one module for each family of input. It knows nothing of other files' nodes or of verdicts.
//!
//! A text log takes two steps. [`Scanner::select`] finds the lines worth a look, on any thread; a [`Reader`]
//! takes them in order and runs the parsers that keep state. Parsing never fails.

mod attempts;
mod breaks;
mod call_stack;
mod cann;
pub mod cleaned;
mod clock;
mod context;
pub mod core_dump;
mod deepspeed;
mod faults;
pub mod frames;
mod idioms;
mod jax;
pub mod machine;
pub mod metrics;
mod mindie;
mod mpi;
mod nccl;
mod numbered;
mod pickle;
mod place;
mod plain;
pub mod port_checks;
mod port_transcript;
mod prefix;
mod python;
pub mod ras;
mod reader;
pub mod recorder;
pub mod sacct;
mod select;
mod shape;
#[cfg(target_arch = "x86_64")]
mod simd;
mod slurm;
mod spans;
mod stacks;
mod streams;
mod text;
mod torch;
mod torchrun;
mod writers;

pub use clock::find as time_in;
pub use place::Place;
pub use plain::plain_text;
pub use reader::Reader;
pub use rootrank_facts::paths::base_name;
pub use select::{Scanner, Selection};

/// A literal, and the parser for the lines that hold it.
type Marker = (&'static str, fn(&mut context::Context) -> Option<()>);

/// Parsers run in this order, so those that say who wrote a line come first.
const DIALECTS: &[&[Marker]] = &[
    cann::console::MARKERS,
    cann::identity::MARKERS,
    cann::settings::MARKERS,
    cann::waits::MARKERS,
    cann::heartbeat::MARKERS,
    cann::operations::MARKERS,
    mindie::MARKERS,
    nccl::MARKERS,
    torch::MARKERS,
    torchrun::MARKERS,
    deepspeed::MARKERS,
    jax::MARKERS,
    mpi::MARKERS,
    slurm::MARKERS,
    python::MARKERS,
];
