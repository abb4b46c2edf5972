//! Follows a running job, and decides when its verdict is final. The verdict itself is the engine's.
//!
//! [`Watch`] reads no clock: the caller passes the time to each [`Watch::look`]. It reaches the job's
//! processes only through [`Job`], and never signals them.

mod job;
mod ranks;
mod rhythm;
mod samples;
mod signs;
mod squeue;
pub mod tracer;
mod watch;

pub use job::{Job, Life, LiveJob, Nodes};
pub use ranks::Selector;
pub use rhythm::Patience;
pub use rootrank_cluster::Program;
pub use samples::{Sample, Samples};
#[doc(hidden)]
pub use squeue::parse as parse_squeue;
pub use watch::{Event, Pause, Watch};
