//! The shared vocabulary: what logs say ([`Fact`]), what a node hands over ([`Digest`]) and what
//! the engine concludes ([`Verdict`]). It does no I/O and names no vendor.

mod arrange;
mod digest;
mod excerpt;
mod fact;
mod failure;
pub mod hostlist;
mod inventory;
mod kinds;
mod lenient;
mod measure;
mod message;
mod operations;
mod outline;
pub mod paths;
mod ranks;
mod slowdown;
mod time;
mod verdict;

pub use arrange::Arrange;
pub use digest::{Digest, Hidden, Line, Log, Skip, SkipKind, Stream, Template};
pub use excerpt::Excerpt;
pub use fact::{
    Accusation, Disagreement, Exit, Fact, Fault, Group, Identity, Join, Peer, ProcessState, Says, Serving,
    Setting, Stack, Stage, Tasks, Wait,
};
pub use failure::*;
pub use inventory::*;
pub use kinds::{ActionKind, Category, Lang, Role, Scope, Source, Text};
pub use measure::{
    ClockSample, CpuSample, Measure, Measured, Pace, Point, PortSample, Sample, Series, StepWork, Work,
};
pub use message::{About, Message, Severity, SourceFrame};
pub use operations::{Operation, OperationKind, OperationLog};
pub use outline::{Beginning, Closing, Counter, Outline, Unit};
pub use ranks::{MAX_RANK, RankSet};
pub use slowdown::{Loss, Period, SlowKind, Slowdown};
pub use time::Time;
pub use verdict::*;

/// For `skip_serializing_if`: stored formats leave out what has its default value.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
