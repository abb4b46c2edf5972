//! Runs a command on many nodes through Slurm, Kubernetes or ssh. It does not know what the command is.
//!
//! A [`Route`] runs one shell [`Script`] on one node, within [`Limits`]. [`Fanout`] does that for many nodes
//! at once. [`Program`] starts a binary there, carrying it over if need be.

mod fanout;
mod process;
mod program;
mod route;
mod script;

pub use fanout::Fanout;
pub use process::{Limits, ask, ask_for_complaint};
pub use program::{Carry, Program, own_binary, receiving};
pub use route::{Allocation, Route, slurm_query};
pub use script::{Script, quote, show};

/// Why a command gave no result. The text comes from another machine, and is untrusted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// Nothing came back from the node, which says something about the node.
    #[error("no answer: {0}")]
    Silent(String),
    /// We were not let in, which says nothing about the node.
    #[error("refused: {0}")]
    Refused(String),
    /// The command began, and did not end in time.
    #[error("not finished after {0} s")]
    Slow(u64),
    /// The command began, and failed or wrote too much.
    #[error("{0}")]
    Failed(String),
}
