//! What kind of line this is: an error, progress, closing words, a frame.
//!
//! These have no fixed wording to search for. So each new *shape* of line is examined once, and later lines of that
//! shape get the same answer from a table.

use rootrank_facts::{Closing, Severity};
use rootrank_rules::{Classes, digits};

use super::{
    frames::{self, Header},
    label::level_of,
    progress::Places,
    self_report,
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Kind {
    pub classes: Classes,
    pub severity: Option<Severity>,
    pub closing: Option<Closing>,
    pub counts: Places,
    traits: u8,
}

#[derive(Clone, Copy)]
pub struct Traits(u8);

impl Traits {
    /// Ordinary output: no error, warning, frame, echo or tracker's line. Much of it after an error shows work.
    pub const OUTPUT: Self = Self(1);
    pub const PROGRESS: Self = Self(2);
    pub const RANK: Self = Self(4);
    pub const SETTING: Self = Self(8);
    pub const STACK: Self = Self(16);
    /// A frame of a Python traceback.
    pub const FRAME: Self = Self(32);
    /// The parsers must see every line of this shape, and not only the last.
    pub const PARSED: Self = Self(64);
}

impl Kind {
    #[inline]
    pub fn has(&self, traits: Traits) -> bool {
        self.traits & traits.0 != 0
    }

    fn with(mut self, traits: Traits, holds: bool) -> Self {
        self.traits |= if holds { traits.0 } else { 0 };
        self
    }

    /// A row of a table of steps, which only its heading shows to be progress.
    pub fn in_table(self) -> Self {
        Self { counts: Places::FIRST, ..self }.with(Traits::PROGRESS, true)
    }

    pub fn is_trouble(self) -> bool {
        self.severity.is_some_and(|severity| severity.is_at_least(Severity::Notice))
    }

    /// `level` is that of a logger's prefix. Also says whether the same holds whatever the line's digits.
    pub fn of(line: &[u8], level: Option<Severity>) -> (Self, bool) {
        let mut is_general = true;
        let kind = Self::of_folded(&digits::folded(&line[..line.len().min(2000)]), level, &mut || {
            let classes;
            (classes, is_general) = Classes::of_template(line);
            classes
        });
        (kind, is_general)
    }

    /// Only the lexicon sees the digits: `classes` asks it.
    fn of_folded(bytes: &[u8], level: Option<Severity>, classes: &mut dyn FnMut() -> Classes) -> Self {
        let body = &*crate::text::of(bytes);
        let parsed = Self::default().with(Traits::PARSED, true);
        let header = frames::header(body);
        if frames::parse(body).is_some()
            || frames::continued_place(body).is_some()
            || header.is_some_and(|header| header != Header::Crash)
        {
            return parsed.with(Traits::STACK, true);
        }
        if body.trim_ascii_start().starts_with("File \"") {
            return parsed.with(Traits::FRAME, true);
        }
        if body.starts_with("NCCL INFO") {
            return Self::default();
        }
        let is_setting = self_report::assignment(body).is_some();
        if let Some(command) = traced_command(body) {
            return Self::of_traced(command)
                .with(Traits::SETTING, is_setting)
                .with(Traits::PARSED, is_setting);
        }
        let classes = classes();
        // Libraries log much at glog's level E that ends nothing, so its words must say so too.
        let is_worded = classes.has(Classes::ERROR | Classes::NOTICE);
        let glog = || {
            glog_level(bytes)
                .map(|level| if level == Severity::Error && !is_worded { Severity::Notice } else { level })
        };
        let severity = severity(classes, level.or_else(glog));
        let mut kind = Self { classes, severity, ..Self::default() };
        let is_usage = body.starts_with("  ")
            && matches!(
                body.trim_ascii_start().as_bytes(),
                [b'-', b'-' | b'a'..=b'z', b'a'..=b'z', ..] | [b'[', b'-', b'-' | b'a'..=b'z', ..]
            );
        let is_calm = !classes.has(Classes::NOISE | Classes::TEARDOWN)
            && !is_usage
            && header.is_none()
            && severity.is_none_or(|severity| matches!(severity, Severity::Info | Severity::Notice));
        let counts = Places::of(bytes).filter(|_| !classes.has(Classes::CHECKPOINT | Classes::RESUME));
        let is_loading = counts.is_some_and(|counts| counts.is_bar) && classes.has(Classes::LOADING);
        let is_progress =
            is_calm && !kind.is_trouble() && !is_loading && (counts.is_some() || classes.has(Classes::WORK));
        kind.counts = counts.unwrap_or_default();
        let may_close =
            !classes.has(Classes::TEARDOWN) && !kind.is_trouble() && severity != Some(Severity::Warning);
        // An indented time is that of a part.
        let is_part = |closing: &Closing| {
            *closing == Closing::Summary
                && body.starts_with("  ")
                && !body.to_ascii_lowercase().contains("total")
        };
        kind.closing = closing(classes, is_progress).filter(|closing| may_close && !is_part(closing));
        let lower = body[..body.floor_char_boundary(300)].to_ascii_lowercase();
        let is_rank = ["rank", "world"].iter().any(|word| crate::text::holds(&lower, word))
            && self_report::introduction(&lower).is_some();
        let is_parsed = is_rank
            || is_setting
            || header.is_some()
            || kind.is_trouble()
            || kind.closing.is_some()
            || classes.has(Classes::CHECKPOINT | Classes::RESUME | Classes::RETRY | Classes::IGNORED);
        kind.with(Traits::OUTPUT, is_calm && body.contains(char::is_alphanumeric))
            .with(Traits::PROGRESS, is_progress)
            .with(Traits::RANK, is_rank)
            .with(Traits::SETTING, is_setting)
            .with(Traits::STACK, header.is_some())
            .with(Traits::PARSED, is_parsed)
    }

    /// A command reports nothing, but its script's closing words may be seen only so.
    fn of_traced(command: &str) -> Self {
        let words = command.strip_prefix("echo ").map(|words| words.replace(['\'', '"'], ""));
        let closes = words.is_some_and(|words| closing(Classes::of(words.as_bytes()), false).is_some());
        let closing = closes.then_some(Closing::Script);
        Self { severity: Some(Severity::Info), closing, ..Self::default() }.with(Traits::PARSED, closes)
    }
}

/// What `set -x` prints. The C shell does not mark its echoes.
fn traced_command(body: &str) -> Option<&str> {
    if body.starts_with("echo ") {
        return Some(body);
    }
    let command = body.strip_prefix('+')?.trim_start_matches('+').strip_prefix(' ')?;
    Some(command).filter(|command| !command.starts_with([' ', '-', '+']))
}

/// `E1225 11:36:37.6 a.cpp:4]`, also in brackets or with no time.
fn glog_level(body: &[u8]) -> Option<Severity> {
    let (&letter, rest) = body.strip_prefix(b"[").unwrap_or(body).split_first()?;
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let has_time =
        matches!(digits, 3 | 4 | 8) && matches!(rest[digits..], [b' ', _, _, b':', _, _, b':', ..]);
    let has_place = || {
        let word = rest.strip_prefix(b" ").and_then(|rest| rest.split(|&byte| byte == b' ').next());
        word.is_some_and(|word| matches!(word, [.., b'0'..=b'9', b']']) && word.contains(&b':'))
    };
    level_of(letter).filter(|_| b"IWEF".contains(&letter) && (has_time || has_place()))
}

fn severity(classes: Classes, level: Option<Severity>) -> Option<Severity> {
    let is_logged_as = |severity, class| level == Some(severity) || (level.is_none() && classes.has(class));
    match () {
        _ if is_logged_as(Severity::Info, Classes::INFO) => Some(Severity::Info),
        _ if is_logged_as(Severity::Warning, Classes::WARNING) => Some(Severity::Warning),
        _ if classes.has(Classes::NO_ERROR | Classes::TEARDOWN) => None,
        _ if classes.has(Classes::DEATH) => Some(Severity::Death),
        _ if classes.has(Classes::FATAL) => Some(Severity::Fatal),
        _ if level == Some(Severity::Fatal) => level,
        _ if classes.has(Classes::RECOVERY) && classes.has(Classes::ERROR | Classes::NOTICE) => {
            Some(Severity::Warning)
        }
        _ if classes.has(Classes::ERROR) => Some(Severity::Error),
        _ => level.or(classes.has(Classes::NOTICE).then_some(Severity::Notice)),
    }
}

fn closing(classes: Classes, is_progress: bool) -> Option<Closing> {
    match () {
        _ if classes.has(Classes::SHUTDOWN) => Some(Closing::Shutdown),
        _ if classes.has(Classes::PROGRAM_END) && !classes.has(Classes::FORECAST) => Some(Closing::Program),
        _ if is_progress || classes.has(Classes::FORECAST | Classes::PHASE) => None,
        // A script has no logger.
        _ if classes.has(Classes::SUMMARY)
            || (classes.has(Classes::SCRIPT_END) && classes.has(Classes::INFO)) =>
        {
            Some(Closing::Summary)
        }
        _ => classes.has(Classes::SCRIPT_END).then_some(Closing::Script),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(line: &str) -> Kind {
        Kind::of(line.as_bytes(), None).0
    }

    #[test]
    fn errors_are_found_in_any_language_and_mentions_are_none() {
        for (line, severity) in [
            ("ERROR: Unknown command: pair_coef", Severity::Error),
            ("thread 'main' panicked at src/main.rs:2:5:", Severity::Fatal),
            ("F0101 10:00:00.123 7 solver.cc:12] out of range", Severity::Fatal),
            ("run.sh: 行 5: 12345 段错误 （核心已转储） python a.py", Severity::Death),
            ("INFO data: sample 7: 'CUDA error: uncorrectable ECC error'", Severity::Info),
            ("+ echo 'ERROR: it failed'", Severity::Info),
        ] {
            assert_eq!(kind(line).severity, Some(severity), "{line}");
        }
        for line in ["max error = 1e-3", "failed cells = 0", "step 3 error: 0.25"] {
            assert!(!kind(line).is_trouble() && kind(line).has(Traits::OUTPUT), "{line}");
        }
    }

    #[test]
    fn the_end_of_a_phase_is_not_the_end_of_the_run() {
        assert_eq!(kind("[after training is done] datetime: 1").closing, Some(Closing::Program));
        assert_eq!(kind("Job finished at Tue Dec 29").closing, Some(Closing::Script));
        for line in [
            "validation finished",
            "dry run finished step 3",
            "Epoch 3 training time: 28 s",
            "Data loading done",
        ] {
            assert_eq!(kind(line).closing, None, "{line}");
        }
    }

    #[test]
    fn a_loading_bar_is_not_the_work() {
        assert!(kind(" 50%|#  | 2/4 [00:03<00:03, 1.5s/it]").has(Traits::PROGRESS));
        assert!(
            !kind("Loading checkpoint shards:  50%|#  | 2/4 [00:03<00:03, 1.5s/it]").has(Traits::PROGRESS)
        );
    }
}
