//! What one log line says, in words that name no vendor.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Closing, Counter, Message, OperationLog, RankSet, Severity, SourceFrame, Time, is_default};

/// Declares a stored record. Absent fields take their defaults, so adding one needs no migration.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $($(#[$meta])* #[serde(skip_serializing_if = "is_default")] pub $field: $kind),+
        }
    };
}
pub(crate) use record;

/// A statement with the line that it came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    /// Counts line feeds from 1; 0 for a record in a file that has no lines.
    pub line: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub time: Option<Time>,
    /// Part of the line. Empty for routine facts, which no report quotes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: String,
    #[serde(deserialize_with = "crate::lenient::or_unknown")]
    pub says: Says,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Says {
    /// More about who the process is.
    Is(Box<Identity>),
    WorldSize(u32),
    /// The scheduler's number for the job.
    JobId(String),
    /// The nodes that the scheduler gave the job, as a host list.
    Nodes(String),
    /// The job's script started no step on other nodes, so all that it ran was on this one.
    RanOn(String),
    /// The writer starts several ranks on its host, so a scheduler's tasks are nodes and not ranks.
    Launches,
    /// The writer is no rank: a launcher, a server's front end.
    Supervises,
    /// The process began, or began again in place.
    Started,
    Joined(Box<Join>),
    /// Properties of a group, for display.
    Describes {
        group: Box<str>,
        properties: Vec<(String, String)>,
    },
    Blocked(Box<Wait>),
    /// The process has issued this many operations of the group, and waits in none of them.
    Reached {
        group: Box<Group>,
        sequence: u64,
    },
    /// The job-wide ranks of a group, in the order of their numbers within it.
    Members {
        group: Box<Group>,
        ranks: Vec<u32>,
    },
    /// These members came to the creation of the writer's newest group; the others did not.
    Arrived(RankSet),
    Operations(Box<OperationLog>),
    /// A transfer failed: the connection closed or, on a `link`, got no answer.
    Lost {
        peer: Box<Peer>,
        link: bool,
    },
    Accuses {
        peer: Box<Peer>,
        of: Accusation,
    },
    /// The writer and a peer disagree about an operation.
    Differs(Box<Disagreement>),
    Fault(Box<Fault>),
    /// An earlier fault is over.
    Cleared(Box<Fault>),
    /// An error line of a library's own log that no rule knew.
    Error,
    /// An error on a console, known to a rule or not.
    Message(Box<Message>),
    Exited(Exit),
    /// Further tasks ended as hundreds before them did, and get no stream each.
    TasksExited(Box<Tasks>),
    /// The process took its groups down.
    Left,
    /// A launcher or a library saw the process end well.
    Finished,
    Closed(Closing),
    /// A checkpoint was written.
    Saved {
        step: Option<u64>,
    },
    /// The job recovered: earlier errors no longer count.
    Resumed,
    Progress {
        step: Option<u64>,
        total: Option<u64>,
        #[serde(default, skip_serializing_if = "is_default")]
        counter: Option<Box<Counter>>,
    },
    Stack(Box<Stack>),
    Setting(Box<Setting>),
    Version {
        component: Box<str>,
        version: Box<str>,
    },
    Serves(Box<Serving>),
    /// A kind that a later release wrote.
    Unknown,
}

record! {
    Tasks { host: Option<String>, tasks: RankSet, exit: Exit }
}

record! {
    Disagreement { what: String, local: String, remote: String, peer: Peer }
}

record! {
    /// What is known of a process, a card or a host. Each field may be missing.
    Identity {
        /// A host name or, failing that, an address.
        host: Option<String>,
        /// The host's own address.
        address: Option<String>,
        /// The name of a pod or container, which is no name of a node.
        container: Option<String>,
        /// The machine's serial number, which joins a host to its controller and switch.
        serial: Option<String>,
        pid: Option<u32>,
        /// Job-wide.
        rank: Option<u32>,
        /// A number within some group; job-wide unless other facts show smaller groups.
        likely_rank: Option<u32>,
        local_rank: Option<u32>,
        /// The scheduler's label: a rank, or a node where each task is a launcher.
        task: Option<u32>,
        /// The physical card.
        device: Option<u32>,
        /// The card as the process counts them.
        logical_device: Option<u32>,
        /// The card's PCI address, as `0000:9b:00`.
        bus: Option<String>,
        /// Addresses of the card's own ports.
        ports: Vec<String>,
    }
}

impl Identity {
    /// Takes from `other` what is still unknown here.
    pub fn absorb(&mut self, other: &Self) {
        macro_rules! fill {
            ($($field:ident),+) => { $(if self.$field.is_none() { self.$field.clone_from(&other.$field); })+ };
        }
        fill!(host, address, container, serial, pid, rank, likely_rank, local_rank, task);
        fill!(device, logical_device, bus);
        for port in &other.ports {
            if !self.ports.contains(port) && self.ports.len() < 16 {
                self.ports.reserve_exact(1);
                self.ports.push(port.clone());
            }
        }
    }
}

