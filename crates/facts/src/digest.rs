//! Everything that the logs of some files say. Digests merge by joining their lists.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Fact, Identity, Measure, Pace, Says, Source, Time, fact::record, is_default, kinds::named};

record! {
    Digest {
        /// Fingerprints of the rule sets that made it.
        rules: Vec<String>,
        /// The text of the site's rule files, so that the digest can be read without them.
        site_rules: Vec<String>,
        logs: Vec<Log>,
        skipped: Vec<Skip>,
    }
}

impl Digest {
    pub fn merge(&mut self, other: Self) {
        for (mine, theirs) in [(&mut self.rules, other.rules), (&mut self.site_rules, other.site_rules)] {
            mine.extend(theirs);
            mine.sort();
            mine.dedup();
        }
        self.logs.extend(other.logs);
        self.skipped.extend(other.skipped);
    }
}

/// One file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Log {
    pub path: String,
    pub source: Source,
    /// Files with the same folder came from one place, in which a pid means one process.
    pub folder: String,
    /// The folder's layout shows that it holds the logs of one node, which may go by this name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: Option<String>,
    pub bytes: u64,
    pub lines: u64,
    /// It ends in the middle of a line, or could not be read to its end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub streams: Vec<Stream>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub measures: Vec<Measure>,
}

impl Log {
    /// In the log of one process, a fault leaves its quotation to the fact before it, if that has the same.
    /// A victim's lines are most of a large job's digest. [`Self::text_of`] gives the text back.
    pub fn share_quotations(&mut self) {
        let [Stream { facts, .. }] = &mut self.streams[..] else { return };
        for at in 1..facts.len() {
            if let [before, fact] = &mut facts[at - 1..=at]
                && is_fault_on_line_of(fact, before)
                && fact.text == before.text
            {
                fact.text = String::new();
            }
        }
    }

    /// The quotation of one of this log's facts.
    pub fn text_of<'a>(&'a self, fact: &'a Fact) -> &'a str {
        let ([stream], "", Says::Fault(_)) = (&self.streams[..], &*fact.text, &fact.says) else {
            return &fact.text;
        };
        let before = stream.facts.element_offset(fact).and_then(|at| stream.facts.get(at.checked_sub(1)?));
        before.filter(|before| is_fault_on_line_of(fact, before)).map_or("", |before| &before.text)
    }
}

fn is_fault_on_line_of(fact: &Fact, before: &Fact) -> bool {
    fact.line > 0 && fact.line == before.line && matches!(fact.says, Says::Fault(_))
}

record! {
    /// What one file says of one process during one attempt, or of no process in particular.
    Stream {
        who: Identity,
        /// Counts the attempts that the file holds, from 0.
        attempt: u32,
        /// The process wrote here itself; otherwise it is only spoken of.
        speaks: bool,
        /// Several processes write these lines with nothing to tell them apart.
        shared: bool,
        /// Equal lines of other processes were dropped, so their silence proves nothing.
        folded: bool,
        first: Option<Time>,
        last: Option<Time>,
        facts: Vec<Fact>,
        /// The last lines that it wrote.
        tail: Vec<Line>,
        /// The shapes of its lines, up to a limit.
        templates: Vec<Template>,
        /// A sample of its step times.
        pace: Vec<Pace>,
    }
}

record! {
    Line { number: u64, text: String }
}

record! {
    /// Lines that differ only in their numbers.
    Template {
        shape: u32,
        /// The first of them. Only the last few shapes of a stream keep theirs.
        example: Option<Line>,
    }
}

named! {
    /// Why a file was not read, or only in part.
    SkipKind {
        Missing = "missing",
        Unreadable = "unreadable",
        NotAFile = "not_a_file",
        Loop = "loop",
        Binary = "binary",
        Corrupt = "corrupt",
        TooDeep = "too_deep",
        TooLarge = "too_large",
        LongLine = "long_line",
        Empty = "empty",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Skip {
    pub file: String,
    pub reason: SkipKind,
    pub detail: String,
}
