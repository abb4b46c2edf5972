//! Signs of progress, of a pause and of the end, in logs and in stacks.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use regex::bytes::Regex;
use rootrank_facts::{Digest, Says, Stack};

/// What the last attempt in each log has come to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Signs {
    /// Changes with every line of progress.
    pub progress: u64,
    /// Some count of steps has reached its total.
    pub is_at_total: bool,
    /// How many processes have said that they are done.
    pub finished: usize,
    /// A launcher saw a rank fail.
    pub has_bad_exit: bool,
}

impl Signs {
    pub fn of(digest: &Digest) -> Self {
        let mut signs = Self::default();
        for log in digest.logs.iter().filter(|log| log.source.belongs_to_job()) {
            let last = log.streams.iter().map(|stream| stream.attempt).max();
            let streams = log.streams.iter().filter(|stream| Some(stream.attempt) == last);
            for fact in streams.flat_map(|stream| &stream.facts) {
                match &fact.says {
                    Says::Progress { step, total, .. } => {
                        signs.is_at_total |=
                            step.zip(*total).is_some_and(|(step, total)| step.saturating_add(1) >= total);
                        let mut hasher = DefaultHasher::new();
                        (fact.line, &fact.text).hash(&mut hasher);
                        signs.progress = signs.progress.wrapping_add(hasher.finish());
                    }
                    Says::Finished | Says::Left | Says::Closed(_) => signs.finished += 1,
                    Says::Exited(exit) => signs.has_bad_exit |= exit.code != Some(0),
                    _ => {}
                }
            }
        }
        signs
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is well formed")
}

/// Whether some line says that a checkpoint or an evaluation begins. A metric such as `eval_loss` does not.
pub fn announces_pause(lines: &[u8]) -> bool {
    static BEGINS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)\b(?:saving|checkpointing|evaluating|validating|compiling|",
            r"(?:save|write|writing|dumping|creating|start(?:ing)?|begin(?:ning)?|running)\b[^\r\n]{0,40}",
            r"(?:checkpoint|ckpt|snapshot|restart|eval|validation)|(?:evaluation|validation)\b)",
            r"|(?u:保存|评估|验证)",
        ))
    });
    BEGINS.is_match(lines)
}

/// The function that shows a process to be saving or evaluating.
pub fn pausing_function(stack: &Stack) -> Option<&str> {
    static PAUSES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)(?:^|_|::)(?:save|evaluate|evaluation|validate|validation)(?:$|_)|(?:write|dump)_?(?:checkpoint|ckpt|restart)",
        )
    });
    stack.frames.iter().map(String::as_str).find(|name| PAUSES.is_match(name.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_announced_by_its_start_and_not_by_its_results() {
        for line in
            ["saving checkpoint at iteration 9", "***** Running Evaluation *****", "Writing restart file"]
        {
            assert!(announces_pause(line.as_bytes()), "{line}");
        }
        for line in ["step 9 eval_loss 2.1 validation_loss 2", "checkpoint saved", "start\nckpt_dir=/x"] {
            assert!(!announces_pause(line.as_bytes()), "{line}");
        }
    }

    #[test]
    fn the_interpreter_and_activation_checkpoints_are_no_pause() {
        let pauses = |name: &str| {
            pausing_function(&Stack { frames: [name.into()].into(), ..Stack::default() }).is_some()
        };
        assert!(["save", "_save_checkpoint", "evaluate", "__io_MOD_write_restart"].into_iter().all(pauses));
        assert!(!["_PyEval_EvalFrameDefault", "checkpoint", "unsaved", "main"].into_iter().any(pauses));
    }
}