record! {
    /// How a log refers to a group of ranks.
    #[derive(Eq, Hash)]
    Group {
        /// No other group of any job has it.
        id: Option<String>,
        /// Comes back after a restart, and disjoint groups may share it.
        name: Option<String>,
        /// The group spans the job.
        world: bool,
    }
}

impl Group {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }

    pub fn world() -> Self {
        Self { world: true, ..Self::default() }
    }
}

record! {
    Join {
        group: Group,
        /// Tells apart groups of one name: the address of the first member.
        leader: Option<String>,
        member: u32,
        size: u32,
        /// When the creation ended well. All members get there within about a second.
        completed: Option<Time>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Creation,
    Link,
    #[default]
    Execution,
}

record! {
    /// A process stood in an operation that did not end.
    Wait {
        stage: Stage,
        group: Group,
        /// The writer's number within the group.
        member: Option<u32>,
        operation: Option<String>,
        /// Counts the group's operations, alike on all members.
        sequence: Option<u64>,
        /// Size and type, where all members must give the same.
        shape: Option<String>,
        /// A send or receive, which only one peer answers.
        pairwise: bool,
        /// One of its streams waited for another of its own.
        on_itself: bool,
        since: Option<Time>,
        /// Seconds after which the writer gave up.
        limit: Option<f64>,
        peers: Vec<Peer>,
    }
}

record! {
    /// How a log refers to another process or host.
    Peer {
        rank: Option<u32>,
        /// Its number within `group`, or else within the group that the writer was busy with.
        member: Option<u32>,
        group: Option<String>,
        host: Option<String>,
        /// On the writer's host, if `host` is not given.
        device: Option<u32>,
        pid: Option<u32>,
        /// The address of a card's port.
        port: Option<String>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Accusation {
    /// It stopped answering.
    Gone,
    /// It answers, but makes no progress.
    Stuck,
    /// It never came.
    Absent,
    /// It is set up unlike the rest.
    Misconfigured,
    /// It sent something that the writer did not expect.
    Mismatched,
}

record! {
    /// A rule matched.
    Fault {
        rule: String,
        /// The code or name that the line gave, where one rule covers many.
        code: Option<String>,
        /// How often it matched again.
        repeats: u64,
        /// The time of the last repeat.
        until: Option<Time>,
        /// Minutes that the line's time is ahead of UTC, if it says.
        utc_offset: Option<i16>,
        /// That of its line on a console, if the line has a level or is a death.
        severity: Option<Severity>,
        /// For a kernel line that counts from boot, the seconds that its log went on after it.
        age: Option<u32>,
        /// How many more processes a launcher says had the same.
        others: u32,
    }
}

record! {
    /// How a process ended, as its launcher saw it.
    #[derive(Copy)]
    Exit {
        code: Option<i32>,
        signal: Option<i32>,
        /// The launcher ended it, so it was alive until then.
        stopped: bool,
        /// It did not heed the launcher's first signal.
        forced: bool,
        /// The launcher names it as the first failure, which is weak evidence.
        blamed: bool,
        /// The launcher is known to attach this ending to the wrong process of the host.
        unreliable: bool,
    }
}

impl Exit {
    /// The signal for which a shell or a container's runtime gives this exit status.
    pub fn signal_of_status(code: i32) -> Option<i32> {
        (129..160).contains(&code).then(|| code - 128)
    }
}

record! {
    /// Thousands of ranks stand in the same place, and share these lists.
    Stack {
        /// Innermost first, without those that only deliver a signal or an abort.
        frames: Arc<[String]>,
        /// The library of each frame, where known.
        modules: Arc<[String]>,
        /// The communication call that the process stood in, if any.
        waits_in: Option<String>,
        /// Taken from a live process, and not printed by one that was ending.
        sampled: bool,
        /// The source line of each frame, as `train.py:88`, where known.
        places: Arc<[String]>,
        user_frame: Option<Box<SourceFrame>>,
        /// Known only of a sample that rootrank took.
        state: Option<ProcessState>,
    }
}

impl Stack {
    pub fn is_halted(&self) -> bool {
        self.state.is_some_and(ProcessState::is_halted)
    }
}

crate::kinds::named! {
    /// As the kernel's scheduler sees a process.
    ProcessState {
        Running = "running",
        Sleeping = "sleeping",
        /// By a signal or a debugger.
        Stopped = "stopped",
        /// Stuck in the kernel.
        Uninterruptible = "uninterruptible",
    }
}

impl ProcessState {
    /// It cannot go on, wherever its stack stands.
    pub fn is_halted(self) -> bool {
        matches!(self, Self::Stopped | Self::Uninterruptible)
    }
}

record! {
    Setting {
        name: String,
        value: String,
        /// Nobody set it.
        default: bool,
        /// It is the time limit of this stage, in seconds.
        limits: Option<Stage>,
        /// Ranks that differ in it cannot connect.
        must_agree: bool,
    }
}

record! {
    /// One instance of an inference service.
    Serving {
        name: String,
        /// The addresses of its nodes. With none, it is the writer's own instance.
        nodes: Vec<String>,
    }
}
