//! What a parser gets for one line, and how it reports facts.

use rootrank_facts::{Exit, Fact, Identity, Says, Time};

use crate::{
    attempts::Attempts,
    mpi,
    prefix::{Label, key},
    python,
    streams::{Open, Streams},
    text, torchrun,
};

/// What the parsers remember within one attempt in one file.
#[derive(Clone, Default)]
pub struct Memory {
    pub torchrun: torchrun::Launchers,
    pub mpi: mpi::Pending,
    /// Up to this line, a Python exception may end a traceback.
    pub traceback_until: u64,
    pub python: python::Tracebacks,
    /// Up to this line, restarts have been dealt with.
    pub attempt_ended_at: u64,
    /// The size of the communicator that the last line described.
    pub described_size: Option<u32>,
    /// The stream whose last failed task was a copy, and so no wait.
    pub failed_copy: Option<usize>,
    /// The stream of the last message that continues on lines with no label.
    pub last_group_error: Option<(usize, u64)>,
    /// The pids that have introduced themselves as workers of an inference service.
    pub inference_workers: rustc_hash::FxHashSet<u32>,
}

pub struct Context<'a, 's> {
    /// The whole line, without colour codes.
    pub text: &'a str,
    /// What is left when the prefixes are peeled off.
    pub body: &'a str,
    pub number: u64,
    pub time: Option<Time>,
    pub label: Label<'a>,
    /// The stream that the line's prefixes select.
    pub labelled: usize,
    /// The stream of the line's writer; a parser may know better than the prefixes.
    pub speaker: usize,
    /// Where in the line the evidence is.
    pub focus: usize,
    /// A parser made something of the line.
    pub understood: bool,
    /// The line only repeats or advises, so rules must not see it.
    pub is_boilerplate: bool,
    pub streams: &'s mut Streams,
    pub attempts: &'s mut Attempts,
    pub memory: &'s mut Memory,
}

impl Context<'_, '_> {
    pub fn open(&mut self) -> &mut Open {
        &mut self.streams.open[self.speaker]
    }

    pub fn quote(&self) -> String {
        text::quote(self.text, self.focus)
    }

    /// A fact about the writer, quoted.
    pub fn say(&mut self, says: Says) -> Option<()> {
        self.say_in(self.speaker, says)
    }

    /// A routine fact about the writer, which needs no quotation.
    pub fn note(&mut self, says: Says) -> Option<()> {
        let fact = Fact { line: self.number, time: self.time, text: String::new(), says };
        self.open().push(fact);
        self.understood = true;
        Some(())
    }

    pub fn say_in(&mut self, stream: usize, says: Says) -> Option<()> {
        let fact = Fact { line: self.number, time: self.time, text: self.quote(), says };
        self.streams.open[stream].saw(self.time);
        self.streams.open[stream].push(fact);
        self.understood = true;
        Some(())
    }

    /// A fact about another process.
    pub fn say_of(&mut self, who: Identity, says: Says) -> Option<()> {
        let stream = self.streams.about(who);
        self.say_in(stream, says)
    }

    /// A launcher reports how a process ended. A failure also ends the attempt.
    pub fn report_exit(&mut self, who: Identity, exit: Exit) -> Option<()> {
        self.attempts.ended(self.number);
        self.say_of(who, Says::Exited(exit))
    }

    /// More about the writer.
    pub fn learn(&mut self, who: &Identity) {
        self.open().stream.who.absorb(who);
        self.understood = true;
    }

    /// The labels that the writer shares with the other processes of its launcher.
    pub fn outer(&self) -> Identity {
        self.label.outer.identity()
    }

    /// Whether the lines of the speaker's stream are known to come from one process.
    pub fn is_identified(&self) -> bool {
        is_process(&self.streams.open[self.speaker].stream.who)
    }

    /// Only the first line of a library's message has a rank label. This is its stream, if it began within `lines`.
    pub fn continued_message(&self, lines: u64) -> Option<usize> {
        let (stream, line) = self.memory.last_group_error?;
        (self.label
            == Label { outer: self.label.outer, local_rank: self.label.local_rank, ..Label::default() }
            && self.number - line <= lines)
            .then_some(stream)
    }

    /// The line itself says who wrote it.
    pub fn written_by(&mut self, who: Identity) {
        self.speaker = self.streams.about(who);
        let time = self.time;
        self.open().saw(time);
        self.open().stream.speaks = true;
    }

    /// The line is the launcher's or the scheduler's, whatever its label.
    pub fn written_by_launcher(&mut self) {
        let outer = Identity { task: None, ..self.outer() };
        self.speaker = self.streams.get(key(("launcher", self.label.outer)), || outer);
        self.note(Says::Supervises);
    }

    /// The following lines with the same prefixes are the speaker's too, while `holds` is true of their bodies.
    pub fn continues_while(&mut self, holds: fn(&[u8]) -> bool) {
        if self.speaker != self.labelled {
            self.streams.open[self.labelled].redirect = Some((self.speaker, holds));
        }
    }

    /// Something that `what` does once in a run. A `banner` is not printed again once the job is at work.
    pub fn starts(&mut self, what: impl std::hash::Hash, banner: bool) {
        let worked_at = banner.then_some(self.streams.progress_line);
        if self.attempts.is_restart(key(what), self.number, worked_at) {
            self.begin_attempt();
        }
    }

    pub fn begin_attempt(&mut self) {
        let who = self.label.identity();
        self.streams.begin_attempt();
        *self.memory = Memory::default();
        self.labelled = self.streams.get(self.label.key(), || who);
        self.speaker = self.labelled;
        let time = self.time;
        self.open().saw(time);
        self.open().stream.speaks = true;
    }
}

pub fn is_process(who: &Identity) -> bool {
    who.pid.or(who.rank).or(who.likely_rank).or(who.local_rank).is_some()
}

/// The numbers of the signals that launchers name in words.
pub fn signal_number(name: &str) -> Option<i32> {
    const SIGNALS: [(&str, i32); 11] = [
        ("Hangup", 1),
        ("Interrupt", 2),
        ("Illegal instruction", 4),
        ("Trace/breakpoint trap", 5),
        ("Aborted", 6),
        ("Bus error", 7),
        ("Floating point exception", 8),
        ("Killed", 9),
        ("Segmentation fault", 11),
        ("Broken pipe", 13),
        ("Terminated", 15),
    ];
    SIGNALS.iter().find(|(start, _)| name.starts_with(start)).map(|&(_, number)| number)
}

/// An exit status as Python gives it: a signal is negative.
pub fn python_exit(status: i32) -> Exit {
    match status {
        ..0 => Exit { signal: Some(status.saturating_neg()), ..Exit::default() },
        _ => Exit { code: Some(status), ..Exit::default() },
    }
}
