//! The data by which lines are read: prefixes, markers and the lexicon. `docs/rules.md` explains each key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a launcher, a scheduler or a container puts before each line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prefix {
    pub id: String,
    /// Alternatives, each text with fields in braces.
    pub patterns: Vec<String>,
    /// It is no prefix if the rest of the line begins with one of these.
    #[serde(default)]
    pub unless_before: Vec<String>,
    /// It is common in ordinary text, so it counts only once the same text has stood before one of these.
    #[serde(default)]
    pub confirmed_by: Vec<String>,
    /// Its writer is no rank, but a server's front end.
    #[serde(default)]
    pub supervises: bool,
    /// Lines that it must be peeled from.
    #[serde(default)]
    pub samples: Vec<String>,
}

/// A line that tells of an exit, a wait, an identity or an end, and of no fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Marker {
    pub id: String,
    pub says: MarkerKind,
    pub keyword: String,
    /// Its named groups give the fields.
    pub regex: String,
    /// For an exit: the launcher names only the first process that ended.
    #[serde(default)]
    pub first: bool,
    pub example: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MarkerKind {
    /// A launcher's report of how a process ended.
    Exit,
    /// The scheduler's record of how the script ended.
    Record,
    Wait,
    Identity,
    /// A line that a process prints once, when it starts.
    Start,
    /// The program's closing words.
    End,
}

pub const MARKER_FIELDS: [&str; 14] = [
    "rank",
    "device",
    "local_rank",
    "task",
    "member",
    "group",
    "host",
    "pid",
    "size",
    "status",
    "signal",
    "operation",
    "milliseconds",
    "job",
];

/// One pattern of the lexicon, packed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Phrase {
    pub class: String,
    pub pattern: String,
    /// For each alternative, two sets of keywords in lower case. A line that it matches holds one of each, unless the
    /// second is empty.
    pub branches: Vec<[Vec<Vec<u8>>; 2]>,
    pub keeps_case: bool,
    /// If it tells digits apart, the pattern that takes any digit where this takes some.
    pub with_any_digits: Option<String>,
}

/// What the build packs beside the rules.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LineData {
    pub prefixes: Vec<Prefix>,
    pub markers: Vec<Marker>,
    pub phrases: Vec<Phrase>,
}
