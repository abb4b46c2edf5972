//! What a parser gets for one line, and how it reports facts.

use rootrank_facts::{Beginning, Exit, Fact, Fault, Identity, Says, Time};

use super::{memory::Memory, open::Open, runs::Runs, streams::Streams};
use crate::{
    line::{kind::Kind, label::Label},
    place::Place,
    text::{self, key},
};

/// A literal, and the parser for the lines that hold it.
pub type Marker = (&'static str, fn(&mut Context) -> Option<()>);

pub struct Context<'a, 's> {
    /// The whole line, without colour codes.
    pub text: &'a str,
    /// What is left when the prefixes are peeled off.
    pub body: &'a str,
    pub number: u64,
    pub time: Option<Time>,
    pub label: Label<'a>,
    pub kind: Kind,
    /// Lines that differ only in their numbers have the same.
    pub shape: u32,
    /// The stream that the line's prefixes select.
    pub labelled: usize,
    /// The stream of the line's writer; a parser may know better than the prefixes.
    pub speaker: usize,
    /// Where in the line the evidence is.
    pub focus: usize,
    /// A parser made something of the line.
    pub understood: bool,
    /// A parser quoted the line for a fact, so it is no unknown error.
    pub is_quoted: bool,
    /// The line only repeats or advises, so rules must not see it.
    pub is_boilerplate: bool,
    pub place: &'s Place,
    pub streams: &'s mut Streams,
    pub runs: &'s mut Runs,
    pub memory: &'s mut Memory,
}

impl Context<'_, '_> {
    pub fn open(&mut self) -> &mut Open {
        &mut self.streams.open[self.speaker]
    }

    /// A long line is quoted around the first of these words that it holds.
    pub fn focus_on<'w>(&mut self, words: impl IntoIterator<Item = &'w str>) {
        let places = words
            .into_iter()
            .filter(|_| self.text.len() > 300)
            .filter_map(|it| text::find(self.text.as_bytes(), it.as_bytes()));
        self.focus = places.min().unwrap_or(self.focus);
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
        (self.understood, self.is_quoted) = (true, true);
        Some(())
    }

    /// A fact of which only the writer's latest is kept. Its line is ordinary output still.
    pub fn say_last(&mut self, says: Says) {
        let fact = Fact { line: self.number, time: self.time, text: self.quote(), says };
        let open = self.open();
        open.remove(|earlier| {
            *earlier == fact.says || matches!((earlier, &fact.says), (Says::Saved { .. }, Says::Saved { .. }))
        });
        open.stream.facts.push(fact);
    }

    pub fn say_fault(&mut self, stream: usize, fault: Fault, cleared: bool) {
        let (line, focus, progress_line) = (self.text, self.focus, self.streams.work.progress_line);
        let open = &mut self.streams.open[stream];
        open.saw(self.time);
        open.push_fault(fault, cleared, (self.number, self.time), progress_line, || text::quote(line, focus));
        self.understood = true;
    }

    /// The line tells that a process is dead.
    pub fn died(&mut self) {
        if !self.runs.has_died() {
            self.streams.note_last_words();
        }
        self.runs.died(self.number);
    }

    /// Gives up the writer's open tracebacks, whose last line a parser has read.
    pub fn end_traceback(&mut self) {
        if let Some(traceback) = self.memory.tracebacks.remove(&self.speaker) {
            self.memory.open_tracebacks = self.memory.open_tracebacks.saturating_sub(traceback.open);
        }
    }

    /// A fact about another process.
    pub fn say_of(&mut self, who: Identity, says: Says) -> Option<()> {
        let stream = self.streams.about(who);
        self.say_in(stream, says)
    }

    /// A launcher reports how a process ended.
    pub fn report_exit(&mut self, who: Identity, exit: Exit) -> Option<()> {
        if exit.code == Some(0) {
            self.runs.ended(self.number)
        } else {
            self.died()
        }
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
        let (what, worked_at) = (key(what), banner.then_some(self.streams.work.progress_line));
        if self.runs.is_restart(what, self.number, worked_at) {
            let beginning = self.runs.begin(self.memory.torchrun.may_restart());
            self.begin_attempt(beginning);
            self.runs.is_restart(what, self.number, None);
        }
    }

    pub fn begin_attempt(&mut self, beginning: Beginning) {
        let who = self.label.identity();
        self.streams.begin_attempt(beginning);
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
