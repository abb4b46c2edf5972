//! Everything that the logs of some files say. Digests merge by joining their lists.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Arrange, Fact, Identity, Measure, Outline, Pace, Says, Source, Time, fact::record, is_default,
    kinds::named,
};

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
            mine.arrange();
            mine.dedup();
        }
        self.logs.extend(other.logs);
        self.skipped.extend(other.skipped);
    }
}

/// One file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// One for each attempt of a console.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outlines: Vec<Outline>,
    /// In a log platform's export, facts count decoded lines. These pairs give the file's line for each, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origins: Vec<(u64, u64)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: Hidden,
}

record! {
    /// What a site's rules kept out.
    Hidden {
        /// The muted rules that matched.
        muted: BTreeSet<String>,
        /// A mask hid a line that could have mattered.
        masked: bool,
    }
}

impl Log {
    /// The line of the file that a fact's or a kept line's number stands for.
    pub fn line_in_file(&self, line: u64) -> u64 {
        self.origins.binary_search_by_key(&line, |origin| origin.0).map_or(line, |at| self.origins[at].1)
    }

    pub fn outline(&self, attempt: u32) -> Option<&Outline> {
        let at = self.outlines.binary_search_by_key(&attempt, |outline| outline.attempt).ok()?;
        Some(&self.outlines[at])
    }

    /// In the log of one process, a fault leaves its quotation to the fact before it, if that has the same.
    /// A victim's lines are most of a large job's digest. [`Self::text_of`] gives the text back.
    pub fn share_quotations(&mut self) {
        let [Stream { facts, .. }] = &mut self.streams[..] else { return };
        for at in 1..facts.len() {
            if let [before, fact] = &mut facts[at - 1..=at]
                && is_fault_on_line_of(fact, before)
                && !fact.text.is_empty()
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
        /// These are a host's lines, pasted into a job's log.
        of_host: bool,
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
        example: Option<Box<Line>>,
    }
}

named! {
    /// Why a file was not read, or only in part.
    SkipKind {
        Missing = "missing",
        Unreadable = "unreadable",
        /// A host's own log, which this user may not read.
        NeedsRoot = "needs_root",
        NotAFile = "not_a_file",
        Loop = "loop",
        Binary = "binary",
        Corrupt = "corrupt",
        TooDeep = "too_deep",
        TooLarge = "too_large",
        LongLine = "long_line",
        Empty = "empty",
        /// Source, a document, data or a report, met in a folder.
        NotALog = "not_a_log",
        /// A digest holds kinds of fact that this release does not know.
        Newer = "newer",
    }
}

impl SkipKind {
    /// Whether the file could not have held the answer.
    pub fn is_no_log(self) -> bool {
        matches!(self, Self::Empty | Self::Binary | Self::NotALog)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Skip {
    pub file: String,
    pub reason: SkipKind,
    pub detail: String,
}
